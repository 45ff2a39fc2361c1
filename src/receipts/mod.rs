//! Receipts: what was submitted through this program, which schedulers soon forget.
//!
//! They are optional. A receipt that cannot be read counts as absent.

mod receipt;
mod store;

use std::{
    collections::{HashMap, HashSet},
    io,
    path::PathBuf,
};

use itertools::Itertools;
use serde_json::Value;

pub use self::receipt::{Bytes, Receipt, StoredDependency, StoredScript, Update, checksum};
use self::{
    receipt::{CLOCK_SKEW, VERSION, submit_times},
    store::Store,
};
use crate::{
    machine::Machine,
    model::{Job, JobKey, JobNumber, Time},
};

/// The longest time that the scheduler is expected to take to accept a job.
const LONGEST_SUBMISSION: Time = 600;

pub struct Receipts {
    store: Option<Store>,
}

/// Drops the keys that are null, to keep the files small.
fn without_defaults(mut value: Value) -> Value {
    match &mut value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            for field in fields.values_mut() {
                *field = without_defaults(field.take());
            }
        }
        Value::Array(items) => {
            for item in items {
                *item = without_defaults(item.take());
            }
        }
        _ => {}
    }
    value
}

/// The number after the first `key` in a line. This is much faster than parsing the line.
fn number_after(line: &[u8], key: &str) -> Option<JobNumber> {
    let rest = &line[memchr::memmem::find(line, key.as_bytes())? + key.len()..];
    let length = rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
    str::from_utf8(&rest[..length]).ok()?.parse().ok()
}

impl Receipts {
    pub fn of(machine: &dyn Machine) -> Receipts {
        let absolute = |name| {
            machine
                .var(name)
                .map(PathBuf::from)
                .filter(|path| path.is_absolute())
        };
        let state =
            absolute("XDG_STATE_HOME").or_else(|| Some(absolute("HOME")?.join(".local/state")));
        Receipts {
            store: state.filter(|_| !machine.is_demo()).map(|state| Store {
                directory: state.join("jobs/receipts"),
            }),
        }
    }

    pub fn save(&self, receipt: &Receipt) -> io::Result<()> {
        let Some(store) = &self.store else {
            return Ok(());
        };
        let receipt = Receipt {
            version: VERSION,
            ..receipt.clone()
        };
        let line = without_defaults(serde_json::to_value(&receipt)?).to_string();
        store
            .add(receipt.sent_at, &line)
            .map_err(|error| io::Error::other(format!("{}: {error}", store.directory.display())))
    }

    /// The receipts of those of the jobs that have one.
    pub fn find(&self, jobs: &[Job]) -> HashMap<JobKey, Receipt> {
        let periods: Vec<_> = jobs
            .iter()
            .flat_map(submit_times)
            .sorted_unstable()
            .dedup()
            .map(|time| time - LONGEST_SUBMISSION..=time + CLOCK_SKEW)
            .collect();
        let numbers: HashSet<JobNumber> = jobs.iter().map(|job| job.id.number).collect();
        let is_wanted = |line: &[u8]| {
            number_after(line, "\"number\":").is_some_and(|number| numbers.contains(&number))
        };
        let by_number = self
            .read(&periods, is_wanted)
            .into_iter()
            .into_group_map_by(|receipt| receipt.number);
        let mut found = HashMap::new();
        for job in jobs {
            let own = by_number
                .get(&job.id.number)
                .into_iter()
                .flatten()
                .filter(|receipt| receipt.is_of(job));
            if !found.contains_key(&job.key())
                && let Some(newest) =
                    own.max_by_key(|receipt| (receipt.sent_at, receipt.updates.len()))
            {
                found.insert(job.key(), newest.clone());
            }
        }
        found
    }

    /// The receipt of the newest job that went to this job's cluster after it, if there is one.
    pub fn newest_after(&self, job: &Job) -> Option<Receipt> {
        let time = job.submitted_at?;
        self.read(&[time..=Time::MAX], |_| true)
            .into_iter()
            .filter(|receipt| {
                let is_later = receipt.sent_at > time + CLOCK_SKEW
                    || (receipt.accepted_at >= time && receipt.number > job.id.number);
                is_later && receipt.cluster == job.cluster.in_receipts() && receipt.user == job.user
            })
            .max_by_key(|receipt| (receipt.sent_at, receipt.number))
    }

    /// The receipts of all retries since this time, oldest first, each once.
    pub fn retries_since(&self, time: Time) -> Vec<Receipt> {
        let is_retry = |line: &[u8]| number_after(line, "\"retry_of\":[").is_some();
        self.read(&[time - CLOCK_SKEW..=Time::MAX], is_retry)
            .into_iter()
            .filter(|receipt| receipt.sent_at >= time - CLOCK_SKEW)
            .sorted_by_key(|receipt| (receipt.sent_at, receipt.number))
            .dedup_by(|a, b| (a.number, &a.cluster) == (b.number, &b.cluster))
            .collect()
    }

    fn read(
        &self,
        periods: &[std::ops::RangeInclusive<Time>],
        is_wanted: impl Fn(&[u8]) -> bool,
    ) -> Vec<Receipt> {
        let mut receipts = Vec::new();
        for content in self.store.iter().flat_map(|store| store.read(periods)) {
            for line in bstr::ByteSlice::lines(&content[..]).filter(|line| is_wanted(line)) {
                // A later release may write a version that this one would misread.
                if let Ok(
                    receipt @ Receipt {
                        version: VERSION, ..
                    },
                ) = serde_json::from_slice(line)
                {
                    receipts.push(receipt);
                }
            }
        }
        receipts
    }
}
