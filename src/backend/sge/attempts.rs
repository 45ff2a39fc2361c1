//! Which accounting records belong to a job. Numbers are reused, so a job is a number, an owner and
//! a submit time.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;

use super::record::Record;
use crate::model::{Job, JobNumber, Time};

/// The `failed` code of a run after which the job was requeued.
pub const REQUEUED: u32 = 25;
/// The master may learn of the end of a run this many seconds late.
const LONGEST_REPORT: Time = 600;

/// The newest job with a given number: the active one, or else that of the newest record.
struct Submission<'a> {
    owner: &'a str,
    /// A script that exits with 99 gives its job a new submit time, so one job can have several.
    times: Vec<Time>,
}

impl Submission<'_> {
    /// Whether the record belongs to this job. If so, its submit time is remembered. Records must
    /// come newest first.
    fn claims(&mut self, record: &Record) -> bool {
        if self.owner != record.owner {
            return false;
        }
        let Some(submitted) = record.submitted_at else {
            return true;
        };
        if self.times.iter().any(|time| time.abs_diff(submitted) <= 1) {
            return true;
        }
        let continues = match (self.times.iter().min(), record.ended_at) {
            (None, _) => true,
            // No other job can have had the number since this one was submitted.
            (Some(time), _) if submitted > *time => true,
            (Some(time), Some(end)) => {
                record.failed == REQUEUED && (time - end).abs() <= LONGEST_REPORT
            }
            (Some(_), None) => false,
        };
        if continues {
            self.times.push(submitted);
        }
        continues
    }
}

/// The runs of one job or task, newest first.
pub struct Attempts<'a> {
    /// 0 outside an array.
    pub task: u32,
    /// When an array was first submitted, so that all of its tasks have one submit time.
    pub submitted_at: Option<Time>,
    pub records: Vec<&'a Record>,
}

/// Groups `records`, which are newest first, by job and task. `live` are the jobs that the master
/// knows.
pub fn group<'a>(records: &'a [Record], live: &'a [Job]) -> Vec<Attempts<'a>> {
    let mut chosen: HashMap<JobNumber, Submission> = HashMap::new();
    for job in live {
        let known = chosen.entry(job.id.number).or_insert(Submission {
            owner: &job.user,
            times: Vec::new(),
        });
        if known.times.is_empty() {
            known.times.extend(job.submitted_at);
        }
    }
    // Univa sometimes writes a record with no times beside the real one.
    let (dated, undated): (Vec<&Record>, Vec<&Record>) = records
        .iter()
        .partition(|record| record.submitted_at.is_some());
    let mut claims = |record: &&'a Record| {
        let newest = chosen.entry(record.number).or_insert(Submission {
            owner: &record.owner,
            times: Vec::new(),
        });
        newest.claims(record)
    };
    // The first pass collects all submit times. For example, task 1 is requeued, which gives the
    // array a new submit time. Task 2 ends later, with the old time. Its record is read before the
    // record of task 1 that links the two times.
    for record in &dated {
        claims(record);
    }
    let own: Vec<&Record> = dated.into_iter().chain(undated).filter(claims).collect();
    let mut arrays: HashSet<JobNumber> = live
        .iter()
        .filter(|job| job.id.tasks().is_some())
        .map(|it| it.id.number)
        .collect();
    arrays.extend(
        own.iter()
            .filter(|record| record.task > 0 && !record.task_is_doubtful)
            .map(|record| record.number),
    );
    let groups = own.into_iter().into_group_map_by(|record| {
        let is_array = arrays.contains(&record.number);
        (record.number, if is_array { record.task } else { 0 })
    });
    groups
        .into_iter()
        .map(|((number, task), records)| Attempts {
            task,
            submitted_at: chosen[&number]
                .times
                .iter()
                .min()
                .copied()
                .filter(|_| task > 0),
            records,
        })
        .collect()
}
