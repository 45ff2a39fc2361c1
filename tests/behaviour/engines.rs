//! `status`, and the commands of a Snakemake profile. The faults suite runs Snakemake itself.

use serde_json::json;

use crate::support::*;

on_all!(needs: [Scripts, Arrays, Installed]; status_tells_how_jobs_and_arrays_ended);
on_all!(needs: [Submission, Actions, Installed]; a_profile_submits_checks_and_cancels_a_job);

fn status_tells_how_jobs_and_arrays_ended(c: &Real) {
    let held = c.sleeper().held().submit();
    let good = c.job("true").submit();
    let bad = c.job("exit 3").submit();
    let whole = c.job("true").array("1-2").submit();
    let mixed = c
        .job("test ${SLURM_ARRAY_TASK_ID:-$SGE_TASK_ID$PBS_ARRAY_INDEX} = 1")
        .array("1-2")
        .submit();
    let line = format!("status {held} {good} {bad} {whole} {mixed} {mixed}_1 {good} 9999999");
    let wanted = "running success failed success failed success success failed";
    poll(|| {
        let run = c.jobs(&line).ok();
        let words = run.lines();
        assert_eq!(words.len(), 8, "{run}");
        for (word, wanted) in words.iter().zip(wanted.split(' ')) {
            assert!([wanted, "running"].contains(word), "{run}");
        }
        (words.join(" ") == wanted)
            .then_some(())
            .ok_or(run.to_string())
    });
    c.jobs(format!("status {held} --json")).ok().assert_fields(
        json!({"scheduler": c.name(), "id": held.to_string(), "status": "running", "state": "held"}),
    );
}

fn a_profile_submits_checks_and_cancels_a_job(c: &Real) {
    c.jobs("profile snakemake 'my {profile}'").ok();
    let properties =
        json!({"rule": "align", "threads": 2, "resources": {"mem_mb": 200, "runtime": 9}});
    c.write(
        "job.sh",
        format!("#!/bin/sh\n# properties = {properties}\ntrue\n"),
    );
    let run = c.jobs("profile snakemake-submit -- --hold --time 5m job.sh");
    let id = c.adopt(run.ok().stdout.trim().parse().unwrap());
    c.jobs(format!("show {id} --json")).ok().assert_fields(
        json!({"name": "smk-align", "cpus": 2, "memory_bytes": 200 << 20, "time_limit_seconds": 300}),
    );
    c.jobs(format!("status {id}"))
        .ok()
        .assert_stdout_is("running\n");
    c.command(format!("'./my {{profile}}/jobs-cancel' {id}"))
        .both_schedulers()
        .run()
        .ok();
    c.await_gone(id);
    eventually("the word failed", || {
        c.jobs(format!("status {id}")).ok().stdout == "failed\n"
    });
}
