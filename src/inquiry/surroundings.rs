//! Asking about the cluster around some jobs: only what their findings call for, and each thing once.

use std::path::Path;

use super::predecessors::Predecessors;
use crate::{
    diagnosis::{self, Folder, Surroundings},
    error::{Error, Result, unless_hidden},
    host::Host,
    model::{Finding, Job, State, cluster::Node, hosts},
    parallel::both,
    scheduler::{Purpose, Query, Scheduler, Site},
};

/// `jobs` are all of one scheduler. Their dependencies get the other jobs' states.
pub fn gather(site: &Site, jobs: &mut [Job], failures: &mut Vec<Error>) -> Surroundings {
    let Some(scheduler) = site.scheduler(jobs[0].scheduler) else { return Surroundings::default() };
    let any = |test: fn(&Finding) -> bool| jobs.iter().any(|job| !job.ended && test(job.finding.plain()));
    let in_line = any(|finding| matches!(finding, Finding::Priority | Finding::Resources(_)));
    let reserved = any(|finding| matches!(finding, Finding::Reserved { .. }));
    let closed = any(|finding| matches!(finding, Finding::NodesUnavailable(_) | Finding::QueueClosed));
    let misplaced = any(|finding| finding.is_hopeless() && !matches!(finding, Finding::Dependency(_)));
    let needs_nodes = in_line || reserved || closed;
    let is_tied_to_nodes = jobs.iter().any(|job| !job.ended && !job.details().required_nodes.is_empty());
    let ((nodes, queues), (reservations, (rivals, predecessors))) = both(
        || {
            both(
                || match wanted(needs_nodes || misplaced, || scheduler.nodes()) {
                    // For a misplaced job the nodes only refine the advice.
                    Err(_) if !needs_nodes => Ok(Vec::new()),
                    nodes => nodes,
                },
                || wanted(closed || misplaced, || scheduler.queues()),
            )
        },
        || {
            let others = || both(|| wanted(in_line, || rivals(scheduler)), || Predecessors::of(scheduler, jobs));
            both(|| wanted(reserved || (in_line && is_tied_to_nodes), || scheduler.reservations()), others)
        },
    );
    let folder = |path: String| (path.clone(), folder(&site.host, Path::new(&path)));
    let is_a_folder = |job: &&Job| matches!(job.finding.plain(), Finding::BadOutputPath(Some(path)) if job.ended && site.host.is_dir(Path::new(path)));
    let in_the_way =
        jobs.iter().filter(is_a_folder).filter_map(diagnosis::blamed_folder).map(|path| (path, Folder::InTheWay));
    let folders = jobs.iter().filter_map(diagnosis::blamed_folder).map(folder).chain(in_the_way).collect();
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
        here: site.host.current_dir().to_string_lossy().into(),
    };
    jobs.iter_mut().for_each(|job| blame_required_nodes(job, &around.nodes));
    for details in jobs.iter_mut().filter_map(|job| job.details.as_mut()) {
        for dependency in &mut details.dependencies {
            dependency.state =
                dependency.id.as_ref().and_then(|id| around.predecessors.get(id)).map(|other| other.state);
        }
    }
    around
}

/// A job that names a node which is out of service waits for that node, whatever else the scheduler says.
fn blame_required_nodes(job: &mut Job, nodes: &[Node]) {
    if !matches!(job.finding, Finding::Priority | Finding::Resources(_)) {
        return;
    }
    let mut required = hosts::expand(&job.details().required_nodes).unwrap_or_default();
    required.retain(|name| nodes.iter().any(|node| node.name == *name && node.state.is_out_of_service()));
    if !required.is_empty() {
        job.finding = Finding::NodesUnavailable(hosts::fold(required.iter().map(String::as_str)));
    }
}

fn wanted<T: Default>(is_wanted: bool, ask: impl FnOnce() -> Result<T>) -> Result<T> {
    if is_wanted { Ok(unless_hidden(ask())?.unwrap_or_default()) } else { Ok(T::default()) }
}

fn answer<T: Default>(result: Result<T>, failures: &mut Vec<Error>) -> T {
    result.map_err(|error| failures.push(error)).unwrap_or_default()
}

fn rivals(scheduler: &dyn Scheduler) -> Result<Vec<Job>> {
    let mut jobs = scheduler.list(&Query { purpose: Purpose::Background, ..Query::default() })?.items;
    let is_in_line = |job: &Job| {
        matches!(job.finding, Finding::Priority | Finding::Resources(_) | Finding::Passing(_) | Finding::NotLookedUp)
    };
    jobs.retain(|job| job.state == State::Pending && is_in_line(job));
    Ok(jobs)
}

fn folder(host: &Host, path: &Path) -> Folder {
    match path.ancestors().find(|folder| host.is_dir(folder)) {
        Some(nearest) if host.may_write(nearest) => {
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
