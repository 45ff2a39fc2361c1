//! The columns of a cluster.

use super::{Cell, Column, Value, View, style};
use crate::{error::Error, model::ClusterId};

pub struct Row {
    pub cluster: ClusterId,
    /// Where ssh logs in, for a remote cluster.
    pub host: Option<String>,
    /// The release of this program on that host.
    pub version: Option<String>,
    pub failure: Option<Error>,
}

type C = Column<Row>;

pub static VIEW: View<Row> = View {
    columns: &[&[
        C::key("scheduler", |row, _| Value::text(row.cluster.kind)),
        C::key("cluster", |row, _| Value::text(row.cluster.label)),
        C::key("via", |row, _| {
            Value::text(match row.host {
                Some(_) => "ssh",
                None if row.cluster.is_neighbour => "database",
                None => "local",
            })
        }),
        C::key("host", |row, _| {
            Value::text(row.host.as_deref().unwrap_or_default())
        })
        .cut(16),
        C::key("version", |row, _| {
            Value::text(row.version.as_deref().unwrap_or_default())
        }),
        C::key("answers", |row, _| Value::Bool(row.failure.is_none())).shown(|row, _| {
            match row.failure {
                None => Cell::new("yes"),
                Some(_) => Cell::new("no").styled(style::BAD),
            }
        }),
        C::key("error", |row, _| {
            Value::text(row.failure.as_ref().map_or("", |error| &error.message))
        }),
    ]],
    table: &["cluster", "scheduler", "via", "host", "version", "answers"],
};
