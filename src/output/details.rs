//! The details of a job, as columns and as lines for a page.

use itertools::Itertools;
use serde_json::json;

use super::{Column, Value, View, diagnosis, job, sheet::Line, step, usage};
use crate::model::{
    Job, Reason, State, TimeLimit, Viewer, details::LogPaths, job::tasks_of, reason::Dependency,
    rollup, units,
};

type C = Column<Job>;

pub static VIEW: View<Job> = View {
    columns: &[
        &job::COLUMNS,
        &[
            C::key("stdout_path", |job, _| {
                job.details()
                    .stdout
                    .likeliest()
                    .map_or(Value::Null, Value::text)
            }),
            C::key("stderr_path", |job, _| {
                job.details()
                    .stderr
                    .likeliest()
                    .map_or(Value::Null, Value::text)
            }),
            C::key("paths_guessed", |job, _| {
                Value::Bool(job.details().stdout.guessed || job.details().stderr.guessed)
            }),
            C::key("command", |job, _| {
                job.details()
                    .command
                    .as_deref()
                    .map_or(Value::Null, Value::text)
            }),
            C::nested("dependencies", |job, _| {
                Value::Nested(job.details().dependencies.iter().map(dependency).collect())
            }),
            step::NESTED,
            C::nested("usage", |job, viewer| match job.started_at {
                Some(_) => Value::Nested(usage::VIEW.object(job, viewer)),
                None => Value::Null,
            }),
            C::nested("diagnosis", |job, viewer| {
                Value::Nested(diagnosis::VIEW.object(job, viewer))
            }),
            C::nested("native", |job, _| {
                Value::Nested(job.details().native.iter().cloned().collect())
            }),
        ],
        &job::ADDED,
    ],
    table: &[],
};

fn dependency(dependency: &Dependency) -> serde_json::Value {
    json!({
        "id": dependency.id.as_ref().map(|id| format!("{id:#}")),
        "condition": dependency.condition.name(),
        "state": dependency.state.map(State::name),
        "failed": dependency.hopeless,
    })
}

/// The facts that can be changed for some pending tasks of an array alone.
const OF_SOME_TASKS: [&str; 4] = ["Queue", "Request", "Not before", "Waits for"];

/// The facts about one job, or about the records of one array. What is not known is left out.
pub fn lines(records: &[Job], viewer: &Viewer) -> Vec<Line> {
    let job = &rollup::summary(records);
    let is_array = job.id.tasks().is_some() || !job.tally.is_empty();
    let mut lines: Vec<Line> = Vec::new();
    if is_array && job.task().is_none() {
        for (state, _) in rollup::tally(records) {
            let in_state = || records.iter().filter(|job| job.state == state);
            let tasks = tasks_of(in_state());
            let is_lost = in_state().all(|job| job.reason == Reason::NoRecord);
            let name = if is_lost { "no record" } else { state.name() };
            let label = if lines.is_empty() { "Tasks" } else { "" };
            lines.push((label, format!("{name}: {tasks}")));
        }
    }
    let waiting: Vec<(&Job, Vec<Fact>)> = records
        .iter()
        .filter(|job| job.state.is_waiting() && job.details.is_some())
        .map(|job| (job, facts(job, viewer)))
        .collect();
    for (position, (label, text)) in facts(job, viewer).into_iter().enumerate() {
        let values = || {
            waiting
                .iter()
                .map(|(job, facts)| (*job, &facts[position].1))
        };
        if OF_SOME_TASKS.contains(&label) && !values().map(|(_, text)| text).all_equal() {
            lines.extend(by_value(label, values()));
        } else if let Some(text) = text.filter(|_| label != "Exit" || records.len() == 1) {
            let is_each = is_array && label == "Request";
            lines.push((if is_each { "Each task" } else { label }, text));
        }
    }
    lines
}

