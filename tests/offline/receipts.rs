//! The store of receipts: many writers, damage, and numbers that are used again.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::PathBuf,
    time::{SystemTime, UNIX_EPOCH},
};

use crate::support::*;

/// A Slurm whose sbatch gives each job the number in the variable `NUMBER`.
fn slurm() -> Fake {
    let fake = Fake::idle_slurm();
    fake.on("sbatch", "*").script("echo $NUMBER");
    let state = fake.path("state");
    fake.with_env("XDG_STATE_HOME", state)
}

fn submit(fake: &Fake, number: u64) -> Call {
    fake.command(format!("jobs submit --wrap 'echo job {number}'"))
        .env("NUMBER", number.to_string())
        .env("SECRET", "hunter2")
}

fn files(fake: &Fake) -> Vec<PathBuf> {
    fs::read_dir(fake.path("state/jobs/receipts"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect()
}

/// The row of a failed job that was submitted when its receipt says, plus `later` seconds.
fn row(fake: &Fake, number: u64, later: i64) -> String {
    let receipts = files(fake)
        .into_iter()
        .filter_map(|path| serde_json::from_slice::<serde_json::Value>(&fs::read(path).ok()?).ok());
    let sent = receipts
        .filter(|it| it["number"] == number)
        .find_map(|it| it["sent_at"].as_i64());
    let time = sent.unwrap_or(
        SystemTime::now()
            .duration_since(UNIX_EPOCH)
            .unwrap()
            .as_secs() as i64,
    ) + later;
    format!("JobID={number} State=FAILED ExitCode=1:0 Submit={time} Start={time} End={time}")
}

#[test]
fn fifty_submissions_at_once_each_leave_a_private_receipt() {
    let fake = slurm();
    let children: Vec<Child> = (1..=50)
        .map(|number| submit(&fake, number).spawn())
        .collect();
    for (number, child) in (1..).zip(children) {
        child
            .wait()
            .ok()
            .assert_stdout_is(&format!("{number}\n"))
            .assert_stderr_is("");
    }
    assert_eq!(files(&fake).len(), 50);
    for path in files(&fake) {
        assert_eq!(
            fs::metadata(&path).unwrap().permissions().mode() & 0o777,
            0o600
        );
        assert!(!fs::read_to_string(path).unwrap().contains("hunter2"));
    }
    fake.sacct(&[&row(&fake, 37, 0)]);
    fake.jobs("script 37")
        .ok()
        .assert_stdout_is("#!/bin/sh\necho job 37\n");
}

#[test]
fn a_damaged_receipt_loses_no_other() {
    let fake = slurm();
    submit(&fake, 1).run().ok();
    fs::write(&files(&fake)[0], b"{\"version\":1,\"number\":1,\xff").unwrap();
    fake.write("state/jobs/receipts/stray", "");
    submit(&fake, 2).run().ok().assert_stderr_is("");
    fake.sacct(&[&row(&fake, 1, 0), &row(&fake, 2, 0)]);
    fake.jobs("script 2").ok().assert_stdout_has("echo job 2");
    fake.jobs("retry 1")
        .exits(1)
        .assert_stderr_has("it has no receipt");
}

#[test]
fn an_unwritable_store_loses_no_submission() {
    let fake = slurm();
    fake.write("state/jobs", "a file");
    submit(&fake, 7)
        .run()
        .ok()
        .assert_stdout_is("7\n")
        .assert_stderr_has("receipt");
}

#[test]
fn a_receipt_counts_only_for_its_owner_and_its_submit_time() {
    let fake = slurm();
    for number in [1, 2] {
        submit(&fake, number).run().ok();
    }
    fake.sacct(&[
        &row(&fake, 1, -300),
        &format!("{} User=bob", row(&fake, 2, 0)),
    ]);
    for number in [1, 2] {
        fake.jobs(format!("script {number}"))
            .exits(1)
            .assert_stdout_is("");
    }
}
