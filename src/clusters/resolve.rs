//! Resolves ids into targets, which are the only form in which a job reaches an action.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;

use super::{
    Clusters,
    records::{Records, why_missing},
};
use crate::{
    backend::{Query, Scope, Target},
    error::{Error, Result},
    model::{
        Fields, IdSpec, Job, JobKey, JobNumber, Part, TaskSet, Window, job, job::tasks_of, rollup,
    },
};

/// The result of resolving one id.
pub enum Resolved {
    Target(Target),
    /// The id, and why it matches no job.
    Missing(String, String),
    /// The id, and the failure that prevented its lookup.
    Unknown(String, Error),
}

/// A target whose scope is not complete yet, because the scope depends on the other ids too.
struct Draft {
    label: String,
    step: Option<String>,
    jobs: Vec<Job>,
    absent: TaskSet,
    scope: Scope,
}

impl Draft {
    fn job(&self) -> &Job {
        &self.jobs[0]
    }

    fn finish(self) -> Resolved {
        Resolved::Target(Target::new(
            self.label,
            self.step,
            self.jobs,
            self.absent,
            self.scope,
        ))
    }
}

impl Clusters {
    /// Fails if an id has no prefix, and a cluster that may have that job has not answered.
    pub fn refuse_bare_ids<'a>(
        &'a self,
        ids: &[IdSpec],
        failures: impl Iterator<Item = &'a Error>,
    ) -> Result<()> {
        let bare = ids.iter().find(|id| id.prefix.is_none());
        let Some((id, failure)) = bare.zip(failures.chain(self.unlisted.get()).next()) else {
            return Ok(());
        };
        let (what, hint) = if self.has_named() {
            (
                "cluster",
                format!("write NAME:{id} with the name of its cluster"),
            )
        } else {
            (
                "scheduler",
                "set JOBS_SCHEDULER, or put the scheduler's name and a colon before the id".into(),
            )
        };
        Err(
            Error::unavailable(format!("cannot tell which {what}'s job {id} is: {failure}"))
                .hint(hint),
        )
    }

    /// Resolves each id. The targets have these fields, which may include `Fields::DETAILS` and
    /// `UNKNOWN_STEPS`.
    ///
    /// The whole call fails if two clusters have a job with the same id, or if that cannot be
    /// checked because a cluster is down.
    pub fn resolve(&self, ids: &[IdSpec], fields: Fields) -> Result<Vec<Resolved>> {
        self.refresh();
        let query = Query {
            fields,
            ..Query::default()
        };
        let mut all = self.records(ids, query.clone())?;
        let failures = all
            .iter()
            .filter(|_| all.len() > 1)
            .flat_map(|records| &records.failures);
        self.refuse_bare_ids(ids, failures)?;
        if all.len() > 1 {
            // The user may mean a job that has just ended on the other cluster, so such a job also
            // makes an id ambiguous.
            let recent = self.records(
                ids,
                Query {
                    history: Some(self.machine.clock().last_day()),
                    ..query.clone()
                },
            )?;
            for id in ids {
                match_id(self, &recent, id)?;
            }
        }
        let inactive: Vec<IdSpec> = ids
            .iter()
            .filter(|id| all.iter().all(|records| records.matches(id).is_empty()))
            .cloned()
            .collect();
        let past = if inactive.is_empty() {
            Ok(Vec::new())
        } else {
            self.records(
                &inactive,
                Query {
                    history: Some(Window::ALL),
                    ..query
                },
            )
        };
        if fields.contains(Fields::DETAILS) {
            for records in all.iter_mut().filter(|records| !records.jobs.is_empty()) {
                records.cluster.load(&mut records.jobs, Fields::DETAILS)?;
                if fields.contains(Fields::UNKNOWN_STEPS) {
                    mark_unknown_steps(records, ids)?;
                }
            }
        }
        let mut drafts = Vec::new();
        for id in ids {
            let mut draft = match_id(self, &all, id)?;
            if draft.is_none()
                && let Ok(past) = &past
            {
                draft = match_id(self, past, id)?;
                if let Some(ended) = &mut draft {
                    ended.scope.whole = false;
                }
            }
            drafts.push(draft);
        }
        mark_whole_by_components(&all, &mut drafts);
        mark_all_waiting(&all, &mut drafts);
        mark_shared_steps(&all, &mut drafts);
        let finish = |(id, draft): (&IdSpec, Option<Draft>)| match draft {
            Some(draft) => draft.finish(),
            None => unmatched(id, &past),
        };
        Ok(ids.iter().zip(drafts).map(finish).collect())
    }
}

/// The result for an id that matches no record. It is missing only if all of accounting answered.
fn unmatched(id: &IdSpec, past: &Result<Vec<Records>>) -> Resolved {
    let past = match past {
        Ok(past) => past,
        Err(error) => return Resolved::Unknown(id.to_string(), error.clone()),
    };
    match past.iter().find_map(|records| records.failures.first()) {
        Some(error) => Resolved::Unknown(id.to_string(), error.clone()),
        None => Resolved::Missing(id.to_string(), why_missing(past, id)),
    }
}

