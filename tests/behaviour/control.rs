//! `hold`, `release`, `suspend`, `resume` and `requeue`.

use crate::support::*;

on_all!(needs: [Actions]; a_waiting_job_is_held_and_released, a_waiting_job_cannot_be_suspended);
on_all!(needs: [Scripts, Actions];
    holding_a_running_job_is_refused_with_the_way_out,
    another_users_job_is_refused_and_the_rest_are_handled,
);
on_all!(needs: [Scripts, Requeue]; requeue_runs_a_job_again);
on_all!(needs: [Arrays, TaskHolds]; some_tasks_are_held_and_released);
on_all!(needs: [Actions, Installed];
    a_dependency_is_told_from_a_hold_and_outlasts_a_release,
    an_admins_hold_remains,
);
on_all!(needs: [Scripts, Actions, Arrays];
    of_an_array_only_the_waiting_tasks_are_held,
);
on_all!(needs: [Scripts, Arrays, Requeue]; requeue_takes_one_task_alone);
on_all!(needs: [Scripts, Actions, Arrays, Installed];
    an_admin_suspends_and_resumes_a_job_and_a_task,
);
on_slurm!(
    the_last_task_of_a_range_with_a_step_is_not_lost,
    a_user_who_may_not_suspend_is_given_a_way_that_works,
    requeue_asks_before_it_overwrites_a_log,
    requeue_asks_before_it_reruns_what_succeeded,
    requeue_leaves_the_ended_tasks_of_an_active_array_alone,
);
on_sge!(
    a_user_suspends_and_resumes_their_own_job,
    requeue_clears_an_error,
    an_ended_job_cannot_be_requeued,
    a_gap_in_a_throttled_array_is_warned_of,
);

/// A job that stays pending with no hold on it.
pub fn postponed(c: &Real) -> Job<'_> {
    c.sleeper().deferred()
}

#[track_caller]
fn outcome(run: Run) -> String {
    run.record()["outcome"].as_str().unwrap().into()
}

fn act(c: &Real, line: String) -> Run {
    c.jobs(line + " --json")
}

fn as_root(c: &Real, line: String) -> Run {
    c.command(line).user(User::Root).run().ok()
}

fn a_waiting_job_is_held_and_released(c: &Real) {
    let id = postponed(c).submit();
    for (action, state) in [("hold", State::Held), ("release", State::Pending)] {
        assert_eq!(outcome(act(c, format!("{action} {id}")).ok()), "done");
        assert_eq!(c.state(id), Some(state));
        assert_eq!(outcome(act(c, format!("{action} {id}")).ok()), "unchanged");
    }
}

fn holding_a_running_job_is_refused_with_the_way_out(c: &Real) {
    let id = c.sleeper().start();
    c.jobs(format!("hold {id}"))
        .exits(1)
        .assert_stdout_has("would stop nothing")
        .assert_stdout_has("jobs kill");
    c.jobs(format!("ls {id}")).ok().assert_stdout_lacks("hold");
}

fn of_an_array_only_the_waiting_tasks_are_held(c: &Real) {
    let id = c.sleeper().array("1-4").throttle(1).start();
    c.jobs(format!("hold {id}"))
        .ok()
        .assert_stdout_has("held 3 tasks; left alone: 1 running");
    assert_eq!(
        [c.state((id, 1)), c.state((id, 4))],
        [Some(State::Running), Some(State::Held)]
    );
    c.jobs(format!("ls {id}_1"))
        .ok()
        .assert_stdout_lacks("hold");
    c.jobs(format!("release {id}"))
        .ok()
        .assert_stdout_has("released 3 tasks");
    assert_eq!(c.state((id, 4)), Some(State::Pending));
}

fn some_tasks_are_held_and_released(c: &Real) {
    let id = postponed(c).array("1-9").submit();
    let held = || {
        c.jobs(format!("ls {id} -s held --tasks --json"))
            .ok()
            .column("task")
    };
    c.jobs(format!("hold {id}_2-8:2 {id}_9")).ok();
    assert_eq!(held(), ["2", "4", "6", "8", "9"]);
    c.jobs(format!("release {id}_1-6"))
        .ok()
        .assert_stdout_has("released 3 tasks");
    assert_eq!(held(), ["8", "9"]);
    c.jobs(format!("ls {id}"))
        .ok()
        .assert_stdout_has("7 pending, 2 held");
}

