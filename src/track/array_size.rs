//! Finds the tasks of an array that left no record.
//!
//! A task that is cancelled while it is pending may never reach accounting. It shows only in the
//! array's size, which is the set of tasks that was submitted. For example, if the size is 1-10 and
//! only tasks 1-7 have records, then tasks 8-10 ended without a record.

use super::followed::Followed;
use crate::{
    clusters::{Clusters, Found},
    model::{Fields, IdSpec, Job, Part, Selection, TaskSet, Time, job::tasks_of, rollup},
};

/// Loads the size of each wanted array that needs it now.
pub fn load_sizes(clusters: &Clusters, all: &mut [Followed]) {
    let mut due: Vec<(&mut Followed, Job)> = Vec::new();
    for followed in all.iter_mut().filter(|followed| followed.is_wanted) {
        if let Some(job) = followed.record_to_size().cloned() {
            due.push((followed, job));
        }
    }
    due.sort_by_key(|(_, job)| job.key());
    let (due, mut jobs): (Vec<&mut Followed>, Vec<Job>) = due.into_iter().unzip();
    // If this fails, the size stays unknown, and `set_size` handles that.
    clusters.load(&mut jobs, Fields::DETAILS);
    for (followed, job) in due.into_iter().zip(jobs) {
        followed.set_size(job.details().array.as_ref());
    }
}

/// Looks up the whole array for each id that names only tasks without a record.
pub fn find_lost_tasks(clusters: &Clusters, all: &mut [Followed]) {
    let lost: Vec<&mut Followed> = all.iter_mut().filter(|each| each.is_lost()).collect();
    if lost.is_empty() {
        return;
    }
    let ids = lost
        .iter()
        .map(|followed| IdSpec {
            part: Part::Whole,
            ..followed.id.clone()
        })
        .collect();
    let Ok(jobs) = clusters
        .select(&Selection::of_ids(ids), Fields::PLAIN)
        .and_then(Found::complete)
    else {
        return;
    };
    let mut arrays = Vec::new();
    let mut seen = Vec::new();
    for records in rollup::groups(&jobs) {
        let tasks = records.iter().filter(|job| job.id.tasks().is_some());
        if let Some(job) = tasks.max_by_key(|job| job.started_at.is_some()) {
            arrays.push(job.clone());
            seen.push(tasks_of(records));
        }
    }
    clusters.load(&mut arrays, Fields::DETAILS);
    for followed in lost {
        let id = &followed.id;
        let is_its_array = |job: &Job| job.id.number == id.number && id.is_for(job.cluster);
        match arrays.iter().position(is_its_array) {
            Some(index) => followed.add_lost_tasks(&arrays[index], &seen[index]),
            None => followed.was_searched = true,
        }
    }
}

/// Returns the size only if it includes all tasks that were seen. A back end may read the size from
/// the job's script, which can have been edited since.
fn trusted_size<'a>(array: Option<&'a TaskSet>, seen: &TaskSet) -> Option<&'a TaskSet> {
    array.filter(|array| seen.without(array).is_empty())
}

impl Followed {
    /// Returns the record from which to load the array's size, if that is due. It is due when the
    /// array is first seen, and at each poll after its end.
    fn record_to_size(&self) -> Option<&Job> {
        let is_over = self.active().next().is_none();
        let job = self
            .timeline
            .jobs
            .iter()
            .filter(|job| job.ended == is_over)
            .max_by_key(|job| job.started_at.is_some())?;
        let lacks_size = job.id.tasks().is_some() && !self.has_every_task && !self.is_final;
        (lacks_size && self.timeline.was_complete && (is_over || !self.was_sized)).then_some(job)
    }

    /// Adds a record for the tasks that were submitted and named, but have no record.
    fn set_size(&mut self, array: Option<&TaskSet>) {
        self.was_sized = true;
        let seen = self.seen_tasks();
        let array = trusted_size(array, &seen);
        let all = match (self.id.part.tasks(), array) {
            _ if self.id.dot.is_some() || self.id.number != self.timeline.jobs[0].id.number => {
                seen.clone()
            }
            (Some(named), Some(array)) => named.intersection(array),
            (Some(all), None) if self.active().next().is_none() => all.clone(),
            (None, Some(all)) => all.clone(),
            (_, None) => return,
        };
        let absent = all.without(&seen);
        if !absent.is_empty() {
            let record = self.timeline.jobs[0].without_record(Part::Tasks(absent));
            self.timeline.jobs.push(record);
        }
        self.has_every_task = true;
    }

    /// Whether the id names only tasks without a record, and their array has not been searched yet.
    pub fn is_lost(&self) -> bool {
        let names_tasks = self.id.part.tasks().is_some() && self.id.dot.is_none();
        names_tasks
            && self.is_wanted
            && self.missing.is_some()
            && !self.is_final
            && !self.was_searched
    }

    /// Records the named tasks as ended without a record, if the array was submitted with them.
    ///
    /// `job` is a record of the array with its details, and `seen` has the tasks with records.
    fn add_lost_tasks(&mut self, job: &Job, seen: &TaskSet) {
        let Some(array) = &job.details().array else {
            return;
        };
        self.was_searched = true;
        if let Some(all) = trusted_size(Some(array), seen)
            && let Some(named) = self.id.part.tasks()
        {
            let lost = named.intersection(all).without(seen);
            if !lost.is_empty() {
                self.timeline.jobs = vec![Job {
                    is_partial_array: true,
                    ..job.without_record(Part::Tasks(lost))
                }];
                self.missing = None;
                self.has_every_task = true;
            }
        }
    }

    /// Returns the end time, if this is an array that may have had more tasks than we know.
    pub fn ended_unsized_at(&self) -> Option<Time> {
        self.timeline
            .jobs
            .iter()
            .filter(|job| job.id.tasks().is_some() && self.is_wanted && !self.has_every_task)
            .filter_map(|job| job.ended_at)
            .max()
    }
}
