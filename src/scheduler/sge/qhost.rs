//! qhost: the execution hosts, each made into one node from its own values and its queue instances.

use std::collections::HashMap;

use super::{
    NAME,
    instance::{self, Instance},
    values::{self, GPU_RESOURCES, MEMORY_RESOURCES},
    xml::Element,
};
use crate::model::{
    Text,
    cluster::{Node, NodeState},
};

#[derive(Debug, Default)]
pub struct ExecHost {
    pub name: String,
    pub instances: Vec<Instance>,
    cores: Option<u32>,
    /// What is left of a limit on all of its queues together.
    slots_left: Option<u32>,
    memory: Option<u64>,
    memory_free: Option<u64>,
    /// The resource that counts its GPUs, and what is left of it.
    pub gpus_left: Option<(&'static str, u32)>,
    pub gpus: Option<u32>,
    load: Option<f64>,
    features: Vec<Text>,
}

/// The number that starts `2.000000` or `2(gpu0 gpu1)`.
pub fn amount(text: &str) -> Option<u32> {
    text.split('(').next()?.trim().parse::<f64>().ok().filter(|number| number.is_finite()).map(|number| number as u32)
}

impl ExecHost {
    pub fn named(name: &str) -> ExecHost {
        ExecHost { name: name.into(), ..ExecHost::default() }
    }

    /// Reads a `host` element.
    pub fn read(element: &Element) -> Option<ExecHost> {
        let name = Some(element.attribute("name")).filter(|name| !name.is_empty())?;
        let own: HashMap<_, _> =
            element.all("hostvalue").map(|value| (value.attribute("name"), value.text())).collect();
        let value = |name| own.get(name).map(|text| text.trim()).filter(|text| *text != "-");
        // The host's own (h) consumable (c), fixed (f) or measured (l) resources.
        let resources = |kind| element.all("resourcevalue").filter(move |value| value.attribute("dominance") == kind);
        let resource =
            |kind, name: &str| resources(kind).find(|value| value.attribute("name") == name).map(Element::text);
        let gpus = |kind| GPU_RESOURCES.iter().find_map(|name| Some((*name, amount(&resource(kind, name)?)?)));

        let (cores, memory) = (value("num_proc").and_then(amount), value("mem_total").and_then(values::size));
        let unused = memory.zip(value("mem_used").and_then(values::size)).map(|(all, used)| all.saturating_sub(used));
        // What has been promised to jobs is not free, used or not. An overdrawn resource is negative.
        let unpromised = MEMORY_RESOURCES.iter().find_map(|name| resource("hc", name));
        let unpromised = unpromised.map(|text| values::size(&text).unwrap_or(0).min(memory.unwrap_or(u64::MAX)));
        let number = |name| value(name)?.parse::<f64>().ok();
        let load =
            number("load_avg").or_else(|| Some((number("np_load_avg")? * f64::from(cores?) * 100.0).round() / 100.0));
        let gpus_left = gpus("hc").or_else(|| gpus("hl"));
        Some(ExecHost {
            instances: element.all("queue").map(|queue| Instance::from_qhost(queue, name)).collect::<Option<_>>()?,
            cores,
            slots_left: resource("hc", "slots").and_then(|text| amount(&text)),
            memory,
            memory_free: unpromised.or(unused),
            gpus_left,
            // A fixed value only says that there are GPUs.
            gpus: (gpus_left.is_none() && gpus("hf").is_none_or(|(_, count)| count == 0)).then_some(0),
            load: load.filter(|load| load.is_finite()),
            features: value("arch_string")
                .map(Text::from)
                .into_iter()
                .chain(resources("hf").filter_map(feature))
                .collect(),
            ..ExecHost::named(name)
        })
    }

    fn sum(&self, amount: impl Fn(&Instance) -> u32) -> u32 {
        self.instances.iter().map(amount).fold(0, u32::saturating_add)
    }

    /// The slots that a new job could have in one of its queues.
    pub fn free_in(&self, instance: &Instance) -> u32 {
        instance.free().min(self.slots_left.unwrap_or(u32::MAX))
    }

    /// Queues share the host's cores, so their slots add up only as far as there are cores or one queue has slots.
    fn cpus(&self) -> Option<u32> {
        let largest = self.instances.iter().map(|instance| instance.slots).max().filter(|slots| *slots > 0);
        let Some(largest) = largest else { return self.cores };
        let limit = self.slots_left.map(|left| left.saturating_add(self.sum(|instance| instance.used)));
        Some(self.sum(|instance| instance.slots).min(limit.unwrap_or(largest.max(self.cores.unwrap_or(0)))))
    }

    pub fn node(&self) -> Node {
        let (cpus, used) = (self.cpus(), self.sum(|instance| instance.used));
        let free = self.sum(Instance::free).min(cpus.unwrap_or(0).saturating_sub(used));
        let mut node = Node {
            scheduler: NAME,
            name: self.name.as_str().into(),
            state: NodeState::in_service(used, free),
            native_state: instance::letters(&self.instances).into(),
            queues: self.instances.iter().map(|instance| instance.queue.as_str().into()).collect(),
            room_in: self.instances.iter().map(|it| (it.queue.as_str().into(), self.free_in(it))).collect(),
            cpus,
            cpus_free: Some(free),
            memory_bytes: self.memory,
            memory_free_bytes: self.memory_free,
            gpus: self.gpus,
            gpus_free: self.gpus_left.map(|(_, left)| left).or(self.gpus),
            load: self.load,
            features: self.features.clone(),
            ..Node::default()
        };
        let closed: Vec<_> =
            self.instances.iter().filter_map(|instance| Some((instance, instance.closure()?))).collect();
        let is_all = closed.len() == self.instances.len();
        node.reason = match &closed[..] {
            [(_, (_, first)), rest @ ..] if is_all && rest.iter().all(|(_, (_, reason))| reason == first) => {
                first.into()
            }
            _ => {
                let worth_saying = closed.iter().filter(|(instance, _)| is_all || instance.slots > 0);
                let each = worth_saying.map(|(instance, (_, reason))| format!("{}: {reason}", instance.queue));
                each.collect::<Vec<_>>().join("; ").into()
            }
        };
        // The queue that is nearest to taking jobs again speaks for the host.
        match closed.iter().map(|(_, (state, _))| *state).min().filter(|_| is_all) {
            None if !is_all => {}
            Some(NodeState::Unknown) => node.doubt(),
            state => {
                let state = state.unwrap_or(NodeState::Drained);
                node.state = if state == NodeState::Drained && used > 0 { NodeState::Draining } else { state };
                node.close("in no queue");
            }
        }
        node
    }
}

/// A fixed resource as a job would ask for it. qhost prints true as 1.
fn feature(resource: &Element) -> Option<Text> {
    let (name, value) = (resource.attribute("name"), resource.text());
    match value.trim().trim_end_matches(".000000") {
        _ if name == "arch" || name.starts_with("m_") || MEMORY_RESOURCES.contains(&name) => None,
        "0" | "false" | "NONE" => None,
        "1" | "true" => Some(name.into()),
        value => Some(format!("{name}={value}").into()),
    }
}
