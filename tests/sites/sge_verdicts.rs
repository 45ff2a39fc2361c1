//! Grid Engine bears out what `why` says of a waiting job.

use serde_json::json;

use crate::support::*;

on_sge!([Crowded]:
    a_job_behind_an_exclusive_one_starts, a_job_that_fits_only_the_busy_queue_starts,
    what_no_host_could_give_never_starts, a_delay_does_not_hide_a_lasting_obstacle,
    a_job_is_blocked_only_if_it_needs_the_closed_host, another_user_is_told_the_schedulers_reason,
    a_job_is_not_moved_away_from_its_gpus,
);

#[track_caller]
fn assert_outlook(c: &Real, id: u64, outlook: &str) -> Run {
    let run = c.jobs(format!("why {id} --json")).ok();
    run.assert_fields(json!({"outlook": outlook}));
    run
}

/// Adds a resource for as long as the result is kept.
fn add_complex<'a>(c: &'a Real, line: &str) -> impl Drop + use<'a> {
    let edit =
        |filter: String| format!("sh -c 'f=$(mktemp); qconf -sc | {filter} >$f; qconf -Mc $f'");
    let name = line.split(' ').next().unwrap();
    c.change(
        edit(format!("sed \"1a {line}\"")),
        edit(format!("grep -v \"^{name} \"")),
    )
}

fn give_queue<'a>(c: &'a Real, queue: &str, value: &str) -> impl Drop + use<'a> {
    let set = |value: &str| format!("qconf -rattr queue complex_values {value} {queue}");
    c.change(set(value), set("NONE"))
}

fn a_job_behind_an_exclusive_one_starts(c: &Real) {
    let first = c
        .sleeper()
        .queue("all.q@node02")
        .native("-l exclusive=true")
        .start();
    let ids = [1, 2].map(|cpus| c.job("true").queue("all.q@node02").cpus(cpus).submit());
    for id in ids {
        assert_outlook(c, id, "will_start").assert_stdout_has("exclusively");
    }
    c.jobs(format!("wait {} --for 7s", ids[0])).exits(124);
    c.cancel(first);
    c.jobs(format!("wait {} {}", ids[0], ids[1])).ok();
}

fn a_job_that_fits_only_the_busy_queue_starts(c: &Real) {
    let _disk = add_complex(c, "disk disk MEMORY <= YES YES 0 0");
    let _sizes = (
        give_queue(c, "short.q", "disk=50G"),
        give_queue(c, "all.q", "disk=200G"),
    );
    let busy = ["node01", "node02"]
        .map(|host| c.sleeper().native(format!("-l disk=150G,h={host}")).start());
    let id = c.job("true").native("-l disk=100G,mem_free=10M").submit();
    assert_outlook(c, id, "will_start").assert_stdout_has("disk=100G");
    for other in busy {
        c.cancel(other);
        c.await_gone(other);
    }
    c.jobs(format!("wait {id}")).ok();
}

fn what_no_host_could_give_never_starts(c: &Real) {
    for (request, words) in [
        ("-l h_vmem=65G", "64G"),
        ("-l h_vmem=65G -pe smp 4", "64G"),
        ("-l gpu=1 -pe smp 4", "only 2"),
        ("-l gpu=1,h=node02", "no host"),
        ("-l arch=vax -pe smp 2", "arch=vax"),
        ("-l mem_free=900T", "largest host"),
        ("-q short.q -pe smp 4", "quota allows 2 CPUs"),
    ] {
        assert_outlook(c, c.job("true").native(request).submit(), "never_starts")
            .assert_stdout_has(words);
    }
    let id = c.job("true").native("-l h_vmem=65G").submit();
    c.apply_fix(id, "unsatisfiable");
    c.jobs(format!("wait {id}")).ok();
}

fn a_delay_does_not_hide_a_lasting_obstacle(c: &Real) {
    let first = c.sleeper().start();
    assert_outlook(
        c,
        c.job("true")
            .after(first)
            .queue("short.q")
            .time_limit(3_600)
            .submit(),
        "never_starts",
    );
    assert_outlook(
        c,
        c.job("true")
            .after(first)
            .queue("short.q")
            .time_limit(60)
            .submit(),
        "will_start",
    );
    assert_outlook(
        c,
        c.job("true").native("-a 203501010000 -l gpu=3").submit(),
        "never_starts",
    );
}

fn a_job_is_blocked_only_if_it_needs_the_closed_host(c: &Real) {
    let _closed = c.change("qmod -d all.q@node02", "qmod -e all.q@node02");
    c.sleeper().queue("all.q").cpus(16).start();
    assert_outlook(
        c,
        c.job("true").queue("all.q").cpus(6).submit(),
        "will_start",
    );
    assert_outlook(c, c.job("true").native("-l h=node02").submit(), "blocked")
        .assert_stdout_has("node02");
}

fn another_user_is_told_the_schedulers_reason(c: &Real) {
    let set = |value| {
        format!(
            "sh -c 'f=$(mktemp); qconf -ssconf | sed \"/^schedd_job_info/s/ .*/ {value}/\" >$f; qconf -Msconf $f'"
        )
    };
    let _reasons = c.change(set("true"), set("false"));
    c.sleeper().gpus(2).start();
    let id = c.sleeper().user(User::Bob).gpus(1).submit();
    c.await_cause(id, "resources").assert_stdout_has("gpu=1");
}

fn a_job_is_not_moved_away_from_its_gpus(c: &Real) {
    let _model = add_complex(c, "gpu_a100 a100 INT <= YES YES 0 0");
    let _devices = give_queue(c, "all.q", "gpu_a100=1");
    let id = c.sleeper().held().native("-l gpu_a100=1").submit();
    c.jobs(format!("update {id} --queue short.q")).exits(1);
    c.jobs(format!("update {id} --queue all.q")).ok();
    c.cancel(id);
}
