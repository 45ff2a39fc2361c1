//! What only PBS does: its ids, its dependencies, its spooled logs and its public environments.

use serde_json::json;

use crate::support::*;

on_pbs!(
    native_ids_are_accepted_and_print_in_the_common_form,
    tasks_of_several_arrays_are_cancelled_and_the_server_survives,
    after_success_does_not_run_when_only_an_early_task_failed,
    a_job_that_pbs_deleted_for_its_dependency_is_run_again_with_it,
    a_job_behind_one_that_was_deleted_while_waiting_never_starts,
    no_output_or_file_has_another_users_environment,
    a_submitted_job_does_not_show_its_environment_to_others,
    a_running_jobs_log_can_be_read_unless_pbs_spools_it,
    what_the_owner_may_not_do_is_refused_with_a_way_that_works,
    a_routed_job_is_followed_to_its_queue,
    an_array_of_one_task_and_a_script_with_an_illegal_name_run,
    a_pending_job_runs_with_its_new_cpus_and_output,
    a_dependency_is_replaced_only_once_its_job_has_gone,
    a_shell_starts_in_the_current_directory,
    a_scripts_own_options_work_as_under_qsub,
    a_retry_gives_each_task_the_updates_that_reached_it,
);

fn native_ids_are_accepted_and_print_in_the_common_form(c: &Real) {
    let job = c.sleeper().held().submit();
    let array = c.sleeper().array("1-5").held().submit();
    for (native, common) in [
        (format!("{job}.node01"), job.to_string()),
        (format!("{array}[]"), format!("{array}_1-5")),
        (format!("{array}[].node01"), format!("{array}_1-5")),
        (format!("{array}[4].node01"), format!("{array}_4")),
    ] {
        c.jobs(format!("ls {native} --ids"))
            .ok()
            .assert_stdout_is(&format!("{common}\n"));
    }
    c.jobs(format!("kill {job}.elsewhere")).exits(1);
    assert!(c.is_queued(job));
}

fn tasks_of_several_arrays_are_cancelled_and_the_server_survives(c: &Real) {
    let [a, b] = [(); 2].map(|()| c.sleeper().array("1-5").held().submit());
    c.jobs(format!("kill {a}_3 {b}_2,4-5")).ok();
    c.jobs(format!("ls {a} {b} -s held --ids"))
        .ok()
        .assert_stdout_is(&format!("{a}_1-2,4-5\n{b}_1,3\n"));
}

fn after_success_does_not_run_when_only_an_early_task_failed(c: &Real) {
    let array = c
        .new_ids("submit --wrap '[ -e mended ] || [ $PBS_ARRAY_INDEX != 1 ]' --array 1-2%1 --hold")
        [0];
    let merge = c.new_ids(format!(
        "submit --wrap 'touch merged' --after-success {array}"
    ))[0];
    c.jobs(format!("release {array}")).ok();
    c.jobs(format!("wait {array} {merge}")).exits(4);
    c.await_gone(merge);
    c.await_cause(merge, "dependency_failed");
    assert!(!c.path("merged").exists());

    c.write("mended", "");
    c.new_ids(format!("retry {array} {merge} --wait"));
    assert!(c.path("merged").exists());
}

fn a_job_that_pbs_deleted_for_its_dependency_is_run_again_with_it(c: &Real) {
    let first = c.new_ids("submit --wrap 'ls mended >result' --hold")[0];
    let second = c.new_ids(format!("submit --wrap 'cp result seen' --after {first}"))[0];
    c.jobs(format!("release {first}")).ok();
    c.jobs(format!("wait {second} --json"))
        .exits(4)
        .assert_fields(json!({"state": "cancelled", "cause": "dependency_failed"}));

    c.write("mended", "");
    let again = c.ids_in(&c.apply_fix(second, "dependency_failed"));
    c.jobs(format!("wait {}", again[1])).ok();
    assert_eq!(c.read("seen"), "mended\n");
}

fn a_job_behind_one_that_was_deleted_while_waiting_never_starts(c: &Real) {
    let first = c.sleeper().held().submit();
    let id = c.new_ids(format!("submit --wrap true --after-any {first}"))[0];
    c.await_cause(id, "dependency");
    c.cancel(first);
    c.await_cause(id, "dependency_failed")
        .assert_fields(json!({"outlook": "never_starts"}));
    c.jobs(format!("wait {id}")).exits(4);
    assert_eq!(c.state(id), Some(State::Held));
}

