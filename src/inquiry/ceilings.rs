//! How much more a job that ran out of time or memory could ask for, so that the advice can be followed.

use crate::{
    model::{Finding, Job, cluster::Queue, details::Ceiling},
    parallel::both,
    scheduler::Site,
};

/// Sets the ceiling of each job that hit a limit. The jobs must be sorted. Without an answer, advice has no ceiling.
pub fn add_ceilings(site: &Site, jobs: &mut [Job]) {
    let ended_by = |job: &Job, finding: Finding| job.ended && *job.finding.plain() == finding;
    site.inspect(jobs, |scheduler, jobs| {
        let needs_nodes = jobs.iter().any(|job| ended_by(job, Finding::OutOfMemory));
        if !needs_nodes && !jobs.iter().any(|job| ended_by(job, Finding::Timeout)) {
            return Ok(());
        }
        let (queues, nodes) = both(|| scheduler.queues(), || needs_nodes.then(|| scheduler.nodes()).transpose());
        let (queues, nodes) = (queues?, nodes.unwrap_or_default().unwrap_or_default());
        let most_memory = |queue: &Queue| {
            nodes.iter().filter(|node| node.is_in(&queue.name)).filter_map(|node| node.memory_bytes).max()
        };
        let most_time = |queue: &Queue| Some(queue.time_limit.seconds().unwrap_or(u64::MAX));
        let memory: Vec<_> = queues.iter().filter_map(|queue| Some((queue, most_memory(queue)?))).collect();
        let time: Vec<_> = queues.iter().filter_map(|queue| Some((queue, most_time(queue)?))).collect();
        for job in jobs {
            if ended_by(job, Finding::OutOfMemory) {
                job.details_mut().ceiling = ceiling(job, &memory, job.memory_bytes.map(|bytes| job.per_node(bytes)));
            } else if ended_by(job, Finding::Timeout) {
                job.details_mut().ceiling = ceiling(job, &time, job.time_limit.seconds());
            }
        }
        Ok(())
    });
}

/// `limits` has the most that each queue allows, and `asked` is what the job had.
fn ceiling(job: &Job, limits: &[(&Queue, u64)], asked: Option<u64>) -> Option<Ceiling> {
    let (_, in_own_queue) = *limits.iter().find(|(queue, _)| queue.name == job.queue)?;
    // A job that had more than its queue allows is under another rule, such as a QOS.
    if asked > Some(in_own_queue) {
        return None;
    }
    let suits = |(queue, most): &&(&Queue, u64)| {
        *most > in_own_queue && queue.is_open_to(job) && queue.gpus.unwrap_or(0) >= job.gpus.unwrap_or(0)
    };
    let other = limits.iter().filter(suits).min_by_key(|(queue, most)| (!queue.default, queue.gpus, *most));
    Some(Ceiling { in_own_queue, elsewhere: other.map(|(queue, most)| (queue.name.clone(), *most)) })
}
