//! `update`: it changes what was asked and nothing else, and never pretends.

use serde_json::json;

use crate::{control::postponed, support::*};

on_all!(needs: [Actions, Installed];
    each_setting_is_changed_and_reported_with_its_old_value,
    every_other_request_is_kept,
);
on_all!(needs: [Scripts, Actions, Installed];
    a_begin_time_is_set_and_lifted,
    each_id_gets_its_own_outcome_and_a_dry_run_changes_nothing,
    what_could_not_work_is_refused_before_anything_changes,
    a_running_job_keeps_its_cpus_and_is_given_no_more_time,
);
on_all!(needs: [Scripts, Actions, Sites]; a_job_runs_with_its_new_cpus_directory_and_output);
on_all!(needs: [Scripts, Actions, OpenDependencies]; a_dependency_is_replaced_and_cleared);
on_all!(needs: [Scripts, Actions, Arrays]; a_throttle_is_raised_and_lifted);
on_all!(needs: [Scripts, Actions, Arrays, Installed];
    of_an_array_only_the_waiting_tasks_are_changed,
);
on_slurm!(
    a_running_jobs_limit_is_shortened_unless_that_would_end_it,
    some_tasks_or_one_part_are_changed_alone,
    a_changed_task_is_shown_with_its_own_request,
    a_change_that_was_taken_in_part_says_which,
    the_cpus_of_several_processes_are_not_changed,
    an_error_file_is_never_left_behind_in_silence,
);
// On `private` no request can be checked against the nodes.
on_slurm!([Plain | Crowded]: changed_tasks_are_explained_together_and_apart_from_the_rest);
on_sge!(
    some_tasks_cannot_be_changed_alone,
    a_job_starts_if_its_new_predecessor_ends_during_the_update,
    a_job_in_error_is_mended_and_requeued,
    a_soft_limit_moves_with_the_time
);

#[track_caller]
fn update(c: &Real, arguments: String) -> String {
    c.jobs(format!("update {arguments} --json"))
        .ok()
        .column("message")
        .join("\n")
}

fn native(c: &Real, id: u64) -> Run {
    c.run(format!("{} {id}", c.installed().show)).ok()
}

fn each_setting_is_changed_and_reported_with_its_old_value(c: &Real) {
    let (old, new) = (c.profile.default_queue, c.profile.short_queue);
    let id = c
        .sleeper()
        .name("old")
        .held()
        .time_limit(3600)
        .memory(500)
        .queue(old)
        .submit();
    let flags = format!("{id} --name new --time 5m --cpus 2 --memory 1G --queue {new}");
    let changes = format!(
        "name old -> new, time 1h -> 5m, cpus 1 -> 2, memory 500M -> 1G, queue {old} -> {new}"
    );
    assert_eq!(update(c, flags.clone()), format!("updated: {changes}"));
    update(c, format!("{id} --account physics"));
    c.jobs(format!("show {id} --json")).ok().assert_fields(json!({
        "name": "new", "time_limit_seconds": 300, "cpus": 2, "memory_bytes": 1 << 30, "queue": new,
        "account": "physics", "state": "held",
    }));
    c.jobs(format!("update {flags} --json"))
        .ok()
        .assert_fields(json!({"action": "update", "outcome": "unchanged"}));
    let qos_code = match c.scheduler() {
        Scheduler::Slurm => 0,
        Scheduler::Sge | Scheduler::Pbs => 2,
    };
    let qos = c.jobs(format!("update {id} --qos onejob")).exits(qos_code);
    let qos_text = match c.scheduler() {
        Scheduler::Slurm => "qos normal -> onejob",
        Scheduler::Sge | Scheduler::Pbs => "has no QOS",
    };
    assert!((qos.stdout + &qos.stderr).contains(qos_text));
}

