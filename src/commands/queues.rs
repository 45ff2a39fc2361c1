//! `jobs queues`

use super::{
    Context,
    args::{Listing, word},
    overview,
};
use crate::{
    backend::Query,
    error::{Error, Exit, Result},
    model::cluster::count_jobs,
    output::queue::VIEW,
    parallel::both,
    shell::{Columns, Complete},
};

/// List queues (partitions) with their limits, free resources and job counts
///
/// A fuller bar means that more is free. RUNNING and PENDING count the jobs and array tasks of all users. A pending
/// job that can run in several queues is counted in each of them.
#[derive(clap::Args)]
#[command(visible_alias = "partitions")]
#[command(add = Columns(|| VIEW.names()))]
#[command(after_help = "Examples:
  jobs queues
  jobs queues gpu debug
  jobs queues --sort -cpus_free
  jobs queues --json | jq -r '.[] | select(.default).name'")]
pub struct Args {
    /// The queues to list [default: all]
    #[arg(value_name = "QUEUE", value_delimiter = ',', value_parser = word, add = Complete::Queues)]
    queues: Vec<String>,
    #[command(flatten)]
    listing: Listing,
}

pub fn run(cx: &Context, args: Args) -> Result<Exit> {
    let mut layout = args.listing.layout(cx, &VIEW)?;
    let needs_jobs = ["running", "pending"]
        .iter()
        .any(|name| layout.has(name) || layout.asks_for(name));
    let found = cx.clusters.gather(|cluster| {
        let (answer, jobs) = both(
            || overview::with_reservations(cx, cluster, || cluster.queues()),
            || needs_jobs.then(|| cluster.list(&Query::default())),
        );
        let (mut queues, reservations) = answer?;
        // Counts from an incomplete listing would be wrong, so they stay unknown.
        let failures = match jobs {
            Some(Ok(jobs)) if jobs.failures.is_empty() => {
                count_jobs(&mut queues, &jobs.items);
                Vec::new()
            }
            Some(Ok(jobs)) => jobs.failures,
            Some(Err(error)) => vec![error],
            None => Vec::new(),
        };
        Ok(vec![(queues, reservations, failures)])
    })?;
    let mut queues = Vec::new();
    let mut reservations = Vec::new();
    let mut failures = found.failures;
    for (its_queues, its_reservations, its_failures) in found.items {
        queues.extend(its_queues);
        reservations.extend(its_reservations);
        failures.extend(its_failures);
    }
    let unknown = args
        .queues
        .iter()
        .find(|name| queues.iter().all(|queue| queue.name != name));
    if let Some(name) = unknown.filter(|_| failures.is_empty()) {
        return Err(Error::unknown(
            "queue",
            name,
            queues.iter().map(|queue| &*queue.name),
        ));
    }
    queues.retain(|queue| {
        args.queues.is_empty() || args.queues.iter().any(|name| queue.name == name)
    });
    reservations.retain(|reservation| {
        queues
            .iter()
            .any(|queue| queue.cluster == reservation.cluster)
    });
    overview::trim(cx, &VIEW, &mut layout, &queues);
    layout.print(&queues, &cx.machine.viewer())?;
    if queues.is_empty() && failures.is_empty() && overview::is_table_on_terminal(cx) {
        cx.ui.note("there are no queues");
    }
    overview::note_maintenance(cx, &reservations);
    Ok(cx.ui.errors(&failures))
}
