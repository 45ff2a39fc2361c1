//! Polls the schedulers for the list of jobs.
//!
//! Every poll lists the active jobs. History (accounting) is slower, so after the first poll only
//! the time since the last history query is read, and some polls skip it.

use std::{
    sync::mpsc::{Receiver, RecvTimeoutError, Sender},
    thread,
    time::{Duration, Instant},
};

use crate::{
    clusters::{Clusters, Found},
    error::{Error, ErrorKind, Result},
    model::{Fields, IdSpec, Part, Selection, Time, Window},
    watch::{
        cache::JobCache,
        message::{Message, Refresh},
        snapshot,
        snapshot::Snapshot,
    },
};

/// Jobs that ended up to this many seconds before the view started are shown too.
const JUST_ENDED: Time = 600;
/// The shortest time between polls, however often the user presses the refresh key.
const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
/// After a history query, the next one waits this many times as long as that one took. For example,
/// with an interval of 10s, a query that took 3s makes the next 3 polls skip history.
const HISTORY_REST: u32 = 10;
/// How many polls skip history after it has failed twice in a row.
const RETRY_AFTER: u32 = 6;
/// The most arrays whose earlier tasks are fetched in one poll.
const MAX_COUNTED: usize = 100;

pub struct Poller {
    clusters: &'static Clusters,
    selection: Selection,
    fields: Fields,
    interval: Duration,
    cache: JobCache,
    /// The time window of the next history query.
    window: Window,
    /// Whether that window is the whole history that the user requested, and not only an update.
    is_backlog: bool,
    /// How many polls skip history before the next history query.
    skips: u32,
    /// How many times in a row history has failed while the active jobs could be listed.
    history_failures: u32,
    history_failure: Option<Error>,
    updated_at: Option<Time>,
    is_checked: bool,
}

impl Poller {
    pub fn new(
        clusters: &'static Clusters,
        selection: Selection,
        fields: Fields,
        interval: Duration,
    ) -> Poller {
        let window = match selection.history {
            Some(window) => window,
            None if clusters.names_a_native_ending(&selection) => {
                clusters.machine.clock().last_day()
            }
            None => Window {
                since: clusters.machine.now() - JUST_ENDED,
                until: None,
            },
        };
        Poller {
            clusters,
            fields: fields | selection.fields(),
            selection,
            interval,
            cache: JobCache::default(),
            window,
            is_backlog: true,
            skips: 0,
            history_failures: 0,
            history_failure: None,
            updated_at: None,
            is_checked: false,
        }
    }

    pub fn run(mut self, requests: &Receiver<Refresh>, sender: &Sender<Message>) {
        loop {
            let _ = sender.send(Message::Polling);
            let _ = sender.send(self.poll().map_or_else(Message::Fatal, Message::Snapshot));
            let rested = Instant::now() + SHORTEST_PAUSE;
            let first = match requests.recv_timeout(self.interval) {
                Err(RecvTimeoutError::Disconnected) => return,
                request => request.ok(),
            };
            thread::sleep(rested.saturating_duration_since(Instant::now()));
            for request in first.into_iter().chain(requests.try_iter()) {
                self.apply(request);
            }
        }
    }

    fn apply(&mut self, request: Refresh) {
        self.skips = 0;
        match request {
            Refresh::Now => {}
            Refresh::Every(seconds) => self.interval = Duration::from_secs(seconds),
            Refresh::WithoutEnded => self.cache.dismiss(true),
            Refresh::WithHistory => {
                self.cache.dismiss(false);
                self.window.since = self
                    .window
                    .since
                    .min(self.clusters.machine.clock().last_day().since);
                self.is_backlog = true;
            }
        }
    }

