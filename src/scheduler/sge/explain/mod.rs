//! Why a job waits or was killed. Most sites keep the scheduler's own remarks off, so the master is asked to try
//! the job out, first on an empty cluster and then on the cluster as it is.

mod kills;
mod trial;

use std::collections::HashMap;

use self::trial::Trial;
use super::{Sge, qconf, values, values::Requests};
use crate::{
    error::Result,
    model::{
        Finding, Job, State,
        finding::{Holder, Limit, Measure, Reach, Setting},
        units::digits,
    },
    parallel::both,
    scheduler::{Query, Scheduler},
};

/// A trial costs the master a scheduling run, so only this many different requests are tried.
const MOST_TRIALS: usize = 50;

pub fn explain(sge: &Sge, jobs: &mut [Job]) -> Result<()> {
    kills::confirm(sge, jobs);
    // The other letters for it mean that its whole queue is suspended.
    for job in jobs.iter_mut().filter(|job| job.state == State::Suspended && !job.native_state.contains('s')) {
        job.details_mut().suspended_by = Some(Holder::Admin);
    }
    let mut alike: HashMap<_, Vec<&mut Job>> = HashMap::new();
    for job in jobs.iter_mut().filter(|job| job.state == State::Pending && job.finding == Finding::NotLookedUp) {
        let request = ["hard_resource_list", "hard_queue_list", "parallel_environment", "project", "ar"]
            .map(|name| native(job, name).to_string());
        alike.entry((job.user.clone(), request)).or_default().push(job);
    }
    let mut groups: Vec<Vec<&mut Job>> = alike.into_values().collect();
    groups.sort_by_key(|group| group[0].id.number);
    if groups.len() > MOST_TRIALS {
        sge.host
            .warn(format!("only the first {MOST_TRIALS} different requests were tried out; name the other jobs by id"));
        groups.truncate(MOST_TRIALS);
    }
    if groups.is_empty() || sge.host.find("qalter").is_none() {
        return Ok(());
    }
    let numbers: Vec<u32> = groups.iter().map(|group| group[0].id.number).collect();
    let (empty, (now, settings)) =
        both(|| trial::run(sge, "v", &numbers), || both(|| trial::run(sge, "p", &numbers), || sge.qconf(&["-ssconf"])));
    let most_jobs = qconf::setting(&settings?, "maxujobs").and_then(digits::<u64>).filter(|most| *most > 0);
    for ((group, empty), now) in groups.into_iter().zip(empty?).zip(now?) {
        let (finding, remarks) = judge(sge, group[0], &empty, &now, most_jobs)?;
        for job in group {
            job.finding = finding.clone();
            job.details_mut().remarks.clone_from(&remarks);
        }
    }
    Ok(())
}

fn native<'a>(job: &'a Job, name: &str) -> &'a str {
    job.details().native.iter().find(|(key, _)| key == name).map_or("", |(_, value)| value)
}

fn judge(sge: &Sge, job: &Job, empty: &Trial, now: &Trial, most_jobs: Option<u64>) -> Result<(Finding, Vec<String>)> {
    if now.denied {
        return Ok((Finding::Unknown("Grid Engine tells only the job's owner why".into()), Vec::new()));
    }
    if !native(job, "ar").is_empty() && !now.fits {
        return Ok((Finding::OwnReservation, Vec::new()));
    }
    if let Some(most) = most_jobs {
        let own = sge.list(&Query { users: vec![job.user.to_string()], ..Query::default() })?.items;
        let running = own.iter().filter(|job| job.state.is_placed()).count() as u64;
        if running >= most {
            let limit = Limit::new("the cluster".into(), Setting::Other, Measure::Jobs, Reach::User);
            return Ok((
                Finding::Limit(Box::new(Limit { allowed: Some(most), used: Some(running), ..limit })),
                Vec::new(),
            ));
        }
    }
    if now.fits {
        return Ok((Finding::Passing("there is room for it now, unless other jobs take it first"), Vec::new()));
    }
    let requests = Requests::in_options(&format!("-l {}", native(job, "hard_resource_list")));
    if !empty.fits
        && let Some(finding) = impossible(sge, job, &requests, empty, now)?
    {
        return Ok((finding, empty.remarks()));
    }
    let finding = match (now.quota(), now.shortages().first()) {
        (Some(rule), _) => Finding::Limit(Box::new(Limit::new(
            format!("quota {rule}"),
            Setting::Other,
            Measure::Other("resources".into()),
            Reach::Shared,
        ))),
        (_, Some((name, offer))) if *name != "slots" => {
            let asked = requests.get(name).map_or(String::new(), |value| format!("={value}"));
            Finding::Resources(Some(format!("{name}{asked}, of which the most free on a host is {offer}")))
        }
        _ if now.found_only_closed_queues() => Finding::QueueClosed,
        _ => Finding::Resources(None),
    };
    Ok((finding, now.remarks()))
}

