//! The traits that a scheduler's back end implements, and the list of the kinds of scheduler.
//!
//! A back end must only list jobs. It can also offer other traits, such as `Control` and `Submit`.
//! Every method takes a batch, so that the number of native calls does not grow with the number of
//! jobs.

mod access;
mod accounting;
pub mod common;
#[cfg(any(test, feature = "memory-backend"))]
pub mod memory;
mod neighbours;
mod pbs;
mod policy;
pub mod remote;
mod sge;
mod slurm;
mod target;

use std::{ffi::OsString, ops::RangeInclusive, sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};

use self::common::sorted_unique;
pub use self::{
    access::*,
    accounting::*,
    neighbours::*,
    policy::*,
    target::{Scope, Target},
};
use crate::{
    config::Config,
    error::{Error, Result},
    machine::{Runner, process::Call},
    model::{
        Action, EffectiveRequest, Fields, Job, JobNumber, Part, SettingChange, Settings, State,
        Submission, Window,
        cluster::{Node, Queue, Reservation},
        dialect::Dialect,
        doctor::Check,
        reason::Condition,
        request::{Forecast, LogPatterns, NewJob, RecalledSubmission},
    },
};

pub const KINDS: &[&Kind] = &[
    &slurm::KIND,
    &sge::KIND,
    &pbs::KIND,
    #[cfg(feature = "memory-backend")]
    &memory::KIND,
];

/// A kind of scheduler, such as Slurm: what is true of all its clusters.
pub struct Kind {
    /// The name in `--scheduler` and in JSON.
    pub name: &'static str,
    /// The name in a sentence.
    pub title: &'static str,
    /// The command by which an installation is recognised on another machine.
    pub program: &'static str,
    /// How its job scripts are written, if it runs scripts.
    pub dialect: Option<&'static Dialect>,
    /// Whether `12.3` is a step of job 12. Otherwise it is a task.
    pub has_steps: bool,
    /// Whether an id can end with the name of a server, as in `12.head`.
    pub has_servers: bool,
    /// The numbers that its jobs can have. The native commands could truncate a larger one to
    /// another job's number.
    pub numbers: RangeInclusive<JobNumber>,
    /// It is used only if the user asks for it, or if no other kind has a cluster here. Support for
    /// a new kind then changes nothing on a machine that also has an older one.
    pub yields: bool,
    /// The state that a native code stands for, if the code is this scheduler's.
    pub state_of: fn(&str) -> Option<State>,
    pub detect: Detect,
}

/// Makes the back end if the scheduler is installed, and otherwise says what is missing.
/// It may look at files, but must not call a daemon.
pub type Detect = fn(&Arc<Runner>, &Config) -> std::result::Result<Box<dyn Backend>, String>;

pub fn kind_names() -> impl Iterator<Item = &'static str> + Clone {
    KINDS.iter().map(|kind| kind.name)
}

pub trait Backend: Send + Sync {
    /// Returns at least the jobs that the query asks for, each once. An error means that no part
    /// answered.
    fn list(&self, query: &Query) -> Result<Partial<Job>>;

    /// Adds `Fields::DETAILS`, `UNKNOWN_STEPS`, `USAGE` or `EXPLANATION` to jobs that have been
    /// listed.
    fn load(&self, _jobs: &mut [Job], _fields: Fields) -> Result<()> {
        Ok(())
    }

    fn lag(&self) -> Lag {
        Lag::USUAL
    }

    /// Checks the commands, the daemons and the site's settings. It is an error only if there is
    /// nothing to check.
    fn doctor(&self) -> Result<Vec<Check>> {
        Ok(Vec::new())
    }

    /// Whether `load` may find that this job never starts, although its listed reason sounds harmless.
    fn may_be_stuck(&self, _job: &Job) -> bool {
        false
    }

    /// Whether this program runs inside that job or task.
    fn is_own_job(&self, _job: &Job) -> bool {
        false
    }

    fn control(&self) -> Option<&dyn Control> {
        None
    }

