//! `jobs watch`

use std::{
    io::{self, IsTerminal},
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

/// Watch jobs on a full screen, with the diagnosis, usage and live log of the selected job
///
/// Select jobs with the same filters as for ls. Press ? to see all keys, and q to quit. There are keys to filter,
/// sort, cancel, hold and release. A job that ends stays in the list and shows how it ended.
#[derive(clap::Args)]
#[command(add = Columns(|| output::job::VIEW.names()))]
#[command(after_help = "Examples:
  jobs watch
  jobs watch -a                               add the jobs that ended in the last day
  jobs watch 12 13
  jobs watch --all-users -q gpu --interval 30s
  jobs --demo watch                           try it without a cluster")]
pub struct Args {
    #[command(flatten)]
    selecting: Selecting,
    /// The time between two updates of the list; at least 2s
    #[arg(short, long, value_name = "DURATION", default_value = "10s", value_parser = interval, help_heading = "Output")]
    interval: Duration,
    /// Show these columns; the names are the JSON keys of ls
    #[arg(short, long, value_name = "NAMES", value_delimiter = ',', value_parser = word, help_heading = "Output", add = Complete::Columns)]
    columns: Vec<String>,
    /// Sort by these columns; write -NAME for descending order
    #[arg(long, value_name = "NAMES", value_delimiter = ',', value_parser = word, allow_hyphen_values = true)]
    #[arg(help_heading = "Output", add = Complete::SortKeys)]
    sort: Vec<String>,
    /// Ring the terminal's bell when a job or a whole array ends
    #[arg(long, help_heading = "Output")]
    bell: bool,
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
        bell,
    }: Args,
) -> Result<Exit> {
    let name = program::name();
    if cx.format != Format::Table {
        return Err(
            Error::usage("watch draws a screen, not JSON or CSV").hint(format!("use '{name} ls'"))
        );
    }
    let layout = Listing {
        columns,
        sort,
        no_header: false,
    }
    .job_layout(cx, selecting.filters.job_view())?;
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
    let selection = selecting
        .selection(cx)?
        .ok_or_else(|| Error::usage("no ids came from stdin").hint("leave out the -"))?;
    watch::run(&cx.clusters, selection, layout, interval, bell).map(|()| Exit::Done)
}
