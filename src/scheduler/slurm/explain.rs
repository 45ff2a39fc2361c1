//! The numbers behind a waiting job's reason: limits and their use from scontrol, and priority factors from sprio.

use super::{Slurm, values};
use crate::{
    error::Result,
    model::{
        Finding, Job,
        finding::{Holder, Limit, Measure, Reach, Setting},
        units::digits,
    },
    parallel::both,
    scheduler::comma_list,
};

/// The weighted parts of a priority, and their letters in sprio's format.
const FACTORS: [(&str, char); 8] = [
    ("age", 'A'),
    ("fair share", 'F'),
    ("size", 'J'),
    ("queue", 'P'),
    ("QOS", 'Q'),
    ("account", 'B'),
    ("site", 'S'),
    ("nice", 'N'),
];

pub fn explain(slurm: &Slurm, jobs: &mut [Job]) -> Result<()> {
    let users = |test: fn(&Finding) -> bool| {
        let mut users: Vec<&str> = jobs.iter().filter(|job| test(&job.finding)).map(|job| job.user.as_str()).collect();
        users.sort_unstable();
        users.dedup();
        comma_list(users)
    };
    let in_line = users(|finding| matches!(finding, Finding::Priority | Finding::Resources(_)));
    let limited = users(|finding| matches!(finding, Finding::Limit(_)));
    // A site may hide any of these or lack the plugin, and then the finding goes without its numbers.
    let ask = |program, topic, args: &[&str], users: &str| -> Result<String> {
        if users.is_empty() || slurm.host.find(program).is_none() {
            return Ok(String::new());
        }
        Ok(slurm.reach(&slurm.call(program)?.topic(topic).args(args))?.stdout.clone())
    };
    let format: String = FACTORS.iter().map(|(_, letter)| format!("|%{letter}")).collect();
    let (priorities, (partitions, policies)) = both(
        || {
            ask(
                "sprio",
                "factors",
                &["--noheader", &format!("--format=%i{format}"), &format!("--user={in_line}")],
                &in_line,
            )
        },
        || {
            let policies = ["--oneliner", "show", "assoc_mgr", "flags=qos,assoc", &format!("users={limited}")];
            both(
                || ask("scontrol", "partition limits", &["--oneliner", "--all", "show", "partition"], &limited),
                || ask("scontrol", "policies", &policies, &limited),
            )
        },
    );
    let (priorities, partitions, policies) = (priorities?, partitions?, policies?);
    let factors: std::collections::HashMap<u32, _> = priorities.lines().filter_map(factors).collect();
    for job in jobs.iter_mut() {
        if job.native_state == "S" && slurm.host.user() != Ok("root") {
            job.details_mut().suspended_by = Some(Holder::Admin);
        }
        if let Some(factors) = factors.get(&job.handle) {
            job.details_mut().priority_factors.clone_from(factors);
        }
        if let Finding::Limit(limit) = &job.finding {
            let mut limit = limit.clone();
            fill(&mut limit, job, &partitions, &policies);
            job.finding = Finding::Limit(limit);
        }
    }
    Ok(())
}

fn factors(line: &str) -> Option<(u32, Vec<(&'static str, i64)>)> {
    let mut fields = line.split('|').map(str::trim);
    let handle = digits(fields.next()?)?;
    let points =
        FACTORS.iter().zip(fields).filter_map(|((name, _), points)| Some((*name, points.parse::<i64>().ok()?)));
    let signed =
        |(name, points): (&'static str, i64)| (name, if name == "nice" { points.saturating_neg() } else { points });
    Some((handle, points.filter(|(_, points)| *points != 0).map(signed).collect()))
}

/// The value of `key` in a line of `Key=value` words.
fn value<'a>(line: &'a str, key: &str) -> Option<&'a str> {
    line.split([' ', '{', '}']).find_map(|word| word.strip_prefix(key)?.strip_prefix('='))
}

/// The name in `physics(3)`.
fn name_of<'a>(line: &'a str, key: &str) -> Option<&'a str> {
    value(line, key)?.split('(').next()
}

