//! Turns the flags of `submit` and `update` into a request, and checks it against the scheduler and
//! the file system.

mod after;
mod dialects;
mod overwrite;
mod retry;
mod submit;
mod update;
mod validate;

pub use self::{overwrite::protect_output, submit::prepare_submission, update::prepare_update};
use crate::{
    backend::kind_names,
    clusters::Cluster,
    error::{Error, Result},
    model::IdSpec,
};

/// Gives the ids the prefix of this cluster. An id with another prefix is an error.
fn ids_on(cluster: &Cluster, ids: &[IdSpec]) -> Result<Vec<IdSpec>> {
    if let Some(id) = ids.iter().find(|id| !id.is_for(cluster.id)) {
        return Err(foreign_id(cluster, id));
    }
    Ok(ids
        .iter()
        .map(|id| IdSpec {
            prefix: Some(cluster.id.label.into()),
            ..id.clone()
        })
        .collect())
}

fn foreign_id(cluster: &Cluster, id: &IdSpec) -> Error {
    let prefix = id.prefix.as_deref().unwrap_or_default();
    if kind_names().any(|kind| kind == prefix) {
        return Error::usage(format!("{id} is not a job of {}", cluster.kind.title))
            .hint("a job can only wait for jobs of its own scheduler");
    }
    let bare = IdSpec {
        prefix: None,
        ..id.clone()
    }
    .to_string();
    let hint = match cluster.submitter() {
        Ok(submitter) if prefix.starts_with("after") => submitter.dependency_hint(prefix, &bare),
        _ => format!("give the id alone: {bare}"),
    };
    Error::usage(format!("'{id}' is not a job id")).hint(hint)
}
