//! The recorded scenario, through the real readers.

use serde_json::json;

use super::*;

/// Each job's name, state, cause and outlook. The first is job 0, and the numbers go on from there.
const JOBS: [&str; 23] = [
    "running running none started",
    "suspended suspended none started",
    "cancelled cancelled cancelled ended",
    "failed-exit-3 failed exit_code ended",
    "dependency-deleted cancelled dependency_failed ended",
    "timeout timeout timeout ended",
    "one-busy-cpu-of-4 completed none ended",
    "completed completed none ended",
    "command-not-found failed command_not_found ended",
    "out-of-memory out_of_memory out_of_memory ended",
    "error-output-dir-missing error bad_output_path blocked",
    "held held held blocked",
    "dependency pending dependency will_start",
    "begin-time pending begin_time will_start",
    "no-such-arch pending unsatisfiable never_starts",
    "too-many-cpus pending unsatisfiable never_starts",
    "fits-no-single-node pending unsatisfiable never_starts",
    "queue-running running none started",
    "queue-limit pending limit will_start",
    "gpu-running running none started",
    "resources pending resources will_start",
    "array-throttled pending array_throttle will_start",
    "array-task-3-fails failed exit_code ended",
];

#[test]
fn each_job_has_the_state_and_the_cause_that_its_name_says() {
    let pbs = scenario();
    for (number, expected) in JOBS.iter().enumerate() {
        let run = pbs.jobs(format!("why {number} --json")).ok();
        let found = ["name", "state", "cause", "outlook"].map(|key| run.column(key).concat());
        assert_eq!(found.join(" "), *expected, "{run}");
    }
}

#[test]
fn an_array_is_judged_by_its_tasks_and_not_by_its_own_exit_status() {
    let pbs = scenario();
    pbs.jobs("ls 22 -s failed --ids")
        .ok()
        .assert_stdout_is("22_3\n");
    pbs.jobs("status 22 22_4 7 0")
        .ok()
        .assert_stdout_is("failed\nsuccess\nsuccess\nrunning\n");
    pbs.jobs("wait 22[].node01").exits(4);
}

#[test]
fn wait_gives_up_on_a_job_that_fits_no_single_node() {
    scenario()
        .jobs("wait 16 --for 1m")
        .exits(4)
        .assert_stderr_has("16 cannot start");
}

#[test]
fn a_job_has_its_request_its_usage_and_its_paths() {
    let pbs = scenario();
    pbs.jobs("show 0.node01 --json").ok().assert_fields(json!({
        "id": "0", "cpus": 2, "memory_bytes": 1 << 30, "time_limit_seconds": 172_800, "nodes": ["node01"],
        "account": "physics", "work_dir": "/cluster/runs/amy/pbs", "stdout_path": "/cluster/runs/amy/pbs/running.o0",
    }));
    let usage = pbs.jobs("usage 9 --json").ok().record();
    assert!(
        usage["peak_memory_bytes"].as_u64() > Some(50 << 20),
        "{usage}"
    );
}

#[test]
fn nodes_queues_and_reservations_are_read() {
    let pbs = scenario();
    pbs.jobs("nodes node03,node04 --json")
        .ok()
        .assert_fields(json!([
            {"cpus": 8, "cpus_free": 0, "reason": "replace DIMM 4"},
            {"gpus": 2, "gpus_free": 0, "queues": ["gpu"]},
        ]));
    pbs.jobs("queues debug --json")
        .ok()
        .assert_fields(json!({"time_limit_seconds": 1800, "node_count": 3}));
    pbs.jobs("reservations --json")
        .ok()
        .assert_fields(json!({"maintenance": true, "nodes": ["node04"]}));
    pbs.jobs("gpus --json").ok().assert_stdout_has("a100");
    pbs.jobs("limits --csv -c name,resource,limit,used")
        .ok()
        .assert_stdout_has("onejob,running_jobs,1,1");
}

