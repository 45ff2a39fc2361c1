//! Resource quota sets: which of their rules apply to a job.

use std::collections::HashMap;

use itertools::Itertools;
use wildmatch::WildMatch;

use super::{Sge, complex::Complex, qconf::setting};
use crate::{backend::common::ask_id, error::Result, model::hostlist};

/// Host groups may hold other groups, to this depth.
const DEEPEST_GROUP: usize = 8;

#[derive(Debug, Default)]
struct Filter {
    patterns: Vec<String>,
    /// Whether the filter is in braces. The limit then applies to each user, host or queue
    /// separately.
    is_for_each: bool,
}

#[derive(Debug, Default)]
pub struct Rule {
    /// The name as in the scheduler's messages: `set/2` or `set/name`.
    pub name: String,
    filters: HashMap<String, Filter>,
    pub limits: Vec<(String, String)>,
}

/// The properties of a job that quota rules filter on.
#[derive(Clone, Debug, Default)]
pub struct Requester {
    pub user: String,
    pub group: Option<String>,
    pub project: Option<String>,
    pub environment: Option<String>,
}

/// One counter of a rule.
pub struct Quota<'a> {
    pub rule: &'a Rule,
    /// The filters in braces, each with the value that it has here.
    pub scope: Vec<(&'static str, &'a str)>,
}

#[derive(Debug, Default)]
pub struct Quotas {
    sets: Vec<Vec<Rule>>,
    /// The members of each user list, by its name with the `@`.
    user_lists: HashMap<String, Vec<String>>,
    host_groups: HashMap<String, Vec<String>>,
}

/// The rules of each enabled set.
fn parse(text: &str) -> Vec<Vec<Rule>> {
    let mut sets = Vec::new();
    for set in text.split("\n}") {
        let set = set.lines().map(str::trim).join("\n");
        let is_enabled =
            setting(&set, "enabled").is_none_or(|it| it.eq_ignore_ascii_case("true") || it == "1");
        if let Some(name) = setting(&set, "name").filter(|_| is_enabled) {
            let lines = set.lines().filter_map(|line| line.strip_prefix("limit "));
            sets.push(
                lines
                    .zip(1..)
                    .map(|(line, position)| rule(name, position, line))
                    .collect(),
            );
        }
    }
    sets
}

fn rule(set: &str, position: usize, line: &str) -> Rule {
    let mut rule = Rule {
        name: format!("{set}/{position}"),
        ..Rule::default()
    };
    // qconf may continue a list on the next line.
    let line = line.split(',').map(str::trim).join(",");
    let mut words = line.split_whitespace();
    while let Some((key, value)) = words.next().zip(words.next()) {
        let items = value.trim_matches(['{', '}']).split(',');
        match key {
            "name" => rule.name = format!("{set}/{value}"),
            "to" => {
                rule.limits = items
                    .filter_map(|it| it.split_once('='))
                    .map(|(a, b)| (a.into(), b.into()))
                    .collect()
            }
            _ => {
                let filter = Filter {
                    patterns: items.map(String::from).collect(),
                    is_for_each: value.starts_with('{'),
                };
                rule.filters.insert(key.into(), filter);
            }
        }
    }
    rule
}

impl Quotas {
    pub fn read(sge: &Sge) -> Result<Quotas> {
        let mut quotas = Quotas {
            sets: parse(&sge.qconf(&["-srqs"])?),
            ..Quotas::default()
        };
        let lists: Vec<String> = quotas
            .groups_in("users")
            .iter()
            .map(|name| name[1..].to_string())
            .collect();
        quotas.read_user_lists(sge, &lists)?;
        let mut wanted = quotas.groups_in("hosts");
        for _ in 0..DEEPEST_GROUP {
            let mut inner = Vec::new();
            for group in sge.tables("host groups", "-shgrp", &wanted, "group_name")? {
                let members: Vec<String> = group.list("hostlist").map(String::from).collect();
                inner.extend(
                    members
                        .iter()
                        .filter(|member| member.starts_with('@'))
                        .cloned(),
                );
                quotas
                    .host_groups
                    .insert(group.get("group_name").unwrap_or_default().into(), members);
            }
            inner.retain(|name| !quotas.host_groups.contains_key(name));
            wanted = inner;
        }
        Ok(quotas)
    }

    /// Reads the members of these access lists, whose names have no `@`.
    pub fn read_user_lists(&mut self, sge: &Sge, names: &[String]) -> Result<()> {
        for list in sge.tables("user lists", "-su", names, "name")? {
            let name = format!("@{}", list.get("name").unwrap_or_default());
            self.user_lists
                .insert(name, list.list("entries").map(String::from).collect());
        }
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.sets.is_empty()
    }

    /// Whether any rule has a filter of this kind, such as `projects`.
    pub fn depends_on(&self, kind: &str) -> bool {
        self.sets
            .iter()
            .flatten()
            .any(|rule| rule.filters.contains_key(kind))
    }

    fn groups_in(&self, kind: &str) -> Vec<String> {
        self.sets
            .iter()
            .flatten()
            .flat_map(|rule| rule.patterns(kind))
            .map(|pattern| pattern.trim_start_matches('!'))
            .filter(|name| name.starts_with('@') && !name.contains(['*', '?']))
            .sorted()
            .dedup()
            .map(String::from)
            .collect()
    }

    /// The requester of a job with no options: the user, with their primary group and default
    /// project.
    pub fn requester(&self, sge: &Sge, user: &str) -> Requester {
        let mut requester = Requester {
            user: user.into(),
            ..Requester::default()
        };
        if self
            .user_lists
            .values()
            .flatten()
            .any(|entry| entry.starts_with('@'))
        {
            requester.group = ask_id(&sge.runner, "group", "-gn", user);
        }
        if self.depends_on("projects") {
            requester.project = default_project(sge, user);
        }
        requester
    }

