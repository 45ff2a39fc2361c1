//! Matches the error lines of a native command to the targets that they are about.

use std::collections::HashMap;

use crate::{
    backend::{NativeResult, Target},
    model::{Job, JobNumber, TaskSet},
};

/// The job that an error line names. `None` means all tasks, or all steps.
#[derive(Debug, Default, PartialEq)]
pub struct NamedJob {
    pub number: JobNumber,
    pub tasks: Option<TaskSet>,
    pub step: Option<String>,
}

#[derive(Default)]
pub struct Complaints(HashMap<JobNumber, Vec<(NamedJob, NativeResult)>>);

impl Complaints {
    pub fn extend(&mut self, found: impl IntoIterator<Item = (NamedJob, NativeResult)>) {
        for (named, result) in found {
            self.0
                .entry(named.number)
                .or_default()
                .push((named, result));
        }
    }

    /// The result for a target: the last error about one of its jobs, or `Accepted` if there is
    /// none.
    pub fn result_for(&self, target: &Target) -> NativeResult {
        let about = |job: &Job, number| {
            self.0.get(&number)?.iter().rfind(|(named, _)| {
                let is_of_step = named
                    .step
                    .as_deref()
                    .is_none_or(|step| target.step() == Some(step));
                is_of_step
                    && named
                        .tasks
                        .as_ref()
                        .zip(job.id.tasks())
                        .is_none_or(|(a, b)| overlap(a, b))
            })
        };
        let found = target
            .jobs()
            .iter()
            .find_map(|job| about(job, job.handle).or_else(|| about(job, job.id.number)));
        found.map_or(NativeResult::Accepted, |(_, answer)| answer.clone())
    }
}

/// Gives every id of a call the same result. `named_job` reads one native id.
pub fn about_all(
    ids: &[String],
    named_job: fn(&str) -> Option<NamedJob>,
    result: NativeResult,
) -> Vec<(NamedJob, NativeResult)> {
    ids.iter()
        .filter_map(|id| Some((named_job(id)?, result.clone())))
        .collect()
}

/// Whether two sets share a task. A single task needs no allocation, which matters because a batch
/// can have thousands.
fn overlap(a: &TaskSet, b: &TaskSet) -> bool {
    a.only()
        .map_or_else(|| !a.intersection(b).is_empty(), |task| b.contains(task))
}
