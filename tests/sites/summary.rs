//! `summary` on what the site profiles count and hide.

use serde_json::json;

use crate::support::*;

on_slurm!([Crowded]: gpu_hours_are_grouped_by_model);
on_slurm!([Private]: hidden_jobs_and_unrecorded_gpus_are_named);

/// Accounting can have a short job's end some seconds before its name and resources.
fn await_whole_record(c: &Real, id: u64, name: &str) {
    eventually("the job's name in accounting", || {
        c.run(format!("sacct -nXP -j {id} -o JobName"))
            .stdout
            .contains(name)
    });
}

fn gpu_hours_are_grouped_by_model(c: &Real) {
    let name = unique("model");
    let id = c
        .job("sleep 1")
        .name(&name)
        .queue("gpu")
        .native("--gres=gpu:a100:2")
        .finish();
    await_whole_record(c, id, &name);
    let row = c
        .jobs(format!("summary -a -n {name} --by gpu_model --json"))
        .ok()
        .record();
    assert_eq!(row["gpu_model"], "a100");
    assert!(row["gpu_seconds"].as_u64() >= Some(2), "{row}");
}

fn hidden_jobs_and_unrecorded_gpus_are_named(c: &Real) {
    let name = unique("private");
    let id = c.job("sleep 1").name(&name).finish();
    await_whole_record(c, id, &name);
    c.jobs(format!("summary -a --all-users -n {name} --json"))
        .ok()
        .assert_stderr_has("hides other users' jobs")
        .assert_fields(json!({"jobs": 1, "gpu_seconds": null}));
}
