//! `jobs hold`

use super::{Context, args::Acting};
use crate::{
    error::{Exit, Result},
    model::Action,
    shell::Takes,
};

/// Keep pending jobs from starting
///
/// A held job stays in the queue until you release it. A hold does not stop a running job. In an array, only the
/// pending tasks are held.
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
