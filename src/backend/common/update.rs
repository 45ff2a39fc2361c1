//! The rules for an update that hold on several schedulers.

use crate::{
    backend::Target,
    model::{JobNumber, Settings, units},
    program,
};

/// A new time limit must leave a running job more than this. Less would end the job almost at once:
/// Slurm, for example, checks limits every 30 s.
const LEAST_SECONDS_LEFT: u64 = 60;

pub fn numbers(targets: &[Target]) -> Vec<JobNumber> {
    super::sorted_unique(targets.iter().map(|target| target.job().id.number))
}

/// Why a target that has run for `used` seconds must not get this update. `limit` is the new time
/// limit, as the scheduler would round it.
pub fn refusal_after_start(
    wanted: &Settings,
    target: &Target,
    used: u64,
    limit: Option<u64>,
) -> Option<String> {
    let others = Settings {
        name: None,
        time_seconds: None,
        ..wanted.clone()
    };
    if !others.is_empty() {
        return Some(format!(
            "it is {}, so only its name and its time limit can change",
            target.job().state
        ));
    }
    if limit.is_none_or(|limit| limit > used + LEAST_SECONDS_LEFT) {
        return None;
    }
    Some(format!(
        "it has run for {}, so that limit would end it; '{} kill {}' does that",
        units::duration(used),
        program::name(),
        target.label()
    ))
}
