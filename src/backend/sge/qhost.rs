//! qhost: the execution hosts, each made into one node from its own values and its queue instances.

use std::collections::HashMap;

use itertools::Itertools;

use super::{
    counting::{Counting, MODEL_RESOURCES, model_counted_by},
    instance,
    instance::{Instance, Offer},
    slots,
    slots::SlotShare,
    values,
    xml::Element,
};
use crate::model::{
    Text,
    cluster::{Free, Node, NodeState},
    gpus::Stock,
};

#[derive(Debug, Default)]
pub struct ExecHost {
    pub name: String,
    pub instances: Vec<Instance>,
    pub cores: Option<u32>,
    pub memory: Option<u64>,
    pub memory_unused: Option<u64>,
    pub gpus: Option<u32>,
    /// The total of each resource that counts GPUs of one model.
    pub model_counters: Vec<(String, u32)>,
    pub offers: Vec<Offer>,
    load: Option<f64>,
    arch: Option<Text>,
}

/// The number that starts `2.000000` or `2(gpu0 gpu1)`.
fn amount(text: &str) -> Option<u32> {
    text.split('(')
        .next()?
        .trim()
        .parse::<f64>()
        .ok()
        .filter(|number| number.is_finite())
        .map(|number| number as u32)
}

impl ExecHost {
    pub fn named(name: &str) -> ExecHost {
        ExecHost {
            name: name.into(),
            ..ExecHost::default()
        }
    }

    /// Reads a `host` element.
    pub fn read(element: &Element) -> Option<ExecHost> {
        let name = Some(element.attribute("name")).filter(|name| !name.is_empty())?;
        let own: HashMap<_, _> = element
            .all("hostvalue")
            .map(|value| (value.attribute("name"), value.text()))
            .collect();
        let value = |name| {
            own.get(name)
                .map(|text| text.trim())
                .filter(|text| *text != "-")
        };
        let cores = value("num_proc").and_then(amount);
        let memory = value("mem_total").and_then(values::size);
        let used = value("mem_used").and_then(values::size);
        let number = |name| value(name)?.parse::<f64>().ok();
        let load = number("load_avg")
            .or_else(|| Some((number("np_load_avg")? * f64::from(cores?) * 100.0).round() / 100.0));
        Some(ExecHost {
            instances: element
                .all("queue")
                .map(|queue| Instance::from_qhost(queue, name))
                .collect::<Option<_>>()?,
            cores,
            memory,
            memory_unused: memory.zip(used).map(|(all, used)| all.saturating_sub(used)),
            offers: element
                .all("resourcevalue")
                .filter_map(|value| Offer::read(value, "dominance"))
                .collect(),
            load: load.filter(|load| load.is_finite()),
            arch: value("arch_string").map(Text::from),
            ..ExecHost::named(name)
        })
    }

    fn sum(&self, amount: impl Fn(&Instance) -> u32) -> u32 {
        self.instances
            .iter()
            .map(amount)
            .fold(0, u32::saturating_add)
    }

    /// The unused part of the host's limit on slots, which all its queues share.
    fn slots_left(&self) -> Option<u32> {
        let offer = self
            .offers
            .iter()
            .find(|it| it.name == "slots" && (it.layer, it.source) == ('h', 'c'))?;
        amount(&offer.value)
    }

    /// What the host and its queues offer, without what belongs to the whole cluster.
    pub fn own_offers(&self) -> impl Iterator<Item = &Offer> {
        let of_queues = self.instances.iter().flat_map(|instance| &instance.offers);
        self.offers
            .iter()
            .chain(of_queues)
            .filter(|offer| offer.layer != 'g')
    }

    /// Whether the host may have GPUs that no resource counts.
    pub fn may_hide_gpus(&self, counting: &Counting) -> bool {
        let is_set = |offer: &&Offer| {
            offer.source == 'c'
                || !(matches!(&*offer.value, "false" | "NONE") || offer.value.parse() == Ok(0.0))
        };
        let is_a_sign = |offer: &Offer| {
            counting.may_hide_gpus(&offer.name) || counting.counts_gpus(&offer.name)
        };
        self.own_offers().filter(is_set).any(is_a_sign)
            || self
                .instances
                .iter()
                .any(|instance| counting.may_be_gpu_slots(&instance.queue))
    }

