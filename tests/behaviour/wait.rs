//! `jobs wait`: it exits 0 only if everything completed, and never blocks on a job that cannot start.

use crate::support::*;

on_all!(needs: [Scripts];
    wait_succeeds_for_jobs_that_complete_now_or_did_before,
    an_unknown_id_does_not_cut_the_wait_short,
);
on_all!(needs: [Actions]; a_job_cancelled_before_its_start_is_no_success);
on_all!(needs: [Scripts, Arrays]; wait_names_the_tasks_that_failed);
on_all!(needs: [Scripts, Installed];
    a_job_that_is_cancelled_or_cannot_open_its_log_is_no_success,
    a_job_behind_one_that_can_never_start_is_given_up_on,
);
on_all!(needs: [Scripts, Actions];
    a_held_job_is_waited_for_until_the_time_runs_out,
    wait_takes_a_selection_and_keeps_to_what_matched,
);
on_all!(needs: [Scripts, Arrays, Installed];
    a_job_does_not_wait_for_itself,
    a_task_waits_for_its_siblings_if_it_does_not_match_itself,
    a_terminal_shows_progress_by_task,
);
on_all!(needs: [Scripts, Installed, Requeue]; wait_outlasts_a_requeue);
on_all!(needs: [Scripts, Actions, Arrays, Installed];
    a_task_cancelled_before_the_wait_began_is_told_from_one_that_never_was,
);
// Slurm's shortest time limit is a minute.
on_all!(needs: [Installed], unless: |c| c.is(crate::support::Scheduler::Slurm); a_job_that_times_out_is_no_success);

/// Runs until the file `go` appears.
const UNTIL_GO: &str = "until [ -e go ]; do sleep 0.1; done";

fn wait_succeeds_for_jobs_that_complete_now_or_did_before(c: &Real) {
    let (before, now) = (
        c.job("true").finish(),
        c.job("sleep 1; touch done").submit(),
    );
    let run = c.jobs(format!("wait {before} {now} --json")).ok();
    assert_eq!(
        run.assert_stderr_is("").column("state"),
        ["completed", "completed"]
    );
    assert!(c.path("done").exists());
}

fn wait_names_the_tasks_that_failed(c: &Real) {
    let id = c
        .job("[ $TASK = 3 ] || exit $((TASK + 6))")
        .array("1-3")
        .submit();
    let run = c.jobs(format!("wait {id} --json")).exits(4);
    assert_eq!(
        run.assert_stderr_has(&format!("{id}_1-2 did not complete"))
            .column("exit_code"),
        ["7", "8", "0"]
    );
    c.jobs(format!("wait {id}_3")).ok();
    assert_eq!(
        c.jobs(format!("wait {id}_2-3 {id}_2 --json"))
            .exits(4)
            .column("task"),
        ["2", "3"]
    );
}

fn a_job_cancelled_before_its_start_is_no_success(c: &Real) {
    let id = c.sleeper().held().submit();
    let wait = c.command(format!("jobs wait {id}")).spawn();
    eventually("the note on the hold", || wait.stderr().contains("is held"));
    c.cancel(id);
    wait.wait().exits(4).assert_stderr_has("did not complete");
    c.jobs(format!("wait {id}")).exits(4);
}

fn a_task_cancelled_before_the_wait_began_is_told_from_one_that_never_was(c: &Real) {
    let id = c.job("true").array("1-3").held().submit();
    c.jobs(format!("kill {id}_2")).ok();
    c.jobs(format!("release {id}")).ok();
    c.jobs(format!("wait {id}_1 {id}_3")).ok();
    let [cancelled, never] = [2, 9].map(|task| c.command(format!("jobs wait {id}_{task}")).spawn());
    never.wait().exits(1).assert_stderr_has("no such task");
    // Only the command line says which tasks there were, and old versions of Slurm keep none.
    let is_known =
        !c.is(Scheduler::Slurm) || c.run("sacct --helpformat").stdout.contains("SubmitLine");
    cancelled
        .wait()
        .exits(if is_known { 4 } else { 1 })
        .assert_stderr_has(&format!("{id}_2"));
}

fn a_job_that_is_cancelled_or_cannot_open_its_log_is_no_success(c: &Real) {
    let (cancelled, unlogged) = (
        c.sleeper().start(),
        c.job("true").output("/no/such/out").submit(),
    );
    let waits = [cancelled, unlogged].map(|id| c.command(format!("jobs wait {id} --json")).spawn());
    c.cancel(cancelled);
    let states = waits.map(|wait| wait.wait().exits(4).column("state").concat());
    let unlogged_state = match c.scheduler() {
        Scheduler::Slurm => "failed",
        Scheduler::Sge => "error",
        Scheduler::Pbs => "error",
    };
    assert_eq!(states, ["cancelled", unlogged_state]);
}

