//! Checking an update, and completing its settings.

use std::path::{Path, PathBuf};

use super::{after, validate};
use crate::{
    clusters::{Cluster, Clusters, Resolved},
    error::{Error, Result},
    model::{Fields, IdSpec, Settings, details::LogPaths},
};

/// `after` has the ids of `--after`, if it was given.
pub fn prepare_update(
    clusters: &Clusters,
    ids: &[IdSpec],
    wanted: &mut Settings,
    after: Option<Vec<IdSpec>>,
) -> Result<()> {
    let needs_scheduler = wanted.queue.is_some()
        || wanted.output.is_some()
        || after.as_ref().is_some_and(|ids| !ids.is_empty());
    let homes = if needs_scheduler {
        schedulers_of(clusters, ids)?
    } else {
        Vec::new()
    };
    check_paths(clusters, wanted, &homes)?;
    for cluster in &homes {
        validate::queues(
            *cluster,
            wanted.queue.iter().flat_map(|list| list.split(',')),
        )?;
    }
    wanted.after = match (after, &homes[..]) {
        (Some(after), [cluster]) => Some(after::predecessors(clusters, *cluster, &after)?),
        (Some(after), [_, _, ..]) if !after.is_empty() => {
            return Err(
                Error::usage("a job can only follow jobs of its own scheduler")
                    .hint("update the jobs of each scheduler apart"),
            );
        }
        (after, _) => after.map(|_| Vec::new()),
    };
    Ok(())
}

/// The schedulers that have these jobs.
fn schedulers_of<'a>(clusters: &'a Clusters, ids: &[IdSpec]) -> Result<Vec<&'a Cluster>> {
    clusters.require_one()?;
    if !clusters.are_several() {
        return Ok(clusters.iter().collect());
    }
    let mut names = Vec::new();
    for resolved in if ids.is_empty() {
        Vec::new()
    } else {
        clusters.resolve(ids, Fields::PLAIN)?
    } {
        match resolved {
            Resolved::Target(target) => names.push(target.job().cluster),
            Resolved::Unknown(_, error) => return Err(error),
            Resolved::Missing(..) => {}
        }
    }
    Ok(clusters
        .iter()
        .filter(|cluster| names.contains(&cluster.id))
        .collect())
}

/// Also makes the output's path absolute: as in a submission, it starts from `--work-dir` or from here.
fn check_paths(clusters: &Clusters, wanted: &mut Settings, homes: &[&Cluster]) -> Result<()> {
    let base = wanted
        .work_dir
        .as_ref()
        .map_or_else(|| clusters.machine.current_dir(), PathBuf::from);
    if wanted.work_dir.is_some() {
        validate::work_dir(&*clusters.machine, &base)?;
    }
    let Some(output) = &mut wanted.output else {
        return Ok(());
    };
    let known = output
        .split("%%")
        .map(|part| part.replace('%', &LogPaths::ANY.to_string()));
    let log = base.join(known.collect::<Vec<_>>().join("%"));
    let is_dir = output.ends_with('/') || clusters.machine.is_dir(&log);
    let makes_directories = homes.iter().all(|cluster| {
        cluster
            .submitter()
            .is_ok_and(|submitter| submitter.makes_log_directories())
    });
    validate::log(
        clusters,
        &if is_dir {
            log.join(LogPaths::ANY.to_string())
        } else {
            log
        },
        makes_directories,
    )?;
    let pattern = Path::new(&base.to_string_lossy().replace('%', "%%")).join(&*output);
    *output = PathBuf::from_iter(pattern.components())
        .to_string_lossy()
        .into_owned()
        + if is_dir { "/" } else { "" };
    Ok(())
}
