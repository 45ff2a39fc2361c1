//! What is known of one id over many polls, and when that is final.

use std::time::{Duration, Instant};

use super::Timeline;
use crate::model::{
    ClusterId, IdSpec, Job, JobId, Part, Reason, State, TaskSet, Time, reason::Condition,
};

#[derive(Clone, Debug, PartialEq)]
pub enum Status {
    /// Some of it is active, or nothing has been heard yet.
    Open,
    /// It has left the queue, or was never seen, and a record may still come.
    Unrecorded,
    /// All that is left of it can never start.
    Stuck,
    Ended,
}

pub struct Followed {
    pub id: IdSpec,
    /// The tasks of each id that was given, where several ids of one array are followed as one.
    pieces: Vec<TaskSet>,
    /// Otherwise it is followed only because a wanted job waits for it.
    pub is_wanted: bool,
    pub timeline: Timeline,
    /// Why the id names nothing, while that is so.
    pub missing: Option<String>,
    pub status: Status,
    /// Nothing more will be heard of it.
    pub is_final: bool,
    /// It has been stuck for long enough to be sure.
    pub is_hopeless: bool,
    /// Whether the records include the tasks that left no trace.
    pub has_every_task: bool,
    /// Whether the array's size has been asked for.
    was_sized: bool,
    /// Whether the array's size has told what it can of tasks that are missing.
    was_sought: bool,
    /// When the status was first seen.
    since: Option<Instant>,
}

/// A record with no end time is of an attempt, or of nothing; the real one may yet be written.
fn is_certain(job: &Job) -> bool {
    job.ended && job.ended_at.is_some() && job.state != State::Unknown
}

/// A size that was rebuilt from a script may be that of a later version of it.
fn credible<'a>(array: Option<&'a TaskSet>, seen: &TaskSet) -> Option<&'a TaskSet> {
    array.filter(|array| seen.without(array).is_empty())
}

impl Followed {
    pub fn new(id: IdSpec, is_wanted: bool) -> Followed {
        Followed {
            id,
            pieces: Vec::new(),
            is_wanted,
            timeline: Timeline::default(),
            missing: None,
            status: Status::Open,
            is_final: false,
            is_hopeless: false,
            has_every_task: false,
            was_sized: false,
            was_sought: false,
            since: None,
        }
    }

    /// One track for several ids of one array, so that the work of a poll does not grow with their number.
    pub fn of_pieces(array: IdSpec, pieces: Vec<TaskSet>) -> Followed {
        let id = IdSpec {
            part: Part::Tasks(TaskSet::union(&pieces)),
            ..array
        };
        Followed {
            pieces,
            ..Followed::new(id, true)
        }
    }

    /// Gives the ids that no record mentions a track of their own, since each of them may name nothing.
    pub fn split_off_unseen(&mut self) -> Option<Followed> {
        if self.pieces.len() < 2 || self.timeline.jobs.is_empty() || !self.timeline.was_complete {
            return None;
        }
        let seen = TaskSet::union(self.timeline.jobs.iter().filter_map(|job| job.id.tasks()));
        if self.id.part.tasks()?.without(&seen).is_empty() {
            return None;
        }
        let unseen: Vec<TaskSet> = self
            .pieces
            .extract_if(.., |piece| piece.intersection(&seen).is_empty())
            .collect();
        self.id.part = Part::Tasks(TaskSet::union(&self.pieces));
        (!unseen.is_empty()).then(|| Followed::of_pieces(self.id.clone(), unseen))
    }

    pub fn active(&self) -> impl Iterator<Item = &Job> {
        self.timeline.jobs.iter().filter(|job| !job.ended)
    }

    /// The record from which to learn the array's size, if that is due: at the first sight of the array, and at each
    /// poll after its end.
    pub fn record_to_size(&self) -> Option<&Job> {
        let is_over = self.active().next().is_none();
        let candidates = self.timeline.jobs.iter().filter(|job| job.ended == is_over);
        let job = candidates.max_by_key(|job| job.started_at.is_some())?;
        let lacks_size = job.id.tasks().is_some() && !self.has_every_task && !self.is_final;
        (lacks_size && self.timeline.was_complete && (is_over || !self.was_sized)).then_some(job)
    }

