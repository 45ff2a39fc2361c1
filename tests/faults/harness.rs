//! Each fault really breaks the cluster, and is really undone.

use crate::support::*;

on_all!(needs: [Scripts, Installed]; a_broken_controller_is_silent_until_restored);
on_slurm!(a_broken_database_or_munge_is_silent_until_restored);
on_sge!(the_accounting_delay_is_undone);

fn assert_breaks(c: &Real, daemon: Daemon, query: &str) {
    for fault in [Real::stop, Real::end] {
        let guard = fault(c, daemon);
        let run = c.run(format!("timeout -s KILL 1 {query}"));
        assert_ne!(run.code, 0, "{daemon:?}\n{run}");
        drop(guard);
        c.run(query).ok();
    }
}

fn a_broken_controller_is_silent_until_restored(c: &Real) {
    let id = c.sleeper().held().submit();
    assert_breaks(c, c.controller(), c.installed().list);
    assert_eq!(c.state(id), Some(State::Held));
    c.job("true").finish();
}

fn a_broken_database_or_munge_is_silent_until_restored(c: &Real) {
    assert_breaks(c, Daemon::Slurmdbd, "sacct");
    assert_breaks(c, c.authenticator(), "squeue");
    c.job("true").finish();
}

fn the_accounting_delay_is_undone(c: &Real) {
    let delay = c.delay_accounting();
    c.run("qconf -sconf")
        .ok()
        .assert_stdout_has("accounting_flush_time=00:00:15");
    drop(delay);
    let usual = if c.site() == Site::Private {
        "00:00:15"
    } else {
        "00:00:00"
    };
    c.run("qconf -sconf")
        .ok()
        .assert_stdout_has(&format!("accounting_flush_time={usual}"));
}
