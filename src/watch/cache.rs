//! The jobs that the live view knows, and which of them it shows.

use std::{collections::HashSet, time::Duration};

use itertools::Itertools;

use super::{
    snapshot,
    snapshot::{Family, Group, Snapshot},
};
use crate::{
    model::{Job, Reason, Selection, Time, Viewer, rollup},
    track::Timeline,
};

/// Seconds by which an accounting record may be later than its scheduler says.
const LAG_MARGIN: Time = 120;
/// How many ended jobs are kept, in addition to the history that the user requested.
const MAX_ENDED: usize = 5_000;

#[derive(Default)]
pub struct JobCache {
    /// All jobs, without the filters. Otherwise a job that stops matching would seem to have ended.
    timeline: Timeline,
    /// The active jobs that the last poll did not return, because it failed in part.
    stale: HashSet<Family>,
    /// The arrays whose earlier tasks have been fetched.
    counted: HashSet<Family>,
    /// The rows of the last snapshot.
    shown: HashSet<Family>,
    /// The rows of the last snapshot that had no outcome yet.
    open: HashSet<Family>,
    /// The ended jobs that the user has hidden.
    dismissed: HashSet<Family>,
    /// How many ended jobs came with the history that the user requested.
    pub allowance: usize,
    /// The longest lag of accounting among the clusters, once it has been read.
    pub site_lag: Option<Duration>,
}

impl JobCache {
    /// Seconds that an accounting record may take to appear. History queries overlap by this much.
    pub fn lag(&self) -> Time {
        self.site_lag.unwrap_or_default().as_secs() as Time + LAG_MARGIN
    }

    /// Merges a new listing. If it is not `whole`, an active job that it lacks stays unchanged.
    pub fn update(&mut self, fresh: Vec<Job>, whole: bool, now: Time) {
        let live: HashSet<Family> = fresh
            .iter()
            .filter(|job| !job.ended)
            .map(snapshot::family)
            .collect();
        self.timeline.give_up_on_records(now - self.lag());
        self.timeline.update(fresh, whole, now);
        self.stale = self
            .timeline
            .jobs
            .iter()
            .filter(|job| !job.ended)
            .map(snapshot::family)
            .filter(|family| !live.contains(family))
            .collect();
        self.forget_the_oldest();
    }

    pub fn is_stale(&self) -> bool {
        !self.stale.is_empty()
    }

    /// A record of each array whose earlier tasks may be missing, the newest first.
    pub fn uncounted(&self) -> impl Iterator<Item = &Job> {
        self.timeline
            .jobs
            .chunk_by(|a, b| a.key() == b.key())
            .rev()
            .map(|records| &records[0])
            .filter(|job| {
                job.id.tasks().is_some() && !self.counted.contains(&snapshot::family(job))
            })
    }

    /// Adds the full history of these arrays, and marks them as counted.
    pub fn count(&mut self, arrays: impl IntoIterator<Item = Family>, history: Vec<Job>) {
        self.counted.extend(arrays);
        self.timeline.add_history(history);
    }

    /// Hides the jobs that have ended so far, or shows them again.
    pub fn dismiss(&mut self, is_dismissed: bool) {
        self.dismissed = if is_dismissed {
            self.ended_rows().map(|(_, family)| family).collect()
        } else {
            HashSet::new()
        };
    }

    fn ended_rows(&self) -> impl Iterator<Item = (Option<Time>, Family)> {
        rollup::groups(&self.timeline.jobs)
            .filter(|records| records.iter().all(|job| job.ended))
            .map(|records| {
                (
                    records.iter().filter_map(|job| job.ended_at).max(),
                    snapshot::family(&records[0]),
                )
            })
    }

    pub fn ended_count(&self) -> usize {
        self.ended_rows().count()
    }

    fn forget_the_oldest(&mut self) {
        let newest_first = self.ended_rows().sorted_unstable().rev();
        let forgotten: HashSet<Family> = newest_first
            .skip(self.allowance.saturating_add(MAX_ENDED))
            .map(|(_, family)| family)
            .collect();
        self.timeline
            .jobs
            .retain(|job| !forgotten.contains(&snapshot::family(job)));
        self.counted.retain(|family| !forgotten.contains(family));
    }

    pub fn snapshot(&mut self, selection: &Selection, viewer: &Viewer) -> Snapshot {
        let closed = selection
            .history
            .is_some_and(|window| window.until.is_some());
        let is_selected =
            |job: &&Job| selection.matches(job) && (!closed || selection.is_in_time(job));
        let mut entries = Vec::new();
        let mut just_ended = Vec::new();
        let mut shown = HashSet::new();
        let mut open = HashSet::new();
        for all in rollup::groups(&self.timeline.jobs) {
            let family = snapshot::family(&all[0]);
            let has_ended = all.iter().all(|job| job.ended);
            if !has_ended {
                self.dismissed.remove(&family);
            }
            // A job that ends while it is shown stays in the list, even if the filters exclude it now.
            let stays = has_ended && self.shown.contains(&family);
            let mut records: Vec<Job> = all
                .iter()
                .filter(|job| stays || is_selected(job))
                .cloned()
                .collect();
            if records.is_empty() || self.dismissed.contains(&family) {
                continue;
            }
            let is_partial_array =
                records.len() < all.len() || all.iter().any(|job| job.is_partial_array);
            for job in &mut records {
                job.is_partial_array = is_partial_array;
            }
            let row = rollup::summary(&records);
            shown.insert(family);
            if !has_ended || all.iter().any(|job| job.reason == Reason::AwaitingRecord) {
                open.insert(family);
            } else if self.open.contains(&family) {
                just_ended.push(row.clone());
            }
            records.retain(|job| job.id.tasks().is_some());
            let progress = if self.counted.contains(&family) {
                rollup::tally(all)
            } else {
                Vec::new()
            };
            entries.push((
                row,
                Group {
                    tasks: records,
                    progress,
                    is_stale: self.stale.contains(&family),
                    ..Group::default()
                },
            ));
        }
        self.shown = shown;
        self.open = open;
        Snapshot {
            just_ended,
            is_stale: self.is_stale(),
            ..Snapshot::new(entries, viewer)
        }
    }
}
