//! Clusters over ssh that are down, slow or guarded, and connections that break.

use serde_json::json;

use super::{laptop::Laptop, new_id, number};
use crate::support::*;

on_slurm!([Plain]:
    a_cluster_that_is_down_or_silent_costs_only_its_own_rows,
    an_unknown_host_key_is_not_accepted,
    only_a_single_cluster_may_prompt_and_a_master_is_reused,
    a_connection_lost_in_an_action_gives_unknown_and_no_second_try,
    ctrl_c_leaves_nothing_running,
    another_release_is_named_with_the_side_to_update,
);

/// Puts a program at the front of the `PATH` of amy's logins.
fn install(c: &Real, name: &str, script: &str) {
    c.write(
        format!("/home/amy/bin/{name}"),
        format!("#!/bin/sh\n{script}\n"),
    );
}

fn a_cluster_that_is_down_or_silent_costs_only_its_own_rows(c: &Real) {
    let laptop = Laptop::new(c).with("closed").with("hung");
    let name = unique("alive");
    let id = new_id(laptop.jobs(format!("-M north submit --hold -n {name} --wrap true")));
    laptop
        .jobs(format!("-M all ls -n {name} --ids --timeout 6s"))
        .exits(3)
        .assert_stdout_is(&format!("{id}\n"))
        .assert_stderr_has("closed: cannot log in to closed")
        .assert_stderr_has("hung: hung did not answer within 6s");
    for action in ["kill", "update --time 5m"] {
        laptop
            .jobs(format!("-M north,closed {action} {}", number(&id)))
            .exits(3)
            .assert_stderr_has("cannot tell which cluster");
    }
    laptop
        .jobs(format!("-M all kill {id}"))
        .ok()
        .assert_stdout_has("cancelled");
    let clusters = laptop.jobs("-M closed,north clusters --json").exits(3);
    assert_eq!(clusters.column("answers"), ["false", "true"]);
    laptop.await_no_processes();
}

fn an_unknown_host_key_is_not_accepted(c: &Real) {
    let laptop = Laptop::new(c).with("stranger");
    let known = c.read("/home/amy/.ssh/known_hosts");
    laptop
        .jobs("-M stranger ls")
        .exits(3)
        .assert_stderr_has("run 'ssh stranger'");
    assert_eq!(c.read("/home/amy/.ssh/known_hosts"), known);
}

fn only_a_single_cluster_may_prompt_and_a_master_is_reused(c: &Real) {
    let laptop = Laptop::new(c).with("guarded");
    let alone = laptop.command("-M guarded queues").terminal(160, 30);
    alone.await_text("passphrase");
    alone.enter("open sesame").await_text("debug");
    for line in ["-M north,guarded queues", "-M guarded watch"] {
        let terminal = laptop.command(line).terminal(160, 30);
        let screen = terminal.await_text("cannot log in");
        assert!(!screen.contains("passphrase"), "{screen}");
    }
    laptop
        .jobs("-M guarded ls")
        .exits(3)
        .assert_stderr_has("'ssh -fNM guarded'");
    let login = c
        .command("sh -c 'ssh -fNM guarded && echo in && sleep 600'")
        .terminal(80, 24);
    login.await_text("passphrase");
    login.enter("open sesame").await_text("\nin");
    laptop
        .jobs("-M north,guarded queues")
        .ok()
        .assert_stdout_has("guarded");
    c.run("ssh -O exit guarded").ok();
}

fn a_connection_lost_in_an_action_gives_unknown_and_no_second_try(c: &Real) {
    let laptop = Laptop::new(c);
    let id = c.sleeper().held().submit();
    let calls = c.path("calls");
    install(
        c,
        "scancel",
        &format!("echo cancel >>{}; kill -9 $PPID", calls.display()),
    );
    laptop
        .jobs(format!("kill north:{id} --json"))
        .exits(3)
        .assert_fields(json!({"outcome": "unknown"}));
    // The parent of sbatch is the forwarded command, and its parent is the server.
    let server = "$(cut -d' ' -f4 /proc/$PPID/stat)";
    install(
        c,
        "sbatch",
        &format!("echo submit >>{}; kill -9 {server} $PPID", calls.display()),
    );
    laptop
        .jobs("-M north submit --wrap true")
        .exits(3)
        .assert_stderr_has("unknown what the command has done");
    assert_eq!(c.read("calls"), "cancel\nsubmit\n");
}

fn ctrl_c_leaves_nothing_running(c: &Real) {
    let laptop = Laptop::new(c);
    let id = new_id(laptop.jobs("-M north submit --wrap 'echo begun; sleep 600'"));
    let follower = laptop.command(format!("logs {id} -f")).spawn();
    eventually("the log", || follower.stdout().contains("begun"));
    follower.signal(Signal::INT);
    laptop.await_no_processes();

    let mark = c.path("pid");
    install(
        c,
        "squeue",
        &format!("echo $$ >{}; exec sleep 600", mark.display()),
    );
    let listing = laptop.command("-M north ls --timeout 10m").spawn();
    eventually("squeue to start", || c.read("pid").ends_with('\n'));
    listing.signal(Signal::INT);
    laptop.await_no_processes();
    let status = format!("/proc/{}/cmdline", c.read("pid").trim());
    eventually("squeue to end", || c.read(&status).is_empty());
}

fn another_release_is_named_with_the_side_to_update(c: &Real) {
    let laptop = Laptop::new(c);
    let hello = |protocol| {
        format!(
            r#"printf '\036jobs:{{"Hello":{{"protocol":{protocol},"version":"7.1","user":"amy"}}}}\n'; read request"#
        )
    };
    for (script, hint) in [
        (hello(999), "update jobs on this machine"),
        (hello(0), "clusters setup north"),
        (
            "echo 'error: unrecognized subcommand' >&2; exit 2".into(),
            "too old",
        ),
        (
            hello(1) + r#"; printf '\036jobs={"Ok":7}\n'"#,
            "cannot read the answer of release 7.1",
        ),
    ] {
        install(c, "hpc-jobs", &script);
        laptop
            .jobs("-M north ls")
            .exits(3)
            .assert_stdout_is("")
            .assert_stderr_has(hint);
    }
}
