//! `jobs wait`

use std::{
    collections::HashSet,
    sync::mpsc,
    thread,
    time::{Duration, Instant},
};

use itertools::Itertools;

use super::{Context, args::Selecting};
use crate::{
    error::{Exit, Result},
    model::{Fields, IdSpec, Job, Part, Selection, State, Window, rollup, units},
    output,
    output::Format,
    track,
};

/// Wait until jobs have ended (by default, all your active jobs)
///
/// The exit code is 0 if all jobs completed. It is 4 if a job ended in another way, left no accounting record, or
/// can never start.
///
/// The wait continues while a job is held or requeued, and while the scheduler restarts. Ctrl-C stops the wait, but
/// does not cancel the jobs.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  jobs wait 12 && echo done
  jobs wait last --bell                       ring when your newest job has ended
  jobs wait 12 13_1-50 --for 2h               exit with 124 after two hours
  jobs wait -n 'sweep*'                       the active jobs that match now
  jobs wait -n 'sweep*' -a                    also the jobs that ended in the last day
  jobs wait 12 --json | jq -r '.[] | select(.state != \"completed\") | .id'")]
pub struct Args {
    /// Stop waiting after this time, and exit with 124
    #[arg(long = "for", value_name = "DURATION", value_parser = units::parse_duration)]
    limit: Option<u64>,
    /// Ring the terminal's bell when the wait ends
    #[arg(long)]
    bell: bool,
    #[command(flatten)]
    selecting: Selecting,
}

pub fn run(cx: &'static Context, args: Args) -> Result<Exit> {
    let deadline = args
        .limit
        .map(|seconds| Instant::now() + Duration::from_secs(seconds));
    let ids = match args.selecting.strict_selection(cx)? {
        None => Vec::new(),
        Some(selection) if !selection.ids.is_empty() && args.selecting.filters.is_empty() => {
            require_certain_ids(cx, &selection.ids)?;
            selection.ids
        }
        Some(selection) => {
            let mut found = cx.clusters.select(&selection, Fields::PLAIN)?;
            // Leave out the job that we run in, such as an interactive session. It cannot end before us.
            for cluster in cx.clusters.iter() {
                let is_own =
                    |job: &&Job| job.cluster == cluster.id && cluster.backend.is_own_job(job);
                let Some(own) = found.jobs.iter().find(is_own).cloned() else {
                    continue;
                };
                cx.ui.note(&format!(
                    "job {} is left out, since this runs inside it",
                    own.id.with_part(Part::Whole)
                ));
                found.jobs.retain(|job| job.key() != own.key());
            }
            // With an incomplete selection, the wait could succeed while other jobs still run.
            if !found.errors().is_empty() {
                return Ok(cx.ui.errors(&found.errors()));
            } else if found.jobs.is_empty() {
                cx.ui.note("there are no such jobs to wait for");
            } else if args.selecting.ids.is_empty() && args.selecting.filters.is_empty() {
                let whose = if selection.history.is_some() {
                    "all your jobs"
                } else {
                    "all your active jobs"
                };
                cx.ui.note(&format!(
                    "no job was named, so this waits for {whose}: {}",
                    listed(&found.jobs)
                ));
            }
            if selection.history.is_none() {
                warn_of_recent_failures(cx, &selection, &found.jobs, deadline);
            }
            rollup::groups(&found.jobs)
                .map(|records| (&rollup::row_id(records)).into())
                .collect()
        }
    };
    let waited = track::for_ids(&cx.clusters, ids, deadline);
    if args.bell {
        cx.ui.ring_bell();
    }
    let waited = waited?;
    let rows = if cx.format == Format::Table {
        rollup::roll_up(waited.jobs.clone())
    } else {
        waited.jobs.clone()
    };
    let printed = if rows.is_empty() && !waited.failures.is_empty() {
        Ok(())
    } else {
        output::job::VIEW
            .layout(cx.format)
            .print(&rows, &cx.machine.viewer())
    };
    // The exit code reports how the jobs ended, even if printing failed.
    Ok(cx
        .ui
        .report_if_failed(printed)
        .max(waited.report(&cx.clusters)))
}

/// Fails if a cluster that does not answer may have the job of an id without a prefix.
fn require_certain_ids(cx: &Context, ids: &[IdSpec]) -> Result<()> {
    let bare: Vec<IdSpec> = ids
        .iter()
        .filter(|id| id.prefix.is_none())
        .cloned()
        .collect();
    if bare.is_empty() || !cx.clusters.has_named() || !cx.clusters.are_several() {
        return Ok(());
    }
    let found = cx
        .clusters
        .select(&Selection::of_ids(bare), Fields::PLAIN)?;
    cx.clusters.refuse_bare_ids(ids, found.failures.iter())
}

/// The ids of the first few jobs, such as `12, 13 and 4 more`. An array is named once.
fn listed(jobs: &[Job]) -> String {
    const MAX_NAMED: usize = 5;
    let mut ids: Vec<String> = rollup::groups(jobs)
        .map(|records| records[0].id.with_part(Part::Whole).to_string())
        .dedup()
        .collect();
    let more = ids.split_off(ids.len().min(MAX_NAMED)).len();
    let named = ids.join(", ");
    if more > 0 {
        format!("{named} and {more} more")
    } else {
        named
    }
}

/// Warns about matching jobs that failed in the last hour. A filter selects only active jobs, so
/// the wait would otherwise succeed without mentioning them.
fn warn_of_recent_failures(
    cx: &'static Context,
    selection: &Selection,
    awaited: &[Job],
    deadline: Option<Instant>,
) {
    const RECENT: i64 = 3_600;
    let selection = Selection {
        history: Some(Window {
            since: cx.machine.now() - RECENT,
            until: None,
        }),
        ..selection.clone()
    };
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || drop(sender.send(cx.clusters.select(&selection, Fields::PLAIN))));
    // The wait does not need accounting. If accounting fails or is too slow, skip the warning.
    let time_left = deadline.map_or(Duration::MAX, |deadline| {
        deadline.saturating_duration_since(Instant::now())
    });
    let Ok(Ok(found)) = receiver.recv_timeout(time_left) else {
        return;
    };
    let mut failed = found.jobs;
    let awaited: HashSet<_> = awaited
        .iter()
        .filter(|job| !job.is_partial_array)
        .map(Job::key)
        .collect();
    failed
        .retain(|job| job.ended && job.state != State::Completed && !awaited.contains(&job.key()));
    if !failed.is_empty() {
        cx.ui.warning(&format!(
            "matching jobs have ended in the last hour ({}): {}; \
             they do not count unless you add -a",
            rollup::tally_text(&rollup::tally(&failed)),
            listed(&failed)
        ));
    }
}
