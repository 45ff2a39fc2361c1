//! How a job ended that has just been deleted.
//!
//! A host reports the end of a job about a second late, and until then qdel succeeds. So a deleted
//! job may in fact have ended by itself. Accounting shows this, but at most sites only after 15 s.
//! The master's log has each killed job at once, so only the other jobs must wait for accounting.

use std::{collections::HashSet, path::Path, time::Duration};

use super::{Sge, flush, qconf::setting};
use crate::{
    backend::{Backend, Query, common::history::fill_in_cancelled},
    error::Result,
    model::{Job, JobNumber, State, Window},
};

/// If accounting is written at least this often, the master's log is not read.
const SHORT_DELAY: Duration = Duration::from_secs(2);
const CLOCK_SKEW: i64 = 600;

pub fn endings(sge: &Sge, cancelled: &[&Job]) -> Result<Vec<Job>> {
    let history = Some(Window {
        since: sge.machine.now() - CLOCK_SKEW,
        until: None,
    });
    let mut jobs = sge
        .list(&Query {
            history,
            ..Query::of_numbers(cancelled.iter().map(|job| job.id.number))
        })?
        .items;
    jobs.retain(|job| job.state != State::Unknown);
    if flush::record_delay(sge) <= SHORT_DELAY {
        return Ok(jobs);
    }
    // Where the log cannot be read, a job that has left the queue counts as cancelled.
    let killed = killed_tasks(sge);
    let was_killed = |job: &Job| {
        killed
            .as_ref()
            .is_none_or(|killed| killed.contains(&(job.id.number, job.task().unwrap_or(1))))
    };
    let stopped = cancelled
        .iter()
        .copied()
        .filter(|job| job.state.is_placed() && was_killed(job));
    fill_in_cancelled(&mut jobs, stopped);
    Ok(jobs)
}

/// The job and task of each recent line such as
/// `job 12.3 failed on host node01 assumedly after job because: ...`. A job that is not an array is
/// task 1. The result is `None` if the log cannot be read or has only errors.
fn killed_tasks(sge: &Sge) -> Option<HashSet<(JobNumber, u32)>> {
    let bootstrap = sge.machine.read_text(&sge.common_dir().join("bootstrap"))?;
    let log = sge
        .machine
        .read_end(&Path::new(setting(&bootstrap, "qmaster_spool_dir")?).join("messages"))?;
    if setting(&sge.qconf(&["-sconf"]).ok()?, "loglevel") == Some("log_err") {
        return None;
    }
    let task = |line: &str| {
        let (number, task) = line
            .split_once("|job ")?
            .1
            .split_once(" failed on host ")?
            .0
            .split_once('.')?;
        Some((number.parse().ok()?, task.parse().ok()?))
    };
    Some(log.lines().filter_map(task).collect())
}
