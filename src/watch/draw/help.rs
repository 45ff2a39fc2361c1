//! The list of keys.

use ratatui::text::Line;

use super::paint::{Lines, blank, span, stacked};
use crate::output::style;

const HELP_COLUMN: usize = 34;

/// Under each heading, the keys and what they do.
const HELP: [(&str, &[(&str, &str)]); 4] = [
    (
        "Move",
        &[
            ("↑ ↓ k j", "a line"),
            ("PgUp PgDn", "a page"),
            ("g G", "first, last"),
            ("→ ← Enter", "open, close an array"),
            ("Tab", "next pane"),
            ("z", "zoom the pane"),
            ("Esc", "back; clear"),
            ("q", "quit"),
        ],
    ),
    (
        "List",
        &[
            ("/", "filter; !word hides"),
            ("s S", "next sort; reverse order"),
            ("a", "add ended jobs"),
            ("x", "hide ended jobs"),
            ("n", "nodes and queues"),
            ("Ctrl-R", "refresh now"),
            ("m", "mouse off, to copy"),
        ],
    ),
    (
        "Actions (y confirms)",
        &[
            ("Space *", "mark one, all"),
            ("c C", "cancel; signal"),
            ("h r", "hold, release"),
            ("u U", "suspend, resume"),
            ("R", "requeue"),
            ("t", "set the time limit"),
        ],
    ),
    (
        "Log",
        &[
            ("l", "on the full screen"),
            ("e", "errors or output"),
            ("w", "wrap, or scroll ← →"),
            ("/", "only matching lines"),
            ("p", "all of it in $PAGER"),
            ("o", "ssh to the job's node"),
        ],
    ),
];

pub fn lines(max_width: usize) -> Lines {
    let section = |(heading, keys): &(&str, &[(&str, &str)])| -> Lines {
        let key = |(key, what): &(&str, &str)| {
            vec![
                span(format!("{key:11}"), style::ACCENT),
                span(what, style::PLAIN),
            ]
            .into()
        };
        [span(heading, style::HEADING).into()]
            .into_iter()
            .chain(keys.iter().map(key))
            .collect()
    };
    let column = |sections: &[usize]| stacked(sections.iter().map(|at| section(&HELP[*at])));
    if max_width < 2 * HELP_COLUMN {
        return column(&[0, 1, 2, 3]);
    }
    let mut left = column(&[0, 2]);
    let right = column(&[1, 3]);
    left.resize(left.len().max(right.len()), Line::default());
    for (line, beside) in left.iter_mut().zip(right) {
        line.push_span(blank((max_width / 2).saturating_sub(line.width())));
        line.extend(beside.spans);
    }
    left
}
