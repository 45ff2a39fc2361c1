//! The messages between the main loop and the worker threads.

use std::{ffi::OsString, path::PathBuf, sync::mpsc::Sender};

use ratatui::crossterm::event::Event;
use serde::{Deserialize, Serialize};

use super::snapshot::{Key, Snapshot};
use crate::{
    error::{Error, Result},
    logs::Stream,
    model::{Action, IdSpec, Job, Outcome, Time, Word, cluster::Queue, word},
    output::{node, sheet::Line, step},
};

pub enum Message {
    /// The input thread reads no more events until these have been handled.
    Input(Vec<Event>),
    /// A poll has started.
    Polling,
    Snapshot(Snapshot),
    Page(Key, Box<Page>),
    /// The end of a log, with the number of the `Task::Follow` that requested it.
    Tail(u64, Result<Tail>),
    Inventory(Inventory),
    /// An action has warnings, and waits for the user to confirm it again.
    Warnings(Vec<String>, Sender<bool>),
    Acted(Result<Vec<Outcome>>),
    Fatal(Error),
}

/// A request from `App` to the main loop.
pub enum Order {
    Quit(Result<()>),
    /// Run this command line on the terminal.
    RunProgram(Vec<OsString>),
    /// Ctrl-Z.
    Pause,
    Redraw,
    Mouse(bool),
    Work(Task),
}

pub enum Task {
    Refresh(Refresh),
    LoadPage(PageRequest),
    /// Follow this job's log in place of the last one.
    Follow(u64, Option<(Box<Job>, Stream)>),
    Inventory,
    Act(Action, Vec<IdSpec>),
}

/// Asks for the `Page` of one row.
pub struct PageRequest {
    pub key: Key,
    pub id: IdSpec,
    /// The row's record from the last poll.
    pub listed: Box<Job>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Refresh {
    Now,
    /// Go on with this many seconds between polls.
    Every(u64),
    /// Add the jobs that ended in the last day.
    WithHistory,
    /// Hide the jobs that have ended.
    WithoutEnded,
}

/// What the job pane shows about one row.
#[derive(Default)]
pub struct Page {
    /// The records with a diagnosis: the job itself, or one for each different outcome in an array.
    pub cases: Vec<Job>,
    pub gauges: Vec<Line>,
    pub advice: Vec<String>,
    pub facts: Vec<Line>,
    pub steps: Vec<step::Row>,
    /// The job or task whose log is shown, with its details loaded.
    pub log_job: Option<Job>,
    /// Whether that job failed and wrote errors to a file of their own.
    pub has_error_log: bool,
    pub failure: Option<Error>,
}

/// The end of a log, without control characters.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Tail {
    pub path: PathBuf,
    /// Whether the file is on another machine.
    pub is_remote: bool,
    /// A warning for the title, if the log may be another job's or out of date.
    #[serde(deserialize_with = "word::read_optional")]
    pub warning: Option<Word>,
    /// How many lines have been dropped before the first.
    pub dropped: u64,
    pub lines: Vec<String>,
}

#[derive(Default)]
pub struct Inventory {
    pub updated_at: Time,
    pub queues: Vec<Queue>,
    pub nodes: Vec<node::Row>,
    pub failure: Option<Error>,
}
