//! `jobs status`

use std::slice;

use super::{Context, args::ids};
use crate::{
    clusters::choose::is_reserved,
    error::{Exit, Result},
    model::Viewer,
    output,
    output::{Column, Format, Value, View},
    shell::Complete,
    track::status::{self, Status},
};

/// Print running, success or failed for each job, for workflow engines
///
/// 'success' means that the job is recorded as completed; for an array, that every task is. 'failed' means any other
/// end, or that the job can never start, or that it is still unknown after accounting's delay. Everything else is
/// 'running': also a pending or held job, and any job while the scheduler does not answer. The exit code is 0 for
/// all three words.
///
/// Calls that follow each other within 5 seconds share their queries, so an engine may call this once for each job.
/// Their answers can be 10 seconds old, and a job that has ended may be 'running' until a later call.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  jobs status 12
  jobs status 12 13 14_2                      one line for each id, in this order
  jobs status 12 13 --json                    with the id and the state")]
pub struct Args {
    /// The jobs: 12, 12_3 or 12_3-9. Use - to read ids from stdin, one on each line
    #[arg(value_name = "ID", required = true, add = Complete::Ids)]
    ids: Vec<String>,
}

type C = Column<Status>;

static VIEW: View<Status> = View {
    columns: &[&[
        C::key("scheduler", |status, _| {
            Value::text(status.scheduler.as_deref().unwrap_or_default())
        }),
        C::key("id", |status, _| Value::text(status.id.to_string())),
        C::key("status", |status, _| Value::text(status.word.name())),
        C::key("state", |status, _| {
            Value::text(status.state.map_or("", |state| state.name()))
        }),
        C::key("cluster", |status, _| {
            Value::text(
                status
                    .id
                    .prefix
                    .as_deref()
                    .filter(|name| !is_reserved(name))
                    .unwrap_or_default(),
            )
        }),
    ]],
    table: &["status"],
};

pub fn run(cx: &Context, args: Args) -> Result<Exit> {
    // Each argument is read alone, so that a repeated id keeps its line.
    let mut ids = Vec::new();
    for word in &args.ids {
        ids.extend(ids::read_as_typed(cx, slice::from_ref(word))?);
    }
    for name in ids.iter().filter_map(|id| id.prefix.as_deref()) {
        cx.clusters.include_named(name)?;
    }
    // Finding the cluster of `12;NAME` may cost a call, and it is usually the default one.
    let statuses = match status::of(&cx.clusters, ids.clone()) {
        Err(_) if ids.iter().any(|id| id.cluster_name.is_some()) => {
            cx.clusters.include(&mut ids)?;
            status::of(&cx.clusters, ids)?
        }
        statuses => statuses?,
    };
    if cx.format == Format::Table {
        output::lines(statuses.iter().map(|status| status.word))?;
    } else {
        // No column depends on the user, and finding the user's name would start a process.
        let viewer = Viewer {
            user: String::new(),
            clock: cx.machine.clock(),
        };
        VIEW.layout(cx.format).print(&statuses, &viewer)?;
    }
    Ok(Exit::Done)
}
