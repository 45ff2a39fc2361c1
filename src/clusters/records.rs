//! Lists the records that ids may name, and matches each id against them.

use super::{Cluster, Clusters, Index, federation};
use crate::{
    backend::{Partial, Query, common::sorted_unique, kind_names},
    error::{Error, Result, joined},
    model::{IdSpec, Job, JobNumber, Part, id::not_a_job_id},
};

/// The records that one cluster has listed.
pub(super) struct Records<'a> {
    pub cluster: &'a Cluster,
    pub jobs: Vec<Job>,
    pub failures: Vec<Error>,
    /// Whether any part of the scheduler answered.
    answered: bool,
    index: Index,
}

impl<'a> Records<'a> {
    /// Whether this cluster reads the id as that of a step.
    pub fn is_step(&self, id: &IdSpec) -> bool {
        self.cluster
            .interpret(id)
            .is_some_and(|id| id.dot.is_some())
    }

    /// Returns the position of each record that the id matches, with the part of it that the id
    /// names.
    pub fn matches(&self, id: &IdSpec) -> Vec<(usize, Part)> {
        let Some(id) = self.cluster.interpret(id) else {
            return Vec::new();
        };
        self.index
            .candidates(&id)
            .into_iter()
            .filter_map(|index| Some((index, id.part_of(&self.jobs[index])?)))
            .collect()
    }

    pub fn numbered(&self, number: JobNumber) -> impl Iterator<Item = (usize, &Job)> {
        self.index
            .numbered(number)
            .iter()
            .map(|index| (*index, &self.jobs[*index]))
    }
}

/// Explains why an id matches no record.
pub(super) fn why_missing(all: &[Records], id: &IdSpec) -> String {
    let possible = all.iter().filter(|records| id.is_for(records.cluster.id));
    let Some((records, job)) = possible
        .flat_map(|r| r.numbered(id.number).map(move |(_, job)| (r, job)))
        .next()
    else {
        return "no such job".into();
    };
    if let Some(server) = job.server().filter(|_| !id.has_server_of(job)) {
        return format!(
            "no such job; job {} here is of the server {server}",
            id.number
        );
    }
    match (
        records.cluster.interpret(id).map(|id| id.part),
        &job.id.part,
    ) {
        (None, _) => format!("{} has no such steps", records.cluster.kind.title),
        (Some(Part::Tasks(_)), Part::Tasks(_)) if job.id.number == id.number => {
            "no such task, or one that left no record".into()
        }
        (Some(Part::Tasks(_)), _) => format!("job {} is not an array", id.number),
        _ => format!("job {} has no such part", id.number),
    }
}

impl Clusters {
    /// Lists on each cluster the jobs that these ids may name, or all jobs if there are no ids.
    pub(super) fn records(&self, ids: &[IdSpec], query: Query) -> Result<Vec<Records<'_>>> {
        self.require_one()?;
        self.check_prefixes(ids)?;
        let is_foreign = |id: &&IdSpec| !self.iter().any(|cluster| cluster.may_have(id));
        if self.has_reserve() && ids.iter().any(|id| is_foreign(&id)) {
            self.drop_absent()?;
        }
        if let Some(id) = ids.iter().find(is_foreign) {
            if id.prefix.is_none() && self.iter().all(|cluster| cluster.needs_prefix()) {
                return Err(Error::usage(format!("{id} names no cluster"))
                    .hint(format!("write NAME:{id}, or add -M NAME")));
            }
            return Err(not_a_job_id(&id.to_string()));
        }
        let listings = self.query_each(|cluster| {
            let own = ids.iter().filter(|id| cluster.may_have(id));
            let numbers = sorted_unique(own.map(|id| id.number));
            if numbers.is_empty() && !ids.is_empty() {
                return Ok(None);
            }
            cluster
                .list(&Query {
                    numbers,
                    follows_moved_jobs: true,
                    ..query.clone()
                })
                .map(Some)
        })?;
        let mut all = Vec::new();
        for (cluster, listing) in listings {
            let Some(listing) = listing.transpose() else {
                continue;
            };
            let answered = listing.is_ok();
            let Partial {
                items: mut jobs,
                failures,
            } = listing.unwrap_or_else(Partial::failed);
            let prefix = self.prefix(cluster.id);
            for job in &mut jobs {
                job.id.prefix = prefix;
            }
            all.push(Records {
                cluster,
                jobs,
                failures,
                answered,
                index: Index::default(),
            });
        }
        if all.len() > 1 {
            federation::drop_copies(&mut all, ids);
        }
        for records in all.iter_mut().filter(|_| !ids.is_empty()) {
            records.index = Index::of(&records.jobs);
        }
        if all.iter().all(|records| !records.answered) {
            // A cluster that an id names may just have turned out to be absent.
            self.check_prefixes(ids)?;
            return Err(joined(
                all.into_iter()
                    .flat_map(|records| records.failures)
                    .collect(),
            ));
        }
        for id in ids {
            check_cluster_name(&all, id)?;
        }
        Ok(all)
    }

    /// Fails if the prefix of an id is not the label of a cluster in use.
    pub(super) fn check_prefixes(&self, ids: &[IdSpec]) -> Result<()> {
        let mut prefixes = ids.iter().filter_map(|id| id.prefix.as_deref());
        let Some(name) = prefixes.find(|name| self.labelled(name).is_none()) else {
            return Ok(());
        };
        if kind_names().any(|kind| kind == name) {
            let message = format!("an id names {name}, which is not in use here");
            return Err(Error::usage(message).hint("check --scheduler and JOBS_SCHEDULER"));
        }
        let known = self.known_names();
        let known = known
            .iter()
            .map(String::as_str)
            .filter(|name| *name != super::choose::ALL);
        Err(Error::unknown(
            "scheduler or cluster",
            name,
            known.chain(kind_names().map(|name| -> &str { name })),
        ))
    }
}

/// Checks an id such as `12;name`, which `sbatch --parsable` prints, against the cluster's name.
fn check_cluster_name(all: &[Records], id: &IdSpec) -> Result<()> {
    let Some(cluster) = &id.cluster_name else {
        return Ok(());
    };
    let mut named = all.iter().flat_map(|records| records.numbered(id.number));
    if named.any(|(_, job)| job.cluster_name.eq_ignore_ascii_case(cluster)) {
        return Ok(());
    }
    let message = format!("{id};{cluster} is not a job of the cluster in use here");
    Err(Error::usage(message).hint(format!("run this where {cluster} is the default cluster")))
}
