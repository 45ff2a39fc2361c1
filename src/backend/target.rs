//! The only form in which a job reaches an action of a back end.

use serde::{Deserialize, Serialize};

use crate::model::{ClusterId, Job, JobId, TaskSet, rollup};

/// The records of one job that an id named, as the scheduler has just listed them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Target {
    /// The id as it is printed.
    label: String,
    step: Option<String>,
    /// Never empty. These are active records, unless everything that the id names has ended.
    jobs: Vec<Job>,
    /// The tasks that were named but never existed, or left no record.
    absent: TaskSet,
    scope: Scope,
}

/// How the ids of a command relate to the rest of a target's job. A back end uses this to choose a
/// native command that affects nothing else.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Scope {
    /// Whether the command names every active part of the job, so its bare number is safe to use.
    pub whole: bool,
    /// Whether the command names every waiting task, so a change to all of them is safe.
    pub all_waiting: bool,
    /// Whether any task of the array is waiting, named or not.
    pub beside_waiting: bool,
    /// Whether the step also runs in a component for which the command does not name it.
    pub shared_step: bool,
}

impl Target {
    /// Only `Clusters::resolve` calls this. An action can therefore reach only jobs that the user
    /// has named and that the scheduler has just listed.
    pub fn new(
        label: String,
        step: Option<String>,
        jobs: Vec<Job>,
        absent: TaskSet,
        scope: Scope,
    ) -> Target {
        Target {
            label,
            step,
            jobs,
            absent,
            scope,
        }
    }

    /// Gives the records their cluster, after they have come from another machine.
    pub fn set_cluster(&mut self, cluster: ClusterId) {
        for job in &mut self.jobs {
            job.cluster = cluster;
        }
    }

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
        self.scope.whole
    }

    pub fn has_all_waiting(&self) -> bool {
        self.scope.all_waiting
    }

    pub fn array_has_waiting_tasks(&self) -> bool {
        self.scope.beside_waiting
    }

    pub fn shares_its_step(&self) -> bool {
        self.scope.shared_step
    }

    pub fn absent(&self) -> &TaskSet {
        &self.absent
    }

    /// The id of exactly these records.
    pub fn id(&self) -> JobId {
        rollup::exact_id(&self.jobs)
    }

    /// Returns the target with only the records that pass `keep`. A target can shrink but never
    /// grow.
    pub fn narrowed(&self, keep: impl Fn(&Job) -> bool) -> Option<Target> {
        let jobs: Vec<Job> = self.jobs.iter().filter(|job| keep(job)).cloned().collect();
        let whole = self.scope.whole && jobs.len() == self.jobs.len();
        let all_waiting = self.scope.all_waiting
            && self
                .jobs
                .iter()
                .filter(|job| job.state.is_waiting())
                .all(&keep);
        if jobs.is_empty() {
            return None;
        }
        Some(Target {
            label: self.label.clone(),
            step: self.step.clone(),
            jobs,
            absent: self.absent.clone(),
            scope: Scope {
                whole,
                all_waiting,
                ..self.scope
            },
        })
    }
}
