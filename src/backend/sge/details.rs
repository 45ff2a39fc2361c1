//! qstat -j: everything that the master knows about an active job.

use std::collections::HashMap;

use itertools::Itertools;

use super::{
    Sge, conditions,
    counting::Counting,
    error_state::{error_of, error_reason},
    paths, values,
    values::Requests,
    xml::Element,
};
use crate::{
    backend::common::{comma_list, sorted_unique, truncated_output},
    error::Result,
    model::{
        Job, JobId, JobNumber, Part, Reason, State, TaskSet, Time, Usage,
        reason::{Condition, Dependency},
    },
};

/// With more jobs than this, the call asks for all jobs.
const MAX_IDS: usize = 5_000;

/// Calls `read` with the master's record of each of these jobs. Jobs that the master no longer has
/// are left out.
pub fn records<T>(
    sge: &Sge,
    numbers: &[JobNumber],
    read: impl FnOnce(HashMap<JobNumber, &Element>) -> T,
) -> Result<T> {
    document(sge, numbers, |root| {
        let records = root.items("djob_info").iter();
        read(
            records
                .filter_map(|record| Some((record.number("JB_job_number")?, record)))
                .collect(),
        )
    })
}

/// Calls `read` with the whole output of `qstat -j` for these jobs.
pub fn document<T>(
    sge: &Sge,
    numbers: &[JobNumber],
    read: impl FnOnce(&Element) -> T,
) -> Result<T> {
    if numbers.is_empty() {
        return Ok(read(&Element::default()));
    }
    let ids = if numbers.len() > MAX_IDS {
        "*".into()
    } else {
        comma_list(numbers)
    };
    let call = sge
        .call("qstat")
        .topic("details")
        .args(["-xml", "-j", &ids]);
    let reply = sge.query(&call)?;
    let root = sge.document(&call, &reply, &["detailed_job_info", "unknown_jobs"])?;
    if !root.closed {
        return Err(truncated_output("qstat"));
    }
    Ok(read(&root))
}

/// Whether the master says that it has none of these jobs.
pub fn has_none_of(sge: &Sge, numbers: &[JobNumber]) -> bool {
    numbers.len() <= MAX_IDS
        && document(sge, numbers, |root| root.name == "unknown_jobs") == Ok(true)
}

/// Fills in what the listing lacks, for every job that is active.
pub fn load(sge: &Sge, jobs: &mut [Job]) -> Result<()> {
    let numbers = sorted_unique(
        jobs.iter()
            .filter(|job| !job.ended)
            .map(|job| job.id.number),
    );
    if numbers.is_empty() {
        return Ok(());
    }
    let counting = sge.counting();
    records(sge, &numbers, |records| {
        for job in jobs {
            match records.get(&job.id.number) {
                Some(record) if job.ended && !is_about(record, job) => {}
                Some(record) if job.ended => {
                    paths::assign(sge, job, record);
                    job.details_mut().array = array(record);
                }
                Some(record) => {
                    fill(job, record, &counting, sge.machine.now());
                    paths::assign(sge, job, record);
                }
                None => {}
            }
        }
    })
}

/// Whether an ended job is a task of the array in this record, and not an older job of the same
/// number.
fn is_about(record: &Element, job: &Job) -> bool {
    let owner = record.get("JB_owner");
    job.id.tasks().is_some() && (owner.is_empty() || *owner == *job.user)
}

pub fn submit_times(sge: &Sge, numbers: &[JobNumber]) -> Result<HashMap<JobNumber, Time>> {
    let time = |(number, record): (JobNumber, &Element)| {
        Some((number, values::time(&record.get("JB_submission_time"))?))
    };
    records(sge, numbers, |records| {
        records.into_iter().filter_map(time).collect()
    })
}

pub fn requests(record: &Element) -> Requests {
    let request = |item: &Element| (item.get("CE_name").into(), item.get("CE_stringval").into());
    Requests(hard_list(record, "resource").iter().map(request).collect())
}

/// The queues that the job requests, as a comma list.
pub fn queues(record: &Element) -> String {
    comma_list(
        hard_list(record, "queue")
            .iter()
            .map(|queue| queue.get("QR_name")),
    )
}

