//! The requests of real jobs: conditions, mail, GPUs, dry runs and interactive jobs.

use serde_json::json;

use crate::support::*;

on_all!(needs: [Installed, Submission];
    each_condition_runs_the_script_only_after_its_kind_of_end,
    mail_and_processes_reach_the_scheduler,
    the_gpus_of_a_pending_job_can_change,
    a_dry_run_says_whether_the_job_would_start,
);
on_all!(needs: [Installed, InteractiveCommands]; an_interactive_command_gets_its_arguments_as_they_are);
on_all!(needs: [Installed, InteractiveCommands]; a_shell_has_the_terminal_and_passes_on_its_exit_code);
on_slurm!(a_wrong_account_or_qos_is_answered_with_the_right_ones);

fn each_condition_runs_the_script_only_after_its_kind_of_end(c: &Real) {
    let [good, bad] = ["true", "exit 1"].map(|script| c.job(script).held().submit());
    let after = |condition: &str, id: u64| {
        c.new_ids(format!(
            "submit --wrap 'touch {condition}.{id}' --after-{condition} {id}"
        ))[0]
    };
    let [a, b, d] = [
        after("success", good),
        after("failure", bad),
        after("any", bad),
    ];
    let [e, f] = [after("success", bad), after("failure", good)];
    c.jobs(format!("release {good} {bad}")).ok();
    c.jobs(format!("wait {a} {b} {d}")).ok();
    c.jobs(format!("wait {e} {f}")).exits(4);
    let has_run = |condition: &str, id: u64| c.path(format!("{condition}.{id}")).exists();
    assert!(has_run("success", good) && has_run("failure", bad) && has_run("any", bad));
    assert!(!has_run("success", bad) && !has_run("failure", good));
    c.jobs(format!("submit --wrap true --after-failure {good}"))
        .exits(1)
        .assert_stderr_has("could never start");

    // PBS has deleted the job.
    if c.is(Scheduler::Pbs) {
        return;
    }
    c.jobs(format!("update {e} --after none")).ok();
    c.jobs(format!("wait {e}")).ok();
    assert!(has_run("success", bad));
}

fn mail_and_processes_reach_the_scheduler(c: &Real) {
    let id = c.new_ids(
        "submit --wrap true --hold --mail END,fail --mail-to amy@example.org -N 1 --ntasks 2 -c 2",
    )[0];
    c.jobs(format!("ls {id} --json"))
        .ok()
        .assert_fields(json!({"cpus": 4}));
    let shown = c.run(format!("{} {id}", c.installed().show)).ok();
    shown
        .assert_stdout_has("amy@example.org")
        .assert_stdout_has(match c.scheduler() {
            Scheduler::Slurm => "MailType=END,FAIL",
            Scheduler::Sge => " ae\n",
            Scheduler::Pbs => "Mail_Points = ea\n",
        });
}

fn the_gpus_of_a_pending_job_can_change(c: &Real) {
    let id = c.new_ids(format!(
        "submit --wrap true --hold --gres gpu:1 -q {}",
        c.installed().gpu_queue
    ))[0];
    c.jobs(format!("update {id} --gpus 2"))
        .ok()
        .assert_stdout_has("gpus 1 -> 2");
    c.jobs(format!("update {id} --gpus 9")).exits(1);
    c.jobs(format!("ls {id} --json"))
        .ok()
        .assert_fields(json!({"gpus": 2}));
}

fn a_dry_run_says_whether_the_job_would_start(c: &Real) {
    let name = unique("dry");
    let run = c
        .jobs(format!("submit --wrap true -n {name} --dry-run"))
        .ok();
    run.assert_stdout_is("")
        .assert_stderr_has("would accept the job")
        .assert_stderr_lacks("not expected");

    let too_large = c.jobs(format!("submit --wrap true -n {name} --cpus 500 --dry-run"));
    let (code, words) = match c.scheduler() {
        Scheduler::Slurm if c.is_hidden() => (1, "would refuse the job"),
        Scheduler::Slurm => (1, "has 500 CPUs; the most is"),
        Scheduler::Sge | Scheduler::Pbs => (0, "not expected to start"),
    };
    too_large.exits(code).assert_stderr_has(words);
    assert_eq!(
        c.jobs(format!("ls -n {name} --json")).ok().json(),
        json!([])
    );
}

fn a_wrong_account_or_qos_is_answered_with_the_right_ones(c: &Real) {
    c.jobs("submit --wrap true --account nope")
        .exits(1)
        .assert_stderr_has("you have no account 'nope'")
        .assert_stderr_has("choose from physics with --account");
    c.jobs("submit --wrap true --project nope")
        .exits(1)
        .assert_stderr_has("you have no account 'nope'");
    c.jobs("submit --wrap true --qos nope")
        .exits(1)
        .assert_stderr_has("choose from normal, onejob with --qos");
}

fn a_shell_has_the_terminal_and_passes_on_its_exit_code(c: &Real) {
    let name = unique("shell");
    let terminal = c
        .command(format!("jobs shell --name {name} --cpus 2 --time 9m"))
        .env("SHELL", "/bin/sh")
        .terminal(100, 30);
    terminal.await_screen("a prompt", |screen| screen.trim_end().ends_with('$'));
    let job = c.jobs(format!("ls -n {name} --json")).ok();
    job.assert_fields(json!({"cpus": 2, "time_limit_seconds": 540}));
    let id = c.adopt(job.column("job_id")[0].parse().unwrap());
    terminal
        .enter("[ -t 0 ] && echo \"in job $SLURM_JOB_ID$JOB_ID\" && sleep 600")
        .await_text(&format!("in job {id}"));
    terminal
        .keys("C-c")
        .await_screen("a prompt", |screen| screen.trim_end().ends_with('$'));
    terminal.enter("exit 7");
    assert_eq!(terminal.wait(), 7);
}

fn an_interactive_command_gets_its_arguments_as_they_are(c: &Real) {
    let run = c.jobs(r#"shell -N 1 --ntasks 2 -- sh -c 'printf "%s|" "$@" "$PWD"; exit 5' sh 'a b' '$HOME;' "it's""#).exits(5);
    run.assert_stdout_is(&format!("a b|$HOME;|it's|{}|", c.dir().display()));
}
