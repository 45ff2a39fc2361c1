//! What people type out of habit gets the right advice, and never a wider meaning.

use crate::support::*;

#[test]
fn flags_of_other_tools_get_the_hint_that_fits() {
    let fake = Fake::idle_slurm();
    for (line, hint) in [
        ("ls --me", "are the default"),
        ("ls --format json", "--json"),
        ("kill -9 12", "--signal"),
        ("kill -s KILL 12", "--signal"),
        ("kill --all", "--user"),
        ("update 12 --time +10m", "not a change"),
        ("submit --job-name=x a.sh", "--name"),
        ("submit a.sh sample1", "put -- before"),
        ("submit --wrap true --after afterok:1", "give the id alone"),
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
