//! Checks how cancelled jobs really ended.
//!
//! A job that ends by itself at the moment of the cancel also leaves the queue, so only its final
//! record shows whether it was cancelled.

use std::time::Duration;

use itertools::Itertools;

use super::{ActionResult, applicable, verify::overlap};
use crate::{
    backend::{Control, Target},
    clusters::{Cluster, Index},
    model::{IdSpec, Job, OutcomeKind, Part, State, rollup, units},
};

/// How long to wait for a job to leave its node. An epilog can take minutes; after this time the
/// job counts as cancelled.
const LONGEST_CLEAN_UP: Duration = Duration::from_secs(3);
/// The longest time to wait for an accounting record.
const LONGEST_LAG: Duration = Duration::from_secs(20);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// Corrects the result of a target that ended by itself, and of a step whose whole job was
/// cancelled with it.
pub fn correct(
    cluster: &Cluster,
    control: &dyn Control,
    targets: &[Target],
    results: &mut [ActionResult],
) {
    let may_have_ended = |target: &Target| {
        let is_single = target.job().id.part == Part::Whole && target.step().is_none();
        target.jobs().iter().any(|job| job.state.is_placed())
            && !(is_single && control.reports_late_cancel())
    };
    let mut uncertain: Vec<(&Target, &mut ActionResult)> = targets
        .iter()
        .zip(results)
        .filter(|(target, result)| result.kind == OutcomeKind::Done && may_have_ended(target))
        .collect();
    if uncertain.is_empty() {
        return;
    }
    let awaited: Vec<&Target> = uncertain.iter().map(|(target, _)| *target).collect();
    let endings = await_endings(cluster, control, &awaited);
    let was_named = |job: &Job| {
        targets
            .iter()
            .filter(|target| target.step().is_none())
            .flat_map(Target::jobs)
            .any(|named| overlap(named, job))
    };
    for (target, result) in &mut uncertain {
        let now = endings.of(target);
        if target.step().is_none() {
            recount(target, &now, result);
        } else if now
            .iter()
            .any(|job| job.state == State::Cancelled && !was_named(job))
        {
            result.message += ", but the scheduler has cancelled the whole job with it";
            cluster.runner.ui.warn_later(format!(
                "job {} was cancelled, though only its step was named",
                target.job().id.number
            ));
        }
    }
}

#[derive(Default)]
struct Endings {
    jobs: Vec<Job>,
    index: Index,
}

impl Endings {
    /// Returns the positions of the records that say how this job ended.
    fn positions(&self, before: &Job) -> Vec<usize> {
        let mut positions = self.index.candidates(&IdSpec::from(&before.id));
        positions.retain(|position| {
            let job = &self.jobs[*position];
            overlap(before, job) && before.overlaps(job.submitted_at, job.ended_at)
        });
        positions
    }

    fn of(&self, target: &Target) -> Vec<&Job> {
        target
            .jobs()
            .iter()
            .flat_map(|before| self.positions(before))
            .sorted()
            .dedup()
            .map(|position| &self.jobs[position])
            .collect()
    }

    fn knows_end_of(&self, before: &Job) -> bool {
        self.positions(before)
            .into_iter()
            .any(|position| self.jobs[position].state != State::Unknown)
    }
}

/// Polls until the ending of each job that was on a node is known, or until a time-out.
fn await_endings(cluster: &Cluster, control: &dyn Control, targets: &[&Target]) -> Endings {
    let machine = &cluster.runner.machine;
    let start = machine.instant();
    let cancelled: Vec<&Job> = targets.iter().flat_map(|target| target.jobs()).collect();
    let mut endings = Endings::default();
    loop {
        cluster.runner.refresh();
        // The cancel has been verified already, so a failure here changes no result.
        let Ok(records) = control.endings(&cancelled) else {
            return endings;
        };
        endings = Endings {
            index: Index::of(&records),
            jobs: records,
        };
        let is_cleaning_up = targets
            .iter()
            .flat_map(|target| endings.of(target))
            .any(|job| job.state == State::Completing);
        let lacks_record = cancelled
            .iter()
            .any(|before| before.state.is_placed() && !endings.knows_end_of(before));
        let timeout = if lacks_record {
            LONGEST_CLEAN_UP + cluster.backend.lag().ending.min(LONGEST_LAG)
        } else if is_cleaning_up {
            LONGEST_CLEAN_UP
        } else {
            Duration::ZERO
        };
        let waited = machine.instant() - start;
        if waited >= timeout {
            return endings;
        }
        machine.sleep((Duration::from_millis(100) + waited / 2).min(LONGEST_PAUSE));
    }
}

/// Subtracts the jobs and tasks that ended by themselves from the count of cancelled ones.
fn recount(target: &Target, now: &[&Job], result: &mut ActionResult) {
    // A shell reports a signal as an exit code above 128, and the cancel may have sent that signal.
    let ended_by_itself = |job: &&&Job| {
        job.state.is_ending()
            && job.state != State::Cancelled
            && job.signal.is_none()
            && job.exit_code < Some(128)
    };
    let own: Vec<Job> = now
        .iter()
        .filter(ended_by_itself)
        .map(|job| (*job).clone())
        .collect();
    if own.is_empty() {
        return;
    }
    let count = |jobs: &[Job]| jobs.iter().map(Job::count).sum::<u64>();
    *result = match count(target.jobs()).saturating_sub(count(&own)) {
        0 => ActionResult::new(OutcomeKind::Unchanged, applicable::already_ended(&own)),
        cancelled => {
            let part = match target.job().id.part {
                Part::Component(_) => "component",
                _ => "task",
            };
            let ended = rollup::tally_text(&rollup::tally(&own));
            ActionResult::new(
                OutcomeKind::Done,
                format!(
                    "cancelled {}; ended just before: {ended}",
                    units::count(cancelled, part)
                ),
            )
        }
    };
}
