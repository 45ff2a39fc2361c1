//! Native commands that are wrapped, cut off, chatty or not the real thing.

use serde_json::json;

use crate::support::*;

/// Each scheduler with jobs 1 to 3, and the command that lists them.
fn clusters() -> [(Fake, &'static str); 2] {
    let (slurm, sge) = (Fake::idle_slurm(), Fake::idle_sge());
    slurm.squeue(&["JobID=1", "JobID=2", "JobID=3"]);
    sge.qstat(&["JB_job_number=1", "JB_job_number=2", "JB_job_number=3"]);
    [(slurm, "squeue"), (sge, "qstat")]
}

#[test]
fn output_cut_off_in_mid_record_is_a_failure_that_keeps_the_whole_records() {
    for (fake, program) in clusters() {
        fake.wrap(program, r#"real "$@" | head -c -80"#);
        let run = fake.jobs("ls --json").exits(3);
        assert_eq!(run.assert_stderr_has("cut off").column("id"), ["1", "2"]);
        fake.jobs("ls 3")
            .exits(3)
            .assert_stderr_lacks("no such job");
    }
}

#[test]
fn output_cut_off_before_its_first_record_ends_is_not_an_empty_list() {
    for length in [1, 3, 40, 120] {
        for (fake, program) in clusters() {
            fake.wrap(program, &format!(r#"real "$@" | head -c {length}"#));
            fake.jobs("ls --json")
                .exits(3)
                .assert_stdout_is("")
                .assert_stderr_has(program);
        }
    }
}

#[test]
fn a_banner_around_the_output_is_passed_over() {
    for (fake, program) in clusters() {
        fake.wrap(
            program,
            r#"printf '*** <Welcome> & hello\n\n3 days to maintenance\n'; real "$@"; echo Goodbye"#,
        );
        fake.jobs("ls --ids")
            .ok()
            .assert_stdout_is("1\n2\n3\n")
            .assert_stderr_is("");
    }
    let fake = Fake::idle_slurm();
    fake.wrap("squeue", "echo 3 days to maintenance");
    fake.jobs("ls --json")
        .ok()
        .assert_fields(json!([]))
        .assert_stderr_is("");
}

#[test]
fn line_ends_from_a_remote_terminal_change_nothing() {
    for (fake, program) in clusters() {
        fake.wrap(program, r#"real "$@" | sed 's/$/\r/'"#);
        fake.jobs("ls --ids")
            .ok()
            .assert_stdout_is("1\n2\n3\n")
            .assert_stderr_is("");
    }
}

#[test]
fn warnings_of_a_command_that_succeeded_are_passed_on() {
    for (fake, program) in clusters() {
        fake.wrap(
            program,
            r#"printf 'your quota is \033[31mfull\n' >&2; real "$@""#,
        );
        let run = fake.jobs("ls --ids").ok();
        run.assert_stdout_is("1\n2\n3\n")
            .assert_stderr_has("your quota is")
            .assert_stderr_lacks("\x1b");
    }
}

#[test]
fn a_child_that_a_wrapper_leaves_holding_the_pipe_is_not_waited_for() {
    for (fake, program) in clusters() {
        fake.wrap(program, r#"sleep 600 & echo $! >>children; real "$@""#);
        fake.jobs("ls --ids --timeout 10m")
            .ok()
            .assert_stdout_is("1\n2\n3\n");
        let is_alive = |pid: &str| {
            fake.read(format!("/proc/{pid}/cmdline"))
                .starts_with("sleep")
        };
        poll(|| {
            if fake.read("children").lines().any(is_alive) {
                Err("the child's end".into())
            } else {
                Ok(())
            }
        });
    }
}

#[test]
fn a_failed_query_is_not_an_empty_queue_even_if_a_wrapper_loses_its_exit_code() {
    for complaint in [
        "slurm_load_jobs error: Socket timed out on send/recv operation",
        "slurm_load_jobs error: Slurm backup controller in standby mode",
        "slurm_load_jobs error: Unexpected message received",
        "slurm_load_jobs error: Invalid user id",
    ] {
        for (code, banner) in [(1, ""), (0, ""), (0, "Welcome\n")] {
            let fake = Fake::idle_slurm();
            fake.on("squeue", "*").answers(code, banner, complaint);
            fake.jobs("ls --json")
                .exits(3)
                .assert_stdout_is("")
                .assert_stderr_has(complaint);
        }
    }
    let fake = Fake::idle_slurm();
    fake.on("sacct", "*").answers(
        0,
        "Welcome\n",
        "sacct: error: Problem talking to the database: Connection refused",
    );
    fake.jobs("ls 12")
        .exits(3)
        .assert_stderr_has("slurmdbd")
        .assert_stderr_lacks("no such job");
    for banner in ["", "Welcome\n"] {
        let fake = Fake::idle_sge();
        fake.on("qstat", "*").answers(
            0,
            banner,
            "error: commlib error: got select error (Connection refused)\n",
        );
        fake.jobs("ls --json")
            .exits(3)
            .assert_stdout_is("")
            .assert_stderr_has("commlib error");
    }
}

#[test]
fn an_squeue_that_ignores_the_format_is_not_an_empty_queue() {
    let fake = Fake::idle_slurm();
    fake.on("squeue", "*")
        .prints("    12     batch      fit      amy  R       1:40      1 node01\n");
    fake.jobs("ls --json")
        .exits(3)
        .assert_stdout_is("")
        .assert_stderr_has("format");
}

#[test]
fn records_that_cannot_be_read_are_counted_in_one_warning() {
    let (slurm, sge) = (Fake::idle_slurm(), Fake::idle_sge());
    slurm
        .squeue(&["JobID=1", "JobID=x", "JobID=3", "JobID=4"])
        .wrap("squeue", r#"real "$@" | sed '3s/amy.....//'"#);
    sge.qstat(&[
        "JB_job_number=1",
        "JB_job_number=x",
        "JB_job_number=3 tasks=9-1",
        "JB_job_number=4",
    ]);
    for fake in [slurm, sge] {
        let run = fake.jobs("ls --ids").ok();
        assert_eq!(
            run.assert_stdout_is("1\n4\n")
                .assert_stderr_has("skipped 2 records")
                .stderr
                .lines()
                .count(),
            1
        );
    }
}

#[test]
fn a_slurm_client_with_no_cluster_does_not_disturb_grid_engine() {
    let fake = Fake::slurm().with_idle_sge();
    for program in ["squeue", "sacct"] {
        fake.on(program, "*").fails(
            1,
            format!("{program}: fatal: Could not establish a configuration source\n"),
        );
    }
    fake.qstat(&["JB_job_number=7"]);
    for arguments in ["ls", "ls -a", "ls 7"] {
        fake.jobs(format!("{arguments} --ids"))
            .ok()
            .assert_stdout_is("7\n")
            .assert_stderr_is("");
    }
    fake.jobs("ls --scheduler slurm")
        .exits(3)
        .assert_stderr_has("has no cluster");
}

#[test]
fn the_qstat_of_pbs_or_of_slurms_torque_wrappers_is_not_grid_engine() {
    for complaint in ["qstat: invalid option -- 'm'\n", "Unknown option: xml\n"] {
        let alone = Fake::new().with_programs("qdel qsub qhold qrls qalter");
        alone.on("qstat", "*").fails(2, complaint);
        alone
            .jobs("ls --json")
            .exits(3)
            .assert_stdout_is("")
            .assert_stderr_has("not Grid Engine's");

        // Grid Engine's other commands may be installed further down the PATH.
        for companions in ["qdel", "qdel qconf qhost"] {
            let beside = Fake::idle_slurm().with_programs(companions);
            beside
                .squeue(&["JobID=7"])
                .on("qstat", "*")
                .fails(2, complaint);
            beside
                .jobs("ls --ids")
                .ok()
                .assert_stdout_is("7\n")
                .assert_stderr_is("");
        }
    }
}

#[test]
fn a_machine_with_no_scheduler_says_so() {
    for arguments in ["ls --json", "show 1"] {
        let run = Fake::new().jobs(arguments).exits(3);
        run.assert_stdout_is("")
            .assert_stderr_has("no scheduler found")
            .assert_stderr_has("--demo");
    }
}

#[test]
fn munge_is_asked_once_and_within_the_time_out_of_the_call_that_hangs() {
    let fake = Fake::idle_slurm();
    let configuration = fake.path("slurm.conf");
    fake.write(&configuration, "AuthType=auth/munge\n");
    let fake = fake.with_env("SLURM_CONF", configuration);
    fake.on("squeue", "*")
        .script("echo $$ >pid; exec sleep 600");
    fake.on("munge", "*")
        .script("[ -e /proc/$(cat pid) ] && touch in-time; exec sleep 600");
    fake.jobs("ls --timeout 5s")
        .exits(3)
        .assert_stderr_has("munged");
    assert!(fake.path("in-time").exists() && fake.calls_to("munge").len() == 1);
}
