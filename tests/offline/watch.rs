//! `watch` on fake schedulers: what it refuses, what it asks, and how it leaves the terminal.

use crate::support::*;

fn two_jobs() -> Fake {
    let fake = Fake::idle_slurm();
    fake.squeue(&["JobID=12 Name=first", "JobID=13 Name=second"]);
    fake
}

/// Runs `watch` between two looks at the terminal's settings, and notes its process id.
fn start(fake: &Fake, arguments: &str) -> Terminal {
    let watch = format!("sh -c 'echo $$ >pid; exec jobs watch {arguments}'");
    fake.write(
        "run",
        format!("trap : INT; stty -g >before; {watch}; code=$?; stty -g >after; exit $code"),
    );
    fake.command("sh run").terminal(130, 24)
}

#[track_caller]
fn assert_restored(fake: &Fake, terminal: &Terminal) {
    assert_eq!(fake.read("before"), fake.read("after"));
    assert_eq!(
        ["alternate_on", "cursor_flag", "mouse_any_flag"].map(|name| terminal.property(name)),
        ["0", "1", "0"]
    );
}

#[test]
fn watch_with_no_terminal_says_to_use_ls() {
    let fake = two_jobs();
    for line in ["watch", "watch --json"] {
        fake.jobs(line).exits(2).assert_stderr_has("use 'jobs ls'");
    }
    fake.jobs("watch --interval 1s")
        .exits(2)
        .assert_stderr_has("at least 2s");
    fake.jobs("watch --sort nme")
        .exits(2)
        .assert_stderr_has("did you mean 'name'");
    assert!(fake.calls_to("squeue").is_empty());
}

#[test]
#[ignore = "needs tmux"]
fn watch_restores_the_terminal_however_it_ends_even_while_the_scheduler_hangs() {
    for (way, code) in [
        ("q", 0),
        ("C-c", 0),
        ("TERM", 143),
        ("HUP", 129),
        ("INT", 130),
    ] {
        let fake = Fake::idle_slurm();
        fake.on("squeue", "*").script("exec sleep 100");
        let terminal = start(&fake, "--timeout 90s");
        terminal.await_text("asking the scheduler");
        terminal.keys("?").await_text("next pane");
        terminal.keys("Enter");
        match code {
            0 => drop(terminal.keys(way)),
            _ => drop(fake.sh(format!("kill -{way} $(cat pid)")).ok()),
        }
        assert_eq!(terminal.wait(), code, "{way}");
        assert_restored(&fake, &terminal);
    }
}

#[test]
#[ignore = "needs tmux"]
fn watch_ends_with_the_error_of_a_selection_that_names_nothing() {
    for (arguments, code, words) in [
        ("-s runing", 2, "did you mean 'running'"),
        ("99", 1, "99: no such job"),
    ] {
        let fake = two_jobs();
        let terminal = start(&fake, arguments);
        assert_eq!(terminal.wait(), code);
        terminal.await_text(words);
        assert_restored(&fake, &terminal);
    }
}

#[test]
#[ignore = "needs tmux"]
fn watch_asks_for_details_of_the_chosen_job_alone() {
    let fake = two_jobs();
    let terminal = start(&fake, "");
    terminal.await_text("not measured");
    let names = |id: &str| {
        fake.calls()
            .iter()
            .flatten()
            .any(|word| word.rsplit('=').next() == Some(id))
    };
    assert!(names("12") && !names("13"), "{:?}", fake.calls());
    terminal.keys("Down");
    eventually("a question about the other job", || names("13"));
}

#[test]
#[ignore = "needs tmux"]
fn watch_keeps_the_list_live_while_only_history_fails() {
    let fake = two_jobs();
    fake.on("sacct", "*").fails(
        1,
        "sacct: error: Problem talking to the database: Connection refused",
    );
    let terminal = start(&fake, "-i 2s");
    assert!(terminal.await_text("INCOMPLETE").contains("second"));
    fake.squeue(&["JobID=12 Name=first"]);
    assert!(
        !terminal
            .await_text("its outcome is not recorded yet")
            .contains("STALE")
    );
}

#[test]
#[ignore = "needs tmux"]
fn watch_lends_the_terminal_and_ctrl_c_there_ends_only_the_guest() {
    let fake = two_jobs().with_programs("ssh");
    fake.on("ssh", "*")
        .script(r#"echo "asked for $*"; read -r line; echo "heard $line"; exec sleep 100"#);
    let terminal = start(&fake, "");
    terminal.await_text("second");
    terminal.keys("o").await_text("asked for -- node01");
    terminal.enter("quick").await_text("heard quick");
    terminal.keys("C-c").await_text("second");
    assert_eq!(terminal.keys("q").wait(), 0);
    assert_restored(&fake, &terminal);
}

#[test]
#[ignore = "needs tmux"]
fn watch_shows_the_demo_and_changes_nothing_in_it() {
    let fake = Fake::new();
    let terminal = fake.command("jobs --demo watch").terminal(130, 36);
    terminal.await_text("Directory");
    terminal
        .keys("c y")
        .await_text("the demo is a recording, so it cannot cancel jobs");
}
