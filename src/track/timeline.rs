//! Merges the results of many polls.
//!
//! A job that leaves the queue may be in no list for some seconds, until accounting has its record.
//! It stays here in the meantime. Only a complete listing can show that a job has left the queue.

use std::collections::{BTreeMap, HashMap};

use crate::model::{ClusterId, Job, JobKey, Part, Reason, State, Time, job};

#[derive(Default)]
pub struct Timeline {
    /// The jobs, sorted.
    pub jobs: Vec<Job>,
    /// Whether any poll has been complete, which means that all parts of the scheduler answered.
    pub was_complete: bool,
}

impl Timeline {
    /// Adds the result of one poll. If the poll is not complete, an active job that it lacks is
    /// kept unchanged.
    pub fn update(&mut self, mut fresh: Vec<Job>, is_complete: bool, now: Time) {
        self.drop_misleading(&mut fresh, is_complete);
        let (unrecorded, fresh): (Vec<Job>, Vec<Job>) =
            fresh.into_iter().partition(Job::lacks_record);
        let (ended, mut active): (Vec<Job>, Vec<Job>) =
            self.jobs.drain(..).partition(|job| job.ended);
        let (awaited, recorded): (Vec<Job>, Vec<Job>) =
            ended.into_iter().partition(Job::lacks_record);
        if is_complete {
            // The jobs that are still active are in `fresh`, which replaces these records.
            for job in &mut active {
                job.end(State::Unknown, Reason::AwaitingRecord);
                job.ended_at = Some(now);
            }
        }
        self.jobs = merged([fresh, recorded, awaited, active, unrecorded]);
        self.was_complete |= is_complete;
    }

    /// Adds ended jobs and tasks that no poll has shown, or whose record is still missing.
    pub fn add_history(&mut self, mut history: Vec<Job>) {
        history.retain(|job| job.ended);
        let (unrecorded, known) = self.jobs.drain(..).partition(Job::lacks_record);
        let (lost, history) = history.into_iter().partition(Job::lacks_record);
        self.jobs = merged([known, history, unrecorded, lost]);
    }

    /// Stops expecting a record for the jobs that left the queue before this time.
    pub fn give_up_on_records(&mut self, before: Time) {
        for job in &mut self.jobs {
            if job.reason == Reason::AwaitingRecord && job.ended_at < Some(before) {
                job.reason = Reason::NoRecord;
            }
        }
    }

    /// Drops the accounting records that do not say how a known job ended.
    fn drop_misleading(&self, fresh: &mut Vec<Job>, is_complete: bool) {
        let mut submitted: HashMap<JobKey, Time> = HashMap::new();
        let mut started: HashMap<(JobKey, &Part), Time> = HashMap::new();
        for job in &self.jobs {
            if let Some(time) = job.submitted_at.filter(|_| self.was_complete) {
                let earliest = submitted.entry(job.key()).or_insert(time);
                *earliest = time.min(*earliest);
            }
            if let Some(time) = job.started_at {
                started.insert((job.key(), &job.id.part), time);
            }
        }
        fresh.retain(|job| {
            let ended_before = |time: Option<&Time>| {
                job.ended_at
                    .zip(time)
                    .is_some_and(|(end, time)| end < *time)
            };
            // When a job is gone and has no record, an older job with the same number can show in
            // its place.
            let is_older_job = job.ended && ended_before(submitted.get(&job.key()));
            let is_earlier_run = ended_before(started.get(&(job.key(), &job.id.part)));
            // A job is often requeued after a node failure or a preemption, and accounting alone
            // does not show that.
            let may_be_requeued =
                !is_complete && matches!(job.state, State::NodeFailure | State::Preempted);
            !is_older_job && !is_earlier_run && !may_be_requeued
        });
    }
}

/// Takes each job or task from the first source that has it.
fn merged<const N: usize>(sources: [Vec<Job>; N]) -> Vec<Job> {
    let mut all: BTreeMap<ClusterId, Vec<Job>> = BTreeMap::new();
    for source in sources {
        let mut by_cluster: BTreeMap<ClusterId, Vec<Job>> = BTreeMap::new();
        for job in source {
            by_cluster.entry(job.cluster).or_default().push(job);
        }
        for (cluster, jobs) in by_cluster {
            job::fill_in(all.entry(cluster).or_default(), jobs);
        }
    }
    let mut jobs: Vec<Job> = all.into_values().flatten().collect();
    job::sort(&mut jobs);
    jobs
}
