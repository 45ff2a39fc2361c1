//! `jobs wait`

use std::{
    collections::HashSet,
    sync::mpsc,
    thread,
    time::{Duration, Instant},
};

use super::{Context, args::Selecting};
use crate::{
    error::{Exit, Result},
    model::{Job, Part, Selection, State, Window, rollup, units},
    output::{self, Format},
    report, wait,
};

/// Wait until jobs have ended: all your active ones by default
///
/// It exits 0 only if all completed, and 4 if one ended in any other way, left no record, or can never start. A held
/// job is waited for. It outlasts a restart of the scheduler and a requeue. Ctrl-C ends the wait and leaves the jobs.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  jobs wait 12 && echo done
  jobs wait 12 13_1-50 --for 2h               exits 124 if that is not enough
  jobs wait -n 'sweep*'                       those that are active and match now
  jobs wait -n 'sweep*' -a                    also those that ended in the last day
  jobs wait 12 --json | jq -r '.[] | select(.state != \"completed\") | .id'")]
pub struct Args {
    /// Give up after this long
    #[arg(long = "for", value_name = "DURATION", value_parser = units::parse_duration)]
    limit: Option<u64>,
    #[command(flatten)]
    selecting: Selecting,
}

pub fn run(cx: &'static Context, args: Args) -> Result<Exit> {
    let deadline = args.limit.map(|seconds| Instant::now() + Duration::from_secs(seconds));
    let ids = match args.selecting.strict_selection(cx)? {
        None => Vec::new(),
        Some(selection) if !selection.ids.is_empty() && args.selecting.filters.is_empty() => selection.ids,
        Some(selection) => {
            // Half a selection would let the wait succeed while the other half still runs.
            let mut found = cx.site.select(&selection, false)?;
            // The job that this runs in, such as an interactive session, cannot end first.
            for scheduler in cx.site.schedulers() {
                let is_own = |job: &&Job| job.scheduler == scheduler.name() && scheduler.encloses_us(job);
                let Some(own) = found.jobs.iter().find(is_own).cloned() else { continue };
                report::note(&format!("job {} is left out, since this runs inside it", own.id.with_part(Part::Whole)));
                found.jobs.retain(|job| job.family() != own.family());
            }
            if !found.errors().is_empty() {
                return Ok(report::errors(&found.errors()));
            } else if found.jobs.is_empty() {
                report::note("there are no such jobs to wait for");
            } else if args.selecting.ids.is_empty() && args.selecting.filters.is_empty() {
                let whose = if selection.history.is_some() { "all your jobs" } else { "all your active jobs" };
                report::note(&format!("no job was named, so this waits for {whose}: {}", listed(&found.jobs)));
            }
            if selection.history.is_none() {
                warn_of_recent_failures(cx, &selection, &found.jobs, deadline);
            }
            rollup::groups(&found.jobs).map(|records| (&rollup::row_id(records)).into()).collect()
        }
    };
    let waited = wait::for_ids(&cx.site, ids, deadline)?;
    let rows = if cx.format == Format::Table { rollup::roll_up(waited.jobs.clone()) } else { waited.jobs.clone() };
    let printed = match rows.is_empty() && !waited.failures.is_empty() {
        true => Ok(()),
        false => output::job::VIEW.layout(cx.format).print(&rows, &cx.host.viewer()),
    };
    // How the jobs ended counts, even if no one reads about it.
    Ok(report::failure(printed).max(waited.report(&cx.site)))
}

/// The ids of the first few jobs, with an array once.
fn listed(jobs: &[Job]) -> String {
    const MOST_NAMED: usize = 5;
    let mut ids: Vec<String> =
        rollup::groups(jobs).map(|records| records[0].id.with_part(Part::Whole).to_string()).collect();
    ids.dedup();
    let more = ids.split_off(ids.len().min(MOST_NAMED)).len();
    ids.join(", ") + &if more > 0 { format!(" and {more} more") } else { String::new() }
}

/// A filter takes only active jobs, so one that failed just before the wait began would pass for a success.
fn warn_of_recent_failures(cx: &'static Context, selection: &Selection, awaited: &[Job], deadline: Option<Instant>) {
    const RECENT: i64 = 3_600;
    let history = Some(Window { since: cx.host.now() - RECENT, until: None });
    let (selection, (sender, receiver)) = (Selection { history, ..selection.clone() }, mpsc::channel());
    thread::spawn(move || drop(sender.send(cx.site.select(&selection, false))));
    // The wait itself needs no history, so it goes on without this warning if there is none, or none in time.
    let time_left = deadline.map_or(Duration::MAX, |deadline| deadline.saturating_duration_since(Instant::now()));
    let Ok(Ok(found)) = receiver.recv_timeout(time_left) else { return };
    let mut failed = found.jobs;
    let awaited: HashSet<_> = awaited.iter().filter(|job| !job.excerpt).map(Job::family).collect();
    failed.retain(|job| job.ended && job.state != State::Completed && !awaited.contains(&job.family()));
    if !failed.is_empty() {
        report::warning(&format!(
            "matching jobs have ended in the last hour ({}): {}; they do not count unless you add -a",
            rollup::tally_text(&rollup::tally(&failed)),
            listed(&failed)
        ));
    }
}
