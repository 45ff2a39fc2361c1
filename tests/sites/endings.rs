//! Tasks that end in different ways, or by themselves as they are cancelled, are reported as they ended.

use crate::support::*;

on_all!(needs: [Scripts, Sites], sites: Plain;
    a_wait_by_name_warns_of_a_job_that_has_just_failed,
);
on_all!(needs: [Scripts, Arrays, Sites], sites: Plain;
    an_array_is_reported_by_cause_and_by_error,
);
on_all!(needs: [Scripts, Actions, Arrays, Sites], sites: Plain | Private;
    tasks_that_end_just_before_a_kill_are_not_called_cancelled,
);

fn an_array_is_reported_by_cause_and_by_error(c: &Real) {
    let script = r#"case $TASK in
        1 | 2) echo "sample $TASK is missing" >&2; exit 1 ;;
        3) echo "bad header" >&2; exit 1 ;;
        4) echo MemoryError >&2; exit 1 ;;
        5) exit 7 ;;
    esac"#;
    let id = c.job(script).array("1-6").submit();
    let counts = "4 tasks: exit code 1; 1 task: exit code 7";
    c.jobs(format!("wait {id}"))
        .exits(4)
        .assert_stdout_has(counts)
        .assert_stderr_has(counts);
    let run = c.jobs(format!("why {id} --json")).ok();
    assert_eq!(
        run.column("id"),
        ["1-2", "3", "4", "5"].map(|tasks| format!("{id}_{tasks}")),
        "{run}"
    );
    assert_eq!(
        run.column("cause"),
        ["exit_code", "exit_code", "out_of_memory", "exit_code"]
    );
}

fn a_wait_by_name_warns_of_a_job_that_has_just_failed(c: &Real) {
    let name = unique("call");
    let id = c.job("exit 3").name(&name).finish();
    c.jobs(format!("wait -n {name}"))
        .ok()
        .assert_stderr_has(&format!("(1 failed): {id}"))
        .assert_stderr_has("-a");
    c.jobs(format!("wait -n {name} -a")).exits(4);
    let active = c.sleeper().held().submit();
    c.jobs("wait --for 1s")
        .exits(124)
        .assert_stderr_has(&format!("waits for all your active jobs: {active}"));
}

fn tasks_that_end_just_before_a_kill_are_not_called_cancelled(c: &Real) {
    let id = c
        .job("touch up$TASK; until [ -e go ] && [ $TASK != 3 ]; do sleep 0.05; done; touch done$TASK")
        .array("1-3")
        .submit();
    eventually("all tasks", || {
        (1..=3).all(|task| {
            c.path(format!("up{task}")).exists() && c.state((id, task)) == Some(State::Running)
        })
    });
    // This wrapper lets two tasks end after they have been listed, and before the cancel arrives.
    let command = c.installed().cancel;
    let race = "touch go; until [ -e done1 ] && [ -e done2 ]; do sleep 0.05; done; sleep 0.5";
    c.write(
        format!("bin/{command}"),
        format!("#!/bin/sh\n{race}\nexec /usr/bin/{command} \"$@\"\n"),
    );
    let run = c.sh(format!("PATH=$PWD/bin:$PATH env jobs kill {id}")).ok();
    c.await_accounted((id, 1));
    c.await_accounted((id, 2));
    let completed = c
        .jobs(format!("ls {id} -s completed --json"))
        .ok()
        .column("task")
        .len();
    if completed > 0 {
        run.assert_stdout_has(&format!("ended just before: {completed} completed"));
    }
    run.assert_stdout_has(&format!("cancelled {} task", 3 - completed));
}
