//! Finds the jobs that can never start because they depend on a stuck job.
//!
//! No scheduler reports this. For example, job 3 waits for job 2, and job 2 waits for job 1, which
//! is in the error state. The first pass marks job 2 as stuck, and the second marks job 3.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;

use super::followed::Followed;
use crate::model::{IdSpec, Job, JobId, JobKey, Reason, State, reason::Condition};

/// The id and the state of each stuck record, by job.
type StuckJobs = HashMap<JobKey, Vec<(JobId, State)>>;

/// Starts to follow the jobs that others depend on, and marks the dependencies that are hopeless.
pub fn follow(all: &mut Vec<Followed>) {
    let mut known: HashSet<IdSpec> = all.iter().map(|followed| followed.id.clone()).collect();
    let needed: Vec<IdSpec> = all
        .iter()
        .flat_map(Followed::active)
        .flat_map(predecessors)
        .collect();
    for id in needed {
        if known.insert(id.clone()) {
            all.push(Followed::new(id, false));
        }
    }
    loop {
        let stuck: StuckJobs = all
            .iter()
            .flat_map(Followed::active)
            .filter(|job| job.is_stuck())
            .map(|job| (job.key(), (job.id.clone(), job.state)))
            .into_group_map();
        let mut changed = false;
        for followed in all.iter_mut() {
            for job in followed.timeline.jobs.iter_mut().filter(|job| !job.ended) {
                changed |= mark_hopeless(job, &stuck);
            }
        }
        if !changed {
            break;
        }
    }
}

/// Whether the other job must end before this condition can be satisfied.
fn needs_end(condition: &Condition) -> bool {
    matches!(
        condition,
        Condition::End | Condition::Succeed | Condition::Fail
    )
}

/// Returns the jobs that must end before this job can start.
fn predecessors(job: &Job) -> Vec<IdSpec> {
    let mut ids = Vec::new();
    if let Reason::Dependency(dependencies) = job.reason.without_inference() {
        for dependency in dependencies {
            if needs_end(&dependency.condition)
                && let Some(id) = &dependency.id
            {
                ids.push(IdSpec::from(&JobId {
                    prefix: job.id.prefix,
                    ..id.clone()
                }));
            }
        }
    }
    ids
}

/// Marks each dependency on a stuck job as hopeless. Returns whether it marked any.
fn mark_hopeless(job: &mut Job, stuck: &StuckJobs) -> bool {
    let Reason::Dependency(dependencies) = &mut job.reason else {
        return false;
    };
    let mut changed = false;
    for dependency in dependencies.iter_mut() {
        if !dependency.hopeless
            && needs_end(&dependency.condition)
            && let Some(id) = &dependency.id
            && let Some(records) = stuck.get(&JobKey {
                cluster: job.cluster,
                number: id.number,
            })
            && let Some((_, state)) = records.iter().find(|(own, _)| own.shares_tasks_with(id))
        {
            dependency.hopeless = true;
            dependency.state = Some(*state);
            changed = true;
        }
    }
    changed
}
