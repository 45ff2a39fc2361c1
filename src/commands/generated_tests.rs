//! Builds `completions/` and `man/`, and checks that the committed files are current.
//!
//! `UPDATE_GENERATED=1 cargo test generated` rewrites them.

use std::{collections::BTreeMap, fs, path::Path};

use clap::Command;
use clap_mangen::{
    Man,
    roff::{Roff, roman},
};

use crate::shell::{CommandName, Shell, script};

const EXAMPLES: &str = "Examples:\n";

/// The program and each of its commands.
fn commands() -> Vec<Command> {
    let mut program = super::command().disable_help_subcommand(true);
    program.build();
    let commands = program
        .get_subcommands()
        .filter(|command| !command.is_hide_set())
        .cloned()
        .collect();
    [vec![program], commands].concat()
}

fn closing_text(command: &Command) -> String {
    command
        .get_after_long_help()
        .or(command.get_after_help())
        .map(ToString::to_string)
        .unwrap_or_default()
}

/// One sentence for each alias that the help shows. clap_mangen leaves aliases out.
fn aliases(command: &Command) -> Vec<String> {
    let name = command.get_name();
    let mut lines: Vec<_> = command
        .get_visible_aliases()
        .map(|alias| format!("jobs {alias} is jobs {name}."))
        .collect();
    for (arg, long) in command
        .get_arguments()
        .filter_map(|arg| Some((arg, arg.get_long()?)))
    {
        let shorts = arg
            .get_visible_short_aliases()
            .into_iter()
            .flatten()
            .map(|short| format!("-{short}"));
        let longs = arg
            .get_visible_aliases()
            .into_iter()
            .flatten()
            .map(|long| format!("--{long}"));
        lines.extend(
            shorts
                .chain(longs)
                .map(|alias| format!("{alias} is --{long}.")),
        );
    }
    lines
}

fn man_page(command: Command) -> (String, String) {
    let mut roff = Roff::new();
    let aliases = aliases(&command);
    if !aliases.is_empty() {
        roff.control("SH", ["ALIASES"])
            .text([roman(aliases.join(" "))]);
    }
    // clap_mangen would run the examples together into one paragraph.
    let mut in_notes = false;
    for paragraph in closing_text(&command).split("\n\n") {
        if let Some((heading, lines)) = paragraph.split_once(":\n  ") {
            roff.control("SH", [heading.to_uppercase().as_str()])
                .control("nf", []);
            for line in lines.lines() {
                roff.text([roman(line.strip_prefix("  ").unwrap_or(line))]);
            }
            roff.control("fi", []);
            in_notes = false;
        } else {
            if in_notes {
                roff.control("PP", [])
            } else {
                roff.control("SH", ["NOTES"])
            };
            roff.text([roman(paragraph)]);
            in_notes = true;
        }
    }
    if !command.has_subcommands() {
        roff.control("SH", ["SEE ALSO"]).text([roman("jobs(1)")]);
    }

    // clap_mangen's synopsis lists every flag without its value.
    let usage = command.clone().render_usage().to_string();
    let mut synopsis = Roff::new();
    synopsis
        .control("SH", ["SYNOPSIS"])
        .text([roman(usage.trim_start_matches("Usage: "))]);
    let has_commands = command.has_subcommands();
    let man = Man::new(command.after_help(None).after_long_help(None));
    let man = man
        .source(concat!("jobs ", env!("CARGO_PKG_VERSION")))
        .manual("User Commands")
        .date("\\&");
    let mut page = Vec::new();
    man.render_title(&mut page)
        .and_then(|()| man.render_name_section(&mut page))
        .unwrap();
    synopsis.to_writer(&mut page).unwrap();
    man.render_description_section(&mut page)
        .and_then(|()| man.render_options_section(&mut page))
        .unwrap();
    if has_commands {
        man.render_subcommands_section(&mut page).unwrap();
    }
    roff.to_writer(&mut page).unwrap();
    (man.get_filename(), String::from_utf8(page).unwrap())
}

/// The files in `completions/`. They only call `init`, so an installed copy is never out of date.
fn completions() -> BTreeMap<String, String> {
    let loader = |shell: &str, place: &str, body: &str| {
        (
            format!("jobs.{shell}"),
            format!("# Sets up jobs and its completion in {shell}. {place}\n{body}\n"),
        )
    };
    let evaluate =
        |shell: &str| format!("case $- in *i*) eval \"$(env jobs init {shell})\" ;; esac");
    BTreeMap::from([
        loader(
            "bash",
            "Source it from ~/.bashrc.",
            &format!("# shellcheck shell=bash\n{}", evaluate("bash")),
        ),
        loader("zsh", "Source it from ~/.zshrc.", &evaluate("zsh")),
        loader(
            "ksh",
            "Source it from ~/.kshrc.",
            &format!("# shellcheck shell=ksh\n{}", evaluate("ksh")),
        ),
        loader(
            "fish",
            "Put it in conf.d: in completions it would hide fish's own jobs.fish.",
            "if status is-interactive\n    env jobs init fish | source\nend",
        ),
        (
            "jobs.tcsh".to_owned(),
            script(Shell::Tcsh, &CommandName::parse("jobs").unwrap(), "jobs"),
        ),
    ])
}

fn assert_current(directory: &str, expected: BTreeMap<String, String>) {
    let directory = Path::new(env!("CARGO_MANIFEST_DIR")).join(directory);
    if std::env::var_os("UPDATE_GENERATED").is_some() {
        let _ = fs::remove_dir_all(&directory);
        fs::create_dir(&directory).unwrap();
        for (name, text) in &expected {
            fs::write(directory.join(name), text).unwrap();
        }
    }
    let read = |entry: fs::DirEntry| {
        (
            entry.file_name().into_string().unwrap(),
            fs::read_to_string(entry.path()).unwrap(),
        )
    };
    let found: BTreeMap<_, _> = fs::read_dir(&directory)
        .unwrap()
        .map(|entry| read(entry.unwrap()))
        .collect();
    let names = expected
        .keys()
        .chain(found.keys().filter(|name| !expected.contains_key(*name)));
    let stale: Vec<_> = names
        .filter(|name| found.get(*name) != expected.get(*name))
        .collect();
    assert!(
        stale.is_empty(),
        "{stale:?} are out of date: run `UPDATE_GENERATED=1 cargo test generated`"
    );
}

#[test]
fn man_pages_are_current() {
    assert_current("man", commands().into_iter().map(man_page).collect());
}

#[test]
fn completion_loaders_are_current() {
    assert_current("completions", completions());
}

#[test]
fn every_command_has_examples_of_itself() {
    for command in commands() {
        let name = command.get_name();
        let closing = closing_text(&command);
        let examples = closing
            .split_once(EXAMPLES)
            .map_or("", |(_, examples)| examples);
        let call = if command.has_subcommands() {
            "jobs ".to_owned()
        } else {
            format!("jobs {name}")
        };
        assert!(
            examples.contains(&call),
            "the help of `{name}` needs {EXAMPLES:?} followed by `{call}`"
        );
    }
}
