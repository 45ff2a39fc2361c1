//! The state of one id over many polls.

use std::time::{Duration, Instant};

use super::Timeline;
use crate::model::{IdSpec, Job, Part, State, TaskSet, job::tasks_of};

#[derive(Clone, Debug, PartialEq)]
pub enum Status {
    /// A part of the job is active, or no poll has been complete yet.
    Open,
    /// The job has left the queue, or was never seen. Accounting may still write its record.
    Unrecorded,
    /// All remaining parts of the job can never start.
    Stuck,
    Ended,
}

pub struct Followed {
    pub id: IdSpec,
    /// The tasks of each id, if several ids of one array are followed together.
    task_sets: Vec<TaskSet>,
    /// Whether the user named the id. If not, it is followed because a wanted job depends on it.
    pub is_wanted: bool,
    pub timeline: Timeline,
    /// Why the id matches no job, as long as it matches none.
    pub missing: Option<String>,
    pub status: Status,
    /// Whether the outcome is final, so that the id needs no more polls.
    pub is_final: bool,
    /// Whether the job has been stuck for long enough to be sure of it.
    pub is_hopeless: bool,
    /// Whether the timeline includes the tasks that left no record.
    pub has_every_task: bool,
    /// Whether we have tried to load the array's size.
    pub was_sized: bool,
    /// Whether the search for lost tasks is finished.
    pub was_searched: bool,
    /// When the status was first seen.
    since: Option<Instant>,
}

/// A record without an end time is of an earlier attempt, or is a placeholder. Accounting may still
/// write the final one.
pub fn has_final_record(job: &Job) -> bool {
    job.ended && job.ended_at.is_some() && job.state != State::Unknown
}

impl Followed {
    pub fn new(id: IdSpec, is_wanted: bool) -> Followed {
        Followed {
            id,
            task_sets: Vec::new(),
            is_wanted,
            timeline: Timeline::default(),
            missing: None,
            status: Status::Open,
            is_final: false,
            is_hopeless: false,
            has_every_task: false,
            was_sized: false,
            was_searched: false,
            since: None,
        }
    }

    /// Follows several ids of one array together, so that the work of a poll does not grow with
    /// their number.
    pub fn of_task_sets(array: IdSpec, task_sets: Vec<TaskSet>) -> Followed {
        let id = IdSpec {
            part: Part::Tasks(TaskSet::union(&task_sets)),
            ..array
        };
        Followed {
            task_sets,
            ..Followed::new(id, true)
        }
    }

    /// Moves the ids that match no record into a new `Followed`, so that they can be reported as
    /// missing.
    ///
    /// For example, `12_1` and `12_99` are followed together. If only task 1 has a record, `12_99`
    /// is split off.
    pub fn split_off_unseen(&mut self) -> Option<Followed> {
        if self.task_sets.len() < 2 || self.timeline.jobs.is_empty() || !self.timeline.was_complete
        {
            return None;
        }
        let seen = self.seen_tasks();
        if self.id.part.tasks()?.without(&seen).is_empty() {
            return None;
        }
        let unseen: Vec<TaskSet> = self
            .task_sets
            .extract_if(.., |tasks| tasks.intersection(&seen).is_empty())
            .collect();
        self.id.part = Part::Tasks(TaskSet::union(&self.task_sets));
        (!unseen.is_empty()).then(|| Followed::of_task_sets(self.id.clone(), unseen))
    }

    /// Returns the tasks that have a record.
    pub fn seen_tasks(&self) -> TaskSet {
        tasks_of(&self.timeline.jobs)
    }

    pub fn active(&self) -> impl Iterator<Item = &Job> {
        self.timeline.jobs.iter().filter(|job| !job.ended)
    }

    pub fn may_have_run_again(&self) -> bool {
        self.timeline.jobs.iter().any(|job| job.may_have_run_again)
    }

    /// Sets the status from the records, and returns how long the job has had this status.
    pub fn update_status(&mut self, complete: bool, now: Instant) -> Duration {
        let is_plain = self
            .timeline
            .jobs
            .iter()
            .all(|job| job.id.part == Part::Whole);
        let is_recorded =
            !self.timeline.jobs.is_empty() && self.timeline.jobs.iter().all(has_final_record);
        let status = match self.active().next() {
            None if is_recorded && (is_plain || self.timeline.was_complete) => Status::Ended,
            _ if !complete => Status::Open,
            None => Status::Unrecorded,
            Some(_) if self.active().all(Job::is_stuck) => Status::Stuck,
            Some(_) => Status::Open,
        };
        if status != self.status {
            self.status = status;
            self.since = Some(now);
        }
        now - self.since.unwrap_or(now)
    }
}
