//! Finds the one running job that an id names, and the nodes to go to.

use crate::{
    backend::Access,
    clusters::{Cluster, Clusters, Resolved, missing_id_error},
    error::{Error, Result},
    model::{Fields, IdSpec, Job, Part, State, hostlist},
    program,
};

pub struct Place<'a> {
    pub cluster: &'a Cluster,
    pub access: &'a dyn Access,
    pub job: Job,
    /// The job's nodes, or only the one that the user chose. Never empty.
    pub nodes: Vec<String>,
}

impl<'a> Place<'a> {
    /// `command` is the name of the user's command, for hints.
    pub fn find(
        clusters: &'a Clusters,
        command: &str,
        ids: &[IdSpec],
        node: Option<&str>,
    ) -> Result<Place<'a>> {
        let name = program::name();
        let not_one = || {
            Error::usage(format!("{command} takes one job"))
                .hint(format!("give one id; '{name} ls -s running' lists yours"))
        };
        if ids.len() != 1 {
            return Err(not_one());
        }
        if clusters.machine.is_demo() {
            return Err(
                Error::refused("the demo is a recording, so it has no job to go into")
                    .hint(format!("'{name} --demo usage' shows what its jobs use")),
            );
        }
        let target = match clusters.resolve(ids, Fields::BASIC | Fields::RECORD)?.pop() {
            Some(Resolved::Target(target)) => target,
            Some(Resolved::Missing(id, why)) => return Err(missing_id_error(&id, &why)),
            Some(Resolved::Unknown(_, error)) => return Err(error),
            None => return Err(not_one()),
        };
        let (first, label) = (target.job(), target.label());
        let cluster = clusters.labelled(first.cluster.label).ok_or_else(not_one)?;
        let access = cluster.access()?;
        if target.step().is_some() {
            return Err(Error::usage(format!("{label} is a step, not a job"))
                .hint(format!("write '{name} {command} {}'", first.id)));
        }
        let whole = first.id.with_part(Part::Whole);
        if *first.user != *clusters.machine.user()? {
            return Err(Error::refused(format!(
                "{label} belongs to {}, and you can go only into your own jobs",
                first.user
            ))
            .hint(format!("'{name} show {whole}' describes it")));
        }
        let is_running = |job: &&Job| job.state == State::Running;
        let running: Vec<&Job> = target.jobs().iter().filter(is_running).collect();
        let Some(&job) = running.first() else {
            let state = first.state.name();
            let error = Error::refused(format!("{label} is not running; its state is {state}"));
            return Err(error.hint(match first.state {
                State::Suspended => format!("'{name} resume {whole}' lets it go on"),
                _ => format!("'{name} why {whole}' says why"),
            }));
        };
        let count: u64 = running.iter().map(|job| job.count()).sum();
        if count > 1 {
            let parts = match job.id.part {
                Part::Component(_) => "components",
                _ => "tasks",
            };
            return Err(Error::usage(format!("{label} has {count} running {parts}"))
                .hint(format!("choose one, as in '{name} {command} {}'", job.id)));
        }
        Ok(Place {
            cluster,
            access,
            nodes: choose_nodes(job, node)?,
            job: job.clone(),
        })
    }
}

fn choose_nodes(job: &Job, wanted: Option<&str>) -> Result<Vec<String>> {
    let nodes = hostlist::expand(&job.nodes).unwrap_or_default();
    let Some(first) = nodes.first() else {
        return Err(
            Error::refused(format!("the scheduler names no node for {}", job.id))
                .hint("try again in a moment"),
        );
    };
    let Some(wanted) = wanted else {
        return Ok(nodes);
    };
    match nodes.iter().find(|node| hostlist::same(node, wanted)) {
        Some(node) => Ok(vec![node.clone()]),
        None => Err(
            Error::usage(format!("{} runs on {}, not on {wanted}", job.id, job.nodes))
                .hint(format!("choose one of its nodes, as in --node {first}")),
        ),
    }
}
