//! Steps and what they used: sacct for those that have ended, sstat for those that run.

mod jobstats;

use std::collections::HashMap;

use itertools::Itertools;

use super::{Slurm, sacct, values, values::Tres};
use crate::{
    backend::common::{comma_list, sorted_unique},
    error::Result,
    model::{Job, JobNumber, State, Step, Time, Usage, details::NodeUsage, units, units::digits},
    parallel::both,
};

/// The most jobs for one sstat call, which contacts every node of every job.
const MAX_LIVE_JOBS: usize = 500;

const USAGE_FIELDS: [&str; 6] = [
    "NTasks",
    "MinCPU",
    "MaxRSS",
    "MaxVMSize",
    "TRESUsageInTot",
    "TRESUsageOutTot",
];
const STEP_FIELDS: [&str; 9] = [
    "JobIDRaw",
    "JobName",
    "State",
    "ExitCode",
    "NodeList",
    "Start",
    "ElapsedRaw",
    "TotalCPU",
    "AdminComment",
];

/// A step of up to this many seconds may really have used no CPU time that Slurm can count.
const SHORT_STEP: u64 = 5;
/// A step's start time comes from its node's clock, which may differ from the controller's.
const CLOCK_SKEW: i64 = 5;
/// The row of a job's earlier size is kept among its steps, with no label.
const RESIZE: &str = "";

/// Steps by the scheduler's own number for their job.
pub type Steps = HashMap<JobNumber, Vec<Step>>;

pub fn load_usage(slurm: &Slurm, jobs: &mut [Job]) -> Result<()> {
    let started = || jobs.iter().filter(|job| job.started_at.is_some());
    let running: Vec<&Job> = started().filter(|job| job.state.is_placed()).collect();
    let (recorded, live) = both(
        || recorded(slurm, started().map(|job| job.id.number)),
        || live(slurm, &running),
    );
    let result = recorded
        .as_ref()
        .and(live.as_ref())
        .map(drop)
        .map_err(Clone::clone);
    let mut summaries = match recorded {
        Ok(_) => summaries(slurm, started().map(|job| job.id.number)),
        Err(_) => HashMap::new(),
    };
    let recorded = recorded.unwrap_or_default();
    let live = live.unwrap_or_default();
    for job in jobs.iter_mut().filter(|job| job.started_at.is_some()) {
        let mut steps: Vec<Step> = of_run(job, &recorded).cloned().collect();
        // Accounting closes the steps of a job that is resized, and loses what they used.
        if recorded.get(&job.handle).is_some_and(|all| {
            all.iter()
                .any(|step| step.label == RESIZE && is_of_run(job, step))
        }) {
            job.details_mut().was_resized = true;
        }
        for step in steps
            .iter_mut()
            .filter(|step| job.ended && job.details().was_resized && step.state == State::Running)
        {
            step.state = State::Unknown;
        }
        for known in &job.details().steps {
            if steps.iter().all(|step| step.label != known.label) {
                steps.push(known.clone());
            }
        }
        for now in live.get(&job.handle).into_iter().flatten() {
            match steps.iter_mut().find(|step| step.label == now.label) {
                Some(step) => {
                    step.usage = now.usage.clone();
                    step.min_task_cpu_seconds = now.min_task_cpu_seconds;
                }
                None => steps.push(now.clone()),
            }
        }
        let mut usage = total(&steps, job.gpus);
        if job.details().has_gpu_slices {
            // Slurm cannot measure a slice, and records zeros for it.
            usage.gpu_utilization = None;
            usage.peak_gpu_memory_bytes = usage.peak_gpu_memory_bytes.filter(|bytes| *bytes > 0);
        }
        job.details_mut().usage = usage;
        job.details_mut().steps = steps;
        if let Some(nodes) = summaries.remove(&(job.handle, job.started_at)) {
            jobstats::apply(job, nodes);
        }
    }
    result
}

/// The steps of this run of the job. Its earlier runs and other jobs may have had the same number.
pub fn of_run<'a>(job: &Job, recorded: &'a Steps) -> impl Iterator<Item = &'a Step> {
    recorded
        .get(&job.handle)
        .into_iter()
        .flatten()
        .filter(|step| step.label != RESIZE && is_of_run(job, step))
}

fn is_of_run(job: &Job, step: &Step) -> bool {
    step.started_at.is_none_or(|start| {
        Some(start) >= job.started_at && job.ended_at.is_none_or(|end| start <= end + CLOCK_SKEW)
    })
}

/// The steps that accounting has of these jobs and of all their tasks, in all runs.
pub fn recorded(slurm: &Slurm, numbers: impl Iterator<Item = JobNumber>) -> Result<Steps> {
    let mut steps = Steps::new();
    each_row(slurm, numbers, |fields| {
        let (handle, label) = fields[0].split_once('.').unwrap_or((fields[0], RESIZE));
        if label != RESIZE || fields[2] == "RESIZING" {
            steps
                .entry(digits(handle)?)
                .or_default()
                .push(recorded_step(fields));
        }
        Some(())
    })?;
    Ok(steps)
}

