//! What an update would change and what it did change, from the job's settings before and after.

use super::{Ruling, applicable};
use crate::{
    backend::{NativeResult, Target},
    error::Result,
    model::{OutcomeKind, SettingChange},
};

/// The tasks of an array may each have a value of their own.
const MOST_VALUES: usize = 3;

/// Each setting once, in the order of the readings.
fn settings(setting_changes: &[SettingChange]) -> Vec<&'static str> {
    let mut settings = Vec::new();
    for change in setting_changes {
        if !settings.contains(&change.setting) {
            settings.push(change.setting);
        }
    }
    settings
}

fn values(
    setting_changes: &[SettingChange],
    setting: &str,
    value: fn(&SettingChange) -> &str,
) -> String {
    let mut values: Vec<&str> = setting_changes
        .iter()
        .filter(|change| change.setting == setting)
        .map(value)
        .collect();
    values.sort_unstable();
    values.dedup();
    let more = if values.len() > MOST_VALUES {
        " and others"
    } else {
        ""
    };
    values.truncate(MOST_VALUES);
    values.join(" and ") + more
}

/// `time 1h -> 30m`, for each setting. `new` picks the new value from `after`.
fn changes(
    before: &[SettingChange],
    after: &[SettingChange],
    new: fn(&SettingChange) -> &str,
) -> Vec<(bool, String)> {
    let change = |setting| match (
        values(before, setting, |change| &change.present),
        values(after, setting, new),
    ) {
        (old, new) if old == new => (false, format!("{setting} stays {old}")),
        (old, new) => (true, format!("{setting} {old} -> {new}")),
    };
    settings(before).into_iter().map(change).collect()
}

fn listed(changes: impl IntoIterator<Item = (bool, String)>) -> String {
    changes
        .into_iter()
        .map(|(_, text)| text)
        .collect::<Vec<_>>()
        .join(", ")
}

pub fn planned(before: &[SettingChange]) -> String {
    listed(changes(before, before, |change| &change.asked))
}

/// `objection` puts an answer into words.
pub fn ruling(
    target: &Target,
    answer: &NativeResult,
    before: &[SettingChange],
    after: &Result<&[SettingChange]>,
    objection: impl Fn() -> Ruling,
) -> Ruling {
    let updated = |changes: String| format!("updated{}: {changes}", applicable::extent(target));
    let after = match (after, answer) {
        (Err(error), NativeResult::Accepted | NativeResult::Gone) => {
            return (
                OutcomeKind::Unknown,
                format!("the request was sent, but then {error}"),
            );
        }
        // The change may be just what let a short job start.
        (Ok([]), NativeResult::Accepted) if !before.is_empty() => {
            return (
                OutcomeKind::Done,
                updated(planned(before)) + "; it has left the queue since",
            );
        }
        (Err(_) | Ok([]), _) => return objection(),
        (Ok(after), _) => after,
    };
    let changes = changes(before, after, |change| &change.present);
    let is_changed =
        changes.iter().any(|(is_changed, _)| *is_changed) || before.iter().any(|old| !old.is_met);
    // A dependency that is not there may have been met already, or never been taken. Only an acceptance tells which.
    let is_seen = |new: &SettingChange| new.present == new.asked || !before.contains(new);
    let is_settled =
        matches!(answer, NativeResult::Accepted | NativeResult::Gone) || after.iter().all(is_seen);
    match (after.iter().find(|change| !change.is_met), answer) {
        (None, NativeResult::Accepted) if !is_changed => (OutcomeKind::Unchanged, listed(changes)),
        (None, _) if is_changed && is_settled => (OutcomeKind::Done, updated(listed(changes))),
        (
            Some(SettingChange { setting, asked, .. }),
            NativeResult::Accepted | NativeResult::Gone,
        ) => (
            OutcomeKind::Refused,
            format!(
                "the scheduler did not keep {setting} {asked}: {}",
                listed(changes)
            ),
        ),
        _ => {
            // A scheduler may take some of the settings before it stumbles over one.
            let ((kind, why), taken) = (
                objection(),
                listed(changes.into_iter().filter(|(changed, _)| *changed)),
            );
            (
                kind,
                if taken.is_empty() {
                    why
                } else {
                    format!("{why}; changed all the same: {taken}")
                },
            )
        }
    }
}
