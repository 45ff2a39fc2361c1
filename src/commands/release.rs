//! `jobs release`

use super::{Context, args::Acting};
use crate::{
    error::{Exit, Result},
    model::Action,
    shell::Takes,
};

/// Let held jobs start
///
/// This removes your own hold. A hold set by an administrator stays, and so does a dependency; the result tells you
/// when that is the case.
#[derive(clap::Args)]
#[command(add = Takes::Releasable)]
#[command(after_help = "Examples:
  jobs release 12
  jobs release -s held --yes")]
pub struct Args {
    #[command(flatten)]
    acting: Acting,
}

pub fn run(cx: &Context, args: Args) -> Result<Exit> {
    args.acting.perform(cx, Action::Release)
}