fn no_output_or_file_has_another_users_environment(c: &Real) {
    let job = c.sleeper().user(User::Bob).held();
    let id = job
        .native("-v \"TOKEN=hush-1,F='a() { hush-2;\nhush-3 = x; }'\"")
        .submit();
    c.run(format!("qstat -f -w {id}"))
        .ok()
        .assert_stdout_has("hush-1");
    for command in [
        "ls --json",
        "show",
        "show --json",
        "why",
        "usage --csv",
        "retry --dry-run",
        "script",
    ] {
        let call = c
            .command(format!("jobs -v {command} {id}"))
            .env("JOBS_RECORD", "recording");
        call.run()
            .assert_stdout_lacks("hush")
            .assert_stderr_lacks("hush");
    }
    assert!(c.read("recording").contains(&format!("Job Id: {id}.")));
    c.offered_values("ls --all-users ");
    c.sh("grep -rl hush . $TMPDIR").assert_stdout_is("");
}

fn a_submitted_job_does_not_show_its_environment_to_others(c: &Real) {
    let submit = c.command("jobs submit --wrap 'echo $TOKEN' -o out --wait");
    let id = c.ids_in(&submit.env("TOKEN", "hush, 'é'").run().ok())[0];
    assert_eq!(c.read("out"), "hush, 'é'\n");
    c.run(format!("qstat -x -f -w {id}"))
        .ok()
        .assert_stdout_lacks("hush");
}

fn a_running_jobs_log_can_be_read_unless_pbs_spools_it(c: &Real) {
    let direct = c.new_ids("submit --wrap 'echo up; sleep 900' -o 'a %j.log'")[0];
    eventually("its first line", || {
        c.jobs(format!("logs {direct}")).stdout == "up\n"
    });

    c.write("log", "an earlier job's\n");
    c.run("chmod 666 log");
    let script = "echo mine; until [ -e end ]; do sleep 0.2; done";
    let spooled = c.job(script).output("log").native("-k n").start();
    c.jobs(format!("logs {spooled}"))
        .exits(1)
        .assert_stdout_is("")
        .assert_stderr_has("-k oed");
    let follower = c.command(format!("jobs logs {spooled} -f")).spawn();
    c.write("end", "");
    follower.wait().ok().assert_stdout_is("mine\n");
}

fn what_the_owner_may_not_do_is_refused_with_a_way_that_works(c: &Real) {
    let id = c.new_ids("submit --wrap 'echo run >>runs; sleep 900'")[0];
    eventually("the first run", || c.read("runs") == "run\n");
    c.await_state(id, State::Running);
    let way_out = |action: &str| -> Vec<String> {
        let refusal = c.jobs(format!("{action} {id} --yes")).exits(1);
        let quoted = refusal
            .assert_stdout_has("only an admin")
            .stdout
            .split('\'');
        quoted.skip(1).step_by(2).map(String::from).collect()
    };
    c.run(&way_out("suspend")[0]).ok();
    c.jobs(format!("kill {id} --signal CONT")).ok();
    let [kill, wait, retry] = &way_out("requeue")[..] else {
        panic!("expected three commands")
    };
    c.run(kill).ok();
    c.run(wait).exits(4);
    c.ids_in(&c.run(retry).ok());
    eventually("the second run", || c.read("runs") == "run\nrun\n");

    let array = c.sleeper().array("1-5").deferred().submit();
    c.jobs(format!("hold {array}_2"))
        .exits(1)
        .assert_stdout_has(&format!("name {array} to do that"));
}

fn a_routed_job_is_followed_to_its_queue(c: &Real) {
    c.jobs("submit --wrap true --queue route --time 2h --wait --json")
        .ok()
        .assert_fields(json!({"queue": "workq", "state": "completed"}));
}

