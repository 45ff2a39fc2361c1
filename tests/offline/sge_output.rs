//! What qstat prints in each family of Grid Engine.

use serde_json::json;

use crate::support::*;

const GIB: u64 = 1 << 30;
const RUNNING: &str = "state=r queue_name=all.q@node01 JAT_start_time=2021-03-04T09:15:02";

fn list(name: &str, item: &str, items: &[&str]) -> String {
    tag(
        name,
        &items
            .iter()
            .map(|fields| tag(item, &xml(fields)))
            .collect::<String>(),
    )
}

fn request(name: &str, value: &str) -> String {
    tag(
        &format!("hard_request name=\"{name}\" resource_contribution=\"0.0\""),
        value,
    )
}

#[test]
fn states_are_read_letter_by_letter() {
    let states = "qw:pending Rq:pending hqw:held hRq:held hRwq:held Eqw:error Ehqw:error EhRqw:error t:starting \
        Rt:starting r:running Rr:running hr:running s:suspended ts:suspended St:suspended RS:suspended T:suspended \
        N:suspended P:suspended dr:completing dt:completing dS:completing rY:running Y:unknown";
    let (codes, names): (Vec<_>, Vec<_>) = states
        .split(' ')
        .map(|pair| pair.split_once(':').unwrap())
        .unzip();
    let rows: Vec<_> = codes
        .iter()
        .zip(1..)
        .map(|(code, id)| format!("JB_job_number={id} state={code}"))
        .collect();
    let fake = Fake::idle_sge();
    fake.qstat(&rows.iter().map(String::as_str).collect::<Vec<_>>());
    let run = fake.jobs("ls --json").ok();
    assert_eq!(run.column("state"), names);
    assert_eq!(run.column("native_state"), codes);
}

#[test]
fn the_rows_of_an_array_are_its_tasks_and_not_copies_of_the_job() {
    let fake = Fake::idle_sge();
    fake.qstat(&[
        &format!("{RUNNING} tasks=1"),
        &format!("{RUNNING} tasks=35236337"),
        "tasks=3,6-12:2",
    ]);
    let run = fake.jobs("ls --tasks --json").ok();
    assert_eq!(
        run.column("task"),
        ["1", "3", "6", "8", "10", "12", "35236337"]
    );
    assert_eq!(
        fake.jobs("ls --no-header")
            .ok()
            .assert_stdout_has("2 running, 5 pending")
            .lines()
            .len(),
        1
    );
}

#[test]
fn time_stamps_are_read_in_every_unit_and_form() {
    for (listed, detailed) in [
        ("2021-03-04T09:15:02", "1614849300"),
        ("2021-03-04T09:15:02.118", "1614849300118"),
        ("2021-03-04T09:15:02.118204", "2021-03-04T09:15:00.118204"),
        ("2021-03-04T09:15:02.118204", "1614849300118204"),
    ] {
        let fake = Fake::idle_sge().with_env("TZ", "EST5");
        fake.qstat(&[&format!("{RUNNING} JAT_start_time={listed}")]);
        fake.qstat_details(&xml(&format!(
            "JB_submission_time={detailed} JB_execution_time=0"
        )));
        let times = json!({"submitted_at": "2021-03-04T04:15:00-05:00", "started_at": "2021-03-04T04:15:02-05:00"});
        fake.jobs("show 41 --json").ok().assert_fields(times);
    }
}

#[test]
fn a_parallel_job_is_one_job_in_every_layout() {
    let row = |fields: &str, more: &str| job_row(&format!("{RUNNING} {fields}"), more);
    let instance = |host: &str, rows: String| {
        let about = xml(&format!("name=all.q@{host} slots_total=8"))
            + &tag("resource name=\"h_rt\"", "infinity");
        tag(
            "Queue-List",
            &(about + &rows.replace("<queue_name>all.q@node01</queue_name>", "")),
        )
    };
    let granted = tag("granted_pe name=\"mpi\"", "3");
    let by_slot = ["n1 master=MASTER", "n1 master=SLAVE", "n2 master=SLAVE"];
    for started in [
        instance("n1", row("slots=2", &granted))
            + &instance("n2", row("", &granted))
            + &instance("n3", String::new()),
        instance("n1", row("master=MASTER", "") + &row("master=SLAVE", ""))
            + &instance("n2", row("master=SLAVE", "")),
        by_slot
            .map(|fields| row(&format!("queue_name=all.q@{fields}"), ""))
            .concat(),
    ] {
        let fake = Fake::idle_sge();
        fake.qstat_prints(&listing(&started, ""));
        let expected = json!({"id": "41", "queue": "all.q", "nodes": ["n1", "n2"], "node_count": 2, "cpus": 3});
        fake.jobs("ls --json").ok().assert_fields(expected);
    }
}

