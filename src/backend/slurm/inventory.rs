//! scontrol's records of nodes, partitions and reservations.
//!
//! We do not use sinfo: its time for one row per node grows with the square of the number of nodes,
//! and before 21.08 it shows only one of a node's flags.

use std::{collections::HashMap, thread};

use super::{Slurm, call::hidden, free, node, stream, values};
use crate::{
    backend::common::{stderr_line_with, truncated_output, unexpected_output, warn_unreadable},
    error::{Result, if_offered},
    model::{
        Text,
        cluster::{Free, Node, Queue, QueueState, Reservation, total},
        units::digits,
    },
    parallel::{both, join},
};

/// The values of these keys in a line of `Key=value` words. If a key appears twice, the first is
/// used, because the second may be inside free text.
pub fn pick<'a, const N: usize>(line: &'a str, keys: [&str; N]) -> [&'a str; N] {
    // Most keys differ in their first letter, which is faster to compare.
    let is_key = |key: &str, word: &str| {
        key.len() == word.len() && key.bytes().next() == word.bytes().next() && key == word
    };
    let mut found = [None; N];
    let mut start = 0;
    for end in memchr::memchr_iter(b' ', line.as_bytes()).chain([line.len()]) {
        let word = &line[start..end];
        start = end + 1;
        if let Some(equals) = word.bytes().position(|byte| byte == b'=')
            && let Some(index) = keys.iter().position(|key| is_key(key, &word[..equals]))
        {
            found[index].get_or_insert(&word[equals + 1..]);
        }
    }
    found.map(|value| values::text(value.unwrap_or_default()))
}

pub fn list(field: &str) -> Vec<Text> {
    field
        .split(',')
        .filter(|item| !item.is_empty())
        .map(Text::from)
        .collect()
}

/// Reads each line that starts with `key`. Others are a site's banner, or the rest of a comment.
pub fn show<T>(
    slurm: &Slurm,
    what: &str,
    key: &str,
    mut read: impl FnMut(&str) -> Option<T>,
) -> Result<Vec<T>> {
    let call = slurm.call("scontrol")?.topic(what).args([
        "--all",
        "--details",
        "--oneliner",
        "show",
        what,
    ]);
    let mut records = Vec::new();
    let mut unreadable = 0;
    let mut read_lines = |text: &str| {
        for line in text.lines().filter(|line| line.starts_with(key)) {
            match read(line) {
                Some(record) => records.push(record),
                None => unreadable += 1,
            }
        }
    };
    let (reply, length_read) = stream::preview(slurm, &call, &mut read_lines);
    let reply = reply?;
    if stderr_line_with(&reply, &["Access/permission denied"]).is_some() {
        return Err(hidden(what));
    }
    let output = &slurm.check(&call, reply)?.stdout;
    read_lines(output.get(length_read..).unwrap_or_default());
    if records.is_empty() && unreadable == 0 && !output.contains(" in the system") {
        let first_line = output.lines().next().unwrap_or("it printed nothing");
        return Err(unexpected_output(format!(
            "scontrol did not list the {what}: {first_line:.200}"
        )));
    }
    if !output.ends_with('\n') {
        return Err(truncated_output("scontrol"));
    }
    warn_unreadable(&slurm.runner, "scontrol", unreadable);
    Ok(records)
}

/// The nodes as scontrol has them, and the line of each partition.
pub fn nodes_and_partitions(slurm: &Slurm) -> (Result<Vec<Node>>, Result<Vec<String>>) {
    both(
        || show(slurm, "nodes", "NodeName=", node::read),
        || partition_lines(slurm),
    )
}

fn partition_lines(slurm: &Slurm) -> Result<Vec<String>> {
    show(slurm, "partitions", "PartitionName=", |line| {
        partition(line).map(|_| line.to_string())
    })
}

/// The nodes with what a new job could have on each, and the queues. Either may be hidden.
fn nodes_and_queues(slurm: &Slurm) -> (Result<Vec<Node>>, Result<Vec<Queue>>) {
    let mut details = Vec::new();
    let read_node = |line: &str| {
        let node = node::read(line)?;
        details.push(free::Detail::read(line));
        Some(node)
    };
    let (mut nodes, partitions, reservations) = thread::scope(|scope| {
        let partitions = scope.spawn(|| partition_lines(slurm));
        let reservations = scope.spawn(|| {
            show(slurm, "reservations", "ReservationName=", |line| {
                Some(line.to_string())
            })
        });
        (
            show(slurm, "nodes", "NodeName=", read_node),
            join(partitions),
            join(reservations),
        )
    });
    if let Ok(nodes) = &mut nodes {
        free::correct(
            slurm,
            nodes,
            &details,
            partitions.as_deref().unwrap_or_default(),
            &reservations.unwrap_or_default(),
        );
    }
    (
        nodes,
        partitions.map(|lines| lines.iter().filter_map(|line| partition(line)).collect()),
    )
}

pub fn nodes(slurm: &Slurm) -> Result<Vec<Node>> {
    let (nodes, queues) = nodes_and_queues(slurm);
    let mut nodes = nodes?;
    let Some(mut closed) = if_offered(queues)? else {
        return Ok(nodes);
    };
    closed.retain(|queue| !matches!(queue.state, QueueState::Up | QueueState::Unknown));
    for node in nodes
        .iter_mut()
        .filter(|node| node.cpus_free > Some(0) || !node.free_in.is_empty())
    {
        node.slots_free_in = closed
            .iter()
            .filter(|queue| node.is_in(&queue.name))
            .map(|queue| (queue.name.clone(), 0))
            .collect();
        if node.slots_free_in.len() == node.queues.len() {
            node.close(if node.queues.is_empty() {
                "in no queue"
            } else {
                "none of its queues is up"
            });
        }
    }
    Ok(nodes)
}