fn an_array_of_one_task_and_a_script_with_an_illegal_name_run(c: &Real) {
    c.write(
        "fit (2).sh",
        "#!/bin/sh\n#PBS -J 1-1\necho $PBS_ARRAY_INDEX >>ran\n",
    );
    c.jobs("submit 'fit (2).sh' --wait --json")
        .ok()
        .assert_fields(json!({"name": "fit__2_.sh", "task": 1}));
    assert_eq!(c.read("ran"), "1\n");
    c.jobs("submit --wrap true --name lab/fit")
        .exits(2)
        .assert_stderr_has("such as 'lab_fit'");
}

fn a_pending_job_runs_with_its_new_cpus_and_output(c: &Real) {
    let id = c.job("echo $NCPUS; echo oops >&2").cpus(64).held().submit();
    c.jobs(format!("update {id} --work-dir /tmp"))
        .exits(2)
        .assert_stderr_has("cannot change the directory");
    c.jobs(format!("update {id} --cpus 2 --output %j.out")).ok();
    c.jobs(format!("release {id}")).ok();
    c.await_gone(id);
    assert_eq!(c.read(format!("{id}.out")), "2\noops\n");
}

fn a_dependency_is_replaced_only_once_its_job_has_gone(c: &Real) {
    let [first, second] = [(); 2].map(|()| c.job("true").held().submit());
    let id = c.job("touch ran").after(first).submit();
    c.jobs(format!("update {id} --after none"))
        .exits(1)
        .assert_stdout_has("submit it again");
    c.jobs(format!("update {id} --after {second}"))
        .exits(1)
        .assert_stdout_has(&format!("dependency on job {first}"));
    c.cancel(first);
    c.jobs(format!("update {id} --after {second}")).ok();
    c.jobs(format!("update {second} --after {id}"))
        .exits(1)
        .assert_stdout_has("a job that waits for it");
    c.jobs(format!("release {second}")).ok();
    eventually("the job to run", || c.path("ran").exists());
}

fn a_shell_starts_in_the_current_directory(c: &Real) {
    c.jobs("shell -- true")
        .exits(2)
        .assert_stderr_has("needs a terminal");
    let terminal = c
        .command("jobs shell --cpus 2")
        .env("SHELL", "/bin/sh")
        .terminal(200, 30);
    terminal.await_screen("a prompt", |screen| screen.trim_end().ends_with('$'));
    terminal
        .enter("echo $NCPUS in $PWD")
        .await_text(&format!("2 in {}", c.dir().display()));
    assert_eq!(terminal.enter("exit").wait(), 0);
}

fn a_scripts_own_options_work_as_under_qsub(c: &Real) {
    let input = c.write("in.txt", "staged\n");
    let head = format!(
        "#PBS -W sandbox=PRIVATE,stagein=copy@node01:{}",
        input.display()
    );
    c.write("a.sh", format!("#!/bin/sh\n{head}\n#PBS -k oe -l select=3:ncpus=2:ompthreads=2\ncat copy; echo $OMP_NUM_THREADS\n"));
    let submit = c.command("jobs submit a.sh -o out --node node02 --wait --json");
    submit
        .env("OMP_NUM_THREADS", "1")
        .run()
        .ok()
        .assert_fields(json!({"cpus": 6, "nodes": ["node02"], "cause": "none"}));
    assert_eq!(c.read("out"), "staged\n2\n");

    c.write("b.sh", "#!/bin/sh\n#PBS -v A=1,MISSING\ntrue\n");
    c.jobs("submit b.sh")
        .exits(2)
        .assert_stderr_has("MISSING, which is not set");
}

fn a_retry_gives_each_task_the_updates_that_reached_it(c: &Real) {
    let id = c
        .new_ids("submit --wrap '[ $PBS_ARRAY_INDEX = 1 ] || sleep 900' --array 1-4%1 --time 9m")
        [0];
    c.await_state((id, 2), State::Running);
    c.jobs(format!("update {id} --time 5m")).ok();
    // PBS now forgets task 1, so it has one record with the tasks that never ran.
    c.cancel(id);
    let again = Vec::from_iter(
        c.new_ids(format!("retry {id} --hold"))
            .iter()
            .map(u64::to_string),
    );
    let run = c
        .jobs(format!("ls {} --tasks --sort task --json", again.join(" ")))
        .ok();
    assert_eq!(
        run.column("time_limit_seconds"),
        ["540", "540", "300", "300"]
    );
}
