//! Polling for some ids, until the outcome of each is final.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    time::Duration,
};

use super::followed::{Followed, Status};
use crate::{
    backend::Lag,
    clusters::{Cluster, Clusters, Found, Index},
    error::{Error, ErrorKind, Result},
    model::{
        ClusterId, Fields, IdSpec, Job, JobId, JobKey, Part, Reason, Selection, State, TaskSet,
        job, rollup,
    },
};

/// Added to a scheduler's own delay. It is also how long a job must look stuck, since reasons lag behind changes.
const MARGIN: Duration = Duration::from_secs(2);

const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

/// The pause before the next poll. An end is noticed within a fifth of the time waited so far.
pub fn pause(waited: Duration) -> Duration {
    (waited / 5).clamp(SHORTEST_PAUSE, LONGEST_PAUSE)
}

pub struct Tracker {
    pub(super) all: Vec<Followed>,
    /// Whether a job counts as stuck when a job that it waits for is stuck.
    pub follows_dependencies: bool,
    /// Each scheduler's, once it has been needed.
    lags: HashMap<ClusterId, Lag>,
}

impl Tracker {
    pub fn new(ids: Vec<IdSpec>) -> Tracker {
        let mut all = Vec::new();
        let mut arrays: HashMap<IdSpec, Vec<TaskSet>> = HashMap::new();
        for id in ids {
            match id.part {
                Part::Tasks(tasks) if id.dot.is_none() => {
                    arrays
                        .entry(IdSpec {
                            part: Part::Whole,
                            ..id
                        })
                        .or_default()
                        .push(tasks);
                }
                _ => all.push(Followed::new(id, true)),
            }
        }
        all.extend(
            arrays
                .into_iter()
                .map(|(array, pieces)| Followed::of_pieces(array, pieces)),
        );
        all.sort_by_key(|track| track.id.number);
        Tracker {
            all,
            follows_dependencies: false,
            lags: HashMap::new(),
        }
    }

    pub(super) fn wanted(&self) -> impl Iterator<Item = &Followed> {
        self.all.iter().filter(|track| track.is_wanted)
    }

    /// The records of the wanted jobs, sorted. Each job and task comes once, even if ids overlap.
    pub fn jobs(&self) -> Vec<Job> {
        let mut by_key: BTreeMap<JobKey, Vec<Job>> = BTreeMap::new();
        for track in self.wanted() {
            if let Some(first) = track.timeline.jobs.first() {
                job::fill_in(
                    by_key.entry(first.key()).or_default(),
                    track.timeline.jobs.clone(),
                );
            }
        }
        let mut jobs: Vec<Job> = by_key.into_values().flatten().collect();
        for job in jobs
            .iter_mut()
            .filter(|job| job.reason == Reason::AwaitingRecord)
        {
            *job = Job {
                started_at: job.started_at,
                ..job.without_record(job.id.part.clone())
            };
        }
        job::sort(&mut jobs);
        jobs
    }

