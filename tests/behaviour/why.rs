//! `why` on jobs that the scenario lacks, and every fix that it prints, run as printed.

use serde_json::json;

use crate::support::*;

on_all!(needs: [Installed]; a_job_behind_a_held_one_is_blocked_too);
on_all!(needs: [Scripts, Actions];
    the_fix_for_a_hold_starts_the_job,
    the_fix_for_a_failure_prints_its_log,
    a_signal_is_named,
);
on_all!(needs: [Scripts, Actions, Sites]; the_fix_for_too_much_time_starts_the_job);
on_all!(needs: [Scripts, Actions, Installed];
    the_fix_for_a_begin_time_starts_the_job,
);
on_all!(needs: [Scripts, Actions, OpenDependencies]; the_fix_for_a_dependency_starts_the_job);
on_all!(needs: [Scripts, Arrays, Installed]; the_fix_for_one_task_is_one_that_the_scheduler_takes);
on_all!(needs: [Scripts, Actions, Arrays];
    the_fix_for_a_throttle_starts_another_task,
    tasks_that_left_no_record_are_named,
);
on_slurm!(
    the_fix_for_a_failed_dependency_starts_the_job,
    a_failed_step_inside_a_completed_job_is_named
);
on_sge!(
    the_fix_for_a_missing_directory_makes_it,
    the_fixes_for_a_directory_that_cannot_be_made_move_the_job,
    the_fix_for_too_many_slots_starts_the_job,
    the_fix_for_a_suspension_resumes_the_job,
);

fn the_fix_for_a_hold_starts_the_job(c: &Real) {
    let id = c.sleeper().held().submit();
    c.apply_fix(id, "held");
    c.await_state(id, State::Running);
}

fn the_fix_for_a_begin_time_starts_the_job(c: &Real) {
    let begin = match c.scheduler() {
        Scheduler::Slurm => "--begin now+2days",
        Scheduler::Sge | Scheduler::Pbs => "-a 203701010000",
    };
    let id = c.sleeper().native(begin).submit();
    c.apply_fix(id, "begin_time");
    c.await_state(id, State::Running);
}

fn the_fix_for_one_task_is_one_that_the_scheduler_takes(c: &Real) {
    let begin = match c.scheduler() {
        Scheduler::Slurm => "--begin now+2days",
        Scheduler::Sge | Scheduler::Pbs => "-a 203701010000",
    };
    let id = c.job("touch ran$TASK").array("1-3").native(begin).submit();
    c.await_cause(id, "begin_time");
    let fix = c
        .jobs(format!("why {id}_2 --json"))
        .ok()
        .column("fix")
        .remove(0);
    c.run(fix).ok();
    eventually("the task to run", || c.path("ran2").exists());
}

fn the_fix_for_a_dependency_starts_the_job(c: &Real) {
    let id = c.sleeper().after(c.sleeper().start()).submit();
    c.apply_fix(id, "dependency");
    c.await_state(id, State::Running);
}

fn the_fix_for_a_failed_dependency_starts_the_job(c: &Real) {
    let id = c
        .sleeper()
        .after(c.job("sleep 1; exit 1").submit())
        .submit();
    c.apply_fix(id, "dependency_failed");
    c.await_state(id, State::Running);
}

fn the_fix_for_a_throttle_starts_another_task(c: &Real) {
    let id = c.sleeper().array("1-4").throttle(1).start();
    c.apply_fix(id, "array_throttle");
    c.await_state((id, 2), State::Running);
}

fn the_fix_for_too_much_time_starts_the_job(c: &Real) {
    let id = c
        .sleeper()
        .queue(c.profile.short_queue)
        .time_limit(7200)
        .submit();
    if c.is_hidden() {
        c.await_cause(id, "unsatisfiable")
            .assert_stdout_has(&format!("jobs update {id} --time DURATION"));
        return;
    }
    c.apply_fix(id, "unsatisfiable");
    c.await_state(id, State::Running);
}

