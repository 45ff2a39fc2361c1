//! How jobs ended that have just been deleted.
//!
//! A host reports a job's end about a second late, and until then qdel succeeds. Accounting would tell, but at most
//! sites only after 15 s. The master's log notes each killed job at once, so only the others need to be waited for.

use std::{collections::HashSet, path::Path, time::Duration};

use super::{Sge, flush, qconf::setting};
use crate::{
    backend::{Backend, Query},
    error::Result,
    model::{Job, JobNumber, Reason, State, Window, job::fill_in},
};

/// Accounting that is written this often is simply waited for.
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
    let mut without_record: Vec<Job> = cancelled
        .iter()
        .filter(|job| job.state.is_placed() && was_killed(job))
        .map(|job| (*job).clone())
        .collect();
    for job in &mut without_record {
        job.end(State::Cancelled, Reason::Cancelled(None));
    }
    fill_in(&mut jobs, without_record);
    Ok(jobs)
}

/// The job and task of each recent line such as `job 12.3 failed on host node01 assumedly after job because: ...`.
/// A job that is no array is task 1. A site that logs only errors has no such lines.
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
