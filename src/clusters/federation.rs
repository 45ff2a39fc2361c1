//! Lists a job once that several clusters of a federation know.

use std::collections::{HashMap, HashSet};

use super::records::Records;
use crate::model::{IdSpec, JobKey, job::Federated};

/// Keeps each federated job only on its origin, or else on the first cluster that lists it. A
/// record also stays if an id names it together with its cluster.
pub(super) fn drop_copies(all: &mut [Records], ids: &[IdSpec]) {
    let mut keepers = HashMap::new();
    for role in [Federated::Origin, Federated::Sibling] {
        let jobs = all.iter().flat_map(|records| &records.jobs);
        for job in jobs.filter(|job| job.federated == role) {
            keepers
                .entry((job.id.number, job.user.clone()))
                .or_insert(job.cluster);
        }
    }
    if keepers.is_empty() {
        return;
    }
    for records in all {
        let cluster = records.cluster.id;
        let named: HashSet<JobKey> = ids
            .iter()
            .filter(|id| id.prefix.as_deref() == Some(cluster.label))
            .map(|id| JobKey {
                cluster,
                number: id.number,
            })
            .collect();
        records.jobs.retain(|job| {
            job.federated != Federated::Sibling
                || keepers[&(job.id.number, job.user.clone())] == cluster
                || named.contains(&job.key())
        });
    }
}
