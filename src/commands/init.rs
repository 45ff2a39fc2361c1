//! `jobs init`

use std::{env, path};

use crate::{
    error::{Error, Exit, Result},
    output, program, shell,
    shell::{CommandName, Shell},
};

/// Print the shell set-up for this command and its TAB completion
///
/// Add the line for your shell from the examples below to your start-up file. TAB then completes commands, flags,
/// states, columns, queues and job ids (not in ksh).
///
/// The set-up is needed because every shell has a builtin named jobs, which hides this program. Afterwards, the
/// builtin still runs when you give no argument, one of its own flags (-l, -p) or a shell job such as %1. The second
/// name hpc-jobs works without any set-up.
#[derive(clap::Args)]
#[command(after_help = r#"Examples:
  eval "$(env jobs init bash)"            at the end of ~/.bashrc; the same for zsh and ksh
  env jobs init fish | source             in ~/.config/fish/config.fish
  env jobs init tcsh > ~/.jobs.tcsh       once; then 'source ~/.jobs.tcsh' in ~/.tcshrc
  eval "$(env jobs init bash --cmd j)"    type 'j ls'; the builtin does not change"#)]
pub struct Args {
    /// The shell that will read the output
    #[arg(ignore_case = true)]
    shell: Shell,
    /// Use this name for the command instead of the program's name
    #[arg(long, value_name = "NAME", value_parser = CommandName::parse)]
    cmd: Option<CommandName>,
}

pub fn run(args: &Args) -> Result<Exit> {
    let name = match &args.cmd {
        Some(name) => name.clone(),
        None => CommandName::parse(program::called())?,
    };
    output::lines([shell::script(args.shell, &name, &own_path()?).trim_end()])?;
    Ok(Exit::Done)
}

/// The path or name by which the script runs this program. A program that was found on `PATH` keeps
/// its bare name, so that the script still works after a move or an upgrade.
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
                program::called()
            ))
        })
}
