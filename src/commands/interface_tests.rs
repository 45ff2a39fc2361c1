//! Pins every command and flag, with the spellings that the help does not show.

#[path = "../../tests/interface/pin.rs"]
mod pin;

use std::collections::BTreeSet;

use clap::Arg;

/// Each way to write an argument, such as `-q VALUE`, `--yes` or `ARGUMENT...`.
fn spellings(arg: &Arg) -> Vec<String> {
    let takes_several = matches!(arg.get_action(), clap::ArgAction::Append);
    if arg.is_positional() {
        let before = if arg.is_last_set() { "-- " } else { "" };
        return vec![format!(
            "{before}ARGUMENT{}",
            if takes_several { "..." } else { "" }
        )];
    }
    let shorts = arg
        .get_short()
        .into_iter()
        .chain(arg.get_all_short_aliases().unwrap_or_default());
    let longs = arg
        .get_long()
        .into_iter()
        .chain(arg.get_all_aliases().unwrap_or_default());
    let value = if arg.get_action().takes_values() {
        " VALUE"
    } else {
        ""
    };
    shorts
        .map(|short| format!("-{short}{value}"))
        .chain(longs.map(|long| format!("--{long}{value}")))
        .collect()
}

#[test]
fn no_released_command_or_flag_is_gone() {
    let mut program = super::command().disable_help_subcommand(true);
    program.build();
    let mut lines = BTreeSet::new();
    for command in program.get_subcommands() {
        for name in [command.get_name()]
            .into_iter()
            .chain(command.get_all_aliases())
        {
            lines.extend(
                command
                    .get_arguments()
                    .flat_map(spellings)
                    .map(|spelling| format!("{name} {spelling}")),
            );
        }
    }
    lines.extend(program.get_arguments().flat_map(spellings));
    pin::pin("flags.txt", lines);
}

#[test]
fn every_command_that_takes_columns_has_some_to_complete() {
    use crate::shell::{Columns, Complete};
    for command in super::command().get_subcommands() {
        let takes_columns = command
            .get_arguments()
            .any(|arg| matches!(arg.get(), Some(Complete::Columns)));
        assert_eq!(
            takes_columns,
            command.get::<Columns>().is_some(),
            "{}",
            command.get_name()
        );
    }
}