/// Open Cluster Scheduler keeps the requests in sets, of which the first is for the whole job.
fn hard_list<'a, 'x>(record: &'a Element<'x>, kind: &str) -> &'a [Element<'x>] {
    match record
        .items("JB_request_set_list")
        .iter()
        .find(|set| set.number("JRS_scope").unwrap_or(0) == 0)
    {
        Some(set) => set.items(&format!("JRS_hard_{kind}_list")),
        None => record.items(&format!("JB_hard_{kind}_list")),
    }
}

/// A variable that Grid Engine saved at submission, such as `SGE_O_HOME`. The rest of the job's
/// environment is never read.
pub fn submit_variable(record: &Element, name: &str) -> Option<String> {
    let variable = format!("__SGE_PREFIX__O_{name}");
    record
        .items("JB_env_list")
        .iter()
        .find(|item| item.get("VA_variable") == variable)
        .map(|item| item.get("VA_value").into())
}

pub fn throttle(record: &Element) -> Option<u32> {
    record
        .number("JB_ja_task_concurrency")
        .filter(|most| *most > 0)
}

fn array(record: &Element) -> Option<TaskSet> {
    const IS_ARRAY: u32 = 0x80;
    let is_array = record
        .number("JB_type")
        .is_some_and(|flags: u32| flags & IS_ARRAY != 0)
        || record.get("JB_is_array") == "true";
    let range = record
        .items("JB_ja_structure")
        .first()
        .filter(|_| is_array)?;
    Some(TaskSet::range(
        range.number("RN_min")?,
        range.number("RN_max")?,
        range.number("RN_step")?,
    ))
}

/// The entry of the job's first task that has one. A task gets an entry when it starts or fails to
/// start.
fn task<'a, 'x>(record: &'a Element<'x>, job: &Job) -> Option<&'a Element<'x>> {
    let entries = record.items("JB_ja_tasks");
    let number = |entry: &Element| entry.number::<u32>("JAT_task_number");
    // The entries are nearly always sorted. A binary search keeps arrays with thousands of running
    // tasks fast.
    let at_once = job
        .task()
        .and_then(|own| entries.binary_search_by_key(&Some(own), number).ok());
    let is_own = |entry: &&Element| {
        number(entry).is_some_and(|n| job.id.tasks().is_none_or(|own| own.contains(n)))
    };
    at_once
        .map(|index| &entries[index])
        .or_else(|| entries.iter().find(is_own))
}

pub fn fill(job: &mut Job, record: &Element, counting: &Counting, now: Time) {
    let requests = requests(record);
    let task = task(record, job);
    let error = task.and_then(error_of);
    job.account = record.get("JB_account").into();
    job.project = record.get("JB_project").into();
    job.work_dir = record
        .child("JB_cwd")
        .map(|cwd| cwd.text().into())
        .or_else(|| submit_variable(record, "HOME"))
        .unwrap_or_default()
        .into();
    job.submitted_at = job
        .submitted_at
        .or_else(|| values::time(&record.get("JB_submission_time")));
    let begin_at = match record.number::<i32>("JB_execution_time") {
        // Some families print this unsigned number with a sign, which shows from 2038 on.
        Some(wrapped @ ..0) => Some(Time::from(wrapped.cast_unsigned())),
        _ => values::time(&record.get("JB_execution_time")),
    };
    if job.reason == Reason::NotLookedUp {
        job.reason = match (job.state, &error) {
            (State::Error, Some(error)) => error_reason(error),
            (State::Error, None) => {
                Reason::Unknown("in the error state, with no reason given".into())
            }
            _ if begin_at > Some(now) => Reason::BeginTime(begin_at),
            _ => match throttle(record) {
                Some(most) if running_tasks(record) >= most as usize => {
                    Reason::Throttle(Some(most))
                }
                _ => Reason::NotLookedUp,
            },
        };
    }
    let used = |name: &str| {
        // The tasks of a parallel job on other hosts have their own usage lists.
        let helpers = task?
            .items("JAT_task_list")
            .iter()
            .flat_map(|helper| helper.items("PET_scaled_usage"));
        task?
            .items("JAT_scaled_usage_list")
            .iter()
            .chain(helpers)
            .filter(|entry| entry.get("UA_name") == name)
            .filter_map(|entry| entry.number("UA_value"))
            .reduce(|a: f64, b| a + b)
            .filter(|value| value.is_finite() && job.state.is_placed())
    };
    let bytes = |name| {
        used(name)
            .filter(|bytes| *bytes > 0.0)
            .map(|bytes| bytes as u64)
    };
    let usage = Usage {
        cpu_seconds: used("cpu"),
        peak_memory_bytes: bytes("maxrss"),
        peak_virtual_memory_bytes: bytes("maxvmem"),
        limit_is_virtual: counting.limits_virtual_memory(&requests, job),
        ..Usage::default()
    };
    let waits_for = |list, condition| {
        let id = |item: &Element| {
            item.number("JRE_job_number")
                .map(|number| JobId::new(number, Part::Whole))
        };
        record
            .items(list)
            .iter()
            .map(move |item| Dependency::on(id(item), condition))
    };
    let arguments = record
        .items("JB_job_args")
        .iter()
        .map(|argument| argument.get("ST_name"));
    let command = [record.get("JB_script_file")]
        .into_iter()
        .chain(arguments)
        .join(" ");
    let conditions = conditions::of_record(record).unwrap_or_default();
    if let Reason::Dependency(dependencies) = &mut job.reason {
        crate::backend::common::conditions::apply(&conditions, dependencies);
    }
    let details = job.details_mut();
    details.command = Some(command).filter(|command| !command.is_empty() && command != "STDIN");
    details.dependencies = waits_for("JB_jid_predecessor_list", Condition::End)
        .chain(waits_for("JB_ja_ad_predecessor_list", Condition::SameTask))
        .collect();
    crate::backend::common::conditions::apply(&conditions, &mut details.dependencies);
    details.begin_at = begin_at;
    details.array = array(record);
    details.throttle = throttle(record);
    details.usage = usage;
    details.native = native(record, &requests, error.as_deref());
}

