//! Grid Engine's accounting in each family's forms: the file, its rotated copies, and qacct.

use std::{fs, io::Write, time};

use serde_json::{Value, json};

use crate::support::{Family::*, *};

const LONG_AGO: &str = "qsub_time=1614849300 start_time=1614849302 end_time=1614849362";

/// Job 41 as `show` gives it from these records of the file.
fn shown(family: Family, records: &[&str]) -> Run {
    Fake::idle_sge()
        .accounting(family, records)
        .jobs("show 41 --json")
        .ok()
}

fn ordinary_job() -> Value {
    json!({
        "id": "41", "name": "fit", "user": "amy", "queue": "all.q", "nodes": ["node01"], "state": "failed",
        "exit_code": 3, "elapsed_seconds": 60, "submitted_at": "2021-03-04T09:15:00+00:00",
        "started_at": "2021-03-04T09:15:02+00:00", "ended_at": "2021-03-04T09:16:02+00:00",
        "usage": {"cpu_seconds": 30, "peak_memory_bytes": 2 << 20, "peak_virtual_memory_bytes": 8 << 20},
    })
}

#[test]
fn every_familys_file_and_qacct_give_the_same_job() {
    let record = format!("{LONG_AGO} exit_status=3");
    for family in Family::ALL {
        shown(family, &[&record])
            .assert_fields(ordinary_job())
            .assert_stderr_is("");
        let fake = Fake::idle_sge();
        fake.qacct(family, &[&record]).wrap(
            "qacct",
            r#"real "$@"; printf 'Total System Usage\n  CPU\n=======\n  30\n'"#,
        );
        fake.jobs("show 41 --json")
            .ok()
            .assert_fields(ordinary_job())
            .assert_stderr_is("");
    }
}

