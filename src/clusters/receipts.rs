//! Adds what the receipts know to the jobs that a scheduler has listed.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;

use super::{Cluster, Clusters};
use crate::{
    model::{IdSpec, Job, JobId, JobKey, Part, State, job::tasks_of, time::DAY},
    program::quote,
    receipts::{Receipt, Receipts},
};

impl Clusters {
    pub fn receipts(&self) -> Receipts {
        Receipts::of(&*self.machine)
    }

    /// Fills in the details that the scheduler has forgotten. The details must be loaded.
    pub(super) fn add_from_receipts(&self, cluster: &Cluster, jobs: &mut [Job]) {
        let Ok(submitter) = cluster.submitter() else {
            return;
        };
        let receipts = self.receipts().find(jobs);
        for job in jobs {
            let Some(receipt) = receipts.get(&job.key()) else {
                continue;
            };
            let mut logs = &receipt.logs;
            let mut work_dir = receipt.work_dir.to_path().to_string_lossy().into_owned();
            for update in receipt.updates_of(job) {
                logs = update.logs.as_ref().unwrap_or(logs);
                work_dir = update.settings.work_dir.clone().unwrap_or(work_dir);
            }
            if job.work_dir.is_empty() {
                job.work_dir = work_dir.into();
            }
            if job.details().stdout.guessed {
                submitter.assign_logs(job, logs);
            }
            let details = job.details_mut();
            details.array = receipt.tasks().or(details.array.take());
            details.command.get_or_insert_with(|| command_of(receipt));
        }
    }

    /// These jobs, and the earlier attempts that they ran again in the last 30 days.
    pub fn with_earlier_attempts(&self, mut keys: Vec<JobKey>) -> Vec<JobKey> {
        let retries = self.receipts().retries_since(self.machine.now() - 30 * DAY);
        for receipt in retries.iter().rev() {
            let is_it = |key: &&JobKey| {
                key.number == receipt.number && key.cluster.in_receipts() == receipt.cluster
            };
            if let Some(&key) = keys.iter().find(is_it) {
                keys.extend(
                    receipt
                        .retry_of
                        .iter()
                        .map(|&number| JobKey { number, ..key }),
                );
            }
        }
        keys
    }

    /// The jobs that have run these again, and those that have run them again in turn.
    pub fn retries(&self, jobs: &[Job]) -> Retries {
        let failed = || {
            jobs.iter()
                .filter(|job| job.ended && job.state != State::Completed)
        };
        let mut retries = Retries::default();
        let Some(earliest) = failed().filter_map(|job| job.submitted_at).min() else {
            return retries;
        };
        let user = self.machine.user().unwrap_or_default();
        let mut submitted: HashMap<JobKey, _> = failed()
            .filter(|job| job.user == user)
            .map(|job| (job.key(), job.submitted_at))
            .collect();
        for receipt in self.receipts().retries_since(earliest) {
            let mut failed_on = failed().map(|job| job.cluster);
            let Some(cluster) = failed_on.find(|id| id.in_receipts() == receipt.cluster) else {
                continue;
            };
            let key = |number| JobKey { cluster, number };
            for old in receipt.retry_of.iter().copied().map(key) {
                // A retry from before the job was submitted is of an older job with its number.
                if submitted
                    .get(&old)
                    .is_some_and(|time| Some(receipt.accepted_at + 1) >= *time)
                {
                    submitted.insert(key(receipt.number), Some(receipt.sent_at));
                    retries
                        .prefixes
                        .insert(key(receipt.number), self.prefix(cluster));
                    retries.by_job.entry(old).or_default().push(receipt.clone());
                }
            }
        }
        retries
    }
}

/// The script or the command of a job, with its arguments.
fn command_of(receipt: &Receipt) -> String {
    if let Some(command) = &receipt.script.command {
        return command.clone();
    }
    receipt
        .script
        .path
        .iter()
        .chain(&receipt.arguments)
        .map(|word| quote(&word.to_name().to_string_lossy()))
        .join(" ")
}

#[derive(Default)]
pub struct Retries {
    /// The receipts of each job's retries, oldest first.
    by_job: HashMap<JobKey, Vec<Receipt>>,
    /// The prefix of each retry's id.
    prefixes: HashMap<JobKey, Option<&'static str>>,
}

impl Retries {
    pub fn ids(&self) -> Vec<IdSpec> {
        let id = |(key, &prefix): (&JobKey, _)| {
            IdSpec::from(&JobId {
                prefix,
                number: key.number,
                part: Part::Whole,
            })
        };
        self.prefixes.iter().map(id).collect()
    }

    /// The newest attempt at each of the job's tasks. `records` are those of the jobs in `ids`.
    ///
    /// For example, tasks 3 and 7 of job 12 failed, job 13 ran both again, and job 14 ran task 7
    /// once more. For `12_3,7` this returns the records of `13_3` and `14_7`.
    pub fn latest(&self, job: &Job, records: &[Job]) -> Vec<Job> {
        let mut latest = Vec::new();
        let mut waiting = vec![job.clone()];
        // Damaged receipts could name each other in a circle.
        let mut seen = HashSet::new();
        while let Some(job) = waiting.pop() {
            let is_failure = job.ended && job.state != State::Completed;
            let shared = |receipt: &Receipt| match (job.id.tasks(), receipt.tasks()) {
                (Some(own), Some(tasks)) => Some(own.intersection(&tasks))
                    .filter(|both| !both.is_empty())
                    .map(Part::Tasks),
                _ => Some(Part::Whole),
            };
            let retry = self
                .by_job
                .get(&job.key())
                .into_iter()
                .flatten()
                .rev()
                .find_map(|receipt| Some((receipt, shared(receipt)?)));
            let Some((receipt, part)) = retry.filter(|_| is_failure && seen.insert(job.id.clone()))
            else {
                latest.push(job);
                continue;
            };
            if let Some((own, shared)) = job.id.tasks().zip(part.tasks())
                && own != shared
            {
                waiting.push(job.narrowed(Part::Tasks(own.without(shared))));
            }
            let id = JobId {
                number: receipt.number,
                ..job.id.with_part(part)
            };
            let named = IdSpec::from(&id);
            let found: Vec<Job> = records
                .iter()
                .filter(|record| record.cluster == job.cluster && record.id.number == id.number)
                .filter_map(|record| Some(record.narrowed(named.part_of(record)?)))
                .collect();
            let absent = match id.tasks() {
                Some(tasks) => {
                    let recorded = tasks_of(&found);
                    Some(tasks.without(&recorded))
                        .filter(|tasks| !tasks.is_empty())
                        .map(Part::Tasks)
                }
                None => found.is_empty().then_some(Part::Whole),
            };
            if let Some(part) = absent {
                let retry = Job {
                    id,
                    handle: receipt.number,
                    submitted_at: Some(receipt.sent_at),
                    ..job.clone()
                };
                waiting.push(retry.without_record(part));
            }
            waiting.extend(found);
        }
        latest
    }
}
