//! The columns of a node. Nodes with the same state and resources can share one row.

use std::collections::HashMap;

use itertools::Itertools;

use super::{Cell, Column, Layout, Value, View, style};
use crate::{
    model::{
        JobId, Viewer,
        cluster::{Node, NodeState},
        hostlist, units,
    },
    parallel,
};

/// One node, or several similar nodes with a host list as their name. Where they differ in a free
/// amount or in load, `node` has the highest value and `least` has the lowest.
#[derive(Clone)]
pub struct Row {
    pub node: Node,
    /// The jobs on the node, if they were listed.
    pub jobs: Option<Vec<JobId>>,
    count: u32,
    least: Amounts,
}

#[derive(Clone, Copy)]
struct Amounts {
    cpus: Option<u32>,
    memory: Option<u64>,
    gpus: Option<u32>,
    load: Option<f64>,
}

impl From<Node> for Row {
    fn from(node: Node) -> Row {
        let least = Amounts {
            cpus: node.cpus_free,
            memory: node.memory_free_bytes,
            gpus: node.gpus_free,
            load: node.load,
        };
        Row {
            node,
            jobs: None,
            count: 1,
            least,
        }
    }
}

type C = Column<Row>;

pub static VIEW: View<Row> = View {
    columns: &[&[
        C::key("scheduler", |row, _| Value::text(row.node.cluster.kind)),
        C::key("name", |row, _| Value::text(&*row.node.name)).cut(14),
        C::extra("count", |row, _| Value::count(Some(row.count))).right(),
        C::key("state", |row, _| Value::text(row.node.state.name()))
            .shown(|row, _| state(row.node.state)),
        C::key("native_state", |row, _| {
            Value::text(&*row.node.native_state)
        }),
        C::key("reason", |row, _| Value::text(&*row.node.reason)).cut(16),
        C::key("reason_by", |row, _| Value::text(&*row.node.reason_by)).header("BY"),
        C::key("reason_at", |row, _| Value::time(row.node.reason_at)).header("SINCE"),
        C::key("queues", |row, _| Value::list(&row.node.queues))
            .cut(10)
            .optional(),
        C::key("cpus", |row, _| Value::count(row.node.cpus)).right(),
        C::key("cpus_free", |row, _| Value::count(row.node.cpus_free))
            .header("FREE CPUS")
            .shown(|Row { node, least, .. }, _| {
                share(least.cpus, node.cpus_free, node.cpus, |n| n.to_string())
            })
            .right(),
        C::key("memory_bytes", |row, _| Value::bytes(row.node.memory_bytes)).right(),
        C::key("memory_free_bytes", |row, _| {
            Value::bytes(row.node.memory_free_bytes)
        })
        .header("FREE MEMORY")
        .shown(|Row { node, least, .. }, _| {
            share(
                least.memory,
                node.memory_free_bytes,
                node.memory_bytes,
                size,
            )
        })
        .right(),
        C::key("gpus", |row, _| Value::count(row.node.gpus)).right(),
        C::key("gpus_free", |row, _| Value::count(row.node.gpus_free))
            .header("FREE GPUS")
            .shown(|Row { node, least, .. }, _| {
                share(least.gpus, node.gpus_free, node.gpus, |n| n.to_string())
            })
            .right(),
        C::key("load", |row, _| {
            row.node.load.map_or(Value::Null, Value::Number)
        })
        .shown(|row, _| {
            Cell::new(&range(row.least.load, row.node.load, |load| {
                format!("{load:.1}")
            }))
        })
        .right()
        .optional(),
        C::key("features", |row, _| Value::list(&row.node.features))
            .cut(10)
            .optional(),
        C::key("gpu_models", |row, _| Value::list(&row.node.gpu_models))
            .header("MODEL")
            .cut(8)
            .optional(),
        C::key("sockets", |row, _| Value::count(row.node.sockets)).right(),
        C::key("cores", |row, _| Value::count(row.node.cores)).right(),
        C::key("threads_per_core", |row, _| {
            Value::count(row.node.threads_per_core)
        })
        .header("THREADS")
        .right(),
        C::key("scratch_bytes", |row, _| {
            Value::bytes(row.node.scratch_bytes)
        })
        .right(),
        C::extra("jobs", |row, _| match &row.jobs {
            Some(ids) => Value::List(ids.iter().map(|id| id.to_string().into()).collect()),
            None => Value::Null,
        })
        .cut(12),
        C::extra("resources", |row, _| {
            Value::List(
                row.node
                    .resources
                    .iter()
                    .map(|(name, value)| format!("{name}={value}").into())
                    .collect(),
            )
        })
        .cut(16),
        C::key("cluster", |row, _| {
            Value::text(row.node.cluster.name_or(&row.node.cluster_name))
        })
        .shown(|row, _| Cell::new(row.node.cluster.label)),
    ]],
    table: &[
        "scheduler",
        "name",
        "count",
        "state",
        "cpus_free",
        "memory_free_bytes",
        "gpus_free",
        "gpu_models",
        "queues",
        "load",
        "features",
        "reason_at",
        "reason_by",
        "reason",
    ],
};

