//! Combining the list of active jobs with accounting, when either source can fail.

use crate::{
    backend::Partial,
    error::{Error, ErrorKind, Result, joined},
    model::{Job, Reason, State, job::fill_in},
};

/// What the two sources gave. `T` is the back end's own form of an accounting record.
pub struct Sources<T> {
    pub live: Vec<Job>,
    pub past: Vec<T>,
    pub failures: Vec<Error>,
    /// Whether the source answered, even in part.
    pub has_live: bool,
    pub has_past: bool,
    /// Whether `live` has every active job that was asked for.
    pub is_live_complete: bool,
}

/// An outage of one source leaves the other's jobs. An outage of both, or any other error, fails
/// the listing.
///
/// `is_final` says whether a record proves that its job has ended. Other records are dropped unless
/// the list of active jobs is complete, because their jobs may well be active.
pub fn combine<T>(
    live: Result<Partial<Job>>,
    past: Result<Partial<T>>,
    is_final: fn(&T) -> bool,
) -> Result<Sources<T>> {
    let has_live = live.is_ok();
    let has_past = past.is_ok();
    let (live, mut past) = match (live, past) {
        (Err(error), _) | (_, Err(error)) if error.kind != ErrorKind::Unavailable => {
            return Err(error);
        }
        (Err(first), Err(second)) => return Err(joined(vec![first, second])),
        (live, past) => (
            live.unwrap_or_else(Partial::failed),
            past.unwrap_or_else(Partial::failed),
        ),
    };
    let is_live_complete = live.failures.is_empty();
    past.items
        .retain(|record| is_live_complete || is_final(record));
    let failures = [live.failures, past.failures].concat();
    Ok(Sources {
        live: live.items,
        past: past.items,
        failures,
        has_live,
        has_past,
        is_live_complete,
    })
}

/// Adds each of the `cancelled` jobs in that state, unless `jobs` has a record of it.
pub fn fill_in_cancelled<'a>(jobs: &mut Vec<Job>, cancelled: impl Iterator<Item = &'a Job>) {
    let mut without_record: Vec<Job> = cancelled.cloned().collect();
    for job in &mut without_record {
        job.end(State::Cancelled, Reason::Cancelled(None));
    }
    fill_in(jobs, without_record);
}
