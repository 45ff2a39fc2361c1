//! `nodes`, `queues`, `reservations` and `doctor` on clusters that are reconfigured or broken.

use serde_json::{Value, json};

use crate::support::*;

on_all!(needs: [Nodes, Installed]; a_silent_controller_is_named_and_never_an_empty_cluster);
// On `private` Slurm shows users no nodes or partitions.
on_all!(needs: [Nodes, Installed], unless: Real::is_hidden; a_stopped_queue_has_nothing_free);
on_slurm!([Plain | Crowded]: nodes_under_maintenance_have_nothing_free);
on_slurm!(
    a_silent_database_is_named_and_leaves_the_views_alone,
    a_silent_munge_is_told_from_a_silent_controller,
);
on_sge!(
    advance_reservations_are_listed_and_hold_slots,
    a_limit_of_days_is_read,
    doctor_tells_of_delayed_accounting
);

fn a_stopped_queue_has_nothing_free(c: &Real) {
    let (short, long) = (c.profile.short_queue, c.profile.default_queue);
    let _short = c.close_queue(short);
    let queue = c.jobs(format!("queues {short} --json")).ok().record();
    assert_eq!(
        [&queue["state"], &queue["cpus_free"]],
        [&json!("down"), &json!(0)]
    );
    c.jobs(format!("nodes -q {short} --cpus 1 --json"))
        .ok()
        .assert_stdout_is("[]\n");
    let node = c.jobs("nodes node01 --cpus 1 --json").ok().record();
    assert_eq!(
        node["reason"],
        match c.scheduler() {
            Scheduler::Slurm | Scheduler::Pbs => Value::Null,
            Scheduler::Sge => json!("short.q: disabled"),
        }
    );

    let _long = c.close_queue(long);
    let _third = c.is(Scheduler::Pbs).then(|| c.close_queue("onejob"));
    let node = c.jobs("nodes node01 --json").ok().record();
    assert_eq!(
        [
            &node["cpus_free"],
            &node["memory_free_bytes"],
            &node["gpus_free"]
        ],
        [0; 3]
    );
    assert_eq!(
        node["reason"],
        match c.scheduler() {
            Scheduler::Slurm | Scheduler::Pbs => "none of its queues is up",
            Scheduler::Sge => "disabled",
        }
    );
    match c.scheduler() {
        Scheduler::Slurm => {}
        Scheduler::Sge => assert!(
            node["state"].as_str().unwrap().starts_with("drain"),
            "{node}"
        ),
        Scheduler::Pbs => {}
    }
}

fn nodes_under_maintenance_have_nothing_free(c: &Real) {
    let _window = c.change(
        "scontrol create reservation Reservation=fans StartTime=now Duration=60 Users=root Flags=maint,ignore_jobs Nodes=node04",
        "scontrol delete Reservation=fans",
    );
    eventually("the maintenance to begin", || {
        c.jobs("nodes node04 --json").ok().record()["state"] == "maintenance"
    });
    let on_other_nodes = if c.site() == Site::Crowded { 2 } else { 0 };
    assert_eq!(
        c.jobs("queues gpu --json").ok().record()["gpus_free"],
        on_other_nodes
    );
    c.jobs("nodes")
        .ok()
        .assert_stderr_has("maintenance on node04 is under way until");
    c.jobs("nodes node01").ok().assert_stderr_lacks("under way");
}

