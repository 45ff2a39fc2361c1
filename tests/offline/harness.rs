//! The promises of the harness that other offline tests rest on.

use crate::support::*;

#[test]
fn no_real_scheduler_is_within_reach() {
    let fake = Fake::new();
    fake.sh("command -v squeue scancel qstat qdel")
        .exits(1)
        .assert_stdout_is("");
    fake.run("env")
        .ok()
        .assert_stdout_lacks("CARGO")
        .assert_stdout_lacks("SLURM")
        .assert_stdout_lacks("SGE");
}

#[test]
#[should_panic(expected = "not inside the test cluster")]
fn a_real_test_refuses_to_run_outside_the_test_cluster() {
    Real::new(Scheduler::Slurm);
}

#[test]
fn a_fake_answers_by_its_latest_matching_rule_and_logs_the_call() {
    let fake = Fake::slurm();
    fake.on("squeue", "*").prints(b"caf\xe9\n");
    fake.on("squeue", "*-j 12*").fails(1, "no such job\n");
    assert_eq!(
        fake.run("squeue -n 'two words' ''").ok().stdout_bytes,
        b"caf\xe9\n"
    );
    fake.run("squeue -h -j 12")
        .exits(1)
        .assert_stderr_is("no such job\n");
    fake.run("sacct").exits(99).assert_stderr_has("no answer");
    assert_eq!(
        fake.calls_to("squeue"),
        [["-n", "two words", ""], ["-h", "-j", "12"]]
    );
}

#[test]
#[ignore = "needs tmux"]
fn a_terminal_takes_keys_and_changes_size() {
    let fake = Fake::new();
    let terminal = fake
        .command("sh -c 'stty size; read line; stty size; echo \"got $line\"; cat'")
        .terminal(70, 20);
    terminal.await_text("20 70");
    terminal
        .resize(50, 10)
        .enter("é;")
        .await_text("10 50\ngot é;");
    assert_eq!(terminal.keys("C-c").wait(), 130);
}
