//! What a closer look at a job adds to its listing: paths, dependencies, steps and usage.

use std::path::Path;

use super::{
    State, TaskSet, Time,
    finding::{Dependency, Holder},
    signal::Signal,
};

#[derive(Clone, Debug, Default)]
pub struct Details {
    pub stdout: LogPaths,
    pub stderr: LogPaths,
    pub command: Option<String>,
    pub dependencies: Vec<Dependency>,
    /// It does not start before this.
    pub begin_at: Option<Time>,
    /// The nodes that it must have, as a host list.
    pub required_nodes: String,
    /// All tasks that the array was submitted with.
    pub array: Option<TaskSet>,
    pub throttle: Option<u32>,
    /// How many processes share its CPUs, where the scheduler starts them. Their number is fixed at submission.
    pub processes: Option<u32>,
    /// How often it was requeued.
    pub restarts: Option<u32>,
    /// A job that an admin or the scheduler itself suspended is not its owner's to resume.
    pub suspended_by: Option<Holder>,
    pub steps: Vec<Step>,
    pub usage: Usage,
    pub priority_factors: Vec<(&'static str, i64)>,
    /// Facts that bear on the finding, as sentences.
    pub remarks: Vec<String>,
    /// The scheduler's own fields. Never the job's environment.
    pub native: Vec<(String, String)>,
    /// The end of its error output, if it ended badly.
    pub log_tail: Option<LogTail>,
    /// Its log was looked for, and not found.
    pub log_is_lost: bool,
    pub diagnosis: Option<Diagnosis>,
    /// In a row that stands for an array: what to ask for next time, going by all of its tasks.
    pub advice: Option<String>,
}

#[derive(Clone, Debug)]
pub struct LogTail {
    /// Otherwise the error output was empty or missing, and this is the standard output.
    pub is_stderr: bool,
    pub path: String,
    pub guessed: bool,
    pub lines: Vec<String>,
}

super::named_enum! {
    /// What becomes of a job if nobody does anything.
    Outlook {
        WillStart = "will_start",
        /// It waits for a person.
        Blocked = "blocked",
        NeverStarts = "never_starts",
        Started = "started",
        Ended = "ended",
        Unknown = "unknown",
    }
}

/// A finding in words.
#[derive(Clone, Debug)]
pub struct Diagnosis {
    pub outlook: Outlook,
    /// A sentence whose subject is the job.
    pub explanation: String,
    pub notes: Vec<String>,
    /// A command where one can do it, and else words.
    pub fix: Option<String>,
    /// The site's page about this cause.
    pub help: Option<String>,
    /// The site's support address, if the job has a problem.
    pub support: Option<String>,
}

/// Where a job's output may be, likeliest first.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct LogPaths {
    pub paths: Vec<LogPath>,
    /// The scheduler no longer knows, and the paths were rebuilt.
    pub guessed: bool,
    /// A file that may as well be the job's own data, and so is named but never shown.
    pub doubtful: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct LogPath {
    /// In a file name, `LogPaths::ANY` stands for text that is not known.
    pub text: String,
    /// The job's id was put into it. A number that was typed, as in `run9/`, is no id.
    pub carries_id: bool,
}

impl LogPath {
    /// Whether a file may be there that nothing in the path ties to the job.
    pub fn is_doubtful(&self, exists: impl FnOnce(&Path) -> bool) -> bool {
        !self.carries_id && (self.text.contains(LogPaths::ANY) || exists(Path::new(&self.text)))
    }

    /// Its text, if no part of it is unknown.
    pub fn exact(self) -> Option<String> {
        Some(self.text).filter(|text| !text.contains(LogPaths::ANY))
    }
}

impl LogPaths {
    pub fn likeliest(&self) -> Option<&str> {
        self.paths.first().map(|path| path.text.as_str())
    }

    /// Bytes that are not UTF-8 are read as this character too, so such names are still found.
    pub const ANY: char = char::REPLACEMENT_CHARACTER;
}

/// What was measured. `None` is not measured, which is never shown as zero.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Usage {
    pub cpu_seconds: Option<f64>,
    pub peak_memory_bytes: Option<u64>,
    pub peak_virtual_memory_bytes: Option<u64>,
    /// The job's memory limit counts virtual memory, not resident.
    pub limit_is_virtual: bool,
    /// The mean load of its GPUs, as a fraction.
    pub gpu_utilization: Option<f64>,
    pub peak_gpu_memory_bytes: Option<u64>,
    pub read_bytes: Option<u64>,
    pub written_bytes: Option<u64>,
}

#[derive(Clone, Debug, Default)]
pub struct Step {
    /// What follows the dot in its id.
    pub label: String,
    pub name: String,
    pub state: State,
    pub exit_code: Option<u32>,
    pub signal: Option<Signal>,
    pub nodes: String,
    pub tasks: Option<u32>,
    pub started_at: Option<Time>,
    pub elapsed_seconds: Option<u64>,
    pub min_task_cpu_seconds: Option<f64>,
    pub usage: Usage,
}
