//! From the flags of `submit` and `update` to a request that has been checked against the scheduler and the files.

mod after;
mod overwrite;
mod retry;
mod submit;
mod update;
mod validate;

pub use self::{overwrite::protect_output, submit::prepare_submission, update::prepare_update};
use crate::{
    backend::{NAMES, Scheduler},
    error::{Error, Result},
    model::IdSpec,
};

/// The ids as those of one scheduler.
fn ids_on(scheduler: &dyn Scheduler, ids: &[IdSpec]) -> Result<Vec<IdSpec>> {
    let own = |id: &IdSpec| match id.scheduler.as_ref().is_none_or(|name| name == scheduler.name()) {
        true => Ok(IdSpec { scheduler: Some(scheduler.name().into()), ..id.clone() }),
        false if !NAMES.contains(&id.scheduler.as_deref().unwrap_or_default()) => {
            let alone = IdSpec { scheduler: None, ..id.clone() }.to_string();
            let hint = match id.scheduler.as_deref() {
                Some(condition) if condition.starts_with("after") => scheduler.dependency_hint(condition, &alone),
                _ => format!("give the id alone: {alone}"),
            };
            Err(Error::usage(format!("'{id}' is not a job id")).hint(hint))
        }
        false => Err(Error::usage(format!("{id} is not a job of {}", scheduler.title()))
            .hint("a job can only follow jobs of its own scheduler")),
    };
    ids.iter().map(own).collect()
}
