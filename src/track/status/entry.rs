//! What is known of one id, and the word that follows from it.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{
    model::{Job, State, Time, named_enum, rollup},
    track::{followed::has_final_record, tracker::MARGIN},
};

/// A time in milliseconds since 1970.
pub type Millis = i64;

named_enum! {
    #[derive(Default, Serialize, Deserialize)]
    Word {
        #[default]
        Running = "running",
        Success = "success",
        Failed = "failed",
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct Entry {
    pub word: Word,
    pub state: Option<String>,
    pub scheduler: Option<String>,
    /// When the word was last known to be right.
    pub checked_at: Millis,
    /// When the job's records were last read.
    pub read_at: Millis,
    /// Whether the listing of the user's jobs has shown it.
    pub was_listed: bool,
    /// Since when the job has lacked a record, in answers that were all complete.
    pub unrecorded_since: Option<Millis>,
    /// Since when the job has been unable to start.
    stuck_since: Option<Millis>,
    /// The job's latest submit or start time while it was active. A record that ended before this
    /// is of an earlier run, or of an older job with the same number.
    active_at: Option<Time>,
    /// The most tasks that the job was seen with. A cancelled task may leave no record.
    tasks: u64,
}

impl Entry {
    /// Sets the word from all the records that the id matches in a complete answer.
    ///
    /// `may_have_more` says that accounting may still add tasks to an array. `lag` is called only if
    /// a record is missing.
    pub fn update(
        &mut self,
        mut records: &[Job],
        may_have_more: bool,
        now: Millis,
        lag: impl FnOnce() -> Duration,
    ) {
        let is_older = |job: &Job| job.ended_at.is_some() && job.ended_at < self.active_at;
        if records.iter().all(is_older) {
            records = &[];
        }
        self.checked_at = now;
        self.read_at = now;
        self.state = None;
        if let Some(first) = records.first() {
            self.scheduler = Some(first.cluster.kind.into());
            self.state = Some(rollup::summary(records).state.name().into());
        }
        self.tasks = self.tasks.max(records.iter().map(Job::count).sum());
        let active: Vec<&Job> = records.iter().filter(|job| !job.ended).collect();
        self.word = if active.is_empty() {
            self.stuck_since = None;
            self.word_of_ended(records, may_have_more, now, lag)
        } else {
            self.unrecorded_since = None;
            self.word_of_active(&active, now)
        };
    }

    fn word_of_active(&mut self, active: &[&Job], now: Millis) -> Word {
        let times = active.iter().map(|job| job.started_at.or(job.submitted_at));
        self.active_at = times.min().flatten();
        if !active.iter().all(|job| job.is_stuck()) {
            self.stuck_since = None;
            return Word::Running;
        }
        // A scheduler updates its reasons late, so they must last. The error state is certain.
        let has_lasted = has_passed(*self.stuck_since.get_or_insert(now), MARGIN, now);
        if has_lasted || active.iter().all(|job| job.state == State::Error) {
            Word::Failed
        } else {
            Word::Running
        }
    }

    fn word_of_ended(
        &mut self,
        records: &[Job],
        may_have_more: bool,
        now: Millis,
        lag: impl FnOnce() -> Duration,
    ) -> Word {
        if records.iter().any(|job| job.state.is_unsuccessful()) {
            self.unrecorded_since = None;
            return Word::Failed;
        }
        let is_recorded = !records.is_empty()
            && records.iter().all(has_final_record)
            && records.iter().map(Job::count).sum::<u64>() >= self.tasks;
        if is_recorded && !may_have_more {
            self.unrecorded_since = None;
            return Word::Success;
        }
        if !has_passed(*self.unrecorded_since.get_or_insert(now), lag(), now) {
            Word::Running
        } else if is_recorded {
            Word::Success
        } else {
            Word::Failed
        }
    }

    /// Whether the word may change when more time has passed, even if the job does not.
    pub fn is_in_doubt(&self) -> bool {
        self.word == Word::Running && self.unrecorded_since.or(self.stuck_since).is_some()
    }

    /// After an outage, accounting may need its whole lag again.
    pub fn restart_doubt(&mut self) {
        if self.word == Word::Running {
            self.unrecorded_since = None;
        }
    }
}

/// Whether `length` has passed since `time`.
pub fn has_passed(time: Millis, length: Duration, now: Millis) -> bool {
    now.saturating_sub(time) >= length.as_millis() as Millis
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{JobId, Part, TaskSet};

    fn job(state: State, tasks: &str, time: Time) -> Job {
        Job {
            id: JobId::new(12, TaskSet::parse(tasks).map_or(Part::Whole, Part::Tasks)),
            state,
            ended: state.is_ending(),
            submitted_at: Some(time),
            ended_at: state.is_ending().then_some(time + 1),
            ..Job::default()
        }
    }

    /// The word after each of these answers, which come ten seconds apart. The lag is 15 s.
    fn words<const N: usize>(answers: [&[Job]; N]) -> [&'static str; N] {
        let mut entry = Entry::default();
        let mut now = 0;
        answers.map(|records| {
            now += 10_000;
            entry.update(records, false, now, || Duration::from_secs(15));
            entry.word.name()
        })
    }

    #[test]
    fn an_absent_job_fails_only_after_the_lag() {
        assert_eq!(words([&[], &[], &[]]), ["running", "running", "failed"]);
        let completed = [job(State::Completed, "", 100)];
        assert_eq!(words([&[], &completed]), ["running", "success"]);
    }

    #[test]
    fn an_older_job_with_the_same_number_is_not_a_success() {
        let old = [job(State::Completed, "", 5)];
        assert_eq!(
            words([&[job(State::Pending, "", 100)], &old, &old, &old]),
            ["running", "running", "running", "failed"]
        );
    }

    #[test]
    fn an_array_that_has_lost_tasks_is_not_a_success() {
        let some = [job(State::Completed, "1-2", 100)];
        assert_eq!(
            words([&[job(State::Pending, "1-3", 100)], &some, &some, &some]),
            ["running", "running", "running", "failed"]
        );
    }
}
