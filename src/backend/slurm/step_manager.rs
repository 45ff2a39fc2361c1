//! From 24.05 on, a job's own node may manage its steps (stepmgr). squeue then lists none of those
//! that srun started.

use super::{Slurm, config, inventory::pick, show, steps, values};
use crate::{
    backend::common::{comma_list, sorted_unique},
    error::Result,
    model::{Job, JobId, JobNumber, State, Step, units::digits},
};

/// Adds the steps that only the jobs' nodes know of.
pub fn add_steps(slurm: &Slurm, jobs: &mut [Job]) {
    let may_have_more = |job: &&mut Job| job.state.is_placed() && !job.has_numbered_step();
    let mut jobs: Vec<&mut Job> = jobs.iter_mut().filter(may_have_more).collect();
    if jobs.is_empty() || !config::is_at_least(slurm, (24, 5)) {
        return;
    }
    let numbers = sorted_unique(jobs.iter().map(|job| job.id.number));
    let Some(lines) = show_unless_outage(slurm, "step", "StepId=", &numbers) else {
        mark_all(&mut jobs);
        return;
    };
    for line in lines {
        let [id, state, nodes, tasks, started, name] = pick(
            &line,
            ["StepId", "State", "NodeList", "Tasks", "StartTime", "Name"],
        );
        let Some((id, label)) = id
            .split_once('.')
            .filter(|(_, label)| Step::is_numbered(label))
        else {
            continue;
        };
        let is_its_job =
            |id: JobId, job: &Job| (id.number, &id.part) == (job.id.number, &job.id.part);
        if let Some(job) = jobs
            .iter_mut()
            .find(|job| values::id(id).is_some_and(|id| is_its_job(id, job)))
        {
            job.details_mut().steps.push(Step {
                label: label.into(),
                name: name.into(),
                state: values::state(state).map_or(State::Unknown, |(_, state)| state),
                nodes: nodes.into(),
                tasks: digits(tasks),
                elapsed_seconds: values::time(started)
                    .and_then(|start| u64::try_from(slurm.machine.now() - start).ok()),
                ..Step::default()
            });
        }
    }
}

/// Marks the jobs that show no step that srun started, but may have one. Their details must be loaded.
///
/// If a job is suspended or its step manager does not answer, scontrol succeeds and lists no such
/// step, as it does for a job that has none.
pub fn mark_unknown_steps(slurm: &Slurm, jobs: &mut [Job]) -> Result<()> {
    let mut jobs: Vec<&mut Job> = jobs
        .iter_mut()
        .filter(|job| matches!(job.state, State::Running | State::Suspended))
        .filter(|job| !job.has_numbered_step() && !job.details().has_unknown_steps)
        .collect();
    if jobs.is_empty() || !config::is_at_least(slurm, (24, 5)) {
        return Ok(());
    }
    let handles = sorted_unique(jobs.iter().map(|job| job.handle));
    let Some(lines) = show_unless_outage(slurm, "job", "JobId=", &handles) else {
        mark_all(&mut jobs);
        return Ok(());
    };
    let managed: Vec<JobNumber> = lines
        .iter()
        .filter(|line| show::after_name(line).contains(" StepMgrEnabled=Yes"))
        .filter_map(|line| digits(pick(line, ["JobId"])[0]))
        .collect();
    let (mut suspended, running): (Vec<_>, Vec<_>) = jobs
        .into_iter()
        .filter(|job| managed.contains(&job.handle))
        .partition(|job| job.native_state == "S");
    mark_all(&mut suspended);
    mark_silent(slurm, running)
}

/// Marks the jobs whose step manager does not answer. It is the job's `extern` step, so we ask sstat
/// for that step.
fn mark_silent(slurm: &Slurm, jobs: Vec<&mut Job>) -> Result<()> {
    let listed: Vec<&Job> = jobs.iter().map(|job| &**job).collect();
    let asked = steps::handles_for_sstat(slurm, &slurm.machine.viewer().user, &listed);
    if asked.is_empty() {
        return Ok(());
    }
    let managers = asked.iter().map(|handle| format!("{handle}.extern"));
    let call = slurm
        .call("sstat")?
        .topic("step-managers")
        .args(["--noheader", "--parsable2", "--format=JobID"])
        .arg(format!("--jobs={}", comma_list(managers)));
    let answered: Vec<JobNumber> = match slurm.run(&call) {
        // A site can forbid sstat, which says nothing about its nodes.
        Ok(reply) if !reply.succeeded() => return Ok(()),
        Ok(reply) => reply
            .stdout
            .lines()
            .filter(|line| line.ends_with(".extern"))
            .filter_map(|line| steps::handle_of_step(line, &listed))
            .collect(),
        Err(_) => Vec::new(),
    };
    for job in jobs {
        job.details_mut().has_unknown_steps =
            asked.contains(&job.handle) && !answered.contains(&job.handle);
    }
    Ok(())
}

fn mark_all(jobs: &mut [&mut Job]) {
    for job in jobs {
        job.details_mut().has_unknown_steps = true;
    }
}

/// Returns `None` if a part of Slurm did not answer. Any other failure gives no lines, because a site
/// may not give its users scontrol.
fn show_unless_outage(
    slurm: &Slurm,
    what: &str,
    key: &str,
    numbers: &[JobNumber],
) -> Option<Vec<String>> {
    match show::try_each(slurm, what, key, numbers) {
        Err(error) if error.part.is_some() => None,
        lines => Some(lines.unwrap_or_default()),
    }
}
