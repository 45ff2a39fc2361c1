//! Where Slurm hides its nodes and partitions, or leaves steps to the job's node, what works is not refused.

use crate::support::*;

on_slurm!([Private]: a_check_that_cannot_be_made_is_skipped);
on_slurm!([Plain | Private]: a_step_can_be_signalled_and_killed, a_missing_log_directory_is_refused_only_where_slurm_does_not_make_it);

fn a_check_that_cannot_be_made_is_skipped(c: &Real) {
    c.jobs("ls -n no-such-name").ok().assert_stderr_is("");
    let id = c.adopt(
        c.jobs("submit -q debug -w node01 --time 5m --hold --wrap true")
            .ok()
            .stdout
            .trim()
            .parse()
            .unwrap(),
    );
    c.jobs(format!("update {id} --queue batch --time 6m --cpus 2"))
        .ok();
    c.jobs(format!("why {id}")).ok().assert_stderr_is("");
    c.jobs("nodes").exits(1).assert_stderr_has("PrivateData");
}

fn a_step_can_be_signalled_and_killed(c: &Real) {
    let step = "trap 'echo got it' USR1; touch ready; while :; do sleep 0.1; done";
    let id = c
        .job(&format!(
            "srun sh -c \"{step}\"; echo after the step; sleep 600"
        ))
        .output("log")
        .start();
    eventually("the step", || c.path("ready").exists());
    c.jobs(format!("kill {id}.0 --signal USR1")).ok();
    eventually("the signal", || c.read("log").contains("got it"));
    c.jobs(format!("kill {id}.0")).ok();
    eventually("the script to go on", || {
        c.read("log").contains("after the step")
    });
    assert_eq!(c.state(id), Some(State::Running));
}

fn a_missing_log_directory_is_refused_only_where_slurm_does_not_make_it(c: &Real) {
    let run = c.jobs("submit -o new/logs/out --wait --wrap 'echo done'");
    if c.slurm_is_at_least((23, 2)) {
        run.ok();
        assert_eq!(c.read("new/logs/out"), "done\n");
    } else {
        run.exits(2).assert_stderr_has("mkdir -p");
    }
}
