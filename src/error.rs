//! The one error type, and the exit codes.

use std::{fmt, io};

use itertools::Itertools;
use serde::{Deserialize, Serialize};

pub type Result<T> = std::result::Result<T, Error>;

/// How a command ends. Where several apply, the greatest wins.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exit {
    #[default]
    Done,
    EndedBadly,
    OutOfTime,
    Refused,
    Unavailable,
    Usage,
}

impl Exit {
    pub fn of_code(code: i32) -> Option<Exit> {
        let all = [
            Exit::Done,
            Exit::EndedBadly,
            Exit::OutOfTime,
            Exit::Refused,
            Exit::Unavailable,
            Exit::Usage,
        ];
        all.into_iter().find(|exit| i32::from(exit.code()) == code)
    }

    pub fn code(self) -> u8 {
        match self {
            Exit::Done => 0,
            Exit::Refused => 1,
            Exit::Usage => 2,
            Exit::Unavailable => 3,
            Exit::EndedBadly => 4,
            Exit::OutOfTime => 124,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ErrorKind {
    /// The command line is wrong; nothing was done.
    Usage,
    /// A job or a file was not found, or the request was refused.
    Refused,
    /// The site does not let users see this.
    Hidden,
    /// The scheduler's back end cannot do this.
    Unsupported,
    /// A scheduler did not answer.
    Unavailable,
    /// A scheduler's commands are installed, but they are not set up for a cluster.
    Absent,
    /// The program that reads our output has closed the pipe.
    ClosedPipe,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Error {
    pub kind: ErrorKind,
    pub message: String,
    /// What the user can do about the error.
    pub hint: Option<String>,
    /// The part of a scheduler that did not answer, by the name that its back end gives it.
    #[serde(skip)]
    pub part: Option<&'static str>,
}

impl Error {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Error {
            kind,
            message: message.into(),
            hint: None,
            part: None,
        }
    }

    pub fn usage(message: impl Into<String>) -> Self {
        Error::new(ErrorKind::Usage, message)
    }

    pub fn refused(message: impl Into<String>) -> Self {
        Error::new(ErrorKind::Refused, message)
    }

    pub fn unavailable(message: impl Into<String>) -> Self {
        Error::new(ErrorKind::Unavailable, message)
    }

    /// The error for a word that is not in `known`. The hint gives the nearest name, or the whole
    /// list.
    pub fn unknown<'a>(what: &str, word: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        const MAX_LISTED: usize = 40;
        let known: Vec<&str> = known.into_iter().unique().collect();
        let error = Error::usage(format!("there is no {what} '{word}'"));
        match nearest(word, &known) {
            Some(name) => error.hint(format!("did you mean '{name}'?")),
            None if known.is_empty() || known.len() > MAX_LISTED => {
                error.hint("check the spelling")
            }
            None => error.hint(format!("choose from {}", known.join(", "))),
        }
    }

    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }

    /// Names the cluster at the start of the message, and in the hint's commands that take no id.
    pub fn of_cluster(mut self, label: &str) -> Self {
        if !self.message.starts_with(&format!("{label}:")) {
            self.message = format!("{label}: {}", self.message);
        }
        let name = crate::program::name();
        for command in ["ls", "nodes", "queues", "gpus", "limits", "doctor"] {
            if let Some(hint) = &mut self.hint {
                *hint = hint.replace(
                    &format!("'{name} {command}"),
                    &format!("'{name} -M {label} {command}"),
                );
            }
        }
        self
    }

    pub fn exit(&self) -> Exit {
        match self.kind {
            ErrorKind::Usage => Exit::Usage,
            ErrorKind::Refused | ErrorKind::Hidden | ErrorKind::Unsupported => Exit::Refused,
            ErrorKind::Unavailable | ErrorKind::Absent => Exit::Unavailable,
            ErrorKind::ClosedPipe => Exit::Done,
        }
    }
}

/// Returns `None` for what the site hides or the back end lacks, so that a check can be skipped.
/// Other errors stay.
pub fn if_offered<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if matches!(error.kind, ErrorKind::Hidden | ErrorKind::Unsupported) => Ok(None),
        result => result.map(Some),
    }
}

/// Returns the name in `known` that the user most likely meant by the misspelt `word`.
pub fn nearest<'a>(word: &str, known: &[&'a str]) -> Option<&'a str> {
    let word = word.to_lowercase();
    let allowed = word.chars().count().div_ceil(3).min(3);
    let distance = |name: &str| {
        let name = name.to_lowercase();
        let edits = strsim::damerau_levenshtein(&word, &name);
        if word.len() >= 3 && name.starts_with(&word) {
            edits.min(1)
        } else {
            edits
        }
    };
    known
        .iter()
        .map(|name| (distance(name), *name))
        .filter(|(edits, _)| *edits <= allowed)
        .min()
        .map(|(_, name)| name)
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// Use this only for errors in writing our output. An error in reading a file must name the file.
impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::BrokenPipe => Error::new(ErrorKind::ClosedPipe, "the output was closed"),
            _ => Error::refused(format!("cannot write the output: {error}")),
        }
    }
}

/// Joins the errors of several parts into one, without repeating a message.
pub fn joined(errors: Vec<Error>) -> Error {
    let join = |all: Error, next: Error| {
        if all.message.contains(&next.message) {
            all
        } else {
            Error {
                message: format!("{all}; {next}"),
                ..all
            }
        }
    };
    errors
        .into_iter()
        .reduce(join)
        .unwrap_or_else(|| Error::unavailable("no scheduler answered"))
}
