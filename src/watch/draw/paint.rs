//! Drawing helpers for all panes. All text goes through `span`, which escapes control characters.

use itertools::Itertools;
use ratatui::{
    Frame,
    layout::Rect,
    style::{Color, Modifier, Style},
    text::{Line, Span},
    widgets::{Block, BorderType, Padding},
};
use unicode_width::UnicodeWidthChar;

use crate::{
    model::Viewer,
    output::{Cell, Layout, style},
    ui::text,
};

pub type Lines = Vec<Line<'static>>;
pub type Ink = owo_colors::Style;

pub const GAP: usize = 2;

fn style_of(ink: Ink) -> Style {
    let plain = Style::new();
    let palette = [
        (style::PLAIN, plain),
        (style::GOOD, plain.fg(Color::Green)),
        (style::WAITING, plain.fg(Color::Yellow)),
        (style::PAUSED, plain.fg(Color::Magenta)),
        (style::BAD, plain.fg(Color::Red)),
        (style::ACCENT, plain.fg(Color::Cyan)),
        (style::QUIET, plain.add_modifier(Modifier::DIM)),
    ];
    let found = palette
        .into_iter()
        .find(|(known, _)| known.bold() == ink.bold())
        .map_or(plain, |(_, style)| style);
    if ink == ink.bold() {
        found.add_modifier(Modifier::BOLD)
    } else {
        found
    }
}

pub fn span(words: impl AsRef<str>, ink: Ink) -> Span<'static> {
    Span::styled(text::escape(words.as_ref()).into_owned(), style_of(ink))
}

pub fn blank(width: usize) -> Span<'static> {
    Span::raw(" ".repeat(width))
}

/// Joins spans into a line, and cuts it with an ellipsis if it is wider than `max_width`.
pub fn fitted(mut spans: Vec<Span<'static>>, max_width: usize) -> Line<'static> {
    let mut left = max_width;
    spans.retain_mut(|span| {
        let is_visible = left > 0;
        span.content = text::cut(&span.content, left).into_owned().into();
        left = left.saturating_sub(span.width());
        is_visible
    });
    spans.into()
}

/// Splits escaped text into pieces no wider than `max_width`. With `by_words`, it prefers to split at a space.
pub fn wrap(mut rest: &str, max_width: usize, by_words: bool) -> Vec<&str> {
    let mut pieces = Vec::new();
    loop {
        let mut used = 0;
        let overflow = rest.char_indices().find(|(at, c)| {
            used += c.width().unwrap_or(0);
            used > max_width && *at > 0
        });
        let Some((end, next)) = overflow else {
            pieces.push(rest);
            return pieces;
        };
        let space = if next == ' ' {
            Some(end)
        } else {
            rest[..end].rfind(' ')
        }
        .filter(|at| by_words && *at > 0);
        pieces.push(&rest[..space.unwrap_or(end)]);
        rest = space.map_or(&rest[end..], |at| rest[at..].trim_start());
    }
}

/// Wraps text with a hanging indent. The first line starts with `prefix`.
pub fn hanging(prefix: Span<'static>, words: &str, ink: Ink, max_width: usize) -> Lines {
    let indent = prefix.width();
    let words = text::escape(words);
    let mut prefix = Some(prefix);
    wrap(&words, max_width.saturating_sub(indent).max(1), true)
        .into_iter()
        .map(|piece| vec![prefix.take().unwrap_or(blank(indent)), span(piece, ink)].into())
        .collect()
}

pub fn paragraph(words: &str, ink: Ink, max_width: usize) -> Lines {
    hanging(blank(0), words, ink, max_width)
}

/// Joins the sections that are not empty, with a blank line between them.
pub fn stacked(sections: impl IntoIterator<Item = Lines>) -> Lines {
    sections
        .into_iter()
        .filter(|section| !section.is_empty())
        .collect::<Vec<_>>()
        .join(&Line::default())
}

/// A cell at its column's width, and the gap after it.
pub fn padded(cell: &Cell, width: usize, is_right: bool) -> [Span<'static>; 2] {
    let shown = text::cut(cell.text(), width.max(1));
    let spare = width.saturating_sub(text::width(&shown));
    if is_right {
        [span(" ".repeat(spare) + &shown, cell.style), blank(GAP)]
    } else {
        [span(shown, cell.style), blank(spare + GAP)]
    }
}

pub fn table<R>(layout: &Layout<R>, records: &[R], viewer: &Viewer, max_width: usize) -> Lines {
    let columns = &layout.columns;
    if records.is_empty() || columns.is_empty() {
        return Vec::new();
    }
    let titles = columns
        .iter()
        .map(|column| Cell::new(&column.title()).styled(style::HEADING));
    let rows = records
        .iter()
        .flat_map(|record| columns.iter().map(|column| column.cell(record, viewer)));
    let cells: Vec<Cell> = titles.chain(rows).collect();
    let widths = layout.widths(&cells, Some(max_width));
    let line = |cells: &[Cell]| {
        let mut spans: Vec<_> = cells
            .iter()
            .zip(columns)
            .zip(&widths)
            .filter_map(|((cell, column), width)| Some(padded(cell, (*width)?, column.right)))
            .flatten()
            .collect();
        spans.pop();
        fitted(spans, max_width)
    };
    cells.chunks(columns.len()).map(line).collect()
}

/// The width inside a frame.
pub fn inner_width(area: Rect) -> usize {
    area.width.saturating_sub(4).into()
}

/// The height inside a frame.
pub fn inner_height(area: Rect) -> usize {
    area.height.saturating_sub(2).into()
}

/// Draws lines inside a border, with a title at the top and a note at the bottom.
pub fn pane(
    frame: &mut Frame,
    area: Rect,
    has_focus: bool,
    title: Vec<Span<'static>>,
    note: &str,
    lines: Lines,
) {
    let edge = style_of(if has_focus {
        style::ACCENT
    } else {
        style::QUIET
    });
    let spaced = |spans| {
        let words = fitted(spans, inner_width(area).saturating_sub(2)).spans;
        Line::from([vec![blank(1)], words, vec![blank(1)]].concat()).style(Style::reset())
    };
    let block = Block::bordered()
        .border_type(BorderType::Rounded)
        .border_style(edge)
        .padding(Padding::horizontal(1));
    let inside = block.inner(area);
    frame.render_widget(block, area);
    frame
        .buffer_mut()
        .set_line(inside.x, area.y, &spaced(title), inside.width);
    if !note.is_empty() {
        let note = spaced(vec![span(note, style::QUIET)]);
        let start = inside
            .right()
            .saturating_sub(note.width() as u16)
            .max(inside.x);
        frame
            .buffer_mut()
            .set_line(start, area.bottom().saturating_sub(1), &note, inside.width);
    }
    render_lines(frame, inside, lines);
}

/// Draws as many lines as fit in the area.
pub fn render_lines(frame: &mut Frame, area: Rect, lines: Lines) {
    for (line, row) in lines.into_iter().zip(area.rows()) {
        frame.render_widget(line, row);
    }
}

/// Drops the lines above `top`. Returns a note such as `↑ 3  ↓ 12` about the lines that are not visible.
pub fn scrolled(lines: &mut Lines, top: &mut usize, height: usize) -> String {
    *top = (*top).min(lines.len().saturating_sub(height));
    lines.drain(..*top);
    let below = lines.len().saturating_sub(height);
    [(*top, '↑'), (below, '↓')]
        .into_iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, arrow)| format!("{arrow} {count}"))
        .join("  ")
}
