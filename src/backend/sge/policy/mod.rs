//! What Grid Engine allows a user, from its access lists, queues, quota sets and configuration.

mod access;
mod quotas;
mod share;

use std::collections::BTreeSet;

use itertools::Itertools;

use self::access::{Access, admits_project};
use super::{Sge, qconf::Table, qquota::QuotaUsage, qstat, quota, values};
use crate::{
    backend::{Partial, Policy, Query, common::unexpected_output},
    error::Result,
    model::{
        Job,
        limits::{ACCESS, Per, Rule, Scope, Unit},
    },
    parallel::both,
};

/// A queue instance that admits the user.
struct Place<'a> {
    queue: &'a str,
    host: &'a str,
    table: &'a Table,
    /// The projects with which it does. `None` stands for a job without a project.
    projects: Vec<Option<&'a str>>,
}

/// The projects that a user may name.
pub fn projects(sge: &Sge, user: &str) -> Result<Vec<String>> {
    Access::read(sge, user)?.projects(sge)
}

impl Policy for Sge {
    fn cluster_name(&self) -> String {
        self.cluster()
    }

    fn limits(&self, user: &str) -> Result<Partial<Rule>> {
        let (access, instances) = both(
            || Access::read(self, user),
            || self.instance_settings(&["*@*".into()]),
        );
        let (access, instances) = (access?, instances?);
        let scheduler = Table::parse(&self.qconf(&["-ssconf"])?);
        // qconf prints nothing on a host that is neither a submit host nor an admin host.
        if access.site.get("max_u_jobs").is_none() || scheduler.get("maxujobs").is_none() {
            return Err(unexpected_output(
                "qconf did not show Grid Engine's configuration",
            ));
        }
        let no_access =
            |why: &str| Rule::new(Scope::Site, "", ACCESS).note(format!("none: {why} {user}"));
        if !access.admits_user(&access.site) {
            return Ok(vec![no_access("the cluster's access lists do not admit")].into());
        }
        let projects = access.projects(self)?;
        let default = quota::default_project(self, user);
        let mut choices: Vec<Option<&str>> = projects.iter().map(|it| Some(&**it)).collect();
        let needs_project = access
            .site
            .get("enforce_project")
            .is_some_and(|it| it.eq_ignore_ascii_case("true"));
        if default.is_none() && !needs_project && admits_project(&access.site, None) {
            choices.insert(0, None);
        }
        let names: Vec<String> = instances
            .all()
            .filter_map(|it| it.get("hostname"))
            .chain(["global"])
            .sorted()
            .dedup()
            .map(String::from)
            .collect();
        let hosts = self.host_settings(&names)?;
        let mut places = Vec::new();
        for table in instances.all() {
            let host = table.get("hostname").unwrap_or_default();
            let layers = [Some(table), hosts.get(host), hosts.get("global")];
            let layers = || layers.into_iter().flatten();
            let mut projects = choices.clone();
            projects.retain(|project| layers().all(|it| admits_project(it, *project)));
            if !projects.is_empty() && layers().all(|it| access.admits_user(it)) {
                let queue = table.get("qname").unwrap_or_default();
                places.push(Place {
                    queue,
                    host,
                    table,
                    projects,
                });
            }
        }
        places.sort_by_key(|it| (it.queue, it.host));

        let mut all = Partial::default();
        for name in &projects {
            let is_default = default.as_ref() == Some(name);
            all.items
                .push(Rule::access(Scope::Project, name, is_default));
        }
        if places.is_empty() {
            all.items.push(no_access("no queue admits"));
        }
        for queue in places.chunk_by(|a, b| a.queue == b.queue) {
            all.items.extend(of_queue(queue, &choices));
        }
        if !access.quotas.is_empty() {
            let usage = QuotaUsage::read(self, user);
            let counting = self.counting();
            all.items.extend(quotas::rules(
                &access,
                &places,
                &counting,
                usage.as_ref().ok(),
            ));
            all.failures.extend(usage.err());
        }
        add_site_caps(self, user, &access.site, &scheduler, &mut all);
        let projects = share::Projects {
            all: &self.names("-sprjl")?,
            usable: &projects,
        };
        match share::of(self, user, &projects, &scheduler) {
            Ok(rules) => all.items.extend(rules),
            Err(error) => all.failures.push(error),
        }
        Ok(all)
    }
}

/// The access to one queue, and the highest limits among its instances.
fn of_queue(places: &[Place], choices: &[Option<&str>]) -> Vec<Rule> {
    let name = places[0].queue;
    let mut access = Rule::access(Scope::Queue, name, false);
    let admitted: BTreeSet<Option<&str>> =
        places.iter().flat_map(|it| it.projects.clone()).collect();
    if admitted.len() < choices.len() {
        let names = admitted.iter().map(|it| it.unwrap_or("none")).join(" or ");
        access = access.note(format!("with project {names}"));
    }
    let mut rules = vec![access];
    for (resource, keys, unit, per) in [
        ("time", ["h_rt", "s_rt"], Unit::Seconds, Per::Job),
        ("cpu_time", ["h_cpu", "s_cpu"], Unit::Seconds, Per::Cpu),
        ("memory", ["h_vmem", "s_vmem"], Unit::Bytes, Per::Cpu),
    ] {
        let lowest = |place: &Place<'_>| {
            let mut lowest = f64::INFINITY;
            for key in keys {
                let text = place.table.get(key).unwrap_or_default();
                let limit = match unit {
                    Unit::Seconds => values::seconds(text),
                    _ => values::quantity(text),
                };
                lowest = lowest.min(limit.unwrap_or(f64::INFINITY));
            }
            lowest
        };
        let highest = places.iter().map(lowest).fold(0.0, f64::max);
        if highest.is_finite() {
            rules.push(Rule::new(Scope::Queue, name, resource).capped(highest, unit, per));
        }
    }
    rules
}

fn add_site_caps(sge: &Sge, user: &str, site: &Table, scheduler: &Table, all: &mut Partial<Rule>) {
    let (most_running, most_submitted) = (scheduler.cap("maxujobs"), site.cap("max_u_jobs"));
    let mut jobs: Option<Vec<Job>> = None;
    if most_running.or(most_submitted).is_some() {
        let found = qstat::active(sge, &Query::of_user(user)).unwrap_or_else(Partial::failed);
        jobs = found.failures.is_empty().then_some(found.items);
        all.failures.extend(found.failures);
    }
    // Each task of an array counts as a running job, but the array is one submitted job.
    let running = jobs
        .as_ref()
        .map(|jobs| jobs.iter().filter(|job| job.state.is_placed()).count());
    let submitted = jobs
        .as_ref()
        .map(|jobs| jobs.iter().map(|job| job.id.number).unique().count());
    for (resource, limit, per, used) in [
        ("running_jobs", most_running, Per::User, running),
        ("submitted_jobs", most_submitted, Per::User, submitted),
        ("submitted_jobs", site.cap("max_jobs"), Per::All, None),
        ("array_tasks", site.cap("max_aj_tasks"), Per::Job, None),
        (
            "running_array_tasks",
            site.cap("max_aj_instances"),
            Per::Job,
            None,
        ),
    ] {
        if let Some(limit) = limit {
            all.items.push(Rule {
                used: used.map(|used| used as f64),
                ..Rule::new(Scope::Site, "", resource).capped(limit as f64, Unit::Count, per)
            });
        }
    }
}
