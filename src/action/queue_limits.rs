//! Checks that a job is still within the limits of its queue after an update.
//!
//! A scheduler may apply only a part of an update that exceeds them, or accept it and still list
//! the old request.

use crate::{
    clusters::Cluster,
    error::{Result, if_offered},
    model::{
        Job, Settings, capacity,
        cluster::{Node, Queue},
        units,
    },
    parallel::both,
};

#[derive(Default)]
pub struct QueueLimits {
    queues: Vec<Queue>,
    nodes: Vec<Node>,
}

impl QueueLimits {
    /// Loads only the limits that these settings can exceed.
    pub fn for_settings(cluster: &Cluster, wanted: &Settings) -> Result<QueueLimits> {
        let affects_time = wanted.queue.is_some() || wanted.time_seconds.is_some();
        let affects_size = wanted.changes_nodes();
        let (queues, nodes) = both(
            || {
                (affects_time || affects_size)
                    .then(|| if_offered(cluster.queues()))
                    .transpose()
            },
            || {
                affects_size
                    .then(|| if_offered(cluster.nodes()))
                    .transpose()
            },
        );
        Ok(QueueLimits {
            queues: queues?.flatten().unwrap_or_default(),
            nodes: nodes?.flatten().unwrap_or_default(),
        })
    }

    /// Describes the excess if none of the job's queues could ever run it after the update.
    ///
    /// A setting that the update does not change is checked only if the job moves to another queue.
    pub fn excess(&self, job: &Job, wanted: &Settings) -> Option<String> {
        let is_moved = wanted.queue.is_some();
        let nodes = job.node_count.unwrap_or(1);
        let mut request = Job {
            queue: wanted.queue.as_deref().unwrap_or(&job.queue).into(),
            node_count: job.node_count,
            cpus: wanted
                .cpus
                .map(|cpus| cpus.saturating_mul(nodes))
                .or(job.cpus.filter(|_| is_moved)),
            memory_bytes: wanted
                .memory_bytes
                .map(|bytes| bytes.saturating_mul(nodes.into()))
                .or(job.memory_bytes.filter(|_| is_moved)),
            // If no node reports a GPU, the site counts GPUs in a way that we cannot check.
            gpus: wanted
                .gpus
                .as_ref()
                .map(|gpus| gpus.count.saturating_mul(nodes))
                .or(job.gpus.filter(|_| is_moved))
                .filter(|_| self.nodes.iter().any(|node| node.gpus > Some(0))),
            ..Job::default()
        };
        // A new memory request is for each node, so it does not depend on the number of processes.
        request.details_mut().processes = job
            .details()
            .processes
            .filter(|_| wanted.memory_bytes.is_none());
        let seconds = wanted
            .time_seconds
            .or(job.time_limit.seconds().filter(|_| is_moved));
        let excesses: Option<Vec<String>> = self
            .queues
            .iter()
            .filter(|queue| request.may_use(&queue.name))
            .map(|queue| self.excess_in(queue, &request, seconds))
            .collect();
        excesses
            .filter(|all| !all.is_empty())
            .map(|all| all.join(", and "))
    }

    fn excess_in(&self, queue: &Queue, request: &Job, seconds: Option<u64>) -> Option<String> {
        let place = format!("queue {}", queue.name);
        if let Some(requested) = seconds
            && let Some(limit) = queue.time_limit.seconds()
            && requested > limit
        {
            let requested = units::exact_duration(requested);
            let limit = units::exact_duration(limit);
            return Some(format!(
                "{requested} is more time than {place} allows ({limit})"
            ));
        }
        let nodes: Vec<&Node> = self
            .nodes
            .iter()
            .filter(|node| node.is_in(&queue.name))
            .collect();
        // A scheduler may not list nodes that are powered off, and one of them could be large
        // enough.
        let has_all_nodes =
            !nodes.is_empty() && queue.node_count <= u32::try_from(nodes.len()).ok();
        capacity::shortfall(request, &nodes, &place).filter(|_| has_all_nodes)
    }
}
