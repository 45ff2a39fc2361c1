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
    let mut found = selecting.find(cx, Fields::FULL | selecting.changed_tasks())?;
    let waiting_tasks = scattered_waiting_tasks(&found.jobs);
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
    let mut cases = gather::cases(&cx.clusters, &waiting_tasks, false);
    found.failures.append(&mut cases.failures);
    let mut sheet = Sheet::new();
    for records in rollup::groups(&found.jobs) {
        page(&mut sheet, records, &viewer, selecting.covers_whole_jobs());
        explain(&mut sheet, records, &cases.items);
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
}

/// The waiting records of each array that has several. They are explained in groups, as `why` does
/// it, so that a fix names all the tasks that need it.
fn scattered_waiting_tasks(jobs: &[Job]) -> Vec<Job> {
    rollup::groups(jobs)
        .map(|records| Vec::from_iter(records.iter().filter(|job| job.state.is_waiting())))
        .filter(|waiting| waiting.len() > 1)
        .flatten()
        .cloned()
        .collect()
}

/// Explains the job's groups of waiting tasks in `cases`, and of its other records the first with
/// each reason.
fn explain(sheet: &mut Sheet, records: &[Job], cases: &[Job]) {
    let cases = Vec::from_iter(cases.iter().filter(|case| case.key() == records[0].key()));
    let mut others: Vec<&Job> = Vec::new();
    for record in records {
        let is_in_cases = record.state.is_waiting() && !cases.is_empty();
        let is_new = others.iter().all(|other| other.reason != record.reason);
        if !is_in_cases && is_new && record.reason != Reason::None {
            others.push(record);
        }
    }
    for job in others.into_iter().chain(cases).take(MAX_EXPLAINED) {
        sheet.gap();
        output::diagnosis::write(sheet, &job.id.to_string(), job);
    }
}
