//! `jobs release`

use super::{Context, args::Acting};
use crate::{
    error::{Exit, Result},
    model::Action,
    shell::Takes,
};

/// Let held jobs start
///
/// An admin's hold and a dependency remain, and the outcome says so.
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
