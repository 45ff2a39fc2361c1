//! What a scheduler said against a batch of requests, and which targets it concerns.

use std::collections::HashMap;

use crate::{
    backend::{NativeResult, Target},
    model::{Job, JobNumber, TaskSet},
};

/// What a complaint names. Where it gives no tasks or no step, it concerns them all.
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
        found.into_iter().for_each(|objection| {
            self.0
                .entry(objection.0.number)
                .or_default()
                .push(objection)
        });
    }

    /// The last that was said of any part of the target.
    pub fn answer(&self, target: &Target) -> NativeResult {
        let about = |job: &Job, number| {
            self.0.get(&number)?.iter().rfind(|(subject, _)| {
                let is_of_step = subject
                    .step
                    .as_deref()
                    .is_none_or(|step| target.step() == Some(step));
                is_of_step
                    && subject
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

/// Quick for single tasks, of which a batch may have thousands.
fn overlap(a: &TaskSet, b: &TaskSet) -> bool {
    a.only()
        .map_or_else(|| !a.intersection(b).is_empty(), |task| b.contains(task))
}
