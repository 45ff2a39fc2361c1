//! From accounting records to jobs: which record counts, and what its two codes say of how the job ended.

use std::collections::{HashMap, HashSet};

use super::{
    NAME,
    record::Record,
    values::{self, Requests},
};
use crate::model::{Finding, Job, JobId, Part, State, TaskSet, Usage, hosts, signal::Signal};
use crate::scheduler::without_environment;

/// One job for each job or task in `records`, which are newest first. `live` are the jobs that the master has.
pub fn jobs(records: Vec<Record>, live: &[Job], full: bool) -> Vec<Job> {
    // Numbers are reused, so one submission is chosen for each: the master's, or else the newest.
    let mut chosen: HashMap<u32, (&str, Option<i64>)> = HashMap::new();
    for job in live {
        let known = chosen.entry(job.id.number).or_insert((&job.user, None));
        known.1 = known.1.or(job.submitted_at);
    }
    let live_arrays = live.iter().filter(|job| job.id.tasks().is_some()).map(|job| job.id.number);
    let is_certain_task = |record: &&Record| record.task > 0 && !record.task_is_doubtful;
    let arrays: HashSet<u32> =
        records.iter().filter(is_certain_task).map(|record| record.number).chain(live_arrays).collect();
    // Univa sometimes writes a record with no times beside the real one.
    let (dated, undated): (Vec<&Record>, Vec<&Record>) =
        records.iter().partition(|record| record.submitted_at.is_some());
    let mut attempts: HashMap<(u32, u32), Vec<&Record>> = HashMap::new();
    for record in dated.into_iter().chain(undated) {
        let (owner, submitted) = chosen.entry(record.number).or_insert((&record.owner, None));
        if *owner == record.owner {
            *submitted = submitted.or(record.submitted_at);
            if submitted.zip(record.submitted_at).is_none_or(|(chosen, own)| chosen.abs_diff(own) <= 1) {
                let task = if arrays.contains(&record.number) { record.task } else { 0 };
                attempts.entry((record.number, task)).or_default().push(record);
            }
        }
    }
    let job = |((_, task), records): ((u32, u32), Vec<&Record>)| {
        let last = *records.iter().find(|record| !record.is_parallel_task)?;
        let helpers = records.iter().filter(|record| record.is_parallel_task && record.started_at >= last.started_at);
        let restarts = records.iter().filter(|record| !record.is_parallel_task).count() - 1;
        Some(job(last, task, &helpers.copied().collect::<Vec<_>>(), restarts, full))
    };
    attempts.into_iter().filter_map(job).collect()
}

fn job(record: &Record, task: u32, helpers: &[&Record], restarts: usize, full: bool) -> Job {
    let all = || helpers.iter().copied().chain([record]);
    let nodes: HashSet<&str> =
        all().map(|record| record.host.as_str()).filter(|_| record.started_at.is_some()).collect();
    let mut job = Job {
        scheduler: NAME,
        id: JobId::new(record.number, if task > 0 { Part::Tasks(TaskSet::single(task)) } else { Part::Whole }),
        handle: record.number,
        name: record.name.as_str().into(),
        user: record.owner.as_str().into(),
        account: record.account.as_str().into(),
        queue: record.queue.as_str().into(),
        node_count: u32::try_from(nodes.len()).ok().filter(|count| *count > 0),
        nodes: hosts::fold(nodes).into(),
        cpus: record.slots,
        elapsed_seconds: record.started_at.map(|_| record.wallclock as u64),
        submitted_at: record.submitted_at,
        started_at: record.started_at,
        ended_at: record.ended_at,
        work_dir: record.work_dir.as_str().into(),
        ..Job::default()
    };
    let requests = Requests::in_options(if record.category.is_empty() { &record.command } else { &record.category });
    requests.assign_to(&mut job);
    job.gpus = job.gpus.filter(|gpus| *gpus > 0 || !record.lacks_category);
    let sum = |figure: fn(&Record) -> f64| all().map(figure).sum::<f64>();
    let bytes = |figure| Some(sum(figure) as u64).filter(|bytes| *bytes > 0);
    let usage = Usage {
        cpu_seconds: record.started_at.map(|_| sum(|record| record.cpu_seconds)),
        peak_memory_bytes: bytes(|record| record.resident),
        peak_virtual_memory_bytes: bytes(|record| record.virtual_size),
        limit_is_virtual: requests.limits_virtual_memory(),
        ..Usage::default()
    };
    set_ending(&mut job, record, &requests, &usage);
    if full {
        let native = [
            ("failed", record.failed.to_string()),
            ("exit_status", record.exit_status.to_string()),
            ("category", record.category.clone()),
            ("granted_pe", record.parallel_environment.clone()),
            ("project", record.project.clone()),
            ("deleted_by", record.deleted_by.clone()),
        ];
        let details = job.details_mut();
        details.native =
            native.into_iter().filter(|(_, value)| !value.is_empty()).map(|(k, v)| (k.into(), v)).collect();
        details.command = Some(without_environment(&record.command, "-v ")).filter(|command| !command.is_empty());
        (details.usage, details.restarts) = (usage, u32::try_from(restarts).ok());
    }
    job
}