fn every_other_request_is_kept(c: &Real) {
    let job = c
        .sleeper()
        .held()
        .cpus(2)
        .memory(1024)
        .gpus(1)
        .time_limit(600);
    let requests = match c.scheduler() {
        Scheduler::Slurm => "-w node04",
        Scheduler::Sge => "-l hostname=node0*|other -soft -l mem_free=1G -hard",
        Scheduler::Pbs => "-l place=excl",
    };
    let id = job.native(requests).submit();
    let request = || {
        c.jobs(format!(
            "ls {id} -c cpus,memory_bytes,gpus,time_limit_seconds --csv --no-header"
        ))
        .ok()
    };
    let gpus = match c.scheduler() {
        Scheduler::Slurm | Scheduler::Pbs => 1,
        Scheduler::Sge => 2,
    };
    update(c, format!("{id} --time 2h"));
    assert_eq!(request().lines(), [format!("2,1073741824,{gpus},7200")]);
    update(c, format!("{id} --cpus 1"));
    assert_eq!(request().lines(), [format!("1,1073741824,{gpus},7200")]);
    let gres = if c.site() == Site::Crowded {
        "gpu:a100:1"
    } else {
        "gpu:1"
    };
    let requests_kept = match c.scheduler() {
        Scheduler::Slurm => ["ReqNodeList=node04", gres],
        Scheduler::Sge => ["hostname=node0*|other", "mem_free=1G"],
        Scheduler::Pbs => ["place = excl", "ngpus=1"],
    };
    for kept in requests_kept {
        native(c, id).assert_stdout_has(kept);
    }
}

fn a_job_runs_with_its_new_cpus_directory_and_output(c: &Real) {
    let id = c
        .job("echo $PWD ${SLURM_CPUS_PER_TASK:-$NSLOTS}; echo oops >&2")
        .cpus(64)
        .held()
        .submit();
    c.write("a dir/logs/keep", "");
    update(
        c,
        format!("{id} --cpus 2 --work-dir 'a dir' --output logs/%j.out"),
    );
    c.jobs(format!("release {id}")).ok();
    c.await_gone(id);
    assert_eq!(
        c.read(format!("a dir/logs/{id}.out")),
        format!("{} 2\noops\n", c.path("a dir").display())
    );
}

fn a_begin_time_is_set_and_lifted(c: &Real) {
    let id = postponed(c).submit();
    let far_east = |when| {
        c.command(format!("jobs update {id} --begin {when}"))
            .env("TZ", "XYZ-9")
            .run()
            .ok()
    };
    far_east("'2061-03-04 14:30'").assert_stdout_has("-> 2061-03-04 14:30");
    let shown = c
        .command(format!("{} {id}", c.installed().show))
        .env("TZ", "UTC0")
        .run();
    shown.assert_stdout_has("05:30:00");
    far_east("now").assert_stdout_has("begin 2061-03-04 14:30 -> now");
    c.await_state(id, State::Running);
}

fn a_dependency_is_replaced_and_cleared(c: &Real) {
    let [first, second] = [(); 2].map(|()| c.sleeper().held().submit());
    let id = c.job("touch ran").after(first).submit();
    assert_eq!(
        update(c, format!("{id} --after {second}")),
        format!("updated: after {first} -> {second}")
    );
    c.jobs(format!("ls {id}"))
        .ok()
        .assert_stdout_has(&format!("waiting for job {second}"));
    c.jobs(format!("update {second} --after {id}"))
        .exits(1)
        .assert_stdout_has("refused");
    c.jobs(format!("update {id} --after 9999999"))
        .exits(1)
        .assert_stderr_has("no such job");
    assert!(!c.path("ran").exists());
    assert!(
        update(c, format!("{id} --after none"))
            .starts_with(&format!("updated: after {second} -> none"))
    );
    eventually("the job to run", || c.path("ran").exists());
}

fn a_job_starts_if_its_new_predecessor_ends_during_the_update(c: &Real) {
    let [first, second] = [(); 2].map(|()| c.sleeper().held().submit());
    let id = c.job("touch ran").after(first).submit();
    c.write(
        "bin/qalter",
        format!("#!/bin/sh\nqdel {second} >/dev/null\nexec /usr/bin/qalter \"$@\"\n"),
    );
    let path = c.sh("printf %s $PWD/bin:$PATH").stdout;
    c.command(format!("jobs update {id} --after {second}"))
        .env("PATH", &path)
        .run();
    eventually("the job to run", || c.path("ran").exists());
}

