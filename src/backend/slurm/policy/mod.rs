//! What Slurm allows a user, from its associations, QOSs, partitions and configuration.

mod caps;
mod qos;
pub mod records;
mod routes;
mod share;

use self::records::{Records, name_of};
use super::{Slurm, associations, associations::Association, config, inventory};
use crate::{
    backend::{Partial, Policy, common::unexpected_output},
    error::{Error, Result, if_offered},
    model::{
        limits::{ACCESS, HIDDEN, Per, Rule, Scope, Unit},
        units::digits,
    },
    parallel::both,
};

impl Policy for Slurm {
    fn cluster_name(&self) -> String {
        config::setting(self, "ClusterName").unwrap_or_default()
    }

    fn limits(&self, user: &str) -> Result<Partial<Rule>> {
        let (records, partitions) = both(
            || Records::read(self, user),
            || {
                inventory::show(self, "partitions", "PartitionName=", |line| {
                    Some(line.to_string())
                })
            },
        );
        let (records, partitions) = (records?, if_offered(partitions)?);
        let Some(storage) = config::setting(self, "AccountingStorageType") else {
            return Err(not_shown("configuration"));
        };
        let has_database = storage.ends_with("slurmdbd");
        let mut associations = Vec::new();
        if has_database {
            // Without the settings of the QOSs, an overridden limit would seem to bind.
            let (own, settings) = both(|| associations::of(self, user), || qos::all(self));
            settings?;
            associations = own?;
        }
        if !associations.is_empty() && records.is_empty() {
            return Err(not_shown("accounts and QOS"));
        }
        let mut rules = Vec::new();
        if partitions.is_none() {
            let note = "the queues and their limits, which can override those shown";
            rules.push(Rule::new(Scope::Queue, "", HIDDEN).note(note));
        }
        let may_be_hidden = self.machine.user()? != user
            && self.machine.user()? != "root"
            && config::has(self, "PrivateData", "users") == Some(true);
        if has_database && associations.is_empty() && may_be_hidden {
            let note = format!("the accounts, QOS, limits and fair share of {user}");
            rules.push(Rule::new(Scope::User, user, HIDDEN).note(note));
        } else if associations.is_empty() && config::enforces(self, "associations") {
            let note = format!("none: {user} has no account, and so cannot submit jobs");
            return Ok(vec![Rule::new(Scope::Site, "", ACCESS).note(note)].into());
        }
        let partitions = partitions.unwrap_or_else(|| vec![String::new()]);
        let routes = routes::all(self, user, &associations, &partitions, &records);
        rules.extend(routes::access(&associations, &routes));
        rules.extend(caps::binding(
            &records,
            user,
            &routes,
            config::enforces(self, "limits"),
        ));
        if config::enforces(self, "limits") {
            rules.extend(hidden_accounts(&records, user, &associations));
        }
        rules.extend(of_site(self));
        let mut all = Partial::from(rules);
        if !associations.is_empty() {
            match share::of(self, user) {
                Ok(rules) => all.items.extend(rules),
                Err(error) => all.failures.push(error),
            }
        }
        Ok(all)
    }
}

fn not_shown(what: &str) -> Error {
    unexpected_output(format!("scontrol did not show Slurm's {what}"))
}

/// With `PrivateData=usage`, the controller shows users only their own associations, and
/// coordinators only their accounts.
fn hidden_accounts(records: &Records, user: &str, associations: &[Association]) -> Vec<Rule> {
    let mut rules = Vec::new();
    for account in routes::distinct(associations.iter().map(|it| &*it.account)) {
        if records.association(account, user, |_| true).is_none() {
            let note = format!("the limits and fair share of {user} in account {account}");
            rules.push(Rule::new(Scope::User, user, HIDDEN).note(note));
        }
        let first_hidden = match records.accounts_from(account).last() {
            Some(line) => name_of(line, "ParentAccount").unwrap_or_default(),
            None => account,
        };
        let rule = Rule::new(Scope::Account, first_hidden, HIDDEN).note(format!(
            "the shared limits of account {first_hidden} and of those above it"
        ));
        if !first_hidden.is_empty() && !rules.contains(&rule) {
            rules.push(rule);
        }
    }
    rules
}

fn of_site(slurm: &Slurm) -> Vec<Rule> {
    let number = |name| digits::<u32>(&config::setting(slurm, name)?);
    let parameters = config::setting(slurm, "SchedulerParameters").unwrap_or_default();
    let tasks = parameters
        .split(',')
        .find_map(|it| digits::<u32>(it.strip_prefix("max_array_tasks=")?));
    let tasks = tasks.into_iter().chain(number("MaxArraySize")).min();
    let mut rules = Vec::new();
    for (resource, limit, per) in [
        ("submitted_jobs", number("MaxJobCount"), Per::All),
        ("array_tasks", tasks, Per::Job),
    ] {
        if let Some(limit) = limit {
            rules.push(Rule::new(Scope::Site, "", resource).capped(limit.into(), Unit::Count, per));
        }
    }
    rules
}