fn a_held_job_is_waited_for_until_the_time_runs_out(c: &Real) {
    let (held, failed) = (c.sleeper().held().submit(), c.job("exit 1").finish());
    let run = c
        .jobs(format!("wait {held} {failed} --for 1s --json"))
        .exits(124);
    assert_eq!(
        run.assert_stderr_has(&format!("jobs release {held}"))
            .column("state"),
        ["held", "failed"]
    );
}

fn wait_takes_a_selection_and_keeps_to_what_matched(c: &Real) {
    let name = unique("set");
    let ids = [0, 1].map(|_| c.job(UNTIL_GO).name(&name).held().submit().to_string());
    let wait = c
        .command(format!("jobs wait -n {name} -s held --json"))
        .spawn();
    eventually("the note on the hold", || wait.stderr().contains("is held"));
    c.sleeper().name(&name).held().submit();
    c.write("go", "");
    c.jobs(format!("release {}", ids.join(" "))).ok();
    assert_eq!(wait.wait().ok().column("id"), ids);
}

fn a_job_does_not_wait_for_itself(c: &Real) {
    let name = unique("driver");
    let script = format!(
        "{} wait -n {name} --for 20s 2>said",
        c.sh("which jobs").ok().stdout.trim()
    );
    // A job that a task submitted inherits the number of that task's array.
    let inheriting = format!("SLURM_ARRAY_JOB_ID=9999999 {script}");
    for job in [
        c.job(&script),
        c.job(&script).array("1-2").throttle(1),
        c.job(&inheriting),
    ] {
        let id = job.name(&name).native(c.installed().export_all).finish();
        c.jobs(format!("wait {id}")).ok();
        c.sh("cat said && rm said")
            .assert_stdout_has(&format!("job {id} is left out"));
    }
}

fn a_task_waits_for_its_siblings_if_it_does_not_match_itself(c: &Real) {
    let (name, jobs) = (unique("sibling"), c.sh("which jobs").ok().stdout);
    let script = format!(
        "[ $TASK = 2 ] || {{ {} wait -n {name} -s pending --for 1s; echo $? >code; }}",
        jobs.trim()
    );
    c.job(&script)
        .array("1-2")
        .throttle(1)
        .name(&name)
        .native(c.installed().export_all)
        .finish();
    assert_eq!(c.read("code"), "124\n");
}

fn wait_outlasts_a_requeue(c: &Real) {
    let id = c
        .job("if [ -e ran ]; then touch again; else touch ran; sleep 900; fi")
        .start();
    eventually("the first run", || c.path("ran").exists());
    let wait = c.command(format!("env jobs wait {id}")).terminal(80, 24);
    // The progress bar shows that `wait` has seen the first run.
    wait.await_text("1 running");
    c.jobs(format!("requeue {id} --yes")).ok();
    assert_eq!(wait.wait(), 0);
    assert!(c.path("again").exists());
}

fn an_unknown_id_does_not_cut_the_wait_short(c: &Real) {
    let id = c.job("sleep 1").submit();
    let run = c.jobs(format!("wait 9999999 {id} --json")).exits(1);
    assert_eq!(
        run.assert_stderr_has("9999999: no such job").record()["state"],
        "completed"
    );
}

fn a_job_behind_one_that_can_never_start_is_given_up_on(c: &Real) {
    let stuck = match c.scheduler() {
        Scheduler::Slurm => c.sleeper().after(c.job("exit 1").submit()).submit(),
        Scheduler::Sge | Scheduler::Pbs => c.sleeper().output("/no/such/out").submit(),
    };
    let behind = c.sleeper().after(stuck).submit();
    let waits = [stuck, behind].map(|id| (id, c.command(format!("jobs wait {id}")).spawn()));
    for (id, wait) in waits {
        wait.wait()
            .exits(4)
            .assert_stderr_has(&format!("{id} cannot start"));
    }
}

fn a_job_that_times_out_is_no_success(c: &Real) {
    let id = c.sleeper().time_limit(1).submit();
    assert_eq!(
        c.jobs(format!("wait {id} --json")).exits(4).record()["state"],
        "timeout"
    );
}

fn a_terminal_shows_progress_by_task(c: &Real) {
    let id = c
        .job(&format!("[ $TASK != 3 ] || {UNTIL_GO}"))
        .array("1-3")
        .submit();
    let terminal = c.command(format!("env jobs wait {id}")).terminal(80, 24);
    terminal.await_text("2/3 ended");
    c.write("go", "");
    assert_eq!(terminal.wait(), 0);
}
