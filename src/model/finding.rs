//! Why a job waits or how it ended, as typed facts. Back ends fill them in; `diagnosis` words them.

use super::{JobId, State, Time, signal::Signal};

super::named_enum! {
    /// The kind of a finding, for scripts.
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
        Timeout = "timeout",
        Cancelled = "cancelled",
        NodeFailure = "node_failure",
        Preempted = "preempted",
        Rejected = "rejected",
        None = "none",
        Unknown = "unknown",
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Finding {
    /// There is nothing to explain.
    #[default]
    None,
    /// The listing does not say; a closer look will.
    NotLookedUp,
    /// The scheduler's own words, which we do not know.
    Unknown(String),
    /// A reason that the scheduler gave and that is no proof, with the doubt about it in words.
    Unproven(Box<Finding>, String),
    /// The tasks of an array differ. Each finding comes with its number of tasks, the commonest first.
    Mixed(Vec<(Finding, u64)>),
    /// Another cluster of a federation has taken the job.
    Elsewhere,
    /// A passing stage on the way to the start, in words.
    Passing(&'static str),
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
    Misfit(Setting, String),
    /// It waits for a reservation of its own to begin.
    OwnReservation,
    /// It would run into someone else's reservation.
    Reserved {
        maintenance: bool,
    },
    /// The host list, which is empty if the scheduler names none.
    NodesUnavailable(String),
    QueueClosed,
    BadWorkDir(Option<String>),
    BadOutputPath(Option<String>),
    /// The site's start-up script failed, with this exit status.
    PrologFailed(Option<u32>),
    UnknownUser,
    /// The node could not start the job, in words.
    LaunchFailed(String),
    ExitCode(u32),
    CommandNotFound,
    Signal(Signal),
    OutOfMemory,
    Timeout,
    /// By whom.
    Cancelled(Option<String>),
    NodeFailure,
    Preempted,
    /// The scheduler refused the submission, and recorded it all the same.
    Rejected,
    /// It ended, and there is no record of how.
    NoRecord,
    /// The job completed, but one of its steps did not.
    StepFailed,
    /// One of the others, worked out from signs and not stated by the scheduler.
    Inferred(Box<Finding>),
}

impl Finding {
    pub fn inferred(self) -> Finding {
        Finding::Inferred(Box::new(self))
    }

    pub fn unproven(self, doubt: impl Into<String>) -> Finding {
        Finding::Unproven(Box::new(self), doubt.into())
    }

    /// The finding itself, whether it was stated or inferred.
    pub fn plain(&self) -> &Finding {
        match self {
            Finding::Inferred(finding) => finding.plain(),
            finding => finding,
        }
    }

    pub fn is_inferred(&self) -> bool {
        matches!(self, Finding::Inferred(_))
    }

    /// What a script's own exit code says.
    pub fn of_exit_code(code: u32) -> Finding {
        match code {
            0 => Finding::None,
            127 => Finding::CommandNotFound.inferred(),
            code => Finding::ExitCode(code),
        }
    }

    pub fn cause(&self) -> Option<Cause> {
        Some(match self {
            Finding::NotLookedUp => return None,
            Finding::Inferred(finding) => return finding.cause(),
            Finding::None | Finding::Passing(_) | Finding::Elsewhere => Cause::None,
            Finding::Unknown(_) | Finding::Unproven(..) | Finding::NoRecord => Cause::Unknown,
            Finding::Mixed(shares) => {
                let cause = shares.first()?.0.cause();
                return cause.filter(|_| shares.iter().all(|(finding, _)| finding.cause() == cause));
            }
            Finding::Priority => Cause::Priority,
            Finding::Resources(_) => Cause::Resources,
            Finding::Dependency(on) if can_never_be_met(on) => Cause::DependencyFailed,
            Finding::Dependency(_) => Cause::Dependency,
            Finding::Held(_) => Cause::Held,
            Finding::BeginTime(_) => Cause::BeginTime,
            Finding::Throttle(_) => Cause::ArrayThrottle,
            Finding::Limit(limit) if !limit.never_clears() => Cause::Limit,
            Finding::Limit(_) | Finding::Misfit(..) => Cause::Unsatisfiable,
            Finding::OwnReservation | Finding::Reserved { .. } => Cause::Reservation,
            Finding::NodesUnavailable(_) | Finding::QueueClosed => Cause::NodeUnavailable,
            Finding::BadWorkDir(_) => Cause::BadWorkDir,
            Finding::BadOutputPath(_) => Cause::BadOutputPath,
            Finding::PrologFailed(_) => Cause::PrologFailed,
            Finding::UnknownUser => Cause::UnknownUser,
            Finding::ExitCode(_) | Finding::StepFailed => Cause::ExitCode,
            Finding::CommandNotFound => Cause::CommandNotFound,
            Finding::Signal(_) => Cause::Signal,
            Finding::OutOfMemory => Cause::OutOfMemory,
            Finding::Timeout => Cause::Timeout,
            Finding::Cancelled(_) => Cause::Cancelled,
            Finding::NodeFailure | Finding::LaunchFailed(_) => Cause::NodeFailure,
            Finding::Preempted => Cause::Preempted,
            Finding::Rejected => Cause::Rejected,
        })
    }

    /// Whether a job that waits for this reason will never start as it is.
    pub fn is_hopeless(&self) -> bool {
        matches!(self.cause(), Some(Cause::DependencyFailed | Cause::Unsatisfiable))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Holder {
    Owner,
    Admin,
    /// The listing does not say.
    Someone,
}

super::named_enum! {
    /// What another job must do before this one starts.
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

#[derive(Clone, Debug, PartialEq)]
pub struct Dependency {
    /// Absent for `Singleton`.
    pub id: Option<JobId>,
    pub condition: Condition,
    /// Meeting this one or any other of the job's will do.
    pub alternative: bool,
    /// It can no longer be met.
    pub hopeless: bool,
    /// The other job's state, once it has been looked up.
    pub state: Option<State>,
}

impl Dependency {
    pub fn on(id: Option<JobId>, condition: Condition) -> Dependency {
        Dependency { id, condition, alternative: false, hopeless: false, state: None }
    }
}

/// Whether a job with these dependencies can never start. Of alternatives, all must have failed.
pub fn can_never_be_met(on: &[Dependency]) -> bool {
    let has_live_alternative = on.iter().any(|dependency| dependency.alternative && !dependency.hopeless);
    on.iter().any(|dependency| dependency.hopeless) && !has_live_alternative
}

/// The part of a job's request that stands in its way.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Setting {
    Queue,
    Qos,
    Account,
    Memory,
    Other,
}

/// What a limit counts. Memory is in bytes and time in seconds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Measure {
    Jobs,
    SubmittedJobs,
    Cpus,
    Memory,
    Nodes,
    Gpus,
    Time,
    /// In words, such as `CPU minutes`.
    Other(String),
}

/// Over what a limit is counted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    /// The most that one job may ask for.
    Job,
    /// The most that one job may ask for on a node.
    Node,
    /// The least that a job must ask for.
    Minimum,
    User,
    Account,
    /// All jobs under the limit's owner together.
    Shared,
    /// An allowance that jobs use up. It may come back as old usage decays, or at the start of a period.
    Budget,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Limit {
    /// Whose limit it is, as a sentence names it: `queue debug`, `QOS short`.
    pub owner: String,
    pub setting: Setting,
    pub measure: Measure,
    pub reach: Reach,
    pub allowed: Option<u64>,
    pub used: Option<u64>,
    pub asked: Option<u64>,
}

impl Limit {
    pub fn new(owner: String, setting: Setting, measure: Measure, reach: Reach) -> Limit {
        Limit { owner, setting, measure, reach, allowed: None, used: None, asked: None }
    }

    /// Whether the job's own request is known to be above it.
    pub fn is_below_request(&self) -> bool {
        self.asked.zip(self.allowed).is_some_and(|(asked, allowed)| asked > allowed)
    }

    /// Whether the job gets past it once other jobs end.
    pub fn clears(&self) -> bool {
        matches!(self.reach, Reach::User | Reach::Account | Reach::Shared) && !self.is_below_request()
    }

    /// Whether no later event lets the job past it.
    pub fn never_clears(&self) -> bool {
        matches!(self.reach, Reach::Job | Reach::Node | Reach::Minimum) || self.is_below_request()
    }
}
