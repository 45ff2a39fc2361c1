//! `jobs hold`

use super::{Context, args::Acting};
use crate::{
    error::{Exit, Result},
    model::Action,
    shell::Takes,
};

/// Keep waiting jobs from starting
///
/// A hold does not stop a job that runs. Of an array, the waiting tasks are held.
#[derive(clap::Args)]
#[command(add = Takes::Holdable)]
#[command(after_help = "Examples:
  jobs hold 12
  jobs hold 12_10-50
  jobs hold -s pending -n 'sweep*'")]
pub struct Args {
    #[command(flatten)]
    acting: Acting,
}

pub fn run(cx: &Context, args: Args) -> Result<Exit> {
    args.acting.perform(cx, Action::Hold)
}
