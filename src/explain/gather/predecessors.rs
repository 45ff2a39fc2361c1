//! Looks up the jobs that others depend on, and works out whether those can ever start.

use std::collections::{BTreeMap, HashMap, HashSet};

use crate::{
    backend::Query,
    clusters::Cluster,
    error::Result,
    model::{
        Fields, IdSpec, Job, JobId, JobNumber, Part, Reason, State, Window,
        details::Outlook,
        job::tasks_of,
        reason::{Condition, Dependency, can_never_be_met},
        rollup,
    },
};

/// The records of each job, by its number.
type Records = BTreeMap<JobNumber, Vec<Job>>;

#[derive(Default)]
pub struct Predecessors {
    /// By the id that a dependency names, with an array as one row.
    pub rows: HashMap<JobId, Job>,
    /// `Blocked` or `Unknown`, for each of those that may never start.
    pub stuck: HashMap<JobId, Outlook>,
    /// For an array that cannot succeed as a whole any more, the tasks that have failed.
    failed_tasks: HashMap<JobId, JobId>,
}

fn waits_for(job: &Job) -> &[Dependency] {
    match job.reason.without_inference() {
        Reason::Dependency(on) if !job.ended => on,
        _ => &[],
    }
}

/// The records that an id names, each narrowed to the tasks in the id.
fn named_by(id: &JobId, records: &Records) -> Vec<Job> {
    let own = records.get(&id.number).into_iter().flatten();
    let id = IdSpec::from(id);
    own.filter_map(|job| Some(job.narrowed(id.part_of(job)?)))
        .collect()
}

impl Predecessors {
    pub fn of(cluster: &Cluster, jobs: &[Job]) -> Result<Predecessors> {
        let ids: HashSet<&JobId> = jobs
            .iter()
            .filter(|job| !job.ended)
            .flat_map(|job| waits_for(job).iter().chain(&job.details().dependencies))
            .filter_map(|dependency| dependency.id.as_ref())
            .collect();
        let mut found = Predecessors::default();
        if ids.is_empty() {
            return Ok(found);
        }
        let records = whole_chain(cluster, ids.iter().map(|id| id.number))?;
        let outlooks = outlooks(&records);
        for id in ids {
            let own = named_by(id, &records);
            found.add_row(id, &own, jobs[0].id.prefix);
            if let Some(outlook) = outlook_of(id, &outlooks) {
                found.stuck.insert(id.clone(), outlook);
            }
            // The scheduler may not count a task that never started as failed, so ignore those.
            let has_failed = |job: &&Job| job.state.is_unsuccessful() && job.started_at.is_some();
            let failed = tasks_of(own.iter().filter(has_failed));
            if !failed.is_empty() && own.iter().any(|job| !job.ended) {
                let failed = id.with_part(Part::Tasks(failed));
                found.add_row(&failed, &named_by(&failed, &records), jobs[0].id.prefix);
                found.failed_tasks.insert(id.clone(), failed);
            }
        }
        Ok(found)
    }

    fn add_row(&mut self, id: &JobId, records: &[Job], prefix: Option<&'static str>) {
        if !records.is_empty() {
            self.rows.insert(
                id.clone(),
                Job {
                    id: JobId {
                        prefix,
                        ..id.clone()
                    },
                    ..rollup::summary(records)
                },
            );
        }
    }

    /// Marks a dependency on an array's success as hopeless as soon as one task has failed. Slurm
    /// does so only after all tasks have ended.
    pub fn mark_failed_dependencies(&self, job: &mut Job) {
        let Reason::Dependency(on) = &job.reason else {
            return;
        };
        let mut on = on.clone();
        for dependency in on
            .iter_mut()
            .filter(|dependency| dependency.condition == Condition::Succeed)
        {
            if let Some(failed) = dependency
                .id
                .as_ref()
                .and_then(|id| self.failed_tasks.get(id))
            {
                dependency.id = Some(failed.clone());
                dependency.hopeless = true;
            }
        }
        if can_never_be_met(&on) {
            job.reason = Reason::Dependency(on);
        }
    }
}

