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

/// List queues (partitions): their limits, what is free, and how many jobs run and wait
///
/// The bars fill as a queue gets emptier. RUNNING and PENDING count everyone's jobs and array tasks, and a waiting
/// job counts in each queue that it may go to.
#[derive(clap::Args)]
#[command(visible_alias = "partitions")]
#[command(add = Columns(|| VIEW.names()))]
#[command(after_help = "Examples:
  jobs queues
  jobs queues gpu debug
  jobs queues --sort -cpus_free
  jobs queues --json | jq -r '.[] | select(.default).name'")]
pub struct Args {
    /// These queues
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
        // Counts from a part of the list would be false, so they stay unknown.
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
    let (mut queues, mut reservations, mut failures) = (Vec::new(), Vec::new(), found.failures);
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
    overview::trim(cx, &mut layout, &queues);
    layout.print(&queues, &cx.machine.viewer())?;
    if queues.is_empty() && failures.is_empty() && overview::is_for_a_person(cx) {
        cx.ui.note("there are no queues");
    }
    overview::note_maintenance(cx, &reservations);
    Ok(cx.ui.errors(&failures))
}
