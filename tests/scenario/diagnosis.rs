//! Every job of the scenario gets the cause, the explanation, the usage and the log that its name says.

use serde_json::{Value, json};

use crate::{is_visible, support::*};

on_all!(needs: [Scripts, Arrays, Installed];
    every_job_gets_the_cause_that_its_name_says,
    with_no_id_why_covers_what_needs_attention_and_nothing_else,
    a_failure_comes_with_the_end_of_its_error_output,
    every_job_that_ran_has_its_own_log,
    a_job_that_could_not_write_its_log_is_not_given_anothers,
    show_has_the_request_the_place_and_the_paths,
    show_names_dependencies_and_failed_tasks,
    usage_is_set_against_the_request,
    usage_of_what_never_ran_is_null,
    usage_of_an_array_is_a_spread,
    every_page_fits_the_terminal,
    a_close_look_at_all_jobs_takes_few_calls,
);
on_slurm!(steps_and_components_are_shown);

fn about(c: &Real, command: &str, name: &str) -> Run {
    c.jobs(format!("{command} {}", c.id_of(name)))
}

/// Each job's name, cause and outlook, and words of its explanation.
fn expectations(c: &Real) -> Vec<[&'static str; 4]> {
    let gpu_request = if c.site() == Site::Private {
        "cuda=1"
    } else {
        "gpu=1"
    };
    let cancelled = match c.scheduler() {
        Scheduler::Slurm | Scheduler::Pbs => "cancelled by you",
        Scheduler::Sge => "cancelled",
    };
    let asked_for = match c.scheduler() {
        Scheduler::Slurm | Scheduler::Pbs => "asked for 50M",
        Scheduler::Sge => "asked for 100M",
    };
    let gpus = match c.scheduler() {
        Scheduler::Slurm | Scheduler::Pbs => "1 GPU",
        Scheduler::Sge => gpu_request,
    };
    let shared = [
        ["running", "none", "started", "is running on"],
        ["suspended", "none", "started", "is suspended"],
        ["completed", "none", "ended", "completed"],
        ["cancelled", "cancelled", "ended", cancelled],
        ["timeout", "timeout", "ended", "ran out of time"],
        ["failed-exit-3", "exit_code", "ended", "exit code 3"],
        ["array-task-3-fails", "exit_code", "ended", "exit code 1"],
        [
            "command-not-found",
            "command_not_found",
            "ended",
            "not found",
        ],
        ["out-of-memory", "out_of_memory", "ended", asked_for],
        ["held", "held", "blocked", "held by you"],
        [
            "dependency",
            "dependency",
            "will_start",
            "(running, now running)",
        ],
        [
            "begin-time",
            "begin_time",
            "will_start",
            "not to begin before",
        ],
        ["resources", "resources", "will_start", gpus],
        [
            "array-throttled",
            "array_throttle",
            "will_start",
            "at most 2 tasks",
        ],
    ];
    let slurm = vec![
        [
            "output-dir-missing",
            "bad_output_path",
            "ended",
            "/no/such/dir does not exist",
        ],
        [
            "dependency-never",
            "dependency_failed",
            "never_starts",
            "now failed: exit code 3",
        ],
        [
            "over-partition-limit",
            "unsatisfiable",
            "never_starts",
            "it asks for 2h, and queue debug allows 30m",
        ],
        ["qos-limit", "limit", "will_start", "QOS onejob"],
        [
            "blocked-by-maintenance",
            "reservation",
            "will_start",
            "would still fit",
        ],
        ["array-sparse-held", "held", "blocked", "held by you"],
    ];
    let sge = vec![
        [
            "error-workdir-missing",
            "bad_work_dir",
            "blocked",
            "/no/such/dir does not exist",
        ],
        [
            "error-output-dir-missing",
            "bad_output_path",
            "blocked",
            "/no/such/dir/out",
        ],
        ["error-exit-100", "exit_code", "blocked", "exited with 100"],
        [
            "no-such-arch",
            "unsatisfiable",
            "never_starts",
            "arch=sol-sparc64",
        ],
        ["too-many-slots", "unsatisfiable", "never_starts", "64"],
        ["array-stepped-held", "held", "blocked", "held by you"],
    ];
    let pbs = vec![
        [
            "error-output-dir-missing",
            "bad_output_path",
            "blocked",
            "/no/such/dir",
        ],
        [
            "dependency-deleted",
            "dependency_failed",
            "ended",
            "did not succeed",
        ],
        [
            "too-many-cpus",
            "unsatisfiable",
            "never_starts",
            "the most is 8 CPUs",
        ],
        [
            "fits-no-single-node",
            "unsatisfiable",
            "never_starts",
            "the most is 8 CPUs",
        ],
        [
            "no-such-arch",
            "unsatisfiable",
            "never_starts",
            "arch=sparc",
        ],
        ["queue-limit", "limit", "will_start", "queue onejob"],
        [
            "offline-node",
            "node_unavailable",
            "blocked",
            "replace DIMM 4",
        ],
        [
            "blocked-by-maintenance",
            "reservation",
            "will_start",
            "would still fit",
        ],
        ["array-stepped-held", "held", "blocked", "held by you"],
    ];
    let crowded = match c.scheduler() {
        Scheduler::Slurm => vec![
            [
                "preempted",
                "resources",
                "will_start",
                "will start by itself",
            ],
            ["several-partitions", "resources", "will_start", "urgent"],
        ],
        Scheduler::Sge => vec![
            ["behind-exclusive", "resources", "will_start", "exclusive"],
            ["quota-limit", "limit", "will_start", "short_slots"],
        ],
        Scheduler::Pbs => vec![],
    };
    let crowded = crowded.into_iter().filter(|_| c.site() == Site::Crowded);
    let own = match c.scheduler() {
        Scheduler::Slurm => slurm,
        Scheduler::Sge => sge,
        Scheduler::Pbs => pbs,
    };
    shared
        .into_iter()
        .chain(own)
        .chain(crowded)
        .filter(|[name, ..]| is_visible(c, name))
        .collect()
}

