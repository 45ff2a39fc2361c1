//! The log as the user has arranged it: which stream, which lines, and how far back.

use super::{list::matcher, message::Tail};
use crate::{
    error::Result,
    logs::Stream,
    model::{JobId, Time},
};

/// Identifies a log. A requeued job has a new start time, and may write to another file.
#[derive(PartialEq)]
pub struct LogSource {
    pub id: JobId,
    pub stream: Stream,
    pub started_at: Option<Time>,
}

pub struct LogView {
    pub stream: Stream,
    /// The stream that the user has switched to. Without one, the job decides.
    pub chosen_stream: Option<Stream>,
    pub source: Option<LogSource>,
    /// Increases with each new source, so that a late message about an earlier log is ignored.
    pub number: u64,
    pub tail: Option<Result<Tail>>,
    pub filter: String,
    pub wraps: bool,
    /// How many columns the text is scrolled to the left.
    pub shift: usize,
    /// The number of the lowest line on the screen; none while it follows the end.
    pub bottom: Option<u64>,
    /// How many lines fit on the screen, counted from the first line. Drawing sets it.
    pub first_screen: usize,
}

impl LogView {
    pub fn new() -> LogView {
        LogView {
            stream: Stream::Stdout,
            chosen_stream: None,
            wraps: true,
            source: None,
            number: 0,
            tail: None,
            filter: String::new(),
            shift: 0,
            bottom: None,
            first_screen: 0,
        }
    }

    /// The lines that pass the filter, each with its number.
    pub fn lines(&self) -> Vec<(u64, &str)> {
        let Some(Ok(tail)) = &self.tail else {
            return Vec::new();
        };
        let matches = matcher(&self.filter);
        (tail.dropped..)
            .zip(tail.lines.iter().map(String::as_str))
            .filter(|(_, line)| self.filter.is_empty() || matches(&line.to_lowercase()))
            .collect()
    }

    /// How many of `lines` lie on the screen or above it.
    pub fn end(&self, lines: &[(u64, &str)]) -> usize {
        let end =
            lines.partition_point(|(number, _)| self.bottom.is_none_or(|bottom| *number <= bottom));
        end.max(self.first_screen).min(lines.len())
    }

    pub fn scroll(&mut self, by: isize) {
        let lines = self.lines();
        let end = self
            .end(&lines)
            .saturating_add_signed(by)
            .max(self.first_screen)
            .max(1);
        self.bottom = lines
            .get(end - 1)
            .filter(|_| end < lines.len())
            .map(|(number, _)| *number);
    }
}
