//! `sbatch --test-only`: asking Slurm whether any node could take a request. It submits nothing,
//! and it works where the nodes are hidden.

use std::collections::HashSet;

use super::{Slurm, details, details::native, inventory, submit::megabytes};
use crate::{
    backend::{NativeResult, Target, common::stderr_line_with},
    error::{Error, ErrorKind},
    machine::process::Call,
    model::{Job, Reason, Settings, Text},
};

/// Each trial costs the controller about as much as a submission.
const MAX_TRIALS: usize = 20;

/// The different requests that have been tried, each as a queue and sbatch's options.
#[derive(Default)]
struct Trials(HashSet<(Text, Vec<String>)>);

impl Trials {
    /// Counts this request, and returns whether it may be tried. A repeated request is free,
    /// because its reply is cached.
    fn allow(&mut self, job: &Job, wanted: &Settings) -> bool {
        let request = (job.queue.clone().into(), needs(job, wanted));
        self.0.contains(&request) || (self.0.len() < MAX_TRIALS && self.0.insert(request))
    }
}

/// The sbatch options for what the job needs on a node after an update to `wanted`. Its details
/// must be loaded.
fn needs(job: &Job, wanted: &Settings) -> Vec<String> {
    let requests = details::requests(job);
    let on_each_node = super::gres::entries(requests.per_node);
    let mut gres: Vec<String> = on_each_node
        .iter()
        .map(|gres| gres.text.replace('=', ":"))
        .collect();
    if let Some(gpus) = &wanted.gpus {
        gres = vec![format!("gpu:{gpus}")];
    // However the job's GPUs are spread, some node must have one.
    } else if job.gpus > Some(0) && on_each_node.iter().all(|gres| gres.name != "gpu") {
        gres.push(
            ["gpu", &job.details().gpu_model, "1"]
                .join(":")
                .replace("::", ":"),
        );
    }
    as_options([
        ("gres", gres.join(",")),
        ("constraint", native(job, "Feature").into()),
        ("nodelist", job.details().required_nodes.clone()),
        (
            "nodes",
            job.node_count
                .filter(|count| *count > 1)
                .map(|count| count.to_string())
                .unwrap_or_default(),
        ),
        (
            "cpus-per-task",
            wanted.cpus.map(|cpus| cpus.to_string()).unwrap_or_default(),
        ),
        (
            "mem",
            wanted
                .memory_bytes
                .map(|bytes| format!("{}M", megabytes(bytes)))
                .unwrap_or_default(),
        ),
    ])
}

/// The options `--name=value` for the values that are not empty.
fn as_options<const N: usize>(values: [(&str, String); N]) -> Vec<String> {
    values
        .into_iter()
        .filter(|(_, value)| !value.is_empty())
        .map(|(name, value)| format!("--{name}={value}"))
        .collect()
}

/// Whether Slurm finds nodes for a short job with these needs, if it says so clearly.
fn finds_nodes(slurm: &Slurm, job: &Job, queue: &str, needs: &[String]) -> Option<bool> {
    let place = as_options([
        ("partition", queue.into()),
        ("account", job.account.to_string()),
        ("qos", job.qos.to_string()),
        ("reservation", native(job, "Reservation").into()),
    ]);
    let call = Call {
        unset: &["SBATCH_", "SLURM_CLUSTERS"],
        ..slurm.call("sbatch").ok()?
    }
    .topic("trial")
    .args(["--test-only", "--time=1"])
    .args(place)
    .args(needs)
    .arg("--wrap=true");
    let reply = slurm.run(&call).ok()?;
    let refusals = [
        "node configuration is not available",
        "Required node not available",
        "Invalid feature specification",
    ];
    if stderr_line_with(&reply, &refusals).is_some() {
        Some(false)
    } else {
        reply.succeeded().then_some(true)
    }
}

/// A message if no node in service can run the job after this update. There is none if the
/// partition also refuses a job with no needs, since the test then proves nothing.
fn missing_nodes(slurm: &Slurm, job: &Job, wanted: &Settings) -> Option<String> {
    let queue = wanted.queue.as_deref().unwrap_or(&job.queue);
    let needs = needs(job, wanted);
    let is_own = slurm.machine.user() == Ok(&job.user) && !slurm.machine.is_demo();
    let is_lacking = is_own
        && !needs.is_empty()
        && finds_nodes(slurm, job, queue, &needs) == Some(false)
        && finds_nodes(slurm, job, queue, &[]) == Some(true);
    is_lacking.then(|| {
        format!(
            "queue {queue} has no nodes in service for {}",
            needs.join(" ")
        )
    })
}

/// Refuses updates that no node can satisfy. Slurm accepts them silently, and the job then never
/// starts. This is needed only if the nodes are hidden, because otherwise the caller has checked
/// the update.
pub fn refuse_updates_without_nodes(
    slurm: &Slurm,
    wanted: &Settings,
    targets: &[Target],
    results: &mut [NativeResult],
) {
    let is_hidden = |error: &Error| error.kind == ErrorKind::Hidden;
    if !wanted.changes_nodes()
        || !inventory::nodes_and_partitions(slurm)
            .0
            .as_ref()
            .is_err_and(is_hidden)
    {
        return;
    }
    let mut trials = Trials::default();
    for (target, result) in targets
        .iter()
        .zip(results)
        .filter(|(_, result)| **result == NativeResult::Accepted)
    {
        let job = target.job();
        if !trials.allow(job, wanted) {
            continue;
        }
        // A job whose nodes are out of service now is no worse off after the update.
        if let Some(missing_nodes) = missing_nodes(slurm, job, wanted)
            .filter(|_| missing_nodes(slurm, job, &Settings::default()).is_none())
        {
            *result = NativeResult::Refused(missing_nodes);
        }
    }
}

/// Marks a job's reason as unproven if no node can run the job. This is for sites that hide their
/// nodes.
pub fn mark_jobs_without_nodes(slurm: &Slurm, jobs: &mut [&mut Job]) {
    let unchanged = Settings::default();
    let mut trials = Trials::default();
    for job in jobs {
        let seems_able_to_start = !job.reason.is_hopeless()
            && !matches!(
                job.reason,
                Reason::Unproven(..) | Reason::NodesUnavailable(_) | Reason::Reserved { .. }
            );
        if seems_able_to_start
            && trials.allow(job, &unchanged)
            && let Some(missing_nodes) = missing_nodes(slurm, job, &unchanged)
        {
            job.reason = job.reason.clone().unproven(missing_nodes);
        }
    }
}
