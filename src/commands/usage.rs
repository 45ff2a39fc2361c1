//! `jobs usage`

use itertools::Itertools;

use super::{
    Context,
    args::{Listing, Selecting},
};
use crate::{
    error::{Exit, Result},
    explain::{gather, words::advice},
    model::{Fields, Job, Viewer, rollup, units},
    output,
    output::{Format, Layout, View, sheet::Sheet, step, style, usage::parts},
    program,
    shell::{AlsoEnded, Columns, Takes},
};

/// Up to this many named jobs get one page each. More are shown as a table.
const MAX_PAGES: usize = 10;

/// Compare the CPU, memory and time that jobs used with what they requested
///
/// With an id, you get a page with bars, job steps and advice. For an array, the page shows how the tasks differ.
/// With filters, you get a table, in which an array shows the values of its median task.
///
/// A value that was not measured is empty in the table and null in JSON.
#[derive(clap::Args)]
#[command(add = Takes::Started, add = AlsoEnded)]
#[command(add = Columns(column_names))]
#[command(after_help = "Examples:
  jobs usage 12
  jobs usage                                  your running jobs
  jobs usage --since 7d --sort cpu_efficiency
  jobs usage 12 --tasks                       a row for each task
  jobs usage -a --by step                     the steps of the last day's jobs
  jobs usage 12 --by gpu")]
pub struct Args {
    #[command(flatten)]
    selecting: Selecting,
    #[command(flatten)]
    listing: Listing,
    /// Print one row for each array task
    #[arg(long, help_heading = "Output")]
    tasks: bool,
    /// Print one row for each step, node or GPU of the jobs, where its use is recorded
    #[arg(
        long,
        value_name = "PART",
        help_heading = "Output",
        conflicts_with = "tasks",
        ignore_case = true
    )]
    by: Option<By>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum By {
    Step,
    Node,
    Gpu,
}

/// The columns of jobs, and those that `--by` adds.
fn column_names() -> Vec<&'static str> {
    [
        output::usage::VIEW.names(),
        step::LISTING.names(),
        parts::NODES.names(),
        parts::GPUS.names(),
    ]
    .into_iter()
    .flatten()
    .unique()
    .collect()
}

pub fn run(
    cx: &Context,
    Args {
        selecting,
        listing,
        tasks,
        by,
    }: Args,
) -> Result<Exit> {
    if let Some(by) = by {
        let (selecting, listing) = (&selecting, &listing);
        return match by {
            By::Step => list_parts(cx, selecting, listing, "step", &step::LISTING, step::rows),
            By::Node => list_parts(cx, selecting, listing, "node", &parts::NODES, parts::nodes),
            By::Gpu => list_parts(cx, selecting, listing, "GPU", &parts::GPUS, parts::gpus),
        };
    }
    let mut layout = listing.layout(cx, &output::usage::VIEW)?;
    let mut found = selecting.find(cx, Fields::BASIC | Fields::RECORD | Fields::USAGE)?;
    gather::add_ceilings(&cx.clusters, &mut found.jobs);
    let jobs = &found.jobs;
    let viewer = cx.machine.viewer();
    add_columns(&mut layout, jobs)?;
    if cx.format != Format::Table || tasks {
        layout.print(jobs, &viewer)?;
    } else if selecting.ids.is_empty() || layout.chosen || rollup::groups(jobs).count() > MAX_PAGES
    {
        layout.print(
            &rollup::groups(jobs)
                .map(output::usage::summary)
                .collect::<Vec<_>>(),
            &viewer,
        )?;
        let partly_measured = |records| {
            Some(format!(
                "{}: {}",
                rollup::row_id(records),
                advice::coverage(records)?
            ))
        };
        for note in rollup::groups(jobs)
            .filter_map(partly_measured)
            .take(MAX_PAGES)
        {
            cx.ui.note(&note);
        }
    } else {
        let mut sheet = Sheet::new();
        for records in rollup::groups(jobs) {
            page(&mut sheet, records, &viewer);
        }
        sheet.print()?;
    }
    if jobs.is_empty() && cx.format == Format::Table && found.errors().is_empty() {
        cx.ui.note(&format!(
            "no such job has started; '{} usage --since 7d' reviews the last week",
            program::name()
        ));
    }
    Ok(cx.ui.errors(&found.errors()))
}

