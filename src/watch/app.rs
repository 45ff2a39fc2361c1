//! The state of the view, and how messages change it.
//!
//! Nothing here does I/O. `App` adds an `Order` to its list, and the main loop executes it.

use std::collections::VecDeque;

use itertools::Itertools;
use owo_colors::Style;
use ratatui::layout::Rect;

use super::{
    dialog::Dialog,
    list::List,
    log_view::{LogSource, LogView},
    message::{Inventory, Message, Order, Page, PageRequest, Refresh, Task},
    pace::Pace,
    snapshot,
    snapshot::{Key, Snapshot},
};
use crate::{
    error::Result,
    explain::words,
    logs::Stream,
    model::{Job, Outcome, OutcomeKind, Reason, State, Time, Viewer},
    output,
    output::{Layout, style},
};

/// Seconds for which a notice is shown.
const NOTICE_TIME: Time = 15;
/// For this many seconds after a job ends, accounting may still add to its record.
const SETTLING: Time = 120;
/// An array with more records than this is not reloaded each time that a task changes state.
const MANY_TASKS: usize = 500;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pane {
    List,
    Job,
    Log,
}

/// The parts of a row that, when they change, make its page out of date.
#[derive(PartialEq)]
struct RowStatus {
    state: State,
    reason: Reason,
    tally: Vec<(State, u64)>,
}

struct Notice {
    text: String,
    style: Style,
    at: Time,
}

/// The latest request for the page of a row.
struct LastRequest {
    key: Key,
    status: RowStatus,
    /// When the request was made. Zero forces a reload after the next poll.
    at: Time,
    is_answered: bool,
}

pub struct App {
    pub viewer: Viewer,
    pub pace: Pace,
    pub is_demo: bool,
    pub list: List,
    /// When the current poll started, if one is running.
    pub polling_since: Option<Time>,
    pub page: Option<Page>,
    pub log: LogView,
    pub inventory: Option<Inventory>,
    pub focus: Pane,
    /// The pane below the list, if the screen fits only one of the job and its log.
    pub lower: Pane,
    pub is_zoomed: bool,
    pub has_mouse: bool,
    /// Lines scrolled off the top of the job's pane, and of a dialog.
    pub page_top: usize,
    pub dialog_top: usize,
    pub dialog: Option<Dialog>,
    /// Dialogs that wait until the current one is closed.
    queued_dialogs: VecDeque<Dialog>,
    /// The action in progress, such as `cancel 12`.
    pub running_action: Option<String>,
    pub was_warned_on_quit: bool,
    notice: Option<Notice>,
    /// Where each pane was last drawn.
    pub areas: Vec<(Pane, Rect)>,
    pub orders: Vec<Order>,
    last_request: Option<LastRequest>,
    is_loading_inventory: bool,
}

impl App {
    pub fn new(layout: Layout<Job>, viewer: Viewer, interval: u64) -> App {
        App {
            pace: Pace::new(interval, viewer.clock.now),
            viewer,
            is_demo: false,
            list: List::new(layout),
            polling_since: None,
            page: None,
            log: LogView::new(),
            inventory: None,
            focus: Pane::List,
            lower: Pane::Job,
            is_zoomed: false,
            has_mouse: true,
            page_top: 0,
            dialog_top: 0,
            dialog: None,
            queued_dialogs: VecDeque::new(),
            running_action: None,
            was_warned_on_quit: false,
            notice: None,
            areas: Vec::new(),
            orders: Vec::new(),
            last_request: None,
            is_loading_inventory: false,
        }
    }

    pub fn now(&self) -> Time {
        self.viewer.clock.now
    }

