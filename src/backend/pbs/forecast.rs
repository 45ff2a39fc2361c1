//! What PBS would do with a submission. It cannot test one, so this reads its queues and nodes.

use super::{Pbs, chunks, feasibility, options, placement, policy, request::Request, site, values};
use crate::{
    backend::common::submit::unsatisfiable,
    error::Result,
    model::{
        Job, Reason, Submission, TimeLimit,
        request::{Forecast, Obstacle},
    },
};

pub fn forecast(pbs: &Pbs, submission: &Submission) -> Result<Forecast> {
    let site = pbs.site()?;
    let all = Request::new(pbs, submission)?.all();
    let user = pbs.machine.user()?;
    let mut chunks = placement::chunks_of(&all).unwrap_or_default();
    for chunk in chunks
        .iter_mut()
        .filter(|chunk| chunk.get("ncpus").is_none())
    {
        chunk.set_cpus(1);
    }
    let count = |name| chunks::total(&chunks, name).and_then(|total| total.try_into().ok());
    let seconds = options::named(&all, 'l', "walltime").and_then(values::seconds);
    let job = Job {
        user: user.into(),
        queue: options::value(&all, 'q')
            .unwrap_or(site.server.text("default_queue"))
            .into(),
        cpus: count("ncpus"),
        gpus: count("ngpus"),
        memory_bytes: chunks::total(&chunks, "mem"),
        time_limit: seconds.map_or(TimeLimit::Unknown, TimeLimit::Seconds),
        ..Job::default()
    };
    let request = feasibility::Request {
        job: &job,
        chunks,
        place: options::named(&all, 'l', "place").unwrap_or_default(),
    };
    if let Some(queue) = site.queue(&job.queue) {
        let groups = policy::groups_of(pbs, user);
        let destinations = site::destinations(queue, &site.queues);
        let excesses: Option<Vec<_>> = destinations
            .iter()
            .map(|it| request.excess(&site, it))
            .collect();
        if !queue.is_true("enabled") {
            return Ok(Forecast::Refused(unsatisfiable(format!(
                "queue {} takes no jobs now",
                queue.name
            ))));
        } else if queue.is_true("from_route_only") || !policy::admits(queue, user, &groups) {
            return Ok(Forecast::Refused(unsatisfiable(format!(
                "you may not submit to queue {}",
                queue.name
            ))));
        } else if let Some(limit) = request
            .excess(&site, queue)
            .or(excesses.and_then(|mut all| all.pop()))
        {
            return Ok(Forecast::Refused(Obstacle::Limit(Box::new(limit))));
        }
    }
    Ok(Forecast::Blocked(match request.obstacle(&site) {
        Some(Reason::Limit(limit)) => Obstacle::Limit(limit),
        Some(Reason::Unsatisfiable(_, why) | Reason::Unproven(_, why)) => unsatisfiable(why),
        Some(Reason::NodesUnavailable(_)) => {
            unsatisfiable("the nodes that it needs are out of service")
        }
        Some(_) => unsatisfiable(format!("queue {} starts no jobs now", job.queue)),
        None => {
            return Ok(Forecast::Untested {
                has_free_resources: request.fits_now(&site),
            });
        }
    }))
}
