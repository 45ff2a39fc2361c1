//! The configuration files: where they are found, what they change, and their mistakes.

use std::fs;

use serde_json::json;

use crate::support::*;

const USERS_FILE: &str = ".config/jobs/config.toml";
const HELP: &str =
    "version = 1\nsupport = 'help@example.org'\n\n[help]\nout_of_memory = 'https://example.org/memory'\n";

fn slurm_with_ended_jobs() -> Fake {
    let slurm = Fake::idle_slurm();
    slurm.sacct(&["JobID=7", "JobID=8 State=OUT_OF_MEMORY ExitCode=0:125", "JobID=9 State=FAILED ExitCode=3:0"]);
    slurm
}

#[test]
fn why_prints_the_link_for_the_cause_and_the_support_address_once() {
    let slurm = slurm_with_ended_jobs();
    slurm.write(USERS_FILE, HELP);
    let page = slurm.jobs("why 8 9").ok().stdout;
    assert_eq!(page.matches("  help: https://example.org/memory\n").count(), 1, "{page}");
    assert!(page.ends_with("\n\nsupport: help@example.org\n") && page.matches("support:").count() == 1, "{page}");
    slurm.jobs("why 7 8 9 --json").ok().assert_fields(json!([
        {"help": null, "support": null},
        {"help": "https://example.org/memory", "support": "help@example.org"},
        {"help": null, "support": "help@example.org"},
    ]));
}

#[test]
fn the_users_file_replaces_only_the_keys_that_it_sets() {
    let slurm = slurm_with_ended_jobs();
    slurm.write("prefix/etc/jobs/config.toml", HELP);
    slurm.write(USERS_FILE, "support = 'me@example.org'\n");
    fs::create_dir(slurm.path("prefix/bin")).unwrap();
    slurm
        .command("sh -c 'cat $0 >prefix/bin/jobs; chmod +x prefix/bin/jobs'")
        .arg(env!("CARGO_BIN_EXE_jobs"))
        .run()
        .ok();
    let installed = |arguments: &str| slurm.sh(format!("prefix/bin/jobs {arguments}"));
    let expected = json!({"help": "https://example.org/memory", "support": "me@example.org"});
    installed("why 8 --json").ok().assert_fields(expected);
    let (site, user) = (slurm.path("prefix/etc/jobs/config.toml"), slurm.path(USERS_FILE));
    installed("doctor").assert_stdout_has(&format!("read {}, then {}", site.display(), user.display()));
}

#[test]
fn a_flag_beats_a_variable_which_beats_the_file() {
    let slurm = slurm_with_ended_jobs();
    slurm.write(USERS_FILE, "columns = ['id', 'queue']\n");
    slurm.jobs("ls 7").ok().assert_stdout_is("ID  QUEUE\n7   batch\n");
    slurm.command("jobs ls 7").env("JOBS_COLUMNS", "name").run().ok().assert_stdout_is("NAME\nfit\n");
    slurm.command("jobs ls 7 -c id").env("JOBS_COLUMNS", "name").run().ok().assert_stdout_is("ID\n7\n");
    slurm.command("jobs ls 7").env("JOBS_CONFIG", "/dev/null").run().ok().assert_stdout_has("WHERE / WHY");
    slurm.jobs("ls 7 --csv").ok().assert_stdout_has("scheduler,cluster,id,");
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let slurm = slurm_with_ended_jobs();
    let windows = format!("\u{feff}\r\n{}", HELP.replace('\n', "\r\n").replace("out_of_memory", "Out-Of-Memory"));
    slurm.write(USERS_FILE, windows);
    slurm.jobs("why 8 --json").ok().assert_fields(json!({"help": "https://example.org/memory"}));
}

#[test]
fn a_mistake_is_named_with_its_file_and_line() {
    let slurm = slurm_with_ended_jobs();
    for (text, expected) in [
        ("version = 1\n\nsuport = 'a'\n", "line 3: there is no key `suport`"),
        ("[sge]\ngpu = 'cuda'\n", "line 2: there is no key `gpu`"),
        ("[help]\ntimeot = 'a'\n", "line 2: there is no cause 'timeot'; did you mean 'timeout'?"),
        ("\ncolumns = 3\n", "line 2: expected a name in quotes"),
        ("\ncolumns = ['id', 'bogus']\n", "line 2: there is no column 'bogus'"),
        ("support = help@example.org\n", "line 1: "),
        ("later = true\nversion = 2\n", "line 2: this release reads version 1, not 2"),
    ] {
        let message = format!("{}, {expected}", slurm.write(USERS_FILE, text).display());
        slurm.jobs("ls").exits(2).assert_stderr_has(&message);
        slurm.jobs("doctor").exits(3).assert_stdout_has(&message);
    }
    slurm.jobs("init bash").ok();
    slurm.command("jobs ls").env("JOBS_CONFIG", "none.toml").run().exits(2).assert_stderr_has("none.toml");
    slurm.command("jobs ls").env("JOBS_CONFIG", "/dev/zero").run().exits(2).assert_stderr_has("larger than 1M");
}

#[test]
fn the_manuals_example_is_accepted() {
    let (fake, page) = (Fake::new(), include_str!("../../docs/configuration.md"));
    fake.write(USERS_FILE, page.split("```").nth(1).unwrap().trim_start_matches("toml"));
    fake.jobs("--demo why").ok().assert_stdout_has("help: https://docs.example.org/memory");
}

#[test]
fn an_empty_link_or_address_is_not_printed() {
    let slurm = slurm_with_ended_jobs();
    slurm.write(USERS_FILE, "support = ''\n[help]\nout_of_memory = ''\n");
    slurm.jobs("why").ok().assert_stdout_has("memory").assert_stdout_lacks("help:").assert_stdout_lacks("support");
}