    pub fn update(&mut self, message: Message) {
        let is_new_snapshot = matches!(message, Message::Snapshot(_));
        let is_active = match &message {
            Message::Input(_) => true,
            Message::Snapshot(snapshot) => snapshot.differs_from(&self.list.snapshot),
            _ => false,
        };
        if self.pace.update(is_active, self.now()) {
            self.work(Task::Refresh(Refresh::Every(self.pace.interval())));
        }
        match message {
            Message::Input(events) => {
                for event in &events {
                    self.on_event(event);
                }
            }
            Message::Polling => self.polling_since = Some(self.now()),
            Message::Snapshot(snapshot) => self.on_snapshot(snapshot),
            Message::Page(key, page) => self.on_page(key, *page),
            Message::Tail(number, tail) if number == self.log.number => self.log.tail = Some(tail),
            Message::Tail(..) => {}
            Message::Inventory(inventory) => self.on_inventory(inventory),
            Message::Warnings(texts, reply) => self
                .queued_dialogs
                .push_back(Dialog::Warnings(texts, reply)),
            Message::Acted(outcomes) => self.on_outcomes(outcomes),
            Message::Fatal(error) => self.orders.push(Order::Quit(Err(error))),
        }
        if self.dialog.is_none() {
            self.dialog = self.queued_dialogs.pop_front();
            self.dialog_top = 0;
        }
        self.request_page(is_new_snapshot);
        self.follow();
        let is_old = self.inventory.as_ref().is_none_or(|inventory| {
            is_new_snapshot && self.now() - inventory.updated_at >= self.pace.reload_interval()
        });
        if matches!(self.dialog, Some(Dialog::Inventory)) && is_old && !self.is_loading_inventory {
            self.is_loading_inventory = true;
            self.work(Task::Inventory);
        }
    }

    pub fn work(&mut self, task: Task) {
        self.orders.push(Order::Work(task));
    }

    /// Polls now, and reloads the page of the selected job.
    pub fn refresh(&mut self, request: Refresh) {
        if let Some(last_request) = &mut self.last_request {
            last_request.at = 0;
        }
        self.work(Task::Refresh(request));
    }

    pub fn notify(&mut self, text: impl Into<String>, style: Style) {
        self.notice = Some(Notice {
            text: text.into(),
            style,
            at: self.now(),
        });
    }

    pub fn warn(&mut self, text: String) {
        self.notify(text, style::WAITING);
    }

    pub fn show_error(&mut self, text: impl Into<String>) {
        self.notify(text, style::BAD);
    }

    pub fn notice(&self) -> Option<(&str, Style)> {
        let notice = self.notice.as_ref()?;
        (self.now() - notice.at < NOTICE_TIME).then_some((&notice.text, notice.style))
    }

    pub fn clear_notice(&mut self) {
        self.notice = None;
    }

    pub fn area(&self, pane: Pane) -> Option<Rect> {
        self.areas
            .iter()
            .find(|(own, _)| *own == pane)
            .map(|(_, area)| *area)
    }

    fn on_snapshot(&mut self, snapshot: Snapshot) {
        self.polling_since = None;
        if let Some(job) = snapshot
            .just_ended
            .iter()
            .min_by_key(|job| job.state == State::Completed)
        {
            let state = output::job::state_text(job);
            let why = words::brief(job, &self.viewer);
            let outcome = if why.is_empty() {
                state.into()
            } else if why.starts_with(&*state) {
                why
            } else {
                format!("{state}, {why}")
            };
            let mut text = format!("{} ({}) ended: {outcome}", job.id, job.name);
            let others = snapshot.just_ended.len() - 1;
            if others > 0 {
                text += &format!("; {others} more ended");
            }
            self.notify(text, style::of_state(job.state));
        }
        if !snapshot.missing.is_empty() {
            self.show_error(snapshot.missing.iter().join("; "));
        }
        self.list.replace(snapshot, &self.viewer);
    }

    fn on_page(&mut self, key: Key, page: Page) {
        let Some(last_request) = self
            .last_request
            .as_mut()
            .filter(|last_request| last_request.key == key)
        else {
            return;
        };
        last_request.is_answered = true;
        match &mut self.page {
            // If the reload failed, keep the old page and show the error on it.
            Some(old) if page.facts.is_empty() && page.failure.is_some() => {
                old.failure = page.failure
            }
            _ => self.page = Some(page),
        }
    }

