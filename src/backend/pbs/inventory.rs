//! Nodes, queues and reservations.

use itertools::Itertools;

use super::{
    Pbs, nodes,
    record::Record,
    site::{self, Site},
    values,
};
use crate::{
    backend::Inventory,
    error::Result,
    model::{
        TimeLimit,
        cluster::{Node, Queue, QueueState, Reservation, total},
        hostlist,
    },
};

impl Inventory for Pbs {
    fn nodes(&self) -> Result<Vec<Node>> {
        Ok(self.site()?.nodes)
    }

    fn queues(&self) -> Result<Vec<Queue>> {
        let site = self.site()?;
        let ordinary = site
            .queues
            .iter()
            .filter(|it| !values::is_reservation(&it.name));
        Ok(ordinary
            .map(|record| queue(&site, record))
            .sorted_by(|a, b| a.name.cmp(&b.name))
            .collect())
    }

    fn reservations(&self) -> Result<Vec<Reservation>> {
        let records = self.records(&self.call("pbs_rstat").arg("-f"), "Resv ID: ", &[])?;
        Ok(records.iter().filter_map(reservation).collect())
    }

    fn queue_names(&self) -> Result<Vec<String>> {
        let queues = self.queue_records()?;
        Ok(queues
            .iter()
            .map(|it| it.name.to_string())
            .sorted()
            .collect())
    }

    fn node_names(&self) -> Result<Vec<String>> {
        let nodes = nodes::of_vnodes(&self.vnodes()?, &Record::default(), &[]);
        Ok(nodes.iter().map(|node| node.name.to_string()).collect())
    }
}

fn queue(site: &Site, record: &Record) -> Queue {
    let nodes = || site.nodes_of(&record.name);
    let (state, native_state) = match (record.is_true("enabled"), record.is_true("started")) {
        (true, true) => (QueueState::Up, "enabled,started"),
        (false, true) => (QueueState::Draining, "disabled,started"),
        (true, false) => (QueueState::Down, "enabled,stopped"),
        (false, false) => (QueueState::Inactive, "disabled,stopped"),
    };
    let seconds = |queue: &Record| site.most(queue, "walltime").unwrap_or(u64::MAX);
    let longest = site::destinations(record, &site.queues)
        .into_iter()
        .map(seconds)
        .max()
        .unwrap_or(u64::MAX);
    Queue {
        name: record.name.clone(),
        default: site.server.text("default_queue") == record.name,
        state,
        native_state: native_state.into(),
        reason: record
            .get("comment")
            .filter(|_| state != QueueState::Up)
            .unwrap_or_default()
            .into(),
        is_restricted: ["acl_user_enable", "acl_group_enable", "from_route_only"]
            .iter()
            .any(|key| record.is_true(key)),
        time_limit: match longest.min(seconds(record)) {
            u64::MAX => TimeLimit::Unlimited,
            seconds => TimeLimit::Seconds(seconds),
        },
        node_count: u32::try_from(nodes().count()).ok(),
        cpus: total(nodes().map(|node| node.cpus)),
        cpus_free: total(nodes().map(|node| node.free_for(&record.name).cpus)),
        gpus: total(nodes().map(|node| node.gpus)),
        gpus_free: total(nodes().map(|node| node.free_for(&record.name).gpus)),
        ..Queue::default()
    }
}

/// A standing reservation shows only its next turn. One that is not confirmed has no nodes.
fn reservation(record: &Record) -> Option<Reservation> {
    let id = record.get("queue").or(record.name.split('.').next())?;
    let users = record
        .list("Authorized_Users")
        .map(|entry| values::user(entry.trim_start_matches('+')).into());
    let groups = record
        .list("Authorized_Groups")
        .map(|group| format!("@{group}").into());
    Some(Reservation {
        id: id.into(),
        name: record
            .get("Reserve_Name")
            .filter(|name| *name != "NULL")
            .unwrap_or(id)
            .into(),
        starts_at: record.time("reserve_start")?,
        ends_at: record.time("reserve_end"),
        nodes: hostlist::fold(values::hosts(record.get("resv_nodes")?)).into(),
        users: users.chain(groups).collect(),
        maintenance: id.starts_with('M'),
        ..Reservation::default()
    })
}