/// The summaries of jobstats, by job and start time. They are in the same output as the steps, which
/// the runner has cached.
fn summaries(
    slurm: &Slurm,
    numbers: impl Iterator<Item = JobNumber>,
) -> HashMap<(JobNumber, Option<Time>), Vec<NodeUsage>> {
    let mut summaries = HashMap::new();
    let _ = each_row(
        slurm,
        numbers,
        |[id, _, _, _, _, started, _, _, comment, ..]| {
            if let Some(handle) = digits(id)
                && let Some(nodes) = jobstats::read(comment)
            {
                summaries.insert((handle, values::time(started)), nodes);
            }
            Some(())
        },
    );
    summaries
}

/// Reads the rows of these jobs and of their steps.
fn each_row(
    slurm: &Slurm,
    numbers: impl Iterator<Item = JobNumber>,
    read: impl FnMut([&str; STEP_FIELDS.len() + USAGE_FIELDS.len()]) -> Option<()>,
) -> Result<()> {
    let call = sacct::call(slurm, "steps", &[&STEP_FIELDS[..], &USAGE_FIELDS].concat())?
        .arg("--duplicates");
    sacct::read_batches(slurm, &call, &sorted_unique(numbers), read)
}

pub fn recorded_step(fields: [&str; STEP_FIELDS.len() + USAGE_FIELDS.len()]) -> Step {
    let [
        id,
        name,
        state,
        status,
        nodes,
        started,
        elapsed,
        cpu,
        _,
        used @ ..,
    ] = fields;
    let state = values::state(state.split(' ').next().unwrap_or(state))
        .map_or(State::Unknown, |(_, state)| state);
    let (exit_code, signal) = values::exit(state, values::exit_status(status));
    let mut step = Step {
        name: name.into(),
        state,
        exit_code,
        signal,
        nodes: values::text(nodes).into(),
        started_at: values::time(started),
        elapsed_seconds: digits(elapsed),
        ..measured_step(id, used)
    };
    if state.is_ending() {
        // Use the larger figure. TotalCPU can miss the children of a killed step, and the TRES
        // figure can miss the time after the last sample.
        let figures = [units::clock_seconds(cpu), step.usage.cpu_seconds];
        step.usage.cpu_seconds = figures.into_iter().flatten().reduce(f64::max);
        // The controller closes the steps of a lost node without any figures.
        let has_figures = used[1..].iter().any(|field| !field.is_empty());
        if !has_figures && step.elapsed_seconds > Some(SHORT_STEP) {
            step.usage.cpu_seconds = step.usage.cpu_seconds.filter(|seconds| *seconds > 0.0);
        }
    }
    step
}

fn measured_step(
    id: &str,
    [tasks, least_cpu, resident, virtual_size, read, written]: [&str; 6],
) -> Step {
    let bytes = |field: &str| units::size_in(field, Some(1));
    let read = Tres(read);
    let tasks = digits::<u32>(tasks);
    // The first figure is one task's peak and the second the sum over all tasks, which old versions
    // lack.
    let peak = |of_one: &str, name: &str| {
        let of_all = read
            .get(name)
            .and_then(bytes)
            .or_else(|| bytes(of_one)?.checked_mul(tasks?.into()));
        of_all.max(bytes(of_one)).filter(|bytes| *bytes > 0)
    };
    Step {
        label: id.split_once('.').map_or("", |(_, label)| label).into(),
        tasks,
        min_task_cpu_seconds: units::clock_seconds(least_cpu).filter(|_| read.get("cpu").is_some()),
        usage: Usage {
            cpu_seconds: read.get("cpu").and_then(units::clock_seconds),
            peak_memory_bytes: peak(resident, "mem"),
            peak_virtual_memory_bytes: peak(virtual_size, "vmem"),
            // Slurm's AveRSS is this quotient too.
            average_memory_bytes: read
                .get("mem")
                .and_then(|all| bytes(all)?.checked_div(tasks?.into()))
                .filter(|bytes| *bytes > 0),
            mean_gpu_utilization: None,
            limit_is_virtual: false,
            gpu_utilization: read
                .get("gres/gpuutil")
                .and_then(digits::<u32>)
                .map(|percent| f64::from(percent) / 100.0),
            peak_gpu_memory_bytes: read.get("gres/gpumem").and_then(bytes),
            read_bytes: read.get("fs/disk").and_then(bytes),
            written_bytes: Tres(written).get("fs/disk").and_then(bytes),
        },
        ..Step::default()
    }
}

