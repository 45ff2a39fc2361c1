//! Makes the jobs that waited for a failed job wait for its retries.

use std::time::Duration;

use itertools::Itertools;

use super::{after, after_each, carry_out};
use crate::{
    action::Plan,
    clusters::{Cluster, Clusters},
    error::{Error, Result},
    model::{
        Action, Fields, IdSpec, Job, JobId, JobKey, OutcomeKind, Part, Selection, Settings, State,
        TaskSet, job,
        reason::{Condition, Dependency},
        rollup,
    },
    program, track,
};

/// How often to look again at a job that is on a node, checking its dependencies.
const MAX_LOOKS: usize = 30;

/// What is left of the work of a job, counting its retries.
pub enum Outstanding {
    /// These jobs and tasks are still active. If there are none, all has completed.
    Jobs(Vec<IdSpec>),
    /// These jobs and tasks have failed, and nothing runs them again. The list is never empty.
    Failed(Vec<JobId>),
    Unknown,
}

pub fn outstanding(clusters: &Clusters, id: &IdSpec) -> Result<Outstanding> {
    let named = track::for_ended_parts(clusters, vec![id.clone()])?;
    let retries = clusters.retries(&named.jobs);
    let later = track::for_ended_parts(clusters, retries.ids())?;
    named.require_answer()?;
    later.require_answer()?;
    if named.jobs.is_empty() {
        return Ok(Outstanding::Unknown);
    }
    let mut latest: Vec<Job> = named
        .jobs
        .iter()
        .flat_map(|job| retries.latest(job, &later.jobs))
        .filter(|job| job.state != State::Completed)
        .collect();
    job::sort(&mut latest);
    let mut ids = Vec::new();
    let mut failures = Vec::new();
    for records in rollup::groups(&latest) {
        let is_active = records.iter().any(|job| !job.ended);
        // While its array is active, a task without a record may just have completed.
        let failed: Vec<&Job> = records
            .iter()
            .filter(|job| job.ended && !(is_active && job.lacks_record()))
            .collect();
        if !failed.is_empty() {
            failures.push(rollup::exact_id(failed));
        }
        let exact = rollup::exact_id(records);
        let mut own = named
            .jobs
            .iter()
            .chain(&later.jobs)
            .filter(|job| job.key() == records[0].key());
        let is_whole = id.part == Part::Whole
            && own.all(|job| job.state == State::Completed || job.id.shares_tasks_with(&exact));
        let part = if is_whole {
            Part::Whole
        } else {
            exact.part.clone()
        };
        ids.push(IdSpec::from(&exact.with_part(part)));
    }
    Ok(if failures.is_empty() {
        Outstanding::Jobs(ids)
    } else {
        Outstanding::Failed(failures)
    })
}

/// The first of the failures that the planned retries do not cover.
pub fn uncovered(failures: &[JobId], planned: &[JobId]) -> Option<JobId> {
    failures.iter().find_map(|failure| {
        let mut own = planned
            .iter()
            .filter(|id| id.with_part(Part::Whole) == failure.with_part(Part::Whole));
        let Some(tasks) = failure.tasks() else {
            return own.next().is_none().then(|| failure.clone());
        };
        let rest = tasks.without(&TaskSet::union(own.filter_map(JobId::tasks)));
        (!rest.is_empty()).then(|| failure.with_part(Part::Tasks(rest)))
    })
}

/// Whether a dependency needs a success. One on the same task does so only where that is usual.
pub fn needs_success(condition: Condition, cluster: &Cluster) -> bool {
    let is_usual = || {
        cluster
            .submitter()
            .is_ok_and(|it| it.usual_condition() == Condition::Succeed)
    };
    condition == Condition::Succeed || (condition == Condition::SameTask && is_usual())
}

fn needs_success_of(dependency: &Dependency, cluster: &Cluster, retried: &[JobKey]) -> bool {
    let key = dependency.id.as_ref().map(|id| JobKey {
        cluster: cluster.id,
        number: id.number,
    });
    needs_success(dependency.condition, cluster) && key.is_some_and(|key| retried.contains(&key))
}

