//! CPUs, memory and GPUs in a site's own terms: a parallel environment, and the requests that `-l`
//! takes.

use std::collections::HashMap;

use itertools::Itertools;

use super::{
    Sge,
    complex::{Complex, Kind},
    counting::{Counting, MODEL_RESOURCES},
    values::Requests,
};
use crate::{
    error::{Error, Result},
    model::request::{Gpus, SiteNames},
};

/// The request that gives at least `bytes` to a job with `slots` slots on one host.
pub fn of_bytes(resource: &Complex, bytes: u64, slots: u32) -> (String, String) {
    let kilobytes = bytes.div_ceil(1024 * u64::from(resource.times(slots, 1)));
    let (count, unit) = [(1 << 20, 'G'), (1 << 10, 'M')]
        .into_iter()
        .find_map(|(size, unit)| {
            kilobytes
                .is_multiple_of(size)
                .then_some((kilobytes / size, unit))
        })
        .unwrap_or((kilobytes, 'K'));
    (resource.name.clone(), format!("{count}{unit}"))
}

/// The request that gives `gpus` GPUs to a job with `slots` slots on one host.
pub fn of_gpus(resource: &Complex, gpus: u32, slots: u32) -> Result<(String, String)> {
    let name = &resource.name;
    let count = f64::from(gpus);
    let times = f64::from(resource.times(slots, 1));
    let share = count / times;
    let value = match resource.kind {
        Kind::Flag if gpus > 1 => {
            return Err(Error::usage(format!(
                "this site's resource {name} is true or false, and takes no count"
            ))
            .hint(
                "ask for --gpus 1, or see the site's guide for how it gives a job several GPUs",
            ));
        }
        Kind::Flag => (gpus == 1).to_string(),
        // The scheduler rounds slots times share down to whole devices. A share that is slightly
        // too small would give one GPU too few.
        Kind::Devices if share * times != count || (gpus > 0 && count / share < times) => {
            return Err(Error::usage(format!(
                "this site counts {name} for each CPU, and {gpus} cannot be divided equally"
            ))
            .hint(format!(
                "ask for a number of CPUs that divides {gpus}, or for a power of two"
            )));
        }
        Kind::Devices => share.to_string(),
        // The share is rounded down, because a larger one would take one more GPU from the host.
        _ => ((share * 1e6).floor() / 1e6).to_string(),
    };
    Ok((name.clone(), value))
}

/// The requests for another number of slots, with the same totals of memory and GPUs.
pub fn for_slot_count(
    counting: &Counting,
    old: &Requests,
    old_slots: u32,
    new_slots: u32,
) -> Result<Requests> {
    let total = |resource: &Complex| {
        let each = resource
            .amount(old.get(&resource.name)?)
            .filter(|each| each.is_finite())?;
        let before = resource.times(old_slots, 1);
        let after = resource.times(new_slots, 1);
        (before != after).then_some(each * f64::from(before))
    };
    let mut new = old.clone();
    for resource in &counting.memory {
        if let Some(bytes) = total(resource) {
            new.set(of_bytes(resource, bytes as u64, new_slots));
        }
    }
    for resource in counting
        .gpus
        .iter()
        .filter(|resource| resource.kind != Kind::Flag)
    {
        if let Some(gpus) = total(resource) {
            new.set(of_gpus(resource, (gpus - 0.01).ceil() as u32, new_slots)?);
        }
    }
    Ok(new)
}

fn requestable<'a>(counting: &'a Counting, name: &str) -> Result<&'a Complex> {
    let all = counting
        .complexes
        .iter()
        .filter(|complex| complex.is_requestable);
    counting
        .get(name)
        .filter(|complex| complex.is_requestable)
        .ok_or_else(|| Error::unknown("resource", name, all.map(|complex| complex.name.as_str())))
}

fn none_for(what: &str, flag: &str, key: &str) -> Error {
    Error::usage(format!(
        "none of this site's resources is known to stand for {what}"
    ))
    .hint(format!(
        "'qconf -sc' lists its resources; name one with {flag}, or as {key} in the configuration"
    ))
}

impl Sge {
    /// The resources to set for a memory request. `already` has the job's other requests.
    pub(super) fn memory_resources(
        &self,
        names: &SiteNames,
        already: &Requests,
        queue: Option<&str>,
    ) -> Result<Vec<Complex>> {
        let counting = self.read_counting()?;
        let already = counting.with_full_names(already);
        let named: Vec<&str> = match &names.memory {
            Some(list) => list.split(',').collect(),
            None => counting.named_memory.iter().map(String::as_str).collect(),
        };
        let mut chosen: Vec<&Complex> = named
            .iter()
            .map(|name| requestable(&counting, name))
            .collect::<Result<_>>()?;
        let known: Vec<&Complex> = counting
            .memory
            .iter()
            .filter_map(|it| requestable(&counting, &it.name).ok())
            .collect();
        let is_asked = |complex: &Complex| already.get(&complex.name).is_some();
        if named.is_empty() {
            // A limit that kept its old value would kill the job below its new memory.
            chosen.extend(known.iter().filter(|it| is_asked(it)));
        }
        let is_needed = |it: &&Complex| it.is_forced || (named.is_empty() && it.is_consumable());
        let mut counted: Vec<&Complex> = known.iter().copied().filter(is_needed).collect();
        if counted
            .iter()
            .any(|it| !chosen.contains(it) && !is_asked(it))
        {
            self.keep_common(&mut counted, queue);
        }
        counted.retain(|it| !chosen.contains(it) && !is_asked(it));
        chosen.append(&mut counted);
        if chosen.is_empty() {
            let usual = known
                .iter()
                .find(|it| !it.is_consumable() || it.name == "h_vmem");
            chosen
                .push(usual.ok_or_else(|| none_for("memory", "--memory-resource", "sge.memory"))?);
        }
        if named.is_empty() {
            chosen.sort_by_key(|it| known.iter().position(|other| other == it));
        }
        Ok(chosen.into_iter().cloned().collect())
    }

