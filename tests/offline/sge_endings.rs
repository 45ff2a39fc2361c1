//! How Grid Engine jobs ended, where one record alone would mislead.

use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use crate::support::{Family::*, *};

const FOR_A_LIMIT: &str = "failed=37 exit_status=137 ru_wallclock=17";

fn cause(fake: &Fake, record: &str) -> String {
    fake.accounting(SonOf, &[record])
        .jobs("why 41 --json")
        .ok()
        .column("cause")
        .remove(0)
}

#[test]
fn a_kill_that_no_number_explains_is_not_called_a_timeout() {
    assert_eq!(cause(&Fake::idle_sge(), FOR_A_LIMIT), "unknown");
}

#[test]
fn a_deleted_job_that_used_more_than_it_reserved_did_not_run_out_of_memory() {
    let record = "failed=100 exit_status=137 category='-l mem_free=1M' ru_maxrss=1024";
    assert_eq!(cause(&Fake::idle_sge(), record), "cancelled");
}

#[test]
fn a_queues_own_limits_explain_a_kill() {
    let fake = Fake::idle_sge();
    fake.on("qconf", "-sq *")
        .prints("qname all.q\nhostname node01\nh_rt 00:01:00\nh_vmem 8M\n");
    assert_eq!(cause(&fake, FOR_A_LIMIT), "out_of_memory");
    assert_eq!(
        cause(&fake, "failed=100 exit_status=137 maxvmem=1"),
        "timeout"
    );
}

#[test]
fn the_hosts_log_counts_only_for_the_run_that_it_was_written_about() {
    for (age, expected) in [(100, "out_of_memory"), (40 * 86_400, "unknown")] {
        let fake = Fake::idle_sge();
        let end = Timestamp::now() - SignedDuration::from_secs(100);
        let written = (end - SignedDuration::from_secs(age - 100)).strftime("%m/%d/%Y %T");
        let line =
            "job 41 exceeds job hard limit \"h_vmem\" of queue \"all.q@node01\" - sending SIGKILL";
        fake.write(
            "spool/node01/messages",
            format!("{written}|  main|node01|W|{line}\n"),
        );
        fake.on("qconf", "-sconf").prints("execd_spool_dir spool\n");
        assert_eq!(
            cause(
                &fake,
                &format!("{FOR_A_LIMIT} end_time={}", end.as_second())
            ),
            expected
        );
    }
}

#[test]
fn a_running_array_does_not_take_in_its_owners_older_array_of_the_same_number() {
    let fake = Fake::idle_sge();
    let started = Timestamp::now().as_second() - 20;
    fake.accounting(
        SonOf,
        &["taskid=1 qsub_time=-9000 start_time=-8000 end_time=-7000"],
    );
    fake.qstat(&[&format!(
        "state=r queue_name=all.q@node01 tasks=2 JAT_start_time={started}"
    )]);
    fake.qstat_details(&xml(&format!("JB_submission_time={started}")));
    assert_eq!(
        fake.jobs("ls -a --tasks --json").ok().column("id"),
        ["41_2"]
    );
}

#[test]
fn a_job_that_ends_while_it_is_listed_has_its_record() {
    let fake = Fake::idle_sge();
    fake.accounting(SonOf, &[])
        .write("record", SonOf.line("exit_status=3"));
    let ends = r#"case "$*" in *"-s prs"*) sleep 1; cat record >>"$SGE_ROOT/default/common/accounting";; esac"#;
    fake.wrap("qstat", &format!("{ends}; real \"$@\""));
    fake.jobs("ls -a --json")
        .ok()
        .assert_fields(json!({"id": "41", "exit_code": 3}));
}

#[test]
fn tasks_in_the_error_state_each_keep_their_reason() {
    let fake = Fake::idle_sge();
    let task = |number: &str, reason: &str| {
        let message = tag(
            "QIM_message",
            &format!("12/01/2026 10:00:00 [1000:77]: {reason}"),
        );
        tag(
            "element",
            &(tag("JAT_task_number", number) + &tag("JAT_message_list", &tag("element", &message))),
        )
    };
    let tasks = task("1", "exit_status of prolog = 100")
        + &task("2", "error: can't chdir to /gone: No such file");
    fake.qstat(&["state=Eqw tasks=1,2"])
        .qstat_details(&tag("JB_ja_tasks", &tasks));
    assert_eq!(
        fake.jobs("why 41 --json").ok().column("cause"),
        ["prolog_failed", "bad_work_dir"]
    );
}

#[test]
fn without_qconf_wait_ends_for_an_id_that_names_nothing() {
    let fake = Fake::idle_sge();
    std::fs::remove_file(fake.bin().join("qconf")).unwrap();
    fake.jobs("wait 999")
        .exits(1)
        .assert_stderr_has("no such job");
}

#[test]
fn an_installation_that_names_no_master_is_passed_over() {
    let fake = Fake::idle_slurm().with_sge().with_env("SGE_ROOT", "");
    let said =
        "error: unable to read qmaster name: qmaster hostname in \"act_qmaster\" has zero length\n";
    for program in ["qstat", "qconf", "qacct"] {
        fake.on(program, "*").fails(1, said);
    }
    fake.squeue(&["JobID=2"])
        .jobs("ls 2 --json")
        .ok()
        .assert_fields(json!({"id": "2"}))
        .assert_stderr_is("");
}

#[test]
fn a_task_that_was_requeued_does_not_hide_the_others() {
    let requeued =
        "taskid=1 qsub_time=-3000 start_time=-2990 end_time=-2000 failed=25 exit_status=99";
    let rerun = "taskid=1 qsub_time=-2000 start_time=-1990 end_time=-1000";
    let failed = |end: i32| {
        format!("taskid=2 qsub_time=-3000 start_time=-2990 end_time={end} exit_status=1")
    };
    for records in [
        [requeued, &failed(-1500), rerun],
        [requeued, rerun, &failed(-500)],
    ] {
        let fake = Fake::idle_sge();
        let tasks = fake
            .accounting(SonOf, &records)
            .jobs("ls 41 --tasks --json")
            .ok();
        assert_eq!(tasks.column("state"), ["completed", "failed"]);
    }
}
