//! What an argument or a command tells completion, as in `#[arg(add = Complete::Queues)]`.

use clap::builder::{ArgExt, CommandExt};

use crate::model::{Action, Job, State, named_enum};

/// The values that TAB offers for an argument.
#[derive(Clone, Copy, Debug)]
pub enum Complete {
    /// The user's active jobs, limited by the command's `Takes` hint. `AlsoEnded` adds ended ones.
    Ids,
    /// Any other active job, for a dependency.
    Predecessors,
    /// The jobs of the last day that did not complete.
    Unfinished,
    BeginTimes,
    Clusters,
    Queues,
    Nodes,
    GpuModels,
    /// The scheduler's own resources of nodes.
    Resources,
    JobStates,
    NodeStates,
    Signals,
    /// The command's `Columns`.
    Columns,
    /// The command's `Columns`, with or without a minus sign.
    SortKeys,
}

impl ArgExt for Complete {}

/// The names that a command's `--columns` and `--sort` take.
#[derive(Clone, Copy, Debug)]
pub struct Columns(pub fn() -> Vec<&'static str>);

impl CommandExt for Columns {}

/// Marks a command for which TAB also offers the jobs that have ended recently.
#[derive(Clone, Copy, Debug)]
pub struct AlsoEnded;

impl CommandExt for AlsoEnded {}

named_enum! {
    /// Which jobs a command applies to. A command without this hint applies to all jobs.
    Takes {
        Holdable = "holdable",
        Releasable = "releasable",
        Suspendable = "suspendable",
        Resumable = "resumable",
        Requeueable = "requeueable",
        Updatable = "updatable",
        Started = "started",
        WithLog = "with_log",
    }
}

impl CommandExt for Takes {}

impl Takes {
    pub fn job(self, job: &Job) -> bool {
        match self {
            Takes::Holdable => Action::Hold.applies_to(job),
            Takes::Releasable => Action::Release.applies_to(job),
            Takes::Suspendable => Action::Suspend.applies_to(job),
            Takes::Resumable => Action::Resume.applies_to(job),
            Takes::Requeueable => Action::Requeue.applies_to(job),
            Takes::Updatable => job.state.is_waiting(),
            Takes::Started => job.state.is_placed() || (job.ended && job.script_has_run()),
            // A job in the error state may have written the reason to its log.
            Takes::WithLog => job.state == State::Error || Takes::Started.job(job),
        }
    }
}
