//! What a finished command did, and assertions on it that show all of it when they fail.

use std::fmt;
use std::time::Duration;

/// A finished command. Assertions return it, so that they chain.
#[derive(Clone)]
pub struct Run {
    pub command: String,
    /// The exit code, or 128 plus the signal that ended it.
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
    /// `stdout` exactly, for output that is not UTF-8.
    pub stdout_bytes: Vec<u8>,
    pub elapsed: Duration,
}

impl Run {
    #[track_caller]
    pub fn ok(self) -> Self {
        self.exits(0)
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert!(self.code == code, "expected exit code {code}\n{self}");
        self
    }

    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        match serde_json::from_slice(&self.stdout_bytes) {
            Ok(value) => value,
            Err(error) => panic!("stdout is not JSON: {error}\n{self}"),
        }
    }

    /// The one record of a JSON array.
    #[track_caller]
    pub fn record(&self) -> serde_json::Value {
        match self.json().as_array().map(Vec::as_slice) {
            Some([record]) => record.clone(),
            _ => panic!("expected an array of one record\n{self}"),
        }
    }

    /// One key of every record of a JSON array, as text.
    #[track_caller]
    pub fn column(&self, key: &str) -> Vec<String> {
        let json = self.json();
        let records = json
            .as_array()
            .filter(|records| records.iter().all(|record| record.get(key).is_some()));
        let Some(records) = records else {
            panic!("expected an array of records with the key {key:?}\n{self}")
        };
        records
            .iter()
            .map(|record| {
                record[key]
                    .as_str()
                    .map_or_else(|| record[key].to_string(), Into::into)
            })
            .collect()
    }

    pub fn lines(&self) -> Vec<&str> {
        self.stdout.lines().collect()
    }

    /// The native command lines that `-v` printed.
    pub fn native_calls(&self) -> Vec<&str> {
        self.stderr
            .lines()
            .filter_map(|line| line.strip_prefix("+ "))
            .collect()
    }

    #[track_caller]
    pub fn assert_stdout_is(&self, text: &str) -> &Self {
        self.check(self.stdout == text, "stdout to be", text)
    }

    #[track_caller]
    pub fn assert_stdout_has(&self, text: &str) -> &Self {
        self.check(self.stdout.contains(text), "stdout to have", text)
    }

    #[track_caller]
    pub fn assert_stdout_lacks(&self, text: &str) -> &Self {
        self.check(!self.stdout.contains(text), "stdout to lack", text)
    }

    #[track_caller]
    pub fn assert_stderr_is(&self, text: &str) -> &Self {
        self.check(self.stderr == text, "stderr to be", text)
    }

    #[track_caller]
    pub fn assert_stderr_has(&self, text: &str) -> &Self {
        self.check(self.stderr.contains(text), "stderr to have", text)
    }

    #[track_caller]
    pub fn assert_stderr_lacks(&self, text: &str) -> &Self {
        self.check(!self.stderr.contains(text), "stderr to lack", text)
    }

    #[track_caller]
    fn check(&self, holds: bool, expectation: &str, text: &str) -> &Self {
        assert!(holds, "expected {expectation} {text:?}\n{self}");
        self
    }
}

impl fmt::Display for Run {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Run {
            command,
            code,
            stdout,
            stderr,
            elapsed,
            ..
        } = self;
        write!(
            f,
            "$ {command}\n--- exit code {code} after {elapsed:.1?}\n--- stdout\n{stdout}--- stderr\n{stderr}"
        )
    }
}
