//! Groups the tasks of an array by their state, their reason and the last line of their log.
//!
//! This takes two passes, because logs are slow to read. `samples` chooses the tasks whose details
//! and logs are loaded. `regroup` then joins those that turned out to be alike.

use super::evidence::MAX_LOGS;
use crate::model::{Job, JobId, Part, Reason, TaskSet, rollup};

/// The most groups of one array that are reported separately. The rest are joined by cause. Without
/// this limit, logs that each end with a different line would give one entry for each task.
const MAX_ERRORS: usize = 8;

/// Tasks of one array that are reported together, or a single job.
pub struct TaskGroup {
    /// The record of the first task. Its tally counts all the tasks.
    pub job: Job,
    /// The id that names all the tasks.
    pub id: JobId,
}

impl TaskGroup {
    fn of(records: &[&Job]) -> TaskGroup {
        TaskGroup {
            job: Job {
                tally: vec![(
                    records[0].state,
                    records.iter().map(|job| job.count()).sum(),
                )],
                ..records[0].clone()
            },
            id: rollup::exact_id(records.iter().copied()),
        }
    }

    fn count(&self) -> u64 {
        self.job.tally.iter().map(|(_, count)| count).sum()
    }

    fn absorb(&mut self, other: &TaskGroup) {
        self.job.tally = vec![(self.job.state, self.count() + other.count())];
        let tasks = TaskSet::union([&self.id, &other.id].into_iter().filter_map(JobId::tasks));
        self.id = self.id.with_part(Part::Tasks(tasks));
    }

    fn has_cause_of(&self, other: &TaskGroup) -> bool {
        share_cause(&self.job, &other.job)
    }

    /// Whether the reason says only that the script failed, so that the log is needed to say why.
    fn needs_log(&self) -> bool {
        self.job.ended
            && matches!(
                self.job.reason.without_inference(),
                Reason::ExitCode(_) | Reason::Signal(_) | Reason::CommandNotFound
            )
    }

    /// The last line of the log without its digits, so that "sample 3 is missing" and "sample 17 is
    /// missing" count as the same error.
    fn error(&self) -> Option<String> {
        let line = self.job.details().log_tail.as_ref()?.lines.last()?;
        Some(line.replace(|c: char| c.is_ascii_digit(), ""))
    }
}

/// The outlook of a waiting task also depends on its request, which may have been changed.
fn share_cause(a: &Job, b: &Job) -> bool {
    a.state == b.state && a.reason == b.reason && (!a.state.is_waiting() || a.has_request_of(b))
}

/// Chooses the records to load details for, in the order of `jobs`.
///
/// Tasks are grouped by state and reason. Failed tasks may each have a different error, so they
/// stay separate until `MAX_LOGS` is reached. For example, 500 failed tasks give 199 groups of one
/// task and one group of 301.
pub fn samples(jobs: &[Job]) -> Vec<TaskGroup> {
    let mut groups: Vec<Vec<&Job>> = Vec::new();
    for records in rollup::groups(jobs) {
        let first_group = groups.len();
        for job in records {
            let is_alike = |group: &&mut Vec<&Job>| share_cause(group[0], job);
            match groups[first_group..].iter_mut().find(is_alike) {
                Some(group) => group.push(job),
                None => groups.push(vec![job]),
            }
        }
    }
    let failed_groups = groups
        .iter()
        .filter(|group| group[0].state.is_failure())
        .count();
    let mut spare_logs = MAX_LOGS.saturating_sub(failed_groups);
    let mut samples = Vec::new();
    // Go backwards so that the newest arrays get the spare logs. The order is restored below.
    for group in groups.iter().rev() {
        let apart = if group[0].state.is_failure() {
            spare_logs.min(group.len() - 1)
        } else {
            0
        };
        spare_logs -= apart;
        samples.push(TaskGroup::of(&group[apart..]));
        samples.extend(group[..apart].chunks(1).rev().map(TaskGroup::of));
    }
    samples.reverse();
    samples
}

/// Joins the samples of one array that have the same cause and error, most common first. A group
/// whose logs were not all read stays separate, and comes last.
pub fn regroup(samples: Vec<TaskGroup>) -> Vec<TaskGroup> {
    let mut groups: Vec<TaskGroup> = Vec::new();
    let mut unread: Vec<TaskGroup> = Vec::new();
    for mut sample in samples {
        if sample.needs_log() && sample.count() > 1 {
            let remark = format!("of these tasks, only the log of {} was read", sample.job.id);
            sample.job.details_mut().remarks.push(remark);
            unread.push(sample);
            continue;
        }
        let is_alike = |group: &&mut TaskGroup| {
            group.has_cause_of(&sample) && (!sample.needs_log() || group.error() == sample.error())
        };
        match groups.iter_mut().find(is_alike) {
            Some(group) => group.absorb(&sample),
            None => groups.push(sample),
        }
    }
    groups.sort_by_key(|group| std::cmp::Reverse(group.count()));
    let mut rare: Vec<TaskGroup> = Vec::new();
    for group in groups.split_off(groups.len().min(MAX_ERRORS)) {
        match rare.iter_mut().find(|other| other.has_cause_of(&group)) {
            Some(other) => {
                other.absorb(&group);
                let remark = format!(
                    "their logs end in different ways; this is the log of {}",
                    other.job.id
                );
                if !other.job.details().remarks.contains(&remark) {
                    other.job.details_mut().remarks.push(remark);
                }
            }
            None => rare.push(group),
        }
    }
    groups.into_iter().chain(rare).chain(unread).collect()
}