/// The table of why nodes take no jobs.
pub static REASONS: View<Row> = View {
    columns: VIEW.columns,
    table: &["scheduler", "name", "reason_at", "reason_by", "reason"],
};

/// The columns that show a range when the nodes of a row differ. Each is paired with the column
/// that must be equal in its place. For the load that is `count`, which is 1 for every node.
const RANGES: [(&str, &str); 4] = [
    ("cpus_free", "cpus"),
    ("memory_free_bytes", "memory_bytes"),
    ("gpus_free", "gpus"),
    ("load", "count"),
];

fn state(state: NodeState) -> Cell {
    Cell::new(state.name()).styled(match state {
        NodeState::Idle => style::GOOD,
        NodeState::Mixed => style::ACCENT,
        NodeState::Allocated => style::WAITING,
        NodeState::Draining | NodeState::Drained | NodeState::Maintenance => style::PAUSED,
        NodeState::Down => style::BAD,
        NodeState::Unknown => style::QUIET,
    })
}

fn size(bytes: u64) -> String {
    if bytes == 0 {
        "0".into()
    } else {
        units::size(bytes)
    }
}

fn range<T>(least: Option<T>, most: Option<T>, show: impl Fn(T) -> String) -> String {
    match (least.map(&show), most.map(&show)) {
        (Some(least), Some(most)) if least != most => format!("{least}-{most}"),
        (_, most) => most.unwrap_or_default(),
    }
}

/// `2-6/8`: what is free, out of how much.
pub(super) fn share<T: Default + PartialEq>(
    least: Option<T>,
    most: Option<T>,
    all: Option<T>,
    show: fn(T) -> String,
) -> Cell {
    if all == Some(T::default()) || (all.is_none() && most.is_none()) {
        return Cell::new("");
    }
    let known = |text: String| if text.is_empty() { "?".into() } else { text };
    Cell::new(&format!(
        "{}/{}",
        known(range(least, most, show)),
        known(all.map(show).unwrap_or_default())
    ))
}

/// Widens a range to hold another amount.
fn widen<T: PartialOrd + Copy>(least: &mut Option<T>, most: &mut Option<T>, amount: Option<T>) {
    if amount.is_some() && (least.is_none() || amount < *least) {
        *least = amount;
    }
    if amount > *most {
        *most = amount;
    }
}

/// Joins nodes into one row if they are equal in every column that the layout shows or sorts by,
/// apart from the name and the shown columns in `RANGES`.
pub fn fold(rows: &[Row], layout: &Layout<Row>, viewer: &Viewer) -> Vec<Row> {
    let shown = layout.columns.iter().map(|column| {
        RANGES
            .iter()
            .find(|(range, _)| *range == column.name)
            .map_or(column.name, |(_, total)| total)
    });
    let sorted = layout.order.iter().map(|(column, _)| column.name);
    let compared: Vec<_> = shown
        .chain(sorted)
        .filter(|name| *name != "name")
        .filter_map(|name| VIEW.column(name).ok())
        .collect();
    let mut places = HashMap::new();
    let mut folded: Vec<(Row, Vec<&str>)> = Vec::new();
    // A key has the compared cells of a row, with a line for each. Neighbours often share one.
    let runs = parallel::map_chunks(rows, |rows| {
        let key = |row: &Row| {
            let mut key = String::with_capacity(64);
            for column in &compared {
                key.push_str(column.cell(row, viewer).text());
                key.push('\n');
            }
            key
        };
        rows.iter()
            .map(|row| (row.node.cluster, key(row)))
            .dedup_with_count()
            .collect::<Vec<_>>()
    });
    let place_of_each_row = runs.into_iter().flatten().flat_map(|(count, key)| {
        let next = places.len();
        std::iter::repeat_n(*places.entry(key).or_insert(next), count)
    });
    for (row, place) in rows.iter().zip(place_of_each_row) {
        if place == folded.len() {
            let first = Row {
                jobs: row.jobs.clone(),
                ..row.node.clone().into()
            };
            folded.push((first, Vec::new()));
        }
        let (Row { node, least, .. }, names) = &mut folded[place];
        widen(&mut least.cpus, &mut node.cpus_free, row.node.cpus_free);
        widen(
            &mut least.memory,
            &mut node.memory_free_bytes,
            row.node.memory_free_bytes,
        );
        widen(&mut least.gpus, &mut node.gpus_free, row.node.gpus_free);
        widen(&mut least.load, &mut node.load, row.node.load);
        names.push(&row.node.name);
    }
    let named = |(mut row, names): (Row, Vec<&str>)| {
        row.count = names.len() as u32;
        row.node.name = hostlist::fold(names).into();
        row
    };
    folded.into_iter().map(named).collect()
}
