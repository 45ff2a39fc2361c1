//! Tables of many rows. They are padded here, since comfy-table needs four times as long and five times the memory.

use std::{
    io::{
        Write, {self},
    },
    os::fd::AsFd,
};

use anstream::{AutoStream, ColorChoice, stream::RawStream};
use owo_colors::{OwoColorize, Style};

use super::{Cell, Column, Layout, style};
use crate::{model::Viewer, ui::text};

const GAP: usize = 2;
/// A longer cell that may not be cut pushes its own row aside, so that one long id does not widen them all.
const WIDEST_FIXED: usize = 32;
const WIDEST_IN_A_PIPE: usize = 64;
/// Optional columns are dropped until the others have this much, or all they need.
const COMFORTABLE: usize = 15;

/// Where output goes.
#[derive(Clone, Copy, Default)]
pub struct Screen {
    /// A pipe has none.
    pub width: Option<usize>,
    pub colour: bool,
}

impl Screen {
    pub fn of(stream: &(impl RawStream + AsFd)) -> Screen {
        let size = rustix::termios::tcgetwinsize(stream).ok();
        Screen {
            width: size
                .map(|size| usize::from(size.ws_col))
                .filter(|width| *width > 0),
            colour: AutoStream::choice(stream) != ColorChoice::Never,
        }
    }

    pub fn paint(self, text: &str, style: Style) -> String {
        if self.colour {
            text.style(style).to_string()
        } else {
            text.into()
        }
    }
}

pub fn write<R>(
    out: &mut impl Write,
    layout: &Layout<R>,
    rows: &[&R],
    viewer: &Viewer,
    screen: Screen,
) -> io::Result<()> {
    let columns = &layout.columns;
    if rows.is_empty() || columns.is_empty() {
        return Ok(());
    }
    let titles = columns
        .iter()
        .filter(|_| layout.header)
        .map(|column| Cell::new(&column.title()).styled(style::HEADING));
    let cells: Vec<Cell> = titles
        .chain(
            rows.iter()
                .flat_map(|row| columns.iter().map(|column| column.cell(row, viewer))),
        )
        .collect();
    let widths = layout.widths(&cells, screen.width);
    let last = widths.iter().rposition(Option::is_some).unwrap_or(0);
    for row in cells.chunks(columns.len()) {
        // Where the next cell should start, and how far the line has come.
        let (mut start, mut used) = (0, 0);
        for (index, ((cell, column), width)) in row.iter().zip(columns).zip(&widths).enumerate() {
            let Some(width) = *width else { continue };
            let at = if used == 0 {
                start
            } else {
                start.max(used + GAP)
            };
            let shown = match column.floor.zip(screen.width) {
                Some((floor, _)) => text::cut(
                    cell.text(),
                    (start + width).saturating_sub(at).max(floor.min(width)),
                ),
                None => cell.text().into(),
            };
            let length = text::width(&shown);
            let at = if column.right {
                at.max((start + width).saturating_sub(length))
            } else {
                at
            };
            pad(out, at - used)?;
            match screen.colour && !cell.style.is_plain() {
                true => write!(out, "{}", shown.style(cell.style))?,
                false => out.write_all(shown.as_bytes())?,
            }
            (start, used) = (start + width + GAP, at + length);
            if index == last {
                out.write_all(b"\n")?;
            }
        }
    }
    Ok(())
}

fn pad(out: &mut impl Write, length: usize) -> io::Result<()> {
    const SPACES: [u8; 64] = [b' '; 64];
    (0..length)
        .step_by(SPACES.len())
        .try_for_each(|done| out.write_all(&SPACES[..SPACES.len().min(length - done)]))
}

impl<R> Layout<R> {
    /// The width of each column for these rows of cells; none for a column that has to go.
    pub fn widths(&self, cells: &[Cell], room: Option<usize>) -> Vec<Option<usize>> {
        let columns = &self.columns;
        let natural = |(index, column): (usize, &&Column<R>)| {
            let widest = match room {
                None => WIDEST_IN_A_PIPE,
                Some(_) if column.floor.is_some() => usize::MAX,
                Some(_) => WIDEST_FIXED,
            };
            let widths = cells
                .iter()
                .skip(index)
                .step_by(columns.len())
                .map(|cell| text::width(cell.text()));
            Some(widths.filter(|width| *width <= widest).max().unwrap_or(0))
        };
        let mut widths: Vec<Option<usize>> = columns.iter().enumerate().map(natural).collect();
        let Some(room) = room else { return widths };
        // The widths if no column that may be cut were wider than `level`, or than its floor. The last column holds
        // sentences, and gets twice as much.
        let levelled = |widths: &[Option<usize>], level: usize| -> Vec<Option<usize>> {
            let share = |index: usize| {
                if index + 1 == columns.len() {
                    2 * level
                } else {
                    level
                }
            };
            let limit = |index: usize| {
                columns[index]
                    .floor
                    .map_or(usize::MAX, |floor| floor.max(share(index)))
            };
            widths
                .iter()
                .enumerate()
                .map(|(index, width)| width.map(|width| width.min(limit(index))))
                .collect()
        };
        let fits = |widths: &[Option<usize>]| {
            widths
                .iter()
                .flatten()
                .map(|width| width + GAP)
                .sum::<usize>()
                <= room + GAP
        };
        for index in (0..columns.len())
            .rev()
            .filter(|index| columns[*index].optional && !self.chosen)
        {
            if !fits(&levelled(&widths, COMFORTABLE)) {
                widths[index] = None;
            }
        }
        (1..=room)
            .rev()
            .map(|level| levelled(&widths, level))
            .find(|widths| fits(widths))
            .unwrap_or(levelled(&widths, 0))
    }
}
