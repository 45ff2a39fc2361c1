//! Chooses the cluster for a submission, checks the submission, and fills in what it lacks.

use super::{after, dialects::dialects, ids_on, retry, validate};
use crate::{
    clusters::{Cluster, Clusters},
    error::{Error, Result},
    model::{EffectiveRequest, IdSpec, Script, Submission, TaskSet},
};

/// `after` and `retry` are the ids given to those flags. Returns `None` if a retry has nothing to
/// run.
pub fn prepare_submission<'a>(
    clusters: &'a Clusters,
    submission: &mut Submission,
    after: Option<Vec<IdSpec>>,
    retry: &[IdSpec],
    with_checks: bool,
) -> Result<Option<(&'a Cluster, EffectiveRequest)>> {
    let cluster = choose_cluster(
        clusters,
        &submission.script,
        after.iter().flatten().chain(retry),
    )?;
    let request = cluster.submitter()?.read_directives(submission)?;
    if with_checks {
        validate::submission(clusters, cluster, submission, &request)?;
        if let Some(list) = &submission.node {
            submission.node = Some(validate::nodes(cluster, list)?);
        }
    }
    if !retry.is_empty() {
        let tasks = retry::tasks(clusters, &ids_on(cluster, retry)?, submission, &request)?;
        if tasks.as_ref().is_some_and(TaskSet::is_empty) {
            return Ok(None);
        }
        submission.tasks = tasks.or(submission.tasks.take());
    }
    // A scheduler may accept the tasks and their throttle only as one option. If a flag sets one of
    // them, the other is copied from the script's directives.
    if submission.tasks.is_some() || submission.settings.throttle.is_some() {
        submission.tasks = submission.tasks.take().or_else(|| request.tasks.clone());
        if submission.tasks.is_none() {
            return Err(Error::usage("--throttle is for arrays").hint("add --array"));
        }
        submission.settings.throttle = submission.settings.throttle.or(request.throttle);
    }
    submission.settings.after = after
        .map(|ids| after::predecessors(clusters, cluster, &ids))
        .transpose()?;
    Ok(Some((cluster, request)))
}

/// Returns the only cluster, or else the one that the ids' prefixes or the script's directives
/// name.
fn choose_cluster<'a, 'i>(
    clusters: &'a Clusters,
    script: &Script,
    mut ids: impl Iterator<Item = &'i IdSpec>,
) -> Result<&'a Cluster> {
    clusters.require_one()?;
    if clusters.are_several() {
        // A scheduler can be installed without a cluster. Only a query shows that, so make one.
        clusters.query_each(|cluster| cluster.queue_names())?;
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
