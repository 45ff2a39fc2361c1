//! Everything that goes to stdout. One list of columns for each kind of record drives the table,
//! JSON, CSV, `--columns`, `--sort` and completion.

pub mod clusters;
mod column;
mod csv;
pub mod details;
pub mod diagnosis;
pub mod doctor;
pub mod gpus;
pub mod job;
mod json;
pub mod limits;
pub mod log;
pub mod node;
pub mod outcome;
pub mod queue;
pub mod reservation;
pub mod sheet;
pub mod step;
pub mod style;
pub mod summary;
mod table;
pub mod top;
pub mod usage;
mod value;

use std::io::{self, BufWriter, Write};

pub use self::{
    column::{Column, Layout, View},
    table::Screen,
    value::{Cell, Value},
};
use crate::{error::Result, machine::process, model::Viewer};

/// More rows than this do not fit in a pipe of the usual size.
const MANY_ROWS: usize = 1_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Table,
    Json,
    Csv,
}

pub fn stdout() -> impl Write {
    BufWriter::with_capacity(1 << 16, io::stdout().lock())
}

/// Prints lines that are ready, such as ids.
pub fn lines(lines: impl IntoIterator<Item = impl std::fmt::Display>) -> Result<()> {
    let mut out = stdout();
    for line in lines {
        writeln!(out, "{line}")?;
    }
    Ok(out.flush()?)
}

impl<R: Sync> Layout<R> {
    /// Prints the records in the chosen order. A table without rows prints nothing.
    pub fn print(&self, records: &[R], viewer: &Viewer) -> Result<()> {
        let rows = self.ordered(records, viewer);
        if rows.len() > MANY_ROWS {
            process::enlarge(io::stdout());
        }
        let mut out = stdout();
        match self.format {
            Format::Table => {
                table::write(&mut out, self, &rows, viewer, Screen::of(&io::stdout()))?
            }
            Format::Json => json::write(&mut out, &self.columns, &rows, viewer)?,
            Format::Csv => csv::write(&mut out, self, &rows, viewer)?,
        }
        Ok(out.flush()?)
    }

    /// The table as text, at the width of stderr, for a question.
    pub fn for_question(&self, records: &[R], viewer: &Viewer) -> Vec<u8> {
        self.table_text(records, viewer, Screen::of(&io::stderr()))
    }

    fn table_text(&self, records: &[R], viewer: &Viewer, screen: Screen) -> Vec<u8> {
        let rows = self.ordered(records, viewer);
        let mut text = Vec::new();
        let _ = table::write(&mut text, self, &rows, viewer, screen);
        text
    }
}
