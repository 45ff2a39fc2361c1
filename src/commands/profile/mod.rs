//! `jobs profile`

mod snakemake;
mod snakemake_submit;

use std::{ffi::OsString, path::PathBuf};

use super::Context;
use crate::error::{Error, Exit, Result};

/// Write a profile with which Snakemake runs its jobs on this cluster
///
/// The profile is for Snakemake's cluster-generic executor, which is in the Python package
/// snakemake-executor-plugin-cluster-generic. It submits, checks and cancels jobs through this program.
///
/// Each job requests its rule's threads, and the resources mem_mb, runtime, gpu, queue and account. Its name is
/// smk-RULE, and its log is in .snakemake/jobs_logs/RULE/.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  jobs profile snakemake cluster              then: snakemake --profile cluster
  jobs profile snakemake ~/.config/snakemake/cluster")]
pub struct Args {
    /// The workflow engine
    engine: Engine,
    /// The directory for the profile's files, which is made if needed
    #[arg(value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    directory: PathBuf,
    /// Replace files that differ from the new ones
    #[arg(long)]
    force: bool,
    #[arg(hide = true)]
    rest: Vec<OsString>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Engine {
    Snakemake,
    // Profiles that users keep call `profile snakemake-submit -- [FLAG...] JOBSCRIPT`.
    #[value(hide = true)]
    SnakemakeSubmit,
}

pub fn run(cx: &Context, args: Args) -> Result<Exit> {
    match args.engine {
        Engine::Snakemake if args.rest.is_empty() => {
            snakemake::write(cx, &args.directory, args.force)
        }
        Engine::Snakemake => Err(Error::usage("a profile has one directory")
            .hint("put quotes around a path with spaces")),
        Engine::SnakemakeSubmit => {
            let mut flags = vec![args.directory.into_os_string()];
            flags.extend(args.rest);
            let script = flags.pop().unwrap_or_default();
            snakemake_submit::run(cx, flags, script.into())
        }
    }
}
