//! Actions, `submit` and `wait` while the scheduler restarts, freezes, or is slow to write its records.

use crate::support::*;

on_all!(needs: [Actions, Installed];
    an_action_that_times_out_is_unknown,
    an_action_whose_answer_is_lost_is_settled_by_a_second_look,
);
on_all!(needs: [Submission, Installed];
    a_submission_that_times_out_is_not_sent_again,
    a_submission_whose_answer_is_lost_is_pointed_to,
);
on_all!(needs: [Scripts, Actions, Installed]; wait_outlasts_a_restart_of_the_controller);
on_all!(needs: [Actions, Arrays, Installed];
    ten_thousand_tasks_are_held_changed_and_released_in_a_few_calls,
);
on_slurm!(
    wait_needs_no_database_for_a_job_that_it_sees_end,
    a_job_that_slurm_times_out_is_no_success,
    a_step_of_one_component_gets_time_to_end,
);
on_sge!(wait_and_retry_outlast_the_delay_of_accounting);

const UNTIL_GO: &str = "until [ -e go ]; do sleep 0.1; done";

/// Starts `jobs`, and waits until it has called `program` to change something and `body` has begun to run in its place.
fn wrapped(c: &Real, program: &str, body: &str, arguments: &str) -> Child {
    let _ = std::fs::remove_file(c.path("calls"));
    let real = format!("real() {{ {} \"$@\"; }}", c.path_of(program));
    let reading = r#"case " $* " in *" show "*) real "$@"; exit ;; esac"#;
    c.write(
        format!("bin/{program}"),
        format!("#!/bin/sh\n{real}\n{reading}\necho >>calls\n{body}\n"),
    );
    let path = format!(
        "{}:{}",
        c.path("bin").display(),
        c.sh("printf %s $PATH").stdout
    );
    let child = c
        .command(format!("jobs {arguments} --timeout 5s"))
        .env("PATH", path)
        .spawn();
    eventually("the native call", || c.path("calls").exists());
    child
}

/// Freezes the controller between the checks and the call that changes something.
fn frozen_at(c: &Real, program: &str, arguments: &str) -> Run {
    let _ = std::fs::remove_file(c.path("go"));
    let child = wrapped(c, program, &format!("{UNTIL_GO}; real \"$@\""), arguments);
    let _frozen = c.stop(c.controller());
    c.write("go", "");
    let run = child.wait();
    assert_eq!(c.read("calls"), "\n", "{run}");
    run
}

fn jobs_named(c: &Real, name: &str) -> Vec<u64> {
    let numbers = c.jobs(format!("ls -n {name} --json")).ok().column("job_id");
    numbers
        .iter()
        .map(|number| c.adopt(number.parse().unwrap()))
        .collect()
}

fn wait_outlasts_a_restart_of_the_controller(c: &Real) {
    let id = c
        .job(&format!("touch started; {UNTIL_GO}; touch ended"))
        .start();
    let held = c.job("true").held().submit();
    if c.scheduler() == Scheduler::Slurm {
        // Slurm refuses to release a job that is just being added to the database. Slurm 20.11 can
        // do so even after a restart, so the job must be in the database first.
        eventually("the held job's record", || {
            !c.sh(format!("sacct -nXj {held}")).stdout.is_empty()
        });
    }
    let mut wait = c
        .command(format!("jobs wait {id} {held} --json --timeout 3s"))
        .spawn();
    eventually("the first poll", || {
        wait.stderr().contains("is held") && c.path("started").exists()
    });
    let down = c.end(c.controller());
    c.write("go", "");
    eventually("the outage to show", || {
        wait.stderr().contains("still waiting") && c.path("ended").exists()
    });
    assert!(wait.is_running());
    drop(down);
    c.jobs(format!("release {held}")).ok();
    assert_eq!(wait.wait().ok().column("state"), ["completed"; 2]);
}

fn an_action_that_times_out_is_unknown(c: &Real) {
    for (action, program) in [
        ("kill", c.installed().cancel),
        ("update --time 5m", c.installed().update),
    ] {
        let id = c.sleeper().held().submit();
        let run = frozen_at(c, program, &format!("{action} {id} --json")).exits(3);
        assert_eq!(
            run.assert_stdout_has("may still happen").column("outcome"),
            ["unknown"]
        );
    }
}

fn an_action_whose_answer_is_lost_is_settled_by_a_second_look(c: &Real) {
    let id = c.sleeper().held().submit();
    let outcome = |program, body, action| {
        wrapped(c, program, body, &format!("{action} {id} --json"))
            .wait()
            .column("outcome")
    };
    let (cancel, lost) = (c.installed().cancel, "real \"$@\" >/dev/null; sleep 900");
    assert_eq!(outcome(cancel, "sleep 900", "kill"), ["unknown"]);
    assert_eq!(
        outcome(c.installed().update, lost, "update --time 5m"),
        ["done"]
    );
    assert_eq!(outcome(cancel, lost, "kill"), ["done"]);
}

