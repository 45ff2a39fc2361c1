//! Whether a pending job can ever start: Slurm's reason, held against its partitions, nodes and limits.
//!
//! Slurm gives one reason, for one partition, and stops at the first obstacle that it meets. So a job that "waits for
//! a dependency" may fit no node, and one that "exceeds the time limit" may start in another partition.

use std::{collections::HashMap, sync::OnceLock};

use super::{
    Slurm, cluster, config,
    describe::{self, native},
    explain::owners,
    gres,
    limits::{self, value},
    reason, show, trial, values,
};
use crate::{
    error::{Kind, Result, unless_hidden},
    model::{
        Finding, Job, State, capacity,
        cluster::{Node, NodeState},
        finding::{Limit, Measure, Reach, Setting},
        hosts,
        units::digits,
    },
    parallel::both,
    process::Call,
    scheduler::sorted,
};

const UNLESS: &str = "and starts only if the site has made an exception for it";

/// What one partition can do for a job.
#[derive(Clone, PartialEq)]
enum Prospect {
    Open,
    /// It has a rule that cannot be checked from here.
    Unsure,
    /// Someone must open it, or return its nodes to service.
    Blocked(Finding),
    Never(Finding),
}

struct Judge<'a> {
    slurm: &'a Slurm,
    /// scontrol's lines. Each of these is empty where the site hides it.
    partitions: Vec<String>,
    nodes: Vec<Node>,
    policies: String,
    qos_flags: OnceLock<Option<String>>,
}

/// Sharpens the finding of each pending job that has been described.
pub fn judge(slurm: &Slurm, jobs: &mut [Job]) -> Result<()> {
    let is_open_case = |job: &&mut Job| {
        job.state == State::Pending && (matches!(job.finding, Finding::Limit(_)) || !job.finding.is_hopeless())
    };
    let mut jobs: Vec<&mut Job> = jobs.iter_mut().filter(is_open_case).collect();
    if jobs.is_empty() {
        return Ok(());
    }
    let users = format!("users={}", owners(jobs.iter().map(|job| &**job)));
    let policies =
        slurm.call("scontrol")?.topic("policies").args(["--oneliner", "show", "assoc_mgr", "flags=qos,assoc", &users]);
    let (policies, (nodes, partitions)) = both(|| slurm.reach(&policies), || cluster::nodes_and_partitions(slurm));
    let are_partitions_hidden = partitions.as_ref().is_err_and(|error| error.kind == Kind::Hidden);
    // Where these cannot be read, Slurm's own reason has to do.
    let judge = Judge {
        slurm,
        partitions: unless_hidden(partitions).unwrap_or_default().unwrap_or_default(),
        nodes: unless_hidden(nodes).unwrap_or_default().unwrap_or_default(),
        policies: policies.map(|reply| reply.stdout.clone()).unwrap_or_default(),
        qos_flags: OnceLock::new(),
    };
    for job in &mut jobs {
        job.finding = judge.finding(job);
    }
    allow_for_shorter_runs(slurm, &mut jobs);
    if judge.nodes.is_empty() {
        trial::doubt_those_without_nodes(slurm, &mut jobs);
    }
    if are_partitions_hidden {
        // Slurm does not look at the partition of a job that is not yet due, and `sbatch --test-only` does not either.
        for job in jobs.iter_mut().filter(|job| matches!(job.finding, Finding::Dependency(_) | Finding::BeginTime(_))) {
            job.details_mut().is_queue_hidden = true;
        }
    }
    Ok(())
}

