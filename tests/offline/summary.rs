//! `summary` on histories that a test cluster cannot have: old, long or in another family's format.

use serde_json::json;

use crate::support::*;

/// 2024-03-01 00:00 UTC.
const MARCH: i64 = 1_709_251_200;
const HOUR: i64 = 3_600;
const WINDOW: &str = "--since 2024-02-29T00:00Z --until 2024-03-09T23:59:59Z";

/// A Grid Engine record that ran between these hours of March, after a wait of 40 seconds.
fn record(start: i64, end: i64, more: &str) -> String {
    let (start, end) = (MARCH + start * HOUR, MARCH + end * HOUR);
    format!(
        "qsub_time={} start_time={start} end_time={end} ru_wallclock={} {more}",
        start - 40,
        end - start
    )
}

fn sge_with(family: Family, records: &[String]) -> Fake {
    let sge = Fake::idle_sge();
    sge.accounting(
        family,
        &records.iter().map(String::as_str).collect::<Vec<_>>(),
    );
    sge
}

#[test]
fn every_family_gives_the_same_totals() {
    // The jobs have the same requests, so all but the first of each thread take the short way.
    let job = |n: i64| {
        let more = format!(
            "jobnumber={n} slots=2 cpu=1800 exit_status={} category='-l h_vmem=8M'",
            n / 6
        );
        record(n, n + 1, &more)
    };
    let records: Vec<String> = (1..=6).map(job).collect();
    for family in Family::ALL {
        sge_with(family, &records).jobs(format!("summary {WINDOW} --by user --json")).ok().assert_fields(json!({
            "user": "amy", "jobs": 6, "failed_jobs": 1, "allocated_cpu_seconds": 12 * HOUR, "cpu_seconds": 3 * HOUR,
            "cpu_efficiency": 0.25, "wasted_cpu_seconds": 9 * HOUR, "median_wait_seconds": 40,
        }));
    }
}

#[test]
fn time_is_clipped_to_the_window_and_divided_at_local_midnight() {
    let sge = sge_with(Family::SonOf, &[record(-48, 20, "")]);
    let line = "summary --since 2024-02-29 --until 2024-03-05 --json --by";
    let by = |field| {
        sge.command(format!("jobs {line} {field}"))
            .env("TZ", "JST-9")
            .run()
            .ok()
    };
    let days = by("day");
    assert_eq!(
        days.column("day"),
        ["2024-02-29", "2024-03-01", "2024-03-02"]
    );
    assert_eq!(
        days.column("allocated_cpu_seconds"),
        ["86400", "86400", "18000"]
    );
    assert_eq!(days.column("jobs"), ["0", "0", "1"]);
    assert_eq!(
        by("month").column("allocated_cpu_seconds"),
        ["86400", "104400"]
    );
}

#[test]
fn parallel_tasks_add_only_their_usage_and_reruns_only_their_time() {
    let records = [
        record(
            0,
            1,
            "jobnumber=1 slots=4 granted_pe=mpi pe_taskid=1.node02 hostname=node02 cpu=7170",
        ),
        record(0, 1, "jobnumber=1 slots=4 granted_pe=mpi"),
        record(1, 2, "jobnumber=2 failed=25"),
        record(2, 3, "jobnumber=2"),
        record(3, 4, "jobnumber=3 failed=25"),
    ];
    sge_with(Family::SonOf, &records)
        .jobs(format!("summary {WINDOW} --json"))
        .ok()
        .assert_fields(
            json!({"jobs": 3, "runs": 4, "allocated_cpu_seconds": 7 * HOUR, "cpu_seconds": 7290}),
        );
}

#[test]
fn a_long_file_is_entered_before_the_window() {
    let records: Vec<String> = (-6_000..100)
        .map(|hour| record(hour, hour + 1, &format!("jobnumber={}", hour + 7_000)))
        .collect();
    sge_with(Family::SonOf, &records)
        .jobs(format!("summary {WINDOW} --json"))
        .ok()
        .assert_stderr_is("")
        .assert_fields(json!({"jobs": 124, "allocated_cpu_seconds": 124 * HOUR}));
}

#[test]
fn only_a_table_has_a_total_row_and_it_stays_last() {
    let records = [
        record(0, 1, "jobnumber=1"),
        record(0, 3, "jobnumber=2 owner=bob"),
    ];
    let sge = sge_with(Family::SonOf, &records);
    let line = format!("summary {WINDOW} --all-users --by user --sort -wasted_cpu");
    let table = sge.jobs(&line).ok();
    let first_words: Vec<_> = table
        .lines()
        .iter()
        .filter_map(|line| line.split(' ').next())
        .collect();
    assert_eq!(first_words, ["USER", "bob", "amy", "total"]);
    table.assert_stdout_has("4.00");
    sge.jobs(format!("{line} --csv"))
        .ok()
        .assert_stdout_lacks("total");
    sge.jobs(format!("summary {WINDOW} -A sge"))
        .ok()
        .assert_stderr_has("only your own jobs");
    sge.jobs("summary --sort user")
        .exits(2)
        .assert_stderr_has("--by user");
}

#[test]
fn a_user_who_has_left_still_has_totals_but_a_misspelt_one_is_refused() {
    let sge = sge_with(Family::SonOf, &[record(0, 1, "owner=departed")]);
    sge.jobs(format!("summary {WINDOW} -u departed --json"))
        .ok()
        .assert_fields(json!({"jobs": 1}));
    sge.jobs(format!("summary {WINDOW} -u deprated"))
        .exits(2)
        .assert_stderr_has("deprated");
}

