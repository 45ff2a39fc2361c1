//! The log as the user has arranged it: which stream, which lines, and how far back.

use super::{list::matcher, message::Tail};
use crate::{
    error::Result,
    logs::Stream,
    model::{JobId, Time},
};

pub struct LogView {
    pub stream: Stream,
    /// Whose log is followed. A job that is run again has another start, and maybe another file.
    pub source: Option<(JobId, Stream, Option<Time>)>,
    /// Counts the sources, so that late word of an earlier one is not shown.
    pub number: u64,
    pub tail: Option<Result<Tail>>,
    pub filter: String,
    pub wraps: bool,
    /// How many columns have gone off to the left.
    pub shift: usize,
    /// The number of the lowest line on the screen; none while it follows the end.
    pub bottom: Option<u64>,
    /// How many lines from the first fill the screen, as last drawn.
    pub first_screen: usize,
}

impl LogView {
    pub fn new() -> LogView {
        let (source, number, tail, filter, shift, bottom, first_screen) = Default::default();
        LogView {
            stream: Stream::Stdout,
            wraps: true,
            source,
            number,
            tail,
            filter,
            shift,
            bottom,
            first_screen,
        }
    }

    /// The lines that pass the filter, each with its number.
    pub fn lines(&self) -> Vec<(u64, &str)> {
        let (Some(Ok(tail)), matches) = (&self.tail, matcher(&self.filter)) else {
            return Vec::new();
        };
        let numbered = (tail.dropped..).zip(tail.lines.iter().map(String::as_str));
        numbered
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
