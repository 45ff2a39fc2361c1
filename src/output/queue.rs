//! The columns of a queue.

use super::{Cell, Column, Value, View, node::share, style};
use crate::{
    model::{
        TimeLimit,
        cluster::{Queue, QueueState},
        units,
    },
    ui::text,
};

const BAR: usize = 6;

type C = Column<Queue>;

pub static VIEW: View<Queue> = View {
    columns: &[&[
        C::key("scheduler", |queue, _| Value::text(queue.cluster.kind)),
        C::key("name", |queue, _| Value::text(&*queue.name)),
        C::key("default", |queue, _| Value::Bool(queue.default)),
        C::extra("queue", |queue, _| Value::text(&*queue.name))
            .shown(|queue, _| marked_name(queue)),
        C::key("state", |queue, _| Value::text(queue.state.name())).shown(|queue, _| {
            Cell::new(queue.state.name()).styled(if queue.state == QueueState::Up {
                style::GOOD
            } else {
                style::BAD
            })
        }),
        C::key("native_state", |queue, _| Value::text(&*queue.native_state)),
        C::key("reason", |queue, _| Value::text(&*queue.reason))
            .cut(12)
            .optional(),
        C::key("time_limit_seconds", |queue, _| {
            Value::seconds(queue.time_limit.seconds())
        })
        .header("LIMIT")
        .shown(|queue, _| match queue.time_limit {
            TimeLimit::Unlimited => Cell::new("none"),
            limit => Cell::new(&limit.seconds().map(units::duration).unwrap_or_default()),
        }),
        C::key("time_unlimited", |queue, _| {
            Value::Bool(queue.time_limit == TimeLimit::Unlimited)
        }),
        C::key("node_count", |queue, _| Value::count(queue.node_count))
            .header("NODES")
            .right()
            .optional(),
        C::key("cpus", |queue, _| Value::count(queue.cpus)).right(),
        C::key("cpus_free", |queue, _| Value::count(queue.cpus_free))
            .header("FREE CPUS")
            .shown(|queue, _| with_bar(queue.cpus_free, queue.cpus))
            .right(),
        C::key("gpus", |queue, _| Value::count(queue.gpus)).right(),
        C::key("gpus_free", |queue, _| Value::count(queue.gpus_free))
            .header("FREE GPUS")
            .shown(|queue, _| with_bar(queue.gpus_free, queue.gpus))
            .right(),
        C::key("running", |queue, _| Value::count(queue.running)).right(),
        C::key("pending", |queue, _| Value::count(queue.pending)).right(),
        C::key("cluster", |queue, _| Value::text(queue.cluster.name_or("")))
            .shown(|queue, _| Cell::new(queue.cluster.label)),
    ]],
    table: &[
        "scheduler",
        "queue",
        "state",
        "time_limit_seconds",
        "node_count",
        "cpus_free",
        "gpus_free",
        "running",
        "pending",
        "reason",
    ],
};

fn marked_name(queue: &Queue) -> Cell {
    if queue.default {
        Cell::new(&format!("{} (default)", queue.name))
    } else {
        Cell::new(&queue.name)
    }
}

/// `free/all`, and a bar whose filled part is the free fraction.
fn with_bar(free: Option<u32>, all: Option<u32>) -> Cell {
    let numbers = share(free, free, all, |count| count.to_string());
    match free.zip(all).filter(|(_, all)| *all > 0) {
        Some((free, all)) => Cell::new(&format!(
            "{} {}",
            numbers.text(),
            text::bar(f64::from(free) / f64::from(all), BAR)
        )),
        None => numbers,
    }
}
