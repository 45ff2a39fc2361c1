//! `jobs submit`: the same flags mean the same on both schedulers, and what would fail with no log is caught.

use crate::support::*;

on_all!(needs: [Scripts, Submission];
    a_job_starts_here_under_its_interpreter_with_its_arguments,
    a_script_saved_on_windows_runs_and_is_not_changed,
);
on_all!(needs: [Scripts, Actions, Submission]; after_waits_for_a_job_that_must_exist);
on_all!(needs: [Scripts, Submission, Installed];
    a_job_gets_the_users_environment_and_nothing_of_ours,
    flags_reach_the_scheduler_and_beat_directives,
);
on_all!(needs: [Scripts, Submission, Nodes, Installed];
    what_would_fail_with_no_log_is_not_submitted,
);
on_all!(needs: [Scripts, Arrays, Submission, Installed];
    a_throttled_array_has_a_bare_id_and_a_log_for_each_task,
    retry_runs_only_what_did_not_complete,
    the_id_is_read_through_a_sites_banner,
);
on_all!(needs: [Scripts, Actions, Arrays, Submission, Installed];
    retry_includes_tasks_that_left_no_record,
);
on_sge!(
    time_moves_a_scripts_soft_limit_and_a_host_list_is_spelt_out,
    after_a_failure_grid_engine_starts_the_job_and_says_so,
    a_name_that_grid_engine_refuses_is_explained_or_mended
);
on_slurm!(
    after_none_beats_a_directive,
    after_a_failure_slurm_never_starts_the_job_and_says_so,
    with_two_schedulers_the_script_or_the_user_chooses
);

pub const TASK: &str = "${SLURM_ARRAY_TASK_ID:-$SGE_TASK_ID$PBS_ARRAY_INDEX}";

/// The ids that a submission printed, whose jobs end with the test.
#[track_caller]
pub fn adopt(c: &Real, run: Run) -> String {
    let id = run
        .stdout
        .strip_suffix('\n')
        .unwrap_or_else(|| panic!("expected an id\n{run}"));
    for number in id.split(',') {
        c.adopt(
            number
                .parse()
                .unwrap_or_else(|_| panic!("expected only an id\n{run}")),
        );
    }
    id.into()
}

#[track_caller]
pub fn submit(c: &Real, arguments: impl AsRef<str>) -> String {
    adopt(c, c.jobs(format!("submit {}", arguments.as_ref())).ok())
}

fn a_job_starts_here_under_its_interpreter_with_its_arguments(c: &Real) {
    c.write(
        "a.sh",
        "#!/bin/bash -e\nwords=(\"$@\")\nprintf '[%s]' \"$PWD\" $LINENO \"${words[@]}\"\necho oops >&2\nfalse\necho on",
    );
    c.write("b.pl", "#!/usr/bin/env perl\nprint \"perl @ARGV\";\n");
    let perl = submit(c, "b.pl -o b.out -- -x");
    adopt(
        c,
        c.jobs("submit a.sh --wait -o a.out -- 'two words' '' '$(id)' '*' --hold")
            .exits(4),
    );
    assert_eq!(
        c.read("a.out"),
        format!(
            "[{}][3][two words][][$(id)][*][--hold]oops\n",
            c.dir().display()
        )
    );
    c.jobs(format!("wait {perl}")).ok();
    assert_eq!(c.read("b.out"), "perl -x");
}

fn a_job_gets_the_users_environment_and_nothing_of_ours(c: &Real) {
    c.write("env.sh", "#!/bin/bash\nenv\n");
    let path = format!("/opt/mine:{}", c.sh("printf %s $PATH").stdout);
    let submit = |more: &str| {
        let call = c
            .command(format!("jobs submit env.sh --wait {more}"))
            .env("PATH", &path)
            .env("SHELL", "/bin/bash");
        adopt(
            c,
            call.env("MINE", "a b")
                .env("SQUEUE_FORMAT", "%i")
                .env("JOBS_COMMAND", "j")
                .run()
                .ok(),
        )
    };
    submit("-o all");
    let env = format!("\n{}", c.read("all"));
    for kept in [
        "\nMINE=a b\n",
        "\nSQUEUE_FORMAT=%i\n",
        "\nLANG=C.UTF-8\n",
        "\nSHELL=/bin/bash\n",
        &path,
    ] {
        assert!(env.contains(kept), "{kept:?} is missing from {env}");
    }
    for ours in [
        "TZ=UTC0",
        "LC_ALL=",
        "SLURM_TIME_FORMAT=",
        "SLURM_BITSTR_LEN=",
        "JOBS_COMMAND=",
    ] {
        assert!(!env.contains(ours), "{ours} is in {env}");
    }
    submit("-o fresh --no-env");
    assert!(
        c.read("fresh").contains("PATH=") && !c.read("fresh").contains("MINE="),
        "{}",
        c.read("fresh")
    );
}

