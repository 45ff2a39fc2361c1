//! One word for each job, for workflow engines.
//!
//! An engine starts one process for each job that it checks, so the processes share their queries
//! through a file. `entry` decides on the word, `cache` decides when to query, and `file` stores the
//! cache.

mod cache;
mod entry;
mod file;

use std::time::Duration;

pub use self::entry::Word;
use self::{cache::Cache, file::CacheFile};
use crate::{
    clusters::Clusters,
    error::{Error, Result},
    model::{IdSpec, State},
};

/// The pause between the look-ups of a call that has no cache.
const PAUSE: Duration = Duration::from_secs(3);

pub struct Status {
    pub id: IdSpec,
    /// The kind of scheduler, if the job was found.
    pub scheduler: Option<String>,
    pub word: Word,
    /// `None` if there is no current record of the job.
    pub state: Option<State>,
}

/// Returns the status of each id, in their order.
pub fn of(clusters: &Clusters, ids: Vec<IdSpec>) -> Result<Vec<Status>> {
    clusters.require_one()?;
    let ids: Vec<IdSpec> = ids
        .into_iter()
        .map(|id| without_step(clusters, id))
        .collect::<Result<_>>()?;
    if ids.is_empty() {
        return Ok(Vec::new());
    }
    let is_demo = clusters.machine.is_demo();
    let mut file = if is_demo {
        None
    } else {
        CacheFile::lock(clusters)
    };
    let mut cache: Cache = file.as_mut().and_then(CacheFile::read).unwrap_or_default();
    let result = cache.answer(clusters, &ids);
    let is_saved = file.is_some_and(|file| file.write(&cache).is_ok());
    let mut statuses = result?;
    if !is_saved && !is_demo {
        // No later call will know what this one has put off, or how long a job has been absent. So
        // this call must wait for the answer itself.
        if cache.has_deferred_ids() {
            statuses = cache.answer_exactly(clusters, &ids)?;
        }
        while cache.is_in_doubt(&ids) {
            clusters.machine.sleep(PAUSE);
            statuses = cache.answer_exactly(clusters, &ids)?;
        }
    }
    Ok(statuses)
}

/// Reads `12.3` as a task, unless it could be a step.
fn without_step(clusters: &Clusters, id: IdSpec) -> Result<IdSpec> {
    let has_steps = clusters
        .iter()
        .any(|cluster| cluster.kind.has_steps && cluster.may_have(&id));
    match id.without_steps() {
        Some(plain) if id.dot.is_none() || !has_steps => Ok(plain),
        _ => Err(Error::usage(format!("{id} is a step")).hint(format!(
            "write {0} for the job, or {0}_N for task N",
            id.number
        ))),
    }
}