    /// Polls once. An error ends the view: the selection is invalid, or there is no scheduler.
    fn poll(&mut self) -> Result<Snapshot> {
        let start = Instant::now();
        let now = self.clusters.machine.now();
        let with_history = self.skips == 0;
        self.check_spelling()?;
        let Selection {
            ids, users, is_own, ..
        } = self.selection.clone();
        let query = Selection {
            ids,
            users,
            is_own,
            history: with_history.then_some(self.window),
            ..Selection::default()
        };
        let Found {
            jobs,
            missing,
            failures,
        } = match self.clusters.select(&query, self.fields) {
            Err(error) if error.kind != ErrorKind::Unavailable && self.updated_at.is_none() => {
                return Err(error);
            }
            Err(error) => Found::failed(error),
            Ok(found) => found,
        };
        self.clusters.require_one()?;
        let whole = failures.is_empty();
        let has_no_answer = jobs.is_empty() && !whole;
        let is_first = with_history && self.window == Window::ALL;
        let mut missing = Found {
            missing,
            ..Found::default()
        }
        .errors();
        missing.retain(|_| is_first);
        if let Some(error) = missing.last().filter(|_| jobs.is_empty()) {
            return Err(error.clone());
        }
        if with_history && self.is_backlog {
            self.cache.allowance = usize::MAX;
        }
        self.cache.update(jobs, whole, now);
        if with_history && self.is_backlog {
            self.cache.allowance = self.cache.ended_count();
        }
        if !has_no_answer && !self.cache.is_stale() {
            self.updated_at = Some(now);
        }
        match (with_history, whole) {
            (true, true) => {
                self.count_tasks();
                if self.cache.site_lag.is_none() {
                    let lags = self.clusters.iter().map(|own| own.backend.lag().tasks);
                    self.cache.site_lag = lags.max();
                }
                let rest = (start.elapsed() * HISTORY_REST).div_duration_f64(self.interval) as u32;
                self.skips = if self.is_backlog { 0 } else { rest };
                self.window = Window {
                    since: now - self.cache.lag(),
                    until: None,
                };
                self.is_backlog = false;
                self.history_failures = 0;
                self.history_failure = None;
            }
            // The next poll skips history, so that active jobs still update if only accounting is down.
            (true, false) => {
                self.history_failures += 1;
                self.skips = if self.history_failures > 1 {
                    RETRY_AFTER
                } else {
                    1
                };
                self.history_failure = failures
                    .first()
                    .cloned()
                    .filter(|_| self.history_failures > 1);
            }
            (false, true) => self.skips -= 1,
            (false, false) => {
                self.skips = 0;
                self.history_failures = 0;
                self.history_failure = None;
            }
        }
        let failure = failures.into_iter().next().or(self.history_failure.clone());
        let snapshot = self
            .cache
            .snapshot(&self.selection, &self.clusters.machine.viewer());
        Ok(Snapshot {
            updated_at: self.updated_at,
            is_stale: snapshot.is_stale || has_no_answer,
            failure,
            missing,
            ..snapshot
        })
    }

    /// Passes the filters to `select` once, so that it can refuse a misspelt name. Polls leave the
    /// filters out, because the cache applies them.
    fn check_spelling(&mut self) -> Result<()> {
        let Selection {
            queues,
            nodes,
            gpu_models,
            native_states,
            ..
        } = &self.selection;
        if !self.is_checked
            && [queues, nodes, gpu_models, native_states]
                .iter()
                .any(|names| !names.is_empty())
        {
            match self.clusters.select(&self.selection, Fields::PLAIN) {
                Err(error) if error.kind == ErrorKind::Usage => return Err(error),
                // After an outage the next poll checks again.
                result => self.is_checked = result.is_ok_and(|found| found.failures.is_empty()),
            }
        }
        Ok(())
    }

    /// Fetches, once for each array, the tasks that ended before the array was first listed.
    fn count_tasks(&mut self) {
        // Jobs named by id came with their history. Fetching more would add tasks that were not named.
        if !self.selection.ids.is_empty() {
            let all: Vec<_> = self.cache.uncounted().map(snapshot::family).collect();
            return self.cache.count(all, Vec::new());
        }
        let whole = |job| {
            (
                snapshot::family(job),
                IdSpec {
                    part: Part::Whole,
                    ..snapshot::id_of(job)
                },
            )
        };
        let (arrays, ids): (Vec<_>, Vec<_>) =
            self.cache.uncounted().take(MAX_COUNTED).map(whole).unzip();
        if !ids.is_empty()
            && let Ok(found) = self.clusters.select(&Selection::of_ids(ids), self.fields)
            && found.failures.is_empty()
        {
            self.cache.count(arrays, found.jobs);
        }
    }
}
