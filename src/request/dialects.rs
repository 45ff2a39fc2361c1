//! Detects which scheduler a script's directives are written for.

use crate::{
    backend::KINDS,
    model::{Script, dialect::Dialect},
};

/// A kind of directive, and the scheduler that reads it.
#[derive(Clone, Copy)]
pub struct Source {
    pub prefix: &'static str,
    pub kind: &'static str,
    pub title: &'static str,
    /// It is absent for a scheduler that has no back end here.
    pub dialect: Option<&'static Dialect>,
}

const FOREIGN: Source = Source {
    prefix: "#BSUB",
    kind: "lsf",
    title: "LSF",
    dialect: None,
};

pub fn all() -> impl Iterator<Item = Source> {
    let known = KINDS.iter().filter_map(|kind| {
        Some(Source {
            prefix: kind.dialect?.directive,
            kind: kind.name,
            title: kind.title,
            dialect: kind.dialect,
        })
    });
    known.chain([FOREIGN])
}

impl Source {
    /// An option must follow the prefix, because a line such as `#$HOME/run` is only a comment.
    pub fn is_directive(&self, line: &str) -> bool {
        line.strip_prefix(self.prefix)
            .is_some_and(|rest| rest.trim_start().starts_with('-'))
    }
}

/// Returns the kinds of directive in a script.
pub fn of(script: &Script) -> Vec<Source> {
    let text = script.text();
    all()
        .filter(|source| text.lines().any(|line| source.is_directive(line)))
        .collect()
}
