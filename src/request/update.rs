//! Checks an update, fills in what its settings lack, and adds it to the receipts.

use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::{after, submit::stored, validate};
use crate::{
    action::Plan,
    clusters::{Cluster, Clusters, Resolved},
    error::{Error, Result},
    model::{
        Action, Fields, IdSpec, Job, Outcome, OutcomeKind, Settings,
        details::LogPaths,
        request::{After, LogPatterns},
        rollup,
    },
    receipts::Update,
};

/// `after` has the ids of `--after`, if it was given.
pub fn prepare_update(
    clusters: &Clusters,
    ids: &[IdSpec],
    wanted: &mut Settings,
    after: Option<Vec<After>>,
) -> Result<()> {
    let needs_cluster = wanted.queue.is_some()
        || wanted.output.is_some()
        || after.as_ref().is_some_and(|ids| !ids.is_empty());
    let affected = if needs_cluster {
        clusters_of(clusters, ids)?
    } else {
        Vec::new()
    };
    check_paths(clusters, wanted, &affected)?;
    for cluster in &affected {
        validate::queues(
            cluster,
            wanted.queue.iter().flat_map(|list| list.split(',')),
        )?;
    }
    wanted.after = match (after, &affected[..]) {
        (Some(after), [cluster]) => Some(after::predecessors(clusters, cluster, &after)?),
        (Some(after), [_, _, ..]) if !after.is_empty() => {
            return Err(
                Error::usage("a job can only wait for jobs of its own scheduler")
                    .hint("update the jobs of each scheduler separately"),
            );
        }
        (after, _) => after.map(|_| Vec::new()),
    };
    Ok(())
}

/// Carries out a plan. If it is an update, the receipts of its jobs get the change too.
pub fn carry_out(clusters: &Clusters, plan: Plan) -> Vec<Outcome> {
    let Action::Update(wanted) = plan.action().clone() else {
        return plan.carry_out();
    };
    let targets = plan.jobs();
    let outcomes = plan.carry_out();
    record_update(clusters, &wanted, &targets, &outcomes);
    outcomes
}

/// Adds an update to the receipts of the jobs that it changed, so that `retry` and `logs` know it.
/// `targets` has the records behind each outcome.
fn record_update(
    clusters: &Clusters,
    wanted: &Settings,
    targets: &[Vec<Job>],
    outcomes: &[Outcome],
) {
    let mut receipts = clusters.receipts().find(&targets.concat());
    for (records, outcome) in targets.iter().zip(outcomes) {
        let Some(job) = records
            .first()
            .filter(|_| outcome.kind == OutcomeKind::Done)
        else {
            continue;
        };
        let Some(receipt) = receipts.get_mut(&job.key()) else {
            continue;
        };
        let logs = |output: &String| {
            let submitter = clusters.labelled(job.cluster.label)?.submitter().ok()?;
            let stdout = submitter.log_pattern(output, job.id.tasks().is_some()).ok();
            Some(LogPatterns {
                stdout,
                stderr: None,
            })
        };
        receipt.updates.push(Update {
            tasks: rollup::exact_id(records).tasks().map(ToString::to_string),
            settings: wanted.clone(),
            after: wanted.after.as_deref().map(stored),
            logs: wanted.output.as_ref().and_then(logs),
        });
        if let Err(error) = clusters.receipts().save(receipt) {
            clusters.ui.warn_later(format!(
                "a retry would not have this change, because it cannot be saved in {error}"
            ));
        }
    }
}

/// Returns the clusters that have these jobs.
fn clusters_of<'a>(clusters: &'a Clusters, ids: &[IdSpec]) -> Result<Vec<&'a Cluster>> {
    clusters.require_one()?;
    if !clusters.are_several() {
        return Ok(clusters.iter().collect());
    }
    if ids.is_empty() {
        return Ok(Vec::new());
    }
    let mut found = Vec::new();
    for resolved in clusters.resolve(ids, Fields::PLAIN)? {
        match resolved {
            Resolved::Target(target) => found.push(target.job().cluster),
            Resolved::Unknown(_, error) => return Err(error),
            Resolved::Missing(..) => {}
        }
    }
    Ok(clusters
        .iter()
        .filter(|cluster| found.contains(&cluster.id))
        .collect())
}

/// Checks the working directory and the output path, and makes the output path absolute. As in a
/// submission, it is relative to `--work-dir` or else to the current directory.
fn check_paths(clusters: &Clusters, wanted: &mut Settings, affected: &[&Cluster]) -> Result<()> {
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
    // A placeholder such as `%j` can stand for any text, and `%%` is a percent sign.
    let known = output
        .split("%%")
        .map(|part| part.replace('%', &LogPaths::ANY.to_string()))
        .join("%");
    let log = base.join(known);
    let is_dir = output.ends_with('/') || clusters.machine.is_dir(&log);
    let makes_directories = affected.iter().all(|cluster| {
        cluster
            .submitter()
            .is_ok_and(|submitter| submitter.makes_log_directories())
    });
    let log = if is_dir {
        log.join(LogPaths::ANY.to_string())
    } else {
        log
    };
    validate::log(clusters, &log, makes_directories)?;
    let pattern = Path::new(&base.to_string_lossy().replace('%', "%%")).join(&*output);
    *output = PathBuf::from_iter(pattern.components())
        .to_string_lossy()
        .into_owned()
        + if is_dir { "/" } else { "" };
    Ok(())
}
