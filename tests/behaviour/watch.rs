//! `watch` in a real terminal.

use serde_json::json;

use crate::support::*;

on_all!(needs: [Scripts, Actions, Installed];
    watch_follows_a_log_acts_on_jobs_and_keeps_their_outcome,
);
on_all!(needs: [Scripts, Actions, Submission, Installed];
    a_time_limit_that_watch_has_changed_is_part_of_a_retry,
);
on_all!(needs: [Scripts, Actions, Arrays, Installed];
    watch_counts_the_tasks_of_an_array_and_opens_it,
);

/// Waits until the list's row for this id has these words.
#[track_caller]
fn await_row(terminal: &Terminal, id: impl std::fmt::Display, words: &str) {
    let is_it = |line: &str| {
        line.starts_with('│') && line.contains(&format!(" {id}  ")) && line.contains(words)
    };
    terminal.await_screen(&format!("{words:?} in the row of {id}"), |screen| {
        screen.lines().any(is_it)
    });
}

/// Says yes, and waits for the action's outcome on the last line.
#[track_caller]
fn confirm(terminal: &Terminal, id: u64) {
    let is_told = |screen: &str| {
        screen
            .lines()
            .last()
            .is_some_and(|line| line.starts_with(&format!(" {id} ")))
    };
    terminal.await_text("? [y/N]");
    terminal.keys("y").await_screen("the outcome", is_told);
}

fn watch_follows_a_log_acts_on_jobs_and_keeps_their_outcome(c: &Real) {
    let name = unique("w");
    let script = r"printf '\033[2J\033]0;x\007first words\n'; until [ -e go ]; do sleep 0.2; done
        echo second words; until [ -e end ]; do sleep 0.2; done; exit 3";
    let talker = c.job(script).name(&name).start();
    let waiter = c.sleeper().name(&name).after(talker).submit();
    let terminal = c
        .command(format!("jobs watch -n {name} --interval 2s"))
        .terminal(140, 30);
    await_row(&terminal, talker, "running");
    let screen = terminal.await_text("first words");
    assert!(
        ["CPU ", "Memory ", "Owner      amy"]
            .iter()
            .all(|label| screen.contains(label)),
        "{screen}"
    );
    c.write("go", "");
    terminal.await_text("second words");

    terminal.keys("Down").await_text(&format!("job {talker}"));
    terminal
        .keys("h")
        .await_text(&format!("hold {waiter}? [y/N]"));
    confirm(&terminal, waiter);
    terminal.await_text(&format!("fix: jobs release {waiter}"));
    await_row(&terminal, waiter, "held");
    confirm(terminal.keys("r"), waiter);
    await_row(&terminal, waiter, "pending");
    confirm(terminal.keys("t").enter("7m"), waiter);
    await_row(&terminal, waiter, "-/7m");
    terminal.keys("c n").await_text("nothing was done");
    assert!(c.is_queued(waiter));
    confirm(terminal.keys("c"), waiter);
    c.await_gone(waiter);

    c.write("end", "");
    await_row(&terminal, talker, "exit code 3");
    // It begins and ends between two looks, or soon after one.
    let brief = c.job("true").name(&name).finish();
    terminal.resize(60, 15);
    await_row(&terminal, brief, "completed");
    terminal.keys("x").await_text("no jobs");
    assert_eq!(terminal.keys("q").wait(), 0);
}

fn a_time_limit_that_watch_has_changed_is_part_of_a_retry(c: &Real) {
    let id = c.new_ids("submit --wrap 'exit 1' --time 9m --hold")[0];
    let terminal = c.command(format!("jobs watch {id}")).terminal(140, 30);
    await_row(&terminal, id, "held");
    confirm(terminal.keys("t").enter("7m"), id);
    await_row(&terminal, id, "-/7m");
    assert_eq!(terminal.keys("q").wait(), 0);
    c.jobs(format!("release {id}")).ok();
    c.jobs(format!("wait {id}")).exits(4);
    let again = c.new_ids(format!("retry {id} --hold"))[0];
    c.jobs(format!("ls {again} --json"))
        .ok()
        .assert_fields(json!({"time_limit_seconds": 420}));
}

fn watch_counts_the_tasks_of_an_array_and_opens_it(c: &Real) {
    let script = r#"task=$SLURM_ARRAY_TASK_ID$SGE_TASK_ID$PBS_ARRAY_INDEX; echo "this is task $task"
        case $task in 1) exit 0 ;; 2) exit 3 ;; esac; sleep 300"#;
    let name = unique("w");
    let array = c.job(script).name(&name).array("1-6").throttle(1).submit();
    c.await_state((array, 3), State::Running);
    let terminal = c
        .command(format!("jobs watch -n {name} --interval 2s"))
        .terminal(140, 36);
    await_row(&terminal, array, "▒▒░░░░░░ 2/6");
    terminal.await_text("this is task 3");
    terminal.keys("Right");
    await_row(&terminal, format!("{array}_1"), "completed");
    await_row(&terminal, format!("{array}_2"), "exit code 3");
    terminal.keys("Down Down").await_text("this is task 2");
    terminal
        .keys("End c")
        .await_text(&format!("cancel {array}_4-6? [y/N]"));
    terminal.keys("y");
    c.await_gone((array, 6));
    assert_eq!(c.state((array, 3)), Some(State::Running));
}
