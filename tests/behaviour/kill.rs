//! `kill`: one true outcome for each id, and no harm to a job that was not named.

use crate::support::*;

on_all!(needs: [Scripts, Actions];
    kill_ends_running_and_waiting_jobs,
    each_id_gets_its_own_true_outcome,
    force_does_not_hang,
);
on_all!(needs: [Actions, Arrays];
    tasks_and_ranges_go_and_the_rest_of_the_array_stays,
    ids_that_overlap_are_each_reported_as_done,
    a_huge_range_of_tasks_costs_no_more_than_one_job,
);
on_all!(needs: [Actions, Installed];
    a_dry_run_does_nothing,
    ids_come_from_stdin_as_users_save_them,
    a_bad_line_on_stdin_stops_everything,
    the_users_scancel_defaults_change_nothing,
);
on_all!(needs: [Actions, Arrays, Installed];
    ten_thousand_ids_take_a_few_calls_and_pass_a_stale_one,
);
on_slurm!(
    a_step_that_scancel_does_not_take_stops_no_other_id,
    a_step_goes_and_its_job_stays,
    a_step_of_a_task_goes_and_no_other
);

fn kill_ends_running_and_waiting_jobs(c: &Real) {
    let (running, held) = (c.sleeper().start(), c.sleeper().held().submit());
    let run = c.jobs(format!("cancel {running},{held} --json")).ok();
    assert_eq!(run.column("outcome"), ["done", "done"]);
    assert_eq!(run.column("scheduler"), [c.name(); 2]);
    assert!(!c.is_queued(held));
    c.await_gone(running);
}

fn each_id_gets_its_own_true_outcome(c: &Real) {
    let ended = c.job("exit 3").finish();
    let (own, bobs) = (
        c.sleeper().held().submit(),
        c.sleeper().held().user(User::Bob).submit(),
    );
    let run = c
        .jobs(format!("kill 9999999 {bobs} {own} {ended} --json"))
        .exits(1);
    let (outcome, message) = c.answer_for_anothers_job();
    assert_eq!(
        run.column("outcome"),
        ["not_found", outcome, "done", "unchanged"]
    );
    let messages = [
        "no such job",
        message,
        "cancelled",
        "already ended (failed, exit code 3)",
    ];
    assert_eq!(run.column("message"), messages);
    assert!(c.is_queued(bobs) && !c.is_queued(own));
    c.jobs(format!("kill {ended}"))
        .ok()
        .assert_stdout_is(&format!("{ended}  {}\n", messages[3]));
}

fn tasks_left(c: &Real, id: u64) -> Vec<u64> {
    let tasks = c
        .jobs(format!("ls {id} -s held --tasks --json"))
        .ok()
        .column("task");
    tasks.iter().map(|task| task.parse().unwrap()).collect()
}

fn tasks_and_ranges_go_and_the_rest_of_the_array_stays(c: &Real) {
    let id = c.sleeper().array("1-16").held().submit();
    let run = c
        .jobs(format!(
            "kill {id}_2 {id}_4-5,7-11:2 {id}_[13-14%2] {id}_16-20 --json"
        ))
        .ok();
    let messages = [
        "cancelled",
        "cancelled 5 tasks",
        "cancelled 2 tasks",
        "cancelled; not active: 4 tasks",
    ];
    assert_eq!(run.column("message"), messages);
    assert_eq!(tasks_left(c, id), [1, 3, 6, 8, 10, 12, 15]);
    assert!(c.is_queued((id, 8)) && !c.is_queued((id, 9)));
    c.jobs(format!("kill {id}_999"))
        .exits(1)
        .assert_stdout_has("no such task");
    c.jobs(format!("kill {id}"))
        .ok()
        .assert_stdout_has("cancelled 7 tasks");
    assert!(!c.is_queued(id));
}

fn ids_that_overlap_are_each_reported_as_done(c: &Real) {
    let id = c.sleeper().array("1-9").held().submit();
    assert_eq!(
        c.jobs(format!("kill {id}_1-3 {id}_2 {id}_5 --json"))
            .ok()
            .column("outcome"),
        ["done"; 3]
    );
    assert_eq!(
        c.jobs(format!("kill {id} {id}_7 --json"))
            .ok()
            .column("outcome"),
        ["done"; 2]
    );
}

fn a_dry_run_does_nothing(c: &Real) {
    let name = unique("spared");
    let id = c.sleeper().name(&name).held().submit();
    for selection in [id.to_string(), format!("-n {name}")] {
        let run = c.jobs(format!("kill {selection} --dry-run --json")).ok();
        assert_eq!(
            run.assert_stderr_has(&format!("would run: {}", c.installed().cancel))
                .column("outcome"),
            ["planned"]
        );
    }
    assert!(c.is_queued(id));
}

fn ids_come_from_stdin_as_users_save_them(c: &Real) {
    let [first, second, third] = [(); 3].map(|()| c.sleeper().held().submit());
    c.command("jobs kill - --json")
        .stdin("")
        .run()
        .ok()
        .assert_stdout_is("[]\n");
    let run = c
        .command("jobs kill - --json")
        .stdin(format!("\u{feff}{first}\r\n\r\n  {second} \r\n{first}"))
        .run()
        .ok();
    assert_eq!(run.column("id"), [first.to_string(), second.to_string()]);
    assert!(!c.is_queued(first) && !c.is_queued(second) && c.is_queued(third));
    c.sh(format!(
        "env jobs ls {third} -s held --ids | env jobs kill -"
    ))
    .ok();
    assert!(!c.is_queued(third));
}

