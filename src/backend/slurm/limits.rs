//! The limits of QOSs, accounts and partitions, and their use, from scontrol.

use super::{
    details::native,
    policy::records::{Records, name_of},
    reason, values,
};
use crate::model::{
    Job,
    reason::{Limit, LimitScope, Measure, Resource, Setting},
    units::digits,
};

/// The value of `key` in a line of `Key=value` words.
pub fn value<'a>(line: &'a str, key: &str) -> Option<&'a str> {
    line.split([' ', '{', '}'])
        .find_map(|word| word.strip_prefix(key)?.strip_prefix('='))
}

/// Fills in the owner and the numbers of a limit that Slurm has named. `partitions` has scontrol's
/// lines for the job's partitions.
pub fn fill(limit: &mut Limit, job: &Job, partitions: &[&str], policies: &Records) {
    if !matches!(limit.setting, Setting::Qos | Setting::Account) {
        of_partitions(limit, job, partitions);
        return;
    }
    let found = limits_by_place(limit, job, partitions, policies);
    let is_hit = |found: &&Limit| {
        Some(
            found
                .used
                .unwrap_or(0)
                .saturating_add(found.asked.unwrap_or(1)),
        ) > found.allowed
    };
    if let Some(found) = found.iter().find(is_hit).or(found.first()) {
        *limit = found.clone();
    }
}

/// A limit that is below the job's own request. Slurm names it only once nothing else holds the job
/// back.
pub fn exceeded_by_request(job: &Job, partitions: &[&str], policies: &Records) -> Option<Limit> {
    let mut kinds = vec![
        (Measure::Time, LimitScope::Job),
        (Measure::Minutes(Resource::Cpu), LimitScope::Job),
        (Measure::RunningMinutes(Resource::Cpu), LimitScope::Shared),
    ];
    for measure in [
        Measure::Cpus,
        Measure::Memory,
        Measure::Nodes,
        Measure::Gpus,
    ] {
        kinds.extend(
            [
                LimitScope::Job,
                LimitScope::User,
                LimitScope::Account,
                LimitScope::Shared,
            ]
            .map(|scope| (measure.clone(), scope)),
        );
    }
    kinds.into_iter().find_map(|(measure, scope)| {
        let mut found = Vec::new();
        for setting in [Setting::Qos, Setting::Account] {
            let limit = reason::limit_on(job, String::new(), setting, measure.clone(), scope);
            found.extend(limits_by_place(&limit, job, partitions, policies));
        }
        // One QOS or association may override another, so the request must exceed all of them.
        found
            .first()
            .filter(|_| found.iter().all(Limit::is_below_request))
            .cloned()
    })
}

/// The limit as each QOS or association of the job sets it, in Slurm's order of precedence.
fn limits_by_place(
    limit: &Limit,
    job: &Job,
    partitions: &[&str],
    policies: &Records,
) -> Vec<Limit> {
    let Some((key, resource)) = key(limit) else {
        return Vec::new();
    };
    let mut found = Vec::new();
    for (owner, text) in places(limit, job, partitions, policies) {
        let Some(field) = value(text, &key) else {
            continue;
        };
        for (figures, asked) in amounts(limit, job, field, resource) {
            if let Some((allowed, used)) = limit_and_use(limit, figures) {
                found.push(Limit {
                    owner: owner.clone(),
                    allowed: Some(allowed),
                    used,
                    asked,
                    ..limit.clone()
                });
            }
        }
    }
    found
}

/// The figures in a field that concern the job, each with what the job asks for of that kind.
fn amounts<'a>(
    limit: &Limit,
    job: &Job,
    field: &'a str,
    resource: Option<&str>,
) -> Vec<(&'a str, Option<u64>)> {
    let Some(resource) = resource else {
        return vec![(field, limit.asked)];
    };
    let request = values::Tres(native(job, "tres-alloc"));
    let asked = |name: &str| match &limit.measure {
        Measure::Minutes(_) | Measure::RunningMinutes(_) => {
            let amount = request.get(name)?;
            let amount = if name == "mem" {
                values::megabytes(amount)? >> 20
            } else {
                digits(amount)?
            };
            amount.checked_mul(job.time_limit.seconds()? / 60)
        }
        _ if name == resource && limit.asked.is_some() => limit.asked,
        _ => digits(request.get(name)?).filter(|_| limit.scope != LimitScope::Node),
    };
    // A limit on one model of GPU concerns only a job that asks for that model.
    let concerns_job = |name: &str| {
        name == resource
            || (name.split(':').next() == Some(resource) && request.get(name).is_some())
    };
    field
        .split(',')
        .filter_map(|entry| entry.split_once('='))
        .filter(|(name, _)| concerns_job(name))
        .map(|(name, figures)| (figures, asked(name)))
        .collect()
}

