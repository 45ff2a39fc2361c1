//! The states of a job.

use serde::{Deserialize, Serialize};

super::named_enum! {
    #[derive(Default)]
    #[derive(Serialize, Deserialize)]
    #[serde(rename_all = "snake_case")]
    State {
        Running = "running",
        Starting = "starting",
        Completing = "completing",
        Suspended = "suspended",
        Pending = "pending",
        Held = "held",
        /// Stuck until someone clears it.
        Error = "error",
        Completed = "completed",
        Failed = "failed",
        Cancelled = "cancelled",
        Timeout = "timeout",
        OutOfMemory = "out_of_memory",
        NodeFailure = "node_failure",
        Preempted = "preempted",
        #[default]
        Unknown = "unknown",
    }
}

impl State {
    /// Reads a name in any letter case, with `-` or a space for `_`.
    pub fn from_name(word: &str) -> Option<State> {
        let word = word
            .to_ascii_lowercase()
            .replace(['-', ' '], "_")
            .replace("canceled", "cancelled");
        State::ALL
            .iter()
            .copied()
            .find(|state| state.name() == word)
    }

    pub fn is_waiting(self) -> bool {
        matches!(self, State::Pending | State::Held | State::Error)
    }

    /// Whether the job is on a node now.
    pub fn is_placed(self) -> bool {
        matches!(
            self,
            State::Running | State::Starting | State::Completing | State::Suspended
        )
    }

    /// Whether this is a final state. For `Unknown` it is false, and only `Job::ended` can tell.
    pub fn is_ending(self) -> bool {
        !self.is_waiting() && !self.is_placed() && self != State::Unknown
    }

    /// Whether this is a final state other than `Completed`.
    pub fn is_unsuccessful(self) -> bool {
        self.is_ending() && self != State::Completed
    }

    /// Whether this is a final state other than `Completed` and `Cancelled`.
    pub fn is_failure(self) -> bool {
        self.is_unsuccessful() && self != State::Cancelled
    }
}
