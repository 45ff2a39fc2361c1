//! The columns of a job.

use std::borrow::Cow;

use super::{Cell, Column, Format, Layout, Value, View, sheet::Sheet, style};
use crate::{
    explain::words,
    model::{Fields, Job, State, TimeLimit, Viewer, hostlist, rollup, units},
};

pub static VIEW: View<Job> = View {
    columns: &[&COLUMNS, &ADDED],
    table: &[
        "id",
        "name",
        "state",
        "time",
        "cpus",
        "memory_bytes",
        "where",
    ],
};

/// The same, for a table that may hold several users' jobs.
pub static WITH_USER: View<Job> = View {
    columns: &[&COLUMNS, &ADDED],
    table: &[
        "id",
        "user",
        "name",
        "state",
        "time",
        "cpus",
        "memory_bytes",
        "where",
    ],
};

type C = Column<Job>;

/// For the columns that need only the fields that every listing has.
const ALWAYS: Fields = Fields::empty();
const REASON: Fields = Fields::REASON.union(Fields::MINIMUM_TIME);

pub const SCHEDULER: C = C::key("scheduler", |job, _| Value::text(job.cluster.kind)).reads(ALWAYS);
pub const ID: C = C::key("id", |job, _| Value::Id(&job.id)).reads(ALWAYS);
pub const NAME: C = C::key("name", |job, _| Value::Text(job.name.as_str().into()))
    .reads(Fields::NAME)
    .cut(10);
pub const STATE: C = C::key("state", |job, _| Value::State(job.state))
    .reads(ALWAYS)
    .shown(state)
    .cut(13);
pub const CAUSE: C = C::key("cause", |job, _| {
    job.reason
        .cause()
        .map_or(Value::Null, |cause| Value::text(cause.name()))
})
.reads(REASON)
.needs(Fields::RECORD);
pub const CPUS: C = C::key("cpus", |job, _| Value::count(job.cpus))
    .reads(Fields::RESOURCES)
    .right()
    .optional();
pub const MEMORY: C = C::key("memory_bytes", |job, _| Value::bytes(job.memory_bytes))
    .reads(Fields::RESOURCES)
    .right()
    .optional();
pub const ELAPSED: C = C::key("elapsed_seconds", |job, _| {
    Value::seconds(job.elapsed_seconds)
})
.reads(Fields::DURATION);
pub const TIME_LIMIT: C = C::key("time_limit_seconds", |job, _| {
    Value::seconds(job.time_limit.seconds())
})
.reads(Fields::DURATION)
.shown(|job, _| Cell::new(&limit(job)));
pub const TIME: C = C::extra("time", |job, _| Value::seconds(job.elapsed_seconds))
    .reads(Fields::DURATION)
    .shown(|job, _| Cell::new(&time(job)));

pub static COLUMNS: [C; 32] = [
    SCHEDULER,
    C::key("cluster", |job, _| Value::text(&*job.cluster_name)).reads(Fields::CLUSTER_NAME),
    ID,
    C::key("job_id", |job, _| Value::count(Some(job.id.number)))
        .reads(ALWAYS)
        .right(),
    C::key("task", |job, _| Value::count(job.task()))
        .reads(ALWAYS)
        .right(),
    C::key("task_count", |job, _| Value::count(task_count(job)))
        .reads(ALWAYS)
        .right(),
    NAME,
    C::key("user", |job, _| Value::text(&*job.user)).reads(ALWAYS),
    C::key("account", |job, _| Value::text(&*job.account))
        .reads(Fields::ACCOUNT)
        .needs(Fields::RECORD),
    C::key("queue", |job, _| Value::text(&*job.queue))
        .reads(Fields::QUEUE)
        .cut(12),
    C::key("qos", |job, _| Value::text(&*job.qos)).reads(Fields::QOS),
    STATE,
    C::key("native_state", |job, _| Value::text(&*job.native_state)).reads(ALWAYS),
    CAUSE,
    C::key("reason", |job, viewer| {
        Value::text(words::brief(job, viewer))
    })
    .reads(REASON)
    .cut(12)
    .needs(Fields::RECORD),
    C::key("nodes", |job, _| Value::Hosts(job.nodes.as_str().into()))
        .reads(Fields::NODES)
        .cut(12),
    C::key("node_count", |job, _| Value::count(job.node_count))
        .reads(Fields::RESOURCES)
        .right(),
    CPUS,
    C::key("gpus", |job, _| Value::count(job.gpus))
        .reads(Fields::RESOURCES)
        .right(),
    MEMORY,
    TIME_LIMIT,
    C::key("time_unlimited", |job, _| {
        Value::Bool(job.time_limit == TimeLimit::Unlimited)
    })
    .reads(Fields::DURATION),
    ELAPSED,
    C::key("submitted_at", |job, _| Value::time(job.submitted_at))
        .reads(Fields::DATES)
        .needs(Fields::RECORD),
    C::key("started_at", |job, _| Value::time(job.started_at)).reads(Fields::DATES),
    C::key("ended_at", |job, _| Value::time(job.ended_at)).reads(Fields::DATES),
    C::key("exit_code", |job, _| Value::count(job.exit_code)).right(),
    C::key("signal", |job, _| {
        Value::count(job.signal.map(|signal| signal.0))
    })
    .right(),
    C::key("priority", |job, _| {
        job.priority.map_or(Value::Null, Value::Number)
    })
    .reads(Fields::PRIORITY)
    .right(),
    C::key("work_dir", |job, _| Value::text(&*job.work_dir))
        .reads(Fields::WORK_DIR)
        .cut(16)
        .needs(Fields::RECORD),
    TIME,
    C::extra("where", |job, viewer| {
        Value::text(place_or_reason(job, viewer))
    })
    .reads(REASON.union(Fields::NODES))
    .header("WHERE / WHY")
    .shown(where_cell)
    .cut(14),
];

