//! `jobs doctor`

use std::env::{self, consts};

use itertools::Itertools;

use super::{Context, args::Listing};
use crate::{
    backend::{KINDS, Kind},
    config::Config,
    error::{Error, ErrorKind, Exit, Result},
    model::{
        ClusterId,
        doctor::{Check, Health},
    },
    output::{Format, doctor},
    program,
    shell::Columns,
};

/// Check the schedulers, their daemons, the configuration and your shell
///
/// Run this first when something does not work. 'FAIL' means that no scheduler was found, a daemon does not answer
/// or the configuration is wrong; the exit code is then 3. 'note' means that one feature is not available. The
/// output contains no secrets, so you can paste it into a bug report.
#[derive(clap::Args)]
#[command(add = Columns(|| doctor::VIEW.names()))]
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
    let version = format!(
        "jobs {} for {} {}",
        env!("CARGO_PKG_VERSION"),
        consts::ARCH,
        consts::OS
    );
    let checks = [
        vec![Check::fine("version", version)],
        schedulers(cx),
        vec![configuration(), shell()],
    ]
    .concat();
    let viewer = cx.machine.viewer();
    if layout.format == Format::Table && !layout.chosen {
        doctor::report(&layout.ordered(&checks, &viewer))?;
    } else {
        layout.print(&checks, &viewer)?;
    }
    if checks.iter().any(|check| check.health == Health::Broken) {
        Ok(Exit::Unavailable)
    } else {
        Ok(Exit::Done)
    }
}

/// The checks of every cluster, and one row for each kind of scheduler that is not in use.
fn schedulers(cx: &Context) -> Vec<Check> {
    if cx.clusters.has_reserve() {
        // An error shows again in the checks.
        let _ = cx.clusters.drop_absent();
    }
    let asked = cx
        .clusters
        .query_each(|cluster| Ok(cluster.backend.doctor()))
        .unwrap_or_default();
    let mut answers: Vec<(ClusterId, Result<Vec<Check>>)> = Vec::new();
    for kind in KINDS {
        let own = asked
            .iter()
            .filter(|(cluster, _)| cluster.kind.name == kind.name);
        answers.extend(
            own.map(|(cluster, answer)| (cluster.id, answer.clone().and_then(|checks| checks))),
        );
        let has_yielded = kind.yields && answers.iter().any(|(_, answer)| answer.is_ok());
        if !cx.clusters.has_named()
            && !has_yielded
            && answers.iter().all(|(cluster, _)| cluster.kind != kind.name)
        {
            let absence = Error::new(ErrorKind::Absent, why_not_in_use(cx, kind));
            answers.push((ClusterId::new(kind.name, kind.name), Err(absence)));
        }
    }
    let has_any = answers.iter().any(|(_, answer)| answer.is_ok());
    let mut all = Vec::new();
    for (cluster, answer) in answers {
        let checks = match answer {
            Ok(checks) => checks,
            Err(error) if error.kind == ErrorKind::Absent && has_any => {
                vec![Check::fine("commands", format!("not in use: {error}"))]
            }
            Err(error) => {
                let usual = format!(
                    "log in to a cluster or load its module; '{} --demo ls' needs none",
                    program::name()
                );
                vec![Check::broken(
                    "commands",
                    error.message,
                    error.hint.unwrap_or(usual),
                )]
            }
        };
        all.extend(checks.into_iter().map(|check| Check {
            cluster: Some(cluster),
            ..check
        }));
    }
    all
}

fn why_not_in_use(cx: &Context, kind: &Kind) -> String {
    (kind.detect)(&cx.clusters.new_runner(), &cx.clusters.config)
        .err()
        .unwrap_or_else(|| "installed, but --scheduler or JOBS_SCHEDULER chooses another".into())
}

fn configuration() -> Check {
    match Config::load(crate::output::job::check_column) {
        Ok(config) if config.files.is_empty() => {
            Check::fine("configuration", "no file was found, and none is needed")
        }
        Ok(config) => {
            let files = config
                .files
                .iter()
                .map(|path| path.display())
                .join(", then ");
            Check::fine("configuration", format!("read {files}"))
        }
        Err(error) => Check::broken(
            "configuration",
            error.message,
            error.hint.unwrap_or_default(),
        ),
    }
}

fn shell() -> Check {
    if let Some(shell) = env::var("JOBS_SHELL")
        .ok()
        .filter(|shell| !shell.is_empty())
    {
        return Check::fine("shell", format!("set up for {shell}"));
    }
    // The fix puts `env` before the name itself.
    let name = program::name().trim_start_matches("env ");
    let name = if name == program::SECOND_NAME {
        program::called()
    } else {
        name
    };
    let login = env::var("SHELL").unwrap_or_default();
    let fix = match login.rsplit('/').next().unwrap_or_default() {
        shell @ ("bash" | "zsh" | "ksh") => {
            format!("add to ~/.{shell}rc: eval \"$(env {name} init {shell})\"")
        }
        "fish" => format!("add to ~/.config/fish/config.fish: env {name} init fish | source"),
        "tcsh" => format!(
            "run 'env {name} init tcsh > ~/.jobs.tcsh', and add to ~/.tcshrc: source ~/.jobs.tcsh"
        ),
        _ => format!("'env {name} init --help' gives the line for your shell's start-up file"),
    };
    let builtin = if program::called() == program::BUILTIN {
        ", and 'jobs' without 'env' is the shell's builtin"
    } else {
        ""
    };
    Check::limited(
        "shell",
        format!("not set up: there is no completion{builtin}"),
        fix,
    )
}
