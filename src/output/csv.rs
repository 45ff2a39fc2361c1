//! CSV as in RFC 4180, with the same names and units as JSON.

use std::{
    fmt::Write as _,
    io::{self, Write},
};

use super::{Layout, Value, json::rounded};
use crate::{model::Viewer, ui::text};

pub fn write<R>(
    out: &mut impl Write,
    layout: &Layout<R>,
    rows: &[&R],
    viewer: &Viewer,
) -> io::Result<()> {
    let mut csv = csv::WriterBuilder::new()
        .terminator(csv::Terminator::CRLF)
        .from_writer(out);
    let as_io = |error: csv::Error| match error.into_kind() {
        csv::ErrorKind::Io(error) => error,
        other => io::Error::other(format!("{other:?}")),
    };
    if layout.header {
        csv.write_record(layout.columns.iter().map(|column| column.name))
            .map_err(as_io)?;
    }
    let mut field = String::new();
    for row in rows {
        for column in &layout.columns {
            field.clear();
            let _ = fill(&mut field, (column.value)(row, viewer), viewer);
            csv.write_field(&field).map_err(as_io)?;
        }
        csv.write_record(None::<&str>).map_err(as_io)?;
    }
    csv.flush()
}

fn fill(field: &mut String, value: Value, viewer: &Viewer) -> std::fmt::Result {
    match value {
        Value::Null | Value::Nested(_) => Ok(()),
        Value::Bool(yes) => write!(field, "{yes}"),
        Value::Count(count) | Value::Bytes(count) => write!(field, "{count}"),
        Value::Number(whole) | Value::Seconds(whole) if whole.fract() == 0.0 => {
            write!(field, "{}", whole as i64)
        }
        Value::Number(number) | Value::Seconds(number) | Value::Fraction(number) => {
            write!(field, "{}", rounded(number))
        }
        Value::Time(time) => write!(field, "{}", viewer.clock.rfc3339(time)),
        Value::Id(id) => write!(field, "{id:#}"),
        Value::State(state) => field.write_str(state.name()),
        Value::List(items) => fill(field, Value::Text(items.join(",").into()), viewer),
        Value::Text(text) | Value::Hosts(text) => {
            // The quote keeps a spreadsheet from running the text as a formula.
            if text.starts_with('\t') || text.trim_start().starts_with(['=', '+', '-', '@']) {
                field.push('\'');
            }
            field.write_str(&text::escape_except(&text, &['\n', '\t']))
        }
    }
}