#[test]
fn other_versions_lines_give_the_same_job() {
    let record = format!("{LONG_AGO} exit_status=3");
    let longer =
        |family: Family, more: &str| family.line(&record).replace('\n', &format!("{more}\n"));
    for (file, line) in [
        ("accounting", longer(Sun, ":NONE")),
        ("accounting", longer(Sun, ":NONE:NONE:0:0")),
        ("accounting", Univa.line(&record).replace(":60\n", "\n")),
        ("accounting", longer(Univa, &":0:NONE:7".repeat(7))),
        ("accounting", longer(Sun, "\r")),
        (
            "accounting",
            Sun.line(&record).replace(":fit:", ":x0:proj:0007:fit:"),
        ),
        (
            "accounting",
            Univa.line(&format!(
                "{record} submit_cmd='qsub fit.sh {{\"job_number\"}}'"
            )),
        ),
        (
            "accounting.jsonl",
            // Open Cluster Scheduler 9.0.6 renamed the inner group.
            OpenCluster
                .line(&record)
                .replace(r#"},"usage":"#, r#"},"eusage":"#),
        ),
    ] {
        let fake = Fake::idle_sge();
        fake.common_file(file, raw(&line))
            .jobs("show 41 --json")
            .ok()
            .assert_fields(ordinary_job())
            .assert_stderr_is("");
    }
}

#[test]
fn colons_in_a_request_or_a_path_shift_nothing() {
    let record =
        "slots=2 cwd=/a:b category='-l h_rt=600,tag=a:1:2:3:4:5:6:7:8,h_vmem=1G -soft -l gpu=1'";
    for family in Family::ALL {
        let expected = json!({"time_limit_seconds": 600, "memory_bytes": 2u64 << 30, "gpus": 0, "state": "completed"});
        shown(family, &[record]).assert_fields(expected);
    }
    shown(Univa, &[record]).assert_fields(json!({"work_dir": "/a:b"}));
}

#[test]
fn each_familys_codes_say_how_a_job_ended() {
    let never_ran = "start_time=0 end_time=0";
    let (hour, minute) = (
        "category='-l h_rt=3600,h_vmem=1G'",
        "category='-l h_rt=59,h_vmem=1G'",
    );
    let killed = "failed=100 exit_status=137";
    for (family, record, state, cause) in [
        (Sun, format!("{killed} {minute}"), "timeout", "timeout"),
        (
            Sun,
            format!("{killed} {hour} maxvmem=1073000000"),
            "out_of_memory",
            "out_of_memory",
        ),
        (Sun, format!("{killed} {hour}"), "cancelled", "cancelled"),
        (Sun, "failed=100 exit_status=139".into(), "failed", "signal"),
        (Sun, "exit_status=137".into(), "failed", "exit_code"),
        (Sun, "failed=15".into(), "completed", "none"),
        (Sun, "failed=19".into(), "node_failure", "node_failure"),
        (Sun, "failed=25".into(), "unknown", "unknown"),
        (Sun, "failed=7".into(), "failed", "node_failure"),
        (Sun, "failed=99".into(), "failed", "unknown"),
        (
            Sun,
            format!("failed=8 {never_ran}"),
            "failed",
            "prolog_failed",
        ),
        (
            Sun,
            format!("failed=26 {never_ran} qsub_time=0"),
            "failed",
            "bad_output_path",
        ),
        (
            Sun,
            format!("failed=28 {never_ran}"),
            "failed",
            "bad_work_dir",
        ),
        (
            SonOf,
            format!("failed=37 exit_status=137 {minute}"),
            "timeout",
            "timeout",
        ),
        (
            SonOf,
            format!("failed=37 exit_status=137 {hour}"),
            "out_of_memory",
            "out_of_memory",
        ),
        (
            Univa,
            "failed=44 exit_status=137".into(),
            "timeout",
            "timeout",
        ),
        (
            Univa,
            "failed=46 exit_status=137".into(),
            "out_of_memory",
            "out_of_memory",
        ),
        (
            Univa,
            "failed=47 exit_status=137".into(),
            "out_of_memory",
            "out_of_memory",
        ),
        (
            Univa,
            "failed=52 exit_status=137".into(),
            "out_of_memory",
            "out_of_memory",
        ),
        (
            Univa,
            format!("{killed} {minute} deleted_by=bob@login,bob@login"),
            "cancelled",
            "cancelled",
        ),
        (Univa, killed.into(), "failed", "signal"),
        (
            OpenCluster,
            format!("{killed} deleted_by=bob@login"),
            "cancelled",
            "cancelled",
        ),
        (
            OpenCluster,
            format!("{killed} {minute} deleted_by=execd@node01"),
            "timeout",
            "timeout",
        ),
        (
            OpenCluster,
            format!("{killed} {hour} deleted_by=execd@node01"),
            "out_of_memory",
            "out_of_memory",
        ),
        (
            OpenCluster,
            "failed=25 deleted_by=bob@login".into(),
            "unknown",
            "unknown",
        ),
    ] {
        let run = Fake::idle_sge()
            .accounting(family, &[&record])
            .jobs("ls 41 --json")
            .ok();
        assert_eq!(
            [run.column("state"), run.column("cause")],
            [[state], [cause]],
            "{family:?} {record}"
        );
    }
}

#[test]
fn a_qacct_that_leaves_out_the_requests_is_not_read_as_a_job_without_any() {
    let fake = Fake::idle_sge();
    fake.qacct(Sun, &["failed=100 exit_status=137"]);
    fake.jobs("ls 41 --json")
        .ok()
        .assert_fields(json!({"state": "failed", "cause": "signal", "gpus": null}));
    fake.qacct(
        Univa,
        &["submit_cmd='qsub -l h_rt=1 -soft -l h_vmem=1G -hard -l h_rt=0:10:0,gpu=1 fit.sh'"],
    );
    fake.jobs("ls 41 --json")
        .ok()
        .assert_fields(json!({"time_limit_seconds": 600, "memory_bytes": null, "gpus": 1}));
}

#[test]
fn the_last_attempt_is_the_jobs_result_unless_it_is_still_active() {
    for family in Family::ALL {
        let fake = Fake::idle_sge();
        fake.accounting(
            family,
            &[
                "failed=28 start_time=0 end_time=0",
                "failed=25",
                "start_time=-90 exit_status=3",
            ],
        );
        fake.jobs("ls -a --json")
            .ok()
            .assert_fields(json!({"id": "41", "state": "failed", "exit_code": 3}));
        fake.qstat(&["state=Rq"])
            .jobs("ls -a --json")
            .ok()
            .assert_fields(json!({"state": "pending", "exit_code": null}));
    }
}

#[test]
fn the_tasks_of_a_parallel_job_add_to_its_usage_and_not_to_its_result() {
    let helper = |host| format!("granted_pe=mpi hostname={host} pe_taskid=1.{host} exit_status=9");
    for family in Family::ALL {
        shown(
            family,
            &[
                &helper("node02"),
                "granted_pe=mpi slots=3",
                &helper("node03"),
            ],
        )
        .assert_fields(json!({
            "state": "completed", "cpus": 3, "nodes": ["node01", "node02", "node03"],
            "usage": {"cpu_seconds": 90, "peak_memory_bytes": 6 << 20},
        }));
    }
}

#[test]
fn an_arrays_tasks_are_found_however_far_apart_they_ended() {
    for family in Family::ALL {
        let others = (100..2_100)
            .map(|id| family.line(&format!("jobnumber={id} owner=bob end_time=-90000")));
        let task = |fields| family.line(&format!("qsub_time=-900000 {fields}"));
        let lines = task("taskid=1 end_time=-800000")
            + &others.collect::<String>()
            + &task("taskid=2 exit_status=1");
        let fake = Fake::idle_sge();
        fake.common_file(family.accounting_file(), lines);
        let expected =
            json!([{"id": "41_1", "state": "completed"}, {"id": "41_2", "state": "failed"}]);
        fake.jobs("ls 41 --json").ok().assert_fields(expected);
        fake.jobs("ls -a --ids").ok().assert_stdout_is("41_2\n");
    }
}

#[test]
fn a_reused_number_means_the_newest_job_in_the_time_asked_about() {
    let records: [&str; 2] = [&format!("{LONG_AGO} owner=bob taskid=4 exit_status=1"), ""];
    let (file, qacct) = (Fake::idle_sge(), Fake::idle_sge());
    for fake in [file.accounting(Sun, &records), qacct.qacct(Univa, &records)] {
        fake.jobs("ls 41 --json")
            .ok()
            .assert_fields(json!({"id": "41", "user": "amy", "state": "completed"}));
        let then = fake
            .jobs("ls --all-users --since 2021-01-01 --until 2021-12-31 --json")
            .ok();
        then.assert_fields(json!({"id": "41_4", "user": "bob"}));
    }
}

#[test]
fn a_record_with_no_times_neither_hides_the_real_one_nor_counts_as_success() {
    let bogus = "qsub_time=0 start_time=0 end_time=0";
    for records in [[bogus, "exit_status=3"], ["exit_status=3", bogus]] {
        shown(Univa, &records).assert_fields(json!({"exit_code": 3}));
        Fake::idle_sge()
            .qacct(Univa, &records)
            .jobs("ls 41 --json")
            .ok()
            .assert_fields(json!({"exit_code": 3}));
    }
    shown(Univa, &[bogus]).assert_fields(json!({"state": "unknown", "exit_code": null}));
}

#[test]
fn a_record_with_no_times_is_dated_by_the_next() {
    let undated = |id| format!("jobnumber={id} failed=26 qsub_time=0 start_time=0 end_time=0");
    let fake = Fake::idle_sge();
    fake.accounting(
        Sun,
        &[
            &undated(1),
            &format!("{LONG_AGO} owner=bob"),
            &undated(2),
            "owner=bob",
        ],
    );
    fake.jobs("ls -a --ids").ok().assert_stdout_is("2\n");
    fake.jobs("ls --since 2021-01-01 --until 2022-01-01 --ids")
        .ok()
        .assert_stdout_is("1\n");
}

#[test]
fn a_damaged_or_half_written_line_costs_one_warning_and_no_other_record() {
    for family in Family::ALL {
        let line = |id: u32| family.line(&format!("jobnumber={id}"));
        let half = &line(9)[..70];
        for damage in [
            format!("{half}\n"),
            half.into(),
            "\0".repeat(300_000),
            "not a record\n".into(),
        ] {
            let fake = Fake::idle_sge();
            fake.common_file(
                family.accounting_file(),
                [line(1), damage, line(2), line(3), half.into()].concat(),
            );
            let run = fake.jobs("ls -a --json").ok();
            run.assert_fields(
                [1, 2, 3]
                    .map(|id| json!({"job_id": id, "queue": "all.q"}))
                    .into(),
            );
            assert_eq!(
                run.assert_stderr_has("could not be read")
                    .stderr
                    .lines()
                    .count(),
                1,
                "{run}"
            );
        }
    }
}

fn rotate(fake: &Fake, name: &str, days: u64, id: u32) {
    let ago = days * 86_400;
    let line = Sun.line(&format!(
        "jobnumber={id} qsub_time=-{} start_time=-{} end_time=-{ago}",
        ago + 99,
        ago + 60
    ));
    let mut file = fs::File::create(fake.path("sge/default/common").join(name)).unwrap();
    match name.ends_with(".gz") {
        true => flate2::write::GzEncoder::new(&file, Default::default())
            .write_all(line.as_bytes())
            .unwrap(),
        false => file.write_all(line.as_bytes()).unwrap(),
    }
    file.set_modified(time::SystemTime::now() - time::Duration::from_secs(ago))
        .unwrap();
}

#[test]
fn rotated_and_gzipped_files_are_read_when_the_window_or_the_id_needs_them() {
    let fake = Fake::idle_sge();
    rotate(fake.accounting(Sun, &[""]), "accounting.0", 3, 30);
    rotate(&fake, "accounting-old.gz", 20, 20);
    rotate(&fake, "accounting.9.xz", 90, 10);
    fake.jobs("ls -a --ids")
        .ok()
        .assert_stdout_is("41\n")
        .assert_stderr_is("");
    fake.jobs("ls --since 7d --ids")
        .ok()
        .assert_stdout_is("30\n41\n")
        .assert_stderr_is("");
    fake.jobs("ls --since 30d --ids")
        .ok()
        .assert_stdout_is("20\n30\n41\n")
        .assert_stderr_is("");
    fake.jobs("ls 20 --ids")
        .ok()
        .assert_stdout_is("20\n")
        .assert_stderr_is("");
    fake.jobs("ls 10")
        .exits(1)
        .assert_stderr_has("accounting.9.xz");
    fake.common_file("accounting.1.gz", "not compressed");
    fake.jobs("ls --since 30d --ids")
        .ok()
        .assert_stdout_is("20\n30\n41\n")
        .assert_stderr_has("accounting.1.gz");
}

#[test]
fn a_search_through_endless_history_ends_at_the_timeout() {
    let fake = Fake::idle_sge();
    let mut file = fs::File::options()
        .append(true)
        .create(true)
        .open(fake.path("sge/default/common/accounting"))
        .unwrap();
    // A hole takes no room on the disk.
    file.set_len(1 << 40).unwrap();
    write!(file, "\n{}", Sun.line("")).unwrap();
    let run = fake.jobs("ls 41 7 --ids --timeout 2s").exits(3);
    run.assert_stderr_has("within 2s")
        .assert_stderr_lacks("no such job");
}

#[test]
fn qacct_having_nothing_is_told_from_qacct_failing() {
    let fake = Fake::idle_sge();
    for code in [0, 1] {
        fake.on("qacct", "*")
            .answers(code, "no jobs running since startup\n", "");
        fake.jobs("ls -a --json").ok().assert_fields(json!([]));
    }
    fake.on("qacct", "*").fails(
        1,
        "/sge/default/common/accounting: No such file or directory\n",
    );
    fake.jobs("ls -a")
        .ok()
        .assert_stderr_has("cannot be read on this machine");
    fake.on("qacct", "*")
        .fails(127, "qacct: line 3: ssh: command not found\n");
    fake.jobs("ls 41")
        .exits(3)
        .assert_stderr_has("command not found")
        .assert_stderr_lacks("no such job");
    fake.on("qacct", "*")
        .prints(Sun.qacct("") + &Sun.qacct("jobnumber=42")[..300]);
    fake.jobs("ls -a --ids")
        .ok()
        .assert_stdout_is("41\n")
        .assert_stderr_has("skipped 1 record");
}

#[test]
fn qacct_is_not_asked_for_everyones_history_to_find_ones_own_jobs() {
    let fake = Fake::idle_sge();
    fake.qacct(
        Sun,
        &["jobnumber=1", "jobnumber=2", "jobnumber=3", "jobnumber=4"],
    );
    fake.jobs("ls 1 2 3 4 --ids")
        .ok()
        .assert_stdout_is("1\n2\n3\n4\n");
    assert_eq!(fake.calls_to("qacct"), [["-o", "amy", "-j"]]);
}
