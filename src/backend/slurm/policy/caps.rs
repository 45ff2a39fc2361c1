//! Which limits bind a user, by Slurm's order of precedence.
//!
//! A job is checked against the QOS of its partition, its own QOS, its association, and each account
//! above that. A QOS with the flag `OverPartQOS` goes first. The first QOS that sets a limit
//! overrides the same limit in all later places, also if it is higher. Among associations, every
//! `Grp` limit holds, and a `Max` limit is inherited unless a lower level sets its own.

use std::collections::HashMap;

use super::{
    records::{Records, name_of},
    routes::{Route, distinct},
};
use crate::{
    backend::slurm::{limits::value, values},
    model::{
        limits::{Per, Rule, Scope, Unit},
        units::{digits, size_in},
    },
};

const SHARED: [&str; 6] = [
    "GrpJobs",
    "GrpSubmitJobs",
    "GrpTRES",
    "GrpWall",
    "GrpTRESMins",
    "GrpTRESRunMins",
];
const PER_JOB: [&str; 5] = [
    "MaxWallPJ",
    "MaxTRESPJ",
    "MaxTRESPN",
    "MaxTRESMinsPJ",
    "MinTRESPJ",
];
const PER_ASSOCIATION: [&str; 2] = ["MaxJobs", "MaxSubmitJobs"];
const PER_USER: [&str; 4] = [
    "MaxJobsPU",
    "MaxSubmitJobsPU",
    "MaxTRESPU",
    "MaxTRESRunMinsPU",
];
const PER_ACCOUNT: [&str; 4] = [
    "MaxJobsPA",
    "MaxSubmitJobsPA",
    "MaxTRESPA",
    "MaxTRESRunMinsPA",
];

/// One limit in one place, with Slurm's name for it.
#[derive(Clone)]
struct Cap {
    key: &'static str,
    rule: Rule,
}

impl Cap {
    fn overrides(&self, later: &Cap) -> bool {
        // An association's `MaxJobs` gives way to a QOS's `MaxJobsPU` and `MaxJobsPA`.
        let is_same = self.key == later.key
            || (PER_ASSOCIATION.contains(&later.key)
                && matches!(self.key.strip_prefix(later.key), Some("PU" | "PA")));
        is_same && self.rule.resource == later.rule.resource
    }
}

/// Our name and unit for a key's limit on one trackable resource, and the factor to that unit.
fn measure(key: &str, tres: &str) -> (String, Unit, f64) {
    let (one, many) = match tres.strip_prefix("gres/gpu:") {
        Some(model) => (format!("gpu:{model}"), format!("gpus:{model}")),
        None => match tres {
            "cpu" | "node" => (tres.into(), format!("{tres}s")),
            "gres/gpu" => ("gpu".into(), "gpus".into()),
            "mem" => ("memory".into(), "memory".into()),
            _ => (tres.into(), tres.into()),
        },
    };
    let least = if key.starts_with("Min") { "min_" } else { "" };
    match key {
        _ if key.contains("RunMins") => (format!("running_{one}_minutes"), Unit::Minutes, 1.0),
        _ if key.contains("Mins") => (format!("{one}_minutes"), Unit::Minutes, 1.0),
        _ if key.contains("Submit") => ("submitted_jobs".into(), Unit::Count, 1.0),
        _ if key.contains("Jobs") => ("running_jobs".into(), Unit::Count, 1.0),
        "GrpWall" => ("total_time".into(), Unit::Seconds, 60.0),
        "MaxWallPJ" => ("time".into(), Unit::Seconds, 60.0),
        _ if tres == "mem" => (format!("{least}{many}"), Unit::Bytes, MEGABYTE),
        _ => (format!("{least}{many}"), Unit::Count, 1.0),
    }
}

const MEGABYTE: f64 = 1_048_576.0;

