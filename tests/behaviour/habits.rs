//! The short ways to name a job, and what `logs`, TAB, `wait` and `watch` do for a job that has ended.

use crate::support::*;

on_all!(needs: [Scripts, Actions, Installed];
    a_failed_job_is_found_by_name_state_and_tab,
    watch_rings_and_shows_the_errors_of_a_failed_job,
    last_is_the_newest_job_of_the_user,
);
on_slurm!(a_deferred_job_has_an_expected_start);

fn a_failed_job_is_found_by_name_state_and_tab(c: &Real) {
    let name = unique("fit");
    let good = c.job("echo good run").name(&name).submit();
    let bad = c.job("echo bad run; exit 3").name(&name).finish();
    c.sleeper().name(&name).held().submit();
    c.await_accounted(good);
    eventually("both jobs in amy's history", || {
        let ended = c.jobs(format!("ls -n {name} -s completed,failed --ids"));
        ended.lines().len() == 2
    });

    let refusal = c.command(format!("jobs logs {name}"));
    let refusal = refusal.env_remove("JOBS_COMMAND").run().exits(2);
    let (_, hint) = refusal.stderr.split_once("write: ").unwrap();
    c.sh(hint)
        .ok()
        .assert_stdout_has("good run")
        .assert_stdout_has("bad run");
    c.jobs(format!("log --name {name} -s unsuccessful -n 1"))
        .ok()
        .assert_stdout_is("bad run\n");

    // TAB offers only the latest ended jobs, and other tests end many.
    let fresh = c.job("true").user(User::Bob).finish();
    for command in ["why", "logs", "show", "usage"] {
        eventually("the ended job among the offers", || {
            let tab = c.command(format!("jobs jobs {command} ''")).user(User::Bob);
            let offered = tab.env("JOBS_COMPLETE", "zsh").run().ok();
            let start = format!("{fresh}\t");
            offered.lines().iter().any(|line| line.starts_with(&start))
        });
    }
    assert!(!c.offered_values("kill ").contains(&bad.to_string()));
}

/// Other tests submit as the same user, so `last` is this test's job or a later one.
fn last_is_the_newest_job_of_the_user(c: &Real) {
    let last = || -> u64 {
        let ids = c.jobs("ls LAST --json").column("job_id");
        ids.first().map_or(0, |id| id.parse().unwrap())
    };
    let running = c.sleeper().start();
    eventually("the running job to be the last", || last() >= running);
    let ended = c.job("true").finish();
    let foreign = c.sleeper().held().user(User::Bob).submit();
    eventually("the ended job to be the last", || last() >= ended);
    assert_ne!(last(), foreign);
    c.jobs("kill last --dry-run")
        .assert_stderr_has("last is job ");
}

fn watch_rings_and_shows_the_errors_of_a_failed_job(c: &Real) {
    let script =
        "echo all is well; until [ -e end ]; do sleep 0.2; done; echo it broke >&2; exit 3";
    let streams = match c.scheduler() {
        Scheduler::Slurm => "-e errors",
        Scheduler::Sge | Scheduler::Pbs => "-j n",
    };
    let id = c.job(script).native(streams).start();
    let watch = c.command(format!("jobs watch {id} --interval 2s --bell"));
    let watch = watch.terminal(140, 30);
    let wait = c.command("bash --norc").terminal(80, 24);
    wait.enter(format!("env jobs wait {id} --bell >/dev/null 2>&1"));
    watch.await_text("all is well");
    let has_rung = |terminal: &Terminal| terminal.property("window_bell_flag") == "1";
    assert!(!has_rung(&watch) && !has_rung(&wait));

    c.write("end", "");
    watch.await_screen("the errors in the log pane", |screen| {
        screen.contains("Errors") && screen.contains("it broke")
    });
    watch.keys("e").await_text("all is well");
    // tmux 3.1 keeps no flag for a bell in the current window.
    if !c.run("tmux -V").ok().stdout.starts_with("tmux 3.1") {
        eventually("both bells", || has_rung(&watch) && has_rung(&wait));
    }
}

fn a_deferred_job_has_an_expected_start(c: &Real) {
    let deferred = c.sleeper().deferred().submit();
    let held = c.sleeper().held().submit();
    let start = |id| c.jobs(format!("ls {id} --json")).ok().record()["expected_start_at"].clone();
    eventually("an expected start", || start(deferred).is_string());
    assert!(start(held).is_null());
    for command in ["ls", "show"] {
        c.jobs(format!("{command} {held} --csv"))
            .ok()
            .assert_stdout_has(",expected_start_at,gpu_model,project\r\n");
    }
}
