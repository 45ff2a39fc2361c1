//! Submitting a job with the scheduler's own command, in words that fit every scheduler.

use std::ffi::{OsStr, OsString};

use super::{Call, Real, State, User, unique};

impl Real {
    /// A job that runs these lines of sh in the work directory, under a unique name.
    pub fn job(&self, script: &str) -> Job<'_> {
        let (name, user) = (unique("job").into(), User::Amy);
        Job {
            real: self,
            script: script.to_owned(),
            name,
            user,
            megabytes: None,
            tasks: None,
            throttle: None,
            requests: Vec::new(),
        }
    }

    /// Runs `jobs ARGUMENTS`, which must print new ids, and has those jobs cancelled when the test ends.
    #[track_caller]
    pub fn new_ids(&self, arguments: impl AsRef<str>) -> Vec<u64> {
        self.ids_in(&self.jobs(arguments).ok())
    }

    #[track_caller]
    pub fn ids_in(&self, run: &super::Run) -> Vec<u64> {
        let ids = run.stdout.trim().split(',');
        ids.map(|id| self.adopt(id.parse().unwrap())).collect()
    }

    /// A job that runs for longer than any test.
    pub fn sleeper(&self) -> Job<'_> {
        self.job("sleep 900")
    }
}

#[must_use = "a job does nothing until submit, start or finish"]
pub struct Job<'a> {
    pub(super) real: &'a Real,
    script: String,
    pub(super) name: OsString,
    pub(super) user: User,
    pub(super) megabytes: Option<u32>,
    pub(super) tasks: Option<String>,
    pub(super) throttle: Option<u32>,
    /// In the order given, since a later flag overrides an earlier one.
    pub(super) requests: Vec<Request>,
}

/// What a profile turns into flags of its submit command.
#[derive(Debug)]
pub(super) enum Request {
    Held,
    Deferred,
    After(u64),
    Seconds(u32),
    Cpus(u32),
    Gpus(u32),
    Queue(String),
    Output(String),
    Native(Vec<String>),
}

impl Job<'_> {
    pub fn name(self, name: impl AsRef<OsStr>) -> Self {
        Job {
            name: name.as_ref().to_owned(),
            ..self
        }
    }

    pub fn user(self, user: User) -> Self {
        Job { user, ..self }
    }

    pub fn held(self) -> Self {
        self.with(Request::Held)
    }

    /// Pending, with a begin time at least a day away.
    pub fn deferred(self) -> Self {
        self.with(Request::Deferred)
    }

    /// An array of `1-10` or `2-40:2`. The script finds its task number in `$TASK`.
    pub fn array(self, tasks: &str) -> Self {
        Job {
            tasks: Some(tasks.to_owned()),
            ..self
        }
    }

    /// At most this many of the array's tasks run at once.
    pub fn throttle(self, tasks: u32) -> Self {
        Job {
            throttle: Some(tasks),
            ..self
        }
    }

    /// Waits for a job to succeed (Slurm) or to end (Grid Engine).
    pub fn after(self, id: u64) -> Self {
        self.with(Request::After(id))
    }

    /// Slurm rounds this up to whole minutes.
    pub fn time_limit(self, seconds: u32) -> Self {
        self.with(Request::Seconds(seconds))
    }

    pub fn cpus(self, cpus: u32) -> Self {
        self.with(Request::Cpus(cpus))
    }

    /// Each scheduler has two of these. Slurm on `crowded` has two more of another model.
    pub fn gpus(self, gpus: u32) -> Self {
        self.with(Request::Gpus(gpus))
    }

    /// The job's total, in MiB, in the way that the site counts it.
    pub fn memory(self, megabytes: u32) -> Self {
        Job {
            megabytes: Some(megabytes),
            ..self
        }
    }

    pub fn queue(self, queue: &str) -> Self {
        self.with(Request::Queue(queue.to_owned()))
    }

    /// Sends both stdout and stderr to this path.
    pub fn output(self, path: &str) -> Self {
        self.with(Request::Output(path.to_owned()))
    }

    /// Adds arguments for the scheduler's submit command, split like a command line.
    pub fn native(self, line: impl AsRef<str>) -> Self {
        self.with(Request::Native(shlex::split(line.as_ref()).unwrap()))
    }

    /// Submits the job and returns its number.
    #[track_caller]
    pub fn submit(self) -> u64 {
        self.real.adopt((self.real.profile.submit)(&self))
    }

    /// Submits the job and waits until it, or one of its tasks, is running.
    #[track_caller]
    pub fn start(self) -> u64 {
        let real = self.real;
        let id = self.submit();
        real.await_state(id, State::Running);
        id
    }

    /// Submits the job and waits until it has ended and is in the accounting.
    #[track_caller]
    pub fn finish(self) -> u64 {
        let real = self.real;
        let id = self.submit();
        real.await_accounted(id);
        id
    }

    fn with(mut self, request: Request) -> Self {
        self.requests.push(request);
        self
    }

    /// Gives the script, after the lines of `start`, to a submit command that prints the job's number first. The
    /// scheduler tells a task its number in `task_variable`.
    pub(super) fn send(&self, call: Call, start: &str, task_variable: &str) -> u64 {
        let task_line = match self.tasks {
            Some(_) => format!("TASK=${task_variable}\n"),
            None => String::new(),
        };
        let script = format!("#!/bin/sh\n{start}{task_line}{}\n", self.script);
        let run = call.user(self.user).stdin(script).run().ok();
        let first_word = run.stdout.split(['.', ';', '[', '\n']).next();
        match first_word.and_then(|number| number.parse().ok()) {
            Some(id) => id,
            None => panic!("expected a job number\n{run}"),
        }
    }
}
