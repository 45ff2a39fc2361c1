//! What Slurm prints from 20.11 to 26.05, much of which the test cluster cannot be made to.

use serde_json::json;

use crate::support::*;

const GIB: u64 = 1 << 30;

#[test]
fn names_may_hold_separators_newlines_and_any_bytes() {
    let fake = Fake::idle_slurm();
    fake.squeue(&[
        "JobID=1 Name='prep|sort'",
        r"JobID=2 Name=$'a\n3\x1fb\n'",
        r"JobID=4 Name=$'caf\xe9'",
    ]);
    fake.sacct(&[
        "JobID=5 JobName='prep|sort'",
        r"JobID=6 JobName=$'a\nb' SubmitLine=$'srun sh -c a &&\nb'",
    ]);
    let run = fake.jobs("ls -a --json").ok();
    assert_eq!(
        run.assert_stderr_is("").column("name"),
        [
            "prep|sort",
            "a\n3\x1fb\n",
            "caf\u{fffd}",
            "prep|sort",
            "a\nb"
        ]
    );
    fake.jobs("show 6 --json")
        .ok()
        .assert_fields(json!({"state": "completed", "command": "srun sh -c a &&\nb"}));
}

#[test]
fn fields_are_asked_for_as_uncut_text_whatever_the_user_has_set() {
    let fake = Fake::idle_slurm()
        .with_env("SQUEUE_FORMAT", "%j %i")
        .with_env("SQUEUE_STATES", "PD");
    let fake = fake
        .with_env("SACCT_FORMAT", "jobname")
        .with_env("SLURM_TIME_FORMAT", "relative");
    fake.squeue(&["JobID=512 Partition=a-queue-of-more-than-twenty-letters"]);
    fake.wrap("squeue", r#"env >>seen; real "$@""#)
        .wrap("sacct", r#"env >>seen; real "$@""#);
    fake.jobs("ls -a --json")
        .ok()
        .assert_fields(json!({"id": "512", "queue": "a-queue-of-more-than-twenty-letters"}));
    let seen = fake.read("seen");
    assert!(
        !seen.contains("SQUEUE_") && !seen.contains("SACCT_") && !seen.contains("relative"),
        "{seen}"
    );
    assert!(seen.contains("SLURM_BITSTR_LEN=0"), "{seen}");
    // Slurm's own JSON changes its types with every release.
    assert!(
        fake.calls()
            .concat()
            .iter()
            .all(|argument| !argument.contains("--json"))
    );
}

#[test]
fn every_state_has_its_name() {
    let states = "PD:pending RQ:pending RF:pending RC:pending EXPEDITING:pending RH:held RD:held SE:error CF:starting \
        R:running RS:running SI:running S:suspended ST:suspended CG:completing SO:completing CD:completed F:failed \
        BF:failed CA:cancelled TO:timeout DL:timeout OOM:out_of_memory NF:node_failure PR:preempted RV:unknown ?:unknown";
    let (codes, names): (Vec<_>, Vec<_>) = states
        .split(' ')
        .map(|pair| pair.split_once(':').unwrap())
        .unzip();
    let rows: Vec<_> = codes
        .iter()
        .zip(1..)
        .map(|(code, id)| format!("JobID={id} State={code}"))
        .collect();
    let fake = Fake::idle_slurm();
    fake.squeue(&rows.iter().map(String::as_str).collect::<Vec<_>>());
    assert_eq!(fake.jobs("ls -a --json").ok().column("state"), names);
}

#[test]
fn a_new_state_or_reason_is_shown_as_it_is() {
    let fake = Fake::idle_slurm();
    fake.squeue(&[
        "JobID=1 State=ZZ",
        "JobID=2 State=PD Reason=SunspotActivity",
    ])
    .sacct(&["JobID=3 State=EVICTED"]);
    fake.jobs("ls 1 2 3 --json").ok().assert_fields(json!([
        {"state": "unknown", "native_state": "ZZ", "cause": "unknown"},
        {"state": "pending", "cause": "unknown"},
        {"state": "unknown", "native_state": "EVICTED", "elapsed_seconds": 100},
    ]));
    fake.jobs("ls 1 2 3")
        .ok()
        .assert_stdout_has("ZZ")
        .assert_stdout_has("SunspotActivity")
        .assert_stdout_has("EVICTED");
}

#[test]
fn a_job_cancelled_before_its_start_names_who_did_it_and_has_no_start() {
    let fake = Fake::idle_slurm();
    fake.sacct(&["JobID=504 State='CANCELLED by 4242' Start=None NodeList='None assigned' AllocTRES= ReqTRES=cpu=2"]);
    let expected = json!({"state": "cancelled", "started_at": null, "nodes": [], "exit_code": null, "cpus": 2});
    fake.jobs("ls -a --json")
        .ok()
        .assert_fields(expected)
        .assert_stdout_has("bob");
}

#[test]
fn time_limits_may_be_words_and_durations_may_have_days() {
    let fake = Fake::idle_slurm();
    fake.squeue(&[
        "JobID=1 TimeLimit=UNLIMITED TimeUsed=2-03:00:07",
        "JobID=2 TimeLimit=NOT_SET TimeUsed=INVALID",
    ]);
    fake.sacct(&[
        "JobID=3 TimelimitRaw=Partition_Limit",
        "JobID=4 TimelimitRaw=UNLIMITED",
        "JobID=5 TimelimitRaw=90",
    ]);
    let run = fake.jobs("ls -a --json").ok();
    assert_eq!(
        run.column("time_unlimited"),
        ["true", "false", "false", "true", "false"]
    );
    assert_eq!(
        run.column("time_limit_seconds"),
        ["null", "null", "null", "null", "5400"]
    );
    assert_eq!(run.column("elapsed_seconds")[..2], ["183607", "null"]);
}

#[test]
fn old_memory_requests_are_for_each_node_or_cpu() {
    let rows = ["2Gn", "512Mc", "0c", "0n", "0?", "3072M"].iter().zip(1..);
    let rows: Vec<_> = rows
        .map(|(memory, id)| format!("JobID={id} AllocTRES=cpu=16,node=2 ReqMem={memory}"))
        .collect();
    let fake = Fake::idle_slurm();
    fake.sacct(&rows.iter().map(String::as_str).collect::<Vec<_>>());
    let expected = [
        Some(4 * GIB),
        Some(8 * GIB),
        None,
        None,
        None,
        Some(3 * GIB),
    ];
    fake.jobs("ls -a --json")
        .ok()
        .assert_fields(expected.map(|bytes| json!({"memory_bytes": bytes})).into());
}

#[test]
fn typed_gpus_are_not_counted_twice() {
    let fake = Fake::idle_slurm();
    fake.squeue(&[
        "JobID=1 tres-alloc=cpu=1,gres/gpu=2,gres/gpu:a100=2",
        "JobID=2 tres-alloc=cpu=1,gres/gpu:a=1,gres/gpu:b=2",
    ]);
    assert_eq!(fake.jobs("ls --json").ok().column("gpus"), ["2", "3"]);
}

#[test]
fn ranges_components_and_federated_numbers_keep_their_ids() {
    let fake = Fake::idle_slurm();
    fake.squeue(&[
        "JobID=509 ArrayTaskID=21-80%4 State=PD Reason=JobArrayTaskLimit",
        "JobID=510 ArrayTaskID=2-5,8,11-14 State=PD",
        "JobID=516 ArrayTaskID=0-90:10 State=PD",
        "JobID=4227858437",
    ]);
    fake.sacct(&[
        "JobID=511+0 JobIDRaw=511",
        "JobID=511+1 JobIDRaw=512",
        "JobID=517_[1-300%4] JobIDRaw=517 State=CANCELLED",
    ]);
    let run = fake.jobs("ls -a --json").ok();
    let ids = [
        "509_21-80",
        "510_2-5,8,11-14",
        "511+0",
        "511+1",
        "516_0-90:10",
        "517_1-300",
        "4227858437",
    ];
    assert_eq!(run.column("id"), ids);
    let counts = run.column("task_count");
    assert_eq!(
        [&counts[0], &counts[1], &counts[4], &counts[5]],
        ["60", "9", "10", "300"]
    );
}

#[test]
fn a_range_that_was_cut_short_is_counted_as_unreadable() {
    let fake = Fake::idle_slurm();
    fake.squeue(&["JobID=1 ArrayTaskID=1,3,7,... State=PD", "JobID=2"]);
    fake.sacct(&["JobID=3_[1,3,7,1 JobIDRaw=3 State=CANCELLED"]);
    let run = fake.jobs("ls -a --json").ok();
    run.assert_fields(json!({"id": "2"}))
        .assert_stderr_has("1 record of squeue")
        .assert_stderr_has("1 record of sacct");
}

#[test]
fn held_tasks_are_told_from_those_folded_into_their_row() {
    let fake = Fake::idle_slurm();
    fake.squeue(&["JobID=7 ArrayTaskID=1-3 State=PD Reason=JobHeldUser,Priority"]);
    let tasks = [
        "1 Reason=Priority",
        "2 Reason=Priority",
        "3 Reason=JobHeldUser",
    ]
    .map(|t| format!("JobID=7 ArrayTaskID={t}"));
    fake.on("squeue", "*--array*")
        .lists("squeue", &tasks.each_ref().map(String::as_str));
    let expected = json!([{"id": "7_1-2", "state": "pending"}, {"id": "7_3", "state": "held"}]);
    fake.jobs("ls --json").ok().assert_fields(expected);
}

#[test]
fn endings_are_as_true_as_the_record_allows() {
    let fake = Fake::idle_slurm();
    // The controller gives a raw wait status up to 22.05.
    fake.squeue(&[
        "JobID=1 State=F exit_code=35072",
        "JobID=2 State=F exit_code=137:0",
        "JobID=3 State=OOM exit_code=253",
    ]);
    fake.sacct(&[
        "JobID=4 State=OUT_OF_MEMORY ExitCode=0:125",
        "JobID=5 State=NODE_FAIL",
        "JobID=6 State=TIMEOUT",
        "JobID=7 State=PREEMPTED",
        "JobID=8 State=FAILED ExitCode=0:11",
        "JobID=9 State=FAILED ExitCode=0:0",
        "JobID=10 State=BOOT_FAIL",
    ]);
    let run = fake.jobs("ls -a --json").ok();
    let causes = "exit_code exit_code out_of_memory out_of_memory node_failure timeout preempted signal unknown node_failure";
    assert_eq!(run.column("cause").join(" "), causes);
    assert_eq!(
        run.column("exit_code").join(" "),
        "137 137 null null null null null null null null"
    );
    assert_eq!(
        run.column("signal")
            .iter()
            .filter(|signal| *signal != "null")
            .count(),
        1
    );
}

#[test]
fn a_kill_is_put_down_to_memory_only_if_a_step_filled_its_nodes() {
    let job = "State=FAILED ExitCode=0:9 NodeList=n[1-4] AllocTRES=cpu=4,mem=16G,node=4";
    let step =
        |id, total| format!("JobID={id}.0 NodeList=n[1-4] NTasks=4 TRESUsageInTot=mem={total}G");
    let fake = Fake::idle_slurm();
    fake.sacct(&[
        &format!("JobID=1 {job}"),
        &step(1, 8),
        &format!("JobID=2 {job}"),
        &step(2, 17),
    ]);
    assert_eq!(
        fake.jobs("ls -a --json").ok().column("state"),
        ["failed", "out_of_memory"]
    );
}

#[test]
fn usage_counts_every_task_and_the_steps_that_ran_together() {
    let fake = Fake::idle_slurm();
    fake.sacct(&[
        "JobID=1 NodeList=n[1-2] AllocTRES=cpu=8,mem=16G,node=2,gres/gpu=2",
        "JobID=1.batch NTasks=1 TotalCPU=04:11.250 MaxRSS=1048576",
        "JobID=1.0 NTasks=4 TotalCPU=2-03:00:07 MaxRSS=2G TRESUsageInTot=mem=5G,gres/gpuutil=150",
        "JobID=1.1 NTasks=4 TotalCPU=00:00.500 MaxRSS=1G TRESUsageInTot=cpu=00:00:02",
        "JobID=1.extern NTasks=2 TotalCPU=00:00:00 MinCPU=213503982334-14:25:51",
    ]);
    let usage = json!({"cpu_seconds": 251.25 + 183_607.0 + 2.0, "peak_memory_bytes": 9 * GIB});
    fake.jobs("show 1 --json")
        .ok()
        .assert_fields(json!({"memory_bytes": 16 * GIB, "usage": usage}));
}

#[test]
fn log_paths_follow_each_versions_fields() {
    let fake = Fake::idle_slurm();
    let task = "WorkDir=/w ArrayJobID=7 RestartCnt=2";
    fake.squeue(&[
        &format!("JobID=8 {task} ArrayTaskID=1 StdOut=/w/slurm-8.out StdErr=/w/slurm-8.out"),
        &format!("JobID=9 {task} ArrayTaskID=2 StdOut=/w/slurm-%A_%a.out StdErr="),
        &format!("JobID=10 {task} ArrayTaskID=13 StdOut=%b/%4j-%r%%.out StdErr='/e\\%j'"),
        "JobID=11 BatchFlag=0 StdOut='(null)'",
    ]);
    fake.sacct(&["JobID=12 WorkDir=/w StdOut=/logs/%u-%j.txt StdErr="]);
    for (id, stdout, stderr) in [
        ("7_1", Some("/w/slurm-7_1.out"), None),
        ("7_2", Some("/w/slurm-7_2.out"), None),
        ("7_13", Some("/w/3/0010-2%.out"), Some("/e%j")),
        ("11", None, None),
        ("12", Some("/logs/amy-12.txt"), None),
    ] {
        let expected = json!({"stdout_path": stdout, "stderr_path": stderr.or(stdout)});
        fake.jobs(format!("show {id} --json"))
            .ok()
            .assert_fields(expected);
    }
}

#[test]
fn sacct_is_asked_only_for_the_fields_that_it_has() {
    let fake = Fake::idle_slurm();
    fake.sacct(&["JobID=12"]);
    fake.jobs("show 12").ok();
    let asked = fake.calls_to("sacct").concat().join(" ");
    assert!(
        ["SubmitLine", "StdOut", "Restarts", "FailedNode"]
            .iter()
            .all(|field| !asked.contains(field)),
        "{asked}"
    );
}