fn a_throttle_is_raised_and_lifted(c: &Real) {
    let (id, plain) = (
        c.sleeper().array("1-3").throttle(1).start(),
        c.sleeper().held().submit(),
    );
    c.jobs(format!("update {plain} --throttle 2"))
        .exits(1)
        .assert_stdout_has("not an array");
    c.jobs(format!("update {id}_3 --throttle 2"))
        .exits(1)
        .assert_stdout_has("for the whole array");
    assert!(update(c, format!("{id} --throttle 2")).contains("throttle 1 -> 2"));
    c.await_state((id, 2), State::Running);
    assert_eq!(c.state((id, 3)), Some(State::Pending));
    assert!(update(c, format!("{id} --throttle 0")).contains("throttle 2 -> none"));
    c.await_state((id, 3), State::Running);
}

fn of_an_array_only_the_waiting_tasks_are_changed(c: &Real) {
    let id = c.sleeper().array("1-4").throttle(1).time_limit(600).start();
    let run = c.jobs(format!("update {id} --time 1m")).ok();
    run.assert_stdout_has("updated 3 tasks: time 10m -> 1m; left alone: 1 running");
    match c.scheduler() {
        Scheduler::Slurm => {
            c.run(format!("squeue -h -j {id} -t R -o %l"))
                .assert_stdout_is("10:00\n");
        }
        Scheduler::Sge => {
            run.assert_stderr_has("keep their old settings");
        }
        Scheduler::Pbs => {
            c.run(format!("qstat -f -w {id}[1]"))
                .assert_stdout_has("Resource_List.walltime = 00:10:00");
        }
    }
    c.sh(format!(
        "env jobs ls {id} -s pending --tasks --ids | env jobs update - --time 2m"
    ))
    .ok();
    c.jobs(format!("ls {id}_4 --json"))
        .ok()
        .assert_fields(json!({"time_limit_seconds": 120}));
}

fn each_id_gets_its_own_outcome_and_a_dry_run_changes_nothing(c: &Real) {
    let ended = c.job("true").finish();
    let [own, bobs] =
        [User::Amy, User::Bob].map(|user| c.sleeper().user(user).held().time_limit(600).submit());
    let planned = c.jobs(format!("update {own} --time 5m --dry-run")).ok();
    planned
        .assert_stdout_has("time 10m -> 5m")
        .assert_stderr_has(&format!("would run: {}", c.installed().update));
    let run = c
        .jobs(format!(
            "update 9999999 {bobs} {own} {ended} --time 5m --json"
        ))
        .exits(1);
    let (outcome, message) = c.answer_for_anothers_job();
    assert_eq!(
        run.column("outcome"),
        ["not_found", outcome, "done", "unchanged"]
    );
    assert_eq!(
        run.column("message")[1..3],
        [message, "updated: time 10m -> 5m"]
    );
}

fn what_could_not_work_is_refused_before_anything_changes(c: &Real) {
    let id = c.sleeper().name("kept").held().submit();
    for (flags, said) in [
        ("--queue slim", c.installed().queue_list),
        ("--work-dir gone", "gone does not exist"),
        ("--output logs/%j.out", "mkdir -p"),
        ("--time 30", "unit"),
        ("--state pending", "--state"),
    ] {
        // A name cannot be checked against partitions that the site hides.
        if c.is_hidden() && flags.starts_with("--queue") {
            continue;
        }
        // From 23.02 on, Slurm makes the directory.
        if flags.starts_with("--output") && c.is(Scheduler::Slurm) && c.slurm_is_at_least((23, 2)) {
            continue;
        }
        c.jobs(format!("update {id} --name lost {flags}"))
            .exits(2)
            .assert_stderr_has(said);
    }
    c.jobs(format!("update {id}"))
        .exits(2)
        .assert_stderr_has("nothing to change");
    c.jobs("update --name kept --time 5m").exits(2);
    native(c, id)
        .assert_stdout_has("kept")
        .assert_stdout_lacks("lost");
}

fn a_running_job_keeps_its_cpus_and_is_given_no_more_time(c: &Real) {
    let id = c.sleeper().time_limit(600).start();
    c.jobs(format!("update {id} --cpus 2"))
        .exits(1)
        .assert_stdout_has("it is running");
    let refusal = match c.scheduler() {
        Scheduler::Slurm | Scheduler::Pbs => "only an admin",
        Scheduler::Sge => "not apply it",
    };
    c.jobs(format!("update {id} --time 1h"))
        .exits(1)
        .assert_stdout_has(refusal);
    c.jobs(format!("ls {id} --json"))
        .ok()
        .assert_fields(json!({"cpus": c.cpus_given(1), "time_limit_seconds": 600}));
}

