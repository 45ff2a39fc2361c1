//! Grid Engine, as `tests/cluster/sge` sets it up.

use super::{Home, Installation, Profile, Scheduler};
use crate::support::native::{Row, Target};
use crate::support::submit::Request;
use crate::support::{Daemon, Job, Real, Site, State};

super::abilities!($ sge:
    Scripts, Actions, Arrays, Submission, Nodes, Installed, Sites, TaskHolds, Requeue, OpenDependencies,
    InteractiveCommands
);

pub static PROFILE: Profile = Profile {
    name: "sge",
    default_queue: "all.q",
    short_queue: "short.q",
    // Grid Engine keeps no record of how a job that never started came to an end.
    state_if_cancelled_early: "unknown",
    submit,
    cancel: Real::cancel_natively,
    rows,
    is_accounted,
    home: Home::TestCluster(&Installation {
        scheduler: Scheduler::Sge,
        controller: Daemon::Qmaster,
        gpu_queue: "all.q",
        gpu_node: "node01",
        queue_list: "all.q, short.q",
        list: "qstat",
        submit: "qsub",
        cancel: "qdel",
        update: "qalter",
        show: "qstat -j",
        release: "qrls",
        requeue: "qmod -f -rj",
        export_all: "-V",
        close_queue: |queue| format!("qmod -d {queue}"),
        open_queue: |queue| format!("qmod -e {queue}"),
        searches: &[("qstat -j", "job_number:"), ("qacct -j", "jobnumber")],
    }),
};

fn submit(job: &Job) -> u64 {
    let site = job.real.site();
    let mut call = job.real.native("qsub -terse -cwd -N").arg(&job.name);
    if site == Site::Private && job.megabytes.is_none() {
        // The site forces tmem. It comes first, so that a test's own `-l tmem` replaces it.
        call = call.args(["-l", "tmem=256M"]);
    }
    let mut slots = 1;
    for request in &job.requests {
        call = match request {
            Request::Held => call.arg("-h"),
            Request::Deferred => call.args(["-a", "206001010000"]),
            Request::After(id) => call.args(["-hold_jid", &id.to_string()]),
            Request::Seconds(seconds) => call.args(["-l", &format!("h_rt={seconds}")]),
            Request::Cpus(cpus) => {
                slots = *cpus;
                call.args(["-pe", "smp", &cpus.to_string()])
            }
            Request::Gpus(gpus) => call.args(["-l", &format!("{}={gpus}", site.gpu_resource())]),
            Request::Queue(queue) => call.args(["-q", queue]),
            Request::Output(path) => call.args(["-o", path, "-j", "y"]),
            Request::Native(words) => call.args(words),
        };
    }
    if let Some(total) = job.megabytes {
        call = call.args(["-l", &site.memory_request(total, slots)]);
    }
    call = match (&job.tasks, job.throttle) {
        (Some(tasks), Some(most)) => call.args(["-t", tasks, "-tc", &most.to_string()]),
        (Some(tasks), None) => call.args(["-t", tasks]),
        (None, _) => call,
    };
    job.send(call, "", "SGE_TASK_ID")
}

/// Grid Engine records only what started.
fn is_accounted(c: &Real, target: Target) -> bool {
    // Where ids have wrapped, an older job has the same number, so only the last day counts.
    let line = format!("qacct -d 1 -j {}", target.joined(" -t "));
    c.native(line).run().stdout.contains("jobnumber")
}

fn rows(c: &Real, job: u64) -> Vec<Row> {
    let xml = c.native("qstat -u * -xml").run().ok().stdout;
    let row = |element: &str| {
        let text = |tag| {
            Some(
                element
                    .split_once(&format!("<{tag}>"))?
                    .1
                    .split_once('<')?
                    .0
                    .to_owned(),
            )
        };
        let code = text("state").filter(|_| text("JB_job_number") == Some(job.to_string()))?;
        let letters = [
            ("d", State::Changing),
            ("E", State::Error),
            ("sST", State::Suspended),
            ("r", State::Running),
            ("t", State::Changing),
            ("h", State::Held),
        ];
        let known = letters
            .iter()
            .find(|(any, _)| code.contains(|letter| any.contains(letter)));
        let state = known.map_or(State::Pending, |(_, state)| *state);
        Some(Row {
            tasks: text("tasks").unwrap_or_default(),
            code,
            state,
        })
    };
    xml.split("<job_list").filter_map(row).collect()
}
