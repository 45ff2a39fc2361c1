//! `jobs retry`

use std::ffi::OsString;

use super::{
    Context,
    args::{JobFlags, ids},
    new_jobs::NewJobs,
};
use crate::{
    action,
    error::{Exit, Result},
    model::JobKey,
    request::{self, Overrides},
    shell::Complete,
};

/// Run again the jobs or tasks that did not complete, and print the new ids
///
/// The new job has the same script, arguments, directory, request and throttle. Tasks that ran out of memory or time
/// get twice as much, each group in a job of its own. Flags override all of this. Your jobs that needed the success
/// of the old job then wait for the new ones.
///
/// If you have edited the script, the new text runs, and you get a warning. The job gets your current environment.
///
/// This works for every job that you submitted with this program. For other jobs it needs what the scheduler kept,
/// and it tells you what is missing.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  jobs retry 12
  jobs retry 12 --dry-run                     show the plan
  jobs retry 12_3,7 --memory 32G --queue big
  jobs retry last --wait")]
pub struct Args {
    /// The jobs: 12, 12_3 or 12_3-9. Use - to read ids from stdin, one on each line
    #[arg(value_name = "ID", required = true, add = Complete::Unfinished)]
    ids: Vec<String>,
    /// The script's arguments, in place of the old ones
    #[arg(last = true, value_name = "ARG", value_hint = clap::ValueHint::AnyPath)]
    arguments: Vec<OsString>,
    /// Wait until the new jobs end, and use the exit codes of the wait command
    #[arg(long)]
    wait: bool,
    /// Print the plan, and submit nothing
    #[arg(long)]
    dry_run: bool,
    /// Submit the new jobs in the held state
    #[arg(long)]
    hold: bool,
    #[command(flatten)]
    job: JobFlags,
}

pub fn run(cx: &Context, args: Args) -> Result<Exit> {
    let (settings, options) = args.job.read(cx)?;
    let overrides = Overrides {
        settings,
        options,
        after: args.job.settings.after(cx)?,
        arguments: args.arguments,
        hold: args.hold,
        dry_run: args.dry_run,
    };
    let ids = ids::read(cx, &args.ids)?;
    if args.dry_run {
        cx.clusters.start_dry_run();
    } else {
        action::refuse_in_demo(&*cx.machine, "retry")?;
    }
    let reruns = request::plan_retry(&cx.clusters, ids, &overrides)?;
    if reruns.is_empty() {
        cx.ui
            .note("everything completed, so there is nothing to run again");
    }
    // In a dry run no retry is ever submitted, so no later one can wait for it.
    let never_sent: Vec<JobKey> = reruns
        .iter()
        .filter(|_| args.dry_run)
        .map(|rerun| rerun.key)
        .collect();
    let mut new_jobs = NewJobs::default();
    let mut retried = Vec::new();
    for mut rerun in reruns {
        let old = format!("{:.200} ({})", rerun.old.to_string(), rerun.summary);
        if args.dry_run {
            cx.ui.note(&format!("{old} would run again"));
        }
        match rerun.send(&never_sent) {
            Ok(submitted) => {
                let ids: Vec<String> = submitted.items.iter().map(ToString::to_string).collect();
                if !ids.is_empty() {
                    cx.ui
                        .note(&format!("{old} runs again as job {}", ids.join(", ")));
                }
                if !ids.is_empty() || args.dry_run {
                    retried.push(rerun.key);
                }
                new_jobs.add(&rerun.prepared, submitted);
            }
            Err(error) => new_jobs.failures.push(error),
        }
    }
    if !retried.is_empty() {
        let moved = request::move_dependents(&cx.clusters, &retried, args.dry_run);
        new_jobs
            .failures
            .extend(moved.unwrap_or_else(|error| vec![error]));
    }
    new_jobs.report(cx, args.wait)
}
