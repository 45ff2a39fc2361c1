//! The combinations of account, QOS and partition with which a user can submit a job.

use itertools::Itertools;

use super::records::{Records, name_of};
use crate::{
    backend::{
        common::ask_id,
        slurm::{Slurm, associations::Association, config, limits::value, values},
    },
    model::limits::{Rule, Scope},
};

/// Each part is empty where the site has none, or hides it.
pub struct Route<'a> {
    pub account: &'a str,
    /// The partition that the user's association is confined to.
    pub own_partition: &'a str,
    pub qos: &'a str,
    /// scontrol's line.
    pub partition: &'a str,
    /// Whether the partition has a rule that could not be checked.
    pub is_unsure: bool,
}

impl<'a> Route<'a> {
    pub fn queue(&self) -> &'a str {
        field(self.partition, "PartitionName")
    }

    pub fn partition_qos(&self) -> &'a str {
        field(self.partition, "QoS")
    }
}

fn field<'a>(line: &'a str, key: &str) -> &'a str {
    values::text(value(line, key).unwrap_or_default())
}

/// Whether a partition's lists of this kind, such as `AllowQos` and `DenyQos`, admit a job that has
/// these names.
fn admits(line: &str, kind: &str, names: &[&str]) -> bool {
    let has_one = |list: &str| {
        list.split(',')
            .any(|own| names.iter().any(|name| own.eq_ignore_ascii_case(name)))
    };
    match field(line, &format!("Allow{kind}")) {
        "" | "ALL" => !has_one(field(line, &format!("Deny{kind}"))),
        allowed => has_one(allowed),
    }
}

fn has_list(line: &str, kind: &str) -> bool {
    !matches!(field(line, &format!("Allow{kind}")), "" | "ALL")
        || !field(line, &format!("Deny{kind}")).is_empty()
}

/// `partitions` has scontrol's lines, or one empty line if they are hidden.
pub fn all<'a>(
    slurm: &Slurm,
    user: &str,
    associations: &'a [Association],
    partitions: &'a [String],
    records: &'a Records,
) -> Vec<Route<'a>> {
    let any_has_list = |kind| partitions.iter().any(|line| has_list(line, kind));
    let groups = any_has_list("Groups")
        .then(|| ask_id(&slurm.runner, "groups", "-Gn", user))
        .flatten();
    let groups: Option<Vec<&str>> = groups.as_ref().map(|it| it.split_whitespace().collect());
    let lists_cover_children = any_has_list("Accounts") && config::is_at_least(slurm, (23, 2));
    // Unless the site enforces the associations' lists, everyone may use every QOS.
    let open_qos: Vec<&str> = if !associations.is_empty()
        && config::has(slurm, "AccountingStorageEnforce", "qos") == Some(false)
    {
        records
            .all_settings()
            .into_iter()
            .flatten()
            .map(|(name, _)| name.as_str())
            .sorted()
            .collect()
    } else {
        Vec::new()
    };
    let mut routes = Vec::new();
    for line in partitions {
        let is_outsider = groups
            .as_ref()
            .is_some_and(|it| !admits(line, "Groups", it));
        if user != "root" && (is_outsider || field(line, "RootOnly") == "YES") {
            continue;
        }
        let are_groups_unknown = groups.is_none() && has_list(line, "Groups");
        if associations.is_empty() {
            routes.push(Route {
                account: "",
                own_partition: "",
                qos: "",
                partition: line,
                is_unsure: are_groups_unknown
                    || has_list(line, "Accounts")
                    || has_list(line, "Qos"),
            });
        }
        let queue = field(line, "PartitionName");
        for own in associations {
            let is_replaced = own.partition.is_empty()
                && !queue.is_empty()
                && associations
                    .iter()
                    .any(|it| it.account == own.account && it.partition == queue);
            if is_replaced || !(line.is_empty() || ["", queue].contains(&&*own.partition)) {
                continue;
            }
            let mut accounts = vec![own.account.as_str()];
            let mut are_parents_hidden = false;
            if lists_cover_children && has_list(line, "Accounts") {
                let above = records.accounts_from(&own.account);
                accounts.extend(above.iter().filter_map(|it| name_of(it, "Account")));
                // A hidden parent can change the answer unless the account itself is listed.
                are_parents_hidden = accounts.last() != Some(&"root")
                    && admits(line, "Accounts", &accounts) == admits(line, "Accounts", &[]);
            }
            if !are_parents_hidden && !admits(line, "Accounts", &accounts) {
                continue;
            }
            let mut names: Vec<&str> = own.qos.iter().map(String::as_str).collect();
            if names.is_empty() {
                names.push(&own.default_qos);
            }
            names.extend(&open_qos);
            names.retain(|qos| admits(line, "Qos", &[qos]));
            for qos in names {
                routes.push(Route {
                    account: &own.account,
                    own_partition: &own.partition,
                    qos,
                    partition: line,
                    is_unsure: are_groups_unknown || are_parents_hidden,
                });
            }
        }
    }
    routes
}

/// The different names that are not empty, in the order in which they first appear.
pub fn distinct<'a>(names: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
    names
        .into_iter()
        .filter(|name| !name.is_empty())
        .unique()
        .collect()
}

/// A row for each account, QOS and partition that the user may use.
pub fn access(associations: &[Association], routes: &[Route]) -> Vec<Rule> {
    let accounts = distinct(associations.iter().map(|it| &*it.account));
    let all_qos = distinct(routes.iter().map(|it| it.qos));
    let only = |rule: Rule, what: &str, some: Vec<&str>, all: &[&str]| {
        if some.len() < all.len() {
            rule.note(format!("with {what} {}", some.join(" or ")))
        } else {
            rule
        }
    };
    let defaults = || associations.iter().filter(|it| it.is_default);
    let mut rules = Vec::new();
    for name in &accounts {
        let is_default = defaults().any(|it| it.account == *name);
        rules.push(Rule::access(Scope::Account, name, is_default));
    }
    for name in &all_qos {
        let is_default = defaults().any(|it| it.default_qos == *name);
        let its = routes.iter().filter(|it| it.qos == *name);
        let rule = Rule::access(Scope::Qos, name, is_default);
        let mut rule = only(
            rule,
            "account",
            distinct(its.map(|it| it.account)),
            &accounts,
        );
        let default_of = associations.iter().filter(|it| it.default_qos == *name);
        let default_of = distinct(default_of.map(|it| &*it.account));
        if !is_default && !default_of.is_empty() {
            rule = rule.note(format!("default of {}", default_of.join(" and ")));
        }
        rules.push(rule);
    }
    for name in distinct(routes.iter().map(Route::queue)) {
        let its: Vec<&Route> = routes.iter().filter(|it| it.queue() == name).collect();
        let line = its[0].partition;
        let mut rule = Rule::access(Scope::Queue, name, field(line, "Default") == "YES");
        let its_accounts = distinct(its.iter().map(|it| it.account));
        rule = only(rule, "account", its_accounts, &accounts);
        rule = only(rule, "QOS", distinct(its.iter().map(|it| it.qos)), &all_qos);
        if matches!(field(line, "State"), "DRAIN" | "INACTIVE") {
            rule = rule.note("closed to new jobs now");
        }
        if field(line, "ReqResv") == "YES" {
            rule = rule.note("with a reservation");
        }
        if its.iter().all(|it| it.is_unsure) {
            rule = rule.note("if its access list admits you");
        }
        rules.push(rule);
    }
    rules
}
