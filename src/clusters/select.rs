//! From a selection to the jobs that it names, across all schedulers.

use std::collections::{HashMap, HashSet};

use super::{Clusters, index::Index};
use crate::{
    backend::{Partial, Query, kind_names},
    clusters::Cluster,
    error::{Error, Result, if_offered, joined},
    model::{
        Fields, IdSpec, Job, JobNumber, Part, Selection, State, TaskSet, hostlist,
        id::not_a_job_id, job,
    },
};

#[derive(Default)]
pub struct Found {
    /// Sorted.
    pub jobs: Vec<Job>,
    /// The ids that name nothing, each with the reason.
    pub missing: Vec<(IdSpec, String)>,
    pub failures: Vec<Error>,
}

impl Found {
    /// The failures, and an error for each id that names nothing.
    pub fn errors(&self) -> Vec<Error> {
        let hint = format!(
            "'{} ls -a' lists your active and recent jobs",
            crate::program::name()
        );
        let mut errors: Vec<_> = self
            .missing
            .iter()
            .map(|(id, why)| Error::refused(format!("{id}: {why}")))
            .collect();
        errors
            .last_mut()
            .into_iter()
            .for_each(|last| last.hint = Some(hint.clone()));
        self.failures.iter().cloned().chain(errors).collect()
    }
}

/// All records of some jobs on one scheduler, to match ids against.
pub(super) struct Records<'a> {
    pub cluster: &'a Cluster,
    pub jobs: Vec<Job>,
    pub failures: Vec<Error>,
    /// Whether any part of the scheduler answered.
    answered: bool,
    index: Index,
}

impl<'a> Records<'a> {
    fn takes_for_a_step(&self, id: &IdSpec) -> bool {
        self.cluster
            .interpret(id)
            .is_some_and(|id| id.dot.is_some())
    }

    /// The position of each record that the id reaches, with its share of it.
    pub fn shares(&self, id: &IdSpec) -> Vec<(usize, Part)> {
        let Some(id) = self.cluster.interpret(id) else {
            return Vec::new();
        };
        let candidates = self.index.candidates(&id);
        candidates
            .into_iter()
            .filter_map(|index| Some((index, id.share_of(&self.jobs[index])?)))
            .collect()
    }

    pub fn numbered(&self, number: JobNumber) -> impl Iterator<Item = (usize, &Job)> {
        self.index
            .numbered(number)
            .iter()
            .map(|index| (*index, &self.jobs[*index]))
    }
}

/// Why an id reaches no record.
pub(super) fn why_missing(all: &[Records], id: &IdSpec) -> String {
    let asked = all.iter().filter(|records| id.is_for(records.cluster.id));
    let Some((records, job)) = asked
        .flat_map(|r| r.numbered(id.number).map(move |(_, job)| (r, job)))
        .next()
    else {
        return "no such job".into();
    };
    match (
        records.cluster.interpret(id).map(|id| id.part),
        &job.id.part,
    ) {
        (None, _) => format!("{} has no such steps", records.cluster.kind.title),
        (Some(Part::Tasks(_)), Part::Tasks(_)) if job.id.number == id.number => {
            "no such task, or one that left no record".into()
        }
        (Some(Part::Tasks(_)), _) => format!("job {} is not an array", id.number),
        _ => format!("job {} has no such part", id.number),
    }
}

