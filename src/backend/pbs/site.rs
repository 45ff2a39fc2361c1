//! The server's settings, its queues, and which nodes each queue uses.

use std::thread;

use super::{Pbs, nodes, record::Record, values};
use crate::{
    error::{Error, Result},
    model::cluster::Node,
    parallel::join,
};

pub struct Site {
    pub server: Record,
    pub queues: Vec<Record>,
    pub nodes: Vec<Node>,
}

impl Pbs {
    pub(super) fn server(&self) -> Result<Record> {
        let call = self.call("qstat").topic("server").args(["-B", "-f", "-w"]);
        let server = self.records(&call, "Server: ", &[])?.pop();
        server.ok_or_else(|| Error::unavailable("qstat -B did not show PBS's server"))
    }

    pub(super) fn queue_records(&self) -> Result<Vec<Record>> {
        let call = self.call("qstat").topic("queues").args(["-Q", "-f", "-w"]);
        self.records(&call, "Queue: ", &[])
    }

    /// A host has one vnode, or one for each of its parts.
    pub(super) fn vnodes(&self) -> Result<Vec<Record>> {
        let mut vnodes = self.records(&self.call("pbsnodes").arg("-av"), "", &["no node list"])?;
        vnodes.retain(|vnode| vnode.get("state").is_some());
        Ok(vnodes)
    }

    pub(super) fn site(&self) -> Result<Site> {
        let (server, queues, vnodes) = thread::scope(|scope| {
            let (server, queues) = (
                scope.spawn(|| self.server()),
                scope.spawn(|| self.queue_records()),
            );
            let vnodes = self.vnodes();
            (join(server), join(queues), vnodes)
        });
        let (server, queues) = (server?, queues?);
        let nodes = nodes::of_vnodes(&vnodes?, &server, &queues);
        Ok(Site {
            server,
            queues,
            nodes,
        })
    }
}

pub fn is_routing(queue: &Record) -> bool {
    queue.text("queue_type").eq_ignore_ascii_case("route")
}

/// The queues in which a job of this queue can run: itself, or those that it routes to. A queue of
/// another server is left out.
pub fn destinations<'a>(queue: &'a Record, all: &'a [Record]) -> Vec<&'a Record> {
    let mut found = vec![queue];
    let mut next = 0;
    while let Some(&queue) = found.get(next) {
        for name in queue.list("route_destinations") {
            let is_new = found.iter().all(|known| known.name != name);
            found.extend(all.iter().find(|other| other.name == name && is_new));
        }
        next += 1;
    }
    found.retain(|queue| !is_routing(queue));
    found
}

/// Whether a job of this execution queue can run on the vnode.
pub fn uses(queue: &Record, vnode: &Record, server: &Record) -> bool {
    let is_tied = match vnode.get("queue") {
        Some(own) => own == queue.name,
        None => !queue.is_true("hasnodes"),
    };
    // Many sites tie nodes to queues with a resource that the queue adds to each chunk.
    let has_defaults = || {
        let inherited = server
            .group("default_chunk.")
            .filter(|(name, _)| queue.get(&format!("default_chunk.{name}")).is_none());
        let mut words = queue
            .group("default_chunk.")
            .chain(inherited)
            .filter(|(name, value)| {
                values::size(value).is_none() && name.to_lowercase().contains('q')
            });
        words.all(|(name, value)| {
            vnode
                .list(&format!("resources_available.{name}"))
                .any(|own| own == value)
        })
    };
    is_tied && vnode.text("partition") == queue.text("partition") && has_defaults()
}

impl Site {
    pub fn queue(&self, name: &str) -> Option<&Record> {
        self.queues.iter().find(|queue| queue.name == name)
    }

    pub fn nodes_of<'a>(&'a self, queue: &'a str) -> impl Iterator<Item = &'a Node> {
        self.nodes.iter().filter(move |node| node.is_in(queue))
    }

    /// The most of a resource that one job of the queue may have. The queue's own limit replaces the
    /// server's.
    pub fn most(&self, queue: &Record, resource: &str) -> Option<u64> {
        let key = format!("resources_max.{resource}");
        values::amount(resource, queue.get(&key).or(self.server.get(&key))?)
    }
}
