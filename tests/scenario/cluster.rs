//! `nodes`, `queues`, `reservations` and `doctor` on clusters that are in use.

use serde_json::json;

use crate::support::*;

on_all!(needs: [Scripts, Arrays, Installed]; doctor_finds_every_daemon);
// On `private` Slurm shows users no nodes, partitions or reservations of others.
on_slurm!([Private]: what_the_site_hides_is_not_shown_as_empty);
on_slurm!(
    [Plain | Crowded]:
    a_drained_node_has_its_reason_and_nothing_free,
    a_node_in_two_queues_counts_once,
    maintenance_is_marked_and_announced,
    a_terminal_of_80_columns_shows_a_reason_whole,
);
on_all!(needs: [Scripts, Arrays, Nodes, Installed], unless: Real::is_hidden;
    gpus_in_use_are_not_free,
    queues_have_their_limits_and_everyones_jobs,
);
on_sge!(queues_that_share_a_host_do_not_add_up);

fn is_crowded_slurm(c: &Real) -> bool {
    c.is(Scheduler::Slurm) && c.site() == Site::Crowded
}

fn slurm_nodes(c: &Real) -> &'static [&'static str] {
    let all = &[
        "cloud01", "cloud02", "node01", "node02", "node03", "node04", "node05", "node06", "node07",
    ];
    if c.site() == Site::Crowded {
        all
    } else {
        &all[2..6]
    }
}

fn what_the_site_hides_is_not_shown_as_empty(c: &Real) {
    for command in ["nodes", "queues"] {
        c.jobs(format!("{command} --json"))
            .exits(1)
            .assert_stdout_is("")
            .assert_stderr_has("PrivateData");
    }
}

fn gpus_in_use_are_not_free(c: &Real) {
    let name = c.installed().gpu_node;
    let node = c.jobs(format!("nodes {name} --json")).ok().record();
    assert_eq!(
        [&node["state"], &node["gpus"], &node["gpus_free"]],
        [&json!("mixed"), &json!(2), &json!(0)]
    );
    let [free, total] =
        ["memory_free_bytes", "memory_bytes"].map(|key| node[key].as_u64().unwrap());
    // On the other profiles, Grid Engine may have more left of its memory consumable than this machine has in all.
    let is_all_free = free == total && c.is(Scheduler::Sge) && c.site() != Site::Plain;
    assert!(
        (node["load"].is_number() || c.is(Scheduler::Pbs)) && (free < total || is_all_free),
        "{node}"
    );
    assert!(
        c.jobs("nodes --cpus 1 --memory 1G --json")
            .ok()
            .column("name")
            .contains(&name.into())
    );
    let (with_a_gpu, gauge): (&[&str], _) = if is_crowded_slurm(c) {
        (&["node05"], "1/4 ")
    } else {
        (&[], "0/2 ░░░░░░")
    };
    assert_eq!(
        c.jobs("nodes --gpus 1 --json").ok().column("name"),
        with_a_gpu
    );
    c.jobs(format!("queues {}", c.installed().gpu_queue))
        .ok()
        .assert_stdout_has(gauge);
}

fn queues_have_their_limits_and_everyones_jobs(c: &Real) {
    let queues = c.jobs("partitions --json").ok();
    let mut limits = match c.scheduler() {
        Scheduler::Slurm => vec![
            ("batch", json!(432_000)),
            ("debug", json!(1800)),
            ("gpu", json!(null)),
        ],
        Scheduler::Sge => vec![("all.q", json!(null)), ("short.q", json!(600))],
        Scheduler::Pbs => vec![
            ("debug", json!(1800)),
            ("gpu", json!(null)),
            ("onejob", json!(null)),
            ("route", json!(null)),
            ("workq", json!(null)),
        ],
    };
    if is_crowded_slurm(c) {
        limits.extend(["shared", "scavenge", "urgent", "cloud"].map(|name| (name, json!(172_800))));
    }
    let record = |(name, limit)| json!({"name": name, "time_limit_seconds": limit, "default": matches!(name, "batch" | "workq")});
    queues.assert_fields(limits.into_iter().map(record).collect());
    let sum = |key| {
        queues
            .column(key)
            .iter()
            .map(|count| count.parse::<usize>().unwrap())
            .sum::<usize>()
    };
    let list_running = match c.scheduler() {
        Scheduler::Slurm => "squeue -h -t R",
        Scheduler::Sge => "qstat -u '*' | grep ' r '",
        Scheduler::Pbs => "qselect -T -s R",
    };
    let running = c.sh(list_running).ok();
    assert_eq!(sum("running"), running.lines().len());
    // The throttled array alone has 48 tasks waiting.
    let default = c
        .jobs(format!("queues {} --json", c.profile.default_queue))
        .ok();
    assert!(default.record()["pending"].as_u64() > Some(48), "{queues}");
}

