//! Following jobs to their end, for `wait`, `submit --wait` and `submit --retry`.

use std::time::{Duration, Instant};

use super::{
    Tracker,
    followed::{Followed, Status},
    pause,
    progress::Progress,
};
use crate::{
    clusters::Clusters,
    error::{Error, ErrorKind, Exit, Result},
    explain::words,
    model::{IdSpec, Job, State, rollup},
    program,
};

/// While something is about to be settled.
const SHORT_PAUSE: Duration = Duration::from_secs(2);
/// How long a silent scheduler is waited for while no job is known to be active.
const PATIENCE: Duration = Duration::from_secs(60);
/// A closer look costs the scheduler more, so after the first each comes four times as late.
const FIRST_CLOSE_LOOK: Duration = Duration::from_secs(3);
pub const MOST_LISTED: usize = 10;

/// What was known of the jobs when the wait ended.
pub struct Waited {
    /// Sorted, with a record for the tasks that left none.
    pub jobs: Vec<Job>,
    /// Whether the size of each array is known.
    pub has_every_task: bool,
    pub failures: Vec<Error>,
    missing: Vec<Error>,
    ran_out: bool,
}

pub fn for_ids(clusters: &Clusters, ids: Vec<IdSpec>, deadline: Option<Instant>) -> Result<Waited> {
    follow(clusters, ids, deadline, |track| {
        track.is_final || track.is_hopeless
    })
}

/// Waits only for the records of jobs that have ended. Any other job is an error.
pub fn for_records(clusters: &Clusters, ids: Vec<IdSpec>) -> Result<Waited> {
    let waited = follow(clusters, ids, None, |track| {
        track.is_final || track.active().next().is_some()
    })?;
    if let Some(job) = waited.jobs.iter().find(|job| !job.ended) {
        let (name, whole) = (program::name(), job.id.with_part(Default::default()));
        return Err(Error::refused(format!(
            "job {whole} has not ended: {} is {}",
            job.id, job.state
        ))
        .hint(format!(
            "'{name} wait {whole}' waits for it and '{name} kill {whole}' ends it"
        )));
    }
    waited
        .failures
        .iter()
        .chain(&waited.missing)
        .next()
        .cloned()
        .map_or(Ok(waited), Err)
}

fn follow(
    clusters: &Clusters,
    ids: Vec<IdSpec>,
    deadline: Option<Instant>,
    is_done: fn(&Followed) -> bool,
) -> Result<Waited> {
    let machine = &clusters.machine;
    let (start, mut tracker) = (machine.instant(), Tracker::new(ids));
    tracker.follows_dependencies = true;
    let mut progress = Progress::new(clusters);
    let (mut failures, mut heard_at, mut close_look) = (Vec::new(), start, FIRST_CLOSE_LOOK);
    let mut ran_out = false;
    while !tracker.wanted().all(is_done) {
        // What was found by a close look is seen only by another.
        let is_due = (machine.instant() - start) >= close_look;
        let closely = is_due
            || tracker
                .all
                .iter()
                .flat_map(Followed::active)
                .any(Job::is_stuck);
        close_look = if is_due {
            (machine.instant() - start) * 4
        } else {
            close_look
        };
        failures = tracker.poll(clusters, closely)?;
        if tracker.wanted().all(is_done) {
            failures.clear();
            break;
        }
        progress.show(clusters, &tracker, &failures);
        heard_at = if failures.is_empty() {
            machine.instant()
        } else {
            heard_at
        };
        let left = deadline.map(|deadline| deadline.saturating_duration_since(machine.instant()));
        // A recording never changes.
        ran_out = left == Some(Duration::ZERO) || clusters.machine.is_demo();
        if ran_out
            || ((machine.instant() - heard_at) > PATIENCE
                && tracker.wanted().flat_map(Followed::active).next().is_none())
        {
            break;
        }
        let is_settling = tracker
            .wanted()
            .any(|track| !is_done(track) && track.status != Status::Open);
        let pause = pause(machine.instant() - start);
        let pause = if is_settling {
            pause.min(SHORT_PAUSE)
        } else {
            pause
        };
        machine.sleep(left.map_or(pause, |left| left.min(pause)));
    }
    let hint = format!(
        "'{} ls -a' lists your active and recent jobs",
        program::name()
    );
    let missing = |track: &Followed| {
        Some(
            Error::refused(format!(
                "{:.200}: {}",
                track.id.to_string(),
                track.missing.as_ref()?
            ))
            .hint(&hint),
        )
    };
    Ok(Waited {
        jobs: tracker.jobs(),
        has_every_task: tracker.wanted().all(|track| track.has_every_task),
        missing: tracker.wanted().filter_map(missing).collect(),
        failures: failures
            .into_iter()
            .filter(|error| error.kind == ErrorKind::Unavailable)
            .collect(),
        ran_out,
    })
}

impl Waited {
    /// Says on stderr what went wrong, and gives the exit code.
    pub fn report(&self, clusters: &Clusters) -> Exit {
        let (name, viewer) = (program::name(), clusters.machine.viewer());
        let is_bad = |job: &&Job| {
            if job.ended {
                job.state != State::Completed
            } else {
                job.is_stuck()
            }
        };
        let bad: Vec<Job> = self.jobs.iter().filter(is_bad).cloned().collect();
        let groups: Vec<&[Job]> = rollup::groups(&bad).collect();
        for records in groups.iter().take(MOST_LISTED) {
            let (id, row) = (rollup::exact_id(*records), rollup::summary(records));
            let what = if row.ended {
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
        if groups.len() > MOST_LISTED {
            clusters.ui.note(&format!(
                "the same goes for {} more",
                groups.len() - MOST_LISTED
            ));
        }
        if self.ran_out {
            clusters
                .ui
                .note("the time to wait has run out; the jobs are left as they are");
        }
        let own = match (self.ran_out, bad.is_empty()) {
            (true, _) => Exit::OutOfTime,
            (_, false) => Exit::EndedBadly,
            _ => Exit::Done,
        };
        clusters
            .ui
            .errors(self.failures.iter().chain(&self.missing))
            .max(own)
    }
}

#[test]
fn polls_back_off_from_one_second_to_thirty() {
    let pauses = [0, 5, 60, 150, 86_400].map(|waited| pause(Duration::from_secs(waited)).as_secs());
    assert_eq!(pauses, [1, 1, 12, 30, 30]);
}
