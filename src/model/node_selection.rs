//! Which nodes a command is about.

use std::collections::{BTreeSet, HashSet};

use wildmatch::WildMatch;

use super::{
    cluster::{Free, Node, NodeState},
    gpus, hostlist,
    hostlist::without_domain,
};
use crate::error::{Error, Result, if_offered};

/// Filters for nodes. An empty list matches every node.
pub struct NodeSelection {
    pub names: Names,
    /// Names of a `NodeState`, or native states.
    pub states: Vec<String>,
    pub queues: Vec<String>,
    pub gpu_models: Vec<String>,
    /// Names of the scheduler's own resources, of which a node must have one.
    pub resources: Vec<String>,
    pub free: Option<FreeResources>,
}

/// The resources that must be free on a node.
#[derive(Clone, Copy)]
pub struct FreeResources {
    pub cpus: u32,
    pub memory_bytes: u64,
    pub gpus: u32,
}

impl FreeResources {
    /// Whether a job of this size could start now. Every job needs a CPU and some memory.
    fn is_within(self, free: Free) -> bool {
        free.cpus.unwrap_or(0) >= self.cpus.max(1)
            && free.memory_bytes.map_or(self.memory_bytes == 0, |bytes| {
                bytes >= self.memory_bytes.max(1)
            })
            && free.gpus.unwrap_or(0) >= self.gpus
    }
}

impl NodeSelection {
    pub fn matches(&self, node: &Node) -> bool {
        let is_in = |queue: &String| match self.free {
            Some(free) => {
                node.has_free_slots(queue, free.cpus) && free.is_within(node.free_for(queue))
            }
            None => node.is_in(queue),
        };
        let has_resource = |name: &String| node.resource(name).is_some();
        self.names.matches(&node.name)
            && (self.gpu_models.is_empty() || self.has_gpus_of_a_model(node))
            && (self.resources.is_empty() || self.resources.iter().any(has_resource))
            && (self.states.is_empty() || self.states.iter().any(|word| is_in_state(node, word)))
            && if self.queues.is_empty() {
                self.free.is_none_or(|free| free.is_within(node.free()))
            } else {
                self.queues.iter().any(is_in)
            }
    }

    /// Whether the node has one of the models, with as many free GPUs as are wanted.
    fn has_gpus_of_a_model(&self, node: &Node) -> bool {
        let wanted = self.free.map_or(0, |free| free.gpus);
        self.gpu_models.iter().any(|model| {
            node.gpu_stock.iter().any(|stock| {
                stock.model.eq_ignore_ascii_case(model)
                    && node.gpus_free_of(stock).unwrap_or(0) >= wanted
            })
        })
    }

    /// Refuses an unknown name, so that a typing error does not give an empty list.
    /// `all_queues` is called only for a queue that has no nodes.
    pub fn check_spelling(
        &self,
        nodes: &[Node],
        all_queues: impl Fn() -> Result<Vec<String>>,
    ) -> Result<()> {
        let is_state = |word: &str| {
            states_named(word).next().is_some() || nodes.iter().any(|node| is_in_state(node, word))
        };
        if let Some(word) = self.states.iter().find(|word| !is_state(word)) {
            return Err(Error::unknown(
                "node state",
                word,
                NodeState::ALL.iter().map(|state| state.name()),
            ));
        }
        for queue in self
            .queues
            .iter()
            .filter(|queue| !nodes.iter().any(|node| node.is_in(queue)))
        {
            if let Some(known) = if_offered(all_queues())?.filter(|known| !known.contains(queue)) {
                return Err(Error::unknown(
                    "queue",
                    queue,
                    known.iter().map(String::as_str),
                ));
            }
        }
        gpus::check_models(&self.gpu_models, nodes)?;
        for name in &self.resources {
            if nodes.iter().all(|node| node.resource(name).is_none()) {
                let known: BTreeSet<&str> = nodes
                    .iter()
                    .flat_map(|node| &node.resources)
                    .map(|(name, _)| &**name)
                    .collect();
                return Err(Error::unknown("resource", name, known));
            }
        }
        match self.names.first_unknown(nodes) {
            Some(name) => Err(Error::unknown(
                "node",
                name,
                nodes.iter().map(|node| &*node.name),
            )),
            None => Ok(()),
        }
    }
}

/// The states whose name starts with `word`. For example, `drain` matches draining and drained.
fn states_named(word: &str) -> impl Iterator<Item = NodeState> {
    let word = word.to_lowercase();
    NodeState::ALL
        .iter()
        .copied()
        .filter(move |state| word.len() >= 3 && state.name().starts_with(&word))
}

fn is_in_state(node: &Node, word: &str) -> bool {
    match states_named(word).next() {
        Some(_) => states_named(word).any(|state| state == node.state),
        None => {
            node.native_state == word
                || node.native_state.split(['+', ',']).any(|part| part == word)
        }
    }
}

/// The node names and patterns that the user gave. Letter case and the domain do not matter.
#[derive(Default)]
pub struct Names {
    typed: Vec<String>,
    exact: HashSet<String>,
    patterns: Vec<WildMatch>,
}

impl Names {
    pub fn read<'a>(lists: impl Iterator<Item = &'a String>) -> Result<Names> {
        let mut names = Names::default();
        for list in lists {
            let bad = || {
                Error::usage(format!(
                    "'{list}' is not a list of at most {} nodes",
                    hostlist::MAX_HOSTS
                ))
                .hint("write node01,node02 or node[01-04]")
            };
            for name in hostlist::expand(list)
                .filter(|expanded| !expanded.is_empty())
                .ok_or_else(bad)?
            {
                if name.contains(['*', '?']) {
                    names.patterns.push(WildMatch::new_case_insensitive(&name));
                } else if names.exact.insert(name.to_lowercase()) {
                    names.typed.push(name);
                }
            }
        }
        // A name with a domain also matches a node that has none. For `n1.site` this adds the key
        // `n1.`, which `matches` finds for the node `n1` but not for `n1.other`.
        names.exact.extend(
            names
                .typed
                .iter()
                .map(|name| format!("{}.", without_domain(name).to_lowercase())),
        );
        Ok(names)
    }

    fn matches(&self, name: &str) -> bool {
        if self.exact.is_empty() && self.patterns.is_empty() {
            return true;
        }
        let name = name.to_lowercase();
        let is_named = |name: &str| {
            self.exact.contains(name) || self.patterns.iter().any(|it| it.matches(name))
        };
        is_named(&name)
            || is_named(without_domain(&name))
            || self.exact.contains(&format!("{name}."))
    }

    fn first_unknown(&self, nodes: &[Node]) -> Option<&str> {
        if self.typed.is_empty() {
            return None;
        }
        let known: HashSet<String> = nodes
            .iter()
            .map(|node| without_domain(&node.name).to_lowercase())
            .collect();
        self.typed
            .iter()
            .find(|name| !known.contains(&without_domain(name).to_lowercase()))
            .map(String::as_str)
    }
}
