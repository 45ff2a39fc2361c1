//! Reads what a Grid Engine site has, and how it counts memory and GPUs.

use super::{ask, megabytes, seconds, value};
use crate::site::{Place, Site};
use crate::support::Real;

/// One line of the complex.
#[derive(Clone)]
pub struct Resource {
    pub name: String,
    pub default: String,
    kind: String,
    requestable: String,
    consumable: String,
}

impl Resource {
    /// A job has its request this many times.
    pub fn multiplier(&self, slots: u32) -> f64 {
        if self.consumable == "JOB" {
            1.0
        } else {
            slots.into()
        }
    }
}

pub struct Resources {
    /// The one that reserves memory, or else `h_vmem`.
    pub memory: Resource,
    pub memory_limit: Resource,
    pub gpus: Resource,
}

fn complex(real: &Real) -> Vec<Resource> {
    let resource = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [name, _, kind, _, requestable, consumable, default, _] if !name.starts_with('#') => {
            Some(Resource {
                name: name.into(),
                default: default.into(),
                kind: kind.into(),
                requestable: requestable.into(),
                consumable: consumable.into(),
            })
        }
        _ => None,
    };
    ask(real, "qconf -sc")
        .lines()
        .filter_map(resource)
        .collect()
}

/// The value on one line of what qconf shows.
fn setting(real: &Real, arguments: &str, key: &str) -> String {
    let text = ask(real, format!("qconf {arguments}"));
    text.lines()
        .find_map(|line| line.strip_prefix(&format!("{key} ")))
        .unwrap()
        .trim()
        .into()
}

pub fn read(real: &Real) -> (Site, Resources) {
    let complex = complex(real);
    let consumable = |kind: &str| {
        complex
            .iter()
            .find(|entry| entry.kind == kind && entry.consumable != "NO" && entry.name != "slots")
            .cloned()
    };
    let memory_limit = complex
        .iter()
        .find(|entry| entry.name == "h_vmem")
        .unwrap()
        .clone();
    let memory = consumable("MEMORY").unwrap_or(memory_limit.clone());
    let gpus = consumable("INT").expect("every profile has GPUs");
    let quotas = real.as_root("qconf -srqs").run().stdout;

    let place = |line: &str| {
        let [instance, _, slots, ..] = line.split_whitespace().collect::<Vec<_>>()[..] else {
            return None;
        };
        let (queue, node) = instance.split_once('@')?;
        let cpus = slots.rsplit('/').next()?.parse().ok()?;
        let capacities = setting(real, &format!("-se {node}"), "complex_values");
        let capacity = |resource: &Resource| value(&capacities, &[','], &resource.name);
        let quota = quotas.lines().find_map(|line| {
            line.split_once(&format!("queues {queue} to slots="))?
                .1
                .parse()
                .ok()
        });
        Some(Place {
            queue: queue.into(),
            node: node.into(),
            cpus,
            usable_cpus: quota.unwrap_or(cpus),
            megabytes: capacity(&memory).map_or(16_000, |size| megabytes(size) as u32),
            gpus: capacity(&gpus).map_or(0, |count| count.parse().unwrap()),
            time_limit_seconds: seconds(&setting(real, &format!("-sq {queue}"), "h_rt")),
            ..Place::default()
        })
    };
    let site = Site {
        places: ask(real, "qstat -f").lines().filter_map(place).collect(),
        threads_per_core: 1,
        counts_memory: memory.consumable != "NO",
        counts_memory_by_job: memory.consumable == "JOB",
        demands_memory: memory.requestable == "FORCED",
        has_exclusive_jobs: complex.iter().any(|entry| entry.name == "exclusive"),
        forgets_ended_jobs: false,
        shows_nodes: true,
    };
    (
        site,
        Resources {
            memory,
            memory_limit,
            gpus,
        },
    )
}
