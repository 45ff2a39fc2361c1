//! The columns of a step.

use super::{Column, Value, View};
use crate::model::{Job, Step};

/// A step with its full id, such as `12.batch`.
pub struct Row {
    id: String,
    step: Step,
}

pub fn rows(job: &Job) -> Vec<Row> {
    job.details()
        .steps
        .iter()
        .map(|step| Row {
            id: format!("{}.{}", job.id, step.label),
            step: step.clone(),
        })
        .collect()
}

type C = Column<Row>;

pub static VIEW: View<Row> = View {
    columns: &[&[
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
    ]],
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
