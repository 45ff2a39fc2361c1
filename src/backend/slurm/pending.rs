//! Checks whether a pending job can ever start, by comparing its request with its partitions, nodes
//! and limits.
//!
//! Slurm gives one reason, for one partition, and stops at the first obstacle that it meets. So a
//! job that "waits for a dependency" may fit no node, and one that "exceeds the time limit" may
//! start in another partition.

use std::{collections::HashMap, sync::OnceLock};

use super::{
    Slurm, config, details, details::native, explain::owners, gres, inventory, limits,
    limits::value, reason, show, test_only, values,
};
use crate::{
    backend::common::sorted,
    error::{ErrorKind, Result, if_offered},
    machine::process::Call,
    model::{
        Job, JobNumber, Reason, State, capacity,
        cluster::{Node, NodeState},
        hostlist,
        reason::{Limit, LimitScope, Measure, Setting},
        units::digits,
    },
    parallel::both,
};

const UNLESS: &str = "and starts only if the site has made an exception for it";

/// Whether one partition can run a job.
#[derive(Clone, PartialEq)]
enum Eligibility {
    Open,
    /// The partition has a rule that we cannot check, such as `AllowGroups`.
    Unsure,
    /// An admin must open the partition, or return its nodes to service.
    Blocked(Reason),
    Never(Reason),
}

struct ClusterState<'a> {
    slurm: &'a Slurm,
    /// scontrol's lines. Each of these is empty where the site hides it.
    partitions: Vec<String>,
    nodes: Vec<Node>,
    policies: String,
    qos_flags: OnceLock<Option<String>>,
}

/// Replaces Slurm's reason with a more exact one for each pending job. The details must be loaded.
pub fn refine_reasons(slurm: &Slurm, jobs: &mut [Job]) -> Result<()> {
    let needs_check = |job: &&mut Job| {
        job.state == State::Pending
            && (matches!(job.reason, Reason::Limit(_)) || !job.is_hopeless())
    };
    let mut jobs: Vec<&mut Job> = jobs.iter_mut().filter(needs_check).collect();
    if jobs.is_empty() {
        return Ok(());
    }
    let users = format!("users={}", owners(jobs.iter().map(|job| &**job)));
    let policies = slurm.call("scontrol")?.topic("policies").args([
        "--oneliner",
        "show",
        "assoc_mgr",
        "flags=qos,assoc",
        &users,
    ]);
    let (policies, inventory) = both(
        || slurm.run(&policies),
        || inventory::nodes_and_partitions(slurm),
    );
    let (nodes, partitions) = inventory;
    let are_partitions_hidden = partitions
        .as_ref()
        .is_err_and(|error| error.kind == ErrorKind::Hidden);
    // If these cannot be read, Slurm's own reason is kept.
    let cluster = ClusterState {
        slurm,
        partitions: if_offered(partitions)
            .unwrap_or_default()
            .unwrap_or_default(),
        nodes: if_offered(nodes).unwrap_or_default().unwrap_or_default(),
        policies: policies
            .map(|reply| reply.stdout.clone())
            .unwrap_or_default(),
        qos_flags: OnceLock::new(),
    };
    for job in &mut jobs {
        job.reason = cluster.reason(job);
    }
    allow_for_shorter_runs(slurm, &mut jobs);
    if cluster.nodes.is_empty() {
        test_only::mark_jobs_without_nodes(slurm, &mut jobs);
    }
    if are_partitions_hidden {
        // Slurm does not check the partition of a job that is not yet due, and `sbatch --test-only`
        // does not either.
        for job in jobs
            .iter_mut()
            .filter(|job| matches!(job.reason, Reason::Dependency(_) | Reason::BeginTime(_)))
        {
            job.details_mut().is_queue_hidden = true;
        }
    }
    Ok(())
}

