//! Why a job is pending or how it ended. Back ends fill in these types, and `explain::words` turns
//! them into sentences.

use serde::{Deserialize, Serialize};

use super::{JobId, State, Time, Word, signal::Signal, word};

super::named_enum! {
/// The category of a `Reason`, as JSON and CSV print it.
    Cause {
        Priority = "priority",
        Resources = "resources",
        Dependency = "dependency",
        DependencyFailed = "dependency_failed",
        Held = "held",
        BeginTime = "begin_time",
        ArrayThrottle = "array_throttle",
        Limit = "limit",
        Unsatisfiable = "unsatisfiable",
        Reservation = "reservation",
        NodeUnavailable = "node_unavailable",
        BadWorkDir = "bad_work_dir",
        BadOutputPath = "bad_output_path",
        PrologFailed = "prolog_failed",
        UnknownUser = "unknown_user",
        ExitCode = "exit_code",
        CommandNotFound = "command_not_found",
        Signal = "signal",
        OutOfMemory = "out_of_memory",
        GpuOutOfMemory = "gpu_out_of_memory",
        DiskQuota = "disk_quota",
        Timeout = "timeout",
        Cancelled = "cancelled",
        NodeFailure = "node_failure",
        Preempted = "preempted",
        Rejected = "rejected",
        None = "none",
        Unknown = "unknown",
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Reason {
    /// There is nothing to explain.
    #[default]
    None,
    /// The listing has no reason. Loading `Fields::EXPLANATION` finds it.
    NotLookedUp,
    /// A native reason that we do not recognise, in the scheduler's words.
    Unknown(String),
    /// A reason from the scheduler that may be wrong, and a sentence that says why it is in doubt.
    Unproven(Box<Reason>, String),
    /// The tasks of an array have different reasons. Each has its number of tasks, most common
    /// first.
    Mixed(Vec<(Reason, u64)>),
    /// Another cluster of a federation has taken the job. The text is a native command that shows
    /// the job when its number is added.
    Elsewhere(#[serde(deserialize_with = "word::read")] Word),
    /// A description of a short stage that comes before the job starts.
    AboutToStart(#[serde(deserialize_with = "word::read")] Word),
    Priority,
    /// What it waits for, if that is not simply CPUs and memory.
    Resources(Option<String>),
    Dependency(Vec<Dependency>),
    Held(Holder),
    BeginTime(Option<Time>),
    /// The most tasks that run at a time.
    Throttle(Option<u32>),
    Limit(Box<Limit>),
    /// A request that can never be granted: the setting at fault, and why.
    Unsatisfiable(Setting, String),
    /// It waits for a reservation of its own to begin.
    OwnReservation,
    /// The job would still be running when someone else's reservation begins.
    Reserved {
        maintenance: bool,
    },
    /// The host list, which is empty if the scheduler names none.
    NodesUnavailable(String),
    QueueClosed,
    BadWorkDir(Option<String>),
    BadOutputPath(Option<String>),
    /// The job ran, but its output could not be copied from its node.
    OutputNotDelivered,
    /// The prolog failed, with this exit status.
    PrologFailed(Option<u32>),
    UnknownUser,
    /// The node could not start the job. The text says why.
    LaunchFailed(String),
    ExitCode(u32),
    CommandNotFound,
    Signal(Signal),
    OutOfMemory,
    GpuOutOfMemory,
    /// It could not write a file, because of a quota or else because the disk was full.
    NoDiskSpace {
        is_quota: bool,
    },
    Timeout,
    /// The user who cancelled the job, if that is known.
    Cancelled(Option<String>),
    NodeFailure,
    Preempted,
    /// The scheduler refused the submission, but still wrote an accounting record.
    Rejected,
    /// It was killed for a limit, and the record does not say which.
    UnknownLimit,
    /// It has just left the queue, and its accounting record may still come.
    AwaitingRecord,
    /// It ended, and there is no record of how.
    NoRecord,
    /// The job completed, but one of its steps did not.
    StepFailed,
    /// A reason that we inferred from other evidence. The scheduler did not state it.
    Inferred(Box<Reason>),
}

impl Reason {
    pub fn inferred(self) -> Reason {
        Reason::Inferred(Box::new(self))
    }

    pub fn unproven(self, doubt: impl Into<String>) -> Reason {
        Reason::Unproven(Box::new(self), doubt.into())
    }

    /// The reason without its `Inferred` wrapper.
    pub fn without_inference(&self) -> &Reason {
        match self {
            Reason::Inferred(reason) => reason.without_inference(),
            reason => reason,
        }
    }

    pub fn is_inferred(&self) -> bool {
        matches!(self, Reason::Inferred(_))
    }

    /// The reason for a job whose script exited with this code.
    pub fn of_exit_code(code: u32) -> Reason {
        match code {
            0 => Reason::None,
            127 => Reason::CommandNotFound.inferred(),
            code => Reason::ExitCode(code),
        }
    }

    /// The reason that the system's message for a failed write stands for, if the text has one.
    pub fn of_disk_error(text: &str) -> Option<Reason> {
        let text = text.to_lowercase();
        let is_quota = text.contains("disk quota exceeded");
        (is_quota || text.contains("no space left on device"))
            .then_some(Reason::NoDiskSpace { is_quota })
    }

    pub fn cause(&self) -> Option<Cause> {
        Some(match self {
            Reason::NotLookedUp => return None,
            Reason::Inferred(reason) => return reason.cause(),
            Reason::None
            | Reason::AboutToStart(_)
            | Reason::Elsewhere(_)
            | Reason::AwaitingRecord => Cause::None,
            Reason::Unknown(_) | Reason::UnknownLimit | Reason::Unproven(..) | Reason::NoRecord => {
                Cause::Unknown
            }
            Reason::Mixed(shares) => {
                let cause = shares.first()?.0.cause();
                return cause.filter(|_| shares.iter().all(|(reason, _)| reason.cause() == cause));
            }
            Reason::Priority => Cause::Priority,
            Reason::Resources(_) => Cause::Resources,
            Reason::Dependency(on) if can_never_be_met(on) => Cause::DependencyFailed,
            Reason::Dependency(_) => Cause::Dependency,
            Reason::Held(_) => Cause::Held,
            Reason::BeginTime(_) => Cause::BeginTime,
            Reason::Throttle(_) => Cause::ArrayThrottle,
            Reason::Limit(limit) if !limit.never_clears() => Cause::Limit,
            Reason::Limit(_) | Reason::Unsatisfiable(..) => Cause::Unsatisfiable,
            Reason::OwnReservation | Reason::Reserved { .. } => Cause::Reservation,
            Reason::NodesUnavailable(_) | Reason::QueueClosed => Cause::NodeUnavailable,
            Reason::BadWorkDir(_) => Cause::BadWorkDir,
            Reason::BadOutputPath(_) | Reason::OutputNotDelivered => Cause::BadOutputPath,
            Reason::PrologFailed(_) => Cause::PrologFailed,
            Reason::UnknownUser => Cause::UnknownUser,
            Reason::ExitCode(_) | Reason::StepFailed => Cause::ExitCode,
            Reason::CommandNotFound => Cause::CommandNotFound,
            Reason::Signal(_) => Cause::Signal,
            Reason::OutOfMemory => Cause::OutOfMemory,
            Reason::GpuOutOfMemory => Cause::GpuOutOfMemory,
            Reason::NoDiskSpace { .. } => Cause::DiskQuota,
            Reason::Timeout => Cause::Timeout,
            Reason::Cancelled(_) => Cause::Cancelled,
            Reason::NodeFailure | Reason::LaunchFailed(_) => Cause::NodeFailure,
            Reason::Preempted => Cause::Preempted,
            Reason::Rejected => Cause::Rejected,
        })
    }

    /// Whether a job that is pending for this reason will never start unless it is changed.
    pub fn is_hopeless(&self) -> bool {
        matches!(
            self.cause(),
            Some(Cause::DependencyFailed | Cause::Unsatisfiable)
        )
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Holder {
    Owner,
    Admin,
    /// The listing does not say.
    Someone,
}

super::named_enum! {
    /// What another job must do before this one starts.
    #[derive(serde::Serialize, serde::Deserialize)]
    #[serde(rename_all = "snake_case")]
    Condition {
        Start = "start",
        End = "end",
        Succeed = "succeed",
        Fail = "fail",
        /// Each task waits for the task of the same number.
        SameTask = "same_task",
        /// Every earlier job of the same name and owner must end.
        Singleton = "singleton",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Dependency {
    /// Absent for `Singleton`.
    pub id: Option<JobId>,
    pub condition: Condition,
    /// The job can start as soon as any one of its dependencies is met.
    pub alternative: bool,
    /// It can no longer be met.
    pub hopeless: bool,
    /// The other job's state, once it has been looked up.
    pub state: Option<State>,
}

impl Dependency {
    pub fn on(id: Option<JobId>, condition: Condition) -> Dependency {
        Dependency {
            id,
            condition,
            alternative: false,
            hopeless: false,
            state: None,
        }
    }
}

/// Whether a job with these dependencies can never start. Of alternatives, all must have failed.
pub fn can_never_be_met(on: &[Dependency]) -> bool {
    let has_live_alternative = on
        .iter()
        .any(|dependency| dependency.alternative && !dependency.hopeless);
    on.iter().any(|dependency| dependency.hopeless) && !has_live_alternative
}

/// The part of a job's request that keeps it from starting.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Setting {
    Queue,
    Qos,
    Account,
    Memory,
    Other,
}

/// A resource that a scheduler can count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Resource {
    Cpu,
    Memory,
    Node,
    Gpu,
    /// A generic resource that is not a GPU.
    Generic,
    Billing,
    Licence,
    Energy,
    BurstBuffer,
    Unnamed,
}

/// What a limit counts. Memory is in bytes and time in seconds.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Measure {
    Jobs,
    SubmittedJobs,
    Cpus,
    Memory,
    Nodes,
    Gpus,
    Time,
    Other(Resource),
    /// An amount of a resource times minutes.
    Minutes(Resource),
    /// The same, for the time that running jobs have left.
    RunningMinutes(Resource),
}

/// The scope of a limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum LimitScope {
    /// The most that one job may ask for.
    Job,
    /// The most that one job may ask for on a node.
    Node,
    /// The least that a job must ask for.
    Minimum,
    User,
    Account,
    /// The total for all jobs in the queue or QOS that has the limit.
    Shared,
    /// An allowance that jobs use up. It may come back as old usage decays, or at the start of a
    /// period.
    Budget,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Limit {
    /// What has the limit, as a sentence names it: `queue debug`, `QOS short`.
    pub owner: String,
    pub setting: Setting,
    pub measure: Measure,
    pub scope: LimitScope,
    pub allowed: Option<u64>,
    pub used: Option<u64>,
    pub asked: Option<u64>,
}

impl Limit {
    pub fn new(owner: String, setting: Setting, measure: Measure, scope: LimitScope) -> Limit {
        Limit {
            owner,
            setting,
            measure,
            scope,
            allowed: None,
            used: None,
            asked: None,
        }
    }

    /// Whether the job alone is known to request more than the limit allows.
    pub fn is_below_request(&self) -> bool {
        self.asked
            .zip(self.allowed)
            .is_some_and(|(asked, allowed)| asked > allowed)
    }

    /// Whether the limit stops blocking the job when other jobs end.
    pub fn clears(&self) -> bool {
        matches!(
            self.scope,
            LimitScope::User | LimitScope::Account | LimitScope::Shared
        ) && !self.is_below_request()
    }

    /// Whether the limit blocks the job for ever. For a used-up budget that is unknown, so both
    /// this and `clears` are false.
    pub fn never_clears(&self) -> bool {
        matches!(
            self.scope,
            LimitScope::Job | LimitScope::Node | LimitScope::Minimum
        ) || self.is_below_request()
    }
}
