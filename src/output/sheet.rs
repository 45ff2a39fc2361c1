//! Pages about one job: labelled lines whose text wraps with an indent on a narrow terminal.

use std::io::{self, Write};

use comfy_table::{ColumnConstraint, ContentArrangement, Table, presets};
use owo_colors::Style;

use super::{Layout, Screen, style};
use crate::{error::Result, model::Viewer, ui::text};

const INDENT: usize = 2;

/// A label, which may be empty, and its text.
pub type Line = (&'static str, String);

pub struct Sheet {
    screen: Screen,
    text: Vec<u8>,
}

impl Sheet {
    pub fn new() -> Sheet {
        Sheet {
            screen: Screen::of(&io::stdout()),
            text: Vec::new(),
        }
    }

    /// A line that is never wrapped, so that it can be copied.
    pub fn line(&mut self, pieces: &[(&str, Style)]) {
        let line: String = pieces
            .iter()
            .map(|(piece, style)| self.screen.paint(&text::escape(piece), *style))
            .collect();
        let _ = writeln!(self.text, "{}", line.trim_end());
    }

    /// An empty line, unless nothing came before.
    pub fn gap(&mut self) {
        if !self.text.is_empty() {
            self.text.push(b'\n');
        }
    }

    /// A wrapped sentence that starts with `subject`, in the given style, and goes on with `rest`.
    pub fn sentence(&mut self, indent: usize, (subject, subject_style): (&str, Style), rest: &str) {
        let whole = format!("{subject}{rest}");
        for (index, line) in self.wrapped(&[vec![&whole]], indent).iter().enumerate() {
            let (first, rest) = line
                .strip_prefix(&*text::escape(subject))
                .filter(|_| index == 0)
                .map_or(("", &**line), |rest| (subject, rest));
            self.line(&[
                (&" ".repeat(indent), style::PLAIN),
                (first, subject_style),
                (rest, style::PLAIN),
            ]);
        }
    }

    pub fn labelled<'a>(&mut self, lines: impl IntoIterator<Item = (&'a str, &'a str)>) {
        let rows: Vec<Vec<&str>> = lines
            .into_iter()
            .map(|(label, text)| vec![label, text])
            .collect();
        let width = rows.iter().map(|row| row[0].len()).max().unwrap_or(0);
        for line in self.wrapped(&rows, INDENT) {
            let (label, rest) = line.split_at_checked(width).unwrap_or((&line, ""));
            self.line(&[
                (&" ".repeat(INDENT), style::PLAIN),
                (label, style::ACCENT),
                (rest, style::PLAIN),
            ]);
        }
    }

    /// Lays out the rows as columns. Only the last cell of each row is wrapped.
    fn wrapped(&self, rows: &[Vec<&str>], indent: usize) -> Vec<String> {
        let mut table = Table::new();
        table.load_style(presets::NOTHING).force_no_tty();
        table.add_rows(
            rows.iter()
                .map(|row| row.iter().map(|cell| text::escape(cell))),
        );
        if let Some(width) = self.screen.width {
            table
                .set_content_arrangement(ContentArrangement::Dynamic)
                .set_width(width.saturating_sub(indent).try_into().unwrap_or(u16::MAX));
        }
        let last = table.column_count().saturating_sub(1);
        for (index, column) in table.column_iter_mut().enumerate() {
            column.set_padding((0, if index < last { 2 } else { 0 }));
            if index < last {
                column.set_constraint(ColumnConstraint::ContentWidth);
            }
        }
        table.lines().collect()
    }

    pub fn table<R: Sync>(&mut self, layout: &Layout<R>, records: &[R], viewer: &Viewer) {
        let screen = Screen {
            width: self.screen.width.map(|width| width.saturating_sub(INDENT)),
            ..self.screen
        };
        let lines = layout.table_text(records, viewer, screen);
        for line in lines.split_inclusive(|byte| *byte == b'\n') {
            self.text.extend([b' '; INDENT].iter().chain(line));
        }
    }

    pub fn print(self) -> Result<()> {
        Ok(io::stdout().write_all(&self.text)?)
    }
}
