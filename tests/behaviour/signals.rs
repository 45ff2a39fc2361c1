//! `kill --signal`.

use crate::support::*;

on_all!(needs: [Actions]; a_waiting_job_is_refused_at_once);
on_slurm!(
    a_signal_reaches_the_steps_or_the_script,
    a_step_is_not_called_gone_after_a_signal_to_all_steps,
    one_task_is_signalled_once_however_often_it_is_named,
    every_running_task_is_signalled_once_while_others_wait
);
on_sge!(grid_engine_refuses_signals_in_words);

/// Notes each USR1 in a file named by its argument, which exists once it listens. A USR2 creates `FILE.end`.
const LISTENER: &str = r#"#!/usr/bin/perl
$SIG{USR1} = sub { syswrite $notes, "got\n" };
$SIG{USR2} = sub { open my $end, ">", "$ARGV[0].end" };
open $notes, ">", $ARGV[0];
sleep 1 while 1;
"#;

#[track_caller]
fn await_signals(c: &Real, file: &str, count: usize) {
    poll(|| match c.read(file).lines().count() {
        got if got == count => Ok(()),
        got => Err(format!("{count} signals in {file}, which has {got}")),
    })
}

/// Asserts the final count of USR1 in each file. A USR2 follows the earlier signals to the job's scripts, so a late
/// USR1 has been noted by the time that it arrives.
#[track_caller]
fn assert_final_counts(c: &Real, id: u64, counts: &[(&str, usize)]) {
    c.jobs(format!("kill {id} --signal USR2 --batch")).ok();
    for &(file, count) in counts {
        eventually(&format!("the USR2 in {file}"), || {
            c.path(format!("{file}.end")).exists()
        });
        assert_eq!(c.read(file).lines().count(), count, "signals in {file}");
    }
}

fn a_waiting_job_is_refused_at_once(c: &Real) {
    let id = c.sleeper().held().submit();
    let run = c.jobs(format!("kill {id} --signal USR1 -v")).exits(1);
    run.assert_stdout_has("has not started")
        .assert_stderr_lacks("scancel");
    assert!(c.is_queued(id));
}

fn a_signal_reaches_the_steps_or_the_script(c: &Real) {
    c.write("listen", LISTENER);
    let id = c.job("srun ./listen step &\nexec ./listen script").start();
    eventually("both to listen", || {
        c.path("step").exists() && c.path("script").exists()
    });
    let run = c.jobs(format!("kill {id}.0 --signal USR2 -v")).ok();
    assert_eq!(
        run.native_calls()
            .iter()
            .filter(|call| call.starts_with("scancel"))
            .count(),
        1,
        "{run}"
    );
    eventually("the step's USR2", || c.path("step.end").exists());
    // This comes after the named step, because with enable_stepmgr it also ends the step manager.
    c.jobs(format!("kill {id} --signal sigusr1"))
        .ok()
        .assert_stdout_has("sent SIGUSR1");
    // One request does not always reach a step's process exactly once.
    eventually("the step's USR1", || !c.read("step").is_empty());
    assert_eq!(c.read("script"), "");
    assert!(!c.path("script.end").exists());
    c.jobs(format!("kill {id} --signal 10 --batch")).ok();
    await_signals(c, "script", 1);
    assert_final_counts(c, id, &[("script", 1)]);
    assert_eq!(c.state(id), Some(State::Running));
}

fn a_step_is_not_called_gone_after_a_signal_to_all_steps(c: &Real) {
    c.write("listen", LISTENER);
    let id = c.job("srun ./listen step &\nsleep 900").start();
    eventually("the step to listen", || c.path("step").exists());
    c.jobs(format!("kill {id} --signal USR1")).ok();
    eventually("the step's USR1", || !c.read("step").is_empty());
    if c.has_step_manager() {
        eventually("the step manager to end", || {
            !c.run(format!("squeue -h -s -j {id}"))
                .ok()
                .stdout
                .contains("extern")
        });
    }
    for target in [format!("{id}.0"), format!("{id} --signal USR1")] {
        let run = c.jobs(format!("kill {target} --dry-run"));
        if c.has_step_manager() {
            run.exits(3).assert_stdout_has("steps cannot be listed");
        } else {
            run.ok();
        }
    }
    c.jobs(format!("kill {id}")).ok();
}

fn one_task_is_signalled_once_however_often_it_is_named(c: &Real) {
    c.write("listen", LISTENER);
    let id = c
        .job("exec ./listen task$TASK")
        .array("1-3")
        .throttle(2)
        .submit();
    eventually("both to listen", || {
        c.path("task1").exists() && c.path("task2").exists()
    });
    c.jobs(format!("kill {id} --signal USR1"))
        .exits(1)
        .assert_stdout_has("--batch");
    c.jobs(format!("kill {id}_2 {id}_2-3 --signal USR1 --batch"))
        .ok();
    await_signals(c, "task2", 1);
    assert_final_counts(c, id, &[("task1", 0), ("task2", 1)]);
    assert_eq!(c.state((id, 3)), Some(State::Pending));
}

fn every_running_task_is_signalled_once_while_others_wait(c: &Real) {
    c.write("listen", LISTENER);
    let (id, files) = (
        c.job("exec ./listen task$TASK")
            .array("1-9")
            .throttle(3)
            .submit(),
        ["task1", "task2", "task3"],
    );
    eventually("all to listen", || {
        files.iter().all(|file| c.path(file).exists())
    });
    for count in 1..=3 {
        let run = c.jobs(format!("kill {id} --signal USR1 --batch -v")).ok();
        let calls = run.assert_stdout_has("sent SIGUSR1").native_calls();
        assert_eq!(
            calls
                .iter()
                .filter(|call| call.starts_with("scancel"))
                .count(),
            3,
            "{run}"
        );
        files.iter().for_each(|file| await_signals(c, file, count));
    }
    assert_final_counts(c, id, &files.map(|file| (file, 3)));
}

fn grid_engine_refuses_signals_in_words(c: &Real) {
    let id = c.sleeper().start();
    c.jobs(format!("kill {id} --signal TERM"))
        .exits(1)
        .assert_stdout_has("Grid Engine cannot send signals");
    assert_eq!(c.state(id), Some(State::Running));
}
