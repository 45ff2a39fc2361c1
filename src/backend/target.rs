//! The only form in which a job reaches an action of a back end.

use crate::model::{Job, JobId, TaskSet, rollup};

/// Records of one job that the scheduler has just listed, and that an id named.
#[derive(Clone, Debug)]
pub struct Target {
    /// The id as it is printed.
    pub label: String,
    pub step: Option<String>,
    /// Never empty. Active records, unless all that the id names have ended.
    pub jobs: Vec<Job>,
    /// Whether the command names every active part of the job, so that its bare number reaches no further.
    pub whole: bool,
    /// Whether the command names every waiting task, so that a change to all of them reaches no further.
    pub all_waiting: bool,
    /// Whether any task of its array waits, named or not.
    pub beside_waiting: bool,
    /// Whether the step also runs in a component for which the command does not name it.
    pub shared_step: bool,
    /// Tasks that were named and have never existed, or left no trace.
    pub absent: TaskSet,
}

impl Target {
    pub fn label(&self) -> &str {
        &self.label
    }

    pub fn step(&self) -> Option<&str> {
        self.step.as_deref()
    }

    pub fn jobs(&self) -> &[Job] {
        &self.jobs
    }

    pub fn job(&self) -> &Job {
        &self.jobs[0]
    }

    pub fn is_whole(&self) -> bool {
        self.whole
    }

    pub fn has_all_waiting(&self) -> bool {
        self.all_waiting
    }

    pub fn is_beside_waiting_tasks(&self) -> bool {
        self.beside_waiting
    }

    pub fn shares_its_step(&self) -> bool {
        self.shared_step
    }

    pub fn absent(&self) -> &TaskSet {
        &self.absent
    }

    /// The id of exactly these records.
    pub fn id(&self) -> JobId {
        rollup::exact_id(&self.jobs)
    }

    /// The same target with only the records that pass; a target can shrink but never grow.
    pub fn narrowed(&self, keep: impl Fn(&Job) -> bool) -> Option<Target> {
        let jobs: Vec<Job> = self.jobs.iter().filter(|job| keep(job)).cloned().collect();
        let whole = self.whole && jobs.len() == self.jobs.len();
        let all_waiting = self.all_waiting
            && self
                .jobs
                .iter()
                .filter(|job| job.state.is_waiting())
                .all(&keep);
        let (label, step, absent) = (self.label.clone(), self.step.clone(), self.absent.clone());
        (!jobs.is_empty()).then_some(Target {
            label,
            step,
            jobs,
            whole,
            all_waiting,
            absent,
            ..*self
        })
    }
}
