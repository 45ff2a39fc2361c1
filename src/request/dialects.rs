//! Detects which scheduler a script's directives are written for.

use crate::{backend::KINDS, model::Script};

/// A kind of directive, and the scheduler that reads it.
#[derive(Clone, Copy)]
pub struct Dialect {
    pub prefix: &'static str,
    pub kind: &'static str,
    pub title: &'static str,
}

/// Schedulers that have no back end here.
const FOREIGN: [Dialect; 2] = [
    Dialect {
        prefix: "#PBS",
        kind: "pbs",
        title: "PBS",
    },
    Dialect {
        prefix: "#BSUB",
        kind: "lsf",
        title: "LSF",
    },
];

/// Returns the kinds of directive in a script. An option must follow the prefix, because a line
/// such as `#$HOME/run` is only a comment.
pub fn dialects(script: &Script) -> Vec<Dialect> {
    let text = script.text();
    let is_used = |dialect: &Dialect| {
        text.lines()
            .filter_map(|line| line.strip_prefix(dialect.prefix))
            .any(|rest| rest.trim_start().starts_with('-'))
    };
    let known = KINDS.iter().map(|kind| Dialect {
        prefix: kind.directive,
        kind: kind.name,
        title: kind.title,
    });
    known.chain(FOREIGN).filter(is_used).collect()
}