impl Judge<'_> {
    fn finding(&self, job: &Job) -> Finding {
        let line_of =
            |name| self.partitions.iter().map(String::as_str).find(|line| value(line, "PartitionName") == Some(name));
        let lines: Vec<&str> = job.queue.split(',').map(line_of).collect::<Option<_>>().unwrap_or_default();
        let stated = self.with_numbers(job, &lines);
        if stated.is_hopeless() {
            return stated;
        }
        let prospects: Vec<Prospect> = lines.iter().map(|line| self.prospect(job, line)).collect();
        let never = |prospect: &Prospect| matches!(prospect, Prospect::Never(_));
        if let (Some(Prospect::Never(finding)), true) = (prospects.first(), prospects.iter().all(never)) {
            let is_time_limit = |prospect: &Prospect| match prospect {
                Prospect::Never(Finding::Limit(limit)) => limit.measure == Measure::Time,
                _ => false,
            };
            let several = || Finding::Misfit(Setting::Queue, format!("none of the queues {} can take it", job.queue));
            let finding = if prospects.len() == 1 { finding.clone() } else { several() };
            // A time limit that an admin has set is exempt, and nothing shows who set it.
            if prospects.iter().any(is_time_limit) && native(job, "Reason") != "PartitionTimeLimit" {
                return finding.unproven(format!("it asks for more time than queue {} allows, {UNLESS}", job.queue));
            }
            return finding;
        }
        if let Some(limit) = self.limit_below_request(job, &lines) {
            // An admin can exempt a job's time. A QOS can scale an account's limits, and a partition's QOS can lift any.
            let counts_time = matches!(limit.measure, Measure::Time | Measure::Other(_));
            let is_proven = !counts_time && limit.setting == Setting::Qos && have_one_qos(&lines);
            let what = if counts_time { "more time" } else { "more" };
            let doubt = format!("it asks for {what} than {} allows, {UNLESS}", limit.owner);
            let finding = Finding::Limit(Box::new(limit));
            return if is_proven { finding } else { finding.unproven(doubt) };
        }
        let is_open = |prospect: &Prospect| matches!(prospect, Prospect::Open | Prospect::Unsure);
        if !prospects.iter().any(is_open)
            && let Some(Prospect::Blocked(finding)) = prospects.iter().find(|prospect| !never(prospect))
        {
            return if stated.cause() == finding.cause() { stated } else { finding.clone() };
        }
        let open = job.queue.split(',').zip(&prospects).filter(|(_, prospect)| **prospect == Prospect::Open);
        let open: Vec<&str> = open.map(|(name, _)| name).collect();
        match stated {
            // One of its partitions cannot take the job, and another can.
            Finding::Unproven(..) | Finding::Resources(None) if !open.is_empty() && !prospects.iter().all(is_open) => {
                Finding::Resources(Some(format!(
                    "its turn in queue {}; its other queues cannot take it",
                    open.join(",")
                )))
            }
            // Slurm also says this when someone else's reservation holds the nodes.
            Finding::OwnReservation if !native(job, "JobID").is_empty() && native(job, "Reservation").is_empty() => {
                Finding::Resources(Some("nodes that a reservation holds".into()))
            }
            Finding::Resources(None) if native(job, "OverSubscribe") == "NO" => {
                Finding::Resources(Some("whole nodes that no other job uses".into()))
            }
            Finding::Resources(None) => Finding::Resources(other_resources(job)),
            stated => stated,
        }
    }

    /// Slurm's own reason, as far as the numbers behind it bear it out.
    fn with_numbers(&self, job: &Job, partitions: &[&str]) -> Finding {
        let (stated, is_doubted) = match &job.finding {
            Finding::Unproven(stated, _) => (&**stated, true),
            stated => (stated, false),
        };
        let mut limit = match stated {
            Finding::Limit(limit) => limit.clone(),
            Finding::Misfit(Setting::Account, _) if self.enforces("associations") => return stated.clone(),
            _ => return job.finding.clone(),
        };
        limits::fill(&mut limit, job, partitions, &self.policies);
        let fits_numbers = limit.asked.zip(limit.allowed).map(|(asked, allowed)| match limit.reach {
            Reach::Minimum => asked < allowed,
            _ => asked > allowed,
        });
        let is_proven = fits_numbers == Some(true)
            && !job.qos.contains(',')
            && (limit.setting == Setting::Queue || have_one_qos(partitions));
        match Finding::Limit(limit) {
            finding if !finding.is_hopeless() || is_proven => finding,
            _ if is_doubted => job.finding.clone(),
            finding if job.queue.contains(',') => finding.unproven("not all of its queues can take it"),
            finding if fits_numbers == Some(false) => {
                finding.unproven(format!("Slurm says {}, but its request is within that limit", native(job, "Reason")))
            }
            finding => finding,
        }
    }

    fn enforces(&self, rule: &str) -> bool {
        config::has(self.slurm, "AccountingStorageEnforce", rule) == Some(true)
    }

    fn limit_below_request(&self, job: &Job, partitions: &[&str]) -> Option<Limit> {
        limits::below_request(job, partitions, &self.policies)
            .filter(|_| !job.qos.contains(',') && self.enforces("limits"))
    }

    fn prospect(&self, job: &Job, line: &str) -> Prospect {
        let field = |key| value(line, key).unwrap_or_default();
        let (name, place) = (field("PartitionName"), format!("queue {}", field("PartitionName")));
        if let Some(prospect) = self.over_partition_limit(job, line) {
            return prospect;
        }
        let is_listed = |key, word: &str| field(key).split(',').any(|own| own.eq_ignore_ascii_case(word));
        let admits = |key, word: &str| matches!(field(key), "" | "ALL") || is_listed(key, word);
        if !job.qos.is_empty() && job.qos.split(',').all(|qos| is_listed("DenyQos", qos) || !admits("AllowQos", qos)) {
            return Prospect::Never(Finding::Misfit(Setting::Queue, format!("{place} does not admit QOS {}", job.qos)));
        }
        // Slurm may leave out nodes that are switched off, and a partition of dynamic nodes may have none yet.
        let nodes: Vec<&Node> = self.nodes.iter().filter(|node| node.is_in(name)).collect();
        let has_all_nodes = !nodes.is_empty() && digits(field("TotalNodes")) == Some(nodes.len());
        if has_all_nodes && let Some(lack) = shortfall(job, &nodes, &place) {
            return Prospect::Never(Finding::Misfit(Setting::Queue, lack));
        }
        if matches!(field("State"), "DOWN" | "INACTIVE") {
            return Prospect::Blocked(Finding::QueueClosed);
        }
        let (out, working): (Vec<&Node>, Vec<&Node>) = nodes.iter().partition(|node| waits_for_an_admin(node));
        if has_all_nodes && !out.is_empty() && shortfall(job, &working, &place).is_some() {
            let required = hosts::expand(&job.details().required_nodes).unwrap_or_default();
            let names = out.iter().map(|node| node.name.as_str());
            let named: Vec<&str> = names.clone().filter(|name| required.iter().any(|other| other == name)).collect();
            return Prospect::Blocked(Finding::NodesUnavailable(if named.is_empty() {
                hosts::fold(names)
            } else {
                hosts::fold(named)
            }));
        }
        let has_other_rule = !admits("AllowAccounts", &job.account)
            || !admits("AllowGroups", "ALL")
            || is_listed("DenyAccounts", &job.account)
            || [field("ReqResv"), field("RootOnly")].contains(&"YES");
        if has_other_rule { Prospect::Unsure } else { Prospect::Open }
    }

    /// The partition's own limits on time and nodes, which a QOS can lift.
    fn over_partition_limit(&self, job: &Job, line: &str) -> Option<Prospect> {
        // Slurm has checked these before it lets a job compete, and it knows of an admin's exceptions too.
        if matches!(job.finding, Finding::Priority | Finding::Resources(_)) && !job.queue.contains(',') {
            return None;
        }
        let owner = format!("queue {}", value(line, "PartitionName")?);
        [(Measure::Time, "partitiontimelimit"), (Measure::Nodes, "partitionmaxnodes")].into_iter().find_map(
            |(measure, flag)| {
                let Finding::Limit(mut limit) =
                    reason::limited(job, owner.clone(), Setting::Queue, measure, Reach::Job)
                else {
                    return None;
                };
                limits::fill(&mut limit, job, &[line], "");
                if limit.reach != Reach::Job || !limit.is_below_request() || limit.allowed == Some(0) {
                    return None;
                }
                match self.qos_has_flag(&[&job.qos, value(line, "QoS").unwrap_or_default()], flag) {
                    Some(true) => None,
                    Some(false) => Some(Prospect::Never(Finding::Limit(limit))),
                    None => Some(Prospect::Unsure),
                }
            },
        )
    }

    /// Whether one of these QOSs has the flag, if accounting answers.
    fn qos_has_flag(&self, names: &[&str], flag: &str) -> Option<bool> {
        if names.iter().all(|name| values::text(name).is_empty()) {
            return Some(false);
        }
        let ask = || {
            // sacctmgr has no option for another cluster, and needs none.
            let call = Call { program: "sacctmgr", args: Vec::new(), ..self.slurm.call("sacct").ok()? };
            let call = call.topic("qos flags").args(["--noheader", "--parsable2", "show", "qos", "format=Name,Flags"]);
            self.slurm.reach(&call).ok().filter(|reply| reply.succeeded()).map(|reply| reply.stdout.to_lowercase())
        };
        let mut rows = self.qos_flags.get_or_init(ask).as_ref()?.lines().filter_map(|line| line.split_once('|'));
        let is_named = |name: &str| names.iter().any(|list| list.split(',').any(|own| own == name));
        Some(rows.any(|(name, flags)| is_named(name) && flags.contains(flag)))
    }
}

