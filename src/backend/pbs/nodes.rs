//! Joins the vnodes of each host into one `Node`.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::{chunks::MODEL_RESOURCES, record::Record, site, values};
use crate::model::{
    Text,
    cluster::{Free, Node, NodeState},
    gpus::Stock,
};

const AVAILABLE: &str = "resources_available.";

pub fn of_vnodes(vnodes: &[Record], server: &Record, queues: &[Record]) -> Vec<Node> {
    let mut hosts: BTreeMap<&str, Vec<&Record>> = BTreeMap::new();
    for vnode in vnodes {
        let host = vnode.get("resources_available.host").unwrap_or(&vnode.name);
        hosts.entry(host).or_default().push(vnode);
    }
    let routes: Vec<_> = queues
        .iter()
        .filter(|queue| !values::is_reservation(&queue.name))
        .map(|queue| (queue, site::destinations(queue, queues)))
        .collect();
    let node = |(host, vnodes): (&str, Vec<&Record>)| {
        let mut node = of_host(host, &vnodes);
        node.cluster_name = server.name.clone();
        for (queue, destinations) in &routes {
            let has_node = |it: &&&Record| vnodes.iter().any(|vnode| site::uses(it, vnode, server));
            let own: Vec<_> = destinations.iter().filter(has_node).collect();
            if !own.is_empty() {
                node.queues.push(queue.name.clone());
            }
            let takes_jobs = is_open(queue) && own.iter().any(|it| is_open(it));
            if !own.is_empty() && !takes_jobs {
                let nothing = Free {
                    cpus: Some(0),
                    memory_bytes: Some(0),
                    gpus: Some(0),
                };
                node.free_in.push((queue.name.clone(), nothing));
            }
        }
        if !node.queues.is_empty()
            && node.free_in.len() == node.queues.len()
            && !node.state.is_out_of_service()
        {
            node.cpus_free = node.cpus.and(Some(0));
            node.memory_free_bytes = node.memory_bytes.and(Some(0));
            node.gpus_free = Some(0);
            node.reason = "none of its queues is up".into();
        }
        node.queues.sort();
        node
    };
    hosts.into_iter().map(node).collect()
}

fn is_open(queue: &Record) -> bool {
    queue.is_true("enabled") && queue.is_true("started")
}

fn has_state(vnode: &Record, states: &[&str]) -> bool {
    vnode
        .list("state")
        .any(|own| states.iter().any(|state| own.eq_ignore_ascii_case(state)))
}

/// The state of a vnode that takes no jobs.
fn outage(vnode: &Record) -> Option<NodeState> {
    if has_state(vnode, &["down", "state-unknown", "stale", "unresolvable"]) {
        Some(NodeState::Down)
    } else if has_state(vnode, &["maintenance"]) {
        Some(NodeState::Maintenance)
    } else {
        has_state(vnode, &["offline"]).then_some(NodeState::Drained)
    }
}

fn of_host(host: &str, vnodes: &[&Record]) -> Node {
    let available = |vnode: &Record, name: &str| vnode.size(&format!("{AVAILABLE}{name}"));
    let assigned = |vnode: &Record, name: &str| {
        vnode
            .size(&format!("resources_assigned.{name}"))
            .unwrap_or(0)
    };
    let sum = |amount: &dyn Fn(&Record) -> Option<u64>| {
        vnodes
            .iter()
            .filter_map(|vnode| amount(vnode))
            .reduce(u64::saturating_add)
    };
    let total = |name: &str| sum(&|vnode| available(vnode, name));
    let used = |name: &str| sum(&|vnode| Some(assigned(vnode, name)));
    let free = |name: &str| {
        sum(&|vnode| {
            let taken = [
                "job-exclusive",
                "resv-exclusive",
                "provisioning",
                "wait-provisioning",
                "busy",
            ];
            let is_closed = outage(vnode).is_some() || has_state(vnode, &taken);
            let free = available(vnode, name)?.saturating_sub(assigned(vnode, name));
            Some(if is_closed { 0 } else { free })
        })
    };
    let count = |amount: Option<u64>| amount.and_then(|amount| u32::try_from(amount).ok());
    let mut node = Node {
        name: host.into(),
        cpus: count(total("ncpus")),
        cpus_free: count(free("ncpus")),
        memory_bytes: total("mem"),
        memory_free_bytes: free("mem"),
        gpus: count(total("ngpus")).or(Some(0)),
        gpus_free: count(free("ngpus")).or(Some(0)),
        resources: resources(vnodes),
        ..Node::default()
    };
    // The vnode that only stands for the host has no CPUs, and its state means little.
    let mut working = vnodes.to_vec();
    if node.cpus > Some(0) {
        working.retain(|vnode| available(vnode, "ncpus") > Some(0));
    }
    node.native_state = working
        .iter()
        .flat_map(|vnode| vnode.list("state"))
        .sorted()
        .dedup()
        .join(",")
        .into();
    let closed = working.iter().find(|vnode| outage(vnode).is_some());
    let has_jobs = vnodes.iter().any(|vnode| vnode.get("jobs").is_some());
    let is_closed = working.iter().all(|vnode| outage(vnode).is_some());
    node.state = match closed.filter(|_| is_closed).and_then(|vnode| outage(vnode)) {
        Some(NodeState::Drained) if has_jobs => NodeState::Draining,
        Some(state) => state,
        None => NodeState::in_service(
            count(used("ncpus")).unwrap_or(0),
            node.cpus_free.unwrap_or(0),
        ),
    };
    if let Some(vnode) = closed {
        node.reason = vnode.text("comment").into();
        node.reason_at = vnode.time("last_state_change_time");
    }
    if let Some(total @ 1..) = node.gpus {
        let model: Text = MODEL_RESOURCES
            .iter()
            .find_map(|name| node.resource(name))
            .unwrap_or_default()
            .into();
        node.gpu_models
            .extend(Some(model.clone()).filter(|model| !model.is_empty()));
        node.gpu_stock.push(Stock {
            model,
            total,
            used: count(used("ngpus")),
            ..Stock::default()
        });
    }
    node
}

/// The resources other than CPUs, memory and GPUs. Where vnodes differ, the values are joined.
fn resources(vnodes: &[&Record]) -> Vec<(Text, Text)> {
    let mut all: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for (name, value) in vnodes.iter().flat_map(|vnode| vnode.group(AVAILABLE)) {
        if !["ncpus", "mem", "ngpus"].contains(&name) {
            all.entry(name).or_default().push(value);
        }
    }
    all.into_iter()
        .map(|(name, values)| (name.into(), values.iter().unique().join(",").into()))
        .collect()
}
