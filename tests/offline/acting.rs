//! Outcomes and exit codes in moments that a real cluster does not hold still for.

use crate::support::*;

fn failing_submission() -> Fake {
    let fake = Fake::idle_slurm();
    fake.sacct(&["JobID=12 State=FAILED ExitCode=3:0"]);
    // It answers only once the reader has gone.
    fake.on("sbatch", "*")
        .script("until [ -e closed ]; do sleep 0.05; done; echo 12");
    fake
}

#[test]
fn a_closed_pipe_does_not_hide_how_a_submitted_job_ended() {
    for format in ["", "--json"] {
        let line = format!(
            "env jobs submit --wrap false --wait --no-checks {format} | {{ exec <&-; touch closed; }}"
        );
        failing_submission()
            .sh(line)
            .exits(4)
            .assert_stderr_has("12 did not complete");
    }
}

#[test]
fn an_id_that_cannot_be_printed_is_named_in_the_error() {
    let run = failing_submission()
        .sh("touch closed; env jobs submit --wrap false --no-checks >/dev/full");
    run.exits(1)
        .assert_stderr_has("job 12 was submitted, but cannot write");
}

#[test]
fn a_job_that_cannot_be_waited_for_keeps_its_id_and_is_no_usage_error() {
    let fake = Fake::idle_slurm();
    fake.on("sbatch", "*").prints("12;other\n");
    let run = fake
        .jobs("submit --wrap true --wait --json --native=--clusters=other")
        .exits(3);
    assert_eq!(
        run.assert_stderr_has("job 12;other was submitted")
            .column("id"),
        ["12"]
    );
}

#[test]
fn a_job_that_is_ending_by_itself_is_not_called_cancelled() {
    let fake = Fake::idle_slurm();
    fake.squeue(&["JobID=12 State=CG"]);
    let complaint =
        "scancel: error: Kill job error on job id 12: Job/step already completing or completed";
    fake.on("scancel", "*")
        .script(&format!("echo '{complaint}' >&2"));
    assert_eq!(
        fake.jobs("kill 12 --json").ok().column("outcome"),
        ["unchanged"]
    );
}

#[test]
fn a_complaint_about_one_task_or_step_is_not_put_on_another() {
    let tasks = [
        "JobID=13 ArrayJobID=12 ArrayTaskID=1",
        "JobID=12 ArrayJobID=12 ArrayTaskID=2",
    ];
    let steps = [
        "JobID=12",
        "JobID=12 StepID=12.0 StepState=RUNNING",
        "JobID=12 StepID=12.1 StepState=RUNNING",
    ];
    for (rows, ids, named, outcomes) in [
        (
            &tasks[..],
            "--batch 12_1 12_2",
            "id 12_2",
            ["done", "unknown"],
        ),
        (
            &tasks[..],
            "--batch 12_1 12_2",
            "id 12_[1]",
            ["unknown", "done"],
        ),
        (
            &tasks[..],
            "--batch 12_1 12_2",
            "id 12_[1,...]",
            ["unknown", "unknown"],
        ),
        (&steps[..], "12.0 12.1", "step id 12.1", ["done", "unknown"]),
    ] {
        let fake = Fake::idle_slurm();
        fake.squeue(rows);
        let complaint =
            format!("scancel: error: Kill job error on job {named}: Invalid job id specified\n");
        fake.on("scancel", "*").answers(0, "", complaint);
        assert_eq!(
            fake.jobs(format!("kill --signal USR1 {ids} --json"))
                .column("outcome"),
            outcomes,
            "{named}"
        );
    }
}

