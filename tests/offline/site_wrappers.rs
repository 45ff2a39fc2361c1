//! `submit` and `wait` where a site's commands answer in their own words, or late.

use serde_json::json;

use crate::support::*;

#[test]
fn the_new_id_is_found_in_whatever_sbatch_or_its_wrapper_prints() {
    for answer in [
        "514",
        "514;main",
        "Submitted batch job 514",
        "3 days left\nSubmitted batch job 514 on cluster main",
    ] {
        let fake = Fake::idle_slurm();
        fake.write("fit.sh", "#!/bin/sh\ntrue\n");
        fake.on("sbatch", "*").prints(format!("{answer}\n"));
        fake.jobs("submit fit.sh").ok().assert_stdout_is("514\n");
    }
}

#[test]
fn the_new_id_is_found_in_whatever_qsub_or_its_wrapper_prints() {
    for answer in [
        "41",
        "41.1-8:1",
        "Your job-array 41.1-8:1 (\"fit\") has been submitted",
        "note: default project used\nYour job 41 (\"fit\") has been submitted",
    ] {
        let fake = Fake::idle_sge();
        fake.write("fit.sh", "#!/bin/sh\ntrue\n");
        fake.on("qsub", "*").prints(format!("{answer}\n"));
        fake.jobs("submit fit.sh").ok().assert_stdout_is("41\n");
    }
}

#[test]
fn a_job_in_the_error_state_is_not_waited_for() {
    let fake = Fake::idle_sge();
    fake.qstat(&["state=Eqw"])
        .jobs("wait 41 --json")
        .exits(4)
        .assert_fields(json!({"state": "error"}));
}

#[test]
fn a_job_in_neither_qstat_nor_qacct_is_waited_for_until_its_record_comes() {
    let fake = Fake::idle_sge();
    fake.on("qconf", "-sconf")
        .prints("reporting_params   accounting=true flush_time=00:01:00\n");
    let late = r#"[ -e asked ] && real "$@" || { touch asked; echo 'error: job id 41 not found' >&2; exit 1; }"#;
    fake.qacct(Family::Sun, &[""]).wrap("qacct", late);
    fake.jobs("wait 41 --json")
        .ok()
        .assert_fields(json!({"state": "completed", "exit_code": 0}));
}
