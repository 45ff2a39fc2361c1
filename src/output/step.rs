//! The columns of a step.

use super::{Column, Format, Value, View, sheet::Sheet};
use crate::model::{ClusterId, Job, Step, Text, Viewer};

/// A step with its full id, such as `12.batch`.
pub struct Row {
    cluster: ClusterId,
    cluster_name: Text,
    id: String,
    step: Step,
}

pub fn rows(job: &Job) -> Vec<Row> {
    job.details()
        .steps
        .iter()
        .map(|step| Row {
            cluster: job.cluster,
            cluster_name: job.cluster_name.clone().into(),
            id: format!("{}.{}", job.id, step.label),
            step: step.clone(),
        })
        .collect()
}

type C = Column<Row>;

static COLUMNS: &[C] = &[
    C::key("id", |row, _| Value::text(&row.id)).header("STEP"),
    C::key("name", |row, _| Value::text(&row.step.name)).cut(8),
    C::key("state", |row, _| Value::State(row.step.state)),
    C::key("exit_code", |row, _| Value::count(row.step.exit_code))
        .header("EXIT")
        .right(),
    C::key("signal", |row, _| {
        Value::count(row.step.signal.map(|signal| signal.0))
    }),
    C::key("nodes", |row, _| {
        Value::Hosts(row.step.nodes.as_str().into())
    })
    .cut(8)
    .optional(),
    C::key("tasks", |row, _| Value::count(row.step.tasks))
        .right()
        .optional(),
    C::key("elapsed_seconds", |row, _| {
        Value::seconds(row.step.elapsed_seconds)
    })
    .header("TIME")
    .right(),
    C::key("cpu_seconds", |row, _| {
        row.step
            .usage
            .cpu_seconds
            .map_or(Value::Null, Value::Seconds)
    })
    .header("CPU TIME")
    .right()
    .optional(),
    C::key("min_task_cpu_seconds", |row, _| {
        row.step
            .min_task_cpu_seconds
            .map_or(Value::Null, Value::Seconds)
    }),
    C::key("peak_memory_bytes", |row, _| {
        Value::bytes(row.step.usage.peak_memory_bytes)
    })
    .header("MEMORY")
    .right(),
    C::key("peak_virtual_memory_bytes", |row, _| {
        Value::bytes(row.step.usage.peak_virtual_memory_bytes)
    }),
    C::key("read_bytes", |row, _| {
        Value::bytes(row.step.usage.read_bytes)
    }),
    C::key("written_bytes", |row, _| {
        Value::bytes(row.step.usage.written_bytes)
    }),
    C::key("average_memory_bytes", |row, _| {
        Value::bytes(row.step.usage.average_memory_bytes)
    })
    .right(),
];

/// Steps as records of their own, which say what cluster they are from.
pub static LISTING: View<Row> = View {
    columns: &[
        &[
            C::key("scheduler", |row, _| Value::text(row.cluster.kind)),
            C::key("cluster", |row, _| Value::text(&*row.cluster_name)),
        ],
        COLUMNS,
    ],
    table: VIEW.table,
};

pub static VIEW: View<Row> = View {
    columns: &[COLUMNS],
    table: &[
        "id",
        "name",
        "state",
        "exit_code",
        "elapsed_seconds",
        "cpu_seconds",
        "peak_memory_bytes",
        "tasks",
        "nodes",
    ],
};

pub const NESTED: Column<Job> = Column::nested("steps", |job, viewer| {
    Value::Nested(
        rows(job)
            .iter()
            .map(|row| VIEW.object(row, viewer))
            .collect(),
    )
});

/// Adds the table of a single job's steps, if it has any.
pub fn add_table(sheet: &mut Sheet, records: &[Job], viewer: &Viewer) {
    if let [only] = records
        && !only.details().steps.is_empty()
    {
        sheet.gap();
        sheet.table(&VIEW.layout(Format::Table), &rows(only), viewer);
    }
}
