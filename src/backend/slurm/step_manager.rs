//! From 24.05 on, a job's own node may manage its steps (stepmgr). squeue then lists none of those
//! that srun started.

use super::{Slurm, config, inventory::pick, show, steps, values};
use crate::{
    backend::common::sorted_unique,
    model::{Job, JobId, State, Step, units::digits},
};

/// Adds the steps that only the jobs' nodes know of.
pub fn add_steps(slurm: &Slurm, jobs: &mut [Job]) {
    let may_have_more = |job: &&mut Job| job.state.is_placed() && !steps::has_numbered(job);
    let mut jobs: Vec<&mut Job> = jobs.iter_mut().filter(may_have_more).collect();
    if jobs.is_empty() || !config::is_at_least(slurm, (24, 5)) {
        return;
    }
    for line in show::each(
        slurm,
        "step",
        "StepId=",
        &sorted_unique(jobs.iter().map(|job| job.id.number)),
    ) {
        let [id, state, nodes, tasks, started, name] = pick(
            &line,
            ["StepId", "State", "NodeList", "Tasks", "StartTime", "Name"],
        );
        let Some((id, label)) = id
            .split_once('.')
            .filter(|(_, label)| steps::is_numbered(label))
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
