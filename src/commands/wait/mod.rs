//! `jobs wait`

mod poll;
mod track;

use std::{
    thread,
    time::{Duration, Instant},
};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use self::{
    poll::Tracks,
    track::{Status, Track, is_stuck},
};
use super::{Context, args::Selecting};
use crate::{
    diagnosis,
    error::{Error, Exit, Kind, Result},
    model::{IdSpec, Job, State, job, rollup, units},
    output::{self, Format},
    program, report,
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

/// Wait until jobs have ended: all your active ones by default
///
/// It exits 0 only if all completed, and 4 if one ended in any other way, left no record, or can never start. A held
/// job is waited for. It outlasts a restart of the scheduler and a requeue. Ctrl-C ends the wait and leaves the jobs.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  jobs wait 12 && echo done
  jobs wait 12 13_1-50 --for 2h               exits 124 if that is not enough
  jobs wait -n 'sweep*'                       those that match now
  jobs wait 12 --json | jq -r '.[] | select(.state != \"completed\") | .id'")]
pub struct Args {
    /// Give up after this long
    #[arg(long = "for", value_name = "DURATION", value_parser = units::parse_duration)]
    limit: Option<u64>,
    #[command(flatten)]
    selecting: Selecting,
}

pub fn run(cx: &Context, args: Args) -> Result<Exit> {
    let deadline = args.limit.map(|seconds| Instant::now() + Duration::from_secs(seconds));
    let ids = match args.selecting.selection(cx)? {
        None => Vec::new(),
        Some(selection) if !selection.ids.is_empty() && args.selecting.filters.is_empty() => selection.ids,
        Some(selection) => {
            // Half a selection would let the wait succeed while the other half still runs.
            let found = cx.site.select(&selection, false)?;
            if !found.errors().is_empty() {
                return Ok(report::errors(&found.errors()));
            } else if found.jobs.is_empty() {
                report::note("there are no such jobs to wait for");
            }
            rollup::groups(&found.jobs).map(|records| (&rollup::row_id(records)).into()).collect()
        }
    };
    let waited = for_ids(cx, ids, deadline)?;
    let rows = if cx.format == Format::Table { rollup::roll_up(waited.jobs.clone()) } else { waited.jobs.clone() };
    let printed = match rows.is_empty() && !waited.failures.is_empty() {
        true => Ok(()),
        false => output::job::VIEW.layout(cx.format).print(&rows, &cx.host.viewer()),
    };
    // How the jobs ended counts, even if no one reads about it.
    Ok(printed.map_or_else(|error| report::error(&error), |()| Exit::Done).max(waited.report(cx)))
}

/// The last that was heard.
pub struct Waited {
    /// Sorted, with a record for the tasks that left none.
    pub jobs: Vec<Job>,
    /// Whether the size of each array is known.
    pub has_every_task: bool,
    failures: Vec<Error>,
    missing: Vec<Error>,
    ran_out: bool,
}

pub fn for_ids(cx: &Context, ids: Vec<IdSpec>, deadline: Option<Instant>) -> Result<Waited> {
    follow(cx, ids, deadline, |track| track.is_final || track.is_hopeless)
}

/// Waits only for the records of jobs that have ended. Any other job is an error.
pub fn for_records(cx: &Context, ids: Vec<IdSpec>) -> Result<Waited> {
    let waited = follow(cx, ids, None, |track| track.is_final || track.active().next().is_some())?;
    if let Some(job) = waited.jobs.iter().find(|job| !job.ended) {
        let (name, whole) = (program::name(), job.id.with_part(Default::default()));
        return Err(Error::refused(format!("job {whole} has not ended: {} is {}", job.id, job.state))
            .hint(format!("'{name} wait {whole}' waits for it and '{name} kill {whole}' ends it")));
    }
    waited.failures.iter().chain(&waited.missing).next().cloned().map_or(Ok(waited), Err)
}

fn follow(cx: &Context, ids: Vec<IdSpec>, deadline: Option<Instant>, is_done: fn(&Track) -> bool) -> Result<Waited> {
    let (start, mut tracks) = (Instant::now(), Tracks::new(ids));
    let mut progress = Progress::new(cx);
    let (mut failures, mut heard_at, mut close_look) = (Vec::new(), start, FIRST_CLOSE_LOOK);
    let mut ran_out = false;
    while !tracks.wanted().all(is_done) {
        // What was found by a close look is seen only by another.
        let is_due = start.elapsed() >= close_look;
        let closely = is_due || tracks.all.iter().flat_map(Track::active).any(is_stuck);
        close_look = if is_due { start.elapsed() * 4 } else { close_look };
        failures = tracks.poll(cx, closely)?;
        if tracks.wanted().all(is_done) {
            failures.clear();
            break;
        }
        progress.show(cx, &tracks, &failures);
        heard_at = if failures.is_empty() { Instant::now() } else { heard_at };
        let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        // A recording never changes.
        ran_out = left == Some(Duration::ZERO) || cx.host.is_demo();
        if ran_out || (heard_at.elapsed() > PATIENCE && tracks.wanted().flat_map(Track::active).next().is_none()) {
            break;
        }
        let is_settling = tracks.wanted().any(|track| !is_done(track) && track.status != Status::Open);
        let pause = pause(start.elapsed()).min(if is_settling { SHORT_PAUSE } else { LONGEST_PAUSE });
        thread::sleep(left.map_or(pause, |left| left.min(pause)));
    }
    let hint = format!("'{} ls -a' lists your active and recent jobs", program::name());
    let missing =
        |track: &Track| Some(Error::refused(format!("{}: {}", track.id, track.missing.as_ref()?)).hint(&hint));
    Ok(Waited {
        jobs: records(&tracks),
        has_every_task: tracks.wanted().all(|track| track.has_every_task),
        missing: tracks.wanted().filter_map(missing).collect(),
        failures: failures.into_iter().filter(|error| error.kind == Kind::Unavailable).collect(),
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
    pub fn report(&self, cx: &Context) -> Exit {
        let (name, viewer) = (program::name(), cx.host.viewer());
        let is_bad = |job: &&Job| if job.ended { job.state != State::Completed } else { is_stuck(job) };
        let bad: Vec<Job> = self.jobs.iter().filter(is_bad).cloned().collect();
        let groups: Vec<&[Job]> = rollup::groups(&bad).collect();
        for records in groups.iter().take(MOST_LISTED) {
            let (id, row) = (rollup::exact_id(*records), rollup::summary(records));
            let what = if row.ended { "did not complete" } else { "cannot start" };
            let why = Some(diagnosis::brief(&row, &viewer)).filter(|why| !why.is_empty());
            let error = Error::refused(format!("{id} {what} ({})", why.unwrap_or(row.state.to_string())));
            report::error(&error.hint(format!("'{name} why {}' says more", id.with_part(Default::default()))));
        }
        if groups.len() > MOST_LISTED {
            report::note(&format!("the same goes for {} more", groups.len() - MOST_LISTED));
        }
        if self.ran_out {
            report::note("the time to wait has run out; the jobs are left as they are");
        }
        let own = match (self.ran_out, bad.is_empty()) {
            (true, _) => Exit::OutOfTime,
            (_, false) => Exit::EndedBadly,
            _ => Exit::Done,
        };
        report::errors(self.failures.iter().chain(&self.missing)).max(own)
    }
}

/// The bar, which only a terminal shows, and the notes, each of which is given once.
struct Progress {
    bar: ProgressBar,
    noted: std::collections::HashSet<String>,
    was_silent: bool,
}

impl Progress {
    fn new(cx: &Context) -> Progress {
        cx.host.hide_spinner();
        let style = ProgressStyle::with_template("{bar:24} {pos}/{len} ended  {elapsed}  {wide_msg}");
        let bar = ProgressBar::new(0).with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
        Progress { bar: bar.with_finish(ProgressFinish::AndClear), noted: Default::default(), was_silent: false }
    }

    fn show(&mut self, cx: &Context, tracks: &Tracks, failures: &[Error]) {
        let (jobs, name) = (records(tracks), program::name());
        self.bar.suspend(|| {
            cx.host.print_warnings();
            match (failures.first(), std::mem::replace(&mut self.was_silent, !failures.is_empty())) {
                (Some(error), false) => report::warning(&format!("{error}; still waiting")),
                (None, true) => report::note("the scheduler answers again"),
                _ => {}
            }
            for held in tracks.all.iter().flat_map(Track::active).filter(|job| job.state == State::Held) {
                let id = held.id.with_part(Default::default());
                if self.noted.len() < MOST_LISTED && self.noted.insert(id.to_string()) {
                    report::note(&format!(
                        "job {id} is held; the wait goes on until '{name} release {id}' lets it run"
                    ));
                }
            }
        });
        self.bar.set_length(jobs.iter().map(Job::count).sum());
        self.bar.set_position(jobs.iter().filter(|job| job.ended).map(Job::count).sum());
        self.bar.set_message(match tracks.wanted().all(|track| track.active().next().is_none()) {
            true => "waiting for the scheduler's record".into(),
            false => rollup::tally_text(&rollup::tally(&jobs)),
        });
        self.bar.enable_steady_tick(Duration::from_secs(1));
    }
}

#[test]
fn polls_back_off_from_one_second_to_thirty() {
    let pauses = [0, 5, 60, 150, 86_400].map(|waited| pause(Duration::from_secs(waited)).as_secs());
    assert_eq!(pauses, [1, 1, 12, 30, 30]);
}