fn a_script_saved_on_windows_runs_and_is_not_changed(c: &Real) {
    let saved = "\u{feff}#!/bin/bash\r\n#SBATCH -o win.out\r\n#$ -o win.out\r\n#PBS -o win.out\r\n\r\nif true; then\r\n  echo \"$1\"\r\nfi\r\n";
    c.write("win.sh", saved);
    let job = c.jobs("submit win.sh --wait --json -- fine").ok().record();
    assert_eq!(
        (&job["name"], &job["state"]),
        (&"win.sh".into(), &"completed".into())
    );
    assert_eq!(
        (c.read("win.out").as_str(), c.read("win.sh").as_str()),
        ("fine\n", saved)
    );
}

fn flags_reach_the_scheduler_and_beat_directives(c: &Real) {
    c.write(
        "a.sh",
        "#!/bin/sh\n#SBATCH -J old -t 5 -c 1 --mem-per-cpu=100 -p debug\n#$ -N old -l h_rt=300 -q short.q\n#PBS -N old -l walltime=300,ncpus=1 -q debug\ntrue\n",
    );
    let (name, queue, node) = (
        unique("flags"),
        c.installed().gpu_queue,
        c.installed().gpu_node,
    );
    let flags = format!(
        "--name {name} --time 90m --cpus 2 --memory 1G --gpus 2 -q {queue} -A physics --node {node} --hold"
    );
    let native = match c.scheduler() {
        Scheduler::Slurm => "--native=--comment=mine",
        Scheduler::Sge => "--native -ac --native mine",
        Scheduler::Pbs => "--native -W --native umask=0027",
    };
    let job = c
        .jobs(format!("submit a.sh {flags} {native} --json"))
        .ok()
        .record();
    let id = c.adopt(job["job_id"].as_u64().unwrap());
    let expected = serde_json::json!({
        "id": id.to_string(), "name": name, "time_limit_seconds": 5400, "cpus": 2, "memory_bytes": 1 << 30,
        "queue": queue, "account": "physics", "state": "held", "work_dir": c.dir(),
    });
    expected
        .as_object()
        .unwrap()
        .iter()
        .for_each(|(key, value)| assert_eq!(&job[key], value, "{key} in {job}"));
    let shown = c.run(format!("{} {id}", c.installed().show)).ok();
    let resources: &[&str] = match c.site() {
        Site::Plain => &["h_vmem=512M,gpu=1"],
        Site::Crowded => &["h_vmem=1G", "gpu=1"],
        Site::Private => &["tmem=512M", "cuda=1"],
    };
    let sge = [&["hostname=node01", "mine"], resources].concat();
    let natives = match c.scheduler() {
        Scheduler::Slurm => &["ReqNodeList=node04", "gpu:2", "Comment=mine"][..],
        Scheduler::Sge => &sge,
        Scheduler::Pbs => &["host=node04", "ngpus=2", "umask = 27"],
    };
    for native in natives {
        shown.assert_stdout_has(native);
    }
}

fn a_throttled_array_has_a_bare_id_and_a_log_for_each_task(c: &Real) {
    c.write("logs/keep", "");
    // Two tasks at a time would meet in the directory.
    let command = format!("mkdir busy && echo {TASK} && sleep 0.3 && rmdir busy");
    let id = submit(
        c,
        format!("--wrap '{command}' -n arr --array 1,2,5%1 -o logs/%x_%a.out --wait"),
    );
    let count = match c.scheduler() {
        Scheduler::Slurm => 1,
        Scheduler::Sge | Scheduler::Pbs => 2,
    };
    assert_eq!(id.split(',').count(), count);
    assert_eq!(
        [1, 2, 5].map(|task| c.read(format!("logs/arr_{task}.out"))),
        ["1\n", "2\n", "5\n"]
    );
}