    fn submitter(&self) -> Option<&dyn Submit> {
        None
    }

    fn inventory(&self) -> Option<&dyn Inventory> {
        None
    }

    fn accounting(&self) -> Option<&dyn Accounting> {
        None
    }

    fn policy(&self) -> Option<&dyn Policy> {
        None
    }

    fn access(&self) -> Option<&dyn Access> {
        None
    }

    fn neighbours(&self) -> Option<&dyn Neighbours> {
        None
    }

    /// The session with the cluster, if it is on another machine. Work that needs the cluster's
    /// files is done there.
    fn remote(&self) -> Option<&remote::Session> {
        None
    }
}

/// Cancelling, holding and changing jobs.
pub trait Control: Sync {
    /// Returns the warnings to show before this action is taken.
    fn warnings(&self, action: &Action, targets: &[Target]) -> Vec<Warning>;

    /// Returns one result for each target, in their order. The caller checks what really happened.
    fn act(&self, action: &Action, targets: &[Target]) -> Vec<NativeResult>;

    /// Returns, for each target, the present value of each setting that an update names. A target
    /// that is gone has none, and an array has several if its tasks differ. A usage error says what
    /// this scheduler cannot change.
    fn setting_changes(
        &self,
        wanted: &Settings,
        targets: &[Target],
    ) -> Result<Vec<Vec<SettingChange>>>;

    /// Whether the cancel command complains about a single job that has just ended by itself.
    fn reports_late_cancel(&self) -> bool;

    /// Returns the current records of jobs that have just been cancelled, including those that have
    /// ended.
    fn endings(&self, cancelled: &[&Job]) -> Result<Vec<Job>>;
}

/// Submitting jobs.
pub trait Submit {
    /// Combines a submission with its script's directives. An error says what this scheduler cannot
    /// do.
    fn read_directives(&self, submission: &Submission) -> Result<EffectiveRequest>;

    /// Returns the options that ask for the submission's settings, one directive each. The script is
    /// not read, and the dependencies are left out.
    fn write_directives(&self, submission: &Submission) -> Result<Vec<Vec<String>>>;

    /// Returns the new job, or one for each range of tasks that needs a job of its own. A dry run
    /// has none.
    fn submit(&self, submission: &Submission, request: &EffectiveRequest) -> Partial<NewJob>;

    /// Asks the scheduler what it would do with the submission. Nothing is submitted.
    fn forecast(&self, submission: &Submission) -> Result<Forecast>;

    /// Returns the call that runs `command` in a new interactive job with the submission's settings,
    /// and the call that only tests the same request.
    fn interactive(
        &self,
        submission: &Submission,
        command: &[OsString],
        has_terminal: bool,
    ) -> Result<Interactive>;

    /// Returns, for each job, what the scheduler has kept of its submission. An error names what is
    /// unknown.
    fn recall(&self, jobs: &[&Job]) -> Vec<Result<RecalledSubmission>>;

    /// The scheduler's copy of a job's script, if it has one.
    fn script(&self, job: &Job) -> Result<Option<Vec<u8>>>;

    /// Converts a value of `Settings::output` to the scheduler's own notation.
    fn log_pattern(&self, output: &str, is_array: bool) -> Result<String>;

    /// Sets the paths of a job's logs from the patterns that it was submitted with.
    fn assign_logs(&self, job: &mut Job, patterns: &LogPatterns);

    /// Whether a job makes the missing directories of its output files when it starts.
    fn makes_log_directories(&self) -> bool;

    /// The condition that `--after` stands for.
    fn usual_condition(&self) -> Condition;
}

pub struct Interactive {
    pub start: Call,
    pub test: Call,
}

/// The nodes, queues and reservations.
pub trait Inventory {
    /// Every node, once.
    fn nodes(&self) -> Result<Vec<Node>>;

    /// Every queue, without its counts of jobs.
    fn queues(&self) -> Result<Vec<Queue>>;

    /// Everyone's reservations.
    fn reservations(&self) -> Result<Vec<Reservation>>;