fn the_fix_for_too_many_slots_starts_the_job(c: &Real) {
    let id = c.job("true").queue("short.q").cpus(64).submit();
    c.apply_fix(id, "unsatisfiable");
    c.await_accounted(id);
    // On `crowded` a quota gives each user only 2 of the queue's 4 slots.
    let most = if c.site() == Site::Crowded { 2 } else { 4 };
    c.jobs(format!("ls {id} --json"))
        .ok()
        .assert_fields(json!({"state": "completed", "cpus": most}));
}

fn the_fix_for_a_failure_prints_its_log(c: &Real) {
    let id = c.job("echo broken >&2; exit 4").finish();
    c.apply_fix(id, "exit_code").assert_stdout_is("broken\n");
}

fn the_fix_for_a_missing_directory_makes_it(c: &Real) {
    let id = c.sleeper().output("new logs/out").submit();
    c.apply_fix(id, "bad_output_path");
    eventually("its log", || c.path("new logs/out").exists());
}

fn the_fixes_for_a_directory_that_cannot_be_made_move_the_job(c: &Real) {
    for (option, cause) in [
        ("-wd /no/such/dir", "bad_work_dir"),
        ("-o /no/such/dir/out", "bad_output_path"),
    ] {
        let id = c.job(&format!("touch {cause}")).native(option).submit();
        c.apply_fix(id, cause);
        eventually("the job to run", || c.path(cause).exists());
    }
}

fn the_fix_for_a_suspension_resumes_the_job(c: &Real) {
    let id = c.sleeper().start();
    c.run(format!("qmod -sj {id}")).ok();
    c.apply_fix(id, "none");
    c.await_state(id, State::Running);
}

fn a_signal_is_named(c: &Real) {
    let id = c.job("ulimit -c 0; kill -SEGV $$").finish();
    c.jobs(format!("why {id}"))
        .ok()
        .assert_stdout_has("SIGSEGV");
}

fn a_job_behind_a_held_one_is_blocked_too(c: &Real) {
    let first = c.sleeper().held().submit();
    let id = c.sleeper().after(first).submit();
    c.await_cause(id, "dependency")
        .assert_fields(json!({"outlook": "blocked", "fix": format!("jobs why {first}")}));
}

fn a_failed_step_inside_a_completed_job_is_named(c: &Real) {
    // The node reports a step's end on its own, and the script must not end before that has arrived.
    let step_is_listed = "scontrol show step $SLURM_JOB_ID | grep Name=convert";
    let id = c
        .job(&format!(
            "srun -J convert sh -c 'exit 5'; while {step_is_listed}; do sleep 0.2; done"
        ))
        .finish();
    eventually("the step's exit code", || {
        c.run(format!("sacct -nPX -o DerivedExitCode -j {id}"))
            .stdout
            .trim()
            == "5:0"
    });
    let run = c.jobs(format!("why {id}")).ok();
    run.assert_stdout_has("completed")
        .assert_stdout_has("step 0 (convert) failed with exit code 5");
}

fn tasks_that_left_no_record_are_named(c: &Real) {
    let id = c
        .job("[ $TASK = 1 ] || sleep 900")
        .array("1-9")
        .throttle(1)
        .submit();
    c.await_accounted((id, 1));
    c.jobs(format!("kill {id}_4-5 --yes")).ok();
    poll(|| {
        let run = c.jobs(format!("show {id}")).ok();
        let is_named =
            run.stdout.contains("no record: 4-5") || run.stdout.contains("cancelled: 4-5");
        if is_named && run.stdout.contains("completed: 1\n") {
            Ok(())
        } else {
            Err(format!("tasks 4-5\n{run}"))
        }
    });
}

on_all!(needs: [Installed, Submission]; a_write_to_a_full_disk_is_named);

fn a_write_to_a_full_disk_is_named(c: &Real) {
    let id = c.ids_in(&c.jobs("submit --wrap 'seq 9 >/dev/full' --wait").exits(4))[0];
    let run = c.jobs(format!("why {id} --json")).ok();
    run.assert_fields(json!({"cause": "disk_quota", "inferred": true}))
        .assert_stdout_has("a disk was full");
}
