//! Translates Slurm's pending reasons and dependency lists to `Reason`.

use super::values;
use crate::model::{
    Job, Reason, State,
    reason::{Condition, Dependency, Holder, Limit, LimitScope, Measure, Resource, Setting},
};

/// Sets the reason of a pending job. Some reasons also change its state to held or error.
pub fn apply(job: &mut Job, native_reason: &str, dependency: &str, throttle: Option<u32>) {
    let reason = reason(job, native_reason, dependency, throttle);
    (job.state, job.reason, job.hold) = match (job.state, reason) {
        (State::Error, _) => (
            State::Error,
            Reason::Unknown("requeued in the special exit state".into()),
            Some(Holder::Someone),
        ),
        (_, reason @ Reason::LaunchFailed(_)) => (State::Error, reason, Some(Holder::Someone)),
        (_, Reason::Held(holder)) => (State::Held, Reason::Held(holder), Some(holder)),
        (State::Held, reason @ Reason::Unsatisfiable(..)) => {
            (State::Held, reason, Some(Holder::Someone))
        }
        (State::Held, _) => (
            State::Held,
            Reason::Held(Holder::Someone),
            Some(Holder::Someone),
        ),
        (state, reason) => (state, mark_if_unproven(job, reason), None),
    };
}

/// Marks a reason as unproven if it may hold for only one of the job's partitions. Slurm tries each
/// partition and reports the reason of the last. A reason for which Slurm held the job (priority 0)
/// stays proven.
fn mark_if_unproven(job: &Job, reason: Reason) -> Reason {
    let depends_on_partition = match &reason {
        Reason::Dependency(_) => false,
        Reason::QueueClosed | Reason::NodesUnavailable(_) => true,
        reason => reason.is_hopeless(),
    };
    if depends_on_partition && job.queue.contains(',') && job.priority != Some(0.0) {
        return reason.unproven("not all of its queues can take it");
    }
    // From 24.11 on a job can name several QOSs, and the same holds for those.
    if depends_on_partition
        && reason.is_hopeless()
        && job.qos.contains(',')
        && job.priority != Some(0.0)
    {
        return reason.unproven("not all of its QOSs allow it");
    }
    reason
}

pub fn holder(native_reason: &str) -> Option<Holder> {
    match native_reason {
        "JobHeldUser" => Some(Holder::Owner),
        "JobHeldAdmin" => Some(Holder::Admin),
        "job requeued in held state" => Some(Holder::Someone),
        _ => None,
    }
}