fn advance_reservations_are_listed_and_hold_slots(c: &Real) {
    c.jobs("reservations --json").ok().assert_stdout_is("[]\n");
    let forced = if c.site() == Site::Private {
        "-l tmem=256M"
    } else {
        ""
    };
    let start = c
        .run("date -d '+50 hours 30 minutes' +%Y%m%d%H%M")
        .ok()
        .stdout;
    let later = format!(
        "qrsub -N 'Maint<a>&' -a {} -d 8:0:0 -q all.q@node01 -pe smp 2 {forced}",
        start.trim()
    );
    let _later = c.change(later, "qrdel -u root");
    let _now = c.change(
        format!("qrsub -N course -d 0:5:0 -q short.q -pe smp 3 -u amy,bob {forced}"),
        "qrdel course",
    );
    let all = c.jobs("reservations --json").ok();
    assert_eq!(all.column("name"), ["course", "Maint<a>&"]);
    assert_eq!(all.column("maintenance"), ["false", "true"]);
    assert_eq!(all.column("users"), [r#"["amy","bob"]"#, r#"["root"]"#]);
    assert_eq!(all.column("nodes"), [r#"["node01"]"#; 2]);
    eventually("the slots to be held", || {
        c.jobs("queues short.q --json").ok().record()["cpus_free"] == 1
    });
    c.jobs("queues")
        .ok()
        .assert_stderr_has("the longest job that still fits is 2d2h");
}

fn a_limit_of_days_is_read(c: &Real) {
    let _limit = c.change(
        "qconf -mattr queue h_rt 50:00:00 short.q",
        "qconf -mattr queue h_rt 00:10:00 short.q",
    );
    assert_eq!(
        c.jobs("queues short.q --json").ok().record()["time_limit_seconds"],
        50 * 3_600
    );
}

fn doctor_tells_of_delayed_accounting(c: &Real) {
    let _delay = c.delay_accounting();
    c.jobs("doctor")
        .ok()
        .assert_stdout_has("unknown for up to 15s")
        .assert_stdout_has("accounting_flush_time=00:00:00");
}

/// Runs doctor and the three views side by side, with the daemon stopped and then with it gone.
fn under_faults(c: &Real, daemon: Daemon, check: impl Fn(&dyn Fn(&str) -> Value, &[Run])) {
    // A sackd that hangs cannot be told from a controller that hangs.
    let faults = [Real::stop, Real::end]
        .into_iter()
        .skip(usize::from(daemon.name() == "sackd"));
    for fault in faults {
        let _fault = fault(c, daemon);
        let start = |command| {
            c.command(format!("jobs {command} --json --timeout 4s"))
                .spawn()
        };
        let [doctor, views @ ..] = ["doctor", "nodes", "queues", "reservations"]
            .map(start)
            .map(|child| child.wait());
        let checks = doctor.exits(3).json();
        let named = |name: &str| {
            checks
                .as_array()
                .unwrap()
                .iter()
                .find(|check| check["name"] == name)
                .cloned()
        };
        check(
            &|name| named(name).unwrap_or_else(|| panic!("no check of {name} in {checks}")),
            &views,
        );
    }
}

fn assert_fails(check: Value, part: &str) {
    assert!(
        check["ok"] == false
            && check["detail"].as_str().unwrap().contains(part)
            && check["fix"].is_string(),
        "{check}"
    );
}

fn a_silent_controller_is_named_and_never_an_empty_cluster(c: &Real) {
    let controller_check = match c.scheduler() {
        Scheduler::Slurm => "controller",
        Scheduler::Sge => "master",
        Scheduler::Pbs => "server",
    };
    under_faults(c, c.controller(), |check, views| {
        assert_fails(check(controller_check), c.controller().name());
        assert_eq!(check("commands")["ok"], true);
        // Where commands get their configuration from the controller, they can reach no other daemon without it.
        if c.is(Scheduler::Slurm) && !c.fetches_configuration() {
            assert!(check("accounting")["ok"] == true && check("authentication")["ok"] == true);
        }
        for view in views {
            view.clone()
                .exits(3)
                .assert_stdout_is("")
                .assert_stderr_has(c.controller().name());
        }
    });
}

fn a_silent_database_is_named_and_leaves_the_views_alone(c: &Real) {
    under_faults(c, Daemon::Slurmdbd, |check, views| {
        assert_fails(check("accounting"), "slurmdbd");
        assert_eq!(check("controller")["ok"], true);
        let codes = if c.is_hidden() { [1, 1, 0] } else { [0; 3] };
        assert_eq!(
            views.iter().map(|view| view.code).collect::<Vec<_>>(),
            codes
        );
    });
}

fn a_silent_munge_is_told_from_a_silent_controller(c: &Real) {
    let daemon = c.authenticator();
    under_faults(c, daemon, |check, views| {
        assert_fails(check("authentication"), daemon.name());
        assert_fails(check("controller"), "without authentication");
        for view in views {
            view.clone()
                .exits(3)
                .assert_stdout_is("")
                .assert_stderr_has(daemon.name());
        }
    });
}
