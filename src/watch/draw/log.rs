//! The pane with the end of the chosen job's log.

use ratatui::{Frame, layout::Rect};

use super::{
    paint,
    paint::{Lines, span},
};
use crate::{
    logs::Stream,
    output::style,
    ui::text,
    watch::{
        app::{App, Pane},
        log_view::LogView,
    },
};

pub fn draw(frame: &mut Frame, area: Rect, app: &mut App) {
    let max_width = paint::inner_width(area);
    let height = paint::inner_height(area);
    let mut used = 0;
    let fitting = app.log.lines().into_iter().take_while(|(_, line)| {
        used += pieces(&app.log, line, max_width).len();
        used <= height
    });
    app.log.first_screen = fitting.count();
    let log = &app.log;
    let mut title = vec![span(
        if log.stream == Stream::Stdout {
            "Output"
        } else {
            "Errors"
        },
        style::HEADING,
    )];
    let chosen = app.list.current().map(|row| app.list.job(row));
    if let Some(source) = &log.source
        && (app.is_zoomed || chosen.is_some_and(|job| job.id != source.id))
    {
        title.push(span(format!(" of {}", source.id), style::HEADING));
    }
    if !log.filter.is_empty() {
        title.push(span(format!("  /{}", log.filter), style::WAITING));
    }
    let say = |words: &str| paint::paragraph(words, style::QUIET, max_width);
    let all = log.lines();
    let mut note = String::new();
    let lines = match (&log.tail, &app.page) {
        (Some(Ok(tail)), _) => {
            if let Some(warning) = tail.warning {
                title.push(span(format!(" ({warning})"), style::WAITING));
            }
            title.push(span(
                format!("  {}", tail.path.file_name().unwrap_or_default().display()),
                style::QUIET,
            ));
            let end = log.end(&all);
            note = match all.len() - end {
                0 if chosen.is_some_and(|job| !job.ended) => "following".into(),
                0 => String::new(),
                below => format!("↓ {below}  G follows"),
            };
            match &all[..end] {
                [] if tail.lines.is_empty() => say("nothing has been written"),
                [] => say("no line matches"),
                shown => last_screen(log, shown, max_width, height),
            }
        }
        (Some(Err(error)), _) => [&error.message]
            .into_iter()
            .chain(&error.hint)
            .flat_map(|words| say(words))
            .collect(),
        (None, Some(page)) if page.failure.is_some() && page.log_job.is_none() => {
            say("the path of the log is not known")
        }
        (None, Some(page)) if page.log_job.is_none() => match chosen {
            Some(job) if job.state.is_waiting() => say("it has not started"),
            _ => say("there is no record that it ran"),
        },
        (None, _) if chosen.is_some() => say("looking for the log…"),
        (None, _) => Vec::new(),
    };
    paint::pane(frame, area, app.focus == Pane::Log, title, &note, lines);
}

fn pieces(log: &LogView, line: &str, max_width: usize) -> Vec<String> {
    if log.wraps {
        paint::wrap(line, max_width, false)
            .into_iter()
            .map(String::from)
            .collect()
    } else {
        vec![text::cut(&line.chars().skip(log.shift).collect::<String>(), max_width).into_owned()]
    }
}

fn last_screen(log: &LogView, lines: &[(u64, &str)], max_width: usize, height: usize) -> Lines {
    let upwards = lines
        .iter()
        .rev()
        .flat_map(|(_, line)| pieces(log, line, max_width).into_iter().rev());
    let mut shown: Lines = upwards
        .take(height)
        .map(|piece| span(piece, style::PLAIN).into())
        .collect();
    shown.reverse();
    shown
}