/// The limits with these keys in a record. A field is `4`, `4(3)` with the use, `N(3)` for no limit,
/// or a list such as `cpu=4(3),mem=N(0)`.
fn read(text: &str, keys: &[&'static str], scope: Scope, name: &str) -> Vec<Cap> {
    // sacctmgr writes megabytes with a unit.
    let number = |text: &str| {
        let megabytes = || Some(size_in(text, None)? as f64 / MEGABYTE);
        text.parse::<f64>().ok().or_else(megabytes)
    };
    let mut caps = Vec::new();
    for &key in keys {
        let per = match &key[key.len() - 2..] {
            "PJ" => Per::Job,
            "PN" => Per::Node,
            "PA" => Per::Account,
            _ if key.starts_with("Grp") && scope != Scope::User => Per::All,
            _ => Per::User,
        };
        for entry in value(text, key).unwrap_or_default().split(',') {
            let (tres, figures) = entry.split_once('=').unwrap_or(("", entry));
            let mut figures = figures.split(['(', ')']).map(number);
            let Some(limit) = figures.next().flatten() else {
                continue;
            };
            let (resource, unit, factor) = measure(key, tres);
            let mut rule =
                Rule::new(scope, name, &resource).capped((limit * factor).round(), unit, per);
            rule.used = figures.next().flatten().map(|used| (used * factor).round());
            caps.push(Cap { key, rule });
        }
    }
    caps
}

/// The limits of a QOS for this user in this account. `own` is the user's association.
fn of_qos(records: &Records, qos: &str, account: &str, own: Option<&str>) -> Vec<Cap> {
    let line = records.qos_line(qos).unwrap_or_default();
    let mut caps = read(line, &[&SHARED[..], &PER_JOB].concat(), Scope::Qos, qos);
    let of_user = own.and_then(|own| records.of_user(qos, own));
    for (keys, section, is_known) in [
        (PER_USER, of_user, own.is_some()),
        (
            PER_ACCOUNT,
            records.of_account(qos, account),
            !account.is_empty(),
        ),
    ] {
        let text = section
            .or_else(|| Some(records.settings(qos)?.limits.as_str()))
            .unwrap_or_default();
        for mut cap in read(text, &keys, Scope::Qos, qos) {
            // The controller has no section for those who have had no job in the QOS.
            if section.is_none() && is_known && !line.is_empty() {
                cap.rule.used = Some(0.0);
            }
            if cap.rule.per == Some(Per::Account) {
                cap.rule.account = account.into();
            }
            caps.push(cap);
        }
        if section.is_none()
            && let Some(settings) = records.settings(qos)
        {
            caps.extend(
                read(&settings.percentages, &keys, Scope::Qos, qos)
                    .into_iter()
                    .map(as_percentage),
            );
        }
    }
    caps
}

/// Moves a number that is a percentage into the note. Only the controller knows the amount.
fn as_percentage(mut cap: Cap) -> Cap {
    let mut percent = cap.rule.limit.take().unwrap_or_default();
    if cap.rule.unit == Some(Unit::Bytes) {
        percent /= MEGABYTE;
    }
    cap.rule.notes.push(format!(
        "{percent}% of the cluster, or of the queue that has this QOS"
    ));
    cap
}

/// The limits of a user's association and of the accounts above it.
fn of_association(records: &Records, user: &str, route: &Route, own: Option<&str>) -> Vec<Cap> {
    let accounts = records.accounts_from(route.account);
    let name = |line| name_of(line, "Account").unwrap_or_default();
    let keys = [&SHARED[..], &PER_ASSOCIATION, &PER_JOB].concat();
    let mut caps = read(own.unwrap_or_default(), &keys, Scope::User, user);
    for cap in &mut caps {
        cap.rule.account = route.account.into();
        if !route.own_partition.is_empty() {
            cap.rule
                .notes
                .push(format!("in queue {}", route.own_partition));
        }
        // Slurm copies a `Max` limit downwards, so it comes from the last account that has it too.
        let has_it_too = |line: &&&str| {
            read(line, &[cap.key], Scope::Account, "")
                .iter()
                .any(|it| it.rule.resource == cap.rule.resource && it.rule.limit == cap.rule.limit)
        };
        let source = accounts.iter().take_while(has_it_too).last();
        if let Some(line) = source.filter(|_| !SHARED.contains(&cap.key)) {
            cap.rule.scope = Scope::Account;
            cap.rule.name = name(line).into();
        }
    }
    for line in accounts {
        caps.extend(read(line, &SHARED, Scope::Account, name(line)));
    }
    caps
}

/// The limits of a partition, each with the flag by which a QOS lifts it.
fn of_partition(route: &Route) -> Vec<(Rule, &'static str)> {
    let field = |key| value(route.partition, key).unwrap_or_default();
    let time = values::seconds(field("MaxTime"));
    let nodes = digits::<u64>(field("MaxNodes"));
    let fewest = digits::<u64>(field("MinNodes")).filter(|fewest| *fewest > 1);
    let memory = values::megabytes(field("MaxMemPerNode"));
    let mut rules = Vec::new();
    for (resource, limit, unit, per, flag) in [
        ("time", time, Unit::Seconds, Per::Job, "PartitionTimeLimit"),
        ("nodes", nodes, Unit::Count, Per::Job, "PartitionMaxNodes"),
        (
            "min_nodes",
            fewest,
            Unit::Count,
            Per::Job,
            "PartitionMinNodes",
        ),
        ("memory", memory, Unit::Bytes, Per::Node, ""),
    ] {
        if let Some(limit) = limit {
            let rule = Rule::new(Scope::Queue, route.queue(), resource);
            rules.push((rule.capped(limit as f64, unit, per), flag));
        }
    }
    rules
}

/// A limit, with what is known of it from all routes.
struct Finding {
    rule: Rule,
    /// The conditions of the routes on which it binds. An empty one adds nothing to the row.
    binds: Vec<String>,
    /// The conditions under which it is overridden.
    exceptions: Vec<String>,
}

#[derive(Default)]
struct Findings(Vec<Finding>);

impl Findings {
    fn add(&mut self, rule: &Rule, condition: &str, exception: Option<&str>) {
        let index = match self.0.iter().position(|it| it.rule == *rule) {
            Some(index) => index,
            None => {
                self.0.push(Finding {
                    rule: rule.clone(),
                    binds: Vec::new(),
                    exceptions: Vec::new(),
                });
                self.0.len() - 1
            }
        };
        let (list, phrase) = match exception {
            Some(exception) => (&mut self.0[index].exceptions, exception),
            None => (&mut self.0[index].binds, condition),
        };
        if !list.iter().any(|it| it == phrase) {
            list.push(phrase.into());
        }
    }
}

/// The QOSs of a route in their order, each with the condition that brings it in.
fn qos_order<'a>(records: &Records, route: &Route<'a>) -> Vec<(&'a str, String)> {
    let mut order = vec![(route.qos, format!("with QOS {}", route.qos))];
    if !["", route.qos].contains(&route.partition_qos()) {
        let place = usize::from(records.overrides_partition(route.qos));
        let condition = format!("in queue {}", route.queue());
        order.insert(place, (route.partition_qos(), condition));
    }
    order.retain(|(name, _)| !name.is_empty());
    order
}

