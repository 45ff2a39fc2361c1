//! Joins the records of an array into one row, or splits them into one row for each task.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::{Job, JobId, Part, Reason, State, TaskSet, hostlist, reason::Cause};
use crate::error::{Error, Result};

/// The most rows that splitting arrays into tasks may make.
pub const MAX_TASK_ROWS: u64 = 200_000;

/// The records of each array together, and every other record alone. `jobs` must be sorted.
pub fn groups(jobs: &[Job]) -> impl Iterator<Item = &[Job]> {
    jobs.chunk_by(same_array)
}

fn same_array(a: &Job, b: &Job) -> bool {
    a.key() == b.key() && a.id.tasks().is_some() && b.id.tasks().is_some()
}

/// The id of exactly these records of one job.
pub fn exact_id<'a>(records: impl IntoIterator<Item = &'a Job>) -> JobId {
    let ids: Vec<&JobId> = records.into_iter().map(|job| &job.id).collect();
    match ids[..] {
        [] => JobId::default(),
        [only] => only.clone(),
        [first, ..] if first.tasks().is_none() => first.with_part(Part::Whole),
        [first, ..] => first.with_part(Part::Tasks(TaskSet::union(
            ids.iter().filter_map(|id| id.tasks()),
        ))),
    }
}

/// The id for a row: `12` if the records are the whole array, and otherwise one like `12_3-9`.
pub fn row_id(records: &[Job]) -> JobId {
    match records.first() {
        Some(first) if first.id.tasks().is_some() && !first.is_partial_array => {
            first.id.with_part(Part::Whole)
        }
        _ => exact_id(records),
    }
}

/// The number of jobs or tasks in each state.
pub fn tally(records: &[Job]) -> Vec<(State, u64)> {
    let mut counts = BTreeMap::new();
    for job in records {
        *counts.entry(job.state).or_default() += job.count();
    }
    counts.into_iter().collect()
}

/// `2 running, 48 pending`.
pub fn tally_text(tally: &[(State, u64)]) -> String {
    tally
        .iter()
        .map(|(state, count)| format!("{count} {state}"))
        .join(", ")
}

/// One row for the records of one array.
pub fn summary(records: &[Job]) -> Job {
    // The row is based on the record that most needs attention, which has the lowest number here.
    let urgency = |job: &&Job| match job.state {
        State::Error => 0,
        State::Pending | State::Held => 1,
        _ if !job.ended => 2,
        State::Unknown => 4,
        State::Completed => 5,
        _ => 3,
    };
    // Of waiting records, the largest has the request of the array.
    let waiting = |job: &Job| {
        if job.state.is_waiting() {
            job.count()
        } else {
            0
        }
    };
    let order = |job: &&Job| (urgency(job), std::cmp::Reverse(waiting(job)));
    let Some(base) = records.iter().min_by_key(order) else {
        return Job::default();
    };
    if base.id.tasks().is_none() {
        return base.clone();
    }
    let active = records.iter().any(|job| !job.ended);
    let current = || records.iter().filter(|job| job.ended != active);
    let nodes: Vec<String> = current()
        .flat_map(|job| hostlist::expand(&job.nodes).unwrap_or_default())
        .collect();
    let queues = current()
        .flat_map(|job| job.queue.split(','))
        .filter(|q| !q.is_empty())
        .sorted_unstable()
        .dedup()
        .join(",");
    let tally = tally(records);
    let peers = || records.iter().filter(|job| urgency(job) == urgency(&base));
    Job {
        exit_code: base
            .exit_code
            .filter(|code| peers().all(|job| job.exit_code == Some(*code))),
        signal: base
            .signal
            .filter(|signal| peers().all(|job| job.signal == Some(*signal))),
        id: row_id(records),
        state: if current().any(|job| job.state == State::Running) {
            State::Running
        } else {
            base.state
        },
        reason: if base.state.is_placed() {
            Reason::None
        } else {
            common_reason(peers())
        },
        queue: queues.into(),
        nodes: hostlist::fold(nodes.iter().map(String::as_str)).into(),
        elapsed_seconds: current().filter_map(|job| job.elapsed_seconds).max(),
        submitted_at: records.iter().filter_map(|job| job.submitted_at).min(),
        started_at: records.iter().filter_map(|job| job.started_at).min(),
        ended_at: records
            .iter()
            .filter_map(|job| job.ended_at)
            .max()
            .filter(|_| !active),
        tally: if matches!(tally[..], [(_, 1)]) && base.is_partial_array {
            Vec::new()
        } else {
            tally
        },
        ..base.clone()
    }
}

/// The reason that these records share, or `Reason::Mixed` if they differ.
fn common_reason<'a>(records: impl Iterator<Item = &'a Job>) -> Reason {
    let mut shares: Vec<(Reason, u64)> = Vec::new();
    for job in records {
        match shares.iter_mut().find(|(reason, _)| *reason == job.reason) {
            Some((_, count)) => *count += job.count(),
            None => shares.push((job.reason.clone(), job.count())),
        }
    }
    // Tasks that are about to start are left out if other tasks have a real cause.
    if shares
        .iter()
        .any(|(reason, _)| reason.cause() != Some(Cause::None))
    {
        shares.retain(|(reason, _)| !matches!(reason, Reason::AboutToStart(_)));
    }
    shares.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
    if shares.len() == 1 {
        shares.remove(0).0
    } else {
        Reason::Mixed(shares)
    }
}

/// One row for each array; other records pass through. `jobs` must be sorted.
pub fn roll_up(mut jobs: Vec<Job>) -> Vec<Job> {
    let rows: Vec<Job> = groups(&jobs)
        .filter(|group| group[0].id.tasks().is_some())
        .map(summary)
        .collect();
    if rows.is_empty() {
        return jobs;
    }
    jobs.dedup_by(|a, b| same_array(a, b));
    let arrays = jobs.iter_mut().filter(|job| job.id.tasks().is_some());
    for (first, row) in arrays.zip(rows) {
        *first = row;
    }
    jobs
}

/// One record for each task.
pub fn split_tasks(jobs: Vec<Job>) -> Result<Vec<Job>> {
    let in_ranges: u64 = jobs.iter().map(Job::count).filter(|count| *count > 1).sum();
    if in_ranges > MAX_TASK_ROWS {
        return Err(Error::usage(format!(
            "that is {in_ranges} tasks, and at most {MAX_TASK_ROWS} are listed one by one"
        ))
        .hint("leave out --tasks, or name a range such as 12_1-1000"));
    }
    let mut rows = Vec::with_capacity(jobs.len() + in_ranges as usize);
    for job in jobs {
        match job.id.tasks() {
            Some(tasks) => rows.extend(
                tasks
                    .iter()
                    .map(|task| job.narrowed(Part::Tasks(TaskSet::single(task)))),
            ),
            None => rows.push(job),
        }
    }
    super::job::sort(&mut rows);
    Ok(rows)
}
