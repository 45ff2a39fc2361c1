//! Runs `probe.sh` on a job's nodes, and reads what it reports.

use std::ffi::OsString;

use super::Place;
use crate::{
    error::{Error, Result},
    machine::login_shell::sh_words,
    parallel,
};

const SCRIPT: &str = include_str!("probe.sh");
const MARK: &str = "jobs-top ";

/// What a job does on one node.
#[derive(Default)]
pub struct Report {
    pub node: String,
    /// The busiest comes first.
    pub processes: Vec<Process>,
    pub gpus: Vec<Gpu>,
    /// nvidia-smi is there, but it failed.
    pub has_gpu_failure: bool,
}

#[derive(Clone)]
pub struct Process {
    pub pid: u32,
    pub state: &'static str,
    /// The number of CPUs that it kept busy between the two samples.
    pub cpus: f64,
    pub memory_bytes: u64,
    pub gpu_memory_bytes: Option<u64>,
    pub command: String,
}

/// The figures are those of the whole device, which other jobs may share.
#[derive(Clone)]
pub struct Gpu {
    pub index: u32,
    uuid: String,
    pub model: String,
    /// A fraction.
    pub utilization: Option<f64>,
    pub used_bytes: Option<u64>,
    pub total_bytes: Option<u64>,
}

/// Probes the nodes side by side, with one call for each.
pub fn run(place: &Place) -> Vec<Result<Report>> {
    let Place { access, job, .. } = place;
    parallel::map(&place.nodes, |node| {
        let mut script = OsString::from("exec /bin/sh -s -- ");
        script.push(sh_words(&access.marks(job, node)));
        let reply = place.attempt(node, &script, Some(SCRIPT))?.reply;
        read(node, &reply.stdout).unwrap_or_else(|| Err(access.denial(job, node, &reply).error))
    })
}

/// Returns `None` if the probe did not start.
fn read(node: &str, output: &str) -> Option<Result<Report>> {
    let lines = |kind: &'static str| {
        output.lines().filter_map(move |line| {
            let line = line.strip_prefix(MARK)?;
            let (first, rest) = line.split_once(' ').unwrap_or((line, ""));
            (first == kind).then_some(rest)
        })
    };
    if let Some(tool) = lines("lacks").next() {
        let error = Error::refused(format!("cannot list the processes: {node} has no {tool}"));
        return Some(Err(error.hint("ask the site's administrators")));
    }
    let page_bytes: u64 = lines("page").next()?.parse().ok()?;
    if lines("end").next().is_none() {
        let error = Error::unavailable(format!("the report from {node} was cut off"));
        return Some(Err(error.hint("try again, if the job is still running")));
    }
    let mut processes: Vec<Process> = lines("process")
        .filter_map(|line| read_process(line, page_bytes))
        .collect();
    // The index or the UUID of each GPU that the job was given or uses.
    let mut own: Vec<&str> = lines("visible").flat_map(fields).collect();
    for line in lines("gpu-process") {
        if let [uuid, pid, memory] = fields(line)[..]
            && let Some(process) = processes.iter_mut().find(|it| pid.parse() == Ok(it.pid))
        {
            own.push(uuid);
            if let Some(bytes) = mebibytes(memory) {
                let total = process.gpu_memory_bytes.get_or_insert(0);
                *total = total.saturating_add(bytes);
            }
        }
    }
    // CUDA accepts the start of a UUID.
    let is_own = |gpu: &Gpu| {
        own.iter().any(|name| {
            name.parse() == Ok(gpu.index)
                || (name.starts_with("GPU-") && gpu.uuid.starts_with(name))
        })
    };
    processes.sort_by(|a, b| b.cpus.total_cmp(&a.cpus).then(a.pid.cmp(&b.pid)));
    Some(Ok(Report {
        node: node.into(),
        processes,
        gpus: lines("gpu").filter_map(read_gpu).filter(is_own).collect(),
        has_gpu_failure: lines("gpu-failure").next().is_some(),
    }))
}

fn read_process(line: &str, page_bytes: u64) -> Option<Process> {
    let mut words = line.splitn(5, ' ');
    Some(Process {
        pid: words.next()?.parse().ok()?,
        state: match words.next()? {
            "R" => "running",
            "S" | "I" => "sleeping",
            "D" => "disk_wait",
            "T" | "t" => "stopped",
            "Z" => "zombie",
            _ => "unknown",
        },
        cpus: words.next()?.parse().ok()?,
        memory_bytes: page_bytes.checked_mul(words.next()?.parse().ok()?)?,
        gpu_memory_bytes: None,
        command: words.next()?.trim_end().into(),
    })
}

/// nvidia-smi prints `[N/A]` for a figure that a device does not have.
fn read_gpu(line: &str) -> Option<Gpu> {
    let [index, uuid, percent, used, total, ref model @ ..] = fields(line)[..] else {
        return None;
    };
    Some(Gpu {
        index: index.parse().ok()?,
        uuid: uuid.into(),
        model: model.join(", "),
        utilization: percent.parse::<u8>().ok().map(|n| f64::from(n) / 100.0),
        used_bytes: mebibytes(used),
        total_bytes: mebibytes(total),
    })
}

fn fields(line: &str) -> Vec<&str> {
    line.split(',').map(str::trim).collect()
}

fn mebibytes(text: &str) -> Option<u64> {
    text.parse::<u64>().ok()?.checked_mul(1 << 20)
}
