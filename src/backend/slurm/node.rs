//! One node's line from scontrol: its state, its resources and the reason that it is out of
//! service.

use std::sync::LazyLock;

use itertools::Itertools;
use memchr::memmem::Finder;

use super::{
    gres,
    inventory::{list, pick},
    values,
};
use crate::model::{
    Text,
    cluster::{Node, NodeState},
    units::digits,
};

/// Up to 20.11 one flag is written as a mark after the state.
const SUFFIXES: [(char, &str); 9] = [
    ('*', "NOT_RESPONDING"),
    ('~', "POWERED_DOWN"),
    ('#', "POWERING_UP"),
    ('%', "POWERING_DOWN"),
    ('!', "POWER_DOWN"),
    ('$', "MAINTENANCE"),
    ('@', "REBOOT_REQUESTED"),
    ('^', "REBOOT_ISSUED"),
    ('-', "PLANNED"),
];

/// The flags that keep jobs off a node, the most important first. Other flags, such as
/// POWERED_DOWN, do not.
const CLOSED: [(&[&str], NodeState, &str); 10] = [
    (&["DOWN", "ERROR"], NodeState::Down, "down"),
    (
        &["INVAL", "INVALID_REG"],
        NodeState::Down,
        "it does not match its configuration",
    ),
    (
        &["MAINT", "MAINTENANCE"],
        NodeState::Maintenance,
        "reserved for maintenance",
    ),
    (
        &["DRAIN", "DRAINED", "DRAINING"],
        NodeState::Drained,
        "drained",
    ),
    (&["FAIL", "FAILING"], NodeState::Drained, "expected to fail"),
    (&["REBOOT", "REBOOT_ISSUED"], NodeState::Down, "rebooting"),
    (&["NOT_RESPONDING"], NodeState::Down, "not responding"),
    (
        &["FUTURE", "POWERING_DOWN"],
        NodeState::Down,
        "switched off for now",
    ),
    (&["RESERVED"], NodeState::Allocated, "reserved"),
    (
        &["BLOCKED", "PERFCTRS"],
        NodeState::Allocated,
        "kept free for a job on other nodes",
    ),
];

/// The words with which the state of a working node can begin.
const WORKING: [&str; 9] = [
    "IDLE",
    "MIXED",
    "ALLOCATED",
    "COMPLETING",
    "PLANNED",
    "CLOUD",
    "POWER_UP",
    "POWER_DOWN",
    "POWERED_DOWN",
];

/// The keys that can follow the reason, which is free text.
const AFTER_REASON: [&str; 7] = [
    " Comment=",
    " Extra=",
    " InstanceId=",
    " InstanceType=",
    " ReservationName=",
    " TLSCertLastRenewal=",
    " Topology=",
];

pub fn read(line: &str) -> Option<Node> {
    read_ignoring(line, &[])
}

/// Reads the node as if its state lacked these flags.
pub fn read_ignoring(line: &str, ignored: &[&str]) -> Option<Node> {
    const KEY: &str = " Reason=";
    static FINDER: LazyLock<Finder> = LazyLock::new(|| Finder::new(KEY));
    let (line, reason) = match FINDER.find(line.as_bytes()) {
        Some(at) => (&line[..at], &line[at + KEY.len()..]),
        None => (line, ""),
    };
    let [
        name,
        state,
        used,
        usable,
        all,
        load,
        memory,
        set_aside,
        memory_used,
        gres,
        gres_used,
        tres,
        features,
        queues,
        sockets,
        cores_per_socket,
        threads,
        scratch,
    ] = pick(
        line,
        [
            "NodeName",
            "State",
            "CPUAlloc",
            "CPUEfctv",
            "CPUTot",
            "CPULoad",
            "RealMemory",
            "MemSpecLimit",
            "AllocMem",
            "Gres",
            "GresUsed",
            "AllocTRES",
            "AvailableFeatures",
            "Partitions",
            "Sockets",
            "CoresPerSocket",
            "ThreadsPerCore",
            "TmpDisk",
        ],
    );
    let (cpus, used) = (digits::<u32>(usable).or(digits(all))?, digits::<u32>(used)?);
    let bytes =
        |megabytes| digits::<u64>(megabytes).map(|megabytes| megabytes.saturating_mul(1 << 20));
    let memory = bytes(memory).map(|memory| memory.saturating_sub(bytes(set_aside).unwrap_or(0)));
    let gpus = gres::count(gres, "gpu");
    let gpus_used = match gres_used {
        "" if gpus == 0 || used == 0 => Some(0),
        "" => values::Tres(tres).get("gres/gpu").and_then(digits),
        _ => Some(gres::count(gres_used, "gpu").saturating_add(gres::gpus_in_shares(gres_used))),
    };
    let shards_used = values::Tres(tres).get("gres/shard").and_then(digits);
    let gpu_stock = gres::stock(gres, gres_used, gpus_used, shards_used);
    let models = gpu_stock.iter().map(|stock| stock.model.clone());
    let sockets = digits::<u32>(sockets);
    let mut node = Node {
        name: name.into(),
        native_state: Some(state).filter(|state| !state.is_empty())?.into(),
        queues: list(queues),
        cpus: Some(cpus),
        cpus_free: Some(cpus.saturating_sub(used)),
        memory_bytes: memory,
        memory_free_bytes: memory
            .zip(bytes(memory_used))
            .map(|(all, used)| all.saturating_sub(used)),
        gpus: Some(gpus),
        gpus_free: gpus_used.map(|used| gpus.saturating_sub(used)),
        gpu_models: models.filter(|model| !model.is_empty()).collect(),
        gpu_stock,
        sockets,
        cores: sockets.and_then(|sockets| sockets.checked_mul(digits(cores_per_socket)?)),
        threads_per_core: digits(threads),
        // The size is 0 unless the site sets it.
        scratch_bytes: bytes(scratch).filter(|bytes| *bytes > 0),
        resources: resources(gres),
        load: load.parse().ok().filter(|load: &f64| load.is_finite()),
        features: list(features),
        ..Node::default()
    };
    if !reason.is_empty() {
        set_reason(&mut node, reason);
    }
    set_state(&mut node, state, used, ignored);
    Some(node)
}

