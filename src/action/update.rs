//! What an update would change and what it did change, from the job's settings before and after.

use super::{Ruling, applicable};
use crate::{
    backend::{Answer, Target},
    error::Result,
    model::{Reading, Verdict},
};

/// The tasks of an array may each have a value of their own.
const MOST_VALUES: usize = 3;

/// Each setting once, in the order of the readings.
fn settings(readings: &[Reading]) -> Vec<&'static str> {
    let mut settings = Vec::new();
    for reading in readings {
        if !settings.contains(&reading.setting) {
            settings.push(reading.setting);
        }
    }
    settings
}

fn values(readings: &[Reading], setting: &str, value: fn(&Reading) -> &str) -> String {
    let mut values: Vec<&str> = readings.iter().filter(|reading| reading.setting == setting).map(value).collect();
    values.sort_unstable();
    values.dedup();
    let more = if values.len() > MOST_VALUES { " and others" } else { "" };
    values.truncate(MOST_VALUES);
    values.join(" and ") + more
}

/// `time 1h -> 30m`, for each setting. `new` picks the new value from `after`.
fn changes(before: &[Reading], after: &[Reading], new: fn(&Reading) -> &str) -> Vec<(bool, String)> {
    let change = |setting| match (values(before, setting, |reading| &reading.present), values(after, setting, new)) {
        (old, new) if old == new => (false, format!("{setting} stays {old}")),
        (old, new) => (true, format!("{setting} {old} -> {new}")),
    };
    settings(before).into_iter().map(change).collect()
}

fn listed(changes: impl IntoIterator<Item = (bool, String)>) -> String {
    changes.into_iter().map(|(_, text)| text).collect::<Vec<_>>().join(", ")
}

pub fn planned(before: &[Reading]) -> String {
    listed(changes(before, before, |reading| &reading.asked))
}

/// `objection` puts an answer into words.
pub fn ruling(
    target: &Target,
    answer: &Answer,
    before: &[Reading],
    after: &Result<&[Reading]>,
    objection: impl Fn() -> Ruling,
) -> Ruling {
    let updated = |changes: String| format!("updated{}: {changes}", applicable::extent(target));
    let after = match (after, answer) {
        (Err(error), Answer::Accepted | Answer::Gone) => {
            return (Verdict::Unknown, format!("the request was sent, but then {error}"));
        }
        // The change may be just what let a short job start.
        (Ok([]), Answer::Accepted) if !before.is_empty() => {
            return (Verdict::Done, updated(planned(before)) + "; it has left the queue since");
        }
        (Err(_) | Ok([]), _) => return objection(),
        (Ok(after), _) => after,
    };
    let changes = changes(before, after, |reading| &reading.present);
    let is_changed = changes.iter().any(|(is_changed, _)| *is_changed) || before.iter().any(|old| !old.is_met);
    // A dependency that is not there may have been met already, or never been taken. Only an acceptance tells which.
    let is_seen = |new: &Reading| new.present == new.asked || !before.contains(new);
    let is_settled = matches!(answer, Answer::Accepted | Answer::Gone) || after.iter().all(is_seen);
    match (after.iter().find(|reading| !reading.is_met), answer) {
        (None, Answer::Accepted) if !is_changed => (Verdict::Unchanged, listed(changes)),
        (None, _) if is_changed && is_settled => (Verdict::Done, updated(listed(changes))),
        (Some(Reading { setting, asked, .. }), Answer::Accepted | Answer::Gone) => {
            (Verdict::Refused, format!("the scheduler did not keep {setting} {asked}: {}", listed(changes)))
        }
        _ => {
            // A scheduler may take some of the settings before it stumbles over one.
            let ((verdict, why), taken) = (objection(), listed(changes.into_iter().filter(|(changed, _)| *changed)));
            (verdict, if taken.is_empty() { why } else { format!("{why}; changed all the same: {taken}") })
        }
    }
}
