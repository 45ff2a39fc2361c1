//! All that the screen shows, and how messages change it. Nothing here does I/O: it leaves orders.

use std::collections::VecDeque;

use owo_colors::Style;
use ratatui::layout::Rect;

use super::{
    dialog::Dialog,
    list::List,
    log_view::LogView,
    message::{Inventory, Message, Order, Page, Refresh, Task},
    snapshot,
    snapshot::{Key, Snapshot},
};
use crate::{
    error::{Error, Result},
    explain::words,
    model::{Job, Outcome, OutcomeKind, Reason, State, Time, Viewer},
    output,
    output::{Layout, style},
};

/// Seconds for which a notice is shown.
const NOTICE_TIME: Time = 15;
/// Seconds between close looks at a row that has not changed, and at the cluster. Usage is sampled about as often.
const SLOW_PACE: Time = 30;
/// Seconds after its end for which what is known of a job may still grow.
const SETTLING: Time = 120;
const MANY_TASKS: usize = 500;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pane {
    List,
    Job,
    Log,
}

/// The row that was last asked about, as it was then.
struct Asked {
    key: Key,
    likeness: (State, Reason, Vec<(State, u64)>),
    at: Time,
    is_answered: bool,
}

pub struct App {
    pub viewer: Viewer,
    /// Seconds between looks.
    pub interval: u64,
    pub is_demo: bool,
    pub list: List,
    /// Since when an answer about the list is awaited.
    pub asking_since: Option<Time>,
    pub page: Option<Page>,
    pub log: LogView,
    pub inventory: Option<Inventory>,
    pub focus: Pane,
    /// Which of the job and its log is shown where there is room for only one.
    pub lower: Pane,
    pub is_zoomed: bool,
    pub has_mouse: bool,
    /// Lines scrolled off the top of the job's pane, and of a dialog.
    pub page_top: usize,
    pub dialog_top: usize,
    pub dialog: Option<Dialog>,
    /// Those that wait until the user is done with the one on the screen.
    later: VecDeque<Dialog>,
    /// The action under way.
    pub doing: Option<String>,
    pub was_told_to_wait: bool,
    notice: Option<(String, Style, Time)>,
    /// Where each pane was last drawn.
    pub areas: Vec<(Pane, Rect)>,
    pub orders: Vec<Order>,
    asked: Option<Asked>,
    is_asking_cluster: bool,
}

impl App {
    pub fn new(layout: Layout<Job>, viewer: Viewer, interval: u64) -> App {
        App {
            viewer,
            interval,
            is_demo: false,
            list: List::new(layout),
            asking_since: None,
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
            later: VecDeque::new(),
            doing: None,
            was_told_to_wait: false,
            notice: None,
            areas: Vec::new(),
            orders: Vec::new(),
            asked: None,
            is_asking_cluster: false,
        }
    }

    pub fn now(&self) -> Time {
        self.viewer.clock.now
    }

    pub fn update(&mut self, message: Message) {
        let is_board = matches!(message, Message::Snapshot(_));
        match message {
            Message::Input(events) => events.iter().for_each(|event| self.take_event(event)),
            Message::Asking => self.asking_since = Some(self.now()),
            Message::Snapshot(snapshot) => self.take_board(snapshot),
            Message::Page(key, page) => self.take_page(key, *page),
            Message::Tail(number, tail) if number == self.log.number => self.log.tail = Some(tail),
            Message::Tail(..) => {}
            Message::Inventory(inventory) => self.take_cluster(inventory),
            Message::Cautions(texts, reply) => self.later.push_back(Dialog::Cautions(texts, reply)),
            Message::Acted(outcomes) => self.take_outcomes(outcomes),
            Message::Fatal(error) => self.orders.push(Order::Quit(Err(error))),
        }
        if self.dialog.is_none() {
            (self.dialog, self.dialog_top) = (self.later.pop_front(), 0);
        }
        self.examine(is_board);
        self.follow();
        let is_old = self
            .inventory
            .as_ref()
            .is_none_or(|inventory| is_board && self.now() - inventory.heard_at >= SLOW_PACE);
        if matches!(self.dialog, Some(Dialog::Inventory)) && is_old && !self.is_asking_cluster {
            self.is_asking_cluster = true;
            self.work(Task::Inventory);
        }
    }

    pub fn work(&mut self, task: Task) {
        self.orders.push(Order::Work(task));
    }

    /// Asks for the list and for the chosen job now.
    pub fn refresh(&mut self, request: Refresh) {
        self.asked.iter_mut().for_each(|asked| asked.at = 0);
        self.work(Task::Refresh(request));
    }

    pub fn tell(&mut self, text: impl Into<String>, style: Style) {
        self.notice = Some((text.into(), style, self.now()));
    }

