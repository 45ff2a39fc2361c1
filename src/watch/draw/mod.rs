//! Draws the screen: the layout of the panes, the header and the footer.

mod dialog;
mod help;
mod job;
mod list;
mod log;
mod paint;

use ratatui::{
    Frame,
    layout::{Constraint, Layout, Rect},
    style::Stylize,
    text::{Line, Span},
};

use self::paint::{blank, fitted, span};
use super::{
    app::{App, Pane},
    dialog::Dialog,
};
use crate::{
    model::{State, Time, units},
    output::style,
    program,
};

const MIN_WIDTH: u16 = 40;
const MIN_HEIGHT: u16 = 10;
/// From this width, the job and its log are side by side.
const WIDE: u16 = 116;
/// From this height, a narrower screen shows the job above its log.
const TALL: u16 = 40;
/// The list is marked as stale when a poll has taken this many seconds.
const STALE_AFTER: Time = 5;

pub fn screen(frame: &mut Frame, app: &mut App) {
    let area = frame.area();
    if area.width < MIN_WIDTH || area.height < MIN_HEIGHT {
        let lines = paint::paragraph(
            "the terminal is too small; q quits",
            style::WAITING,
            area.width.into(),
        );
        return paint::render_lines(frame, area, lines);
    }
    let mut alarm = alarm(app).map_or(Vec::new(), |words| {
        paint::hanging(blank(1), &words, style::BAD.bold(), area.width.into())
    });
    alarm.truncate(2);
    let heights = [
        Constraint::Length(1),
        Constraint::Length(alarm.len() as u16),
        Constraint::Fill(1),
        Constraint::Length(1),
    ];
    let [head, below, body, foot] = Layout::vertical(heights).areas(area);
    frame.render_widget(header(app, head.width.into()), head);
    paint::render_lines(frame, below, alarm);
    app.areas = panes(app, body);
    for (pane, area) in app.areas.clone() {
        match pane {
            Pane::List => list::draw(frame, area, app),
            Pane::Job => job::draw(frame, area, app),
            Pane::Log => log::draw(frame, area, app),
        }
    }
    dialog::draw(frame, body, app);
    footer(frame, foot, app);
}

fn panes(app: &App, body: Rect) -> Vec<(Pane, Rect)> {
    if app.list.snapshot.rows.is_empty() {
        return vec![(Pane::List, body)];
    } else if app.is_zoomed {
        return vec![(app.focus, body)];
    }
    // The height counts the rows that the filter hides too, so that typing does not move the panes.
    let rows = app
        .list
        .rows
        .len()
        .max(app.list.snapshot.rows.len())
        .clamp(3, 1000) as u16;
    let [list, lower] = Layout::vertical([
        Constraint::Length((rows + 3).min(body.height.div_ceil(2) + 1)),
        Constraint::Fill(1),
    ])
    .areas(body);
    let halves = [Constraint::Fill(1); 2];
    let [job, log] = match body {
        _ if body.width >= WIDE => Layout::horizontal(halves).areas(lower),
        _ if body.height >= TALL => Layout::vertical(halves).areas(lower),
        _ => {
            return vec![
                (Pane::List, list),
                (
                    if app.focus == Pane::List {
                        app.lower
                    } else {
                        app.focus
                    },
                    lower,
                ),
            ];
        }
    };
    vec![(Pane::List, list), (Pane::Job, job), (Pane::Log, log)]
}

fn age(app: &App, since: Time) -> String {
    units::duration((app.now() - since).max(0) as u64)
}

/// When the current poll started, if it is taking too long.
fn overdue(app: &App) -> Option<Time> {
    app.polling_since
        .filter(|since| app.now() - since >= STALE_AFTER)
}

fn alarm(app: &App) -> Option<String> {
    let snapshot = &app.list.snapshot;
    let waiting =
        overdue(app).map(|since| format!("no answer from the scheduler for {}", age(app, since)));
    let why = snapshot
        .failure
        .as_ref()
        .map(|failure| failure.message.clone())
        .or(waiting.clone())?;
    Some(match snapshot.updated_at {
        Some(at) if snapshot.is_stale || waiting.is_some() => {
            format!("STALE, from {} ago: {why}", age(app, at))
        }
        _ if snapshot.rows.is_empty() => why,
        _ => format!("INCOMPLETE: {why}"),
    })
}

