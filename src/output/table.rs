//! Tables of many rows. The cells are padded here, because comfy-table needs four times the time
//! and five times the memory.

use std::{
    io::{self, Write},
    os::fd::AsFd,
};

use anstream::{AutoStream, ColorChoice, stream::RawStream};
use owo_colors::{OwoColorize, Style};

use super::{Cell, Column, Layout, style};
use crate::{model::Viewer, parallel, ui::text};

const GAP: usize = 2;
const USUAL_CELL_BYTES: usize = 12;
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

/// The cells of some rows. They are kept in one text, which needs less memory than a list.
struct Cells {
    /// One line for each cell. The line breaks of a cell itself are escaped.
    text: String,
    /// Empty if the screen has no colour.
    styles: Vec<Style>,
    /// For each column, the width of its widest cell that counts.
    widest: Vec<usize>,
}

impl Cells {
    fn new<R, T>(
        layout: &Layout<R>,
        screen: Screen,
        rows: &[T],
        cell: impl Fn(&T, &Column<R>) -> Cell,
    ) -> Cells {
        let mut cells = Cells {
            text: String::with_capacity(rows.len() * layout.columns.len() * USUAL_CELL_BYTES),
            styles: Vec::new(),
            widest: vec![0; layout.columns.len()],
        };
        for row in rows {
            for (column, widest) in layout.columns.iter().zip(&mut cells.widest) {
                let cell = cell(row, column);
                *widest = counted_width(column, &cell, screen.width).max(*widest);
                cells.text.push_str(cell.text());
                cells.text.push('\n');
                if screen.colour {
                    cells.styles.push(cell.style);
                }
            }
        }
        cells.text.shrink_to_fit();
        cells
    }
}

/// The width of the cell, or 0 if it is too wide to widen its column.
fn counted_width<R>(column: &Column<R>, cell: &Cell, screen_width: Option<usize>) -> usize {
    let limit = match screen_width {
        None => WIDEST_IN_A_PIPE,
        Some(_) if column.min_width.is_some() => usize::MAX,
        Some(_) => WIDEST_FIXED,
    };
    let width = text::width(cell.text());
    if width <= limit { width } else { 0 }
}

pub fn write<R: Sync>(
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
    let parts = parallel::map_chunks(rows, |rows| {
        Cells::new(layout, screen, rows, |row, column| column.cell(row, viewer))
    });
    let header = layout.header.then(|| {
        Cells::new(layout, screen, &[()], |(), column| {
            Cell::new(&column.title()).styled(style::HEADING)
        })
    });
    let widest: Vec<usize> = (0..columns.len())
        .map(|index| {
            parts
                .iter()
                .chain(&header)
                .map(|part| part.widest[index])
                .max()
                .unwrap_or(0)
        })
        .collect();
    let widths = layout.fit(&widest, screen.width);
    if let Some(header) = &header {
        write_rows(out, columns, &widths, header, screen)?;
    }
    let format = |part: &Cells| -> io::Result<Vec<u8>> {
        let mut text = Vec::with_capacity(2 * part.text.len());
        write_rows(&mut text, columns, &widths, part, screen)?;
        Ok(text)
    };
    parallel::pipeline(parts.iter(), format, |text| out.write_all(&text?))
}

fn write_rows<R>(
    out: &mut impl Write,
    columns: &[&Column<R>],
    widths: &[Option<usize>],
    cells: &Cells,
    screen: Screen,
) -> io::Result<()> {
    let last = widths.iter().rposition(Option::is_some).unwrap_or(0);
    let mut rest = cells.text.as_str();
    let mut styles = cells.styles.iter();
    while !rest.is_empty() {
        // `start` is where the next column starts, and `used` is the width written so far. After a
        // cell that was too wide, `used` is past `start`, and later cells are cut to catch up.
        let mut start = 0;
        let mut used = 0;
        for (index, (column, width)) in columns.iter().zip(widths).enumerate() {
            // Cells are short, so this is faster than `lines`.
            let end = rest.bytes().take_while(|byte| *byte != b'\n').count();
            let (text, style) = (&rest[..end], styles.next());
            rest = &rest[end + 1..];
            let Some(width) = *width else { continue };
            let at = if used == 0 {
                start
            } else {
                start.max(used + GAP)
            };
            let shown = match column.min_width.zip(screen.width) {
                Some((min_width, _)) => text::cut(
                    text,
                    (start + width).saturating_sub(at).max(min_width.min(width)),
                ),
                None => text.into(),
            };
            let length = text::width(&shown);
            let at = if column.right {
                at.max((start + width).saturating_sub(length))
            } else {
                at
            };
            pad(out, at - used)?;
            if let Some(style) = style.filter(|style| !style.is_plain()) {
                write!(out, "{}", shown.style(*style))?;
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
    pub fn widths(&self, cells: &[Cell], screen_width: Option<usize>) -> Vec<Option<usize>> {
        let mut widest = vec![0; self.columns.len()];
        for (position, cell) in cells.iter().enumerate() {
            let index = position % widest.len();
            widest[index] =
                widest[index].max(counted_width(self.columns[index], cell, screen_width));
        }
        self.fit(&widest, screen_width)
    }

    /// Fits columns whose widest cells have these widths to the screen.
    ///
    /// Each column starts as wide as its widest cell. If that is too wide for the screen, optional
    /// columns are dropped from the right. Then the columns that may be cut get a common limit, the
    /// highest at which the table fits. For example, three such columns of 30, 12 and 50 with 64
    /// characters to share get the limit 17, and become 17, 12 and 34 wide.
    fn fit(&self, widest: &[usize], screen_width: Option<usize>) -> Vec<Option<usize>> {
        let columns = &self.columns;
        let mut widths: Vec<Option<usize>> = widest.iter().copied().map(Some).collect();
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
