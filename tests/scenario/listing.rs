//! `ls` on the scenario: every job's state and size, the filters, and what a listing costs.

use serde_json::{Value, json};

use crate::{is_visible, support::*};

on_all!(needs: [Scripts, Arrays, Installed];
    every_job_is_in_the_state_that_its_name_says,
    records_have_every_key_and_csv_has_the_same,
    an_array_is_one_row_in_a_table_and_exact_records_elsewhere,
    an_ended_array_shows_which_tasks_failed,
    the_default_is_your_own_active_jobs,
    filters_select_by_state_queue_node_and_name,
    a_misspelt_filter_is_an_error_with_a_suggestion,
    columns_sorting_and_the_header_can_be_chosen,
    a_listing_makes_few_native_calls,
    a_closed_pipe_ends_quietly,
);
on_all!(needs: [Scripts, Arrays, Nodes, Installed]; cpus_memory_and_time_mean_the_same_on_both);
on_slurm!(
    a_sparse_array_keeps_its_whole_id,
    a_heterogeneous_job_has_a_row_for_each_part,
    with_both_schedulers_every_id_has_its_prefix,
);

on_slurm!([Crowded]: a_job_has_what_it_holds_now);

const KEYS: &str = "scheduler cluster id job_id task task_count name user account queue qos state native_state cause \
    reason nodes node_count cpus gpus memory_bytes time_limit_seconds time_unlimited elapsed_seconds submitted_at \
    started_at ended_at exit_code signal priority work_dir expected_start_at gpu_model project";

fn names(c: &Real, filters: &str) -> Vec<String> {
    let mut names = c.jobs(format!("ls --json {filters}")).ok().column("name");
    names.sort();
    names.dedup();
    names
}

fn named(c: &Real, name: &str) -> Value {
    c.jobs(format!("ls -a --all-users --json -n {name}"))
        .ok()
        .record()
}

fn states_promised_by(name: &str) -> &'static [&'static str] {
    match name {
        "running" | "steps" | "heterogeneous" => &["running"],
        "cloud-booting" => &["starting"],
        "suspended" => &["suspended"],
        "completed" | "one-busy-cpu-of-4" => &["completed"],
        "failed-exit-3" | "command-not-found" | "output-dir-missing" => &["failed"],
        "cancelled" | "dependency-deleted" => &["cancelled"],
        "timeout" => &["timeout"],
        "out-of-memory" => &["out_of_memory"],
        "array-throttled" => &["running", "running", "pending"],
        "array-task-3-fails" => &["completed", "completed", "failed", "completed", "completed"],
        _ if name.ends_with("-running") => &["running"],
        _ if name.starts_with("error-") => &["error"],
        _ if name.ends_with("held") || name.contains("odd") => &["held"],
        _ => &["pending"],
    }
}

fn every_job_is_in_the_state_that_its_name_says(c: &Real) {
    let all = c.jobs("ls -a --all-users --json").ok();
    all.assert_stderr_is(if c.is_hidden() {
        "warning: this site hides other users' jobs (PrivateData)\n"
    } else {
        ""
    });
    let rows: Vec<_> = all
        .column("name")
        .into_iter()
        .zip(all.column("state"))
        .collect();
    let jobs: Vec<_> = rows.chunk_by(|a, b| a.0 == b.0).collect();
    let count = match c.site() {
        Site::Plain => match c.scheduler() {
            Scheduler::Slurm => 31,
            Scheduler::Sge => 26,
            Scheduler::Pbs => 28,
        },
        Site::Crowded => match c.scheduler() {
            Scheduler::Slurm => 39,
            Scheduler::Sge | Scheduler::Pbs => 30,
        },
        Site::Private => match c.scheduler() {
            Scheduler::Slurm => 29,
            Scheduler::Sge | Scheduler::Pbs => 26,
        },
    };
    assert_eq!(jobs.len(), count, "{all}");
    for job in jobs {
        let (name, mut states) = (&job[0].0, job.iter().map(|row| &row.1).collect::<Vec<_>>());
        if name == "heterogeneous" {
            states.dedup();
        }
        assert_eq!(states, states_promised_by(name), "{name}");
    }
    assert_eq!(named(c, "failed-exit-3")["exit_code"], 3);
    assert_eq!(named(c, "dependency")["cause"], "dependency");
}

