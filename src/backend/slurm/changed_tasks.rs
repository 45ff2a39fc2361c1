//! Pending tasks whose request differs from that of their array.
//!
//! squeue folds the pending tasks of an array into one row, with the array's request. After
//! `update 12_4 --time 5m` it still shows only `12_[1-9]` and the old limit. But a changed task has a
//! record of its own, which squeue shows if it is asked for that record alone.

use std::collections::HashMap;

use super::{Slurm, inventory::pick, show, squeue};
use crate::{
    backend::{Query, common::sorted_unique},
    error::Result,
    model::{Job, JobNumber, Part, Reason, TaskSet, units::digits},
};

/// Takes each changed task out of its array's row, and adds the task's own record to `jobs`.
pub fn separate(slurm: &Slurm, jobs: &mut Vec<Job>) -> Result<()> {
    let arrays = jobs.iter().filter(|job| may_be_folded(job));
    let arrays = sorted_unique(arrays.map(|job| job.id.number));
    let dependencies = pending_records(slurm, &arrays);
    let of_tasks = dependencies
        .keys()
        .filter(|handle| !arrays.contains(handle));
    let mut handles = sorted_unique(of_tasks.copied());
    handles.truncate(squeue::MAX_IDS);
    if handles.is_empty() {
        return Ok(());
    }
    let mut tasks = squeue::jobs(slurm, &Query::of_numbers(handles), false)?.complete()?;
    let mut changed = Vec::new();
    for row in jobs.iter_mut().filter(|job| may_be_folded(job)) {
        let is_changed = |task: &mut Job| {
            is_in(task, row)
                && (request_differs(task, row)
                    || dependencies.get(&task.handle) != dependencies.get(&row.handle))
        };
        let of_row: Vec<Job> = tasks.extract_if(.., is_changed).collect();
        if let Part::Tasks(folded) = &mut row.id.part {
            *folded = folded.without(&of_row.iter().filter_map(Job::task).collect());
        }
        changed.extend(of_row);
    }
    jobs.retain(|job| !job.id.tasks().is_some_and(TaskSet::is_empty));
    jobs.append(&mut changed);
    Ok(())
}

/// Whether other records may be folded into this row of an array. A row with a throttle has none,
/// because squeue drops the throttle when it folds.
fn may_be_folded(job: &Job) -> bool {
    job.state.is_waiting()
        && job.id.tasks().is_some()
        && job.handle == job.id.number
        && !matches!(job.reason, Reason::Throttle(Some(_)))
}

/// The pending records of these arrays, by their numbers, each with its list of dependencies.
fn pending_records(slurm: &Slurm, arrays: &[JobNumber]) -> HashMap<JobNumber, String> {
    let record = |line: &String| {
        let handle = digits(pick(line, ["JobId"])[0])?;
        let [state, dependency] = pick(show::after_name(line), ["JobState", "Dependency"]);
        (state == "PENDING").then(|| (handle, dependency.to_string()))
    };
    let lines = show::each(slurm, "job", "JobId=", arrays);
    lines.iter().filter_map(record).collect()
}

fn is_in(task: &Job, row: &Job) -> bool {
    task.id.number == row.id.number
        && task
            .task()
            .zip(row.id.tasks())
            .is_some_and(|(task, tasks)| tasks.contains(task))
}

/// Of the reason, only the begin time is compared. The rest changes from moment to moment. Right
/// after a change, the task has no reason yet and its begin time is its expected start.
fn request_differs(task: &Job, row: &Job) -> bool {
    let may_have_begin_time = matches!(task.reason, Reason::BeginTime(_) | Reason::AboutToStart(_));
    (may_have_begin_time && task.expected_at != row.expected_at) || !task.has_request_of(row)
}
