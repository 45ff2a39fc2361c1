//! `jobs requeue`

use super::{Context, args::Acting};
use crate::{
    error::{Exit, Result},
    model::Action,
    shell::Takes,
};

/// Run jobs again from the start, or clear their error state
///
/// The command asks first if a log would be overwritten, or if a task that succeeded would run again. On PBS, only
/// an administrator may requeue a job.
#[derive(clap::Args)]
#[command(add = Takes::Requeueable)]
#[command(after_help = "Examples:
  jobs requeue 12
  jobs requeue 12_3 --yes
  jobs requeue -s error")]
pub struct Args {
    #[command(flatten)]
    acting: Acting,
}

pub fn run(cx: &Context, args: Args) -> Result<Exit> {
    args.acting.perform(cx, Action::Requeue)
}
