//! The answer to each request of a client.

use serde::Serialize;

use super::{child, encode};
use crate::{
    backend::{Partial, Target, remote::protocol::Request},
    commands::{Context, limits, summary},
    error::{Error, Result},
    explain::gather,
    model::{Job, Selection},
    watch,
};

fn ok(value: impl Serialize) -> Result<Vec<u8>> {
    Ok(encode(&Ok::<_, Error>(value)))
}

pub fn to(cx: &Context, request: Request) -> Result<Vec<u8>> {
    let clusters = &cx.clusters;
    clusters.require_one()?;
    let Some(cluster) = clusters.iter().next() else {
        return Err(Error::unavailable("there is no cluster"));
    };
    let own = |job: Job| Job {
        cluster: cluster.id,
        ..job
    };
    let all_own = |jobs: Vec<Job>| jobs.into_iter().map(own).collect::<Vec<_>>();
    let own_targets = |mut targets: Vec<Target>| {
        for target in &mut targets {
            target.set_cluster(cluster.id);
        }
        targets
    };
    match request {
        Request::List(query) => ok(cluster.list(&query)?),
        Request::Load(jobs, fields) => {
            let mut items = all_own(jobs);
            let failures = clusters.load(&mut items, fields);
            ok(Partial { items, failures })
        }
        Request::Lag => ok(cluster.backend.lag()),
        Request::Doctor => ok(cluster.backend.doctor()?),
        Request::Nodes => ok(cluster.nodes()?),
        Request::Queues => ok(cluster.queues()?),
        Request::Reservations => ok(cluster.reservations()?),
        Request::QueueNames => ok(cluster.queue_names()?),
        Request::NodeNames => ok(cluster.node_names()?),
        Request::Limits(user) => ok(limits::of_cluster(cx, cluster, user.as_deref())?),
        Request::Warnings(action, targets) => {
            ok(cluster.control()?.warnings(&action, &own_targets(targets)))
        }
        Request::Act(action, targets) => ok(cluster.control()?.act(&action, &own_targets(targets))),
        Request::ReportsLateCancel => ok(cluster.control()?.reports_late_cancel()),
        Request::Endings(jobs) => {
            let jobs = all_own(jobs);
            ok(Partial::from(
                cluster.control()?.endings(&Vec::from_iter(&jobs))?,
            ))
        }
        Request::LoadAll(jobs) => {
            let mut items = all_own(jobs);
            let failures = gather::load_all(clusters, &mut items);
            ok(Partial { items, failures })
        }
        Request::Cases { jobs, is_complete } => {
            ok(gather::cases(clusters, &all_own(jobs), is_complete))
        }
        Request::DropMended { jobs, keeps_one } => {
            ok(gather::without_mended(clusters, &all_own(jobs), keeps_one))
        }
        Request::Summary {
            mut selection,
            by,
            listed,
        } => {
            if selection.is_own {
                selection.users = Selection::own(cx.machine.user()?).users;
            }
            ok(summary::add_up(
                cx,
                cluster,
                &selection,
                &by,
                &all_own(listed),
            )?)
        }
        Request::Tail {
            job,
            stream,
            checksum,
        } => ok(watch::tail_for_client(
            &*cx.machine,
            &own(*job),
            stream,
            checksum,
        )?),
        Request::HasErrorLog(job) => ok(watch::has_error_log(clusters, &own(*job))),
        Request::Run {
            forwarded,
            arguments,
            stdin,
        } => ok(child::run(&forwarded, arguments, stdin.0)?),
    }
}
