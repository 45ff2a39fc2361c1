//! `jobs check-dependencies`

use super::{Context, args::ids};
use crate::{
    error::{Exit, Result},
    request,
};

/// Succeed if the jobs that this job waited for have ended as it requires
///
/// A job that was submitted with --after-success or --after-failure runs this before its script, on Grid Engine and PBS.
#[derive(clap::Args)]
#[command(hide = true)]
pub struct Args {
    id: String,
}

pub fn run(cx: &Context, args: Args) -> Result<Exit> {
    for id in ids::read(cx, &[args.id])? {
        request::check_dependencies(&cx.clusters, id)?;
    }
    Ok(Exit::Done)
}
