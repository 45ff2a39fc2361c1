//! `jobs resume`

use super::{Context, args::Acting};
use crate::{
    error::{Exit, Result},
    model::Action,
    shell::Takes,
};

/// Let suspended jobs continue
///
/// On PBS and before Slurm 26.05, only an administrator may resume a job that an administrator suspended.
#[derive(clap::Args)]
#[command(add = Takes::Resumable)]
#[command(after_help = "Examples:
  jobs resume 12
  jobs resume -s suspended")]
pub struct Args {
    #[command(flatten)]
    acting: Acting,
}

pub fn run(cx: &Context, args: Args) -> Result<Exit> {
    args.acting.perform(cx, Action::Resume)
}
