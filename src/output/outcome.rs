//! The columns of an action's outcome.

use super::{Cell, Column, Value, View, style};
use crate::model::{Outcome, OutcomeKind};

type C = Column<Outcome>;

pub static VIEW: View<Outcome> = View {
    columns: &[&[
        C::key("scheduler", |outcome, _| {
            Value::text(outcome.cluster.unwrap_or_default().kind)
        }),
        C::key("id", |outcome, _| Value::text(&outcome.id)),
        C::key("action", |outcome, _| Value::text(outcome.action)),
        C::key("outcome", |outcome, _| Value::text(outcome.kind.name())),
        C::key("message", |outcome, _| Value::text(&outcome.message))
            .shown(|outcome, _| message(outcome)),
    ]],
    table: &["id", "message"],
};

pub fn message(Outcome { kind, message, .. }: &Outcome) -> Cell {
    match kind {
        OutcomeKind::Done => Cell::new(message).styled(style::GOOD),
        OutcomeKind::Unchanged | OutcomeKind::Planned => Cell::new(message),
        OutcomeKind::NotFound => Cell::new(message).styled(style::BAD),
        OutcomeKind::Refused | OutcomeKind::Unknown => {
            Cell::new(&format!("{kind}: {message}")).styled(style::BAD)
        }
    }
}
