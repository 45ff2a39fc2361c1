//! Which job ids to offer for a command, and how to describe them.

use itertools::Itertools;

use super::{Takes, candidates::Candidate, live::Record};

/// Each id that starts with `typed`, with its description. `records` are in the order of their ids.
pub fn matching(records: &[Record], takes: Option<Takes>, typed: &str) -> Vec<Candidate> {
    let wants_parts = typed.contains(['_', '+']);
    let same_offer = |a: &Record, b: &Record| !wants_parts && a.job == b.job;
    let offer = |group: &[Record]| {
        let id = if wants_parts {
            &group[0].id
        } else {
            &group[0].job
        };
        // With two schedulers an id has a prefix (`sge:12`), but most users type only the number.
        let bare = id.trim_start_matches(|letter: char| !letter.is_ascii_digit());
        let id = if typed.starts_with(|first: char| first.is_ascii_digit()) {
            bare
        } else {
            id
        };
        let wanted = id.starts_with(typed) && group.iter().any(|record| record.is_taken(takes));
        wanted.then(|| Candidate {
            value: id.to_owned(),
            description: describe(group),
        })
    };
    records
        .chunk_by(same_offer)
        .filter_map(offer)
        .unique_by(|candidate| candidate.value.clone())
        .collect()
}

/// `fit (running)`, or `align (2 running, 48 pending)`.
fn describe(group: &[Record]) -> String {
    let mut tally: Vec<(&str, u64)> = Vec::new();
    for record in group {
        match tally.iter_mut().find(|(state, _)| *state == record.state) {
            Some((_, count)) => *count += record.count,
            None => tally.push((&record.state, record.count)),
        }
    }
    let states = match tally[..] {
        [(state, 1)] => state.to_owned(),
        _ => tally
            .iter()
            .map(|(state, count)| format!("{count} {state}"))
            .join(", "),
    };
    format!("{} ({states})", group[0].name)
}
