//! What submitting has in common on all schedulers: the call, and reading the new job's id.

use std::sync::Arc;

use crate::{
    backend::{Backend, Kind, Query},
    error::{Error, ErrorKind, Result},
    machine::{
        Runner,
        process::{Call, Reply},
    },
    model::{
        IdSpec, Job, JobId, JobNumber, Part, TaskSet, Time, Window,
        request::{MailEvent, Obstacle},
        tasks::Run,
        units::digits,
    },
    program,
    program::quote,
};

/// The call of sbatch or qsub. It sets no variables, because the job inherits its environment.
pub fn call(program: &'static str, daemon: &'static str) -> Call {
    Call {
        program,
        topic: program.into(),
        daemon,
        unset: &["JOBS_COMMAND"],
        ..Call::default()
    }
    .mutating()
}

/// One submission. It is never retried, because that could create a second job.
pub struct Attempt<'a> {
    backend: &'a dyn Backend,
    kind: &'a Kind,
    runner: &'a Runner,
    name: &'a str,
    started_at: Time,
}

impl<'a> Attempt<'a> {
    pub fn new(
        backend: &'a dyn Backend,
        kind: &'a Kind,
        runner: &'a Runner,
        name: &'a str,
    ) -> Attempt<'a> {
        Attempt {
            backend,
            kind,
            runner,
            name,
            started_at: runner.machine.now(),
        }
    }

    /// The new job's id from the command's reply, or why there is none. Lines of `noise` are not
    /// passed on.
    pub fn id(
        &self,
        reply: Result<Arc<Reply>>,
        id_in: fn(&str) -> Option<IdSpec>,
        noise: &[&str],
    ) -> Result<IdSpec> {
        let reply = reply.map_err(|error| self.outcome_unknown(error))?;
        let mut ids: Vec<IdSpec> = reply
            .stdout
            .lines()
            .filter_map(|line| id_in(line.trim()))
            .collect();
        if ids.len() > 1 || (ids.len() == 1 && !reply.succeeded()) {
            // A site's banner can contain a bare number too, so keep only the ids of jobs that the
            // scheduler lists.
            let recent = self.recent();
            ids.retain(|id| recent.contains(&id.number));
            ids.sort_by_key(|id| id.number);
        }
        let remarks: Vec<&str> = reply
            .lines()
            .filter(|line| id_in(line).is_none() && !noise.contains(line))
            .collect();
        let title = self.kind.title;
        let last_lines = remarks[remarks.len().saturating_sub(5)..].join("; ");
        match ids.pop() {
            Some(id) => {
                for line in remarks.iter().take(10) {
                    self.runner.ui.warn_later(*line);
                }
                Ok(id)
            }
            None if reply.succeeded() => Err(self.outcome_unknown(Error::unavailable(format!(
                "{title} gave no clear job id (it said '{last_lines:.300}')"
            )))),
            None => Err(
                Error::refused(format!("{title} refused the job: {last_lines:.600}")).hint(
                    format!(
                        "'{} queues' shows the limits; -v shows the command that was run",
                        program::name()
                    ),
                ),
            ),
        }
    }

    /// Turns an outage into an error that says that the job may or may not exist. A new job with
    /// the same name is only a hint, because another program may have submitted it.
    fn outcome_unknown(&self, error: Error) -> Error {
        if error.kind != ErrorKind::Unavailable {
            return error;
        }
        let ls = format!("'{} ls -a -n {}'", program::name(), quote(self.name));
        let hint = match self.recent().last() {
            Some(number) => format!(
                "job {number} has its name and is new; check with {ls} before you submit again"
            ),
            None => format!("it may still appear, so check with {ls} before you submit again"),
        };
        Error::unavailable(format!(
            "it is unknown whether the job was submitted: {error}"
        ))
        .hint(hint)
    }

    /// The user's jobs with this name that were submitted since this attempt began.
    fn recent(&self) -> Vec<JobNumber> {
        const CLOCK_SKEW: Time = 5;
        self.runner.refresh();
        let since = self.started_at - CLOCK_SKEW;
        let users = self
            .runner
            .machine
            .user()
            .into_iter()
            .map(String::from)
            .collect();
        let query = Query {
            users,
            history: Some(Window { since, until: None }),
            ..Query::default()
        };
        let jobs = self.backend.list(&query).unwrap_or_default().items;
        let is_new = |job: &&Job| {
            job.name == self.name && job.submitted_at.or(job.started_at) >= Some(since)
        };
        super::sorted_unique(jobs.iter().filter(is_new).map(|job| job.id.number))
    }
}