fn doctor_finds_every_daemon(c: &Real) {
    let checks = c.jobs("doctor --json").ok();
    let lacking: Vec<_> = checks
        .column("name")
        .into_iter()
        .zip(checks.column("ok"))
        .filter(|(_, ok)| ok != "true")
        .collect();
    let lacking: Vec<_> = lacking.iter().map(|(name, _)| name).collect();
    let expected = match c.site() {
        Site::Private => match c.scheduler() {
            Scheduler::Slurm => &["visibility", "gpus", "shell"][..],
            Scheduler::Sge | Scheduler::Pbs => &["flush", "reasons", "shell"],
        },
        _ => match c.scheduler() {
            Scheduler::Slurm | Scheduler::Pbs => &["shell"][..],
            Scheduler::Sge => &["reasons", "shell"],
        },
    };
    assert_eq!(lacking, expected, "{checks}");
    let print_version = match c.scheduler() {
        Scheduler::Slurm => "sinfo -V",
        Scheduler::Sge => "qstat -help | sed -n 1p",
        Scheduler::Pbs => "qstat --version | sed 's/.* /OpenPBS /'",
    };
    let version = c.sh(print_version).ok().stdout;
    let program = c.path_of(c.installed().list);
    let directory = program.rsplit_once('/').unwrap().0;
    let report = c.command("jobs doctor").env("JOBS_SHELL", "zsh").run().ok();
    report
        .assert_stdout_has(&format!("{} in {directory}", version.trim()))
        .assert_stdout_has("set up for zsh");
    let daemon = match c.scheduler() {
        Scheduler::Slurm => "slurmdbd",
        Scheduler::Sge => "sge_qmaster",
        Scheduler::Pbs => "pbs_server",
    };
    report.assert_stdout_has(daemon);
    if !c.is(Scheduler::Pbs) {
        report.assert_stdout_has("JOBS_SCHEDULER chooses another");
    }
}

fn a_drained_node_has_its_reason_and_nothing_free(c: &Real) {
    let node = c.jobs("nodes -s DRAIN --json").ok().record();
    assert_eq!(
        [&node["name"], &node["reason"], &node["reason_by"]],
        ["node03", "replace DIMM 4", "root"]
    );
    let cpus = if c.site() == Site::Crowded { 16 } else { 8 };
    assert_eq!(
        [
            &node["cpus"],
            &node["cpus_free"],
            &node["memory_free_bytes"]
        ],
        [cpus, 0, 0]
    );
    assert!(node["reason_at"].is_string(), "{node}");
    assert!(
        !c.jobs("nodes --cpus 1 --json")
            .ok()
            .column("name")
            .contains(&"node03".into())
    );
}

fn a_node_in_two_queues_counts_once(c: &Real) {
    let nodes = c.jobs("nodes --json").ok();
    assert_eq!(nodes.column("name"), slurm_nodes(c));
    assert_eq!(
        c.jobs("nodes node01 --json").ok().record()["queues"],
        json!(["batch", "debug"])
    );
    let idle = c
        .sh("sinfo -h -o %C | cut -d/ -f2; sinfo -h -p batch -o %C | cut -d/ -f2")
        .ok();
    let free: u64 = nodes
        .column("cpus_free")
        .iter()
        .map(|free| free.parse::<u64>().unwrap())
        .sum();
    let free_in_batch = c.jobs("queues batch --json").ok().record()["cpus_free"]
        .as_u64()
        .unwrap();
    // sinfo counts as idle the CPUs that are reserved for bob.
    let reserved = if c.site() == Site::Crowded { 4 } else { 0 };
    assert_eq!(
        idle.lines(),
        [free, free_in_batch].map(|free| (free + reserved).to_string())
    );
    c.jobs("nodes -q debug -c name --no-header")
        .ok()
        .assert_stdout_is("node[01-02]\n");
}

fn maintenance_is_marked_and_announced(c: &Real) {
    let all = c.jobs("reservations --json").ok();
    let (names, nodes): (&[_], _) = match c.site() {
        Site::Crowded => (&["course", "maintenance"], "cloud[01-02],node[01-07]"),
        _ => (&["maintenance"], "node[01-04]"),
    };
    assert_eq!(all.column("name"), names);
    let window = all.json()[names.len() - 1].take();
    assert_eq!(
        [&window["name"], &window["maintenance"], &window["users"]],
        [&json!("maintenance"), &json!(true), &json!(["root"])]
    );
    assert_eq!(window["nodes"], json!(slurm_nodes(c)));
    for command in ["nodes", "queues"] {
        let run = c.jobs(command).ok();
        run.assert_stderr_has(&format!("maintenance on {nodes} starts"))
            .assert_stderr_has("the longest job that still fits is 5d2");
    }
}

fn a_terminal_of_80_columns_shows_a_reason_whole(c: &Real) {
    let terminal = c.command("jobs nodes").terminal(80, 24);
    let screen = terminal.await_text("root  replace DIMM 4");
    assert!(
        screen
            .lines()
            .any(|line| line.starts_with("node04") && line.contains("0/2")),
        "{screen}"
    );
}

fn queues_that_share_a_host_do_not_add_up(c: &Real) {
    let node = c.jobs("nodes node01 --json").ok().record();
    assert_eq!(node["queues"], json!(["all.q", "short.q"]));
    let cores = c
        .run("getconf _NPROCESSORS_ONLN")
        .ok()
        .stdout
        .trim()
        .parse::<u64>()
        .unwrap();
    assert_eq!(node["cpus"], cores.clamp(16, 20));
    let available = c.sh("qstat -g c | awk '/\\.q/ { print $5 }'").ok();
    let mut available: Vec<u64> = available
        .lines()
        .iter()
        .map(|slots| slots.parse().unwrap())
        .collect();
    if c.site() == Site::Crowded {
        // qstat also counts the 7 slots that an exclusive job leaves unused on node02.
        available[0] -= 7;
        // Amy has used all that the quota set gives her in short.q.
        available[1] = 0;
    }
    c.jobs("queues --json").ok().assert_fields(
        available
            .iter()
            .map(|free| json!({"cpus_free": free}))
            .collect(),
    );
}
