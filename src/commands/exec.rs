//! `jobs exec`

use std::ffi::OsString;

use super::{Context, args, forward, terminal};
use crate::{
    error::{Error, Exit, Result},
    inside::{Place, exec},
    machine::process,
    output::Format,
    shell::{Complete, Takes},
};

/// Open a shell or run a command inside a running job
///
/// It starts in the job's work directory, and gets your terminal, your input and your signals. The exit code is that of the command.
///
/// On Slurm it is a new step, which shares the job's CPUs, memory and GPUs. On Grid Engine and PBS it goes to the job's host with ssh.
#[derive(clap::Args)]
#[command(add = Takes::Started)]
#[command(after_help = "Examples:
  jobs exec 12                                a shell in the job
  jobs exec 12 -- nvidia-smi
  jobs exec 12_3 -- sh -c 'ls -l | tail'      in one task of an array
  jobs exec 12 --node node02 -- df -h /tmp")]
pub struct Args {
    /// The job, or one task of an array
    #[arg(value_name = "ID", add = Complete::Ids)]
    id: String,
    /// Go to this node of the job [default: its first]
    #[arg(short = 'w', long, value_parser = args::word, add = Complete::Nodes)]
    node: Option<String>,
    /// The command and its arguments [default: your shell]
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

pub fn run(cx: &Context, Args { id, node, command }: Args) -> Result<Exit> {
    if cx.format != Format::Table {
        return Err(Error::usage("exec prints only the command's own output")
            .hint("leave out --json and --csv, or put them after --"));
    }
    let ids = args::ids::read(cx, &[id])?;
    if let Some(remote) = forward::owner(cx, &ids)? {
        return Err(forward::interact(cx, remote));
    }
    let place = Place::find(&cx.clusters, "exec", &ids, node.as_deref())?;
    let call = exec::prepare(&place, &command, terminal::is_interactive())?;
    cx.ui.print_warnings();
    if cx.ui.is_verbose {
        cx.ui.trace("+", &call.line());
    }
    let (error, program) = (process::replace(&call), call.program);
    Err(Error::unavailable(format!("cannot run {program}: {error}"))
        .hint(format!("check that {program} is on your PATH")))
}
