//! Polls the scheduler for some ids until the outcome of each is final.

use std::{
    collections::{BTreeMap, HashMap},
    time::Duration,
};

use super::{
    array_size, dependencies,
    followed::{Followed, Status},
};
use crate::{
    backend::Lag,
    clusters::{Cluster, Clusters, Found, Index},
    error::{Error, ErrorKind, Result},
    model::{ClusterId, Fields, IdSpec, Job, JobKey, Part, Reason, Selection, TaskSet, job},
};

/// This is added to the accounting lag. A job must also be stuck for this long, because a scheduler
/// updates its reasons late.
pub(super) const MARGIN: Duration = Duration::from_secs(2);

const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

/// Returns the pause before the next poll: a fifth of the time waited so far, within limits.
pub fn pause(waited: Duration) -> Duration {
    (waited / 5).clamp(SHORTEST_PAUSE, LONGEST_PAUSE)
}

pub struct Tracker {
    pub(super) all: Vec<Followed>,
    /// Whether a job counts as stuck when a job that it waits for is stuck.
    pub follows_dependencies: bool,
    /// The accounting lag of each cluster, loaded when it is first needed.
    lags: HashMap<ClusterId, Lag>,
}

impl Tracker {
    pub fn new(ids: Vec<IdSpec>) -> Tracker {
        let mut all = Vec::new();
        let mut arrays: HashMap<IdSpec, Vec<TaskSet>> = HashMap::new();
        for id in ids {
            match id.part {
                Part::Tasks(tasks) if id.dot.is_none() => {
                    let array = IdSpec {
                        part: Part::Whole,
                        ..id
                    };
                    arrays.entry(array).or_default().push(tasks);
                }
                _ => all.push(Followed::new(id, true)),
            }
        }
        for (array, task_sets) in arrays {
            all.push(Followed::of_task_sets(array, task_sets));
        }
        all.sort_by_key(|followed| followed.id.number);
        Tracker {
            all,
            follows_dependencies: false,
            lags: HashMap::new(),
        }
    }

    pub(super) fn wanted(&self) -> impl Iterator<Item = &Followed> {
        self.all.iter().filter(|followed| followed.is_wanted)
    }

    /// Whether any wanted job is active.
    pub(super) fn has_active_jobs(&self) -> bool {
        self.wanted().flat_map(Followed::active).next().is_some()
    }

    /// Returns the records of the wanted jobs, sorted. Each job and task appears once, even if ids
    /// overlap.
    pub fn jobs(&self) -> Vec<Job> {
        let mut by_key: BTreeMap<JobKey, Vec<Job>> = BTreeMap::new();
        for followed in self.wanted() {
            if let Some(first) = followed.timeline.jobs.first() {
                job::fill_in(
                    by_key.entry(first.key()).or_default(),
                    followed.timeline.jobs.clone(),
                );
            }
        }
        let mut jobs: Vec<Job> = by_key.into_values().flatten().collect();
        for job in &mut jobs {
            if job.reason == Reason::AwaitingRecord {
                *job = Job {
                    started_at: job.started_at,
                    ..job.without_record(job.id.part.clone())
                };
            }
        }
        job::sort(&mut jobs);
        jobs
    }

    /// Polls once and returns the failures. `with_reasons` also loads the pending reasons that a
    /// plain listing lacks.
    pub fn poll(&mut self, clusters: &Clusters, with_reasons: bool) -> Result<Vec<Error>> {
        let ids = self
            .all
            .iter()
            .filter(|followed| !followed.is_final)
            .map(|followed| followed.id.clone())
            .collect();
        let found = match clusters.select(&Selection::of_ids(ids), Fields::PLAIN) {
            Err(error) if error.kind == ErrorKind::Unavailable => {
                clusters.require_one()?;
                Found::failed(error)
            }
            found => found?,
        };
        let Found {
            mut jobs,
            missing,
            failures,
        } = found;
        if with_reasons && failures.is_empty() {
            load_reasons(clusters, &mut jobs);
        }
        self.update(
            clusters,
            &jobs,
            missing.into_iter().collect(),
            failures.is_empty(),
        )?;
        self.split_off_unseen();
        array_size::load_sizes(clusters, &mut self.all);
        array_size::find_lost_tasks(clusters, &mut self.all);
        self.split_off_unseen();
        if self.follows_dependencies {
            dependencies::follow(&mut self.all);
        }
        self.update_statuses(clusters, failures.is_empty());
        Ok(failures)
    }

