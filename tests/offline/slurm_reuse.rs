//! Job numbers that Slurm has given out twice.

use serde_json::json;

use crate::support::*;

const OLD: &str = "Submit=$((now - 9000)) Start=$((now - 8000)) End=$((now - 7000))";

#[test]
fn only_the_newest_array_with_a_number_counts_even_if_one_user_had_both() {
    for owner in ["amy", "bob"] {
        let fake = Fake::idle_slurm();
        let old = |task, own| {
            format!("JobID=50_{task} JobIDRaw={own} User={owner} State=FAILED ExitCode=1:0 {OLD}")
        };
        fake.sacct(&[
            &old(3, 53),
            &old(4, 50),
            "JobID=50_1 JobIDRaw=51",
            "JobID=50_2 JobIDRaw=50",
        ]);
        fake.jobs("ls 50 --ids").ok().assert_stdout_is("50_1-2\n");
        fake.sacct(&[&old(3, 53), &old(4, 50)])
            .squeue(&["JobID=50 State=PD ArrayTaskID=1-2"]);
        fake.jobs("ls 50 --ids").ok().assert_stdout_is("50_1-2\n");
    }
}

#[test]
fn a_requeued_task_does_not_make_its_array_a_new_one() {
    let fake = Fake::idle_slurm();
    let first_run =
        "JobID=50_2 JobIDRaw=50 State=REQUEUED Submit=$((now - 9000)) End=$((now - 200))";
    fake.sacct(&[
        &format!("JobID=50_1 JobIDRaw=51 {OLD}"),
        first_run,
        "JobID=50_2 JobIDRaw=50",
    ]);
    fake.jobs("ls 50 --ids").ok().assert_stdout_is("50_1-2\n");
}

#[test]
fn an_old_tasks_own_number_does_not_name_it_beside_a_new_job() {
    let fake = Fake::idle_slurm();
    fake.sacct(&[
        &format!("JobID=50_1 JobIDRaw=51 User=bob {OLD}"),
        "JobID=51_1 JobIDRaw=52",
    ]);
    fake.jobs("ls 51 --ids").ok().assert_stdout_is("51_1\n");
}

#[test]
fn an_old_job_has_neither_the_steps_nor_the_paths_of_the_new_one() {
    let fake = Fake::idle_slurm();
    let old = format!("JobID=50 User=bob StdOut=old.log {OLD}");
    fake.sacct(&[
        &old,
        &format!("JobID=50.batch MaxRSS=1000 {OLD}"),
        "JobID=50 StdOut=new.log",
        "JobID=50.batch MaxRSS=2000",
    ]);
    fake.on("sacct", "*--starttime*").lists("sacct", &[&old]);
    fake.on("squeue", "*--jobs=50*")
        .lists("squeue", &["JobID=50 StdOut=new.log"]);
    let run = fake.jobs("show -u bob --since 1d --json").ok();
    run.assert_fields(
        json!({"stdout_path": fake.path("old.log"), "steps": [{"peak_memory_bytes": 1000}]}),
    );
}