    /// The GPUs that a new job could have in one of its queues.
    pub fn gpus_free_in(&self, instance: &Instance) -> Option<u32> {
        let is_counted_elsewhere = self.instances.iter().any(|other| other.free.gpus.is_some());
        let none = (is_counted_elsewhere || self.gpus == Some(0)).then_some(0);
        instance.free.gpus.filter(|_| self.gpus != Some(0)).or(none)
    }

    /// What is left of a consumable: the host's own, or that of the only queue that has one.
    fn left_of(&self, name: &str) -> Option<u32> {
        let at = |layer| {
            self.own_offers()
                .filter(move |it| it.name == name && (it.layer, it.source) == (layer, 'c'))
        };
        let of_one_queue = || at('q').next().filter(|_| at('q').count() == 1);
        amount(&at('h').next().or_else(of_one_queue)?.value)
    }

    /// The host's GPUs by model.
    fn gpu_stock(&self, counting: &Counting) -> Vec<Stock> {
        let Some(total) = self.gpus.filter(|gpus| *gpus > 0) else {
            return Vec::new();
        };
        let left = counting.sum_gpus(|it| self.left_of(&it.name).map(f64::from));
        // `sum_gpus` takes a general counter at 0 for one that is not in use.
        let is_used_up = counting
            .defined_gpus()
            .any(|it| counting.counts_all_gpus(it) && self.left_of(&it.name) == Some(0));
        let used = left.map(|left| total.saturating_sub(if is_used_up { 0 } else { left as u32 }));
        let mut stock = Vec::new();
        for (name, total) in &self.model_counters {
            stock.push(Stock {
                model: model_counted_by(name).unwrap_or_default().into(),
                total: *total,
                used: self.left_of(name).map(|left| total.saturating_sub(left)),
                ..Stock::default()
            });
        }
        if stock.len() > 1 {
            // A job that requests only the general counter takes a GPU of an unknown model.
            if stock
                .iter()
                .map(|it| it.used.map(u64::from))
                .sum::<Option<u64>>()
                != used.map(u64::from)
            {
                for own in &mut stock {
                    own.used = None;
                }
            }
            return stock;
        }
        let named = MODEL_RESOURCES.iter().find_map(|name| {
            self.own_offers()
                .find(|offer| offer.name == *name && offer.value != "NONE")
        });
        let model = stock.pop().map(|only| only.model);
        vec![Stock {
            model: model
                .or(named.map(|offer| offer.value.as_str().into()))
                .unwrap_or_default(),
            total,
            used,
            ..Stock::default()
        }]
    }

    /// What is free in one queue. Unless the host limits its slots, the scheduler fills each queue
    /// independently.
    fn free_in(&self, instance: &Instance) -> Free {
        Free {
            cpus: Some(instance.free.share.slots()),
            memory_bytes: instance.free.memory_bytes,
            gpus: self.gpus_free_in(instance),
        }
    }

    /// The CPUs of the node: the sum of its queues' slots, up to the host's limit on slots. Without
    /// that limit, the sum is cut to the cores or to the largest queue, whichever is more. For
    /// example, two queues of 8 slots on 8 cores give 8.
    fn cpus(&self) -> Option<u32> {
        let largest = self
            .instances
            .iter()
            .map(|instance| instance.slots)
            .max()
            .filter(|slots| *slots > 0);
        let Some(largest) = largest else {
            return self.cores;
        };
        let limit = self
            .slots_left()
            .map(|left| left.saturating_add(self.sum(|instance| instance.used)));
        Some(
            self.sum(|instance| instance.slots)
                .min(limit.unwrap_or(largest.max(self.cores.unwrap_or(0)))),
        )
    }

