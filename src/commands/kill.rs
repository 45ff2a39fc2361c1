//! `jobs kill`

use super::{Context, args::Acting};
use crate::{
    error::{Exit, Result},
    model::{Action, signal::Signal},
    shell::Complete,
};

/// Cancel jobs, tasks or steps, or send them a signal
///
/// Give job ids, or select jobs with filters. The command then checks with the scheduler and prints one result for
/// each id. Grid Engine cannot send signals.
#[derive(clap::Args)]
#[command(
    visible_alias = "cancel",
    after_help = "Examples:
  jobs kill 12 13
  jobs kill 12_5-20                           these tasks of an array
  jobs kill 12.0                              one step of a Slurm job
  jobs kill -s pending -q gpu                 list the jobs, then ask
  jobs ls 12 -s pending --ids | jobs kill -
  jobs kill 12 --signal USR1 --batch"
)]
pub struct Args {
    /// Send this signal (a name or a number) to the job's steps instead of cancelling the job
    #[arg(long, value_parser = Signal::parse, add = Complete::Signals)]
    signal: Option<Signal>,
    /// Send the signal to the job's script, not to its steps
    #[arg(long, requires = "signal")]
    batch: bool,
    /// Do not wait for a node that does not answer, or for files to be staged out
    #[arg(long, conflicts_with = "signal")]
    force: bool,
    #[command(flatten)]
    acting: Acting,
}

pub fn run(cx: &Context, args: Args) -> Result<Exit> {
    let action = match args.signal {
        Some(signal) => Action::Signal {
            signal,
            batch: args.batch,
        },
        None => Action::Cancel { force: args.force },
    };
    args.acting.perform(cx, action)
}
