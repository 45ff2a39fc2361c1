//! Listings ask the scheduler only for what they show, and read long answers while they arrive.

use crate::support::*;

/// Jobs whose columns are put together from several of squeue's fields.
fn varied_slurm() -> Fake {
    let fake = Fake::idle_slurm();
    fake.squeue(&[
        "JobID=1 WCKey=survey",
        "JobID=2 tres-per-task=gres:gpu:a100:1 NumTasks=4 tres-alloc=cpu=4,node=2 NodeList='node[01-02]' Partition=gpu",
        "JobID=3 State=PD Reason=QOSMaxCpuPerJobLimit QOS=short tres-alloc=cpu=64,node=1",
        "JobID=4 State=PD Reason=AssocGrpGRES Account=biology tres-per-node=gres:gpu:2",
        "JobID=5 State=PD Reason=PartitionTimeLimit Partition=batch,debug PriorityLong=0",
        "JobID=6 State=PD Reason=DependencyNeverSatisfied 'Dependency=afterok:9(failed)'",
        "JobID=7 State=PD Reason=JobHeldUser MinMemory=0 Name=held",
        "JobID=8 State=PD Reason=JobArrayTaskLimit ArrayTaskID=3-9%2",
        "JobID=11 HetJobID=10 HetJobOffset=1 tres-alloc=cpu=1,node=1 MinMemory=2G",
    ]);
    fake
}

/// A listing of ids asks for every field.
const ALL: &str = "ls 1 2 3 4 5 6 7 8 10";

#[test]
fn each_column_alone_has_the_values_of_the_whole_record() {
    let fake = varied_slurm();
    let whole = fake.jobs(format!("{ALL} --json")).ok().json();
    assert_eq!(fake.jobs("ls --json").ok().json(), whole);
    let records = whole.as_array().unwrap();
    assert_eq!(records.len(), 9);
    for key in records[0].as_object().unwrap().keys() {
        let alone = fake.jobs(format!("ls --json -c {key}")).ok().json();
        for (position, record) in records.iter().enumerate() {
            assert_eq!(alone[position][key], record[key], "{key} of {record}");
        }
    }
}

#[test]
fn tables_filters_and_sorting_have_the_fields_that_they_need() {
    let fake = varied_slurm();
    for flags in [
        "",
        "-c where",
        "-c time",
        "--ids -n held",
        "--ids -q gpu",
        "--ids -A biology",
        "--ids -P survey",
        "--ids --qos short",
        "--ids -w node01",
        "--ids --gpu-model a100",
        "--ids -s held",
        "--ids --sort -cpus",
    ] {
        let expected = fake.jobs(format!("{ALL} {flags}")).ok().stdout;
        assert!(!expected.is_empty(), "{flags}");
        fake.jobs(format!("ls {flags}"))
            .ok()
            .assert_stdout_is(&expected);
    }
}

#[test]
fn squeue_is_asked_only_for_the_fields_that_are_shown() {
    let fake = varied_slurm();
    fake.jobs("ls -c id,name").ok();
    let arguments = fake.calls_to("squeue").concat().join(" ");
    assert!(arguments.contains(",Name:"), "{arguments}");
    for field in ["tres", "Time", "WorkDir", "Account"] {
        assert!(!arguments.contains(field), "{arguments}");
    }
}

/// The long answer repeats the fake's one row under new numbers. The first two fields hold the
/// number, and each takes six bytes with its separator.
fn slurm_with_many_jobs(count: usize, after: &str) -> Fake {
    let fake = Fake::idle_slurm();
    let repeat = r#"row=$(real "$@"); rest=${row#??????}; first=${row%"$rest"}
        for n in $(seq $count); do printf '%s\n' "$n$first$n$rest"; done"#;
    fake.squeue(&[r"JobID=0 Name=$'a\nb\n\nc'"])
        .wrap("squeue", &format!("count={count}; {repeat}; {after}"));
    fake
}

#[test]
fn a_long_answer_is_read_whole_and_printed_in_order() {
    let fake = slurm_with_many_jobs(12_000, "");
    let ids: Vec<String> = (1..=12_000).map(|n| format!("{n}0")).collect();
    let json = fake.jobs("ls --json").ok();
    assert_eq!(json.assert_stderr_is("").column("id"), ids);
    assert!(json.column("name").iter().all(|name| name == "a\nb\n\nc"));
    assert_eq!(fake.jobs("ls --csv -c id --no-header").ok().lines(), ids);
    let rows: Vec<String> = ids.iter().map(|id| format!("{id:6}  running")).collect();
    assert_eq!(fake.jobs("ls -c id,state --no-header").ok().lines(), rows);
}

#[test]
fn a_long_answer_that_ends_in_a_failure_is_not_printed() {
    slurm_with_many_jobs(
        3_000,
        "echo 'slurm_load_jobs error: Socket timed out' >&2; exit 1",
    )
    .jobs("ls")
    .exits(3)
    .assert_stdout_is("");
}

#[test]
fn a_long_list_of_nodes_is_read_whole_from_one_call() {
    let fake = Fake::idle_slurm();
    let node = |n| {
        let owner = if n == 4_999 { "bob(2)" } else { "N/A" };
        format!(
            "NodeName=n{n} CPUAlloc=0 CPUTot=8 RealMemory=1024 AllocMem=0 State=IDLE Owner={owner} Partitions=a\n"
        )
    };
    fake.on("scontrol", "*nodes")
        .prints((1..=6_000).map(node).collect::<String>());
    fake.on("scontrol", "*partitions")
        .prints("PartitionName=a State=UP\n");
    fake.on("scontrol", "*reservations")
        .prints("No reservations in the system\n");
    let run = fake.jobs("nodes -c name,count,state --no-header").ok();
    let rows: Vec<Vec<&str>> = run
        .stdout
        .lines()
        .map(|line| line.split_whitespace().collect())
        .collect();
    assert_eq!(
        rows,
        [
            ["n[1-4998,5000-6000]", "5999", "idle"],
            ["n4999", "1", "allocated"]
        ]
    );
    assert_eq!(fake.calls_to("scontrol").len(), 3);
}

#[test]
fn a_recording_has_all_of_a_long_answer() {
    let fake = slurm_with_many_jobs(1_000, "").with_env("JOBS_RECORD", "recording.json");
    fake.jobs("ls --ids").ok();
    assert_eq!(
        fake.read("recording.json").matches("physics").count(),
        1_000
    );
}

#[test]
fn your_jobs_are_those_of_your_login_whatever_user_says() {
    for (name, calls) in [("amy", 1), ("bob", 2), ("nobody here", 2)] {
        let fake = Fake::idle_slurm().with_env("USER", name);
        fake.squeue(&["JobID=1", "JobID=2 UserName=bob"]);
        fake.jobs("ls --ids")
            .ok()
            .assert_stdout_is("1\n")
            .assert_stderr_is("");
        assert_eq!(fake.calls_to("squeue").len(), calls, "{name}");
    }
}

#[test]
fn a_wrong_user_variable_brings_no_warning_about_hidden_jobs() {
    let fake = Fake::idle_slurm().with_env("USER", "bob");
    fake.squeue(&["JobID=1"]);
    fake.on("scontrol", "show config")
        .prints("PrivateData = jobs\n");
    fake.jobs("ls --ids")
        .ok()
        .assert_stdout_is("1\n")
        .assert_stderr_is("");
    fake.jobs("ls -u bob").ok().assert_stderr_has("PrivateData");
}
