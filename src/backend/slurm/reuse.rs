//! Slurm reuses job numbers, so accounting can return the records of several jobs for one number.
//!
//! Slurm has no key for one submission of an array. Each task has its own submit time, which a
//! requeue resets. But one task of every array has the array's number as its own job number. We
//! call that record the anchor.
//!
//! Example: array 12 has an anchor that ended in March and another that was submitted in June.
//! Tasks that ended before June belong to the older array, and are dropped.

use std::{collections::HashMap, mem::discriminant};

use itertools::Itertools;

use super::{Slurm, sacct};
use crate::{
    backend::common::sorted_unique,
    model::{Job, JobNumber, Time, time::DAY},
};

/// Drops those of `records` that belong to an older job than the newest one with their number, here
/// or in `others`.
pub fn drop_older_submissions(slurm: &Slurm, others: &[Job], records: &mut Vec<Job>) {
    let mut newest: HashMap<JobNumber, &Job> = HashMap::new();
    for job in others.iter().chain(records.iter()) {
        let known = newest.entry(job.id.number).or_insert(job);
        if job.submitted_at > known.submitted_at {
            *known = job;
        }
    }
    let mut is_older = vec![false; records.len()];
    let mut doubtful = Vec::new();
    for (position, job) in records.iter().enumerate() {
        let newest = newest[&job.id.number];
        if job.submitted_at.is_none() || job.submitted_at >= newest.submitted_at {
            continue;
        }
        if job.user != newest.user || discriminant(&job.id.part) != discriminant(&newest.id.part) {
            is_older[position] = true;
        } else if job.id != newest.id && had_ended_by(job, newest.submitted_at) {
            doubtful.push(position);
        }
    }
    // The doubtful tasks ended before the newest record's submit time. That time is either a new
    // array or a requeue in the same array. The earlier runs in accounting show which.
    let numbers = sorted_unique(doubtful.iter().map(|position| records[*position].id.number));
    let rows = sacct::all_rows(slurm, &numbers).unwrap_or_default();
    let history = rows
        .iter()
        .chain(others)
        .filter(|job| numbers.binary_search(&job.id.number).is_ok())
        .into_group_map_by(|job| job.id.number);
    let submitted: HashMap<JobNumber, Time> = history
        .iter()
        .filter_map(|(number, rows)| Some((*number, reused_at(newest[number], rows)?)))
        .collect();
    for position in doubtful {
        let job = &records[position];
        is_older[position] = had_ended_by(job, submitted.get(&job.id.number).copied());
    }
    let mut is_older = is_older.into_iter();
    records.retain(|_| is_older.next() != Some(true));
}

fn had_ended_by(job: &Job, time: Option<Time>) -> bool {
    job.ended && job.submitted_at < time && job.ended_at <= time
}

/// When the newest array with this number was submitted, if there has been one before it.
fn reused_at(newest: &Job, rows: &[&Job]) -> Option<Time> {
    let is_long_before = |earlier: &Job, later: &Job| {
        earlier
            .ended_at
            .is_some_and(|end| Some(end + DAY) < later.submitted_at)
    };
    let anchors: Vec<&Job> = rows
        .iter()
        .copied()
        .filter(|job| job.handle == job.id.number)
        .sorted_by_key(|job| job.submitted_at)
        .collect();
    // Two anchors are one requeued job if they are the same task and at most a day apart.
    let is_new_job = |pair: &&[&Job]| {
        had_ended_by(pair[0], pair[1].submitted_at)
            && (pair[0].id != pair[1].id || is_long_before(pair[0], pair[1]))
    };
    if let Some(pair) = anchors.windows(2).rfind(is_new_job) {
        return pair[1].submitted_at;
    }
    // The older array's anchor may have been purged. A gap of over a day then shows a new array,
    // because a requeue comes soon after a run.
    let mut earlier = rows
        .iter()
        .filter(|job| job.submitted_at < newest.submitted_at)
        .peekable();
    let is_after_gap = earlier.peek().is_some() && earlier.all(|job| is_long_before(job, newest));
    newest.submitted_at.filter(|_| is_after_gap)
}
