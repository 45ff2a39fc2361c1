//! From the flags of `submit` and `update` to a request that has been checked against the scheduler and the files.

mod after;
mod check;
mod retry;
mod submit;
mod update;

pub use self::{submit::prepare_submission, update::prepare_update};
use crate::{
    error::{Error, Result},
    model::IdSpec,
    scheduler::{NAMES, Scheduler},
};

/// The ids as those of one scheduler.
fn ids_on(scheduler: &dyn Scheduler, ids: &[IdSpec]) -> Result<Vec<IdSpec>> {
    let own = |id: &IdSpec| match id.scheduler.as_ref().is_none_or(|name| name == scheduler.name()) {
        true => Ok(IdSpec { scheduler: Some(scheduler.name().into()), ..id.clone() }),
        false if !NAMES.contains(&id.scheduler.as_deref().unwrap_or_default()) => {
            Err(Error::usage(format!("'{id}' is not a job id")).hint(format!("give the id alone: {}", id.number)))
        }
        false => Err(Error::usage(format!("{id} is not a job of {}", scheduler.title()))
            .hint("a job can only follow jobs of its own scheduler")),
    };
    ids.iter().map(own).collect()
}