    pub fn node(&self, counting: &Counting) -> Node {
        let cpus = self.cpus();
        let used = self.sum(|instance| instance.used);
        let untaken = self.sum(|instance| {
            if instance.free.is_exclusively_used {
                0
            } else {
                instance.unused()
            }
        });
        let unused = untaken.min(cpus.unwrap_or(0).saturating_sub(used));
        let shares: Vec<&SlotShare> = self
            .instances
            .iter()
            .map(|instance| &instance.free.share)
            .collect();
        let free = slots::total(&shares).min(unused);
        let open = || {
            self.instances
                .iter()
                .filter(|instance| instance.closed_state().is_none())
        };
        let fixed = self
            .offers
            .iter()
            .filter(|offer| (offer.layer, offer.source) == ('h', 'f'));
        let features = fixed
            .filter(|offer| !counting.is_memory(&offer.name))
            .filter_map(feature);
        let gpu_stock = self.gpu_stock(counting);
        let models = gpu_stock.iter().map(|stock| stock.model.clone());
        let [sockets, cores, threads] = ["m_socket", "m_core", "m_thread"].map(|name| {
            let offer = self.offers.iter().find(|offer| offer.name == name)?;
            amount(&offer.value).filter(|count| *count > 0)
        });
        let mut node = Node {
            name: self.name.as_str().into(),
            state: NodeState::in_service(used, unused),
            native_state: instance::letters(&self.instances).into(),
            queues: self
                .instances
                .iter()
                .map(|instance| instance.queue.as_str().into())
                .collect(),
            slots_free_in: self
                .instances
                .iter()
                .map(|it| (it.queue.as_str().into(), it.free.share.slots()))
                .collect(),
            free_in: open()
                .map(|instance| (instance.queue.as_str().into(), self.free_in(instance)))
                .collect(),
            cpus,
            cpus_free: Some(free),
            memory_bytes: self.memory,
            memory_free_bytes: open()
                .filter_map(|instance| instance.free.memory_bytes)
                .max(),
            gpus: self.gpus,
            gpus_free: open()
                .filter_map(|instance| self.gpus_free_in(instance))
                .max(),
            gpu_models: models.filter(|model| !model.is_empty()).collect(),
            gpu_stock,
            sockets,
            cores,
            threads_per_core: threads.zip(cores).map(|(threads, cores)| threads / cores),
            resources: self.offers.iter().map(resource).collect(),
            load: self.load,
            features: self.arch.iter().cloned().chain(features).collect(),
            ..Node::default()
        };
        let closed: Vec<_> = self
            .instances
            .iter()
            .filter_map(|instance| Some((instance, instance.closed_state()?)))
            .collect();
        let is_all = closed.len() == self.instances.len();
        node.reason = match &closed[..] {
            [(_, (_, first)), rest @ ..]
                if is_all && rest.iter().all(|(_, (_, reason))| reason == first) =>
            {
                first.into()
            }
            _ => {
                let worth_saying = closed
                    .iter()
                    .filter(|(instance, _)| is_all || instance.slots > 0);
                worth_saying
                    .map(|(instance, (_, reason))| format!("{}: {reason}", instance.queue))
                    .join("; ")
                    .into()
            }
        };
        if node.reason.is_empty() && (free < unused || untaken == 0) {
            node.reason = open()
                .find_map(|instance| instance.free.reason.as_deref())
                .unwrap_or_default()
                .into();
        }
        // If all queues are closed, the node gets the least serious of their states.
        match closed
            .iter()
            .map(|(_, (state, _))| *state)
            .min()
            .filter(|_| is_all)
        {
            None if !is_all => {}
            Some(NodeState::Unknown) => node.mark_unknown(),
            state => {
                let state = state.unwrap_or(NodeState::Drained);
                node.state = if state == NodeState::Drained && used > 0 {
                    NodeState::Draining
                } else {
                    state
                };
                node.close("in no queue");
            }
        }
        node
    }
}

/// A resource with its value. For a consumable, that is what is left.
fn resource(offer: &Offer) -> (Text, Text) {
    let value = offer.value.trim_end_matches(".000000");
    (offer.name.as_str().into(), value.into())
}

/// A fixed resource as a job would ask for it. qhost prints true as 1.
fn feature(offer: &Offer) -> Option<Text> {
    let name = offer.name.as_str();
    match offer.value.trim_end_matches(".000000") {
        _ if name == "arch" || name.starts_with("m_") => None,
        "0" | "false" | "NONE" => None,
        "1" | "true" => Some(name.into()),
        value => Some(format!("{name}={value}").into()),
    }
}
