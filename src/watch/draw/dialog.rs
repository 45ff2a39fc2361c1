//! Draws a dialog over the panes.

use itertools::Itertools;
use ratatui::{
    Frame,
    layout::{Constraint, Rect},
    text::Line,
    widgets::Clear,
};

use super::{
    paint,
    paint::{Lines, span},
};
use crate::{
    model::{Job, Outcome, OutcomeKind, Viewer},
    output,
    output::{Format, Layout, View, style},
    watch::{app::App, dialog, dialog::Dialog},
};

const WIDEST: u16 = 90;
/// The most records that a box lists.
const MAX_LISTED: usize = 200;

pub fn draw(frame: &mut Frame, body: Rect, app: &mut App) {
    let is_whole = matches!(app.dialog, Some(Dialog::Inventory));
    let area = if is_whole {
        body
    } else {
        body.centered_horizontally(Constraint::Length(WIDEST))
    };
    let max_width = paint::inner_width(area);
    let (title, mut lines) = match &app.dialog {
        None | Some(Dialog::Filter | Dialog::Value { .. }) => return,
        Some(Dialog::Help) => (span("Keys", style::HEADING), super::help::lines(max_width)),
        Some(Dialog::Inventory) => (
            span("Queues and nodes", style::HEADING),
            inventory(app, max_width),
        ),
        Some(Dialog::Confirm(action, rows)) => (
            span(
                format!("{}? [y/N]", dialog::phrase(action, rows)),
                style::WAITING.bold(),
            ),
            jobs(rows, &app.viewer, max_width),
        ),
        Some(Dialog::Warnings(texts, _)) => {
            let lines = texts
                .iter()
                .flat_map(|words| paint::paragraph(words, style::PLAIN, max_width));
            (span("go on? [y/N]", style::BAD.bold()), lines.collect())
        }
        Some(Dialog::Outcomes(all)) => {
            let done = all
                .iter()
                .filter(|outcome| outcome.kind == OutcomeKind::Done)
                .count();
            (
                span(format!("{done} of {} done", all.len()), style::HEADING),
                outcomes(all, max_width),
            )
        }
    };
    let area = if is_whole {
        area
    } else {
        area.centered_vertically(Constraint::Length(lines.len().min(1000) as u16 + 2))
    };
    let note = paint::scrolled(&mut lines, &mut app.dialog_top, paint::inner_height(area));
    frame
        .buffer_mut()
        .set_style(body, ratatui::style::Style::new().dim().not_reversed());
    frame.render_widget(Clear, area);
    paint::pane(frame, area, true, vec![title], &note, lines);
}

fn rest(all: usize) -> Option<Line<'static>> {
    (all > MAX_LISTED)
        .then(|| span(format!("and {} more", all - MAX_LISTED), style::HEADING).into())
}

fn jobs(rows: &[Job], viewer: &Viewer, max_width: usize) -> Lines {
    let is_own = rows.iter().all(|job| viewer.owns(job));
    let view = if is_own {
        &output::job::VIEW
    } else {
        &output::job::WITH_USER
    };
    let mut lines = paint::table(
        &view.layout(Format::Table),
        &rows[..rows.len().min(MAX_LISTED)],
        viewer,
        max_width,
    );
    lines.extend(rest(rows.len()));
    lines
}

/// The outcomes of an action, with the failures first.
fn outcomes(all: &[Outcome], max_width: usize) -> Lines {
    let (done, others): (Vec<_>, Vec<_>) = all
        .iter()
        .partition(|outcome| outcome.kind == OutcomeKind::Done);
    let wrapped = |outcome: &Outcome| {
        let message = output::outcome::message(outcome);
        let id = span(
            format!("{}  ", crate::ui::text::cut(&outcome.id, 24)),
            style::HEADING,
        );
        paint::hanging(id, message.text(), message.style, max_width)
    };
    others
        .into_iter()
        .chain(done)
        .take(MAX_LISTED)
        .flat_map(wrapped)
        .chain(rest(all.len()))
        .collect()
}

fn inventory(app: &App, max_width: usize) -> Lines {
    let Some(inventory) = &app.inventory else {
        return paint::paragraph("asking the scheduler…", style::QUIET, max_width);
    };
    let age = super::age(app, inventory.updated_at);
    let status = match &inventory.failure {
        Some(error) => paint::paragraph(
            &format!("not up to date, from {age} ago: {error}"),
            style::BAD,
            max_width,
        ),
        None => paint::paragraph(&format!("from {age} ago"), style::QUIET, max_width),
    };
    let is_mixed = !inventory
        .queues
        .iter()
        .map(|queue| queue.cluster)
        .all_equal();
    let queues = trimmed(
        &output::queue::VIEW,
        &inventory.queues,
        is_mixed,
        &app.viewer,
        max_width,
    );
    let nodes = trimmed(
        &output::node::VIEW,
        &inventory.nodes,
        is_mixed,
        &app.viewer,
        max_width,
    );
    paint::stacked([queues, nodes, status])
}

/// A table without the columns that give no information.
fn trimmed<R>(
    view: &View<R>,
    all: &[R],
    is_mixed: bool,
    viewer: &Viewer,
    max_width: usize,
) -> Lines {
    let mut layout: Layout<R> = view.layout(Format::Table);
    let records = &all[..all.len().min(MAX_LISTED)];
    layout.trim(records, is_mixed, viewer);
    layout
        .columns
        .retain(|column| !column.name.starts_with("reason_"));
    paint::table(&layout, records, viewer, max_width)
        .into_iter()
        .chain(rest(all.len()))
        .collect()
}
