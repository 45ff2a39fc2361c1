//! Finds the most time or memory that a job could request, so that advice stays within the limits.

use crate::{
    clusters::Clusters,
    model::{Job, Reason, cluster::Queue, details::Ceiling},
    parallel::both,
};

/// Sets the ceiling of each job that ran out of time or memory. The jobs must be sorted. If the
/// scheduler does not answer, the jobs get no ceiling.
pub fn add_ceilings(clusters: &Clusters, jobs: &mut [Job]) {
    for (cluster, jobs) in clusters.split(jobs) {
        let needs_nodes = jobs.iter().any(|job| job.ended_by(&Reason::OutOfMemory));
        if !needs_nodes && !jobs.iter().any(|job| job.ended_by(&Reason::Timeout)) {
            continue;
        }
        let (queues, nodes) = both(
            || cluster.queues(),
            || needs_nodes.then(|| cluster.nodes()).transpose(),
        );
        let queues = queues.unwrap_or_default();
        let nodes = nodes.unwrap_or_default().unwrap_or_default();
        let most_memory = |queue: &Queue| {
            nodes
                .iter()
                .filter(|node| node.is_in(&queue.name))
                .filter_map(|node| node.memory_bytes)
                .max()
        };
        let memory: Vec<_> = queues
            .iter()
            .filter_map(|queue| Some((queue, most_memory(queue)?)))
            .collect();
        let time: Vec<_> = queues
            .iter()
            .map(|queue| (queue, queue.time_limit.seconds().unwrap_or(u64::MAX)))
            .collect();
        for job in jobs {
            if job.ended_by(&Reason::OutOfMemory) {
                job.details_mut().ceiling = ceiling(
                    job,
                    &memory,
                    job.memory_bytes.map(|bytes| job.per_node(bytes)),
                );
            } else if job.ended_by(&Reason::Timeout) {
                job.details_mut().ceiling = ceiling(job, &time, job.time_limit.seconds());
            }
        }
    }
}

/// `limits` has the most that each queue allows, and `asked` is what the job had.
fn ceiling(job: &Job, limits: &[(&Queue, u64)], asked: Option<u64>) -> Option<Ceiling> {
    let (_, in_own_queue) = *limits.iter().find(|(queue, _)| queue.name == job.queue)?;
    // A job that had more than its queue allows is under another rule, such as a QOS.
    if asked > Some(in_own_queue) {
        return None;
    }
    let suits = |(queue, most): &&(&Queue, u64)| {
        *most > in_own_queue
            && queue.is_open_to(job)
            && queue.gpus.unwrap_or(0) >= job.gpus.unwrap_or(0)
    };
    let other = limits
        .iter()
        .filter(suits)
        .min_by_key(|(queue, most)| (!queue.default, queue.gpus, *most));
    Some(Ceiling {
        in_own_queue,
        elsewhere: other.map(|(queue, most)| (queue.name.clone(), *most)),
    })
}
