//! Slurm under the settings by which sites differ.

use serde_json::json;

use crate::support::*;

// The other profiles have a `PrivateData` line of their own, which this test would replace.
on_slurm!([Plain]: a_site_that_hides_jobs_is_said_to);
on_slurm!(
    slurm_clusters_reaches_every_command,
    all_states_include_the_flagged_ones
);

fn a_site_that_hides_jobs_is_said_to(c: &Real) {
    let (own, others) = (
        c.sleeper().held().submit(),
        c.sleeper().user(User::Bob).held().submit(),
    );
    let edit =
        |script| format!("sh -c 'sed -i \"{script}\" \"$SLURM_CONF\" && scontrol reconfigure'");
    let _private = c.change(edit("1i PrivateData=jobs"), edit("/^PrivateData/d"));
    eventually("the setting", || {
        c.run(format!("squeue -h -u bob -j {others},{own}"))
            .stdout
            .is_empty()
    });
    c.jobs("ls --all-users --ids")
        .ok()
        .assert_stdout_is(&format!("{own}\n"))
        .assert_stderr_has("PrivateData");
    c.jobs(format!("ls {own}")).ok().assert_stderr_is("");
    c.jobs("doctor")
        .ok()
        .assert_stdout_has("hides other users' jobs");
    c.jobs(format!("kill {others}"))
        .exits(1)
        .assert_stdout_lacks("ended");
    assert_eq!(c.state(others), Some(State::Held));
}

fn slurm_clusters_reaches_every_command(c: &Real) {
    let (ended, waiting, running) = (
        c.job("exit 3").finish(),
        c.sleeper().held().submit(),
        c.sleeper().start(),
    );
    let jobs = |line: &str| {
        c.command(format!("jobs {line}"))
            .env("SLURM_CLUSTERS", "testbed")
            .run()
            .ok()
    };
    for command in ["ls", "show", "why", "usage"] {
        let expected = json!([{"state": "failed"}, {"state": "held"}, {"state": "running"}]);
        jobs(&format!("{command} {ended} {waiting} {running} --json")).assert_fields(expected);
    }
    for line in ["ls -a", "nodes", "queues", "reservations", "doctor"] {
        if c.is_hidden() && ["nodes", "queues"].contains(&line) {
            continue;
        }
        jobs(line).assert_stderr_lacks("warning");
    }
    jobs(&format!("release {waiting}"));
    jobs(&format!("kill {waiting} {running}"));
    c.await_gone(running);
}

/// Before 22.05, squeue's "all states" leaves out a job that has a flag such as STOPPED.
fn all_states_include_the_flagged_ones(c: &Real) {
    let name = unique("flagged");
    let id = c.job("touch begun; sleep 900").name(&name).start();
    eventually("its script to begin", || c.path("begun").exists());
    c.run(format!("scancel --signal STOP --full {id}")).ok();
    eventually("the flag", || {
        c.run(format!("squeue -h -o %t -j {id}")).stdout == "ST\n"
    });
    for selection in [
        format!("-n {name}"),
        format!("-a -n {name}"),
        id.to_string(),
    ] {
        c.jobs(format!("ls {selection} --json"))
            .ok()
            .assert_fields(json!({"state": "suspended"}));
    }
}