    fn on_inventory(&mut self, inventory: Inventory) {
        self.is_loading_inventory = false;
        match &mut self.inventory {
            Some(old) if inventory.queues.is_empty() && inventory.failure.is_some() => {
                old.failure = inventory.failure
            }
            _ => self.inventory = Some(inventory),
        }
    }

    fn on_outcomes(&mut self, outcomes: Result<Vec<Outcome>>) {
        self.running_action = None;
        self.was_warned_on_quit = false;
        self.refresh(Refresh::Now);
        match outcomes {
            Err(error) => self.show_error(error.message),
            Ok(outcomes) => match &outcomes[..] {
                [only] if only.kind == OutcomeKind::Done => {
                    self.notify(format!("{} {}", only.id, only.message), style::GOOD)
                }
                _ => self.queued_dialogs.push_back(Dialog::Outcomes(outcomes)),
            },
        }
    }

    /// Requests the page of the selected row. A newly selected row is requested at once. The same row
    /// is requested again only after a poll, and only if it has changed or its page is old.
    fn request_page(&mut self, is_new_snapshot: bool) {
        let now = self.now();
        let row = self.list.current();
        if self
            .last_request
            .as_ref()
            .map(|last_request| last_request.key)
            != row.map(|row| self.list.key(row))
        {
            self.last_request = None;
            self.page = None;
            self.page_top = 0;
            // A switch to the output holds for one row, so that the next failed job shows its errors.
            self.log
                .chosen_stream
                .take_if(|stream| *stream == Stream::Stdout);
        }
        let Some(row) = row else { return };
        let key = self.list.key(row);
        let job = self.list.job(row);
        // A large array changes all the time and is slow to load, so its task counts are ignored.
        let tally = if self.list.group(row).tasks.len() > MANY_TASKS {
            Vec::new()
        } else {
            job.tally.clone()
        };
        let status = RowStatus {
            state: job.state,
            reason: job.reason.clone(),
            tally,
        };
        let is_due = |last_request: &LastRequest| {
            let has_failed = self
                .page
                .as_ref()
                .is_some_and(|page| page.failure.is_some());
            let is_settled = job.ended && job.ended_at < Some(last_request.at - SETTLING);
            let is_old = has_failed
                || (!is_settled && now - last_request.at >= self.pace.reload_interval())
                || last_request.at == 0;
            is_new_snapshot
                && (last_request.status != status || (last_request.is_answered && is_old))
        };
        if self.last_request.as_ref().is_none_or(is_due) {
            let task = Task::LoadPage(PageRequest {
                key,
                id: snapshot::id_of(job),
                listed: Box::new(job.clone()),
            });
            self.last_request = Some(LastRequest {
                key,
                status,
                at: now,
                is_answered: false,
            });
            self.work(task);
        }
    }

    /// Starts to follow another log, if the selected job, its run or the stream has changed.
    fn follow(&mut self) {
        let log_job = self.page.as_ref().and_then(|page| page.log_job.as_ref());
        let log = &mut self.log;
        log.stream = match log.chosen_stream {
            Some(stream) => stream,
            None if self.page.as_ref().is_some_and(|page| page.has_error_log) => Stream::Stderr,
            None => Stream::Stdout,
        };
        let source = log_job.map(|job| LogSource {
            id: job.id.clone(),
            stream: log.stream,
            started_at: job.started_at,
        });
        if source != log.source {
            log.source = source;
            log.tail = None;
            log.bottom = None;
            log.shift = 0;
            log.number += 1;
            let task = Task::Follow(
                log.number,
                log_job.map(|job| (Box::new(job.clone()), log.stream)),
            );
            self.work(task);
        }
    }
}
