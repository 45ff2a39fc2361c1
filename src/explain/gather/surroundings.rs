//! Loads the nodes, queues, reservations and other jobs that a diagnosis refers to. Only what the
//! jobs' reasons need is loaded.

use std::{collections::HashMap, path::Path, thread};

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
    parallel::join,
};

/// Loads the surroundings of `jobs`, which must be of one cluster and not empty. It also sets the
/// state in each dependency, and corrects a reason where the surroundings show a better one.
pub fn gather(clusters: &Clusters, jobs: &mut [Job], failures: &mut Vec<Error>) -> Surroundings {
    let Some(cluster) = clusters.labelled(jobs[0].cluster.label) else {
        return Surroundings::default();
    };
    let any = |test: fn(&Reason) -> bool| {
        jobs.iter()
            .any(|job| !job.ended && test(job.reason.without_inference()))
    };
    let waits_for_resources =
        any(|reason| matches!(reason, Reason::Priority | Reason::Resources(_)));
    let reserved = any(|reason| matches!(reason, Reason::Reserved { .. }));
    let closed = any(|reason| matches!(reason, Reason::NodesUnavailable(_) | Reason::QueueClosed));
    let hopeless = any(|reason| reason.is_hopeless() && !matches!(reason, Reason::Dependency(_)));
    let is_tied_to_nodes = jobs
        .iter()
        .any(|job| !job.ended && !job.details().required_nodes.is_empty());
    let needs_nodes = waits_for_resources || reserved || closed;
    let needs_queues = closed || hopeless;
    let needs_reservations = reserved || (waits_for_resources && is_tied_to_nodes);
    let surroundings = thread::scope(|scope| {
        let nodes = scope.spawn(
            || match load_if(needs_nodes || hopeless, || cluster.nodes()) {
                // For a hopeless job the nodes only refine the advice.
                Err(_) if !needs_nodes => Ok(Vec::new()),
                nodes => nodes,
            },
        );
        let queues = scope.spawn(|| load_if(needs_queues, || cluster.queues()));
        let reservations = scope.spawn(|| load_if(needs_reservations, || cluster.reservations()));
        let competing_jobs =
            scope.spawn(|| load_if(waits_for_resources, || competing_jobs(cluster)));
        let predecessors = or_default(Predecessors::of(cluster, jobs), failures);
        for job in jobs.iter_mut() {
            predecessors.mark_failed_dependencies(job);
        }
        Surroundings {
            nodes: or_default(join(nodes), failures),
            queues: or_default(join(queues), failures),
            reservations: or_default(join(reservations), failures),
            competing_jobs: or_default(join(competing_jobs), failures),
            predecessors: predecessors.rows,
            stuck: predecessors.stuck,
            folders: folders(&*clusters.machine, jobs),
            here: clusters.machine.current_dir().to_string_lossy().into(),
        }
    });
    for job in jobs.iter_mut() {
        check_required_nodes(job, &surroundings.nodes);
    }
    for details in jobs.iter_mut().filter_map(|job| job.details.as_mut()) {
        for dependency in &mut details.dependencies {
            dependency.state = dependency
                .id
                .as_ref()
                .and_then(|id| surroundings.predecessors.get(id))
                .map(|other| other.state);
        }
    }
    surroundings
}

/// If a job requires a node that is out of service, that becomes its reason. The scheduler may
/// report only priority or resources.
fn check_required_nodes(job: &mut Job, nodes: &[Node]) {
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

/// Calls `load` only if the result is needed. A back end that lacks the feature gives the default.
fn load_if<T: Default>(is_needed: bool, load: impl FnOnce() -> Result<T>) -> Result<T> {
    if is_needed {
        Ok(if_offered(load())?.unwrap_or_default())
    } else {
        Ok(T::default())
    }
}

/// The value, or the default after the error has been added to `failures`.
fn or_default<T: Default>(result: Result<T>, failures: &mut Vec<Error>) -> T {
    result.unwrap_or_else(|error| {
        failures.push(error);
        T::default()
    })
}

/// The pending jobs of all users that wait only for their turn or for free resources.
fn competing_jobs(cluster: &Cluster) -> Result<Vec<Job>> {
    let mut jobs = cluster
        .list(&Query {
            is_background: true,
            ..Query::default()
        })?
        .items;
    let is_in_line = |job: &Job| {
        matches!(
            job.reason,
            Reason::Priority | Reason::Resources(_) | Reason::AboutToStart(_) | Reason::NotLookedUp
        )
    };
    jobs.retain(|job| job.state == State::Pending && is_in_line(job));
    Ok(jobs)
}

/// The state of each directory that one of the jobs could not enter or write to.
fn folders(machine: &dyn Machine, jobs: &[Job]) -> HashMap<String, Folder> {
    let mut folders = HashMap::new();
    for job in jobs {
        let Some(path) = words::unusable_folder(job) else {
            continue;
        };
        if job.ended
            && let Reason::BadOutputPath(Some(output)) = job.reason.without_inference()
            && machine.is_dir(Path::new(output))
        {
            folders.insert(path, Folder::NotAFile);
        } else {
            folders
                .entry(path)
                .or_insert_with_key(|path| folder(machine, Path::new(path)));
        }
    }
    folders
}

fn folder(machine: &dyn Machine, path: &Path) -> Folder {
    match path.ancestors().find(|folder| machine.is_dir(folder)) {
        Some(nearest) if machine.may_write(nearest) => {
            if nearest == path {
                Folder::Usable
            } else {
                Folder::Creatable
            }
        }
        Some(nearest) if nearest == path => Folder::Forbidden,
        _ => Folder::Missing,
    }
}