fn records_have_every_key_and_csv_has_the_same(c: &Real) {
    let keys: Vec<_> = KEYS.split_whitespace().collect();
    for record in c.jobs("ls -a --json").ok().json().as_array().unwrap() {
        assert_eq!(record.as_object().unwrap().keys().collect::<Vec<_>>(), keys);
    }
    assert!(
        c.jobs("ls --csv")
            .ok()
            .stdout
            .starts_with(&(keys.join(",") + "\r\n"))
    );
    c.jobs("ls --json -n no-such-name")
        .ok()
        .assert_stdout_is("[]\n");
}

fn cpus_memory_and_time_mean_the_same_on_both(c: &Real) {
    let size = |name| ["cpus", "memory_bytes"].map(|key| named(c, name)[key].as_u64().unwrap());
    assert_eq!(size("running"), [2, 1 << 30]);
    assert_eq!(size("one-busy-cpu-of-4"), [4, 4 << 30]);
    assert_eq!(named(c, "running")["time_limit_seconds"], 2 * 86_400);
    assert_eq!(
        c.command("jobs ls -n gpu-running --json")
            .user(User::Bob)
            .run()
            .ok()
            .record()["gpus"],
        2
    );
    let held = named(c, "held");
    assert_eq!(
        [&held["started_at"], &held["exit_code"], &held["nodes"]],
        [&Value::Null, &Value::Null, &json!([])]
    );
}

fn an_array_is_one_row_in_a_table_and_exact_records_elsewhere(c: &Real) {
    let id = c.id_of("array-throttled");
    let table = |flags: &str| {
        c.jobs(format!("ls {id} --no-header -c id,state {flags}"))
            .ok()
    };
    table("").assert_stdout_is(&format!("{id}  2 running, 48 pending\n"));
    table("-s pending").assert_stdout_is(&format!("{id}_3-50  48 pending\n"));
    assert_eq!(table("--tasks").lines().len(), 50);
    let records = c.jobs(format!("ls {id} --json")).ok();
    assert_eq!(
        records.column("id"),
        ["1", "2", "3-50"].map(|tasks| format!("{id}_{tasks}"))
    );
    assert_eq!(records.column("task_count"), ["1", "1", "48"]);
    c.jobs(format!("ls {id} -s running --ids"))
        .ok()
        .assert_stdout_is(&format!("{id}_1-2\n"));
    c.jobs(format!("ls {id}_[2-9%2] -s pending --ids"))
        .ok()
        .assert_stdout_is(&format!("{id}_3-9\n"));
}

fn an_ended_array_shows_which_tasks_failed(c: &Real) {
    let id = c.id_of("array-task-3-fails");
    c.jobs(format!("ls {id}"))
        .ok()
        .assert_stdout_has("4 completed, 1 failed");
    c.jobs(format!("ls {id} -s failed --ids"))
        .ok()
        .assert_stdout_is(&format!("{id}_3\n"));
}

fn the_default_is_your_own_active_jobs(c: &Real) {
    let has = |filters, name: &str| names(c, filters).iter().any(|listed| listed == name);
    assert!(has("", "running") && !has("", "completed") && !has("", "gpu-running"));
    assert!(has("-a", "completed") && !has("-u bob", "running") && has("-u bob,amy", "running"));
    for others in ["--all-users", "-u '*'", "-u bob"] {
        assert_eq!(
            has(others, "gpu-running"),
            is_visible(c, "gpu-running"),
            "{others}"
        );
    }
    if is_visible(c, "gpu-running") {
        assert_eq!(
            names(c, &c.id_of("gpu-running").to_string()),
            ["gpu-running"]
        );
    }
    c.command("jobs ls --json")
        .user(User::Root)
        .run()
        .ok()
        .assert_stdout_is("[]\n");
    let user_flag = match c.scheduler() {
        Scheduler::Slurm => "--user=amy",
        Scheduler::Sge | Scheduler::Pbs => "-u amy",
    };
    c.jobs("ls -v").ok().assert_stderr_has(user_flag);
}

