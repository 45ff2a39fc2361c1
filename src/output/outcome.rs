//! The columns of an action's outcome.

use super::{Cell, Column, Value, View, style};
use crate::model::{Outcome, Verdict};

type C = Column<Outcome>;

pub static VIEW: View<Outcome> = View {
    columns: &[&[
        C::key("scheduler", |outcome, _| Value::text(outcome.scheduler.unwrap_or_default())),
        C::key("id", |outcome, _| Value::text(&outcome.id)),
        C::key("action", |outcome, _| Value::text(outcome.action)),
        C::key("outcome", |outcome, _| Value::text(outcome.verdict.name())),
        C::key("message", |outcome, _| Value::text(&outcome.message)).shown(|outcome, _| message(outcome)),
    ]],
    table: &["id", "message"],
};

pub fn message(Outcome { verdict, message, .. }: &Outcome) -> Cell {
    match verdict {
        Verdict::Done => Cell::new(message).styled(style::GOOD),
        Verdict::Unchanged | Verdict::Planned => Cell::new(message),
        Verdict::NotFound => Cell::new(message).styled(style::BAD),
        Verdict::Refused | Verdict::Unknown => Cell::new(&format!("{verdict}: {message}")).styled(style::BAD),
    }
}
