//! `jobs update`

use std::path::{Path, PathBuf};

use super::{
    Context,
    args::{
        Consent, ids,
        settings::{self, SettingFlags},
    },
};
use crate::{
    error::{Error, Exit, Result},
    model::{Action, IdSpec, Settings, details::LogPaths},
    program,
    scheduler::{Resolved, Scheduler},
};

/// Change what a waiting job asks for
///
/// It prints the old and the new values as the scheduler has them, and keeps every other request. Of an array, the
/// waiting tasks are changed. Since --queue and --name set values here, it takes ids only.
///
/// Of a job that runs, Slurm can change the name and shorten the time limit, and Grid Engine can change nothing.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  jobs update 12 --time 30m --memory 8G
  jobs update 12 --after none --begin now
  jobs update 12 --throttle 20                tasks of an array at a time
  jobs ls -s pending -q long --ids | jobs update - --queue short")]
pub struct Args {
    /// The jobs: 12, 12_3, 12_3-9, or - for one id a line from stdin
    #[arg(value_name = "ID", required = true)]
    ids: Vec<String>,
    #[command(flatten)]
    consent: Consent,
    #[command(flatten)]
    settings: SettingFlags,
}

pub fn run(cx: &Context, args: Args) -> Result<Exit> {
    let (mut wanted, after) = (args.settings.settings(cx)?, args.settings.after()?);
    if after.is_none() && wanted.is_empty() {
        return Err(Error::usage("nothing to change was given")
            .hint(format!("add a flag such as --time 30m; '{} update --help' lists them", program::name())));
    }
    let ids = ids::read(&args.ids)?;
    check_paths(cx, &mut wanted)?;
    let needs_scheduler = wanted.queue.is_some() || after.as_ref().is_some_and(|ids| !ids.is_empty());
    let schedulers = if needs_scheduler { schedulers_of(cx, &ids)? } else { Vec::new() };
    for scheduler in &schedulers {
        settings::check_queues(*scheduler, wanted.queue.iter().flat_map(|list| list.split(',')))?;
    }
    wanted.after = match (after, &schedulers[..]) {
        (Some(after), [scheduler]) => Some(settings::predecessors(cx, *scheduler, &after)?),
        (Some(after), [_, _, ..]) if !after.is_empty() => {
            return Err(Error::usage("a job can only follow jobs of its own scheduler")
                .hint("update the jobs of each scheduler apart"));
        }
        (after, _) => after.map(|_| Vec::new()),
    };
    args.consent.perform(cx, Action::Update(Box::new(wanted)), &ids)
}

/// The schedulers that have these jobs.
fn schedulers_of<'a>(cx: &'a Context, ids: &[IdSpec]) -> Result<Vec<&'a dyn Scheduler>> {
    cx.site.require_scheduler()?;
    if cx.site.schedulers().nth(1).is_none() {
        return Ok(cx.site.schedulers().collect());
    }
    let mut names = Vec::new();
    for resolved in if ids.is_empty() { Vec::new() } else { cx.site.resolve(ids, false)? } {
        match resolved {
            Resolved::Target(target) => names.push(target.job().scheduler),
            Resolved::Unknown(_, error) => return Err(error),
            Resolved::Missing(..) => {}
        }
    }
    Ok(cx.site.schedulers().filter(|scheduler| names.contains(&scheduler.name())).collect())
}

/// Also makes the output's path absolute: as in a submission, it starts from `--work-dir` or from here.
fn check_paths(cx: &Context, wanted: &mut Settings) -> Result<()> {
    let base = wanted.work_dir.as_ref().map_or_else(|| cx.host.current_dir(), PathBuf::from);
    if wanted.work_dir.is_some() {
        settings::check_work_dir(&cx.host, &base)?;
    }
    let Some(output) = &mut wanted.output else { return Ok(()) };
    let known = output.split("%%").map(|part| part.replace('%', &LogPaths::ANY.to_string()));
    let log = base.join(known.collect::<Vec<_>>().join("%"));
    let is_dir = output.ends_with('/') || cx.host.is_dir(&log);
    settings::check_log(&cx.host, &if is_dir { log.join(LogPaths::ANY.to_string()) } else { log })?;
    let pattern = Path::new(&base.to_string_lossy().replace('%', "%%")).join(&*output);
    *output = PathBuf::from_iter(pattern.components()).to_string_lossy().into_owned() + if is_dir { "/" } else { "" };
    Ok(())
}
