//! What TAB offers without live jobs, what it costs the scheduler, and that it never hangs.

use std::{fs, os::unix::fs::PermissionsExt};

use crate::support::*;

in_shells!([bash, zsh, fish, tcsh]:
    tab_completes_commands_flags_and_values,
    tab_is_silent_when_the_scheduler_hangs,
    tab_draws_no_spinner_while_the_scheduler_is_slow,
);
in_shells!([bash, zsh, fish]:
    tab_completes_later_in_a_line,
    the_builtin_keeps_its_own_completion,
);

fn with_queues(names: &[&str]) -> Fake {
    let fake = Fake::slurm();
    fake.on("squeue", "*").prints("");
    fake.on("sinfo", "*").prints(
        names
            .iter()
            .map(|name| format!("{name}\x1fmark\n"))
            .collect::<String>(),
    );
    fake
}

fn tab_completes_commands_flags_and_values(shell: Shell) {
    let fake = with_queues(&["batch", "debug"]);
    fake.write("align.sh", "");
    let session = shell.start(&fake);
    for (start, whole) in [
        ("jobs rele", "jobs release"),
        ("jobs ls --no-h", "jobs ls --no-header"),
        ("jobs --json ls -s susp", "jobs --json ls -s suspended"),
        ("jobs ls -s pending,he", "jobs ls -s pending,held"),
        ("jobs ls --state=out", "jobs ls --state=out_of_memory"),
        ("jobs ls -c id,work", "jobs ls -c id,work_dir"),
        ("jobs ls --sort -prio", "jobs ls --sort -priority"),
        ("jobs watch -c id,gpu_", "jobs watch -c id,gpu_model"),
        ("jobs kill -q de", "jobs kill -q debug"),
        ("jobs queues ba", "jobs queues batch"),
        ("jobs nodes -s mi", "jobs nodes -s mixed"),
        ("jobs nodes -c feat", "jobs nodes -c features"),
        (
            "jobs update 12 --queue batch,de",
            "jobs update 12 --queue batch,debug",
        ),
        ("jobs update 12 --after no", "jobs update 12 --after none"),
        (
            "jobs update 12 --begin tom",
            "jobs update 12 --begin tomorrow",
        ),
        ("jobs submit alig", "jobs submit align.sh"),
        (
            "jobs submit align.sh -p ba",
            "jobs submit align.sh -p batch",
        ),
        (
            "jobs submit align.sh -o alig",
            "jobs submit align.sh -o align.sh",
        ),
        (
            "jobs submit align.sh -- alig",
            "jobs submit align.sh -- align.sh",
        ),
        ("jobs wait --fo", "jobs wait --for"),
        ("jobs init fi", "jobs init fish"),
    ] {
        session.assert_completes(start, whole);
    }
    assert!(
        !session
            .choices("jobs ", &["hold", "kill", "init"])
            .contains("--json")
    );
}

fn tab_completes_later_in_a_line(shell: Shell) {
    let fake = with_queues(&[]);
    let session = shell.start(&fake);
    session.assert_completes(
        "true | jobs ls -n 'a b' -s susp",
        "true | jobs ls -n 'a b' -s suspended",
    );
}

fn the_builtin_keeps_its_own_completion(shell: Shell) {
    let fake = with_queues(&[]);
    let session = shell.start(&fake);
    if shell == Shell::Fish {
        session.assert_completes("jobs --pi", "jobs --pid");
        assert!(!session.choices("jobs ls --", &["--all"]).contains("--pid"));
    } else {
        session.run("sleep 61 &");
        assert!(session.completed("jobs %sl").starts_with("jobs %sleep"));
    }
}

fn tab_is_silent_when_the_scheduler_hangs(shell: Shell) {
    let fake = Fake::slurm().with_completion_deadline();
    fake.on("squeue", "*")
        .script("echo trouble >&2; exec sleep 600");
    assert_eq!(shell.start(&fake).completed("jobs kill 1"), "jobs kill 1");
}