/// `squeue --array` leaves that task out. The range is long, because a short one is not affected.
fn the_last_task_of_a_range_with_a_step_is_not_lost(c: &Real) {
    let id = postponed(c).array("0-99:3").submit();
    c.jobs(format!("hold {id}_0")).ok();
    let listed = c.jobs(format!("ls {id} --json")).ok();
    assert_eq!(
        listed.column("id"),
        [format!("{id}_0"), format!("{id}_3-99:3")]
    );
    assert_eq!(listed.column("state"), ["held", "pending"]);
    c.jobs(format!("update {id}_99 --time 3m"))
        .ok()
        .assert_stdout_has("-> 3m");
    c.sh(format!("scontrol show job {id}_99"))
        .assert_stdout_has("TimeLimit=00:03:00");
}

fn a_dependency_is_told_from_a_hold_and_outlasts_a_release(c: &Real) {
    let first = c.sleeper().held().submit();
    let id = c.sleeper().after(first).submit();
    let state = || c.jobs(format!("ls {id} --json")).ok().column("state");
    assert_eq!(state(), ["pending"]);
    c.jobs(format!("hold {id}")).ok();
    assert_eq!(state(), ["held"]);
    let remains = format!("but still waiting for job {first}");
    c.jobs(format!("release {id}"))
        .ok()
        .assert_stdout_has("released")
        .assert_stdout_has(&remains);
    c.jobs(format!("release {id}"))
        .ok()
        .assert_stdout_has("not held")
        .assert_stdout_has(&remains);
}

fn an_admins_hold_remains(c: &Real) {
    let id = postponed(c).submit();
    let hold = match c.scheduler() {
        Scheduler::Slurm => "scontrol hold",
        Scheduler::Sge | Scheduler::Pbs => "qhold -h o",
    };
    as_root(c, format!("{hold} {id}"));
    c.jobs(format!("release {id}"))
        .exits(1)
        .assert_stdout_has("only an admin may release it");
    assert_eq!(c.state(id), Some(State::Held));
    as_root(c, format!("jobs release {id}"));
    assert_eq!(c.state(id), Some(State::Pending));
}

fn another_users_job_is_refused_and_the_rest_are_handled(c: &Real) {
    let (bobs, own) = (postponed(c).user(User::Bob).submit(), postponed(c).submit());
    let run = act(c, format!("hold {bobs} 9999999 {own}")).exits(1);
    let (_, refusal) = c.answer_for_anothers_job();
    assert_eq!(run.column("message"), [refusal, "no such job", "held"]);
    assert_eq!(
        [c.state(bobs), c.state(own)],
        [Some(State::Pending), Some(State::Held)]
    );
    let running = c.sleeper().user(User::Bob).start();
    for action in ["suspend", "requeue --yes"] {
        c.jobs(format!("{action} {running}"))
            .exits(1)
            .assert_stdout_has(refusal);
    }
}

fn an_admin_suspends_and_resumes_a_job_and_a_task(c: &Real) {
    let (id, array) = (c.sleeper().start(), c.sleeper().array("1-2").submit());
    [1, 2]
        .into_iter()
        .for_each(|task| c.await_state((array, task), State::Running));
    let states = || [c.state(id), c.state((array, 1)), c.state((array, 2))].map(Option::unwrap);
    as_root(c, format!("jobs suspend {id} {array}_2"));
    assert_eq!(
        states(),
        [State::Suspended, State::Running, State::Suspended]
    );
    as_root(c, format!("jobs resume {id} {array}"));
    assert_eq!(states(), [State::Running; 3]);
}

fn a_waiting_job_cannot_be_suspended(c: &Real) {
    let id = postponed(c).submit();
    c.jobs(format!("suspend {id}"))
        .exits(1)
        .assert_stdout_has(&format!("jobs hold {id}"));
    for action in ["resume", "requeue"] {
        assert_eq!(outcome(act(c, format!("{action} {id}")).ok()), "unchanged");
    }
}

const COUNTED: &str = "echo run >>runs$TASK; sleep 900";

fn await_runs(c: &Real, file: &str, count: usize) {
    eventually(&format!("{count} lines in {file}"), || {
        c.read(file).lines().count() == count
    });
}

fn requeue_runs_a_job_again(c: &Real) {
    let id = c.job(COUNTED).submit();
    await_runs(c, "runs", 1);
    c.await_state(id, State::Running);
    c.jobs(format!("requeue {id} --yes"))
        .ok()
        .assert_stdout_is(&format!("{id}  requeued\n"));
    await_runs(c, "runs", 2);
}