/// Adds to the default table the user if there are several, and the GPUs if there are any.
fn add_columns(layout: &mut Layout<Job>, jobs: &[Job]) -> Result<()> {
    if layout.format != Format::Table || layout.chosen {
        return Ok(());
    }
    if jobs.iter().any(|job| job.user != jobs[0].user) {
        layout.insert_after("id", output::usage::VIEW.column("user")?);
    }
    if jobs.iter().any(Job::uses_gpus) {
        layout.insert_after("cpus", &output::usage::GPUS);
    }
    if jobs
        .iter()
        .any(|job| job.details().usage.mean_gpu_utilization.is_some())
    {
        let column = output::usage::VIEW.column("mean_gpu_efficiency")?;
        layout.insert_after("memory_efficiency", column);
    }
    Ok(())
}

/// Lists the steps, nodes or GPUs of the selected jobs.
fn list_parts<R: Sync>(
    cx: &Context,
    selecting: &Selecting,
    listing: &Listing,
    part: &str,
    view: &View<R>,
    rows_of: fn(&Job) -> Vec<R>,
) -> Result<Exit> {
    let layout = listing.layout(cx, view)?;
    let found = selecting.find(cx, Fields::BASIC | Fields::RECORD | Fields::USAGE)?;
    let mut rows = Vec::new();
    let mut unrecorded = 0;
    for job in &found.jobs {
        let own = rows_of(job);
        unrecorded += u64::from(own.is_empty());
        rows.extend(own);
    }
    layout.print(&rows, &cx.machine.viewer())?;
    if cx.format == Format::Table && found.errors().is_empty() {
        if unrecorded > 0 {
            let jobs = units::count(unrecorded, "job");
            cx.ui
                .note(&format!("no use by {part} is recorded for {jobs}"));
            if found.jobs.iter().any(|job| job.state.is_placed()) {
                cx.ui.note(&format!(
                    "'{} top ID' measures a running job on its nodes",
                    program::name()
                ));
            }
        } else if rows.is_empty() {
            cx.ui.note("no such job has started");
        }
    }
    Ok(cx.ui.errors(&found.errors()))
}

fn page(sheet: &mut Sheet, records: &[Job], viewer: &Viewer) {
    let job = rollup::summary(records);
    sheet.gap();
    output::job::headline(sheet, &job);
    let gauges = output::usage::gauges(records);
    if gauges.is_empty() {
        let why = if records.iter().any(Job::left_no_record) {
            "there is no record of what it used; one can be some seconds late"
        } else {
            "it has not run, so it has used nothing"
        };
        return sheet.sentence(2, ("", style::PLAIN), why);
    }
    sheet.labelled(gauges.iter().map(|(label, text)| (*label, &**text)));
    output::step::add_table(sheet, records, viewer);
    if let [only] = records {
        // The gauges already show the use of a job's only node.
        let nodes = Some(parts::nodes(only)).filter(|nodes| nodes.len() > 1);
        for (view, rows) in [
            (&parts::NODES, nodes.unwrap_or_default()),
            (&parts::GPUS, parts::gpus(only)),
        ] {
            if !rows.is_empty() {
                let mut layout = view.layout(Format::Table);
                layout.columns.retain(|column| column.name != "id");
                sheet.gap();
                sheet.table(&layout, &rows, viewer);
            }
        }
    }
    for (index, sentence) in advice::sentences(records).iter().enumerate() {
        if index == 0 {
            sheet.gap();
        }
        sheet.sentence(2, ("", style::PLAIN), sentence);
    }
}
