//! squeue: the jobs that the controller knows.

use std::collections::{BTreeMap, HashMap};

use super::{NAME, Slurm, reason, table, values};
use crate::{
    error::Result,
    model::{Job, JobId, Part, State, TaskSet, units::digits},
    process::Call,
    scheduler::{Partial, Query, comma_list},
};

/// With more ids than this all jobs are listed; squeue fetches them all for two ids already.
const MOST_IDS: usize = 2_000;

const FIELDS: [&str; 24] = [
    "JobID",
    "ArrayJobID",
    "ArrayTaskID",
    "HetJobID",
    "HetJobOffset",
    "StateCompact",
    "Reason",
    "Dependency",
    "UserName",
    "Account",
    "Partition",
    "QOS",
    "NodeList",
    "tres-alloc",
    "TimeLimit",
    "TimeUsed",
    "SubmitTime",
    "StartTime",
    "EndTime",
    "exit_code",
    "PriorityLong",
    "Cluster",
    "WorkDir",
    "Name",
];

/// squeue for these jobs, or for all if there are no numbers.
pub fn call(slurm: &Slurm, topic: &str, numbers: &[u32], fields: &[&str]) -> Result<Call> {
    let call =
        slurm.call("squeue")?.topic(topic).args(["--noheader", "--all", "--noconvert"]).arg(table::format(fields));
    let by_id = (1..=MOST_IDS).contains(&numbers.len());
    Ok(call.args(by_id.then(|| format!("--jobs={}", comma_list(numbers)))))
}

/// The active jobs, and with `ended` also those that the controller has not forgotten yet.
pub fn jobs(slurm: &Slurm, query: &Query, ended: bool) -> Result<Partial<Job>> {
    let users = query.users.first().map(|_| format!("--user={}", query.users.join(",")));
    // Its own order costs it more than this one, and would have to be undone.
    let call = call(slurm, "jobs", &query.numbers, &FIELDS)?.arg("--sort=i");
    let call = call.args(users).args(ended.then_some("--states=all"));
    let reply = slurm.ask(&call)?;
    let (mut jobs, mut folded) = (Vec::new(), Vec::new());
    let read = slurm.read_rows("squeue", &reply.stdout, |fields| {
        let job = job(fields)?;
        if job.count() > 1 && has_several_reasons(fields[6]) {
            folded.push((job, fields[7]));
        } else if ended || !job.ended {
            jobs.push(job);
        }
        Some(())
    });
    if jobs.is_empty() && folded.is_empty() {
        read.clone()?;
    }
    if !folded.is_empty() {
        jobs.append(&mut unfold(slurm, folded)?);
    }
    Ok(Partial { items: jobs, failures: read.err().into_iter().collect() })
}

/// Such as `slurm 24.11.5`. No daemon is asked.
pub fn version(slurm: &Slurm) -> Option<String> {
    let call = Call { args: Vec::new(), daemon: "squeue", ..slurm.call("squeue").ok()? };
    let reply = slurm.host.run(&call.topic("version").arg("--version")).ok()?;
    reply.stdout.lines().rfind(|line| line.starts_with("slurm")).map(String::from)
}

/// Before 22.05, "all states" leaves out jobs with a flag such as STOPPED, and no list of states has them all.
pub fn all_states_miss_some(slurm: &Slurm) -> bool {
    let year = |version: String| digits::<u32>(version.split([' ', '.']).nth(1)?);
    version(slurm).and_then(year).is_some_and(|year| year < 22)
}

pub fn job(fields: [&str; FIELDS.len()]) -> Option<Job> {
    let [handle, array, tasks, leader, offset, state, why, dependency, user, account, queue, qos, rest @ ..] = fields;
    let [nodes, tres, limit, used, submitted, started, ended, status, priority, cluster, work_dir, name] = rest;
    let handle = digits(handle)?;
    let (id, throttle) = match (values::text(tasks), digits(leader).filter(|leader| *leader > 0)) {
        ("", None) => (JobId::new(handle, Part::Whole), None),
        ("", Some(leader)) => (JobId::new(leader, Part::Component(digits(offset)?)), None),
        (tasks, _) => {
            let (tasks, throttle) = TaskSet::parse_throttled(tasks)?;
            (JobId::new(digits(array)?, Part::Tasks(tasks)), throttle)
        }
    };
    let mut job = Job {
        scheduler: NAME,
        cluster: values::text(cluster).into(),
        id,
        handle,
        name: name.into(),
        user: user.into(),
        account: values::text(account).into(),
        queue: values::text(queue).into(),
        qos: values::text(qos).into(),
        nodes: values::text(nodes).into(),
        time_limit: values::time_limit(limit),
        submitted_at: values::time(submitted),
        priority: digits::<u32>(priority).map(f64::from),
        work_dir: values::text(work_dir).into(),
        ..Job::default()
    };
    values::set_state(&mut job, state);
    values::Tres(tres).assign_to(&mut job);
    if job.state.is_waiting() {
        job.expected_at = values::time(started);
        reason::apply(&mut job, why, dependency, throttle);
    } else if !job.ended || !job.nodes.is_empty() {
        // A job that was cancelled while it waited has the time of that as its start.
        (job.started_at, job.elapsed_seconds) = (values::time(started), values::seconds(used));
        job.hold = reason::holder(why).filter(|_| !job.ended && job.state != State::Completing);
    }
    if job.ended {
        job.ended_at = values::time(ended);
        values::set_ending(&mut job, values::exit_status(status));
    }
    Some(job)
}

/// squeue folds an array's waiting records into one row, and joins their reasons with commas.
fn has_several_reasons(reason: &str) -> bool {
    reason.split(',').skip(1).any(|next| next.starts_with(|c: char| c.is_ascii_uppercase()))
}

/// Asks which of the folded tasks waits for what, so that held tasks are told from the others.
fn unfold(slurm: &Slurm, folded: Vec<(Job, &str)>) -> Result<Vec<Job>> {
    let numbers = crate::scheduler::sorted(folded.iter().map(|(job, _)| job.id.number));
    let reply = slurm.ask(&call(slurm, "tasks", &numbers, &["ArrayJobID", "ArrayTaskID", "Reason"])?.arg("--array"))?;
    let mut by_reason: HashMap<u32, BTreeMap<&str, Vec<u32>>> = HashMap::new();
    slurm.read_rows("squeue", &reply.stdout, |[array, task, why]| {
        by_reason.entry(digits(array)?).or_default().entry(why).or_default().extend(digits::<u32>(task));
        Some(())
    })?;
    let mut jobs = Vec::new();
    for (row, dependency) in folded {
        for (why, tasks) in by_reason.get(&row.id.number).into_iter().flatten() {
            let tasks: TaskSet = tasks.iter().copied().collect();
            let shared = row.id.tasks().map(|own| own.intersection(&tasks)).filter(|shared| !shared.is_empty());
            jobs.extend(shared.map(|shared| {
                let mut job = Job { state: State::Pending, ..row.narrowed(Part::Tasks(shared)) };
                reason::apply(&mut job, why, dependency, None);
                job
            }));
        }
    }
    Ok(jobs)
}