#[test]
fn a_listing_without_arrays_is_one_call() {
    let pbs = scenario();
    pbs.jobs("ls -u bob --ids").ok().assert_stdout_is("19\n");
    assert_eq!(pbs.calls_to("qstat"), [["-f", "-w", "-u", "bob"]]);
}

#[test]
fn no_variable_reaches_an_output_or_a_recording() {
    assert!(recorded("jobs.txt").contains("never-shown"));
    let pbs = scenario().with_env("JOBS_RECORD", "recording");
    for command in [
        "ls -a --json",
        "show -a --json",
        "show -a",
        "why",
        "usage -a --csv",
    ] {
        pbs.jobs(format!("-v {command}"))
            .ok()
            .assert_stdout_lacks("never-shown")
            .assert_stderr_lacks("never-shown");
    }
    let recording = pbs.read("recording");
    assert!(
        recording.contains("odd+1")
            && !recording.contains("never-shown")
            && !recording.contains("PBS_O_PATH")
    );
}

#[test]
fn without_history_an_ended_task_is_unknown() {
    let pbs = pbs_with(recorded("jobs-without-history.txt"));
    switch_history_off(&pbs);
    let run = pbs.jobs("ls -a --json").ok();
    assert_eq!(
        run.assert_stderr_has("job_history_enable=True")
            .column("state"),
        ["unknown", "running", "pending"]
    );
    pbs.jobs("why 9")
        .exits(1)
        .assert_stdout_is("")
        .assert_stderr_has("keeps no history");
}

#[test]
fn a_job_behind_a_deleted_one_never_starts() {
    let behind = job(
        "8.head",
        &[
            "Hold_Types = s",
            "substate = 22",
            "depend = afterany:7.head@head",
        ],
    );
    let deleted = job("7.head", &["job_state = F", "substate = 91"]);
    for (jobs, is_inferred) in [(deleted + &behind, false), (behind, true)] {
        pbs_with(jobs)
            .jobs("why 8 --json")
            .ok()
            .assert_fields(json!({"outlook": "never_starts", "inferred": is_inferred}));
    }
}

#[test]
fn a_dependency_whose_end_pbs_has_missed_is_given_again() {
    let behind = job(
        "8.head",
        &[
            "Hold_Types = s",
            "substate = 22",
            "depend = afterok:7.head@head",
        ],
    );
    let pbs = pbs_with(job("7.head", &["job_state = R", "Hold_Types = n"]));
    pbs.write(
        "later.txt",
        job("7.head", &["job_state = F", "Exit_status = 0"]) + &behind,
    );
    pbs.on("qsub", "*")
        .script("cat >/dev/null; mv later.txt jobs.txt; echo 8.head");
    pbs.on("qalter", "*").prints("");
    pbs.jobs("submit --wrap true --after 7")
        .ok()
        .assert_stdout_is("8\n");
    assert_eq!(
        pbs.calls_to("qalter"),
        [["-W", "depend=afterok:7.head@head", "8.head"]]
    );
    pbs.jobs("why 8 --json")
        .ok()
        .assert_fields(json!({"outlook": "never_starts"}));
}

#[test]
fn qdel_gets_several_ids_only_if_the_server_is_sure_to_find_them() {
    let array = [
        "array_indices_submitted = 1-9",
        "array_indices_remaining = 1-9",
    ];
    let jobs = [
        job("1.head", &[]),
        job("2.head", &[]),
        job("3.head", &["job_state = R", "Hold_Types = n"]),
        job("4.head", &["depend = afterok:1.head@head"]),
        job("5[].head", &array),
        job("6[].head", &array),
    ];
    let pbs = pbs_with(jobs.concat());
    let commands = || {
        let run = pbs.jobs("kill 1 2 3 4 5_2 6_3 --dry-run").ok();
        run.stderr
            .replace("would run: qdel ", "")
            .replace(".head", "")
            .replace('\'', "")
    };
    assert_eq!(commands(), "1 2 3 4\n5[2]\n6[3]\n");
    switch_history_off(&pbs);
    assert_eq!(commands(), "1 2\n3\n4\n5[2]\n6[3]\n");
}
