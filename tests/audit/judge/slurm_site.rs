//! Reads what a Slurm site has.

use super::{ask, seconds, value};
use crate::site::{Place, Site};
use crate::support::Real;

/// The models and counts of one kind of resource in a list such as `gpu:a100:2,shard:8`.
pub fn resources<'a>(
    list: &'a str,
    kind: &'a str,
) -> impl Iterator<Item = (Option<String>, u32)> + 'a {
    list.split(',').filter_map(move |entry| {
        match entry.split('(').next()?.split(':').collect::<Vec<_>>()[..] {
            [name, count] if name == kind => Some((None, count.parse().ok()?)),
            [name, model, count] if name == kind => Some((Some(model.into()), count.parse().ok()?)),
            _ => None,
        }
    })
}

pub fn read(real: &Real) -> Site {
    let [nodes, queues, reservations] = ["node", "partition", "reservation"]
        .map(|kind| ask(real, format!("scontrol -o show {kind}")));
    let field = |line: &str, key: &str| value(line, &[' '], key).unwrap_or_default().to_owned();
    let number = |line: &str, key: &str| field(line, key).parse::<u32>().unwrap();
    let queue_line = |name: &str| {
        queues
            .lines()
            .find(|line| field(line, "PartitionName") == name)
            .unwrap()
    };

    let mut places = Vec::new();
    for node in nodes.lines() {
        let (name, gres, own_queues) = (
            field(node, "NodeName"),
            field(node, "Gres"),
            field(node, "Partitions"),
        );
        let tiers = || {
            own_queues
                .split(',')
                .map(|queue| number(queue_line(queue), "PriorityTier"))
        };
        let reserved_cores: u32 = reservations
            .lines()
            .filter(|line| field(line, "Nodes") == name)
            .map(|line| number(line, "CoreCnt"))
            .sum();
        let (gpu_model, gpus) = resources(&gres, "gpu").next().unwrap_or_default();
        for queue in own_queues.split(',') {
            let tier = number(queue_line(queue), "PriorityTier");
            places.push(Place {
                queue: queue.into(),
                node: name.clone(),
                cpus: number(node, "CPUTot"),
                usable_cpus: number(node, "CPUTot")
                    - reserved_cores * number(node, "ThreadsPerCore"),
                megabytes: number(node, "RealMemory"),
                gpus,
                gpu_model: gpu_model.clone(),
                shards: resources(&gres, "shard").map(|(_, count)| count).sum(),
                time_limit_seconds: seconds(&field(queue_line(queue), "MaxTime")),
                preempts: tiers().any(|other| other < tier),
                can_be_preempted: tiers().any(|other| other > tier),
                is_cloud: field(node, "State").contains("CLOUD"),
            });
        }
    }
    places.sort_by_key(|place| field(queue_line(&place.queue), "Default") != "YES");

    let configuration = ask(real, "scontrol show config");
    Site {
        places,
        threads_per_core: nodes
            .lines()
            .map(|node| number(node, "ThreadsPerCore"))
            .max()
            .unwrap(),
        counts_memory: configuration
            .lines()
            .any(|line| line.starts_with("SelectTypeP") && line.contains("MEMORY")),
        counts_memory_by_job: false,
        demands_memory: false,
        has_exclusive_jobs: true,
        forgets_ended_jobs: false,
        shows_nodes: !real.run("sinfo -hN").stdout.is_empty(),
    }
}
