//! squeue: the jobs that the controller knows.

use std::collections::{BTreeMap, HashMap};

use self::Asked::{Always, For, WithAll};
use super::{Slurm, config, gres::Requests, inventory::pick, reason, show, stream, table, values};
use crate::{
    backend::{
        Partial, Query,
        common::{comma_list, sorted_unique},
    },
    error::Result,
    machine::process::Call,
    model::{Fields, Job, JobNumber, Part, State, TaskSet, units::digits},
};

/// With more ids than this all jobs are listed; squeue fetches them all for two ids already.
pub const MAX_IDS: usize = 2_000;

/// The number of a record that the controller is about to delete, such as that of a test submission.
const DELETED: JobNumber = 0xffff_fffe;

/// When a listing asks for one of squeue's fields.
enum Asked {
    Always,
    /// If the query wants one of these fields.
    For(Fields),
    /// Only if all fields are needed. It has a value only for a job that has ended.
    WithAll,
}

/// A reason is worded with the job's request, and is checked against its queue and QOS.
const fn for_reason_or(fields: Fields) -> Asked {
    For(fields.union(Fields::REASON))
}

const FIELDS: [(&str, Asked); 28] = [
    ("JobID", Always),
    // The id with its tasks or its component, such as `12_[4-9%2]` or `12+1`. Without
    // SLURM_BITSTR_LEN, squeue would cut it at 31 bytes.
    ("JobArrayID", Always),
    ("StateCompact", Always),
    // Only the reason shows that a job is held.
    ("Reason", Always),
    ("Dependency", For(Fields::REASON)),
    ("UserName", Always),
    ("Account", for_reason_or(Fields::ACCOUNT)),
    ("Partition", for_reason_or(Fields::QUEUE)),
    ("QOS", for_reason_or(Fields::QOS)),
    ("WCKey", For(Fields::ACCOUNT)),
    (
        "NodeList",
        for_reason_or(Fields::NODES.union(Fields::RESOURCES)),
    ),
    ("tres-alloc", for_reason_or(Fields::RESOURCES)),
    ("TimeLimit", for_reason_or(Fields::DURATION)),
    ("TimeUsed", For(Fields::DURATION)),
    ("SubmitTime", For(Fields::DATES)),
    ("StartTime", for_reason_or(Fields::DATES)),
    ("EndTime", WithAll),
    ("exit_code", WithAll),
    ("PriorityLong", for_reason_or(Fields::PRIORITY)),
    ("Cluster", For(Fields::CLUSTER_NAME)),
    ("WorkDir", For(Fields::WORK_DIR)),
    ("tres-per-job", for_reason_or(Fields::RESOURCES)),
    ("tres-per-node", for_reason_or(Fields::RESOURCES)),
    ("tres-per-socket", for_reason_or(Fields::RESOURCES)),
    ("tres-per-task", for_reason_or(Fields::RESOURCES)),
    ("NumTasks", for_reason_or(Fields::RESOURCES)),
    ("MinMemory", for_reason_or(Fields::RESOURCES)),
    ("Name", For(Fields::NAME)),
];
const REASON_FIELD: usize = 3;
const DEPENDENCY_FIELD: usize = 4;
const MEMORY_FIELD: usize = FIELDS.len() - 2;

/// Which of `FIELDS` to ask for. Ended jobs and jobs that are named by id are joined with other
/// records, which needs all of them.
fn asked_fields(slurm: &Slurm, query: &Query, ended: bool) -> [bool; FIELDS.len()] {
    let needs_all = ended
        || query.history.is_some()
        || !query.numbers.is_empty()
        || slurm.machine.is_recorded();
    FIELDS.map(|(_, asked)| match asked {
        Always => true,
        For(fields) => needs_all || query.fields.intersects(fields),
        WithAll => needs_all,
    })
}

/// squeue for these jobs, or for all if there are no numbers.
pub fn call(slurm: &Slurm, topic: &str, numbers: &[JobNumber], fields: &[&str]) -> Result<Call> {
    let call = slurm
        .call("squeue")?
        .topic(topic)
        .args(["--noheader", "--all", "--noconvert"])
        .arg(table::format(fields));
    let by_id = (1..=MAX_IDS).contains(&numbers.len());
    Ok(call.args(by_id.then(|| format!("--jobs={}", comma_list(numbers)))))
}

