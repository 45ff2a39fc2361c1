//! OpenPBS, as `tests/cluster/pbs` sets it up.

use super::{Home, Installation, Profile, Scheduler};
use crate::support::native::{Row, Target};
use crate::support::submit::Request;
use crate::support::{Daemon, Job, Real, State};

super::abilities!($ pbs: Scripts, Actions, Arrays, Submission, Nodes, Installed);

pub static PROFILE: Profile = Profile {
    name: "pbs",
    default_queue: "workq",
    short_queue: "debug",
    state_if_cancelled_early: "cancelled",
    submit,
    cancel: Real::cancel_natively,
    rows,
    is_accounted,
    home: Home::TestCluster(&Installation {
        scheduler: Scheduler::Pbs,
        controller: Daemon::PbsServer,
        gpu_queue: "gpu",
        gpu_node: "node04",
        queue_list: "debug, gpu, onejob, route, workq",
        list: "qstat",
        submit: "qsub",
        cancel: "qdel",
        update: "qalter",
        show: "qstat -f -w",
        release: "qrls",
        requeue: "qrerun",
        export_all: "-V",
        close_queue: |queue| format!("qstop {queue}"),
        open_queue: |queue| format!("qstart {queue}"),
        searches: &[("qselect -x -N", "")],
    }),
};

fn submit(job: &Job) -> u64 {
    let mut call = job.real.native("qsub -f -k oed -N").arg(&job.name);
    let mut chunk = Vec::from_iter(job.megabytes.map(|total| format!(":mem={total}mb")));
    for request in &job.requests {
        call = match request {
            Request::Held => call.arg("-h"),
            Request::Deferred => call.args(["-a", "203701010000"]),
            Request::After(id) => {
                call.args(["-W", &format!("depend=afterok:{}", whole_id(job.real, *id))])
            }
            Request::Seconds(seconds) => call.args(["-l", &format!("walltime={seconds}")]),
            Request::Cpus(cpus) => {
                chunk.push(format!(":ncpus={cpus}"));
                call
            }
            Request::Gpus(gpus) => {
                chunk.push(format!(":ngpus={gpus}"));
                call.args(["-q", "gpu"])
            }
            Request::Queue(queue) => call.args(["-q", queue]),
            Request::Output(path) => call.args(["-o", path, "-j", "oe"]),
            Request::Native(words) => call.args(words),
        };
    }
    if !chunk.is_empty() {
        call = call.args(["-l", &format!("select=1{}", chunk.concat())]);
    }
    if let Some(tasks) = &job.tasks {
        let throttle = job.throttle.map(|most| format!("%{most}"));
        call = call.args(["-J", &(tasks.clone() + &throttle.unwrap_or_default())]);
    }
    job.send(call, "cd \"$PBS_O_WORKDIR\"\n", "PBS_ARRAY_INDEX")
}

/// `12` for a job and `12[]` for an array. Neither form names the other.
pub fn whole_id(c: &Real, job: u64) -> String {
    let is_array = !c
        .as_root(format!("qstat {job}[]"))
        .run()
        .stderr
        .contains("Unknown Job Id");
    format!("{job}{}", if is_array { "[]" } else { "" })
}

/// The records of a job, or of an array and then of its subjobs. Those that have ended are included.
fn records(c: &Real, job: u64) -> Vec<String> {
    let listing = |flags| {
        c.as_root(format!("qstat {flags} -E -t -f -w {job} {job}[]"))
            .run()
    };
    let run = match listing("-x") {
        run if run.stderr.contains("not configured to maintain") => listing(""),
        run => run,
    };
    run.stdout
        .split("Job Id: ")
        .skip(1)
        .map(String::from)
        .collect()
}

fn attribute<'a>(record: &'a str, key: &str) -> Option<&'a str> {
    Some(
        record
            .split_once(&format!("\n    {key} = "))?
            .1
            .split_once('\n')?
            .0,
    )
}

fn is_accounted(c: &Real, target: Target) -> bool {
    !records(c, target.job).is_empty()
}

fn rows(c: &Real, job: u64) -> Vec<Row> {
    let records = records(c, job);
    let row = |record: &String| {
        let code = attribute(record, "job_state")?;
        // A subjob that waits has the state Q, whatever keeps its array waiting.
        let holds = attribute(&records[0], "Hold_Types")?;
        let state = match (code, attribute(record, "substate")?) {
            ("F" | "X", _) => return None,
            ("H", _) if record.contains("too many failed attempts") => State::Error,
            ("Q" | "W" | "H", _) if holds != "n" => State::Held,
            ("Q" | "W", _) => State::Pending,
            ("R", "42") => State::Running,
            ("S", _) => State::Suspended,
            _ => State::Changing,
        };
        let task = record.split_once('.')?.0.split(['[', ']']).nth(1);
        Some(Row {
            tasks: task.unwrap_or_default().into(),
            code: code.into(),
            state,
        })
    };
    let mut rows: Vec<Row> = records
        .iter()
        .skip(usize::from(records.len() > 1))
        .filter_map(row)
        .collect();
    // An array ends a moment after its last subjob.
    if rows.is_empty() {
        rows.extend(records.first().and_then(row));
    }
    rows
}
