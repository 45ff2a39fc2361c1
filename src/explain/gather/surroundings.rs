//! Asking about the cluster around some jobs: only what their findings call for, and each thing once.

use std::path::Path;

use super::predecessors::Predecessors;
use crate::{
    backend::Query,
    clusters::{Cluster, Clusters},
    error::{Error, Result, if_offered},
    explain::{
        words,
        words::{Folder, Surroundings},
    },
    machine::Machine,
    model::{Job, Reason, State, cluster::Node, hostlist},
    parallel::both,
};

/// `jobs` are all of one scheduler. Their dependencies get the other jobs' states.
pub fn gather(clusters: &Clusters, jobs: &mut [Job], failures: &mut Vec<Error>) -> Surroundings {
    let Some(cluster) = clusters.labelled(jobs[0].cluster.label) else {
        return Surroundings::default();
    };
    let any = |test: fn(&Reason) -> bool| {
        jobs.iter()
            .any(|job| !job.ended && test(job.reason.plain()))
    };
    let in_line = any(|reason| matches!(reason, Reason::Priority | Reason::Resources(_)));
    let reserved = any(|reason| matches!(reason, Reason::Reserved { .. }));
    let closed = any(|reason| matches!(reason, Reason::NodesUnavailable(_) | Reason::QueueClosed));
    let misplaced = any(|reason| reason.is_hopeless() && !matches!(reason, Reason::Dependency(_)));
    let is_tied_to_nodes = jobs
        .iter()
        .any(|job| !job.ended && !job.details().required_nodes.is_empty());
    let ((nodes, queues), (reservations, (rivals, predecessors))) = both(
        || {
            both(
                || wanted(in_line || reserved || closed, || cluster.nodes()),
                || wanted(closed || misplaced, || cluster.queues()),
            )
        },
        || {
            let others = || {
                both(
                    || wanted(in_line, || rivals(cluster)),
                    || Predecessors::of(cluster, jobs),
                )
            };
            both(
                || {
                    wanted(reserved || (in_line && is_tied_to_nodes), || {
                        cluster.reservations()
                    })
                },
                others,
            )
        },
    );
    let folder = |path: String| (path.clone(), folder(&*clusters.machine, Path::new(&path)));
    let is_a_folder = |job: &&Job| matches!(job.reason.plain(), Reason::BadOutputPath(Some(path)) if job.ended && clusters.machine.is_dir(Path::new(path)));
    let in_the_way = jobs
        .iter()
        .filter(is_a_folder)
        .filter_map(words::blamed_folder)
        .map(|path| (path, Folder::InTheWay));
    let folders = jobs
        .iter()
        .filter_map(words::blamed_folder)
        .map(folder)
        .chain(in_the_way)
        .collect();
    let predecessors = answer(predecessors, failures);
    for job in jobs.iter_mut() {
        predecessors.blame_failed_tasks(job);
    }
    let around = Surroundings {
        nodes: answer(nodes, failures),
        queues: answer(queues, failures),
        reservations: answer(reservations, failures),
        rivals: answer(rivals, failures),
        predecessors: predecessors.rows,
        stuck: predecessors.stuck,
        folders,
        here: clusters.machine.current_dir().to_string_lossy().into(),
    };
    jobs.iter_mut()
        .for_each(|job| blame_required_nodes(job, &around.nodes));
    for details in jobs.iter_mut().filter_map(|job| job.details.as_mut()) {
        for dependency in &mut details.dependencies {
            dependency.state = dependency
                .id
                .as_ref()
                .and_then(|id| around.predecessors.get(id))
                .map(|other| other.state);
        }
    }
    around
}

/// A job that names a node which is out of service waits for that node, whatever else the scheduler says.
fn blame_required_nodes(job: &mut Job, nodes: &[Node]) {
    if !matches!(job.reason, Reason::Priority | Reason::Resources(_)) {
        return;
    }
    let mut required = hostlist::expand(&job.details().required_nodes).unwrap_or_default();
    required.retain(|name| {
        nodes
            .iter()
            .any(|node| node.name == *name && node.state.is_out_of_service())
    });
    if !required.is_empty() {
        job.reason = Reason::NodesUnavailable(hostlist::fold(required.iter().map(String::as_str)));
    }
}

fn wanted<T: Default>(is_wanted: bool, ask: impl FnOnce() -> Result<T>) -> Result<T> {
    if is_wanted {
        Ok(if_offered(ask())?.unwrap_or_default())
    } else {
        Ok(T::default())
    }
}

fn answer<T: Default>(result: Result<T>, failures: &mut Vec<Error>) -> T {
    result
        .map_err(|error| failures.push(error))
        .unwrap_or_default()
}

fn rivals(cluster: &Cluster) -> Result<Vec<Job>> {
    let mut jobs = cluster
        .list(&Query {
            is_background: true,
            ..Query::default()
        })?
        .items;
    let is_in_line = |job: &Job| {
        matches!(
            job.reason,
            Reason::Priority | Reason::Resources(_) | Reason::Passing(_) | Reason::NotLookedUp
        )
    };
    jobs.retain(|job| job.state == State::Pending && is_in_line(job));
    Ok(jobs)
}

fn folder(machine: &dyn Machine, path: &Path) -> Folder {
    match path.ancestors().find(|folder| machine.is_dir(folder)) {
        Some(nearest) if machine.may_write(nearest) => {
            if nearest == path {
                Folder::Usable
            } else {
                Folder::Makeable
            }
        }
        Some(nearest) if nearest == path => Folder::Forbidden,
        _ => Folder::Missing,
    }
}
