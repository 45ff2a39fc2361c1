//! Actions on jobs, and their outcomes.

use serde::{Deserialize, Serialize};

use super::{ClusterId, Job, Settings, State, signal::Signal};
use crate::error::Exit;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Action {
    Cancel {
        force: bool,
    },
    /// Sends a signal to the job's steps, or with `batch` to its script.
    Signal {
        signal: Signal,
        batch: bool,
    },
    Hold,
    Release,
    Suspend,
    Resume,
    Requeue,
    Update(Box<Settings>),
}

impl Action {
    /// The name in an outcome, which is also the verb for it.
    pub fn name(&self) -> &'static str {
        match self {
            Action::Cancel { .. } => "cancel",
            Action::Signal { .. } => "signal",
            Action::Hold => "hold",
            Action::Release => "release",
            Action::Suspend => "suspend",
            Action::Resume => "resume",
            Action::Requeue => "requeue",
            Action::Update(_) => "update",
        }
    }

    /// Whether the action on a job reaches only the job's steps. KILL also ends its script.
    pub fn goes_to_steps(&self) -> bool {
        matches!(self, Action::Signal { signal, batch: false } if *signal != Signal::KILL)
    }

    /// Whether the action applies to an active job in its current state.
    pub fn applies_to(&self, job: &Job) -> bool {
        match self {
            Action::Cancel { .. } => true,
            Action::Signal { .. } => matches!(job.state, State::Running | State::Suspended),
            Action::Hold => job.state.is_waiting() && job.hold.is_none(),
            Action::Release => job.hold.is_some(),
            Action::Suspend => job.state == State::Running,
            Action::Resume => job.state == State::Suspended,
            Action::Requeue => {
                matches!(job.state, State::Running | State::Suspended | State::Error)
            }
            Action::Update(_) => job.state.is_waiting(),
        }
    }
}

super::named_enum! {
    OutcomeKind {
        Done = "done",
        Unchanged = "unchanged",
        /// A dry run.
        Planned = "planned",
        Refused = "refused",
        NotFound = "not_found",
        Unknown = "unknown",
    }
}

impl OutcomeKind {
    pub fn exit(self) -> Exit {
        match self {
            OutcomeKind::Done | OutcomeKind::Unchanged | OutcomeKind::Planned => Exit::Done,
            OutcomeKind::Refused | OutcomeKind::NotFound => Exit::Refused,
            OutcomeKind::Unknown => Exit::Unavailable,
        }
    }
}

/// The verified result of an action on one id.
#[derive(Clone, Debug)]
pub struct Outcome {
    pub cluster: Option<ClusterId>,
    pub id: String,
    pub action: &'static str,
    pub kind: OutcomeKind,
    pub message: String,
}
