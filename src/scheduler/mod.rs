//! The `Scheduler` trait, and the types that cross it.

mod batch;
mod checks;
mod index;
mod objections;
mod select;
mod sge;
mod site;
mod slurm;
pub mod submit;
mod target;

use std::time::Duration;

pub use self::{
    index::Index,
    select::Found,
    site::{NAMES, Site},
    target::{Resolved, Target},
};
use crate::{
    error::{Error, Result},
    host::Host,
    model::{Action, Asked, IdSpec, Job, Reading, Settings, State, Submission, Window, check::Check, cluster, units},
    process::{Call, Reply},
};

/// One scheduler. Every method takes a batch, so the number of native calls does not grow with the number of jobs.
pub trait Scheduler: Send + Sync {
    /// The name in `--scheduler`, id prefixes and JSON.
    fn name(&self) -> &'static str;

    /// The name in a sentence.
    fn title(&self) -> &'static str;

    /// Whether `12.3` is a step of job 12. Otherwise it is a task.
    fn has_steps(&self) -> bool;

    /// The state that a native code stands for, if the code is this scheduler's.
    fn state_of(&self, code: &str) -> Option<State>;

    /// At least the jobs that the query asks for, none of them twice. An error means that no part answered.
    fn list(&self, query: &Query) -> Result<Partial<Job>>;

    /// Fills in paths, command, dependencies, running steps and native fields.
    fn describe(&self, jobs: &mut [Job]) -> Result<()>;

    /// Fills in what the jobs and their steps have used.
    fn measure(&self, jobs: &mut [Job]) -> Result<()>;

    /// Sharpens each described job's finding with the numbers behind it.
    fn explain(&self, jobs: &mut [Job]) -> Result<()>;

    /// What the user should hear before this action is taken.
    fn cautions(&self, action: &Action, targets: &[Target]) -> Vec<Caution>;

    /// Gives one answer for each target, in their order. The caller checks what really happened.
    fn act(&self, action: &Action, targets: &[Target]) -> Vec<Answer>;

    /// For each target, how the settings that an update names stand now: none if it is gone, and several of one kind
    /// where its tasks differ. A usage error says what this scheduler cannot do.
    fn readings(&self, wanted: &Settings, targets: &[Target]) -> Result<Vec<Vec<Reading>>>;

    /// Every node, once.
    fn nodes(&self) -> Result<Vec<cluster::Node>>;

    /// Every queue, without its counts of jobs.
    fn queues(&self) -> Result<Vec<cluster::Queue>>;

    /// Everyone's reservations.
    fn reservations(&self) -> Result<Vec<cluster::Reservation>>;

    /// Its commands, its daemons and the site's settings. It is an error only if there is nothing to check.
    fn checks(&self) -> Result<Vec<Check>>;

    /// What a submission comes to with its script's directives. An error says what this scheduler cannot do.
    fn survey(&self, submission: &Submission) -> Result<Asked>;

    /// The new job, or one for each range of tasks that the scheduler cannot take together. A dry run gives none.
    fn submit(&self, submission: &Submission, asked: &Asked) -> Partial<IdSpec>;

    /// Whether a job makes the missing directories of its output files when it starts.
    fn makes_log_directories(&self) -> bool {
        false
    }

    /// What to write in place of an id with one of Slurm's conditions before it, such as `afterany:12`.
    fn dependency_hint(&self, condition: &str, id: &str) -> String {
        let same = if condition == "afterany" { "so write" } else { "not on that condition; if that will do, write" };
        format!("on {} --after waits for a job to end in any way, {same} --after {id}", self.title())
    }

    /// Whether its cancel command objects to a single job that has just ended by itself.
    fn objects_to_late_cancel(&self) -> bool {
        false
    }

    /// The present records of jobs that have just been cancelled, with the ending of those that have ended.
    fn endings(&self, cancelled: &[&Job]) -> Result<Vec<Job>>;

    fn lag(&self) -> Result<Lag>;

    /// Whether this program runs inside that job or task.
    fn encloses_us(&self, job: &Job) -> bool;

    fn queue_names(&self) -> Result<Vec<String>>;

    fn node_names(&self) -> Result<Vec<String>>;
}

/// The part of a selection that a scheduler can use to do less work.
#[derive(Clone, Debug, Default)]
pub struct Query {
    /// Job numbers, sorted; none means any.
    pub numbers: Vec<u32>,
    /// None means everyone's.
    pub users: Vec<String>,
    /// Also the jobs that ended in this window.
    pub history: Option<Window>,
    /// Fill every field, even where that takes more calls than the plain listing.
    pub full: bool,
    pub purpose: Purpose,
}

