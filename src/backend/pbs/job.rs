//! Maps the record of a job, an array or a subjob onto `Job`.

use super::{
    chunks, clean, comment, conditions, ending,
    record::Record,
    values::{self, NativeId, Shape},
};
use crate::model::{
    Job, JobId, Part, Reason, State, TaskSet, Time, TimeLimit, hostlist, reason::Holder,
};

/// What `project` says for a job that has none.
pub const NO_PROJECT: &str = "_pbs_project_default";

/// A node reports a job's usage at least this often, in seconds, unless the site has changed that.
const REPORT_INTERVAL: u64 = 180;

/// `None` if the record is not that of a job. An array's record gives a job without tasks, in the
/// state of its waiting tasks.
pub fn read(record: &Record, now: Time) -> Option<(Job, Shape)> {
    let id = NativeId::parse(&record.name)?;
    let code = record.get("job_state")?;
    let part = match id.shape {
        Shape::Subjob(task) => Part::Tasks(TaskSet::single(task)),
        _ => Part::Whole,
    };
    let mut job = Job {
        id: JobId::new(id.number, part),
        handle: id.number,
        server: (!id.server.is_empty()).then(|| id.server.into()),
        cluster_name: record.text("server").into(),
        name: record.text("Job_Name").into(),
        user: values::user(record.text("Job_Owner")).into(),
        account: record.text("Account_Name").into(),
        project: record
            .get("project")
            .filter(|name| *name != NO_PROJECT)
            .unwrap_or_default()
            .into(),
        queue: record.text("queue").into(),
        native_state: code.into(),
        submitted_at: record.time("ctime"),
        work_dir: clean::variable(record.text("Variable_List"), clean::WORK_DIR)
            .unwrap_or_default()
            .into(),
        ..Job::default()
    };
    add_request(&mut job, record);
    match code {
        "F" | "X" | "M" => {
            add_run(&mut job, record, None);
            ending::set(&mut job, record);
        }
        "R" | "E" | "S" | "U" => {
            add_run(&mut job, record, Some(now).filter(|_| code == "R"));
            set_placed(&mut job, record);
        }
        _ => set_waiting(&mut job, record),
    }
    Some((job, id.shape))
}

fn add_request(job: &mut Job, record: &Record) {
    let select = record.text("Resource_List.select");
    let chunks = select
        .contains("gpu")
        .then(|| chunks::parse(select))
        .flatten()
        .unwrap_or_default();
    job.cpus = record.number("Resource_List.ncpus");
    job.memory_bytes = record.size("Resource_List.mem").filter(|bytes| *bytes > 0);
    job.gpus = record
        .number("Resource_List.ngpus")
        .or_else(|| chunks::gpus(&chunks));
    for model in chunks.iter().filter_map(chunks::Chunk::gpu_model) {
        job.add_gpu_model(model);
    }
    job.time_limit = record
        .seconds("Resource_List.walltime")
        .map_or(TimeLimit::Unknown, TimeLimit::Seconds);
    // `nodect` counts chunks, and several can share a node.
    let place = record.text("Resource_List.place");
    job.node_count = match record.number("Resource_List.nodect") {
        _ if chunks::is_packed(place) => Some(1),
        count if count == Some(1) || chunks::is_scattered(place) => count,
        _ => None,
    };
}

/// `now` is given while the job's clock runs.
fn add_run(job: &mut Job, record: &Record, now: Option<Time>) {
    let hosts = values::hosts(record.text("exec_host"));
    if hosts.is_empty() {
        return;
    }
    job.node_count = u32::try_from(hosts.len()).ok();
    job.nodes = hostlist::fold(hosts).into();
    job.started_at = record.time("stime");
    let reported = record.seconds("resources_used.walltime");
    let since_start = now
        .zip(job.started_at)
        .map(|(now, start)| (now - start).max(0) as u64);
    // A report that is far behind leaves out a time for which the job was suspended.
    let is_current = |seconds: &u64| reported.is_none_or(|it| *seconds <= it + REPORT_INTERVAL);
    job.elapsed_seconds = since_start.filter(is_current).or(reported);
}

