//! One look at all the jobs that are waited for.

use std::{
    collections::{HashMap, HashSet, hash_map::Entry},
    time::Duration,
};

use super::track::{Status, Track, is_stuck};
use crate::{
    backend::Lag,
    clusters::{Clusters, Found},
    error::{Error, ErrorKind, Result},
    model::{IdSpec, Job, JobId, Part, Reason, Selection, State, TaskSet, job, rollup},
};

/// Added to a scheduler's own delay. It is also how long a job must look stuck, since reasons lag behind changes.
const MARGIN: Duration = Duration::from_secs(2);

pub struct Tracks {
    pub all: Vec<Track>,
    /// Each scheduler's, once it has been needed.
    lags: HashMap<&'static str, Lag>,
}

impl Tracks {
    pub fn new(ids: Vec<IdSpec>) -> Tracks {
        let mut all = Vec::new();
        let mut arrays: HashMap<IdSpec, Vec<TaskSet>> = HashMap::new();
        for id in ids {
            match id.part {
                Part::Tasks(tasks) if id.dot.is_none() => {
                    arrays.entry(IdSpec { part: Part::Whole, ..id }).or_default().push(tasks);
                }
                _ => all.push(Track::new(id, true)),
            }
        }
        all.extend(arrays.into_iter().map(|(array, pieces)| Track::of_pieces(array, pieces)));
        all.sort_by_key(|track| track.id.number);
        Tracks { all, lags: HashMap::new() }
    }

    pub fn wanted(&self) -> impl Iterator<Item = &Track> {
        self.all.iter().filter(|track| track.is_wanted)
    }

    /// Returns what failed. With `closely`, it also looks for reasons that a plain listing does not give.
    pub fn poll(&mut self, clusters: &Clusters, closely: bool) -> Result<Vec<Error>> {
        let ids = self.all.iter().filter(|track| !track.is_final).map(|track| track.id.clone()).collect();
        let found = match clusters.select(&Selection::of_ids(ids), false) {
            Err(error) if error.kind == ErrorKind::Unavailable => {
                clusters.require_scheduler()?;
                Found { failures: vec![error], ..Found::default() }
            }
            found => found?,
        };
        let Found { mut jobs, missing, failures } = found;
        if closely && failures.is_empty() {
            load_reasons(clusters, &mut jobs);
        }
        self.update(clusters, &jobs, missing.into_iter().collect(), failures.is_empty())?;
        self.split_off_unseen();
        self.size_arrays(clusters);
        self.seek_lost_tasks(clusters);
        self.split_off_unseen();
        self.follow_dependencies();
        self.judge(clusters, failures.is_empty());
        Ok(failures)
    }

    fn update(
        &mut self,
        clusters: &Clusters,
        jobs: &[Job],
        mut missing: HashMap<IdSpec, String>,
        complete: bool,
    ) -> Result<()> {
        let mut by_number: HashMap<u32, Vec<&Job>> = HashMap::new();
        for job in jobs {
            let numbers = [job.id.number].into_iter().chain(Some(job.handle).filter(|own| *own != job.id.number));
            numbers.for_each(|number| by_number.entry(number).or_default().push(job));
        }
        for track in self.all.iter_mut().filter(|track| !track.is_final) {
            let id = &track.id;
            let has_steps = |job: &Job| clusters.scheduler(job.scheduler).is_some_and(|own| own.has_steps());
            let share = |job: &&Job| {
                let id = Some(id).filter(|id| id.scheduler.as_ref().is_none_or(|name| name == job.scheduler))?;
                let part = if has_steps(job) { id.share_of(job) } else { id.without_steps()?.share_of(job) };
                Some(job.narrowed(part?))
            };
            let fresh: Vec<Job> = by_number.get(&id.number).into_iter().flatten().filter_map(share).collect();
            if let Some(first) = fresh.first() {
                if let Some(other) = fresh.iter().find(|job| job.scheduler != first.scheduler) {
                    return Err(Error::usage(format!("more than one scheduler has a job {id}"))
                        .hint(format!("write {}:{id} or {}:{id}", first.scheduler, other.scheduler)));
                } else if id.dot.is_some() && has_steps(first) {
                    return Err(Error::usage(format!("{id} is a step")).hint(format!("wait for its job, {}", first.id)));
                }
            }
            track.missing = missing.remove(id).filter(|_| track.records.is_empty());
            if let Some(first) = fresh.first() {
                // From now on the other scheduler need not be asked, and a new job there cannot be taken for this one.
                track.id.scheduler = first.id.prefix.map(String::from);
                track.id.cluster = None;
            }
            track.update(fresh, complete);
        }
        Ok(())
    }

    fn split_off_unseen(&mut self) {
        let unseen: Vec<Track> = self.all.iter_mut().filter_map(Track::split_off_unseen).collect();
        self.all.extend(unseen);
    }

    fn size_arrays(&mut self, clusters: &Clusters) {
        let due = self.all.iter_mut().enumerate().filter(|(_, track)| track.is_wanted);
        let mut due: Vec<(usize, Job)> =
            due.filter_map(|(index, track)| Some((index, track.record_to_size()?.clone()))).collect();
        due.sort_by_key(|(_, job)| job.family());
        let (indices, mut jobs): (Vec<usize>, Vec<Job>) = due.into_iter().unzip();
        // Without an answer the size stays unknown, which is allowed for.
        clusters.inspect(&mut jobs, |scheduler, jobs| scheduler.describe(jobs));
        indices.into_iter().zip(jobs).for_each(|(index, job)| self.all[index].size(job.details().array.as_ref()));
    }

