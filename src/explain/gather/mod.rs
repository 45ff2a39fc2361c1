//! Collects the facts for a diagnosis from the schedulers and from the jobs' files.

mod cases;
mod ceilings;
mod evidence;
mod messages;
mod predecessors;
mod retries;
mod surroundings;
mod task_groups;

pub use self::{
    cases::{cases, missing_tasks, needs_attention},
    ceilings::add_ceilings,
    retries::without_mended,
};
use super::words;
use crate::{
    backend::{Partial, remote::protocol::Request},
    clusters::Clusters,
    error::Error,
    logs,
    logs::Stream,
    model::{Fields, Job, JobId, Reason, details::LogPaths},
    parallel,
};

/// Loads everything about these jobs, including the diagnosis and the path of each log. The jobs
/// must be sorted. Returns the errors of the calls that failed.
pub fn load_all(clusters: &Clusters, jobs: &mut [Job]) -> Vec<Error> {
    let failures = parallel::map(clusters.split(jobs), |(cluster, jobs)| {
        match cluster.remote() {
            Some(remote) => {
                let request = Request::LoadAll(jobs.to_vec());
                remote
                    .update_jobs(jobs, request)
                    .into_iter()
                    .map(|error| cluster.named_in(error))
                    .collect()
            }
            None => load_all_here(clusters, jobs),
        }
    });
    failures.concat()
}

fn load_all_here(clusters: &Clusters, jobs: &mut [Job]) -> Vec<Error> {
    let ids = jobs.iter().map(|job| job.id.clone()).collect();
    let mut failures = clusters.load(jobs, Fields::DETAILS);
    failures.extend(clusters.load(jobs, Fields::USAGE));
    failures.extend(find_causes(clusters, jobs));
    failures.extend(diagnose(clusters, jobs, ids));
    for job in jobs {
        let [stdout, stderr] = [Stream::Stdout, Stream::Stderr].map(|stream| {
            let path = logs::path(&*clusters.machine, job, stream);
            LogPaths {
                guessed: path.is_some() && stream.paths(job).guessed,
                paths: Vec::from_iter(path),
                withheld: stream.paths(job).withheld.clone(),
                doubtful: None,
            }
        });
        job.details_mut().stdout = stdout;
        job.details_mut().stderr = stderr;
    }
    failures
}

/// Joins the results for each cluster's jobs, which come from `here` or from a remote cluster.
fn on_each_cluster(
    clusters: &Clusters,
    jobs: &[Job],
    here: impl Fn(&[Job]) -> Partial<Job> + Sync,
    request: impl Fn(Vec<Job>) -> Request + Sync,
) -> Partial<Job> {
    let results = parallel::map(jobs.chunk_by(|a, b| a.cluster == b.cluster), |jobs| {
        let cluster = clusters.labelled(jobs[0].cluster.label);
        match cluster.and_then(|cluster| Some((cluster, cluster.remote()?))) {
            Some((cluster, remote)) => remote
                .ask_for_jobs(request(jobs.into()))
                .unwrap_or_else(|error| Partial::failed(cluster.named_in(error))),
            None => here(jobs),
        }
    });
    let mut all = Partial::default();
    for mut result in results {
        all.items.append(&mut result.items);
        all.failures.append(&mut result.failures);
    }
    all
}

/// Makes each job's reason more exact, using the scheduler and the log. The details must be loaded.
fn find_causes(clusters: &Clusters, jobs: &mut [Job]) -> Vec<Error> {
    let failures = clusters.load(jobs, Fields::EXPLANATION);
    evidence::add(&*clusters.machine, jobs);
    failures
}

/// Gives each job its diagnosis, after `find_causes`. Each job's id is replaced by its entry in
/// `ids`, which names all the tasks that the record stands for.
fn diagnose(clusters: &Clusters, jobs: &mut [Job], ids: Vec<JobId>) -> Vec<Error> {
    add_ceilings(clusters, jobs);
    let lacks_usage = |job: &Job| {
        job.ended
            && job.details().steps.is_empty()
            && matches!(
                job.reason.without_inference(),
                Reason::OutOfMemory | Reason::StepFailed
            )
    };
    let mut measured: Vec<Job> = jobs
        .iter()
        .filter(|job| lacks_usage(job))
        .cloned()
        .collect();
    let mut failures = clusters.load(&mut measured, Fields::USAGE);
    for (job, with_usage) in jobs.iter_mut().filter(|job| lacks_usage(job)).zip(measured) {
        *job = with_usage;
    }
    retries::add(clusters, jobs, &ids);
    let viewer = clusters.machine.viewer();
    let mut ids = ids.into_iter();
    for jobs in jobs.chunk_by_mut(|a, b| a.cluster == b.cluster) {
        let mut surroundings = surroundings::gather(clusters, jobs, &mut failures);
        retries::mark_those_with_receipts(clusters, surroundings.predecessors.values_mut());
        for (job, id) in jobs.iter_mut().zip(&mut ids) {
            job.id = id;
            let mut diagnosis = words::diagnose(job, &surroundings, &viewer);
            let config = &clusters.config;
            diagnosis.help = job
                .reason
                .cause()
                .and_then(|cause| config.help.get(&cause))
                .filter(|link| !link.is_empty())
                .cloned();
            diagnosis.support = config
                .support
                .clone()
                .filter(|address| !address.is_empty() && needs_attention(job));
            job.details_mut().diagnosis = Some(diagnosis);
        }
    }
    failures
}