impl ClusterState<'_> {
    fn reason(&self, job: &Job) -> Reason {
        let line_of = |name| {
            self.partitions
                .iter()
                .map(String::as_str)
                .find(|line| value(line, "PartitionName") == Some(name))
        };
        let lines: Vec<&str> = job
            .queue
            .split(',')
            .map(line_of)
            .collect::<Option<_>>()
            .unwrap_or_default();
        let stated = self.with_numbers(job, &lines);
        if stated.is_hopeless() {
            return stated;
        }
        let eligibilities: Vec<Eligibility> = lines
            .iter()
            .map(|line| self.eligibility(job, line))
            .collect();
        let never = |eligibility: &Eligibility| matches!(eligibility, Eligibility::Never(_));
        if let Some(Eligibility::Never(reason)) = eligibilities.first()
            && eligibilities.iter().all(never)
        {
            let is_time_limit = |eligibility: &Eligibility| match eligibility {
                Eligibility::Never(Reason::Limit(limit)) => limit.measure == Measure::Time,
                _ => false,
            };
            let reason = if eligibilities.len() == 1 {
                reason.clone()
            } else {
                Reason::Unsatisfiable(
                    Setting::Queue,
                    format!("none of the queues {} can take it", job.queue),
                )
            };
            // A time limit that an admin has set is exempt, and nothing shows who set it.
            if eligibilities.iter().any(is_time_limit)
                && native(job, "Reason") != "PartitionTimeLimit"
            {
                return reason.unproven(format!(
                    "it asks for more time than queue {} allows, {UNLESS}",
                    job.queue
                ));
            }
            return reason;
        }
        if let Some(limit) = self.limit_below_request(job, &lines) {
            // An admin can exempt a job's time. A QOS can scale an account's limits, and a
            // partition's QOS can lift any.
            let counts_time = matches!(
                limit.measure,
                Measure::Time | Measure::Minutes(_) | Measure::RunningMinutes(_)
            );
            let is_proven = !counts_time && limit.setting == Setting::Qos && have_one_qos(&lines);
            let what = if counts_time { "more time" } else { "more" };
            let doubt = format!("it asks for {what} than {} allows, {UNLESS}", limit.owner);
            let reason = Reason::Limit(Box::new(limit));
            return if is_proven {
                reason
            } else {
                reason.unproven(doubt)
            };
        }
        let is_open = |eligibility: &Eligibility| {
            matches!(eligibility, Eligibility::Open | Eligibility::Unsure)
        };
        if !eligibilities.iter().any(is_open)
            && let Some(Eligibility::Blocked(reason)) =
                eligibilities.iter().find(|eligibility| !never(eligibility))
        {
            return if stated.cause() == reason.cause() {
                stated
            } else {
                reason.clone()
            };
        }
        let open = job
            .queue
            .split(',')
            .zip(&eligibilities)
            .filter(|(_, eligibility)| **eligibility == Eligibility::Open);
        let open: Vec<&str> = open.map(|(name, _)| name).collect();
        match stated {
            // One of its partitions cannot take the job, and another can.
            Reason::Unproven(..) | Reason::Resources(None)
                if !open.is_empty() && !eligibilities.iter().all(is_open) =>
            {
                Reason::Resources(Some(format!(
                    "its turn in queue {}; its other queues cannot take it",
                    open.join(",")
                )))
            }
            // Slurm also says this when someone else's reservation holds the nodes.
            Reason::OwnReservation
                if !native(job, "JobID").is_empty() && native(job, "Reservation").is_empty() =>
            {
                Reason::Resources(Some("nodes that a reservation holds".into()))
            }
            Reason::Resources(None) if native(job, "OverSubscribe") == "NO" => {
                Reason::Resources(Some("whole nodes that no other job uses".into()))
            }
            Reason::Resources(None) => Reason::Resources(other_resources(job)),
            stated => stated,
        }
    }

    /// Slurm's own reason, with the numbers of its limit. It is marked unproven if the numbers do
    /// not confirm it.
    fn with_numbers(&self, job: &Job, partitions: &[&str]) -> Reason {
        let (stated, is_doubted) = match &job.reason {
            Reason::Unproven(stated, _) => (&**stated, true),
            stated => (stated, false),
        };
        let mut limit = match stated {
            Reason::Limit(limit) => limit.clone(),
            Reason::Unsatisfiable(Setting::Account, _) if self.enforces("associations") => {
                return stated.clone();
            }
            _ => return job.reason.clone(),
        };
        limits::fill(&mut limit, job, partitions, &self.policies);
        let violates_limit =
            limit
                .asked
                .zip(limit.allowed)
                .map(|(asked, allowed)| match limit.scope {
                    LimitScope::Minimum => asked < allowed,
                    _ => asked > allowed,
                });
        let is_proven = violates_limit == Some(true)
            && !job.qos.contains(',')
            && (limit.setting == Setting::Queue || have_one_qos(partitions));
        match Reason::Limit(limit) {
            reason if !reason.is_hopeless() || is_proven => reason,
            _ if is_doubted => job.reason.clone(),
            reason if job.queue.contains(',') => {
                reason.unproven("not all of its queues can take it")
            }
            reason if violates_limit == Some(false) => reason.unproven(format!(
                "Slurm says {}, but its request is within that limit",
                native(job, "Reason")
            )),
            reason => reason,
        }
    }

    fn enforces(&self, rule: &str) -> bool {
        config::has(self.slurm, "AccountingStorageEnforce", rule) == Some(true)
    }

    fn limit_below_request(&self, job: &Job, partitions: &[&str]) -> Option<Limit> {
        limits::exceeded_by_request(job, partitions, &self.policies)
            .filter(|_| !job.qos.contains(',') && self.enforces("limits"))
    }

    fn eligibility(&self, job: &Job, line: &str) -> Eligibility {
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
            let Reason::Limit(mut limit) =
                reason::limited(job, owner.clone(), Setting::Queue, measure, LimitScope::Job)
            else {
                return None;
            };
            limits::fill(&mut limit, job, &[line], "");
            if limit.scope != LimitScope::Job
                || !limit.is_below_request()
                || limit.allowed == Some(0)
            {
                return None;
            }
            match self.qos_has_flag(&[&job.qos, value(line, "QoS").unwrap_or_default()], flag) {
                Some(true) => None,
                Some(false) => Some(Eligibility::Never(Reason::Limit(limit))),
                None => Some(Eligibility::Unsure),
            }
        })
    }

    /// Whether one of these QOSs has the flag, if accounting answers.
    fn qos_has_flag(&self, names: &[&str], flag: &str) -> Option<bool> {
        if names.iter().all(|name| values::text(name).is_empty()) {
            return Some(false);
        }
        let run = || {
            // sacctmgr has no option for another cluster, and needs none.
            let call = Call {
                program: "sacctmgr",
                args: Vec::new(),
                ..self.slurm.call("sacct").ok()?
            };
            let call = call.topic("qos flags").args([
                "--noheader",
                "--parsable2",
                "show",
                "qos",
                "format=Name,Flags",
            ]);
            self.slurm
                .run(&call)
                .ok()
                .filter(|reply| reply.succeeded())
                .map(|reply| reply.stdout.to_lowercase())
        };
        let mut rows = self
            .qos_flags
            .get_or_init(run)
            .as_ref()?
            .lines()
            .filter_map(|line| line.split_once('|'));
        let is_named = |name: &str| {
            names
                .iter()
                .any(|list| list.split(',').any(|own| own == name))
        };
        Some(rows.any(|(name, flags)| is_named(name) && flags.contains(flag)))
    }
}

