//! Jobs that another cluster of the federation has taken.
//!
//! A federated job keeps its number wherever it runs. The cluster to which it was submitted, its
//! origin, then has only a revoked record. We list the job under its origin, with the record of the
//! cluster that has it, so that its id never changes.

use std::collections::BTreeSet;

use super::{
    Slurm, list,
    neighbours::{Member, Named},
};
use crate::{
    backend::{Partial, Query, common::sorted_unique},
    error::Result,
    model::{Fields, Job, JobNumber, Reason, job::Federated},
    parallel,
};

/// The bits of a job number above these are the number of its origin.
const LOCAL_BITS: u32 = 26;

fn is_revoked(job: &Job) -> bool {
    matches!(job.reason, Reason::Elsewhere(_))
}

fn sibling(slurm: &Slurm, member: &Member) -> Slurm {
    let named = Named {
        own: member.clone(),
        siblings: Vec::new(),
        has_database: true,
    };
    Slurm::of_member(&slurm.runner, named)
}

pub fn list(slurm: &Slurm, query: &Query) -> Result<Partial<Job>> {
    let mut all = list::list(slurm, query)?;
    let Some(named) = slurm
        .named
        .as_ref()
        .filter(|named| !named.siblings.is_empty())
    else {
        return Ok(all);
    };
    let is_origin = |number: JobNumber| number >> LOCAL_BITS == named.own.number;
    let revoked: Vec<Job> = all.items.extract_if(.., |job| is_revoked(job)).collect();
    let followed = revoked
        .iter()
        .map(|job| job.id.number)
        .filter(|number| query.follows_moved_jobs && is_origin(*number));
    let is_missing = |number: &JobNumber| {
        number >> LOCAL_BITS > 0
            && all
                .items
                .iter()
                .all(|job| job.handle != *number && job.id.number != *number)
    };
    let moved = Query {
        numbers: sorted_unique(followed.chain(query.numbers.iter().copied().filter(is_missing))),
        ..query.clone()
    };
    if !moved.numbers.is_empty() {
        let mut found: Vec<Job> = Vec::new();
        for listed in parallel::map(&named.siblings, |member| {
            list::list(&sibling(slurm, member), &moved)
        }) {
            let mut listed = listed.unwrap_or_else(Partial::failed);
            let known = sorted_unique(found.iter().map(|job| job.id.number));
            listed.items.retain(|job| {
                !is_revoked(job)
                    && moved.wants_number(job.id.number)
                    && known.binary_search(&job.id.number).is_err()
            });
            found.append(&mut listed.items);
            all.failures.append(&mut listed.failures);
        }
        all.items.append(&mut found);
    }
    for job in all
        .items
        .iter_mut()
        .filter(|job| job.id.number >> LOCAL_BITS > 0)
    {
        job.federated = if is_origin(job.id.number) {
            Federated::Origin
        } else {
            Federated::Sibling
        };
    }
    Ok(all)
}

/// Loads the fields of each job from the cluster that has it.
pub fn load(slurm: &Slurm, jobs: &mut [Job], fields: Fields) -> Result<()> {
    let siblings = slurm
        .named
        .as_ref()
        .map_or(&[][..], |named| &named.siblings);
    let holder = |job: &Job| {
        siblings
            .iter()
            .position(|member| job.cluster_name == member.name)
    };
    if jobs.iter().all(|job| holder(job).is_none()) {
        return slurm.load_own(jobs, fields);
    }
    let mut result = Ok(());
    for wanted in BTreeSet::from_iter(jobs.iter().map(holder)) {
        let mut places: Vec<&mut Job> = jobs
            .iter_mut()
            .filter(|job| holder(job) == wanted)
            .collect();
        let mut own: Vec<Job> = places.iter_mut().map(|job| std::mem::take(*job)).collect();
        result = result.and(match wanted {
            Some(position) => sibling(slurm, &siblings[position]).load_own(&mut own, fields),
            None => slurm.load_own(&mut own, fields),
        });
        for (place, job) in places.into_iter().zip(own) {
            *place = job;
        }
    }
    result
}