fn reason(job: &Job, native_reason: &str, dependency: &str, throttle: Option<u32>) -> Reason {
    if let Some(holder) = holder(native_reason) {
        return Reason::Held(holder);
    }
    let unsatisfiable = |setting, why: &str| Reason::Unsatisfiable(setting, why.into());
    let resource = |what: &str| Reason::Resources(Some(what.into()));
    let of_queue = |measure, scope| {
        let owner = format!("queue {}", job.queue);
        let limit = limit_on(job, owner, Setting::Queue, measure, scope);
        Reason::Limit(Box::new(limit))
    };
    // Newer versions and some plugins add free text after the name.
    let name = native_reason
        .split([',', ':'])
        .next()
        .unwrap_or_default()
        .to_ascii_lowercase();
    match name.as_str() {
        "" | "none" | "scheddefer" => {
            Reason::AboutToStart("the scheduler has not looked at it yet")
        }
        "prolog" => Reason::AboutToStart("the site's start-up script is running"),
        "cleaning" => Reason::AboutToStart("its last run is being cleaned up"),
        "fedjoblock" => {
            Reason::AboutToStart("the federation's clusters are agreeing on where it runs")
        }
        "burstbufferstagein" => Reason::AboutToStart("its files are being staged in"),
        "priority" => Reason::Priority,
        "resources" => Reason::Resources(None),
        "licenses" => resource("a licence"),
        "mpiportsbusy" => resource("MPI ports"),
        "maxpoweredupnodes" | "powernotavail" | "powerreserved" => resource("power"),
        "nvidiaimexchannels" => resource("an IMEX channel"),
        "burstbufferresources" => resource("burst buffer space"),
        "dependency" => Reason::Dependency(dependencies(dependency, false)),
        "dependencyneversatisfied" => Reason::Dependency(dependencies(dependency, true)),
        "begintime" => Reason::BeginTime(job.expected_at),
        "jobarraytasklimit" => Reason::Throttle(throttle),
        "reservation" => Reason::OwnReservation,
        "jobholdmaxrequeue" => Reason::LaunchFailed("it was requeued too often".into()),
        "burstbufferoperation" => Reason::LaunchFailed("a burst buffer operation failed".into()),
        "badconstraints" => unsatisfiable(
            Setting::Other,
            "no node has the features and sizes it asks for",
        ),
        // These are matched against values that nodes may change at any time.
        "constraints" => Reason::Unknown("no node meets its --extra constraints now".into()),
        // A site without accounting says this of any job for a while.
        "invalidaccount" => unsatisfiable(
            Setting::Account,
            &format!("account {} is not valid for it", job.account),
        )
        .unproven("Slurm has not found its account"),
        "accountnotallowed" => unsatisfiable(
            Setting::Queue,
            &format!("queue {} does not admit account {}", job.queue, job.account),
        ),
        "invalidqos" => unsatisfiable(
            Setting::Qos,
            &format!("QOS {} is not valid for it", job.qos),
        ),
        "qosnotallowed" => unsatisfiable(
            Setting::Qos,
            &format!("queue {} does not admit QOS {}", job.queue, job.qos),
        ),
        "reservationdeleted" | "reservationinvalid" => {
            unsatisfiable(Setting::Other, "its reservation is gone or not valid")
        }
        // Slurm says this of a new job for many reasons, some of which pass.
        "partitionconfig" => Reason::Unknown(native_reason.into())
            .unproven(format!("it does not fit queue {} now", job.queue)),
        "maxmemperlimit" => of_queue(Measure::Memory, LimitScope::Node),
        "partitiontimelimit" => of_queue(Measure::Time, LimitScope::Job),
        "partitionnodelimit" => of_queue(Measure::Nodes, LimitScope::Job).unproven(format!(
            "queue {} does not allow that number of nodes, or has too few in service",
            job.queue
        )),
        "partitiondown" | "partitioninactive" => Reason::QueueClosed,
        "nodedown" | "frontenddown" => Reason::NodesUnavailable(String::new()),
        "reqnodenotavail" if native_reason.contains("Reserved for maintenance") => {
            Reason::Reserved { maintenance: true }
        }
        // 24.11 says this of a drained node too.
        "reqnodenotavail" if native_reason.contains("reserved for other job") => {
            resource("nodes that are busy, reserved or down")
        }
        "reqnodenotavail" => Reason::NodesUnavailable(
            native_reason
                .split_once("UnavailableNodes:")
                .map_or("", |(_, nodes)| nodes)
                .into(),
        ),
        // Also said of nodes that are merely kept for jobs of a partition with higher priority.
        _ if name.starts_with("nodes required for job are down") => {
            resource("nodes that are busy, reserved or down")
        }
        _ if name.ends_with("requeued held") => {
            Reason::LaunchFailed(native_reason.replace(" requeued held", ""))
        }
        _ if name.starts_with("uid ") => unsatisfiable(
            Setting::Queue,
            &format!("its owner may not use queue {}", job.queue),
        ),
        _ if name.starts_with("job's qos not permitted") => {
            unsatisfiable(Setting::Qos, native_reason)
        }
        _ if name.starts_with("job's account not permitted") => {
            unsatisfiable(Setting::Queue, native_reason)
        }
        _ if name.starts_with("reservation ") && name.contains("deleted") => {
            unsatisfiable(Setting::Other, native_reason)
        }
        _ => policy(job, &name).unwrap_or_else(|| Reason::Unknown(native_reason.into())),
    }
}

/// A limit with the job's request, and without the figures that the site has set.
pub fn limit_on(
    job: &Job,
    owner: String,
    setting: Setting,
    measure: Measure,
    scope: LimitScope,
) -> Limit {
    let per_node = |total: u64| {
        if scope == LimitScope::Node {
            total / u64::from(job.node_count.unwrap_or(1).max(1))
        } else {
            total
        }
    };
    let asked = match measure {
        Measure::Time if scope == LimitScope::Job => job.time_limit.seconds(),
        Measure::Cpus => job.cpus.map(u64::from).map(per_node),
        Measure::Gpus => job.gpus.map(u64::from).map(per_node),
        Measure::Memory => job.memory_bytes.map(per_node),
        Measure::Nodes => job.node_count.map(u64::from),
        _ => None,
    };
    Limit {
        asked,
        ..Limit::new(owner, setting, measure, scope)
    }
}

