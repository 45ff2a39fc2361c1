//! `jobs show`

use super::{Context, args::Selecting};
use crate::{
    error::{Error, Exit, Result},
    explain::gather,
    model::{Fields, Job, Reason, Viewer, rollup},
    output,
    output::{Format, sheet::Sheet},
    program,
    shell::AlsoEnded,
};

const MAX_EXPLAINED: usize = 5;

/// Show all details of active or ended jobs
#[derive(clap::Args)]
#[command(visible_alias = "info")]
#[command(add = AlsoEnded)]
#[command(after_help = "Examples:
  jobs show 12
  jobs show last                              your newest job
  jobs show 12_3                              one task of an array
  jobs show 12 --native                       with the scheduler's own fields
  jobs show 12 --json | jq -r '.[0].stdout_path'")]
pub struct Args {
    #[command(flatten)]
    selecting: Selecting,
    /// Add the scheduler's own fields (JSON always has them)
    #[arg(long, help_heading = "Output")]
    native: bool,
}

pub fn run(cx: &Context, Args { selecting, native }: Args) -> Result<Exit> {
    if selecting.is_empty() {
        return Err(Error::usage("no job was given")
            .hint(format!("give an id; '{} ls' lists yours", program::name())));
    }
    let mut found = selecting.find(cx, Fields::DESCRIBED)?;
    found
        .failures
        .extend(gather::load_all(&cx.clusters, &mut found.jobs));
    let viewer = cx.machine.viewer();
    if cx.format != Format::Table {
        output::details::VIEW
            .layout(cx.format)
            .print(&found.jobs, &viewer)?;
        return Ok(cx.ui.errors(&found.errors()));
    }
    let mut sheet = Sheet::new();
    for records in rollup::groups(&found.jobs) {
        page(&mut sheet, records, &viewer, selecting.covers_whole_jobs());
        if native {
            sheet.gap();
            sheet.labelled(
                rollup::summary(records)
                    .details()
                    .native
                    .iter()
                    .map(|(name, value)| (&**name, &**value)),
            );
        }
    }
    output::diagnosis::write_support(&mut sheet, &found.jobs);
    sheet.print()?;
    Ok(cx.ui.errors(&found.errors()))
}

fn page(sheet: &mut Sheet, records: &[Job], viewer: &Viewer, complete: bool) {
    let job = rollup::summary(records);
    let mut lines = output::details::lines(records, viewer);
    let submitted = records.iter().find_map(|job| job.details().array.as_ref());
    if let Some(lost) = gather::missing_tasks(records, submitted).filter(|_| complete) {
        let doubt = if lost.reason.is_inferred() {
            " (or never submitted)"
        } else {
            ""
        };
        let after_tasks = lines
            .iter()
            .take_while(|(label, _)| ["Tasks", ""].contains(label))
            .count();
        if let Some(tasks) = lost.id.tasks() {
            lines.insert(after_tasks, ("", format!("no record: {tasks}{doubt}")));
        }
    }
    lines.extend(output::usage::gauges(records));
    sheet.gap();
    output::job::headline(sheet, &job);
    sheet.labelled(lines.iter().map(|(label, text)| (*label, &**text)));
    output::step::add_table(sheet, records, viewer);
    // The tasks of an array may have different reasons, so the first task with each one is explained.
    let mut explained: Vec<&Reason> = Vec::new();
    for record in records
        .iter()
        .filter(|record| record.reason != Reason::None)
    {
        if explained.len() < MAX_EXPLAINED && !explained.contains(&&record.reason) {
            explained.push(&record.reason);
            sheet.gap();
            output::diagnosis::write(sheet, &record.id.to_string(), record);
        }
    }
}
