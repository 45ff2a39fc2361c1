//! Everything that goes to stderr: errors, warnings, notes and questions.

pub mod text;

use std::io::{
    IsTerminal, Write, {self},
};

use owo_colors::{OwoColorize, Style};

use self::text::inert;
use crate::error::{Error, ErrorKind, Exit, Result};

fn line(label: &str, style: Style, text: &str) {
    let _ = writeln!(anstream::stderr(), "{} {}", label.style(style), inert(text));
}

pub fn error(error: &Error) -> Exit {
    if error.kind != ErrorKind::ClosedPipe {
        line("error:", Style::new().red().bold(), &error.message);
        error.hint.iter().for_each(|hint| line("  hint:", Style::new().cyan(), hint));
    }
    error.exit()
}

/// For a step whose failure, a closed pipe included, must not replace the command's own exit code.
pub fn failure(result: Result<()>) -> Exit {
    result.err().as_ref().map(error).unwrap_or_default()
}

/// Prints each distinct error once, and gives the exit code of the gravest.
pub fn errors<'a>(errors: impl IntoIterator<Item = &'a Error>) -> Exit {
    let mut seen = std::collections::HashSet::new();
    errors.into_iter().filter(|error| seen.insert(&error.message)).map(error).max().unwrap_or_default()
}

pub fn warning(text: &str) {
    line("warning:", Style::new().yellow().bold(), text);
}

pub fn note(text: &str) {
    line("note:", Style::new().cyan(), text);
}

/// A native command line.
pub fn trace(label: &str, text: &str) {
    line(label, Style::new().dimmed(), text);
}

pub fn can_ask() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

/// Asks a question to which anything but yes means no.
pub fn confirm(question: &str) -> bool {
    let _ = write!(io::stderr(), "{} [y/N] ", inert(question));
    let mut answer = String::new();
    io::stdin().read_line(&mut answer).is_ok() && matches!(answer.trim().to_lowercase().as_str(), "y" | "yes")
}