/// The name, the counts by state, and the age of the list.
fn header(app: &App, width: usize) -> Line<'static> {
    let snapshot = &app.list.snapshot;
    let status = match snapshot.updated_at {
        _ if app.is_demo => span("demo ", style::QUIET),
        Some(at) if snapshot.is_stale || overdue(app).is_some() => {
            span(format!("{} old ", age(app, at)), style::BAD.bold())
        }
        Some(at) if width < 100 => span(format!("{} ago ", age(app, at)), style::QUIET),
        Some(at) => span(
            format!(
                "{} ago, every {} ",
                age(app, at),
                units::duration(app.pace.interval())
            ),
            style::QUIET,
        ),
        None => blank(0),
    };
    let mut spans = vec![span(format!(" {} ", program::called()), style::ACCENT.bold()).reversed()];
    // Completed jobs come last, so they are the first to be cut from a narrow line.
    let (completed, rest): (Vec<_>, Vec<_>) = snapshot
        .tally
        .iter()
        .partition(|(state, _)| *state == State::Completed);
    for (state, count) in rest.into_iter().chain(completed) {
        let ink = style::of_state(state);
        spans.extend([
            span(format!("  {count} "), ink.bold()),
            span(state.name(), ink),
        ]);
    }
    let mut line = fitted(spans, width.saturating_sub(status.width() + 1));
    line.extend([
        blank(width.saturating_sub(line.width() + status.width())),
        status,
    ]);
    line
}

fn footer(frame: &mut Frame, area: Rect, app: &App) {
    let width = usize::from(area.width);
    let typed = match &app.dialog {
        Some(Dialog::Filter) if app.focus == Pane::Log => {
            Some(("lines with", &app.log.filter, None))
        }
        Some(Dialog::Filter) => Some(("filter", &app.list.filter, None)),
        Some(Dialog::Value {
            wanted,
            text,
            problem,
            ..
        }) => Some((wanted.label(), text, problem.as_ref())),
        _ => None,
    };
    let spans = if let Some((label, text, problem)) = typed {
        let mut spans = vec![
            span(format!(" {label}: "), style::ACCENT),
            span(text, style::PLAIN),
        ];
        let end = spans.iter().map(Span::width).sum::<usize>().min(width - 1);
        frame.set_cursor_position((area.x + end as u16, area.y));
        if let Some(problem) = problem {
            spans.push(span(format!("  {problem}"), style::BAD));
        }
        spans
    } else if let Some((text, ink)) = app.notice() {
        vec![blank(1), span(text, ink)]
    } else if let Some(running_action) = &app.running_action {
        vec![span(
            format!(" asking to {running_action}…"),
            style::WAITING,
        )]
    } else {
        hints(app, width)
    };
    frame.render_widget(fitted(spans, width), area);
}

/// As many key hints as fit. `?` comes first, because it shows all the others.
fn hints(app: &App, width: usize) -> Vec<Span<'static>> {
    let keys = match (&app.dialog, app.focus) {
        (Some(Dialog::Confirm(..) | Dialog::Warnings(..)), _) => "y yes,n no",
        (Some(_), _) => "Esc close,↑↓ scroll",
        (None, Pane::List) => {
            "? keys,q quit,/ filter,l log,c cancel,h hold,r release,s sort,Tab pane,Space mark,n nodes,a history"
        }
        (None, Pane::Job) => "? keys,q quit,Esc back,↑↓ scroll,Tab log,z zoom",
        (None, Pane::Log) => {
            "? keys,q quit,Esc back,/ search,e errors,G follow,w wrap,p pager,z zoom"
        }
    };
    let mut used = 0;
    let fitting = keys.split(',').take_while(|hint| {
        used += hint.chars().count() + 2;
        used <= width + 1
    });
    let hint = |(key, what)| {
        [
            span(format!(" {key} "), style::ACCENT.bold()),
            span(format!("{what} "), style::QUIET),
        ]
    };
    let mut spans: Vec<_> = fitting
        .filter_map(|hint| hint.split_once(' '))
        .flat_map(hint)
        .collect();
    if let Some(last) = spans.last_mut() {
        last.content = last.content.trim_end().to_string().into();
    }
    spans
}
