//! Decides which queries a call makes, so that their number does not grow with that of the calls.
//!
//! A lone call looks its ids up. Calls that follow each other share a listing of the user's jobs.
//! The ids that the listing cannot answer are deferred, and looked up together after the next one.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    mem,
    time::Duration,
};

use serde::{Deserialize, Serialize};

use super::{
    Status,
    entry::{Entry, Millis, Word, has_passed},
};
use crate::{
    clusters::{Clusters, Index, choose::is_reserved},
    error::{Error, ErrorKind, Result, joined},
    model::{Fields, IdSpec, Job, JobNumber, Part, Selection, State, Time, Window, time::DAY},
    track::{Tracker, tracker::MARGIN},
};

/// How long an answer is used, and the shortest time between two listings. A listing costs up to
/// five native calls.
const LIFETIME: Millis = 10_000;
/// A call is alone if there was none for this long. A failed query is not repeated for this long.
const QUIET: Millis = 5_000;
/// How far back the first listing goes, and how long an entry is kept, in seconds.
const HISTORY: Time = 3_600;
/// How far a listing reaches back before the previous one, for records that were written late.
const OVERLAP: Time = 120;

#[derive(Default, Serialize, Deserialize)]
pub struct Cache {
    /// By id, as `Cache::spelling` writes it.
    entries: BTreeMap<String, Entry>,
    deferred: BTreeSet<String>,
    called_at: Millis,
    listed_at: Millis,
    failed_at: Millis,
    /// The highest number in the last listing.
    newest: Option<JobNumber>,
    /// Whether one more look-up may be made at once. Each lone call allows one.
    has_spare_look_up: bool,
    /// The labels of the clusters that were present at the last query.
    labels: Vec<String>,
    /// The schedulers' own names for them, in lower case.
    names: BTreeSet<String>,
    /// How long a record may be missing.
    lag: Option<Duration>,
}

fn now() -> Millis {
    jiff::Timestamp::now().as_millisecond()
}

/// Whether `time` is less than `length` ago. A later time is not: the clock may have been set back.
fn is_within(length: Millis, time: Millis, now: Millis) -> bool {
    (0..length).contains(&now.saturating_sub(time))
}

impl Cache {
    pub fn answer(&mut self, clusters: &Clusters, ids: &[IdSpec]) -> Result<Vec<Status>> {
        let start = now();
        let result = if is_within(QUIET, self.failed_at, start) {
            Ok(())
        } else if is_within(QUIET, self.called_at, start) {
            self.share_queries(clusters, ids, start)
        } else {
            self.has_spare_look_up = true;
            // The site may have changed its settings since the last call.
            self.lag = None;
            self.look_up(clusters, ids.to_vec())
        };
        // Whole seconds, so that most calls leave the file as it is.
        self.called_at = now() / 1_000 * 1_000;
        self.absorb_outage(clusters, result)?;
        Ok(self.statuses(ids, start))
    }

    pub fn answer_exactly(&mut self, clusters: &Clusters, ids: &[IdSpec]) -> Result<Vec<Status>> {
        let start = now();
        let result = self.look_up(clusters, ids.to_vec());
        self.absorb_outage(clusters, result)?;
        Ok(self.statuses(ids, start))
    }

    pub fn has_deferred_ids(&self) -> bool {
        !self.deferred.is_empty()
    }

    pub fn is_in_doubt(&self, ids: &[IdSpec]) -> bool {
        let is_in_doubt = |id| {
            self.entries
                .get(&self.key(id))
                .is_some_and(Entry::is_in_doubt)
        };
        !is_within(QUIET, self.failed_at, now()) && ids.iter().any(is_in_doubt)
    }

    fn statuses(&self, ids: &[IdSpec], start: Millis) -> Vec<Status> {
        let status = |id: &IdSpec| {
            let entry = self.current(id, start);
            Status {
                id: id.clone(),
                scheduler: entry.and_then(|entry| entry.scheduler.clone()),
                word: entry.map_or(Word::Running, |entry| entry.word),
                state: entry.and_then(|entry| State::from_name(entry.state.as_ref()?)),
            }
        };
        ids.iter().map(status).collect()
    }

