//! The job pane: why the selected job is pending or how it ended, its usage and its details.

use ratatui::{Frame, layout::Rect, text::Span};

use super::{
    paint,
    paint::{Lines, blank, span},
};
use crate::{
    model::{Job, details::Outlook},
    output,
    output::{Format, sheet, style},
    ui::text,
    watch::{
        app::{App, Pane},
        message::Page,
    },
};

const LABEL: usize = 11;
const LONGEST_FACT: usize = 400;
const MAX_CASES: usize = 20;
const MAX_STEPS: usize = 50;

pub fn draw(frame: &mut Frame, area: Rect, app: &mut App) {
    let mut title = vec![span("Job", style::HEADING)];
    let mut lines = Vec::new();
    if let Some(job) = app.list.current().map(|row| app.list.job(row)) {
        title = vec![
            span(
                format!("{}  {}  ", job.id, text::cut(&job.name, 30)),
                style::HEADING,
            ),
            span(output::job::state_text(job), style::of_state(job.state)),
        ];
        lines = paint::stacked(sections(app, job, paint::inner_width(area)));
    }
    let mut note = paint::scrolled(&mut lines, &mut app.page_top, paint::inner_height(area));
    if app.area(Pane::Log).is_none() && !app.is_zoomed {
        note = format!("{note}  l log").trim_start().into();
    }
    paint::pane(frame, area, app.focus == Pane::Job, title, &note, lines);
}

fn sections(app: &App, job: &Job, max_width: usize) -> Vec<Lines> {
    let nothing = Page::default();
    let page = app.page.as_ref().unwrap_or(&nothing);
    let failure = page.failure.iter().flat_map(|error| {
        paint::paragraph(&format!("not up to date: {error}"), style::BAD, max_width)
    });
    // Until the page has been loaded, show the record from the list.
    let mut listed = output::details::lines(std::slice::from_ref(job), &app.viewer);
    listed.retain(|(label, _)| *label != "Tasks");
    let mut facts = labelled(
        if page.facts.is_empty() {
            &listed
        } else {
            &page.facts
        },
        max_width,
    );
    if app.page.is_none() {
        facts.push(span("asking for more…", style::QUIET).into());
    }
    let steps = &page.steps[page.steps.len().saturating_sub(MAX_STEPS)..];
    vec![
        failure.collect(),
        page.cases
            .iter()
            .take(MAX_CASES)
            .flat_map(|case| diagnosis(case, case.id != job.id, max_width))
            .collect(),
        page.gauges
            .iter()
            .flat_map(|line| gauge(line, max_width))
            .collect(),
        page.advice
            .iter()
            .flat_map(|sentence| paint::paragraph(sentence, style::PLAIN, max_width))
            .collect(),
        facts,
        paint::table(
            &output::step::VIEW.layout(Format::Table),
            steps,
            &app.viewer,
            max_width,
        ),
    ]
}

fn label(label: &str) -> Span<'static> {
    span(format!("{label:LABEL$}"), style::ACCENT)
}

fn labelled(lines: &[sheet::Line], max_width: usize) -> Lines {
    let wrapped = |(name, words): &sheet::Line| {
        paint::hanging(
            label(name),
            &text::cut(words, LONGEST_FACT),
            style::PLAIN,
            max_width,
        )
    };
    lines.iter().flat_map(wrapped).collect()
}

fn diagnosis(case: &Job, is_a_part: bool, max_width: usize) -> Lines {
    let Some(found) = &case.details().diagnosis else {
        return Vec::new();
    };
    let ink = if found.outlook == Outlook::NeverStarts {
        style::BAD
    } else {
        style::of_state(case.state)
    };
    let subject = if is_a_part {
        text::cut(&case.id.to_string(), 40).into_owned()
    } else {
        "It".into()
    };
    let mut lines = paint::paragraph(&format!("{subject} {}", found.explanation), ink, max_width);
    lines.extend(
        found
            .notes
            .iter()
            .flat_map(|note| paint::paragraph(note, style::PLAIN, max_width)),
    );
    // The cause of a failure is usually in stderr, and the log pane may be hidden or show stdout.
    let is_apart = case.details().stderr != case.details().stdout;
    let errors = case
        .details()
        .log_tail
        .iter()
        .filter(|tail| tail.is_stderr && is_apart)
        .flat_map(|tail| &tail.lines);
    lines.extend(errors.map(|line| {
        paint::fitted(
            vec![span("│ ", style::QUIET), span(line, style::PLAIN)],
            max_width,
        )
    }));
    let prefix = span(
        format!("{} ", output::diagnosis::fix_label(found)),
        style::ACCENT.bold(),
    );
    if let Some(fix) = &found.fix {
        lines.extend(paint::hanging(prefix, fix, style::PLAIN, max_width));
    }
    lines
}

/// Draws a gauge such as `███░░ 60%  text` with a coloured bar. A narrow pane halves the bar.
fn gauge((name, words): &sheet::Line, max_width: usize) -> Lines {
    let rest = words.trim_start_matches(['█', '░']);
    let mut length = words.chars().count() - rest.chars().count();
    let mut filled = words.matches('█').count();
    if max_width < 80 {
        length /= 2;
        filled = filled.div_ceil(2);
    }
    let ink = match *name {
        "Memory" | "Time" if filled * 10 >= length * 9 => style::BAD,
        _ => style::GOOD,
    };
    let (share, rest) = rest.split_at(
        rest.find("%  ")
            .filter(|_| length > 0)
            .map_or(0, |at| at + 3),
    );
    let mut lines = paint::hanging(
        blank(LABEL + length + share.len()),
        rest,
        style::PLAIN,
        max_width,
    );
    let bar = [
        label(name),
        span("█".repeat(filled), ink),
        span("░".repeat(length - filled), style::QUIET),
        span(share, style::HEADING),
    ];
    lines[0].spans.splice(..1, bar);
    lines
}