/// The columns that come last in every view of jobs, so that no earlier CSV column moves.
pub static ADDED: [C; 3] = [
    C::key("expected_start_at", |job, viewer| {
        // An estimate stays in the record after its time has passed, and while the job is held.
        Value::time(
            job.expected_at
                .filter(|time| job.state == State::Pending && *time >= viewer.clock.now),
        )
    })
    .reads(Fields::DATES),
    GPU_MODEL,
    C::key("project", |job, _| Value::text(&*job.project))
        .reads(Fields::ACCOUNT)
        .needs(Fields::RECORD),
];

pub const GPU_MODEL: C = C::key("gpu_model", |job, _| Value::text(&*job.gpu_model))
    .reads(Fields::RESOURCES)
    .cut(8);

/// The GPUs with their model, as the default table shows them.
pub const GPUS: C = C::extra("gpus", |job, _| Value::count(job.gpus))
    .reads(Fields::RESOURCES)
    .shown(|job, _| Cell::new(&gpus(job)))
    .cut(6);

/// Adds the GPUs to a default table if one of its jobs uses some.
pub fn show_gpus<'a>(layout: &mut Layout<Job>, mut jobs: impl Iterator<Item = &'a Job>) {
    if layout.format == Format::Table && !layout.chosen && jobs.any(Job::uses_gpus) {
        layout.insert_after("cpus", &GPUS);
    }
}

/// `2`, `2 a100` or `3 shards`. It is empty for a job without GPUs.
fn gpus(job: &Job) -> String {
    let amount = match (job.gpus, job.details().gpu_shards) {
        (Some(gpus @ 1..), _) => gpus.to_string(),
        (_, 0) => String::new(),
        (_, shards) => units::count(shards.into(), "shard"),
    };
    format!("{amount} {}", job.gpu_model).trim().into()
}

/// A row that stands for an array counts all of its tasks.
fn task_count(job: &Job) -> Option<u64> {
    match &job.tally[..] {
        [] => job.id.tasks().map(|tasks| tasks.count()),
        tally => Some(tally.iter().map(|(_, count)| count).sum()),
    }
}

/// `running`, or for an array `2 running, 48 pending`.
pub fn state_text(job: &Job) -> Cow<'static, str> {
    match &job.tally[..] {
        [] if job.count() > 1 => format!("{} {}", job.count(), job.state).into(),
        [] => job.state.name().into(),
        tally => rollup::tally_text(tally).into(),
    }
}

/// Writes the first line of a page about the job.
pub fn headline(sheet: &mut Sheet, job: &Job) {
    sheet.line(&[
        (&format!("{}  {}  ", job.id, job.name), style::HEADING),
        (&state_text(job), style::of_state(job.state)),
    ]);
}

fn state(job: &Job, _: &Viewer) -> Cell {
    Cell::new(&state_text(job)).styled(style::of_state(job.state))
}

fn limit(job: &Job) -> String {
    match job.time_limit {
        TimeLimit::Seconds(seconds) => units::duration(seconds),
        TimeLimit::Unlimited => "unlimited".into(),
        TimeLimit::Unknown => String::new(),
    }
}

/// `3h12m/2d`: the time used, and the limit if there is one.
fn time(job: &Job) -> String {
    let used = job.elapsed_seconds.map(units::duration);
    let used = used.as_deref().unwrap_or("-");
    match job.time_limit.seconds() {
        Some(limit) => [used, "/", &units::duration(limit)].concat(),
        None => used.into(),
    }
}

/// The job's reason if it has one, and otherwise its nodes.
fn place_or_reason(job: &Job, viewer: &Viewer) -> String {
    let words = words::brief(job, viewer);
    if !words.is_empty() {
        return words;
    }
    if !job.nodes.contains('.') {
        return job.nodes.to_string();
    }
    // Leave out the domain, which is the same on every row.
    let names = hostlist::expand(&job.nodes).unwrap_or_default();
    hostlist::fold(names.iter().map(|name| hostlist::without_domain(name)))
}

fn where_cell(job: &Job, viewer: &Viewer) -> Cell {
    Cell::new(&place_or_reason(job, viewer)).styled(if job.is_hopeless() {
        style::BAD
    } else {
        style::PLAIN
    })
}

pub fn check_column(name: &str) -> crate::error::Result<()> {
    VIEW.column(name).map(drop)
}
