//! A job's output file, once it is found.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Job, details::LogPaths};

super::named_enum! {
    #[derive(Serialize, Deserialize)]
    #[serde(rename_all = "snake_case")]
    Stream {
        Stdout = "stdout",
        Stderr = "stderr",
    }
}

impl Stream {
    pub fn paths(self, job: &Job) -> &LogPaths {
        match self {
            Stream::Stdout => &job.details().stdout,
            Stream::Stderr => &job.details().stderr,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Log {
    pub path: PathBuf,
    pub guessed: bool,
    /// It changed after the job's end, so another job may have written it.
    pub rewritten: bool,
}