fn every_job_gets_the_cause_that_its_name_says(c: &Real) {
    for [name, cause, outlook, words] in expectations(c) {
        let run = about(c, "why --json", name).ok();
        // Nothing shows whether a hidden queue can take a job that is not due yet.
        let is_not_due = matches!(cause, "dependency" | "begin_time") && outlook == "will_start";
        let outlook = if is_not_due && c.is_hidden() {
            "unknown"
        } else {
            outlook
        };
        run.assert_fields(json!({"name": name, "cause": cause, "outlook": outlook}));
        let words = match name {
            "over-partition-limit" if c.is_hidden() => "more time than queue debug allows",
            "blocked-by-maintenance" if c.is_hidden() => "until maintenance is over",
            _ => words,
        };
        assert!(
            run.column("explanation")[0].contains(words),
            "expected {words:?}\n{run}"
        );
    }
}

fn with_no_id_why_covers_what_needs_attention_and_nothing_else(c: &Real) {
    let names = c.jobs("why --json").ok().column("name");
    for [name, ..] in expectations(c) {
        let is_fine = ["running", "completed", "cancelled"].contains(&name);
        assert_eq!(
            names.iter().any(|listed| listed == name),
            !is_fine,
            "{name} in {names:?}"
        );
    }
}

fn a_failure_comes_with_the_end_of_its_error_output(c: &Real) {
    let id = c.id_of("failed-exit-3");
    let run = c
        .command(format!("jobs why {id}"))
        .dir(submit_dir(c))
        .run()
        .ok();
    run.assert_stdout_has("| input.dat: bad header\n")
        .assert_stdout_has(&format!("fix: jobs logs {id} --stderr\n"));
}

/// Grid Engine forgets where an ended job ran, so its logs are found from there.
fn submit_dir(c: &Real) -> String {
    about(c, "show --json", "running")
        .ok()
        .column("work_dir")
        .remove(0)
}

fn every_job_that_ran_has_its_own_log(c: &Real) {
    let dir = submit_dir(c);
    let logs = |name, flags: &str| {
        c.command(format!("jobs logs {}{flags}", c.id_of(name)))
            .dir(&dir)
            .run()
            .ok()
    };
    logs("completed", "").assert_stdout_is("done\n");
    logs("failed-exit-3", "").assert_stdout_is("starting\n");
    logs("failed-exit-3", " --stderr").assert_stdout_is("input.dat: bad header\n");
    logs("command-not-found", " --stderr").assert_stdout_has("no_such_program");
    logs("running", "")
        .assert_stdout_has("tick 0\n")
        .assert_stderr_is("");
    let id = c.id_of("array-task-3-fails");
    let file = match c.scheduler() {
        Scheduler::Slurm => format!("array-task-3-fails_{id}_3.out"),
        Scheduler::Sge | Scheduler::Pbs => format!("array-task-3-fails.o{id}.3"),
    };
    logs("array-task-3-fails", "_3 --path").assert_stdout_is(&format!("{dir}/{file}\n"));
    assert_eq!(logs("array-task-3-fails", " --path").lines().len(), 5);
}

fn a_job_that_could_not_write_its_log_is_not_given_anothers(c: &Real) {
    let name = match c.scheduler() {
        Scheduler::Slurm => "output-dir-missing",
        Scheduler::Sge | Scheduler::Pbs => "error-output-dir-missing",
    };
    let id = c.id_of(name);
    let run = c
        .command(format!("jobs logs {id}"))
        .dir(submit_dir(c))
        .run()
        .exits(1);
    run.assert_stdout_is("")
        .assert_stderr_has("/no/such/dir/out");
}

