//! What a user asks of a new job, or changes about one that waits.

use std::ffi::OsString;

use super::{JobId, Script, TaskSet, Time};

/// The settings that can be both given and changed. `None` leaves one alone.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Settings {
    pub name: Option<String>,
    pub time_seconds: Option<u64>,
    pub cpus: Option<u32>,
    /// On each node.
    pub memory_bytes: Option<u64>,
    pub queue: Option<String>,
    pub qos: Option<String>,
    pub account: Option<String>,
    pub begin_at: Option<Time>,
    /// An empty list waits for nothing.
    pub after: Option<Vec<Predecessor>>,
    /// Zero lifts it.
    pub throttle: Option<u32>,
    /// Absolute.
    pub work_dir: Option<String>,
    /// For both streams. `%A` and `%j` stand for the job, `%a` the task, `%x` the name, `%u` the user, `%N` the node.
    pub output: Option<String>,
    pub site_names: SiteNames,
}

impl Settings {
    /// Whether it sets nothing.
    pub fn is_empty(&self) -> bool {
        *self
            == Settings {
                site_names: self.site_names.clone(),
                ..Settings::default()
            }
    }
}

/// A job to wait for, as the scheduler has just listed it.
#[derive(Clone, Debug, PartialEq)]
pub struct Predecessor {
    pub id: JobId,
    /// All of it has ended, and not well.
    pub has_failed: bool,
}

/// What a site calls things, where its configuration does not settle that.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SiteNames {
    pub parallel_environment: Option<String>,
    pub memory: Option<String>,
    pub gpus: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Submission {
    pub script: Script,
    pub arguments: Vec<OsString>,
    pub settings: Settings,
    pub gpus: Option<u32>,
    pub node: Option<String>,
    pub tasks: Option<TaskSet>,
    pub hold: bool,
    /// Start from a login's environment, not from the present one.
    pub fresh_environment: bool,
    /// For the scheduler's own command, after all else.
    pub native: Vec<String>,
    pub dry_run: bool,
}

/// What a submission comes to once flags, native arguments and the script's directives are put together.
#[derive(Clone, Debug, Default)]
pub struct EffectiveRequest {
    pub name: String,
    /// Those that can be checked against the list of queues.
    pub queues: Vec<String>,
    pub work_dir: std::path::PathBuf,
    /// The files that it will write its output to, with `LogPaths::ANY` for what is settled only at the start.
    pub logs: Vec<std::path::PathBuf>,
    pub tasks: Option<TaskSet>,
    pub throttle: Option<u32>,
    /// The variables in which its tasks are told of the array as a whole.
    pub shape_variables: &'static [&'static str],
}