    /// Returns what failed. With `closely`, it also looks for reasons that a plain listing does not give.
    pub fn poll(&mut self, clusters: &Clusters, closely: bool) -> Result<Vec<Error>> {
        let ids = self
            .all
            .iter()
            .filter(|track| !track.is_final)
            .map(|track| track.id.clone())
            .collect();
        let found = match clusters.select(&Selection::of_ids(ids), Fields::PLAIN) {
            Err(error) if error.kind == ErrorKind::Unavailable => {
                clusters.require_one()?;
                Found {
                    failures: vec![error],
                    ..Found::default()
                }
            }
            found => found?,
        };
        let Found {
            mut jobs,
            missing,
            failures,
        } = found;
        if closely && failures.is_empty() {
            load_reasons(clusters, &mut jobs);
        }
        self.update(
            clusters,
            &jobs,
            missing.into_iter().collect(),
            failures.is_empty(),
        )?;
        self.split_off_unseen();
        self.size_arrays(clusters);
        self.seek_lost_tasks(clusters);
        self.split_off_unseen();
        if self.follows_dependencies {
            self.follow_dependencies();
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
        for track in self.all.iter_mut().filter(|track| !track.is_final) {
            let id = &track.id;
            let mut fresh: Vec<Job> = Vec::new();
            for job in index
                .numbered(id.number)
                .iter()
                .map(|position| &jobs[*position])
            {
                let Some(own) = clusters
                    .labelled(job.cluster.label)
                    .and_then(|cluster| cluster.interpret(id))
                else {
                    continue;
                };
                let Some(share) = own.share_of(job) else {
                    continue;
                };
                if own.dot.is_some() {
                    return Err(Error::usage(format!("{id} is a step"))
                        .hint(format!("wait for its job, {}", job.id)));
                }
                fresh.push(job.narrowed(share));
            }
            clusters.refuse_ambiguous(id, fresh.iter().map(|job| job.cluster))?;
            track.missing = missing
                .remove(id)
                .filter(|_| track.timeline.jobs.is_empty());
            if let Some(first) = fresh.first() {
                // From now on the other scheduler need not be asked, and a new job there cannot be taken for this one.
                track.id.prefix = first.id.prefix.map(String::from);
                track.id.cluster_name = None;
            }
            track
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

    fn size_arrays(&mut self, clusters: &Clusters) {
        let due = self
            .all
            .iter()
            .enumerate()
            .filter(|(_, track)| track.is_wanted);
        let mut due: Vec<(usize, Job)> = due
            .filter_map(|(index, track)| Some((index, track.record_to_size()?.clone())))
            .collect();
        due.sort_by_key(|(_, job)| job.key());
        let (indices, mut jobs): (Vec<usize>, Vec<Job>) = due.into_iter().unzip();
        // Without an answer the size stays unknown, which is allowed for.
        clusters.load(&mut jobs, Fields::DETAILS);
        indices
            .into_iter()
            .zip(jobs)
            .for_each(|(index, job)| self.all[index].size(job.details().array.as_ref()));
    }

    /// A task that was cancelled while it waited may show only in the size that its array was submitted with.
    fn seek_lost_tasks(&mut self, clusters: &Clusters) {
        let mut lost: Vec<&mut Followed> = self
            .all
            .iter_mut()
            .filter(|track| track.is_lost())
            .collect();
        if lost.is_empty() {
            return;
        }
        let ids = lost
            .iter()
            .map(|track| IdSpec {
                part: Part::Whole,
                ..track.id.clone()
            })
            .collect();
        let found = clusters.select(&Selection::of_ids(ids), Fields::PLAIN);
        let Some(found) = found.ok().filter(|found| found.failures.is_empty()) else {
            return;
        };
        let array = |records: &[Job]| {
            let best = records
                .iter()
                .filter(|job| job.id.tasks().is_some())
                .max_by_key(|job| job.started_at.is_some());
            Some((
                best?.clone(),
                TaskSet::union(records.iter().filter_map(|job| job.id.tasks())),
            ))
        };
        let (mut jobs, seen): (Vec<Job>, Vec<TaskSet>) =
            rollup::groups(&found.jobs).filter_map(array).unzip();
        clusters.load(&mut jobs, Fields::DETAILS);
        let arrays: Vec<_> = jobs.into_iter().zip(seen).collect();
        lost.iter_mut().for_each(|track| track.find_in(&arrays));
    }

    /// A job that waits for one that is stuck is stuck too, which no scheduler says.
    fn follow_dependencies(&mut self) {
        let mut known: HashSet<IdSpec> = self.all.iter().map(|track| track.id.clone()).collect();
        let named = self
            .all
            .iter()
            .flat_map(Followed::predecessors)
            .map(|id| IdSpec::from(&id));
        let new: Vec<IdSpec> = named.filter(|id| known.insert(id.clone())).collect();
        self.all
            .extend(new.into_iter().map(|id| Followed::new(id, false)));
        loop {
            let mut stuck: HashMap<JobKey, Vec<(JobId, State)>> = HashMap::new();
            for job in self
                .all
                .iter()
                .flat_map(Followed::active)
                .filter(|job| job.is_stuck())
            {
                stuck
                    .entry(job.key())
                    .or_default()
                    .push((job.id.clone(), job.state));
            }
            let never_ends = |cluster, id: &JobId| {
                let parts = stuck.get(&JobKey {
                    cluster,
                    number: id.number,
                })?;
                parts
                    .iter()
                    .find(|(own, _)| own.shares_tasks_with(id))
                    .map(|(_, state)| *state)
            };
            if self
                .all
                .iter_mut()
                .map(|track| track.give_up_on(never_ends))
                .filter(|changed| *changed)
                .count()
                == 0
            {
                break;
            }
        }
    }

    fn update_statuses(&mut self, clusters: &Clusters, complete: bool) {
        for track in self.all.iter_mut().filter(|track| !track.is_final) {
            let lasted = track.update_status(complete, clusters.machine.instant());
            let home = track.timeline.jobs.first().map(|job| job.cluster);
            let may_have_it = |cluster: &&Cluster| {
                home.map_or(track.id.is_for(cluster.id), |home| home == cluster.id)
            };
            let mut longest_lag = |part: fn(Lag) -> Duration| {
                let homes = clusters.iter().filter(may_have_it);
                let lags = homes.map(|cluster| {
                    *self
                        .lags
                        .entry(cluster.id)
                        .or_insert_with(|| cluster.backend.lag())
                });
                lags.map(part).max().unwrap_or_default()
            };
            // What is stuck stays under watch, since someone may mend it while other jobs are waited for.
            track.is_final = match (&track.status, track.ended_unsized_at()) {
                (Status::Ended, None) => true,
                (Status::Ended, Some(end)) => {
                    let age = lasted.max(Duration::from_secs(
                        (clusters.machine.now() - end).max(0) as u64,
                    ));
                    age >= longest_lag(|lag| lag.tasks)
                }
                (Status::Unrecorded, _) if track.is_lost() => {
                    lasted >= longest_lag(|lag| lag.ending.max(lag.tasks)) + MARGIN
                }
                (Status::Unrecorded, _) => lasted >= longest_lag(|lag| lag.ending) + MARGIN,
                _ => false,
            };
            track.is_hopeless = track.status == Status::Stuck && lasted >= MARGIN;
        }
    }
}

/// Sharpens the findings of the jobs whose listing does not say why they wait, or gives no proof of it.
fn load_reasons(clusters: &Clusters, jobs: &mut Vec<Job>) {
    let lacks_proof = |job: &mut Job| {
        matches!(
            job.reason,
            Reason::NotLookedUp | Reason::Unproven(..) | Reason::Limit(_)
        )
    };
    let mut unexplained: Vec<Job> = jobs.extract_if(.., lacks_proof).collect();
    clusters.load(&mut unexplained, Fields::DETAILS | Fields::EXPLANATION);
    jobs.append(&mut unexplained);
    job::sort(jobs);
}
