//! `jobs init`

use std::{env, path};

use crate::{
    error::{Error, Exit, Result},
    output, program, shell,
    shell::{CommandName, Shell},
};

/// Print the shell set-up that makes this command and its completion work
///
/// Every shell has a builtin named jobs, which hides this program. After the set-up the first argument decides:
/// none, the builtin's own flags (-l, -p) and %1 stay with the builtin, and all else comes here. TAB completes
/// commands, flags, states, columns, queues and job ids, except in ksh.
#[derive(clap::Args)]
#[command(after_help = r#"Examples:
  eval "$(env jobs init bash)"            at the end of ~/.bashrc; the same for zsh and ksh
  env jobs init fish | source             in ~/.config/fish/config.fish
  env jobs init tcsh > ~/.jobs.tcsh       once; then 'source ~/.jobs.tcsh' in ~/.tcshrc
  eval "$(env jobs init bash --cmd j)"    'j ls', and the builtin is left alone"#)]
pub struct Args {
    /// The shell that will read the output
    #[arg(ignore_case = true)]
    shell: Shell,
    /// Set up this word in place of the program's name
    #[arg(long, value_name = "NAME", value_parser = CommandName::parse)]
    cmd: Option<CommandName>,
}

pub fn run(args: &Args) -> Result<Exit> {
    let name = args
        .cmd
        .clone()
        .map_or_else(|| CommandName::parse(program::name()), Ok)?;
    output::lines([shell::script(args.shell, &name, &own_path()?).trim_end()])?;
    Ok(Exit::Done)
}

/// How to run this program again. One that was found on `PATH` is looked up anew, so that it can be moved or upgraded.
fn own_path() -> Result<String> {
    let called = env::args_os().next().unwrap_or_default();
    let path = if called.as_encoded_bytes().contains(&b'/') {
        path::absolute(called).ok()
    } else {
        Some(called.into())
    };
    path.and_then(|path| path.into_os_string().into_string().ok())
        .ok_or_else(|| {
            Error::usage("this program's path cannot be written into a script").hint(format!(
                "put its directory on PATH, and run 'env {} init'",
                program::name()
            ))
        })
}
