//! `jobs doctor`

use std::env::{
    consts, {self},
};

use super::{Context, args::Listing};
use crate::{
    backend::NAMES,
    clusters::Clusters,
    config::Config,
    error::{Error, ErrorKind, Exit, Result},
    model::doctor::{Check, Health},
    output::{Format, doctor},
    program,
};

/// Check the schedulers, their daemons, this site's settings and your shell
///
/// 'FAIL' is a missing scheduler or a daemon that does not answer, and gives exit code 3. 'note' is something that
/// rules out one feature. The output holds nothing secret, so it can go into a bug report as it is.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  jobs doctor
  jobs doctor --timeout 5s
  jobs doctor --json | jq '.[] | select(.ok | not)'")]
pub struct Args {
    #[command(flatten)]
    listing: Listing,
}

pub fn run(cx: &Context, args: Args) -> Result<Exit> {
    let layout = args.listing.layout(cx, &doctor::VIEW)?;
    let version = format!("jobs {} for {} {}", env!("CARGO_PKG_VERSION"), consts::ARCH, consts::OS);
    let checks = [vec![Check::fine("version", version)], schedulers(cx), vec![configuration(), shell()]].concat();
    let viewer = cx.host.viewer();
    match layout.format == Format::Table && !layout.chosen {
        true => doctor::report(&layout.ordered(&checks, &viewer))?,
        false => layout.print(&checks, &viewer)?,
    }
    Ok(if checks.iter().any(|check| check.health == Health::Broken) { Exit::Unavailable } else { Exit::Done })
}

fn schedulers(cx: &Context) -> Vec<Check> {
    // Wrapped, so that a scheduler with no cluster behind it is heard of too.
    let asked = cx.clusters.ask(|scheduler| Ok(scheduler.checks())).unwrap_or_default();
    let answers = NAMES.map(|name| match asked.iter().find(|(scheduler, _)| scheduler.name() == name) {
        Some((_, answer)) => answer.clone().and_then(|checks| checks),
        None => Err(Error::new(ErrorKind::Absent, absence(cx, name))),
    });
    let has_any = answers.iter().any(Result::is_ok);
    let checks = NAMES.into_iter().zip(answers).flat_map(|(name, answer)| {
        let checks = answer.unwrap_or_else(|Error { kind, message, hint }| match kind {
            ErrorKind::Absent if has_any => vec![Check::fine("commands", format!("not in use: {message}"))],
            _ => {
                let fix =
                    || format!("log in to a cluster or load its module; '{} --demo ls' needs none", program::name());
                vec![Check::broken("commands", message, hint.unwrap_or_else(fix))]
            }
        });
        checks.into_iter().map(move |check| Check { scheduler: Some(name), ..check })
    });
    checks.collect()
}

/// Why a scheduler was not asked.
fn absence(cx: &Context, name: &str) -> String {
    let alone = Clusters::detect(cx.host.clone(), Some(name));
    alone.absences().first().copied().unwrap_or("installed, but --scheduler or JOBS_SCHEDULER chooses another").into()
}

fn configuration() -> Check {
    match Config::load(crate::output::job::check_column) {
        Ok(config) if config.files.is_empty() => Check::fine("configuration", "no file was found, and none is needed"),
        Ok(config) => {
            let files: Vec<_> = config.files.iter().map(|path| path.to_string_lossy()).collect();
            Check::fine("configuration", format!("read {}", files.join(", then ")))
        }
        Err(error) => Check::broken("configuration", error.message, error.hint.unwrap_or_default()),
    }
}

fn shell() -> Check {
    if let Some(shell) = env::var("JOBS_SHELL").ok().filter(|shell| !shell.is_empty()) {
        return Check::fine("shell", format!("set up for {shell}"));
    }
    let (name, login) = (program::name(), env::var("SHELL").unwrap_or_default());
    let fix = match login.rsplit('/').next().unwrap_or_default() {
        shell @ ("bash" | "zsh" | "ksh") => format!("add to ~/.{shell}rc: eval \"$(env {name} init {shell})\""),
        "fish" => format!("add to ~/.config/fish/config.fish: env {name} init fish | source"),
        "tcsh" => format!("run 'env {name} init tcsh > ~/.jobs.tcsh', and add to ~/.tcshrc: source ~/.jobs.tcsh"),
        _ => format!("'env {name} init --help' gives the line for your shell's start-up file"),
    };
    let builtin = if name == "jobs" { ", and 'jobs' without 'env' is the shell's builtin" } else { "" };
    Check::limited("shell", format!("not set up: there is no completion{builtin}"), fix)
}
