//! From the trials of one job and the site's settings to its finding.

use std::cell::OnceCell;

use super::{capacity::Capacity, capacity_in, demand::Demand, misfit::Case, native, trial::Trial};
use crate::{
    error::Result,
    model::{
        Finding, Job,
        finding::{Limit, Measure, Reach, Setting},
    },
    scheduler::{
        Query, Scheduler,
        sge::{Sge, complex::Consumed, qrstat},
    },
};

/// What a trial says of a queue instance that takes no jobs.
const CLOSED: [&str; 3] = ["disabled", "not available", "suspended"];

/// Another user's job cannot be tried out. For `now` it has the scheduler's own remarks, if the site keeps them.
#[derive(Clone, Copy)]
pub struct Trials<'a> {
    pub empty: Option<&'a Trial>,
    pub now: Option<&'a Trial>,
}

pub struct Judge<'a> {
    pub sge: &'a Sge,
    /// How many jobs one user may run at a time.
    pub most_jobs: Option<u64>,
    pub capacity: &'a OnceCell<Result<Capacity>>,
}

impl Judge<'_> {
    /// The finding, and the remarks that go with it.
    pub fn verdict(&self, job: &Job, trials: Trials) -> Result<(Finding, Vec<String>)> {
        let fits = |trial: Option<&Trial>| trial.is_some_and(|trial| trial.fits);
        let remarks = |trial: Option<&Trial>| trial.map(Trial::remarks).unwrap_or_default();
        if !native(job, "ar").is_empty() && !fits(trials.now) {
            return Ok((Finding::OwnReservation, Vec::new()));
        }
        let may_need_closed_queues = trials.now.is_some_and(|trial| trial.says(&CLOSED));
        if (!fits(trials.now) && (!fits(trials.empty) || may_need_closed_queues) || self.escapes_trials(job))
            && let Some(finding) = self.lasting_obstacle(job, trials)?
        {
            return Ok((finding, remarks(trials.empty.or(trials.now))));
        }
        if let Some(limit) = self.jobs_limit(job)? {
            return Ok((limit, Vec::new()));
        }
        let finding = match trials.now {
            None => Finding::Unknown("the site keeps no reasons, and only its owner may have it tried out".into()),
            Some(now) if now.fits => Finding::Passing("there is room for it now, unless other jobs take it first"),
            Some(now) => self.shortage(job, now),
        };
        Ok((finding, remarks(trials.now.filter(|now| !now.fits))))
    }

    /// The scheduler does not check a parallel job's resources that count once. The master then refuses each start.
    fn escapes_trials(&self, job: &Job) -> bool {
        let counting = self.sge.counting();
        let demand = Demand::of(job, &counting);
        let counts_once = |name: &str| counting.get(name).is_some_and(|it| it.consumed == Consumed::PerJob);
        demand.asker.environment.is_some() && demand.requests.0.iter().any(|(name, _)| counts_once(name))
    }

    /// What keeps the job from starting once the other jobs have ended, or makes that doubtful.
    fn lasting_obstacle(&self, job: &Job, trials: Trials) -> Result<Option<Finding>> {
        let capacity = capacity_in(self.sge, self.capacity)?;
        let demand = Demand::of(job, &capacity.counting);
        let failed_when_empty = trials.empty.filter(|trial| !trial.fits);
        let may_be_reserved = failed_when_empty.is_some() && qrstat::listed(self.sge).is_ok_and(|all| !all.is_empty());
        // A parallel job needs a resource that counts once on only one of its hosts.
        let shows_capacity = failed_when_empty.is_some() && !may_be_reserved && demand.asker.environment.is_none();
        let objections = trials.empty.or(trials.now).into_iter().flat_map(|trial| &trial.objections);
        let case = Case::new(capacity, demand, objections.filter(|it| shows_capacity || !it.is_about_supply).collect());
        if case.has_no_slots() {
            return Ok(Some(Finding::QueueClosed).filter(|_| !capacity.hosts.is_empty()));
        }
        let is_in_doubt = trials.empty.is_none_or(|trial| !trial.fits) || self.escapes_trials(job);
        if is_in_doubt && !case.fits(&case.demand) {
            return Ok(Some(case.misfit(job)));
        }
        if let Some(finding) = case.closure() {
            return Ok(Some(finding));
        }
        let Some(empty) = failed_when_empty else { return Ok(None) };
        let asks_for = |test: &dyn Fn(&str) -> bool| case.demand.requests.0.iter().any(|(name, _)| test(name));
        let is_exclusive = |name: &str| capacity.counting.get(name).is_some_and(|resource| resource.is_exclusive);
        let has_exclusive_job = capacity
            .hosts
            .iter()
            .flat_map(|host| host.own_offers())
            .any(|offer| is_exclusive(&offer.name) && offer.value.parse() == Ok(0.0));
        // Only the end of other jobs is sure to change a load value.
        let passes = may_be_reserved
            || empty.says(&["exclusive resource"])
            || has_exclusive_job
            || (case.is_busy() && asks_for(&|name| is_exclusive(name) || capacity.is_reported(name)));
        let doubt = match trials.now.and_then(|now| now.shortages().into_iter().next()) {
            Some((name, offer)) => {
                format!("hosts offer only {offer} of {name}, and no job's end is sure to change that")
            }
            None => "the scheduler finds no place for it, and the site's settings do not show why".into(),
        };
        Ok((!passes || case.needs_all_memory()).then_some(Finding::Unknown(doubt)))
    }

    fn jobs_limit(&self, job: &Job) -> Result<Option<Finding>> {
        let Some(most) = self.most_jobs else { return Ok(None) };
        let own = self.sge.list(&Query { users: vec![job.user.to_string()], ..Query::default() })?.items;
        let running = own.iter().filter(|job| job.state.is_placed()).count() as u64;
        let limit = Limit::new("the cluster".into(), Setting::Other, Measure::Jobs, Reach::User);
        let limit = Limit { allowed: Some(most), used: Some(running), ..limit };
        Ok((running >= most).then(|| Finding::Limit(Box::new(limit))))
    }

    /// What other jobs have now that this one waits for.
    fn shortage(&self, job: &Job, now: &Trial) -> Finding {
        if now.says(&["due to a reservation"]) {
            return Finding::Reserved { maintenance: false };
        }
        let counting = self.sge.counting();
        let requests = Demand::of(job, &counting).requests;
        let is_exclusive = |name: &str| counting.get(name).is_some_and(|resource| resource.is_exclusive);
        match now.shortages().iter().find(|(name, _)| *name != "slots" && !is_exclusive(name)) {
            Some((name, offer)) => {
                let asked = requests.get(name).map_or(String::new(), |value| format!("={value}"));
                Finding::Resources(Some(format!("{name}{asked}, of which the most free on a host is {offer}")))
            }
            _ if now.says(&["exclusive resource"]) => {
                let what = match requests.0.iter().any(|(name, _)| is_exclusive(name)) {
                    true => "a host that no other job uses",
                    false => "a host that no other job has exclusively",
                };
                Finding::Resources(Some(what.into()))
            }
            // A quota holds for only some queues, so it comes after what all of them lack.
            _ => now.quota().map_or(Finding::Resources(None), |rule| {
                let capacity = capacity_in(self.sge, self.capacity);
                if capacity.is_ok_and(|capacity| !capacity.is_always_under(rule, &Demand::of(job, &counting))) {
                    return Finding::Resources(Some(format!(
                        "free resources; quota {rule} keeps it out of some queues"
                    )));
                }
                let (owner, measure) = (format!("quota {rule}"), Measure::Other("resources".into()));
                Finding::Limit(Box::new(Limit::new(owner, Setting::Other, measure, Reach::Shared)))
            }),
        }
    }
}
