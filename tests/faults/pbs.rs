//! PBS without history, as it is by default: what has ended is forgotten, and nothing about it is guessed.

use serde_json::json;

use crate::support::*;

on_pbs!(
    without_history_active_jobs_are_listed_and_ended_ones_are_not_guessed,
    without_history_wait_claims_no_success,
    without_history_the_ended_tasks_of_an_array_are_unknown,
);

const WAY_OUT: &str = "job_history_enable=True";

fn without_history_active_jobs_are_listed_and_ended_ones_are_not_guessed(c: &Real) {
    let _off = c.switch_history_off();
    let (held, ended) = (c.sleeper().held().submit(), c.job("exit 3").submit());
    c.await_gone(ended);
    c.jobs("ls -a --json")
        .ok()
        .assert_fields(json!({"job_id": held}))
        .assert_stderr_has(WAY_OUT);
    c.jobs(format!("show {held}")).ok().assert_stderr_is("");
    for command in ["ls", "show", "why", "usage", "logs", "wait", "retry"] {
        c.jobs(format!("{command} {ended}"))
            .exits(1)
            .assert_stdout_is("")
            .assert_stderr_has(WAY_OUT);
    }
    c.jobs("summary --since 1d")
        .exits(1)
        .assert_stderr_has("without PBS's history");
    c.jobs("doctor").ok().assert_stdout_has(WAY_OUT);
    c.jobs(format!("kill {held}"))
        .ok()
        .assert_stdout_has("cancelled");
}

fn without_history_wait_claims_no_success(c: &Real) {
    let _off = c.switch_history_off();
    let older = c.sleeper().held().submit();
    let run = c
        .jobs("submit --wrap 'echo hello; sleep 2; exit 3' --wait --json")
        .exits(4);
    run.assert_fields(json!({"state": "unknown", "exit_code": null}))
        .assert_stderr_has(WAY_OUT);
    let id = &run.column("id")[0];
    c.jobs(format!("logs {id}"))
        .exits(1)
        .assert_stderr_has(&format!("ends in .o{id}"));
    assert_eq!(c.read(format!("wrap.o{id}")), "hello\n");
    c.jobs("kill last")
        .exits(1)
        .assert_stderr_has(&format!("your last job, {id}, has left the queue"));
    assert!(c.is_queued(older));
}

fn without_history_the_ended_tasks_of_an_array_are_unknown(c: &Real) {
    let _off = c.switch_history_off();
    let id = c
        .job("[ $TASK = 2 ] || exit 3; sleep 900")
        .array("1-3")
        .throttle(1)
        .submit();
    c.await_state((id, 2), State::Running);
    assert_eq!(
        c.jobs(format!("ls {id} --json")).ok().column("state"),
        ["unknown", "running", "pending"]
    );
    c.jobs(format!("submit --wrap true --after-success {id}"))
        .exits(1)
        .assert_stderr_has("--after-any");
}
