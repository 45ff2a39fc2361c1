//! Compares a pending job with one partition: its limits, its access rules and its nodes.

use super::ClusterState;
use crate::{
    backend::slurm::{details, gres, limits, limits::value, reason, values},
    model::{
        Job, Reason, capacity,
        cluster::{Node, NodeState},
        hostlist,
        reason::{LimitScope, Measure, Setting},
        units::digits,
    },
};

/// Whether one partition can run a job.
#[derive(Clone, PartialEq)]
pub(super) enum Eligibility {
    Open,
    /// The partition has a rule that we cannot check, such as `AllowGroups`.
    Unsure,
    /// An admin must open the partition, or return its nodes to service.
    Blocked(Reason),
    Never(Reason),
}

impl ClusterState<'_> {
    pub(super) fn eligibility(&self, job: &Job, line: &str) -> Eligibility {
        let field = |key| value(line, key).unwrap_or_default();
        let name = field("PartitionName");
        let place = format!("queue {name}");
        if let Some(eligibility) = self.over_partition_limit(job, line) {
            return eligibility;
        }
        let is_listed = |key, word: &str| {
            field(key)
                .split(',')
                .any(|own| own.eq_ignore_ascii_case(word))
        };
        let admits = |key, word: &str| matches!(field(key), "" | "ALL") || is_listed(key, word);
        if !job.qos.is_empty()
            && job
                .qos
                .split(',')
                .all(|qos| is_listed("DenyQos", qos) || !admits("AllowQos", qos))
        {
            return Eligibility::Never(Reason::Unsatisfiable(
                Setting::Queue,
                format!("{place} does not admit QOS {}", job.qos),
            ));
        }
        // Slurm may leave out nodes that are switched off, and a partition of dynamic nodes may
        // have none yet.
        let nodes: Vec<&Node> = self.nodes.iter().filter(|node| node.is_in(name)).collect();
        let has_all_nodes = !nodes.is_empty() && digits(field("TotalNodes")) == Some(nodes.len());
        if has_all_nodes && let Some(missing_resources) = shortfall(job, &nodes, &place) {
            return Eligibility::Never(Reason::Unsatisfiable(Setting::Queue, missing_resources));
        }
        if matches!(field("State"), "DOWN" | "INACTIVE") {
            return Eligibility::Blocked(Reason::QueueClosed);
        }
        let (out, working): (Vec<&Node>, Vec<&Node>) =
            nodes.iter().partition(|node| waits_for_an_admin(node));
        if has_all_nodes && !out.is_empty() && shortfall(job, &working, &place).is_some() {
            let required = hostlist::expand(&job.details().required_nodes).unwrap_or_default();
            let names = out.iter().map(|node| node.name.as_str());
            let named: Vec<&str> = names
                .clone()
                .filter(|name| required.iter().any(|other| other == name))
                .collect();
            return Eligibility::Blocked(Reason::NodesUnavailable(if named.is_empty() {
                hostlist::fold(names)
            } else {
                hostlist::fold(named)
            }));
        }
        let has_other_rule = !admits("AllowAccounts", &job.account)
            || !admits("AllowGroups", "ALL")
            || is_listed("DenyAccounts", &job.account)
            || [field("ReqResv"), field("RootOnly")].contains(&"YES");
        if has_other_rule {
            Eligibility::Unsure
        } else {
            Eligibility::Open
        }
    }

    /// The partition's own limits on time and nodes, which a QOS can lift.
    fn over_partition_limit(&self, job: &Job, line: &str) -> Option<Eligibility> {
        // Slurm has checked these before it lets a job compete, and it knows of an admin's
        // exceptions too.
        if matches!(job.reason, Reason::Priority | Reason::Resources(_)) && !job.queue.contains(',')
        {
            return None;
        }
        let owner = format!("queue {}", value(line, "PartitionName")?);
        [
            (Measure::Time, "partitiontimelimit"),
            (Measure::Nodes, "partitionmaxnodes"),
        ]
        .into_iter()
        .find_map(|(measure, flag)| {
            let mut limit =
                reason::limit_on(job, owner.clone(), Setting::Queue, measure, LimitScope::Job);
            limits::fill(&mut limit, job, &[line], &self.policies);
            if limit.scope != LimitScope::Job
                || !limit.is_below_request()
                || limit.allowed == Some(0)
            {
                return None;
            }
            match self.qos_has_flag(&[&job.qos, value(line, "QoS").unwrap_or_default()], flag) {
                Some(true) => None,
                Some(false) => Some(Eligibility::Never(Reason::Limit(Box::new(limit)))),
                None => Some(Eligibility::Unsure),
            }
        })
    }

    /// Whether one of these QOSs has the flag, if accounting answers.
    fn qos_has_flag(&self, names: &[&str], flag: &str) -> Option<bool> {
        if names.iter().all(|name| values::text(name).is_empty()) {
            return Some(false);
        }
        let all = self.policies.all_settings()?;
        let mut names = names.iter().flat_map(|list| list.split(','));
        Some(names.any(|name| all.get(name).is_some_and(|qos| qos.has_flag(flag))))
    }
}

/// Whether the node stays out of service until an admin acts. A node in maintenance, rebooting or
/// powering down returns by itself.
fn waits_for_an_admin(node: &Node) -> bool {
    let is_temporary = ["REBOOT", "POWERING", "%", "^"]
        .iter()
        .any(|flag| node.native_state.contains(flag));
    node.state.is_out_of_service() && node.state != NodeState::Maintenance && !is_temporary
}

/// What these nodes lack for the job, with the nodes and the model of GPU that it names.
fn shortfall(job: &Job, nodes: &[&Node], place: &str) -> Option<String> {
    let required = hostlist::expand(&job.details().required_nodes).unwrap_or_default();
    // From 23.02 on, a job that names more nodes than it asks for takes any of them.
    let missing: Vec<&String> = required
        .iter()
        .filter(|name| nodes.iter().all(|node| node.name != **name))
        .collect();
    if !missing.is_empty()
        && Some(required.len() - missing.len())
            < job
                .node_count
                .map(|count| required.len().min(count as usize))
    {
        return Some(format!("{} is not in {place}", missing[0]));
    }
    let model = &job.details().gpu_model;
    let with_model: Vec<&Node> = nodes
        .iter()
        .copied()
        .filter(|node| node.has_gpus_for(job))
        .collect();
    if with_model.is_empty() && !model.is_empty() {
        return Some(format!("{place} has no {model} GPUs"));
    }
    let on_each = gres::count(details::requests(job).per_node, "gpu");
    let most = with_model
        .iter()
        .map(|node| node.gpus.unwrap_or(u32::MAX))
        .max()
        .unwrap_or(0);
    capacity::shortfall(job, &with_model, place).or_else(|| {
        (on_each > most)
            .then(|| format!("no node of {place} has {on_each} GPUs; the most is {most}"))
    })
}