#[test]
fn requests_count_for_each_slot_under_the_names_that_sites_use() {
    let rows = [
        job_row(
            "JB_job_number=1 slots=4",
            &(request("h_vmem", "2G") + &request("h_rt", "1::")),
        ),
        job_row(
            "JB_job_number=2",
            &(request("m_mem_free", "1.0T") + &request("gpu", "2(A100)")),
        ),
        job_row(
            "JB_job_number=3",
            &(request("h_rt", "INFINITY") + &request("gpu", "TRUE")),
        ),
    ];
    let fake = Fake::idle_sge();
    fake.qstat_prints(&listing("", &rows.concat()));
    fake.jobs("ls --json").ok().assert_fields(json!([
        {"memory_bytes": 8 * GIB, "time_limit_seconds": 3600, "gpus": 0},
        {"memory_bytes": 1024 * GIB, "gpus": 2},
        {"memory_bytes": null, "time_unlimited": true, "gpus": null},
    ]));
}

#[test]
fn names_may_hold_escapes_control_bytes_and_any_encoding() {
    let fake = Fake::idle_sge();
    let names = [
        "a%lt;b&gt;&amp;c",
        "'a b\x1b[31m'",
        "caf\u{fffd}",
        "R&D&amp;more",
    ]
    .iter()
    .zip(1..);
    let rows: Vec<_> = names
        .map(|(name, id)| format!("JB_job_number={id} JB_name={name}"))
        .collect();
    fake.qstat(&rows.iter().map(String::as_str).collect::<Vec<_>>());
    assert_eq!(
        fake.jobs("ls --json").ok().column("name"),
        ["a<b>&c", "a b\x1b[31m", "caf\u{fffd}", "R&D&more"]
    );
}

#[test]
fn details_are_found_under_any_wrapper_tag() {
    for item in [
        "element",
        "ulong_sublist",
        "qstat_l_requests",
        "Events",
        "",
        "JATASK:      34.",
    ] {
        let usage = list(
            "JAT_scaled_usage_list",
            "scaled",
            &[
                "UA_name=cpu UA_value=7.5",
                "UA_name=maxvmem UA_value=4096.0",
            ],
        );
        let details = [
            list(
                "JB_hard_resource_list",
                item,
                &["CE_name=h_vmem CE_stringval=2G"],
            ),
            list(
                "JB_stdout_path_list",
                item,
                &["PN_path=out/$JOB_NAME.$JOB_ID PN_host="],
            ),
            list(
                "JB_env_list",
                item,
                &[
                    "VA_variable=__SGE_PREFIX__O_HOME VA_value=/h",
                    "VA_variable=PS1 VA_value=\x1bsecret",
                ],
            ),
            tag(
                "JB_ja_tasks",
                &format!(
                    "<{item}>{}{usage}</{item}>",
                    xml("JAT_status=128 JAT_task_number=1")
                ),
            ),
        ];
        let fake = Fake::idle_sge();
        fake.qstat(&[RUNNING]).qstat_details(&details.concat());
        fake.jobs("show 41 --json")
            .ok()
            .assert_stdout_lacks("secret")
            .assert_fields(json!({
                "work_dir": "/h", "stdout_path": "/h/out/fit.41", "stderr_path": "/h/fit.e41",
                "usage": {"cpu_seconds": 7.5, "peak_virtual_memory_bytes": 4096},
                "native": {"hard_resource_list": "h_vmem=2G"},
            }));
    }
}

