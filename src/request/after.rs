//! Resolves the ids of `--after` and of the flags like it.

use super::{
    after_each,
    dependents::{Outstanding, outstanding},
    id_on,
};
use crate::{
    clusters::{Cluster, Clusters, Resolved},
    error::{Error, Result},
    model::{
        Fields, IdSpec, Job, Part, Selection, State,
        reason::Condition,
        request::{After, Predecessor},
    },
    program, track,
};

/// Returns the dependencies that are not met yet.
///
/// An unknown id is an error, because a scheduler would ignore that dependency and start the job at
/// once.
pub fn predecessors(
    clusters: &Clusters,
    cluster: &Cluster,
    after: &[After],
) -> Result<Vec<Predecessor>> {
    if after.is_empty() {
        return Ok(Vec::new());
    }
    let usual = cluster.submitter()?.usual_condition();
    let ids: Vec<IdSpec> = after
        .iter()
        .map(|other| id_on(cluster, &other.id))
        .collect::<Result<_>>()?;
    let mut predecessors = Vec::new();
    for (After { id, condition }, resolved) in
        after.iter().zip(clusters.resolve(&ids, Fields::PLAIN)?)
    {
        let flag = match condition {
            Some(Condition::Succeed) => "--after-success",
            Some(Condition::Fail) => "--after-failure",
            Some(Condition::End) => "--after-any",
            _ => "--after",
        };
        let refused = |why: &str| {
            Error::refused(format!("{flag} {id}: {why}"))
                .hint(format!("'{} ls -a' lists your jobs", program::name()))
        };
        let target = match resolved {
            Resolved::Target(target) if target.step().is_some() => {
                return Err(refused("a job cannot wait for a step"));
            }
            Resolved::Target(target) => target,
            Resolved::Missing(_, why) => return Err(refused(&why)),
            Resolved::Unknown(_, error) => return Err(error),
        };
        let job = target.job();
        let is_whole = id.part == Part::Whole && id.dot.is_none() && id.number == job.id.number;
        let part = match &id.part {
            _ if is_whole => Part::Whole,
            // Tasks that have already failed count too.
            Part::Tasks(_) => id.part.clone(),
            _ => target.id().part,
        };
        let jobs = target.jobs();
        let has_completed = jobs.iter().all(|job| job.state == State::Completed);
        let has_failed = jobs.iter().any(|job| job.state.is_unsuccessful());
        // A failure that has been run again counts as its retries.
        if has_failed
            && condition.unwrap_or(usual) == Condition::Succeed
            && !clusters.retries(jobs).ids().is_empty()
            && let Outstanding::Jobs(ids) = outstanding(clusters, &id_on(cluster, id)?)?
        {
            clusters.ui.warn_later(format!(
                "job {id} did not complete, so its retries count in its place"
            ));
            let retries: Vec<After> = after_each(ids, *condition).collect();
            predecessors.extend(self::predecessors(clusters, cluster, &retries)?);
            continue;
        }
        let is_met = match condition {
            Some(Condition::Fail) if has_completed => {
                return Err(refused(
                    "it has completed, so a job that waits for its failure could never start",
                ));
            }
            Some(Condition::Fail) => job.ended && has_failed,
            Some(Condition::End) => job.ended,
            _ => has_completed,
        };
        if !is_met {
            predecessors.push(Predecessor {
                id: job.id.with_part(part),
                condition: condition.unwrap_or(usual),
                has_failed,
            });
        }
    }
    Ok(predecessors)
}

/// Fails unless the jobs that this one waited for have ended as it requires. A job runs this before
/// its script, on a scheduler that can only wait for an end.
pub fn check_dependencies(clusters: &Clusters, own: IdSpec) -> Result<()> {
    let found = clusters.select(
        &Selection {
            ids: vec![own],
            ..Selection::default()
        },
        Fields::PLAIN,
    )?;
    let mut errors = found.errors();
    let mut jobs: Vec<Job> = found.jobs.into_iter().take(1).collect();
    errors.extend(clusters.load(&mut jobs, Fields::DETAILS));
    if let Some(error) = errors.pop() {
        return Err(error);
    }
    for dependency in jobs.iter().flat_map(|job| &job.details().dependencies) {
        let (Some(id), Condition::Succeed | Condition::Fail) =
            (&dependency.id, dependency.condition)
        else {
            continue;
        };
        let waited = track::for_ids(clusters, vec![id.into()], None)?;
        waited.require_answer()?;
        let has_completed =
            !waited.jobs.is_empty() && waited.jobs.iter().all(|job| job.state == State::Completed);
        // Without a record, it is unknown how the job ended. That meets neither condition.
        let has_failed = waited.jobs.iter().any(|job| job.state.is_unsuccessful());
        let is_met = if dependency.condition == Condition::Succeed {
            has_completed
        } else {
            has_failed
        };
        if !is_met {
            let how = match (has_completed, has_failed) {
                (true, _) => "completed",
                (_, true) => "did not complete",
                _ => "left no record of how it ended",
            };
            return Err(Error::refused(format!(
                "job {id} {how}, so this job's script does not run"
            )));
        }
    }
    Ok(())
}
