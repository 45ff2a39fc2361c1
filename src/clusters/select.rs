//! Finds the jobs that a selection names, on all clusters.

use std::collections::{HashMap, HashSet};

use super::{
    Clusters,
    choose::is_reserved,
    records::{Records, why_missing},
};
use crate::{
    backend::Query,
    error::{Error, Result, joined},
    model::{Fields, IdSpec, Job, JobNumber, Part, Selection, TaskSet, id::cluster_name, job},
    parallel::both,
    program,
};

#[derive(Default)]
pub struct Found {
    /// The jobs, sorted.
    pub jobs: Vec<Job>,
    /// The ids that match no job, each with the reason.
    pub missing: Vec<(IdSpec, String)>,
    pub failures: Vec<Error>,
}

impl Found {
    pub fn failed(error: Error) -> Found {
        Found {
            failures: vec![error],
            ..Found::default()
        }
    }

    /// Returns the jobs if every query was answered, and otherwise the last failure.
    pub fn complete(mut self) -> Result<Vec<Job>> {
        match self.failures.pop() {
            Some(error) => Err(error),
            None => Ok(self.jobs),
        }
    }

    /// Returns the failures, and an error for each id that matches no job.
    pub fn errors(&self) -> Vec<Error> {
        let mut errors = self.failures.clone();
        for (index, (id, why)) in self.missing.iter().enumerate() {
            let mut error = missing_id_error(&id.to_string(), why);
            // Print the hint only once, after the last id.
            if index + 1 < self.missing.len() {
                error.hint = None;
            }
            errors.push(error);
        }
        errors
    }
}

/// Removes the records that `is_dropped` accepts, and marks the arrays that lose tasks as partial.
pub fn drop_records(jobs: &mut Vec<Job>, is_dropped: impl Fn(&Job) -> bool) {
    let shortened: HashSet<_> = jobs
        .extract_if(.., |job| is_dropped(job))
        .map(|job| job.key())
        .collect();
    for job in jobs {
        job.is_partial_array |= shortened.contains(&job.key());
    }
}

/// The error for an id that matches no job.
pub fn missing_id_error(id: &str, why: &str) -> Error {
    let name = program::name();
    let error = Error::refused(format!("{id}: {why}"))
        .hint(format!("'{name} ls -a' lists your active and recent jobs"));
    match id.split_once(':') {
        Some((label, _)) if cluster_name(label).is_ok() && !is_reserved(label) => {
            error.of_cluster(label)
        }
        _ => error,
    }
}

impl Clusters {
    /// Like `select`, for the jobs of the user who runs this program.
    ///
    /// The name service can be slow to tell the user's name. So the query starts at once with the
    /// name in `USER`, and is made again if that turns out to be wrong.
    pub fn select_own(&self, selection: &Selection, fields: Fields) -> Result<Found> {
        let select = |user: &str| {
            let own = Selection {
                users: vec![user.into()],
                is_own: true,
                ..selection.clone()
            };
            self.select(&own, fields)
        };
        let Some(likely) = self.machine.var("USER") else {
            return select(self.machine.user()?);
        };
        let (user, found) = both(|| self.machine.user(), || select(&likely));
        match user? {
            user if user == likely => found,
            user => select(user),
        }
    }

    /// Returns the selected jobs with these fields. With `Fields::USAGE`, jobs that never started
    /// are left out, unless ids name them.
    pub fn select(&self, selection: &Selection, mut fields: Fields) -> Result<Found> {
        self.refresh();
        let mut selection = selection.clone();
        self.check_native_states(&mut selection)?;
        fields |= selection.fields();
        let query = Query {
            users: selection.users.clone(),
            is_own: selection.is_own,
            history: selection.history,
            fields,
            ..Query::default()
        };
        let mut all = self.records(&selection.ids, query)?;
        self.check_spelling(&selection, &all)?;

        let mut found = Found::default();
        // For each cluster, the parts that the ids name, by the position of their record.
        let mut named_parts: Vec<HashMap<usize, Vec<Part>>> = vec![HashMap::new(); all.len()];
        let complete = all.iter().all(|records| records.failures.is_empty());
        for id in &selection.ids {
            let mut is_matched = false;
            for (records, parts) in all.iter().zip(&mut named_parts) {
                // A step's id must not select its job, or `ls --ids | kill -` would cancel the job.
                if records.is_step(id) {
                    continue;
                }
                for (position, part) in records.matches(id) {
                    parts.entry(position).or_default().push(part);
                    is_matched = true;
                }
            }
            if !is_matched && complete {
                let has_step =
                    |records: &Records| records.is_step(id) && !records.matches(id).is_empty();
                let why = if all.iter().any(has_step) {
                    format!(
                        "that is a step, and job {} is shown with all of its steps",
                        id.number
                    )
                } else {
                    why_missing(&all, id)
                };
                found.missing.push((id.clone(), why));
            }
        }
        for (records, parts) in all.iter_mut().zip(named_parts) {
            let mut jobs = std::mem::take(&mut records.jobs);
            keep_selected(&mut jobs, &selection, &parts);
            found.failures.append(&mut records.failures);
            // Moving the first list avoids a copy of every record.
            if found.jobs.is_empty() {
                found.jobs = jobs;
            } else {
                found.jobs.append(&mut jobs);
            }
        }
        if found.jobs.is_empty() && !selection.ids.is_empty() && !complete {
            return Err(joined(found.failures));
        }
        job::sort(&mut found.jobs);
        if fields.contains(Fields::USAGE) {
            found
                .jobs
                .retain(|job| job.started_at.is_some() || !selection.ids.is_empty());
            found
                .failures
                .extend(self.load(&mut found.jobs, Fields::USAGE));
        }
        Ok(found)
    }
}

/// Keeps only the selected jobs and tasks, and marks the arrays that lose tasks as excerpts.
fn keep_selected(
    jobs: &mut Vec<Job>,
    selection: &Selection,
    named_parts: &HashMap<usize, Vec<Part>>,
) {
    let mut incomplete = HashSet::new();
    let mut positions = 0..;
    // Only an array's bare number selects all of it. For a task's own job number, the scheduler
    // lists only that task.
    let is_bare = |id: &&IdSpec| id.part == Part::Whole && id.dot.is_none();
    let bare: HashSet<JobNumber> = selection
        .ids
        .iter()
        .filter(is_bare)
        .map(|id| id.number)
        .collect();
    jobs.retain_mut(|job| {
        let in_time = selection.is_in_time(job);
        let parts = positions
            .next()
            .and_then(|position| named_parts.get(&position));
        if let (Part::Tasks(tasks), Some(parts)) = (&mut job.id.part, parts) {
            *tasks = TaskSet::union(parts.iter().filter_map(Part::tasks));
        }
        let keep =
            in_time && (selection.ids.is_empty() || parts.is_some()) && selection.matches(job);
        let by_task = !selection.ids.is_empty() && !bare.contains(&job.id.number);
        if job.id.tasks().is_some() && (in_time || !job.ended) && (!keep || by_task) {
            incomplete.insert(job.id.number);
        }
        keep
    });
    if !incomplete.is_empty() {
        for job in jobs {
            job.is_partial_array = incomplete.contains(&job.id.number);
        }
    }
}
