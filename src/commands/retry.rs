//! `jobs retry`

use std::ffi::OsString;

use super::{
    Context,
    args::{JobFlags, ids},
    forward,
    new_jobs::NewJobs,
};
use crate::{
    action,
    error::{Exit, Result},
    request::{self, Overrides},
    shell::Complete,
};

/// Run again the jobs or tasks that did not complete, and print the new ids
///
/// The new job has the same script, arguments, directory, request and throttle. Tasks that ran out of memory or time
/// get at least twice as much, each group in a job of its own. Flags override all of this. Your jobs that needed the success
/// of the old job then wait for the new ones.
///
/// If you have edited the script, the edited script runs, and you get a warning. The job gets your current environment.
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
    if let Some(remote) = forward::owner(cx, &ids)? {
        forward::require_on(
            cx,
            remote,
            overrides.after.iter().flatten().map(|other| &other.id),
        )?;
        return forward::change(cx, remote, remote.forwarded());
    }
    if args.dry_run {
        cx.clusters.start_dry_run();
    } else {
        action::refuse_in_demo(&*cx.machine, "retry")?;
    }
    let plan = request::plan_retry(&cx.clusters, ids, &overrides)?;
    let mut new_jobs = NewJobs::default();
    let errors = plan.carry_out(|prepared, submitted| new_jobs.add(prepared, submitted));
    new_jobs.failures.extend(errors);
    new_jobs.report(cx, args.wait)
}