fn a_running_jobs_limit_is_shortened_unless_that_would_end_it(c: &Real) {
    let id = c.sleeper().time_limit(3600).start();
    c.jobs(format!("update {id} --time 1m --yes"))
        .exits(1)
        .assert_stdout_has("would end it");
    c.jobs(format!("update {id} --time 30m"))
        .ok()
        .assert_stdout_has("1h -> 30m")
        .assert_stderr_has("only an admin");
    c.command(format!("jobs update {id} --time 2h"))
        .user(User::Root)
        .run()
        .ok()
        .assert_stdout_has("30m -> 2h");
}

fn some_tasks_or_one_part_are_changed_alone(c: &Real) {
    let limits = |id| {
        c.sh(format!(
            "squeue -h -r -j {id} -o '%i %l' | sort | cut -d' ' -f2 | xargs"
        ))
        .ok()
        .stdout
    };
    let id = postponed(c)
        .array("1-5")
        .throttle(2)
        .time_limit(600)
        .submit();
    assert_eq!(
        update(c, format!("{id}_1-5:2 --time 5m")),
        "updated 3 tasks: time 10m -> 5m"
    );
    assert_eq!(limits(id), "5:00 10:00 5:00 10:00 5:00\n");
    assert_eq!(
        update(c, format!("{id} --time 1m --throttle 3")),
        "updated 5 tasks: time 10m and 5m -> 1m, throttle 2 -> 3"
    );
    let parts = c.sleeper().native("-H -t 10 -n1 : -t 10 -n1").submit();
    update(c, format!("{parts}+0 --time 5m"));
    assert_eq!(limits(parts), "5:00 10:00\n");
    update(c, format!("{parts} --time 2m"));
    assert_eq!(limits(parts), "2:00 2:00\n");
}

/// squeue folds all of these tasks into one row, with the request of the array.
fn a_changed_task_is_shown_with_its_own_request(c: &Real) {
    let array = postponed(c).array("1-9").time_limit(600).memory(500);
    let id = array.submit();
    update(c, format!("{id}_2 --time 5m --memory 1G --cpus 2"));
    update(c, format!("{id}_4 --account physics --time 3m"));
    c.jobs(format!("hold {id}_4-6")).ok();
    let listed = c.jobs(format!("ls {id} --json")).ok();
    assert_eq!(
        listed.column("id"),
        ["1,3,7-9", "2", "4", "5-6"].map(|tasks| format!("{id}_{tasks}"))
    );
    assert_eq!(
        listed.column("time_limit_seconds"),
        ["600", "300", "180", "600"]
    );
    let shown = c.jobs(format!("show {id}_2 --json")).ok();
    shown.assert_fields(json!({"time_limit_seconds": 300, "cpus": 2, "memory_bytes": 1 << 30}));
    assert_eq!(shown.record()["native"]["cpus-per-task"], "2");
    c.jobs(format!("show {id}_4 --json"))
        .ok()
        .assert_fields(json!({"state": "held", "account": "physics"}));
    c.jobs(format!("show {id}_3 --json"))
        .ok()
        .assert_fields(json!({"time_limit_seconds": 600, "cpus": 1, "memory_bytes": 500 << 20}));
    let shown = c.jobs(format!("show {id}")).ok();
    // The width of the labels depends on whether Slurm has looked at the job yet.
    let request = shown
        .stdout
        .lines()
        .find_map(|line| line.strip_prefix("  Request "));
    assert_eq!(
        request.map(str::trim_start),
        Some("1,3,5,6-9: 1 CPU, 500M of memory, 10m"),
        "{shown}"
    );
    shown
        .assert_stdout_has(" 2: 2 CPUs, 1G of memory, 5m\n")
        .assert_stdout_has(&format!("release {id}_5-6\n"))
        .assert_stdout_lacks("Each task");

    let first = c.sleeper().held().submit();
    let id = postponed(c).array("1-3").after(first).submit();
    let other = c.sleeper().held().submit();
    update(c, format!("{id}_2 --after {other}"));
    for (task, predecessor) in [(1, first), (2, other)] {
        let shown = c.jobs(format!("show {id}_{task} --json")).ok();
        assert_eq!(
            shown.record()["dependencies"][0]["id"],
            predecessor.to_string()
        );
    }
    update(c, format!("{id}_3 --after none"));
    c.jobs(format!("show {id}_3 --json"))
        .ok()
        .assert_fields(json!({"dependencies": []}));
}

