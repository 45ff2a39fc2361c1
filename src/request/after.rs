//! Resolves the ids of `--after`.

use super::ids_on;
use crate::{
    clusters::{Cluster, Clusters, Resolved},
    error::{Error, Result},
    model::{Fields, IdSpec, Part, State, request::Predecessor},
    program,
};

/// Returns the named jobs that have not completed yet.
///
/// An unknown id is an error, because a scheduler would ignore that dependency and start the job at
/// once.
pub fn predecessors(
    clusters: &Clusters,
    cluster: &Cluster,
    ids: &[IdSpec],
) -> Result<Vec<Predecessor>> {
    let resolved = if ids.is_empty() {
        Vec::new()
    } else {
        clusters.resolve(&ids_on(cluster, ids)?, Fields::PLAIN)?
    };
    let mut predecessors = Vec::new();
    for (id, resolved) in ids.iter().zip(resolved) {
        let refused = |why: &str| {
            Error::refused(format!("--after {id}: {why}"))
                .hint(format!("'{} ls -a' lists your jobs", program::name()))
        };
        let target = match resolved {
            Resolved::Target(target) if target.step().is_some() => {
                return Err(refused("a job cannot wait for a step"));
            }
            Resolved::Target(target) => target,
            Resolved::Missing(_, why) => return Err(refused(&why)),
            Resolved::Unknown(_, error) => return Err(error),
        };
        let job = target.job();
        let is_whole = id.part == Part::Whole && id.dot.is_none() && id.number == job.id.number;
        let part = match &id.part {
            _ if is_whole => Part::Whole,
            // Tasks that have already failed count too.
            Part::Tasks(_) => id.part.clone(),
            _ => target.id().part,
        };
        if target
            .jobs()
            .iter()
            .any(|job| job.state != State::Completed)
        {
            let has_failed = target
                .jobs()
                .iter()
                .any(|job| job.state.is_ending() && job.state != State::Completed);
            predecessors.push(Predecessor {
                id: job.id.with_part(part),
                has_failed,
            });
        }
    }
    Ok(predecessors)
}