    /// The entry of an id, if it was recent when the call started or has been checked since.
    fn current(&self, id: &IdSpec, start: Millis) -> Option<&Entry> {
        let entry = self.entries.get(&self.key(id))?;
        (entry.checked_at > start - LIFETIME && entry.checked_at <= now()).then_some(entry)
    }

    /// Drops the parts of an id that are known to add nothing.
    fn spelling(&self, id: &IdSpec) -> IdSpec {
        let mut id = id.clone();
        id.prefix
            .take_if(|prefix| is_reserved(prefix) && self.labels == [prefix.as_str()]);
        id.cluster_name
            .take_if(|name| self.labels.len() == 1 && self.names.contains(&name.to_lowercase()));
        id
    }

    fn key(&self, id: &IdSpec) -> String {
        let id = self.spelling(id);
        match &id.cluster_name {
            Some(name) => format!("{id};{name}"),
            None => id.to_string(),
        }
    }

    /// An id that a look-up could refuse is never deferred, so that only its own call fails.
    fn can_defer(&self, clusters: &Clusters, id: &IdSpec) -> bool {
        let candidates = clusters.iter().filter(|cluster| {
            cluster.may_have(id) && self.labels.iter().any(|label| label == cluster.id.label)
        });
        candidates.count() == 1 && self.spelling(id).cluster_name.is_none()
    }

    fn share_queries(&mut self, clusters: &Clusters, ids: &[IdSpec], start: Millis) -> Result<()> {
        let mut unknown = ids.to_vec();
        unknown.retain(|id| self.current(id, start).is_none());
        let mut due = Vec::new();
        if !unknown.is_empty() && !is_within(LIFETIME, self.listed_at, start) {
            self.list(clusters)?;
            unknown.retain(|id| self.current(id, start).is_none());
            for key in mem::take(&mut self.deferred) {
                due.extend(IdSpec::parse_list(&key).unwrap_or_default());
            }
            due.retain(|id| self.current(id, start).is_none() && self.can_defer(clusters, id));
        }
        // A number above all those in the listing is most likely a job that was submitted since.
        let is_old = |id: &IdSpec| self.newest.is_none_or(|newest| id.number <= newest);
        if !due.is_empty()
            || !unknown.iter().all(|id| self.can_defer(clusters, id))
            || (unknown.iter().any(is_old) && mem::take(&mut self.has_spare_look_up))
        {
            due.append(&mut unknown);
            return self.look_up(clusters, due);
        }
        for id in &unknown {
            self.deferred.insert(self.key(id));
        }
        Ok(())
    }

    /// Turns a failed query into a warning. No call repeats the query for some seconds.
    fn absorb_outage(&mut self, clusters: &Clusters, result: Result<()>) -> Result<()> {
        match result {
            Err(error) if error.kind == ErrorKind::Unavailable => {
                clusters.require_one()?;
                self.failed_at = now();
                for entry in self.entries.values_mut() {
                    entry.restart_doubt();
                }
                clusters
                    .ui
                    .warn_later(format!("{error}; jobs count as running until it answers"));
                Ok(())
            }
            result => result,
        }
    }

    fn look_up(&mut self, clusters: &Clusters, ids: Vec<IdSpec>) -> Result<()> {
        let ids: HashSet<IdSpec> = ids.iter().map(|id| self.spelling(id)).collect();
        let mut tracker = Tracker::new(ids.iter().cloned().collect());
        require_complete(tracker.poll(clusters, false)?)?;
        let jobs = tracker.jobs();
        let growing: HashSet<JobNumber> = tracker
            .wanted()
            .filter(|followed| !followed.is_final && followed.ended_unsized_at().is_some())
            .map(|followed| followed.id.number)
            .collect();
        self.start_update(clusters, &jobs);
        let index = Index::of(&jobs);
        let now = now();
        for id in &ids {
            let key = self.key(id);
            self.deferred.remove(&key);
            self.entries.entry(key).or_default().update(
                &matching(id, &jobs, &index),
                growing.contains(&id.number),
                now,
                || lag(&mut self.lag, clusters),
            );
        }
        Ok(())
    }