/// The active jobs, and with `ended` also those that the controller has not forgotten yet.
pub fn jobs(slurm: &Slurm, query: &Query, ended: bool) -> Result<Partial<Job>> {
    let users = (!query.users.is_empty()).then(|| format!("--user={}", query.users.join(",")));
    let is_asked = asked_fields(slurm, query, ended);
    let names: Vec<&str> = FIELDS
        .iter()
        .zip(is_asked)
        .filter(|(_, is_asked)| *is_asked)
        .map(|((name, _), _)| *name)
        .collect();
    // Sorting by id is faster for squeue than its default order, which we do not need.
    let call = call(slurm, "jobs", &query.numbers, &names)?
        .arg("--sort=i")
        .args(users)
        .args(ended.then_some("--states=all"));
    let mut jobs = Vec::new();
    let mut folded = Vec::new();
    let mut without_memory = Vec::new();
    let mut add = |fields: [&str; FIELDS.len()]| {
        let job = job(fields)?;
        if job.handle == DELETED {
            return Some(());
        }
        if job.count() > 1 && has_several_reasons(fields[REASON_FIELD]) {
            folded.push((job, fields[DEPENDENCY_FIELD].to_string()));
        } else if ended || !job.ended {
            if job.memory_bytes.is_none() && values::megabytes(fields[MEMORY_FIELD]).is_some() {
                without_memory.push(jobs.len());
            }
            jobs.push(job);
        }
        Some(())
    };
    let (reply, mut unread) =
        stream::read_while_running(slurm, call, is_asked, |call| slurm.query(call), &mut add);
    unread += &reply?.stdout;
    let read = slurm.read_rows_with("squeue", &unread, is_asked, add);
    if jobs.is_empty() && folded.is_empty() {
        read.clone()?;
    }
    add_uncounted_memory(slurm, &mut jobs, &without_memory);
    if !folded.is_empty() {
        jobs.extend(unfold(slurm, folded)?);
    }
    Ok(Partial {
        items: jobs,
        failures: read.err().into_iter().collect(),
    })
}

/// Before 22.05, "all states" leaves out jobs with a flag such as STOPPED, and no list of states
/// has them all.
pub fn all_states_miss_some(slurm: &Slurm) -> bool {
    config::release(slurm).is_some_and(|release| release < (22, 5))
}

/// Fills in the memory of the jobs at the positions in `doubtful`. If the site does not track
/// memory, squeue shows the requested amount but not whether it is per CPU or per node. scontrol
/// shows that.
fn add_uncounted_memory(slurm: &Slurm, jobs: &mut [Job], doubtful: &[usize]) {
    let handles: Vec<JobNumber> = doubtful
        .iter()
        .map(|position| jobs[*position].handle)
        .collect();
    let lines = show::each(slurm, "job", "JobId=", &handles);
    let by_handle: HashMap<&str, &str> = lines
        .iter()
        .map(|line| (pick(line, ["JobId"])[0], show::after_name(line)))
        .collect();
    for position in doubtful {
        let job = &mut jobs[*position];
        let line = by_handle
            .get(job.handle.to_string().as_str())
            .copied()
            .unwrap_or_default();
        let [per_node, per_cpu] = pick(line, ["MinMemoryNode", "MinMemoryCPU"]);
        let total = |each, times: Option<u32>| values::megabytes(each)?.checked_mul(times?.into());
        job.memory_bytes = total(per_node, job.node_count).or_else(|| total(per_cpu, job.cpus));
    }
}