#[test]
fn a_job_that_is_said_to_be_gone_has_ended_only_if_it_has_left_the_queue() {
    let gone = "touch sent; echo 'scancel: error: Kill job error on job id 12: Invalid job id specified' >&2";
    for action in ["kill 12", "kill 12 --signal USR1 --batch"] {
        let fake = Fake::idle_slurm();
        fake.squeue(&["JobID=12 State=R"]);
        fake.on("scancel", "*").script(gone);
        fake.jobs(action)
            .exits(3)
            .assert_stdout_has("the scheduler said that it is gone, but it is still running");

        std::fs::remove_file(fake.path("sent")).unwrap();
        fake.wrap("squeue", r#"[ -e sent ] || real "$@""#);
        fake.jobs(action).ok().assert_stdout_has("already ended");
    }
}

#[test]
fn a_step_is_missing_only_if_its_step_manager_answers() {
    let hangs = "sstat: error: problem getting step_layout: Communication connection failure\n";
    for (enabled, (code, stdout, stderr), outcomes) in [
        ("Yes", (0, "12.extern\n", ""), ["not_found", "refused"]),
        ("Yes", (0, "", hangs), ["unknown", "unknown"]),
        (
            "Yes",
            (1, "", "sstat is disabled\n"),
            ["not_found", "refused"],
        ),
        ("No", (0, "", hangs), ["not_found", "refused"]),
    ] {
        let fake = Fake::idle_slurm().with_programs("sstat");
        fake.squeue(&["JobID=12 State=R"]);
        fake.on("squeue", "--version").prints("slurm 24.11.5\n");
        fake.on("scontrol", "--oneliner").prints(format!(
            "JobId=12 JobName=fit UserId=amy(7) StepMgrEnabled={enabled}\n"
        ));
        fake.on("sstat", "*").answers(code, stdout, stderr);
        for (target, outcome) in ["12.0", "12 --signal USR1"].into_iter().zip(outcomes) {
            let run = fake.jobs(format!("kill {target} --json"));
            assert_eq!(run.column("outcome"), [outcome], "{enabled} {stderr}");
        }
        for target in ["12", "12 --signal KILL", "12 --signal USR1 --batch"] {
            fake.jobs(format!("kill {target} --dry-run -v"))
                .ok()
                .assert_stderr_lacks("sstat");
        }
    }
}

#[test]
fn a_step_is_not_missing_because_scontrol_got_no_answer() {
    let fake = Fake::idle_slurm();
    fake.squeue(&["JobID=12 State=R"]);
    fake.on("squeue", "--version").prints("slurm 24.11.5\n");
    fake.on("scontrol", "--oneliner").fails(
        1,
        "scontrol: error: Socket timed out on send/recv operation\n",
    );
    fake.jobs("kill 12.0")
        .exits(3)
        .assert_stdout_has("not sent");
    fake.jobs("kill 12 --signal USR1 --batch --dry-run").ok();
}

/// Job 12 has a step manager, which lists step 0 until scancel is called and then falls silent.
fn with_step_manager(state: &str) -> Fake {
    let fake = Fake::idle_slurm().with_programs("sstat");
    fake.squeue(&[&format!("JobID=12 State={state}")]);
    fake.on("squeue", "--version").prints("slurm 24.11.5\n");
    fake.on("scontrol", "--oneliner").script(
        "echo 'JobId=12 JobName=fit UserId=amy(7) StepMgrEnabled=Yes'; \
         [ -e sent ] || echo 'StepId=12.0 State=RUNNING'",
    );
    fake.on("scancel", "*").script("touch sent");
    fake.on("sstat", "*").script("touch asked");
    fake
}

#[test]
fn a_step_is_not_called_cancelled_because_its_step_manager_falls_silent() {
    with_step_manager("R")
        .jobs("kill 12.0")
        .exits(3)
        .assert_stdout_has("the request was sent, but then the steps of 12 could not be listed");

    let job_ends = with_step_manager("R");
    job_ends.wrap("squeue", r#"[ -e asked ] || real "$@""#);
    job_ends.jobs("kill 12.0").assert_stdout_has("cancelled");
}

#[test]
fn the_steps_of_a_suspended_job_with_a_step_manager_are_unknown() {
    let fake = with_step_manager("S");
    fake.write(fake.path("sent"), "");
    fake.on("sstat", "*").prints("12.extern\n");
    fake.jobs("kill 12.0")
        .exits(3)
        .assert_stdout_has("not sent")
        .assert_stdout_has("kill 12' ends the job");
}

#[test]
fn an_update_does_not_say_that_a_listed_job_has_ended() {
    let fake = Fake::idle_slurm();
    fake.squeue(&["JobID=12 State=PD Name=fit"]);
    fake.on("scontrol", "update *")
        .fails(1, "Invalid job id specified for job 12\n");
    fake.jobs("update 12 --name fit")
        .ok()
        .assert_stdout_has("fit")
        .assert_stdout_lacks("ended");
}

#[test]
fn wait_invents_no_lost_task_for_a_step_or_from_a_script_that_has_changed() {
    let fake = Fake::idle_slurm();
    fake.write("fit.sh", "#!/bin/sh\n#SBATCH --array=1-20\n");
    fake.sacct(&["JobID=12_1 JobIDRaw=12 'SubmitLine=sbatch fit.sh'"]);
    fake.jobs("wait 12_15")
        .exits(4)
        .assert_stdout_has("12_15")
        .assert_stderr_has("no record");
    fake.jobs("wait 12_1.0")
        .exits(1)
        .assert_stderr_has("that is a step");
    fake.write("fit.sh", "#!/bin/sh\n#SBATCH --array=10-20\n");
    fake.jobs("wait 12_15")
        .exits(1)
        .assert_stderr_has("no such task");
}

#[test]
fn a_hold_that_changes_nothing_still_names_the_tasks_that_run() {
    let fake = Fake::idle_slurm();
    let held = "JobID=12 ArrayTaskID=2-4 State=PD Reason=JobHeldUser PriorityLong=0";
    fake.squeue(&["JobID=13 ArrayJobID=12 ArrayTaskID=1", held]);
    fake.jobs("hold 12")
        .ok()
        .assert_stdout_is("12  already held; left alone: 1 running\n");
}

#[test]
fn what_would_silently_mean_something_else_is_a_usage_error() {
    let fake = Fake::idle_slurm();
    for (line, stdin, said) in [
        (
            "update 12 --after -",
            "",
            "no ids came from stdin for --after",
        ),
        (
            "submit - --after -",
            "#!/bin/sh\ntrue\n",
            "no ids came from stdin for --after",
        ),
        (
            "submit --wrap true --retry -",
            "",
            "no ids came from stdin for --retry",
        ),
        ("requeue --state F --yes", "", "failed ones have ended"),
    ] {
        fake.command(format!("jobs {line}"))
            .stdin(stdin)
            .run()
            .exits(2)
            .assert_stderr_has(said);
    }
    assert!(fake.calls_to("sbatch").is_empty() && fake.calls_to("scontrol").is_empty());
}

#[test]
fn a_retry_warns_of_a_script_that_reads_the_size_of_its_array() {
    let fake = Fake::idle_slurm();
    fake.sacct(&[
        "JobID=12_1 JobIDRaw=13 State=COMPLETED",
        "JobID=12_2 JobIDRaw=12 State=FAILED ExitCode=3:0",
    ]);
    fake.write("a.sh", "#!/bin/sh\necho $SLURM_ARRAY_TASK_COUNT\n");
    let run = fake
        .jobs("submit a.sh --retry 12_1-2 --no-checks --dry-run")
        .ok();
    run.assert_stderr_has("--array=2 ")
        .assert_stderr_has("the script reads SLURM_ARRAY_TASK_COUNT");
}