#[test]
fn open_cluster_schedulers_request_sets_and_error_reasons_are_read() {
    let set = |scope, size| {
        let requests = list(
            "JRS_hard_resource_list",
            "qstat_l_requests",
            &[&format!("CE_name=h_vmem CE_stringval={size}")],
        );
        tag(
            "ulong_sublist",
            &(xml(&format!("JRS_scope={scope}")) + &requests),
        )
    };
    let reason = "QIM_message='2026-03-04 09:15:02.118204 [0:77]: can&apos;t chdir to /gone: No such file or directory'";
    let task = xml("JAT_status=0 JAT_task_number=1")
        + &list("JAT_message_list", "ulong_sublist", &[reason]);
    let details = tag("JB_request_set_list", &(set(1, "9G") + &set(0, "2G")))
        + &tag("JB_ja_tasks", &tag("element", &task))
        + &xml("JB_submission_command_line='qsub -v TOKEN=secret fit.sh'");
    let fake = Fake::idle_sge();
    fake.qstat(&["state=Eqw"]).qstat_details(&details);
    let expected = json!({"state": "error", "cause": "bad_work_dir", "native": {"hard_resource_list": "h_vmem=2G"}});
    fake.jobs("show 41 --json")
        .ok()
        .assert_fields(expected)
        .assert_stdout_has("/gone")
        .assert_stdout_lacks("secret");
}

#[test]
fn live_usage_counts_the_tasks_of_a_parallel_job() {
    let used = |name| {
        list(
            name,
            "scaled",
            &["UA_name=cpu UA_value=10", "UA_name=maxrss UA_value=1000"],
        )
    };
    let helpers = tag(
        "JAT_task_list",
        &tag("element", &used("PET_scaled_usage")).repeat(2),
    );
    let task = xml("JAT_status=128 JAT_task_number=1") + &used("JAT_scaled_usage_list") + &helpers;
    let fake = Fake::idle_sge();
    fake.qstat(&[RUNNING])
        .qstat_details(&tag("JB_ja_tasks", &tag("element", &task)));
    fake.jobs("show 41 --json")
        .ok()
        .assert_fields(json!({"usage": {"cpu_seconds": 30, "peak_memory_bytes": 3000}}));
}

#[test]
fn an_unknown_job_in_nameless_tags_is_not_an_error() {
    let fake = Fake::idle_sge();
    fake.qstat(&[RUNNING]);
    fake.jobs("show 41 --json")
        .ok()
        .assert_fields(json!({"state": "running"}))
        .assert_stderr_is("");
}

#[test]
fn a_job_between_the_queue_and_accounting_still_exists() {
    let fake = Fake::idle_sge();
    // Only Son of Grid Engine has a letter for it.
    fake.on("qstat", "*-s z*").prints(listing(
        "",
        &job_row("state=qw", "").replace("pending", "zombie"),
    ));
    fake.jobs("ls 41 --json")
        .ok()
        .assert_fields(json!({"state": "unknown", "exit_code": null}));
    fake.jobs("ls --ids").ok().assert_stdout_is("");
}

#[test]
fn history_works_where_qstat_no_longer_lists_ended_jobs() {
    let fake = Fake::idle_sge();
    fake.accounting(Family::OpenCluster, &[""])
        .on("qstat", "*-s z*")
        .fails(1, "error: invalid option argument \"-s z\"\n");
    fake.jobs("ls -a --ids")
        .ok()
        .assert_stdout_is("41\n")
        .assert_stderr_is("");
}

#[test]
fn a_hold_that_could_not_be_looked_up_is_a_failure_and_loses_no_job() {
    let fake = Fake::idle_sge();
    let row = job_row("state=hqw", &xml("predecessor_jobs=40"));
    fake.qstat_prints(&listing("", &row))
        .on("qstat", "*-s hu*")
        .prints(&listing("", &row)[..150]);
    fake.jobs("ls --ids")
        .exits(3)
        .assert_stdout_is("41\n")
        .assert_stderr_has("cut off");
}

#[test]
fn the_record_of_a_parallel_task_is_not_the_end_of_its_job() {
    let fake = Fake::idle_sge();
    let times = format!(
        "qsub_time={0} start_time={0} end_time={0}",
        jiff::Timestamp::now().as_second() - 5
    );
    fake.accounting(
        Family::SonOf,
        &[&format!("{times} granted_pe=mpi pe_taskid=1.node02")],
    );
    fake.on("qstat", "*-s z*").prints(listing(
        "",
        &job_row("state=qw", "").replace("pending", "zombie"),
    ));
    fake.jobs("show 41 --json")
        .ok()
        .assert_fields(json!({"state": "unknown", "exit_code": null}));
}
