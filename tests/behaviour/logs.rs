//! `logs` finds a job's own file, and follows it.

use crate::support::*;

on_all!(needs: [Scripts]; a_waiting_job_has_a_path_and_no_log);
on_all!(needs: [Scripts, Actions];
    following_waits_for_the_start_survives_truncation_and_ends_with_the_job,
);
on_all!(needs: [Scripts, Installed];
    a_missing_or_unreadable_log_is_an_error_that_names_the_path,
    the_tail_of_a_huge_log_takes_little_memory,
    a_terminal_gets_no_escape_sequence_and_a_pipe_gets_every_byte,
);
on_all!(needs: [Scripts, Arrays, Sites]; patterns_are_expanded_for_a_running_task);
on_all!(needs: [Scripts, Submission, Installed]; an_ended_jobs_path_is_rebuilt_from_its_script);
on_all!(needs: [Scripts, Arrays, Submission, Installed];
    a_log_that_submit_named_is_found_after_the_end,
);
on_sge!(a_directory_gets_the_default_names);

fn await_file(c: &Real, name: &str, text: &str) {
    eventually(&format!("{text:?} in {name}"), || {
        std::fs::read_to_string(c.path(name)).is_ok_and(|log| log.contains(text))
    });
}

fn following_waits_for_the_start_survives_truncation_and_ends_with_the_job(c: &Real) {
    let script = "echo first line; until [ -e go ]; do sleep 0.1; done; echo new >log; until [ -e end ]; do sleep 0.1; done; echo last >>log";
    let id = c.job(script).output("log").held().submit();
    let follower = c.command(format!("jobs logs {id} -f")).spawn();
    eventually("the note that it waits", || {
        follower.stderr().contains("waiting for job")
    });
    c.jobs(format!("release {id}")).ok();
    eventually("the first line", || follower.stdout() == "first line\n");
    c.write("go", "");
    eventually("the new start", || follower.stdout().ends_with("new\n"));
    c.write("end", "");
    follower
        .wait()
        .ok()
        .assert_stdout_is("first line\nnew\nlast\n")
        .assert_stderr_has("started afresh");
}

fn patterns_are_expanded_for_a_running_task(c: &Real) {
    let on_node01 = match c.scheduler() {
        Scheduler::Slurm => "-w node01",
        Scheduler::Sge => "-l hostname=node01",
        Scheduler::Pbs => unreachable!("PBS lacks Sites"),
    };
    let pattern = match c.scheduler() {
        Scheduler::Slurm => "%u-%x-%A-%3a-%N.%%.log",
        Scheduler::Sge => "$USER-$JOB_NAME-$JOB_ID-00$TASK_ID-$HOSTNAME.%.log",
        Scheduler::Pbs => unreachable!("PBS lacks Sites"),
    };
    let id = c
        .job("echo task $TASK; sleep 900")
        .name("fit")
        .array("7-7")
        .native(on_node01)
        .output(pattern)
        .start();
    let file = format!("amy-fit-{id}-007-node01.%.log");
    await_file(c, &file, "task");
    c.jobs(format!("logs {id}_7"))
        .ok()
        .assert_stdout_is("task 7\n")
        .assert_stderr_is("");
    c.jobs(format!("logs {id}_7 --path"))
        .ok()
        .assert_stdout_is(&format!("{}\n", c.path(file).display()));
}

fn a_directory_gets_the_default_names(c: &Real) {
    c.run("mkdir out").ok();
    let id = c
        .job("echo one; echo two >&2; sleep 900")
        .name("fit")
        .native("-o out -e out/")
        .start();
    await_file(c, &format!("out/fit.e{id}"), "two");
    c.jobs(format!("logs {id}")).ok().assert_stdout_is("one\n");
    c.jobs(format!("logs {id} --stderr"))
        .ok()
        .assert_stdout_is("two\n");
}

