//! The counters of the resource quota sets that a user's jobs can meet, with their use.

use std::collections::HashSet;

use super::{Place, access::Access};
use crate::{
    backend::sge::{
        complex::Kind,
        counting::Counting,
        qquota::QuotaUsage,
        quota::{Quota, Requester},
    },
    model::limits::{Per, Rule, Scope, Unit},
};

/// Without `usage`, the use is unknown.
pub fn rules(
    access: &Access,
    places: &[Place],
    counting: &Counting,
    usage: Option<&QuotaUsage>,
) -> Vec<Rule> {
    let quotas = &access.quotas;
    let count_for = |kind| {
        if quotas.depends_on(kind) {
            usize::MAX
        } else {
            1
        }
    };
    let (most_projects, most_environments) = (count_for("projects"), count_for("pes"));
    let mut seen = HashSet::new();
    let mut rules = Vec::new();
    for place in places {
        let environments = [None]
            .into_iter()
            .chain(place.table.list("pe_list").map(Some));
        for environment in environments.take(most_environments) {
            for project in place.projects.iter().take(most_projects) {
                let requester = Requester {
                    project: project.map(String::from),
                    environment: environment.map(String::from),
                    ..access.requester.clone()
                };
                for quota in quotas.of(&requester, place.queue, place.host) {
                    if !seen.insert(quota.pool("")) {
                        continue;
                    }
                    for (name, limit) in &quota.rule.limits {
                        let rule = rule(&quota, &requester.user, (name, limit), counting, usage);
                        if !rules.contains(&rule) {
                            rules.push(rule);
                        }
                    }
                }
            }
        }
    }
    rules.sort_by(|a, b| a.name.cmp(&b.name));
    rules
}

fn rule(
    quota: &Quota,
    user: &str,
    (name, limit): (&str, &str),
    counting: &Counting,
    usage: Option<&QuotaUsage>,
) -> Rule {
    let complex = counting.get_or_assume(name, Kind::Number);
    let resource = match complex.name.as_str() {
        "slots" => "cpus",
        "h_rt" => "time",
        name if counting.counts_gpus(name) => "gpus",
        name if counting.is_memory(name) => "memory",
        name => name,
    };
    let is_counted = complex.is_consumable() || complex.name == "slots";
    let is_own = quota.scope.iter().any(|(kind, _)| *kind == "users")
        || quota.rule.patterns("users") == [user];
    let mut rule = Rule {
        limit: complex.amount(limit).filter(|it| it.is_finite()),
        used: usage
            .filter(|_| is_counted)
            .map(|it| it.of(quota, &complex)),
        unit: Some(match complex.kind {
            Kind::Size => Unit::Bytes,
            Kind::Time => Unit::Seconds,
            _ => Unit::Count,
        }),
        per: Some(match (is_counted, is_own) {
            (false, _) => Per::Job,
            (true, true) => Per::User,
            (true, false) => Per::All,
        }),
        ..Rule::new(Scope::Quota, &quota.rule.name, resource)
    };
    if rule.limit.is_none() {
        rule.notes.push(format!("{name}={limit}"));
    }
    for (kind, phrase) in [
        ("queues", "in queue"),
        ("hosts", "on node"),
        ("projects", "with project"),
        ("pes", "with parallel environment"),
    ] {
        let own = quota.scope.iter().find(|(own, _)| *own == kind);
        let patterns = quota.rule.patterns(kind).join(",");
        let note = match own {
            // The unused counters of a large cluster's hosts share one row.
            Some(_) if kind == "hosts" && rule.used.is_none_or(|used| used == 0.0) => {
                let each = if usage.is_some_and(|it| it.has(quota)) {
                    "each other"
                } else {
                    "each"
                };
                match patterns.as_str() {
                    "*" => format!("on {each} node"),
                    _ => format!("on {each} node of {patterns}"),
                }
            }
            Some((_, value)) => format!("{phrase} {value}"),
            None if patterns.is_empty() => continue,
            None => format!("{phrase} {patterns}"),
        };
        rule.notes.push(note);
    }
    rule
}
