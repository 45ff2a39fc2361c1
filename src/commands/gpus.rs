//! `jobs gpus`

use super::{
    Context,
    args::{Listing, word},
    overview,
};
use crate::{
    backend::{Partial, Query},
    clusters::Cluster,
    error::{Error, ErrorKind, Exit, Result},
    model::gpus::{self, Pool},
    output::gpus::VIEW,
    parallel::both,
    shell::{Columns, Complete},
};

/// List GPUs by model: how many are free, who has them, and how many are waited for
///
/// A fuller bar means that more is free. UNAVAILABLE counts idle GPUs on nodes that are out of service or closed to a
/// new job. WAITING counts the GPUs that pending jobs request. A job that names no model counts in each model that its
/// queues have.
#[derive(clap::Args)]
#[command(add = Columns(|| VIEW.names()))]
#[command(after_help = "Examples:
  jobs gpus
  jobs gpus a100
  jobs gpus --sort -free
  jobs gpus --json | jq '.[].used_by'")]
pub struct Args {
    /// The models to list [default: all]
    #[arg(value_name = "MODEL", value_delimiter = ',', value_parser = word, add = Complete::GpuModels)]
    models: Vec<String>,
    #[command(flatten)]
    listing: Listing,
}

pub fn run(cx: &Context, args: Args) -> Result<Exit> {
    let mut layout = args.listing.layout(cx, &VIEW)?;
    let found = cx
        .clusters
        .gather(|cluster| Ok(vec![survey(cx, cluster)?]))?;
    let mut failures = found.failures;
    let mut pools = Vec::new();
    let mut is_complete = failures.is_empty();
    for survey in found.items {
        pools.extend(survey.pools);
        failures.extend(survey.failures);
        is_complete &= survey.has_nodes;
    }
    let is_of = |pool: &Pool, model: &String| pool.model.eq_ignore_ascii_case(model);
    for model in args.models.iter().filter(|_| is_complete) {
        if !pools.iter().any(|pool| is_of(pool, model)) {
            let known = pools.iter().map(|pool| &*pool.model);
            return Err(Error::unknown(
                "GPU model",
                model,
                known.filter(|it| !it.is_empty()),
            ));
        }
    }
    pools.retain(|pool| args.models.is_empty() || args.models.iter().any(|it| is_of(pool, it)));
    overview::trim(cx, &VIEW, &mut layout, &pools);
    layout.print(&pools, &cx.machine.viewer())?;
    if pools.is_empty() && is_complete && overview::is_table_on_terminal(cx) {
        cx.ui.note("no node is known to have GPUs");
    }
    Ok(cx.ui.errors(&failures))
}

/// What one cluster says about its GPUs.
struct Survey {
    pools: Vec<Pool>,
    /// False if the site hides its nodes, so that only the jobs show which models exist.
    has_nodes: bool,
    failures: Vec<Error>,
}

fn survey(cx: &Context, cluster: &Cluster) -> Result<Survey> {
    let (nodes, jobs) = both(|| cluster.nodes(), || cluster.list(&Query::default()));
    let jobs = jobs.unwrap_or_else(Partial::failed);
    // Counts from an incomplete listing would be wrong, so they stay unknown.
    let listed = jobs.failures.is_empty().then_some(&jobs.items[..]);
    let pools = match &nodes {
        Ok(nodes) => {
            if nodes.iter().any(|node| node.gpus.is_none()) {
                cx.ui.warn_later(
                    "some nodes may have GPUs that no resource counts; they are left out",
                );
            }
            gpus::pools(nodes, listed)
        }
        Err(error) if error.kind == ErrorKind::Hidden => {
            cx.ui.warn_later(format!(
                "{error}, so only the GPUs of the jobs that you can see are listed"
            ));
            gpus::pools_of_jobs(listed.unwrap_or_default())
        }
        Err(error) => return Err(error.clone()),
    };
    Ok(Survey {
        pools,
        has_nodes: nodes.is_ok(),
        failures: jobs.failures,
    })
}
