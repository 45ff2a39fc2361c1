//! JSON: one array, with one record a line.

use std::io::{self, Write};

use serde::{Serialize, Serializer};
use serde_json::ser::Formatter;

use super::{Column, Value};
use crate::{
    model::{Viewer, hostlist},
    parallel,
    ui::text,
};

/// About the length of a key with its value.
const USUAL_VALUE_BYTES: usize = 24;

pub fn write<R: Sync>(
    out: &mut impl Write,
    columns: &[&Column<R>],
    rows: &[&R],
    viewer: &Viewer,
) -> io::Result<()> {
    let keys: Vec<String> = columns
        .iter()
        .map(|column| format!(",\"{}\":", column.name))
        .collect();
    let format = |rows: &[&R]| -> io::Result<Vec<u8>> {
        let mut text = Vec::with_capacity(rows.len() * columns.len() * USUAL_VALUE_BYTES);
        for row in rows {
            text.extend(b",\n{");
            for (index, (column, key)) in columns.iter().zip(&keys).enumerate() {
                // Each key starts with a comma, which the first one skips.
                text.extend(&key.as_bytes()[usize::from(index == 0)..]);
                match (column.value)(row, viewer) {
                    Value::Null => text.extend(b"null"),
                    value => Json(value, viewer).serialize(
                        &mut serde_json::Serializer::with_formatter(&mut text, Inert),
                    )?,
                }
            }
            text.push(b'}');
        }
        Ok(text)
    };
    // The first record has a bracket before it, and not a comma.
    let mut opening = b'[';
    parallel::pipeline(rows.chunks(parallel::CHUNK), format, |text| {
        let mut text = text?;
        text[0] = opening;
        opening = b',';
        out.write_all(&text)
    })?;
    out.write_all(if rows.is_empty() { b"[]\n" } else { b"\n]\n" })
}

pub fn object<R>(columns: &[&Column<R>], record: &R, viewer: &Viewer) -> serde_json::Value {
    let value = |column: &Column<R>| {
        serde_json::to_value(Json((column.value)(record, viewer), viewer)).unwrap_or_default()
    };
    columns
        .iter()
        .map(|column| (column.name, value(column)))
        .collect()
}

/// Rounds to six decimals, so that 0.1 + 0.2 prints as 0.3.
pub fn rounded(number: f64) -> f64 {
    (number * 1e6).round() / 1e6
}

struct Json<'a>(Value<'a>, &'a Viewer);

impl Serialize for Json<'_> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match &self.0 {
            Value::Null => to.serialize_none(),
            Value::Bool(yes) => to.serialize_bool(*yes),
            Value::Count(count) | Value::Bytes(count) => to.serialize_u64(*count),
            Value::Number(whole) | Value::Seconds(whole) if whole.fract() == 0.0 => {
                to.serialize_i64(*whole as i64)
            }
            Value::Number(number) | Value::Seconds(number) | Value::Fraction(number) => {
                to.serialize_f64(rounded(*number))
            }
            Value::Time(time) => to.collect_str(&self.1.clock.rfc3339(*time)),
            Value::Text(text) => to.serialize_str(text),
            Value::Id(id) => to.collect_str(&format_args!("{id:#}")),
            Value::State(state) => to.serialize_str(state.name()),
            Value::Hosts(list) => hostlist::expand(list)
                .unwrap_or_else(|| vec![list.to_string()])
                .serialize(to),
            Value::List(items) => items.serialize(to),
            Value::Nested(json) => json.serialize(to),
        }
    }
}

/// A formatter that also escapes the control characters which JSON allows but a terminal acts on.
struct Inert;

impl Formatter for Inert {
    fn write_string_fragment<W: ?Sized + Write>(
        &mut self,
        out: &mut W,
        fragment: &str,
    ) -> io::Result<()> {
        if fragment.bytes().all(|byte| byte < 0x7f) {
            return out.write_all(fragment.as_bytes());
        }
        for c in fragment.chars() {
            if text::is_active(c) {
                write!(out, "\\u{:04x}", u32::from(c))?;
            } else {
                write!(out, "{c}")?;
            }
        }
        Ok(())
    }
}
