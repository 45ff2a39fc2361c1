//! Whether a request can ever be met, and whether it can be met now.
//!
//! PBS says "Can Never Run" only if all nodes together are too small, and says nothing about a job
//! that is held or not due. It ignores a resource unless the site's `sched_config` names it, which
//! users cannot read. So only the resources that it counts by default can prove that a job never starts.

use itertools::Itertools;

use super::{
    caps,
    chunks::{self, Chunk},
    record::Record,
    site::{self, Site},
    values,
};
use crate::model::{
    Job, Reason,
    cluster::{Free, Node},
    hostlist,
    reason::{Limit, LimitScope, Setting},
    units,
};

const COUNTED: [&str; 3] = ["ncpus", "mem", "ngpus"];
const COMPARED: [&str; 3] = ["host", "vnode", "arch"];

pub struct Request<'a> {
    /// Its owner, its queue and its totals.
    pub job: &'a Job,
    pub chunks: Vec<Chunk>,
    pub place: &'a str,
}

impl Request<'_> {
    pub fn of<'a>(job: &'a Job, record: &'a Record) -> Request<'a> {
        Request {
            job,
            chunks: chunks::parse(record.text("Resource_List.select")).unwrap_or_default(),
            place: record.text("Resource_List.place"),
        }
    }

    /// What keeps the job from starting even on an idle cluster.
    pub fn obstacle(&self, site: &Site) -> Option<Reason> {
        let queue = site
            .queue(&self.job.queue)
            .filter(|it| !values::is_reservation(&it.name))?;
        let destinations = site::destinations(queue, &site.queues);
        let obstacles = destinations.iter().map(|it| {
            let is_closed =
                site::is_routing(queue) && !(it.is_true("enabled") && queue.is_true("started"));
            self.obstacle_in(site, it)
                .or(is_closed.then_some(Reason::QueueClosed))
        });
        let obstacles: Vec<Reason> = obstacles.collect::<Option<_>>()?;
        let goes_elsewhere = queue.text("route_destinations").contains('@');
        obstacles
            .into_iter()
            .min_by_key(Reason::is_hopeless)
            .filter(|_| !goes_elsewhere)
    }

    fn obstacle_in(&self, site: &Site, queue: &Record) -> Option<Reason> {
        if let Some(limit) = self
            .excess(site, queue)
            .or_else(|| self.exceeded_cap(site, queue))
        {
            return Some(Reason::Limit(Box::new(limit)));
        }
        let nodes: Vec<&Node> = site.nodes_of(&queue.name).collect();
        let in_service: Vec<&Node> = nodes
            .iter()
            .copied()
            .filter(|it| !it.state.is_out_of_service())
            .collect();
        // A node that has never been up has not reported its size.
        let is_known = !nodes.is_empty() && nodes.iter().all(|node| node.cpus > Some(0));
        let counts_gpus = site.nodes.iter().any(|node| node.gpus > Some(0));
        let size = |node: &Node| Free {
            cpus: node.cpus,
            memory_bytes: node.memory_bytes,
            gpus: node.gpus.filter(|_| counts_gpus),
        };
        if let Some(why) = self
            .shortfall(&nodes, &queue.name, &size)
            .filter(|_| is_known)
        {
            let lacks_gpus =
                self.job.gpus > Some(0) && nodes.iter().all(|node| node.gpus == Some(0));
            let has_own_node = self.chunks.iter().any(|chunk| chunk.get("host").is_some());
            let setting = if lacks_gpus && !has_own_node {
                Setting::Queue
            } else {
                Setting::Other
            };
            return Some(Reason::Unsatisfiable(setting, why));
        } else if !queue.is_true("started") {
            return Some(Reason::QueueClosed);
        } else if self.shortfall(&in_service, &queue.name, &size).is_some() {
            let is_needed = |node: &&Node| {
                node.state.is_out_of_service()
                    && self.chunks.iter().any(|chunk| matches(chunk, node))
            };
            let names = nodes
                .into_iter()
                .filter(is_needed)
                .map(|node| node.name.as_str());
            return Some(Reason::NodesUnavailable(hostlist::fold(names)));
        }
        self.doubt(&nodes)
            .map(|doubt| Reason::Resources(None).unproven(doubt))
    }

    /// The limit on one job that it exceeds.
    pub fn excess(&self, site: &Site, queue: &Record) -> Option<Limit> {
        let amounts = [
            ("walltime", self.job.time_limit.seconds()),
            ("ncpus", self.job.cpus.map(u64::from)),
            ("mem", self.job.memory_bytes),
            ("ngpus", self.job.gpus.map(u64::from)),
        ];
        amounts.into_iter().find_map(|(resource, asked)| {
            let allowed = site
                .most(queue, resource)
                .filter(|most| asked > Some(*most))?;
            Some(Limit {
                allowed: Some(allowed),
                asked,
                ..Limit::new(
                    caps::owner(Some(&queue.name)),
                    Setting::Queue,
                    caps::measure(resource),
                    LimitScope::Job,
                )
            })
        })
    }

    /// The limit on running jobs that this one exceeds alone.
    fn exceeded_cap(&self, site: &Site, queue: &Record) -> Option<Limit> {
        caps::on_running_jobs(&site.server, Some(queue), &self.job.user)
            .iter()
            .map(|cap| cap.as_limit(self.job))
            .find(Limit::is_below_request)
    }

    /// A resource of the site's own that no node has.
    fn doubt(&self, nodes: &[&Node]) -> Option<String> {
        let mut words = self
            .chunks
            .iter()
            .flat_map(|chunk| &chunk.resources)
            .filter(|(_, value)| {
                values::size(value).is_none() && !value.eq_ignore_ascii_case("false")
            });
        let (name, value) =
            words.find(|(name, value)| !nodes.iter().any(|node| has(node, name, value)))?;
        Some(format!("no node of its queue has {name}={value}"))
    }

    /// Whether the job fits into what is free now.
    pub fn fits_now(&self, site: &Site) -> bool {
        let queue = &self.job.queue;
        let is_exclusive = self.place.contains("excl");
        let is_usable = |node: &&Node| !is_exclusive || node.cpus_free == node.cpus;
        let nodes: Vec<&Node> = site.nodes_of(queue).filter(is_usable).collect();
        self.shortfall(&nodes, queue, &|node| node.free_for(queue))
            .is_none()
    }

    /// What these nodes lack, as a clause. It is certain, so some requests that do not fit pass.
    fn shortfall(
        &self,
        nodes: &[&Node],
        queue: &str,
        size: &dyn Fn(&Node) -> Free,
    ) -> Option<String> {
        let mut chunks = self.chunks.clone();
        if chunks::is_packed(self.place) && !chunks.is_empty() {
            let mut whole = Chunk {
                count: 1,
                ..chunks[0].clone()
            };
            for name in COUNTED {
                whole.set(name, chunks::total(&chunks, name).unwrap_or(0));
            }
            chunks = vec![whole];
        }
        chunks.iter().find_map(|chunk| {
            let own: Vec<Free> = nodes.iter().filter(|node| matches(chunk, node)).map(|node| size(node)).collect();
            if own.is_empty() {
                let wanted = COMPARED.iter().filter_map(|name| Some(format!("{name}={}", chunk.get(name)?))).join(" and ");
                return Some(format!("no node of queue {queue} has {wanted}"));
            }
            let most_on_one = if chunks::is_scattered(self.place) { 1 } else { u64::from(u32::MAX) };
            let places: u64 = own.iter().map(|size| copies(chunk, size).min(most_on_one)).sum();
            // Larger chunks with the same conditions need one of these places too.
            let is_as_large = |other: &&Chunk| {
                COUNTED.iter().all(|name| other.amount(name) >= chunk.amount(name))
                    && COMPARED.iter().all(|name| chunk.get(name).is_none_or(|it| other.get(name) == Some(it)))
            };
            let needed: u64 = chunks.iter().filter(is_as_large).map(|it| u64::from(it.count)).sum();
            let what = described(chunk);
            match places {
                0 => Some(format!("no node of queue {queue} has {what}{}", largest(chunk, &own))),
                _ if places < needed => Some(format!(
                    "it asks for {needed} times {what}, and the nodes of queue {queue} can give that {places} times"
                )),
                _ => None,
            }
        })
    }
}

