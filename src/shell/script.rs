//! The text that `init` prints: a shell's script from `scripts/`, with the command's name and the program filled in.

use clap::ValueEnum;

use crate::{
    error::{Error, Result},
    program::{BUILTIN, SECOND_NAME, quote},
};

/// Names that `--cmd` refuses: shell keywords, and commands that the scripts themselves run.
const RESERVED: &str = "alias builtin case command complete do done elif else end env esac eval fi for function if \
    in local return select set source string test then time unalias until while";

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Shell {
    Bash,
    Zsh,
    Fish,
    Ksh,
    Tcsh,
}

/// A command name that every shell reads as one plain word, so that it can stand in a script unquoted.
#[derive(Clone, Debug)]
pub struct CommandName(String);

impl CommandName {
    pub fn parse(name: &str) -> Result<CommandName> {
        let is_plain = name.starts_with(|first: char| first.is_ascii_alphabetic())
            && name
                .chars()
                .all(|letter| letter.is_ascii_alphanumeric() || "_-.".contains(letter));
        if !is_plain {
            return Err(
                Error::usage(format!("'{name}' cannot be the name of a command"))
                    .hint("give --cmd a letter followed by letters, digits, '_', '-' or '.'"),
            );
        }
        if RESERVED.split(' ').any(|word| word == name) {
            return Err(Error::usage(format!("the shell needs '{name}' for itself"))
                .hint("give --cmd another word"));
        }
        Ok(CommandName(name.into()))
    }
}

/// The script that makes `name` run `program`, which is a path or a name to look up in `PATH`.
pub fn script(shell: Shell, name: &CommandName, program: &str) -> String {
    let name = name.0.as_str();
    let (common, builtin, other_name) = match shell {
        Shell::Bash => (
            include_str!("scripts/init.bash"),
            include_str!("scripts/builtin.bash"),
            FUNCTION,
        ),
        Shell::Zsh => (
            include_str!("scripts/init.zsh"),
            include_str!("scripts/builtin.zsh"),
            FUNCTION,
        ),
        // ksh allows no `-` or `.` in a function's name.
        Shell::Ksh => (
            include_str!("scripts/init.ksh"),
            include_str!("scripts/builtin.ksh"),
            "alias @NAME@=__@ID@_run\n",
        ),
        Shell::Fish => (
            include_str!("scripts/init.fish"),
            include_str!("scripts/builtin.fish"),
            FISH_FUNCTION,
        ),
        Shell::Tcsh => (include_str!("scripts/init.tcsh"), "", ""),
    };
    let definition = match name {
        BUILTIN => builtin,
        _ if name == program => "",
        _ => other_name,
    };
    // The set-up for `jobs` also completes the second name.
    let completed = match (name, shell) {
        (BUILTIN, Shell::Tcsh) => format!("{{{name},{SECOND_NAME}}}"),
        (BUILTIN, _) => format!("{name} {SECOND_NAME}"),
        _ => name.into(),
    };
    [common, definition]
        .concat()
        .replace("@ID@", &name.replace(['-', '.'], "_"))
        .replace("@COMPLETED@", &completed)
        .replace("@NAME@", name)
        .replace("@PROGRAM@", &quote(program))
}

const FUNCTION: &str = "unalias @NAME@ 2>/dev/null || :\nfunction @NAME@ { __@ID@_run \"$@\"; }\n";
const FISH_FUNCTION: &str = "function @NAME@\n    __@ID@_run $argv\nend\n";
