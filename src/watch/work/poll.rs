//! Asking for the list, again and again, with as little history as will do.

use std::{
    sync::mpsc::{Receiver, RecvTimeoutError, Sender},
    thread,
    time::{Duration, Instant},
};

use crate::{
    clusters::{Found, Site},
    error::{Error, Kind, Result},
    model::{IdSpec, Part, Selection, State, Time, Window},
    watch::{
        ledger::{LAG, Ledger},
        message::{Message, Refresh},
        snapshot,
        snapshot::Board,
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
    site: &'static Site,
    selection: Selection,
    full: bool,
    interval: Duration,
    ledger: Ledger,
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
    pub fn new(site: &'static Site, selection: Selection, full: bool, interval: Duration) -> Poller {
        let is_ending = |code: &String| site.schedulers().any(|own| own.state_of(code).is_some_and(State::is_ending));
        let window = selection.history.unwrap_or(match selection.native_states.iter().any(is_ending) {
            true => site.host.clock().last_day(),
            false => Window { since: site.host.now() - JUST_ENDED, until: None },
        });
        Poller {
            site,
            full: full || !selection.accounts.is_empty(),
            selection,
            interval,
            ledger: Ledger::default(),
            window,
            is_backlog: true,
            skips: 0,
            setbacks: 0,
            history_failure: None,
            heard_at: None,
            is_checked: false,
        }
    }

    pub fn run(mut self, wishes: &Receiver<Refresh>, post: &Sender<Message>) {
        loop {
            let _ = post.send(Message::Asking);
            let _ = post.send(self.look().map_or_else(Message::Fatal, Message::Board));
            let rested = Instant::now() + SHORTEST_PAUSE;
            let first = match wishes.recv_timeout(self.interval) {
                Err(RecvTimeoutError::Disconnected) => return,
                wish => wish.ok(),
            };
            thread::sleep(rested.saturating_duration_since(Instant::now()));
            first.into_iter().chain(wishes.try_iter()).for_each(|wish| self.grant(wish));
        }
    }

    fn grant(&mut self, wish: Refresh) {
        self.skips = 0;
        match wish {
            Refresh::Now => {}
            Refresh::WithoutEnded => self.ledger.dismiss(true),
            Refresh::WithHistory => {
                self.ledger.dismiss(false);
                self.window.since = self.window.since.min(self.site.host.clock().last_day().since);
                self.is_backlog = true;
            }
        }
    }

    /// An error ends the view: the selection is wrong, or there is no scheduler.
    fn look(&mut self) -> Result<Board> {
        let (start, now, with_history) = (Instant::now(), self.site.host.now(), self.skips == 0);
        self.check_spelling()?;
        let Selection { ids, users, .. } = self.selection.clone();
        let asked = Selection { ids, users, history: with_history.then_some(self.window), ..Selection::default() };
        let Found { jobs, missing, mut failures } = match self.site.select(&asked, self.full) {
            Err(error) if error.kind != Kind::Unavailable && self.heard_at.is_none() => return Err(error),
            Err(error) => Found { failures: vec![error], ..Found::default() },
            Ok(found) => found,
        };
        self.site.require_scheduler()?;
        let (whole, is_silent) = (failures.is_empty(), jobs.is_empty() && !failures.is_empty());
        let is_first = with_history && self.window == Window::ALL;
        let mut missing = Found { missing, ..Found::default() }.errors();
        missing.retain(|_| is_first);
        if let Some(error) = missing.last().filter(|_| jobs.is_empty()) {
            return Err(error.clone());
        }
        if with_history && self.is_backlog {
            self.ledger.allowance = usize::MAX;
        }
        self.ledger.hear(jobs, whole, now);
        if with_history && self.is_backlog {
            self.ledger.allowance = self.ledger.ended_count();
        }
        if !is_silent && !self.ledger.is_stale() {
            self.heard_at = Some(now);
        }
        match (with_history, whole) {
            (true, true) => {
                self.count_tasks();
                let rest = (start.elapsed() * HISTORY_REST).div_duration_f64(self.interval) as u32;
                self.skips = if self.is_backlog { 0 } else { rest };
                (self.window, self.is_backlog) = (Window { since: now - LAG, until: None }, false);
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
        let board = self.ledger.board(&self.selection, &self.site.host.viewer());
        Ok(Board { heard_at: self.heard_at, is_stale: board.is_stale || is_silent, failure, missing, ..board })
    }

    /// The filters are applied here and not by `select`, which must see them once to refuse a misspelt one.
    fn check_spelling(&mut self) -> Result<()> {
        let Selection { queues, nodes, native_states, .. } = &self.selection;
        if !self.is_checked && [queues, nodes, native_states].iter().any(|names| !names.is_empty()) {
            match self.site.select(&self.selection, false) {
                Err(error) if error.kind == Kind::Usage => return Err(error),
                _ => self.is_checked = true,
            }
        }
        Ok(())
    }

    /// Fetches, once for each array, the tasks that ended before it came into sight.
    fn count_tasks(&mut self) {
        // Named jobs came with their history, and more would bring in tasks that were not named.
        if !self.selection.ids.is_empty() {
            let all: Vec<_> = self.ledger.uncounted().map(snapshot::family).collect();
            return self.ledger.count(all, Vec::new());
        }
        let whole = |job| (snapshot::family(job), IdSpec { part: Part::Whole, ..snapshot::id_of(job) });
        let (arrays, ids): (Vec<_>, Vec<_>) = self.ledger.uncounted().take(MOST_COUNTED).map(whole).unzip();
        if !ids.is_empty()
            && let Ok(found) = self.site.select(&Selection::of_ids(ids), self.full)
            && found.failures.is_empty()
        {
            self.ledger.count(arrays, found.jobs);
        }
    }
}
