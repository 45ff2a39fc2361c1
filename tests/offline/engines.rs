//! The cache of `status`, and what `profile` writes and refuses.

use std::{fs, os::unix::fs::PermissionsExt, path::PathBuf, time::Instant};

use crate::support::*;

fn cache_dir(fake: &Fake) -> PathBuf {
    let found = fake.sh("echo $XDG_RUNTIME_DIR/jobs-status-*").ok().stdout;
    found.trim().into()
}

#[test]
fn calls_at_the_same_time_share_their_queries() {
    let fake = Fake::idle_slurm();
    fake.squeue(&["JobID=1", "JobID=2", "JobID=3", "JobID=4"]);
    let start = Instant::now();
    let run = fake
        .command("xargs -n1 -P40 jobs status")
        .stdin("1 2 3 4 ".repeat(10))
        .run()
        .ok();
    assert_eq!(run.lines(), ["running"; 40]);
    let listings = 1 + start.elapsed().as_secs() as usize / 10;
    let mut queries = fake.calls_to("squeue");
    queries.retain(|words| words != &["--version"]);
    assert!(queries.len() <= 1 + listings, "{queries:?}");
}

#[test]
fn ids_that_the_listing_lacks_are_answered_in_the_end() {
    let fake = Fake::idle_slurm();
    fake.on("sacct", "*--jobs=*").lists(
        "sacct",
        &[
            "JobID=1",
            "JobID=2 State=FAILED",
            "JobID=3",
            "JobID=4 State=TIMEOUT",
        ],
    );
    eventually("every word", || {
        let run = fake.sh("seq 4 | xargs -n1 env jobs status").ok();
        run.lines() == ["success", "failed", "success", "failed"]
    });
}

#[test]
fn a_failed_query_gives_running() {
    let fake = Fake::idle_slurm();
    fake.sacct(&["JobID=9 State=FAILED"]);
    fake.on("squeue", "*").fails(
        1,
        "slurm_load_jobs error: Unable to contact slurm controller (connect failure)",
    );
    fake.jobs("status 9 10")
        .ok()
        .assert_stdout_is("running\nrunning\n")
        .assert_stderr_has("count as running");
}

#[test]
fn a_damaged_cache_changes_no_answer() {
    let fake = Fake::idle_slurm();
    fake.sacct(&["JobID=9"]);
    fake.jobs("status 9").ok().assert_stdout_is("success\n");
    for entry in fs::read_dir(cache_dir(&fake)).unwrap() {
        fs::write(entry.unwrap().path(), b"{\"entries\":\xff").unwrap();
    }
    fake.jobs("status 9").ok().assert_stdout_is("success\n");
}

#[test]
fn without_a_usable_cache_one_call_gives_the_final_word() {
    let fake = Fake::idle_slurm();
    fake.sacct(&["JobID=9"]);
    fake.jobs("status 9").ok().assert_stdout_is("success\n");
    fs::set_permissions(cache_dir(&fake), fs::Permissions::from_mode(0o777)).unwrap();
    fake.sacct(&["JobID=9 State=FAILED"]);
    fake.jobs("status 9 10")
        .ok()
        .assert_stdout_is("failed\nfailed\n");
}

#[test]
fn status_refuses_what_is_not_a_job() {
    let fake = Fake::idle_slurm();
    for ids in ["", "''", "None", "9 9.0", "sge:9", "99999999999999"] {
        fake.jobs(format!("status {ids}"))
            .exits(2)
            .assert_stdout_is("");
    }
}

#[test]
fn a_profile_keeps_edited_files() {
    let fake = Fake::idle_slurm();
    fake.jobs("profile snakemake p").ok();
    fake.jobs("profile snakemake p").ok();
    let written = fake.read("p/config.yaml");
    assert!(written.contains("--scheduler slurm status"), "{written}");
    fake.write("p/config.yaml", "jobs: 5\n");
    fake.jobs("profile snakemake p")
        .exits(1)
        .assert_stderr_has("--force");
    assert_eq!(fake.read("p/config.yaml"), "jobs: 5\n");
    fake.jobs("profile snakemake p --force").ok();
    assert_eq!(fake.read("p/config.yaml"), written);
    fake.jobs("profile snakemake '$HOME'")
        .exits(2)
        .assert_stderr_has("has '$'");
    assert!(!fake.path("$HOME").exists());
}

#[test]
fn the_cancel_program_returns_before_the_scheduler_answers() {
    let fake = Fake::idle_slurm();
    fake.jobs("profile snakemake p").ok();
    let gate = fake.path("gate");
    fake.wrap(
        "squeue",
        &format!(
            "until [ -e '{0}' ]; do sleep 0.1; done; echo asked >'{0}'; real \"$@\"",
            gate.display()
        ),
    );
    let run = fake.command("p/jobs-cancel 9").env("JOBS_TIMEOUT", "2m");
    run.run().ok();
    fake.write("gate", "");
    eventually("the query", || fake.read("gate") == "asked\n");
}

#[test]
fn a_job_script_gives_the_request() {
    let fake = Fake::idle_slurm();
    let submit = |properties: &str, flags: &str| {
        fake.write("job.sh", format!("#!/bin/sh\n{properties}\ntrue\n"));
        fake.jobs(format!(
            "profile snakemake-submit -- --dry-run --no-checks {flags} job.sh"
        ))
    };
    let group = r#"# properties = {"groupid": "../a b", "params": {"x": NaN}, "resources":
        {"mem_mb": "<TBD>", "gpu": 0, "slurm_partition": "debug", "account": "physics"}}"#
        .replace('\n', "");
    let run = submit(&group, "-A chemistry").ok();
    let printed = format!("{}{}", run.stdout, run.stderr);
    for word in ["smk-___a_b", "=debug", "=chemistry"] {
        assert!(printed.contains(word), "{run}");
    }
    assert!(
        !printed.contains("--mem") && !printed.contains("gpu"),
        "{run}"
    );
    submit(&group, "--nonsense")
        .exits(2)
        .assert_stderr_has("--nonsense");
    submit(r#"# properties = {"resources": {"runtime": "long"}}"#, "")
        .exits(2)
        .assert_stderr_has("runtime");
    submit("", "").exits(2).assert_stderr_has("no properties");
}
