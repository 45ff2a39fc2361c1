//! `exec` and `top` in real jobs.

use crate::support::*;

on_all!(needs: [Scripts, Installed];
    exec_passes_arguments_input_and_the_exit_code,
    exec_passes_the_terminal_and_ctrl_c,
    ending_exec_ends_its_command,
    top_shows_the_processes_of_one_task,
);
on_slurm!(
    a_failed_exec_is_no_failure_of_the_job,
    exec_and_top_reach_each_node_of_a_full_job,
    exec_and_top_reach_a_component,
    exec_works_in_a_gpu_job_from_inside_another_job
);

fn await_file(c: &Real, name: &str) {
    eventually(name, || c.path(name).exists());
}

fn exec_passes_arguments_input_and_the_exit_code(c: &Real) {
    let id = c.sleeper().start();
    let words = ["a b", "", ":", "it's", "$HOME `id` *", "x\ny", "é\\n!"];
    let script = r#"pwd; printf '[%s]' "$@"; cat; echo oops >&2; exit 7"#;
    let run = c
        .command(format!("jobs exec {id} -- sh -c"))
        .args([script, "sh"])
        .args(words)
        .stdin("input\n")
        .dir("/")
        .run();
    let expected = format!("{}\n[{}]input\n", c.dir().display(), words.join("]["));
    run.exits(7)
        .assert_stdout_is(&expected)
        .assert_stderr_has("oops");
    c.jobs(format!("exec {id} -- no-such-program")).exits(127);
}

fn exec_passes_the_terminal_and_ctrl_c(c: &Real) {
    let id = c.sleeper().start();
    let terminal = c
        .command(format!("jobs exec {id}"))
        .env("SHELL", "/bin/bash")
        .terminal(100, 30);
    terminal.await_text("$");
    terminal.enter("echo job $SLURM_JOB_ID$JOB_ID${PBS_JOBID%.*} size $(stty size)");
    terminal.await_text(&format!("job {id} size 30 100"));
    terminal.enter("sh -c 'echo sleep$((1 + 1)); exec sleep 900'");
    terminal.await_text("sleep2");
    terminal.keys("C-c").await_text("^C");
    terminal.enter("exit 5");
    assert_eq!(terminal.wait(), 5);

    let line = format!("jobs exec {id} -- sh -c 'echo ready; exec sleep 900'");
    let terminal = c.command(line).terminal(100, 30);
    terminal.await_text("ready");
    assert_eq!(terminal.keys("C-c").wait(), 130);
    assert_eq!(c.state(id), Some(State::Running));
}

fn ending_exec_ends_its_command(c: &Real) {
    let id = c.sleeper().start();
    for signal in [Signal::INT, Signal::TERM] {
        let line = format!("jobs exec {id} -- sh -c 'echo $$; exec sleep 900'");
        let child = c.command(line).spawn();
        poll(|| {
            if child.stdout().ends_with('\n') {
                Ok(())
            } else {
                Err(format!("its process id; stderr has {:?}", child.stderr()))
            }
        });
        let process = std::path::Path::new("/proc").join(child.stdout().trim());
        assert!(process.exists());
        child.signal(signal);
        child.wait();
        eventually("the command to end", || !process.exists());
    }
    assert_eq!(c.state(id), Some(State::Running));
}

fn top_shows_the_processes_of_one_task(c: &Real) {
    // A child with an empty environment belongs to the job too.
    let script = r#"env -i sleep 90$TASK &
        until grep -qs ^sleep /proc/$!/cmdline; do sleep 0.1; done
        touch started$TASK; wait"#;
    let id = c.job(script).array("1-2").submit();
    await_file(c, "started1");
    await_file(c, "started2");
    c.await_state((id, 1), State::Running);
    c.await_state((id, 2), State::Running);
    c.jobs(format!("top {id}"))
        .exits(2)
        .assert_stderr_has(&format!("top {id}_1'"));
    for task in [1, 2] {
        let commands = c.jobs(format!("top {id}_{task} --json")).ok();
        let commands = commands.column("command");
        let sleeps: Vec<_> = commands
            .iter()
            .filter(|it| it.starts_with("sleep"))
            .collect();
        assert_eq!(sleeps, [&format!("sleep 90{task}")], "{commands:?}");
        assert!(!commands.iter().any(|it| it.contains("sh -s")));
    }
    let line =
        format!("exec {id}_2 -- sh -c 'echo $SLURM_ARRAY_TASK_ID$SGE_TASK_ID$PBS_ARRAY_INDEX'");
    c.jobs(line).ok().assert_stdout_is("2\n");
}

fn exec_and_top_reach_each_node_of_a_full_job(c: &Real) {
    let script = "srun sh -c 'touch $SLURMD_NODENAME; exec sleep 900'";
    let id = c.job(script).native("-N2 -n2 --mem=200").start();
    let job = c.jobs(format!("ls {id} --json")).ok().record();
    let nodes = [0, 1].map(|index| job["nodes"][index].as_str().unwrap());
    nodes.iter().for_each(|node| await_file(c, node));
    let line = format!("exec {id} --node {} -- printenv SLURMD_NODENAME", nodes[1]);
    assert_eq!(c.jobs(line).ok().lines(), [nodes[1]]);
    let top = c.jobs(format!("top {id} --json")).ok();
    let rows = top.column("node").into_iter().zip(top.column("command"));
    let sleeps = rows.filter(|(_, command)| command == "sleep 900");
    assert_eq!(sleeps.map(|(node, _)| node).collect::<Vec<_>>(), nodes);
}

fn exec_works_in_a_gpu_job_from_inside_another_job(c: &Real) {
    let script = "srun sh -c 'touch started; exec sleep 900'";
    let id = c.job(script).queue("gpu").gpus(1).start();
    await_file(c, "started");
    let jobs = c.sh("type -P jobs").ok().stdout;
    let jobs = jobs.trim();
    let script = format!("{jobs} exec {id} -- printenv SLURM_JOB_ID >seen 2>errors; touch done");
    c.job(&script).native("-n2 -c2 --mem=900").submit();
    await_file(c, "done");
    assert_eq!(c.read("seen"), format!("{id}\n"), "{}", c.read("errors"));
}

fn exec_and_top_reach_a_component(c: &Real) {
    let id = c.sleeper().native("-n1 : -n1").submit();
    poll(|| match c.jobs(format!("top {id}")) {
        run if run.stderr.contains(&format!("top {id}+0'")) => Ok(()),
        run => Err(run.to_string()),
    });
    let job = c.jobs(format!("ls {id}+1 --json")).ok().record();
    let run = c.jobs(format!("exec {id}+1 -- printenv SLURMD_NODENAME"));
    assert_eq!(run.ok().lines(), [job["nodes"][0].as_str().unwrap()]);
    eventually("the script's process", || {
        let top = c.jobs(format!("top {id}+0")).ok();
        top.stdout.contains("sleep 900")
    });
}

fn a_failed_exec_is_no_failure_of_the_job(c: &Real) {
    let id = c.job("until [ -e end ]; do sleep 0.2; done").start();
    c.jobs(format!("exec {id} -- false")).exits(1);
    c.write("end", "");
    c.await_accounted(id);
    assert_eq!(
        c.jobs(format!("ls {id} --json")).ok().column("cause"),
        ["none"]
    );
}