fn a_bad_line_on_stdin_stops_everything(c: &Real) {
    let id = c.sleeper().held().submit();
    c.command("jobs kill -")
        .stdin(format!("{id}\nJOBID\n"))
        .run()
        .exits(2)
        .assert_stderr_has("'JOBID' is not a job id");
    assert!(c.is_queued(id));
}

fn force_does_not_hang(c: &Real) {
    let (running, held) = (c.sleeper().start(), c.sleeper().held().submit());
    // With so long a time-out, a native command that lingered would outlast the test.
    let run = c
        .jobs(format!(
            "kill --force {running} {held} --json --timeout 10m"
        ))
        .ok();
    assert_eq!(run.column("outcome"), ["done", "done"]);
    c.await_gone(running);
}

fn the_users_scancel_defaults_change_nothing(c: &Real) {
    let id = c.sleeper().held().submit();
    let call = c
        .command(format!("jobs kill {id}"))
        .env("SCANCEL_STATE", "RUNNING")
        .env("SCANCEL_INTERACTIVE", "1");
    call.env("SQUEUE_USERS", "bob").run().ok();
    assert!(!c.is_queued(id));
}

fn ten_thousand_ids_take_a_few_calls_and_pass_a_stale_one(c: &Real) {
    let id = c.sleeper().array("1-10001").held().submit();
    let ids: String = (1..=10_000).map(|task| format!("{id}_{task}\n")).collect();
    let run = c
        .command("jobs kill - -v --json")
        .stdin(format!("9999999\n{ids}"))
        .run()
        .exits(1);
    assert_eq!(
        run.column("outcome")
            .iter()
            .filter(|outcome| *outcome == "done")
            .count(),
        10_000
    );
    assert!(run.native_calls().len() <= 10, "{}", run.stderr);
    assert_eq!(tasks_left(c, id), [10_001]);
}

fn a_huge_range_of_tasks_costs_no_more_than_one_job(c: &Real) {
    // PBS's server answers nobody while it deletes tasks, at about 8,000 a second.
    let count = if c.is(Scheduler::Pbs) { 5_000 } else { 75_000 };
    let id = c.sleeper().array(&format!("1-{count}")).held().submit();
    let listing = c.jobs(format!("ls {id} --json")).ok();
    assert_eq!(listing.record()["task_count"], count);
    c.jobs(format!("kill {id}_2-4000000000"))
        .ok()
        .assert_stdout_has(&format!("cancelled {} tasks", count - 1));
    assert_eq!(tasks_left(c, id), [1]);
}

fn await_steps(c: &Real, id: u64, steps: &[String]) {
    eventually(&format!("the steps {steps:?}"), || {
        let run = match c.has_step_manager() {
            true => c.sh(format!(
                "scontrol -o show step {id} | sed 's/StepId=//; s/ .*//'"
            )),
            false => c.run(format!("squeue -h -s -j {id} -o %i")).ok(),
        };
        let mut running = run.lines();
        running.retain(|step| !step.ends_with("batch") && !step.ends_with("extern"));
        running.sort_unstable();
        running == steps
    });
}

fn a_step_goes_and_its_job_stays(c: &Real) {
    let id = c.job("srun sleep 900; srun sleep 900").start();
    await_steps(c, id, &[format!("{id}.0")]);
    c.jobs(format!("kill {id}.7"))
        .exits(1)
        .assert_stdout_has("no such step");
    c.jobs(format!("hold {id}.0"))
        .exits(1)
        .assert_stdout_has("only be cancelled or signalled");
    c.jobs(format!("kill {id}.0"))
        .ok()
        .assert_stdout_is(&format!("{id}.0  cancelled\n"));
    await_steps(c, id, &[format!("{id}.1")]);
}

fn a_step_of_a_task_goes_and_no_other(c: &Real) {
    let id = c.job("srun sleep 900; sleep 900").array("1-2").submit();
    await_steps(c, id, &[format!("{id}_1.0"), format!("{id}_2.0")]);
    c.jobs(format!("kill {id}_2.0")).ok();
    await_steps(c, id, &[format!("{id}_1.0")]);
    assert_eq!(c.state((id, 2)), Some(State::Running));
}

fn a_step_that_scancel_does_not_take_stops_no_other_id(c: &Real) {
    let (id, other) = (c.job("srun sleep 900").start(), c.sleeper().held().submit());
    await_steps(c, id, &[format!("{id}.0")]);
    c.jobs(format!("kill {id}.0 --signal TERM --batch"))
        .exits(1)
        .assert_stdout_has("leave out --batch");
    let outcomes = c
        .jobs(format!("kill {other} {id}.batch --json"))
        .exits(1)
        .column("outcome");
    // Old versions do not list the batch step.
    assert!(
        outcomes == ["done", "refused"]
            || (c.is_oldest_slurm() && outcomes == ["done", "not_found"]),
        "{outcomes:?}"
    );
    assert_eq!(c.state(id), Some(State::Running));
}
