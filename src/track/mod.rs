//! Following jobs to their end, for `wait`, `submit --wait` and `submit --retry`.

mod poll;
mod progress;
mod track;

use std::{
    thread,
    time::{Duration, Instant},
};

use self::{
    poll::Tracks,
    progress::Progress,
    track::{Status, Track, is_stuck},
};
use crate::{
    clusters::Clusters,
    error::{Error, ErrorKind, Exit, Result},
    explain::words,
    model::{IdSpec, Job, State, job, rollup},
    program, ui,
};

const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// While something is about to be settled.
const SHORT_PAUSE: Duration = Duration::from_secs(2);
/// How long a silent scheduler is waited for while no job is known to be active.
const PATIENCE: Duration = Duration::from_secs(60);
/// A closer look costs the scheduler more, so after the first each comes four times as late.
const FIRST_CLOSE_LOOK: Duration = Duration::from_secs(3);
const MOST_LISTED: usize = 10;

/// The last that was heard.
pub struct Waited {
    /// Sorted, with a record for the tasks that left none.
    pub jobs: Vec<Job>,
    /// Whether the size of each array is known.
    pub has_every_task: bool,
    pub failures: Vec<Error>,
    missing: Vec<Error>,
    ran_out: bool,
}

pub fn for_ids(clusters: &Clusters, ids: Vec<IdSpec>, deadline: Option<Instant>) -> Result<Waited> {
    follow(clusters, ids, deadline, |track| track.is_final || track.is_hopeless)
}

/// Waits only for the records of jobs that have ended. Any other job is an error.
pub fn for_records(clusters: &Clusters, ids: Vec<IdSpec>) -> Result<Waited> {
    let waited = follow(clusters, ids, None, |track| track.is_final || track.active().next().is_some())?;
    if let Some(job) = waited.jobs.iter().find(|job| !job.ended) {
        let (name, whole) = (program::name(), job.id.with_part(Default::default()));
        return Err(Error::refused(format!("job {whole} has not ended: {} is {}", job.id, job.state))
            .hint(format!("'{name} wait {whole}' waits for it and '{name} kill {whole}' ends it")));
    }
    waited.failures.iter().chain(&waited.missing).next().cloned().map_or(Ok(waited), Err)
}

fn follow(
    clusters: &Clusters,
    ids: Vec<IdSpec>,
    deadline: Option<Instant>,
    is_done: fn(&Track) -> bool,
) -> Result<Waited> {
    let (start, mut tracks) = (Instant::now(), Tracks::new(ids));
    let mut progress = Progress::new(clusters);
    let (mut failures, mut heard_at, mut close_look) = (Vec::new(), start, FIRST_CLOSE_LOOK);
    let mut ran_out = false;
    while !tracks.wanted().all(is_done) {
        // What was found by a close look is seen only by another.
        let is_due = start.elapsed() >= close_look;
        let closely = is_due || tracks.all.iter().flat_map(Track::active).any(is_stuck);
        close_look = if is_due { start.elapsed() * 4 } else { close_look };
        failures = tracks.poll(clusters, closely)?;
        if tracks.wanted().all(is_done) {
            failures.clear();
            break;
        }
        progress.show(clusters, &tracks, &failures);
        heard_at = if failures.is_empty() { Instant::now() } else { heard_at };
        let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        // A recording never changes.
        ran_out = left == Some(Duration::ZERO) || clusters.host.is_demo();
        if ran_out || (heard_at.elapsed() > PATIENCE && tracks.wanted().flat_map(Track::active).next().is_none()) {
            break;
        }
        let is_settling = tracks.wanted().any(|track| !is_done(track) && track.status != Status::Open);
        let pause = pause(start.elapsed()).min(if is_settling { SHORT_PAUSE } else { LONGEST_PAUSE });
        thread::sleep(left.map_or(pause, |left| left.min(pause)));
    }
    let hint = format!("'{} ls -a' lists your active and recent jobs", program::name());
    let missing = |track: &Track| {
        Some(Error::refused(format!("{:.200}: {}", track.id.to_string(), track.missing.as_ref()?)).hint(&hint))
    };
    Ok(Waited {
        jobs: records(&tracks),
        has_every_task: tracks.wanted().all(|track| track.has_every_task),
        missing: tracks.wanted().filter_map(missing).collect(),
        failures: failures.into_iter().filter(|error| error.kind == ErrorKind::Unavailable).collect(),
        ran_out,
    })
}

/// An end is noticed within a fifth of the time waited so far.
fn pause(waited: Duration) -> Duration {
    (waited / 5).clamp(SHORTEST_PAUSE, LONGEST_PAUSE)
}

/// Each job and task once, though ids may overlap.
fn records(tracks: &Tracks) -> Vec<Job> {
    let mut families = std::collections::BTreeMap::<_, Vec<Job>>::new();
    for track in tracks.wanted().filter(|track| !track.records.is_empty()) {
        job::fill_in(families.entry(track.records[0].family()).or_default(), track.records.clone());
    }
    let mut jobs: Vec<Job> = families.into_values().flatten().collect();
    job::sort(&mut jobs);
    jobs
}

impl Waited {
    /// Says on stderr what went wrong, and gives the exit code.
    pub fn report(&self, clusters: &Clusters) -> Exit {
        let (name, viewer) = (program::name(), clusters.host.viewer());
        let is_bad = |job: &&Job| if job.ended { job.state != State::Completed } else { is_stuck(job) };
        let bad: Vec<Job> = self.jobs.iter().filter(is_bad).cloned().collect();
        let groups: Vec<&[Job]> = rollup::groups(&bad).collect();
        for records in groups.iter().take(MOST_LISTED) {
            let (id, row) = (rollup::exact_id(*records), rollup::summary(records));
            let what = if row.ended { "did not complete" } else { "cannot start" };
            let why = Some(words::brief(&row, &viewer)).filter(|why| !why.is_empty());
            let error =
                Error::refused(format!("{:.200} {what} ({})", id.to_string(), why.unwrap_or(row.state.to_string())));
            ui::error(&error.hint(format!("'{name} why {}' says more", id.with_part(Default::default()))));
        }
        if groups.len() > MOST_LISTED {
            ui::note(&format!("the same goes for {} more", groups.len() - MOST_LISTED));
        }
        if self.ran_out {
            ui::note("the time to wait has run out; the jobs are left as they are");
        }
        let own = match (self.ran_out, bad.is_empty()) {
            (true, _) => Exit::OutOfTime,
            (_, false) => Exit::EndedBadly,
            _ => Exit::Done,
        };
        ui::errors(self.failures.iter().chain(&self.missing)).max(own)
    }
}

#[test]
fn polls_back_off_from_one_second_to_thirty() {
    let pauses = [0, 5, 60, 150, 86_400].map(|waited| pause(Duration::from_secs(waited)).as_secs());
    assert_eq!(pauses, [1, 1, 12, 30, 30]);
}
