//! The columns of an action's outcome.

use super::{Cell, Column, Value, View, style};
use crate::model::{IdSpec, Outcome, OutcomeKind};

type C = Column<Outcome>;

pub static VIEW: View<Outcome> = View {
    columns: &[&[
        C::key("scheduler", |outcome, _| {
            Value::text(outcome.cluster.unwrap_or_default().kind)
        }),
        C::key("id", |outcome, _| Value::text(for_scripts(&outcome.id)))
            .shown(|outcome, _| Cell::new(&outcome.id)),
        C::key("action", |outcome, _| Value::text(outcome.action)),
        C::key("outcome", |outcome, _| Value::text(outcome.kind.name())),
        C::key("message", |outcome, _| Value::text(&outcome.message))
            .shown(|outcome, _| message(outcome)),
        C::key("cluster", |outcome, _| {
            Value::text(outcome.cluster.unwrap_or_default().name_or(""))
        }),
    ]],
    table: &["id", "message"],
};

/// An outcome has its id as text for people. JSON and CSV write tasks as they do in a job's id.
fn for_scripts(id: &str) -> String {
    match IdSpec::parse_list(id).as_deref() {
        Ok([only]) => format!("{only:#}"),
        _ => id.into(),
    }
}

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
