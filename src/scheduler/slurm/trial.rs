//! `sbatch --test-only`: asking Slurm whether any node could take a request. It submits nothing, and it works where
//! the nodes are hidden.

use std::collections::HashSet;

use super::{
    Slurm,
    call::saying,
    cluster,
    describe::{self, native},
    sbatch::megabytes,
};
use crate::{
    error::{Error, Kind},
    model::{Finding, Job, Settings, Text},
    process::Call,
    scheduler::{Answer, Target},
};

/// Each trial costs the controller about as much as a submission.
const MOST_TRIALS: usize = 20;

/// The different requests that have been tried, each as a queue and sbatch's options.
#[derive(Default)]
struct Trials(HashSet<(Text, Vec<String>)>);

impl Trials {
    /// Counts this request, and returns whether it may be tried. A repeated request is free, since its reply is cached.
    fn allow(&mut self, job: &Job, wanted: &Settings) -> bool {
        let request = (job.queue.clone(), needs(job, wanted));
        self.0.contains(&request) || (self.0.len() < MOST_TRIALS && self.0.insert(request))
    }
}

/// What a described job needs of a node, after an update to `wanted`, as sbatch's options.
fn needs(job: &Job, wanted: &Settings) -> Vec<String> {
    let requests = describe::requests(job);
    let on_each_node = super::gres::entries(requests.per_node);
    let mut gres: Vec<String> = on_each_node.iter().map(|gres| gres.text.replace('=', ":")).collect();
    // However the job's GPUs are spread, some node must have one.
    if job.gpus > Some(0) && on_each_node.iter().all(|gres| gres.name != "gpu") {
        gres.push(["gpu", &job.details().gpu_model, "1"].join(":").replace("::", ":"));
    }
    let options = [
        ("gres", gres.join(",")),
        ("constraint", native(job, "Feature").into()),
        ("nodelist", job.details().required_nodes.clone()),
        ("nodes", job.node_count.filter(|count| *count > 1).map(|count| count.to_string()).unwrap_or_default()),
        ("cpus-per-task", wanted.cpus.map(|cpus| cpus.to_string()).unwrap_or_default()),
        ("mem", wanted.memory_bytes.map(|bytes| format!("{}M", megabytes(bytes))).unwrap_or_default()),
    ];
    options
        .into_iter()
        .filter(|(_, value)| !value.is_empty())
        .map(|(name, value)| format!("--{name}={value}"))
        .collect()
}

/// Whether Slurm finds nodes for a short job with these needs, if it says so clearly.
fn finds_nodes(slurm: &Slurm, job: &Job, queue: &str, needs: &[String]) -> Option<bool> {
    let place = [
        ("partition", queue),
        ("account", &job.account),
        ("qos", &job.qos),
        ("reservation", native(job, "Reservation")),
    ];
    let place =
        place.into_iter().filter(|(_, value)| !value.is_empty()).map(|(name, value)| format!("--{name}={value}"));
    let call = Call { unset: &["SBATCH_", "SLURM_CLUSTERS"], ..slurm.call("sbatch").ok()? };
    let call = call.topic("trial").args(["--test-only", "--time=1"]).args(place).args(needs).arg("--wrap=true");
    let reply = slurm.reach(&call).ok()?;
    let refusals =
        ["node configuration is not available", "Required node not available", "Invalid feature specification"];
    if saying(&reply, &refusals).is_some() { Some(false) } else { reply.succeeded().then_some(true) }
}

/// What no node in service has for the job after this update. A queue that takes no job at all now proves nothing.
fn lack(slurm: &Slurm, job: &Job, wanted: &Settings) -> Option<String> {
    let (queue, needs) = (wanted.queue.as_deref().unwrap_or(&job.queue), needs(job, wanted));
    let is_own = slurm.host.user() == Ok(&job.user) && !slurm.host.is_demo();
    let is_lacking = is_own
        && !needs.is_empty()
        && finds_nodes(slurm, job, queue, &needs) == Some(false)
        && finds_nodes(slurm, job, queue, &[]) == Some(true);
    is_lacking.then(|| format!("queue {queue} has no nodes in service for {}", needs.join(" ")))
}

/// Slurm takes an update that no node can meet without a word, and the job then waits for ever. Where the nodes can be
/// seen, the update has already been compared with them.
pub fn refuse_updates_without_nodes(slurm: &Slurm, wanted: &Settings, targets: &[Target], answers: &mut [Answer]) {
    let changes_nodes = wanted.queue.is_some() || wanted.cpus.is_some() || wanted.memory_bytes.is_some();
    let is_hidden = |error: &Error| error.kind == Kind::Hidden;
    if !changes_nodes || !cluster::nodes_and_partitions(slurm).0.as_ref().is_err_and(is_hidden) {
        return;
    }
    let mut trials = Trials::default();
    for (target, answer) in targets.iter().zip(answers).filter(|(_, answer)| **answer == Answer::Accepted) {
        let job = target.job();
        if !trials.allow(job, wanted) {
            continue;
        }
        // A job whose nodes are out of service now is no worse off after the update.
        if let Some(lack) = lack(slurm, job, wanted).filter(|_| lack(slurm, job, &Settings::default()).is_none()) {
            *answer = Answer::Refused(lack);
        }
    }
}

/// Where the nodes are hidden, a job that seems only to wait its turn may be waiting for nodes that are not there.
pub fn doubt_those_without_nodes(slurm: &Slurm, jobs: &mut [&mut Job]) {
    let (unchanged, mut trials) = (Settings::default(), Trials::default());
    for job in jobs {
        let is_hopeful = !job.finding.is_hopeless()
            && !matches!(job.finding, Finding::Unproven(..) | Finding::NodesUnavailable(_) | Finding::Reserved { .. });
        if is_hopeful
            && trials.allow(job, &unchanged)
            && let Some(lack) = lack(slurm, job, &unchanged)
        {
            job.finding = job.finding.clone().unproven(lack);
        }
    }
}
