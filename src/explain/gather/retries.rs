//! Finds which failed jobs have been run again, and which `retry` could run again.

use std::collections::HashSet;

use itertools::Itertools;

use crate::{
    backend::{Partial, remote::protocol::Request},
    clusters::{Clusters, Retries, drop_records},
    model::{Fields, Job, JobId, Part, Selection, State},
};

fn has_failed(job: &Job) -> bool {
    job.ended && job.state != State::Completed
}

/// The retries of these jobs, with their records. Without an answer, no job counts as retried.
fn retries(clusters: &Clusters, jobs: &[Job]) -> Option<(Retries, Vec<Job>)> {
    let retries = clusters.retries(jobs);
    let ids = Some(retries.ids()).filter(|ids| !ids.is_empty())?;
    let found = clusters
        .select(&Selection::of_ids(ids), Fields::PLAIN)
        .ok()?;
    Some((retries, found.jobs))
}

/// Drops the failures that a retry has mended. With `keeps_one`, a job stays if nothing else would
/// be left to say about it.
pub fn without_mended(clusters: &Clusters, jobs: &[Job], keeps_one: bool) -> Partial<Job> {
    let here = |jobs: &[Job]| {
        let mut jobs = jobs.to_vec();
        drop_mended(clusters, &mut jobs, keeps_one);
        jobs.into()
    };
    super::on_each_cluster(clusters, jobs, here, |jobs| Request::DropMended {
        jobs,
        keeps_one,
    })
}

fn drop_mended(clusters: &Clusters, jobs: &mut Vec<Job>, keeps_one: bool) {
    let Some((retries, records)) = retries(clusters, jobs) else {
        return;
    };
    let is_mended = |job: &Job| {
        has_failed(job)
            && retries
                .latest(job, &records)
                .iter()
                .all(|it| it.state == State::Completed)
    };
    let still_failing: HashSet<_> = jobs
        .iter()
        .filter(|job| has_failed(job) && !is_mended(job))
        .map(Job::key)
        .collect();
    drop_records(jobs, |job| {
        is_mended(job) && (!keeps_one || still_failing.contains(&job.key()))
    });
}

/// Sets `can_be_retried` for the jobs that others depend on.
pub fn mark_those_with_receipts<'a>(clusters: &Clusters, jobs: impl Iterator<Item = &'a mut Job>) {
    let jobs: Vec<&mut Job> = jobs.filter(|job| has_failed(job)).collect();
    let copies: Vec<Job> = jobs.iter().map(|job| (**job).clone()).collect();
    let receipts = clusters.receipts().find(&copies);
    for job in jobs {
        job.details_mut().can_be_retried = receipts.contains_key(&job.key());
    }
}

/// Sets `retried_as` and `can_be_retried`. `ids` has the tasks that each record stands for.
pub fn add(clusters: &Clusters, jobs: &mut [Job], ids: &[JobId]) {
    let user = clusters.machine.user().unwrap_or_default();
    let is_candidate = |job: &Job| {
        has_failed(job) && job.user == user && !matches!(job.id.part, Part::Component(_))
    };
    if !jobs.iter().any(is_candidate) {
        return;
    }
    let receipts = clusters.receipts().find(jobs);
    for (cluster, jobs) in clusters.split(jobs) {
        let (known, mut unknown): (Vec<&mut Job>, Vec<&mut Job>) = jobs
            .iter_mut()
            .filter(|job| is_candidate(job))
            .partition(|job| receipts.contains_key(&job.key()));
        for job in known {
            job.details_mut().can_be_retried = true;
        }
        if let Ok(submitter) = cluster.submitter()
            && !unknown.is_empty()
        {
            let recalled = submitter.recall(&unknown.iter().map(|job| &**job).collect::<Vec<_>>());
            for (job, recalled) in unknown.iter_mut().zip(recalled) {
                job.details_mut().can_be_retried = recalled.is_ok_and(|it| {
                    it.argument_words.len() <= 1 && (it.script.is_some() || it.command.is_some())
                });
            }
        }
    }
    let Some((retries, records)) = retries(clusters, jobs) else {
        return;
    };
    for (job, id) in jobs
        .iter_mut()
        .zip(ids)
        .filter(|(job, _)| is_candidate(job))
    {
        let latest = retries.latest(&job.narrowed(id.part.clone()), &records);
        let mut others: Vec<JobId> = latest
            .iter()
            .map(|it| it.id.with_part(Part::Whole))
            .sorted()
            .dedup()
            .collect();
        let count = others.len();
        others.retain(|other| other.number != id.number);
        let details = job.details_mut();
        details.can_be_retried &= others.len() < count;
        details.retried_as = others;
        details.is_mended = latest.iter().all(|it| it.state == State::Completed);
    }
}
