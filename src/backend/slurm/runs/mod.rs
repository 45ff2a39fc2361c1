//! The runs in accounting, read in slices of time from the newest to the oldest.

mod counted;
mod rows;

use std::collections::HashMap;

use self::counted::{Counted, LONGEST_GAP};
use super::{Slurm, config, sacct};
use crate::{
    backend::{Accounting, Listed, common::sorted_unique},
    error::{ErrorKind, Result},
    model::{
        Job, JobNumber, Part, TaskSet, Time,
        summary::{Mark, Tally},
        time::DAY,
    },
};

/// `R` selects every run that overlaps the slice. The others add the jobs that ended in it without
/// running, which a query without states can leave out.
const STATES: &str = "--state=R,CD,F,CA,TO,OOM,NF,PR,BF,DL";
/// The length of a slice is adapted so that it has about this many runs, because sacct and the
/// database hold a whole answer in memory.
const RUNS_IN_A_SLICE: Time = 20_000;
const MAX_GROWTH: Time = 4;
const SHORTEST_SLICE: Time = 60;
const LONGEST_SLICE: Time = 366 * DAY;

impl Accounting for Slurm {
    fn add_runs(&self, listed: Listed, tally: &mut Tally) -> Result<()> {
        let mut fold = Fold {
            slurm: self,
            listed: listed.jobs.iter().map(|job| (job.handle, job)).collect(),
            only_listed: listed.is_all,
            records_gpus: config::records_gpus(self) == Some(true),
            tally,
            newest: HashMap::new(),
            tasks: HashMap::new(),
            ranges: Vec::new(),
            counted: Counted::default(),
        };
        if listed.is_all {
            let numbers = sorted_unique(listed.jobs.iter().map(|job| job.id.number));
            rows::of_numbers(self, &numbers, &mut |run| fold.add(run))
        } else {
            fold.add_window()
        }
    }
}

struct Fold<'a, 'b> {
    slurm: &'a Slurm,
    listed: HashMap<JobNumber, &'a Job>,
    only_listed: bool,
    records_gpus: bool,
    tally: &'a mut Tally<'b>,
    /// The newest run of each job in this slice, with its submit time. A requeue renews that time.
    /// A run that the filters leave out has no mark.
    newest: HashMap<JobNumber, (Time, Option<Mark>)>,
    /// The tasks of each array that have a row of their own in this slice.
    tasks: HashMap<JobNumber, Vec<u32>>,
    /// This slice's rows for tasks that were cancelled together while they were pending.
    ranges: Vec<Job>,
    counted: Counted,
}

impl Fold<'_, '_> {
    fn add_window(&mut self) -> Result<()> {
        let window = self.tally.window;
        let now = self.slurm.machine.now();
        // sacct leaves out runs that only touch a border, so each end has one second more.
        let first = window.since.max(sacct::EARLIEST) - 1;
        let last = window.until.map_or(now, |until| until.min(now)) + 1;
        let size = (last - first).max(0) as u64;
        let mut progress = self.slurm.runner.ui.progress("reading accounting", size);
        let mut until = last;
        let mut length = DAY + 2;
        let mut longest = LONGEST_SLICE;
        while until > first {
            let since = first.max(until - length);
            length = until - since;
            match self.add_slice(since, until, until == last) {
                Ok(Some(runs)) => {
                    until = since;
                    length = (length * RUNS_IN_A_SLICE / runs.max(1)).min(length * MAX_GROWTH);
                }
                Ok(None) => break,
                // The site limits the time range (MaxQueryTimeRange) or the size of an answer.
                // Users cannot read these limits, so they are found by trying.
                Err(error) if error.kind == ErrorKind::Usage && length > SHORTEST_SLICE => {
                    longest = (length / 2).max(SHORTEST_SLICE);
                }
                Err(error) => return Err(error),
            }
            length = length.clamp(SHORTEST_SLICE, longest);
            progress.set((last - until) as u64);
            // The cache would otherwise keep a reply for each slice.
            self.slurm.runner.refresh();
        }
        Ok(())
    }