fn filters_select_by_state_queue_node_and_name(c: &Real) {
    assert_eq!(names(c, "-s SUSPENDED"), ["suspended"]);
    let native_state = match c.scheduler() {
        Scheduler::Slurm | Scheduler::Pbs => "-t S",
        Scheduler::Sge => "-t s",
    };
    assert_eq!(names(c, native_state), ["suspended"]);
    let killed: Vec<_> = ["out-of-memory", "timeout"]
        .into_iter()
        .filter(|name| is_visible(c, name))
        .collect();
    assert_eq!(names(c, "-s timeout,out-of-memory"), killed);
    assert_eq!(names(c, "-n 'r?nn*' -n held"), ["held", "running"]);
    assert_eq!(names(c, "-w node[01-01] -n running -n held"), ["running"]);
    let in_debug: &[_] = if c.site() == Site::Crowded {
        &["over-partition-limit", "several-partitions"]
    } else {
        &["over-partition-limit"]
    };
    let by_queue = match c.scheduler() {
        Scheduler::Slurm => "-p debug",
        Scheduler::Sge => "-q all.q -n running",
        Scheduler::Pbs => "-q route,onejob -n queue-limit",
    };
    let in_queue = match c.scheduler() {
        Scheduler::Slurm => in_debug,
        Scheduler::Sge => &["running"],
        Scheduler::Pbs => &["queue-limit"],
    };
    assert_eq!(names(c, by_queue), in_queue);
    let by_account = match c.scheduler() {
        Scheduler::Slurm => "-A physics -n held",
        Scheduler::Sge => "-A sge -n held",
        Scheduler::Pbs => "-A physics -n held",
    };
    assert_eq!(names(c, by_account), ["held"]);
}

fn a_misspelt_filter_is_an_error_with_a_suggestion(c: &Real) {
    let misspelt_queue = match c.scheduler() {
        Scheduler::Slurm => ("-q bacth", "batch"),
        Scheduler::Sge => ("-q al.q", "all.q"),
        Scheduler::Pbs => ("-q wokrq", "workq"),
    };
    for (flags, meant) in [
        ("-u amyy", "amy"),
        ("-s pendng", "pending"),
        ("-c id,nmae", "name"),
        ("--sort -cpu", "cpus"),
        ("-w nod01", "node01"),
        misspelt_queue,
    ] {
        // A name cannot be checked against nodes and partitions that the site hides.
        if c.is_hidden() && ["node01", "batch"].contains(&meant) {
            c.jobs(format!("ls {flags}")).ok().assert_stdout_is("");
            continue;
        }
        c.jobs(format!("ls {flags}"))
            .exits(2)
            .assert_stdout_is("")
            .assert_stderr_has(&format!("'{meant}'?"));
    }
}

fn columns_sorting_and_the_header_can_be_chosen(c: &Real) {
    let two = "jobs ls -n running -n held";
    c.run(format!("{two} -c name,cpus --csv --sort cpus"))
        .ok()
        .assert_stdout_is("name,cpus\r\nheld,1\r\nrunning,2\r\n");
    c.run(format!("{two} -c name --no-header --sort -cpus"))
        .ok()
        .assert_stdout_is("running\nheld\n");
    let with_default = |flags| {
        c.command(format!("{two} {flags}"))
            .env("JOBS_COLUMNS", "name")
            .run()
            .ok()
    };
    with_default("").assert_stdout_is("NAME\nrunning\nheld\n");
    with_default("--json").assert_stdout_has("native_state");
    let work_dir = c.jobs("ls -n running -c work_dir --no-header").ok();
    work_dir.assert_stdout_has(&format!("runs/amy/{}", c.name()));
}

