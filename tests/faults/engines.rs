//! `status` under load, in an outage and during accounting's lag, and a real Snakemake.

use std::{env, time::Instant};

use crate::support::*;

on_all!(needs: [Scripts, Installed];
    status_is_running_while_the_controller_is_down,
    status_is_never_failed_while_accounting_lags,
);
on_all!(needs: [Scripts, Installed], sites: Plain; five_hundred_status_calls_share_a_few_queries);
on_all!(needs: [Submission, Actions, Installed], sites: Plain;
    snakemake_finishes_one_job_and_notices_a_memory_kill,
    ctrl_c_in_snakemake_cancels_its_job,
);

fn await_word(c: &Real, id: u64, word: &str) {
    eventually(word, || {
        let run = c.jobs(format!("status {id}")).ok();
        assert!(["running", word].contains(&run.stdout.trim()), "{run}");
        run.stdout.trim() == word
    });
}

fn status_is_running_while_the_controller_is_down(c: &Real) {
    let id = c.job("exit 3").finish();
    let fault = c.stop(c.controller());
    c.jobs(format!("status {id} 9999999 --timeout 2s"))
        .ok()
        .assert_stdout_is("running\nrunning\n")
        .assert_stderr_has("count as running");
    drop(fault);
    await_word(c, id, "failed");
}

fn status_is_never_failed_while_accounting_lags(c: &Real) {
    let _delay = c.is(Scheduler::Sge).then(|| c.delay_accounting());
    await_word(c, c.job("true").submit(), "success");
}

fn five_hundred_status_calls_share_a_few_queries(c: &Real) {
    let mut ids: Vec<u64> = (0..19).map(|_| c.sleeper().held().submit()).collect();
    ids.push(c.job("true").finish());
    c.await_accounted(ids[19]);
    let input: String = ids.iter().map(|id| format!("{id}\n")).collect();
    let start = Instant::now();
    let calls = c.command("xargs -n1 -P4 jobs -v status");
    let run = calls.stdin(input.repeat(25)).run().ok();
    // A busy machine needs more than ten seconds, and gets the same allowance for each ten.
    let allowed = 10 * (1 + start.elapsed().as_secs() as usize / 10);
    let count = |word| run.lines().iter().filter(|line| **line == word).count();
    assert_eq!((count("running"), count("success")), (475, 25));
    assert!(
        (1..=allowed).contains(&run.native_calls().len()),
        "{}",
        run.stderr
    );
}

/// Writes a workflow and a profile. `None` in a chroot, where `tests/install-snakemake` has not run.
fn snakemake(c: &Real, workflow: &str) -> Option<Call> {
    if env::var("CLUSTER_RELEASE").is_ok_and(|release| !release.is_empty()) {
        return None;
    }
    c.write("Snakefile", workflow);
    c.jobs("profile snakemake 'my {profile}'").ok();
    let line = "/var/tmp/jobs-snakemake/bin/snakemake --profile 'my {profile}' --scheduler greedy";
    Some(c.command(line).env("HOME", c.dir()).both_schedulers())
}

fn snakemake_finishes_one_job_and_notices_a_memory_kill(c: &Real) {
    // Grid Engine limits the address space of each process, and kills a job for their sum.
    let workflow = r#"
rule all:
    input: "good.txt", "hog.txt"
rule good:
    output: "good.txt"
    threads: 2
    resources: mem_mb=4000, runtime=5
    shell: "echo {threads} >{output}"
rule hog:
    output: "hog.txt"
    resources: mem_mb=1000
    shell: "for i in 1 2 3; do perl -e '$x = q(x); $x x= 400e6; sleep 80' & done; wait; touch {output}"
"#;
    let Some(snakemake) = snakemake(c, workflow) else {
        return;
    };
    let flags = ["--keep-going", "--seconds-between-status-checks=1"];
    let child = snakemake.args(flags).spawn();
    await_submission(&child);
    let run = child.wait().exits(1);
    run.assert_stderr_has("Error in rule hog");
    assert_eq!(c.read("good.txt"), "2\n", "{run}");
    assert!(!c.path("hog.txt").exists());
    poll(|| {
        let run = c.jobs("ls -a -n smk-hog --json").ok();
        let is_killed = run
            .column("state")
            .last()
            .is_some_and(|state| state == "out_of_memory");
        is_killed.then_some(()).ok_or(run.to_string())
    });
}

/// Returns the id of the first job that Snakemake submits.
fn await_submission(snakemake: &Child) -> u64 {
    poll(|| {
        let log = snakemake.stderr();
        let rest = log.split("external jobid '").nth(1);
        let id = rest.and_then(|rest| rest.split_once('\'')?.0.parse().ok());
        id.ok_or(log)
    })
}

fn ctrl_c_in_snakemake_cancels_its_job(c: &Real) {
    let workflow = "rule slow:\n    output: 'never'\n    shell: 'sleep 900'\n";
    let Some(snakemake) = snakemake(c, workflow) else {
        return;
    };
    // Snakemake does not cancel the jobs whose status it is checking at that moment.
    let child = snakemake.arg("--seconds-between-status-checks=600").spawn();
    let id = c.adopt(await_submission(&child));
    c.await_state(id, State::Running);
    child.signal(Signal::INT);
    c.await_gone(id);
    assert!(
        !child.stderr().contains("cancel failed"),
        "{}",
        child.stderr()
    );
    poll(|| {
        let run = c.jobs(format!("ls {id} --json"));
        let is_cancelled = run.code == 0 && run.column("state") == ["cancelled"];
        is_cancelled.then_some(()).ok_or(run.to_string())
    });
}
