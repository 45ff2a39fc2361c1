//! Resolving ids into targets: the only form in which a job reaches a back end's action.

use std::collections::{HashMap, HashSet};

use super::{
    Clusters,
    select::{Records, why_missing},
};
use crate::{
    backend::{Query, Target},
    error::{Error, Result},
    model::{Fields, IdSpec, Job, JobKey, JobNumber, Part, TaskSet, Window, job, rollup},
};

/// What one id turned out to be.
pub enum Resolved {
    Target(Target),
    /// The id, and why it names nothing.
    Missing(String, String),
    /// The id, and the failure that keeps us from knowing.
    Unknown(String, Error),
}

impl Clusters {
    /// Resolves each id. The targets have these fields, which may include `Fields::DETAILS`.
    ///
    /// An id that two schedulers have, or that cannot be told apart because one is down, fails the whole command.
    pub fn resolve(&self, ids: &[IdSpec], fields: Fields) -> Result<Vec<Resolved>> {
        self.refresh();
        let query = Query {
            fields,
            ..Query::default()
        };
        let mut all = self.records(ids, query.clone())?;
        if let Some(failure) = all
            .iter()
            .find_map(|records| records.failures.first())
            .filter(|_| all.len() > 1)
            && let Some(id) = ids.iter().find(|id| id.prefix.is_none())
        {
            return Err(Error::unavailable(format!(
                "cannot tell which scheduler's job {id} is: {failure}"
            ))
            .hint("set JOBS_SCHEDULER, or put the scheduler's name and a colon before the id"));
        }
        if all.len() > 1 {
            // A job that has just ended on one scheduler may well be the one that the user has in mind.
            let recent = self.records(
                ids,
                Query {
                    history: Some(self.machine.clock().last_day()),
                    ..query.clone()
                },
            )?;
            ids.iter()
                .try_for_each(|id| target(self, &recent, id).map(drop))?;
        }
        let is_active =
            |all: &[Records], id| all.iter().any(|records| !records.shares(id).is_empty());
        let inactive: Vec<IdSpec> = ids
            .iter()
            .filter(|id| !is_active(&all, id))
            .cloned()
            .collect();
        let past = match inactive.is_empty() {
            true => Ok(Vec::new()),
            false => self.records(
                &inactive,
                Query {
                    history: Some(Window::ALL),
                    ..query
                },
            ),
        };
        for records in all
            .iter_mut()
            .filter(|records| fields.contains(Fields::DETAILS) && !records.jobs.is_empty())
        {
            records.cluster.load(&mut records.jobs, Fields::DETAILS)?;
        }
        let mut resolved = Vec::new();
        for id in ids {
            resolved.push(match (target(self, &all, id)?, &past) {
                (Some(target), _) => Resolved::Target(target),
                (None, Err(error)) => Resolved::Unknown(id.to_string(), error.clone()),
                (None, Ok(past)) => match (
                    target(self, past, id)?,
                    past.iter().find_map(|r| r.failures.first()),
                ) {
                    (Some(target), _) => Resolved::Target(Target {
                        whole: false,
                        ..target
                    }),
                    (None, Some(error)) => Resolved::Unknown(id.to_string(), error.clone()),
                    (None, None) => Resolved::Missing(id.to_string(), why_missing(past, id)),
                },
            });
        }
        mark_whole_by_components(&all, &mut resolved);
        mark_all_waiting(&all, &mut resolved);
        mark_shared_steps(&all, &mut resolved);
        Ok(resolved)
    }
}

