//! The jobs that the live view knows, and which of them it shows.

use std::collections::HashSet;

use super::{
    snapshot,
    snapshot::{Family, Group, Snapshot},
};
use crate::{
    model::{Job, Reason, Selection, Time, Viewer, rollup},
    track::Timeline,
};

/// How long a record may take to appear. Each look at history reaches this far behind the one before.
pub const LAG: Time = 120;
/// Beyond the history that was asked for, so many ended jobs are kept.
const MOST_ENDED: usize = 5_000;

#[derive(Default)]
pub struct JobCache {
    /// The filters are not applied to these jobs, or one that stops matching would seem to have ended.
    timeline: Timeline,
    /// Those that were taken over from an earlier look.
    stale: HashSet<Family>,
    /// The arrays whose earlier tasks have been asked for.
    counted: HashSet<Family>,
    /// The rows of the last board, and those of them that had no outcome yet.
    shown: HashSet<Family>,
    open: HashSet<Family>,
    dismissed: HashSet<Family>,
    /// How many ended jobs came with the history that was asked for.
    pub allowance: usize,
}

impl JobCache {
    /// Takes in a listing. If it is not `whole`, an active job that it lacks is kept as it was.
    pub fn update(&mut self, fresh: Vec<Job>, whole: bool, now: Time) {
        let live: HashSet<Family> = fresh
            .iter()
            .filter(|job| !job.ended)
            .map(snapshot::family)
            .collect();
        self.timeline.give_up_on_records(now - LAG);
        self.timeline.update(fresh, whole, now);
        self.stale = self
            .timeline
            .jobs
            .iter()
            .filter(|job| !job.ended)
            .map(snapshot::family)
            .collect();
        self.stale.retain(|family| !live.contains(family));
        self.forget_the_oldest();
    }

    pub fn is_stale(&self) -> bool {
        !self.stale.is_empty()
    }

    /// A record of each array whose earlier tasks may be missing, the newest first.
    pub fn uncounted(&self) -> impl Iterator<Item = &Job> {
        let arrays = self
            .timeline
            .jobs
            .chunk_by(|a, b| a.key() == b.key())
            .rev()
            .map(|records| &records[0]);
        arrays.filter(|job| {
            job.id.tasks().is_some() && !self.counted.contains(&snapshot::family(job))
        })
    }

    /// Takes in the whole history of these arrays.
    pub fn count(&mut self, arrays: impl IntoIterator<Item = Family>, history: Vec<Job>) {
        self.counted.extend(arrays);
        self.timeline.add_history(history);
    }

    /// Puts what has ended out of sight, or brings it back.
    pub fn dismiss(&mut self, is_dismissed: bool) {
        self.dismissed = self
            .ended_rows()
            .filter(|_| is_dismissed)
            .map(|(_, family)| family)
            .collect();
    }

    fn ended_rows(&self) -> impl Iterator<Item = (Option<Time>, Family)> {
        let ended = rollup::groups(&self.timeline.jobs)
            .filter(|records| records.iter().all(|job| job.ended));
        ended.map(|records| {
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
        let mut ended: Vec<_> = self.ended_rows().collect();
        ended.sort_unstable();
        ended.truncate(
            ended
                .len()
                .saturating_sub(self.allowance.saturating_add(MOST_ENDED)),
        );
        let forgotten: HashSet<Family> = ended.into_iter().map(|(_, family)| family).collect();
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
            |job: &&Job| selection.admits(job) && (!closed || selection.is_in_time(job));
        let (mut entries, mut just_ended) = (Vec::new(), Vec::new());
        let (mut shown, mut open) = (HashSet::new(), HashSet::new());
        for all in rollup::groups(&self.timeline.jobs) {
            let (family, has_ended) = (snapshot::family(&all[0]), all.iter().all(|job| job.ended));
            if !has_ended {
                self.dismissed.remove(&family);
            }
            // A job that ends before the user's eyes stays, whatever state was selected.
            let stays = has_ended && self.shown.contains(&family);
            let mut records: Vec<Job> = all
                .iter()
                .filter(|job| stays || is_selected(job))
                .cloned()
                .collect();
            if records.is_empty() || self.dismissed.contains(&family) {
                continue;
            }
            let excerpt = records.len() < all.len() || all.iter().any(|job| job.excerpt);
            records.iter_mut().for_each(|job| job.excerpt = excerpt);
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
            let is_stale = self.stale.contains(&family);
            entries.push((
                row,
                Group {
                    tasks: records,
                    progress,
                    is_stale,
                    ..Group::default()
                },
            ));
        }
        (self.shown, self.open) = (shown, open);
        Snapshot {
            just_ended,
            is_stale: self.is_stale(),
            ..Snapshot::new(entries, viewer)
        }
    }
}