/// The limits that bind on at least one route. Unless `are_enforced`, only partitions have limits.
pub fn binding(records: &Records, user: &str, routes: &[Route], are_enforced: bool) -> Vec<Rule> {
    let mut findings = Findings::default();
    let mut associations = HashMap::new();
    let mut qos_caps = HashMap::new();
    for route in routes {
        for (rule, flag) in of_partition(route) {
            let is_lifted = !flag.is_empty()
                && !route.qos.is_empty()
                && records
                    .settings(route.qos)
                    .is_some_and(|it| it.has_flag(flag));
            let exception = is_lifted.then(|| format!("with QOS {}", route.qos));
            findings.add(&rule, "", exception.as_deref());
        }
        if !are_enforced {
            continue;
        }
        let (own, own_caps) = &*associations
            .entry((route.account, route.own_partition))
            .or_insert_with(|| {
                let own = records.association(route.account, user, |it| it == route.own_partition);
                (own, of_association(records, user, route, own))
            });
        let order = qos_order(records, route);
        for (qos, _) in &order {
            qos_caps
                .entry((*qos, route.account))
                .or_insert_with(|| of_qos(records, qos, route.account, *own));
        }
        let caps_of = |qos| &qos_caps[&(qos, route.account)];
        let exception = |cap: &Cap, places: usize| {
            order[..places]
                .iter()
                .find(|(qos, _)| caps_of(*qos).iter().any(|it| it.overrides(cap)))
                .map(|(_, condition)| condition.as_str())
        };
        for (place, (qos, condition)) in order.iter().enumerate() {
            let condition = if *qos == route.qos { "" } else { condition };
            for cap in caps_of(*qos) {
                findings.add(&cap.rule, condition, exception(cap, place));
            }
        }
        let scaling = order
            .iter()
            .find_map(|(qos, condition)| Some((records.settings(qos)?.limit_factor?, condition)));
        for cap in own_caps {
            let mut exception = exception(cap, order.len());
            if let Some((factor, condition)) = scaling
                && exception.is_none()
                && ["GrpTRES", "MaxTRESPJ"].contains(&cap.key)
            {
                let mut scaled = cap.rule.clone();
                scaled.limit = scaled.limit.map(|limit| (limit * factor).floor());
                findings.add(&scaled, condition, None);
                exception = (scaled != cap.rule).then_some(condition);
            }
            findings.add(&cap.rule, "", exception);
        }
    }
    let has_several_accounts = distinct(routes.iter().map(|it| it.account)).len() > 1;
    let mut rules = Vec::new();
    for finding in findings.0.into_iter().filter(|it| !it.binds.is_empty()) {
        let mut rule = finding.rule;
        let names_account = rule.scope == Scope::Account && rule.name == rule.account;
        if has_several_accounts && !rule.account.is_empty() && !names_account {
            rule.notes.push(format!("with account {}", rule.account));
        }
        if !finding.binds.iter().any(String::is_empty) {
            rule.notes.push(finding.binds.join(" or "));
        }
        if !finding.exceptions.is_empty() {
            rule.notes
                .push(format!("not {}", finding.exceptions.join(" or ")));
        }
        rules.push(rule);
    }
    rules
}
