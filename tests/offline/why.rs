//! Diagnoses, advice and logs for cases that the test cluster cannot produce.

use serde_json::json;

use crate::support::*;

#[test]
fn each_way_to_end_on_slurm_has_its_cause_and_words() {
    for (fields, cause, words) in [
        ("State=OUT_OF_MEMORY ExitCode=0:125", "out_of_memory", "asked for 500M"),
        ("State=PREEMPTED", "preempted", "make way"),
        ("State=NODE_FAIL", "node_failure", "(node01)"),
        ("State=TIMEOUT", "timeout", "its limit was 1h"),
        ("State=DEADLINE NodeList=", "timeout", "deadline"),
        ("State=FAILED ExitCode=0:4", "signal", "SIGILL"),
        ("State=FAILED ExitCode=9:0", "exit_code", "may record exit code 137 as 9"),
    ] {
        let fake = Fake::idle_slurm();
        fake.sacct(&[&format!("JobID=9 {fields}")]);
        let run = fake.jobs("why 9 --json").ok();
        run.assert_fields(json!({"cause": cause, "outlook": "ended", "inferred": false})).assert_stdout_has(words);
    }
}

#[test]
fn a_log_that_speaks_of_memory_gives_an_inference_that_says_so() {
    for (line, cause) in [("MemoryError", "out_of_memory"), ("RuntimeError: CUDA out of memory", "exit_code")] {
        let fake = Fake::idle_slurm();
        fake.sacct(&["JobID=9 State=FAILED ExitCode=1:0"]);
        fake.write("slurm-9.out", format!("start\r\n{line}\r\n\r\n"));
        let run = fake.jobs("why 9 --json").ok();
        run.assert_fields(json!({"cause": cause, "inferred": cause != "exit_code", "log_tail": ["start", line]}));
        assert_eq!(run.column("explanation")[0].contains("inferred"), cause != "exit_code");
    }
}

#[test]
fn an_unknown_reason_is_shown_as_it_is() {
    let fake = Fake::idle_slurm();
    fake.squeue(&["JobID=9 State=PD Reason=MoonPhase"]);
    let run = fake.jobs("why 9 --json").ok();
    run.assert_fields(json!({"cause": "unknown", "outlook": "unknown"})).assert_stdout_has("MoonPhase");
}

#[test]
fn a_job_that_slurm_suspended_is_not_its_owners_to_resume() {
    let fake = Fake::idle_slurm();
    fake.squeue(&["JobID=9 State=S", "JobID=10 State=ST"]);
    let fixes = fake.jobs("why --json").ok().column("fix");
    assert!(fixes[0].contains("support") && fixes[1] == "jobs resume 10", "{fixes:?}");
}

#[test]
fn a_file_that_a_wrapped_command_may_own_is_named_and_never_shown() {
    let fake = Fake::idle_slurm();
    fake.sacct(&[
        "JobID=9 'SubmitLine=sbatch --wrap sort data -o sorted.txt'",
        "JobID=8 'SubmitLine=sbatch --wrap true -o x-%j'",
    ]);
    fake.write("sorted.txt", "data\n");
    fake.jobs("logs 9").exits(1).assert_stdout_is("").assert_stderr_has("sorted.txt");
    fake.write("slurm-9.out", "log\n");
    fake.jobs("logs 9").ok().assert_stdout_is("log\n").assert_stderr_has("guess");
    fake.write("x-8", "its own\n");
    fake.jobs("logs 8").ok().assert_stdout_is("its own\n");
}

#[test]
fn a_guess_that_is_older_than_the_job_is_another_jobs_log() {
    let fake = Fake::idle_slurm();
    fake.sacct(&["JobID=9"]);
    fake.write("slurm-9.out", "from before the numbers came round\n");
    fake.run("touch -t 202001010000 slurm-9.out").ok();
    fake.jobs("logs 9").exits(1).assert_stdout_is("").assert_stderr_has("older than the job");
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
        ("can't get password entry for user \"amy\". Either the user does not exist or NIS error!", "unknown_user"),
        ("exit_status of prolog = 100", "prolog_failed"),
        ("error: the disk is on fire", "unknown"),
    ] {
        let fake = Fake::idle_sge();
        let message = tag("QIM_message", &format!("12/01/2026 10:00:00 [1000:77]: {reason}"));
        let task = tag("JAT_task_number", "1") + &tag("JAT_message_list", &tag("element", &message));
        fake.qstat(&["state=Eqw"]);
        fake.qstat_details(&tag("JB_ja_tasks", &tag("element", &task)));
        fake.jobs("why 41 --json").ok().assert_fields(json!({"state": "error", "cause": cause, "outlook": "blocked"}));
    }
}