    /// Adds the runs that ended in the slice, and for the newest slice also those that went on.
    /// Returns how many these are, or `None` if the site has no accounting.
    fn add_slice(&mut self, since: Time, until: Time, is_newest: bool) -> Result<Option<Time>> {
        let slurm = self.slurm;
        let call = rows::call(slurm)?.args([
            sacct::users_option(&self.tally.selection.users),
            STATES.into(),
            format!("--starttime=uts{since}"),
            format!("--endtime=uts{until}"),
        ]);
        let mut runs = 0;
        // sacct gives only the steps that overlap the slice. So a run that reaches out of it is
        // read again by its number, with all its steps.
        let mut crossing = HashMap::new();
        let has_accounting = rows::read(slurm, call, &mut |run| {
            let end = run.ended_at.unwrap_or(Time::MAX);
            if end <= since || (end > until && !is_newest) {
                return;
            }
            runs += 1;
            let reaches_out = run
                .started_at
                .is_some_and(|start| start < since || end > until);
            if reaches_out && run.ended_at.is_some() {
                crossing.insert((run.handle, run.submitted_at), run);
            } else {
                self.add(run);
            }
        })?;
        let numbers = sorted_unique(crossing.keys().map(|(handle, _)| *handle));
        rows::of_numbers(slurm, &numbers, &mut |run| {
            if crossing.remove(&(run.handle, run.submitted_at)).is_some() {
                self.add(run);
            }
        })?;
        for run in crossing.into_values() {
            self.add(run);
        }
        self.count_jobs(since);
        Ok(has_accounting.then_some(runs))
    }

    fn add(&mut self, run: Job) {
        match run.task() {
            Some(task) => self.tasks.entry(run.id.number).or_default().push(task),
            None if run.id.tasks().is_some() => return self.ranges.push(run),
            None => {}
        }
        self.add_to_tally(run);
    }

    fn add_to_tally(&mut self, mut run: Job) {
        let submitted = run.submitted_at.unwrap_or(0);
        let is_same_job = |job: &&&Job| {
            job.user == run.user && job.submitted_at.unwrap_or(0) - submitted <= LONGEST_GAP
        };
        let listed = self.listed.get(&run.handle).filter(is_same_job);
        match listed {
            Some(job) if run.ended_at.is_none() || job.started_at == run.started_at => return,
            None if self.only_listed => return,
            _ => {}
        }
        if !self.records_gpus {
            run.gpus = run.gpus.filter(|gpus| *gpus > 0);
        }
        // After a resize the job has a new row, which starts at that row's submit time.
        if run.started_at.is_some() && run.submitted_at > run.started_at {
            run.started_at = run.submitted_at.take();
            run.details_mut().was_resized = true;
        }
        let mark = self.tally.add(&run);
        if listed.is_some() || !self.tally.covers(&run) {
            return;
        }
        let newest = self.newest.entry(run.handle).or_insert((submitted, mark));
        if (submitted - newest.0).abs() > LONGEST_GAP {
            if let Some(mark) = mark {
                self.tally.count(mark);
            }
        } else if submitted >= newest.0 {
            *newest = (submitted, mark);
        }
    }

    /// Counts the jobs of this slice that no newer slice has counted.
    fn count_jobs(&mut self, since: Time) {
        for mut range in std::mem::take(&mut self.ranges) {
            // The row of a range is not always updated when tasks leave it.
            let own_rows = self.tasks.get(&range.id.number).into_iter().flatten();
            let own_rows: Vec<TaskSet> = own_rows.map(|task| TaskSet::single(*task)).collect();
            if let Part::Tasks(tasks) = &mut range.id.part {
                *tasks = tasks.without(&TaskSet::union(own_rows.iter()));
            }
            if range.count() > 0 {
                self.add_to_tally(range);
            }
        }
        self.tasks.clear();
        for (handle, (submitted, mark)) in self.newest.drain() {
            if self.counted.insert(handle, submitted)
                && let Some(mark) = mark
            {
                self.tally.count(mark);
            }
        }
        self.counted.forget_after(since + LONGEST_GAP);
    }
}
