//! An index of records by job number and task, so that matching an id does not scan all records.

use std::collections::HashMap;

use crate::model::{IdSpec, Job, JobNumber, TaskSet};

/// Positions in a list of records.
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
        // In Slurm, each task also has a job number of its own. After job numbers have wrapped
        // around, an unrelated job can have the same number. The number then means the newer of the
        // two.
        for (position, job) in jobs.iter().enumerate() {
            if job.handle == job.id.number {
                continue;
            }
            let positions = index.by_number.entry(job.handle).or_default();
            if positions
                .iter()
                .all(|other| jobs[*other].submitted_at < job.submitted_at)
            {
                positions.clear();
                positions.push(position);
            } else if positions
                .iter()
                .all(|other| jobs[*other].id.number == job.id.number)
            {
                positions.push(position);
            }
        }
        index
    }

    pub fn numbered(&self, number: JobNumber) -> &[usize] {
        self.by_number.get(&number).map_or(&[], Vec::as_slice)
    }

    /// Returns the positions of all records that this id can match, and possibly some more.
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
