//! Finds the job that `last` stands for: the one that the user submitted most recently.

use super::Clusters;
use crate::{
    error::{Error, Result, joined},
    model::{Fields, Job, Part, Selection, Time, Window, time::DAY},
    program,
};

/// How far back the search goes if the user submitted nothing in the last day.
const MAX_DAYS: Time = 30;

impl Clusters {
    /// Returns a record of the user's newest job, with the id of the whole job. `label` limits the
    /// search to one cluster. An incomplete listing is an error, because it may lack that job.
    pub fn newest(&self, label: Option<&str>) -> Result<Job> {
        let now = self.machine.now();
        let mut newest = self.newest_since(now - DAY, label)?;
        // A job that was submitted after an older one may have ended before the last day.
        if newest
            .as_ref()
            .is_none_or(|job| submit_time(job, now) < now - DAY)
        {
            newest = self.newest_since(now - MAX_DAYS * DAY, label)?;
        }
        let job = newest.ok_or_else(|| {
            Error::refused(format!(
                "last: you have no job from the last {MAX_DAYS} days"
            ))
            .hint(format!(
                "'{} ls --since 365d' lists older ones",
                program::name()
            ))
        })?;
        if job.remote_login.is_none()
            && let Some(receipt) = self.receipts().newest_after(&job)
            && receipt.number != job.id.number
        {
            let message = format!(
                "your last job, {}, has left the queue, and there is no record of it",
                receipt.number
            );
            return Err(Error::refused(message).hint("give the id of the job that you mean"));
        }
        Ok(job.narrowed(Part::Whole))
    }

    fn newest_since(&self, since: Time, label: Option<&str>) -> Result<Option<Job>> {
        let selection = Selection {
            history: Some(Window { since, until: None }),
            ..Selection::own(self.machine.user()?)
        };
        let found = self.select(&selection, Fields::BASIC | Fields::RECORD)?;
        if !found.failures.is_empty() {
            let error = joined(found.failures);
            return Err(Error {
                message: format!("cannot tell which job is your last: {error}"),
                ..error
            });
        }
        if let Some(label) = label
            && self.labelled(label).is_none()
        {
            let known = self.iter().map(|cluster| cluster.id.label);
            return Err(Error::unknown("scheduler", label, known));
        }
        let mut candidates = Vec::new();
        for jobs in found.jobs.chunk_by(|a, b| a.cluster == b.cluster) {
            let own = jobs[0].cluster.label;
            let takes_bare_ids = self.labelled(own).is_some_and(|it| !it.needs_prefix());
            if label.map_or(takes_bare_ids, |label| label == own) {
                candidates.extend(self.newest_of_cluster(jobs)?);
            }
        }
        let now = self.machine.now();
        candidates.sort_by_key(|job| submit_time(job, now));
        if let [.., one, other] = &candidates[..]
            && submit_time(one, now) == submit_time(other, now)
        {
            let (one, other) = (one.cluster.label, other.cluster.label);
            return Err(Error::usage(format!(
                "your last job could be the one on {one} or the one on {other}"
            ))
            .hint(format!("write {one}:last or {other}:last")));
        }
        Ok(candidates.pop())
    }

    /// Chooses among the sorted records of one cluster. The submit time decides, because numbers
    /// wrap around. The number decides where that time is unknown, or a requeue may have reset it.
    fn newest_of_cluster(&self, jobs: &[Job]) -> Result<Option<Job>> {
        let mut firsts = Vec::new();
        for records in jobs.chunk_by(|a, b| a.key() == b.key()) {
            let time = |job: &&Job| job.submitted_at.unwrap_or(Time::MAX);
            firsts.extend(records.iter().min_by_key(time));
        }
        let latest = firsts.iter().max_by_key(|job| job.submitted_at);
        let (Some(&latest), Some(&highest)) = (latest, firsts.last()) else {
            return Ok(None);
        };
        if latest.key() == highest.key() || highest.submitted_at.is_none() {
            return Ok(Some(highest.clone()));
        }
        let mut latest = latest.clone();
        let failures = self.load(std::slice::from_mut(&mut latest), Fields::DETAILS);
        if !failures.is_empty() {
            return Err(joined(failures));
        }
        if latest.details().restarts > Some(0) {
            Ok(Some(highest.clone()))
        } else {
            Ok(Some(latest))
        }
    }
}

/// A job without times has only just left the queue, so it counts as new.
fn submit_time(job: &Job, now: Time) -> Time {
    job.submitted_at.or(job.started_at).unwrap_or(now)
}