fn target(clusters: &Clusters, all: &[Records], id: &IdSpec) -> Result<Option<Target>> {
    let mut homes: Vec<_> = all
        .iter()
        .map(|records| (records, records.shares(id)))
        .collect();
    homes.retain(|(_, shares)| !shares.is_empty());
    clusters.refuse_ambiguous(id, homes.iter().map(|(records, _)| records.cluster.id))?;
    let Some((records, shares)) = homes.pop() else {
        return Ok(None);
    };
    let Some(id) = records.cluster.interpret(id) else {
        return Ok(None);
    };
    let mut jobs: Vec<Job> = shares
        .into_iter()
        .map(|(index, part)| records.jobs[index].narrowed(part))
        .collect();
    job::sort(&mut jobs);
    let (first, exact) = (&jobs[0], rollup::exact_id(&jobs));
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
    let label = id
        .dot
        .iter()
        .fold(named.to_string(), |label, step| format!("{label}.{step}"));
    let whole = by_number && id.part == Part::Whole && id.dot.is_none();
    Ok(Some(Target {
        label,
        step: id.dot,
        jobs,
        whole,
        all_waiting: whole,
        beside_waiting: false,
        shared_step: false,
        absent,
    }))
}

/// The targets whose parts pass the test, by job. Steps are left out.
fn families(
    resolved: &mut [Resolved],
    test: fn(&Part) -> bool,
) -> HashMap<JobKey, Vec<&mut Target>> {
    let mut named: HashMap<_, Vec<&mut Target>> = HashMap::new();
    for resolved in resolved {
        if let Resolved::Target(target) = resolved
            && test(&target.job().id.part)
            && target.step.is_none()
        {
            named.entry(target.job().key()).or_default().push(target);
        }
    }
    named
}

/// Several ids may share out an array's waiting tasks, as those from a listing do.
fn mark_all_waiting(all: &[Records], resolved: &mut [Resolved]) {
    for (JobKey { cluster, number }, mut targets) in
        families(resolved, |part| part.tasks().is_some())
    {
        let own = all.iter().filter(|records| records.cluster.id == cluster);
        let waiting = own
            .flat_map(|records| records.numbered(number))
            .filter(|(_, job)| job.state.is_waiting());
        let named = TaskSet::union(
            targets
                .iter()
                .flat_map(|target| &target.jobs)
                .filter_map(|job| job.id.tasks()),
        );
        let waiting = TaskSet::union(waiting.filter_map(|(_, job)| job.id.tasks()));
        let marks = (waiting.without(&named).is_empty(), !waiting.is_empty());
        targets
            .iter_mut()
            .for_each(|target| (target.all_waiting, target.beside_waiting) = marks);
    }
}

/// Naming every component of a heterogeneous job one by one is naming the job.
fn mark_whole_by_components(all: &[Records], resolved: &mut [Resolved]) {
    for (JobKey { cluster, number }, mut targets) in
        families(resolved, |part| matches!(part, Part::Component(_)))
    {
        let own = all.iter().filter(|records| records.cluster.id == cluster);
        let is_named = |job: &Job| {
            targets
                .iter()
                .flat_map(|target| &target.jobs)
                .any(|named| named.id == job.id)
        };
        let mut components = own.flat_map(|records| records.numbered(number)).peekable();
        if components.peek().is_some() && components.all(|(_, job)| is_named(job)) {
            targets.iter_mut().for_each(|target| target.whole = true);
        }
    }
}

/// One step may span the components of a heterogeneous job.
fn mark_shared_steps(all: &[Records], resolved: &mut [Resolved]) {
    let mut steps: Vec<(String, &mut Target)> = Vec::new();
    for resolved in resolved {
        if let Resolved::Target(target) = resolved
            && matches!(target.job().id.part, Part::Component(_))
        {
            steps.extend(target.step.clone().map(|step| (step, target)));
        }
    }
    let named: HashSet<(String, JobNumber)> = steps
        .iter()
        .flat_map(|(step, target)| target.jobs.iter().map(|job| (step.clone(), job.handle)))
        .collect();
    for (step, target) in steps {
        let JobKey { cluster, number } = target.job().key();
        let own = all.iter().filter(|records| records.cluster.id == cluster);
        let mut components = own.flat_map(|records| records.numbered(number));
        target.shared_step = components
            .any(|(_, job)| job.has_step(&step) && !named.contains(&(step.clone(), job.handle)));
    }
}
