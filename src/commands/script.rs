//! `jobs script`

use super::{Context, args::ids, forward, submit::print_script};
use crate::{
    error::{Error, Exit, Result},
    model::{Fields, Selection},
    request,
    shell::{AlsoEnded, Complete},
};

/// Print the script that a job runs or ran
///
/// For a job that you submitted with this program, this is the text that was submitted, even if the file has changed
/// since. For other jobs it is the scheduler's copy, or the file if that has not changed.
#[derive(clap::Args)]
#[command(add = AlsoEnded)]
#[command(after_help = "Examples:
  jobs script 12
  jobs script 12 | diff - align.sh")]
pub struct Args {
    /// The job
    #[arg(value_name = "ID", add = Complete::Ids)]
    id: String,
}

pub fn run(cx: &Context, args: Args) -> Result<Exit> {
    let [id] = &ids::read(cx, &[args.id])?[..] else {
        return Err(Error::usage("script prints the script of one job").hint("name one job"));
    };
    if let Some(remote) = forward::owner(cx, std::slice::from_ref(id))? {
        return forward::read(cx, remote);
    }
    let mut found = cx
        .clusters
        .select(&Selection::of_ids(vec![id.clone()]), Fields::FULL)?;
    cx.clusters
        .refuse_ambiguous(id, found.jobs.iter().map(|job| job.cluster))?;
    // The scheduler is most likely to have the script of a task that is active.
    found
        .jobs
        .sort_by_key(|job| (job.ended, !job.state.is_placed()));
    found.jobs.truncate(1);
    found
        .failures
        .extend(cx.clusters.load(&mut found.jobs, Fields::DETAILS));
    if let Some(job) = found.jobs.first()
        && let Some(cluster) = cx.clusters.labelled(job.cluster.label)
    {
        print_script(cx, &request::script_of(&cx.clusters, cluster, job)?)?;
        return Ok(Exit::Done);
    }
    Ok(cx.ui.errors(&found.errors()))
}
