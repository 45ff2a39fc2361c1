//! `exec` and `top` with fake programs: refusals, login shells and GPUs.

use serde_json::json;

use crate::support::*;

const RUNNING: &str = "JobID=12 State=R NodeList=node[01-02]";

fn slurm(rows: &[&str]) -> Fake {
    let fake = Fake::idle_slurm().with_programs("srun");
    fake.squeue(rows);
    fake
}

fn sge() -> Fake {
    let fake = Fake::idle_sge().with_programs("ssh");
    fake.qstat(&["state=r queue_name=all.q@node01"]);
    fake
}

/// Makes ssh give its command to this login shell, on this machine.
fn log_in_with(fake: &Fake, shell: &str) {
    let body = format!(r#"for line; do :; done; exec {shell} -c "$line""#);
    fake.on("ssh", "*").script(&body);
}

#[test]
fn only_one_running_job_of_ones_own_is_entered() {
    let fake = slurm(&[
        RUNNING,
        "JobID=13 State=PD",
        "JobID=14 State=R NodeList=node01 UserName=bob",
    ]);
    for (line, code, text) in [
        ("exec 13", 1, "jobs why 13"),
        ("top 14", 1, "belongs to bob"),
        ("exec 99", 1, "jobs ls -a"),
        ("top 12,13", 2, "one job"),
        ("exec 12 --node node03", 2, "--node node01"),
        ("exec 12 --json", 2, "own output"),
        ("exec 12 ls", 2, "put -- before"),
        ("--demo top 1", 1, "recording"),
    ] {
        fake.jobs(line).exits(code).assert_stderr_has(text);
    }
    assert!(fake.calls_to("srun").is_empty());
}

#[test]
fn a_site_that_forbids_steps_gets_one_line_and_a_hint() {
    let fake = slurm(&[RUNNING]);
    let denied = "srun: error: Unable to create step for job 12: Access/permission denied\n";
    fake.on("srun", "*").fails(1, denied);
    for line in ["exec 12 -- ls", "top 12 --json"] {
        let run = fake.jobs(line).exits(1);
        run.assert_stdout_is("")
            .assert_stderr_has("this site does not let you start a step");
        assert_eq!(run.stderr.lines().count(), 2, "{run}");
    }
}

#[test]
fn a_job_that_its_node_does_not_know_has_not_ended() {
    let fake = slurm(&[RUNNING]);
    let said = "srun: error: Unable to create step for job 12: Invalid job id specified\n";
    fake.on("srun", "*").fails(1, said);
    fake.jobs("exec 12 -- ls")
        .exits(3)
        .assert_stderr_has("12 is running, but its node");
    assert_eq!(fake.calls_to("srun").len(), 6);
}

#[test]
fn top_tries_again_until_the_node_knows_the_job() {
    let fake = slurm(&["JobID=12 State=R NodeList=node01"]);
    fake.on("srun", "*").script(
        r"[ -e tried ] && printf 'jobs-top %s\n' 'page 4096' 'process 7 R 1.50 256 fit' end && exit
          touch tried
          echo 'srun: error: Unable to create step for job 12: Invalid job id specified' >&2
          exit 1",
    );
    fake.jobs("top 12").ok().assert_stdout_has("1.5 CPUs busy");
    assert_eq!(fake.calls_to("srun").len(), 2);
}

#[test]
fn a_step_that_ends_with_its_job_is_no_matter_for_the_administrators() {
    let fake = slurm(&["JobID=12 State=R NodeList=node01"]);
    let said =
        "slurmstepd-node01: error: *** STEP 12.0 ON node01 CANCELLED AT 2027-01-02T00:00:54 ***\n";
    fake.on("srun", "*").fails(137, said);
    fake.jobs("top 12")
        .exits(1)
        .assert_stderr_has("12 may have just ended")
        .assert_stderr_lacks("administrators");
}

#[test]
fn a_job_that_the_controller_no_longer_runs_has_ended() {
    for said in [
        "Slurm job 12 has expired",
        "Unable to confirm allocation for job 12: Invalid job id specified",
    ] {
        let fake = slurm(&[RUNNING]);
        fake.on("srun", "*")
            .fails(1, format!("srun: error: {said}\n"));
        fake.jobs("exec 12 -- ls")
            .exits(1)
            .assert_stderr_has("12 has just ended");
        assert_eq!(fake.calls_to("srun").len(), 1);
    }
}

#[test]
fn each_refusal_of_ssh_is_explained() {
    for (said, code, text) in [
        ("port 22: Connection refused", 1, "does not let you in"),
        ("Permission denied (publickey).", 1, "does not let you in"),
        ("Permission denied (publickey,password).", 1, "ssh-copy-id"),
        ("Host key verification failed.", 1, "ssh node01 true"),
        ("port 22: Connection timed out", 3, "does not answer"),
    ] {
        let fake = sge();
        fake.on("ssh", "*").fails(255, format!("Welcome\n{said}\n"));
        let run = fake.jobs("exec 41 -- ls").exits(code);
        run.assert_stderr_has(text).assert_stderr_lacks("Welcome");
        assert_eq!(fake.calls_to("ssh").len(), 1);
    }
}

#[test]
#[ignore = "needs tmux"]
fn on_a_terminal_ssh_may_ask_its_question() {
    let fake = sge();
    fake.on("ssh", "*").script(
        "case $* in *BatchMode*) echo 'Host key verification failed.' >&2; exit 255 ;; esac
         echo 'Are you sure?'",
    );
    let terminal = fake.command("jobs exec 41").terminal(80, 24);
    terminal.await_text("Are you sure?");
    assert_eq!(terminal.wait(), 0);
}

#[test]
#[ignore = "needs tcsh, fish, zsh and ksh"]
fn every_login_shell_gets_the_same_words() {
    let words = [
        "a  b",
        "",
        "it's \"so\"",
        "$HOME `id` *",
        "x\ny\n",
        "é\\n!1",
    ];
    for shell in ["bash", "tcsh", "fish", "zsh", "ksh"] {
        let fake = sge();
        log_in_with(&fake, shell);
        fake.command(r#"jobs exec 41 -- sh -c 'printf "[%s]" "$@"; exit 9' sh"#)
            .args(words)
            .run()
            .exits(9)
            .assert_stdout_is(&format!("[{}]", words.join("][")));
    }
}

#[test]
fn top_asks_at_most_16_nodes_and_keeps_those_that_answer() {
    let fake = slurm(&["JobID=12 State=R NodeList=node[01-20]"]);
    fake.on("srun", "*").script(
        r"case $* in *node02*) echo 'jobs-top page 4096'; exit ;; esac
          printf 'jobs-top %s\n' 'page 4096' 'process 7 R 1.50 256 fit --fast ' end",
    );
    let run = fake.jobs("top 12").exits(3);
    run.assert_stdout_has("node16  1 process, 1.5 CPUs busy")
        .assert_stdout_has("150%")
        .assert_stderr_has("--node node17")
        .assert_stderr_has("node02 was cut off");
    assert_eq!(fake.calls_to("srun").len(), 16);
}

#[test]
fn top_shows_the_gpus_that_the_job_uses_or_was_given() {
    let fake = Fake::idle_sge().with_programs("ssh nvidia-smi");
    // The probe sees every process of this machine, so the job's number must be unique.
    let id = 1_000_000_000 + std::process::id();
    fake.qstat(&[&format!(
        "JB_job_number={id} state=r queue_name=all.q@node01"
    )]);
    log_in_with(&fake, "sh");
    let getconf = which::which("getconf").unwrap();
    std::os::unix::fs::symlink(getconf, fake.bin().join("getconf")).unwrap();
    let job = fake
        .command("sleep 900")
        .env("JOB_ID", id.to_string())
        .env("SGE_TASK_ID", "undefined")
        .env("CUDA_VISIBLE_DEVICES", "2")
        .env("TOKEN", "secret")
        .spawn();
    fake.on("nvidia-smi", "--query-gpu*").prints(
        "0, GPU-aa, 97, 900, 1024, A100\n1, GPU-bb, 50, 9, 1024, A100\n2, GPU-cc, [N/A], 0, 1024, A100\n",
    );
    fake.on("nvidia-smi", "--query-compute*")
        .prints(format!("GPU-aa, {}, 800\nGPU-bb, 1, 9\n", job.pid()));
    let run = fake.jobs(format!("top {id} --json")).ok();
    run.assert_stdout_lacks("secret");
    let keys = ["pid", "gpu", "gpu_utilization", "gpu_memory_bytes"];
    let rows = run.json();
    let rows = rows.as_array().unwrap().iter();
    let rows: Vec<_> = rows.map(|row| keys.map(|key| &row[key])).collect();
    let expected = json!([
        [job.pid(), null, null, 800 << 20],
        [null, 0, 0.97, 900 << 20],
        [null, 2, null, 0]
    ]);
    assert_eq!(json!(rows), expected);
    fake.jobs(format!("top {id}"))
        .ok()
        .assert_stdout_has("sleep 900")
        .assert_stdout_has("97%");
}