fn live(slurm: &Slurm, running: &[&Job]) -> Result<Steps> {
    let mut steps = Steps::new();
    if running.is_empty() {
        return Ok(steps);
    }
    let handles = handles_for_sstat(slurm, slurm.machine.user()?, running);
    if handles.is_empty() {
        return Ok(steps);
    }
    if handles.len() > MAX_LIVE_JOBS {
        slurm.runner.ui.warn_later(format!(
            "only the first {MAX_LIVE_JOBS} running jobs were measured"
        ));
    }
    let call = slurm
        .call("sstat")?
        .args(["--noheader", "--parsable2", "--allsteps", "--noconvert"])
        .args([
            format!("--format=JobID,{}", USAGE_FIELDS.join(",")),
            format!("--jobs={}", comma_list(handles.iter().take(MAX_LIVE_JOBS))),
        ]);
    for line in slurm.run(&call)?.stdout.lines() {
        let Some([id, used @ ..]) = line.split('|').collect_array::<7>() else {
            continue;
        };
        let Some(handle) = handle_of_step(id, running) else {
            continue;
        };
        let step = Step {
            state: State::Running,
            ..measured_step(id, used)
        };
        steps.entry(handle).or_default().push(step);
    }
    Ok(steps)
}

/// The jobs that sstat can be asked about. It answers only a job's owner and root, and only on the
/// local cluster.
pub fn handles_for_sstat(slurm: &Slurm, user: &str, jobs: &[&Job]) -> Vec<JobNumber> {
    if slurm.machine.find("sstat").is_none() || slurm.other_cluster().is_some() {
        return Vec::new();
    }
    sorted_unique(
        jobs.iter()
            .filter(|job| job.user == user || user == "root")
            .map(|job| job.handle),
    )
}

/// The handle of the job in a step id from sstat, which can be `12_3.0` or `15.0` for the same task.
pub fn handle_of_step(step_id: &str, jobs: &[&Job]) -> Option<JobNumber> {
    let named = values::id(step_id.split_once('.')?.0)?;
    let by_id = jobs
        .iter()
        .find(|job| (job.id.number, &job.id.part) == (named.number, &named.part));
    Some(by_id.map_or(named.number, |job| job.handle))
}

/// What the job as a whole used.
pub fn total(steps: &[Step], gpus: Option<u32>) -> Usage {
    let sum = |figure: fn(&Usage) -> Option<u64>| {
        steps
            .iter()
            .filter_map(|s| figure(&s.usage))
            .reduce(u64::saturating_add)
    };
    let busiest = steps
        .iter()
        .filter_map(|step| step.usage.gpu_utilization)
        .reduce(f64::max);
    // A step that runs and was not measured would make the sum of the others look like an idle job.
    let is_known = |step: &Step| {
        step.usage.cpu_seconds.is_some() || step.state.is_ending() || step.label == "extern"
    };
    let cpu_seconds = steps
        .iter()
        .filter_map(|step| step.usage.cpu_seconds)
        .reduce(|a, b| a + b);
    Usage {
        cpu_seconds: cpu_seconds.filter(|_| steps.iter().all(is_known)),
        peak_memory_bytes: peak(steps, |usage| usage.peak_memory_bytes),
        peak_virtual_memory_bytes: peak(steps, |usage| usage.peak_virtual_memory_bytes),
        average_memory_bytes: steps
            .iter()
            .max_by_key(|step| step.usage.peak_memory_bytes)
            .and_then(|step| step.usage.average_memory_bytes),
        mean_gpu_utilization: None,
        limit_is_virtual: false,
        // Slurm adds up the GPUs' percentages, and of an ended step it keeps the highest sample.
        gpu_utilization: busiest
            .zip(gpus.filter(|gpus| *gpus > 0))
            .map(|(sum, gpus)| sum / f64::from(gpus)),
        peak_gpu_memory_bytes: peak(steps, |usage| usage.peak_gpu_memory_bytes),
        read_bytes: sum(|usage| usage.read_bytes),
        written_bytes: sum(|usage| usage.written_bytes),
    }
}

/// The largest sum over steps that ran at the same time. The batch step counts only if it alone is
/// larger.
///
/// Example: steps of 2G and 3G overlap, and a step of 4G runs later. The peak is 5G.
fn peak(steps: &[Step], figure: fn(&Usage) -> Option<u64>) -> Option<u64> {
    let mut changes = Vec::new();
    for step in steps.iter().filter(|step| Step::is_numbered(&step.label)) {
        if let (Some(bytes), Some(start), Some(length @ 1..)) =
            (figure(&step.usage), step.started_at, step.elapsed_seconds)
        {
            changes.extend([
                (start, i128::from(bytes)),
                (start.saturating_add_unsigned(length), -i128::from(bytes)),
            ]);
        }
    }
    changes.sort_unstable();
    let levels = changes.iter().scan(0, |level, (_, change)| {
        *level += change;
        u64::try_from(*level).ok()
    });
    levels
        .chain(steps.iter().filter_map(|step| figure(&step.usage)))
        .max()
}
