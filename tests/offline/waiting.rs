//! `wait` in cases that a real cluster does not hold still for.

use crate::support::*;

#[test]
fn very_many_task_ids_are_followed_as_one_array() {
    let fake = Fake::idle_slurm();
    fake.squeue(&["JobID=9 State=PD Reason=Priority ArrayTaskID=1-400000"]);
    let ids: String = (1..=200_000)
        .map(|task| format!("9_{}\n", 2 * task - task % 2))
        .collect();
    fake.command("jobs wait - --for 1s")
        .stdin(ids)
        .run()
        .exits(124)
        .assert_stdout_has("200000 pending");
}

#[test]
fn one_task_id_that_names_nothing_is_reported_among_those_that_do() {
    let fake = Fake::idle_slurm();
    let line = "'SubmitLine=sbatch -a 1-3 --wrap true'";
    fake.sacct(&[
        &format!("JobID=9_1 JobIDRaw=10 {line}"),
        &format!("JobID=9_2 JobIDRaw=9 {line}"),
    ]);
    fake.jobs("wait 9_1 9_2").ok();
    fake.jobs("wait 9_1 9_3")
        .exits(4)
        .assert_stderr_has("9_3 did not complete");
    fake.jobs("wait 9_1 9_3 9_7")
        .exits(1)
        .assert_stderr_has("9_7: no such task")
        .assert_stderr_has("9_3 did not");
}

#[test]
fn a_stuck_alternative_does_not_end_the_wait() {
    let fake = Fake::idle_slurm();
    let waiting = "JobID=9 State=PD Reason=Dependency 'Dependency=afterok:7(unfulfilled)?afterok:8(unfulfilled)'";
    fake.squeue(&[
        "JobID=7 State=PD Reason=DependencyNeverSatisfied",
        "JobID=8",
        waiting,
    ]);
    fake.jobs("wait 9 --for 6s")
        .exits(124)
        .assert_stderr_lacks("cannot start");
}

#[test]
fn silent_accounting_does_not_hold_up_a_wait_by_filter() {
    let fake = Fake::idle_slurm();
    fake.squeue(&["JobID=9"]);
    fake.on("sacct", "*").script("exec sleep 3600");
    fake.jobs("wait -s running --for 1s --timeout 1h")
        .exits(124);
}
