//! Chooses what `why` reports on: each job, and each group of an array's tasks with one cause.

use std::collections::HashSet;

use super::{task_groups, task_groups::TaskGroup};
use crate::{
    backend::{Partial, remote::protocol::Request},
    clusters::Clusters,
    model::{Fields, Job, JobId, Part, Reason, State, TaskSet, job, job::tasks_of, rollup},
};

/// Whether the job has a problem that `why` reports even if the user did not name the job.
pub fn needs_attention(job: &Job) -> bool {
    match job.state {
        State::Completed => matches!(job.reason, Reason::StepFailed | Reason::OutputNotDelivered),
        State::Cancelled => job.reason.is_hopeless(),
        State::Running | State::Starting | State::Completing => false,
        State::Unknown => !job.ended,
        _ => true,
    }
}

/// One diagnosed record for each job, and for each group of an array's tasks with the same cause.
///
/// An array's healthy tasks are left out if others have a problem. `complete` says that `jobs` has
/// every record of each array, so that a task which is not there has left no record.
pub fn cases(clusters: &Clusters, jobs: &[Job], complete: bool) -> Partial<Job> {
    super::on_each_cluster(
        clusters,
        jobs,
        |jobs| cases_here(clusters, jobs, complete),
        |jobs| Request::Cases {
            jobs,
            is_complete: complete,
        },
    )
}

fn cases_here(clusters: &Clusters, jobs: &[Job], complete: bool) -> Partial<Job> {
    let (mut samples, ids): (Vec<Job>, Vec<JobId>) = task_groups::samples(jobs)
        .into_iter()
        .map(|group| (group.job, group.id))
        .unzip();
    let mut failures = clusters.load(&mut samples, Fields::DETAILS);
    failures.extend(super::find_causes(clusters, &mut samples));
    let mut samples = samples
        .into_iter()
        .zip(ids)
        .map(|(job, id)| TaskGroup { job, id })
        .peekable();
    let mut cases: Vec<TaskGroup> = Vec::new();
    for records in rollup::groups(jobs) {
        // The samples are in the order of `jobs`, so the next ones belong to these records.
        let is_own =
            |group: &TaskGroup| group.job.key() == records[0].key() && group.id.tasks().is_some();
        let mut own = Vec::from_iter(samples.next());
        own.extend(std::iter::from_fn(|| samples.next_if(is_own)));
        let submitted = own
            .iter()
            .find_map(|group| group.job.details().array.clone());
        let mut own = task_groups::regroup(own);
        if complete && let [only] = &mut own[..] {
            only.id = rollup::row_id(records);
        }
        cases.append(&mut own);
        if complete && let Some(job) = missing_tasks(records, submitted.as_ref()) {
            cases.push(TaskGroup {
                id: job.id.clone(),
                job,
            });
        }
    }
    let (mut reported, ids): (Vec<Job>, _) =
        cases.into_iter().map(|group| (group.job, group.id)).unzip();
    failures.extend(super::diagnose(clusters, &mut reported, ids));

    let is_healthy = |job: &Job| {
        job.reason == Reason::None && !matches!(job.state, State::Suspended | State::Completing)
    };
    let troubled: HashSet<_> = reported
        .iter()
        .filter(|job| !is_healthy(job))
        .map(Job::key)
        .collect();
    reported.retain(|job| {
        !(is_healthy(job) && job.id.tasks().is_some() && troubled.contains(&job.key()))
    });
    job::sort(&mut reported);
    Partial {
        items: reported,
        failures,
    }
}

/// A record for the tasks of an array that have none. If the submitted tasks are unknown, they are
/// inferred from gaps: with records for 1, 3 and 7, task 5 is taken to be missing.
pub fn missing_tasks(records: &[Job], submitted: Option<&TaskSet>) -> Option<Job> {
    let first = records.first().filter(|first| !first.is_partial_array)?;
    let seen = tasks_of(records);
    let (lost, reason) = match submitted {
        Some(submitted) => (submitted.without(&seen), Reason::NoRecord),
        None if records.iter().any(|job| job.ended) => (
            evenly_spaced(&seen)?.without(&seen),
            Reason::NoRecord.inferred(),
        ),
        None => return None,
    };
    (!lost.is_empty()).then(|| Job {
        tally: vec![(State::Unknown, lost.count())],
        reason,
        ..first.without_record(Part::Tasks(lost))
    })
}

/// The smallest range with a single step that has all these tasks. For `1,3,7` that is `1-7:2`.
/// Its step is the greatest common divisor of the distances between the tasks.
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
