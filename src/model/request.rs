//! The settings of a new job, and changes to those of an active job.
//!
//! Receipts store `Settings` and `Options` under the names of their fields, so those names are a
//! file format.

use std::{ffi::OsString, fmt, path::PathBuf};

use serde::{Deserialize, Serialize};

use super::{
    IdSpec, JobId, Script, TaskSet, Time,
    reason::{Condition, Limit},
};

/// The settings that both `submit` and `update` take. `None` leaves a setting unchanged.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    pub name: Option<String>,
    pub time_seconds: Option<u64>,
    /// For each process.
    pub cpus: Option<u32>,
    /// On each node.
    pub memory_bytes: Option<u64>,
    /// On each node.
    pub gpus: Option<Gpus>,
    pub queue: Option<String>,
    pub qos: Option<String>,
    pub account: Option<String>,
    #[serde(skip)]
    pub begin_at: Option<Time>,
    /// The dependencies. An empty list removes them.
    #[serde(skip)]
    pub after: Option<Vec<Predecessor>>,
    /// The most tasks that run at a time. Zero removes the limit.
    pub throttle: Option<u32>,
    /// An absolute path.
    pub work_dir: Option<String>,
    /// For both streams, unless `Options::error` is set. `%A` and `%j` stand for the job, `%a` the
    /// task, `%x` the name, `%u` the user, `%N` the node.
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

    /// Whether it can change which nodes are able to run the job.
    pub fn changes_nodes(&self) -> bool {
        self.queue.is_some()
            || self.cpus.is_some()
            || self.memory_bytes.is_some()
            || self.gpus.is_some()
    }

    /// These settings, with those of `other` where they have none.
    pub fn or(self, other: Settings) -> Settings {
        let (names, others) = (self.site_names, other.site_names);
        // A new count of GPUs keeps the model.
        let gpus = match (self.gpus, other.gpus) {
            (Some(own), Some(other)) => Some(Gpus {
                model: own.model.or(other.model),
                ..own
            }),
            (own, other) => own.or(other),
        };
        Settings {
            name: self.name.or(other.name),
            time_seconds: self.time_seconds.or(other.time_seconds),
            cpus: self.cpus.or(other.cpus),
            memory_bytes: self.memory_bytes.or(other.memory_bytes),
            gpus,
            queue: self.queue.or(other.queue),
            qos: self.qos.or(other.qos),
            account: self.account.or(other.account),
            begin_at: self.begin_at.or(other.begin_at),
            after: self.after.or(other.after),
            throttle: self.throttle.or(other.throttle),
            work_dir: self.work_dir.or(other.work_dir),
            output: self.output.or(other.output),
            site_names: SiteNames {
                parallel_environment: names.parallel_environment.or(others.parallel_environment),
                memory: names.memory.or(others.memory),
                gpus: names.gpus.or(others.gpus),
            },
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Gpus {
    pub model: Option<String>,
    pub count: u32,
}

/// `2`, or `a100:2`.
impl fmt::Display for Gpus {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.model {
            Some(model) => write!(f, "{model}:{}", self.count),
            None => write!(f, "{}", self.count),
        }
    }
}

/// The settings that a job gets only when it is submitted.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Options {
    pub nodes: Option<u32>,
    /// The number of processes, such as MPI ranks, on all nodes together.
    pub processes: Option<u32>,
    /// It counts only if `Settings::memory_bytes` is not set.
    pub memory_bytes_per_cpu: Option<u64>,
    /// A list of generic resources, such as `gpu:1,lscratch:20`.
    pub generic_resources: Option<String>,
    /// A host list.
    pub node: Option<String>,
    pub exclusive: bool,
    /// The file for the error stream, written like `Settings::output`.
    pub error: Option<String>,
    /// Whether output must be added to an existing log.
    pub appends: bool,
    pub project: Option<String>,
    /// An empty list means no mail.
    pub mail: Option<Vec<MailEvent>>,
    pub mail_to: Option<String>,
    /// Whether the scheduler may start the job again after a node failure.
    pub may_rerun: Option<bool>,
    /// Start from a login's environment, not from the present one.
    pub fresh_environment: bool,
    /// Arguments for the scheduler's submit command. They come after ours.
    pub native: Vec<String>,
    /// The native arguments of the job that this one runs again. They come before ours.
    pub inherited: Vec<String>,
}

