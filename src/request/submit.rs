//! Choosing a submission's scheduler, checking it, and completing it.

use super::{after, dialects::dialects, ids_on, retry, validate};
use crate::{
    clusters::{Cluster, Clusters},
    error::{Error, Result},
    model::{EffectiveRequest, IdSpec, Script, Submission, TaskSet},
};

/// `after` and `retry` have the ids of those flags. Gives nothing if a retry has nothing to run.
pub fn prepare_submission<'a>(
    clusters: &'a Clusters,
    submission: &mut Submission,
    after: Option<Vec<IdSpec>>,
    retry: &[IdSpec],
    with_checks: bool,
) -> Result<Option<(&'a Cluster, EffectiveRequest)>> {
    let cluster = choose_scheduler(
        clusters,
        &submission.script,
        after.iter().flatten().chain(retry),
    )?;
    let asked = cluster.submitter()?.read_directives(submission)?;
    if with_checks {
        validate::submission(clusters, cluster, submission, &asked)?;
        submission.node = submission
            .node
            .as_deref()
            .map(|list| validate::nodes(cluster, list))
            .transpose()?;
    }
    if !retry.is_empty() {
        let tasks = retry::tasks(clusters, &ids_on(cluster, retry)?, submission, &asked)?;
        if tasks.as_ref().is_some_and(TaskSet::is_empty) {
            return Ok(None);
        }
        submission.tasks = tasks.or(submission.tasks.take());
    }
    // A scheduler may take the tasks and their throttle only together, so one that is given restates the other.
    if submission.tasks.is_some() || submission.settings.throttle.is_some() {
        let no_array = || Error::usage("--throttle is for arrays").hint("add --array");
        submission.tasks = Some(
            submission
                .tasks
                .take()
                .or_else(|| asked.tasks.clone())
                .ok_or_else(no_array)?,
        );
        submission.settings.throttle = submission.settings.throttle.or(asked.throttle);
    }
    submission.settings.after = after
        .map(|ids| after::predecessors(clusters, cluster, &ids))
        .transpose()?;
    Ok(Some((cluster, asked)))
}

/// The only scheduler here, or the one that the ids' prefixes or the script's directives name.
fn choose_scheduler<'a, 'i>(
    clusters: &'a Clusters,
    script: &Script,
    mut ids: impl Iterator<Item = &'i IdSpec>,
) -> Result<&'a Cluster> {
    clusters.require_one()?;
    if clusters.are_several() {
        // One whose commands are installed may have no cluster, which only its first answer shows.
        clusters.ask(|cluster| cluster.queue_names())?;
    }
    let all: Vec<&Cluster> = clusters.iter().collect();
    let by_id = ids.find_map(|id| clusters.labelled(id.prefix.as_deref()?));
    let by_directives: Vec<_> = dialects(script)
        .iter()
        .filter_map(|dialect| {
            clusters
                .iter()
                .find(|cluster| cluster.kind.name == dialect.kind)
        })
        .collect();
    match (&all[..], by_id, &by_directives[..]) {
        (&[only], ..) | (_, Some(only), _) | (_, _, &[only]) => Ok(only),
        _ => {
            let titles: Vec<_> = all.iter().map(|cluster| cluster.kind.title).collect();
            let flags: Vec<_> = all
                .iter()
                .map(|cluster| format!("--scheduler {}", cluster.kind.name))
                .collect();
            Err(
                Error::usage(format!("the job could go to {}", titles.join(" or to ")))
                    .hint(format!("add {}, or set JOBS_SCHEDULER", flags.join(" or "))),
            )
        }
    }
}