    /// The first rule of each set that applies to a job in this queue instance. A set is left out
    /// if it is unknown which of its rules applies.
    pub fn of<'a>(
        &'a self,
        requester: &'a Requester,
        queue: &'a str,
        host: &'a str,
    ) -> Vec<Quota<'a>> {
        let values = [
            ("users", Some(requester.user.as_str())),
            ("projects", requester.project.as_deref()),
            ("pes", requester.environment.as_deref()),
            ("queues", Some(queue)),
            ("hosts", Some(host)),
        ];
        let mut found = Vec::new();
        for set in &self.sets {
            for rule in set {
                let filter_results = values.map(|(kind, value)| match rule.filters.get(kind) {
                    Some(filter) => self.admits(filter, kind, value, requester),
                    None => Some(true),
                });
                if filter_results.contains(&Some(false)) {
                    continue;
                }
                if !filter_results.contains(&None) {
                    let is_for_each = |kind: &str| {
                        rule.filters
                            .get(kind)
                            .is_some_and(|filter| filter.is_for_each)
                    };
                    let scope = values.iter().filter(|(kind, _)| is_for_each(kind));
                    found.push(Quota {
                        rule,
                        scope: scope
                            .filter_map(|(kind, it)| Some((*kind, (*it)?)))
                            .collect(),
                    });
                }
                break;
            }
        }
        found
    }

    /// Whether the value passes the filter. The result is `None` if a group's members are not
    /// known.
    fn admits(
        &self,
        filter: &Filter,
        kind: &str,
        value: Option<&str>,
        requester: &Requester,
    ) -> Option<bool> {
        let mut is_listed = false;
        let mut has_list = false;
        for pattern in &filter.patterns {
            let name = pattern.trim_start_matches('!');
            let matches = match value {
                None => false,
                Some(_) if name.starts_with('@') && kind == "users" => {
                    self.lists_user(name, requester)?
                }
                Some(host) if kind == "hosts" => self.covers_host(name, host, 0)?,
                Some(value) => WildMatch::new(name).matches(value),
            };
            if !pattern.starts_with('!') {
                is_listed |= matches;
                has_list = true;
            } else if matches {
                return Some(false);
            }
        }
        Some(is_listed || !has_list)
    }

    /// Whether the list with this `@name` has the user, if that is known.
    pub fn lists_user(&self, list: &str, requester: &Requester) -> Option<bool> {
        let entries = self.user_lists.get(list)?;
        let mut groups = entries
            .iter()
            .filter_map(|entry| entry.strip_prefix('@'))
            .peekable();
        if entries.contains(&requester.user) || groups.peek().is_none() {
            return Some(entries.contains(&requester.user));
        }
        let own = requester.group.as_deref()?;
        Some(groups.any(|group| group == own))
    }

    fn covers_host(&self, name: &str, host: &str, depth: usize) -> Option<bool> {
        if !name.starts_with('@') {
            return Some(
                hostlist::same(name, host)
                    || (name.contains(['*', '?']) && WildMatch::new(name).matches(host)),
            );
        }
        for member in self
            .host_groups
            .get(name)
            .filter(|_| depth < DEEPEST_GROUP)?
        {
            if self.covers_host(member, host, depth + 1)? {
                return Some(true);
            }
        }
        Some(false)
    }
}

/// The project of a user's jobs that name none.
pub fn default_project(sge: &Sge, user: &str) -> Option<String> {
    let settings = sge.qconf(&["-suser", user]).ok()?;
    setting(&settings, "default_project")
        .filter(|name| *name != "NONE")
        .map(String::from)
}

impl Rule {
    /// The patterns of a filter such as `queues`. Without that filter there are none.
    pub fn patterns(&self, kind: &str) -> &[String] {
        self.filters.get(kind).map_or(&[], |it| &it.patterns)
    }
}

impl Quota<'_> {
    /// A name for this counter. It is the same in all queue instances that share the counter.
    pub fn pool(&self, resource: &str) -> String {
        format!("{resource} of {} {:?}", self.rule.name, self.scope)
    }
}

/// A rule's limit as a number. Of the limits that depend on the host, only `$num_proc` and its
/// multiples are known.
pub fn amount(resource: &Complex, limit: &str, cores: Option<u32>) -> Option<f64> {
    let Some(formula) = limit.strip_prefix('$') else {
        return resource.amount(limit);
    };
    let (name, factor) = formula.split_once('*').unwrap_or((formula, "1"));
    Some(f64::from(cores.filter(|_| name == "num_proc")?) * factor.parse::<f64>().ok()?)
}

#[test]
fn the_first_rule_that_matches_holds_and_a_set_in_doubt_is_left_out() {
    let sets = parse(
        "{\n name a\n enabled TRUE\n limit users !amy to slots=1\n limit pes * to slots=2\n \
         limit name each users {*} hosts {n1,   n2} to slots=3\n limit to slots=4\n}\n\
         {\n name off\n enabled FALSE\n limit to slots=5\n}\n\
         {\n name doubt\n enabled TRUE\n limit users @staff to slots=6\n limit to slots=7\n}\n",
    );
    let quotas = Quotas {
        sets,
        ..Quotas::default()
    };
    let amy = Requester {
        user: "amy".into(),
        ..Requester::default()
    };
    let names = |host| {
        quotas
            .of(&amy, "q", host)
            .iter()
            .map(|quota| quota.rule.name.clone())
            .collect::<Vec<_>>()
    };
    assert_eq!(
        [names("n2.example.org"), names("n3")],
        [["a/each"], ["a/4"]]
    );
}
