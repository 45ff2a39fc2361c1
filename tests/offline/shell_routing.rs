//! After `init`, the word `jobs` reaches both the program and the builtin, in real interactive shells.

use crate::support::*;

in_shells!([bash, zsh, fish, ksh, tcsh]:
    the_builtin_still_lists_shell_jobs,
    commands_and_global_flags_reach_the_program,
    what_the_builtin_would_refuse_gets_advice,
    arguments_arrive_unchanged,
    exit_codes_and_conditions_hold,
    pipes_and_substitutions_carry_data,
    setting_up_twice_is_quiet_and_asks_no_scheduler,
    another_word_leaves_the_builtin_alone,
    a_link_under_another_name_is_set_up_by_its_path,
    the_committed_loader_sets_the_shell_up,
);
in_shells!([bash, zsh, fish, ksh]: the_builtin_keeps_its_jobs_in_pipes);
in_shells!([bash, zsh, fish, tcsh]: the_second_name_is_completed_too);
in_shells!([bash, zsh, ksh]: traps_and_variables_reach_both, strict_mode_is_survived);
in_shells!([bash]: an_exported_function_reaches_both, a_percent_sign_is_not_rewritten_in_a_pipe);

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// A Slurm with no jobs.
fn idle() -> Fake {
    let fake = Fake::slurm();
    fake.on("squeue", "*").prints("");
    fake.on("sacct", "*").prints("");
    fake
}

#[track_caller]
fn assert_prints(session: &Session, line: &str, text: &str) {
    let printed = session.run(line);
    assert!(
        printed.contains(text),
        "expected {text:?} from `{line}`, not:\n{printed}"
    );
}

fn the_builtin_still_lists_shell_jobs(shell: Shell) {
    let fake = idle();
    let session = shell.start(&fake);
    session.run("sleep 61 &");
    for line in ["jobs", "jobs -l", "jobs > listing; cat listing"] {
        assert_prints(&session, line, "sleep 61");
    }
    assert!(fake.calls().is_empty());
}

