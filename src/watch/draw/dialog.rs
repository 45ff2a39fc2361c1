//! Draws a dialog over the panes.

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
    model::{Job, Outcome, OutcomeKind, Viewer, units},
    output,
    output::{Format, Layout, View, style},
    watch::{app::App, dialog, dialog::Dialog},
};

const WIDEST: u16 = 90;
/// The most records that a box lists.
const MOST_LISTED: usize = 200;

pub fn draw(frame: &mut Frame, body: Rect, app: &mut App) {
    let is_whole = matches!(app.dialog, Some(Dialog::Inventory));
    let area = if is_whole {
        body
    } else {
        body.centered_horizontally(Constraint::Length(WIDEST))
    };
    let room = paint::room(area);
    let (title, mut lines) = match &app.dialog {
        None | Some(Dialog::Filter | Dialog::Value { .. }) => return,
        Some(Dialog::Help) => (span("Keys", style::HEADING), super::help::lines(room)),
        Some(Dialog::Inventory) => (
            span("Queues and nodes", style::HEADING),
            inventory(app, room),
        ),
        Some(Dialog::Confirm(action, rows)) => (
            span(
                format!("{}? [y/N]", dialog::phrase(action, rows)),
                style::WAITING.bold(),
            ),
            jobs(rows, &app.viewer, room),
        ),
        Some(Dialog::Cautions(texts, _)) => {
            let lines = texts
                .iter()
                .flat_map(|words| paint::paragraph(words, style::PLAIN, room));
            (span("go on? [y/N]", style::BAD.bold()), lines.collect())
        }
        Some(Dialog::Outcomes(all)) => {
            let done = all
                .iter()
                .filter(|outcome| outcome.kind == OutcomeKind::Done)
                .count();
            (
                span(format!("{done} of {} done", all.len()), style::HEADING),
                outcomes(all, room),
            )
        }
    };
    let area = if is_whole {
        area
    } else {
        area.centered_vertically(Constraint::Length(lines.len().min(1000) as u16 + 2))
    };
    let note = paint::scrolled(&mut lines, &mut app.dialog_top, paint::depth(area));
    frame
        .buffer_mut()
        .set_style(body, ratatui::style::Style::new().dim().not_reversed());
    frame.render_widget(Clear, area);
    paint::pane(frame, area, true, vec![title], &note, lines);
}

fn rest(all: usize) -> Option<Line<'static>> {
    (all > MOST_LISTED)
        .then(|| span(format!("and {} more", all - MOST_LISTED), style::HEADING).into())
}

fn jobs(rows: &[Job], viewer: &Viewer, room: usize) -> Lines {
    let is_own = rows.iter().all(|job| job.user == viewer.user);
    let view = if is_own {
        &output::job::VIEW
    } else {
        &output::job::WITH_USER
    };
    let mut lines = paint::table(
        &view.layout(Format::Table),
        &rows[..rows.len().min(MOST_LISTED)],
        viewer,
        room,
    );
    lines.extend(rest(rows.len()));
    lines
}

/// The outcomes of an action, with the failures first.
fn outcomes(all: &[Outcome], room: usize) -> Lines {
    let (done, others): (Vec<_>, Vec<_>) = all
        .iter()
        .partition(|outcome| outcome.kind == OutcomeKind::Done);
    let wrapped = |outcome: &Outcome| {
        let message = output::outcome::message(outcome);
        let id = span(
            format!("{}  ", crate::ui::text::cut(&outcome.id, 24)),
            style::HEADING,
        );
        paint::hanging(id, message.text(), message.style, room)
    };
    others
        .into_iter()
        .chain(done)
        .take(MOST_LISTED)
        .flat_map(wrapped)
        .chain(rest(all.len()))
        .collect()
}

fn inventory(app: &App, room: usize) -> Lines {
    let Some(inventory) = &app.inventory else {
        return paint::paragraph("asking the scheduler…", style::QUIET, room);
    };
    let age = units::duration((app.now() - inventory.heard_at).max(0) as u64);
    let status = match &inventory.failure {
        Some(error) => paint::paragraph(
            &format!("not up to date, from {age} ago: {error}"),
            style::BAD,
            room,
        ),
        None => paint::paragraph(&format!("from {age} ago"), style::QUIET, room),
    };
    let is_mixed = inventory
        .queues
        .iter()
        .any(|queue| queue.cluster != inventory.queues[0].cluster);
    let queues = trimmed(
        &output::queue::VIEW,
        &inventory.queues,
        is_mixed,
        &app.viewer,
        room,
    );
    let nodes = trimmed(
        &output::node::VIEW,
        &inventory.nodes,
        is_mixed,
        &app.viewer,
        room,
    );
    [queues, nodes, status]
        .into_iter()
        .filter(|part| !part.is_empty())
        .collect::<Vec<_>>()
        .join(&Line::default())
}

/// A table without the columns that give no information.
fn trimmed<R>(view: &View<R>, all: &[R], is_mixed: bool, viewer: &Viewer, room: usize) -> Lines {
    let mut layout: Layout<R> = view.layout(Format::Table);
    let records = &all[..all.len().min(MOST_LISTED)];
    layout.trim(records, is_mixed, viewer);
    layout
        .columns
        .retain(|column| !column.name.starts_with("reason_"));
    paint::table(&layout, records, viewer, room)
        .into_iter()
        .chain(rest(all.len()))
        .collect()
}
