//! What is kept of one submission. These types are the file format, in version 1.

use std::{
    ffi::{OsStr, OsString},
    os::unix::ffi::OsStringExt,
    path::PathBuf,
};

use serde::{Deserialize, Serialize};

use crate::model::{
    Job, JobNumber, Options, Part, Script, Settings, TaskSet, Time, reason::Condition,
    request::LogPatterns, script::Origin,
};

pub const VERSION: u32 = 1;
/// How far this machine's clock may be from the scheduler's.
pub const CLOCK_SKEW: Time = 10;
/// Of a longer script, only the checksum is kept.
const MAX_SCRIPT_BYTES: usize = 64 << 10;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Receipt {
    pub version: u32,
    pub number: JobNumber,
    /// The jobs that this one runs again.
    pub retry_of: Vec<JobNumber>,
    pub cluster: String,
    pub user: String,
    /// The scheduler's submit time lies between these two.
    pub sent_at: Time,
    pub accepted_at: Time,
    /// The directory that it was submitted from, and the one that it starts in.
    pub directory: Bytes,
    pub work_dir: Bytes,
    pub script: StoredScript,
    pub arguments: Vec<Bytes>,
    /// The flags. They do not include the script's directives.
    pub settings: Settings,
    pub options: Options,
    pub skips_checks: bool,
    /// The tasks that the user first asked for, and those that this job has.
    pub array: Option<String>,
    pub tasks: Option<String>,
    pub after: Vec<StoredDependency>,
    pub logs: LogPatterns,
    /// The changes by `update`, oldest first. Each is saved as a new copy of the receipt.
    pub updates: Vec<Update>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct StoredScript {
    /// An absolute path.
    pub path: Option<Bytes>,
    pub command: Option<String>,
    pub text: Option<Bytes>,
    /// The CRC-32 of the text.
    pub checksum: u32,
    /// The text that was submitted, if it was translated or otherwise changed.
    pub submitted_text: Option<Bytes>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StoredDependency {
    pub id: String,
    pub condition: Condition,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Update {
    /// The tasks that were changed. `None` is the whole job.
    pub tasks: Option<String>,
    pub settings: Settings,
    pub after: Option<Vec<StoredDependency>>,
    pub logs: Option<LogPatterns>,
}

/// A string in JSON, or an array of numbers if it is not UTF-8.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Bytes {
    Text(String),
    Raw(Vec<u8>),
}

impl Default for Bytes {
    fn default() -> Bytes {
        Bytes::Text(String::new())
    }
}

impl Bytes {
    pub fn new(bytes: &[u8]) -> Bytes {
        str::from_utf8(bytes).map_or_else(
            |_| Bytes::Raw(bytes.into()),
            |text| Bytes::Text(text.into()),
        )
    }

    pub fn of_name(name: impl AsRef<OsStr>) -> Bytes {
        Bytes::new(name.as_ref().as_encoded_bytes())
    }

    pub fn to_vec(&self) -> Vec<u8> {
        match self {
            Bytes::Text(text) => text.as_bytes().into(),
            Bytes::Raw(bytes) => bytes.clone(),
        }
    }

    pub fn to_name(&self) -> OsString {
        OsString::from_vec(self.to_vec())
    }

    pub fn to_path(&self) -> PathBuf {
        self.to_name().into()
    }
}

pub fn checksum(bytes: &[u8]) -> u32 {
    let mut crc = flate2::Crc::new();
    crc.update(bytes);
    crc.sum()
}

impl StoredScript {
    /// `submitted` is what became of the user's script.
    pub fn new(script: &Script, submitted: &Script, directory: &std::path::Path) -> StoredScript {
        let text = |script: &Script| {
            (script.bytes.len() <= MAX_SCRIPT_BYTES).then(|| Bytes::new(&script.bytes))
        };
        StoredScript {
            path: script
                .path()
                .map(|path| Bytes::of_name(directory.join(path))),
            command: match &script.origin {
                Origin::Command(command) => Some(command.clone()),
                _ => None,
            },
            text: text(script),
            checksum: checksum(&script.bytes),
            submitted_text: text(submitted).filter(|_| submitted.bytes != script.bytes),
        }
    }
}

impl Receipt {
    /// Whether it is of this job, and not of another that has had its number.
    pub fn is_of(&self, job: &Job) -> bool {
        let period = self.sent_at - CLOCK_SKEW..=self.accepted_at + CLOCK_SKEW;
        self.number == job.id.number
            && self.cluster == job.cluster.in_receipts()
            && job.remote_login.is_none()
            && self.user == job.user
            && submit_times(job).any(|time| period.contains(&time))
    }

    pub fn tasks(&self) -> Option<TaskSet> {
        TaskSet::parse(self.tasks.as_ref()?)
    }

    /// Splits a range of tasks, so that each update has reached either all of a part or none of it.
    pub fn split_by_updates(&self, job: &Job) -> Vec<Job> {
        let Some(tasks) = job.id.tasks() else {
            return vec![job.clone()];
        };
        let mut parts = vec![tasks.clone()];
        for updated in self
            .updates
            .iter()
            .filter_map(|update| TaskSet::parse(update.tasks.as_deref()?))
        {
            let halves = |part: &TaskSet| [part.without(&updated), part.intersection(&updated)];
            parts = parts
                .iter()
                .flat_map(halves)
                .filter(|part| !part.is_empty())
                .collect();
        }
        parts
            .into_iter()
            .map(|part| job.narrowed(Part::Tasks(part)))
            .collect()
    }

    /// The updates that reached the job or its first task, oldest first.
    pub fn updates_of<'a>(&'a self, job: &Job) -> impl Iterator<Item = &'a Update> {
        let task = job.id.tasks().and_then(TaskSet::first);
        self.updates.iter().filter(move |update| {
            let tasks = update.tasks.as_deref().and_then(TaskSet::parse);
            tasks
                .zip(task)
                .is_none_or(|(tasks, task)| tasks.contains(task))
        })
    }
}

pub fn submit_times(job: &Job) -> impl Iterator<Item = Time> {
    job.submitted_at
        .into_iter()
        .chain(job.details().first_submitted_at)
}

#[test]
fn a_receipt_of_version_1_is_read_whole() {
    let line = include_str!("version-1.jsonl").trim();
    let receipt: Receipt = serde_json::from_str(line).unwrap();
    let stored: serde_json::Value = serde_json::from_str(line).unwrap();
    assert_eq!(
        super::without_defaults(serde_json::to_value(&receipt).unwrap()),
        stored
    );
    assert_eq!(receipt.arguments[1].to_vec(), b"\xe9");
}
