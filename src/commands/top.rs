//! `jobs top`

use itertools::Itertools;

use super::{Context, args, forward};
use crate::{
    error::{Exit, Result},
    inside::{Place, probe},
    output,
    shell::{Complete, Takes},
};

/// Each node costs one native call.
const MAX_NODES: usize = 16;

/// Show the processes and GPUs of a running job, by node
///
/// CPU is measured over one second, and 100% is one CPU. Memory is resident memory. GPUs are shown where the node has nvidia-smi.
///
/// It goes into the job as 'exec' does, on at most 16 nodes.
#[derive(clap::Args)]
#[command(add = Takes::Started)]
#[command(after_help = "Examples:
  jobs top 12
  jobs top 12_3                               one task of an array
  jobs top 12 --node node02
  jobs top 12 --json | jq '.[] | select(.kind == \"gpu\")'")]
pub struct Args {
    /// The job, or one task of an array
    #[arg(value_name = "ID", add = Complete::Ids)]
    id: String,
    /// Show only this node of the job
    #[arg(short = 'w', long, value_parser = args::word, add = Complete::Nodes)]
    node: Option<String>,
}

pub fn run(cx: &Context, Args { id, node }: Args) -> Result<Exit> {
    let ids = args::ids::read(cx, &[id])?;
    if let Some(remote) = forward::owner(cx, &ids)? {
        return forward::read(cx, remote);
    }
    let mut place = Place::find(&cx.clusters, "top", &ids, node.as_deref())?;
    if let Some(next) = place.nodes.get(MAX_NODES) {
        cx.ui.note(&format!(
            "these are the first {MAX_NODES} of {} nodes; --node {next} shows another",
            place.nodes.len()
        ));
        place.nodes.truncate(MAX_NODES);
    }
    let (reports, errors): (Vec<_>, Vec<_>) = probe::run(&place).into_iter().partition_result();
    if !reports.is_empty() {
        output::top::print(&place.job, &reports, cx.format, &cx.machine.viewer())?;
    }
    for report in reports.iter().filter(|report| report.has_gpu_failure) {
        cx.ui.warning(&format!(
            "nvidia-smi failed on {}, so GPUs may be missing",
            report.node
        ));
    }
    let lacks_gpus = |report: &probe::Report| report.gpus.is_empty() && !report.has_gpu_failure;
    if place.job.gpus > Some(0) && !reports.is_empty() && reports.iter().all(lacks_gpus) {
        cx.ui.note(
            "no GPU is shown: nvidia-smi is missing, or sees none that the job uses or names",
        );
    }
    Ok(cx.ui.errors(&errors))
}
