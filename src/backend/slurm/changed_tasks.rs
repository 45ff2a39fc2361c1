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
    let mut tasks = Vec::new();
    for handles in sorted_unique(of_tasks.copied()).chunks(squeue::MAX_IDS) {
        let query = Query::of_numbers(handles.iter().copied());
        tasks.extend(squeue::jobs(slurm, &query, false)?.complete()?);
    }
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

/// Whether the row comes from the array's own record. squeue prints the throttle only in a row that
/// has no other record folded into it.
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

/// Of the reason, only the begin time is compared. The rest changes from moment to moment.
fn request_differs(task: &Job, row: &Job) -> bool {
    let has_begin_time = matches!(task.reason, Reason::BeginTime(Some(_)));
    (has_begin_time && task.reason != row.reason)
        || task.time_limit != row.time_limit
        || task.node_count != row.node_count
        || task.cpus != row.cpus
        || task.gpus != row.gpus
        || task.gpu_model != row.gpu_model
        || task.memory_bytes != row.memory_bytes
        || task.account != row.account
        || task.qos != row.qos
        || task.project != row.project
        || task.work_dir != row.work_dir
}
