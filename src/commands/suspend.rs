//! `jobs suspend`

use super::{Context, args::Acting};
use crate::{
    error::{Exit, Result},
    model::Action,
    shell::Takes,
};

/// Pause running jobs
///
/// A suspended job keeps its memory, and continues when you resume it. On PBS and before Slurm 26.05, only an administrator
/// may suspend a job.
#[derive(clap::Args)]
#[command(add = Takes::Suspendable)]
#[command(after_help = "Examples:
  jobs suspend 12
  jobs suspend 12_3")]
pub struct Args {
    #[command(flatten)]
    acting: Acting,
}

pub fn run(cx: &Context, args: Args) -> Result<Exit> {
    args.acting.perform(cx, Action::Suspend)
}