/// An id that is only a number.
pub fn bare_id(number: &str) -> Option<IdSpec> {
    let number = digits(number).filter(|number| *number > 0)?;
    Some((&JobId::new(number, Part::Whole)).into())
}

/// The ranges of an array, on a scheduler where each needs a job of its own. `None` stands for a
/// job that is not an array.
pub fn ranges(kind: &Kind, tasks: Option<&TaskSet>) -> Result<Vec<Option<Run>>> {
    const MAX_RANGES: usize = 200;
    let Some(runs) = tasks.map(TaskSet::runs) else {
        return Ok(vec![None]);
    };
    if runs.len() > MAX_RANGES {
        let (title, count) = (kind.title, runs.len());
        let message =
            format!("{title} needs a job for each range of tasks, and these are {count} ranges");
        return Err(Error::usage(message).hint(format!(
            "submit at most {MAX_RANGES} at a time; --retry takes a part of an array, \
             as in 12_1-500"
        )));
    }
    Ok(runs.iter().copied().map(Some).collect())
}

/// Whether the jobs of these ranges must run one after another, and says so if they must. Each job
/// has its own throttle, so together they could exceed it.
pub fn must_take_turns(runner: &Runner, throttle: Option<u32>, ranges: usize) -> bool {
    let Some(most) = throttle.filter(|most| *most > 0 && ranges > 1) else {
        return false;
    };
    runner.ui.warn_later(format!(
        "these tasks take {ranges} jobs; each waits for the one before it, \
         so that at most {most} run at a time"
    ));
    true
}

/// The letters for these events in qsub's option `-m`.
pub fn mail_letters(events: &[MailEvent]) -> String {
    let letter = |event: &MailEvent| match event {
        MailEvent::Begin => 'b',
        MailEvent::End => 'e',
        MailEvent::Fail => 'a',
    };
    if events.is_empty() {
        "n".into()
    } else {
        events.iter().map(letter).collect()
    }
}

/// The events in a value of qsub's option `-m`.
pub fn mail_events(letters: &str) -> Vec<MailEvent> {
    let event = |letter| match letter {
        'b' => Some(MailEvent::Begin),
        'e' => Some(MailEvent::End),
        'a' => Some(MailEvent::Fail),
        _ => None,
    };
    letters.chars().filter_map(event).collect()
}

/// A path as the submitting command must be given it, so that it is not taken for an option.
pub fn script_argument(path: &std::path::Path) -> std::path::PathBuf {
    let looks_like_option = path.as_os_str().as_encoded_bytes().starts_with(b"-");
    if looks_like_option {
        std::path::Path::new(".").join(path)
    } else {
        path.into()
    }
}

/// An `--output` pattern with each `%` specifier replaced by the value for its letter.
pub fn expand_pattern(pattern: &str, value_of: impl Fn(char) -> Result<String>) -> Result<String> {
    let mut path = String::new();
    let mut rest = pattern;
    while let Some((before, after)) = rest.split_once('%') {
        let mut letters = after.chars();
        path += before;
        match letters.next() {
            Some('%') | None => path.push('%'),
            Some(letter) => path += &value_of(letter)?,
        }
        rest = letters.as_str();
    }
    Ok(path + rest)
}

/// The obstacle for a request that the cluster's queues or nodes cannot meet.
pub fn unsatisfiable(why: impl Into<String>) -> Obstacle {
    Obstacle::Explained {
        why: why.into(),
        hint: format!(
            "'{0} queues' and '{0} nodes' show what a job can ask for",
            program::name()
        ),
    }
}
