//! `jobs watch`

use std::{
    io::{
        IsTerminal, {self},
    },
    time::Duration,
};

use super::{
    Context,
    args::{Listing, Selecting, word},
};
use crate::{
    error::{Error, Exit, Result},
    model::units,
    output,
    output::Format,
    program,
    shell::{Columns, Complete},
    watch,
};

const SHORTEST_INTERVAL: u64 = 2;
const LONGEST_INTERVAL: u64 = 86_400;

/// Watch jobs on a full screen, with the chosen one's diagnosis, usage and live log
///
/// It selects jobs as ls does. Jobs that end stay in sight with their outcome. Keys filter, sort, cancel, hold and
/// release; ? lists them all, and q leaves.
#[derive(clap::Args)]
#[command(add = Columns(|| output::job::VIEW.names()))]
#[command(after_help = "Examples:
  jobs watch
  jobs watch -a                               with those that ended in the last day
  jobs watch 12 13
  jobs watch --all-users -q gpu --interval 30s
  jobs --demo watch                           try it with no cluster")]
pub struct Args {
    #[command(flatten)]
    selecting: Selecting,
    /// How long to wait between two looks at the list; at least 2s
    #[arg(short, long, value_name = "DURATION", default_value = "10s", value_parser = interval, help_heading = "Output")]
    interval: Duration,
    /// Show these columns, named as in the JSON of ls
    #[arg(short, long, value_name = "NAMES", value_delimiter = ',', value_parser = word, help_heading = "Output", add = Complete::Columns)]
    columns: Vec<String>,
    /// Sort by these columns; -NAME reverses
    #[arg(long, value_name = "NAMES", value_delimiter = ',', value_parser = word, allow_hyphen_values = true)]
    #[arg(help_heading = "Output", add = Complete::SortKeys)]
    sort: Vec<String>,
}

fn interval(text: &str) -> Result<Duration> {
    match units::parse_duration(text)? {
        ..SHORTEST_INTERVAL => Err(Error::usage(format!(
            "asking every {text} would burden the scheduler"
        ))
        .hint(format!("allow at least {SHORTEST_INTERVAL}s"))),
        seconds => Ok(Duration::from_secs(seconds.min(LONGEST_INTERVAL))),
    }
}

pub fn run(
    cx: &'static Context,
    Args {
        selecting,
        interval,
        columns,
        sort,
    }: Args,
) -> Result<Exit> {
    let name = program::name();
    if cx.format != Format::Table {
        return Err(
            Error::usage("watch draws a screen, not JSON or CSV").hint(format!("use '{name} ls'"))
        );
    }
    let view = if selecting.filters.names_several_users() {
        &output::job::WITH_USER
    } else {
        &output::job::VIEW
    };
    let layout = Listing {
        columns,
        sort,
        no_header: false,
    }
    .job_layout(cx, view)?;
    if !io::stdout().is_terminal() || std::env::var_os("TERM").is_some_and(|kind| kind == "dumb") {
        return Err(
            Error::usage("watch needs a terminal").hint(format!("use '{name} ls' for a list"))
        );
    }
    if cx.ui.is_verbose && io::stderr().is_terminal() {
        return Err(Error::usage("--verbose would write over the screen")
            .hint("send it to a file with 2>FILE"));
    }
    cx.clusters.require_one()?;
    let selection = selecting.selection(cx)?;
    let selection =
        selection.ok_or_else(|| Error::usage("no ids came from stdin").hint("leave out the -"))?;
    watch::run(&cx.clusters, selection, layout, interval).map(|()| Exit::Done)
}
