//! Checks whether a pending job can ever start, by comparing its request with its partitions, nodes
//! and limits.
//!
//! Slurm gives one reason, for one partition, and stops at the first obstacle that it meets. So a
//! job that "waits for a dependency" may fit no node, and one that "exceeds the time limit" may
//! start in another partition.

mod eligibility;
mod time_min;

use itertools::Itertools;

use self::eligibility::Eligibility;
pub use self::time_min::allow_for_shorter_runs;
use super::{
    Slurm, config, details, details::native, explain::owners, inventory, limits, limits::value,
    policy::records::Records, test_only,
};
use crate::{
    error::{ErrorKind, Result},
    model::{
        Job, Reason, State,
        cluster::Node,
        reason::{Limit, LimitScope, Measure, Setting},
    },
    parallel::both,
};

const UNLESS: &str = "and starts only if the site has made an exception for it";

struct ClusterState<'a> {
    slurm: &'a Slurm,
    /// scontrol's lines. Each of these is empty where the site hides it.
    partitions: Vec<String>,
    nodes: Vec<Node>,
    policies: Records<'a>,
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
    let users = owners(jobs.iter().map(|job| &**job));
    let (policies, (nodes, partitions)) = both(
        || Records::read(slurm, &users),
        || inventory::nodes_and_partitions(slurm),
    );
    let are_partitions_hidden = partitions
        .as_ref()
        .is_err_and(|error| error.kind == ErrorKind::Hidden);
    // If these cannot be read, Slurm's own reason is kept.
    let cluster = ClusterState {
        slurm,
        partitions: partitions.unwrap_or_default(),
        nodes: nodes.unwrap_or_default(),
        policies: policies.unwrap_or_else(|_| Records::empty(slurm)),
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
        let open: Vec<&str> = job
            .queue
            .split(',')
            .zip(&eligibilities)
            .filter(|(_, eligibility)| **eligibility == Eligibility::Open)
            .map(|(name, _)| name)
            .collect();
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
            Reason::Unsatisfiable(Setting::Account, _)
                if config::enforces(self.slurm, "associations") =>
            {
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

    fn limit_below_request(&self, job: &Job, partitions: &[&str]) -> Option<Limit> {
        limits::exceeded_by_request(job, partitions, &self.policies)
            .filter(|_| !job.qos.contains(',') && config::enforces(self.slurm, "limits"))
    }
}

/// Whether the same limits apply to a job in each of these partitions.
fn have_one_qos(partitions: &[&str]) -> bool {
    !partitions.is_empty() && partitions.iter().map(|line| value(line, "QoS")).all_equal()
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