/// Parses the name of an account or QOS limit. There are about 200 names with irregular spelling,
/// so we read their parts. For example, `QOSMaxCpuPerUserLimit` has the family "qos", the resource
/// "cpu" and the scope "peruser".
fn policy(job: &Job, name: &str) -> Option<Reason> {
    let family = [
        "association",
        "accountingpolicy",
        "assoc",
        "qos",
        "max",
        "job is at or exceeds",
    ];
    let (family, rest) = family
        .into_iter()
        .find_map(|family| Some((family, name.strip_prefix(family)?)))?;
    let has = |part| rest.contains(part);
    let scope = if rest.starts_with("min") {
        LimitScope::Minimum
    } else if has("perjob") || rest == "timelimit" {
        LimitScope::Job
    } else if has("pernode") {
        LimitScope::Node
    } else if has("peruser") || (family == "assoc" && rest.starts_with("max")) {
        LimitScope::User
    } else if has("peraccount") {
        LimitScope::Account
    } else if has("wall") || (has("minutes") && !has("runminutes")) || rest == "usagethreshold" {
        LimitScope::Budget
    } else {
        LimitScope::Shared
    };
    let counted = rest
        .trim_start_matches("grp")
        .trim_start_matches("max")
        .trim_start_matches("min");
    let kinds = [
        ("cpu", Measure::Cpus, Resource::Cpu),
        ("mem", Measure::Memory, Resource::Memory),
        ("node", Measure::Nodes, Resource::Node),
        ("gres", Measure::Gpus, Resource::Gpu),
        ("submitjob", Measure::SubmittedJobs, Resource::Unnamed),
        ("job", Measure::Jobs, Resource::Unnamed),
        ("wall", Measure::Time, Resource::Unnamed),
        ("time", Measure::Time, Resource::Unnamed),
    ];
    let others = [
        ("billing", Resource::Billing),
        ("license", Resource::Licence),
        ("energy", Resource::Energy),
        ("bb", Resource::BurstBuffer),
        ("", Resource::Unnamed),
    ];
    let others = others.map(|(start, resource)| (start, Measure::Other(resource), resource));
    let measure = match kinds
        .into_iter()
        .chain(others)
        .find(|(start, ..)| counted.starts_with(start))?
    {
        (_, _, resource) if has("runmin") => Measure::RunningMinutes(resource),
        (_, _, resource) if has("minutes") => Measure::Minutes(resource),
        (_, Measure::Gpus, _) if job.gpus == Some(0) => Measure::Other(Resource::Generic),
        (_, measure, _) => measure,
    };
    let (owner, setting) = match family {
        "qos" | "max" => (format!("QOS {}", job.qos), Setting::Qos),
        _ => (format!("account {}", job.account), Setting::Account),
    };
    let limit = limit_on(job, owner, setting, measure, scope);
    Some(Reason::Limit(Box::new(limit)))
}

/// Reads `afterok:5(failed),afterany:7_*(unfulfilled)`. With `?` between them, any one will do.
pub fn dependencies(field: &str, never: bool) -> Vec<Dependency> {
    let mut all = Vec::new();
    let alternative = field.contains('?');
    for term in values::text(field)
        .split([',', '?'])
        .filter(|term| !term.is_empty())
    {
        let (term, status) = term.split_once('(').unwrap_or((term, ""));
        let hopeless = status.starts_with("failed") && (never || !alternative);
        let mut words = term.split(':');
        let condition = match words.next() {
            Some("after") => Condition::Start,
            Some("afterok") => Condition::Succeed,
            Some("afternotok") => Condition::Fail,
            Some("aftercorr") => Condition::SameTask,
            Some("singleton") => Condition::Singleton,
            _ => Condition::End,
        };
        // What follows a plus is a delay.
        let ids: Vec<_> = words
            .map(|word| values::id(word.split('+').next().unwrap_or(word)))
            .collect();
        let ids = if ids.is_empty() { vec![None] } else { ids };
        all.extend(ids.into_iter().map(|id| Dependency {
            hopeless,
            alternative,
            ..Dependency::on(id, condition)
        }));
    }
    if never && all.is_empty() {
        all.push(Dependency {
            hopeless: true,
            ..Dependency::on(None, Condition::Succeed)
        });
    } else if never && all.iter().all(|dependency| !dependency.hopeless) {
        for dependency in &mut all {
            dependency.hopeless = true;
        }
    }
    all
}
