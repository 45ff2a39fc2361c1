//! Parses the command line, and turns clap's errors into our own.

use std::error::Error as _;

use clap::{
    Command, CommandFactory, FromArgMatches,
    error::{ContextKind, ErrorKind},
};
use itertools::Itertools;

use super::{Cli, EveryCommand, args::ids};
use crate::{
    error::{Error, Result},
    program,
};

/// Hints for flags that users know from other tools. For these, clap's "similar flag" tip misleads.
const FOREIGN_FLAGS: [(&[&str], &str); 9] = [
    (&["--start"], "use --columns id,name,expected_start_at"),
    (&["--starttime", "-S"], "use --since"),
    (
        &["--array", "-r"],
        "for one row for each task, use 'ls --tasks'",
    ),
    (
        &["--mem-per-cpu"],
        "use --memory, with the total for all CPUs of a node",
    ),
    (&["--job-name", "-J"], "use --name"),
    (
        &["--dependency", "-d"],
        "use --after; submit also has --after-success, --after-any and --after-failure",
    ),
    (
        &["--format", "--Format", "-o", "-O"],
        "use --columns, --json or --csv",
    ),
    (
        &["-9", "-1", "-2", "-K", "-T"],
        "'kill' cancels a job, and 'kill --signal NAME' sends it a signal",
    ),
    (&["--all", "-a"], "for all your own jobs, use --me"),
];

/// Our command for each native one. For these too, clap's tip misleads.
const NATIVE_COMMANDS: [(&[&str], &str); 7] = [
    (&["squeue", "qstat"], "ls"),
    (&["sacct", "qacct"], "ls -a"),
    (&["sbatch", "qsub"], "submit"),
    (&["scancel", "qdel"], "kill"),
    (&["sinfo", "qhost"], "nodes"),
    (&["srun", "salloc", "qrsh", "qlogin"], "shell"),
    (&["seff", "sstat"], "usage"),
];

/// The whole command line, for parsing, help, man pages and completion.
pub fn command() -> Command {
    let command = Cli::<EveryCommand>::command()
        .name("jobs")
        .bin_name(program::called());
    if program::called() == program::BUILTIN {
        command
    } else {
        with_own_name(command).mut_subcommands(with_own_name)
    }
}

/// Puts the program's name into the examples.
fn with_own_name(command: Command) -> Command {
    let Some(mut examples) = command.get_after_help().map(ToString::to_string) else {
        return command;
    };
    for before in ["\n  ", "| ", "$(", "&& ", "env "] {
        examples = examples.replace(
            &format!("{before}jobs "),
            &format!("{before}{} ", program::called()),
        );
    }
    command.after_help(examples)
}

pub fn parse() -> Result<Cli> {
    let matches = match <Cli>::command().name("jobs").try_get_matches() {
        // Help, hints and the aliases of commands need the whole command line.
        Err(error) if error.kind() != ErrorKind::DisplayVersion => command().try_get_matches(),
        matches => matches,
    };
    let parsed = matches.and_then(|matches| {
        let mut cli = <Cli>::from_arg_matches(&matches)?;
        if let (super::Command::Submit(args), Some((_, own))) =
            (&mut cli.command, matches.subcommand())
        {
            args.note_order(own);
        }
        Ok(cli)
    });
    parsed.map_err(|error| match error.kind() {
        ErrorKind::DisplayHelp
        | ErrorKind::DisplayVersion
        | ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand => error.exit(),
        _ => reworded(&error),
    })
}

/// Turns an error from clap into a one-line message and a hint.
fn reworded(error: &clap::Error) -> Error {
    if let Some(own) = error
        .source()
        .and_then(|source| source.downcast_ref::<Error>())
    {
        let flag = error
            .get(ContextKind::InvalidArg)
            .map(ToString::to_string)
            .unwrap_or_default();
        return Error {
            message: format!("{}: {own}", flag.split(' ').next().unwrap_or_default()),
            ..own.clone()
        };
    }
    let text = error.render().to_string();
    let message = text
        .trim_start_matches("error: ")
        .lines()
        .map(str::trim)
        .take_while(|line| !line.is_empty())
        .join(" ");
    Error::usage(message).hint(hint_for(error, &text))
}

/// Returns a valid command line for one whose command is missing, as in `jobs 12` and `jobs -u bob`,
/// or comes after its own flags.
fn with_command_first(words: &[String]) -> Option<Vec<String>> {
    let root = command();
    let mut lines = Vec::new();
    if let Some(position @ 1..) = words
        .iter()
        .position(|word| root.find_subcommand(word).is_some())
    {
        let mut moved = words.to_vec();
        moved[..=position].rotate_right(1);
        lines.push(moved);
    }
    let missing = if ids::is_id(words.first()?) {
        "show"
    } else {
        "ls"
    };
    lines.push([&[missing.to_string()], words].concat());
    lines.into_iter().find(|line| {
        let Ok(matches) = command().no_binary_name(true).try_get_matches_from(line) else {
            return false;
        };
        // clap takes any word for an id, even a misspelt command.
        match matches
            .subcommand()
            .map(|(_, own)| own.try_get_many::<String>("ids"))
        {
            Some(Ok(Some(mut given))) => given.all(|word| ids::is_id(word)),
            _ => true,
        }
    })
}

/// Chooses the most specific hint for an error. `text` is the error as clap prints it.
fn hint_for(error: &clap::Error, text: &str) -> String {
    const USE_DASHES: &str = "put -- before the script's own arguments";
    let context = |kind| error.get(kind).map(ToString::to_string).unwrap_or_default();
    let argument = context(ContextKind::InvalidArg);
    let is_unknown = error.kind() == ErrorKind::UnknownArgument;
    let lacks_command = matches!(
        error.kind(),
        ErrorKind::InvalidSubcommand | ErrorKind::MissingSubcommand
    );
    if (is_unknown || lacks_command)
        && let Some(words) = with_command_first(&program::arguments())
    {
        return format!("write: {}", program::command_line(&words));
    }
    if is_unknown
        && let Some((_, hint)) = FOREIGN_FLAGS
            .iter()
            .find(|(flags, _)| flags.contains(&&*argument))
    {
        return hint.to_string();
    }
    let typed = context(ContextKind::InvalidSubcommand);
    if let Some((_, own)) = NATIVE_COMMANDS
        .iter()
        .find(|(names, _)| names.contains(&&*typed))
    {
        return format!("use '{} {own}'", program::name());
    }
    let root = command();
    if let Some(command) = root.find_subcommand(typed.to_lowercase()) {
        return format!("write '{}'", command.get_name());
    }
    for line in text.lines() {
        if let Some(tip) = line.trim().strip_prefix("tip: ")
            && tip.contains("similar")
        {
            return tip.into();
        }
    }
    let name = program::name();
    let Some(command) = std::env::args_os()
        .skip(1)
        .find_map(|word| root.find_subcommand(word))
    else {
        return format!("see '{name} --help'");
    };
    let see_help = format!("see '{name} {} --help'", command.get_name());
    let may_be_for_script = is_unknown && command.get_arguments().any(clap::Arg::is_last_set);
    if !may_be_for_script {
        see_help
    } else if argument.starts_with('-') {
        format!("{see_help}; {USE_DASHES}")
    } else if command.get_arguments().any(|arg| arg.get_id() == "command") {
        "put -- before the command to run".into()
    } else {
        USE_DASHES.into()
    }
}
