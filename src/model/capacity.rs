//! Checks whether a job is too large for a set of nodes, even when they are idle.

use super::{Job, cluster::Node, units};

/// What the nodes lack for this job, as a clause about `place`, such as "queue batch has no GPUs".
///
/// The result must be certain, so the job is assumed to spread as far as it can. For example, 40
/// processes with one CPU each need only one CPU on each node.
pub fn shortfall(job: &Job, nodes: &[&Node], place: &str) -> Option<String> {
    let total = |amount: fn(&Node) -> Option<u32>| {
        nodes
            .iter()
            .map(|node| amount(node).map(u64::from))
            .sum::<Option<u64>>()
    };
    let exceeds = |asked: Option<u64>, most: Option<u64>| {
        asked.zip(most).filter(|(asked, most)| asked > most)
    };
    match exceeds(job.gpus.map(u64::from), total(|node| node.gpus)) {
        Some((_, 0)) => return Some(format!("{place} has no GPUs")),
        Some((asked, all)) => {
            return Some(format!(
                "{place} has {} in all, not {asked}",
                units::count(all, "GPU")
            ));
        }
        None => {}
    }
    // Without a number of nodes, the request may be spread over any number of them.
    let node_count = job.node_count?;
    if let Some((asked, all)) = exceeds(Some(node_count.into()), Some(nodes.len() as u64)) {
        return Some(format!(
            "{place} has {}, not {asked}",
            units::count(all, "node")
        ));
    }
    let shares = u64::from(node_count.max(job.details().processes.unwrap_or(1)).max(1));
    let largest = |amount: fn(&Node) -> Option<u64>| {
        nodes
            .iter()
            .map(|node| amount(node))
            .collect::<Option<Vec<_>>>()?
            .into_iter()
            .max()
    };
    let cpus = job.cpus.map(u64::from);
    if let Some((asked, most)) = exceeds(
        cpus.map(|cpus| cpus / shares),
        largest(|node| node.cpus.map(u64::from)),
    ) {
        return Some(format!(
            "no node of {place} has {asked} CPUs; the most is {most}"
        ));
    }
    if let Some((asked, all)) = exceeds(cpus, total(|node| node.cpus)) {
        return Some(format!(
            "{place} has {} in all, not {asked}",
            units::count(all, "CPU")
        ));
    }
    let (asked, most) = exceeds(
        job.memory_bytes.map(|bytes| bytes / shares),
        largest(|node| node.memory_bytes),
    )?;
    Some(format!(
        "no node of {place} has {} of memory; the most is {}",
        units::size(asked),
        units::size(most)
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lacking(processes: u32, cpus: u32, gpus: u32) -> Option<String> {
        let node = Node {
            cpus: Some(8),
            gpus: Some(0),
            ..Node::default()
        };
        let mut job = Job {
            node_count: Some(1),
            cpus: Some(cpus),
            gpus: Some(gpus),
            ..Job::default()
        };
        job.details_mut().processes = Some(processes);
        shortfall(&job, &[&node, &node], "queue a")
    }

    #[test]
    fn a_job_of_many_processes_may_spread_and_one_process_may_not() {
        assert_eq!(lacking(16, 16, 0), None);
        assert_eq!(
            lacking(17, 17, 0).unwrap(),
            "queue a has 16 CPUs in all, not 17"
        );
        assert_eq!(
            lacking(1, 9, 0).unwrap(),
            "no node of queue a has 9 CPUs; the most is 8"
        );
        assert_eq!(lacking(1, 1, 1).unwrap(), "queue a has no GPUs");
    }
}
