//! `jobs nodes`

use std::collections::HashSet;

use wildmatch::WildMatch;

use super::{
    Context,
    args::{Listing, word},
    overview,
};
use crate::{
    error::{Error, Exit, Result},
    model::{
        cluster::{Node, NodeState, Reservation},
        hosts, units,
    },
    output::{
        self, Format, Layout,
        node::{self, Row},
    },
    report,
};

/// List nodes: what is free on them, and why some are out of service
///
/// A table folds like nodes into one row, and shows what each of them has free out of its total. JSON and CSV have
/// one record for each node.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  jobs nodes
  jobs nodes --cpus 16 --memory 64G --gpus 1    where such a job could start now
  jobs nodes -s drained,down
  jobs nodes 'node[01-04]' --each
  jobs nodes -q gpu --sort -gpus_free")]
pub struct Args {
    /// These nodes: names, host lists such as node[01-04], or patterns with * and ?
    #[arg(value_name = "NODE", value_parser = word)]
    nodes: Vec<String>,
    /// The same as NODE
    #[arg(short, short_alias = 'w', long, alias = "node", value_name = "NODE", value_parser = word, help_heading = "Filters")]
    name: Vec<String>,
    /// Nodes in these states: idle, mixed, allocated, draining, drained, down, maintenance, unknown, or a native one
    #[arg(short, visible_short_alias = 't', long, value_delimiter = ',', value_parser = word, help_heading = "Filters")]
    state: Vec<String>,
    /// Nodes in these queues
    #[arg(short, visible_short_alias = 'p', long, visible_alias = "partition", value_delimiter = ',', value_parser = word)]
    #[arg(help_heading = "Filters")]
    queue: Vec<String>,
    /// Nodes with this many CPUs free
    #[arg(long, value_name = "COUNT", help_heading = "Filters")]
    cpus: Option<u32>,
    /// Nodes with this much memory free, such as 64G
    #[arg(long, alias = "mem", value_name = "SIZE", value_parser = units::parse_size, help_heading = "Filters")]
    memory: Option<u64>,
    /// Nodes with this many GPUs free
    #[arg(long, value_name = "COUNT", help_heading = "Filters")]
    gpus: Option<u32>,
    #[command(flatten)]
    listing: Listing,
    /// One row for each node
    #[arg(long, help_heading = "Output")]
    each: bool,
}

pub fn run(cx: &Context, args: Args) -> Result<Exit> {
    let layout = args.listing.layout(cx, &node::VIEW)?;
    let names = Names::read(args.nodes.iter().chain(&args.name))?;
    let found =
        cx.site.gather(|scheduler| Ok(vec![overview::with_reservations(cx, scheduler, || scheduler.nodes())?]))?;
    let (nodes, reservations): (Vec<_>, Vec<_>) = found.items.into_iter().unzip();
    let (mut nodes, mut reservations): (Vec<Node>, _) = (nodes.into_iter().flatten().collect(), reservations.concat());
    // What is not there may belong to a scheduler that did not answer.
    if found.failures.is_empty() {
        check_spelling(cx, &args, &names, &nodes)?;
    }
    let asks_for_room = args.cpus.is_some() || args.memory.is_some() || args.gpus.is_some();
    let cpus = args.cpus.unwrap_or(0);
    let is_in = |node: &Node, queue: &str| if asks_for_room { node.offers(queue, cpus) } else { node.is_in(queue) };
    nodes.retain(|node| {
        names.matches(&node.name)
            && (args.state.is_empty() || args.state.iter().any(|word| is_in_state(node, word)))
            && (args.queue.is_empty() || args.queue.iter().any(|queue| is_in(node, queue)))
            && (!asks_for_room || node.fits(cpus, args.memory.unwrap_or(0), args.gpus.unwrap_or(0)))
    });
    keep_those_that_touch(&mut reservations, &nodes);
    if nodes.is_empty() && found.failures.is_empty() && overview::is_for_a_person(cx) {
        report::note(if asks_for_room { "no node has that much free now" } else { "no nodes match" });
    }
    print(cx, &args, layout, nodes.into_iter().map(Row::from).collect())?;
    overview::note_maintenance(cx, &reservations);
    Ok(report::errors(&found.failures))
}

