//! `jobs usage`

use super::{
    Context,
    args::{Listing, Selecting},
};
use crate::{
    error::{Exit, Result},
    explain::{gather, words::advice},
    model::{Fields, Job, Viewer, rollup},
    output,
    output::{Format, sheet::Sheet, style},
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
#[command(add = Columns(|| output::usage::VIEW.names()))]
#[command(after_help = "Examples:
  jobs usage 12
  jobs usage                                  your running jobs
  jobs usage --since 7d --sort cpu_efficiency
  jobs usage 12 --tasks                       a row for each task")]
pub struct Args {
    #[command(flatten)]
    selecting: Selecting,
    #[command(flatten)]
    listing: Listing,
    /// Print one row for each array task
    #[arg(long, help_heading = "Output")]
    tasks: bool,
}

pub fn run(
    cx: &Context,
    Args {
        selecting,
        listing,
        tasks,
    }: Args,
) -> Result<Exit> {
    let layout = listing.layout(cx, &output::usage::VIEW)?;
    let mut found = selecting.find(cx, Fields::RECORD | Fields::USAGE)?;
    gather::add_ceilings(&cx.clusters, &mut found.jobs);
    let jobs = &found.jobs;
    let viewer = cx.machine.viewer();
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
    if let [only] = records
        && !only.details().steps.is_empty()
    {
        sheet.gap();
        sheet.table(
            &output::step::VIEW.layout(Format::Table),
            &output::step::rows(only),
            viewer,
        );
    }
    for (index, sentence) in advice::sentences(records).iter().enumerate() {
        if index == 0 {
            sheet.gap();
        }
        sheet.sentence(2, ("", style::PLAIN), sentence);
    }
}
