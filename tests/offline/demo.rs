//! The recording answers every question, with no scheduler on the machine, and changes nothing.

use crate::support::*;

#[test]
fn every_reading_command_works_in_every_format() {
    let fake = Fake::new();
    let commands = [
        "ls",
        "ls -a --all-users",
        "ls -s failed --since 7d",
        "ls -u bob -q gpu",
        "why",
        "why -s pending",
    ];
    for command in
        commands
            .iter()
            .chain(&["usage -a", "show -a", "nodes", "queues", "reservations"])
    {
        for format in ["", "--json", "--csv"] {
            let run = fake.jobs(format!("--demo {command} {format}")).ok();
            assert!(
                run.lines().len() > 1 && run.stderr.contains("demo"),
                "{run}"
            );
            run.assert_stderr_lacks("warning");
        }
    }
}

#[test]
fn every_job_can_be_looked_at_by_its_bare_id() {
    let fake = Fake::new();
    let mut ids = fake
        .jobs("--demo ls -a --all-users --json")
        .ok()
        .column("job_id");
    ids.dedup();
    assert!(ids.len() > 12);
    for id in ids {
        for command in ["ls", "show", "why", "usage"] {
            fake.jobs(format!("--demo {command} {id}"))
                .ok()
                .assert_stdout_has(&id)
                .assert_stderr_lacks("warning");
        }
    }
}

#[test]
fn the_logs_of_both_schedulers_are_in_the_recording() {
    let fake = Fake::new();
    for (name, text) in [
        ("qc", "truncated"),
        ("simulate", "spinning up"),
        ("mesh", "refining"),
    ] {
        let id = fake
            .jobs(format!("--demo ls -a -n {name} --ids"))
            .ok()
            .stdout;
        fake.jobs(format!("--demo logs {id} -f"))
            .ok()
            .assert_stdout_has(text);
    }
}

#[test]
fn a_dry_run_shows_what_an_update_would_change() {
    let fake = Fake::slurm();
    for (name, change) in [
        ("fit", "time 2h -> 30m"),
        ("align", "time 1d -> 30m"),
        ("summarise", "time none -> 30m"),
    ] {
        let id = fake
            .jobs(format!("--demo ls -n {name} --json"))
            .ok()
            .column("job_id")
            .remove(0);
        fake.jobs(format!("--demo update {id} --time 30m --dry-run"))
            .ok()
            .assert_stdout_has(change);
    }
}

#[test]
fn actions_are_refused_and_no_real_command_is_run() {
    let fake = Fake::slurm().with_sge();
    let id = fake.jobs("--demo ls -n report --ids").ok().stdout;
    for (verb, command) in [
        ("cancel", format!("kill {id}")),
        ("release", format!("release {id}")),
        ("submit", "submit --scheduler slurm --wrap true".into()),
    ] {
        fake.jobs(format!("--demo {command}"))
            .exits(1)
            .assert_stdout_is("")
            .assert_stderr_has(&format!(
                "error: the demo is a recording, so it cannot {verb} jobs\n"
            ));
    }
    assert_eq!(fake.calls(), Vec::<Vec<String>>::new());
}
