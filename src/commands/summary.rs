//! `jobs summary`

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use itertools::Itertools;

use super::{
    Context,
    args::{Listing, Selecting},
};
use crate::{
    backend::{Listed, remote::protocol::Request},
    clusters::{Cluster, Found},
    error::{ErrorKind, Exit, Result},
    model::{
        Fields, Job, Selection, Window,
        summary::{self, Field, Row, Tally},
    },
    output::{self, Format},
    shell::{AlsoEnded, Columns},
};

/// Add up jobs: CPU and GPU hours, efficiency, waste, failures and waiting time
///
/// Without a history flag, it covers the active jobs. With --since or --until, it covers every run that overlaps that
/// window, and counts only the time inside the window. Every run of a requeued job adds time, but the job counts once.
///
/// A table ends with a total row. JSON and CSV have none; leave out --by to get the total there.
#[derive(clap::Args)]
#[command(add = AlsoEnded, add = Columns(|| output::summary::VIEW.names()))]
#[command(mut_arg("until", |arg| arg.help("Count only the time up to this moment; without --since, the 24 hours before it")))]
#[command(after_help = "Examples:
  jobs summary --since 30d --by day
  jobs summary --since 7d --by state,cause
  jobs summary --since 2026-11 --until 2026-11 -A physics --all-users --by user
  jobs summary --since 7d --all-users --by user --sort -wasted_cpu")]
pub struct Args {
    /// Print one row for each value of these fields
    #[arg(long, value_name = "FIELDS", value_delimiter = ',', value_parser = field(), ignore_case = true)]
    by: Vec<Field>,
    #[command(flatten)]
    selecting: Selecting,
    #[command(flatten)]
    listing: Listing,
}

fn field() -> impl TypedValueParser<Value = Field> {
    let value = |field: &Field| match field {
        Field::Queue => PossibleValue::new(field.name()).alias("partition"),
        _ => PossibleValue::new(field.name()),
    };
    PossibleValuesParser::new(Field::ALL.iter().map(value)).map(|word| {
        Field::ALL
            .iter()
            .find(|field| field.name().eq_ignore_ascii_case(&word))
            .copied()
            .unwrap_or(Field::Queue)
    })
}

pub fn run(cx: &Context, args: Args) -> Result<Exit> {
    let by: Vec<Field> = args.by.into_iter().unique().collect();
    let mut layout = args.listing.layout(cx, &output::summary::VIEW)?;
    output::summary::add_fields(&mut layout, &by)?;
    let viewer = cx.machine.viewer();
    let Some(mut selection) = args.selecting.selection(cx)? else {
        layout.print(&[], &viewer)?;
        return Ok(Exit::Done);
    };
    if cx.clusters.names_a_native_ending(&selection) {
        selection.history.get_or_insert(viewer.clock.last_day());
    }
    // A user, queue, node or GPU model that no longer exists may still have past jobs.
    let (found, unknown_name) = match list(cx, &selection) {
        Err(error) if error.kind == ErrorKind::Usage && selection.history.is_some() => {
            let wider = Selection {
                users: Vec::new(),
                is_own: false,
                queues: Vec::new(),
                nodes: Vec::new(),
                gpu_models: Vec::new(),
                ..selection.clone()
            };
            (list(cx, &wider)?, Some(error))
        }
        found => (found?, None),
    };
    let mut errors = found.errors();
    let mut rows = Vec::new();
    let results = cx
        .clusters
        .query_each(|cluster| add_up(cx, cluster, &selection, &by, &found.jobs))?;
    for (_, result) in results {
        match result {
            Ok(own) => rows.extend(own),
            Err(error) => errors.push(error),
        }
    }
    match unknown_name {
        Some(error) if rows.is_empty() => return Err(error),
        Some(error) => cx.ui.warning(&error.message),
        None => {}
    }
    summary::arrange(&mut rows, &by);
    if cx.format == Format::Table
        && !layout.chosen
        && cx.clusters.has_named()
        && cx.clusters.are_several()
    {
        layout.show_clusters(&output::summary::VIEW);
    }
    if errors.is_empty() || !rows.is_empty() {
        output::summary::print(layout, &rows, cx.clusters.are_several(), &viewer)?;
    }
    let suggests_a_group = args.selecting.filters.names_something_shared()
        || by
            .iter()
            .any(|field| matches!(field, Field::User | Field::Account | Field::Project));
    if suggests_a_group && selection.ids.is_empty() && !args.selecting.filters.names_users() {
        cx.ui
            .note("this covers only your own jobs; add --all-users for everyone's");
    }
    if cx.format == Format::Table && errors.is_empty() {
        explain_table(cx, &selection, &rows);
    }
    Ok(cx.ui.errors(&errors))
}

