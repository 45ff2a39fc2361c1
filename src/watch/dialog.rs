//! What takes the keys for a while: questions, a line of input, and the pages that lie over the list.

use std::sync::mpsc::Sender;

use crate::model::{Action, Job, Outcome};

pub enum Dialog {
    Help,
    /// Queues and nodes.
    Cluster,
    /// The filter of the list or of the log is being typed.
    Filter,
    /// A value that an action needs, for these rows, and what is wrong with it.
    Value {
        wanted: Wanted,
        text: String,
        problem: Option<String>,
        rows: Vec<Job>,
    },
    /// The rows are those of the moment when the key was pressed, whatever the list has done since.
    Confirm(Action, Vec<Job>),
    Cautions(Vec<String>, Sender<bool>),
    Outcomes(Vec<Outcome>),
}

#[derive(Clone, Copy)]
pub enum Wanted {
    Signal,
}

impl Wanted {
    pub fn label(self) -> &'static str {
        match self {
            Wanted::Signal => "signal, such as USR1",
        }
    }

    pub fn action(self, text: &str) -> crate::error::Result<Action> {
        match self {
            Wanted::Signal => Ok(Action::Signal { signal: crate::model::signal::Signal::parse(text)?, batch: false }),
        }
    }
}

/// `cancel 12`, or `send SIGUSR1 to 3 jobs`.
pub fn phrase(action: &Action, rows: &[Job]) -> String {
    let what = match rows {
        [only] => only.id.to_string(),
        _ => crate::model::units::count(rows.len() as u64, "job"),
    };
    match action {
        Action::Signal { signal, .. } => format!("send {signal} to {what}"),
        _ => format!("{} {what}", action.name()),
    }
}
