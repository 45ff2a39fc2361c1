//! CSV as in RFC 4180, with the same names and units as JSON.

use std::{
    fmt::Write as _,
    io::{self, Write},
};

use super::{Layout, Value, json::rounded};
use crate::{model::Viewer, parallel, ui::text};

pub fn write<R: Sync>(
    out: &mut impl Write,
    layout: &Layout<R>,
    rows: &[&R],
    viewer: &Viewer,
) -> io::Result<()> {
    if layout.header {
        let mut csv = writer();
        csv.write_record(layout.columns.iter().map(|column| column.name))?;
        out.write_all(&finish(csv)?)?;
    }
    let format = |rows: &[&R]| {
        let mut csv = writer();
        let mut field = String::new();
        for row in rows {
            for column in &layout.columns {
                field.clear();
                let _ = fill(&mut field, (column.value)(row, viewer), viewer);
                csv.write_field(&field)?;
            }
            csv.write_record(None::<&str>)?;
        }
        finish(csv)
    };
    parallel::pipeline(rows.chunks(parallel::CHUNK), format, |text| {
        out.write_all(&text?)
    })
}

fn writer() -> csv::Writer<Vec<u8>> {
    csv::WriterBuilder::new()
        .terminator(csv::Terminator::CRLF)
        .from_writer(Vec::new())
}

fn finish(csv: csv::Writer<Vec<u8>>) -> io::Result<Vec<u8>> {
    csv.into_inner().map_err(csv::IntoInnerError::into_error)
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
