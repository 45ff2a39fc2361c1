//! Slurm, as `tests/cluster/slurm` sets it up.

use super::{Home, Installation, Profile, Scheduler};
use crate::support::native::{Row, Target};
use crate::support::submit::Request;
use crate::support::{Daemon, Job, Real, Site, State};

super::abilities!($ slurm:
    Scripts, Actions, Arrays, Submission, Nodes, Installed, Sites, TaskHolds, Requeue, OpenDependencies,
    InteractiveCommands
);

pub static PROFILE: Profile = Profile {
    name: "slurm",
    default_queue: "batch",
    short_queue: "debug",
    state_if_cancelled_early: "cancelled",
    submit,
    cancel: Real::cancel_natively,
    rows,
    is_accounted,
    home: Home::TestCluster(&Installation {
        scheduler: Scheduler::Slurm,
        controller: Daemon::Slurmctld,
        gpu_queue: "gpu",
        gpu_node: "node04",
        queue_list: "batch, debug, gpu",
        list: "squeue",
        submit: "sbatch",
        cancel: "scancel",
        update: "scontrol",
        show: "scontrol show job",
        release: "scontrol release",
        requeue: "scontrol requeue",
        export_all: "--export=ALL",
        close_queue: |queue| format!("scontrol update PartitionName={queue} State=DOWN"),
        open_queue: |queue| format!("scontrol update PartitionName={queue} State=UP"),
        searches: &[
            ("squeue -ah -t all -o %F -n", ""),
            ("sacct -anXP -S now-1days -o jobid --name", ""),
        ],
    }),
};

fn submit(job: &Job) -> u64 {
    let mut call = job.real.native("sbatch --parsable -J").arg(&job.name);
    for request in &job.requests {
        call = match request {
            Request::Held => call.arg("-H"),
            Request::Deferred => call.args(["--begin", "now+1day"]),
            Request::After(id) => call.args(["-d", &format!("afterok:{id}")]),
            Request::Seconds(seconds) => call.args(["-t", &seconds.div_ceil(60).to_string()]),
            Request::Cpus(cpus) => call.args(["-c", &cpus.to_string()]),
            Request::Gpus(gpus) => {
                let is_mixed = job.real.site() == Site::Crowded;
                let model = if is_mixed { "a100:" } else { "" };
                call.args(["-p", "gpu", &format!("--gres=gpu:{model}{gpus}")])
            }
            Request::Queue(queue) => call.args(["-p", queue]),
            Request::Output(path) => call.args(["-o", path]),
            Request::Native(words) => call.args(words),
        };
    }
    if let Some(total) = job.megabytes {
        call = call.arg(format!("--mem={total}M"));
    }
    call = match (&job.tasks, job.throttle) {
        (Some(tasks), Some(most)) => call.args(["-a", &format!("{tasks}%{most}")]),
        (Some(tasks), None) => call.args(["-a", tasks]),
        (None, _) => call,
    };
    job.send(call, "", "SLURM_ARRAY_TASK_ID")
}

fn is_accounted(c: &Real, target: Target) -> bool {
    // Where ids have wrapped, an older job has the same number, so only the last day counts.
    let line = format!("sacct -nP -S now-1days -o end -j {}", target.joined("_"));
    let ends = c.as_root(line).run().ok().stdout;
    !ends.is_empty() && !ends.contains("Unknown")
}

fn rows(c: &Real, job: u64) -> Vec<Row> {
    let call = c.as_root(format!("squeue -h -o %K|%t|%r -j {job}"));
    let run = call.env("SLURM_BITSTR_LEN", "0").run();
    if run.stderr.contains("Invalid job id") {
        return Vec::new();
    }
    let row = |line: &str| {
        let [tasks, code, reason] = line.splitn(3, '|').collect::<Vec<_>>()[..] else {
            panic!("squeue: {line}")
        };
        let state = match code {
            "CD" | "F" | "CA" | "TO" | "OOM" | "NF" | "PR" | "BF" | "DL" => return None,
            "PD" if reason.to_lowercase().contains("held") => State::Held,
            "PD" => State::Pending,
            "RH" => State::Held,
            "R" => State::Running,
            "S" | "ST" => State::Suspended,
            "SE" => State::Error,
            _ => State::Changing,
        };
        Some(Row {
            tasks: tasks.into(),
            code: code.into(),
            state,
        })
    };
    run.ok().stdout.lines().filter_map(row).collect()
}