    /// Drops the resources that fewer than half of the job's queue instances have. A request for
    /// one would rule out all the other instances.
    pub(super) fn keep_common(&self, resources: &mut Vec<&Complex>, queue: Option<&str>) {
        let Some(offers) = self.count_offers(resources, queue) else {
            return;
        };
        // Every instance has `qname`. If that is missing, the listing has no resources at all.
        let Some(&instances) = offers.get("qname") else {
            return;
        };
        let offering = |complex: &Complex| offers.get(&complex.name).copied().unwrap_or(0);
        resources.retain(|complex| offering(complex) * 2 >= instances);
    }

    /// For `qname` and each of these resources, the number of responding queue instances that offer
    /// it.
    fn count_offers(
        &self,
        resources: &[&Complex],
        queue: Option<&str>,
    ) -> Option<HashMap<String, usize>> {
        let list = format!("qname,{}", resources.iter().map(|it| &it.name).join(","));
        let call = self
            .qstat("offers")
            .ok()?
            .args(["-f", "-F", &list, "-s", "r", "-u", "nobody"])
            .args(queue.into_iter().flat_map(|queue| ["-q", queue]));
        let reply = self.run_unchecked(&call).ok()?;
        let root = self.document(&call, &reply, &["job_info"]).ok()?;
        let offers = root
            .items("queue_info")
            .iter()
            .filter(|instance| !instance.get("state").contains('u'))
            .flat_map(|instance| instance.all("resource"));
        Some(offers.counts_by(|resource| resource.attribute("name").into()))
    }

    /// The resource to set for a GPU request: the one that the user named, or that the job already
    /// requests, or that counts GPUs of any model.
    pub(super) fn gpu_resource(&self, names: &SiteNames, already: &Requests) -> Result<Complex> {
        let counting = self.read_counting()?;
        if let Some(name) = names.gpus.as_ref().or(counting.named_gpus.as_ref()) {
            return requestable(&counting, name).cloned();
        }
        let already = counting.with_full_names(already);
        let counters: Vec<&Complex> = counting
            .defined_gpus()
            .filter(|complex| complex.is_requestable)
            .collect();
        let asked = counters
            .iter()
            .find(|complex| already.get(&complex.name).is_some());
        if let Some(counter) = asked.or(counters
            .first()
            .filter(|complex| counting.counts_all_gpus(complex)))
        {
            return Ok((*counter).clone());
        }
        let selects_hosts = |it: &&Complex| {
            matches!(it.kind, Kind::Flag | Kind::Number)
                && it.is_requestable
                && counting.counts_all_gpus(it)
        };
        match counters[..] {
            [only] => Ok(only.clone()),
            [] => counting
                .complexes
                .iter()
                .find(selects_hosts)
                .cloned()
                .ok_or_else(|| none_for("GPUs", "--gpu-resource", "sge.gpus")),
            _ => Err(Error::usage(format!(
                "this site counts GPUs in several resources: {}",
                counters.iter().map(|complex| &complex.name).join(", ")
            ))
            .hint("name one with --gpu-resource, or as sge.gpus in the configuration")),
        }
    }

    /// The requests that give `gpus` to a job with `slots` slots on each host.
    ///
    /// Sites offer a model in one of three ways: a counter such as `a100=2`, a text such as
    /// `gpu_type=a100`, or a flag such as `a100=true`.
    pub(super) fn gpu_requests(
        &self,
        gpus: &Gpus,
        names: &SiteNames,
        already: &Requests,
        slots: u32,
    ) -> Result<Vec<(String, String)>> {
        let count = || of_gpus(&self.gpu_resource(names, already)?, gpus.count, slots);
        let Some(model) = &gpus.model else {
            return Ok(vec![count()?]);
        };
        let counting = self.read_counting()?;
        let names_model = |complex: &&Complex| {
            complex.is_requestable
                && complex
                    .name
                    .split(['_', '-', '.'])
                    .any(|word| word.eq_ignore_ascii_case(model))
        };
        if let Some(counter) = counting.defined_gpus().find(names_model) {
            return Ok(vec![of_gpus(counter, gpus.count, slots)?]);
        }
        let flag = counting
            .complexes
            .iter()
            .filter(|it| it.kind == Kind::Flag)
            .find(names_model);
        let text = MODEL_RESOURCES.iter().find_map(|name| counting.get(name));
        match flag
            .map(|it| (it, "true"))
            .or(text.map(|it| (it, model.as_str())))
        {
            Some((complex, value)) => Ok(vec![count()?, (complex.name.clone(), value.into())]),
            None => Err(Error::usage(format!(
                "none of this site's resources is known to select GPUs of the model {model}"
            ))
            .hint(format!(
                "ask for --gpus {}; 'qconf -sc' lists the resources, \
                 and --native=-l --native=NAME=VALUE asks for one",
                gpus.count
            ))),
        }
    }

    /// The request that gives a job its hosts to itself.
    pub(super) fn exclusive_request(&self) -> Result<(String, String)> {
        let counting = self.read_counting()?;
        let found = counting
            .complexes
            .iter()
            .find(|it| it.is_exclusive && it.is_requestable);
        let missing = || {
            Error::usage("this site has no resource that gives a job a node to itself")
                .hint("ask for all CPUs of a node with --cpus")
        };
        Ok((found.ok_or_else(missing)?.name.clone(), "true".into()))
    }
}