/// A sacct that answers with these rows, whose fields are separated by `|`. It refuses to cover
/// more than two days.
fn slurm_with(rows: &str) -> Fake {
    let slurm = Fake::idle_slurm();
    std::fs::write(slurm.path("rows"), rows.replace('|', "\x1fabcd")).unwrap();
    slurm.on("sacct", "*").script(&format!(
        r#"since=0 until=0
        for word; do
            case $word in --starttime=*) since=${{word#*uts}} ;; --endtime=*) until=${{word#*uts}} ;; esac
        done
        if [ $((until - since)) -gt 172800 ]; then
            echo 'sacct: error: slurmdbd: Too wide of a date range in query' >&2
            exit 1
        fi
        cat '{}'"#,
        slurm.path("rows").display()
    ));
    slurm
}

/// The rows of a run on two CPUs, and of its step, which used one minute.
fn run(id: i64, state: &str, start: i64, end: i64) -> String {
    let (start, end) = (MARCH + start, MARCH + end);
    let times = format!("{}|{start}|{start}|{end}", end - start);
    format!(
        "{id}|{id}|{state}|0:0|0:0|amy|physics|batch|normal|node01|cpu=2,mem=1G,node=1||1G|{times}|main||\nfit|||||\n\
         {id}.batch|{id}.batch|COMPLETED|0:0||||||node01||||{times}|main||batch|01:00|1|1000||\n"
    )
}

#[test]
fn slices_respect_the_sites_limit_and_count_nothing_twice() {
    // One run ends on each hour, so also on the borders of the slices.
    let mut rows: String = (1..200)
        .map(|n| run(n, "COMPLETED", (n - 1) * HOUR - 1, n * HOUR - 1))
        .collect();
    rows += &run(500, "NODE_FAIL", 0, 10 * HOUR);
    rows += &run(500, "COMPLETED", 20 * HOUR, 210 * HOUR);
    slurm_with(&rows).jobs(format!("summary {WINDOW} --json")).ok().assert_fields(json!({
        "jobs": 200, "runs": 201, "failed_jobs": 0, "allocated_cpu_seconds": 2 * 399 * HOUR, "cpu_seconds": 201 * 60,
    }));
}

#[test]
fn a_long_answer_is_added_up_as_it_comes() {
    let rows: String = (1..=9_000)
        .map(|n| run(n, "COMPLETED", n, n + 100))
        .collect();
    slurm_with(&rows)
        .jobs("summary --since 2024-03-01T00:00Z --until 2024-03-01T12:00Z --json")
        .ok()
        .assert_stderr_is("")
        .assert_fields(
            json!({"jobs": 9_000, "allocated_cpu_seconds": 1_800_000, "cpu_seconds": 540_000}),
        );
}

#[test]
fn totals_are_not_printed_if_accounting_fails() {
    let slurm = Fake::idle_slurm();
    slurm.squeue(&["JobID=12"]);
    slurm.on("sacct", "*").fails(
        1,
        "sacct: error: Problem talking to the database: Connection refused",
    );
    slurm
        .jobs("summary -a")
        .exits(3)
        .assert_stdout_is("")
        .assert_stderr_has("slurmdbd");
}

#[test]
fn a_filter_does_not_turn_an_earlier_run_into_the_last_one() {
    let rows = run(5, "NODE_FAIL", 0, HOUR) + &run(5, "COMPLETED", 2 * HOUR, 3 * HOUR);
    slurm_with(&rows)
        .jobs(format!("summary {WINDOW} -s unsuccessful --json"))
        .ok()
        .assert_fields(json!({"jobs": 0, "failed_jobs": 0, "allocated_cpu_seconds": 2 * HOUR}));
    let records = [
        record(1, 2, "jobnumber=2 failed=30 exit_status=100"),
        record(2, 3, "jobnumber=2"),
    ];
    sge_with(Family::SonOf, &records)
        .jobs(format!("summary {WINDOW} -s unsuccessful --json"))
        .ok()
        .assert_fields(json!({"jobs": 0, "failed_jobs": 0, "runs": 1}));
}

#[test]
fn a_run_on_a_lost_node_is_not_measured_and_so_is_no_waste() {
    let lost = run(5, "NODE_FAIL", 0, HOUR).replace("01:00|1|1000", "00:00:00|1|");
    let slurm = slurm_with(&(lost + &run(6, "COMPLETED", 0, HOUR)));
    slurm
        .jobs(format!("summary {WINDOW} --json"))
        .ok()
        .assert_fields(json!({"wasted_cpu_seconds": 2 * HOUR - 60, "measured_fraction": 0.5}));
    slurm
        .jobs(format!("summary {WINDOW}"))
        .ok()
        .assert_stdout_has("1.98+")
        .assert_stderr_has("not measured");
}

#[test]
fn a_project_and_a_month_can_be_selected_and_headers_name_columns() {
    let records = [
        record(-3, -2, "jobnumber=1 project=optics"),
        record(0, 2, "jobnumber=2 project=optics"),
        record(0, 5, "jobnumber=3 project=other"),
        record(31 * 24 - 1, 31 * 24 + 1, "jobnumber=4 project=optics"),
    ];
    let sge = sge_with(Family::SonOf, &records);
    let march = |more: &str| {
        sge.command(format!(
            "jobs summary --since 2024-03 --until 2024-03 {more}"
        ))
        .env("TZ", "UTC0")
        .run()
        .ok()
    };
    march("-P Optics --by PROJECT -c project,cpu_hours --csv")
        .assert_stdout_is("project,allocated_cpu_seconds\r\noptics,10800\r\n");
    march("-A optics")
        .assert_stderr_has("from 2024-03-01 00:00 until 2024-03-31 23:59")
        .assert_stderr_has("--by account,project");
}
