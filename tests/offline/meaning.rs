//! A command line that is clear is taken, and one that could mean two things does no harm.

use serde_json::json;

use crate::support::*;

fn slurm_that_takes_jobs() -> Fake {
    let fake = Fake::idle_slurm();
    fake.on("sbatch", "*").prints("12\n");
    fake.on("scancel", "*").prints("");
    fake.write("stats.sh", "#!/bin/sh\n");
    fake
}

#[test]
fn a_file_that_an_option_after_the_script_names_is_copied_before_the_log_replaces_it() {
    let fake = slurm_that_takes_jobs();
    fake.write("results.tsv", "first\n");
    fake.jobs("submit -o results.tsv stats.sh")
        .ok()
        .assert_stderr_is("");
    fake.jobs("submit stats.sh -o results.tsv --dry-run")
        .ok()
        .assert_stderr_has("would be copied");
    assert!(!fake.path("results.tsv.bak").exists());
    fake.jobs("submit stats.sh -o results.tsv")
        .ok()
        .assert_stdout_is("12\n")
        .assert_stderr_has("results.tsv.bak");
    fake.write("results.tsv", "second\n");
    fake.jobs("submit stats.sh --no-checks --output=results.tsv")
        .ok()
        .assert_stderr_has("stats.sh -- -o results.tsv");
    assert_eq!(
        [fake.read("results.tsv.bak"), fake.read("results.tsv.bak2")],
        ["first\n", "second\n"]
    );
    fake.jobs("submit stats.sh -o new.log")
        .ok()
        .assert_stderr_is("");
}

#[test]
#[ignore = "needs tmux"]
fn on_a_terminal_such_an_option_is_refused_with_both_spellings() {
    let fake = slurm_that_takes_jobs();
    fake.write("results.tsv", "first\n");
    let terminal = fake
        .command("jobs submit stats.sh -o results.tsv")
        .terminal(200, 10);
    assert_eq!(terminal.wait(), 2);
    let screen = terminal.screen();
    assert!(
        screen.contains("submit stats.sh -- -o results.tsv")
            && screen.contains("submit -o results.tsv stats.sh"),
        "{screen}"
    );
    assert!(fake.calls_to("sbatch").is_empty());
}

#[test]
fn a_number_after_a_task_is_refused_where_it_may_be_a_job() {
    let fake = slurm_that_takes_jobs();
    fake.squeue(&[
        "JobID=6007 State=PD ArrayTaskID=1-7000",
        "JobID=6006",
        "JobID=9 State=PD ArrayTaskID=1-5",
        "JobID=4",
        "JobID=8",
    ]);
    for ids in ["6007_1,6006", "'6007_1, 6006'", "6007_1-3,5,6006", "9_1,8"] {
        fake.jobs(format!("kill {ids}"))
            .exits(2)
            .assert_stderr_has("could be your job");
    }
    assert!(fake.calls_to("scancel").is_empty());
    for ids in [
        "9_1,4",
        "6007_1,6005",
        "6007_[1,6006]",
        "6007_1,6007_6006",
        "6007_1 6006",
    ] {
        fake.jobs(format!("kill {ids} --dry-run")).ok();
    }
    fake.jobs("ls 6007_1,6006 --ids")
        .ok()
        .assert_stdout_is("6007_1,6006\n");
    fake.jobs("kill '6007_1 6006'")
        .exits(2)
        .assert_stderr_has("an argument of its own")
        .assert_stderr_lacks("commas");
}

#[test]
fn a_space_after_a_comma_changes_nothing() {
    let fake = Fake::idle_slurm();
    fake.squeue(&["JobID=12", "JobID=13"]);
    for ids in ["12, 13", "'12, 13'", "'12 , 13'"] {
        fake.jobs(format!("ls {ids} --ids"))
            .ok()
            .assert_stdout_is("12\n13\n");
    }
}

#[test]
fn slurms_short_durations_and_a_missing_last_unit_are_read() {
    let fake = slurm_that_takes_jobs();
    for (typed, minutes) in [
        ("2h30", 150),
        ("1d12", 2_160),
        ("1-12:00", 2_160),
        ("2-0", 2_880),
    ] {
        fake.jobs(format!("submit stats.sh --dry-run --time {typed}"))
            .ok()
            .assert_stderr_has(&format!("--time={minutes} "));
    }
    fake.jobs("submit stats.sh --time 12:30").exits(2);
}