fn the_builtin_keeps_its_jobs_in_pipes(shell: Shell) {
    let fake = idle();
    let session = shell.start(&fake);
    session.run("sleep 61 &");
    assert_prints(&session, "jobs %1", "sleep 61");
    assert_prints(&session, "jobs %1 | cat", "sleep 61");
    for line in [
        "jobs | wc -l",
        "jobs 2>/dev/null | wc -l",
        "jobs -p | wc -l",
        "echo $(jobs -p | wc -l)",
    ] {
        assert_eq!(session.run(line), "1", "{line}");
    }
    // zsh's -p prints whole lines, with or without the set-up.
    if shell != Shell::Zsh {
        session.run(r#"jobs -p | xargs sh -c 'kill "$@"' sh"#);
        eventually("the sleep to end", || {
            !session.run("jobs").contains("sleep")
        });
    }
}

fn commands_and_global_flags_reach_the_program(shell: Shell) {
    let fake = idle();
    let session = shell.start(&fake);
    assert_eq!(session.run("jobs ls --json"), "[]");
    assert_eq!(session.run("jobs --json ls"), "[]");
    assert_prints(&session, "jobs -v ls", "squeue");
    assert_prints(&session, "jobs --help", "Examples:");
    assert_prints(&session, "jobs -V", VERSION);
    assert_prints(&session, "jobs relaese 12", "'release'");
}

fn what_the_builtin_would_refuse_gets_advice(shell: Shell) {
    let fake = idle();
    let session = shell.start(&fake);
    assert_prints(&session, "jobs 12", "write: jobs show 12");
    session.run("sleep 61 &");
    assert_prints(&session, "jobs 12", "write: jobs show 12");
    for flags in ["-u bob", "-s pending", "-p gpu"] {
        assert_prints(
            &session,
            &format!("jobs {flags}"),
            &format!("write: jobs ls {flags}"),
        );
    }
    let shell_job = match shell {
        Shell::Bash => "jobs 1",
        Shell::Zsh => "jobs -p sleep",
        Shell::Ksh => "jobs $!",
        Shell::Fish => "jobs $last_pid",
        Shell::Tcsh => "jobs -l",
    };
    assert_prints(&session, shell_job, "sleep 61");
}

fn the_second_name_is_completed_too(shell: Shell) {
    let fake = idle();
    let session = shell.start(&fake);
    session.assert_completes("hpc-jobs rele", "hpc-jobs release");
    session.assert_completes("jobs rele", "jobs release");
}

fn arguments_arrive_unchanged(shell: Shell) {
    let fake = idle();
    let session = shell.start(&fake);
    assert_prints(
        &session,
        "jobs 'a  * $x `touch ran` ; b'",
        "'a  * $x `touch ran` ; b'",
    );
    assert!(!fake.path("ran").exists());
    assert_prints(&session, "jobs ls -n '' 12", "the value is empty");
}

fn exit_codes_and_conditions_hold(shell: Shell) {
    let fake = idle();
    let session = shell.start(&fake);
    assert_eq!(session.exit_code("false && jobs kill 7"), 1);
    assert_eq!(session.exit_code("true || jobs kill 7"), 0);
    assert_eq!(session.exit_code("jobs ls --no-such-flag"), 2);
    assert!(fake.calls().is_empty());
    assert_eq!(session.exit_code("jobs ls"), 0);
    fake.on("squeue", "*").fails(1, "squeue: error: down");
    assert_eq!(session.exit_code("jobs ls"), 3);
}

fn pipes_and_substitutions_carry_data(shell: Shell) {
    let fake = idle();
    let session = shell.start(&fake);
    let capture = match shell {
        Shell::Fish => "set x (jobs --version)",
        Shell::Tcsh => "set x = `jobs --version`",
        _ => "x=$(jobs --version)",
    };
    assert_eq!(
        session.run(&format!("{capture}; echo \"<$x>\"")),
        format!("<jobs {VERSION}>")
    );
    assert_eq!(session.exit_code("jobs ls --ids | jobs kill -"), 0);
    assert_prints(&session, "jobs --version | tr j J | jobs kill -", "Jobs");
}

fn traps_and_variables_reach_both(shell: Shell) {
    let fake = idle();
    let session = shell.start(&fake);
    session.run("sleep 61 &");
    session.run("flags=-l command=ls");
    assert_prints(&session, "jobs $flags", "sleep 61");
    assert_prints(&session, "jobs $flags | cat", "sleep 61");
    assert_eq!(session.run("jobs $command --json | cat"), "[]");
    session
        .run(r#"trap 'x=$(jobs -p); echo "$x" >seen; jobs -p | wc -l; jobs ls --json | cat' USR1"#);
    assert_eq!(session.run("kill -USR1 $$; sleep 0"), "1\n[]");
    assert_eq!(fake.read("seen").trim(), session.run("jobs -p"));
}

fn strict_mode_is_survived(shell: Shell) {
    let fake = idle();
    let lines = "jobs\njobs ls --json\njobs ls --bad 2>/dev/null || echo refused\n\
                 (jobs ls --bad 2>/dev/null || echo refused)\njobs ls --bad 2>/dev/null\necho too far";
    fake.write(
        "script",
        format!("set -eu\nIFS=,\n{}\n{lines}\n", shell.set_up("jobs", "")),
    );
    let run = fake.run(format!("{} script", shell.name())).exits(2);
    run.assert_stdout_is("[]\nrefused\nrefused\n")
        .assert_stderr_is("");
}

fn an_exported_function_reaches_both(shell: Shell) {
    let fake = idle();
    let session = shell.start(&fake);
    session
        .run("both() { jobs -p | wc -l; jobs ls --json; jobs --json ls | cat; }; export -f both");
    assert_eq!(
        session.run("bash -uc 'sleep 61 & both; kill $!'"),
        "1\n[]\n[]"
    );
    // Grid Engine's `qsub -V` mangles exported functions, so the set-up must add none.
    assert_eq!(session.run("env | grep -c ^BASH_FUNC"), "1");
}

fn a_percent_sign_is_not_rewritten_in_a_pipe(shell: Shell) {
    let fake = idle();
    let session = shell.start(&fake);
    session.run("sleep 61 &");
    assert_prints(&session, "jobs init %1 2>&1 | cat", "'%1'");
}

fn setting_up_twice_is_quiet_and_asks_no_scheduler(shell: Shell) {
    let fake = idle();
    let session = shell.start(&fake);
    assert_eq!(session.greeting, "");
    assert_eq!(session.run(&shell.set_up("jobs", "")), "");
    assert!(fake.calls().is_empty());
    assert_eq!(
        session.run("env | grep ^JOBS_ | grep -v ^JOBS_COMPLETE_TIMEOUT="),
        format!("JOBS_SHELL={}", shell.name())
    );
    assert_eq!(session.run("jobs ls --json"), "[]");
    session.run("sleep 61 &");
    assert_prints(&session, "jobs", "sleep 61");
}

fn another_word_leaves_the_builtin_alone(shell: Shell) {
    let fake = idle();
    let session = shell.start_with(&fake, &shell.set_up("jobs", "--cmd my-q"));
    assert_eq!(session.run("my-q ls --json"), "[]");
    assert_prints(&session, "my-q ls --help | grep Usage", "Usage: my-q ls");
    assert!(!session.run("jobs ls --json").contains("[]"));
    if shell != Shell::Ksh {
        session.assert_completes("my-q rele", "my-q release");
    }
}

fn a_link_under_another_name_is_set_up_by_its_path(shell: Shell) {
    let fake = idle();
    std::fs::create_dir(fake.path("my tools")).unwrap();
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_jobs"), fake.path("my tools/hq")).unwrap();
    std::fs::remove_file(fake.bin().join("jobs")).unwrap();
    let session = shell.start_with(&fake, &shell.set_up("'./my tools/hq'", ""));
    session.run("cd /");
    assert_prints(&session, "hq ls --help | grep Usage", "Usage: hq ls");
}

fn the_committed_loader_sets_the_shell_up(shell: Shell) {
    let fake = idle();
    let loader = format!(
        "{}/completions/jobs.{}",
        env!("CARGO_MANIFEST_DIR"),
        shell.name()
    );
    let session = shell.start_with(&fake, &format!("source '{loader}'"));
    assert_eq!(session.run("jobs ls --json"), "[]");
}

#[test]
fn init_refuses_a_name_that_is_not_one_plain_word() {
    for name in ["'a b'", "'$(x)'", "''", "env"] {
        Fake::new()
            .jobs(format!("init bash --cmd {name}"))
            .exits(2)
            .assert_stdout_is("")
            .assert_stderr_has("--cmd");
    }
}

#[test]
fn a_start_up_file_does_not_turn_on_aliases_for_bash_scripts() {
    let fake = Fake::new();
    let file = fake.write("startup", Shell::Bash.set_up("jobs", ""));
    fake.command("bash -c 'shopt -q expand_aliases'")
        .env("BASH_ENV", file)
        .run()
        .exits(1)
        .assert_stderr_is("");
}
