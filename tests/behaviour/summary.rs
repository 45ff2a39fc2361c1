//! `summary`, held against the schedulers' own accounting.

use serde_json::{Value, json};

use crate::support::*;

on_all!(needs: []; pending_jobs_are_counted_and_have_no_time);
on_all!(needs: [Scripts, Installed];
    a_running_job_counts_up_to_now,
);
on_all!(needs: [Scripts, Installed, Requeue]; every_run_of_a_requeued_job_adds_time_as_in_accounting);

fn pending_jobs_are_counted_and_have_no_time(c: &Real) {
    let name = unique("waiting");
    for _ in 0..2 {
        c.sleeper().name(&name).held().submit();
    }
    c.jobs(format!("summary -n {name} --by state --json")).ok().assert_fields(json!({
        "state": "held", "jobs": 2, "runs": 0, "allocated_cpu_seconds": 0, "cpu_efficiency": null,
        "median_wait_seconds": null,
    }));
}

/// The CPUs times the elapsed time of each of the job's runs.
fn native_seconds(c: &Real, id: u64) -> Vec<u64> {
    let line = match c.scheduler() {
        Scheduler::Slurm => format!("sacct -nXDP -u amy -j {id} -o CPUTimeRAW"),
        Scheduler::Sge => format!(
            "qacct -o amy -j {id} | awk '$1 == \"slots\" {{ n = $2 }} $1 == \"ru_wallclock\" {{ print n * int($2) }}'"
        ),
        Scheduler::Pbs => unreachable!("PBS lacks Requeue"),
    };
    let run = c.sh(line);
    run.lines()
        .iter()
        .filter_map(|line| line.parse().ok())
        .collect()
}

fn every_run_of_a_requeued_job_adds_time_as_in_accounting(c: &Real) {
    let name = unique("twice");
    // Grid Engine records no times for a run that qmod requeues.
    let requeue = match c.scheduler() {
        // Slurm 20.11 can merge two runs if the first is requeued while it is being recorded.
        Scheduler::Slurm => {
            "until sacct -nXj $SLURM_JOB_ID | grep -q RUNNING; do sleep 1; done
            sleep 2; scontrol requeue $SLURM_JOB_ID; sleep 900"
        }
        Scheduler::Sge => "exit 99",
        Scheduler::Pbs => unreachable!("PBS lacks Requeue"),
    };
    let script = format!("sleep 2; test -e ran && exit 5; touch ran; {requeue}");
    let id = c.job(&script).name(&name).cpus(2).submit();
    poll(|| {
        let listed = c.jobs(format!("ls {id} --json")).ok();
        let runs = native_seconds(c, id);
        if listed.column("state") == ["failed"] && runs.len() == 2 {
            Ok(())
        } else {
            Err(format!("both records; accounting has {runs:?}\n{listed}"))
        }
    });
    c.await_accounted(id);
    for selection in [format!("-n {name} --since 3d"), id.to_string()] {
        // Accounting may not have all of the second run yet.
        poll(|| {
            let total = &c.jobs(format!("summary {selection} --json")).ok().json()[0];
            let seconds: u64 = native_seconds(c, id).iter().sum();
            let found =
                ["jobs", "runs", "failed_jobs", "allocated_cpu_seconds"].map(|key| &total[key]);
            if json!(found) == json!([1, 2, 1, seconds]) {
                Ok(())
            } else {
                Err(format!("{total}, where accounting has {seconds} seconds"))
            }
        });
    }
    let by_state = c
        .jobs(format!(
            "summary -n {name} -a --by state --sort state --json"
        ))
        .ok();
    assert_eq!(by_state.column("state"), ["failed", "requeued"]);
    assert_eq!(by_state.column("jobs"), ["1", "0"]);
}

fn a_running_job_counts_up_to_now(c: &Real) {
    let name = unique("going");
    c.sleeper().name(&name).start();
    let total = |window: &str| -> Value {
        c.jobs(format!("summary -n {name} {window} --json"))
            .ok()
            .record()
    };
    eventually("some time", || {
        total("")["allocated_cpu_seconds"].as_u64() >= Some(2)
    });
    let in_window = total("--since 1h");
    assert_eq!([&in_window["jobs"], &in_window["runs"]], [1, 1]);
    assert!(in_window["allocated_cpu_seconds"].as_u64() >= Some(2));
    c.jobs(format!("summary -n {name} --until 1h --json"))
        .ok()
        .assert_stdout_is("[]\n");
}