fn a_listing_makes_few_native_calls(c: &Real) {
    let widest = c.jobs("-v ls --all-users -c id,reason,work_dir").ok();
    assert!(widest.native_calls().len() <= 4, "{widest}");
    let calls = |user, flags| {
        c.command(format!("jobs ls -v {flags}"))
            .user(user)
            .run()
            .ok()
            .native_calls()
            .len()
    };
    let count = match c.scheduler() {
        Scheduler::Slurm | Scheduler::Pbs => 1,
        // Grid Engine is also asked how it counts.
        Scheduler::Sge => 2,
    };
    assert_eq!(calls(User::Bob, ""), count);
    // On Grid Engine one of amy's jobs may be held or may only wait for another, which takes a second look.
    // On Slurm, so do a job that asks for too much time, and a running job where memory is not counted.
    let uncounted = usize::from(c.is_hidden());
    let for_json = match c.scheduler() {
        Scheduler::Slurm | Scheduler::Pbs => 2 + uncounted,
        Scheduler::Sge => 3,
    };
    assert_eq!(calls(User::Amy, "--json"), for_json);
    let most = match c.scheduler() {
        Scheduler::Slurm | Scheduler::Pbs => 6 + uncounted + usize::from(c.is_oldest_slurm()),
        Scheduler::Sge => 6,
    };
    let hidden = c.is_hidden().then(|| c.id_of("gpu-running"));
    let ids: Vec<_> = (2..=22)
        .filter(|id| Some(*id) != hidden)
        .map(|id| id.to_string())
        .collect();
    for flags in ["-a", "-a --all-users --tasks", &ids.join(" ")] {
        assert!(
            calls(User::Amy, flags) <= most,
            "{}",
            c.jobs(format!("ls -v {flags}"))
        );
    }
}

fn a_closed_pipe_ends_quietly(c: &Real) {
    for format in ["", "--json", "--csv", "--ids"] {
        c.sh(format!("env jobs ls --tasks {format} | true"))
            .ok()
            .assert_stderr_is("");
    }
}

fn a_job_has_what_it_holds_now(c: &Real) {
    for (name, expected) in [
        (
            "resized-running",
            json!({"node_count": 1, "nodes": ["node01"], "cpus": 2}),
        ),
        (
            "exclusive-running",
            json!({"nodes": ["node07"], "cpus": 16}),
        ),
        ("v100-running", json!({"nodes": ["node05"], "gpus": 1})),
        ("preempted", json!({"nodes": [], "ended_at": null})),
    ] {
        c.jobs(format!("ls -a -n {name} --json"))
            .ok()
            .assert_fields(expected.clone());
        c.jobs(format!("show {} --json", c.id_of(name)))
            .ok()
            .assert_fields(expected);
    }
}

fn a_sparse_array_keeps_its_whole_id(c: &Real) {
    let expected = format!("{}_1-40:3,41,100-296:7,302\n", c.id_of("array-sparse-held"));
    let ids = c.jobs("ls -n array-sparse-held --ids").ok();
    let tasks = |id: &str| {
        c.jobs(format!("ls {id} --tasks --json"))
            .ok()
            .column("task")
    };
    assert_eq!(tasks(&ids.stdout), tasks(&expected));
    assert_eq!(tasks(&ids.stdout).len(), 45);
}

fn a_heterogeneous_job_has_a_row_for_each_part(c: &Real) {
    let id = c
        .jobs("ls -n heterogeneous --json")
        .ok()
        .column("job_id")
        .remove(0);
    assert_eq!(
        c.jobs(format!("ls {id} --json")).ok().column("id"),
        [format!("{id}+0"), format!("{id}+1")]
    );
    assert_eq!(
        c.jobs(format!("ls {id}+1 --json")).ok().column("id"),
        [format!("{id}+1")]
    );
}

fn with_both_schedulers_every_id_has_its_prefix(c: &Real) {
    let both = |line: &str| c.command(line).both_schedulers().run().ok();
    let on_sge = Real::new(Scheduler::Sge).id_of("running");
    assert_eq!(
        both("jobs ls -n running --json").column("id"),
        [
            format!("sge:{on_sge}"),
            format!("slurm:{}", c.id_of("running"))
        ]
    );
    // Slurm 20.11 starts its numbers at 2.
    both("jobs ls 2 --ids").assert_stdout_is("sge:2\nslurm:2\n");
    both("jobs ls SLURM:2 --ids").assert_stdout_is("slurm:2\n");
    both("jobs ls 2 --ids --scheduler sge").assert_stdout_is("2\n");
}
