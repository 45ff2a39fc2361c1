//! Diagnoses, advice and logs for cases that the test cluster cannot produce.

use serde_json::json;

use crate::support::*;

#[test]
fn each_way_to_end_on_slurm_has_its_cause_and_words() {
    for (fields, cause, words) in [
        (
            "State=OUT_OF_MEMORY ExitCode=0:125",
            "out_of_memory",
            "asked for 500M",
        ),
        ("State=PREEMPTED", "preempted", "was preempted"),
        ("State=NODE_FAIL", "node_failure", "(node01)"),
        (
            "State=TIMEOUT ElapsedRaw=3610",
            "timeout",
            "its limit was 1h",
        ),
        (
            "State=TIMEOUT ElapsedRaw=100",
            "timeout",
            "before its time limit of 1h",
        ),
        ("State=DEADLINE NodeList=", "timeout", "deadline"),
        ("State=FAILED ExitCode=0:4", "signal", "SIGILL"),
        (
            "State=FAILED ExitCode=9:0",
            "exit_code",
            "may record exit code 137 as 9",
        ),
    ] {
        let fake = Fake::idle_slurm();
        fake.sacct(&[&format!("JobID=9 {fields}")]);
        let run = fake.jobs("why 9 --json").ok();
        run.assert_fields(json!({"cause": cause, "outlook": "ended", "inferred": false}))
            .assert_stdout_has(words);
    }
}

#[test]
fn a_log_that_speaks_of_memory_or_a_disk_gives_an_inference_that_says_so() {
    for (line, cause) in [
        ("MemoryError", "out_of_memory"),
        ("RuntimeError: CUDA out of memory", "gpu_out_of_memory"),
        (
            "CUBLAS_STATUS_ALLOC_FAILED when calling cublasCreate",
            "gpu_out_of_memory",
        ),
        ("OSError: [Errno 122] Disk quota exceeded", "disk_quota"),
        ("sort: write failed: No space left on device", "disk_quota"),
        ("CUDA error: no kernel image is available", "exit_code"),
    ] {
        let fake = Fake::idle_slurm();
        fake.sacct(&["JobID=9 State=FAILED ExitCode=1:0"]);
        fake.write("slurm-9.out", format!("start\r\n{line}\r\n\r\n"));
        let run = fake.jobs("why 9 --json").ok();
        run.assert_fields(
            json!({"cause": cause, "inferred": cause != "exit_code", "log_tail": ["start", line]}),
        );
        assert_eq!(
            run.column("explanation")[0].contains("inferred"),
            cause != "exit_code"
        );
        assert_eq!(
            run.column("fix")[0].contains("--memory"),
            cause == "out_of_memory"
        );
    }
}

#[test]
fn an_unknown_reason_is_shown_as_it_is() {
    let fake = Fake::idle_slurm();
    fake.squeue(&["JobID=9 State=PD Reason=MoonPhase"]);
    let run = fake.jobs("why 9 --json").ok();
    run.assert_fields(json!({"cause": "unknown", "outlook": "unknown"}))
        .assert_stdout_has("MoonPhase");
}

#[test]
fn a_job_that_slurm_suspended_is_not_its_owners_to_resume() {
    let fake = Fake::idle_slurm();
    fake.squeue(&["JobID=9 State=S", "JobID=10 State=ST"]);
    let fixes = fake.jobs("why --json").ok().column("fix");
    assert!(
        fixes[0].contains("support") && fixes[1] == "jobs resume 10",
        "{fixes:?}"
    );
}

#[test]
fn usage_advises_on_a_job_that_asked_for_too_much_and_shows_its_gpus() {
    let fake = Fake::idle_slurm();
    fake.sacct(&[
        "JobID=9 AllocTRES=cpu=8,mem=64G,node=1,gres/gpu=2 TimelimitRaw=2880 ElapsedRaw=3600",
        "JobID=9.batch NTasks=1 ElapsedRaw=3600 TotalCPU=01:00:00 MaxRSS=2147483648 \
         TRESUsageInTot=cpu=01:00:00,mem=2147483648,gres/gpuutil=150,gres/gpumem=1073741824",
    ]);
    let run = fake.jobs("usage 9 --json").ok();
    run.assert_fields(json!({
        "cpu_efficiency": 0.125, "memory_efficiency": 0.03125, "gpu_efficiency": 0.75, "peak_gpu_memory_bytes": 1 << 30,
    }));
    assert_eq!(run.column("advice"), ["--cpus 1 --memory 3G --time 1h20m"]);
}

#[test]
fn grid_engines_error_reasons_each_have_a_cause() {
    for (reason, cause) in [
        (
            "can't get password entry for user \"amy\". Either the user does not exist or NIS error!",
            "unknown_user",
        ),
        ("exit_status of prolog = 100", "prolog_failed"),
        ("error: the disk is on fire", "unknown"),
    ] {
        let fake = Fake::idle_sge();
        let message = tag(
            "QIM_message",
            &format!("12/01/2026 10:00:00 [1000:77]: {reason}"),
        );
        let task =
            tag("JAT_task_number", "1") + &tag("JAT_message_list", &tag("element", &message));
        fake.qstat(&["state=Eqw"]);
        fake.qstat_details(&tag("JB_ja_tasks", &tag("element", &task)));
        fake.jobs("why 41 --json")
            .ok()
            .assert_fields(json!({"state": "error", "cause": cause, "outlook": "blocked"}));
    }
}

