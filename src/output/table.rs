//! Tables of many rows. The cells are padded here, because comfy-table needs four times the time
//! and five times the memory.

use std::{
    io::{self, Write},
    os::fd::AsFd,
};

use anstream::{AutoStream, ColorChoice, stream::RawStream};
use owo_colors::{OwoColorize, Style};

use super::{Cell, Column, Layout, style};
use crate::{model::Viewer, ui::text};

const GAP: usize = 2;
/// A longer cell that may not be cut does not widen its column. It shifts the rest of its own row,
/// so that one long id does not make every row wide.
const WIDEST_FIXED: usize = 32;
const WIDEST_IN_A_PIPE: usize = 64;
/// Optional columns are dropped until each column that may be cut can be this wide.
const COMFORTABLE: usize = 15;

/// What the terminal or pipe that gets the output can show.
#[derive(Clone, Copy, Default)]
pub struct Screen {
    /// The width of the terminal, or `None` for a pipe.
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
        // `start` is where the next column starts, and `used` is the width written so far. After a
        // cell that was too wide, `used` is past `start`, and later cells are cut to catch up.
        let mut start = 0;
        let mut used = 0;
        for (index, ((cell, column), width)) in row.iter().zip(columns).zip(&widths).enumerate() {
            let Some(width) = *width else { continue };
            let at = if used == 0 {
                start
            } else {
                start.max(used + GAP)
            };
            let shown = match column.min_width.zip(screen.width) {
                Some((min_width, _)) => text::cut(
                    cell.text(),
                    (start + width).saturating_sub(at).max(min_width.min(width)),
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
            if screen.colour && !cell.style.is_plain() {
                write!(out, "{}", shown.style(cell.style))?;
            } else {
                out.write_all(shown.as_bytes())?;
            }
            start += width + GAP;
            used = at + length;
            if index == last {
                out.write_all(b"\n")?;
            }
        }
    }
    Ok(())
}

fn pad(out: &mut impl Write, length: usize) -> io::Result<()> {
    const SPACES: [u8; 64] = [b' '; 64];
    for done in (0..length).step_by(SPACES.len()) {
        out.write_all(&SPACES[..SPACES.len().min(length - done)])?;
    }
    Ok(())
}

impl<R> Layout<R> {
    /// The width of each column for these rows of cells, or `None` for a column that is dropped.
    ///
    /// Each column starts as wide as its widest cell. If that is too wide for the screen, optional
    /// columns are dropped from the right. Then the columns that may be cut get a common limit, the
    /// highest at which the table fits. For example, three such columns of 30, 12 and 50 with 64
    /// characters to share get the limit 17, and become 17, 12 and 34 wide.
    pub fn widths(&self, cells: &[Cell], screen_width: Option<usize>) -> Vec<Option<usize>> {
        let columns = &self.columns;
        let natural = |(index, column): (usize, &&Column<R>)| {
            let widest = match screen_width {
                None => WIDEST_IN_A_PIPE,
                Some(_) if column.min_width.is_some() => usize::MAX,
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
        let Some(screen_width) = screen_width else {
            return widths;
        };
        // The widths when each column that may be cut is limited to `level`, but not below its
        // minimum. The last column holds sentences, so its limit is twice as high.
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
                    .min_width
                    .map_or(usize::MAX, |min_width| min_width.max(share(index)))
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
                <= screen_width + GAP
        };
        for index in (0..columns.len())
            .rev()
            .filter(|index| columns[*index].optional && !self.chosen)
        {
            if !fits(&levelled(&widths, COMFORTABLE)) {
                widths[index] = None;
            }
        }
        (1..=screen_width)
            .rev()
            .map(|level| levelled(&widths, level))
            .find(|widths| fits(widths))
            .unwrap_or(levelled(&widths, 0))
    }
}