fn fill(limit: &mut Limit, job: &Job, partitions: &str, policies: &str) {
    let own_partitions = || {
        partitions.lines().filter(|line| job.queue.split(',').any(|queue| value(line, "PartitionName") == Some(queue)))
    };
    let association = |account: &str, user: &str| {
        let is_it = |line: &&str| name_of(line, "Account") == Some(account) && name_of(line, "UserName") == Some(user);
        policies.lines().filter(|line| line.starts_with("ClusterName=")).find(is_it)
    };
    let own = association(&job.account, &job.user);
    // Each place where the limit may be set, with its owner, the most binding first.
    let mut places: Vec<(String, &str)> = Vec::new();
    match limit.setting {
        Setting::Qos => {
            let uid = own.and_then(|line| value(line, "UserName")?.split(['(', ')']).nth(1)).unwrap_or_default();
            for qos in own_partitions().filter_map(|line| value(line, "QoS")).chain([job.qos.as_str()]) {
                let Some(line) =
                    policies.lines().find(|line| line.starts_with("QOS=") && name_of(line, "QOS") == Some(qos))
                else {
                    continue;
                };
                let section =
                    |starts: &[String]| starts.iter().find_map(|start| line.split_once(start)?.1.split('}').next());
                let part = match limit.reach {
                    Reach::User => section(&[format!(" {uid}={{"), format!(" {}({uid})={{", job.user)]),
                    Reach::Account => section(&[format!(" {}={{", job.account)]),
                    _ => Some(line),
                };
                places.extend(part.map(|part| (format!("QOS {qos}"), part)));
            }
        }
        Setting::Account => {
            const DEEPEST: usize = 16;
            let parent = |line: &&str| association(name_of(line, "ParentAccount")?, "");
            let named = |line| (format!("account {}", name_of(line, "Account").unwrap_or_default()), line);
            places.extend(own.map(|line| (format!("account {} of user {}", job.account, job.user), line)));
            places.extend(std::iter::successors(association(&job.account, ""), parent).take(DEEPEST).map(named));
        }
        _ => return of_partitions(limit, job, own_partitions()),
    }
    let Some((key, resource)) = key(limit) else { return };
    let found: Vec<_> = places
        .into_iter()
        .filter_map(|(owner, text)| Some((owner, reading(limit, value(text, &key)?, resource)?)))
        .collect();
    let is_hit =
        |(allowed, used): (u64, Option<u64>)| used.unwrap_or(0).saturating_add(limit.asked.unwrap_or(1)) > allowed;
    if let Some((owner, (allowed, used))) = found.iter().find(|(_, figures)| is_hit(*figures)).or(found.first()) {
        (limit.owner, limit.allowed, limit.used) = (owner.clone(), Some(*allowed), *used);
    }
}

fn of_partitions<'a>(limit: &mut Limit, job: &Job, partitions: impl Iterator<Item = &'a str> + Clone) {
    let figure =
        |key: &str, read: fn(&str) -> Option<u64>| partitions.clone().filter_map(|line| read(value(line, key)?)).max();
    let cpus_on_node = job.cpus.map(|cpus| job.per_node(cpus.into()));
    limit.allowed = match limit.measure {
        Measure::Time => figure("MaxTime", values::seconds),
        Measure::Nodes if figure("MinNodes", digits) > limit.asked => {
            limit.reach = Reach::Minimum;
            figure("MinNodes", digits)
        }
        Measure::Nodes => [figure("MaxNodes", digits), figure("TotalNodes", digits)].into_iter().flatten().min(),
        Measure::Memory => figure("MaxMemPerNode", values::megabytes)
            .or_else(|| figure("MaxMemPerCPU", values::megabytes)?.checked_mul(cpus_on_node?)),
        _ => None,
    };
}

/// scontrol's name for a limit, and the resource within it if it is a list.
fn key(limit: &Limit) -> Option<(String, Option<&'static str>)> {
    let words = if let Measure::Other(words) = &limit.measure { words.as_str() } else { "" };
    let resources = [
        ("CPU", "cpu"),
        ("memory", "mem"),
        ("node", "node"),
        ("GPU", "gres/gpu"),
        ("billing", "billing"),
        ("energy", "energy"),
    ];
    let (stem, resource) = match limit.measure {
        Measure::Jobs => ("Jobs", None),
        Measure::SubmittedJobs => ("SubmitJobs", None),
        Measure::Time => ("Wall", None),
        Measure::Cpus => ("TRES", Some("cpu")),
        Measure::Memory => ("TRES", Some("mem")),
        Measure::Nodes => ("TRES", Some("node")),
        Measure::Gpus => ("TRES", Some("gres/gpu")),
        Measure::Other(_) => {
            let stem = if words.starts_with("running") {
                "TRESRunMins"
            } else if words.ends_with("minutes") {
                "TRESMins"
            } else {
                "TRES"
            };
            (stem, Some(resources.iter().find(|(word, _)| words.contains(word))?.1))
        }
    };
    let key = match limit.reach {
        Reach::Job => format!("Max{stem}PJ"),
        Reach::Node => format!("Max{stem}PN"),
        Reach::Minimum => format!("Min{stem}PJ"),
        Reach::User if limit.setting == Setting::Account => format!("Max{stem}"),
        Reach::User => format!("Max{stem}PU"),
        Reach::Account => format!("Max{stem}PA"),
        Reach::Shared | Reach::Budget => format!("Grp{stem}"),
    };
    Some((key, resource))
}

/// The limit and its use in `4(3)`, `4` or `cpu=4(3),mem=N(500)`. `N` is no limit.
fn reading(limit: &Limit, field: &str, resource: Option<&str>) -> Option<(u64, Option<u64>)> {
    let amount = |text: &str| match limit.measure {
        Measure::Memory => crate::model::units::size_in(text, Some(1 << 20)),
        Measure::Time => text.parse::<f64>().ok().map(|minutes| (minutes * 60.0) as u64),
        _ => digits(text),
    };
    let pair = |text: &str| {
        let mut figures = text.split(['(', ')']);
        Some((amount(figures.next()?)?, figures.next().and_then(amount)))
    };
    let Some(resource) = resource else { return pair(field) };
    let entries = field.split(',').filter_map(|entry| entry.split_once('='));
    entries.filter(|(name, _)| name.split(':').next() == Some(resource)).find_map(|(_, figures)| pair(figures))
}
