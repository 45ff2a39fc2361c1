//! The list pane. It formats only the visible rows, so a long list is as fast as a short one.

use ratatui::{
    Frame,
    layout::Rect,
    style::Stylize,
    text::{Line, Span},
};

use super::{
    paint,
    paint::{GAP, Lines, blank, span},
};
use crate::{
    model::{Job, State, rollup},
    output::{self, Cell, Column, Layout, Value, style},
    ui::text,
    watch::{
        app::{App, Pane},
        list::{List, Row},
    },
};

/// Column widths fit the visible rows and this many first rows, so they seldom change on scrolling.
const SAMPLED: usize = 60;
const LONGEST_ID: usize = 24;
/// The mark, the arrow of an array, and a space.
const GUTTER: usize = 3;
/// In a list narrower than this, an array's progress bar replaces its time.
const WIDE_LIST: usize = 100;

static PROGRESS: Column<Job> = Column::extra("progress", |_, _| Value::Null);

pub fn draw(frame: &mut Frame, area: Rect, app: &mut App) {
    let list = &mut app.list;
    let height = paint::inner_height(area).saturating_sub(1).max(1);
    let top = list.top.min(list.rows.len().saturating_sub(height));
    list.top = top.clamp((list.cursor + 1).saturating_sub(height), list.cursor);
    let list = &app.list;
    let mut title = vec![span("Jobs", style::HEADING)];
    if !list.filter.is_empty() {
        let matching = list.rows.iter().filter(|row| row.task.is_none()).count();
        title.push(span(
            format!(
                "  /{}  {matching} of {}",
                list.filter,
                list.snapshot.rows.len()
            ),
            style::WAITING,
        ));
    }
    let marked = list.marked().len();
    if marked > 0 {
        title.push(span(format!("  {marked} marked"), style::PAUSED));
    }
    if let Some((column, is_reversed)) = list.layout.order.first() {
        title.push(span(
            format!(
                "  by {} {}",
                column.short_name(),
                if *is_reversed { '↓' } else { '↑' }
            ),
            style::ACCENT,
        ));
    }
    let (note, lines) = match list.rows.len() {
        0 => (
            String::new(),
            paint::paragraph(empty_message(list), style::QUIET, paint::inner_width(area)),
        ),
        all => (
            format!("{}/{all}", list.cursor + 1),
            lines(app, paint::inner_width(area), height),
        ),
    };
    paint::pane(frame, area, app.focus == Pane::List, title, &note, lines);
}

fn empty_message(list: &List) -> &'static str {
    match &list.snapshot {
        snapshot if !snapshot.rows.is_empty() => "no job matches the filter; Esc clears it",
        snapshot if snapshot.failure.is_some() => {
            "the jobs are not known: the scheduler does not answer"
        }
        snapshot if snapshot.updated_at.is_none() => "asking the scheduler…",
        _ => "no jobs; new ones will appear here, and a adds those that ended in the last day",
    }
}

fn lines(app: &App, max_width: usize, height: usize) -> Lines {
    let list = &app.list;
    let shown = &list.rows[list.top..list.rows.len().min(list.top + height)];
    let sampled: Vec<Row> = shown
        .iter()
        .chain(list.rows.iter().take(SAMPLED))
        .copied()
        .collect();
    let mut layout = Layout {
        columns: list.layout.columns.clone(),
        order: Vec::new(),
        ..list.layout
    };
    output::job::show_gpus(&mut layout, sampled.iter().map(|row| list.job(*row)));
    let shares_time = max_width < WIDE_LIST && !layout.chosen;
    if !shares_time
        && sampled
            .iter()
            .any(|row| !list.group(*row).progress.is_empty())
    {
        let after_state = layout
            .columns
            .iter()
            .position(|column| column.name == "state")
            .map(|at| at + 1);
        layout
            .columns
            .insert(after_state.unwrap_or(layout.columns.len()), &PROGRESS);
    }
    let bar = |row: Row, column: &Column<Job>| {
        let is_its_place = column.name == if shares_time { "time" } else { PROGRESS.name };
        let progress = &list.group(row).progress;
        (is_its_place && row.task.is_none() && !progress.is_empty())
            .then(|| bar(progress, if shares_time { 5 } else { 12 }))
    };
    let cell = |row: Row, column: &Column<Job>| match bar(row, column) {
        Some(bar) => Cell::new(&bar.iter().map(|span| &*span.content).collect::<String>()),
        None => cell(app, row, column),
    };
    let titles = layout
        .columns
        .iter()
        .map(|column| Cell::new(&column.title()).styled(style::HEADING));
    let rows = sampled
        .iter()
        .flat_map(|row| layout.columns.iter().map(|column| cell(*row, column)));
    let cells: Vec<Cell> = titles.chain(rows).collect();
    let widths = layout.widths(&cells, Some(max_width.saturating_sub(GUTTER)));
    let line = |(row, cells): (Option<Row>, &[Cell])| {
        let mut spans = row.map_or(vec![blank(GUTTER)], |row| gutter(list, row));
        for ((cell, column), width) in cells.iter().zip(&layout.columns).zip(&widths) {
            let Some(width) = *width else { continue };
            match row.and_then(|row| bar(row, column)) {
                Some(bar) => spans.extend(
                    bar.into_iter()
                        .chain([blank(width.saturating_sub(text::width(cell.text())) + GAP)]),
                ),
                None if row.is_some() && column.name == PROGRESS.name => {
                    spans.push(blank(width + GAP))
                }
                None => spans.extend(paint::padded(cell, width, column.right)),
            }
        }
        spans.pop();
        emphasised(list, row, paint::fitted(spans, max_width), max_width)
    };
    [None]
        .into_iter()
        .chain(shown.iter().copied().map(Some))
        .zip(cells.chunks(layout.columns.len()))
        .map(line)
        .collect()
}

