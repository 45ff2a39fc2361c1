//! A typed value in a column: how it sorts, and how it looks in a table.

use std::{borrow::Cow, cmp::Ordering};

use compact_str::{ToCompactString, format_compact};
use owo_colors::Style;

use super::style;
use crate::{
    model::{JobId, State, Text, Time, Viewer, units},
    ui::text,
};

#[derive(Clone, Debug, PartialEq)]
pub enum Value<'a> {
    Null,
    Bool(bool),
    Count(u64),
    Number(f64),
    /// A table shows it as a percentage.
    Fraction(f64),
    Bytes(u64),
    Seconds(f64),
    Time(Time),
    Text(Cow<'a, str>),
    Id(&'a JobId),
    State(State),
    /// A host list, which JSON expands to an array of names.
    Hosts(Cow<'a, str>),
    /// An array in JSON, and a comma list elsewhere.
    List(Vec<Cow<'a, str>>),
    /// Only JSON holds it.
    Nested(serde_json::Value),
}

impl<'a> Value<'a> {
    /// The text, or `Null` if it is empty.
    pub fn text(text: impl Into<Cow<'a, str>>) -> Value<'a> {
        let text = text.into();
        if text.is_empty() {
            Value::Null
        } else {
            Value::Text(text)
        }
    }

    pub fn count(count: Option<impl Into<u64>>) -> Value<'a> {
        count.map_or(Value::Null, |count| Value::Count(count.into()))
    }

    pub fn bytes(bytes: Option<u64>) -> Value<'a> {
        bytes.map_or(Value::Null, Value::Bytes)
    }

    pub fn seconds(seconds: Option<u64>) -> Value<'a> {
        seconds.map_or(Value::Null, |seconds| Value::Seconds(seconds as f64))
    }

    pub fn time(time: Option<Time>) -> Value<'a> {
        time.map_or(Value::Null, Value::Time)
    }

    pub fn list(items: &'a [impl AsRef<str>]) -> Value<'a> {
        Value::List(items.iter().map(|item| item.as_ref().into()).collect())
    }

    /// The order of two values of one column.
    pub(super) fn compare(&self, other: &Value) -> Ordering {
        use Value::*;
        match (self, other) {
            (Bool(a), Bool(b)) => a.cmp(b),
            (Count(a), Count(b)) | (Bytes(a), Bytes(b)) => a.cmp(b),
            (Number(a), Number(b)) | (Fraction(a), Fraction(b)) | (Seconds(a), Seconds(b)) => {
                a.total_cmp(b)
            }
            (Time(a), Time(b)) => a.cmp(b),
            (Text(a), Text(b)) | (Hosts(a), Hosts(b)) => a.cmp(b),
            (Id(a), Id(b)) => a.cmp(b),
            (State(a), State(b)) => a.cmp(b),
            (List(a), List(b)) => a.cmp(b),
            _ => Ordering::Equal,
        }
    }

    pub fn cell(&self, viewer: &Viewer) -> Cell {
        let plain = |text: Text| Cell {
            text,
            style: style::PLAIN,
        };
        match self {
            Value::Null | Value::Nested(_) => Cell::new(""),
            Value::Bool(yes) => Cell::new(if *yes { "yes" } else { "no" }),
            Value::Count(count) => plain(count.to_compact_string()),
            Value::Number(number) => plain(format_compact!("{number}")),
            Value::Fraction(fraction) => plain(format_compact!("{:.0}%", fraction * 100.0)),
            Value::Bytes(bytes) => Cell::new(&units::size(*bytes)),
            Value::Seconds(seconds) if *seconds < 10.0 => {
                plain(format_compact!("{}s", (seconds * 10.0).round() / 10.0))
            }
            Value::Seconds(seconds) => Cell::new(&units::duration(*seconds as u64)),
            Value::Time(time) => Cell::new(&viewer.clock.show(*time)),
            Value::Text(text) | Value::Hosts(text) => Cell::new(text),
            Value::Id(id) => plain(id.to_compact_string()),
            Value::State(state) => Cell::new(state.name()).styled(style::of_state(*state)),
            Value::List(items) => Cell::new(&items.join(",")),
        }
    }
}

/// One cell of a table: a line of text with its control characters escaped.
#[derive(Clone, Debug)]
pub struct Cell {
    text: Text,
    pub style: Style,
}

impl Cell {
    pub fn new(text: &str) -> Cell {
        Cell {
            text: text::escape(text).into(),
            style: style::PLAIN,
        }
    }

    pub fn styled(self, style: Style) -> Cell {
        Cell { style, ..self }
    }

    pub fn is_empty(&self) -> bool {
        self.text.is_empty()
    }

    /// The text, or a dash if the cell is empty.
    pub fn text(&self) -> &str {
        if self.is_empty() { "-" } else { &self.text }
    }
}
