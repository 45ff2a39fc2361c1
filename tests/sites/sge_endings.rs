//! How Grid Engine jobs end at a site with limits of its own and ids that have wrapped.

use std::time::{Duration, Instant};

use serde_json::json;

use crate::support::*;

on_sge!([Crowded]:
    each_task_has_the_limit_that_it_reached, a_job_that_is_deleted_while_it_waits_is_not_its_numbers_old_job,
    a_task_that_asks_to_run_again_keeps_its_array_whole, several_ranges_keep_to_one_throttle,
    wait_gives_up_on_a_silent_master,
);

/// Each process stays under the default of 1G, and together they go past it.
const HOARD: &str = "for i in 1 2 3 4; do perl -e '$x = q(x) x 3e8; sleep 60' & done; wait";

fn each_task_has_the_limit_that_it_reached(c: &Real) {
    let _limit = c.change(
        "qconf -mattr queue h_rt 0:0:15 short.q",
        "qconf -mattr queue h_rt 0:10:0 short.q",
    );
    let script = format!("case $SGE_TASK_ID in 1) {HOARD};; 2) sleep 60;; 3) exit 3;; esac");
    let id = c.job(&script).queue("short.q").array("1-3").submit();
    c.jobs(format!("wait {id}")).exits(4);
    assert_eq!(
        c.jobs(format!("ls {id} --tasks --json"))
            .ok()
            .column("cause"),
        ["out_of_memory", "timeout", "exit_code"]
    );
    c.jobs(format!("why {id}"))
        .assert_stdout_has("it asked for 1G")
        .assert_stdout_has("its limit was 15s");
}

fn a_job_that_is_deleted_while_it_waits_is_not_its_numbers_old_job(c: &Real) {
    let is_after_a_completed_job = |id: &u64| matches!(id % 8, 0 | 6);
    let id = std::iter::repeat_with(|| c.sleeper().held().submit())
        .find(is_after_a_completed_job)
        .unwrap();
    c.cancel(id);
    c.jobs(format!("ls {id} --json"))
        .ok()
        .assert_fields(json!({"user": "amy", "state": "unknown"}));
    c.jobs(format!("wait {id}")).exits(4);
}

fn a_task_that_asks_to_run_again_keeps_its_array_whole(c: &Real) {
    let script =
        "if [ $SGE_TASK_ID = 2 ] && [ ! -e again ]; then sleep 3; touch again; exit 99; fi";
    let id = c.job(script).array("1-3").submit();
    c.jobs(format!("wait {id}")).ok();
    assert_eq!(
        c.jobs(format!("ls {id} --tasks --json"))
            .ok()
            .column("state"),
        ["completed"; 3]
    );
}

fn several_ranges_keep_to_one_throttle(c: &Real) {
    c.write(
        "a.sh",
        "#!/bin/sh\ntouch on.$SGE_TASK_ID; sleep 2; ls on.* | wc -l >>seen; rm on.$SGE_TASK_ID\n",
    );
    let run = c.jobs("submit --wait --array 1-3,6,9,12,20%2 a.sh").ok();
    run.assert_stderr_has("at most 2 run at a time");
    assert_eq!(c.read("seen").lines().max(), Some("2"));
}

fn wait_gives_up_on_a_silent_master(c: &Real) {
    let id = c.job("true").array("1-2").finish();
    let _stopped = c.stop(c.controller());
    let start = Instant::now();
    c.jobs(format!("wait {id} --timeout 2s --for 5s"))
        .exits(3)
        .assert_stdout_has("2 completed");
    assert!(start.elapsed() < Duration::from_secs(15));
}
