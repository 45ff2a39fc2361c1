//! The settings of a new job, and changes to those of an active job.

use std::ffi::OsString;

use super::{JobId, Script, TaskSet, Time};

/// The settings that both `submit` and `update` take. `None` leaves a setting unchanged.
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
    /// The dependencies. An empty list removes them.
    pub after: Option<Vec<Predecessor>>,
    /// The most tasks that run at a time. Zero removes the limit.
    pub throttle: Option<u32>,
    /// An absolute path.
    pub work_dir: Option<String>,
    /// For both streams. `%A` and `%j` stand for the job, `%a` the task, `%x` the name, `%u` the
    /// user, `%N` the node.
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
    /// The whole job has ended, and it did not succeed.
    pub has_failed: bool,
}

/// The site's names for resources, for when the scheduler's configuration does not show them.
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
    /// Arguments for the scheduler's submit command. They come after ours.
    pub native: Vec<String>,
    pub dry_run: bool,
}

/// The request that results from our flags, the native arguments and the script's directives.
#[derive(Clone, Debug, Default)]
pub struct EffectiveRequest {
    pub name: String,
    /// The requested queues that can be checked against the list of queues.
    pub queues: Vec<String>,
    pub work_dir: std::path::PathBuf,
    /// The job's output files. `LogPaths::ANY` stands for text that is unknown until it starts.
    pub logs: Vec<std::path::PathBuf>,
    pub tasks: Option<TaskSet>,
    pub throttle: Option<u32>,
    /// The environment variables that tell a task about its whole array.
    pub shape_variables: &'static [&'static str],
}
