//! A job's request for nodes: `select=2:ncpus=4:mem=1gb+1:ngpus=1` is two chunks of one kind and
//! one of another. Each chunk runs on one node, and `place` says whether chunks may share one.

use itertools::Itertools;

use super::values;
use crate::model::units::digits;

/// The names that sites give to the resource for the model of a node's GPUs.
pub const MODEL_RESOURCES: [&str; 5] = ["gpu_model", "gpu_type", "gpumodel", "gputype", "gpu_name"];

/// The resources that a job may ask for with `-l` only if it has no `select`.
pub const OLD_STYLE: [&str; 9] = [
    "nodes",
    "ncpus",
    "mem",
    "vmem",
    "ngpus",
    "mpiprocs",
    "ompthreads",
    "arch",
    "host",
];

#[derive(Clone, Debug, PartialEq)]
pub struct Chunk {
    pub count: u32,
    pub resources: Vec<(String, String)>,
}

impl Chunk {
    pub fn new(count: u32) -> Chunk {
        Chunk {
            count,
            resources: Vec::new(),
        }
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.resources
            .iter()
            .rfind(|(own, _)| own.eq_ignore_ascii_case(name))
            .map(|(_, value)| value.as_str())
    }

    pub fn amount(&self, name: &str) -> Option<u64> {
        values::size(self.get(name)?)
    }

    pub fn set(&mut self, name: &str, value: impl ToString) {
        self.resources
            .retain(|(own, _)| !own.eq_ignore_ascii_case(name));
        self.resources.push((name.into(), value.to_string()));
    }

    pub fn processes(&self) -> u32 {
        self.get("mpiprocs").and_then(digits).unwrap_or(1).max(1)
    }

    /// Gives each of its processes this many CPUs.
    pub fn set_cpus(&mut self, each: u32) {
        self.set("ncpus", each.saturating_mul(self.processes()));
        if self.processes() > 1 || self.get("ompthreads").is_some() {
            self.set("ompthreads", each);
        }
    }

    pub fn cpus_for_each_process(&self) -> u32 {
        self.get("ncpus").and_then(digits).unwrap_or(1) / self.processes()
    }

    pub fn gpu_model(&self) -> Option<&str> {
        MODEL_RESOURCES.iter().find_map(|name| self.get(name))
    }
}

pub fn parse(select: &str) -> Option<Vec<Chunk>> {
    let chunk = |text: &str| {
        let mut parts = text.split(':').peekable();
        let count = parts
            .next_if(|part| !part.contains('='))
            .map_or(Some(1), digits)?;
        let resource = |part: &str| {
            part.split_once('=')
                .map(|(name, value)| (name.into(), value.into()))
        };
        Some(Chunk {
            count,
            resources: parts.map(resource).collect::<Option<_>>()?,
        })
    };
    select.split('+').map(chunk).collect()
}

/// The chunk that PBS makes of requests such as `nodes=2:ppn=4` and `mem=8gb`, which are totals.
/// `None` if `nodes` has more than a count and `ppn`.
pub fn of_old_style(requests: &[(&str, &str)]) -> Option<Chunk> {
    let mut chunk = Chunk::new(1);
    if let Some((_, nodes)) = requests.iter().rfind(|(name, _)| *name == "nodes") {
        let (count, each) = nodes.split_once(":ppn=").unwrap_or((nodes, "1"));
        chunk.count = digits(count).filter(|count| *count > 0)?;
        chunk.set("mpiprocs", digits::<u32>(each).filter(|each| *each > 0)?);
        chunk.set("ncpus", each);
    }
    for (name, value) in requests
        .iter()
        .filter(|(name, _)| *name != "nodes" && OLD_STYLE.contains(name))
    {
        let share = || Some(values::size(value)?.div_ceil(chunk.count.into()));
        match *name {
            "mem" | "vmem" => chunk.set(name, values::write_size(share()?)),
            "ncpus" | "ngpus" => chunk.set(name, share()?),
            _ => chunk.set(name, value),
        }
    }
    Some(chunk)
}

pub fn write(chunks: &[Chunk]) -> String {
    let text = |chunk: &Chunk| {
        let resources = chunk
            .resources
            .iter()
            .map(|(name, value)| format!(":{name}={value}"));
        chunk.count.to_string() + &resources.collect::<String>()
    };
    chunks.iter().map(text).join("+")
}

/// The amount of a resource in all chunks, if one of them asks for it.
pub fn total(chunks: &[Chunk], name: &str) -> Option<u64> {
    chunks
        .iter()
        .filter_map(|it| Some(it.amount(name)?.saturating_mul(it.count.into())))
        .reduce(u64::saturating_add)
}

/// Unknown if the site counts GPUs under a name of its own.
pub fn gpus(chunks: &[Chunk]) -> Option<u32> {
    let mut names = chunks.iter().flat_map(|chunk| &chunk.resources);
    match total(chunks, "ngpus") {
        Some(count) => count.try_into().ok(),
        None => (!names.any(|(name, _)| name.contains("gpu"))).then_some(0),
    }
}

pub fn is_packed(place: &str) -> bool {
    place.split(':').any(|word| word == "pack")
}

pub fn is_scattered(place: &str) -> bool {
    place.split(':').any(|word| word == "scatter")
}