/// The node's generic resources, each with its amount over all models.
fn resources(list: &str) -> Vec<(Text, Text)> {
    let mut resources: Vec<(Text, Text)> = Vec::new();
    for gres in gres::entries(list).into_iter().unique_by(|gres| gres.name) {
        // An amount such as `200G` is not read as a count, and is kept as it is written.
        let last = gres.text.rsplit(':').next().unwrap_or_default();
        let has_unit = last
            .strip_suffix(['K', 'M', 'G', 'T', 'P'])
            .is_some_and(|number| digits::<u64>(number).is_some());
        let amount = if has_unit {
            last.into()
        } else {
            gres::count(list, gres.name).to_string().into()
        };
        resources.push((gres.name.into(), amount));
    }
    resources
}

/// Reads `text [user@time]`. The later lines of a long reason follow the bracket.
fn set_reason(node: &mut Node, text: &str) {
    let stamp = text.match_indices(" [").find_map(|(at, _)| {
        let (inside, later) = text[at + 2..].split_once(']')?;
        let (user, time) = inside.rsplit_once('@')?;
        Some((&text[..at], user, values::time(time)?, later))
    });
    let (first, rest) = stamp.map_or(("", text), |(first, _, _, later)| (first, later));
    let end = AFTER_REASON
        .iter()
        .filter_map(|key| rest.find(key))
        .min()
        .unwrap_or(rest.len());
    node.reason = [first, rest[..end].trim()].join(" ").trim().into();
    if let Some((_, user, time, _)) = stamp {
        node.reason_by = user.into();
        node.reason_at = Some(time);
    }
}

