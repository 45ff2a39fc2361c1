//! What Slurm would do with a submission, from `sbatch --test-only`.
//!
//! That test names no numbers, and it ignores the limits that only keep an accepted job pending. So
//! the request is also checked like a pending job.

use itertools::Itertools;

use super::{
    Slurm, associations, associations::Association, call::CONTROLLER, dialect, flags, inventory,
    pending, reason, submit, values,
};
use crate::{
    backend::common::{
        stderr_line_with,
        submit::{call, unsatisfiable},
    },
    error::Result,
    machine::process::{Call, Reply},
    model::{
        Job, Reason, State, Submission, TimeLimit,
        request::{Forecast, Obstacle},
    },
};

/// Slurm accepts a job for which the test says one of these.
const NOT_NOW: [&str; 3] = [
    "Required node not available",
    "Requested nodes are busy",
    "Required partition not available",
];

pub fn forecast(slurm: &Slurm, submission: &Submission) -> Result<Forecast> {
    let test = Call {
        mutates: false,
        set: &[("SLURM_TIME_FORMAT", "%s")],
        ..call("sbatch", CONTROLLER)
    };
    let reply = slurm.run(&submit::with_submission(
        slurm,
        submission,
        test.arg("--test-only"),
    )?)?;
    let start = reply.lines().find_map(start);
    let associations = associations::own(slurm);
    let mut job = as_job(slurm, submission, &associations)?;
    if let Some(Forecast::Starts { queue, .. }) = &start
        && job.queue.is_empty()
    {
        job.queue = queue.into();
    }
    // The name of a limit comes on a line of its own.
    for name in reply
        .lines()
        .filter_map(|line| line.strip_prefix("sbatch: error: "))
    {
        let mut named = job.clone();
        reason::apply(&mut named, name, "", None);
        if matches!(named.reason, Reason::Limit(_)) {
            job = named;
        }
    }
    let is_limit_named = matches!(job.reason, Reason::Limit(_));
    pending::refine_reasons(slurm, std::slice::from_mut(&mut job))?;
    let obstacle = obstacle(&job.reason);
    if reply.succeeded() {
        return Ok(obstacle
            .map(Forecast::Blocked)
            .or(start)
            .unwrap_or(Forecast::Waits));
    }
    if let Some(line) = stderr_line_with(&reply, &NOT_NOW) {
        let words = line.trim_start_matches("allocation failure: ");
        return Ok(Forecast::Blocked(
            obstacle.unwrap_or(Obstacle::Native(words.into())),
        ));
    }
    // A site's own filter may refuse a job for a reason that has nothing to do with what we found.
    let is_about_request = is_limit_named
        || stderr_line_with(
            &reply,
            &[
                "allocation failure: Requested",
                "Node count specification",
                "More processors requested",
            ],
        )
        .is_some();
    let known =
        of_names(slurm, &reply, &job, &associations).or(obstacle.filter(|_| is_about_request));
    Ok(Forecast::Refused(known.unwrap_or_else(|| {
        Obstacle::Native(reply.lines().join("; "))
    })))
}

/// Reads `sbatch: Job 7 to start at TIME using 1 processors on nodes n1 in partition batch`.
fn start(line: &str) -> Option<Forecast> {
    let word_after = |label| line.split_once(label)?.1.split(' ').next();
    Some(Forecast::Starts {
        at: values::time(word_after(" to start at ")?)?,
        queue: word_after(" in partition ").unwrap_or_default().into(),
        nodes: word_after(" on nodes ").unwrap_or_default().into(),
    })
}