/// What the jobs are wanted for, which can spare native calls.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Purpose {
    #[default]
    Any,
    /// One reason to wait will do where a job has several.
    Listing,
    /// They will be measured next. Neither their QOS nor their holds matter.
    Usage,
    /// They are only counted, to give another job its place in line. The user needs no warning if the site hides some.
    Background,
}

impl Query {
    pub fn of_numbers(numbers: impl IntoIterator<Item = u32>) -> Query {
        Query { numbers: sorted(numbers), ..Query::default() }
    }

    pub fn wants_number(&self, number: u32) -> bool {
        self.numbers.is_empty() || self.numbers.binary_search(&number).is_ok()
    }

    /// The numbers that the live listing does not settle: those that it lacks, and arrays, whose tasks end apart.
    fn unsettled_by(&self, live: &[Job]) -> Vec<u32> {
        let settled = sorted(live.iter().filter(|job| !job.ended).flat_map(|job| {
            let is_plain = job.id.part == crate::model::Part::Whole;
            (is_plain || job.handle != job.id.number).then_some(job.handle)
        }));
        self.numbers.iter().copied().filter(|number| settled.binary_search(number).is_err()).collect()
    }
}

/// What the healthy parts answered, and how the others failed.
#[derive(Debug)]
pub struct Partial<T> {
    pub items: Vec<T>,
    pub failures: Vec<Error>,
}

impl<T> Default for Partial<T> {
    fn default() -> Self {
        Vec::new().into()
    }
}

impl<T> From<Vec<T>> for Partial<T> {
    fn from(items: Vec<T>) -> Self {
        Partial { items, failures: Vec::new() }
    }
}

/// What a native command said about one target.
#[derive(Clone, Debug, PartialEq)]
pub enum Answer {
    /// It raised no objection, which does not prove that anything happened.
    Accepted,
    /// The user lacks the right.
    Forbidden,
    /// The scheduler no longer has the job.
    Gone,
    Refused(String),
    /// The request may or may not have arrived.
    Silent(Error),
}

impl Answer {
    /// For a request that could not even be put together.
    fn not_sent(error: Error) -> Answer {
        Answer::Refused(error.hint.iter().fold(error.to_string(), |text, hint| format!("{text}; {hint}")))
    }
}

/// How long after a job's end what is known of it may still be incomplete.
#[derive(Clone, Copy, Debug)]
pub struct Lag {
    /// Until there is a record of how it ended.
    pub ending: Duration,
    /// Until all that will ever be known of an array's tasks is known.
    pub tasks: Duration,
}

pub struct Caution {
    pub text: String,
    /// Something is lost for good, so without a terminal `--yes` is needed.
    pub destructive: bool,
}

fn sorted(numbers: impl IntoIterator<Item = u32>) -> Vec<u32> {
    let mut numbers: Vec<u32> = numbers.into_iter().collect();
    numbers.sort_unstable();
    numbers.dedup();
    numbers
}

fn comma_list(items: impl IntoIterator<Item = impl ToString>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(",")
}

/// A command line up to the option that sets variables. Its quotes are lost, so where their values end is unknown.
fn without_environment(line: &str, option: &str) -> String {
    line.split_once(&format!(" {option}")).map_or(line.into(), |(head, _)| format!("{head} {} ...", option.trim_end()))
}

/// The error for a call that `part` of a scheduler did not answer, with the command's own last words.
fn outage(host: &Host, part: &str, call: &Call, reply: &Reply, said: Option<&str>) -> Error {
    let what = match reply.code {
        _ if reply.timed_out => format!("{part} did not answer within {}", units::duration(host.timeout.as_secs())),
        None => format!("{} was killed before {part} answered", call.program),
        Some(_) => format!("{part} did not answer"),
    };
    let said = said.map(|line| format!(": {}", line.chars().take(300).collect::<String>())).unwrap_or_default();
    let more = if reply.timed_out { ", or allow more with --timeout" } else { "" };
    Error::unavailable(format!("{what}{said}"))
        .hint(format!("try again later{more}; '{} doctor' checks each part", crate::program::name()))
}

/// Passes on what a command that succeeded wrote to stderr.
fn pass_on_warnings(host: &Host, call: &Call, reply: &Reply, is_noise: impl Fn(&str) -> bool) {
    let lines = reply.stderr.lines().map(str::trim).filter(|line| !line.is_empty() && !is_noise(line));
    for line in lines.take(5) {
        host.warn(if line.starts_with(call.program) { line.into() } else { format!("{}: {line}", call.program) });
    }
}

fn warn_unreadable(host: &Host, source: &str, count: usize) {
    if count > 0 {
        host.warn(format!("skipped {} of {source} that could not be read", units::count(count as u64, "record")));
    }
}

fn cut_off(program: &str) -> Error {
    Error::unavailable(format!("the output of {program} was cut off in mid-record, so some of it is missing"))
        .hint("try again")
}
