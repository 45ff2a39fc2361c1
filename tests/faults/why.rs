//! `why` and history on a cluster that an admin has changed.

use serde_json::json;

use crate::support::*;

on_all!(needs: [Scripts, Installed]; a_job_that_waits_for_resources_has_its_place_in_line);
on_all!(needs: [Scripts, Actions, Installed]; a_closed_queue_is_named_and_the_fix_moves_the_job);
on_slurm!(
    a_drained_node_is_named_with_its_reason,
    an_accounts_cap_comes_with_its_use,
    the_fix_for_maintenance_fits_the_job_in_before_it,
    a_node_failure_is_named,
);
on_sge!(
    a_failed_prolog_comes_with_its_exit_status,
    a_job_between_the_queue_and_accounting_is_not_unknown_to_show
);

fn a_closed_queue_is_named_and_the_fix_moves_the_job(c: &Real) {
    let _closed = c.close_queue(c.profile.short_queue);
    let id = c
        .sleeper()
        .queue(c.profile.short_queue)
        .time_limit(300)
        .submit();
    c.await_cause(id, "node_unavailable")
        .assert_stdout_has(&format!("queue {} is closed", c.profile.short_queue));
    if c.is_hidden() {
        c.jobs(format!("update {id} --queue batch")).ok();
    } else {
        c.apply_fix(id, "node_unavailable");
    }
    c.await_state(id, State::Running);
}

fn a_job_that_waits_for_resources_has_its_place_in_line(c: &Real) {
    c.sleeper().gpus(2).time_limit(3600).start();
    let [first, second] = [(); 2].map(|()| c.sleeper().gpus(1).time_limit(3600).submit());
    let run = c.await_cause(first, "resources");
    run.assert_stdout_has("number 1 of 2 in line")
        .assert_stderr_is("");
    assert_eq!(run.stdout.contains("0 of 2 GPUs"), !c.is_hidden(), "{run}");
    // The scheduler may have looked at the first job before the second was submitted.
    eventually("the second job's place in line", || {
        c.jobs(format!("why {second}"))
            .ok()
            .stdout
            .contains("number 2 of 2 in line")
    });
    if c.is(Scheduler::Slurm) {
        eventually("the estimate", || {
            c.jobs(format!("why {first}"))
                .stdout
                .contains("expects it to start")
        });
        run.assert_stdout_has("its priority is");
    }
}

fn a_drained_node_is_named_with_its_reason(c: &Real) {
    let _drained = c.change(
        "scontrol update NodeName=node03 State=DRAIN 'Reason=replace DIMM 4'",
        "scontrol update NodeName=node03 State=RESUME",
    );
    let id = c.sleeper().native("-w node03").submit();
    if c.is_hidden() && c.slurm_is_at_least((24, 11)) {
        // This release gives a drained node the reason of a busy one.
        c.await_cause(id, "unknown")
            .assert_stdout_has("no nodes in service for --nodelist=node03");
        return;
    }
    let words = if c.is_hidden() {
        "out of service (node03)"
    } else {
        "node03 is drained: replace DIMM 4"
    };
    c.await_cause(id, "node_unavailable")
        .assert_stdout_has(words);
}

fn an_accounts_cap_comes_with_its_use(c: &Real) {
    let cap = |cpus: i32| format!("sacctmgr -i modify account physics set GrpTRES=cpu={cpus}");
    let _capped = c.change(cap(4), cap(-1));
    let used = c.cpus_given(3);
    c.sleeper().cpus(3).start();
    let run = c.await_cause(c.sleeper().cpus(2).submit(), "limit");
    run.assert_fields(json!({"outlook": "will_start"}));
    if c.is_hidden() {
        run.assert_stdout_has("account physics allows no more CPUs");
        return;
    }
    run.assert_stdout_has("account physics allows 4 CPUs")
        .assert_stdout_has(&used.to_string());
    let too_large = c.sleeper().cpus(6).submit();
    c.await_cause(too_large, "unsatisfiable")
        .assert_fields(json!({"fix": format!("jobs update {too_large} --cpus 4")}));
}

fn the_fix_for_maintenance_fits_the_job_in_before_it(c: &Real) {
    let _reserved = c.change(
        "scontrol create reservation ReservationName=m StartTime=now+5hours Duration=60 Users=root Flags=maint Nodes=ALL",
        "scontrol delete ReservationName=m",
    );
    let id = c.sleeper().time_limit(86_400).submit();
    if c.is_hidden() {
        c.await_cause(id, "reservation")
            .assert_stdout_has("--time DURATION");
        c.jobs(format!("update {id} --time 1h")).ok();
    } else {
        c.apply_fix(id, "reservation");
    }
    c.await_state(id, State::Running);
}

fn a_node_failure_is_named(c: &Real) {
    let id = c.sleeper().native("-w node03 --no-requeue").start();
    // The node may have returned by itself.
    let resume = "sh -c 'scontrol update NodeName=node03 State=RESUME || sinfo -hn node03 -t idle -o %N | grep node03'";
    let _down = c.change(
        "scontrol update NodeName=node03 State=DOWN Reason=lost",
        resume,
    );
    c.await_cause(id, "node_failure")
        .assert_fields(json!({"state": "node_failure"}))
        .assert_stdout_has("(node03)");
}

fn a_failed_prolog_comes_with_its_exit_status(c: &Real) {
    let prolog = c.write("prolog", "#!/bin/sh\nexit 100\n");
    c.run("chmod +x prolog").ok();
    let set = |value: &str| format!("qconf -mattr queue prolog {value} short.q");
    let _broken = c.change(set(prolog.to_str().unwrap()), set("NONE"));
    c.await_cause(c.sleeper().queue("short.q").submit(), "prolog_failed")
        .assert_stdout_has("exit status 100");
}

fn a_job_between_the_queue_and_accounting_is_not_unknown_to_show(c: &Real) {
    let _delayed = c.delay_accounting();
    let id = c.job("echo hello; exit 3").submit();
    c.await_gone(id);
    c.jobs(format!("logs {id}"))
        .ok()
        .assert_stdout_is("hello\n");
    c.jobs(format!("usage {id}"))
        .ok()
        .assert_stdout_lacks("has not run");
    // Every answer until the record is written must succeed, and none may claim an outcome that it does not know.
    eventually("the record", || {
        let state = c.jobs(format!("show {id} --json")).ok().column("state");
        assert!(state == ["unknown"] || state == ["failed"], "{state:?}");
        state == ["failed"]
    });
}
