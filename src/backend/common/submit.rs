//! What submitting has in common on all schedulers: the call, and reading the new job's id.

use std::sync::Arc;

use crate::{
    backend::{Backend, Kind, Query},
    error::{Error, ErrorKind, Result},
    machine::{
        Runner,
        process::{Call, Reply},
    },
    model::{IdSpec, Job, JobNumber, Time, Window},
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
    let number = crate::model::units::digits(number).filter(|number| *number > 0)?;
    Some(IdSpec {
        prefix: None,
        number,
        part: Default::default(),
        dot: None,
        cluster_name: None,
    })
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
