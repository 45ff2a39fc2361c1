//! Whether a job would still fit its queue after an update. A scheduler may take such a change in part, or take it
//! and go on listing the old request.

use crate::{
    error::Result,
    model::{
        Job, Settings,
        cluster::{Node, Queue},
        units,
    },
    parallel::both,
    scheduler::Scheduler,
};

#[derive(Default)]
pub struct Room {
    queues: Vec<Queue>,
    nodes: Vec<Node>,
}

impl Room {
    /// Asks only for what these settings can run into.
    pub fn for_settings(scheduler: &dyn Scheduler, wanted: &Settings) -> Result<Room> {
        let is_timed = wanted.queue.is_some() || wanted.time_seconds.is_some();
        let is_sized = wanted.queue.is_some() || wanted.cpus.is_some() || wanted.memory_bytes.is_some();
        let (queues, nodes) = both(
            || is_timed.then(|| scheduler.queues()).transpose(),
            || is_sized.then(|| scheduler.nodes()).transpose(),
        );
        Ok(Room { queues: queues?.unwrap_or_default(), nodes: nodes?.unwrap_or_default() })
    }

    /// What the waiting job could never have. What the update leaves alone counts only in a new queue.
    pub fn excess(&self, job: &Job, wanted: &Settings) -> Option<String> {
        let moved = Job { queue: wanted.queue.as_deref().unwrap_or(&job.queue).into(), ..Job::default() };
        let place = if moved.queue.is_empty() { "the cluster".into() } else { format!("queue {}", moved.queue) };
        let kept = |amount: Option<u64>| amount.filter(|_| wanted.queue.is_some());
        let over = |asked: Option<u64>, most: Option<u64>| asked.zip(most).filter(|(asked, most)| asked > most);

        let limits = self.queues.iter().filter(|queue| moved.may_use(&queue.name));
        let longest = limits.map(|queue| queue.time_limit.seconds().unwrap_or(u64::MAX)).max();
        if let Some((asked, most)) = over(wanted.time_seconds.or(kept(job.time_limit.seconds())), longest) {
            let (asked, most) = (units::exact_duration(asked), units::exact_duration(most));
            return Some(format!("{asked} is more time than {place} allows ({most})"));
        }
        // Without a number of nodes, the request may be spread over any number of them.
        job.node_count?;
        let largest = |amount: fn(&Node) -> Option<u64>| {
            let own = self.nodes.iter().filter(|node| node.queues.iter().any(|queue| moved.may_use(queue)));
            own.filter_map(amount).max()
        };
        let cpus = wanted.cpus.map(u64::from).or(kept(job.cpus.map(|cpus| job.per_node(cpus.into()))));
        if let Some((asked, most)) = over(cpus, largest(|node| node.cpus.map(u64::from))) {
            return Some(format!("no node of {place} has {asked} CPUs; the most is {most}"));
        }
        let memory = wanted.memory_bytes.or(kept(job.memory_bytes.map(|bytes| job.per_node(bytes))));
        let (asked, most) = over(memory, largest(|node| node.memory_bytes))?;
        Some(format!("no node of {place} has {} of memory; the most is {}", units::size(asked), units::size(most)))
    }
}
