//! What passes between the screen's loop and the threads that work for it.

use std::{ffi::OsString, path::PathBuf, sync::mpsc::Sender};

use ratatui::crossterm::event::Event;

use super::snapshot::{Key, Snapshot};
use crate::{
    error::{Error, Result},
    logs::Stream,
    model::{Action, IdSpec, Job, Outcome, Time, cluster::Queue},
    output::{node, sheet::Line, step},
};

pub enum Message {
    /// No more is read from the terminal until these have been dealt with.
    Input(Vec<Event>),
    /// The list is being asked for.
    Asking,
    Snapshot(Snapshot),
    Page(Key, Box<Page>),
    /// With the number of the task that asked for it.
    Tail(u64, Result<Tail>),
    Inventory(Inventory),
    /// An action waits for a second yes.
    Cautions(Vec<String>, Sender<bool>),
    Acted(Result<Vec<Outcome>>),
    Fatal(Error),
}

/// What `App` wants done.
pub enum Order {
    Quit(Result<()>),
    /// Run this command line on the terminal.
    Lend(Vec<OsString>),
    /// Ctrl-Z.
    Pause,
    Redraw,
    Mouse(bool),
    Work(Task),
}

pub enum Task {
    Refresh(Refresh),
    /// Look closely at this row: its id, and its record in the list.
    Examine(Key, IdSpec, Box<Job>),
    /// Follow this job's log in place of the last one.
    Follow(u64, Option<(Box<Job>, Stream)>),
    Inventory,
    Act(Action, Vec<IdSpec>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Refresh {
    Now,
    /// Add the jobs that ended in the last day.
    WithHistory,
    /// Put the ended jobs out of sight.
    WithoutEnded,
}

/// A close look at one row.
#[derive(Default)]
pub struct Page {
    /// Diagnosed: the job, or one record for each fate of an array's tasks.
    pub cases: Vec<Job>,
    pub gauges: Vec<Line>,
    pub advice: Vec<String>,
    pub facts: Vec<Line>,
    pub steps: Vec<step::Row>,
    /// The described record whose log speaks for the row.
    pub writer: Option<Job>,
    pub failure: Option<Error>,
}

/// The end of a log, fit for a terminal.
#[derive(Clone, Default)]
pub struct Tail {
    pub path: PathBuf,
    /// Why it may not be this job's, or not be current.
    pub doubt: Option<&'static str>,
    /// How many lines have been dropped before the first.
    pub dropped: u64,
    pub lines: Vec<String>,
}

#[derive(Default)]
pub struct Inventory {
    pub heard_at: Time,
    pub queues: Vec<Queue>,
    pub nodes: Vec<node::Row>,
    pub failure: Option<Error>,
}