fn tab_draws_no_spinner_while_the_scheduler_is_slow(shell: Shell) {
    let fake = Fake::slurm();
    fake.on("sinfo", "*")
        .script(r"sleep 2; printf 'batch\037mark\n'");
    shell
        .start(&fake)
        .assert_completes("jobs queues ba", "jobs queues batch");
}

#[test]
fn a_query_that_hangs_is_ended() {
    let fake = Fake::slurm().with_completion_deadline();
    fake.on("squeue", "*")
        .script("echo $$ >pid; exec sleep 600");
    let pid = poll(|| {
        assert_eq!(fake.offered("kill "), []);
        fake.read("pid")
            .trim()
            .parse::<u32>()
            .map_err(|_| "squeue to start".into())
    });
    eventually("squeue to end", || {
        !fs::read_to_string(format!("/proc/{pid}/cmdline")).is_ok_and(|line| !line.is_empty())
    });
}

#[test]
fn a_failing_or_missing_scheduler_offers_nothing() {
    assert_eq!(Fake::slurm().offered("kill "), []);
    assert_eq!(Fake::sge().offered("ls -q "), []);
    assert_eq!(Fake::new().offered("show 1"), []);
}

#[test]
fn commands_flags_states_and_columns_ask_no_scheduler() {
    let fake = Fake::slurm();
    for line in [
        "",
        "kill -",
        "kill 12 --",
        "ls -s ",
        "ls -c ",
        "ls --sort ",
        "kill --signal US",
    ] {
        assert_ne!(fake.offered(line), [], "{line}");
    }
    assert!(fake.calls().is_empty());
}

#[test]
fn every_column_on_offer_is_taken() {
    let fake = with_queues(&[]);
    let columns = fake.offered_values("ls -c ").join(",");
    assert!(columns.contains("memory_bytes"));
    fake.jobs(format!("ls --csv -c {columns}")).ok();
}

#[test]
fn a_queue_whose_name_a_shell_would_expand_is_not_offered() {
    let fake = with_queues(&["$(reboot)", "a;b", "long"]);
    assert_eq!(fake.offered_values("ls -q "), ["long"]);
}

/// How many times squeue runs for two TABs, with `between` done after the first.
fn queries_of_two_tabs(fake: &Fake, between: impl Fn()) -> usize {
    fake.jobs("--version").ok();
    let before = fake.calls_to("squeue").len();
    fake.offered("kill ");
    between();
    fake.offered("release 1");
    fake.calls_to("squeue").len() - before
}

#[test]
fn a_second_tab_makes_no_native_call() {
    let fake = with_queues(&[]);
    assert_eq!(queries_of_two_tabs(&fake, || ()), 1);
}

#[test]
fn a_command_between_two_tabs_makes_the_second_ask_again() {
    let fake = with_queues(&[]);
    let command = || drop(fake.jobs("kill --help").ok());
    assert_eq!(queries_of_two_tabs(&fake, command), 2);
}

#[test]
fn the_cache_is_private_and_an_open_one_is_not_used() {
    let fake = with_queues(&[]);
    fake.offered("kill ");
    let cache = fake
        .sh("ls -d $XDG_RUNTIME_DIR/jobs-completion-*")
        .ok()
        .stdout
        .trim()
        .to_owned();
    assert_eq!(
        fs::metadata(&cache).unwrap().permissions().mode() & 0o777,
        0o700
    );
    fs::set_permissions(&cache, fs::Permissions::from_mode(0o777)).unwrap();
    assert_eq!(queries_of_two_tabs(&fake, || ()), 2);
}

#[test]
fn the_scheduler_named_on_the_line_is_the_only_one_asked() {
    let fake = Fake::slurm().with_sge();
    assert_eq!(fake.offered("--scheduler sge kill "), []);
    assert!(!fake.calls_to("qstat").is_empty());
    assert!(fake.calls_to("squeue").is_empty());
}
