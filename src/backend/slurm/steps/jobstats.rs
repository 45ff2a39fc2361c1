//! The summary that jobstats keeps in a job's AdminComment: `JS1:`, then base64 of gzipped JSON.

use std::{collections::BTreeSet, io::Read};

use base64::{Engine, engine::general_purpose::STANDARD};
use flate2::read::GzDecoder;
use itertools::Itertools;
use serde_json::Value;

use crate::model::{
    Job,
    details::{GpuUsage, NodeUsage},
};

/// More than the summary of a job on ten thousand nodes.
const MAX_JSON_BYTES: u64 = 16 << 20;

/// The use of each node. Any other comment gives `None`, and so do `JS1:Short` and `JS1:None`, which
/// stand for a job without samples.
pub fn read(comment: &str) -> Option<Vec<NodeUsage>> {
    let packed = STANDARD.decode(comment.strip_prefix("JS1:")?.trim()).ok()?;
    let mut json = Vec::new();
    GzDecoder::new(&packed[..])
        .take(MAX_JSON_BYTES)
        .read_to_end(&mut json)
        .ok()?;
    let summary: Value = serde_json::from_slice(&json).ok()?;
    let nodes = summary["nodes"]
        .as_object()?
        .iter()
        .map(|(name, figures)| node(name, figures));
    Some(nodes.sorted_by(|a, b| a.node.cmp(&b.node)).collect())
}

fn number(value: &Value) -> Option<f64> {
    value.as_f64().filter(|number| *number >= 0.0)
}

fn bytes(value: &Value) -> Option<u64> {
    number(value).map(|bytes| bytes as u64)
}

fn node(name: &str, figures: &Value) -> NodeUsage {
    let [load, memory, peak] =
        ["gpu_utilization", "gpu_total_memory", "gpu_used_memory"].map(|key| &figures[key]);
    // Sorting by length first puts GPU 2 before GPU 10.
    let gpus: BTreeSet<(usize, &String)> = [load, memory, peak]
        .into_iter()
        .filter_map(Value::as_object)
        .flat_map(|by_gpu| by_gpu.keys())
        .map(|name| (name.len(), name))
        .collect();
    let gpu = |(_, name): (usize, &String)| GpuUsage {
        name: name.into(),
        mean_utilization: number(&load[name]).map(|percent| percent / 100.0),
        memory_bytes: bytes(&memory[name]),
        peak_memory_bytes: bytes(&peak[name]),
    };
    NodeUsage {
        node: name.into(),
        cpus: number(&figures["cpus"]).map(|cpus| cpus as u32),
        cpu_seconds: number(&figures["total_time"]),
        memory_bytes: bytes(&figures["total_memory"]),
        peak_memory_bytes: bytes(&figures["used_memory"]),
        gpus: gpus.into_iter().map(gpu).collect(),
    }
}

/// Gives the job its use by node, and the totals that Slurm has not measured.
pub fn apply(job: &mut Job, nodes: Vec<NodeUsage>) {
    fn sum(figures: impl Iterator<Item = Option<f64>>) -> Option<f64> {
        figures.reduce(|a, b| Some(a? + b?))?
    }
    fn sum_bytes(figures: impl Iterator<Item = Option<u64>>) -> Option<u64> {
        figures.reduce(|a, b| a?.checked_add(b?))?
    }
    // The sum over some of the nodes is not the job's total.
    let is_complete = job.node_count.map(|count| count as usize) == Some(nodes.len());
    let details = job.details_mut();
    if is_complete {
        let usage = &mut details.usage;
        let gpus = || nodes.iter().flat_map(|node| &node.gpus);
        usage.cpu_seconds = usage
            .cpu_seconds
            .or_else(|| sum(nodes.iter().map(|node| node.cpu_seconds)));
        usage.peak_memory_bytes = usage
            .peak_memory_bytes
            .or_else(|| sum_bytes(nodes.iter().map(|node| node.peak_memory_bytes)));
        usage.peak_gpu_memory_bytes = usage
            .peak_gpu_memory_bytes
            .or_else(|| sum_bytes(gpus().map(|gpu| gpu.peak_memory_bytes)));
        usage.mean_gpu_utilization =
            sum(gpus().map(|gpu| gpu.mean_utilization)).map(|all| all / gpus().count() as f64);
    }
    details.node_usage = nodes;
}
