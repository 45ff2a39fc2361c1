//! Ended jobs in `ls`: windows, merging with the live ones, and jobs that accounting handles badly.

use crate::support::*;

on_all!(needs: [];
    a_window_may_reach_back_before_any_job,
    a_job_cancelled_while_held_is_not_lost,
    a_job_is_found_right_after_it_was_submitted,
    an_unknown_id_is_reported_and_the_others_are_listed,
);
on_all!(needs: [Scripts];
    ended_and_active_jobs_are_listed_together_once,
    windows_select_by_when_a_job_ended,
    a_high_exit_code_is_whole,
);
on_all!(needs: [Scripts, Installed]; a_requeued_job_is_listed_once_as_its_latest_run);
on_all!(needs: [Scripts, Arrays, Installed];
    tasks_cancelled_while_waiting_never_count_as_completed,
);
on_sge!(
    a_job_in_error_has_not_ended_though_it_has_a_record,
    showing_an_ended_job_lists_no_other_jobs
);

fn a_window_may_reach_back_before_any_job(c: &Real) {
    c.jobs("ls --since 1970-01-01").ok();
    c.jobs("ls --until 1960-01-01 --json")
        .ok()
        .assert_stdout_is("[]\n");
}

fn states(c: &Real, selection: impl std::fmt::Display) -> Vec<String> {
    c.jobs(format!("ls --json {selection}"))
        .ok()
        .column("state")
}

fn ended_and_active_jobs_are_listed_together_once(c: &Real) {
    let name = unique("merged");
    c.job("exit 3").name(&name).finish();
    c.sleeper().name(&name).held().submit();
    assert_eq!(states(c, format!("-n {name}")), ["held"]);
    assert_eq!(states(c, format!("-n {name} -a")), ["failed", "held"]);
    assert_eq!(states(c, format!("-n {name} -s failed")), ["failed"]);
}

fn windows_select_by_when_a_job_ended(c: &Real) {
    let name = unique("window");
    c.job("true").name(&name).finish();
    c.sleeper().name(&name).held().submit();
    let within = |window| states(c, format!("-n {name} {window}"));
    assert_eq!(within("--since 7d"), ["completed", "held"]);
    assert_eq!(
        within("--since yesterday --until 2099-01-01"),
        ["completed"]
    );
    assert_eq!(within("--since 7d --until 1h"), [""; 0]);
    assert_eq!(within("--until 1h"), [""; 0]);
}

fn a_job_cancelled_while_held_is_not_lost(c: &Real) {
    let name = unique("never-ran");
    let id = c.sleeper().name(&name).held().submit();
    c.cancel(id);
    for selection in [id.to_string(), format!("-a -n {name}")] {
        let job = c.jobs(format!("ls --json {selection}")).ok().record();
        assert_eq!(job["state"], c.profile.state_if_cancelled_early);
        assert!(
            job["started_at"].is_null() && job["exit_code"].is_null(),
            "{job}"
        );
    }
    // Grid Engine never gave the job a queue.
    c.jobs(format!("show {id}"))
        .ok()
        .assert_stdout_lacks("Queue      cluster");
}

fn a_job_is_found_right_after_it_was_submitted(c: &Real) {
    assert_eq!(states(c, c.sleeper().held().submit()), ["held"]);
}

fn a_high_exit_code_is_whole(c: &Real) {
    let id = c.job("exit 200").submit();
    c.await_gone(id);
    eventually("its record", || states(c, id) == ["failed"]);
    assert_eq!(
        c.jobs(format!("ls {id} --json")).ok().record()["exit_code"],
        200
    );
}

fn a_requeued_job_is_listed_once_as_its_latest_run(c: &Real) {
    let name = unique("again");
    let id = c
        .job("test -e ran && exit 5; touch ran; sleep 900")
        .name(&name)
        .start();
    eventually("the first run", || c.path("ran").exists());
    c.as_root(format!("{} {id}", c.installed().requeue))
        .run()
        .ok();
    c.await_accounted(id);
    eventually("the second run's record", || states(c, id) == ["failed"]);
    assert_eq!(
        c.jobs(format!("ls -a -n {name} --json")).ok().record()["exit_code"],
        5
    );
}

fn tasks_cancelled_while_waiting_never_count_as_completed(c: &Real) {
    let id = c.job("true").array("1-6").held().submit();
    let cancel_some = match c.scheduler() {
        Scheduler::Slurm => format!("scancel {id}_[3-6]"),
        Scheduler::Sge => format!("qdel {id}.3-6"),
        Scheduler::Pbs => format!("qdel {id}[3-6]"),
    };
    c.run(cancel_some).ok();
    c.run(format!("{} {}", c.installed().release, c.native_id(id)))
        .ok();
    c.await_accounted((id, 1));
    c.await_accounted((id, 2));
    c.jobs(format!("ls {id} -s completed --ids"))
        .ok()
        .assert_stdout_is(&format!("{id}_1-2\n"));
}

fn an_unknown_id_is_reported_and_the_others_are_listed(c: &Real) {
    let id = c.sleeper().held().submit();
    let run = c.jobs(format!("ls 9999999 {id} --json")).exits(1);
    assert_eq!(
        run.assert_stderr_has("9999999: no such job").column("id"),
        [id.to_string()]
    );
}

fn a_job_in_error_has_not_ended_though_it_has_a_record(c: &Real) {
    let name = unique("stuck");
    let id = c.job("exit 100").name(&name).submit();
    c.await_state(id, State::Error);
    assert_eq!(states(c, id), ["error"]);
    assert_eq!(states(c, format!("-a -n {name}")), ["error"]);
}

fn showing_an_ended_job_lists_no_other_jobs(c: &Real) {
    let ended = c.job("exit 3").finish();
    c.await_accounted(ended);
    // The master keeps the record of an ended job until its next scheduling run.
    eventually("the master has forgotten the job", || {
        c.sh(format!("qstat -xml -j {ended}"))
            .stdout
            .contains("unknown_jobs")
    });
    let run = c.jobs(format!("-v show {ended} --json")).ok();
    run.assert_fields(serde_json::json!({"state": "failed", "exit_code": 3}));
    run.assert_stderr_lacks(" -s ");
    // qstat must not call all jobs unknown because one of them is.
    let held = c.sleeper().held().submit();
    let both = c.jobs(format!("show {ended} {held} --json")).ok();
    assert_eq!(both.column("state"), ["failed", "held"]);
}