fn failed_array() -> Fake {
    let fake = Fake::idle_slurm();
    let task = |task| format!("JobID=9_{task} JobIDRaw=1{task} State=FAILED ExitCode=1:0");
    fake.sacct(&[&task(1), &task(2), "JobID=9_3 JobIDRaw=9"]);
    fake.write("slurm-9_1.out", "MemoryError\n");
    fake.write("slurm-9_2.out", "no such file\n");
    fake
}

#[test]
fn one_tasks_log_does_not_diagnose_the_others() {
    let fake = failed_array();
    let expected =
        json!([{"id": "9_1", "cause": "out_of_memory"}, {"id": "9_2", "cause": "exit_code"}]);
    fake.jobs("why 9 --json").ok().assert_fields(expected);
    fake.jobs("why 9_1 --json")
        .ok()
        .assert_fields(json!({"cause": "out_of_memory"}));
}

#[test]
fn show_quotes_the_log_of_the_failed_task_that_it_names() {
    let fake = failed_array();
    fake.write("slurm-9_1.out", "first\n");
    fake.jobs("show 9")
        .ok()
        .assert_stdout_has("| first\n")
        .assert_stdout_has("fix: jobs logs 9_1");
}

#[test]
fn tasks_that_ended_outside_the_window_are_not_called_lost() {
    let fake = Fake::idle_slurm();
    let line = "'SubmitLine=sbatch -a 1-2 --wrap true'";
    fake.sacct(&[
        &format!("JobID=9_1 JobIDRaw=10 Start=$((now - 4000)) End=$((now - 3600)) {line}"),
        &format!("JobID=9_2 JobIDRaw=9 {line}"),
    ]);
    for command in ["why", "show"] {
        fake.jobs(format!("{command} 9 --since 30m"))
            .ok()
            .assert_stdout_lacks("no record");
    }
}

#[test]
fn a_job_whose_dependency_was_just_changed_still_waits_for_it() {
    let fake = Fake::idle_slurm();
    fake.squeue(&["JobID=7 State=PD Reason=None 'Dependency=afterok:5(unfulfilled)'"]);
    fake.jobs("ls").ok().assert_stdout_has("waiting for job 5");
}

#[test]
fn one_live_alternative_is_enough_for_a_dependency() {
    for (mark, outlook, words) in [('?', "will_start", " or job 8"), (',', "blocked", "job 7")] {
        let fake = Fake::idle_slurm();
        let waiting = format!(
            "JobID=9 State=PD Reason=Dependency 'Dependency=afterok:7(unfulfilled){mark}afterok:8(unfulfilled)'"
        );
        fake.squeue(&["JobID=7 State=PD Reason=JobHeldUser", "JobID=8", &waiting]);
        fake.jobs("why 9 --json")
            .ok()
            .assert_fields(json!({"outlook": outlook}))
            .assert_stdout_has(words);
    }
}

#[test]
fn a_step_killed_for_memory_gets_one_diagnosis_with_figures_for_each_node() {
    let fake = Fake::idle_slurm();
    fake.sacct(&[
        "JobID=9 State=FAILED ExitCode=9:0 AllocTRES=cpu=2,mem=200M,node=2 NodeList=node0[1-2]",
        "JobID=9.0 State=CANCELLED NTasks=2 NodeList=node0[1-2] TRESUsageInTot=mem=314572800",
    ]);
    fake.jobs("ls 9 --json")
        .ok()
        .assert_fields(json!({"state": "out_of_memory"}));
    for command in ["why", "show", "usage"] {
        fake.jobs(format!("{command} 9"))
            .ok()
            .assert_stdout_has("jobs submit --memory 300M");
    }
    fake.jobs("why 9")
        .ok()
        .assert_stdout_has("on each of 2 nodes it asked for 100M and reached 150M");
}

#[test]
fn an_output_path_that_is_a_directory_or_has_a_tilde_is_told_from_a_missing_directory() {
    for (path, words) in [
        ("logs/", "that is a directory"),
        ("~/out", "~ is not expanded"),
    ] {
        let fake = Fake::idle_slurm();
        fake.write("logs/other", "");
        fake.sacct(&[&format!(
            "JobID=9 State=FAILED ExitCode=0:53 'StdOut={path}'"
        )]);
        fake.jobs("why 9").ok().assert_stdout_has(words);
    }
}

#[test]
fn no_value_of_an_exported_variable_is_shown() {
    let slurm = Fake::idle_slurm();
    slurm.sacct(&[
        "JobID=41 'SubmitLine=sbatch -c 2 --export=ALL,CFLAGS=-O2 -g,TOKEN=hunter2 a.sh'",
    ]);
    slurm
        .jobs("show 41 --json")
        .ok()
        .assert_fields(json!({"command": "sbatch -c 2 --export ..."}))
        .assert_stdout_lacks("hunter2");
    let sge = Fake::idle_sge();
    sge.accounting(
        Family::Univa,
        &["'submit_cmd=qsub -cwd -v CFLAGS=-O2 -g,TOKEN=hunter2 a.sh'"],
    );
    sge.jobs("show 41 --json")
        .ok()
        .assert_fields(json!({"command": "qsub -cwd -v ..."}))
        .assert_stdout_lacks("hunter2");
}