/// Whether the same limits apply to a job in each of these partitions.
fn have_one_qos(partitions: &[&str]) -> bool {
    !partitions.is_empty() && partitions.iter().all(|line| value(line, "QoS") == value(partitions[0], "QoS"))
}

/// A node that is in maintenance, reboots or is being switched off comes back by itself.
fn waits_for_an_admin(node: &Node) -> bool {
    let is_passing = ["REBOOT", "POWERING", "%", "^"].iter().any(|flag| node.native_state.contains(flag));
    node.state.is_out_of_service() && node.state != NodeState::Maintenance && !is_passing
}

/// What these nodes lack for the job, with the nodes and the model of GPU that it names.
fn shortfall(job: &Job, nodes: &[&Node], place: &str) -> Option<String> {
    let required = hosts::expand(&job.details().required_nodes).unwrap_or_default();
    // From 23.02 on, a job that names more nodes than it asks for takes any of them.
    let missing: Vec<&String> = required.iter().filter(|name| nodes.iter().all(|node| node.name != **name)).collect();
    if !missing.is_empty()
        && Some(required.len() - missing.len()) < job.node_count.map(|count| required.len().min(count as usize))
    {
        return Some(format!("{} is not in {place}", missing[0]));
    }
    let model = &job.details().gpu_model;
    let with_model: Vec<&Node> = nodes.iter().copied().filter(|node| node.has_gpus_for(job)).collect();
    if with_model.is_empty() && !model.is_empty() {
        return Some(format!("{place} has no {model} GPUs"));
    }
    let on_each = gres::count(describe::requests(job).per_node, "gpu");
    let most = with_model.iter().map(|node| node.gpus.unwrap_or(u32::MAX)).max().unwrap_or(0);
    capacity::shortfall(job, &with_model, place)
        .or_else(|| (on_each > most).then(|| format!("no node of {place} has {on_each} GPUs; the most is {most}")))
}