/// The jobs that the ids name, or else the active jobs, with what they have used.
fn list(cx: &Context, selection: &Selection) -> Result<Found> {
    let has_ids = !selection.ids.is_empty();
    let mut listing = Selection {
        history: has_ids.then_some(Window::ALL),
        ..selection.clone()
    };
    // A job in another state is listed too, or its earlier run would pass for its last one.
    if listing.native_states.is_empty() {
        listing.states.clear();
    }
    let mut found = cx
        .clusters
        .select(&listing, Fields::PLAIN | Fields::RECORD)?;
    found.jobs.retain(|job| has_ids || !job.ended);
    // The accounting of the cluster on which a federated job runs has that job too.
    let has_moved = |job: &Job| job.cluster.is_named() && job.cluster_name != job.cluster.label;
    found
        .jobs
        .retain(|job| has_ids || selection.history.is_none() || !has_moved(job));
    let others: Vec<Job> = found
        .jobs
        .extract_if(.., |job| !selection.matches(job))
        .collect();
    found
        .failures
        .extend(cx.clusters.load(&mut found.jobs, Fields::USAGE));
    found.jobs.extend(others);
    found.jobs.sort_by_key(|job| job.cluster);
    Ok(found)
}

pub fn add_up(
    cx: &Context,
    cluster: &Cluster,
    selection: &Selection,
    by: &[Field],
    listed: &[Job],
) -> Result<Vec<Row>> {
    let jobs = listed
        .chunk_by(|a, b| a.cluster == b.cluster)
        .find(|jobs| jobs[0].cluster == cluster.id)
        .unwrap_or_default();
    if let Some(remote) = cluster.remote() {
        let mut rows: Vec<Row> = remote.ask(Request::Summary {
            selection: selection.clone(),
            by: by.into(),
            listed: jobs.into(),
        })?;
        for row in &mut rows {
            row.cluster = cluster.id;
        }
        return Ok(rows);
    }
    let is_all = !selection.ids.is_empty();
    let mut tally = Tally::new(selection, by, &cx.machine.clock());
    if selection.history.is_some() && !(is_all && jobs.is_empty()) {
        cluster
            .accounting()?
            .add_runs(Listed { jobs, is_all }, &mut tally)?;
    }
    for job in jobs {
        if let Some(mark) = tally.add(job) {
            tally.count(mark);
        }
    }
    Ok(tally.into_rows(cluster.id))
}

/// Says what the figures leave out.
fn explain_table(cx: &Context, selection: &Selection, rows: &[Row]) {
    match selection.history {
        None => cx
            .ui
            .note("this covers only active jobs; add --since 7d for the last week"),
        Some(window) if rows.is_empty() && selection.ids.is_empty() => {
            let clock = cx.machine.clock();
            let since = clock.show(window.since);
            let until = window.until.map_or("now".into(), |until| clock.show(until));
            cx.ui
                .note(&format!("no such job was found from {since} until {until}"));
            if !selection.accounts.is_empty() || !selection.projects.is_empty() {
                cx.ui.note(
                    "without -A and --project, '--by account,project' shows the names in use",
                );
            }
        }
        Some(_) => {}
    }
    if rows.iter().any(|row| row.totals.is_poorly_measured()) {
        cx.ui.note(
            "a + or - under WASTED means that many of that row's CPU hours were not measured",
        );
    }
    if summary::total(rows).totals.lacks_gpus() {
        cx.ui
            .note("GPU hours leave out the jobs whose GPUs were not recorded");
    }
}
