//! What `why` reports on: one case for each job, and for each fate among the tasks of an array.

use super::{fates, fates::Fate};
use crate::{
    backend::Partial,
    clusters::Clusters,
    model::{Fields, Job, JobId, Part, Reason, State, TaskSet, job, rollup},
};

/// Whether a user would want to hear about it without having named it.
pub fn needs_attention(job: &Job) -> bool {
    match job.state {
        State::Completed => job.reason == Reason::StepFailed,
        State::Cancelled | State::Running | State::Starting | State::Completing => false,
        State::Unknown => !job.ended,
        _ => true,
    }
}

/// One diagnosed record for each job, and for each group of an array's tasks that share a fate. Tasks that are
/// doing well are left out where others are not. With `complete`, `jobs` holds all that is known of each array.
pub fn cases(clusters: &Clusters, jobs: &[Job], complete: bool) -> Partial<Job> {
    let (mut samples, ids): (Vec<Job>, Vec<JobId>) = fates::samples(jobs)
        .into_iter()
        .map(|fate| (fate.job, fate.id))
        .unzip();
    let mut failures = clusters.load(&mut samples, Fields::DETAILS);
    failures.extend(super::find_causes(clusters, &mut samples));
    let mut samples = samples
        .into_iter()
        .zip(ids)
        .map(|(job, id)| Fate { job, id })
        .peekable();
    let mut cases: Vec<Fate> = Vec::new();
    for records in rollup::groups(jobs) {
        let is_own = |fate: &Fate| fate.job.key() == records[0].key() && fate.id.tasks().is_some();
        let mut own = Vec::from_iter(samples.next());
        own.extend(std::iter::from_fn(|| samples.next_if(is_own)));
        let submitted = own.iter().find_map(|fate| fate.job.details().array.clone());
        let mut own = fates::regroup(own);
        if let ([only], true) = (&mut own[..], complete) {
            only.id = rollup::row_id(records);
        }
        cases.append(&mut own);
        let lost = without_record(records, submitted.as_ref()).filter(|_| complete);
        cases.extend(lost.map(|job| Fate {
            id: job.id.clone(),
            job,
        }));
    }
    let (mut leaders, ids): (Vec<Job>, _) =
        cases.into_iter().map(|fate| (fate.job, fate.id)).unzip();
    failures.extend(super::diagnose(clusters, &mut leaders, ids));

    let is_well = |job: &Job| {
        job.reason == Reason::None && !matches!(job.state, State::Suspended | State::Completing)
    };
    let troubled: std::collections::HashSet<_> = leaders
        .iter()
        .filter(|job| !is_well(job))
        .map(Job::key)
        .collect();
    leaders
        .retain(|job| !(is_well(job) && job.id.tasks().is_some() && troubled.contains(&job.key())));
    job::sort(&mut leaders);
    Partial {
        items: leaders,
        failures,
    }
}

/// The tasks of an array that no record mentions. Where what was submitted is not known, only gaps can be seen.
pub fn without_record(records: &[Job], submitted: Option<&TaskSet>) -> Option<Job> {
    let first = records.first().filter(|first| !first.excerpt)?;
    let seen = TaskSet::union(records.iter().filter_map(|job| job.id.tasks()));
    let (lost, reason) = match submitted {
        Some(submitted) => (submitted.without(&seen), Reason::NoRecord),
        None if records.iter().any(|job| job.ended) => (
            evenly_spaced(&seen)?.without(&seen),
            Reason::NoRecord.inferred(),
        ),
        None => return None,
    };
    let tally = vec![(State::Unknown, lost.count())];
    (!lost.is_empty()).then(|| Job {
        tally,
        reason,
        ..first.without_record(Part::Tasks(lost))
    })
}

/// The smallest range with one step that holds all these tasks.
fn evenly_spaced(tasks: &TaskSet) -> Option<TaskSet> {
    fn divisor(a: u32, b: u32) -> u32 {
        if b == 0 { a } else { divisor(b, a % b) }
    }
    let first = tasks.first()?;
    let distances = tasks.runs().iter().flat_map(|run| {
        [
            run.first - first,
            if run.count() > 1 { run.step } else { 0 },
        ]
    });
    Some(TaskSet::range(
        first,
        tasks.last()?,
        distances.fold(0, divisor),
    ))
}