    fn queue_names(&self) -> Result<Vec<String>>;

    fn node_names(&self) -> Result<Vec<String>>;
}

/// The part of a selection that a back end can use to do less work.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Query {
    /// The job numbers, sorted. An empty list means any number.
    pub numbers: Vec<JobNumber>,
    /// An empty list means all users.
    pub users: Vec<String>,
    /// Whether `users` stands for the user who runs this program.
    pub is_own: bool,
    /// Also list the jobs that another cluster of a federation has taken from this one.
    pub follows_moved_jobs: bool,
    /// Also list the jobs that ended in this window.
    pub history: Option<Window>,
    pub fields: Fields,
    /// The user has not asked for these jobs, and so needs no warning that the site hides some.
    pub is_background: bool,
}

impl Query {
    pub fn of_numbers(numbers: impl IntoIterator<Item = JobNumber>) -> Query {
        Query {
            numbers: sorted_unique(numbers),
            ..Query::default()
        }
    }

    fn of_user(user: &str) -> Query {
        Query {
            users: vec![user.into()],
            ..Query::default()
        }
    }

    pub fn wants_number(&self, number: JobNumber) -> bool {
        self.numbers.is_empty() || self.numbers.binary_search(&number).is_ok()
    }

    /// Returns the numbers to look up in accounting: those that the live listing lacks, and those
    /// of arrays, since some of their tasks may have ended.
    fn unsettled_by(&self, live: &[Job]) -> Vec<JobNumber> {
        let is_answered =
            |job: &&Job| !job.ended && (job.id.part == Part::Whole || job.handle != job.id.number);
        let settled = sorted_unique(live.iter().filter(is_answered).map(|job| job.handle));
        self.numbers
            .iter()
            .copied()
            .filter(|number| settled.binary_search(number).is_err())
            .collect()
    }
}

/// The items from the parts that answered, and the errors from the parts that failed.
#[derive(Debug, Serialize, Deserialize)]
pub struct Partial<T> {
    pub items: Vec<T>,
    pub failures: Vec<Error>,
}

impl<T> Partial<T> {
    pub fn failed(error: Error) -> Self {
        Partial {
            items: Vec::new(),
            failures: vec![error],
        }
    }

    /// The items if every part answered, and otherwise the last failure.
    pub fn complete(mut self) -> Result<Vec<T>> {
        match self.failures.pop() {
            Some(error) => Err(error),
            None => Ok(self.items),
        }
    }
}

impl<T> Default for Partial<T> {
    fn default() -> Self {
        Vec::new().into()
    }
}

impl<T> From<Vec<T>> for Partial<T> {
    fn from(items: Vec<T>) -> Self {
        Partial {
            items,
            failures: Vec::new(),
        }
    }
}

/// What a native command said about one target.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum NativeResult {
    /// The command reported no error. This does not prove that anything happened.
    Accepted,
    /// The user does not have permission.
    Forbidden,
    /// The scheduler says that it no longer has the job. This may be about only one task or
    /// component.
    Gone,
    Refused(String),
    /// The request may or may not have arrived.
    NoAnswer(Error),
}

impl NativeResult {
    /// The result for a request that could not be built, and so was not sent.
    fn not_sent(error: Error) -> NativeResult {
        NativeResult::Refused(match &error.hint {
            Some(hint) => format!("{error}; {hint}"),
            None => error.message,
        })
    }
}

/// How long accounting may be incomplete after a job has ended.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Lag {
    /// The time until there is a record of how the job ended.
    pub ending: Duration,
    /// The time until every task of an array that will get a record has one.
    pub tasks: Duration,
}

impl Lag {
    /// The lag to assume if the scheduler does not report its own.
    pub const USUAL: Lag = Lag {
        ending: Duration::from_secs(15),
        tasks: Duration::from_secs(15),
    };
}

/// A warning to show before an action.
#[derive(Serialize, Deserialize)]
pub struct Warning {
    pub text: String,
    /// Whether the action destroys something. Without a terminal, it then needs `--yes`.
    pub destructive: bool,
}
