//! Whether a job would still fit its queue after an update. A scheduler may take such a change in part, or take it
//! and go on listing the old request.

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
    /// Asks only for what these settings can run into.
    pub fn for_settings(cluster: &Cluster, wanted: &Settings) -> Result<QueueLimits> {
        let is_timed = wanted.queue.is_some() || wanted.time_seconds.is_some();
        let is_sized =
            wanted.queue.is_some() || wanted.cpus.is_some() || wanted.memory_bytes.is_some();
        let (queues, nodes) = both(
            || {
                (is_timed || is_sized)
                    .then(|| if_offered(cluster.queues()))
                    .transpose()
            },
            || is_sized.then(|| if_offered(cluster.nodes())).transpose(),
        );
        Ok(QueueLimits {
            queues: queues?.flatten().unwrap_or_default(),
            nodes: nodes?.flatten().unwrap_or_default(),
        })
    }

    /// What the waiting job could never have in any of its queues. What the update leaves alone counts only in a new queue.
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
            // Where no node has a GPU, the site counts them in some other way.
            gpus: job
                .gpus
                .filter(|_| is_moved && self.nodes.iter().any(|node| node.gpus > Some(0))),
            ..Job::default()
        };
        // New values are for each node, so they do not spread with the job's processes.
        request.details_mut().processes = job
            .details()
            .processes
            .filter(|_| wanted.memory_bytes.is_none());
        let seconds = wanted
            .time_seconds
            .or(job.time_limit.seconds().filter(|_| is_moved));
        let queues = self
            .queues
            .iter()
            .filter(|queue| request.may_use(&queue.name));
        let excesses: Option<Vec<String>> = queues
            .map(|queue| self.excess_in(queue, &request, seconds))
            .collect();
        excesses
            .filter(|all| !all.is_empty())
            .map(|all| all.join(", and "))
    }

    fn excess_in(&self, queue: &Queue, request: &Job, seconds: Option<u64>) -> Option<String> {
        let place = format!("queue {}", queue.name);
        if let Some((asked, most)) = seconds
            .zip(queue.time_limit.seconds())
            .filter(|(asked, most)| asked > most)
        {
            let (asked, most) = (units::exact_duration(asked), units::exact_duration(most));
            return Some(format!("{asked} is more time than {place} allows ({most})"));
        }
        let nodes: Vec<&Node> = self
            .nodes
            .iter()
            .filter(|node| node.is_in(&queue.name))
            .collect();
        // A scheduler may leave out nodes that are switched off.
        let has_all_nodes =
            !nodes.is_empty() && queue.node_count <= u32::try_from(nodes.len()).ok();
        capacity::shortfall(request, &nodes, &place).filter(|_| has_all_nodes)
    }
}
