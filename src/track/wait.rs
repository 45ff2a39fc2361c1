//! Following jobs to their end, for `wait`, `submit --wait` and `submit --retry`.

use std::time::{Duration, Instant};

use super::{
    Tracker,
    followed::{Followed, Status},
    pause,
    progress::Progress,
};
use crate::{
    clusters::{Clusters, missing_id_error},
    error::{Error, ErrorKind, Exit, Result},
    explain::words,
    model::{IdSpec, Job, State, rollup},
    program,
};

/// The longest pause while a job is stuck or its accounting record is awaited.
const SHORT_PAUSE: Duration = Duration::from_secs(2);
/// How long to keep polling a scheduler that does not answer, if no job is known to be active.
const OUTAGE_TIMEOUT: Duration = Duration::from_secs(60);
/// When pending reasons are first loaded. They cost the scheduler more than a listing, so the time
/// waited must grow fourfold before each further load.
const FIRST_REASONS_AFTER: Duration = Duration::from_secs(3);
pub const MAX_LISTED: usize = 10;

/// What was known of the jobs when the wait ended.
pub struct Waited {
    /// The jobs, sorted. Tasks that left no record have a placeholder.
    pub jobs: Vec<Job>,
    /// Whether the size of each array is known.
    pub has_every_task: bool,
    pub failures: Vec<Error>,
    missing: Vec<Error>,
    ran_out: bool,
}

pub fn for_ids(clusters: &Clusters, ids: Vec<IdSpec>, deadline: Option<Instant>) -> Result<Waited> {
    follow(clusters, ids, deadline, |followed| {
        followed.is_final || followed.is_hopeless
    })
}

/// Waits only for the records of jobs that have ended. Active jobs are returned as they are.
pub fn for_ended_parts(clusters: &Clusters, ids: Vec<IdSpec>) -> Result<Waited> {
    follow(clusters, ids, None, |followed| {
        followed.is_final || followed.active().next().is_some()
    })
}

/// Like `for_ended_parts`, but an active job is an error.
pub fn for_records(clusters: &Clusters, ids: Vec<IdSpec>) -> Result<Waited> {
    let waited = for_ended_parts(clusters, ids)?;
    if let Some(job) = waited.jobs.iter().find(|job| !job.ended) {
        let name = program::name();
        let whole = job.id.with_part(Default::default());
        return Err(Error::refused(format!(
            "job {whole} has not ended: {} is {}",
            job.id, job.state
        ))
        .hint(format!(
            "'{name} wait {whole}' waits for it and '{name} kill {whole}' ends it"
        )));
    }
    waited.checked()
}

fn follow(
    clusters: &Clusters,
    ids: Vec<IdSpec>,
    deadline: Option<Instant>,
    is_done: fn(&Followed) -> bool,
) -> Result<Waited> {
    let machine = &clusters.machine;
    let start = machine.instant();
    let mut tracker = Tracker::new(ids);
    tracker.follows_dependencies = true;
    let mut progress = Progress::new(clusters);
    let mut failures = Vec::new();
    let mut last_success = start;
    let mut load_reasons_after = FIRST_REASONS_AFTER;
    let mut ran_out = false;
    while !tracker.wanted().all(is_done) {
        let reasons_are_due = machine.instant() - start >= load_reasons_after;
        if reasons_are_due {
            load_reasons_after = (machine.instant() - start) * 4;
        }
        // A plain listing may not show that a job is stuck, so keep loading reasons while one is.
        let with_reasons = reasons_are_due
            || tracker
                .all
                .iter()
                .flat_map(Followed::active)
                .any(Job::is_stuck);
        failures = tracker.poll(clusters, with_reasons)?;
        if tracker.wanted().all(is_done) {
            failures.clear();
            break;
        }
        progress.show(clusters, &tracker, &failures);
        if failures.is_empty() {
            last_success = machine.instant();
        }
        let left = deadline.map(|deadline| deadline.saturating_duration_since(machine.instant()));
        // The demo never changes, so there is nothing to wait for.
        ran_out = left == Some(Duration::ZERO) || machine.is_demo();
        if ran_out
            || (machine.instant() - last_success > OUTAGE_TIMEOUT && !tracker.has_active_jobs())
        {
            break;
        }
        let is_nearly_final = tracker
            .wanted()
            .any(|followed| !is_done(followed) && followed.status != Status::Open);
        let mut pause = pause(machine.instant() - start);
        if is_nearly_final {
            pause = pause.min(SHORT_PAUSE);
        }
        machine.sleep(left.map_or(pause, |left| left.min(pause)));
    }
    let missing = |followed: &Followed| {
        let why = followed.missing.as_ref()?;
        let id = followed.id.to_string();
        Some(missing_id_error(&format!("{id:.200}"), why))
    };
    Ok(Waited {
        jobs: tracker.jobs(),
        has_every_task: tracker.wanted().all(|followed| followed.has_every_task),
        missing: tracker.wanted().filter_map(missing).collect(),
        failures: failures
            .into_iter()
            .filter(|error| error.kind == ErrorKind::Unavailable)
            .collect(),
        ran_out,
    })
}

impl Waited {
    /// Fails if a query failed.
    pub fn require_answer(&self) -> Result<()> {
        match self.failures.first() {
            Some(error) => Err(error.clone()),
            None => Ok(()),
        }
    }

    /// Fails if a query failed, or if an id matches no job.
    pub fn checked(self) -> Result<Waited> {
        match self.failures.first().or(self.missing.first()) {
            Some(error) => Err(error.clone()),
            None => Ok(self),
        }
    }

    /// Prints what went wrong to stderr, and returns the exit code.
    pub fn report(&self, clusters: &Clusters) -> Exit {
        let name = program::name();
        let viewer = clusters.machine.viewer();
        let is_bad = |job: &&Job| {
            if job.ended {
                job.state != State::Completed
            } else {
                job.is_stuck()
            }
        };
        let bad: Vec<Job> = self.jobs.iter().filter(is_bad).cloned().collect();
        let groups: Vec<&[Job]> = rollup::groups(&bad).collect();
        for records in groups.iter().take(MAX_LISTED) {
            let id = rollup::exact_id(*records);
            let row = rollup::summary(records);
            let what = if records.iter().all(Job::lacks_record) {
                "did not complete, or its success was not recorded"
            } else if row.ended {
                "did not complete"
            } else {
                "cannot start"
            };
            let why = Some(words::brief(&row, &viewer)).filter(|why| !why.is_empty());
            let error = Error::refused(format!(
                "{:.200} {what} ({})",
                id.to_string(),
                why.unwrap_or(row.state.to_string())
            ));
            clusters.ui.error(&error.hint(format!(
                "'{name} why {}' says more",
                id.with_part(Default::default())
            )));
        }
        if groups.len() > MAX_LISTED {
            clusters.ui.note(&format!(
                "{} more did not complete or cannot start",
                groups.len() - MAX_LISTED
            ));
        }
        if self.ran_out {
            clusters
                .ui
                .note("the time to wait has run out; the jobs are left as they are");
        }
        let exit = if self.ran_out {
            Exit::OutOfTime
        } else if bad.is_empty() {
            Exit::Done
        } else {
            Exit::EndedBadly
        };
        clusters
            .ui
            .errors(self.failures.iter().chain(&self.missing))
            .max(exit)
    }
}

#[test]
fn polls_back_off_from_one_second_to_thirty() {
    let pauses = [0, 5, 60, 150, 86_400].map(|waited| pause(Duration::from_secs(waited)).as_secs());
    assert_eq!(pauses, [1, 1, 12, 30, 30]);
}
