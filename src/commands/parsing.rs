//! Reading the command line under whatever name the program has, and wording clap's errors as ours.

use std::error::Error as _;

use clap::{
    Command, CommandFactory, FromArgMatches,
    error::{ContextKind, ErrorKind},
};

use super::Cli;
use crate::{
    error::{Error, Result},
    program,
};

/// Flags that people bring from other tools, for which the nearest spelling would be bad advice.
const HABITS: [(&[&str], &str); 7] = [
    (&["--job-name"], "use --name"),
    (&["--dependency", "-d"], "use --after"),
    (&["--ntasks", "--nodes", "-N"], "pass the scheduler's own options with --native"),
    (&["--me"], "leave it out: your own jobs are the default"),
    (&["--format", "--Format", "-o", "-O"], "use --columns, --json or --csv"),
    (&["-9", "-1", "-2", "-K", "-T"], "'kill' cancels a job, and 'kill --signal NAME' sends it a signal"),
    (&["--all", "-a"], "for all your own jobs, name yourself with --user"),
];

const SCRIPT_ARGUMENTS: &str = "put -- before the script's own arguments";

/// The whole command line, for parsing, help, man pages and completion.
pub fn command() -> Command {
    let command = Cli::command().name("jobs").bin_name(program::name());
    if program::name() == "jobs" { command } else { with_own_name(command).mut_subcommands(with_own_name) }
}

/// Puts the program's name into the examples.
fn with_own_name(command: Command) -> Command {
    let Some(examples) = command.get_after_help().map(ToString::to_string) else { return command };
    let rename =
        |text: String, before: &str| text.replace(&format!("{before}jobs "), &format!("{before}{} ", program::name()));
    command.after_help(["\n  ", "| ", "$(", "&& ", "env "].into_iter().fold(examples, rename))
}

pub fn parse() -> Result<Cli> {
    let parsed = command().try_get_matches().and_then(|matches| {
        let mut cli = Cli::from_arg_matches(&matches)?;
        if let (super::Command::Submit(args), Some((_, own))) = (&mut cli.command, matches.subcommand()) {
            args.note_order(own);
        }
        Ok(cli)
    });
    parsed.map_err(|error| match error.kind() {
        ErrorKind::DisplayHelp | ErrorKind::DisplayVersion | ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand => {
            error.exit()
        }
        _ => reworded(&error),
    })
}

/// One line and a hint.
fn reworded(error: &clap::Error) -> Error {
    if let Some(own) = error.source().and_then(|source| source.downcast_ref::<Error>()) {
        let flag = error.get(ContextKind::InvalidArg).map(ToString::to_string).unwrap_or_default();
        return Error { message: format!("{}: {own}", flag.split(' ').next().unwrap_or_default()), ..own.clone() };
    }
    let text = error.render().to_string();
    let message: Vec<&str> =
        text.trim_start_matches("error: ").lines().map(str::trim).take_while(|line| !line.is_empty()).collect();
    let similar = text.lines().find_map(|line| line.trim().strip_prefix("tip: ").filter(|tip| tip.contains("similar")));
    let tree = command();
    let stray = |kind| error.get(kind).map(ToString::to_string).unwrap_or_default();
    let habit =
        HABITS.iter().find(|(words, _)| words.contains(&&*stray(ContextKind::InvalidArg))).map(|(_, hint)| *hint);
    let recased = tree.find_subcommand(stray(ContextKind::InvalidSubcommand).to_lowercase());
    let recased = recased.map(|command| format!("write '{}'", command.get_name()));
    let similar = habit.filter(|_| error.kind() == ErrorKind::UnknownArgument).or(recased.as_deref()).or(similar);
    let named = std::env::args_os().skip(1).find_map(|word| tree.find_subcommand(word));
    let takes_arguments = named.is_some_and(|command| command.get_arguments().any(clap::Arg::is_last_set));
    let is_loose = error.kind() == ErrorKind::UnknownArgument && !stray(ContextKind::InvalidArg).starts_with('-');
    let similar = similar.or((takes_arguments && is_loose).then_some(SCRIPT_ARGUMENTS));
    let help =
        [Some(program::name()), named.map(Command::get_name), Some("--help")].into_iter().flatten().collect::<Vec<_>>();
    let for_script = takes_arguments && error.kind() == ErrorKind::UnknownArgument;
    let more = if for_script { format!("; {SCRIPT_ARGUMENTS}") } else { String::new() };
    Error::usage(message.join(" "))
        .hint(similar.map_or_else(|| format!("see '{}'{more}", help.join(" ")), String::from))
}