impl Clusters {
    /// The selected jobs, with these fields. With `Fields::USAGE`, jobs that never started are left out unless ids
    /// name them.
    pub fn select(&self, selection: &Selection, mut fields: Fields) -> Result<Found> {
        self.refresh();
        let mut selection = selection.clone();
        self.check_codes(&mut selection)?;
        fields |= selection.fields();
        let query = Query {
            users: selection.users.clone(),
            history: selection.history,
            fields,
            ..Query::default()
        };
        let mut all = self.records(&selection.ids, query)?;
        self.check_spelling(&selection, &all)?;

        let mut found = Found::default();
        let mut shares: Vec<HashMap<usize, Vec<Part>>> = vec![HashMap::new(); all.len()];
        let complete = all.iter().all(|records| records.failures.is_empty());
        for id in &selection.ids {
            let mut reached = false;
            for (records, shares) in all.iter().zip(&mut shares) {
                // A step must not pass for its job, which `ls --ids | kill -` would then cancel whole.
                for (index, part) in records
                    .shares(id)
                    .into_iter()
                    .filter(|_| !records.takes_for_a_step(id))
                {
                    shares.entry(index).or_default().push(part);
                    reached = true;
                }
            }
            if !reached && complete {
                let is_step = all
                    .iter()
                    .any(|records| records.takes_for_a_step(id) && !records.shares(id).is_empty());
                let step = || {
                    format!(
                        "that is a step, and job {} is shown with all of its steps",
                        id.number
                    )
                };
                found.missing.push((
                    id.clone(),
                    if is_step {
                        step()
                    } else {
                        why_missing(&all, id)
                    },
                ));
            }
        }
        for (records, shares) in all.iter_mut().zip(shares) {
            let mut jobs = std::mem::take(&mut records.jobs);
            keep_selected(&mut jobs, &selection, &shares);
            found.failures.append(&mut records.failures);
            if found.jobs.is_empty() {
                found.jobs = jobs
            } else {
                found.jobs.append(&mut jobs)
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

    /// Asks each scheduler about the ids that can be its own, or about all jobs if there are no ids.
    pub(super) fn records(&self, ids: &[IdSpec], query: Query) -> Result<Vec<Records<'_>>> {
        self.require_one()?;
        ids.iter()
            .filter_map(|id| id.prefix.as_deref())
            .try_for_each(|name| self.check_prefix(name))?;
        if let Some(id) = ids
            .iter()
            .find(|id| !self.iter().any(|cluster| cluster.may_have(id)))
        {
            return Err(not_a_job_id(&id.to_string()));
        }
        let answers = self.ask(|cluster| {
            let own = ids.iter().filter(|id| cluster.may_have(id));
            let numbers = crate::backend::common::sorted(own.map(|id| id.number));
            if numbers.is_empty() && !ids.is_empty() {
                return Ok(None);
            }
            cluster
                .list(&Query {
                    numbers,
                    ..query.clone()
                })
                .map(Some)
        })?;
        let mut all = Vec::new();
        for (cluster, answer) in answers {
            let Some(answer) = answer.transpose() else {
                continue;
            };
            let answered = answer.is_ok();
            let Partial {
                items: mut jobs,
                failures,
            } = answer.unwrap_or_else(Partial::failed);
            let prefix = self.prefix(cluster.id);
            for job in &mut jobs {
                job.id.prefix = prefix;
            }
            let index = if ids.is_empty() {
                Index::default()
            } else {
                Index::of(&jobs)
            };
            all.push(Records {
                cluster,
                jobs,
                failures,
                answered,
                index,
            });
        }
        if all.iter().all(|records| !records.answered) {
            ids.iter()
                .filter_map(|id| id.prefix.as_deref())
                .try_for_each(|name| self.check_prefix(name))?;
            return Err(joined(
                all.into_iter()
                    .flat_map(|records| records.failures)
                    .collect(),
            ));
        }
        ids.iter().try_for_each(|id| check_cluster(&all, id))?;
        Ok(all)
    }

    fn check_prefix(&self, name: &str) -> Result<()> {
        match self.labelled(name) {
            Some(_) => Ok(()),
            None if kind_names().any(|kind| kind == name) => Err(Error::usage(format!(
                "an id names {name}, which is not in use here"
            ))
            .hint("check --scheduler and JOBS_SCHEDULER")),
            None => Err(Error::unknown("scheduler", name, kind_names())),
        }
    }

    /// Refuses native codes that no scheduler has, and looks at history if one of them is a way to end.
    fn check_codes(&self, selection: &mut Selection) -> Result<()> {
        self.require_one()?;
        for code in &selection.native_states {
            let state_of = |code: &str| {
                self.iter()
                    .find_map(|cluster| (cluster.kind.state_of)(code))
            };
            match state_of(code) {
                Some(state) if state.is_waiting() || state.is_placed() => {}
                Some(_) => drop(
                    selection
                        .history
                        .get_or_insert(self.machine.clock().last_day()),
                ),
                None => {
                    let recased = [code.to_uppercase(), code.to_lowercase()];
                    let recased = recased
                        .iter()
                        .map(String::as_str)
                        .filter(|code| state_of(code).is_some());
                    return Err(Error::unknown(
                        "state",
                        code,
                        State::ALL.iter().map(|state| state.name()).chain(recased),
                    ));
                }
            }
        }
        Ok(())
    }

    /// A misspelt filter must not look like an empty queue. A name that some job carries needs no further check.
    fn check_spelling(&self, selection: &Selection, all: &[Records]) -> Result<()> {
        let jobs = || all.iter().flat_map(|records| &records.jobs);
        for user in selection
            .users
            .iter()
            .filter(|user| jobs().all(|job| job.user != *user))
        {
            if self.machine.user().ok() != Some(user)
                && self.machine.login_name(user).as_ref() != Some(user)
            {
                let users = self.machine.all_users();
                let near = crate::error::nearest(
                    user,
                    &users.iter().map(String::as_str).collect::<Vec<_>>(),
                );
                return Err(Error::unknown("user", user, near));
            }
        }
        if all.iter().any(|records| !records.failures.is_empty()) {
            return Ok(());
        }
        let check = |what,
                     unseen: Vec<&String>,
                     list: fn(&Cluster) -> Result<Vec<String>>,
                     same: fn(&str, &str) -> bool| {
            if unseen.is_empty() {
                return Ok(());
            }
            let Some(known) = if_offered(self.gather(list))? else {
                return Ok(());
            };
            let is_known = |name: &str| known.items.iter().any(|known| same(known, name));
            match unseen
                .into_iter()
                .find(|name| !is_known(name) && known.failures.is_empty())
            {
                Some(name) => Err(Error::unknown(
                    what,
                    name,
                    known.items.iter().map(String::as_str),
                )),
                None => Ok(()),
            }
        };
        let in_use =
            |queue: &String| jobs().any(|job| job.queue.split(',').any(|name| name == queue));
        check(
            "queue",
            selection
                .queues
                .iter()
                .filter(|queue| !in_use(queue))
                .collect(),
            Cluster::queue_names,
            str::eq,
        )?;
        let unseen = selection
            .nodes
            .iter()
            .filter(|node| jobs().all(|job| job.nodes != *node));
        check(
            "node",
            unseen.collect(),
            Cluster::node_names,
            hostlist::same,
        )
    }
}

fn check_cluster(all: &[Records], id: &IdSpec) -> Result<()> {
    let Some(cluster) = &id.cluster_name else {
        return Ok(());
    };
    let mut named = all.iter().flat_map(|records| records.numbered(id.number));
    match named.any(|(_, job)| job.cluster_name.eq_ignore_ascii_case(cluster)) {
        true => Ok(()),
        false => Err(Error::usage(format!(
            "{id};{cluster} is not a job of the cluster in use here"
        ))
        .hint(format!("run this where {cluster} is the default cluster"))),
    }
}

/// Narrows `jobs` to the selection, and marks the arrays that lost tasks by it.
fn keep_selected(jobs: &mut Vec<Job>, selection: &Selection, shares: &HashMap<usize, Vec<Part>>) {
    let mut cut = HashSet::new();
    let mut positions = 0..;
    // The scheduler lists a task alone when it is asked for by its own number, so only a bare id covers an array.
    let is_bare = |id: &&IdSpec| id.part == Part::Whole && id.dot.is_none();
    let bare: HashSet<JobNumber> = selection
        .ids
        .iter()
        .filter(is_bare)
        .map(|id| id.number)
        .collect();
    jobs.retain_mut(|job| {
        let in_time = selection.is_in_time(job);
        let shares = positions.next().and_then(|position| shares.get(&position));
        if let (Part::Tasks(tasks), Some(shares)) = (&mut job.id.part, shares) {
            *tasks = TaskSet::union(shares.iter().filter_map(Part::tasks));
        }
        let keep =
            in_time && (selection.ids.is_empty() || shares.is_some()) && selection.admits(job);
        let by_task = !selection.ids.is_empty() && !bare.contains(&job.id.number);
        if job.id.tasks().is_some() && (in_time || !job.ended) && (!keep || by_task) {
            cut.insert(job.id.number);
        }
        keep
    });
    jobs.iter_mut()
        .for_each(|job| job.excerpt = cut.contains(&job.id.number));
}
