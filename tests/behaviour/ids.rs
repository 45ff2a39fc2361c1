//! An id never reaches further than it says.

use crate::support::*;

on_all!(needs: [Actions]; a_task_of_a_job_that_is_no_array_is_not_the_job, a_name_is_not_an_id);
on_all!(needs: [Actions, Arrays];
    a_number_after_a_task_and_a_comma_is_never_another_job,
    an_id_that_was_cut_short_or_belongs_elsewhere_is_refused,
);
on_all!(needs: [Actions, Sites]; a_prefix_names_the_scheduler);
on_slurm!(
    a_tasks_own_number_reaches_that_task_alone,
    the_first_part_of_a_heterogeneous_job_is_not_the_whole_job,
    a_step_of_the_first_part_is_not_the_step_of_every_part,
    the_last_part_of_a_heterogeneous_job_is_cancelled_and_said_to_be,
    a_later_part_has_no_script_to_signal,
    a_job_that_is_named_with_its_step_is_cancelled_without_a_warning,
    a_step_of_an_array_is_not_its_tasks,
    an_id_with_its_own_cluster_is_accepted,
);
on_sge!(tasks_can_be_written_with_a_dot);

fn a_task_of_a_job_that_is_no_array_is_not_the_job(c: &Real) {
    let id = c.sleeper().held().submit();
    let run = c
        .jobs(format!(
            "kill {id}.1 {id}_1 {id}.1-8:1 {id}+1 {id}+0 --json"
        ))
        .exits(1);
    assert_eq!(run.column("outcome"), ["not_found"; 5]);
    assert!(c.is_queued(id));
}

fn a_number_after_a_task_and_a_comma_is_never_another_job(c: &Real) {
    let other = c.sleeper().held().submit();
    let array = c.sleeper().array("70001-70005").held().submit();
    c.jobs(format!("kill {array}.70005,{other}"))
        .exits(2)
        .assert_stderr_has("two tasks or two jobs");
    assert!(c.is_queued((array, 70_005)));
    c.jobs(format!("kill {array}_70005,{other}"))
        .exits(2)
        .assert_stderr_has(&format!("could be your job {other}"));
    c.jobs(format!("wait {array}_70005,{other}"))
        .exits(2)
        .assert_stderr_has(&format!("could be your job {other}"));
    assert!(c.is_queued(other) && c.is_queued((array, 70_005)));
    c.jobs(format!("kill {array}_70005,70003")).ok();
    assert!(c.is_queued(other) && c.is_queued((array, 70_004)) && !c.is_queued((array, 70_005)));
}

fn an_id_that_was_cut_short_or_belongs_elsewhere_is_refused(c: &Real) {
    let id = c.sleeper().array("1-20").held().submit();
    for cut in ["_[1,4,7,1", "_[1,4,", "_[1,4,1...]", "_[1-1+", "_1+"] {
        c.jobs(format!("kill {id}{cut}"))
            .exits(2)
            .assert_stdout_is("");
    }
    c.jobs(format!("kill {id};other"))
        .exits(2)
        .assert_stderr_has("not a job of the cluster in use");
    c.jobs(format!("ls {id} --ids"))
        .ok()
        .assert_stdout_is(&format!("{id}_1-20\n"));
}

fn a_name_is_not_an_id(c: &Real) {
    let name = unique("twin");
    let id = c.sleeper().name(&name).held().submit();
    for word in [&name, "'twin*'", "all"] {
        c.jobs(format!("kill {word}")).exits(2);
    }
    assert!(c.is_queued(id));
}

fn a_prefix_names_the_scheduler(c: &Real) {
    let id = c.sleeper().held().submit();
    let other = match c.scheduler() {
        Scheduler::Slurm => "sge",
        Scheduler::Sge | Scheduler::Pbs => "slurm",
    };
    c.jobs(format!("kill {other}:{id}"))
        .exits(2)
        .assert_stderr_has("not in use here");
    let named = format!("{}:{id}", c.name());
    assert_eq!(
        c.command(format!("jobs kill {named} --json"))
            .both_schedulers()
            .run()
            .ok()
            .column("id"),
        [named]
    );
    assert!(!c.is_queued(id));
}

fn a_tasks_own_number_reaches_that_task_alone(c: &Real) {
    let id = c.sleeper().array("1-3").throttle(1).start();
    let own_number = c.run(format!("squeue -h -j {id}_1 -o %A")).ok().stdout;
    c.jobs(format!("kill {own_number}"))
        .ok()
        .assert_stdout_is(&format!("{id}_1  cancelled\n"));
    c.await_gone((id, 1));
    assert!(c.is_queued((id, 2)) && c.is_queued((id, 3)));
}