fn has(node: &Node, name: &str, value: &str) -> bool {
    let is_it = |own: &str| {
        own.eq_ignore_ascii_case(value) || (name == "host" && hostlist::same(own, value))
    };
    node.resource(name)
        .is_some_and(|list| list.split(',').any(is_it))
}

fn matches(chunk: &Chunk, node: &Node) -> bool {
    COMPARED
        .iter()
        .all(|name| chunk.get(name).is_none_or(|value| has(node, name, value)))
}

/// A node's amounts, in the order of `COUNTED`.
fn amounts(size: &Free) -> [Option<u64>; 3] {
    [
        size.cpus.map(u64::from),
        size.memory_bytes,
        size.gpus.map(u64::from),
    ]
}

/// How many such chunks fit into this much.
fn copies(chunk: &Chunk, size: &Free) -> u64 {
    COUNTED
        .iter()
        .zip(amounts(size))
        .filter_map(|(name, has)| has?.checked_div(chunk.amount(name)?))
        .min()
        .unwrap_or(u64::MAX)
}

fn in_words(name: &str, amount: u64) -> String {
    match name {
        "ncpus" => units::count(amount, "CPU"),
        "ngpus" => units::count(amount, "GPU"),
        _ => format!("{} of memory", units::size(amount)),
    }
}

fn described(chunk: &Chunk) -> String {
    let part = |name: &&str| {
        Some(in_words(
            name,
            chunk.amount(name).filter(|amount| *amount > 0)?,
        ))
    };
    COUNTED.iter().filter_map(part).join(" and ")
}

/// Names the most that a node has of the first resource of which none has enough.
fn largest(chunk: &Chunk, sizes: &[Free]) -> String {
    let lack = |(position, name): (usize, &&str)| {
        let most = sizes.iter().map(|size| amounts(size)[position]).max()??;
        (chunk.amount(name)? > most).then(|| format!("; the most is {}", in_words(name, most)))
    };
    COUNTED
        .iter()
        .enumerate()
        .find_map(lack)
        .unwrap_or_default()
}
