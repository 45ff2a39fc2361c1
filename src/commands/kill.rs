//! `jobs kill`

use super::{Context, args::Acting};
use crate::{
    error::{Exit, Result},
    model::{Action, signal::Signal},
    shell::Complete,
};

/// Cancel jobs, tasks or steps, or send them a signal
///
/// Each id gets one outcome, checked against the scheduler afterwards. Grid Engine cannot send signals.
#[derive(clap::Args)]
#[command(
    visible_alias = "cancel",
    after_help = "Examples:
  jobs kill 12 13
  jobs kill 12_5-20                           these tasks of an array
  jobs kill 12.0                              one step of a Slurm job
  jobs kill -s pending -q gpu                 lists them and asks
  jobs ls 12 -s pending --ids | jobs kill -
  jobs kill 12 --signal USR1 --batch"
)]
pub struct Args {
    /// Send this signal, by name or number, to the job's steps in place of cancelling it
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

pub fn run(
    cx: &Context,
    Args {
        signal,
        batch,
        force,
        acting,
    }: Args,
) -> Result<Exit> {
    acting.perform(
        cx,
        signal.map_or(Action::Cancel { force }, |signal| Action::Signal {
            signal,
            batch,
        }),
    )
}