fn the_first_part_of_a_heterogeneous_job_is_not_the_whole_job(c: &Real) {
    let id = c.sleeper().native("-n1 : -n1 : -n1").start();
    let parts = || {
        c.jobs(format!("ls {id} -s running --json"))
            .ok()
            .column("id")
    };
    eventually("all parts to run", || parts().len() == 3);
    c.jobs(format!("kill {id}+0"))
        .exits(1)
        .assert_stdout_has("every component");
    c.jobs(format!("kill {id}+2")).ok();
    assert_eq!(parts(), [format!("{id}+0"), format!("{id}+1")]);
    c.await_gone(id + 2);
    c.jobs(format!("kill {id}+0 {id}+1")).ok();
    c.await_gone(id);
}

fn a_step_of_the_first_part_is_not_the_step_of_every_part(c: &Real) {
    let script = "srun --het-group=0,1 sleep 900; srun --het-group=0 sleep 900; sleep 900";
    let id = c.job(script).native("-n1 : -n1").start();
    let parts_with = |step: &str| {
        let steps = c.run("squeue -hs -O JobID:20,StepID:20").ok().stdout;
        let has = |part: &u64| {
            steps
                .lines()
                .any(|line| line.starts_with(&format!("{part} ")) && line.contains(step))
        };
        [id, id + 1].into_iter().filter(has).count()
    };
    eventually("the step of both parts", || parts_with(".0 ") == 2);
    c.jobs(format!("kill {id}+0.0"))
        .exits(1)
        .assert_stdout_has(&format!("name {id}.0"));
    assert_eq!(parts_with(".0 "), 2);
    c.jobs(format!("kill {id}+0.0 --signal CONT")).ok();
    c.jobs(format!("kill {id}+0.0 {id}+1.0 --dry-run")).ok();
    c.jobs(format!("kill {id}.0")).ok();
    eventually("the step of the first part", || parts_with(".1 ") == 1);
    c.jobs(format!("kill {id}+0.1"))
        .ok()
        .assert_stdout_has("cancelled");
}

/// Slurm cancels it, and also answers that the job has ended, because its other part has.
fn the_last_part_of_a_heterogeneous_job_is_cancelled_and_said_to_be(c: &Real) {
    let id = c.sleeper().native("-n1 : -n1").start();
    c.await_state(id + 1, State::Running);
    c.jobs(format!("kill {id}+1")).ok();
    c.await_gone(id + 1);
    c.jobs(format!("kill {id}"))
        .ok()
        .assert_stdout_is(&format!("{id}  cancelled\n"));
}

fn a_later_part_has_no_script_to_signal(c: &Real) {
    let id = c.sleeper().native("-n1 : -n1").start();
    c.await_state(id + 1, State::Running);
    c.jobs(format!("kill {id}+1 --signal USR1 --batch"))
        .exits(1)
        .assert_stdout_has("only the first component has the script");
}

fn a_job_that_is_named_with_its_step_is_cancelled_without_a_warning(c: &Real) {
    let id = c
        .job("srun sh -c 'touch started; exec sleep 900'; sleep 900")
        .start();
    eventually("the step", || c.path("started").exists());
    c.jobs(format!("kill {id}.0 {id}"))
        .ok()
        .assert_stdout_lacks("whole job")
        .assert_stderr_is("");
    c.await_gone(id);
}

fn a_step_of_an_array_is_not_its_tasks(c: &Real) {
    let script = r#"srun sh -c "touch started$TASK; exec sleep 900"; sleep 900"#;
    let id = c.job(script).array("1-2").submit();
    eventually("both steps", || {
        c.path("started1").exists() && c.path("started2").exists()
    });
    c.jobs(format!("kill {id}.0"))
        .ok()
        .assert_stdout_has("cancelled the step in 2 tasks");
    assert_eq!(c.state((id, 1)), Some(State::Running));
}

fn an_id_with_its_own_cluster_is_accepted(c: &Real) {
    let id = c.sleeper().held().submit();
    c.jobs(format!("kill {id};testbed")).ok();
    assert!(!c.is_queued(id));
}

fn tasks_can_be_written_with_a_dot(c: &Real) {
    let id = c.sleeper().array("1-9").held().submit();
    assert_eq!(
        c.jobs(format!("kill {id}.9 {id}.1-5:2 --json"))
            .ok()
            .column("id"),
        [format!("{id}_9"), format!("{id}_1-5:2")]
    );
    let left: Vec<u64> = (1..=9).filter(|task| c.is_queued((id, *task))).collect();
    assert_eq!(left, [2, 4, 6, 7, 8]);
}