fn what_would_fail_with_no_log_is_not_submitted(c: &Real) {
    let name = unique("never");
    let refused = |arguments: &str| c.jobs(format!("submit -n {name} {arguments}")).exits(2);
    c.write(
        "logs.sh",
        "#!/bin/sh\n#SBATCH --output=logs/out_%A_%a.out\n#$ -o logs/out_$JOB_ID.out\n#PBS -o logs/out\ntrue\n",
    );
    // From 23.02 on, Slurm makes the directory.
    if !(c.is(Scheduler::Slurm) && c.slurm_is_at_least((23, 2))) {
        refused("logs.sh")
            .assert_stderr_has(&format!("mkdir -p {}", c.path("logs").display()))
            .assert_stdout_is("");
        refused("logs.sh --dry-run").assert_stderr_has("does not exist");
    }
    refused("--wrap true -o /etc/out").assert_stderr_has("may not write to /etc");
    refused("--wrap true --work-dir gone").assert_stderr_has("gone does not exist");
    c.write(
        "queue.sh",
        "#!/bin/sh\n#SBATCH -p slim\n#$ -q slim\n#PBS -q slim\ntrue\n",
    );
    if c.is_hidden() {
        // The site hides its partitions and nodes, so only Slurm itself can refuse these names.
        c.jobs(format!("submit -n {name} queue.sh"))
            .exits(1)
            .assert_stderr_has("nvalid partition");
        c.jobs(format!("submit -n {name} --wrap true --node node77"))
            .exits(1)
            .assert_stderr_has("nvalid node");
    } else {
        refused("queue.sh").assert_stderr_has(c.installed().queue_list);
        refused("--wrap true --node node77").assert_stderr_has("no node 'node77'");
    }
    c.write("other.sh", "#!/bin/sh\n#BSUB -W 10\ntrue\n");
    refused("other.sh").assert_stderr_has("are for LSF");
    c.write("logs/keep", "");
    c.jobs(format!("submit -n {name} logs.sh --dry-run"))
        .ok()
        .assert_stdout_is("")
        .assert_stderr_has("would run:");
    c.jobs(format!("ls -a -n {name} --ids"))
        .ok()
        .assert_stdout_is("");
}

fn after_waits_for_a_job_that_must_exist(c: &Real) {
    c.jobs("submit --wrap true --after 9999999")
        .exits(1)
        .assert_stderr_has("no such job")
        .assert_stdout_is("");
    let first = submit(c, "--wrap 'echo 1 >>order' --hold");
    let second = submit(c, format!("--wrap 'echo 2 >>order' --after {first}"));
    c.jobs(format!("wait {second} --for 2s")).exits(124);
    c.jobs(format!("release {first}")).ok();
    c.jobs(format!("wait {second}")).ok();
    submit(
        c,
        format!("--wrap 'echo 3 >>order' --after {first},{second} --wait"),
    );
    assert_eq!(c.read("order"), "1\n2\n3\n");
}

fn after_a_failure_grid_engine_starts_the_job_and_says_so(c: &Real) {
    let failed = c.job("exit 1").finish();
    c.jobs(format!("submit --wrap true --after {failed} --wait"))
        .ok()
        .assert_stderr_has("still starts the jobs that wait for it");
    c.jobs("submit --help")
        .ok()
        .assert_stdout_has("ended in any way");
}

fn after_a_failure_slurm_never_starts_the_job_and_says_so(c: &Real) {
    let failed = c.job("exit 1").submit();
    c.await_gone(failed);
    let run = c
        .jobs(format!("submit --wrap true --after {failed} --wait"))
        .exits(4);
    run.assert_stderr_has("will never start")
        .assert_stderr_has("cannot start");
    adopt(c, run);
}

fn the_id_is_read_through_a_sites_banner(c: &Real) {
    let (program, path) = (
        c.installed().submit,
        c.sh("printf %s $PWD/bin:$PATH").stdout,
    );
    let real = format!("{} \"$@\"", c.path_of(program));
    for body in [
        format!("echo 'Welcome! 3 nodes are down'; {real}; echo 'Hours left:'; echo 9999999"),
        format!("echo 1; {real} | sed 's/^[0-9]*$/&;testbed/'"),
    ] {
        c.write(format!("bin/{program}"), format!("#!/bin/sh\n{body}\n"));
        let name = unique("banner");
        let call = c
            .command(format!(
                "jobs submit --wrap true --hold --array 1-8 -n {name}"
            ))
            .env("PATH", &path);
        assert_eq!(adopt(c, call.run().ok()), c.id_of(&name).to_string());
    }
}

/// The tasks that have run since the last call.
fn ran(c: &Real) -> String {
    c.sh("sort -n ran | xargs; : >ran")
        .ok()
        .stdout
        .trim()
        .into()
}