/// Whether the same limits apply to a job in each of these partitions.
fn have_one_qos(partitions: &[&str]) -> bool {
    !partitions.is_empty()
        && partitions
            .iter()
            .all(|line| value(line, "QoS") == value(partitions[0], "QoS"))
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

/// The generic resources other than whole GPUs that a job asks for, since it may well wait for
/// those.
fn other_resources(job: &Job) -> Option<String> {
    let requests = details::requests(job);
    let others: Vec<&str> = requests
        .entries()
        .iter()
        .filter(|gres| gres.name != "gpu")
        .map(|gres| gres.text)
        .collect();
    (!others.is_empty()).then(|| format!("free resources, among them {}", others.join(" and ")))
}

/// Corrects the reason of jobs that seem to request too much time but have `--time-min`. The
/// backfill scheduler shortens such a job until it fits.
pub fn allow_for_shorter_runs(slurm: &Slurm, jobs: &mut [&mut Job]) {
    let depends_on_time = |job: &Job| match &job.reason {
        Reason::Limit(limit) if limit.never_clears() => {
            limit.measure == Measure::Time
                || matches!(
                    &limit.measure,
                    Measure::Minutes(_) | Measure::RunningMinutes(_)
                )
        }
        Reason::Unsatisfiable(Setting::Queue, _) => job.queue.contains(','),
        _ => false,
    };
    let lines = show::each(
        slurm,
        "job",
        "JobId=",
        &sorted(
            jobs.iter()
                .filter(|job| depends_on_time(job))
                .map(|job| job.handle),
        ),
    );
    let least = |line: &String| {
        Some((
            digits(value(line, "JobId")?)?,
            values::seconds(value(show::after_name(line), "TimeMin")?)?,
        ))
    };
    let least: HashMap<JobNumber, u64> = lines.iter().filter_map(least).collect();
    for job in jobs.iter_mut().filter(|job| depends_on_time(job)) {
        let Some(least) = least.get(&job.handle) else {
            continue;
        };
        job.reason = match &job.reason {
            Reason::Limit(limit)
                if limit.measure == Measure::Time
                    && limit.allowed.is_some_and(|most| *least > most) =>
            {
                continue;
            }
            Reason::Limit(limit) if limit.measure == Measure::Time && limit.allowed.is_some() => {
                Reason::Resources(Some(
                    "its turn, with a shorter time limit (--time-min)".into(),
                ))
            }
            reason => reason
                .clone()
                .unproven("it asks for too much time, but accepts less (--time-min)"),
        };
    }
}
