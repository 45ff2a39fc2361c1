//! `jobs ls`

use super::{
    Context,
    args::{Listing, Selecting},
    overview,
};
use crate::{
    error::{Error, Exit, Result},
    model::{Job, rollup},
    output,
    output::{Format, Layout},
    program,
    shell::Columns,
};

/// List jobs (by default, your active jobs)
///
/// Use the filters to select other jobs, and -a or --since to add jobs that have ended.
///
/// The table shows an array as one row. JSON and CSV have one record for each job, for each task that has started,
/// and for each range of pending tasks. The variable JOBS_COLUMNS sets the default columns of the table.
#[derive(clap::Args)]
#[command(visible_alias = "list")]
#[command(add = Columns(|| output::job::VIEW.names()))]
#[command(after_help = "Examples:
  jobs ls
  jobs ls -a                                  add the jobs that ended in the last day
  jobs ls -s unsuccessful --since 7d
  jobs ls --all-users -q gpu --sort -cpus
  jobs ls 12 --tasks -c id,state,exit_code
  jobs ls --json | jq -r '.[].name'")]
pub struct Args {
    #[command(flatten)]
    selecting: Selecting,
    #[command(flatten)]
    listing: Listing,
    /// Print one row for each array task
    #[arg(long, help_heading = "Output")]
    tasks: bool,
    /// Print only the ids of the selected jobs and tasks, one on each line
    #[arg(long = "ids", help_heading = "Output", conflicts_with = "columns")]
    only_ids: bool,
}

pub fn run(cx: &Context, args: Args) -> Result<Exit> {
    let mut layout = layout(cx, &args)?;
    let mut fields = layout.fields();
    if !args.only_ids {
        fields |= args.selecting.changed_tasks();
    }
    let found = cx.with_name_lookup(|| args.selecting.find(cx, fields))?;
    let errors = found.errors();
    let viewer = cx.machine.viewer();
    let rows = match found.jobs {
        jobs if args.tasks => rollup::split_tasks(jobs)?,
        mut jobs if args.only_ids => {
            // The row of a partial array has the exact id of its tasks.
            for job in &mut jobs {
                job.is_partial_array = true;
            }
            rollup::roll_up(jobs)
        }
        jobs if cx.format == Format::Table => rollup::roll_up(jobs),
        jobs => jobs,
    };
    if args.only_ids {
        let ordered = layout.ordered(&rows, &viewer);
        output::lines(ordered.iter().map(|job| format!("{:#}", job.id)))?;
    } else {
        output::job::show_gpus(&mut layout, rows.iter());
        layout.print(&rows, &viewer)?;
    }
    if rows.is_empty() && errors.is_empty() && overview::is_table_on_terminal(cx) {
        if args.selecting.is_empty() {
            cx.ui.note(&format!(
                "you have no active jobs; '{} ls -a' adds those that ended in the last day",
                program::name()
            ));
        } else {
            cx.ui.note("no jobs match");
        }
    }
    // The process is about to exit, and freeing a large listing row by row is slow.
    std::mem::forget(rows);
    Ok(cx.ui.errors(&errors))
}

fn layout(cx: &Context, args: &Args) -> Result<Layout<Job>> {
    if args.only_ids && cx.format != Format::Table {
        return Err(
            Error::usage("--ids prints plain lines, not JSON or CSV").hint("use --columns id")
        );
    }
    let view = args.selecting.filters.job_view();
    if args.only_ids {
        Ok(Layout {
            columns: vec![&output::job::ID],
            ..args.listing.layout(cx, view)?
        })
    } else {
        args.listing.job_layout(cx, view)
    }
}