fn cell(app: &App, row: Row, column: &Column<Job>) -> Cell {
    let job = app.list.job(row);
    let has_bar = !app.list.group(row).progress.is_empty();
    let cell = column.cell(job, &app.viewer);
    match column.name {
        "id" => Cell::new(&text::cut(cell.text(), LONGEST_ID)),
        // Completed tasks come last. They are left out while a progress bar shows them.
        "state" if job.tally.len() > 1 => {
            let (completed, mut rest): (Vec<_>, Vec<_>) = job
                .tally
                .iter()
                .partition(|(state, _)| *state == State::Completed);
            rest.extend(completed.into_iter().filter(|_| job.ended || !has_bar));
            Cell::new(&rollup::tally_text(&rest)).styled(cell.style)
        }
        _ => cell,
    }
}

fn gutter(list: &List, row: Row) -> Vec<Span<'static>> {
    let arrow = match row.task {
        Some(_) => "│ ",
        None if list.group(row).tasks.is_empty() => "  ",
        None if list.is_open(row) => "▾ ",
        None => "▸ ",
    };
    let mark = if list.marks.contains(&list.key(row)) {
        "●"
    } else {
        " "
    };
    vec![
        span(mark, style::PAUSED),
        span(
            arrow,
            if row.task.is_some() {
                style::QUIET
            } else {
                style::ACCENT
            },
        ),
    ]
}

/// Highlights the row under the cursor, and dims a stale row.
fn emphasised(
    list: &List,
    row: Option<Row>,
    mut line: Line<'static>,
    max_width: usize,
) -> Line<'static> {
    if row.is_some() && row == list.current() {
        line.push_span(blank(max_width.saturating_sub(line.width())));
        // A progress bar is not reversed, because its empty part would then look full.
        let lit = |span: Span<'static>| {
            if span.content.starts_with(['█', '▒', '░']) {
                span
            } else {
                paint::span(span.content, style::ACCENT).reversed()
            }
        };
        return line.spans.into_iter().map(lit).collect();
    }
    if row.is_some_and(|row| list.group(row).is_stale) {
        line.dim()
    } else {
        line
    }
}

/// An array's progress bar: completed, failed, running and pending tasks, then `ended/total`.
fn bar(tally: &[(State, u64)], length: usize) -> Vec<Span<'static>> {
    let count = |test: fn(State) -> bool| {
        tally
            .iter()
            .filter(|(state, _)| test(*state))
            .map(|(_, count)| count)
            .sum()
    };
    let counts: [u64; 4] = [
        count(|state| state == State::Completed),
        count(|state| state != State::Completed && !state.is_placed() && !state.is_waiting()),
        count(State::is_placed),
        count(State::is_waiting),
    ];
    let total: u64 = counts.iter().sum();
    // Each non-empty group gets at least one cell, so that one failure in a thousand is visible.
    // The largest group then grows or shrinks to give the bar its length. For example, the counts
    // [999, 1, 0, 0] in 12 cells give [11, 1, 0, 0].
    let mut cells =
        counts.map(|count| (count * length as u64 / total.max(1)).max(count.min(1)) as usize);
    let largest = (0..cells.len())
        .max_by_key(|kind| counts[*kind])
        .unwrap_or(0);
    cells[largest] = (cells[largest] + length)
        .saturating_sub(cells.iter().sum())
        .max(1);
    let symbols = [
        ("█", style::ACCENT),
        ("█", style::BAD),
        ("▒", style::GOOD),
        ("░", style::QUIET),
    ];
    cells
        .into_iter()
        .zip(symbols)
        .map(|(cells, (block, ink))| span(block.repeat(cells), ink))
        .chain([span(
            format!(" {}/{total}", counts[0] + counts[1]),
            style::PLAIN,
        )])
        .collect()
}
