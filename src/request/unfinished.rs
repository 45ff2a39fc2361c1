//! Finds the tasks that `submit --retry` must run again.

use crate::{
    clusters::Clusters,
    error::{Error, Result},
    model::{
        EffectiveRequest, Fields, IdSpec, Job, Selection, State, Submission, TaskSet, Window,
        job::tasks_of, rollup, time::DAY, units,
    },
    program, track,
};

/// How far back to search for an earlier array, in case the named array was itself a retry.
const LOOKBACK: i64 = 30 * DAY;

fn completed(jobs: &[Job]) -> TaskSet {
    tasks_of(jobs.iter().filter(|job| job.state == State::Completed))
}

/// Returns the tasks to run again. The set is empty if all completed. `None` means that the job is
/// not an array and did not complete.
pub fn tasks(
    clusters: &Clusters,
    ids: &[IdSpec],
    submission: &Submission,
    request: &EffectiveRequest,
) -> Result<Option<TaskSet>> {
    let ended = track::for_records(clusters, ids.to_vec())?;
    let jobs = &ended.jobs;
    let Some(first) = jobs.first() else {
        return Ok(Some(TaskSet::default()));
    };
    if let Some(plain) = jobs.iter().find(|job| job.id.tasks().is_none()) {
        if request.tasks.is_some() || jobs.iter().any(|job| job.key() != plain.key()) {
            return Err(
                Error::usage(format!("--retry: job {} is not an array", plain.id))
                    .hint("check the id"),
            );
        }
        return Ok(jobs
            .iter()
            .all(|job| job.state == State::Completed)
            .then(TaskSet::default));
    }
    let mut all = tasks_of(jobs);
    match &request.tasks {
        _ if ended.has_every_task => {}
        Some(given) => all = TaskSet::union([&all, &unrecorded(clusters, jobs, given)]),
        None => clusters.ui.warning(&format!(
            "the scheduler no longer knows all tasks of job {}; \
             give --array to include any that left no record",
            first.id.number
        )),
    }
    if let Some(given) = &submission.tasks {
        let extra = given.without(&all);
        if ended.has_every_task && !extra.is_empty() {
            clusters.ui.note(&format!(
                "job {} never had tasks {:.200}, so they are left out",
                first.id.number,
                extra.to_string()
            ));
        }
        all = all.intersection(given);
    }
    let tasks = all.without(&completed(jobs));
    if !tasks.is_empty() {
        clusters.ui.note(&format!(
            "{} did not complete: {:.200}",
            units::count(tasks.count(), "task"),
            tasks.to_string()
        ));
        let shape = clusters
            .labelled(first.cluster.label)
            .and_then(|cluster| cluster.kind.dialect)
            .into_iter()
            .flat_map(|dialect| dialect.variables)
            .filter(|it| it.meaning.of_array(&tasks).is_some());
        if let Some(variable) = shape
            .map(|it| it.name)
            .rfind(|name| submission.script.text().contains(name))
        {
            clusters.ui.warning(&format!(
                "the script reads {variable}, which now describes only the tasks that run again"
            ));
        }
    }
    Ok(Some(tasks))
}

/// Returns the tasks in `given` that have no record in `jobs` and did not complete in an earlier
/// array.
///
/// The scheduler does not record that an array is a retry. We assume it if an earlier array has the
/// same name, and none of its completed tasks ran again. For example, job 10 ran tasks 1-9, of
/// which only task 4 failed, and job 11 ran only task 4. A retry of job 11 must not run the other
/// eight tasks.
fn unrecorded(clusters: &Clusters, jobs: &[Job], given: &TaskSet) -> TaskSet {
    let first = &jobs[0];
    let mut seen = tasks_of(jobs);
    let mut absent = given.without(&seen);
    let Some(submitted) = first.submitted_at.filter(|_| !absent.is_empty()) else {
        return absent;
    };
    let selection = Selection {
        users: vec![first.user.to_string()],
        history: Some(Window {
            since: submitted - LOOKBACK,
            until: None,
        }),
        ..Selection::default()
    };
    let mut earlier = clusters
        .select(&selection, Fields::PLAIN)
        .unwrap_or_default()
        .jobs;
    earlier.retain(|job| {
        job.name == first.name && job.cluster == first.cluster && job.id.number < first.id.number
    });
    let arrays: Vec<&[Job]> = rollup::groups(&earlier).collect();
    for array in arrays.into_iter().rev() {
        let done = completed(array);
        if !done.intersection(&seen).is_empty() || absent.is_empty() {
            break;
        }
        if !absent.intersection(&done).is_empty() {
            let number = first.id.number;
            let other = array[0].id.number;
            clusters.ui.note(&format!(
                "job {number} looks like a retry of job {other}, \
                 so the tasks that completed there are left out; \
                 '{} submit --retry {number}_{given}' includes them",
                program::name()
            ));
        }
        absent = absent.without(&done);
        seen = TaskSet::union([&seen, &tasks_of(array)]);
    }
    absent
}
