//! Finding the records that an id may name, without going through all records for each id.

use std::collections::HashMap;

use crate::model::{IdSpec, Job, JobNumber, TaskSet};

/// Positions in one scheduler's list of records.
#[derive(Default)]
pub struct Index {
    /// By the job's number, and by the scheduler's own number for a task or a component.
    by_number: HashMap<JobNumber, Vec<usize>>,
    by_task: HashMap<(JobNumber, u32), usize>,
    /// The records that hold several tasks, by their array's number.
    ranges: HashMap<JobNumber, Vec<usize>>,
}

impl Index {
    pub fn of(jobs: &[Job]) -> Index {
        let mut index = Index::default();
        for (position, job) in jobs.iter().enumerate() {
            index
                .by_number
                .entry(job.id.number)
                .or_default()
                .push(position);
            if let Some(task) = job.task() {
                index.by_task.insert((job.id.number, task), position);
            } else if job.id.tasks().is_some() {
                index
                    .ranges
                    .entry(job.id.number)
                    .or_default()
                    .push(position);
            }
        }
        // After the numbers have wrapped, a task's own number may also be a job's. It then names the newer one.
        for (position, job) in jobs
            .iter()
            .enumerate()
            .filter(|(_, job)| job.handle != job.id.number)
        {
            let holders = index.by_number.entry(job.handle).or_default();
            if holders
                .iter()
                .all(|other| jobs[*other].submitted_at < job.submitted_at)
            {
                holders.clear();
                holders.push(position);
            } else if holders
                .iter()
                .all(|other| jobs[*other].id.number == job.id.number)
            {
                holders.push(position);
            }
        }
        index
    }

    pub fn numbered(&self, number: JobNumber) -> &[usize] {
        self.by_number.get(&number).map_or(&[], Vec::as_slice)
    }

    /// At least the records of which this id names a share.
    pub fn candidates(&self, id: &IdSpec) -> Vec<usize> {
        let Some(task) = id.part.tasks().and_then(TaskSet::only) else {
            return self.numbered(id.number).to_vec();
        };
        let ranges = self.ranges.get(&id.number).into_iter().flatten();
        self.by_task
            .get(&(id.number, task))
            .into_iter()
            .chain(ranges)
            .copied()
            .collect()
    }
}
