//! `jobs shell`

use std::ffi::OsString;

use super::{Context, args::JobFlags, forward, terminal};
use crate::{
    action,
    error::{Error, Exit, Result},
    machine::process,
    model::{Script, Submission},
    program, request,
};

/// Start an interactive job: a shell or a command on a compute node
///
/// It takes the settings of submit, and waits until the job starts. The job ends when you leave the shell. The exit
/// code is that of the shell or the command; on PBS it is always 0.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  jobs shell
  jobs shell --cpus 4 --memory 16G --time 2h
  jobs shell --gpus 1 --queue gpu -- nvidia-smi")]
pub struct Args {
    /// The command to run [default: your shell]
    #[arg(last = true, value_name = "COMMAND", value_hint = clap::ValueHint::AnyPath)]
    command: Vec<OsString>,
    /// Print the srun or qrsh command, and do not run it
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    job: JobFlags,
}

pub fn run(cx: &Context, mut args: Args) -> Result<Exit> {
    let (mut settings, options) = args.job.read(cx)?;
    let is_for_batch = settings.output.is_some()
        || options.error.is_some()
        || settings.throttle.is_some()
        || settings.begin_at.is_some();
    if is_for_batch || args.job.settings.after(cx)?.is_some() {
        return Err(Error::usage(
            "an interactive job takes no --output, --error, --throttle, --begin or dependency",
        )
        .hint(format!("use '{} submit' for a batch job", program::name())));
    }
    if !args.dry_run {
        action::refuse_in_demo(&*cx.machine, "start")?;
    }
    settings.name.get_or_insert("shell".into());
    if args.command.is_empty() {
        args.command
            .push(cx.machine.var("SHELL").unwrap_or("/bin/sh".into()).into());
    }
    let submission = Submission {
        script: Script::of_command("true"),
        settings,
        options,
        ..Submission::default()
    };
    let cluster = request::choose_cluster(&cx.clusters, &submission.script, std::iter::empty())?;
    if let Some(remote) = cluster.remote() {
        return Err(forward::interact(cx, remote));
    }
    let has_terminal = terminal::is_interactive();
    let call = request::interactive_call(
        &cx.clusters,
        cluster,
        submission,
        &args.command,
        has_terminal,
    )?;
    cx.ui.print_warnings();
    if args.dry_run {
        cx.ui.trace("would run:", &call.line());
        return Ok(Exit::Done);
    }
    if has_terminal {
        cx.ui
            .note("waiting for the job to start; Ctrl-C cancels it");
    }
    let error = process::replace(&call);
    Err(
        Error::unavailable(format!("cannot run {}: {error}", call.program))
            .hint("check that it is on your PATH"),
    )
}