    /// A task that was cancelled while it waited may show only in the size that its array was submitted with.
    fn seek_lost_tasks(&mut self, clusters: &Clusters) {
        let mut lost: Vec<&mut Track> = self.all.iter_mut().filter(|track| track.is_lost()).collect();
        if lost.is_empty() {
            return;
        }
        let ids = lost.iter().map(|track| IdSpec { part: Part::Whole, ..track.id.clone() }).collect();
        let found = clusters.select(&Selection::of_ids(ids), false);
        let Some(found) = found.ok().filter(|found| found.failures.is_empty()) else { return };
        let array = |records: &[Job]| {
            let best = records.iter().filter(|job| job.id.tasks().is_some()).max_by_key(|job| job.started_at.is_some());
            Some((best?.clone(), TaskSet::union(records.iter().filter_map(|job| job.id.tasks()))))
        };
        let (mut jobs, seen): (Vec<Job>, Vec<TaskSet>) = rollup::groups(&found.jobs).filter_map(array).unzip();
        clusters.inspect(&mut jobs, |scheduler, jobs| scheduler.describe(jobs));
        let arrays: Vec<_> = jobs.into_iter().zip(seen).collect();
        lost.iter_mut().for_each(|track| track.find_in(&arrays));
    }

    /// A job that waits for one that is stuck is stuck too, which no scheduler says.
    fn follow_dependencies(&mut self) {
        let mut known: HashSet<IdSpec> = self.all.iter().map(|track| track.id.clone()).collect();
        let named = self.all.iter().flat_map(Track::predecessors).map(|id| IdSpec::from(&id));
        let new: Vec<IdSpec> = named.filter(|id| known.insert(id.clone())).collect();
        self.all.extend(new.into_iter().map(|id| Track::new(id, false)));
        loop {
            let mut stuck: HashMap<(&str, u32), Vec<(JobId, State)>> = HashMap::new();
            for job in self.all.iter().flat_map(Track::active).filter(|job| is_stuck(job)) {
                stuck.entry(job.family()).or_default().push((job.id.clone(), job.state));
            }
            let never_ends = |scheduler: &str, id: &JobId| {
                let overlaps =
                    |own: &JobId| own.tasks().zip(id.tasks()).is_none_or(|(a, b)| !a.intersection(b).is_empty());
                stuck.get(&(scheduler, id.number))?.iter().find(|(own, _)| overlaps(own)).map(|(_, state)| *state)
            };
            if self.all.iter_mut().map(|track| track.give_up_on(never_ends)).filter(|changed| *changed).count() == 0 {
                break;
            }
        }
    }

    fn judge(&mut self, clusters: &Clusters, complete: bool) {
        for track in self.all.iter_mut().filter(|track| !track.is_final) {
            let lasted = track.judge(complete);
            let name = track.records.first().map(|job| job.scheduler).or(track.id.scheduler.as_deref());
            let mut lag = |of: fn(Lag) -> Duration| {
                let own = clusters.schedulers().filter(|scheduler| name.is_none_or(|name| name == scheduler.name()));
                let lags = own.map(|scheduler| match self.lags.entry(scheduler.name()) {
                    Entry::Occupied(known) => Some(of(*known.get())),
                    Entry::Vacant(new) => Some(of(*new.insert(scheduler.lag().ok()?))),
                });
                lags.collect::<Option<Vec<_>>>()?.into_iter().max()
            };
            // What is stuck stays under watch, since someone may mend it while other jobs are waited for.
            track.is_final = match (&track.status, track.ended_unsized_at()) {
                (Status::Ended, None) => true,
                (Status::Ended, Some(end)) => {
                    let age = lasted.max(Duration::from_secs((clusters.host.now() - end).max(0) as u64));
                    lag(|lag| lag.tasks).is_none_or(|lag| age >= lag)
                }
                (Status::Unrecorded, _) if track.is_lost() => {
                    lag(|lag| lag.ending.max(lag.tasks)).is_some_and(|lag| lasted >= lag + MARGIN)
                }
                (Status::Unrecorded, _) => lag(|lag| lag.ending).is_some_and(|lag| lasted >= lag + MARGIN),
                _ => false,
            };
            track.is_hopeless = track.status == Status::Stuck && lasted >= MARGIN;
        }
    }
}

/// Sharpens the findings of the jobs whose listing does not say why they wait, or gives no proof of it.
fn load_reasons(clusters: &Clusters, jobs: &mut Vec<Job>) {
    let lacks_proof =
        |job: &mut Job| matches!(job.reason, Reason::NotLookedUp | Reason::Unproven(..) | Reason::Limit(_));
    let mut unexplained: Vec<Job> = jobs.extract_if(.., lacks_proof).collect();
    clusters
        .inspect(&mut unexplained, |scheduler, jobs| scheduler.describe(jobs).and_then(|()| scheduler.explain(jobs)));
    jobs.append(&mut unexplained);
    job::sort(jobs);
}