pub fn job(fields: [&str; FIELDS.len()]) -> Option<Job> {
    let [
        handle,
        id,
        state,
        why,
        dependency,
        user,
        account,
        queue,
        qos,
        project,
        nodes,
        tres,
        limit,
        used,
        submitted,
        started,
        ended,
        status,
        priority,
        cluster,
        work_dir,
        per_job,
        per_node,
        per_socket,
        per_task,
        processes,
        memory,
        name,
    ] = fields;
    let handle = digits(handle)?;
    let (id, throttle) = values::id_and_throttle(id)?;
    let mut job = Job {
        cluster_name: values::text(cluster).into(),
        id,
        handle,
        name: name.into(),
        user: user.into(),
        account: values::text(account).into(),
        queue: values::text(queue).into(),
        qos: values::text(qos).into(),
        project: values::project(project).into(),
        nodes: values::text(nodes).into(),
        time_limit: values::time_limit(limit),
        submitted_at: values::time(submitted),
        priority: digits::<u32>(priority).map(f64::from),
        work_dir: values::text(work_dir).into(),
        ..Job::default()
    };
    values::set_state(&mut job, state);
    values::Tres(tres).assign_to(&mut job);
    if [per_job, per_node, per_socket, per_task]
        .iter()
        .any(|list| !values::text(list).is_empty())
    {
        Requests {
            per_job,
            per_node,
            per_socket,
            per_task,
        }
        .complete(&mut job, digits(processes));
    }
    if memory == "0" && job.nodes.is_empty() {
        // The job requested no memory, or all memory of its nodes. The TRES list then shows the
        // memory of an arbitrary node.
        job.memory_bytes = None;
    } else if job.memory_bytes.is_none() && job.cpus == job.node_count {
        job.memory_bytes = values::megabytes(memory)
            .zip(job.cpus)
            .and_then(|(each, cpus)| each.checked_mul(cpus.into()));
    }
    if job.state.is_waiting() {
        job.expected_at = values::time(started);
        // A change of the dependencies clears the reason until the next scheduling pass.
        let waits_for_jobs = why == "None" && dependency.contains("(unfulfilled)");
        let why = if waits_for_jobs { "Dependency" } else { why };
        reason::apply(&mut job, why, dependency, throttle);
    } else if !job.ended || !job.nodes.is_empty() {
        // A job that was cancelled while it waited has the time of that as its start.
        job.started_at = values::time(started);
        job.elapsed_seconds = values::seconds(used);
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
    reason
        .split(',')
        .skip(1)
        .any(|next| next.starts_with(|c: char| c.is_ascii_uppercase()))
}

/// Splits each folded row into one job per reason, so that held tasks are shown apart from other
/// pending tasks.
fn unfold(slurm: &Slurm, folded: Vec<(Job, String)>) -> Result<Vec<Job>> {
    let numbers = sorted_unique(folded.iter().map(|(job, _)| job.id.number));
    let reply = slurm.query(
        &call(
            slurm,
            "tasks",
            &numbers,
            &["JobID", "ArrayJobID", "ArrayTaskID", "Reason"],
        )?
        .arg("--array"),
    )?;
    let mut by_reason: HashMap<JobNumber, BTreeMap<&str, Vec<u32>>> = HashMap::new();
    let mut reason_of_record: HashMap<JobNumber, &str> = HashMap::new();
    slurm.read_rows("squeue", &reply.stdout, |[handle, array, task, why]| {
        reason_of_record.insert(digits(handle)?, why);
        by_reason
            .entry(digits(array)?)
            .or_default()
            .entry(why)
            .or_default()
            .extend(digits::<u32>(task));
        Some(())
    })?;
    let mut jobs = Vec::new();
    for (row, dependency) in folded {
        let (Some(own), Some(groups)) = (row.id.tasks(), by_reason.get(&row.id.number)) else {
            continue;
        };
        // With --array, squeue leaves out the last task of a range with a step, such as 96 of
        // `0-96:3`. That task belongs to the row's own record.
        let left_out = own.without(&groups.values().flatten().copied().collect());
        for (why, tasks) in groups {
            let mut shared = own.intersection(&tasks.iter().copied().collect());
            if reason_of_record.get(&row.handle) == Some(why) {
                shared = TaskSet::union([&shared, &left_out]);
            }
            if !shared.is_empty() {
                let mut job = Job {
                    state: State::Pending,
                    ..row.narrowed(Part::Tasks(shared))
                };
                reason::apply(&mut job, why, &dependency, None);
                jobs.push(job);
            }
        }
    }
    Ok(jobs)
}
