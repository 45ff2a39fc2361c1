//! What is known of one id over many polls, and when that is final.

use std::time::{Duration, Instant};

use crate::model::{IdSpec, Job, JobId, Part, Reason, State, TaskSet, Time, job::fill_in, reason::Condition};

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

pub struct Track {
    pub id: IdSpec,
    /// The tasks of each id that was given, where several ids of one array are followed as one.
    pieces: Vec<TaskSet>,
    /// Otherwise it is followed only because a wanted job waits for it.
    pub is_wanted: bool,
    pub records: Vec<Job>,
    /// Why the id names nothing, while that is so.
    pub missing: Option<String>,
    pub status: Status,
    /// Nothing more will be heard of it.
    pub is_final: bool,
    /// It has been stuck for long enough to be sure.
    pub is_hopeless: bool,
    /// Whether the records include the tasks that left no trace.
    pub has_every_task: bool,
    /// Whether the array's size has been asked for while it was active.
    was_sized: bool,
    /// Whether the array's size has told what it can of tasks that are missing.
    was_sought: bool,
    /// Whether all parts of the scheduler have answered about it at one time.
    was_complete: bool,
    since: Instant,
}

/// A record with no end time is of an attempt, or of nothing; the real one may yet be written.
fn is_certain(job: &Job) -> bool {
    job.ended && job.ended_at.is_some() && job.state != State::Unknown
}

pub fn is_stuck(job: &Job) -> bool {
    !job.ended && (job.state == State::Error || job.reason.is_hopeless())
}

fn without_record(job: &Job, part: Part) -> Job {
    let Job { scheduler, handle, cluster, name, user, cpus, memory_bytes, time_limit, submitted_at, .. } = job.clone();
    let mut lost = Job { scheduler, handle, cluster, name, user, id: job.id.with_part(part), ..Job::default() };
    (lost.cpus, lost.memory_bytes, lost.time_limit, lost.submitted_at) = (cpus, memory_bytes, time_limit, submitted_at);
    lost.end(State::Unknown, Reason::NoRecord);
    lost
}

/// A size that was rebuilt from a script may be that of a later version of it.
fn credible<'a>(array: Option<&'a TaskSet>, seen: &TaskSet) -> Option<&'a TaskSet> {
    array.filter(|array| seen.without(array).is_empty())
}

impl Track {
    pub fn new(id: IdSpec, is_wanted: bool) -> Track {
        Track {
            id,
            pieces: Vec::new(),
            is_wanted,
            records: Vec::new(),
            missing: None,
            status: Status::Open,
            is_final: false,
            is_hopeless: false,
            has_every_task: false,
            was_sized: false,
            was_sought: false,
            was_complete: false,
            since: Instant::now(),
        }
    }

    /// One track for several ids of one array, so that the work of a poll does not grow with their number.
    pub fn of_pieces(array: IdSpec, pieces: Vec<TaskSet>) -> Track {
        let id = IdSpec { part: Part::Tasks(TaskSet::union(&pieces)), ..array };
        Track { pieces, ..Track::new(id, true) }
    }

    /// Gives the ids that no record mentions a track of their own, since each of them may name nothing.
    pub fn split_off_unseen(&mut self) -> Option<Track> {
        if self.pieces.len() < 2 || self.records.is_empty() || !self.was_complete {
            return None;
        }
        let seen = TaskSet::union(self.records.iter().filter_map(|job| job.id.tasks()));
        if self.id.part.tasks()?.without(&seen).is_empty() {
            return None;
        }
        let unseen: Vec<TaskSet> = self.pieces.extract_if(.., |piece| piece.intersection(&seen).is_empty()).collect();
        self.id.part = Part::Tasks(TaskSet::union(&self.pieces));
        (!unseen.is_empty()).then(|| Track::of_pieces(self.id.clone(), unseen))
    }

    pub fn active(&self) -> impl Iterator<Item = &Job> {
        self.records.iter().filter(|job| !job.ended)
    }

    /// Takes in a poll's records. Unless it is `complete`, what it lacks may well be active still.
    pub fn update(&mut self, mut fresh: Vec<Job>, complete: bool) {
        let mut old = std::mem::take(&mut self.records);
        let starts: std::collections::HashMap<_, _> =
            old.iter().filter_map(|job| Some((&job.id, job.started_at?))).collect();
        let first = old.iter().filter(|job| job.submitted_at.is_some()).min_by_key(|job| job.submitted_at);
        fresh.retain(|job| {
            // Once a job is gone without a record, an older job with the same number may show in its place.
            if first.is_some_and(|first| self.was_complete && job.ended && !first.overlaps(None, job.ended_at)) {
                return false;
            }
            let is_of_earlier_run = job.ended_at.zip(starts.get(&job.id)).is_some_and(|(end, start)| end < *start);
            // After these a job is often put back into the queue, of which accounting alone cannot tell.
            let may_be_requeued = !complete && matches!(job.state, State::NodeFailure | State::Preempted);
            !is_of_earlier_run && !may_be_requeued
        });
        for job in old.iter_mut().filter(|job| complete && !job.ended) {
            *job = Job { started_at: job.started_at, ..without_record(job, job.id.part.clone()) };
        }
        fill_in(&mut fresh, old);
        self.records = fresh;
        self.was_complete |= complete;
    }