#[test]
fn times_are_read_as_people_write_them() {
    let fake = Fake::idle_slurm();
    let start_of = |when: &str| {
        fake.jobs(format!("ls --since '{when}'")).ok();
        let call = fake.calls_to("sacct").pop().unwrap();
        call.iter()
            .find_map(|word| word.strip_prefix("--starttime=uts")?.parse::<i64>().ok())
            .unwrap()
    };
    let days_ago = |when| (jiff::Timestamp::now().as_second() - start_of(when) + 3_600) / 86_400;
    assert_eq!(start_of("2025-12-01 9:30"), 1_764_581_400);
    assert_eq!(start_of("00:00:00") % 86_400, 0);
    assert_eq!([days_ago("2 days ago"), days_ago("48:00:00")], [2, 2]);
    assert!((28..=31).contains(&days_ago("1mo")));
}

#[test]
fn the_hint_for_a_native_dependency_keeps_its_condition() {
    let fake = slurm_that_takes_jobs();
    fake.jobs("submit stats.sh --after afterany:210")
        .exits(2)
        .assert_stderr_has("--after-any 210");
    fake.jobs("submit stats.sh --after afterok:210_3")
        .exits(2)
        .assert_stderr_has("--after-success 210_3");
    let sge = Fake::idle_sge();
    sge.jobs("submit --wrap true --no-checks --after afterok:210")
        .exits(2)
        .assert_stderr_has("--after-success 210");
}

#[test]
fn a_directive_in_small_letters_and_a_deleted_directory_are_named() {
    let fake = slurm_that_takes_jobs();
    fake.write("small.sh", "#!/bin/sh\n#sbatch -t 5\n");
    fake.jobs("submit small.sh")
        .ok()
        .assert_stderr_has("Slurm ignores '#sbatch -t 5'");
    let run = fake.sh("mkdir gone; cd gone; rm -r ../gone; env jobs submit --wrap true");
    run.exits(2)
        .assert_stderr_has("the current directory no longer exists")
        .assert_stderr_lacks("mkdir");
}

#[test]
fn a_step_of_a_heterogeneous_job_is_not_killed_where_that_would_end_the_job() {
    let fake = slurm_that_takes_jobs();
    let rows = [
        "JobID=74 HetJobID=74 HetJobOffset=0",
        "JobID=75 HetJobID=74 HetJobOffset=1",
        "JobID=74 StepID=74.0",
        "JobID=75 StepID=75.0",
    ];
    fake.squeue(&rows);
    for (version, outcome) in [
        ("25.05.8", "planned"),
        ("25.11.0", "refused"),
        ("26.05.3", "refused"),
    ] {
        fake.on("squeue", "--version")
            .prints(format!("slurm {version}\n"));
        fake.jobs("kill 74.0 --dry-run --json")
            .assert_fields(json!({"outcome": outcome}));
    }
    fake.jobs("kill 74+1.0 --dry-run").ok();
    fake.jobs("kill 74.0 --signal TERM --dry-run").ok();
}

#[test]
fn a_job_that_goes_with_its_step_is_reported() {
    let fake = slurm_that_takes_jobs();
    fake.squeue(&[
        "JobID=74 State=$([ -e killed ] && echo CA || echo R)",
        "JobID=74 StepID=74.0 State=$([ -e killed ] && echo CA || echo R)",
    ]);
    fake.on("scancel", "*").script("touch killed");
    fake.jobs("kill 74.0")
        .ok()
        .assert_stdout_has("cancelled the whole job")
        .assert_stderr_has("job 74 was cancelled");
}

#[test]
fn tasks_that_all_completed_before_the_cancel_are_unchanged() {
    let fake = slurm_that_takes_jobs();
    let task = |task| {
        format!(
            "JobID=1{task} ArrayJobID=9 ArrayTaskID={task} State=$([ -e killed ] && echo CD || echo R)"
        )
    };
    fake.squeue(&[&task(1), &task(2)]);
    fake.on("scancel", "*").script("touch killed");
    fake.jobs("kill 9 --json")
        .ok()
        .assert_fields(json!({"outcome": "unchanged", "message": "already ended (2 completed)"}));
}

#[test]
fn a_month_and_day_is_not_taken_for_a_duration() {
    let fake = slurm_that_takes_jobs();
    for command in ["submit --begin 12-25 stats.sh", "ls --since 12-25"] {
        fake.jobs(command)
            .exits(2)
            .assert_stderr_has("could be a date or a duration")
            .assert_stderr_has("12d25h");
    }
}
