//! What people type out of habit gets the right advice, and never a wider meaning.

use crate::support::*;

#[test]
fn flags_of_other_tools_get_the_hint_that_fits() {
    let fake = Fake::idle_slurm();
    fake.squeue(&["JobID=8"]);
    for (line, hint) in [
        ("12", "write: jobs show 12"),
        ("last --json", "write: jobs show last --json"),
        ("-u bob", "write: jobs ls -u bob"),
        ("-n 'a*' -a", "write: jobs ls -n 'a*' -a"),
        ("-s pending hold", "write: jobs hold -s pending"),
        ("--json lss", "similar"),
        ("kill --me", "add --yes"),
        ("kill fit", "write: jobs kill --name fit"),
        ("show last_run", "write: jobs show --name last_run -a"),
        ("update fit --time 5m", "write: jobs ls -a --name fit"),
        ("logs", "logs last"),
        ("ls --format json", "--json"),
        ("kill -9 12", "--signal"),
        ("kill -s KILL 12", "--signal"),
        ("kill --all", "--me"),
        ("update 12 --time +10m", "not a change"),
        ("ls --job-name=x", "--name"),
        ("submit a.sh sample1", "put -- before"),
        ("submit --wrap true --after afterok:1", "--after-success 1"),
        ("LS", "write 'ls'"),
        ("ls --since 1M", "minutes or months"),
        ("ls --since tomorrow", "future"),
        ("ls '12 13'", "one id a line"),
    ] {
        fake.jobs(line)
            .exits(2)
            .assert_stderr_has(hint)
            .assert_stderr_lacks("--all-users");
    }
    assert_eq!(fake.calls_to("scancel").len(), 0);
}

#[test]
fn partition_is_a_column_too() {
    Fake::idle_slurm()
        .squeue(&["JobID=8"])
        .jobs("ls -c partition --no-header")
        .ok()
        .assert_stdout_is("batch\n");
}

#[test]
fn a_step_is_never_listed_as_its_whole_job() {
    let fake = Fake::idle_slurm();
    fake.squeue(&["JobID=8"]);
    fake.jobs("ls 8.0 --ids")
        .exits(1)
        .assert_stdout_is("")
        .assert_stderr_has("that is a step");
}

#[test]
fn hints_start_with_a_name_that_no_shell_hides() {
    let fake = Fake::idle_slurm();
    let hint = |line: &str| {
        let call = fake.command(line).env_remove("JOBS_COMMAND");
        call.run().exits(2).stderr
    };
    assert!(hint("env jobs 12").contains("write: hpc-jobs show 12"));
    assert!(hint("env hpc-jobs 12").contains("write: hpc-jobs show 12"));
    std::fs::remove_file(fake.bin().join("hpc-jobs")).unwrap();
    assert!(hint("env jobs 12").contains("write: env jobs show 12"));
    std::fs::rename(fake.bin().join("jobs"), fake.path("jobs")).unwrap();
    assert!(hint("env ./jobs 12").contains("write: ./jobs show 12"));
}

#[test]
fn words_of_other_tools_are_accepted() {
    let fake = Fake::idle_slurm();
    fake.squeue(&["JobID=8 QOS=long", "JobID=9 QOS=short"]);
    for (line, ids) in [
        ("list --me --qos long --noheader -c id", "8\n"),
        ("ls -j 9 --ids", "9\n"),
        ("ls 8 --job=9 --ids", "8\n9\n"),
    ] {
        fake.jobs(line).ok().assert_stdout_is(ids);
    }
    assert_eq!(fake.jobs("info -j 8 --json").ok().column("id"), ["8"]);
}

#[test]
fn unsuccessful_is_every_end_but_completed() {
    let fake = Fake::idle_slurm();
    fake.squeue(&["JobID=8"]).sacct(&[
        "JobID=1 State=COMPLETED",
        "JobID=2 State=FAILED ExitCode=3:0",
        "JobID=3 State=OUT_OF_MEMORY",
        "JobID=4 State=CANCELLED",
    ]);
    fake.jobs("ls -s unsuccessful --ids")
        .ok()
        .assert_stdout_is("2\n3\n4\n");
    fake.jobs("ls -s oom --ids").ok().assert_stdout_is("3\n");
}

#[test]
fn scattered_tasks_are_a_list_for_people_and_a_range_for_scripts() {
    let fake = Fake::idle_slurm();
    fake.squeue(&["JobID=8 ArrayTaskID=17-99:41 State=PD"]);
    for line in [
        "ls --json",
        "ls --csv",
        "ls 8_17,58,99 --ids",
        "kill 8_17,58,99,140 9_1,3,5 --dry-run --csv",
    ] {
        let run = fake.jobs(line);
        run.assert_stdout_lacks("17,58")
            .assert_stdout_lacks("1,3,5");
    }
    fake.jobs("ls --json").ok().assert_stdout_has("8_17-99:41");
    fake.jobs("show 8").assert_stdout_has("17,58,99");
}

#[test]
fn last_is_never_taken_from_an_incomplete_list() {
    let fake = Fake::idle_slurm();
    fake.jobs("show last")
        .exits(1)
        .assert_stderr_has("no job from the last 30 days");
    fake.squeue(&["JobID=8"]);
    // After a task, the number of the last job must not become another task.
    assert_eq!(fake.jobs("ls 7_1,LAST --json").exits(1).column("id"), ["8"]);
    fake.on("sacct", "*").fails(
        1,
        "sacct: error: Problem talking to the database: Connection refused",
    );
    fake.jobs("kill last")
        .exits(3)
        .assert_stderr_has("cannot tell which job");
    assert_eq!(fake.calls_to("scancel").len(), 0);
}

#[test]
fn tab_offers_active_jobs_while_accounting_hangs() {
    let fake = Fake::idle_slurm();
    fake.squeue(&["JobID=8"]);
    fake.on("sacct", "*").script("sleep 60");
    fake.command("jobs jobs show ''")
        .env("JOBS_COMPLETE", "zsh")
        .env("JOBS_COMPLETE_TIMEOUT", "5s")
        .run()
        .ok()
        .assert_stdout_has("8\t");
}