/// The QOSs or associations that may set the limit. Each has a label such as "QOS short", and its
/// text from `policies`.
fn places<'a>(
    limit: &Limit,
    job: &Job,
    partitions: &[&str],
    policies: &'a Records,
) -> Vec<(String, &'a str)> {
    let own = policies.association(&job.account, &job.user, |queue| job.may_use(queue));
    let mut places = Vec::new();
    match limit.setting {
        Setting::Qos => {
            let mut names: Vec<&str> = partitions
                .iter()
                .filter_map(|line| value(line, "QoS"))
                .filter(|qos| policies.qos_line(qos).is_some())
                .collect();
            if !names.is_empty() && policies.overrides_partition(&job.qos) {
                names.insert(0, &job.qos);
            } else {
                names.push(&job.qos);
            }
            for qos in names {
                let Some(line) = policies.qos_line(qos) else {
                    continue;
                };
                let part = match limit.scope {
                    LimitScope::User => own.and_then(|own| policies.of_user(qos, own)),
                    LimitScope::Account => policies.of_account(qos, &job.account),
                    _ => Some(line),
                };
                let part = part.or_else(|| Some(policies.settings(qos)?.limits.as_str()));
                places.extend(part.map(|part| (format!("QOS {qos}"), part)));
            }
        }
        Setting::Account => {
            if let Some(line) = own {
                places.push((
                    format!("account {} of user {}", job.account, job.user),
                    line,
                ));
            }
            for line in policies.accounts_from(&job.account) {
                let name = name_of(line, "Account").unwrap_or_default();
                places.push((format!("account {name}"), line));
            }
        }
        _ => {}
    }
    places
}

fn of_partitions(limit: &mut Limit, job: &Job, partitions: &[&str]) {
    // If one of the job's partitions has no such limit, the job is not limited.
    let figures = |key: &str, read: fn(&str) -> Option<u64>| {
        partitions
            .iter()
            .map(|line| read(value(line, key)?))
            .collect::<Option<Vec<u64>>>()
            .unwrap_or_default()
    };
    let figure = |key: &str, read: fn(&str) -> Option<u64>| figures(key, read).into_iter().max();
    let fewest_nodes = figures("MinNodes", digits).into_iter().min();
    let cpus_on_node = job.cpus.map(|cpus| job.per_node(cpus.into()));
    limit.allowed = match limit.measure {
        Measure::Time => figure("MaxTime", values::seconds),
        Measure::Nodes if fewest_nodes > limit.asked => {
            limit.scope = LimitScope::Minimum;
            fewest_nodes
        }
        Measure::Nodes => [figure("MaxNodes", digits), figure("TotalNodes", digits)]
            .into_iter()
            .flatten()
            .min(),
        Measure::Memory => figure("MaxMemPerNode", values::megabytes)
            .or_else(|| figure("MaxMemPerCPU", values::megabytes)?.checked_mul(cpus_on_node?)),
        _ => None,
    };
}

/// scontrol's name for a limit, and the resource within it if it is a list.
fn key(limit: &Limit) -> Option<(String, Option<&'static str>)> {
    let tres = |resource| match resource {
        Resource::Cpu => Some("cpu"),
        Resource::Memory => Some("mem"),
        Resource::Node => Some("node"),
        Resource::Gpu => Some("gres/gpu"),
        Resource::Billing => Some("billing"),
        Resource::Energy => Some("energy"),
        _ => None,
    };
    let (stem, resource) = match limit.measure {
        Measure::Jobs => ("Jobs", None),
        Measure::SubmittedJobs => ("SubmitJobs", None),
        Measure::Time => ("Wall", None),
        Measure::Cpus => ("TRES", Some("cpu")),
        Measure::Memory => ("TRES", Some("mem")),
        Measure::Nodes => ("TRES", Some("node")),
        Measure::Gpus => ("TRES", Some("gres/gpu")),
        Measure::Other(resource) => ("TRES", Some(tres(resource)?)),
        Measure::Minutes(resource) => ("TRESMins", Some(tres(resource)?)),
        Measure::RunningMinutes(resource) => ("TRESRunMins", Some(tres(resource)?)),
    };
    let key = match limit.scope {
        LimitScope::Job => format!("Max{stem}PJ"),
        LimitScope::Node => format!("Max{stem}PN"),
        LimitScope::Minimum => format!("Min{stem}PJ"),
        LimitScope::User if limit.setting == Setting::Account => format!("Max{stem}"),
        LimitScope::User => format!("Max{stem}PU"),
        LimitScope::Account => format!("Max{stem}PA"),
        LimitScope::Shared | LimitScope::Budget => format!("Grp{stem}"),
    };
    Some((key, resource))
}

/// The limit and its use in `4(3)` or `4`. `N` is no limit.
fn limit_and_use(limit: &Limit, figures: &str) -> Option<(u64, Option<u64>)> {
    let amount = |text: &str| match limit.measure {
        Measure::Memory => crate::model::units::size_in(text, Some(1 << 20)),
        Measure::Time => text
            .parse::<f64>()
            .ok()
            .map(|minutes| (minutes * 60.0) as u64),
        _ => digits(text),
    };
    let mut figures = figures.split(['(', ')']);
    Some((amount(figures.next()?)?, figures.next().and_then(amount)))
}
