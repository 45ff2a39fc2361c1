//! Checks a request for mistakes that would make the job fail later, without a log.

use std::path::Path;

use crate::{
    clusters::{Cluster, Clusters},
    error::{Error, Result, if_offered},
    machine::Machine,
    model::{EffectiveRequest, Submission, cluster::Queue, details::LogPaths, hostlist, units},
    program::quote,
};

pub fn submission(
    clusters: &Clusters,
    cluster: &Cluster,
    submission: &Submission,
    request: &EffectiveRequest,
) -> Result<()> {
    queues(cluster, request.queues.iter().map(String::as_str))?;
    if let Some(name) = &submission.settings.name
        && units::digits::<u32>(name).is_some()
    {
        clusters
            .ui
            .warn_later(format!("-n names the job '{name}'; for CPUs use --cpus"));
    }
    if let Some(seconds) = submission.settings.time_seconds {
        let is_requested = |queue: &&Queue| {
            if request.queues.is_empty() {
                queue.default
            } else {
                request.queues.iter().any(|name| queue.name == name)
            }
        };
        let longest = cluster
            .queues()
            .unwrap_or_default()
            .iter()
            .filter(is_requested)
            .map(|queue| queue.time_limit.seconds().unwrap_or(u64::MAX))
            .max();
        // A QOS or a site's own rules can raise the limit, so this is only a warning.
        if let Some(limit) = longest.filter(|limit| seconds > *limit) {
            clusters.ui.warn_later(format!(
                "its queue allows only {}, so it may never start",
                units::exact_duration(limit)
            ));
        }
    }
    work_dir(&*clusters.machine, &request.work_dir)?;
    for path in &request.logs {
        log(clusters, path, cluster.submitter()?.makes_log_directories())?;
    }
    Ok(())
}

pub fn queues<'a>(cluster: &Cluster, queues: impl IntoIterator<Item = &'a str>) -> Result<()> {
    for queue in queues {
        let Some(mut known) = if_offered(cluster.queue_names())? else {
            break;
        };
        known.dedup();
        if !known.iter().any(|name| name == queue) {
            return Err(
                Error::usage(format!("{} has no queue '{queue}'", cluster.kind.title))
                    .hint(format!("choose from {} with --queue", known.join(", "))),
            );
        }
    }
    Ok(())
}

/// Checks a host list, and returns it with the scheduler's spelling of each node.
pub fn nodes(cluster: &Cluster, list: &str) -> Result<String> {
    let Some(known) = if_offered(cluster.node_names())? else {
        return Ok(list.into());
    };
    let canonical = |node: String| {
        known
            .iter()
            .find(|name| hostlist::same(name, &node))
            .map(String::as_str)
            .ok_or_else(|| Error::unknown("node", &node, known.iter().map(String::as_str)))
    };
    let nodes = hostlist::expand(list).unwrap_or_else(|| vec![list.into()]);
    let names: Result<Vec<&str>> = nodes.into_iter().map(canonical).collect();
    Ok(hostlist::fold(names?))
}

pub fn work_dir(machine: &dyn Machine, dir: &Path) -> Result<()> {
    if dir.is_absolute() && machine.is_dir(dir) {
        return Ok(());
    }
    if dir.is_relative() {
        // The path was joined to the current directory, so it is relative only if that was deleted.
        return Err(Error::usage(
            "the current directory no longer exists, so the job could not start in it",
        )
        .hint("go to another with cd, or give --work-dir a full path"));
    }
    Err(Error::usage(format!(
        "the directory {} does not exist, so the job could not start in it",
        dir.display()
    ))
    .hint(format!(
        "create it: mkdir -p {}",
        quote(&dir.to_string_lossy())
    )))
}

/// Checks that the job can create its log. Otherwise it would fail with no message anywhere.
pub fn log(clusters: &Clusters, log: &Path, makes_directories: bool) -> Result<()> {
    if log == Path::new("/dev/null") {
        return Ok(());
    }
    let machine = &clusters.machine;
    let is_literal = |path: &&Path| !path.to_string_lossy().contains(LogPaths::ANY);
    let Some(dir) = log.ancestors().skip(1).find(is_literal) else {
        return Ok(());
    };
    let fails = |why: String, hint: &str| {
        Err(Error::usage(format!("{why}, so the job would fail with no log")).hint(hint))
    };
    let written = if machine.exists(log) { log } else { dir };
    if makes_directories && (!machine.is_dir(dir) || log.parent() != Some(dir)) {
        match dir.ancestors().find(|nearest| machine.exists(nearest)) {
            Some(nearest) if !machine.is_dir(nearest) || !machine.may_write(nearest) => fails(
                format!("you cannot make a directory in {}", nearest.display()),
                "choose another place with --output",
            ),
            _ => Ok(()),
        }
    } else if !machine.is_dir(dir) {
        fails(
            format!("the output directory {} does not exist", dir.display()),
            &format!("create it: mkdir -p {}", quote(&dir.to_string_lossy())),
        )
    } else if log.parent() != Some(dir) {
        clusters.ui.warn_later(format!(
            "the output goes to a directory in {} that must exist when the job starts",
            dir.display()
        ));
        Ok(())
    } else if machine.is_dir(log) {
        fails(
            format!("the output file {} is a directory", log.display()),
            "name a file with --output",
        )
    } else if !machine.may_write(written) {
        fails(
            format!("you may not write to {}", written.display()),
            "choose another place with --output",
        )
    } else {
        Ok(())
    }
}
