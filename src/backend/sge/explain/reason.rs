//! From the trials of one job and the site's settings to its finding.

use std::cell::OnceCell;

use super::{capacity::Capacity, capacity_in, request::JobRequest, feasibility::Feasibility, native, trial::Trial};
use crate::{
    backend::{
        Backend, Query,
        sge::{Sge, complex::Consumed, qrstat},
    },
    error::Result,
    model::{
        Job, Reason,
        reason::{Limit, Measure, Reach, Setting},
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

pub struct Explainer<'a> {
    pub sge: &'a Sge,
    /// How many jobs one user may run at a time.
    pub max_jobs: Option<u64>,
    pub capacity: &'a OnceCell<Result<Capacity>>,
}

impl Explainer<'_> {
    /// The finding, and the remarks that go with it.
    pub fn reason(&self, job: &Job, trials: Trials) -> Result<(Reason, Vec<String>)> {
        let fits = |trial: Option<&Trial>| trial.is_some_and(|trial| trial.fits);
        let remarks = |trial: Option<&Trial>| trial.map(Trial::remarks).unwrap_or_default();
        if !native(job, "ar").is_empty() && !fits(trials.now) {
            return Ok((Reason::OwnReservation, Vec::new()));
        }
        let may_need_closed_queues = trials.now.is_some_and(|trial| trial.says(&CLOSED));
        if (!fits(trials.now) && (!fits(trials.empty) || may_need_closed_queues)
            || self.is_unchecked_by_trials(job))
            && let Some(reason) = self.permanent_reason(job, trials)?
        {
            return Ok((reason, remarks(trials.empty.or(trials.now))));
        }
        if let Some(limit) = self.jobs_limit(job)? {
            return Ok((limit, Vec::new()));
        }
        let reason = match trials.now {
            None => Reason::Unknown(
                "the site keeps no reasons, and only its owner may have it tried out".into(),
            ),
            Some(now) if now.fits => {
                Reason::Passing("there is room for it now, unless other jobs take it first")
            }
            Some(now) => self.shortage(job, now),
        };
        Ok((reason, remarks(trials.now.filter(|now| !now.fits))))
    }

    /// The scheduler does not check a parallel job's resources that count once. The master then refuses each start.
    fn is_unchecked_by_trials(&self, job: &Job) -> bool {
        let counting = self.sge.counting();
        let request = JobRequest::of(job, &counting);
        let counts_once = |name: &str| {
            counting
                .get(name)
                .is_some_and(|it| it.consumed == Consumed::PerJob)
        };
        request.requester.environment.is_some()
            && request.requests.0.iter().any(|(name, _)| counts_once(name))
    }

    /// What keeps the job from starting once the other jobs have ended, or makes that doubtful.
    fn permanent_reason(&self, job: &Job, trials: Trials) -> Result<Option<Reason>> {
        let capacity = capacity_in(self.sge, self.capacity)?;
        let request = JobRequest::of(job, &capacity.counting);
        let failed_when_empty = trials.empty.filter(|trial| !trial.fits);
        let may_be_reserved = failed_when_empty.is_some()
            && qrstat::listed(self.sge).is_ok_and(|all| !all.is_empty());
        // A parallel job needs a resource that counts once on only one of its hosts.
        let shows_capacity =
            failed_when_empty.is_some() && !may_be_reserved && request.requester.environment.is_none();
        let rejections = trials
            .empty
            .or(trials.now)
            .into_iter()
            .flat_map(|trial| &trial.rejections);
        let feasibility = Feasibility::new(
            capacity,
            request,
            rejections
                .filter(|it| shows_capacity || !it.is_about_supply)
                .collect(),
        );
        if feasibility.has_no_slots() {
            return Ok(Some(Reason::QueueClosed).filter(|_| !capacity.hosts.is_empty()));
        }
        let is_uncertain = trials.empty.is_none_or(|trial| !trial.fits) || self.is_unchecked_by_trials(job);
        if is_uncertain && !feasibility.fits(&feasibility.request) {
            return Ok(Some(feasibility.unsatisfiable_reason(job)));
        }
        if let Some(reason) = feasibility.closed_reason() {
            return Ok(Some(reason));
        }
        let Some(empty) = failed_when_empty else {
            return Ok(None);
        };
        let asks_for =
            |test: &dyn Fn(&str) -> bool| feasibility.request.requests.0.iter().any(|(name, _)| test(name));
        let is_exclusive = |name: &str| {
            capacity
                .counting
                .get(name)
                .is_some_and(|resource| resource.is_exclusive)
        };
        let has_exclusive_job = capacity
            .hosts
            .iter()
            .flat_map(|host| host.own_offers())
            .any(|offer| is_exclusive(&offer.name) && offer.value.parse() == Ok(0.0));
        // Only the end of other jobs is sure to change a load value.
        let is_temporary = may_be_reserved
            || empty.says(&["exclusive resource"])
            || has_exclusive_job
            || (feasibility.is_busy()
                && asks_for(&|name| is_exclusive(name) || capacity.is_reported(name)));
        let doubt = match trials
            .now
            .and_then(|now| now.shortages().into_iter().next())
        {
            Some((name, offer)) => {
                format!(
                    "hosts offer only {offer} of {name}, and no job's end is sure to change that"
                )
            }
            None => "the scheduler finds no place for it, and the site's settings do not show why"
                .into(),
        };
        Ok((!is_temporary || feasibility.needs_all_memory()).then_some(Reason::Unknown(doubt)))
    }

    fn jobs_limit(&self, job: &Job) -> Result<Option<Reason>> {
        let Some(most) = self.max_jobs else {
            return Ok(None);
        };
        let own = self
            .sge
            .list(&Query {
                users: vec![job.user.to_string()],
                ..Query::default()
            })?
            .items;
        let running = own.iter().filter(|job| job.state.is_placed()).count() as u64;
        let limit = Limit::new(
            "the cluster".into(),
            Setting::Other,
            Measure::Jobs,
            Reach::User,
        );
        let limit = Limit {
            allowed: Some(most),
            used: Some(running),
            ..limit
        };
        Ok((running >= most).then(|| Reason::Limit(Box::new(limit))))
    }

    /// What other jobs have now that this one waits for.
    fn shortage(&self, job: &Job, now: &Trial) -> Reason {
        if now.says(&["due to a reservation"]) {
            return Reason::Reserved { maintenance: false };
        }
        let counting = self.sge.counting();
        let requests = JobRequest::of(job, &counting).requests;
        let is_exclusive = |name: &str| {
            counting
                .get(name)
                .is_some_and(|resource| resource.is_exclusive)
        };
        match now
            .shortages()
            .iter()
            .find(|(name, _)| *name != "slots" && !is_exclusive(name))
        {
            Some((name, offer)) => {
                let asked = requests
                    .get(name)
                    .map_or(String::new(), |value| format!("={value}"));
                Reason::Resources(Some(format!(
                    "{name}{asked}, of which the most free on a host is {offer}"
                )))
            }
            _ if now.says(&["exclusive resource"]) => {
                let what = match requests.0.iter().any(|(name, _)| is_exclusive(name)) {
                    true => "a host that no other job uses",
                    false => "a host that no other job has exclusively",
                };
                Reason::Resources(Some(what.into()))
            }
            // A quota holds for only some queues, so it comes after what all of them lack.
            _ => now.quota().map_or(Reason::Resources(None), |rule| {
                let capacity = capacity_in(self.sge, self.capacity);
                if capacity.is_ok_and(|capacity| {
                    !capacity.is_always_under(rule, &JobRequest::of(job, &counting))
                }) {
                    return Reason::Resources(Some(format!(
                        "free resources; quota {rule} keeps it out of some queues"
                    )));
                }
                let (owner, measure) =
                    (format!("quota {rule}"), Measure::Other("resources".into()));
                Reason::Limit(Box::new(Limit::new(
                    owner,
                    Setting::Other,
                    measure,
                    Reach::Shared,
                )))
            }),
        }
    }
}