fn a_log_that_submit_named_is_found_after_the_end(c: &Real) {
    c.write(
        "fit.sh",
        "#!/bin/sh\necho task ${SLURM_ARRAY_TASK_ID:-$SGE_TASK_ID$PBS_ARRAY_INDEX}\n",
    );
    let id = c
        .jobs("submit fit.sh --array 1-2 --output fit-%A_%a.log --wait")
        .ok()
        .stdout
        .trim()
        .to_string();
    c.write(format!("sample-{id}_2.log"), "data\n");
    c.run(format!("touch -t 202001010000 sample-{id}_2.log"))
        .ok();
    c.jobs(format!("logs {id}_2"))
        .ok()
        .assert_stdout_is("task 2\n");
}

fn a_waiting_job_has_a_path_and_no_log(c: &Real) {
    c.write("log", "an earlier job's\n");
    let id = c.sleeper().output("log").held().submit();
    c.jobs(format!("logs {id}"))
        .exits(1)
        .assert_stdout_is("")
        .assert_stderr_has("has not started");
    c.jobs(format!("logs {id} --path"))
        .ok()
        .assert_stdout_is(&format!("{}\n", c.path("log").display()));
}

fn a_missing_or_unreadable_log_is_an_error_that_names_the_path(c: &Real) {
    let id = c.job("echo up; sleep 900").output("log").start();
    await_file(c, "log", "up");
    let path = c.path("log").display().to_string();
    c.run("chmod 0 log").ok();
    c.jobs(format!("logs {id}"))
        .exits(1)
        .assert_stderr_has(&format!("{path} (permission denied)"));
    c.run("rm -f log").ok();
    c.jobs(format!("logs {id}"))
        .exits(1)
        .assert_stderr_has(&format!("tried {path}"));
}

fn the_tail_of_a_huge_log_takes_little_memory(c: &Real) {
    let id = c
        .job(
            "truncate -s 10G log; printf '\\nlast but one\\nlast\\n' >>log; touch ready; sleep 900",
        )
        .output("log")
        .start();
    eventually("the log", || c.path("ready").exists());
    c.sh(format!("ulimit -d 200000; env jobs logs {id} --tail 2"))
        .ok()
        .assert_stdout_is("last but one\nlast\n");
}

fn a_terminal_gets_no_escape_sequence_and_a_pipe_gets_every_byte(c: &Real) {
    let id = c
        .job(r"printf '\033]0;taken\007caf\351 \033[31mred\n'; touch ready; sleep 900")
        .output("log")
        .start();
    eventually("the log", || c.path("ready").exists());
    assert_eq!(
        c.jobs(format!("logs {id}")).ok().stdout_bytes,
        b"\x1b]0;taken\x07caf\xe9 \x1b[31mred\n"
    );
    let terminal = c.command(format!("jobs logs {id}")).terminal(80, 10);
    assert_eq!(terminal.wait(), 0);
    assert_eq!(terminal.styled_screen(), "caf\u{fffd} red");
    assert_ne!(terminal.property("pane_title"), "taken");
}

fn an_ended_jobs_path_is_rebuilt_from_its_script(c: &Real) {
    c.run("mkdir out").ok();
    c.write("fit.sh", "#!/bin/sh\n#SBATCH -o out/%x.%j.log\n#$ -cwd -j y -o out/$JOB_NAME.$JOB_ID.log\necho mine\n");
    let submit = match c.scheduler() {
        Scheduler::Slurm => "sbatch --parsable fit.sh",
        Scheduler::Sge => "qsub -terse fit.sh",
        Scheduler::Pbs => "qsub -f -j oe -o out/ fit.sh",
    };
    let id = c.adopt(
        c.run(submit)
            .ok()
            .stdout
            .trim()
            .split('.')
            .next()
            .unwrap()
            .parse()
            .unwrap(),
    );
    c.write(format!("out/fit.sh.{}.log", id + 1), "another job's\n");
    c.await_accounted(id);
    eventually("the controller to forget it", || {
        !c.is(Scheduler::Slurm) || c.run(format!("scontrol show job {id}")).code != 0
    });
    c.jobs(format!("logs {id}")).ok().assert_stdout_is("mine\n");
}
