//! A call of a native command, and its reply.

use std::{ffi::OsString, path::PathBuf, sync::mpsc::SyncSender, time::Duration};

use serde::{Deserialize, Serialize};

use crate::program::quote;

/// The most bytes of arguments in one call: half of the smallest limit that Linux sets for a
/// command line.
const BATCH_BYTES: usize = 64 * 1024;

/// One run of a native command.
#[derive(Clone, Debug, Default)]
pub struct Call {
    pub program: &'static str,
    pub args: Vec<OsString>,
    /// The kind of query, without its ids and filters. A recording keeps one reply for each topic.
    pub topic: String,
    /// The daemon that answers. After a time-out it is not asked again until the next refresh.
    pub daemon: &'static str,
    /// A shorter time-out than the user's.
    pub timeout: Option<Duration>,
    /// Environment variables whose names start with one of these prefixes are removed.
    pub unset: &'static [&'static str],
    /// Prefixes of the variables that stay in spite of `unset`.
    pub keep: &'static [&'static str],
    pub set: &'static [(&'static str, &'static str)],
    pub input: Option<Vec<u8>>,
    /// Where the command runs, if not in the current directory.
    pub directory: Option<PathBuf>,
    /// Turns stdout into text as it arrives, in parts that end with an empty line. What this leaves
    /// out reaches no cache and no recording.
    pub clean: Option<fn(&[u8]) -> String>,
    /// Whether the call changes anything. Such a call is not cached, recorded, or run in a dry run.
    pub mutates: bool,
    /// A test on stdout and on stderr. If it passes, the command has done its work, so it is
    /// stopped and counts as successful.
    pub stop_when: Option<fn(&[u8]) -> bool>,
    /// Gets a long stdout in parts while the command runs. Each part ends with a newline. The reply
    /// has only the rest, which for a short stdout is all of it.
    pub stream: Option<SyncSender<String>>,
    /// Whether the reply also has what went to `stream`, so that it can be cached.
    pub keeps_streamed: bool,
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

    /// Whether the command line alone decides the reply, so that the reply can be cached or
    /// recorded.
    pub fn is_repeatable(&self) -> bool {
        !self.mutates && self.input.is_none()
    }

    /// The command line as a shell would need it, for people to read.
    pub fn line(&self) -> String {
        let mut line = self.program.to_string();
        for arg in &self.args {
            line.push(' ');
            line += &quote(&arg.to_string_lossy());
        }
        line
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
    /// The exit code, or `None` if the command was killed.
    pub code: Option<i32>,
    pub timed_out: bool,
    /// Whether the start of stdout has gone to `Call::stream`. Such a reply cannot be used again.
    #[serde(skip)]
    pub was_streamed: bool,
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

    /// The lines of stderr and stdout that are not blank.
    pub fn lines(&self) -> impl Iterator<Item = &str> {
        self.stderr
            .lines()
            .chain(self.stdout.lines())
            .map(str::trim)
            .filter(|line| !line.is_empty())
    }
}