/// Updates the user's jobs that need the success of one of these jobs. Returns what failed.
///
/// In a dry run, `planned` has the jobs and tasks that would run again.
pub fn move_dependents(
    clusters: &Clusters,
    retried: &[JobKey],
    planned: Option<&[JobId]>,
) -> Result<Vec<Error>> {
    let own = Selection::own(clusters.machine.user()?);
    let mut done: Vec<JobKey> = Vec::new();
    let mut errors = Vec::new();
    for _ in 0..MAX_LOOKS {
        let mut found = clusters.select(&own, Fields::FULL)?;
        found.jobs.retain(|job| {
            !done.contains(&job.key()) && retried.iter().any(|old| old.cluster == job.cluster)
        });
        found
            .failures
            .extend(clusters.load(&mut found.jobs, Fields::DETAILS));
        let jobs = found.complete()?;
        let mut is_settled = true;
        for records in jobs.chunk_by(|a, b| a.key() == b.key()) {
            let Some(cluster) = clusters.labelled(records[0].cluster.label) else {
                continue;
            };
            let waits = |job: &&Job| {
                job.details()
                    .dependencies
                    .iter()
                    .any(|on| needs_success_of(on, cluster, retried))
            };
            let Some(job) = records.iter().find(waits) else {
                continue;
            };
            if planned.is_none()
                && records
                    .iter()
                    .filter(waits)
                    .any(|job| job.state.is_placed())
            {
                // Its script does not run. It comes back to the queue when its check has failed.
                is_settled = false;
                continue;
            }
            errors.extend(update(clusters, cluster, job, retried, planned).err());
            done.push(job.key());
        }
        if is_settled {
            return Ok(errors);
        }
        clusters.machine.sleep(Duration::from_secs(1));
    }
    let message = "a job that waited for the old one is still checking its dependencies, \
                   so it was not changed";
    errors.push(Error::refused(message).hint(format!(
        "'{} update JOB --after-success ID' makes it wait for the new job",
        program::name()
    )));
    Ok(errors)
}

fn update(
    clusters: &Clusters,
    cluster: &Cluster,
    job: &Job,
    retried: &[JobKey],
    planned: Option<&[JobId]>,
) -> Result<()> {
    let whole = job.id.with_part(Part::Whole);
    let unchanged = |why: &str| {
        Error::refused(format!("job {whole} still waits for the old job: {why}")).hint(format!(
            "'{} update {whole} --after-success ID' sets what it waits for",
            program::name()
        ))
    };
    let mut after = Vec::new();
    for dependency in &job.details().dependencies {
        let is_settable = matches!(dependency.condition, Condition::End | Condition::Fail)
            || needs_success(dependency.condition, cluster);
        let is_plain = is_settable && !dependency.alternative;
        let Some(id) = dependency.id.as_ref().filter(|_| is_plain) else {
            return Err(unchanged(
                "it also has a kind of dependency that cannot be set again",
            ));
        };
        let mut ids = vec![super::id_on(cluster, &id.into())?];
        if needs_success_of(dependency, cluster, retried) {
            match outstanding(clusters, &ids[0])? {
                Outstanding::Jobs(new) => ids = new,
                Outstanding::Failed(failures) => {
                    if let Some(failed) = uncovered(&failures, planned.unwrap_or_default()) {
                        let failed = failed.to_string();
                        clusters.ui.note(&format!(
                            "job {whole} still cannot start, because {failed:.200} did not complete"
                        ));
                        return Ok(());
                    }
                }
                Outstanding::Unknown => {}
            }
        }
        after.extend(after_each(ids, Some(dependency.condition)));
    }
    if planned.is_some() {
        clusters
            .ui
            .note(&format!("job {whole} would wait for the new jobs"));
        return Ok(());
    }
    let predecessors = after::predecessors(clusters, cluster, &after)?;
    let names = predecessors.iter().map(|other| &other.id).join(", ");
    let wanted = Settings {
        after: Some(predecessors),
        ..Settings::default()
    };
    let plan = Plan::new(
        clusters,
        Action::Update(Box::new(wanted)),
        &[(&whole).into()],
        None,
    )?;
    if let Some(failure) = carry_out(clusters, plan)
        .iter()
        .find(|outcome| !matches!(outcome.kind, OutcomeKind::Done | OutcomeKind::Unchanged))
    {
        return Err(unchanged(&failure.message));
    }
    clusters.ui.note(&if names.is_empty() {
        format!("job {whole} can start now, because all that it needs has completed")
    } else {
        format!("job {whole} now waits for {names:.200}")
    });
    Ok(())
}
