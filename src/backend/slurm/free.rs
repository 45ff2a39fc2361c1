//! The resources that a new job could get on a node. These can differ from the idle resources.
//!
//! A reservation of cores and `--exclusive=user` make idle CPUs unavailable. Oversubscription and
//! preemption make busy CPUs available.

use std::{
    collections::{HashMap, HashSet},
    sync::LazyLock,
};

use memchr::memmem::Finder;

use super::{Slurm, config, inventory, limits::value, node, squeue, values, values::Tres};
use crate::model::{
    Job, TaskSet,
    cluster::{Free, Node, NodeState},
    hostlist,
    units::digits,
};

/// One job's share of one node. A job on several nodes is taken to use them evenly.
struct Share {
    partition: String,
    is_in_reservation: bool,
    cpus: u32,
    memory_bytes: u64,
    gpus: u32,
}

/// The settings of a partition that change what is free for its jobs.
struct Rules<'a> {
    name: &'a str,
    /// How many jobs may share one core.
    jobs_per_core: u32,
    gives_whole_nodes: bool,
    most_cpus_on_node: Option<u32>,
    most_memory_on_node: Option<u64>,
    tier: u32,
    preempt_mode: &'a str,
}

impl<'a> Rules<'a> {
    fn read(line: &'a str) -> Rules<'a> {
        let field = |key| value(line, key).unwrap_or_default();
        Rules {
            name: field("PartitionName"),
            jobs_per_core: field("OverSubscribe")
                .strip_prefix("FORCE:")
                .and_then(digits)
                .unwrap_or(1),
            gives_whole_nodes: field("OverSubscribe") == "EXCLUSIVE",
            most_cpus_on_node: digits(field("MaxCPUsPerNode")),
            most_memory_on_node: values::megabytes(field("MaxMemPerNode")),
            tier: digits(field("PriorityTier")).unwrap_or(1),
            // With a grace time, a preempted job does not free its resources at once.
            preempt_mode: if matches!(field("GraceTime"), "" | "0") {
                field("PreemptMode")
            } else {
                "OFF"
            },
        }
    }

    fn can_preempt(&self, other: &Rules) -> bool {
        self.tier > other.tier && matches!(other.preempt_mode, "REQUEUE" | "CANCEL")
    }
}

/// Corrects the free figures of nodes that are in service. `details` has one entry for each node.
/// `partitions` and `reservations` are scontrol's lines.
pub fn correct(
    slurm: &Slurm,
    nodes: &mut [Node],
    details: &[Detail],
    partitions: &[String],
    reservations: &[String],
) {
    let mut rules: Vec<Rules> = partitions.iter().map(|line| Rules::read(line)).collect();
    let has_preemption = rules
        .iter()
        .any(|high| rules.iter().any(|low| high.can_preempt(low)));
    if has_preemption
        && config::setting(slurm, "PreemptType").as_deref() != Some("preempt/partition_prio")
    {
        for rules in &mut rules {
            rules.preempt_mode = "OFF";
        }
    }
    let reserved = reserved_cores(reservations);
    if !reserved.is_empty() {
        reopen_partly_reserved(slurm, nodes, reservations, &reserved);
    }
    let needs_jobs = !reserved.is_empty()
        || rules.iter().any(|own| {
            own.jobs_per_core > 1
                || own.most_cpus_on_node.is_some()
                || rules.iter().any(|low| own.can_preempt(low))
        });
    let has_special_rules = needs_jobs
        || rules
            .iter()
            .any(|own| own.gives_whole_nodes || own.most_memory_on_node.is_some());
    let shares = if needs_jobs {
        shares(slurm)
    } else {
        HashMap::new()
    };
    for (node, detail) in nodes.iter_mut().zip(details) {
        if node.state.is_out_of_service() {
            continue;
        }
        let shares = shares
            .get(node.name.as_str())
            .map_or(&[][..], Vec::as_slice);
        if !detail.owner.is_empty() && slurm.machine.user() != Ok(&detail.owner) {
            node.state = NodeState::Allocated;
            node.close(&format!("only for jobs of {}", detail.owner));
            continue;
        }
        if let Some(cores) = reserved.get(node.name.as_str()) {
            let in_use: u32 = shares
                .iter()
                .filter(|share| share.is_in_reservation)
                .map(|share| share.cpus)
                .sum();
            let idle = cores
                .saturating_mul(detail.threads_per_core)
                .saturating_sub(in_use);
            node.cpus_free = node.cpus_free.map(|free| free.saturating_sub(idle));
        }
        // A node with a reason is closed, so the partition rules cannot free anything on it.
        if node.reason.is_empty() && has_special_rules {
            let own: Vec<&Rules> = rules
                .iter()
                .filter(|rules| node.is_in(rules.name))
                .collect();
            apply_rules(node, detail, &own, shares);
        }
    }
}

fn apply_rules(node: &mut Node, detail: &Detail, rules: &[&Rules], shares: &[Share]) {
    let idle = node.free();
    let Some(all_cpus) = node.cpus else {
        return;
    };
    let mut without_preemption: Vec<Free> = Vec::new();
    for own in rules {
        let mut free = idle;
        let own_shares = shares.iter().filter(|share| share.partition == own.name);
        let jobs = own_shares.clone().count() as u32;
        let cpus_in_use: u32 = own_shares.map(|share| share.cpus).sum();
        if own.jobs_per_core > 1 && cpus_in_use >= detail.cpus_in_use {
            // With `OverSubscribe=FORCE:N`, Slurm keeps N copies ("rows") of the cores, and a job
            // must fit into one row. Example: with 8 CPUs, N = 2 and three jobs that use 10 CPUs,
            // the emptier row has at most 5 in use, so 3 are free.
            let in_emptiest_row = if jobs < own.jobs_per_core {
                0
            } else {
                cpus_in_use / own.jobs_per_core
            };
            let in_whole_cores =
                in_emptiest_row / detail.threads_per_core * detail.threads_per_core;
            free.cpus = free.cpus.max(Some(all_cpus.saturating_sub(in_whole_cores)));
        }
        if own.gives_whole_nodes && detail.cpus_in_use > 0 {
            free.cpus = Some(0);
        }
        let cap = |free: Free| Free {
            cpus: free.cpus.map(|cpus| {
                own.most_cpus_on_node
                    .map_or(cpus, |most| cpus.min(most.saturating_sub(cpus_in_use)))
            }),
            memory_bytes: free
                .memory_bytes
                .map(|bytes| bytes.min(own.most_memory_on_node.unwrap_or(u64::MAX))),
            gpus: free.gpus,
        };
        without_preemption.push(cap(free));
        let is_preemptible = |share: &&Share| {
            rules
                .iter()
                .any(|low| low.name == share.partition && own.can_preempt(low))
        };
        for share in shares
            .iter()
            .filter(is_preemptible)
            .filter(|share| !share.is_in_reservation)
        {
            free.cpus = free
                .cpus
                .map(|cpus| cpus.saturating_add(share.cpus))
                .min(node.cpus);
            free.memory_bytes = free
                .memory_bytes
                .map(|bytes| bytes.saturating_add(share.memory_bytes))
                .min(node.memory_bytes);
            free.gpus = free
                .gpus
                .map(|gpus| gpus.saturating_add(share.gpus))
                .min(node.gpus);
        }
        node.free_in.push((own.name.into(), cap(free)));
    }
    // The node shows the figures of its best partition. Resources that need preemption are shown
    // only for the partition that may preempt.
    if let Some(best) = without_preemption
        .into_iter()
        .max_by_key(|free| (free.cpus, free.memory_bytes))
    {
        node.set_free(best);
    }
    let own_figures = node.free();
    node.free_in.retain(|(_, free)| *free != own_figures);
}

/// Slurm marks a node as RESERVED even if reservations hold only some of its cores.
fn reopen_partly_reserved(
    slurm: &Slurm,
    nodes: &mut [Node],
    reservations: &[String],
    cores: &HashMap<&str, u32>,
) {
    let mut held_whole = HashSet::new();
    for line in reservations
        .iter()
        .filter(|line| value(line, "State") == Some("ACTIVE"))
    {
        let held_in_part = reserved_cores(std::slice::from_ref(line));
        let names = hostlist::expand(value(line, "Nodes").unwrap_or_default()).unwrap_or_default();
        held_whole.extend(
            names
                .into_iter()
                .filter(|name| !held_in_part.contains_key(name.as_str())),
        );
    }
    let unmarked = inventory::show(slurm, "nodes", "NodeName=", |line| {
        node::read_ignoring(line, &["RESERVED"])
    });
    for (node, unmarked) in nodes.iter_mut().zip(unmarked.unwrap_or_default()) {
        let name = node.name.as_str();
        if name == unmarked.name.as_str() && cores.contains_key(name) && !held_whole.contains(name)
        {
            *node = unmarked;
        }
    }
}

/// The number of cores that reservations hold now, on each node that they do not hold whole.
fn reserved_cores(reservations: &[String]) -> HashMap<&str, u32> {
    let mut cores = HashMap::new();
    for line in reservations
        .iter()
        .filter(|line| value(line, "State") == Some("ACTIVE"))
    {
        let mut node = "";
        for word in line
            .split(' ')
            .take_while(|word| !word.starts_with("TRES="))
        {
            if let Some(name) = word.strip_prefix("NodeName=") {
                node = name;
            } else if let Some(ids) = word.strip_prefix("CoreIDs=").and_then(TaskSet::parse) {
                let count: &mut u32 = cores.entry(node).or_default();
                *count = count.saturating_add(ids.count().try_into().unwrap_or(u32::MAX));
            }
        }
    }
    cores
}

/// What a node's line says beyond the model's fields.
pub struct Detail {
    threads_per_core: u32,
    cpus_in_use: u32,
    /// The user whose jobs have the node to themselves.
    owner: String,
}

impl Detail {
    pub fn read(line: &str) -> Detail {
        // For so few keys, this is faster than `pick`, which looks at every word.
        static KEYS: LazyLock<[Finder; 3]> =
            LazyLock::new(|| [" ThreadsPerCore=", " CPUAlloc=", " Owner="].map(Finder::new));
        let [threads, used, owner] = KEYS.each_ref().map(|key| {
            let rest = key
                .find(line.as_bytes())
                .map_or("", |at| &line[at + key.needle().len()..]);
            values::text(rest.split(' ').next().unwrap_or_default())
        });
        Detail {
            threads_per_core: digits(threads).unwrap_or(1).max(1),
            cpus_in_use: digits(used).unwrap_or(0),
            owner: owner.split('(').next().unwrap_or_default().into(),
        }
    }
}

/// The resources of the visible jobs on each node. Empty if squeue fails.
fn shares(slurm: &Slurm) -> HashMap<String, Vec<Share>> {
    let mut shares: HashMap<String, Vec<Share>> = HashMap::new();
    let fields = [
        "JobID",
        "NodeList",
        "Partition",
        "Reservation",
        "tres-alloc",
    ];
    let run = || {
        slurm.query(
            &squeue::call(slurm, "shares", &[], &fields)?.arg("--states=RUNNING,CONFIGURING"),
        )
    };
    let Ok(reply) = run() else { return shares };
    let _ = slurm.read_rows(
        "squeue",
        &reply.stdout,
        |[_, nodes, partition, reservation, tres]| {
            let names = hostlist::expand(values::text(nodes))?;
            let mut job = Job::default();
            Tres(tres).assign_to(&mut job);
            let count = u32::try_from(names.len()).ok()?.max(1);
            for name in names {
                shares.entry(name).or_default().push(Share {
                    partition: partition.into(),
                    is_in_reservation: !values::text(reservation).is_empty(),
                    cpus: job.cpus? / count,
                    memory_bytes: job.memory_bytes.unwrap_or(0) / u64::from(count),
                    gpus: job.gpus.unwrap_or(0) / count,
                });
            }
            Some(())
        },
    );
    shares
}
