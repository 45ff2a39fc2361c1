//! Jobs that wait for room: their place in line, and the nodes and reservations in their way.

use std::collections::BTreeMap;

use super::{
    Case, listed,
    waiting::{ASK_SUPPORT, blocked, will_start},
};
use crate::model::{
    Finding, Job,
    cluster::{Node, Reservation, total},
    details::Diagnosis,
    hosts, units,
};

impl Case<'_> {
    pub(super) fn in_line(&self) -> Diagnosis {
        let job = self.job;
        let mut wants = Vec::from_iter(job.cpus.map(|cpus| units::count(cpus.into(), "CPU")));
        wants.extend(job.memory_bytes.map(|bytes| format!("{} of memory", units::size(bytes))));
        wants.extend(job.gpus.filter(|gpus| *gpus > 0).map(|gpus| units::count(gpus.into(), "GPU")));
        let on = job.node_count.filter(|nodes| *nodes > 1).map_or(String::new(), |nodes| format!(" on {nodes} nodes"));
        let why = match job.finding.plain() {
            Finding::Priority => "jobs of higher priority go first".into(),
            Finding::Resources(Some(what)) => format!("it waits for {what}"),
            _ if wants.is_empty() => "it waits for free resources".into(),
            _ => format!("it waits for {}{on} to be free", listed(&wants)),
        };
        let factors: Vec<String> =
            job.details().priority_factors.iter().map(|(name, points)| format!("{name} {points}")).collect();
        let priority = job
            .priority
            .filter(|_| !factors.is_empty())
            .map(|sum| format!("its priority is {sum}: {}", factors.join(", ")));
        will_start(why)
            .notes(
                [self.free_room(), self.reservation_on_required_nodes(), self.place(), priority].into_iter().flatten(),
            )
            .notes(self.out_of_service(None))
    }

    fn own_nodes(&self) -> impl Iterator<Item = &Node> {
        let required = self.required_nodes();
        self.around.nodes.iter().filter(move |node| {
            let is_allowed = required.is_empty() || required.iter().any(|name| node.name == name);
            is_allowed && node.has_gpus_for(self.job) && node.queues.iter().any(|queue| self.job.may_use(queue))
        })
    }

    /// The nodes that the job names, if it can use no others.
    fn required_nodes(&self) -> Vec<String> {
        let names = hosts::expand(&self.job.details().required_nodes).unwrap_or_default();
        if names.len() >= self.job.node_count.unwrap_or(1) as usize { names } else { Vec::new() }
    }

    fn reservation_on_required_nodes(&self) -> Option<String> {
        let (required, clock) = (self.required_nodes(), &self.viewer.clock);
        let held = self.around.reservations.iter().find(|window| {
            let is_active = window.starts_at <= clock.now && !window.is_over(clock.now);
            is_active && hosts::expand(&window.nodes).unwrap_or_default().iter().any(|name| required.contains(name))
        })?;
        let until = held.ends_at.map_or(String::new(), |end| format!(" until {}", clock.show_with_distance(end)));
        Some(format!("reservation {} holds some or all of {}{until}", held.name, held.nodes))
    }

    fn free_room(&self) -> Option<String> {
        let part = |noun: &str, figures: fn(&Node) -> (Option<u32>, Option<u32>)| {
            let free = total(self.own_nodes().map(|node| figures(node).0))?;
            let all = total(self.own_nodes().map(|node| figures(node).1)).filter(|all| *all > 0)?;
            Some(format!("{free} of {}", units::count(all.into(), noun)))
        };
        let gpus = part("GPU", |node| (node.gpus_free, node.gpus)).filter(|_| self.job.gpus > Some(0));
        let parts: Vec<String> =
            [part("CPU", |node| (node.cpus_free, node.cpus)), gpus].into_iter().flatten().collect();
        let place = if !self.required_nodes().is_empty() {
            format!("it must run on {}, with", self.job.details().required_nodes)
        } else if self.job.queue.is_empty() {
            "the cluster has".into()
        } else {
            let model = &self.job.details().gpu_model;
            format!("the {model}{}nodes of queue {} have", if model.is_empty() { "" } else { " " }, self.job.queue)
        };
        (!parts.is_empty()).then(|| format!("{place} {} free", listed(&parts)))
    }

    fn place(&self) -> Option<String> {
        let job = self.job;
        let shares_queue =
            |other: &&Job| other.queue.is_empty() || other.queue.split(',').any(|queue| self.job.may_use(queue));
        let others = || self.around.rivals.iter().filter(|other| other.id.number != job.id.number).filter(shares_queue);
        let is_ahead = |other: &&Job| {
            other.priority > job.priority || (other.priority == job.priority && other.id.number < job.id.number)
        };
        let (ahead, all) = (others().filter(is_ahead).count(), others().count());
        (!self.around.rivals.is_empty())
            .then(|| format!("it is number {} of {} in line, as far as you can see", ahead + 1, all + 1))
    }

    /// The nodes that take no jobs, among those named or else among its queue's, with one line for each reason.
    pub(super) fn out_of_service(&self, named: Option<&[String]>) -> Vec<String> {
        const MOST_REASONS: usize = 3;
        let mut by_reason: BTreeMap<String, Vec<&str>> = BTreeMap::new();
        let is_meant = |node: &&Node| named.is_none_or(|named| named.iter().any(|name| hosts::same(name, &node.name)));
        for node in self.own_nodes().filter(|node| node.state.is_out_of_service()).filter(is_meant) {
            let reason = if node.reason.is_empty() { String::new() } else { format!(": {}", node.reason) };
            by_reason.entry(format!("{}{reason}", node.state)).or_default().push(&node.name);
        }
        let line = |(why, names): (String, Vec<&str>)| {
            format!("{} {} {why}", hosts::fold(names.clone()), if names.len() > 1 { "are" } else { "is" })
        };
        by_reason.into_iter().take(MOST_REASONS).map(line).collect()
    }

    pub(super) fn without_nodes(&self, nodes: &str) -> Diagnosis {
        let named = hosts::expand(nodes).filter(|names| !names.is_empty());
        let reasons = self.out_of_service(named.as_deref());
        let why = match (&reasons[..], nodes) {
            ([], "") => "the nodes that it needs are out of service".into(),
            ([], nodes) => format!("it needs a node that is out of service ({nodes})"),
            (reasons, _) => format!("it needs a node that is out of service ({})", reasons.join("; ")),
        };
        blocked(why).fix(format!("{ASK_SUPPORT} when the node returns, or submit it again for other nodes"))
    }

    pub(super) fn reserved(&self, maintenance: bool) -> Diagnosis {
        let (job, clock) = (self.job, &self.viewer.clock);
        let is_in_the_way = |window: &&Reservation| {
            let reserved =
                hosts::expand(&window.nodes).unwrap_or_default().into_iter().collect::<std::collections::HashSet<_>>();
            let is_on_own_nodes =
                self.around.nodes.is_empty() || self.own_nodes().any(|node| reserved.contains(node.name.as_str()));
            (window.maintenance || !maintenance) && !window.is_over(clock.now) && is_on_own_nodes
        };
        let what = if maintenance { "maintenance" } else { "a reservation" };
        let Some(window) = self.around.reservations.iter().filter(is_in_the_way).min_by_key(|window| window.starts_at)
        else {
            return will_start(format!("it has to wait until {what} is over, since it would not end before"))
                .fix(format!("a shorter job may fit before it; try '{}'", self.command("update", "--time DURATION")));
        };
        let until = window.ends_at.map_or("it is over".into(), |end| clock.show(end));
        let asked = job
            .time_limit
            .seconds()
            .map_or("has no time limit".into(), |seconds| format!("asks for {}", units::duration(seconds)));
        match window.longest_job_before(clock.now) {
            Some(longest) => will_start(format!(
                "it {asked}, and {what} begins {}, so it waits until {until}; at most {} would still fit",
                clock.show_with_distance(window.starts_at),
                units::exact_duration(longest)
            ))
            .fix(self.command("update", &format!("--time {}", units::exact_duration(longest)))),
            None => will_start(format!("its nodes are kept for {what} until {until}")),
        }
    }
}