fn set_state(node: &mut Node, native: &str, used: u32, ignored: &[&str]) {
    let marks = SUFFIXES
        .iter()
        .filter(|(mark, _)| native.contains(*mark))
        .map(|(_, flag)| *flag);
    let mut words: Vec<&str> = native
        .split('+')
        .map(|word| word.trim_end_matches(|c: char| !c.is_ascii_alphanumeric()))
        .chain(marks)
        .filter(|word| !ignored.contains(word))
        .collect();
    // A node that boots for a job, or is off until one needs it, is not expected to respond.
    if words
        .iter()
        .any(|word| matches!(*word, "POWERING_UP" | "POWERED_DOWN"))
    {
        words.retain(|word| *word != "NOT_RESPONDING");
    }
    let has = |any: &[&str]| words.iter().any(|word| any.contains(word));
    let is_busy = used > 0 || has(&["ALLOCATED", "MIXED", "COMPLETING"]);
    match CLOSED.iter().find(|(flags, ..)| has(flags)) {
        Some((_, state, reason)) => {
            node.state = if *state == NodeState::Drained && is_busy {
                NodeState::Draining
            } else {
                *state
            };
            node.close(if has(&["NOT_RESPONDING"]) {
                "not responding"
            } else {
                reason
            });
        }
        None if words.first().is_some_and(|word| WORKING.contains(word)) => {
            // A job that has the node to itself need not have asked for every CPU.
            let free = node
                .cpus_free
                .filter(|_| words[0] != "ALLOCATED" || has(&["COMPLETING"]))
                .unwrap_or(0);
            node.state = NodeState::in_service(used, free);
            node.cpus_free = Some(free);
        }
        None => node.mark_unknown(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn node(used: u32, rest: &str) -> Node {
        read(&format!(
            "NodeName=n1 CPUAlloc={used} CPUTot=8 RealMemory=1024 AllocMem=0 {rest}"
        ))
        .unwrap()
    }

    #[test]
    fn every_flag_and_suffix_has_its_state() {
        let cases = [
            (
                0,
                "idle",
                Some(8),
                "IDLE IDLE~ IDLE# IDLE! IDLE+CLOUD+POWER IDLE+CLOUD+POWERED_DOWN IDLE+PLANNED",
            ),
            (
                0,
                "idle",
                Some(8),
                "IDLE+DYNAMIC_NORM IDLE+COMPLETING IDLE+SOMETHING_NEW IDLE&",
            ),
            (
                2,
                "mixed",
                Some(6),
                "MIXED+CLOUD+NOT_RESPONDING+POWERING_UP MIXED*#",
            ),
            (
                2,
                "mixed",
                Some(6),
                "MIXED MIXED- MIXED@ MIXED# MIXED+REBOOT_REQUESTED MIXED+POWERING_UP",
            ),
            (
                8,
                "allocated",
                Some(0),
                "ALLOCATED ALLOCATED+ ALLOCATED+COMPLETING MIXED",
            ),
            (
                0,
                "allocated",
                Some(0),
                "RESERVED IDLE+RESERVED IDLE+BLOCKED PERFCTRS",
            ),
            (
                2,
                "draining",
                Some(0),
                "MIXED+DRAIN MIXED@+DRAIN FAILING MIXED+FAIL",
            ),
            (
                0,
                "drained",
                Some(0),
                "IDLE+DRAIN IDLE*+DRAIN IDLE+DRAIN+NOT_RESPONDING FAIL",
            ),
            (
                0,
                "down",
                Some(0),
                "DOWN DOWN* DOWN+DRAIN IDLE* IDLE+NOT_RESPONDING UNKNOWN* IDLE% IDLE^ REBOOT FUTURE",
            ),
            (
                0,
                "down",
                Some(0),
                "IDLE+DRAIN+INVALID_REG INVAL IDLE+POWERING_DOWN DOWN+REBOOT_ISSUED",
            ),
            (
                0,
                "maintenance",
                Some(0),
                "MAINT IDLE$ ALLOCATED$ IDLE+MAINTENANCE+RESERVED",
            ),
            (0, "unknown", None, "UNKNOWN HIBERNATING ? +"),
        ];
        for (used, state, free, natives) in cases {
            for native in natives.split(' ') {
                let node = node(used, &format!("State={native}"));
                assert_eq!(
                    (node.state.name(), node.cpus_free, &*node.native_state),
                    (state, free, native)
                );
            }
        }
    }

    #[test]
    fn gpus_are_counted_over_types_and_not_mistaken_for_other_resources() {
        let gpus = |fields| {
            Some(node(1, &format!("State=MIXED {fields}")))
                .map(|n| (n.gpus_free, n.gpus))
                .unwrap()
        };
        let mixed = "Gres=gpu:a:4(S:0,1),gpu:1g.5gb:2,gpumem:80,shard:8 GresUsed=gpu:a:2(IDX:0,3),gpu:(null):0(IDX:N/A)";
        assert_eq!(gpus(mixed), (Some(4), Some(6)));
        assert_eq!(
            gpus("Gres=gpu:2 AllocTRES=cpu=1,gres/gpu=1,gres/gpu:a=1"),
            (Some(1), Some(2))
        );
        assert_eq!(gpus("Gres=gpu:2 AllocTRES=cpu=1"), (None, Some(2)));
        assert_eq!(gpus("Gres=(null)"), (Some(0), Some(0)));
    }

    #[test]
    fn a_reason_is_free_text_with_its_author_and_time() {
        let node = node(
            0,
            "State=IDLE+DRAIN Reason=bad [x@y] Gres=gpu:9 [ops@site@1700000000]    fan Comment=a [b@1]",
        );
        assert_eq!(
            (&*node.reason, &*node.reason_by),
            ("bad [x@y] Gres=gpu:9 fan", "ops@site")
        );
        assert_eq!((node.reason_at, node.gpus), (Some(1_700_000_000), Some(0)));
    }

    #[test]
    fn what_is_set_aside_for_the_system_is_not_offered() {
        let node = node(0, "CPUEfctv=6 MemSpecLimit=24 State=IDLE");
        assert_eq!(
            (node.cpus, node.memory_free_bytes),
            (Some(6), Some(1_000 << 20))
        );
    }
}
