//! Makes a cluster busy, with jobs that run until a gate opens, and takes parts of it out of service.

use crate::case::Case;
use crate::cluster::Change;
use crate::gate::Gate;
use crate::site::Place;
use crate::support::User;
use crate::work::{Size, Work};

/// A job that takes all of one kind of resource in this place, or a part of each.
pub fn occupant(case: &Case, place: &Place, gate: &Gate, percent_full: u32) -> Work {
    let (dice, site) = (&case.dice, case.site);
    let size = Size {
        node: Some(place.node.clone()),
        seconds: 600,
        ..Size::fitting(site, place, dice)
    };
    let mut work = Work {
        user: dice.pick(&[User::Bob, User::Bob, User::Amy]),
        ..Work::new(size, gate.wait())
    };
    if !dice.chance(percent_full) {
        if place.shards > 0 && work.size.gpus == 0 {
            return work.with(format!(
                "--gres=shard:{}",
                dice.number(1..=place.shards / 2)
            ));
        }
        return work;
    }
    match dice.number(1..=5) {
        1 if site.has_exclusive_jobs && place.usable_cpus == place.cpus => {
            work.size.exclusive = true
        }
        2 if site.counts_memory => work.size = with_memory(case, &work.size, place.megabytes - 100),
        _ => {
            work.size = Size {
                cpus: place.usable_cpus,
                gpus: 0,
                megabytes: Some(3840),
                ..work.size
            }
        }
    }
    work
}

/// The same size with more memory than may be free.
///
/// Grid Engine 8.1.9 overlooks the per-job memory of a parallel job until it starts the job. The start then fails, and
/// so does every later start in that pass. With one slot this does not happen.
pub fn with_memory(case: &Case, size: &Size, megabytes: u32) -> Size {
    let cpus = if case.site.counts_memory_by_job {
        1
    } else {
        size.cpus
    };
    Size {
        cpus,
        megabytes: Some(megabytes),
        ..size.clone()
    }
}

/// The node that the audit may close: the last one of the default queue.
pub fn spare_place<'a>(case: &Case<'a>) -> &'a Place {
    case.site
        .places_in(case.site.default_queue())
        .pop()
        .unwrap()
}

pub fn close_node<'a>(case: &Case<'a>) -> Option<Change<'a>> {
    let Place { queue, node, .. } = spare_place(case);
    if case.site.places_in(queue).len() == 1 {
        return None;
    }
    let update = format!("scontrol update NodeName={node}");
    let slurm = (
        format!("{update} State=DRAIN Reason=audit"),
        format!("{update} State=RESUME"),
    );
    let (close, open) = case.by_scheduler(
        slurm,
        (format!("qmod -d *@{node}"), format!("qmod -e *@{node}")),
        (
            format!("qmgr -c 'set node {node} state=offline'"),
            format!("qmgr -c 'set node {node} state=free'"),
        ),
    );
    Some(noted(case, case.cluster.change(close, open)))
}

pub fn close_queue<'a>(case: &Case<'a>) -> Change<'a> {
    let queue = &case.site.shortest_place().queue;
    let installed = case.cluster.real.installed();
    let (close, open) = (
        (installed.close_queue)(queue),
        (installed.open_queue)(queue),
    );
    noted(case, case.cluster.change(close, open))
}

/// A job that asks for this long runs into the maintenance.
pub const PAST_MAINTENANCE_SECONDS: u32 = 30 * 86_400;

/// A Slurm place whose queue has no time limit.
pub fn unlimited_place<'a>(case: &Case<'a>) -> &'a Place {
    case.site
        .places
        .iter()
        .find(|place| place.time_limit_seconds.is_none())
        .unwrap()
}

/// Plans maintenance in 20 days for the nodes of that queue.
pub fn plan_maintenance<'a>(case: &Case<'a>) -> Change<'a> {
    let nodes: Vec<&str> = case
        .site
        .places_in(&unlimited_place(case).queue)
        .iter()
        .map(|place| &*place.node)
        .collect();
    let name = format!("ReservationName={}", case.name);
    let window = "StartTime=now+20days Duration=8:00:00 Users=root Flags=maint,ignore_jobs";
    let create = format!(
        "scontrol create reservation {name} {window} Nodes={}",
        nodes.join(",")
    );
    noted(
        case,
        case.cluster
            .change(create, format!("scontrol delete {name}")),
    )
}

fn noted<'a>(case: &Case, change: Change<'a>) -> Change<'a> {
    case.note(format!("root$ {}", change.command));
    change
}
