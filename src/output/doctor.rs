//! The checks of `doctor`, as columns and as a report that never cuts a line.

use std::io;

use super::{Column, Screen, Value, View, lines, style};
use crate::{
    error::Result,
    model::doctor::{Check, Health},
    ui::text::escape,
};

type C = Column<Check>;

pub static VIEW: View<Check> = View {
    columns: &[&[
        C::key("scheduler", |check, _| {
            Value::text(check.cluster.unwrap_or_default().kind)
        }),
        C::key("name", |check, _| Value::text(check.name)),
        C::key("ok", |check, _| Value::Bool(check.health == Health::Fine)),
        C::key("detail", |check, _| Value::text(&check.detail)),
        C::key("fix", |check, _| Value::text(&check.fix)),
        C::key("cluster", |check, _| {
            Value::text(check.cluster.unwrap_or_default().name_or(""))
        }),
    ]],
    table: &["scheduler", "name", "ok", "detail", "fix"],
};

pub fn report(checks: &[&Check]) -> Result<()> {
    let screen = Screen::of(&io::stdout());
    let label = |check: &Check| match check.cluster {
        Some(cluster) => format!("{} {}", cluster.label, check.name),
        None => check.name.to_string(),
    };
    let width = checks
        .iter()
        .map(|check| label(check).len())
        .max()
        .unwrap_or(0);
    lines(checks.iter().map(|check| {
        let mark = match check.health {
            Health::Fine => screen.paint("ok  ", style::GOOD),
            Health::Limited => screen.paint("note", style::WAITING),
            Health::Broken => screen.paint("FAIL", style::BAD),
        };
        let line = format!("{mark}  {:width$}  {}", label(check), escape(&check.detail));
        match check.fix.as_str() {
            "" => line,
            fix => format!(
                "{line}\n      {:width$}  {} {}",
                "",
                screen.paint("fix:", style::ACCENT),
                escape(fix)
            ),
        }
    }))
}