/// What not even an empty cluster could give it.
fn impossible(sge: &Sge, job: &Job, requests: &Requests, empty: &Trial, now: &Trial) -> Result<Option<Finding>> {
    let over = |owner: String, setting, measure, reach, asked, allowed| {
        let limit = Limit { asked: Some(asked), allowed: Some(allowed), ..Limit::new(owner, setting, measure, reach) };
        (asked > allowed).then(|| Finding::Limit(Box::new(limit)))
    };
    if let Some(asked) = job.time_limit.seconds() {
        let queues = sge.queues()?;
        let longest = queues
            .iter()
            .filter(|queue| job.may_use(&queue.name))
            .max_by_key(|queue| queue.time_limit.seconds().unwrap_or(u64::MAX));
        let finding = longest.and_then(|queue| {
            over(
                format!("queue {}", queue.name),
                Setting::Queue,
                Measure::Time,
                Reach::Job,
                asked,
                queue.time_limit.seconds()?,
            )
        });
        if finding.is_some() {
            return Ok(finding);
        }
    }
    let largest_node =
        |asked, allowed| over("the largest host".into(), Setting::Other, Measure::Memory, Reach::Job, asked, allowed);
    let memory = requests.memory().zip(job.memory_bytes);
    if let Some((name, offer)) = empty.shortages().into_iter().find(|(name, _)| *name != "slots") {
        let in_memory = memory
            .filter(|((own, _), _)| *own == name)
            .and_then(|(_, asked)| largest_node(asked, values::size(&offer)?));
        let asked = requests.get(name).map_or(String::new(), |value| format!("={value}"));
        return Ok(in_memory.or(Some(Finding::Misfit(
            Setting::Other,
            format!("it asks for {name}{asked}, and hosts offer only {offer}"),
        ))));
    }
    // An empty cluster has no load values, such as mem_free, so a request for one fails there and proves nothing.
    if let Some(name) = empty.unknown_resources().into_iter().next() {
        if now.unknown_resources().contains(&name) && now.shortages().is_empty() {
            return Ok(Some(Finding::Misfit(Setting::Other, format!("it asks for {name}, which no host offers"))));
        }
        let most = sge.nodes()?.iter().filter_map(|node| node.memory_bytes).max();
        return Ok(memory.zip(most).and_then(|(((_, per_slot), _), most)| largest_node(per_slot, most)));
    }
    if let Some((environment, _)) = native(job, "parallel_environment").split_once(' ') {
        let owner = format!("parallel environment {environment}");
        let most = most_slots(sge, environment, job)?;
        let finding = job
            .cpus
            .zip(most)
            .and_then(|(asked, most)| over(owner, Setting::Other, Measure::Cpus, Reach::Job, asked.into(), most));
        if finding.is_some() {
            return Ok(finding);
        }
    }
    Ok(match now.quota() {
        _ if now.found_only_closed_queues() => None,
        Some(rule) => Some(Finding::Misfit(Setting::Other, format!("it asks for more than quota {rule} allows"))),
        None => Some(Finding::Misfit(Setting::Other, "no queue could take it, even on an empty cluster".into())),
    })
}

/// The most slots that a parallel environment could give one job. The master itself says only "offers 0 slots".
fn most_slots(sge: &Sge, environment: &str, job: &Job) -> Result<Option<u64>> {
    let settings = sge.qconf(&["-sp", environment])?;
    let call = sge.call("qstat").topic("slots").args(["-xml", "-f", "-s", "r", "-pe", environment]);
    let reply = sge.reach(&call)?;
    let Ok(root) = sge.document(&call, &reply, &["job_info"]) else { return Ok(None) };
    let mut by_host: HashMap<String, u64> = HashMap::new();
    for instance in root.items("queue_info") {
        if let Some((_, host)) = instance.get("name").split_once('@').filter(|(queue, _)| job.may_use(queue)) {
            // A host's queues share its CPUs, and a job across several would get the shortest of their time limits.
            let slots = by_host.entry(host.into()).or_default();
            *slots = u64::from(instance.number::<u32>("slots_total").unwrap_or(0)).max(*slots);
        }
    }
    let on_hosts = match qconf::setting(&settings, "allocation_rule") {
        Some("$pe_slots") => by_host.values().copied().max(),
        _ => by_host.values().copied().reduce(u64::saturating_add),
    };
    Ok(on_hosts.map(|slots| slots.min(qconf::setting(&settings, "slots").and_then(digits).unwrap_or(u64::MAX))))
}
