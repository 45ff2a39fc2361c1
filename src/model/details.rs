//! The facts about a job that a listing does not have: paths, dependencies, steps and usage.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{
    JobId, State, TaskSet, Text, Time, Word,
    reason::{Dependency, Holder},
    signal::Signal,
    word,
};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Details {
    pub stdout: LogPaths,
    pub stderr: LogPaths,
    pub command: Option<String>,
    pub dependencies: Vec<Dependency>,
    /// The scheduler cannot remove a dependency.
    pub has_fixed_dependencies: bool,
    /// Its exit code is known to be its script's own, and not that of a start that failed.
    #[serde(default)]
    pub has_own_exit_code: bool,
    /// Only an admin can clear its error state.
    pub is_error_final: bool,
    /// The limit that ended it was on CPU time.
    pub ran_out_of_cpu_time: bool,
    /// It does not start before this.
    pub begin_at: Option<Time>,
    /// The nodes that it must have, as a host list.
    pub required_nodes: String,
    /// The site hides its queues, so nobody has checked that the job's queue can run it.
    pub is_queue_hidden: bool,
    /// The model that its GPUs must be of. A job that names none still gets a `Job::gpu_model`.
    pub gpu_model: Text,
    /// The shards that it has or requests. A shard is a share of a GPU that other jobs use too.
    pub gpu_shards: u32,
    /// All tasks that the array was submitted with.
    pub array: Option<TaskSet>,
    pub throttle: Option<u32>,
    /// The number of processes that share the job's CPUs, if the scheduler starts them. It cannot
    /// change after submission.
    pub processes: Option<u32>,
    /// Absent where the job's CPUs are simply the number that it asked for.
    pub cpu_request: Option<CpuRequest>,
    /// For a job that ran out of time or memory: how much more it could ask for.
    pub ceiling: Option<Ceiling>,
    /// Its allocation changed while it ran, so its usage cannot be compared with one request.
    pub was_resized: bool,
    /// Its GPUs are slices of a device (MIG), whose load cannot be measured.
    pub has_gpu_slices: bool,
    /// The job's own record says that one of its steps failed.
    pub has_failed_step: bool,
    /// When it was first submitted, if a requeue has reset its submit time.
    pub first_submitted_at: Option<Time>,
    /// Whether `retry` knows all that it needs to run the job again.
    pub can_be_retried: bool,
    /// The jobs that have run it again.
    pub retried_as: Vec<JobId>,
    /// Whether those have completed all that it did not.
    pub is_mended: bool,
    /// How often it was requeued.
    pub restarts: Option<u32>,
    /// A job that an admin or the scheduler itself suspended is not its owner's to resume.
    pub suspended_by: Option<Holder>,
    pub steps: Vec<Step>,
    /// More steps may be running, because the scheduler could not list them.
    pub has_unknown_steps: bool,
    pub usage: Usage,
    /// What it used on each node, where that is recorded.
    pub node_usage: Vec<NodeUsage>,
    #[serde(deserialize_with = "word::read_pairs")]
    pub priority_factors: Vec<(Word, i64)>,
    /// Sentences that add to the job's reason.
    pub remarks: Vec<String>,
    /// The scheduler's own fields. Never the job's environment.
    pub native: Vec<(String, String)>,
    /// The last lines of the log, if the job failed.
    pub log_tail: Option<LogTail>,
    /// Its log was looked for, and not found.
    pub log_is_lost: bool,
    pub diagnosis: Option<Diagnosis>,
    /// In the row for an array: the flags to use next time, based on all of its tasks.
    pub advice: Option<String>,
}

/// How a job asked for its CPUs, on a scheduler that counts them for each process and gives out
/// whole cores.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct CpuRequest {
    /// The total that was requested. The job may have been given more.
    pub cpus: u32,
    pub processes: Option<u32>,
    pub threads_per_core: u32,
}

/// The most time, or memory on one node, that a job may ask for.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ceiling {
    pub in_own_queue: u64,
    /// A queue that allows more, and how much.
    pub elsewhere: Option<(Text, u64)>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LogTail {
    /// False if the error output was empty or missing, and this is the standard output.
    pub is_stderr: bool,
    pub path: String,
    pub guessed: bool,
    pub lines: Vec<String>,
}