fn set_ending(job: &mut Job, record: &Record, requests: &Requests, usage: &Usage) {
    let signal = Signal::from_exit_code(record.exit_status).filter(|_| record.failed != 0);
    let ran_to_its_end = matches!(record.failed, 0 | 12..=16 | 30) && record.started_at.is_some();
    (job.exit_code, job.signal) = (Some(record.exit_status).filter(|_| ran_to_its_end), signal);
    let launch = |why: &str| (State::Failed, Finding::LaunchFailed(format!("{why} (failed {})", record.failed)));
    let (state, finding) = match record.failed {
        _ if ran_to_its_end && record.exit_status == 0 => (State::Completed, Finding::None),
        _ if ran_to_its_end => (State::Failed, Finding::of_exit_code(record.exit_status)),
        // Univa writes such records, with no times, for jobs that it has lost track of.
        0 => (State::Unknown, Finding::NoRecord),
        1 | 3 | 4 | 6 | 7 | 9 | 11 | 29 | 31..=36 | 38 => launch("its host could not start it"),
        8 | 10 => (State::Failed, Finding::PrologFailed(None)),
        18..=22 => (State::NodeFailure, Finding::NodeFailure),
        // It was put back into the queue, and has left it without another record.
        24 | 25 => {
            job.ended_at = None;
            (State::Unknown, Finding::NoRecord)
        }
        26 => (State::Failed, Finding::BadOutputPath(None)),
        27 => launch("its shell was not found"),
        28 => (State::Failed, Finding::BadWorkDir(None)),
        44 => (State::Timeout, Finding::Timeout),
        45 => (State::Timeout, Finding::Timeout.inferred()),
        46 | 47 | 52 => (State::OutOfMemory, Finding::OutOfMemory),
        17 | 37 | 100 => killed(job, record, requests, usage),
        _ if record.started_at.is_none() => launch("its host could not start it"),
        code => (State::Failed, Finding::Unknown(format!("Grid Engine's failure code {code}"))),
    };
    job.end(state, finding);
}

/// Most families record every kill alike, so the numbers have to tell a limit from a deletion.
fn killed(job: &Job, record: &Record, requests: &Requests, usage: &Usage) -> (State, Finding) {
    let by = record.deleted_by.split([',', '@']).next().unwrap_or_default();
    let by_daemon = matches!(by, "execd" | "qmaster");
    if !by.is_empty() && !by_daemon {
        return (State::Cancelled, Finding::Cancelled(Some(by.into())));
    }
    let limit =
        |name| requests.get(name).and_then(|text| values::time_limit(text).seconds()).map(|seconds| seconds as f64);
    let slots = f64::from(job.cpus.unwrap_or(1));
    let out_of_time = ["h_rt", "s_rt"].into_iter().filter_map(limit).any(|most| record.wallclock >= most)
        || ["h_cpu", "s_cpu"].into_iter().filter_map(limit).any(|most| record.cpu_seconds >= most * slots);
    let peak = if usage.limit_is_virtual { usage.peak_virtual_memory_bytes } else { usage.peak_memory_bytes };
    let memory_share = peak.zip(job.memory_bytes).map_or(0.0, |(peak, most)| peak as f64 / most as f64);
    let for_a_limit = record.failed == 37 || by_daemon;
    let may_be_a_limit = for_a_limit || matches!(job.signal.and_then(Signal::name), Some("KILL" | "XCPU" | "USR1"));
    match job.signal {
        _ if may_be_a_limit && out_of_time => (State::Timeout, Finding::Timeout.inferred()),
        _ if may_be_a_limit && memory_share >= 0.98 => (State::OutOfMemory, Finding::OutOfMemory.inferred()),
        // The last sample before a kill for memory can be well under the limit.
        _ if for_a_limit && memory_share >= 0.5 => (State::OutOfMemory, Finding::OutOfMemory.inferred()),
        // Its queue allows at least the time that it asked for, so a job that had time left ran into the other limit.
        _ if for_a_limit && limit("h_rt").is_some() && job.memory_bytes.is_some() => {
            (State::OutOfMemory, Finding::OutOfMemory.inferred())
        }
        // A queue's own limit is not in the record, and it is nearly always on time.
        _ if for_a_limit => (State::Timeout, Finding::Timeout.inferred()),
        // A deletion is what is left once the limits are ruled out, unless the record would have named one.
        Some(Signal::KILL) if !record.lacks_category && !record.names_deleter => {
            (State::Cancelled, Finding::Cancelled(None).inferred())
        }
        Some(signal) => (State::Failed, Finding::Signal(signal)),
        None => (State::Failed, Finding::Unknown(format!("it ended abnormally with status {}", record.exit_status))),
    }
}
