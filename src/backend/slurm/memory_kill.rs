//! Recognises a job that ran out of memory but is recorded only as FAILED.
//!
//! Without cgroups Slurm records signal 9 for such a job, and with cgroups the exit code of srun.

use crate::model::{Job, State, Step, hostlist, signal::Signal};

/// Whether the job's own record leaves this open, so that its steps are worth reading.
pub fn is_possible(job: &Job) -> bool {
    job.state == State::Failed && (was_killed(job) || job.details().has_failed_step)
}

/// Whether this step of the job shows that its memory ran out.
pub fn is_shown_by(job: &Job, step: &Step) -> bool {
    step.state == State::OutOfMemory || (was_killed(job) && filled_its_nodes(job, step))
}

fn was_killed(job: &Job) -> bool {
    // A script whose step was killed exits with 137, which accounting may keep as 9.
    job.signal == Some(Signal::KILL) || matches!(job.exit_code, Some(9 | 137))
}

fn filled_its_nodes(job: &Job, step: &Step) -> bool {
    let (Some(peak), Some(limit)) = (step.usage.peak_memory_bytes, job.memory_bytes) else {
        return false;
    };
    // A step's peak is the sum over all of its nodes.
    let step_nodes = hostlist::expand(&step.nodes).map_or(1, |names| names.len().max(1)) as u64;
    peak / step_nodes >= limit / u64::from(job.node_count.unwrap_or(1).max(1))
}
