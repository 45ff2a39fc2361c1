//! Jobs that wait for resources: their position in the queue, and the nodes and reservations that
//! delay them.

use std::collections::{BTreeMap, HashSet};

use itertools::Itertools;

use super::{
    Case, listed,
    waiting::{ASK_SUPPORT, blocked, will_start},
};
use crate::model::{
    Job, Reason,
    cluster::{Node, Reservation, total},
    details::Diagnosis,
    hostlist, units,
};

impl Case<'_> {
    pub(super) fn waits_for_resources(&self) -> Diagnosis {
        let job = self.job;
        let mut wants = Vec::new();
        if let Some(cpus) = job.cpus {
            wants.push(units::count(cpus.into(), "CPU"));
        }
        if let Some(bytes) = job.memory_bytes {
            wants.push(format!("{} of memory", units::size(bytes)));
        }
        if let Some(gpus @ 1..) = job.gpus {
            wants.push(units::count(gpus.into(), "GPU"));
        }
        let on = job
            .node_count
            .filter(|nodes| *nodes > 1)
            .map_or(String::new(), |nodes| format!(" on {nodes} nodes"));
        let why = match job.reason.without_inference() {
            Reason::Priority => "jobs of higher priority go first".into(),
            Reason::Resources(Some(what)) => format!("it waits for {what}"),
            _ if wants.is_empty() => "it waits for free resources".into(),
            _ => format!("it waits for {}{on} to be free", listed(&wants)),
        };
        let factors = job
            .details()
            .priority_factors
            .iter()
            .map(|(name, points)| format!("{name} {points}"))
            .join(", ");
        let priority = job
            .priority
            .filter(|_| !factors.is_empty())
            .map(|sum| format!("its priority is {sum}: {factors}"));
        will_start(why)
            .notes(self.free_resources())
            .notes(self.reservation_on_required_nodes())
            .notes(self.position())
            .notes(priority)
            .notes(self.out_of_service(None))
    }

    /// The nodes that the job could run on.
    fn own_nodes(&self) -> impl Iterator<Item = &Node> {
        let required = self.required_nodes();
        self.surroundings.nodes.iter().filter(move |node| {
            let is_allowed = required.is_empty() || required.iter().any(|name| node.name == name);
            is_allowed
                && node.has_gpus_for(self.job)
                && node.queues.iter().any(|queue| self.job.may_use(queue))
        })
    }

    /// The nodes that the job names, if it can use no others.
    fn required_nodes(&self) -> Vec<String> {
        let names = hostlist::expand(&self.job.details().required_nodes).unwrap_or_default();
        if names.len() >= self.job.node_count.unwrap_or(1) as usize {
            names
        } else {
            Vec::new()
        }
    }

    fn reservation_on_required_nodes(&self) -> Option<String> {
        let required = self.required_nodes();
        let clock = &self.viewer.clock;
        let held = self.surroundings.reservations.iter().find(|window| {
            let is_active = window.starts_at <= clock.now && !window.is_over(clock.now);
            is_active
                && hostlist::expand(&window.nodes)
                    .unwrap_or_default()
                    .iter()
                    .any(|name| required.contains(name))
        })?;
        let until = held.ends_at.map_or(String::new(), |end| {
            format!(" until {}", clock.show_with_distance(end))
        });
        Some(format!(
            "reservation {} holds some or all of {}{until}",
            held.name, held.nodes
        ))
    }

    fn free_resources(&self) -> Option<String> {
        type Amount = fn(&Node) -> Option<u32>;
        let part = |noun: &str, free: Amount, all: Amount| {
            let free = total(self.own_nodes().map(free))?;
            let all = total(self.own_nodes().map(all)).filter(|all| *all > 0)?;
            Some(format!("{free} of {}", units::count(all.into(), noun)))
        };
        let cpus = part("CPU", |node| node.cpus_free, |node| node.cpus);
        let gpus = part("GPU", |node| node.gpus_free, |node| node.gpus)
            .filter(|_| self.job.gpus > Some(0));
        let parts: Vec<String> = [cpus, gpus].into_iter().flatten().collect();
        let place = if !self.required_nodes().is_empty() {
            format!("it must run on {}, with", self.job.details().required_nodes)
        } else if self.job.queue.is_empty() {
            "the cluster has".into()
        } else {
            let model = &self.job.details().gpu_model;
            format!(
                "the {model}{}nodes of queue {} have",
                if model.is_empty() { "" } else { " " },
                self.job.queue
            )
        };
        (!parts.is_empty()).then(|| format!("{place} {} free", listed(&parts)))
    }

    fn position(&self) -> Option<String> {
        let job = self.job;
        let shares_queue = |other: &&Job| {
            other.queue.is_empty() || other.queue.split(',').any(|queue| self.job.may_use(queue))
        };
        let others = || {
            self.surroundings
                .competing_jobs
                .iter()
                .filter(|other| other.id.number != job.id.number)
                .filter(shares_queue)
        };
        let is_ahead = |other: &&Job| {
            other.priority > job.priority
                || (other.priority == job.priority && other.id.number < job.id.number)
        };
        let ahead = others().filter(is_ahead).count();
        let all = others().count();
        (!self.surroundings.competing_jobs.is_empty()).then(|| {
            format!(
                "it is number {} of {} in line, as far as you can see",
                ahead + 1,
                all + 1
            )
        })
    }

    /// One line for each reason why nodes that the job could use are out of service. With `named`,
    /// only those nodes count.
    pub(super) fn out_of_service(&self, named: Option<&[String]>) -> Vec<String> {
        const MAX_REASONS: usize = 3;
        let mut by_reason: BTreeMap<String, Vec<&str>> = BTreeMap::new();
        let is_meant = |node: &&Node| {
            named.is_none_or(|named| named.iter().any(|name| hostlist::same(name, &node.name)))
        };
        for node in self
            .own_nodes()
            .filter(|node| node.state.is_out_of_service())
            .filter(is_meant)
        {
            let words = if node.reason.is_empty() {
                String::new()
            } else {
                format!(": {}", node.reason)
            };
            by_reason
                .entry(format!("{}{words}", node.state))
                .or_default()
                .push(&node.name);
        }
        let line = |(why, names): (String, Vec<&str>)| {
            format!(
                "{} {} {why}",
                hostlist::fold(names.clone()),
                if names.len() > 1 { "are" } else { "is" }
            )
        };
        by_reason.into_iter().take(MAX_REASONS).map(line).collect()
    }

    pub(super) fn without_nodes(&self, nodes: &str) -> Diagnosis {
        let named = hostlist::expand(nodes).filter(|names| !names.is_empty());
        let reasons = self.out_of_service(named.as_deref());
        let why = match (&reasons[..], nodes) {
            ([], "") => "the nodes that it needs are out of service".into(),
            ([], nodes) => format!("it needs a node that is out of service ({nodes})"),
            (reasons, _) => format!(
                "it needs a node that is out of service ({})",
                reasons.join("; ")
            ),
        };
        blocked(why).fix(format!(
            "{ASK_SUPPORT} when the node returns, or submit it again for other nodes"
        ))
    }

    pub(super) fn reserved(&self, maintenance: bool) -> Diagnosis {
        let clock = &self.viewer.clock;
        let is_in_the_way = |window: &&Reservation| {
            let reserved = hostlist::expand(&window.nodes)
                .unwrap_or_default()
                .into_iter()
                .collect::<HashSet<_>>();
            let is_on_own_nodes = self.surroundings.nodes.is_empty()
                || self
                    .own_nodes()
                    .any(|node| reserved.contains(node.name.as_str()));
            (window.maintenance || !maintenance) && !window.is_over(clock.now) && is_on_own_nodes
        };
        let what = if maintenance {
            "maintenance"
        } else {
            "a reservation"
        };
        let Some(window) = self
            .surroundings
            .reservations
            .iter()
            .filter(is_in_the_way)
            .min_by_key(|window| window.starts_at)
        else {
            return will_start(format!(
                "it has to wait until {what} is over, since it would not end before"
            ))
            .fix(format!(
                "a shorter job may fit before it; try '{}'",
                self.update("--time DURATION")
            ));
        };
        let until = window
            .ends_at
            .map_or("it is over".into(), |end| clock.show(end));
        let asked = self
            .job
            .time_limit
            .seconds()
            .map_or("has no time limit".into(), |seconds| {
                format!("asks for {}", units::duration(seconds))
            });
        match window.longest_job_before(clock.now) {
            Some(longest) => will_start(format!(
                "it {asked}, and {what} begins {}, so it waits until {until}; \
                 at most {} would still fit",
                clock.show_with_distance(window.starts_at),
                units::exact_duration(longest)
            ))
            .fix(self.update(&format!("--time {}", units::exact_duration(longest)))),
            None => will_start(format!("its nodes are kept for {what} until {until}")),
        }
    }
}
