//! Checking an update, and completing its settings.

use std::path::{Path, PathBuf};

use super::{after, validate};
use crate::{
    backend::Scheduler,
    clusters::{Clusters, Resolved},
    error::{Error, Result},
    model::{IdSpec, Settings, details::LogPaths},
};

/// `after` has the ids of `--after`, if it was given.
pub fn prepare_update(
    clusters: &Clusters,
    ids: &[IdSpec],
    wanted: &mut Settings,
    after: Option<Vec<IdSpec>>,
) -> Result<()> {
    let needs_scheduler =
        wanted.queue.is_some() || wanted.output.is_some() || after.as_ref().is_some_and(|ids| !ids.is_empty());
    let schedulers = if needs_scheduler { schedulers_of(clusters, ids)? } else { Vec::new() };
    check_paths(clusters, wanted, &schedulers)?;
    for scheduler in &schedulers {
        validate::queues(*scheduler, wanted.queue.iter().flat_map(|list| list.split(',')))?;
    }
    wanted.after = match (after, &schedulers[..]) {
        (Some(after), [scheduler]) => Some(after::predecessors(clusters, *scheduler, &after)?),
        (Some(after), [_, _, ..]) if !after.is_empty() => {
            return Err(Error::usage("a job can only follow jobs of its own scheduler")
                .hint("update the jobs of each scheduler apart"));
        }
        (after, _) => after.map(|_| Vec::new()),
    };
    Ok(())
}

/// The schedulers that have these jobs.
fn schedulers_of<'a>(clusters: &'a Clusters, ids: &[IdSpec]) -> Result<Vec<&'a dyn Scheduler>> {
    clusters.require_scheduler()?;
    if clusters.schedulers().nth(1).is_none() {
        return Ok(clusters.schedulers().collect());
    }
    let mut names = Vec::new();
    for resolved in if ids.is_empty() { Vec::new() } else { clusters.resolve(ids, false)? } {
        match resolved {
            Resolved::Target(target) => names.push(target.job().scheduler),
            Resolved::Unknown(_, error) => return Err(error),
            Resolved::Missing(..) => {}
        }
    }
    Ok(clusters.schedulers().filter(|scheduler| names.contains(&scheduler.name())).collect())
}

/// Also makes the output's path absolute: as in a submission, it starts from `--work-dir` or from here.
fn check_paths(clusters: &Clusters, wanted: &mut Settings, schedulers: &[&dyn Scheduler]) -> Result<()> {
    let base = wanted.work_dir.as_ref().map_or_else(|| clusters.host.current_dir(), PathBuf::from);
    if wanted.work_dir.is_some() {
        validate::work_dir(&clusters.host, &base)?;
    }
    let Some(output) = &mut wanted.output else { return Ok(()) };
    let known = output.split("%%").map(|part| part.replace('%', &LogPaths::ANY.to_string()));
    let log = base.join(known.collect::<Vec<_>>().join("%"));
    let is_dir = output.ends_with('/') || clusters.host.is_dir(&log);
    let makes_directories = schedulers.iter().all(|scheduler| scheduler.makes_log_directories());
    validate::log(&clusters.host, &if is_dir { log.join(LogPaths::ANY.to_string()) } else { log }, makes_directories)?;
    let pattern = Path::new(&base.to_string_lossy().replace('%', "%%")).join(&*output);
    *output = PathBuf::from_iter(pattern.components()).to_string_lossy().into_owned() + if is_dir { "/" } else { "" };
    Ok(())
}