    pub fn warn(&mut self, text: String) {
        self.tell(text, style::WAITING);
    }

    pub fn complain(&mut self, text: impl Into<String>) {
        self.tell(text, style::BAD);
    }

    pub fn notice(&self) -> Option<(&str, Style)> {
        self.notice
            .as_ref()
            .filter(|(.., at)| self.now() - at < NOTICE_TIME)
            .map(|(text, style, _)| (&**text, *style))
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

    fn take_board(&mut self, snapshot: Snapshot) {
        self.asking_since = None;
        if let Some(job) = snapshot
            .just_ended
            .iter()
            .min_by_key(|job| job.state == State::Completed)
        {
            let why = Some(words::brief(job, &self.viewer)).filter(|why| !why.is_empty());
            let (state, why) = (
                output::job::state_text(job),
                why.map_or(String::new(), |why| format!(", {why}")),
            );
            let others = Some(snapshot.just_ended.len() - 1).filter(|others| *others > 0);
            let others = others.map_or(String::new(), |others| format!("; {others} more ended"));
            self.tell(
                format!("{} ({}) ended: {state}{why}{others}", job.id, job.name),
                style::of_state(job.state),
            );
        }
        if !snapshot.missing.is_empty() {
            self.complain(
                snapshot
                    .missing
                    .iter()
                    .map(Error::to_string)
                    .collect::<Vec<_>>()
                    .join("; "),
            );
        }
        self.list.replace(snapshot, &self.viewer);
    }

    fn take_page(&mut self, key: Key, page: Page) {
        let Some(asked) = self.asked.as_mut().filter(|asked| asked.key == key) else {
            return;
        };
        asked.is_answered = true;
        match &mut self.page {
            // What was known stays, marked as old.
            Some(old) if page.facts.is_empty() && page.failure.is_some() => {
                old.failure = page.failure
            }
            _ => self.page = Some(page),
        }
    }

    fn take_cluster(&mut self, inventory: Inventory) {
        self.is_asking_cluster = false;
        match &mut self.inventory {
            Some(old) if inventory.queues.is_empty() && inventory.failure.is_some() => {
                old.failure = inventory.failure
            }
            _ => self.inventory = Some(inventory),
        }
    }

    fn take_outcomes(&mut self, outcomes: Result<Vec<Outcome>>) {
        (self.doing, self.was_told_to_wait) = (None, false);
        self.refresh(Refresh::Now);
        match outcomes {
            Err(error) => self.complain(error.message),
            Ok(outcomes) => match &outcomes[..] {
                [only] if only.kind == OutcomeKind::Done => {
                    self.tell(format!("{} {}", only.id, only.message), style::GOOD)
                }
                _ => self.later.push_back(Dialog::Outcomes(outcomes)),
            },
        }
    }

    /// Asks about the chosen row if it is new, has changed, or is due again now that a board has come.
    fn examine(&mut self, is_board: bool) {
        let (now, row) = (self.now(), self.list.current());
        if self.asked.as_ref().map(|asked| asked.key) != row.map(|row| self.list.key(row)) {
            (self.asked, self.page, self.page_top) = (None, None, 0);
        }
        let Some(row) = row else { return };
        let (key, job) = (self.list.key(row), self.list.job(row));
        // A large array changes all the time, and is costly to ask about.
        let tally = if self.list.group(row).tasks.len() > MANY_TASKS {
            Vec::new()
        } else {
            job.tally.clone()
        };
        let likeness = (job.state, job.reason.clone(), tally);
        let is_due = |asked: &Asked| {
            let has_failed = self
                .page
                .as_ref()
                .is_some_and(|page| page.failure.is_some());
            let is_settled = job.ended && job.ended_at < Some(asked.at - SETTLING);
            let is_old =
                has_failed || (!is_settled && now - asked.at >= SLOW_PACE) || asked.at == 0;
            is_board && (asked.likeness != likeness || (asked.is_answered && is_old))
        };
        if self.asked.as_ref().is_none_or(is_due) {
            let task = Task::Examine(key, snapshot::id_of(job), Box::new(job.clone()));
            self.asked = Some(Asked {
                key,
                likeness,
                at: now,
                is_answered: false,
            });
            self.work(task);
        }
    }

    fn follow(&mut self) {
        let (writer, log) = (
            self.page.as_ref().and_then(|page| page.writer.as_ref()),
            &mut self.log,
        );
        let source = writer.map(|job| (job.id.clone(), log.stream, job.started_at));
        if source != log.source {
            (log.source, log.tail, log.bottom, log.shift) = (source, None, None, 0);
            log.number += 1;
            let task = Task::Follow(
                log.number,
                writer.map(|job| (Box::new(job.clone()), log.stream)),
            );
            self.work(task);
        }
    }
}