super::named_enum! {
    /// What becomes of a job if nobody does anything.
    #[derive(Serialize, Deserialize)]
    #[serde(rename_all = "snake_case")]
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

/// A job's reason as sentences, with a fix.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Diagnosis {
    pub outlook: Outlook,
    /// A sentence whose subject is the job.
    pub explanation: String,
    pub notes: Vec<String>,
    /// A command if there is one that helps, and otherwise an instruction.
    pub fix: Option<String>,
    /// The site's page about this cause.
    pub help: Option<String>,
    /// The site's support address, if the job has a problem.
    pub support: Option<String>,
}

/// The paths where a job's output may be, most likely first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LogPaths {
    pub paths: Vec<LogPath>,
    /// The scheduler no longer has the paths, so we guessed them.
    pub guessed: bool,
    /// A file that may be the log or may be the job's data. We name it but never print it.
    pub doubtful: Option<String>,
    /// Set while the output stays on the job's node, to be copied when the job ends. A file at one
    /// of the paths is then an earlier job's. The text says how to get the output sooner.
    #[serde(default)]
    pub withheld: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LogPath {
    /// In a file name, `LogPaths::ANY` stands for text that is not known.
    pub text: String,
    /// The scheduler put the job's id into the path. A number that the user typed, as in `run9/`,
    /// does not count. If the path has unknown parts, `LogPath::sets_id_apart` must also hold.
    pub carries_id: bool,
}

impl LogPath {
    /// Stands for the job's id in the argument of `sets_id_apart`.
    pub const ID: char = '\0';

    /// Whether the id has known text on both sides, so that no other job's file can match.
    /// `*-ID.out` is safe, but for job 9 `*ID.out` also matches the file of job 19.
    pub fn sets_id_apart(path: &str) -> bool {
        let mut numbers =
            path.split(|c: char| !c.is_ascii_digit() && c != LogPaths::ANY && c != LogPath::ID);
        numbers.any(|number| number.chars().eq([LogPath::ID]))
    }

    /// Whether the path may match a file without showing that the file belongs to this job.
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

    /// Stands for unknown text in a path. Bytes that are not UTF-8 are decoded as this character
    /// too, so files with such names are still found.
    pub const ANY: char = char::REPLACEMENT_CHARACTER;
}

/// The measured usage. `None` means not measured, and is never shown as zero.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    pub cpu_seconds: Option<f64>,
    pub peak_memory_bytes: Option<u64>,
    pub peak_virtual_memory_bytes: Option<u64>,
    /// The mean of the peaks of a step's processes. A job has that of its largest step.
    pub average_memory_bytes: Option<u64>,
    /// The job's memory limit counts virtual memory, not resident.
    pub limit_is_virtual: bool,
    /// The highest sampled load of the GPUs, as a fraction. For a running job it is the latest one.
    pub gpu_utilization: Option<f64>,
    /// The load of the GPUs over the whole run, as a fraction.
    pub mean_gpu_utilization: Option<f64>,
    pub peak_gpu_memory_bytes: Option<u64>,
    pub read_bytes: Option<u64>,
    pub written_bytes: Option<u64>,
}

/// What a job had and used on one node.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct NodeUsage {
    pub node: Text,
    pub cpus: Option<u32>,
    pub cpu_seconds: Option<f64>,
    pub memory_bytes: Option<u64>,
    pub peak_memory_bytes: Option<u64>,
    pub gpus: Vec<GpuUsage>,
}

/// What a job used of one GPU.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct GpuUsage {
    /// The node's name for the GPU, usually a number.
    pub name: Text,
    /// The load over the whole run, as a fraction.
    pub mean_utilization: Option<f64>,
    pub memory_bytes: Option<u64>,
    pub peak_memory_bytes: Option<u64>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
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

impl Step {
    /// Whether this is the label of a step that srun started, unlike `batch` and `extern`.
    pub fn is_numbered(label: &str) -> bool {
        label.starts_with(|c: char| c.is_ascii_digit())
    }
}