/// Collects the records that an id names. It fails if they are on more than one cluster.
fn match_id(clusters: &Clusters, all: &[Records], id: &IdSpec) -> Result<Option<Draft>> {
    let mut by_cluster: Vec<_> = all
        .iter()
        .map(|records| (records, records.matches(id)))
        .filter(|(_, matches)| !matches.is_empty())
        .collect();
    clusters.refuse_ambiguous(id, by_cluster.iter().map(|(records, _)| records.cluster.id))?;
    let Some((records, matches)) = by_cluster.pop() else {
        return Ok(None);
    };
    let Some(id) = records.cluster.interpret(id) else {
        return Ok(None);
    };
    let mut jobs: Vec<Job> = matches
        .into_iter()
        .map(|(index, part)| records.jobs[index].narrowed(part))
        .collect();
    job::sort(&mut jobs);
    let first = &jobs[0];
    let exact = rollup::exact_id(&jobs);
    let by_number = id.number == first.id.number;
    let named = if by_number {
        first.id.with_part(id.part.clone())
    } else {
        exact.clone()
    };
    let absent = id
        .part
        .tasks()
        .zip(exact.tasks())
        .map(|(asked, found)| asked.without(found))
        .unwrap_or_default();
    let label = match &id.dot {
        Some(step) => format!("{named}.{step}"),
        None => named.to_string(),
    };
    let whole = by_number && id.part == Part::Whole && id.dot.is_none();
    Ok(Some(Draft {
        label,
        step: id.dot,
        jobs,
        absent,
        scope: Scope {
            whole,
            all_waiting: whole,
            ..Scope::default()
        },
    }))
}

/// Groups by job the drafts whose part passes `test`. Steps are left out.
fn group_by_job(
    drafts: &mut [Option<Draft>],
    test: fn(&Part) -> bool,
) -> HashMap<JobKey, Vec<&mut Draft>> {
    drafts
        .iter_mut()
        .flatten()
        .filter(|draft| test(&draft.job().id.part) && draft.step.is_none())
        .into_group_map_by(|draft| draft.job().key())
}

/// Returns all records of one job, whether an id names them or not.
fn records_of<'a>(all: &'a [Records], key: JobKey) -> impl Iterator<Item = &'a Job> {
    all.iter()
        .filter(move |records| records.cluster.id == key.cluster)
        .flat_map(move |records| records.numbered(key.number))
        .map(|(_, job)| job)
}

/// Several ids together may name all waiting tasks of an array. For example, `12_1` and `12_2` do
/// if no other task of job 12 is waiting.
fn mark_all_waiting(all: &[Records], drafts: &mut [Option<Draft>]) {
    for (key, group) in group_by_job(drafts, |part| part.tasks().is_some()) {
        let named = tasks_of(group.iter().flat_map(|draft| &draft.jobs));
        let waiting = tasks_of(records_of(all, key).filter(|job| job.state.is_waiting()));
        let all_waiting = waiting.without(&named).is_empty();
        for draft in group {
            draft.scope.all_waiting = all_waiting;
            draft.scope.beside_waiting = !waiting.is_empty();
        }
    }
}

/// Ids that name every component of a heterogeneous job are the same as the id of the whole job.
fn mark_whole_by_components(all: &[Records], drafts: &mut [Option<Draft>]) {
    for (key, group) in group_by_job(drafts, |part| matches!(part, Part::Component(_))) {
        let is_named = |job: &Job| {
            group
                .iter()
                .flat_map(|draft| &draft.jobs)
                .any(|named| named.id == job.id)
        };
        let mut components = records_of(all, key).peekable();
        if components.peek().is_some() && components.all(is_named) {
            for draft in group {
                draft.scope.whole = true;
            }
        }
    }
}

/// One step may run in several components of a heterogeneous job. This marks the steps that also
/// run in a component for which no id names them.
fn mark_shared_steps(all: &[Records], drafts: &mut [Option<Draft>]) {
    let mut steps: Vec<(String, &mut Draft)> = Vec::new();
    for draft in drafts.iter_mut().flatten() {
        if matches!(draft.job().id.part, Part::Component(_))
            && let Some(step) = draft.step.clone()
        {
            steps.push((step, draft));
        }
    }
    let named: HashSet<(String, JobNumber)> = steps
        .iter()
        .flat_map(|(step, draft)| draft.jobs.iter().map(|job| (step.clone(), job.handle)))
        .collect();
    for (step, draft) in steps {
        draft.scope.shared_step = records_of(all, draft.job().key())
            .any(|job| job.has_step(&step) && !named.contains(&(step.clone(), job.handle)));
    }
}

/// Loads `Fields::UNKNOWN_STEPS` only for the records that the ids name, because it asks their nodes.
fn mark_unknown_steps(records: &mut Records, ids: &[IdSpec]) -> Result<()> {
    let positions: Vec<usize> = ids
        .iter()
        .flat_map(|id| records.matches(id))
        .map(|(position, _)| position)
        .unique()
        .collect();
    let mut named: Vec<Job> = positions
        .iter()
        .map(|&position| records.jobs[position].clone())
        .collect();
    records.cluster.load(&mut named, Fields::UNKNOWN_STEPS)?;
    for (position, job) in positions.into_iter().zip(named) {
        records.jobs[position] = job;
    }
    Ok(())
}