/// The pending job that the submission would make, as far as its options show.
fn as_job(slurm: &Slurm, submission: &Submission, associations: &[Association]) -> Result<Job> {
    let words = submit::all_options(slurm, submission, &flags::flags(slurm, submission)?);
    let read = dialect::read(&words);
    let settings = submission.settings.clone().or(read.settings);
    let options = read.options;
    let is_charged = |it: &&Association| {
        settings
            .account
            .as_ref()
            .map_or(it.is_default, |name| name.eq_ignore_ascii_case(&it.account))
    };
    let association = associations.iter().find(is_charged);
    let default_queue = || {
        let queues = inventory::queues(slurm).ok()?;
        Some(queues.into_iter().find(|queue| queue.default)?.name.into())
    };
    let nodes = options.nodes.unwrap_or(1);
    let processes = options.processes.unwrap_or(nodes);
    let cpus = settings.cpus.unwrap_or(1).saturating_mul(processes);
    let by_cpu = options
        .memory_bytes_per_cpu
        .map(|each| each.saturating_mul(cpus.into()));
    let mut job = Job {
        user: slurm.machine.user()?.into(),
        state: State::Pending,
        reason: Reason::NotLookedUp,
        account: settings
            .account
            .clone()
            .or(association.map(|it| it.account.clone()))
            .unwrap_or_default()
            .to_lowercase()
            .into(),
        qos: settings
            .qos
            .or(association.map(|it| it.default_qos.clone()))
            .unwrap_or_default()
            .to_lowercase()
            .into(),
        queue: settings
            .queue
            .or_else(default_queue)
            .unwrap_or_default()
            .into(),
        node_count: Some(nodes),
        cpus: Some(cpus),
        gpus: settings
            .gpus
            .as_ref()
            .map(|gpus| gpus.count.saturating_mul(nodes)),
        memory_bytes: settings
            .memory_bytes
            .map(|each| each.saturating_mul(nodes.into()))
            .or(by_cpu),
        // With `--time-min`, Slurm may lower the limit to fit.
        time_limit: settings
            .time_seconds
            .filter(|_| !words.iter().any(|word| word.starts_with("--time-min")))
            .map_or(TimeLimit::Unknown, TimeLimit::Seconds),
        ..Job::default()
    };
    let details = job.details_mut();
    details.processes = Some(processes);
    details.required_nodes = options.node.unwrap_or_default();
    if let Some(gpus) = settings.gpus {
        details
            .native
            .push(("tres-per-node".into(), format!("gpu:{gpus}")));
        details.gpu_model = gpus.model.unwrap_or_default().into();
    }
    Ok(job)
}

fn obstacle(reason: &Reason) -> Option<Obstacle> {
    match reason {
        Reason::Limit(limit) if limit.allowed.is_some() => Some(Obstacle::Limit(limit.clone())),
        Reason::Unsatisfiable(_, why) => Some(unsatisfiable(why)),
        Reason::Unproven(reason, doubt) => obstacle(reason).or_else(|| Some(unsatisfiable(doubt))),
        _ => None,
    }
}

/// Explains a refusal of the job's account, QOS or tasks, with the values that would do.
fn of_names(
    slurm: &Slurm,
    reply: &Reply,
    job: &Job,
    associations: &[Association],
) -> Option<Obstacle> {
    let says = |phrase| stderr_line_with(reply, &[phrase]).is_some();
    let choices = |flag: &str, names: Vec<&str>| {
        if names.is_empty() {
            "ask your cluster's support which you may use".into()
        } else {
            format!(
                "choose from {} with {flag}",
                names.iter().sorted().dedup().join(", ")
            )
        }
    };
    let own = || associations.iter().filter(|it| it.account == job.account);
    let (why, hint) = if says("Invalid account") {
        let why = if job.account.is_empty() {
            "you have no default account".into()
        } else if own().next().is_some() {
            format!(
                "you may not use account {} in queue {}",
                job.account, job.queue
            )
        } else {
            format!("you have no account '{}'", job.account)
        };
        (
            why,
            choices(
                "--account",
                associations.iter().map(|it| it.account.as_str()).collect(),
            ),
        )
    } else if says("Invalid qos") {
        let names: Vec<&str> = own().flat_map(|it| &it.qos).map(String::as_str).collect();
        let place = if names.contains(&job.qos.as_str()) {
            format!("in queue {}", job.queue)
        } else {
            format!("with account {}", job.account)
        };
        (
            format!("you may not use QOS '{}' {place}", job.qos),
            choices("--qos", names),
        )
    } else if says("Invalid job array specification") {
        let size = super::config::setting(slurm, "MaxArraySize")?;
        (
            format!("the numbers of an array's tasks must be below {size} here"),
            "use a smaller --array, and let each task do more".into(),
        )
    } else {
        return None;
    };
    Some(Obstacle::Explained { why, hint })
}
