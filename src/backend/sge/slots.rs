//! How many slots one job can get from queue instances that share hosts, resources and quotas.

use std::collections::BTreeMap;

use super::complex::{Complex, Consumed};

/// The slots that one queue instance can give.
#[derive(Clone, Debug, Default)]
pub struct SlotShare {
    pub host: String,
    slots: u32,
    /// The limits that this instance shares with others. Each has a name, and the slots that it
    /// allows in total.
    pools: Vec<(String, u32)>,
}

impl SlotShare {
    pub fn new(host: &str, slots: u32) -> SlotShare {
        SlotShare {
            host: host.into(),
            slots,
            pools: Vec::new(),
        }
    }

    pub fn slots(&self) -> u32 {
        self.slots
    }

    pub fn limit(&mut self, pool: String, slots: u32) {
        self.slots = self.slots.min(slots);
        self.pools.push((pool, slots));
    }
}

/// The slots that `supply` is enough for, if a job asks for `amount` of the resource.
pub fn slots_from(resource: &Complex, amount: f64, supply: f64) -> u32 {
    match resource.consumed {
        _ if amount <= 0.0 => u32::MAX,
        // Grid Engine prints six decimals, so a share may look a little too large.
        Consumed::PerSlot => (supply / amount + 1e-6) as u32,
        _ if amount <= supply => u32::MAX,
        _ => 0,
    }
}

/// Reduces `sum` to the lowest limit that all of these shares have in common.
fn within_common_pools(sum: u32, shares: &[&SlotShare]) -> u32 {
    let open: Vec<&&SlotShare> = shares.iter().filter(|share| share.slots > 0).collect();
    let Some(first) = open.first() else { return 0 };
    let is_common = |name: &String| {
        open.iter()
            .all(|share| share.pools.iter().any(|(own, _)| own == name))
    };
    first
        .pools
        .iter()
        .filter(|(name, _)| is_common(name))
        .fold(sum, |most, (_, slots)| most.min(*slots))
}

/// The slots on each host. A job may take them from several of its queues.
pub fn per_host(shares: &[&SlotShare]) -> Vec<u32> {
    let mut by_host: BTreeMap<&str, Vec<&SlotShare>> = BTreeMap::new();
    for share in shares {
        by_host.entry(&share.host).or_default().push(share);
    }
    let sum = |shares: &[&SlotShare]| {
        shares
            .iter()
            .map(|share| share.slots)
            .fold(0, u32::saturating_add)
    };
    by_host
        .values()
        .map(|shares| within_common_pools(sum(shares), shares))
        .collect()
}

/// The slots on all hosts together. For example, host a has two queues of 8 slots and a limit of
/// 10, and host b has one queue of 8. That gives 18, or 15 under a common quota of 15.
pub fn total(shares: &[&SlotShare]) -> u32 {
    within_common_pools(
        per_host(shares).into_iter().fold(0, u32::saturating_add),
        shares,
    )
}

#[test]
fn a_limit_that_instances_share_counts_once() {
    let share = |host: &str, slots| {
        let mut share = SlotShare::new(host, slots);
        share.limit(format!("slots of {host}"), 10);
        share.limit("quota".into(), 15);
        share
    };
    let shares = [share("a", 8), share("a", 8), share("b", 8)];
    assert_eq!(per_host(&shares.each_ref()), [10, 8]);
    assert_eq!(total(&shares.each_ref()), 15);
}
