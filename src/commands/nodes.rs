//! `jobs nodes`

use super::{
    Context,
    args::{Listing, word},
    overview,
};
use crate::{
    clusters::Cluster,
    error::{Error, Exit, Result},
    model::{
        Fields, Job, JobId, Selection,
        cluster::{Node, jobs_on_nodes, keep_maintenance_of},
        node_selection::{FreeResources, Names, NodeSelection},
        units,
    },
    output,
    output::{Format, Layout, node, node::Row},
    shell::{Columns, Complete},
};

/// List nodes, their free resources, and why some are out of service
///
/// The table shows the free and total resources of each node. Nodes with the same state and resources share one
/// row, unless you add --each. JSON and CSV have one record for each node.
#[derive(clap::Args)]
#[command(add = Columns(|| node::VIEW.names()))]
#[command(after_help = "Examples:
  jobs nodes
  jobs nodes --cpus 16 --memory 64G --gpus 1    where such a job could start now
  jobs nodes -s drained,down
  jobs nodes 'node[01-04]' --each
  jobs nodes -q gpu --sort -gpus_free
  jobs nodes --gpu-model a100 --jobs            with the jobs on each node
  jobs nodes -c name,sockets,cores,threads_per_core,scratch")]
pub struct Args {
    /// The nodes to list: names, host lists such as node[01-04], or patterns with * and ?
    #[arg(value_name = "NODE", value_parser = word, add = Complete::Nodes)]
    nodes: Vec<String>,
    /// The same as NODE
    #[arg(short, short_alias = 'w', long, alias = "node", value_name = "NODE", value_parser = word, help_heading = "Filters", add = Complete::Nodes)]
    name: Vec<String>,
    /// Nodes in these states: idle, mixed, allocated, draining, drained, down, maintenance, unknown, or one of the
    /// scheduler's own states
    #[arg(short, visible_short_alias = 't', long, value_delimiter = ',', value_parser = word, help_heading = "Filters", add = Complete::NodeStates)]
    state: Vec<String>,
    /// Nodes in these queues
    #[arg(short, visible_short_alias = 'p', long, visible_alias = "partition", value_delimiter = ',', value_parser = word)]
    #[arg(help_heading = "Filters", add = Complete::Queues)]
    queue: Vec<String>,
    /// Nodes with at least this many free CPUs
    #[arg(long, value_name = "COUNT", help_heading = "Filters")]
    cpus: Option<u32>,
    /// Nodes with at least this much free memory, such as 64G
    #[arg(long, alias = "mem", value_name = "SIZE", value_parser = units::parse_size, help_heading = "Filters")]
    memory: Option<u64>,
    /// Nodes with at least this many free GPUs
    #[arg(long, value_name = "COUNT", help_heading = "Filters")]
    gpus: Option<u32>,
    /// Nodes with GPUs of these models; with --gpus, that many of one model must be free
    #[arg(long, value_name = "MODEL", value_delimiter = ',', value_parser = word, help_heading = "Filters", add = Complete::GpuModels)]
    gpu_model: Vec<String>,
    /// Nodes that have one of these Grid Engine or PBS resources or Slurm GRES, with a column for the values
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = word, help_heading = "Filters", add = Complete::Resources)]
    resource: Vec<String>,
    #[command(flatten)]
    listing: Listing,
    /// Print one row for each node
    #[arg(long, help_heading = "Output")]
    each: bool,
    /// Add a column with the jobs on each node
    #[arg(long, help_heading = "Output")]
    jobs: bool,
}