    /// Lists the user's active jobs, and those that have ended since the last listing.
    fn list(&mut self, clusters: &Clusters) -> Result<()> {
        let since = (self.listed_at.min(now()) / 1_000).max(clusters.machine.now() - HISTORY);
        let selection = Selection {
            history: Some(Window {
                since: since - OVERLAP,
                until: None,
            }),
            ..Selection::own(clusters.machine.user()?)
        };
        let found = clusters.select(&selection, Fields::PLAIN)?;
        require_complete(found.failures)?;
        let jobs = found.jobs;
        self.start_update(clusters, &jobs);
        self.newest = jobs.iter().map(|job| job.id.number).max();
        let index = Index::of(&jobs);
        let mut keys: BTreeSet<String> =
            self.entries.keys().chain(&self.deferred).cloned().collect();
        for job in &jobs {
            let mut id = IdSpec::from(&job.id);
            keys.insert(id.to_string());
            id.prefix = None;
            keys.insert(id.to_string());
            id.part = Part::Whole;
            keys.insert(id.to_string());
        }
        let now = now();
        for key in keys {
            if let Ok([id]) = IdSpec::parse_list(&key).as_deref()
                && id.cluster_name.is_none()
            {
                self.apply_listing(clusters, key, id, &matching(id, &jobs, &index), now);
            }
        }
        self.listed_at = now;
        Ok(())
    }

    /// Updates one entry from its records in a listing. If they do not settle the word, the entry
    /// grows old, and the id is looked up when a call asks for it.
    fn apply_listing(
        &mut self,
        clusters: &Clusters,
        key: String,
        id: &IdSpec,
        records: &[Job],
        now: Millis,
    ) {
        if records.iter().any(|job| job.cluster != records[0].cluster) {
            self.entries.remove(&key);
            return;
        }
        // An array may have more tasks, which ended before the listing's window.
        let is_all = matches!(records, [job] if job.id.part == id.part);
        if is_all || records.iter().any(|job| !job.ended && !job.is_stuck()) {
            let entry = self.entries.entry(key).or_default();
            entry.update(records, false, now, || lag(&mut self.lag, clusters));
            entry.was_listed = is_all;
            return;
        }
        let Some(entry) = self.entries.get_mut(&key) else {
            return;
        };
        let is_unchanged = if entry.word != Word::Running {
            let is_known = |job: &Job| job.ended && job.ended_at <= Some(entry.read_at / 1_000);
            records.iter().all(is_known)
        } else if entry.was_listed && records.is_empty() {
            // It has left the queue. A look-up is of no use until its record is overdue.
            entry.state = None;
            let since = *entry.unrecorded_since.get_or_insert(now);
            !has_passed(since, lag(&mut self.lag, clusters), now)
        } else {
            false
        };
        if is_unchanged {
            entry.checked_at = now;
        }
    }

    /// Notes which clusters have answered, and drops old entries.
    fn start_update(&mut self, clusters: &Clusters, jobs: &[Job]) {
        self.labels = clusters.iter().map(|own| own.id.label.into()).collect();
        self.names
            .extend(jobs.iter().map(|job| job.cluster_name.to_lowercase()));
        let now = clusters.machine.now();
        self.entries.retain(|_, entry| {
            // An engine that polls rarely must still learn that a job is gone.
            let kept = if entry.is_in_doubt() { DAY } else { HISTORY };
            entry.read_at / 1_000 > now - kept
        });
    }
}

fn require_complete(failures: Vec<Error>) -> Result<()> {
    if failures.is_empty() {
        return Ok(());
    }
    Err(Error {
        kind: ErrorKind::Unavailable,
        ..joined(failures)
    })
}

/// The records that an id names, each narrowed to the part that it names.
fn matching(id: &IdSpec, jobs: &[Job], index: &Index) -> Vec<Job> {
    index
        .candidates(id)
        .into_iter()
        .map(|at| &jobs[at])
        .filter(|job| id.is_for(job.cluster))
        .filter_map(|job| Some(job.narrowed(id.part_of(job)?)))
        .collect()
}

/// The longest time for which a record may be missing. `known` saves the query for it.
fn lag(known: &mut Option<Duration>, clusters: &Clusters) -> Duration {
    *known.get_or_insert_with(|| {
        let longest = clusters
            .iter()
            .map(|cluster| cluster.backend.lag())
            .map(|lag| lag.ending.max(lag.tasks))
            .max();
        longest.unwrap_or_default() + MARGIN
    })
}
