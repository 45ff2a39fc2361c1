//! Input past a stated limit is refused, and huge ranges cost nothing. Each command runs in 200 MB.

use serde_json::json;

use crate::support::*;

fn in_200_mb(fake: &Fake, script: &str) -> Run {
    fake.sh(format!("set +o pipefail; ulimit -d 200000; {script}"))
}

/// Each scheduler with array 41, whose tasks all wait.
fn arrays(tasks: &str) -> [Fake; 2] {
    let (slurm, sge) = (Fake::idle_slurm(), Fake::idle_sge());
    slurm.squeue(&[&format!("JobID=41 State=PD ArrayTaskID={tasks}")]);
    sge.qstat(&[&format!("tasks={tasks}")]);
    [slurm, sge]
}

#[test]
fn a_range_of_waiting_tasks_is_one_record_however_long() {
    for count in [1_000_000, 4_000_000_000u32] {
        for fake in arrays(&format!("1-{count}")) {
            in_200_mb(&fake, "env jobs ls --json")
                .ok()
                .assert_fields(json!({"task_count": count}));
            in_200_mb(&fake, "env jobs ls")
                .ok()
                .assert_stdout_has(&format!("{count} pending"));
            in_200_mb(&fake, "env jobs ls --ids -s pending 41_5-4294967295")
                .ok()
                .assert_stdout_is(&format!("41_5-{count}\n"));
            in_200_mb(&fake, "env jobs show 41").ok();
        }
    }
}

#[test]
fn a_row_for_each_of_billions_of_tasks_is_refused() {
    for fake in arrays("1-4000000000") {
        in_200_mb(&fake, "env jobs ls --tasks")
            .exits(2)
            .assert_stdout_is("")
            .assert_stderr_has("at most 200000");
        assert_eq!(
            in_200_mb(&fake, "env jobs ls --tasks 41_7-9 --no-header")
                .ok()
                .lines()
                .len(),
            3
        );
    }
}

#[test]
fn strides_over_billions_of_tasks_are_refused() {
    for fake in arrays("1-4000000000") {
        for ids in [
            "41_1-4000000000:2 41_1-4000000000:3",
            "41_1-4000000000:2,1-4000000000:3",
        ] {
            in_200_mb(&fake, &format!("env jobs ls {ids}"))
                .exits(2)
                .assert_stderr_has("stride");
        }
    }
}

#[test]
fn an_id_list_without_end_is_refused() {
    let fake = Fake::idle_slurm();
    for source in [
        "yes 12",
        "seq 1 9999999999",
        "yes 1, | tr -d '\\n'",
        "yes ''",
        "cat /dev/zero",
        "yes 1_1-9000:2,1-9000:3",
    ] {
        in_200_mb(&fake, &format!("{source} | env jobs ls -"))
            .exits(2)
            .assert_stdout_is("")
            .assert_stderr_has("hint");
    }
    assert!(fake.calls_to("squeue").is_empty());
}

#[test]
fn a_huge_host_list_is_refused() {
    let fake = Fake::idle_slurm();
    let long_names = format!("{}[1-999999999]", "n".repeat(240));
    for list in [
        "n[1-99999999999]",
        "a[1-9999]b[1-9999]c[1-9999]",
        &long_names,
    ] {
        in_200_mb(&fake, &format!("env jobs ls -w '{list}'"))
            .exits(2)
            .assert_stderr_has("nodes");
    }
}
