//! The share tree: the shares of a user and their projects, and their recent use.

use std::collections::HashMap;

use crate::{
    backend::sge::{Sge, qconf::Table},
    error::Result,
    model::limits::{FAIR_SHARE, Rule, Scope, Unit},
};

/// The tree is followed to this depth.
const DEEPEST: usize = 16;

#[derive(Default)]
struct Node<'a> {
    name: &'a str,
    shares: f64,
    children: Vec<&'a str>,
}

/// The nodes in the output of `qconf -sstree`, by id.
fn parse(output: &str) -> HashMap<&str, Node<'_>> {
    let mut nodes: HashMap<&str, Node> = HashMap::new();
    let mut id = "";
    for (key, value) in output.lines().filter_map(|line| line.split_once('=')) {
        if key == "id" {
            id = value;
        }
        let node = nodes.entry(id).or_default();
        match key {
            "name" => node.name = value,
            "shares" => node.shares = value.parse().unwrap_or(0.0),
            "childnodes" => node.children = value.split(',').map(str::trim).collect(),
            _ => {}
        }
    }
    nodes
}

/// A node that counts a user's jobs.
struct Leaf<'a> {
    /// Empty for a user's node outside all projects.
    project: &'a str,
    /// The user's name, or the project's if its users have no nodes.
    name: &'a str,
    /// Its part of all shares. Beside `default` that depends on how many users there are.
    share: Option<f64>,
}

fn leaves<'a>(
    nodes: &HashMap<&str, Node<'a>>,
    user: &'a str,
    projects: &Projects,
) -> Vec<Leaf<'a>> {
    let mut leaves = Vec::new();
    let mut defaults = Vec::new();
    let mut open = vec![("0", "", Some(1.0), 0)];
    while let Some((id, project, share, depth)) = open.pop() {
        let Some(node) = nodes.get(id).filter(|_| depth < DEEPEST) else {
            continue;
        };
        let is_project = projects.all.iter().any(|it| it == node.name);
        if is_project && !projects.usable.iter().any(|it| it == node.name) {
            continue;
        }
        let project = if is_project { node.name } else { project };
        let children = || {
            node.children
                .iter()
                .filter_map(|id| Some((*id, nodes.get(id)?)))
        };
        if children().next().is_none() {
            let name = node.name;
            if is_project || name == user {
                leaves.push(Leaf {
                    project,
                    name,
                    share,
                });
            } else if name == "default" {
                defaults.push(project);
            }
        }
        let total: f64 = children().map(|(_, child)| child.shares).sum();
        let is_known = total > 0.0 && children().all(|(_, child)| child.name != "default");
        for (id, child) in children().rev() {
            let share = share
                .filter(|_| is_known)
                .map(|it| it * child.shares / total);
            open.push((id, project, share, depth + 1));
        }
    }
    for project in defaults {
        if leaves.iter().all(|leaf| leaf.project != project) {
            leaves.push(Leaf {
                project,
                name: user,
                share: None,
            });
        }
    }
    leaves
}

pub struct Projects<'a> {
    pub all: &'a [String],
    pub usable: &'a [String],
}

/// The lines of sge_share_mon, which many sites do not put on `PATH`.
fn monitor(sge: &Sge) -> Option<String> {
    sge.machine.find("sge_share_mon")?;
    let fields = "node_name,user_name,project_name,actual_share";
    let call = sge
        .call("sge_share_mon")
        .args(["-c", "1", "-n", "-f", fields]);
    sge.run_unchecked(&call).ok()?.output()
}

fn actual_share(monitor: &str, leaf: &Leaf) -> Option<f64> {
    monitor.lines().find_map(|line| {
        let field = |key: &str| {
            line.split('\t')
                .find_map(|it| it.strip_prefix(key)?.strip_prefix('='))
        };
        let name = field("node_name")?.rsplit('/').next()?;
        let is_it = name == leaf.name && field("project_name")? == leaf.project;
        field("actual_share").filter(|_| is_it)?.parse().ok()
    })
}

/// `scheduler` is the scheduler's configuration.
pub fn of(sge: &Sge, user: &str, projects: &Projects, scheduler: &Table) -> Result<Vec<Rule>> {
    let of_site = |note: String| Rule::new(Scope::Site, "", FAIR_SHARE).note(note);
    let mut rules = Vec::new();
    if let Some(tickets) = scheduler.cap("weight_tickets_share") {
        let tree = sge.qconf(&["-sstree"])?;
        let leaves = leaves(&parse(&tree), user, projects);
        if leaves.is_empty() {
            rules.push(of_site(format!("the share tree gives {user} no tickets")));
        }
        let monitor = leaves
            .first()
            .and_then(|_| monitor(sge))
            .unwrap_or_default();
        for leaf in leaves {
            let rule = match leaf.project {
                "" => Rule::new(Scope::User, user, FAIR_SHARE),
                project => Rule::new(Scope::Project, project, FAIR_SHARE),
            };
            let mut rule = Rule {
                limit: leaf.share,
                used: actual_share(&monitor, &leaf),
                unit: Some(Unit::Fraction),
                ..rule
            };
            if sge.machine.find("sge_share_mon").is_none() {
                rule = rule.note("recent use is unknown without sge_share_mon on PATH");
            }
            rules.push(rule.note(format!(
                "the share tree gives out {tickets} tickets, which raise priority"
            )));
        }
    }
    if let Some(tickets) = scheduler.cap("weight_tickets_functional") {
        let settings = Table::parse(&sge.qconf(&["-suser", user])?);
        if let Some(shares) = settings.get("fshare") {
            rules.push(Rule::new(Scope::User, user, FAIR_SHARE).note(format!(
                "{shares} functional shares in {tickets} tickets, whatever the past use"
            )));
        }
    } else if rules.is_empty() {
        rules.push(of_site("it has no effect on priority here".into()));
    }
    Ok(rules)
}
