//! Finds how an ended job requested its CPUs. The advice on `--cpus-per-task` depends on this.
//!
//! `--cpus-per-task` counts for each process, and Slurm gives out whole cores. Accounting records
//! neither the number of processes nor the size of a core.

use std::collections::HashMap;

use itertools::Itertools;

use super::{Slurm, details, details::field, inventory::pick, paths, paths::Options, script};
use crate::{
    backend::common::{comma_list, sorted_unique},
    model::{Job, State, details::CpuRequest, units::digits},
    parallel::both,
};

/// The most scripts to read. They are on shared file systems, where thousands of reads are slow.
const MAX_SCRIPTS: usize = 500;
/// The core size is loaded only for jobs with at most this many CPUs. A larger job can be halved
/// and still fill a core.
const MAX_THREADS: u32 = 8;

/// Sets the CPU request of each job that left most of its CPUs idle. If a query fails, its values
/// stay unknown.
pub fn fill(slurm: &Slurm, jobs: &mut [Job]) {
    let is_wasteful = |job: &&mut Job| {
        let is_idle = job.cpu_efficiency().is_some_and(|share| share < 0.5);
        job.state == State::Completed && job.cpus > Some(1) && job.node_count <= Some(1) && is_idle
    };
    let mut jobs: Vec<&mut Job> = jobs.iter_mut().rev().filter(is_wasteful).collect();
    if jobs.is_empty() {
        return;
    }
    let numbers = sorted_unique(jobs.iter().map(|job| job.id.number));
    let (rows, threads) = both(
        || details::past_rows(slurm, &numbers),
        || threads_per_core(slurm, &jobs),
    );
    let rows = rows.unwrap_or_default();
    let mut scripts: HashMap<String, Options> = HashMap::new();
    for job in &mut jobs {
        let row = details::past_row(job, &rows);
        // The end of a short job can reach accounting up to 5 seconds before its request does.
        // Until then, ReqCPUS is 0.
        let cpus = row
            .and_then(|row| digits(field(row, "ReqCPUS")))
            .filter(|cpus| *cpus > 0)
            .or(job.cpus)
            .unwrap_or(1);
        let line = row.map_or("", |row| field(row, "SubmitLine"));
        let key = format!("{}\n{}\n{line}", job.work_dir, job.name);
        if scripts.len() < MAX_SCRIPTS && !scripts.contains_key(&key) {
            scripts.insert(key.clone(), paths::submitted_options(slurm, job, line));
        }
        let processes = scripts
            .get(&key)
            .and_then(|options| processes(options, cpus));
        let threads_per_core = threads.get(job.nodes.as_str()).copied().unwrap_or(1);
        job.details_mut().cpu_request = Some(CpuRequest {
            cpus,
            processes,
            threads_per_core,
        });
    }
    // The controller has the number of processes for a few minutes after a job ends.
    jobs.retain(|job| {
        job.details()
            .cpu_request
            .is_some_and(|request| request.processes.is_none())
    });
    if !jobs.is_empty() {
        let rows = details::live_rows(slurm, &sorted_unique(jobs.iter().map(|job| job.id.number)))
            .unwrap_or_default();
        for job in jobs {
            let processes =
                details::live_row(job, &rows).and_then(|row| digits(field(row, "NumTasks")));
            if let Some(request) = &mut job.details_mut().cpu_request {
                request.processes = processes.filter(|count| *count > 0);
            }
        }
    }
}

/// The number of processes of a job on one node that asked for `cpus` in all.
fn processes(options: &Options, cpus: u32) -> Option<u32> {
    let words = options.certain_words();
    if let Some(each) = script::option(words, "-c", "--cpus-per-task") {
        // The script may have changed since, which shows if the numbers do not fit.
        return digits::<u32>(each)
            .filter(|each| *each > 0 && cpus.is_multiple_of(*each))
            .map(|each| cpus / each);
    }
    let counts_processes = words.iter().any(|word| {
        word.starts_with("-n") || word.starts_with("--ntasks") || word.starts_with("--tasks")
    });
    (cpus == 1 || (counts_processes && options.is_complete)).then_some(cpus)
}

/// The threads per core of each node on which a small job ran, by node name.
fn threads_per_core(slurm: &Slurm, jobs: &[&mut Job]) -> HashMap<String, u32> {
    const MAX_NODES: usize = 1_000;
    let names: Vec<&str> = jobs
        .iter()
        .filter(|job| job.cpus <= Some(MAX_THREADS))
        .map(|job| job.nodes.as_str())
        .sorted_unstable()
        .dedup()
        .take(MAX_NODES)
        .collect();
    let run = || {
        slurm.run(&slurm.call("scontrol")?.topic("nodes").args([
            "--oneliner",
            "show",
            "node",
            &comma_list(&names),
        ]))
    };
    if names.is_empty() {
        return HashMap::new();
    }
    let Ok(reply) = run() else {
        return HashMap::new();
    };
    let threads = |line| {
        let [name, threads] = pick(line, ["NodeName", "ThreadsPerCore"]);
        Some((name.to_string(), digits(threads)?))
    };
    reply.stdout.lines().filter_map(threads).collect()
}
