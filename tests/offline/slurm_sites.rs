//! The settings by which one Slurm site differs from another.

use serde_json::json;

use crate::support::*;

#[test]
fn without_accounting_the_controllers_jobs_are_shown_with_a_warning() {
    let fake = Fake::idle_slurm();
    fake.squeue(&["JobID=1", "JobID=2 State=F exit_code=3:0"]);
    fake.on("sacct", "*")
        .fails(1, "Slurm accounting storage is disabled\n");
    let run = fake.jobs("ls -a --json").ok();
    assert_eq!(
        run.assert_stderr_has("has no job accounting")
            .column("state"),
        ["running", "failed"]
    );
    fake.jobs("show 2 --json")
        .ok()
        .assert_fields(json!({"exit_code": 3}));
    fake.jobs("ls 3")
        .exits(1)
        .assert_stderr_has("has no job accounting");
    std::fs::remove_file(fake.bin().join("sacct")).unwrap();
    fake.jobs("show 2")
        .ok()
        .assert_stderr_has("has no job accounting");
}

#[test]
fn a_job_that_the_controller_has_forgotten_comes_from_accounting() {
    let fake = Fake::idle_slurm();
    fake.sacct(&["JobID=513"]);
    fake.jobs("ls 513 --json")
        .ok()
        .assert_fields(json!({"state": "completed", "exit_code": 0}))
        .assert_stderr_is("");
}

#[test]
fn slurm_clusters_sends_every_question_to_that_cluster() {
    let fake = Fake::idle_slurm().with_env("SLURM_CLUSTERS", "heron");
    fake.squeue(&["JobID=514 Cluster=heron"])
        .wrap("squeue", r#"echo 'CLUSTER: heron'; real "$@""#);
    fake.jobs("ls -a --json")
        .ok()
        .assert_fields(json!({"id": "514", "cluster": "heron"}));
    for program in ["squeue", "sacct"] {
        assert!(fake.calls_to(program)[0].contains(&"--clusters=heron".into()));
    }
    fake.jobs("ls '514;heron' --ids")
        .ok()
        .assert_stdout_is("514\n");
    fake.jobs("ls '514;egret'")
        .exits(2)
        .assert_stderr_has("egret");
    fake.command("jobs ls")
        .env("SLURM_CLUSTERS", "heron,egret")
        .run()
        .exits(2)
        .assert_stderr_has("there is no cluster 'heron'");
}

#[test]
fn a_site_that_hides_other_users_jobs_is_said_to() {
    let fake = Fake::idle_slurm();
    fake.squeue(&["JobID=1"]);
    fake.on("scontrol", "show config")
        .prints("PrivateData             = none\n");
    fake.jobs("ls --all-users").ok().assert_stderr_is("");
    fake.on("scontrol", "show config")
        .prints("PrivateData             = accounts,jobs,usage\n");
    fake.jobs("ls --all-users")
        .ok()
        .assert_stderr_has("PrivateData");
    fake.jobs("ls -u bob").ok().assert_stderr_has("PrivateData");
    fake.jobs("ls 2").exits(1).assert_stderr_has("PrivateData");
    fake.jobs("ls").ok().assert_stderr_is("");
    fake.jobs("ls 1").ok().assert_stderr_is("");
    // An operator sees them all the same.
    fake.squeue(&["JobID=1", "JobID=2 UserName=bob"]);
    fake.jobs("ls --all-users").ok().assert_stderr_is("");
}

#[test]
fn history_reaches_as_far_as_the_site_allows_in_one_query() {
    let fake = Fake::idle_slurm();
    // A week, and a minute more for a loaded machine.
    let limit = r#"for a; do case $a in --starttime=*) from=${a#*uts} ;; --endtime=*) to=${a#*uts} ;; esac; done
        [ $((to - from)) -le 604860 ] || { echo 'sacct: error: Too wide of a date range in query' >&2; exit 1; }
        real "$@""#;
    fake.sacct(&["JobID=1"]).wrap("sacct", limit);
    fake.jobs("ls --since 7d --ids")
        .ok()
        .assert_stdout_is("1\n");
    fake.jobs("ls --since 8d")
        .exits(2)
        .assert_stderr_has("MaxQueryTimeRange")
        .assert_stderr_has("--until");
}

#[test]
fn a_result_too_large_for_the_database_asks_for_a_shorter_window() {
    let fake = Fake::idle_slurm();
    fake.on("sacct", "*")
        .fails(1, "sacct: error: Query result exceeds size limit\n");
    fake.jobs("ls --since 900d")
        .exits(2)
        .assert_stderr_has("shorter window");
}

#[test]
fn a_record_that_the_controller_has_unlinked_is_no_job() {
    let fake = Fake::idle_slurm();
    fake.squeue(&["JobID=4294967294 State=PD", "JobID=7"]);
    fake.jobs("ls --ids").ok().assert_stdout_is("7\n");
}