pub fn run(cx: &Context, args: Args) -> Result<Exit> {
    let mut layout = args.listing.layout(cx, &node::VIEW)?;
    for (name, is_wanted) in [
        ("jobs", args.jobs),
        ("resources", !args.resource.is_empty()),
    ] {
        if is_wanted && !layout.has(name) {
            layout.columns.push(node::VIEW.column(name)?);
        }
    }
    let filters_by_free = args.cpus.is_some() || args.memory.is_some() || args.gpus.is_some();
    let free = FreeResources {
        cpus: args.cpus.unwrap_or(0),
        memory_bytes: args.memory.unwrap_or(0),
        gpus: args.gpus.unwrap_or(0),
    };
    let selection = NodeSelection {
        names: Names::read(args.nodes.iter().chain(&args.name))?,
        states: args.state,
        queues: args.queue,
        gpu_models: args.gpu_model,
        resources: args.resource,
        free: filters_by_free.then_some(free),
    };
    let query = |cluster: &Cluster| {
        Ok(vec![overview::with_reservations(cx, cluster, || {
            cluster.nodes()
        })?])
    };
    let found = cx.with_name_lookup(|| cx.clusters.gather(query))?;
    let (nodes, reservations): (Vec<_>, Vec<_>) = found.items.into_iter().unzip();
    // Moving the first list avoids a copy of every node.
    let mut lists = nodes.into_iter();
    let mut nodes: Vec<Node> = lists.next().unwrap_or_default();
    nodes.extend(lists.flatten());
    let mut reservations = reservations.concat();
    // After a failure, an unknown name may belong to the scheduler that did not answer.
    if found.failures.is_empty() {
        selection.check_spelling(&nodes, || {
            Ok(cx.clusters.gather(|cluster| cluster.queue_names())?.items)
        })?;
    }
    nodes.retain(|node| selection.matches(node));
    if let [queue] = &selection.queues[..] {
        for node in &mut nodes {
            node.set_free(node.free_for(queue));
        }
    }
    keep_maintenance_of(&mut reservations, &nodes);
    if nodes.is_empty() && found.failures.is_empty() && overview::is_table_on_terminal(cx) {
        cx.ui.note(if filters_by_free {
            "no node has that much free now"
        } else {
            "no nodes match"
        });
    }
    if !selection.resources.is_empty() {
        for node in &mut nodes {
            node.resources.retain(|(name, _)| {
                selection
                    .resources
                    .iter()
                    .any(|wanted| name.eq_ignore_ascii_case(wanted))
            });
        }
    }
    let mut failures = found.failures;
    let jobs = if layout.has("jobs") || layout.asks_for("jobs") {
        job_ids(cx, &nodes, &mut failures)
    } else {
        Vec::new()
    };
    let mut rows: Vec<Row> = nodes.into_iter().map(Row::from).collect();
    for (row, ids) in rows.iter_mut().zip(jobs) {
        row.jobs = Some(ids);
    }
    print(cx, args.each, layout, &rows)?;
    // The process is about to exit, and freeing many nodes one by one is slow.
    std::mem::forget(rows);
    overview::note_maintenance(cx, &reservations);
    Ok(cx.ui.errors(&failures))
}

/// The ids of all users' jobs on each node. It is empty if the listing is incomplete.
fn job_ids(cx: &Context, nodes: &[Node], failures: &mut Vec<Error>) -> Vec<Vec<JobId>> {
    match cx.clusters.select(&Selection::default(), Fields::NODES) {
        Ok(found) if found.failures.is_empty() => {
            let ids = |jobs: Vec<&Job>| jobs.iter().map(|job| job.id.clone()).collect();
            return jobs_on_nodes(nodes, &found.jobs)
                .into_iter()
                .map(ids)
                .collect();
        }
        Ok(found) => failures.extend(found.failures),
        Err(error) => failures.push(error),
    }
    Vec::new()
}

fn print(cx: &Context, each: bool, mut layout: Layout<Row>, rows: &[Row]) -> Result<()> {
    let viewer = cx.machine.viewer();
    if cx.format != Format::Table {
        return layout.print(rows, &viewer);
    }
    let table = |mut layout: Layout<Row>, rows: &[Row]| {
        let folded = (!each).then(|| node::fold(rows, &layout, &viewer));
        let shown = folded.as_deref().unwrap_or(rows);
        overview::trim(cx, &node::VIEW, &mut layout, shown);
        layout
            .columns
            .retain(|column| column.name != "count" || layout.chosen || shown.len() < rows.len());
        layout.print(shown, &viewer)
    };
    if layout.chosen || !layout.header || !overview::is_table_on_terminal(cx) {
        return table(layout, rows);
    }
    // A terminal is too narrow for the reasons beside the other columns, so they get their own table.
    layout
        .columns
        .retain(|column| !column.name.starts_with("reason"));
    table(layout, rows)?;
    let rows: Vec<Row> = rows
        .iter()
        .filter(|row| !row.node.reason.is_empty())
        .cloned()
        .collect();
    if !rows.is_empty() {
        output::lines([""])?;
    }
    table(node::REASONS.layout(Format::Table), &rows)
}