    /// Adds the tasks that were asked for and have left no trace, as those cancelled while they wait do.
    pub fn size(&mut self, array: Option<&TaskSet>) {
        self.was_sized = true;
        let seen = TaskSet::union(self.timeline.jobs.iter().filter_map(|job| job.id.tasks()));
        let array = credible(array, &seen);
        let all = match (self.id.part.tasks(), array) {
            _ if self.id.dot.is_some() || self.id.number != self.timeline.jobs[0].id.number => {
                seen.clone()
            }
            (Some(named), Some(array)) => named.intersection(array),
            (Some(all), None) if self.active().next().is_none() => all.clone(),
            (None, Some(all)) => all.clone(),
            (_, None) => return,
        };
        let absent = Some(all.without(&seen)).filter(|absent| !absent.is_empty());
        self.timeline
            .jobs
            .extend(absent.map(|tasks| self.timeline.jobs[0].without_record(Part::Tasks(tasks))));
        self.has_every_task = true;
    }

    /// Whether it names tasks of which nothing is known, though their array's size may yet tell of them.
    pub fn is_lost(&self) -> bool {
        let names_tasks = self.id.part.tasks().is_some() && self.id.dot.is_none();
        names_tasks
            && self.is_wanted
            && self.missing.is_some()
            && !self.is_final
            && !self.was_sought
    }

    /// Takes the named tasks as ended without a record, as far as their array was submitted with them.
    ///
    /// Each array comes as one described record, and the tasks of which there are records.
    pub fn find_in(&mut self, arrays: &[(Job, TaskSet)]) {
        let is_meant = |job: &Job| job.id.number == self.id.number && self.id.is_for(job.cluster);
        let Some((job, seen)) = arrays.iter().find(|(job, _)| is_meant(job)) else {
            self.was_sought = true;
            return;
        };
        let Some(array) = &job.details().array else {
            return;
        };
        self.was_sought = true;
        let lost = credible(Some(array), seen)
            .zip(self.id.part.tasks())
            .map(|(all, named)| named.intersection(all));
        if let Some(lost) = lost
            .map(|lost| lost.without(seen))
            .filter(|lost| !lost.is_empty())
        {
            (self.timeline.jobs, self.missing) = (
                vec![Job {
                    excerpt: true,
                    ..job.without_record(Part::Tasks(lost))
                }],
                None,
            );
            self.has_every_task = true;
        }
    }

    /// When it ended, if it is an array that may have had more tasks than are known.
    pub fn ended_unsized_at(&self) -> Option<Time> {
        let tasks = self
            .timeline
            .jobs
            .iter()
            .filter(|job| job.id.tasks().is_some() && self.is_wanted && !self.has_every_task);
        tasks.filter_map(|job| job.ended_at).max()
    }

    /// The jobs that must end before some of this can start.
    pub fn predecessors(&self) -> impl Iterator<Item = JobId> {
        self.active().flat_map(|job| {
            let on = if let Reason::Dependency(on) = job.reason.plain() {
                &on[..]
            } else {
                &[]
            };
            let must_end = on.iter().filter(|on| {
                matches!(
                    on.condition,
                    Condition::End | Condition::Succeed | Condition::Fail
                )
            });
            must_end.filter_map(|on| {
                Some(JobId {
                    prefix: job.id.prefix,
                    ..on.id.clone()?
                })
            })
        })
    }

    /// Marks as hopeless each dependency on a job that can never end. Returns whether there was one.
    pub fn give_up_on(&mut self, never_ends: impl Fn(ClusterId, &JobId) -> Option<State>) -> bool {
        let mut changed = false;
        for job in self.timeline.jobs.iter_mut().filter(|job| !job.ended) {
            let Reason::Dependency(dependencies) = &mut job.reason else {
                continue;
            };
            for on in dependencies.iter_mut().filter(|on| !on.hopeless) {
                let must_end = matches!(
                    on.condition,
                    Condition::End | Condition::Succeed | Condition::Fail
                );
                if let Some(state) = on
                    .id
                    .as_ref()
                    .filter(|_| must_end)
                    .and_then(|id| never_ends(job.cluster, id))
                {
                    (on.hopeless, on.state, changed) = (true, Some(state), true);
                }
            }
        }
        changed
    }

    /// Sets the status from the records, and gives how long it has lasted.
    pub fn update_status(&mut self, complete: bool, now: Instant) -> Duration {
        let is_plain = self
            .timeline
            .jobs
            .iter()
            .all(|job| job.id.part == Part::Whole);
        let is_certain =
            !self.timeline.jobs.is_empty() && self.timeline.jobs.iter().all(is_certain);
        let status = match self.active().next() {
            None if is_certain && (is_plain || self.timeline.was_complete) => Status::Ended,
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
