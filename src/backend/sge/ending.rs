//! From accounting records to jobs. The `failed` and `exit_status` codes of a record give the job's
//! final state.

use std::collections::HashSet;

use std::collections::BTreeMap;

use super::{
    attempts::Attempts, counting::Counting, killed::Kill, qconf::InstanceSettings, record::Record,
    values::Requests,
};
use crate::{
    backend::common::without_environment,
    model::{
        Job, JobId, Part, Reason, State, TaskSet, Usage, details::NodeUsage, hostlist,
        signal::Signal,
    },
};

/// The site's settings that are needed to interpret a record.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub counting: &'a Counting,
    pub queues: &'a InstanceSettings,
    /// Whether to fill in the details too.
    pub full: bool,
}

pub struct Ended {
    pub job: Job,
    /// The queue instance, if its limits could show why the job was killed.
    pub instance_to_read: Option<String>,
}

/// Builds the job from its last run. The result is `None` if only tasks of a parallel job have
/// records so far.
pub fn job(attempts: &Attempts, context: Context) -> Option<Ended> {
    let task = attempts.task;
    let records = &attempts.records;
    let record = *records.iter().find(|record| !record.is_parallel_task)?;
    let helpers: Vec<&Record> = records
        .iter()
        .copied()
        .filter(|it| it.is_parallel_task && it.started_at >= record.started_at)
        .collect();
    let restarts = records
        .iter()
        .filter(|record| !record.is_parallel_task)
        .count()
        - 1;
    let all = || helpers.iter().copied().chain([record]);
    let nodes: HashSet<&str> = all()
        .map(|record| record.host.as_str())
        .filter(|_| record.started_at.is_some())
        .collect();
    let mut job = Job {
        id: JobId::new(
            record.number,
            if task > 0 {
                Part::Tasks(TaskSet::single(task))
            } else {
                Part::Whole
            },
        ),
        handle: record.number,
        name: record.name.as_str().into(),
        user: record.owner.as_str().into(),
        account: record.account.as_str().into(),
        project: record.project.as_str().into(),
        queue: record.queue.as_str().into(),
        node_count: u32::try_from(nodes.len()).ok().filter(|count| *count > 0),
        nodes: hostlist::fold(nodes).into(),
        cpus: record.slots,
        elapsed_seconds: record.started_at.map(|_| record.wallclock as u64),
        submitted_at: attempts.submitted_at.or(record.submitted_at),
        started_at: record.started_at,
        ended_at: record.ended_at,
        work_dir: record.work_dir.as_str().into(),
        ..Job::default()
    };
    let requests = Requests::in_options(if record.category.is_empty() {
        &record.command
    } else {
        &record.category
    });
    let requests = context.counting.with_full_names(&requests);
    context.counting.assign(&requests, &mut job);
    if context
        .counting
        .may_be_gpu_slots(&record.parallel_environment)
        || record.lacks_category
    {
        job.gpus = job.gpus.filter(|gpus| *gpus > 0);
    }
    if record.lacks_category
        && !requests
            .names()
            .any(|name| context.counting.is_memory(name))
    {
        // The job may have requested memory in its script, so the site's default may not apply.
        job.memory_bytes = None;
    }
    let sum = |figure: fn(&Record) -> f64| all().map(figure).sum::<f64>();
    let bytes = |figure| Some(sum(figure) as u64).filter(|bytes| *bytes > 0);
    let usage = Usage {
        cpu_seconds: record.started_at.map(|_| sum(|record| record.cpu_seconds)),
        peak_memory_bytes: bytes(|record| record.resident),
        peak_virtual_memory_bytes: bytes(|record| record.virtual_size),
        limit_is_virtual: context.counting.limits_virtual_memory(&requests, &job),
        ..Usage::default()
    };
    let queue = context.queues.get(&record.queue, &record.host);
    let kill = Kill {
        record,
        requests: &requests,
        usage: &usage,
        counting: context.counting,
        queue,
    };
    let instance_to_read =
        set_ending(&mut job, &kill).then(|| format!("{}@{}", record.queue, record.host));
    if context.full {
        let native = [
            ("failed", record.failed.to_string()),
            ("exit_status", record.exit_status.to_string()),
            ("category", record.category.clone()),
            ("granted_pe", record.parallel_environment.clone()),
            ("project", record.project.clone()),
            ("deleted_by", record.deleted_by.clone()),
        ];
        let details = job.details_mut();
        details.native = native
            .into_iter()
            .filter(|(_, value)| !value.is_empty())
            .map(|(k, v)| (k.into(), v))
            .collect();
        details.command =
            Some(without_environment(&record.command, "-v ")).filter(|command| !command.is_empty());
        details.usage = usage;
        details.node_usage = usage_by_host(all());
        details.restarts = u32::try_from(restarts).ok();
    }
    Some(Ended {
        job,
        instance_to_read,
    })
}

