//! A close look at jobs: asks the schedulers and reads the files that a diagnosis needs.

mod cases;
mod ceilings;
mod evidence;
mod fates;
mod predecessors;
mod surroundings;

pub use self::{
    cases::{cases, needs_attention, without_record},
    ceilings::add_ceilings,
};
use crate::{
    diagnosis,
    error::Error,
    logs::{self, Stream},
    model::{Finding, Job, JobId, details::LogPaths},
    scheduler::Site,
};

/// Fills in everything about these jobs, which must be sorted: the diagnosis too, and the one path of each log.
/// Returns what could not be asked.
pub fn examine(site: &Site, jobs: &mut [Job]) -> Vec<Error> {
    let ids = jobs.iter().map(|job| job.id.clone()).collect();
    let mut failures = site.inspect(jobs, |scheduler, jobs| scheduler.describe(jobs));
    failures.extend(site.inspect(jobs, |scheduler, jobs| scheduler.measure(jobs)));
    failures.extend(find_causes(site, jobs));
    failures.extend(diagnose(site, jobs, ids));
    for job in jobs {
        let [stdout, stderr] = [Stream::Stdout, Stream::Stderr].map(|stream| {
            let path = logs::path(&site.host, job, stream);
            LogPaths {
                guessed: path.is_some() && stream.paths(job).guessed,
                paths: Vec::from_iter(path),
                doubtful: None,
            }
        });
        (job.details_mut().stdout, job.details_mut().stderr) = (stdout, stderr);
    }
    failures
}

/// Sharpens the finding of each described job with what its scheduler and its log can add.
fn find_causes(site: &Site, jobs: &mut [Job]) -> Vec<Error> {
    let failures = site.inspect(jobs, |scheduler, jobs| scheduler.explain(jobs));
    evidence::add(&site.host, jobs);
    failures
}

/// Gives each job its diagnosis, once its cause is known. A job then takes the id of all the tasks that it speaks for.
fn diagnose(site: &Site, jobs: &mut [Job], ids: Vec<JobId>) -> Vec<Error> {
    add_ceilings(site, jobs);
    let lacks_usage = |job: &Job| {
        job.ended
            && job.details().steps.is_empty()
            && matches!(job.finding.plain(), Finding::OutOfMemory | Finding::StepFailed)
    };
    let mut measured: Vec<Job> = jobs.iter().filter(|job| lacks_usage(job)).cloned().collect();
    let mut failures = site.inspect(&mut measured, |scheduler, jobs| scheduler.measure(jobs));
    jobs.iter_mut().filter(|job| lacks_usage(job)).zip(measured).for_each(|(job, measured)| *job = measured);
    let (viewer, mut ids) = (site.host.viewer(), ids.into_iter());
    for jobs in jobs.chunk_by_mut(|a, b| a.scheduler == b.scheduler) {
        let around = surroundings::gather(site, jobs, &mut failures);
        for (job, id) in jobs.iter_mut().zip(&mut ids) {
            job.id = id;
            let mut diagnosis = diagnosis::diagnose(job, &around, &viewer);
            let (config, cause) = (site.host.config(), job.finding.cause());
            diagnosis.help = cause.and_then(|cause| config.help.get(&cause)).filter(|link| !link.is_empty()).cloned();
            diagnosis.support = config.support.clone().filter(|address| !address.is_empty() && needs_attention(job));
            job.details_mut().diagnosis = Some(diagnosis);
        }
    }
    failures
}
