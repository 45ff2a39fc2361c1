//! Describes an update by comparing the job's settings before and after it.

use itertools::Itertools;

use super::{ActionResult, applicable};
use crate::{
    backend::{NativeResult, Target},
    error::Error,
    model::{OutcomeKind, SettingChange},
};

/// The most values to list for one setting. Each task of an array may have its own value.
const MAX_VALUES: usize = 3;

fn values(
    setting_changes: &[SettingChange],
    setting: &str,
    value: fn(&SettingChange) -> &str,
) -> String {
    let values: Vec<&str> = setting_changes
        .iter()
        .filter(|change| change.setting == setting)
        .map(value)
        .sorted()
        .dedup()
        .collect();
    let more = if values.len() > MAX_VALUES {
        " and others"
    } else {
        ""
    };
    values.iter().take(MAX_VALUES).join(" and ") + more
}

/// The values of one setting before and after an update.
struct Comparison {
    is_changed: bool,
    /// For example `time 1h -> 30m`, or `time stays 1h`.
    text: String,
}

/// Compares each setting. `new_value` picks the new value from `after`.
fn compare(
    before: &[SettingChange],
    after: &[SettingChange],
    new_value: fn(&SettingChange) -> &str,
) -> Vec<Comparison> {
    let mut comparisons = Vec::new();
    for setting in before.iter().map(|change| change.setting).unique() {
        let old = values(before, setting, |change| &change.present);
        let new = values(after, setting, new_value);
        let is_changed = old != new;
        let text = if is_changed {
            format!("{setting} {old} -> {new}")
        } else {
            format!("{setting} stays {old}")
        };
        comparisons.push(Comparison { is_changed, text });
    }
    comparisons
}

fn join(comparisons: impl IntoIterator<Item = Comparison>) -> String {
    comparisons.into_iter().map(|each| each.text).join(", ")
}

pub fn planned(before: &[SettingChange]) -> String {
    join(compare(before, before, |change| &change.asked))
}

/// Returns the result of an update. `failure` gives the result for a native command that failed.
pub fn result(
    target: &Target,
    native: &NativeResult,
    before: &[SettingChange],
    after: Result<&[SettingChange], &Error>,
    failure: impl Fn() -> ActionResult,
) -> ActionResult {
    let updated = |changes: String| format!("updated{}: {changes}", applicable::extent(target));
    let is_accepted = *native == NativeResult::Accepted;
    let was_sent = is_accepted || *native == NativeResult::Gone;
    let after = match after {
        Err(error) if was_sent => return ActionResult::unverified(error),
        // The update may have let a short job start, and the job has ended already.
        Ok([]) if is_accepted && !before.is_empty() => {
            let message = updated(planned(before)) + "; it has left the queue since";
            return ActionResult::new(OutcomeKind::Done, message);
        }
        Err(_) | Ok([]) => return failure(),
        Ok(after) => after,
    };
    let comparisons = compare(before, after, |change| &change.present);
    let is_changed =
        comparisons.iter().any(|each| each.is_changed) || before.iter().any(|old| !old.is_met);
    // If the job does not show a new dependency, either it is satisfied already or the scheduler
    // refused it. Only the native result tells which.
    let is_visible = |new: &SettingChange| new.present == new.asked || !before.contains(new);
    let is_certain = was_sent || after.iter().all(is_visible);
    match after.iter().find(|change| !change.is_met) {
        None if was_sent && !is_changed => {
            ActionResult::new(OutcomeKind::Unchanged, join(comparisons))
        }
        None if is_changed && is_certain => {
            ActionResult::new(OutcomeKind::Done, updated(join(comparisons)))
        }
        Some(SettingChange { setting, asked, .. }) if was_sent => {
            let changes = join(comparisons);
            let message = format!("the scheduler did not keep {setting} {asked}: {changes}");
            ActionResult::new(OutcomeKind::Refused, message)
        }
        _ => {
            // A scheduler may apply some of the settings before it fails on another.
            let mut result = failure();
            let applied = join(comparisons.into_iter().filter(|each| each.is_changed));
            if !applied.is_empty() {
                result.message += &format!("; these changes were made: {applied}");
            }
            result
        }
    }
}