/// What a parallel job used on each host. It is empty unless the records are of several hosts.
fn usage_by_host<'a>(records: impl Iterator<Item = &'a Record>) -> Vec<NodeUsage> {
    let mut hosts: BTreeMap<&str, (f64, f64)> = BTreeMap::new();
    for record in records {
        let (cpu_seconds, resident) = hosts.entry(&record.host).or_default();
        *cpu_seconds += record.cpu_seconds;
        *resident += record.resident;
    }
    if hosts.len() < 2 {
        return Vec::new();
    }
    let usage = |(host, (cpu_seconds, resident)): (&str, (f64, f64))| NodeUsage {
        node: host.into(),
        cpu_seconds: Some(cpu_seconds),
        peak_memory_bytes: Some(resident as u64).filter(|bytes| *bytes > 0),
        ..NodeUsage::default()
    };
    hosts.into_iter().map(usage).collect()
}

/// Sets the job's state, reason and exit code. Returns true if the queue's limits could give a
/// better reason.
fn set_ending(job: &mut Job, kill: &Kill) -> bool {
    let record = kill.record;
    let signal = Signal::from_exit_code(record.exit_status).filter(|_| record.failed != 0);
    let ran_to_its_end = matches!(record.failed, 0 | 12..=16 | 30) && record.started_at.is_some();
    job.exit_code = Some(record.exit_status).filter(|_| ran_to_its_end);
    job.signal = signal;
    // These codes put the job or its queue into the error state, which can be cleared.
    job.may_have_run_again = matches!(record.failed, 1..=11 | 26..=36 | 38);
    let launch = |why: &str| {
        (
            State::Failed,
            Reason::LaunchFailed(format!("{why} (failed {})", record.failed)),
        )
    };
    let (state, reason) = match record.failed {
        _ if ran_to_its_end && record.exit_status == 0 => (State::Completed, Reason::None),
        _ if ran_to_its_end => (State::Failed, Reason::of_exit_code(record.exit_status)),
        // Univa writes such records, with no times, for jobs that it has lost track of.
        0 => (State::Unknown, Reason::NoRecord),
        1 | 3 | 4 | 6 | 7 | 9 | 11 | 29 | 31..=36 | 38 => launch("its host could not start it"),
        8 | 10 => (State::Failed, Reason::PrologFailed(None)),
        18..=22 => (State::NodeFailure, Reason::NodeFailure),
        // The job was requeued, and then left the queue without another record.
        24 | 25 => {
            job.ended_at = None;
            (State::Unknown, Reason::NoRecord)
        }
        26 => (State::Failed, Reason::BadOutputPath(None)),
        27 => launch("its shell was not found"),
        28 => (State::Failed, Reason::BadWorkDir(None)),
        44 => (State::Timeout, Reason::Timeout),
        45 => (State::Timeout, Reason::Timeout.inferred()),
        46 | 47 | 52 => (State::OutOfMemory, Reason::OutOfMemory),
        17 | 37 | 100 => return kill.set_ending(job),
        _ if record.started_at.is_none() => launch("its host could not start it"),
        code => (
            State::Failed,
            Reason::Unknown(format!("Grid Engine's failure code {code}")),
        ),
    };
    job.end(state, reason);
    false
}