    fn update(
        &mut self,
        clusters: &Clusters,
        jobs: &[Job],
        mut missing: HashMap<IdSpec, String>,
        complete: bool,
    ) -> Result<()> {
        let index = Index::of(jobs);
        for followed in self.all.iter_mut().filter(|followed| !followed.is_final) {
            let id = &followed.id;
            let mut fresh: Vec<Job> = Vec::new();
            for position in index.numbered(id.number) {
                let job = &jobs[*position];
                let Some(local_id) = clusters
                    .labelled(job.cluster.label)
                    .and_then(|cluster| cluster.interpret(id))
                else {
                    continue;
                };
                let Some(part) = local_id.part_of(job) else {
                    continue;
                };
                if local_id.dot.is_some() {
                    return Err(Error::usage(format!("{id} is a step"))
                        .hint(format!("wait for its job, {}", job.id)));
                }
                fresh.push(job.narrowed(part));
            }
            clusters.refuse_ambiguous(id, fresh.iter().map(|job| job.cluster))?;
            // After ids have wrapped, a task of an old array can have the same number as this job.
            // It shows if only accounting answers.
            if followed.timeline.was_complete
                && let Some(known) = followed.timeline.jobs.first()
            {
                fresh.retain(|job| job.key() == known.key());
            } else if complete && let Some(first) = fresh.first() {
                followed
                    .timeline
                    .jobs
                    .retain(|job| job.key() == first.key());
            }
            followed.missing = missing
                .remove(id)
                .filter(|_| followed.timeline.jobs.is_empty());
            if let Some(first) = fresh.first() {
                // Fix the id to this cluster. Later polls then skip the other clusters, and cannot
                // confuse a new job there with this one.
                followed.id.prefix = first.id.prefix.map(String::from);
                followed.id.cluster_name = None;
            }
            followed
                .timeline
                .update(fresh, complete, clusters.machine.now());
        }
        Ok(())
    }

    fn split_off_unseen(&mut self) {
        let unseen: Vec<Followed> = self
            .all
            .iter_mut()
            .filter_map(Followed::split_off_unseen)
            .collect();
        self.all.extend(unseen);
    }

    fn update_statuses(&mut self, clusters: &Clusters, complete: bool) {
        for followed in self.all.iter_mut().filter(|followed| !followed.is_final) {
            let lasted = followed.update_status(complete, clusters.machine.instant());
            let known_cluster = followed.timeline.jobs.first().map(|job| job.cluster);
            let may_have_it = |cluster: &&Cluster| {
                known_cluster.map_or(followed.id.is_for(cluster.id), |known_cluster| {
                    known_cluster == cluster.id
                })
            };
            let mut longest_lag = |part: fn(Lag) -> Duration| {
                let lags = clusters.iter().filter(may_have_it).map(|cluster| {
                    *self
                        .lags
                        .entry(cluster.id)
                        .or_insert_with(|| cluster.backend.lag())
                });
                lags.map(part).max().unwrap_or_default()
            };
            let awaits_later_record = followed.may_have_run_again() && {
                let lag = longest_lag(|lag| lag.ending);
                !lag.is_zero() && lasted < lag + MARGIN
            };
            // A stuck job is never final, because someone may repair it while we wait for other
            // jobs.
            followed.is_final = match (&followed.status, followed.ended_unsized_at()) {
                (Status::Ended, _) if awaits_later_record => false,
                (Status::Ended, None) => true,
                (Status::Ended, Some(end)) => {
                    let age = lasted.max(Duration::from_secs(
                        (clusters.machine.now() - end).max(0) as u64,
                    ));
                    age >= longest_lag(|lag| lag.tasks)
                }
                (Status::Unrecorded, _) if followed.is_lost() => {
                    lasted >= longest_lag(|lag| lag.ending.max(lag.tasks)) + MARGIN
                }
                (Status::Unrecorded, _) => lasted >= longest_lag(|lag| lag.ending) + MARGIN,
                _ => false,
            };
            followed.is_hopeless = followed.status == Status::Stuck && lasted >= MARGIN;
        }
    }
}

/// Loads the exact reason for each pending job whose listed reason is missing or not proven.
fn load_reasons(clusters: &Clusters, jobs: &mut Vec<Job>) {
    let needs_reason = |job: &mut Job| {
        matches!(
            job.reason,
            Reason::NotLookedUp | Reason::Unproven(..) | Reason::Limit(_)
        ) || clusters
            .labelled(job.cluster.label)
            .is_some_and(|own| own.backend.may_be_stuck(job))
    };
    let mut unexplained: Vec<Job> = jobs.extract_if(.., needs_reason).collect();
    clusters.load(&mut unexplained, Fields::DETAILS | Fields::EXPLANATION);
    jobs.append(&mut unexplained);
    job::sort(jobs);
}