impl Options {
    /// These options, with those of `other` where they have none.
    pub fn or(self, other: Options) -> Options {
        Options {
            nodes: self.nodes.or(other.nodes),
            processes: self.processes.or(other.processes),
            memory_bytes_per_cpu: self.memory_bytes_per_cpu.or(other.memory_bytes_per_cpu),
            generic_resources: self.generic_resources.or(other.generic_resources),
            node: self.node.or(other.node),
            exclusive: self.exclusive || other.exclusive,
            error: self.error.or(other.error),
            appends: self.appends || other.appends,
            project: self.project.or(other.project),
            mail: self.mail.or(other.mail),
            mail_to: self.mail_to.or(other.mail_to),
            may_rerun: self.may_rerun.or(other.may_rerun),
            fresh_environment: self.fresh_environment || other.fresh_environment,
            native: self.native,
            inherited: [other.inherited, other.native, self.inherited].concat(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MailEvent {
    Begin,
    End,
    Fail,
}

impl MailEvent {
    /// The events that one word stands for, in any letter case.
    pub fn named(word: &str) -> Option<&'static [MailEvent]> {
        use MailEvent::*;
        Some(match word.trim().to_lowercase().as_str() {
            "begin" | "start" => &[Begin],
            "end" => &[End],
            "fail" | "failure" => &[Fail],
            "all" => &[Begin, End, Fail],
            "none" => &[],
            _ => return None,
        })
    }
}

/// A dependency as the user gave it.
#[derive(Clone, Debug)]
pub struct After {
    pub id: IdSpec,
    /// `None` is the scheduler's usual condition.
    pub condition: Option<Condition>,
}

/// A job to wait for, as the scheduler has just listed it.
#[derive(Clone, Debug, PartialEq)]
pub struct Predecessor {
    pub id: JobId,
    pub condition: Condition,
    /// The job or one of its tasks has ended without success.
    pub has_failed: bool,
}

/// The site's names for resources, for when the scheduler's configuration does not show them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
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
    pub options: Options,
    pub tasks: Option<TaskSet>,
    pub hold: bool,
    pub dry_run: bool,
}

/// The request that results from our flags, the native arguments and the script's directives.
#[derive(Clone, Debug, Default)]
pub struct EffectiveRequest {
    pub name: String,
    /// The requested queues that can be checked against the list of queues.
    pub queues: Vec<String>,
    pub work_dir: PathBuf,
    /// The job's output files. `LogPaths::ANY` stands for text that is unknown until it starts.
    pub logs: Vec<PathBuf>,
    pub log_patterns: LogPatterns,
    pub tasks: Option<TaskSet>,
    pub throttle: Option<u32>,
}

/// Where a job's output goes, in the scheduler's own notation.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LogPatterns {
    /// `None` is the scheduler's default name.
    pub stdout: Option<String>,
    /// `None` means that the errors go to the same file.
    pub stderr: Option<String>,
}

/// A job that a submission has made.
#[derive(Clone, Debug)]
pub struct NewJob {
    pub id: IdSpec,
    pub tasks: Option<TaskSet>,
}

/// What a scheduler's own records say about how a job was submitted.
#[derive(Clone, Debug, Default)]
pub struct RecalledSubmission {
    pub directory: PathBuf,
    /// The script's file. Without it and without a command, the script came from stdin.
    pub script: Option<PathBuf>,
    pub command: Option<String>,
    /// The script's arguments, split at every space. The record has no quotes, so they are certain
    /// only if there is at most one.
    pub argument_words: Vec<String>,
    pub native: Vec<String>,
}

/// What a scheduler would do with a submission.
#[derive(Clone, Debug)]
pub enum Forecast {
    /// An empty string means that the scheduler does not say.
    Starts {
        at: Time,
        queue: String,
        nodes: String,
    },
    /// It would be accepted and would wait. The scheduler gives no time.
    Waits,
    /// The scheduler cannot test a submission. Its queues and nodes show no obstacle.
    Untested {
        has_free_resources: bool,
    },
    /// It would be accepted, but something keeps it from starting.
    Blocked(Obstacle),
    Refused(Obstacle),
}

#[derive(Clone, Debug)]
pub enum Obstacle {
    Limit(Box<Limit>),
    /// A clause that says what is wrong, and what the user can do.
    Explained {
        why: String,
        hint: String,
    },
    /// The scheduler's own words, to which we can add nothing.
    Native(String),
}
