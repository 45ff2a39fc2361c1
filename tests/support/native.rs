//! What the scheduler itself says about a job. It shares no code with the product, so it can judge the product.

use super::{Real, Scheduler, eventually, poll};

/// Where a job or task is, as far as all schedulers agree.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum State {
    Pending,
    /// On Grid Engine this includes waiting for another job.
    Held,
    Running,
    Suspended,
    Error,
    /// Starting or ending.
    Changing,
}

/// A job number, or `(job, task)`.
#[derive(Clone, Copy, Debug)]
pub struct Target {
    pub(super) job: u64,
    task: Option<u64>,
}

impl Target {
    /// The job's number, followed by the separator and the task if there is one.
    pub(super) fn joined(self, separator: &str) -> String {
        match self.task {
            Some(task) => format!("{}{separator}{task}", self.job),
            None => self.job.to_string(),
        }
    }
}

impl From<u64> for Target {
    fn from(job: u64) -> Self {
        Target { job, task: None }
    }
}

impl From<(u64, u64)> for Target {
    fn from((job, task): (u64, u64)) -> Self {
        Target {
            job,
            task: Some(task),
        }
    }
}

/// One line of the queue: a job, a task or a range of tasks.
#[derive(Debug)]
pub(super) struct Row {
    pub tasks: String,
    pub code: String,
    pub state: State,
}

impl Real {
    /// The scheduler's code (`PD`, `hqw`), or `None` once it has left the queue. For an array, that of its first row.
    pub fn native_state(&self, target: impl Into<Target>) -> Option<String> {
        self.rows(target.into())
            .into_iter()
            .next()
            .map(|row| row.code)
    }

    pub fn state(&self, target: impl Into<Target>) -> Option<State> {
        self.rows(target.into()).first().map(|row| row.state)
    }

    pub fn is_queued(&self, target: impl Into<Target>) -> bool {
        self.state(target).is_some()
    }

    /// Waits until the job, or any of its tasks, is in this state.
    #[track_caller]
    pub fn await_state(&self, target: impl Into<Target>, state: State) {
        self.await_rows(target.into(), &format!("{state:?}"), |rows| {
            rows.iter().any(|row| row.state == state)
        });
    }

    /// Waits until it has left the queue.
    #[track_caller]
    pub fn await_gone(&self, target: impl Into<Target>) {
        self.await_rows(target.into(), "gone", <[Row]>::is_empty);
    }

    /// Waits until it has left the queue and its end is on record. Grid Engine records only what started.
    #[track_caller]
    pub fn await_accounted(&self, target: impl Into<Target>) {
        let target = target.into();
        self.await_gone(target);
        eventually(&format!("the accounting record of {target:?}"), || {
            (self.profile.is_accounted)(self, target)
        });
    }

    /// The number of the job with this name, active or ended, such as one of the scenario's.
    #[track_caller]
    pub fn id_of(&self, name: &str) -> u64 {
        let found = self.installed().searches.iter().find_map(|(line, label)| {
            let stdout = self.as_root(line).arg(name).run().stdout;
            let value = stdout.lines().find_map(|line| line.strip_prefix(label))?;
            value
                .trim()
                .split(['_', '+', '.', '['])
                .next()?
                .parse()
                .ok()
        });
        let Some(id) = found else {
            panic!("{} has no job named {name:?}", self.name())
        };
        id
    }

    /// Cancels a job with the scheduler's own command, as amy, and waits until it is gone.
    #[track_caller]
    pub fn cancel(&self, id: u64) {
        (self.profile.cancel)(self, id);
        self.await_gone(id);
    }

    pub(super) fn cancel_natively(&self, id: u64) {
        self.native(format!(
            "{} {}",
            self.installed().cancel,
            self.native_id(id)
        ))
        .run()
        .ok();
    }

    /// How the scheduler's own commands name a whole job or array.
    pub fn native_id(&self, id: u64) -> String {
        match self.scheduler() {
            Scheduler::Slurm | Scheduler::Sge => id.to_string(),
            Scheduler::Pbs => super::profiles::pbs::whole_id(self, id),
        }
    }

    #[track_caller]
    fn await_rows(&self, target: Target, what: &str, holds: impl Fn(&[Row]) -> bool) {
        poll(|| match self.rows(target) {
            rows if holds(&rows) => Ok(()),
            rows => Err(format!("{target:?} to be {what}; the queue has {rows:?}")),
        })
    }

    fn rows(&self, target: Target) -> Vec<Row> {
        let mut rows = (self.profile.rows)(self, target.job);
        rows.retain(|row| target.task.is_none_or(|task| covers(&row.tasks, task)));
        rows
    }
}

/// Whether a list such as `3,5-11:2%4` holds this task.
fn covers(tasks: &str, task: u64) -> bool {
    tasks.split('%').next().unwrap().split(',').any(|range| {
        match range
            .split(['-', ':'])
            .map_while(|number| number.parse().ok())
            .collect::<Vec<u64>>()[..]
        {
            [only] => task == only,
            [first, last] => (first..=last).contains(&task),
            [first, last, step] => {
                (first..=last).contains(&task) && (task - first).is_multiple_of(step)
            }
            _ => false,
        }
    })
}
