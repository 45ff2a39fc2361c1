//! The columns for the path of a log.

use super::{Column, Value, View};
use crate::model::{
    Job,
    log::{Log, Stream},
};

pub struct Located {
    pub job: Job,
    pub stream: Stream,
    pub log: Log,
}

type C = Column<Located>;

pub static VIEW: View<Located> = View {
    columns: &[&[
        C::key("scheduler", |found, _| Value::text(found.job.cluster.kind)),
        C::key("id", |found, _| Value::Id(&found.job.id)),
        C::key("stream", |found, _| Value::text(found.stream.name())),
        C::key("path", |found, _| {
            Value::text(found.log.path.to_string_lossy())
        }),
        C::key("guessed", |found, _| Value::Bool(found.log.guessed)),
        C::key("cluster", |found, _| Value::text(&*found.job.cluster_name)),
    ]],
    table: &[],
};
