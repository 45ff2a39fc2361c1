//! The log of the execution daemon (sge_execd). It is the only source that names the limit for
//! which a job was killed.

use std::{collections::HashMap, path::Path};

use super::{Sge, killed, qconf, values};
use crate::model::{Job, JobNumber, Reason, State, Time, hostlist};

const MAX_HOSTS: usize = 20;
/// Every time zone is a whole number of quarter hours from UTC, and at most 14 hours.
const ZONE_STEP: Time = 900;
const FURTHEST_ZONE: Time = 14 * 3_600;
/// A job may end this long after the signal for a soft limit.
const NOTICE: Time = 90;
const SKEW: Time = 5;

/// One line about a job that went past a limit.
struct Excess {
    /// Sun's and Open Cluster Scheduler's lines about memory and CPU time name no task.
    task: Option<u32>,
    /// The host's local time, read as if it were UTC.
    written_at: Option<Time>,
    is_memory: bool,
}

/// The lines of a log, by job number.
fn read(text: &str) -> HashMap<JobNumber, Vec<Excess>> {
    let mut all: HashMap<JobNumber, Vec<Excess>> = HashMap::new();
    for line in text.lines() {
        let Some((id, what)) = line
            .split_once("|job ")
            .and_then(|(_, rest)| rest.split_once(" exceed"))
        else {
            continue;
        };
        let (number, task) = id
            .split_once('.')
            .map_or((id, None), |(number, task)| (number, task.parse().ok()));
        let is_memory = what.contains("vmem\"") || what.contains("rss\"");
        if let Ok(number) = number.parse()
            && (is_memory || what.contains("wallclock") || what.contains("_cpu\""))
        {
            let written_at = line.split('|').next().and_then(values::time);
            all.entry(number).or_default().push(Excess {
                task,
                written_at,
                is_memory,
            });
        }
    }
    all
}

/// Whether the line was written when this run of the job ended. Job numbers are reused, and jobs
/// can run again.
///
/// The log uses the host's time zone, which is unknown. So any whole number of quarter hours is
/// allowed as a difference: a line at 14:00:10 matches an end at 12:00:12 UTC.
fn is_about(line: &Excess, job: &Job) -> bool {
    let Some((written, ended)) = line.written_at.zip(job.ended_at) else {
        return false;
    };
    let before_end = ended - written + SKEW;
    let is_own_task = match line.task {
        Some(task) => task == job.task().unwrap_or(1),
        // The line may be about another task, unless this one too is known to have reached a limit.
        None => {
            job.task().is_none()
                || job.state == State::OutOfMemory
                || matches!(job.reason, Reason::Unknown(_) | Reason::UnknownLimit)
        }
    };
    is_own_task
        && before_end.abs() <= FURTHEST_ZONE + NOTICE
        && before_end.rem_euclid(ZONE_STEP) <= NOTICE
}

/// Replaces the guessed reason of each killed job with the one in its host's log, if the spool
/// directory can be read.
pub fn confirm<'a>(sge: &Sge, jobs: impl Iterator<Item = &'a mut Job>) {
    let mut doubtful = jobs
        .filter(|job| job.ended && killed::is_uncertain(job))
        .peekable();
    if doubtful.peek().is_none() {
        return;
    }
    let Ok(settings) = sge.qconf(&["-sconf"]) else {
        return;
    };
    let Some(spool) = qconf::setting(&settings, "execd_spool_dir") else {
        return;
    };
    let mut logs: HashMap<String, HashMap<JobNumber, Vec<Excess>>> = HashMap::new();
    for job in doubtful {
        let host = hostlist::without_domain(&job.nodes).to_string();
        if logs.len() < MAX_HOSTS && !logs.contains_key(&host) {
            let path = Path::new(spool).join(&host).join("messages");
            logs.insert(
                host.clone(),
                read(&sge.machine.read_end(&path).unwrap_or_default()),
            );
        }
        let Some(lines) = logs.get(&host).and_then(|log| log.get(&job.id.number)) else {
            continue;
        };
        let Some(line) = lines
            .iter()
            .filter(|line| is_about(line, job))
            .max_by_key(|it| it.task.is_some())
        else {
            continue;
        };
        let (state, reason) = if line.is_memory {
            (State::OutOfMemory, Reason::OutOfMemory)
        } else {
            (State::Timeout, Reason::Timeout)
        };
        // A row may stand for several tasks. The line of one task must not change the state of the
        // others.
        if state == job.state || job.tally.iter().all(|(_, count)| *count <= 1) {
            job.end(state, reason);
        }
    }
}