fn requeue_takes_one_task_alone(c: &Real) {
    let id = c.job(COUNTED).array("1-2").submit();
    await_runs(c, "runs1", 1);
    await_runs(c, "runs2", 1);
    c.await_state((id, 2), State::Running);
    c.jobs(format!("requeue {id}_2 --yes")).ok();
    await_runs(c, "runs2", 2);
    assert_eq!(c.read("runs1"), "run\n");
}

fn a_user_who_may_not_suspend_is_given_a_way_that_works(c: &Real) {
    let id = c.job(COUNTED).start();
    await_runs(c, "runs", 1);
    let refusal = c.jobs(format!("suspend {id}")).exits(1);
    c.run(
        refusal
            .assert_stdout_has("only an admin")
            .stdout
            .split('\'')
            .nth(1)
            .unwrap(),
    )
    .ok();
    c.await_state(id, State::Suspended);
    c.jobs(format!("resume {id}")).ok();
    assert_eq!(c.state(id), Some(State::Running));
    as_root(c, format!("scontrol suspend {id}"));
    c.jobs(format!("resume {id}"))
        .exits(1)
        .assert_stdout_has("only an admin");
}

fn requeue_asks_before_it_overwrites_a_log(c: &Real) {
    let id = c.sleeper().start();
    c.jobs(format!("requeue {id}"))
        .exits(2)
        .assert_stderr_has("overwrites its log")
        .assert_stderr_has("--yes");
    for (answer, code) in [("n", 1), ("y", 0)] {
        assert_eq!(c.state(id), Some(State::Running));
        let terminal = c
            .command(format!("env jobs requeue {id}"))
            .terminal(120, 20);
        terminal.await_text("[y/N]");
        assert_eq!(terminal.enter(answer).wait(), code, "{}", terminal.screen());
    }
}

fn requeue_asks_before_it_reruns_what_succeeded(c: &Real) {
    let id = c
        .job("echo run >>runs$TASK; test $TASK = 1")
        .array("1-2")
        .submit();
    c.await_gone(id);
    c.jobs(format!("requeue {id}"))
        .exits(2)
        .assert_stderr_has("already succeeded (1 job)");
    c.jobs(format!("requeue {id}_2 --yes"))
        .ok()
        .assert_stderr_lacks("succeeded");
    await_runs(c, "runs2", 2);
    assert_eq!(c.read("runs1"), "run\n");
}

fn requeue_leaves_the_ended_tasks_of_an_active_array_alone(c: &Real) {
    let id = c.job("test $TASK = 1 || sleep 900").array("1-2").submit();
    c.await_gone((id, 1));
    c.await_state((id, 2), State::Running);
    c.jobs(format!("requeue {id} --yes")).ok();
    assert!(!c.is_queued((id, 1)));
}

fn a_user_suspends_and_resumes_their_own_job(c: &Real) {
    let id = c.sleeper().start();
    for (action, state) in [("suspend", State::Suspended), ("resume", State::Running)] {
        assert_eq!(outcome(act(c, format!("{action} {id}")).ok()), "done");
        assert_eq!(c.state(id), Some(state));
        assert_eq!(outcome(act(c, format!("{action} {id}")).ok()), "unchanged");
    }
}

fn requeue_clears_an_error(c: &Real) {
    let id = c.job("echo fine").output("logs/out").submit();
    c.await_state(id, State::Error);
    c.jobs(format!("release {id}"))
        .ok()
        .assert_stdout_has(&format!("jobs requeue {id}"));
    c.run("mkdir logs").ok();
    assert_eq!(outcome(act(c, format!("requeue {id}")).ok()), "done");
    eventually("the job's output", || c.read("logs/out") == "fine\n");
}

fn an_ended_job_cannot_be_requeued(c: &Real) {
    let id = c.job("true").finish();
    c.jobs(format!("requeue {id}"))
        .exits(1)
        .assert_stdout_has("jobs submit");
}

fn a_gap_in_a_throttled_array_is_warned_of(c: &Real) {
    let id = postponed(c).array("1-20").throttle(2).submit();
    let warning = "ignore its limit of 2 at a time";
    c.jobs(format!("kill {id}_19-20")).ok().assert_stderr_is("");
    let terminal = c.command(format!("env jobs hold {id}_8")).terminal(200, 20);
    assert!(terminal.await_text("[y/N]").contains(warning));
    assert_eq!(terminal.enter("n").wait(), 1);
    assert_eq!(c.state((id, 8)), Some(State::Pending));
    c.jobs(format!("kill {id}_8-10"))
        .ok()
        .assert_stderr_has(warning);
}
