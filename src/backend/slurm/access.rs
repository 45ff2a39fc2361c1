//! Entering a job as one more step, which shares the resources of the job's other steps.

use std::ffi::OsStr;

use super::{Slurm, call::NODES};
use crate::{
    backend::{Access, Denial, Mode, Remedy, common::stderr_line_with},
    error::Error,
    machine::process::{Call, Reply},
    model::{Job, JobNumber, Part},
    program,
};

/// The name of our steps.
pub const STEP_NAME: &str = "jobs-exec";

/// Inside another job, srun would take that job's variables as its own request.
pub const UNSET: &[&str] = &[
    "SLURM_",
    "SLURMD_",
    "SRUN_",
    "CUDA_VISIBLE_DEVICES",
    "JOBS_COMMAND",
];
/// These say how to reach the cluster.
pub const KEEP: &[&str] = &["SLURM_CONF", "SLURM_CLUSTERS", "SLURM_JWT", "SLURM_SACK_"];

const UNREACHABLE: [&str; 3] = [
    "Unable to contact slurm controller",
    "Socket timed out",
    "Communication connection failure",
];
const FORBIDDEN: [&str; 3] = ["denied", "not permitted", "not allowed"];
const BUSY: &str = "Requested nodes are busy";
/// The controller has confirmed the job, but the node that manages its steps (stepmgr) does not know
/// it. For a job that the controller does not know, the line says "Unable to confirm allocation".
const NO_STEP_MANAGER: [&str; 2] = ["Unable to create step", "Invalid job id"];
const CANCELLED: &str = " CANCELLED AT ";
const ENDED: [&str; 3] = [
    "already completing or completed",
    "has expired",
    "Invalid job id",
];

/// The number under which the job's steps run. All components use that of the first.
fn number(job: &Job) -> JobNumber {
    match job.id.part {
        Part::Component(_) => job.id.number,
        _ => job.handle,
    }
}

impl Access for Slurm {
    fn enter(&self, job: &Job, node: &str, script: &OsStr, mode: Mode) -> Call {
        // A new step does not get the variables of an array.
        let export = match job.task() {
            Some(task) => format!(
                "--export=ALL,SLURM_ARRAY_JOB_ID={},SLURM_ARRAY_TASK_ID={task}",
                job.id.number
            ),
            None => "--export=ALL".into(),
        };
        let component = match job.id.part {
            Part::Component(index) => Some(format!("--het-group={index}")),
            _ => None,
        };
        Call {
            program: "srun",
            daemon: NODES,
            unset: UNSET,
            keep: KEEP,
            ..Call::default()
        }
        .topic("enter")
        .arg(format!("--jobid={}", number(job)))
        .args(component)
        .arg(format!("--nodelist={node}"))
        .arg(format!("--job-name={STEP_NAME}"))
        .arg(export)
        // Before Slurm 22.05, --overlap shares only CPUs. --mem=0 shares the memory, and
        // --immediate ends the wait for GPUs that another step holds.
        .args(["--overlap", "--mem=0", "--nodes=1", "--ntasks=1"])
        .arg("--immediate=2")
        .args(mode.without_gpus.then_some("--gres=none"))
        // The caller's directory may not exist on the node.
        .args(["--chdir=/", "--mpi=none", "--quiet", "--disable-status"])
        .args(mode.has_terminal.then_some("--pty"))
        .args(["/bin/sh", "-c"])
        .arg(script)
    }

    fn denial(&self, job: &Job, node: &str, reply: &Reply) -> Denial {
        let (name, id) = (program::name(), &job.id);
        let said = |line: &str| {
            line.trim_start_matches("srun: ")
                .trim_start_matches("error: ")
                .to_string()
        };
        let is_busy = reply.stderr.contains(BUSY);
        let lacks_step_manager = reply
            .lines()
            .any(|line| NO_STEP_MANAGER.iter().all(|text| line.contains(text)));
        let error = if reply.timed_out || is_busy {
            Error::unavailable(format!("srun did not start a step on {node} in time"))
                .hint("the node may be busy or still starting; try again later")
        } else if let Some(line) = stderr_line_with(reply, &UNREACHABLE) {
            Error::unavailable(format!("srun cannot reach {node}: {}", said(line)))
                .hint(format!("try again later; '{name} doctor' checks Slurm"))
        } else if lacks_step_manager {
            Error::unavailable(format!(
                "{id} is running, but its node did not start a step for it"
            ))
            .hint(format!(
                "the job may still be starting; try again later, or use '{name} logs {id} -f'"
            ))
        } else if reply.stderr.contains(CANCELLED) {
            Error::refused(format!(
                "Slurm cancelled the step on {node}; {id} may have just ended"
            ))
            .hint(format!("'{name} show {id}' has its state"))
        } else if stderr_line_with(reply, &ENDED).is_some() {
            Error::refused(format!("{id} has just ended"))
                .hint(format!("'{name} why {id}' says how"))
        } else {
            let line = stderr_line_with(reply, &["error: "]).or(reply.lines().next());
            let line = said(line.unwrap_or("it failed without a message"));
            let is_forbidden = FORBIDDEN.iter().any(|text| line.contains(text));
            Error::refused(if is_forbidden {
                format!("this site does not let you start a step in job {id}: {line}")
            } else {
                format!("srun did not start a step in job {id}: {line}")
            })
            .hint(format!(
                "ask the site's administrators; '{name} logs {id} -f' and '{name} usage {id}' work from here"
            ))
        };
        let remedy = if is_busy {
            Some(Remedy::WithoutGpus)
        } else {
            lacks_step_manager.then_some(Remedy::Later)
        };
        Denial { error, remedy }
    }

    fn marks(&self, job: &Job, node: &str) -> Vec<String> {
        // One host can run several nodes.
        vec![
            format!("SLURM_JOB_ID={}", number(job)),
            format!("SLURMD_NODENAME={node}"),
        ]
    }
}