fn retry_runs_only_what_did_not_complete(c: &Real) {
    let name = unique("retry");
    let head = format!(
        "#!/bin/sh\n#SBATCH -a 1-6 -J {name}\n#$ -t 1-6 -N {name}\n#PBS -J 1-6 -N {name}\n"
    );
    c.write(
        "a.sh",
        format!("{head}echo {TASK} >>ran\nfor bad; do [ {TASK} != $bad ] || exit 3; done\n"),
    );
    let first = adopt(c, c.jobs("submit a.sh --wait -- 2 3 6").exits(4));
    assert_eq!(ran(c), "1 2 3 4 5 6");
    let second = adopt(
        c,
        c.jobs(format!("submit a.sh --retry {first} --wait -- 3"))
            .exits(4),
    );
    assert_eq!(ran(c), "2 3 6");
    let third = submit(c, format!("a.sh --retry {second} --wait"));
    assert_eq!(ran(c), "3");
    c.jobs(format!("submit a.sh --retry {third}"))
        .ok()
        .assert_stdout_is("")
        .assert_stderr_has("nothing to run");
}

fn retry_includes_tasks_that_left_no_record(c: &Real) {
    c.write("a.sh", format!("#!/bin/sh\necho {TASK} >>ran\n"));
    let flags = format!("a.sh --array 1-5 -n {}", unique("lost"));
    let id = submit(c, format!("{flags} --hold"));
    c.jobs(format!("submit {flags} --retry {id}"))
        .exits(1)
        .assert_stderr_has("has not ended");
    c.jobs(format!("kill {id}_4-5")).ok();
    c.jobs(format!("release {id}")).ok();
    // Without the command line in accounting, only the user knows the array's size.
    let waited = c.jobs(format!(
        "wait {id}{}",
        if c.is_oldest_slurm() { "_1-5" } else { "" }
    ));
    waited
        .exits(4)
        .assert_stderr_has(&format!("{id}_4-5 did not complete"));
    assert_eq!(ran(c), "1 2 3");
    submit(c, format!("{flags} --retry {id} --wait"));
    assert_eq!(ran(c), "4 5");
}

fn a_name_that_grid_engine_refuses_is_explained_or_mended(c: &Real) {
    c.jobs("submit --wrap true --name 'a b'")
        .exits(2)
        .assert_stderr_has("such as 'a_b'");
    c.write("01 step.sh", "#!/bin/sh\ntrue\n");
    assert_eq!(
        c.jobs("submit '01 step.sh' --wait --json").ok().record()["name"],
        "_01_step.sh"
    );
}

fn with_two_schedulers_the_script_or_the_user_chooses(c: &Real) {
    let run = |arguments: &str| {
        c.command(format!("jobs {arguments}"))
            .both_schedulers()
            .run()
    };
    run("submit --wrap true")
        .exits(2)
        .assert_stderr_has("--scheduler slurm or --scheduler sge");
    c.write("a.sh", "#!/bin/sh\n#$ -l h_rt=60\ntrue\n");
    let first = run("submit a.sh").ok().stdout;
    let second = run(&format!("submit --wrap true --after {first}"))
        .ok()
        .stdout;
    assert!(
        first.starts_with("sge:") && second.starts_with("sge:"),
        "{first} {second}"
    );
    assert_eq!(
        run(&format!("wait {first} {second} --json"))
            .ok()
            .column("id"),
        [first.trim(), second.trim()]
    );
}

fn time_moves_a_scripts_soft_limit_and_a_host_list_is_spelt_out(c: &Real) {
    c.write("a.sh", "#!/bin/sh\n#$ -l s_rt=60,h_rt=70\ntrue\n");
    let id = submit(c, "a.sh --hold --time 2h --node 'node[01-01]'");
    let shown = c.run(format!("qstat -j {id}")).ok();
    shown
        .assert_stdout_has("s_rt=7190")
        .assert_stdout_has("h_rt=7200")
        .assert_stdout_has("hostname=node01");
}

fn after_none_beats_a_directive(c: &Real) {
    let first = c.sleeper().held().submit();
    c.write(
        "a.sh",
        format!("#!/bin/sh\n#SBATCH --dependency=afterok:{first}\ntrue\n"),
    );
    let id = submit(c, "a.sh --hold --after none");
    c.run(format!("scontrol show job {id}"))
        .ok()
        .assert_stdout_has("Dependency=(null)");
}
