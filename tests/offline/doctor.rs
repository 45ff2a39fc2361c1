//! `doctor` at sites whose set-up or settings rule something out.

use crate::support::*;

fn slurm(controller: &str, database: &str) -> Fake {
    let fake = Fake::slurm();
    fake.on("squeue", "*").prints("");
    fake.on("squeue", "--version").prints("slurm 25.11.2\n");
    fake.on("sacct", "*").prints("");
    fake.on("scontrol", "show config").prints(format!(
        "ClusterName = heron\nMinJobAge = 300 sec\n{controller}"
    ));
    fake.on("sacctmgr", "show config").prints(format!(
        "AccountingStoragePass = hunter2\n\nSlurmDBD configuration:\n{database}"
    ));
    fake
}

/// The names of the checks that are not ok, each of which must have its remedy.
fn lacking(fake: &Fake, code: i32) -> Vec<String> {
    let run = fake
        .command("jobs doctor --json")
        .env("JOBS_SHELL", "bash")
        .run()
        .exits(code);
    let checks = run.json().as_array().unwrap().clone();
    assert!(
        checks
            .iter()
            .all(|check| check["ok"] == check["fix"].is_null()),
        "{run}"
    );
    checks
        .iter()
        .filter(|check| check["ok"] == false)
        .map(|check| check["name"].as_str().unwrap().into())
        .collect()
}

#[test]
fn with_no_scheduler_it_says_what_it_looked_for() {
    let fake = Fake::new();
    assert_eq!(lacking(&fake, 3), ["commands"; 3]);
    let report = fake
        .command("jobs doctor")
        .env("SHELL", "/bin/zsh")
        .run()
        .exits(3);
    report
        .assert_stdout_has("squeue is not on PATH")
        .assert_stdout_has("qstat is not on PATH");
    report
        .assert_stdout_has(env!("CARGO_PKG_VERSION"))
        .assert_stdout_has("~/.zshrc: eval \"$(env jobs init zsh)\"");
}

#[test]
fn a_healthy_site_lacks_nothing_and_shows_no_secret() {
    let fake = slurm(
        "PrivateData = none\nJobAcctGatherType = jobacct_gather/cgroup\n",
        "MaxQueryTimeRange = UNLIMITED\n",
    );
    assert_eq!(lacking(&fake, 0), [""; 0]);
    let report = fake
        .command("jobs doctor -v")
        .env("SLURM_JWT", "hunter2")
        .run()
        .ok();
    report
        .assert_stdout_has("slurm 25.11.2 in /")
        .assert_stdout_has("heron");
    report
        .assert_stdout_lacks("hunter2")
        .assert_stderr_lacks("hunter2");
}

#[test]
fn slurm_settings_that_rule_out_a_feature_are_named() {
    let fake = slurm(
        "PrivateData = jobs\nJobAcctGatherType = (null)\n",
        "MaxQueryTimeRange = 31-00:00:00\n",
    );
    assert_eq!(lacking(&fake, 0), ["visibility", "usage", "history"]);
    fake.jobs("doctor")
        .ok()
        .assert_stdout_has("hides other users' jobs")
        .assert_stdout_has("at most 31d");

    let fake = slurm("", "");
    fake.on("sacct", "*")
        .fails(1, "Slurm accounting storage is disabled\n");
    std::fs::remove_file(fake.bin().join("sstat")).unwrap();
    assert_eq!(lacking(&fake, 0), ["commands", "accounting"]);
    fake.jobs("doctor")
        .ok()
        .assert_stdout_has("forgotten after 5m")
        .assert_stdout_has("without sstat");
}

fn with_bare_sge(fake: Fake) -> Fake {
    let fake = fake.with_sge();
    fake.on("qstat", "*").prints("<job_info></job_info>\n");
    fake.on("qstat", "-help")
        .prints("Welcome\nOCS 9.1.4 (build 1)\nusage: qstat [options]\n");
    fake.on("qconf", "-sconf")
        .prints("reporting_params   accounting=true \\\n   flush_time=00:00:15\n");
    fake.on("qconf", "-ssconf")
        .prints("schedd_job_info   false\n");
    fake.on("qconf", "-spl")
        .fails(1, "no parallel environment defined\n");
    fake.on("qconf", "-sc")
        .prints("slots s INT <= YES YES 1 1000\n");
    fake
}

#[test]
fn grid_engine_settings_that_rule_out_a_feature_are_named() {
    let fake = with_bare_sge(Fake::new());
    assert_eq!(
        lacking(&fake, 0),
        ["accounting", "flush", "reasons", "parallel", "memory"]
    );
    fake.jobs("doctor")
        .ok()
        .assert_stdout_has("OCS 9.1.4 (build 1) in /")
        .assert_stdout_has("it does not exist");
    fake.write("sge/default/common/accounting.jsonl", "");
    assert_eq!(lacking(&fake, 0)[0], "flush");
    fake.on("qconf", "-sconf")
        .prints("reporting_params   accounting=false\n");
    fake.jobs("doctor").ok().assert_stdout_has("switched off");
    fake.on("qconf", "*").fails(
        1,
        "denied: host \"login\" is neither submit nor admin host\n",
    );
    assert_eq!(lacking(&fake, 0), ["settings"]);
}

#[test]
fn a_client_with_no_cluster_beside_a_working_scheduler_is_no_failure() {
    let fake = with_bare_sge(Fake::slurm());
    fake.on("squeue", "*").fails(
        1,
        "squeue: fatal: Could not establish a configuration source\n",
    );
    fake.jobs("doctor")
        .ok()
        .assert_stdout_has("not in use: Slurm is installed but has no cluster");
    fake.jobs("doctor --scheduler slurm")
        .exits(3)
        .assert_stdout_has("has no cluster");
}
