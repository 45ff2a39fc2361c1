//! Which tasks of an ended array did not complete.

use crate::{
    clusters::Clusters,
    error::{Error, Result},
    model::{
        EffectiveRequest, Fields, IdSpec, Job, Selection, State, Submission, TaskSet, Window,
        rollup, time::DAY, units,
    },
    program, track,
};

/// How far back the array is looked for of which this one was itself a retry.
const LONGEST_PAUSE: i64 = 30 * DAY;

fn tasks_of<'a>(jobs: impl IntoIterator<Item = &'a Job>) -> TaskSet {
    TaskSet::union(jobs.into_iter().filter_map(|job| job.id.tasks()))
}

fn completed(jobs: &[Job]) -> TaskSet {
    tasks_of(jobs.iter().filter(|job| job.state == State::Completed))
}

/// The tasks to run, which are none if all completed. `None` stands for a job that is no array and did not complete.
pub fn tasks(
    clusters: &Clusters,
    ids: &[IdSpec],
    submission: &Submission,
    asked: &EffectiveRequest,
) -> Result<Option<TaskSet>> {
    let ended = track::for_records(clusters, ids.to_vec())?;
    let jobs = &ended.jobs;
    let Some(first) = jobs.first() else {
        return Ok(Some(TaskSet::default()));
    };
    if let Some(plain) = jobs.iter().find(|job| job.id.tasks().is_none()) {
        if asked.tasks.is_some() || jobs.iter().any(|job| job.key() != plain.key()) {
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
    match &asked.tasks {
        _ if ended.has_every_task => {}
        Some(given) => all = TaskSet::union([&all, &unrecorded(clusters, jobs, given)]),
        None => clusters.ui.warning(&format!(
            "the scheduler no longer knows all tasks of job {}; give --array to include any that left no record",
            first.id.number
        )),
    }
    if let Some(new) = submission
        .tasks
        .as_ref()
        .map(|given| given.without(&all))
        .filter(|new| !new.is_empty() && ended.has_every_task)
    {
        clusters.ui.note(&format!(
            "job {} never had tasks {:.200}, so they are left out",
            first.id.number,
            new.to_string()
        ));
    }
    let all = submission
        .tasks
        .as_ref()
        .map_or(all.clone(), |given| all.intersection(given));
    let tasks = all.without(&completed(jobs));
    if !tasks.is_empty() {
        clusters.ui.note(&format!(
            "{} did not complete: {:.200}",
            units::count(tasks.count(), "task"),
            tasks.to_string()
        ));
        if let Some(variable) = asked
            .shape_variables
            .iter()
            .rfind(|name| submission.script.text().contains(**name))
        {
            clusters.ui.warning(&format!(
                "the script reads {variable}, which now describes only the tasks that run again"
            ));
        }
    }
    Ok(Some(tasks))
}

/// The given tasks that these jobs have no record of, less those that they were never meant to run.
///
/// A retry leaves no mark, but it shows: it has the name of the array before it, and none of its completed tasks.
fn unrecorded(clusters: &Clusters, jobs: &[Job], given: &TaskSet) -> TaskSet {
    let (first, mut taken) = (&jobs[0], tasks_of(jobs));
    let mut absent = given.without(&taken);
    let Some(submitted) = first.submitted_at.filter(|_| !absent.is_empty()) else {
        return absent;
    };
    let history = Some(Window {
        since: submitted - LONGEST_PAUSE,
        until: None,
    });
    let found = clusters.select(
        &Selection {
            users: vec![first.user.to_string()],
            history,
            ..Selection::default()
        },
        Fields::PLAIN,
    );
    let mut earlier = found.unwrap_or_default().jobs;
    earlier.retain(|job| {
        job.name == first.name && job.cluster == first.cluster && job.id.number < first.id.number
    });
    for array in rollup::groups(&earlier)
        .collect::<Vec<_>>()
        .into_iter()
        .rev()
    {
        let done = completed(array);
        if !done.intersection(&taken).is_empty() || absent.is_empty() {
            break;
        }
        if !absent.intersection(&done).is_empty() {
            let (number, other) = (first.id.number, array[0].id.number);
            clusters.ui.note(&format!(
                "job {number} looks like a retry of job {other}, so the tasks that completed there are left out; \
                 '{} submit --retry {number}_{given}' includes them",
                program::name()
            ));
        }
        (absent, taken) = (
            absent.without(&done),
            TaskSet::union([&taken, &tasks_of(array)]),
        );
    }
    absent
}