    /// The record from which to learn the array's size, at the first sight of it and each time after its end.
    pub fn record_to_size(&mut self) -> Option<&Job> {
        let is_over = self.active().next().is_none();
        let job = self.records.iter().filter(|job| job.ended == is_over).max_by_key(|job| job.started_at.is_some())?;
        let is_due = job.id.tasks().is_some() && self.was_complete && !self.has_every_task && !self.is_final;
        (is_due && (is_over || !std::mem::replace(&mut self.was_sized, true))).then_some(job)
    }

    /// Adds the tasks that were asked for and have left no trace, as those cancelled while they wait do.
    pub fn size(&mut self, array: Option<&TaskSet>) {
        let seen = TaskSet::union(self.records.iter().filter_map(|job| job.id.tasks()));
        let array = credible(array, &seen);
        let all = match (self.id.part.tasks(), array) {
            _ if self.id.dot.is_some() || self.id.number != self.records[0].id.number => seen.clone(),
            (Some(named), Some(array)) => named.intersection(array),
            (Some(all), None) if self.active().next().is_none() => all.clone(),
            (None, Some(all)) => all.clone(),
            (_, None) => return,
        };
        let absent = Some(all.without(&seen)).filter(|absent| !absent.is_empty());
        self.records.extend(absent.map(|tasks| without_record(&self.records[0], Part::Tasks(tasks))));
        self.has_every_task = true;
    }

    /// Whether it names tasks of which nothing is known, though their array's size may yet tell of them.
    pub fn is_lost(&self) -> bool {
        let names_tasks = self.id.part.tasks().is_some() && self.id.dot.is_none();
        names_tasks && self.is_wanted && self.missing.is_some() && !self.is_final && !self.was_sought
    }

    /// Takes the named tasks as ended without a record, as far as their array was submitted with them.
    ///
    /// Each array comes as one described record, and the tasks of which there are records.
    pub fn find_in(&mut self, arrays: &[(Job, TaskSet)]) {
        let is_meant = |job: &Job| {
            job.id.number == self.id.number && self.id.scheduler.as_ref().is_none_or(|name| name == job.scheduler)
        };
        let Some((job, seen)) = arrays.iter().find(|(job, _)| is_meant(job)) else { return self.was_sought = true };
        let Some(array) = &job.details().array else { return };
        self.was_sought = true;
        let lost = credible(Some(array), seen).zip(self.id.part.tasks()).map(|(all, named)| named.intersection(all));
        if let Some(lost) = lost.map(|lost| lost.without(seen)).filter(|lost| !lost.is_empty()) {
            (self.records, self.missing) =
                (vec![Job { excerpt: true, ..without_record(job, Part::Tasks(lost)) }], None);
            self.has_every_task = true;
        }
    }

    /// When it ended, if it is an array that may have had more tasks than are known.
    pub fn ended_unsized_at(&self) -> Option<Time> {
        let tasks =
            self.records.iter().filter(|job| job.id.tasks().is_some() && self.is_wanted && !self.has_every_task);
        tasks.filter_map(|job| job.ended_at).max()
    }

    /// The jobs that must end before some of this can start.
    pub fn predecessors(&self) -> impl Iterator<Item = JobId> {
        self.active().flat_map(|job| {
            let on = if let Reason::Dependency(on) = job.reason.plain() { &on[..] } else { &[] };
            let must_end =
                on.iter().filter(|on| matches!(on.condition, Condition::End | Condition::Succeed | Condition::Fail));
            must_end.filter_map(|on| Some(JobId { prefix: job.id.prefix, ..on.id.clone()? }))
        })
    }

    /// Marks as hopeless each dependency on a job that can never end. Returns whether there was one.
    pub fn give_up_on(&mut self, never_ends: impl Fn(&str, &JobId) -> Option<State>) -> bool {
        let mut changed = false;
        for job in self.records.iter_mut().filter(|job| !job.ended) {
            let Reason::Dependency(dependencies) = &mut job.reason else { continue };
            for on in dependencies.iter_mut().filter(|on| !on.hopeless) {
                let must_end = matches!(on.condition, Condition::End | Condition::Succeed | Condition::Fail);
                if let Some(state) = on.id.as_ref().filter(|_| must_end).and_then(|id| never_ends(job.scheduler, id)) {
                    (on.hopeless, on.state, changed) = (true, Some(state), true);
                }
            }
        }
        changed
    }

    /// Sets the status from the records, and gives how long it has lasted.
    pub fn judge(&mut self, complete: bool) -> Duration {
        let is_plain = self.records.iter().all(|job| job.id.part == Part::Whole);
        let is_certain = !self.records.is_empty() && self.records.iter().all(is_certain);
        let status = match self.active().next() {
            None if is_certain && (is_plain || self.was_complete) => Status::Ended,
            _ if !complete => Status::Open,
            None => Status::Unrecorded,
            Some(_) if self.active().all(is_stuck) => Status::Stuck,
            Some(_) => Status::Open,
        };
        if status != self.status {
            (self.status, self.since) = (status, Instant::now());
        }
        self.since.elapsed()
    }
}
