//! What PBS allows a user, from the access lists and the limits of its server and its queues.

use super::{
    Pbs, caps,
    caps::{Cap, Entity},
    job::NO_PROJECT,
    list,
    record::Record,
    site, values,
};
use crate::{
    backend::{Partial, Policy, Query},
    error::Result,
    model::limits::{ACCESS, HIDDEN, Per, Rule, Scope, Unit},
    parallel::both,
};

impl Policy for Pbs {
    fn cluster_name(&self) -> String {
        self.server()
            .map(|server| server.name.into())
            .unwrap_or_default()
    }

    fn limits(&self, user: &str) -> Result<Partial<Rule>> {
        let (server, queues) = both(|| self.server(), || self.queue_records());
        let (server, mut queues) = (server?, queues?);
        let groups = groups_of(self, user);
        if !admits(&server, user, &groups) {
            let note = format!("none: the server's access list does not admit {user}");
            return Ok(vec![Rule::new(Scope::Site, "", ACCESS).note(note)].into());
        }
        queues.retain(|queue| admits(queue, user, &groups));
        queues.sort_by(|a, b| a.name.cmp(&b.name));
        let mut all: Partial<Rule> = for_each_job(&server, Scope::Site, "").into();
        let mut caps = caps::read(&server, None);
        for queue in &queues {
            all.items.push(access(queue, &server));
            all.items
                .extend(for_each_job(queue, Scope::Queue, &queue.name));
            caps.extend(caps::read(queue, Some(&queue.name)));
        }
        let mut caps = caps::for_user(caps, user);
        caps.retain(|cap| {
            cap.entity != Entity::Group || cap.name.as_ref().is_none_or(|it| groups.contains(it))
        });
        let counts_others = caps.iter().any(|cap| cap.entity == Entity::All);
        let mut jobs = None;
        if caps.iter().any(Cap::is_certain) {
            let users = Vec::from_iter((!counts_others).then(|| user.into()));
            let found = list::list(
                self,
                &Query {
                    users,
                    ..Query::default()
                },
            )
            .unwrap_or_else(Partial::failed);
            jobs = found.failures.is_empty().then_some(found.items);
            all.failures = found.failures;
        }
        let sees = |cap: &&Cap| {
            !server.is_false("query_other_jobs")
                || (cap.entity == Entity::User && self.machine.user() == Ok(user))
        };
        for cap in &caps {
            let used = Some(cap)
                .filter(sees)
                .and_then(|cap| cap.used(user, jobs.as_deref()?));
            all.items.push(Rule {
                used: used.map(|used| used as f64),
                ..of_cap(cap)
            });
        }
        all.items.push(
            Rule::new(Scope::Site, "", HIDDEN).note("fair share, which PBS shows only to root"),
        );
        Ok(all)
    }
}

pub fn groups_of(pbs: &Pbs, user: &str) -> Vec<String> {
    pbs.machine
        .name_service("id", &["-Gn", "--", user])
        .unwrap_or_default()
        .split_whitespace()
        .map(String::from)
        .collect()
}

/// The first entry of a list that names the user decides. `-amy` shuts amy out, and a lone `+` lets
/// in everyone else.
pub fn admits(record: &Record, user: &str, groups: &[String]) -> bool {
    let allows = |key: &str, name: &str| {
        let own = record
            .list(key)
            .find(|entry| values::user(entry.trim_start_matches(['+', '-'])) == name);
        own.map_or_else(
            || record.list(key).any(|entry| entry == "+"),
            |entry| !entry.starts_with('-'),
        )
    };
    (!record.is_true("acl_user_enable") || allows("acl_users", user))
        && (!record.is_true("acl_group_enable")
            || groups.iter().any(|group| allows("acl_groups", group)))
}

fn access(queue: &Record, server: &Record) -> Rule {
    let mut rule = Rule::access(
        Scope::Queue,
        &queue.name,
        server.text("default_queue") == queue.name,
    );
    let destinations: Vec<&str> = queue.list("route_destinations").collect();
    for (holds, note) in [
        (
            site::is_routing(queue),
            format!("routes to {}", destinations.join(" or ")),
        ),
        (values::is_reservation(&queue.name), "a reservation".into()),
        (
            queue.is_true("from_route_only"),
            "only through a routing queue".into(),
        ),
        (!queue.is_true("enabled"), "takes no jobs now".into()),
    ] {
        rule.notes.extend(holds.then_some(note));
    }
    rule
}

fn named(resource: &str) -> (&str, Unit) {
    match resource {
        "walltime" => ("time", Unit::Seconds),
        "cput" => ("cpu_time", Unit::Seconds),
        "ncpus" => ("cpus", Unit::Count),
        "ngpus" => ("gpus", Unit::Count),
        "nodect" => ("nodes", Unit::Count),
        "mem" => ("memory", Unit::Bytes),
        name if name.contains("mem") => (name, Unit::Bytes),
        name => (name, Unit::Count),
    }
}

fn for_each_job(record: &Record, scope: Scope, name: &str) -> Vec<Rule> {
    let rule = |(resource, value): (&str, &str)| {
        let (shown, unit) = named(resource);
        Some(Rule::new(scope, name, shown).capped(
            values::amount(resource, value)? as f64,
            unit,
            Per::Job,
        ))
    };
    let mut rules: Vec<Rule> = record.group("resources_max.").filter_map(rule).collect();
    if let Some(tasks) = record.number::<u32>("max_array_size") {
        rules.push(Rule::new(scope, name, "array_tasks").capped(
            tasks.into(),
            Unit::Count,
            Per::Job,
        ));
    }
    rules
}

fn of_cap(cap: &Cap) -> Rule {
    let (resource, unit) = match cap.resource.as_deref() {
        Some(resource) => named(resource),
        None if cap.counts_waiting => ("submitted_jobs", Unit::Count),
        None => ("running_jobs", Unit::Count),
    };
    let scope = if cap.queue.is_some() {
        Scope::Queue
    } else {
        Scope::Site
    };
    let per = if cap.entity == Entity::User {
        Per::User
    } else {
        Per::All
    };
    let mut rule = Rule::new(scope, cap.queue.as_deref().unwrap_or_default(), resource).capped(
        cap.limit as f64,
        unit,
        per,
    );
    let kind = if cap.entity == Entity::Group {
        "group"
    } else {
        "project"
    };
    match cap.name.as_deref() {
        _ if cap.is_certain() => {}
        Some(NO_PROJECT) => rule.notes.push("for jobs without a project".into()),
        Some(name) => rule.notes.push(format!("for {kind} {name}")),
        None => rule.notes.push(format!("for each {kind}")),
    }
    if cap.counts_waiting && cap.resource.is_some() {
        rule.notes.push("waiting jobs count too".into());
    }
    rule
}