pub fn queues(slurm: &Slurm) -> Result<Vec<Queue>> {
    let (nodes, queues) = nodes_and_queues(slurm);
    let mut queues = queues?;
    let Some(nodes) = if_offered(nodes)? else {
        return Ok(queues);
    };
    let mut members: HashMap<&str, Vec<&Node>> = HashMap::new();
    for node in &nodes {
        for queue in &node.queues {
            members.entry(queue).or_default().push(node);
        }
    }
    for queue in &mut queues {
        let members = members.remove(&*queue.name).unwrap_or_default();
        let sum = |amount: fn(&Node) -> Option<u32>| total(members.iter().map(|node| amount(node)));
        queue.cpus = sum(|node| node.cpus);
        queue.gpus = sum(|node| node.gpus);
        let free = |amount: fn(Free) -> Option<u32>| {
            total(
                members
                    .iter()
                    .map(|node| amount(node.free_for(&queue.name))),
            )
        };
        (queue.cpus_free, queue.gpus_free) = match queue.state {
            QueueState::Up => (free(|free| free.cpus), free(|free| free.gpus)),
            QueueState::Unknown => (None, None),
            _ => (Some(0), Some(0)),
        };
    }
    Ok(queues)
}

pub fn reservations(slurm: &Slurm) -> Result<Vec<Reservation>> {
    show(slurm, "reservations", "ReservationName=", reservation)
}

fn partition(line: &str) -> Option<Queue> {
    let [name, default, native, limit, nodes, cpus] = pick(
        line,
        [
            "PartitionName",
            "Default",
            "State",
            "MaxTime",
            "TotalNodes",
            "TotalCPUs",
        ],
    );
    let (state, reason) = match native {
        "" => return None,
        "UP" => (QueueState::Up, ""),
        "DOWN" => (QueueState::Down, "starts no jobs"),
        "DRAIN" => (QueueState::Draining, "accepts no new jobs"),
        "INACTIVE" => (QueueState::Inactive, "neither accepts nor starts jobs"),
        _ => (QueueState::Unknown, native),
    };
    let allowed = pick(line, ["AllowGroups", "AllowAccounts", "AllowQos"]);
    let [denied_accounts, denied_qos, root_only, needs_reservation] =
        pick(line, ["DenyAccounts", "DenyQos", "RootOnly", "ReqResv"]);
    Some(Queue {
        is_restricted: allowed.iter().any(|names| !matches!(*names, "" | "ALL"))
            || [denied_accounts, denied_qos] != ["", ""]
            || [root_only, needs_reservation].contains(&"YES"),
        name: name.into(),
        default: default == "YES",
        state,
        native_state: native.into(),
        reason: reason.into(),
        time_limit: values::time_limit(limit),
        node_count: digits(nodes),
        cpus: digits(cpus),
        ..Queue::default()
    })
}

fn reservation(line: &str) -> Option<Reservation> {
    // The name may hold spaces.
    let (name, rest) = line.split_at(line.find(" StartTime=")?);
    let name = name.strip_prefix("ReservationName=")?;
    let [start, end, nodes, flags, users, groups, accounts] = pick(
        rest,
        [
            "StartTime",
            "EndTime",
            "Nodes",
            "Flags",
            "Users",
            "Groups",
            "Accounts",
        ],
    );
    let groups = list(groups)
        .into_iter()
        .map(|group| Text::from("@") + &group);
    Some(Reservation {
        cluster: Default::default(),
        id: name.into(),
        name: name.into(),
        starts_at: values::time(start)?,
        ends_at: values::time(end),
        nodes: nodes.into(),
        users: list(users).into_iter().chain(groups).collect(),
        accounts: list(accounts),
        maintenance: flags.split(',').any(|flag| flag == "MAINT"),
    })
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    const WORD: &str = "(NodeName|ReservationName|StartTime|EndTime|State|Reason|Comment|Gres|GresUsed|CPUTot|CPUAlloc|\
        RealMemory|MemSpecLimit|CPULoad|MaxTime|Flags)=([0-9]{1,21}|gpu:[0-9(:),]{0,12}|IDLE[+*~A-Z]{0,6}|\\PC{0,8})\
        | \\[\\PC{0,3}@[0-9]{0,3}\\]|(?s:.{0,6})";

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..ProptestConfig::with_cases(2_000) })]

        #[test]
        fn no_line_panics_or_has_more_free_than_there_is(words in prop::collection::vec(WORD, 0..16), bytes: Vec<u8>) {
            for line in [words.join(" "), String::from_utf8_lossy(&bytes).into()] {
                let _ = (partition(&line), reservation(&line), reservation(&format!("ReservationName={line}")));
                if let Some(node) = node::read(&format!("NodeName=n CPUTot=8 {line} State=IDLE CPUAlloc=1")) {
                    prop_assert!(node.cpus_free <= node.cpus && node.gpus_free <= node.gpus);
                }
            }
        }
    }
}
