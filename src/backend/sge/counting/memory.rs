//! Which resources stand for a job's memory.
//!
//! Grid Engine has one type for memory, disk space and GPU memory. A resource of that type counts
//! as memory if it is consumable or forced, unless its name or its size shows that it is something
//! else.

use itertools::Itertools;

use super::{Counting, has_any, is_gpu_name, words};
use crate::{
    backend::sge::{
        Sge,
        complex::{Complex, Kind},
        values,
        values::Requests,
        xml::Element,
    },
    model::Job,
};

/// The built-in and common names, in order of preference.
const USUAL: [&str; 10] = [
    "h_vmem",
    "m_mem_free",
    "h_rss",
    "h_data",
    "s_vmem",
    "mem_free",
    "virtual_free",
    "mem",
    "s_rss",
    "s_data",
];
/// The limits that count virtual memory.
const VIRTUAL: [&str; 4] = ["h_vmem", "s_vmem", "h_data", "s_data"];
/// Parts of the names of sizes that are not a job's memory.
const OTHER_SIZES: [&str; 22] = [
    "disk",
    "scratch",
    "tmp",
    "temp",
    "space",
    "stor",
    "ssd",
    "nvme",
    "hdd",
    "local",
    "lustre",
    "swap",
    "stack",
    "fsize",
    "shm",
    "cache",
    "lock",
    "huge",
    "vram",
    "total",
    "used",
    "bandwidth",
];
/// Sites let jobs reserve more than a host has, but not this many times as much.
const MAX_OVERBOOKING: u64 = 4;

fn is_something_else(name: &str) -> bool {
    let is_other_word =
        |word: &String| word.ends_with("fs") || ["io", "net", "bw"].contains(&word.as_str());
    ["h_core", "s_core"].contains(&name)
        || name.starts_with("m_mem_free_n")
        || has_any(name, &OTHER_SIZES)
        || is_gpu_name(name)
        || words(name).iter().any(is_other_word)
}

fn sounds_like_memory(name: &str) -> bool {
    USUAL.contains(&name) || has_any(name, &["mem", "ram", "rss", "mres", "mfree"])
}

/// The resources for memory, in order of preference. `suits_hosts` costs a call, so it is used only
/// for a name that does not show what the resource is.
pub fn resources(counting: &Counting, suits_hosts: impl Fn(&str) -> bool) -> Vec<Complex> {
    let is_counted = |complex: &Complex| complex.is_consumable() || complex.is_forced;
    let sizes = counting
        .complexes
        .iter()
        .filter(|it| it.kind == Kind::Size && it.is_upper_bound);
    let (mut found, unclear): (Vec<&Complex>, Vec<&Complex>) = sizes
        .filter(|it| !is_something_else(&it.name))
        .partition(|it| sounds_like_memory(&it.name));
    if counting.named_memory.is_empty() && !found.iter().any(|it| is_counted(it)) {
        let unclear: Vec<&Complex> = unclear
            .into_iter()
            .filter(|it| is_counted(it) && suits_hosts(&it.name))
            .collect();
        if let [only] = unclear[..] {
            found.push(only);
        }
    }
    let position = |complex: &Complex| {
        USUAL
            .iter()
            .position(|name| *name == complex.name)
            .unwrap_or(USUAL.len())
    };
    found.sort_by_key(|it| (!it.is_consumable(), !it.is_forced, position(it)));

    let named = counting
        .named_memory
        .iter()
        .map(|name| counting.get_or_assume(name, Kind::Size).into_owned());
    let unlisted = USUAL.iter().filter(|name| counting.get(name).is_none());
    named
        .chain(found.into_iter().cloned())
        .chain(unlisted.map(|it| Complex::assumed(it, Kind::Size)))
        .unique_by(|complex| complex.name.clone())
        .collect()
}

/// Whether the resource could be host memory. It is not if the whole cluster shares it, or if a
/// host has far more of it than it has memory.
pub fn suits_hosts(sge: &Sge, name: &str) -> bool {
    let call = sge.call("qhost").topic(name).args(["-xml", "-F", name]);
    let Ok(reply) = sge.run_unchecked(&call) else {
        return false;
    };
    let Some(root) = Element::parse(&reply.stdout, &["qhost"]) else {
        return true;
    };
    root.all("host").all(|host| {
        let Some(offer) = host.named(name) else {
            return true;
        };
        let sizes = values::size(&offer.text()).zip(
            host.named("mem_total")
                .and_then(|total| values::size(&total.text())),
        );
        !offer.attribute("dominance").starts_with('g')
            && sizes.is_none_or(|(offered, memory)| offered / MAX_OVERBOOKING <= memory)
    })
}

impl Counting {
    /// The resource that stands for the job's memory, and its value: the job's own request, or else
    /// the default.
    fn memory_request<'a>(&'a self, requests: &'a Requests) -> Option<(&'a Complex, &'a str)> {
        let own = |complex: &'a Complex| {
            let value = requests
                .get(&complex.name)
                .filter(|value| complex.amount(value) > Some(0.0))?;
            Some((complex, value))
        };
        let by_default = |complex: &'a Complex| match requests.get(&complex.name) {
            Some(_) => None,
            None => Some((complex, complex.default_request()?)),
        };
        // A default limit on virtual memory is enforced, so it comes before a request that is not
        // consumable.
        let is_counted = |it: &&Complex| {
            it.is_consumable() || self.named_memory.iter().any(|name| it.is_called(name))
        };
        let all = || self.memory.iter();
        let limit = || {
            all()
                .filter(|it| VIRTUAL.contains(&it.name.as_str()))
                .find_map(by_default)
        };
        all()
            .filter(is_counted)
            .find_map(own)
            .or_else(limit)
            .or_else(|| all().find_map(own))
            .or_else(|| all().find_map(by_default))
    }

    pub fn memory_of(&self, requests: &Requests, job: &Job) -> Option<u64> {
        let (complex, value) = self.memory_request(requests)?;
        self.total(complex, value, job).map(|bytes| bytes as u64)
    }

    /// Whether the job's memory is also its limit on virtual memory.
    pub fn limits_virtual_memory(&self, requests: &Requests, job: &Job) -> bool {
        let Some((complex, _)) = self.memory_request(requests) else {
            return false;
        };
        let is_the_same = |name: &&str| {
            let limit = requests
                .get(name)
                .and_then(|it| self.total(&self.get_or_assume(name, Kind::Size), it, job));
            limit.is_some() && limit.map(|bytes| bytes as u64) == self.memory_of(requests, job)
        };
        VIRTUAL.contains(&complex.name.as_str()) || VIRTUAL.iter().any(is_the_same)
    }

    pub fn is_memory(&self, name: &str) -> bool {
        self.memory.iter().any(|complex| complex.name == name)
    }

    /// The consumable or forced sizes that might be memory. The list is empty if the memory
    /// resource is known.
    pub fn unclear_sizes(&self) -> Vec<&str> {
        if !self.named_memory.is_empty()
            || self
                .memory
                .iter()
                .any(|it| it.is_consumable() || it.is_forced)
        {
            return Vec::new();
        }
        self.complexes
            .iter()
            .filter(|it| it.kind == Kind::Size && (it.is_consumable() || it.is_forced))
            .map(|it| it.name.as_str())
            .filter(|name| !is_something_else(name))
            .collect()
    }
}