fn changed_tasks_are_explained_together_and_apart_from_the_rest(c: &Real) {
    let id = postponed(c).array("1-6").submit();
    update(c, format!("{id}_1-2 --begin 5h"));
    c.sh(format!("scontrol update job={id}_5 MinMemoryNode=9900000"))
        .ok();
    eventually("the scheduler's reasons", || {
        c.sh(format!("squeue -hr -j {id} -o %r | sort -u")).stdout == "BeginTime\n"
    });
    let cases = c.jobs(format!("why {id} --json")).ok();
    assert_eq!(
        cases.column("id"),
        ["1-2", "3-4,6", "5"].map(|tasks| format!("{id}_{tasks}"))
    );
    assert_eq!(
        cases.column("outlook"),
        ["will_start", "will_start", "never_starts"]
    );
    c.jobs(format!("show {id}"))
        .ok()
        .assert_stdout_has(&format!("update {id}_1-2 --begin now"))
        .assert_stdout_has(&format!("{id}_5 will never start"))
        .assert_stdout_has("_%a");
}

fn a_change_that_was_taken_in_part_says_which(c: &Real) {
    let id = c.sleeper().held().time_limit(600).submit();
    let follower = c.sleeper().after(id).submit();
    let run = c
        .jobs(format!("update {id} --queue debug --after {follower}"))
        .exits(1);
    run.assert_stdout_has("Circular job dependency");
    let has_moved = native(c, id).stdout.contains("Partition=debug");
    assert_eq!(
        run.stdout
            .contains("these changes were made: queue batch -> debug"),
        has_moved,
        "{run}"
    );
    c.jobs(format!("update {id} --qos nosuch"))
        .exits(1)
        .assert_stdout_has("Invalid qos");
}

fn the_cpus_of_several_processes_are_not_changed(c: &Real) {
    let id = c.sleeper().native("-N1 -n4").held().submit();
    c.jobs(format!("update {id} --cpus 2"))
        .exits(1)
        .assert_stdout_has("divided among 4");
    native(c, id).assert_stdout_has("NumCPUs=4");
}

fn an_error_file_is_never_left_behind_in_silence(c: &Real) {
    let id = c.sleeper().native("-o out -e errors").held().submit();
    // Only later versions can move it.
    let run = c.jobs(format!("update {id} --output both"));
    let shown = native(c, id);
    assert_eq!(
        shown.stdout.matches("/both").count(),
        if run.code == 0 { 2 } else { 0 },
        "{run}{shown}"
    );
    assert!(
        run.code == 0 || run.stdout.contains("error file of its own"),
        "{run}"
    );
}

fn some_tasks_cannot_be_changed_alone(c: &Real) {
    let id = c.sleeper().array("1-5").held().time_limit(600).submit();
    c.jobs(format!("update {id}_2-3 --time 5m"))
        .exits(1)
        .assert_stdout_has(&format!("name {id} to do that"));
    native(c, id).assert_stdout_has("h_rt=600");
}

fn a_job_in_error_is_mended_and_requeued(c: &Real) {
    let id = c.job("echo fine").output("/no/such/out").submit();
    c.await_state(id, State::Error);
    c.sh(format!(
        "env jobs update {id} --output out && env jobs requeue {id}"
    ))
    .ok();
    eventually("the job's output", || c.read("out") == "fine\n");
}

fn a_soft_limit_moves_with_the_time(c: &Real) {
    let id = c.sleeper().held().native("-l h_rt=600,s_rt=540").submit();
    update(c, format!("{id} --time 1h"));
    native(c, id)
        .assert_stdout_has("h_rt=3600")
        .assert_stdout_has("s_rt=3540");
}