fn print(cx: &Context, args: &Args, mut layout: Layout<Row>, mut rows: Vec<Row>) -> Result<()> {
    let viewer = cx.host.viewer();
    if cx.format != Format::Table {
        return layout.print(&rows, &viewer);
    }
    let table = |mut layout: Layout<Row>, rows: &[Row]| {
        let folded = (!args.each).then(|| node::fold(rows, &layout, &viewer));
        let shown = folded.as_deref().unwrap_or(rows);
        overview::trim(cx, &mut layout, shown);
        layout.columns.retain(|column| column.name != "count" || layout.chosen || shown.len() < rows.len());
        layout.print(shown, &viewer)
    };
    if layout.chosen || !layout.header || !overview::is_for_a_person(cx) {
        return table(layout, &rows);
    }
    // A terminal has no room for the reasons beside the rest, so they get a table of their own.
    layout.columns.retain(|column| !column.name.starts_with("reason"));
    table(layout, &rows)?;
    rows.retain(|row| !row.node.reason.is_empty());
    output::lines(rows.first().map(|_| ""))?;
    table(node::REASONS.layout(Format::Table), &rows)
}

/// The start of a state's name will do, so `drain` is both draining and drained.
fn states_named(word: &str) -> impl Iterator<Item = NodeState> {
    let word = word.to_lowercase();
    NodeState::ALL.iter().copied().filter(move |state| word.len() >= 3 && state.name().starts_with(&word))
}

fn is_in_state(node: &Node, word: &str) -> bool {
    match states_named(word).next() {
        Some(_) => states_named(word).any(|state| state == node.state),
        None => node.native_state == word || node.native_state.split(['+', ',']).any(|part| part == word),
    }
}

fn check_spelling(cx: &Context, args: &Args, names: &Names, nodes: &[Node]) -> Result<()> {
    let is_state = |word: &str| states_named(word).next().is_some() || nodes.iter().any(|node| is_in_state(node, word));
    if let Some(word) = args.state.iter().find(|word| !is_state(word)) {
        return Err(Error::unknown("node state", word, NodeState::ALL.iter().map(|state| state.name())));
    }
    for queue in args.queue.iter().filter(|queue| !nodes.iter().any(|node| node.is_in(queue))) {
        let known = cx.site.gather(|scheduler| scheduler.queue_names())?.items;
        if !known.contains(queue) {
            return Err(Error::unknown("queue", queue, known.iter().map(String::as_str)));
        }
    }
    match names.first_unknown(nodes) {
        Some(name) => Err(Error::unknown("node", name, nodes.iter().map(|node| &*node.name))),
        None => Ok(()),
    }
}

fn keep_those_that_touch(reservations: &mut Vec<Reservation>, nodes: &[Node]) {
    reservations.retain(|reservation| reservation.maintenance);
    if !reservations.is_empty() {
        let shown: HashSet<(&str, &str)> = nodes.iter().map(|node| (node.scheduler, &*node.name)).collect();
        reservations
            .retain(|it| hosts::expand(&it.nodes).iter().flatten().any(|name| shown.contains(&(it.scheduler, name))));
    }
}

/// The nodes that were named. As with all host names, letter case and the domain do not matter.
#[derive(Default)]
struct Names {
    typed: Vec<String>,
    exact: HashSet<String>,
    patterns: Vec<WildMatch>,
}

fn without_domain(name: &str) -> &str {
    name.split('.').next().unwrap_or(name)
}

impl Names {
    fn read<'a>(lists: impl Iterator<Item = &'a String>) -> Result<Names> {
        let mut names = Names::default();
        for list in lists {
            let bad = || {
                Error::usage(format!("'{list}' is not a list of at most {} nodes", hosts::MOST_HOSTS))
                    .hint("write node01,node02 or node[01-04]")
            };
            for name in hosts::expand(list).filter(|expanded| !expanded.is_empty()).ok_or_else(bad)? {
                if name.contains(['*', '?']) {
                    names.patterns.push(WildMatch::new_case_insensitive(&name));
                } else if names.exact.insert(name.to_lowercase()) {
                    names.typed.push(name);
                }
            }
        }
        // A typed domain counts only against a node that has one.
        names.exact.extend(names.typed.iter().map(|name| format!("{}.", without_domain(name).to_lowercase())));
        Ok(names)
    }

    fn matches(&self, name: &str) -> bool {
        if self.exact.is_empty() && self.patterns.is_empty() {
            return true;
        }
        let name = name.to_lowercase();
        let is_named = |name: &str| self.exact.contains(name) || self.patterns.iter().any(|it| it.matches(name));
        is_named(&name) || is_named(without_domain(&name)) || self.exact.contains(&format!("{name}."))
    }

    fn first_unknown(&self, nodes: &[Node]) -> Option<&str> {
        self.typed.first()?;
        let known: HashSet<String> = nodes.iter().map(|node| without_domain(&node.name).to_lowercase()).collect();
        self.typed.iter().find(|name| !known.contains(&without_domain(name).to_lowercase())).map(String::as_str)
    }
}