fn running_tasks(record: &Element) -> usize {
    // The flags for "running" and "on its way to the host".
    const PLACED: u32 = 0x80 | 0x200;
    record
        .items("JB_ja_tasks")
        .iter()
        .filter(|task| {
            task.number("JAT_status")
                .is_some_and(|s: u32| s & PLACED != 0)
        })
        .count()
}

/// The native fields to show. The list is fixed, because the record also holds the job's
/// environment and, in some families, its whole command line. Both may contain secrets.
fn native(record: &Element, requests: &Requests, error: Option<&str>) -> Vec<(String, String)> {
    let list =
        |name: &str, key: &str| comma_list(record.items(name).iter().map(|item| item.get(key)));
    let slots = record
        .items("JB_pe_range")
        .iter()
        .min_by_key(|it| it.number::<u32>("RN_min"))
        .map(|range| match (range.get("RN_min"), range.get("RN_max")) {
            (least, most) if least == most => least.into_owned(),
            (least, most) => format!("{least}-{most}"),
        });
    let fields = [
        ("error_reason", error.unwrap_or_default().to_string()),
        (
            "hard_resource_list",
            comma_list(
                requests
                    .0
                    .iter()
                    .map(|(name, value)| format!("{name}={value}")),
            ),
        ),
        (
            "soft_resource_list",
            list("JB_soft_resource_list", "CE_name"),
        ),
        ("hard_queue_list", queues(record)),
        (
            "parallel_environment",
            slots
                .map(|slots| format!("{} {slots}", record.get("JB_pe")))
                .unwrap_or_default(),
        ),
        ("stdout_path_list", list("JB_stdout_path_list", "PN_path")),
        ("stderr_path_list", list("JB_stderr_path_list", "PN_path")),
        ("shell_list", list("JB_shell_list", "PN_path")),
        (
            "jid_successor_list",
            list("JB_jid_successor_list", "JRE_job_number"),
        ),
        (
            "submit_host",
            submit_variable(record, "HOST").unwrap_or_default(),
        ),
    ];
    let plain = [
        "project",
        "department",
        "group",
        "script_file",
        "cwd",
        "merge_stderr",
        "notify",
        "ar",
        "jobshare",
    ];
    let plain = plain.map(|name| (name, record.get(&format!("JB_{name}")).into_owned()));
    let is_set = |(_, value): &(&str, String)| !matches!(value.as_str(), "" | "0" | "false");
    fields
        .into_iter()
        .chain(plain)
        .filter(is_set)
        .map(|(name, value)| (name.into(), value))
        .collect()
}