fn a_submission_that_times_out_is_not_sent_again(c: &Real) {
    let name = unique("once");
    let run = frozen_at(
        c,
        c.installed().submit,
        &format!("submit --wrap true --hold -n {name}"),
    )
    .exits(3);
    run.assert_stdout_is("")
        .assert_stderr_has("unknown whether the job was submitted")
        .assert_stderr_has(&name);
    assert!(jobs_named(c, &name).len() <= 1);
}

fn a_submission_whose_answer_is_lost_is_pointed_to(c: &Real) {
    let (name, lost) = (unique("lost"), "real \"$@\" >/dev/null; sleep 900");
    let run = wrapped(
        c,
        c.installed().submit,
        lost,
        &format!("submit --wrap true --hold -n {name}"),
    )
    .wait();
    let [id] = jobs_named(c, &name)[..] else {
        panic!("expected one job\n{run}")
    };
    run.exits(3)
        .assert_stdout_is("")
        .assert_stderr_has(&format!("job {id} has its name"));
}

fn ten_thousand_tasks_are_held_changed_and_released_in_a_few_calls(c: &Real) {
    let begin = match c.scheduler() {
        Scheduler::Slurm => "--begin now+1day",
        Scheduler::Sge | Scheduler::Pbs => "-a 203701010000",
    };
    let id = c.sleeper().array("1-10000").native(begin).submit();
    let ids: String = (1..=10_000).map(|task| format!("{id}_{task}\n")).collect();
    for action in ["hold", "update --time 5m", "release"] {
        let run = c
            .command(format!("jobs {action} - -v --json"))
            .stdin(format!("9999999\n{ids}"))
            .run();
        let done = run
            .column("outcome")
            .iter()
            .filter(|outcome| *outcome == "done")
            .count();
        assert_eq!(
            (run.code, done),
            (1, 10_000),
            "{action}: {:.2000}",
            run.stdout
        );
        assert!(run.native_calls().len() <= 16, "{:.4000}", run.stderr);
    }
}

fn wait_needs_no_database_for_a_job_that_it_sees_end(c: &Real) {
    let id = c.job("exit 3").held().submit();
    let _down = c.end(Daemon::Slurmdbd);
    let wait = c
        .command(format!("jobs wait {id} --json --timeout 3s"))
        .spawn();
    eventually("the first poll", || wait.stderr().contains("is held"));
    c.run(format!("scontrol release {id}")).ok();
    assert_eq!(wait.wait().exits(4).column("exit_code"), ["3"]);
}

fn a_job_that_slurm_times_out_is_no_success(c: &Real) {
    let id = c.sleeper().start();
    // The least limit is a minute; an end time can be nearer.
    c.command(format!("scontrol update JobId={id} EndTime=now+2"))
        .user(User::Root)
        .run()
        .ok();
    assert_eq!(
        c.jobs(format!("wait {id} --json")).exits(4).column("state"),
        ["timeout"]
    );
}

/// Slurm cancels the step and also answers "Invalid job id", because the other component does not have the step.
fn a_step_of_one_component_gets_time_to_end(c: &Real) {
    let script =
        "srun --het-group=0 sh -c 'echo $PPID >new; mv new stepd; exec sleep 900'; sleep 900";
    let id = c.job(script).native("-n1 : -n1").start();
    eventually("the step", || c.path("stepd").exists());
    let stepd = c.read("stepd");
    let signal = |name| format!("sh -c 'kill -{name} {}'", stepd.trim());
    let frozen = c.change(signal("STOP"), signal("CONT"));
    let kill = c.command(format!("jobs kill {id}+0.0 -v")).spawn();
    eventually("a second poll", || {
        let trace = kill.stderr();
        let polls = trace.split_once("scancel").unwrap_or_default().1;
        polls.matches("--steps").count() > 1
    });
    drop(frozen);
    kill.wait().ok().assert_stdout_has("cancelled");
}

fn wait_and_retry_outlast_the_delay_of_accounting(c: &Real) {
    let _delayed = c.delay_accounting();
    let (good, bad) = (
        c.job("true").submit(),
        c.job("test $TASK != 2").array("1-3").submit(),
    );
    [good, bad].into_iter().for_each(|id| c.await_gone(id));
    let lines = [
        format!("wait {good}"),
        format!("wait {bad} --json"),
        format!("submit --wrap true --retry {bad} --dry-run"),
    ];
    let [good, bad, retry] = lines
        .map(|line| c.command(format!("jobs {line}")).spawn())
        .map(Child::wait);
    good.ok().assert_stdout_has("completed");
    assert_eq!(
        bad.exits(4).column("state"),
        ["completed", "failed", "completed"]
    );
    retry.ok().assert_stderr_has("1 task did not complete: 2");
}