/// These jobs and all their direct and indirect dependencies, with the reason of each pending one.
///
/// A chain may be long. To avoid one call for each link, it is followed through a single listing of
/// the owners' active jobs.
fn whole_chain(cluster: &Cluster, numbers: impl Iterator<Item = JobNumber>) -> Result<Records> {
    let query = Query {
        history: Some(Window::ALL),
        ..Query::of_numbers(numbers)
    };
    let mut chain = cluster.list(&query)?.items;
    chain.retain(|job| query.wants_number(job.id.number));
    let owners: HashSet<_> = chain
        .iter()
        .filter(|job| !waits_for(job).is_empty())
        .map(|job| job.user.to_string())
        .collect();
    if !owners.is_empty() {
        let mut others = by_number(
            cluster
                .list(&Query {
                    users: Vec::from_iter(owners),
                    ..Query::default()
                })?
                .items,
        );
        others.retain(|number, _| !query.wants_number(*number));
        // A breadth-first search, in which `chain` is also the work list.
        let mut next = 0;
        while let Some(job) = chain.get(next) {
            let earlier: Vec<JobNumber> = waits_for(job)
                .iter()
                .filter_map(|on| Some(on.id.as_ref()?.number))
                .collect();
            chain.extend(
                earlier
                    .iter()
                    .filter_map(|number| others.remove(number))
                    .flatten(),
            );
            next += 1;
        }
    }
    let mut pending: Vec<Job> = chain
        .extract_if(.., |job| job.state == State::Pending)
        .collect();
    if !pending.is_empty() {
        // If this fails, the jobs keep the reasons that the listing gave.
        let _ = cluster.load(&mut pending, Fields::DETAILS | Fields::EXPLANATION);
    }
    chain.append(&mut pending);
    Ok(by_number(chain))
}

fn by_number(mut jobs: Vec<Job>) -> Records {
    crate::model::job::sort(&mut jobs);
    let mut records = Records::new();
    for job in jobs {
        records.entry(job.id.number).or_default().push(job);
    }
    records
}

/// The parts of each job that may never start, by job number.
type Outlooks = HashMap<JobNumber, HashMap<Part, Outlook>>;

/// Finds the jobs that may never start. A job inherits the outlook of those that it depends on: if
/// 12 waits for 11 and 11 is held, both are `Blocked`. This repeats until nothing changes.
fn outlooks(records: &Records) -> Outlooks {
    let mut outlooks = Outlooks::new();
    // Jobs mostly depend on lower numbers, which come first, so two rounds are usually enough.
    loop {
        let mut is_changed = false;
        for job in records
            .values()
            .flatten()
            .filter(|job| job.state.is_waiting())
        {
            if let Some(outlook) =
                own_outlook(job).or_else(|| inherited_outlook(waits_for(job), &outlooks))
            {
                let before = outlooks
                    .entry(job.id.number)
                    .or_default()
                    .insert(job.id.part.clone(), outlook);
                is_changed |= before != Some(outlook);
            }
        }
        if !is_changed {
            return outlooks;
        }
    }
}

fn own_outlook(job: &Job) -> Option<Outlook> {
    match job.reason.without_inference() {
        reason if job.state != State::Pending || reason.is_hopeless() => Some(Outlook::Blocked),
        Reason::NodesUnavailable(_) | Reason::QueueClosed => Some(Outlook::Blocked),
        Reason::Unknown(_) | Reason::Unproven(..) => Some(Outlook::Unknown),
        Reason::Limit(limit) if !limit.clears() => Some(Outlook::Unknown),
        _ => None,
    }
}

/// The worst outlook among the jobs that one waits for, or the best if any one of them will do.
fn inherited_outlook(on: &[Dependency], outlooks: &Outlooks) -> Option<Outlook> {
    let each = on
        .iter()
        .map(|dependency| outlook_of(dependency.id.as_ref()?, outlooks));
    // `None` (will start) ranks below `Unknown`, which ranks below `Blocked`.
    let rank = |outlook: &Option<Outlook>| outlook.map(|outlook| outlook == Outlook::Blocked);
    if on.iter().any(|dependency| dependency.alternative) {
        each.min_by_key(rank)?
    } else {
        each.max_by_key(rank)?
    }
}

fn outlook_of(id: &JobId, outlooks: &Outlooks) -> Option<Outlook> {
    let is_named = |part: &Part| id.shares_tasks_with(&id.with_part(part.clone()));
    outlooks
        .get(&id.number)?
        .iter()
        .filter(|(part, _)| is_named(part))
        .map(|(_, outlook)| *outlook)
        .max_by_key(|outlook| *outlook == Outlook::Blocked)
}
