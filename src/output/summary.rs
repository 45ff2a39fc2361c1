//! The columns of a summary.

use super::{Cell, Column, Format, Layout, Value, View, style, usage::fraction};
use crate::{
    error::{Error, Result},
    model::{
        ClusterId, Viewer,
        summary::{self, Field, Row},
    },
    ui::text,
};

const BAR: usize = 10;
const HOUR: f64 = 3_600.0;

type C = Column<Row>;

pub static VIEW: View<Row> = View {
    columns: &[&[
        C::key("scheduler", |row, _| Value::text(row.cluster.kind)),
        C::key("cluster", |row, _| {
            Value::text(row.cluster.name_or(&row.cluster_name))
        })
        .shown(|row, _| Cell::new(row.cluster.label)),
        C::extra("user", |row, _| Value::text(row.key(Field::User))).cut(8),
        C::extra("account", |row, _| Value::text(row.key(Field::Account))).cut(8),
        C::extra("project", |row, _| Value::text(row.key(Field::Project))).cut(8),
        C::extra("queue", |row, _| Value::text(row.key(Field::Queue))).cut(8),
        C::extra("qos", |row, _| Value::text(row.key(Field::Qos))).cut(8),
        C::extra("state", |row, _| Value::text(row.key(Field::State))),
        C::extra("cause", |row, _| Value::text(row.key(Field::Cause))),
        C::extra("name", |row, _| Value::text(row.key(Field::Name))).cut(8),
        C::extra("gpu_model", |row, _| Value::text(row.key(Field::GpuModel)))
            .header("GPU MODEL")
            .cut(9),
        C::extra("day", |row, _| Value::text(row.key(Field::Day))),
        C::extra("month", |row, _| Value::text(row.key(Field::Month))),
        C::key("jobs", |row, _| Value::Count(row.totals.jobs)).right(),
        C::key("allocated_cpu_seconds", |row, _| {
            seconds(row.totals.allocated_cpu_seconds())
        })
        .header("CPU HOURS")
        .shown(|row, _| hours(row.totals.allocated_cpu_seconds()))
        .right(),
        C::extra("bar", |row, _| fraction(row.bar))
            .header("RELATIVE")
            .shown(|row, _| match row.bar {
                Some(share) => Cell::new(&text::bar(share, BAR)).styled(style::ACCENT),
                None => Cell::new(""),
            }),
        C::key("cpu_seconds", |row, _| seconds(row.totals.cpu_seconds()))
            .header("USED")
            .shown(|row, _| hours(row.totals.cpu_seconds()))
            .right(),
        C::key("cpu_efficiency", |row, _| {
            fraction(row.totals.cpu_efficiency())
        })
        .header("CPU USE")
        .right()
        .optional(),
        C::key("gpu_seconds", |row, _| seconds(row.totals.gpu_seconds()))
            .header("GPU HOURS")
            .shown(|row, _| hours(row.totals.gpu_seconds()))
            .right()
            .optional(),
        C::key("memory_efficiency", |row, _| {
            fraction(row.totals.memory_efficiency())
        })
        .header("MEMORY USE")
        .right()
        .optional(),
        C::key("wasted_cpu_seconds", |row, _| {
            seconds(row.totals.wasted_cpu_seconds())
        })
        .header("WASTED")
        .shown(|row, _| waste(row))
        .right()
        .optional(),
        C::key("median_wait_seconds", |row, _| {
            seconds(row.totals.waits.median())
        })
        .header("WAIT")
        .right()
        .optional(),
        C::key("failed_jobs", |row, _| Value::Count(row.totals.failed_jobs))
            .header("FAILED")
            .right()
            .optional(),
        C::key("runs", |row, _| Value::Count(row.totals.runs)).right(),
        C::key("measured_fraction", |row, _| {
            fraction(row.totals.measured_share())
        })
        .header("MEASURED")
        .right(),
    ]],
    table: &[
        "scheduler",
        "jobs",
        "allocated_cpu_seconds",
        "bar",
        "cpu_efficiency",
        "wasted_cpu_seconds",
        "gpu_seconds",
        "failed_jobs",
        "median_wait_seconds",
        "memory_efficiency",
    ],
};

fn seconds<'a>(seconds: Option<f64>) -> Value<'a> {
    seconds.map_or(Value::Null, Value::Seconds)
}

fn hours(seconds: Option<f64>) -> Cell {
    Cell::new(&match seconds.map(|seconds| seconds / HOUR) {
        None => String::new(),
        Some(0.0) => "0".into(),
        Some(..0.01) => "<0.01".into(),
        Some(hours @ ..10.0) => format!("{hours:.2}"),
        Some(hours @ ..100.0) => format!("{hours:.1}"),
        Some(hours) => format!("{hours:.0}"),
    })
}

/// A plus sign says that the runs which were not measured may have wasted more.
fn waste(row: &Row) -> Cell {
    let wasted = row.totals.wasted_cpu_seconds();
    match wasted {
        Some(_) if row.totals.is_poorly_measured() => {
            Cell::new(&format!("{}+", hours(wasted).text()))
        }
        _ => hours(wasted),
    }
}

/// Adds a column for each field to a default layout. Fails if the user named the column of a field
/// that the jobs are not grouped by.
pub fn add_fields(layout: &mut Layout<Row>, by: &[Field]) -> Result<()> {
    for field in Field::ALL {
        if layout.asks_for(field.name()) && !by.contains(field) {
            return Err(Error::usage(format!("the jobs are not grouped by {field}"))
                .hint(format!("add --by {field}")));
        }
    }
    if !layout.chosen {
        let first = layout
            .columns
            .iter()
            .position(|column| column.name == "jobs")
            .unwrap_or(0);
        for (offset, field) in by.iter().enumerate() {
            layout
                .columns
                .insert(first + offset, VIEW.column(field.name())?);
        }
    }
    Ok(())
}

/// Prints the rows. A table of several rows ends with their total, which JSON and CSV leave out so
/// that a script can add up their records.
pub fn print(mut layout: Layout<Row>, rows: &[Row], is_mixed: bool, viewer: &Viewer) -> Result<()> {
    if layout.format != Format::Table {
        return layout.print(rows, viewer);
    }
    let mut total = summary::total(rows);
    if !layout.chosen {
        layout.columns.retain(|column| match column.name {
            "scheduler" => is_mixed,
            "bar" => rows.len() > 1,
            "gpu_seconds" => total.totals.gpu_seconds() != Some(0.0),
            _ => true,
        });
    }
    let mut rows: Vec<Row> = layout.ordered(rows, viewer).into_iter().cloned().collect();
    layout.order.clear();
    // The word goes into the first column that names a group. Without one, the total would look
    // like any other row.
    let field = |name: &str| {
        Field::ALL
            .iter()
            .copied()
            .find(|field| field.name() == name)
    };
    match layout.columns.iter().find_map(|column| field(column.name)) {
        Some(field) => total.keys.push((field, "total".into())),
        None if layout.has("scheduler") || layout.has("cluster") => {
            total.cluster = ClusterId::new("total", "total")
        }
        None => return layout.print(&rows, viewer),
    }
    if rows.len() > 1 && layout.header {
        rows.push(total);
    }
    layout.print(&rows, viewer)
}