fn show_has_the_request_the_place_and_the_paths(c: &Real) {
    let (id, dir) = (c.id_of("running"), submit_dir(c));
    let log = format!(
        "{dir}/{}",
        match c.scheduler() {
            Scheduler::Slurm => format!("amy_running_{id}.out"),
            Scheduler::Sge | Scheduler::Pbs => format!("running.o{id}"),
        }
    );
    let run = about(c, "show --json", "running").ok();
    run.assert_fields(json!({
        "cpus": 2, "memory_bytes": 1 << 30, "time_limit_seconds": 172_800, "node_count": 1,
        "stdout_path": log, "stderr_path": log, "paths_guessed": false, "dependencies": [],
    }));
    let record = run.record();
    assert!(
        ["submitted_at", "started_at", "account"]
            .iter()
            .all(|key| record[key].is_string()),
        "{run}"
    );
    assert!(
        record["native"]
            .as_object()
            .is_some_and(|fields| fields.len() > 3),
        "{run}"
    );
    run.assert_stdout_lacks("/usr/local/bin");
    about(c, "show", "running")
        .ok()
        .assert_stdout_has("2 CPUs, 1G of memory, 2d")
        .assert_stdout_has(&log);
}

fn show_names_dependencies_and_failed_tasks(c: &Real) {
    let on = c.id_of("running").to_string();
    let condition = match c.scheduler() {
        Scheduler::Slurm | Scheduler::Pbs => "succeed",
        Scheduler::Sge => "end",
    };
    about(c, "show --json", "dependency").ok().assert_fields(json!({
        "dependencies": [{"id": on, "condition": condition, "state": "running", "failed": false}],
    }));
    about(c, "show", "array-task-3-fails")
        .ok()
        .assert_stdout_has("failed: 3\n")
        .assert_stdout_has("completed: 1-2,4-5\n");
}

fn usage_is_set_against_the_request(c: &Real) {
    let run = about(c, "usage --json", "one-busy-cpu-of-4").ok();
    run.assert_fields(json!({"cpus": 4, "memory_bytes": 4_u64 << 30}));
    let figure = |key: &str| run.record()[key].as_f64().unwrap();
    // One CPU was busy for 4 s, as far as this machine had one to spare.
    assert!(
        figure("cpu_seconds") > 0.1 && figure("cpu_seconds") < 4.5,
        "{run}"
    );
    assert!(
        (figure("cpu_efficiency") - figure("cpu_seconds") / 4.0 / figure("elapsed_seconds")).abs()
            < 0.001,
        "{run}"
    );
    assert!(
        figure("peak_memory_bytes") > 1e5 && figure("memory_efficiency") < 0.05,
        "{run}"
    );
    assert!(about(c, "usage --json", "running").ok().record()["cpu_seconds"].is_number());
    let failed = if is_visible(c, "out-of-memory") {
        "out-of-memory"
    } else {
        "timeout"
    };
    assert!(
        c.jobs("usage --since 7d --json")
            .ok()
            .column("name")
            .contains(&failed.into())
    );
}

fn usage_of_what_never_ran_is_null(c: &Real) {
    about(c, "usage --json", "held").ok().assert_fields(json!({
        "cpu_seconds": null, "cpu_efficiency": null, "peak_memory_bytes": null, "memory_efficiency": null,
    }));
}

fn usage_of_an_array_is_a_spread(c: &Real) {
    about(c, "usage", "array-task-3-fails")
        .ok()
        .assert_stdout_has("least ")
        .assert_stdout_has(", median ");
}

fn every_page_fits_the_terminal(c: &Real) {
    for command in ["show", "usage"] {
        let terminal = c
            .command(format!("jobs {command} {}", c.id_of("running")))
            .terminal(50, 100);
        assert_eq!(terminal.wait(), 0);
        let screen = terminal.screen();
        // The terminal would wrap a long line to its left edge, where only the headline belongs.
        assert!(screen.lines().count() > 3, "{screen}");
        assert!(
            screen
                .lines()
                .skip(1)
                .all(|line| line.is_empty() || line.starts_with("  ")),
            "{screen}"
        );
    }
}

fn a_close_look_at_all_jobs_takes_few_calls(c: &Real) {
    for command in ["show", "usage", "why"] {
        let run = c.jobs(format!("-v {command} -a --json")).ok();
        assert!(
            run.native_calls().len() < 35 && run.column("id").len() > 10,
            "{run}"
        );
    }
}

fn steps_and_components_are_shown(c: &Real) {
    let steps = about(c, "usage --json", "steps").ok().record()["steps"].clone();
    let summary = |step: &Value| {
        format!("{} {} {}", step["name"], step["state"], step["tasks"]).replace('"', "")
    };
    let mut steps: Vec<String> = steps.as_array().unwrap().iter().map(summary).collect();
    if c.has_step_manager() {
        assert_eq!(steps.remove(1), "extern running 2");
    }
    assert_eq!(
        steps,
        [
            "batch running 1",
            "true completed 2",
            "false failed 1",
            "sleep running 2"
        ]
    );
    let id = c.id_of("heterogeneous");
    assert_eq!(
        about(c, "show --json", "heterogeneous").ok().column("id"),
        [format!("{id}+0"), format!("{id}+1")]
    );
}
