//! Asking for the list, again and again, with as little history as will do.

use std::{
    sync::mpsc::{Receiver, RecvTimeoutError, Sender},
    thread,
    time::{Duration, Instant},
};

use crate::{
    clusters::{Clusters, Found},
    error::{Error, ErrorKind, Result},
    model::{Fields, IdSpec, Part, Selection, State, Time, Window},
    watch::{
        cache::{JobCache, LAG},
        message::{Message, Refresh},
        snapshot,
        snapshot::Snapshot,
    },
};

/// Jobs that ended this shortly before the start are in sight too.
const JUST_ENDED: Time = 600;
/// Keys cannot make the scheduler be asked more often than this.
const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
/// Where history is slow to read, it is left alone for this many times as long as it took.
const HISTORY_REST: u32 = 10;
/// How many looks do without history once it has failed twice.
const RETRY_AFTER: u32 = 6;
/// The most arrays whose earlier tasks are asked for in one look.
const MOST_COUNTED: usize = 100;

pub struct Poller {
    clusters: &'static Clusters,
    selection: Selection,
    fields: Fields,
    interval: Duration,
    cache: JobCache,
    /// What the next look at history covers, and whether that is all that the user asked for.
    window: Window,
    is_backlog: bool,
    /// How many looks come before that one.
    skips: u32,
    /// How often in a row history has failed while the plain list came, and with what.
    setbacks: u32,
    history_failure: Option<Error>,
    heard_at: Option<Time>,
    is_checked: bool,
}

impl Poller {
    pub fn new(
        clusters: &'static Clusters,
        selection: Selection,
        fields: Fields,
        interval: Duration,
    ) -> Poller {
        let is_ending = |code: &String| {
            clusters
                .iter()
                .any(|own| (own.kind.state_of)(code).is_some_and(State::is_ending))
        };
        let window =
            selection
                .history
                .unwrap_or(match selection.native_states.iter().any(is_ending) {
                    true => clusters.machine.clock().last_day(),
                    false => Window {
                        since: clusters.machine.now() - JUST_ENDED,
                        until: None,
                    },
                });
        Poller {
            clusters,
            fields: fields | selection.fields(),
            selection,
            interval,
            cache: JobCache::default(),
            window,
            is_backlog: true,
            skips: 0,
            setbacks: 0,
            history_failure: None,
            heard_at: None,
            is_checked: false,
        }
    }

    pub fn run(mut self, requests: &Receiver<Refresh>, post: &Sender<Message>) {
        loop {
            let _ = post.send(Message::Asking);
            let _ = post.send(self.look().map_or_else(Message::Fatal, Message::Snapshot));
            let rested = Instant::now() + SHORTEST_PAUSE;
            let first = match requests.recv_timeout(self.interval) {
                Err(RecvTimeoutError::Disconnected) => return,
                request => request.ok(),
            };
            thread::sleep(rested.saturating_duration_since(Instant::now()));
            first
                .into_iter()
                .chain(requests.try_iter())
                .for_each(|request| self.grant(request));
        }
    }

    fn grant(&mut self, request: Refresh) {
        self.skips = 0;
        match request {
            Refresh::Now => {}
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

    /// An error ends the view: the selection is wrong, or there is no scheduler.
    fn look(&mut self) -> Result<Snapshot> {
        let (start, now, with_history) =
            (Instant::now(), self.clusters.machine.now(), self.skips == 0);
        self.check_spelling()?;
        let Selection { ids, users, .. } = self.selection.clone();
        let asked = Selection {
            ids,
            users,
            history: with_history.then_some(self.window),
            ..Selection::default()
        };
        let Found {
            jobs,
            missing,
            mut failures,
        } = match self.clusters.select(&asked, self.fields) {
            Err(error) if error.kind != ErrorKind::Unavailable && self.heard_at.is_none() => {
                return Err(error);
            }
            Err(error) => Found {
                failures: vec![error],
                ..Found::default()
            },
            Ok(found) => found,
        };
        self.clusters.require_one()?;
        let (whole, is_silent) = (failures.is_empty(), jobs.is_empty() && !failures.is_empty());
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
        if !is_silent && !self.cache.is_stale() {
            self.heard_at = Some(now);
        }
        match (with_history, whole) {
            (true, true) => {
                self.count_tasks();
                let rest = (start.elapsed() * HISTORY_REST).div_duration_f64(self.interval) as u32;
                self.skips = if self.is_backlog { 0 } else { rest };
                (self.window, self.is_backlog) = (
                    Window {
                        since: now - LAG,
                        until: None,
                    },
                    false,
                );
                (self.setbacks, self.history_failure) = (0, None);
            }
            // The plain list comes next, so that a fault of history alone does not hold it up.
            (true, false) => {
                self.setbacks += 1;
                self.skips = if self.setbacks > 1 { RETRY_AFTER } else { 1 };
                self.history_failure = failures.first().cloned().filter(|_| self.setbacks > 1);
            }
            (false, true) => self.skips -= 1,
            (false, false) => (self.skips, self.setbacks, self.history_failure) = (0, 0, None),
        }
        let failure = failures.drain(..).next().or(self.history_failure.clone());
        let snapshot = self
            .cache
            .snapshot(&self.selection, &self.clusters.machine.viewer());
        Ok(Snapshot {
            heard_at: self.heard_at,
            is_stale: snapshot.is_stale || is_silent,
            failure,
            missing,
            ..snapshot
        })
    }

    /// The filters are applied here and not by `select`, which must see them once to refuse a misspelt one.
    fn check_spelling(&mut self) -> Result<()> {
        let Selection {
            queues,
            nodes,
            native_states,
            ..
        } = &self.selection;
        if !self.is_checked
            && [queues, nodes, native_states]
                .iter()
                .any(|names| !names.is_empty())
        {
            match self.clusters.select(&self.selection, Fields::PLAIN) {
                Err(error) if error.kind == ErrorKind::Usage => return Err(error),
                _ => self.is_checked = true,
            }
        }
        Ok(())
    }

    /// Fetches, once for each array, the tasks that ended before it came into sight.
    fn count_tasks(&mut self) {
        // Named jobs came with their history, and more would bring in tasks that were not named.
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
            self.cache.uncounted().take(MOST_COUNTED).map(whole).unzip();
        if !ids.is_empty()
            && let Ok(found) = self.clusters.select(&Selection::of_ids(ids), self.fields)
            && found.failures.is_empty()
        {
            self.cache.count(arrays, found.jobs);
        }
    }
}
