//! `nodes`, `queues`, `reservations` and `doctor` on clusters that are in use.

use serde_json::json;

use crate::support::*;

on_both!(gpus_in_use_are_not_free, queues_have_their_limits_and_everyones_jobs, doctor_finds_every_daemon);
on_slurm!(
    a_drained_node_has_its_reason_and_nothing_free,
    a_node_in_two_queues_counts_once,
    maintenance_is_marked_and_announced,
    a_terminal_of_80_columns_shows_a_reason_whole,
);
on_sge!(queues_that_share_a_host_do_not_add_up);

fn gpus_in_use_are_not_free(c: &Real) {
    let name = c.pick("node04", "node01");
    let node = c.jobs(format!("nodes {name} --json")).ok().record();
    assert_eq!([&node["state"], &node["gpus"], &node["gpus_free"]], [&json!("mixed"), &json!(2), &json!(0)]);
    assert!(node["load"].is_number() && node["memory_free_bytes"].as_u64() < node["memory_bytes"].as_u64(), "{node}");
    assert!(c.jobs("nodes --cpus 1 --memory 1G --json").ok().column("name").contains(&name.into()));
    c.jobs("nodes --gpus 1 --json").ok().assert_stdout_is("[]\n");
    c.jobs(format!("queues {}", c.pick("gpu", "all.q"))).ok().assert_stdout_has("0/2 ░░░░░░");
}

fn queues_have_their_limits_and_everyones_jobs(c: &Real) {
    let queues = c.jobs("partitions --json").ok();
    assert_eq!(queues.column("name"), c.pick(&["batch", "debug", "gpu"][..], &["all.q", "short.q"]));
    assert_eq!(queues.column("time_limit_seconds"), c.pick(&["432000", "1800", "null"][..], &["null", "600"]));
    assert_eq!(queues.column("default"), c.pick(&["true", "false", "false"][..], &["false", "false"]));
    let sum = |key| queues.column(key).iter().map(|count| count.parse::<usize>().unwrap()).sum::<usize>();
    let running = c.sh(c.pick("squeue -h -t R", "qstat -u '*' | grep ' r '")).ok();
    assert_eq!(sum("running"), running.lines().len());
    // The throttled array alone has 48 tasks waiting.
    assert!(queues.json()[0]["pending"].as_u64() > Some(48), "{queues}");
}

fn doctor_finds_every_daemon(c: &Real) {
    let checks = c.jobs("doctor --json").ok();
    let lacking: Vec<_> =
        checks.column("name").into_iter().zip(checks.column("ok")).filter(|(_, ok)| ok != "true").collect();
    let lacking: Vec<_> = lacking.iter().map(|(name, _)| name).collect();
    assert_eq!(lacking, c.pick(&["shell"][..], &["reasons", "shell"]), "{checks}");
    let version = c.sh(c.pick("sinfo -V", "qstat -help | sed -n 1p")).ok().stdout;
    let report = c.command("jobs doctor").env("JOBS_SHELL", "zsh").run().ok();
    report.assert_stdout_has(&format!("{} in /usr/bin", version.trim())).assert_stdout_has("set up for zsh");
    report.assert_stdout_has(c.pick("slurmdbd", "sge_qmaster")).assert_stdout_has("JOBS_SCHEDULER chooses another");
}

fn a_drained_node_has_its_reason_and_nothing_free(c: &Real) {
    let node = c.jobs("nodes -s DRAIN --json").ok().record();
    assert_eq!([&node["name"], &node["reason"], &node["reason_by"]], ["node03", "replace DIMM 4", "root"]);
    assert_eq!([&node["cpus"], &node["cpus_free"], &node["memory_free_bytes"]], [8, 0, 0]);
    assert!(node["reason_at"].is_string(), "{node}");
    assert!(!c.jobs("nodes --cpus 1 --json").ok().column("name").contains(&"node03".into()));
}

fn a_node_in_two_queues_counts_once(c: &Real) {
    let nodes = c.jobs("nodes --json").ok();
    assert_eq!(nodes.column("name"), ["node01", "node02", "node03", "node04"]);
    assert_eq!(nodes.json()[0]["queues"], json!(["batch", "debug"]));
    let idle = c.sh("sinfo -h -o %C | cut -d/ -f2; sinfo -h -p batch -o %C | cut -d/ -f2").ok();
    let free: u64 = nodes.column("cpus_free").iter().map(|free| free.parse::<u64>().unwrap()).sum();
    assert_eq!(idle.lines(), [free.to_string(), c.jobs("queues batch --json").ok().column("cpus_free").remove(0)]);
    c.jobs("nodes -q debug -c name --no-header").ok().assert_stdout_is("node[01-02]\n");
}

fn maintenance_is_marked_and_announced(c: &Real) {
    let window = c.jobs("reservations --json").ok().record();
    assert_eq!(
        [&window["name"], &window["maintenance"], &window["users"]],
        [&json!("maintenance"), &json!(true), &json!(["root"])]
    );
    assert_eq!(window["nodes"], json!(["node01", "node02", "node03", "node04"]));
    for command in ["nodes", "queues"] {
        let run = c.jobs(command).ok();
        run.assert_stderr_has("maintenance on node[01-04] starts")
            .assert_stderr_has("the longest job that still fits is 5d2");
    }
}

fn a_terminal_of_80_columns_shows_a_reason_whole(c: &Real) {
    let terminal = c.command("jobs nodes").terminal(80, 24);
    let screen = terminal.await_text("root  replace DIMM 4");
    assert!(screen.lines().any(|line| line.starts_with("node04") && line.contains("0/2")), "{screen}");
}

fn queues_that_share_a_host_do_not_add_up(c: &Real) {
    let node = c.jobs("nodes --json").ok().record();
    assert_eq!(node["queues"], json!(["all.q", "short.q"]));
    let cores = c.run("getconf _NPROCESSORS_ONLN").ok().stdout.trim().parse::<u64>().unwrap();
    assert_eq!(node["cpus"], cores.clamp(16, 20));
    let available = c.sh("qstat -g c | awk '/\\.q/ { print $5 }'").ok();
    assert_eq!(c.jobs("queues --json").ok().column("cpus_free"), available.lines());
}
