//! The promises of the harness and the cluster that other real tests rest on.

use crate::support::*;

on_all!(needs: [Scripts, Installed]; a_job_runs_as_its_user_in_the_work_directory);
on_all!(needs: [Scripts, Arrays, Installed]; tasks_are_told_apart_and_cancelled_with_their_test);
on_slurm!(a_terminal_runs_as_amy);

fn a_job_runs_as_its_user_in_the_work_directory(c: &Real) {
    let job = c
        .job("id -un; pwd; hostname >&2")
        .user(User::Bob)
        .output("out");
    job.cpus(2)
        .memory(400)
        .time_limit(60)
        .queue(c.profile.short_queue)
        .finish();
    assert_eq!(
        c.read("out"),
        format!("bob\n{}\nnode01\n", c.dir().display())
    );
}

fn tasks_are_told_apart_and_cancelled_with_their_test(c: &Real) {
    let other_test = Real::of(c.profile);
    let array = other_test.sleeper().array("1-7:2").throttle(1).start();
    let held = other_test.sleeper().held().after(array).submit();
    let states = [1, 2, 5].map(|task| c.state((array, task)));
    assert_eq!(states, [Some(State::Running), None, Some(State::Pending)]);
    assert_eq!(c.state(held), Some(State::Held));
    drop(other_test);
    c.await_gone(array);
    c.await_gone(held);
}

fn a_terminal_runs_as_amy(c: &Real) {
    let terminal = c.command("id -un").terminal(80, 24);
    assert_eq!(terminal.await_text("amy"), "amy");
    assert_eq!(terminal.wait(), 0);
}
