//! Finds the reasons that a job's own record does not give, and the numbers behind the others.

use std::path::Path;

use super::{
    Pbs, caps, comment,
    feasibility::Request,
    list::{self, Records},
    predecessors,
    record::Record,
    site::{self, Site},
};
use crate::{
    backend::Inventory,
    error::Result,
    model::{
        Job, Reason, State, hostlist,
        reason::{Limit, Setting},
    },
};

pub fn explain(pbs: &Pbs, jobs: &mut [Job], records: &Records) -> Result<()> {
    predecessors::check(pbs, jobs)?;
    let needs_site = |job: &Job| {
        job.state.is_waiting() || (job.state == State::Failed && job.started_at.is_none())
    };
    if !jobs.iter().any(needs_site) {
        return Ok(());
    }
    let site = pbs.site()?;
    for job in jobs.iter_mut().filter(|job| needs_site(job)) {
        let Some(record) = records.of(job) else {
            continue;
        };
        match job.state {
            State::Pending => job.reason = of_pending(pbs, &site, job, record)?,
            State::Error => job.reason = of_failed_start(pbs, job),
            State::Held => {
                if let Some(Reason::Unsatisfiable(_, why)) =
                    Request::of(job, record).obstacle(&site)
                {
                    job.details_mut()
                        .remarks
                        .push(format!("a release will not start it: {why}"));
                }
            }
            _ if site.queue(&job.queue).is_some_and(site::is_routing) => {
                let why = format!("no queue that {} routes to would take it", job.queue);
                job.reason = Reason::Unsatisfiable(Setting::Queue, why);
            }
            _ => {}
        }
    }
    Ok(())
}

fn of_pending(pbs: &Pbs, site: &Site, job: &Job, record: &Record) -> Result<Reason> {
    let request = Request::of(job, record);
    let comment = record.text("comment");
    Ok(match (request.obstacle(site), job.reason.clone()) {
        (Some(Reason::Unproven(..)) | None, never @ Reason::Unsatisfiable(..)) => never,
        (Some(obstacle), _) => obstacle,
        (None, Reason::Limit(listed)) => with_numbers(pbs, site, job, *listed)?,
        (None, Reason::NotLookedUp) if site.server.is_false("scheduling") => {
            Reason::Priority.unproven("PBS's scheduler is switched off")
        }
        (None, Reason::NotLookedUp) if comment.contains(comment::RESERVATION_OR_TOP_JOB) => {
            reservation_in_the_way(pbs, site, job)?
                .unwrap_or(Reason::Priority)
                .inferred()
        }
        (None, Reason::NotLookedUp)
            if comment.starts_with("Not Running") || !request.fits_now(site) =>
        {
            Reason::Resources(None)
        }
        (None, Reason::NotLookedUp) => {
            Reason::AboutToStart("PBS's scheduler has yet to look at it")
        }
        (None, listed) => listed,
    })
}

fn with_numbers(pbs: &Pbs, site: &Site, job: &Job, listed: Limit) -> Result<Reason> {
    let caps = caps::on_running_jobs(&site.server, site.queue(&job.queue), &job.user);
    let is_meant = |cap: &&caps::Cap| {
        let own = cap.as_limit(job);
        (&own.owner, &own.measure, own.scope) == (&listed.owner, &listed.measure, listed.scope)
    };
    let Some(cap) = caps.iter().find(is_meant) else {
        return Ok(Reason::Limit(Box::new(listed)));
    };
    let mut limit = cap.as_limit(job);
    if cap.entity == caps::Entity::User {
        let own = list::of_user(pbs, &job.user)?;
        limit.used = cap
            .used(&job.user, &own.items)
            .filter(|_| own.failures.is_empty());
    }
    Ok(Reason::Limit(Box::new(limit)))
}

/// The first reservation on the job's nodes that would begin before the job's end.
fn reservation_in_the_way(pbs: &Pbs, site: &Site, job: &Job) -> Result<Option<Reason>> {
    let now = pbs.machine.now();
    let end = now.saturating_add_unsigned(job.time_limit.seconds().unwrap_or(u64::MAX));
    let mut reservations = pbs.reservations()?;
    reservations.retain(|it| {
        let names = hostlist::expand(&it.nodes).unwrap_or_default();
        let has_own_node = site
            .nodes_of(&job.queue)
            .any(|node| names.iter().any(|name| node.name == name));
        it.starts_at < end && !it.is_over(now) && has_own_node
    });
    let maintenance = reservations.iter().any(|it| it.maintenance);
    Ok((!reservations.is_empty()).then_some(Reason::Reserved { maintenance }))
}

/// PBS does not say why it could not start a job. Most often the log's directory is missing.
fn of_failed_start(pbs: &Pbs, job: &Job) -> Reason {
    let details = job.details();
    let is_unusable = |path: &&str| {
        let is_own = pbs.machine.user() == Ok(&job.user);
        let is_usable = |folder: &Path| pbs.machine.is_dir(folder) && pbs.machine.may_write(folder);
        is_own && !path.starts_with("/dev/") && !Path::new(path).parent().is_some_and(is_usable)
    };
    let mut paths = [&details.stdout, &details.stderr]
        .into_iter()
        .filter_map(|it| it.likeliest());
    match paths.find(is_unusable) {
        Some(path) => Reason::BadOutputPath(Some(path.into())).inferred(),
        None => Reason::LaunchFailed("its node failed to start it too many times".into()),
    }
}
