//! What a native command is asked, and what it answers.

use std::{ffi::OsString, time::Duration};

use serde::{Deserialize, Serialize};

use crate::program::quote;

/// The bytes of ids in one call: half of the least that Linux allows a command line.
const BATCH_BYTES: usize = 64 * 1024;

/// One run of a native command.
#[derive(Clone, Debug, Default)]
pub struct Call {
    pub program: &'static str,
    pub args: Vec<OsString>,
    /// What kind of answer this is, whatever the ids and filters; a recording keeps one answer a topic.
    pub topic: String,
    /// The daemon that answers. After a time-out it is not asked again until the next refresh.
    pub daemon: &'static str,
    /// A shorter time-out than the user's.
    pub timeout: Option<Duration>,
    /// Variables whose names start so are removed.
    pub unset: &'static [&'static str],
    pub set: &'static [(&'static str, &'static str)],
    pub input: Option<Vec<u8>>,
    /// Whether it changes anything. Such a call is never remembered, recorded or made in a dry run.
    pub mutates: bool,
    /// Tells from either of its streams that the command has done its work and only lingers.
    pub stop_when: Option<fn(&[u8]) -> bool>,
}

impl Call {
    pub fn arg(mut self, arg: impl Into<OsString>) -> Call {
        self.args.push(arg.into());
        self
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl Into<OsString>>) -> Call {
        self.args.extend(args.into_iter().map(Into::into));
        self
    }

    pub fn topic(self, topic: &str) -> Call {
        Call {
            topic: format!("{} {topic}", self.program),
            ..self
        }
    }

    pub fn mutating(self) -> Call {
        Call {
            mutates: true,
            ..self
        }
    }

    /// Whether the command line alone decides the reply, so that the reply can be cached or recorded.
    pub fn is_repeatable(&self) -> bool {
        !self.mutates && self.input.is_none()
    }

    /// The command line as a shell would need it, for people to read.
    pub fn line(&self) -> String {
        let words = self.args.iter().map(|arg| arg.to_string_lossy());
        words.fold(self.program.to_string(), |line, word| {
            line + " " + &quote(&word)
        })
    }
}

/// Splits arguments into groups that each fit a command line.
pub fn batches(words: &[String]) -> impl Iterator<Item = &[String]> {
    let mut rest = words;
    std::iter::from_fn(move || {
        let mut bytes = 0;
        let fitting = rest.iter().take_while(|word| {
            bytes += word.len() + size_of::<usize>();
            bytes <= BATCH_BYTES
        });
        let (batch, later) = rest.split_at_checked(fitting.count().max(1))?;
        rest = later;
        Some(batch)
    })
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Reply {
    /// `None` if it was killed.
    pub code: Option<i32>,
    pub timed_out: bool,
    pub stdout: String,
    pub stderr: String,
}

impl Reply {
    pub fn succeeded(&self) -> bool {
        self.code == Some(0)
    }

    /// The trimmed output of a command that succeeded.
    pub fn output(&self) -> Option<String> {
        self.succeeded().then(|| self.stdout.trim().to_string())
    }

    /// The lines of both streams that hold something.
    pub fn lines(&self) -> impl Iterator<Item = &str> {
        self.stderr
            .lines()
            .chain(self.stdout.lines())
            .map(str::trim)
            .filter(|line| !line.is_empty())
    }
}