fn set_placed(job: &mut Job, record: &Record) {
    let cancelled = ending::cancellation(record);
    (job.state, job.reason) = match (&*job.native_state, record.number("substate")) {
        ("R" | "S" | "U", _) if cancelled.is_some() => {
            (State::Completing, cancelled.unwrap_or_default())
        }
        ("R", Some(11 | 14..=16 | 71)) => (State::Starting, Reason::None),
        ("R", _) => (State::Running, Reason::None),
        ("E", _) => (State::Completing, Reason::None),
        (_, Some(45)) => (State::Suspended, Reason::Preempted),
        _ => (State::Suspended, Reason::None),
    };
    job.hold = holder(record, false);
}

/// A job that waits for others has the system's hold, which is then nobody's.
fn holder(record: &Record, has_dependencies: bool) -> Option<Holder> {
    let types = record.text("Hold_Types");
    if types.contains(['o', 'p']) || (types.contains('s') && !has_dependencies) {
        Some(Holder::Admin)
    } else {
        types.contains('u').then_some(Holder::Owner)
    }
}

fn set_waiting(job: &mut Job, record: &Record) {
    let dependencies = conditions::unmet(record);
    let has_dependencies = !dependencies.is_empty() || record.text("substate") == "22";
    job.priority = record.get("Priority").and_then(|text| text.parse().ok());
    job.hold = holder(record, has_dependencies);
    job.state = State::Pending;
    job.reason = match (&*job.native_state, job.hold) {
        ("H", Some(Holder::Admin))
            if record.text("comment").contains("too many failed attempts") =>
        {
            job.state = State::Error;
            Reason::NotLookedUp
        }
        (_, Some(holder)) => {
            job.state = State::Held;
            Reason::Held(holder)
        }
        ("H", None) => Reason::Dependency(dependencies),
        ("W", _) if record.text("substate") == "37" => {
            Reason::Unknown("its input files could not be staged in; PBS will try again".into())
        }
        ("W", _) => {
            job.expected_at = record.time("Execution_Time");
            Reason::BeginTime(job.expected_at)
        }
        ("T", _) => Reason::AboutToStart("PBS is moving it to another queue"),
        ("Q" | "B", _) => {
            job.expected_at = record.time("estimated.start_time");
            match throttle(record) {
                Some(0) => Reason::Unknown("its array may run no task at all".into()),
                Some(most) if placed_tasks(record) >= most => Reason::Throttle(Some(most)),
                _ => comment::reason(record.text("comment"), &job.queue),
            }
        }
        (code, _) => {
            job.state = State::Unknown;
            Reason::Unknown(format!("state {code}"))
        }
    };
}

pub fn submitted_tasks(array: &Record) -> TaskSet {
    TaskSet::parse(array.text("array_indices_submitted")).unwrap_or_default()
}

pub fn waiting_tasks(array: &Record) -> TaskSet {
    TaskSet::parse(array.text("array_indices_remaining")).unwrap_or_default()
}

/// The number of an array's tasks that are on a node.
pub fn placed_tasks(array: &Record) -> u32 {
    array
        .text("array_state_count")
        .split(' ')
        .filter_map(|it| it.strip_prefix("Running:").or(it.strip_prefix("Exiting:")))
        .filter_map(|count| count.parse().ok())
        .fold(0, u32::saturating_add)
}

/// PBS cannot remove a throttle, so one that lets all tasks run counts as none.
pub fn throttle(array: &Record) -> Option<u32> {
    let most = array.number::<u32>("max_run_subjobs")?;
    (u64::from(most) < submitted_tasks(array).count()).then_some(most)
}

/// Whether a task of the array has ever started.
pub fn has_begun(array: &Record) -> bool {
    array.text("job_state") == "B"
        || array.get("stime").is_some()
        || array.get("Exit_status").is_some()
        || placed_tasks(array) > 0
}

/// For a subjob that waits, never ran or is forgotten, PBS shows a copy of its array's record.
pub fn is_own(subjob: &Record) -> bool {
    subjob.get("array_index").is_some()
}
