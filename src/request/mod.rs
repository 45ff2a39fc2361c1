//! Turns the flags of `submit`, `retry` and `update` into a request, checks it against the scheduler
//! and the file system, and submits it.

mod after;
mod dependents;
mod dialects;
mod forecast;
mod interactive;
mod original;
mod overwrite;
mod retry;
mod submit;
mod translate;
mod unfinished;
mod update;
mod validate;
mod variables;

pub use self::{
    after::check_dependencies,
    forecast::Prospect,
    interactive::interactive_call,
    original::script_of,
    overwrite::{LogFlag, protect_output},
    retry::{Overrides, plan_retry},
    submit::{Prepared, choose_cluster},
    translate::translate,
    update::{carry_out, prepare_update},
};
use crate::{
    backend::kind_names,
    clusters::Cluster,
    error::{Error, Result},
    model::{IdSpec, reason::Condition, request::After},
};

/// A dependency on each of these jobs, all with the same condition.
fn after_each(ids: Vec<IdSpec>, condition: Option<Condition>) -> impl Iterator<Item = After> {
    ids.into_iter().map(move |id| After { id, condition })
}

/// Gives the id the prefix of this cluster. An id with another prefix is an error.
fn id_on(cluster: &Cluster, id: &IdSpec) -> Result<IdSpec> {
    if !id.is_for(cluster.id) {
        return Err(foreign_id(cluster, id));
    }
    Ok(IdSpec {
        prefix: Some(cluster.id.label.into()),
        ..id.clone()
    })
}

fn foreign_id(cluster: &Cluster, id: &IdSpec) -> Error {
    let prefix = id.prefix.as_deref().unwrap_or_default();
    if kind_names().any(|kind| kind == prefix) {
        return Error::usage(format!("{id} is not a job of {}", cluster.kind.title))
            .hint("a job can only wait for jobs of its own scheduler");
    }
    if cluster.id.is_named() && !prefix.starts_with("after") {
        return Error::usage(format!("{id} is not a job of {}", cluster.id.label))
            .hint("a job can only wait for jobs of its own cluster");
    }
    let bare = IdSpec {
        prefix: None,
        ..id.clone()
    };
    // Users of sbatch put the condition before the id.
    let hint = match prefix {
        "afterok" => format!("write --after-success {bare}"),
        "afterany" => format!("write --after-any {bare}"),
        "afternotok" => format!("write --after-failure {bare}"),
        _ if prefix.starts_with("after") => "use --after-success, --after-any or --after-failure, or pass the scheduler's own option with --native".into(),
        _ => format!("give the id alone: {bare}"),
    };
    Error::usage(format!("'{id}' is not a job id")).hint(hint)
}