/// The generic resources other than whole GPUs that a job asks for, since it may well wait for those.
fn other_resources(job: &Job) -> Option<String> {
    let requests = describe::requests(job);
    let others: Vec<&str> = requests.entries().iter().filter(|gres| gres.name != "gpu").map(|gres| gres.text).collect();
    (!others.is_empty()).then(|| format!("free resources, among them {}", others.join(" and ")))
}

/// With `--time-min`, the backfill scheduler shortens a job until it fits, whatever the reason says.
pub fn allow_for_shorter_runs(slurm: &Slurm, jobs: &mut [&mut Job]) {
    let depends_on_time = |job: &Job| match &job.finding {
        Finding::Limit(limit) if limit.never_clears() => {
            limit.measure == Measure::Time
                || matches!(&limit.measure, Measure::Other(words) if words.ends_with("minutes"))
        }
        Finding::Misfit(Setting::Queue, _) => job.queue.contains(','),
        _ => false,
    };
    let lines = show::each(
        slurm,
        "job",
        "JobId=",
        &sorted(jobs.iter().filter(|job| depends_on_time(job)).map(|job| job.handle)),
    );
    let least = |line: &String| {
        Some((digits(value(line, "JobId")?)?, values::seconds(value(show::after_name(line), "TimeMin")?)?))
    };
    let least: HashMap<u32, u64> = lines.iter().filter_map(least).collect();
    for job in jobs.iter_mut().filter(|job| depends_on_time(job)) {
        let Some(least) = least.get(&job.handle) else { continue };
        job.finding = match &job.finding {
            Finding::Limit(limit)
                if limit.measure == Measure::Time && limit.allowed.is_some_and(|most| *least > most) =>
            {
                continue;
            }
            Finding::Limit(limit) if limit.measure == Measure::Time && limit.allowed.is_some() => {
                Finding::Resources(Some("its turn, with a shorter time limit (--time-min)".into()))
            }
            finding => finding.clone().unproven("it asks for too much time, but accepts less (--time-min)"),
        };
    }
}
