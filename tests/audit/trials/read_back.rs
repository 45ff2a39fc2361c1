//! The size of a job as `ls`, `show` and `usage` give it, against what the scheduler gave the job.

use serde_json::Value;

use crate::case::{Case, Job, text};
use crate::judge::Given;
use crate::ledger::Verdict;
use crate::work::Size;

const WAITS: &str = "waits";
const MEGABYTE: f64 = 1_048_576.0;

struct Reading {
    command: &'static str,
    stage: &'static str,
    records: Result<Vec<Value>, Verdict>,
}

/// All that was read about one job during its life. Together they are one claim.
pub struct Readings<'a> {
    case: &'a Case<'a>,
    job: &'a Job,
    asked: &'a Size,
    readings: Vec<Reading>,
}

impl<'a> Readings<'a> {
    pub fn of_waiting_job(case: &'a Case, job: &'a Job, asked: &'a Size) -> Readings<'a> {
        let mut readings = Readings { case, job, asked, readings: Vec::new() };
        readings.add(WAITS, &["ls"]);
        readings
    }

    pub fn add(&mut self, stage: &'static str, commands: &[&'static str]) {
        self.case.note(format!("the job {stage}"));
        for command in commands {
            let records = self.case.ask(&format!("{command} {}", self.job.id));
            self.readings.push(Reading { command, stage, records });
        }
    }

    pub fn verdict(&self, given: &Given) -> Verdict {
        Verdict::of_all(self.readings.iter().map(|reading| match reading.records.as_deref() {
            Ok([record]) => self.check(reading, record, given),
            Ok(records) => Verdict::False(format!("{} gives {} records for one job", reading.command, records.len())),
            Err(verdict) => verdict.clone(),
        }))
    }

    fn check(&self, Reading { command, stage, .. }: &Reading, record: &Value, given: &Given) -> Verdict {
        let asked = self.asked;
        // Where memory is neither asked for nor counted, the scheduler's own figure means nothing.
        let memory = given.megabytes.filter(|_| asked.megabytes.is_some() || self.case.site.counts_memory);
        // An exclusive job gets its node's GPUs without asking for them.
        let least_gpus = if asked.exclusive { asked.gpus } else { given.gpus.round() as u32 };
        // Each figure with its unit, its margin for rounding, the least that was asked for, and what was given.
        let figures = [
            ("cpus", 1.0, 0.0, Some(asked.cpus), Some(f64::from(given.cpus))),
            ("memory_bytes", MEGABYTE, 8.0, asked.megabytes, memory),
            ("gpus", 1.0, 0.01, Some(least_gpus), Some(given.gpus)),
            ("time_limit_seconds", 1.0, 0.0, given.seconds, given.seconds.map(f64::from)),
        ];
        let verdicts = figures.map(|(key, unit, margin, least, given)| {
            let Some(given) = given else { return Verdict::True };
            // The scheduler may give more than a waiting job asks for: whole cores, or a whole node.
            let least = if *stage == WAITS { least.map_or(0.0, f64::from) } else { given };
            match record[key].as_f64().map(|said| said / unit) {
                Some(said) => Verdict::true_if((least - margin..=given + margin).contains(&said), || {
                    format!("{command} gives {key} {} when the job {stage}; it was given {}", record[key], given * unit)
                }),
                None if least == 0.0 && *stage == WAITS => Verdict::True,
                None => Verdict::Unknown(format!("{command} gives no {key} when the job {stage}")),
            }
        });
        let queue = text(record, "queue");
        let is_own_queue = queue.is_empty() || queue.split(',').any(|queue| queue == given.queue);
        let queue =
            Verdict::true_if(is_own_queue, || format!("{command} gives the queue {queue}, not {}", given.queue));
        Verdict::of_all(verdicts.into_iter().chain([queue]))
    }
}
