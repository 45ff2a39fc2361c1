//! After a cancel: how the jobs really ended. A job that ends by itself in that moment also leaves the queue.

use std::{collections::BTreeSet, time::Duration};

use super::{Ruling, applicable, verify::overlap};
use crate::{
    backend::{Control, Target},
    clusters::{Cluster, Index},
    model::{IdSpec, Job, OutcomeKind, State, rollup, units},
};

/// How long to wait for a job to leave its node. An epilog can take minutes, and then the job counts as cancelled.
const LONGEST_CLEAN_UP: Duration = Duration::from_secs(3);
/// The longest delay of a site's accounting that is waited for.
const LONGEST_LAG: Duration = Duration::from_secs(20);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// Corrects the rulings of targets that were not cancelled after all, or that took more with them than was asked.
pub fn correct(
    cluster: &Cluster,
    control: &dyn Control,
    targets: &[Target],
    rulings: &mut [Ruling],
) {
    let is_in_doubt = |target: &Target| {
        let is_single = target.job().id.tasks().is_none() && target.step().is_none();
        target.jobs().iter().any(|job| job.state.is_placed())
            && !(is_single && control.reports_late_cancel())
    };
    let mut doubtful: Vec<(&Target, &mut Ruling)> = targets
        .iter()
        .zip(rulings)
        .filter(|(target, ruling)| ruling.0 == OutcomeKind::Done && is_in_doubt(target))
        .collect();
    if doubtful.is_empty() {
        return;
    }
    let endings = await_endings(
        cluster,
        control,
        &doubtful
            .iter()
            .map(|(target, _)| *target)
            .collect::<Vec<_>>(),
    );
    for (target, ruling) in &mut doubtful {
        let now = endings.of(target);
        if target.step().is_none() {
            recount(target, &now, ruling);
        } else if now.iter().any(|job| job.state == State::Cancelled) {
            ruling.1 += ", but the scheduler has cancelled the whole job with it";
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
    /// The positions of the records that say what became of this one.
    fn positions(&self, before: &Job) -> Vec<usize> {
        let mut positions = self.index.candidates(&IdSpec::from(&before.id));
        positions.retain(|position| {
            let job = &self.jobs[*position];
            job.id.number == before.id.number
                && overlap(before, job)
                && before.overlaps(job.submitted_at, job.ended_at)
        });
        positions
    }

    fn of(&self, target: &Target) -> Vec<&Job> {
        let positions: BTreeSet<usize> = target
            .jobs()
            .iter()
            .flat_map(|before| self.positions(before))
            .collect();
        positions
            .into_iter()
            .map(|position| &self.jobs[position])
            .collect()
    }

    fn knows_end_of(&self, before: &Job) -> bool {
        self.positions(before)
            .into_iter()
            .any(|position| self.jobs[position].state != State::Unknown)
    }
}

/// Asks until it is known how each record ended that was on a node, or until that takes too long.
fn await_endings(cluster: &Cluster, control: &dyn Control, targets: &[&Target]) -> Endings {
    let machine = &cluster.runner.machine;
    let (start, cancelled): (_, Vec<&Job>) = (
        machine.instant(),
        targets.iter().flat_map(|target| target.jobs()).collect(),
    );
    let mut endings = Endings::default();
    loop {
        cluster.runner.refresh();
        // The cancel itself has been seen to work, so a failure here changes no outcome.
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
        let patience = match (lacks_record, is_cleaning_up) {
            (true, _) => LONGEST_CLEAN_UP + cluster.backend.lag().ending.min(LONGEST_LAG),
            (_, true) => LONGEST_CLEAN_UP,
            _ => Duration::ZERO,
        };
        let waited = machine.instant() - start;
        if waited >= patience {
            return endings;
        }
        machine.sleep((Duration::from_millis(100) + waited / 2).min(LONGEST_PAUSE));
    }
}

/// Takes the records that ended by themselves out of the count of cancelled ones.
fn recount(target: &Target, now: &[&Job], ruling: &mut Ruling) {
    // A shell reports a signal as a code above 128, and the signal may have been the cancel's.
    let is_own_end = |job: &&&Job| {
        job.state.is_ending()
            && job.state != State::Cancelled
            && job.signal.is_none()
            && job.exit_code < Some(128)
    };
    let own: Vec<Job> = now
        .iter()
        .filter(is_own_end)
        .map(|job| (*job).clone())
        .collect();
    if own.is_empty() {
        return;
    }
    let count = |jobs: &[Job]| jobs.iter().map(Job::count).sum::<u64>();
    *ruling = match count(target.jobs()).saturating_sub(count(&own)) {
        0 => (OutcomeKind::Unchanged, applicable::already_ended(&own)),
        cancelled => {
            let ended = rollup::tally_text(&rollup::tally(&own));
            (
                OutcomeKind::Done,
                format!(
                    "cancelled {}; ended just before: {ended}",
                    units::count(cancelled, "task")
                ),
            )
        }
    };
}
