//! Queue instances: one queue on one host, as `qstat -f` and `qhost -q` list them.

use itertools::Itertools;

use super::{free::Free, values, xml::Element};
use crate::model::{TimeLimit, cluster::NodeState};

/// The node state and the reason for each state letter of a queue instance, the most serious first.
const LETTERS: [(char, NodeState, &str); 12] = [
    ('u', NodeState::Down, "not responding"),
    ('E', NodeState::Down, "in an error state"),
    ('c', NodeState::Down, "its configuration is ambiguous"),
    ('o', NodeState::Drained, "being removed"),
    ('d', NodeState::Drained, "disabled"),
    ('s', NodeState::Drained, "suspended"),
    ('D', NodeState::Maintenance, "disabled by its calendar"),
    ('C', NodeState::Maintenance, "suspended by its calendar"),
    (
        'S',
        NodeState::Allocated,
        "suspended in favour of another queue",
    ),
    ('P', NodeState::Allocated, "preempted"),
    (
        'A',
        NodeState::Allocated,
        "load is over the suspend threshold",
    ),
    ('a', NodeState::Allocated, "load is over the threshold"),
];

/// The value of a resource, as `-F` lists it.
#[derive(Debug)]
pub struct Offer {
    pub name: String,
    /// The owner of the value: the cluster (`g`), the host (`h`) or the queue (`q`).
    pub layer: char,
    /// The kind of value: the rest of a consumable (`c`), a fixed value (`f`) or a load value
    /// (`l`).
    pub source: char,
    pub value: String,
}

impl Offer {
    /// `kind` is the attribute that has the two letters.
    pub fn read(element: &Element, kind: &str) -> Option<Offer> {
        let mut letters = element
            .attribute(kind)
            .chars()
            .map(|letter| letter.to_ascii_lowercase());
        let (layer, source) = letters.next().zip(letters.next())?;
        Some(Offer {
            name: element.attribute("name").into(),
            layer,
            source,
            value: element.text().trim().into(),
        })
    }
}

#[derive(Debug, Default)]
pub struct Instance {
    pub queue: String,
    pub host: String,
    pub slots: u32,
    pub used: u32,
    pub reserved: u32,
    pub letters: String,
    /// The master's message about an error state.
    message: String,
    pub time_limit: TimeLimit,
    pub offers: Vec<Offer>,
    pub free: Free,
}

impl Instance {
    /// Reads a `Queue-List` element.
    pub fn from_qstat(element: &Element) -> Option<Instance> {
        let name = element.get("name");
        let (queue, host) = name.split_once('@')?;
        let limit = |name| {
            let resource = element
                .all("resource")
                .find(|resource| resource.attribute("name") == name);
            resource.map_or(TimeLimit::Unknown, |resource| {
                values::time_limit(&resource.text())
            })
        };
        let hard = limit("h_rt");
        let soft = limit("s_rt");
        Some(Instance {
            queue: queue.into(),
            host: host.into(),
            slots: element.number("slots_total")?,
            used: element.number("slots_used")?,
            reserved: element.number("slots_resv").unwrap_or(0),
            letters: element.get("state").trim().into(),
            message: element.get("message").trim().into(),
            time_limit: hard
                .seconds()
                .into_iter()
                .chain(soft.seconds())
                .min()
                .map_or(hard, TimeLimit::Seconds),
            offers: element
                .all("resource")
                .filter_map(|resource| Offer::read(resource, "type"))
                .collect(),
            free: Free::default(),
        })
    }

    /// Reads a `queue` element. The reserved slots are ignored, because qhost may print those of
    /// another queue.
    pub fn from_qhost(element: &Element, host: &str) -> Option<Instance> {
        let value = |name| element.named(name).map(Element::text);
        Some(Instance {
            queue: element.attribute("name").into(),
            host: host.into(),
            slots: value("slots")?.trim().parse().ok()?,
            used: value("slots_used")?.trim().parse().ok()?,
            letters: value("state_string").unwrap_or_default().trim().into(),
            ..Instance::default()
        })
    }

    /// The state and the reason, if the instance accepts no jobs.
    pub fn closed_state(&self) -> Option<(NodeState, String)> {
        let known = LETTERS
            .iter()
            .find(|(letter, ..)| self.letters.contains(*letter));
        match known {
            Some(('E' | 'c', state, _)) if !self.message.is_empty() => {
                Some((*state, self.message.clone()))
            }
            Some((_, state, reason)) => Some((*state, (*reason).into())),
            None if !self.letters.is_empty() => {
                Some((NodeState::Unknown, format!("state {}", self.letters)))
            }
            None => (self.slots == 0).then(|| (NodeState::Drained, "no slots".into())),
        }
    }

    /// The unused slots. A job in a reservation counts as both used and reserved, so the result may
    /// be too low.
    pub fn unused(&self) -> u32 {
        if self.letters.is_empty() {
            self.slots
                .saturating_sub(self.used)
                .saturating_sub(self.reserved)
        } else {
            0
        }
    }
}

/// The distinct states of some instances, as a comma list.
pub fn letters<'a>(instances: impl IntoIterator<Item = &'a Instance>) -> String {
    instances
        .into_iter()
        .map(|instance| &*instance.letters)
        .filter(|letters| !letters.is_empty())
        .sorted()
        .dedup()
        .join(",")
}