/// One line for each value, with the tasks that have it, such as `3-5: 2 CPUs`.
fn by_value<'a>(
    label: &'static str,
    values: impl Iterator<Item = (&'a Job, &'a Option<String>)>,
) -> impl Iterator<Item = Line> {
    values
        .filter_map(|(job, text)| Some((text.as_ref()?, job)))
        .into_group_map()
        .into_iter()
        .map(|(text, jobs)| (tasks_of(jobs), text))
        .sorted_by_key(|(tasks, _)| tasks.first())
        .zip(std::iter::once(label).chain(std::iter::repeat("")))
        .map(|((tasks, text), label)| (label, format!("{tasks}: {text}")))
}

/// A label, and its text if that is known.
type Fact = (&'static str, Option<String>);

fn facts(job: &Job, viewer: &Viewer) -> Vec<Fact> {
    let details = job.details();
    let text = |text: &str| Some(text.to_string()).filter(|text| !text.is_empty());
    let when = |time: Option<i64>| time.map(|time| viewer.clock.show_with_distance(time));
    let joined = |parts: &[Option<String>]| text(&parts.iter().flatten().join(", "));
    let named = |label: &str, value: &str| text(value).map(|value| format!("{label} {value}"));
    let count = |count: Option<u32>, noun| {
        count
            .filter(|count| *count > 0)
            .map(|count| units::count(count.into(), noun))
    };
    let limit = match job.time_limit {
        TimeLimit::Seconds(seconds) => Some(units::exact_duration(seconds)),
        TimeLimit::Unlimited => Some("unlimited time".into()),
        TimeLimit::Unknown => None,
    };
    let memory = job
        .memory_bytes
        .map(|bytes| format!("{} of memory", units::size(bytes)));
    let queue = text(&job.queue).or_else(|| job.state.is_waiting().then(|| "any that fits".into()));
    let has_queue = queue.is_some();
    let nodes = count(job.node_count.filter(|nodes| *nodes > 1), "node");
    let kind = if details.has_gpu_slices {
        "GPU slice"
    } else {
        "GPU"
    };
    let mut gpus = count(job.gpus, kind).or(count(Some(details.gpu_shards), "GPU shard"));
    if let Some(gpus) = &mut gpus
        && !job.gpu_model.is_empty()
    {
        *gpus += &format!(" ({})", job.gpu_model);
    }
    let log = |logs: &LogPaths| {
        logs.likeliest()
            .map(|path| path.to_string() + if logs.guessed { " (a guess)" } else { "" })
    };
    let waits_for = |dependency: &Dependency| {
        let other = dependency
            .id
            .as_ref()
            .map_or(String::new(), |id| format!("{id} "));
        let state = dependency
            .state
            .map_or(String::new(), |state| format!(", now {state}"));
        format!("{other}({}{state})", dependency.condition)
    };
    let exit = [
        job.exit_code.map(|code| format!("code {code}")),
        job.signal.map(|signal| signal.to_string()),
    ];
    vec![
        (
            "Owner",
            joined(&[
                text(&job.user),
                named("account", &job.account),
                named("project", &job.project),
            ]),
        ),
        (
            "Queue",
            joined(&[
                queue,
                named("QOS", &job.qos),
                named("cluster", &job.cluster_name),
            ])
            .filter(|_| has_queue),
        ),
        (
            "Request",
            joined(&[nodes, count(job.cpus, "CPU"), memory, gpus, limit]),
        ),
        (
            "Throttle",
            details.throttle.map(|most| format!("{most} at a time")),
        ),
        ("Nodes", text(&job.nodes)),
        ("Submitted", when(job.submitted_at)),
        (
            "Not before",
            when(details.begin_at.filter(|_| job.state.is_waiting())),
        ),
        (
            "Expected",
            when(job.expected_at.filter(|_| details.begin_at.is_none())),
        ),
        ("Started", when(job.started_at)),
        ("Ended", when(job.ended_at)),
        ("Exit", joined(&exit)),
        (
            "Priority",
            job.priority
                .filter(|_| job.state == State::Pending)
                .map(|priority| priority.to_string()),
        ),
        (
            "Waits for",
            text(&details.dependencies.iter().map(waits_for).join(", ")),
        ),
        ("Directory", text(&job.work_dir)),
        ("Command", details.command.clone()),
        ("Output", log(&details.stdout)),
        (
            "Errors",
            log(&details.stderr).filter(|_| details.stderr != details.stdout),
        ),
    ]
}
