//! Chooses the pending reason of one job, from its trials and the site's settings.

use std::cell::OnceCell;

use super::{
    capacity::Capacity, capacity_in, feasibility::Feasibility, native, request::JobRequest,
    trial::Trial,
};
use crate::{
    backend::{
        Backend, Policy, Query,
        sge::{Sge, complex::Consumed, qrstat},
    },
    error::Result,
    model::{
        Job, Reason,
        limits::{Per, Rule, Scope},
        reason::{Limit, LimitScope, Measure, Resource, Setting},
    },
};

/// What a trial says of a queue instance that takes no jobs.
const CLOSED: [&str; 3] = ["disabled", "not available", "suspended"];

/// The trials of one job. Another user's job has none: `empty` is then `None`, and `now` has the
/// scheduler's messages if the site keeps them.
#[derive(Clone, Copy)]
pub struct Trials<'a> {
    pub empty: Option<&'a Trial>,
    pub now: Option<&'a Trial>,
}

pub struct Explanation {
    pub reason: Reason,
    pub remarks: Vec<String>,
}

pub struct Explainer<'a> {
    pub sge: &'a Sge,
    /// How many jobs one user may run at a time.
    pub max_jobs: Option<u64>,
    pub capacity: &'a OnceCell<Result<Capacity>>,
    /// The user's own limits, read when a quota first blocks one of their jobs.
    pub own_rules: OnceCell<Vec<Rule>>,
}

impl Explainer<'_> {
    pub fn reason(&self, job: &Job, trials: Trials) -> Result<Explanation> {
        let fits = |trial: Option<&Trial>| trial.is_some_and(|trial| trial.fits);
        let remarks = |trial: Option<&Trial>| trial.map(Trial::remarks).unwrap_or_default();
        if !native(job, "ar").is_empty() && !fits(trials.now) {
            return Ok(Explanation {
                reason: Reason::OwnReservation,
                remarks: Vec::new(),
            });
        }
        let may_need_closed_queues = trials.now.is_some_and(|trial| trial.says(&CLOSED));
        if (!fits(trials.now) && (!fits(trials.empty) || may_need_closed_queues)
            || self.is_unchecked_by_trials(job))
            && let Some(reason) = self.permanent_reason(job, trials)?
        {
            return Ok(Explanation {
                reason,
                remarks: remarks(trials.empty.or(trials.now)),
            });
        }
        if let Some(reason) = self.jobs_limit(job)? {
            return Ok(Explanation {
                reason,
                remarks: Vec::new(),
            });
        }
        let reason = match trials.now {
            None => Reason::Unknown(
                "the site records no reasons, and only the job's owner may test it".into(),
            ),
            Some(now) if now.fits => {
                Reason::AboutToStart("it can start now, unless other jobs take the resources first")
            }
            Some(now) => self.shortage(job, now),
        };
        Ok(Explanation {
            reason,
            remarks: remarks(trials.now.filter(|now| !now.fits)),
        })
    }

    /// The quota rule that blocks a job. It has the numbers of `limits` if exactly one of its
    /// counters is too full for the job. They are read only for the user's own jobs.
    fn quota_limit(&self, job: &Job, name: &str) -> Limit {
        let unnamed = Measure::Other(Resource::Unnamed);
        let unknown = Limit::new(
            format!("quota {name}"),
            Setting::Other,
            unnamed,
            LimitScope::Shared,
        );
        if self.sge.machine.user().ok() != Some(&*job.user) {
            return unknown;
        }
        let read = || self.sge.limits(&job.user).unwrap_or_default().items;
        let mut full = Vec::new();
        for rule in self.own_rules.get_or_init(read) {
            let (measure, asked) = match &*rule.resource {
                "cpus" => (Measure::Cpus, job.cpus.map(u64::from)),
                "gpus" => (Measure::Gpus, job.gpus.map(u64::from)),
                "memory" => (Measure::Memory, job.memory_bytes),
                _ => continue,
            };
            if rule.scope == Scope::Quota
                && rule.name == name
                && let (Some(allowed), Some(used), Some(asked)) = (rule.limit, rule.used, asked)
                && used > 0.0
                && used + asked as f64 > allowed
            {
                full.push(Limit {
                    measure,
                    scope: if rule.per == Some(Per::User) {
                        LimitScope::User
                    } else {
                        LimitScope::Shared
                    },
                    allowed: Some(allowed as u64),
                    used: Some(used as u64),
                    ..unknown.clone()
                });
            }
        }
        match &full[..] {
            [only] => only.clone(),
            _ => unknown,
        }
    }

    /// Whether this is a parallel job with a per-job consumable. A trial does not check that
    /// resource, so it can pass although the master refuses every start.
    fn is_unchecked_by_trials(&self, job: &Job) -> bool {
        let counting = self.sge.counting();
        let request = JobRequest::of(job, &counting);
        let counts_once = |name: &str| {
            counting
                .get(name)
                .is_some_and(|it| it.consumed == Consumed::PerJob)
        };
        request.requester.environment.is_some() && request.requests.names().any(counts_once)
    }

    /// The reason why the job cannot start, or may not start, even after the other jobs have ended.
    fn permanent_reason(&self, job: &Job, trials: Trials) -> Result<Option<Reason>> {
        let capacity = capacity_in(self.sge, self.capacity)?;
        let request = JobRequest::of(job, &capacity.counting);
        let failed_when_empty = trials.empty.filter(|trial| !trial.fits);
        let may_be_reserved = failed_when_empty.is_some()
            && qrstat::listed(self.sge).is_ok_and(|all| !all.is_empty());
        // A parallel job needs a per-job consumable on only one host, so a host that lacks it may
        // still be usable.
        let shows_capacity = failed_when_empty.is_some()
            && !may_be_reserved
            && request.requester.environment.is_none();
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
        let is_uncertain =
            trials.empty.is_none_or(|trial| !trial.fits) || self.is_unchecked_by_trials(job);
        if is_uncertain && !feasibility.fits(&feasibility.request) {
            return Ok(Some(feasibility.unsatisfiable_reason(job)));
        }
        if let Some(reason) = feasibility.closed_reason() {
            return Ok(Some(reason));
        }
        let Some(empty) = failed_when_empty else {
            return Ok(None);
        };
        let is_exclusive = |name: &str| capacity.counting.is_exclusive(name);
        let has_exclusive_job = capacity
            .hosts
            .iter()
            .flat_map(|host| host.own_offers())
            .any(|offer| is_exclusive(&offer.name) && offer.value.parse() == Ok(0.0));
        let depends_on_other_jobs = feasibility
            .request
            .requests
            .names()
            .any(|name| is_exclusive(name) || capacity.is_reported(name));
        // The failed trial may be due to other jobs. A load value counts as such only if jobs run
        // on the hosts.
        let is_temporary = may_be_reserved
            || empty.says(&["exclusive resource"])
            || has_exclusive_job
            || (feasibility.is_busy() && depends_on_other_jobs);
        let doubt = match trials
            .now
            .and_then(|now| now.shortages().into_iter().next())
        {
            Some((name, offer)) => {
                format!("hosts offer only {offer} of {name}, and that may not change when jobs end")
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
        let own = self.sge.list(&Query::of_user(&job.user))?.items;
        let running = own.iter().filter(|job| job.state.is_placed()).count() as u64;
        let limit = Limit {
            allowed: Some(most),
            used: Some(running),
            ..Limit::new(
                "the cluster".into(),
                Setting::Other,
                Measure::Jobs,
                LimitScope::User,
            )
        };
        Ok((running >= most).then(|| Reason::Limit(Box::new(limit))))
    }

    /// The reason for a job that waits for resources that other jobs are using.
    fn shortage(&self, job: &Job, now: &Trial) -> Reason {
        if now.says(&["due to a reservation"]) {
            return Reason::Reserved { maintenance: false };
        }
        let counting = self.sge.counting();
        let request = JobRequest::of(job, &counting);
        match now
            .shortages()
            .iter()
            .find(|(name, _)| *name != "slots" && !counting.is_exclusive(name))
        {
            Some((name, offer)) => {
                let asked = request
                    .requests
                    .get(name)
                    .map_or(String::new(), |value| format!("={value}"));
                Reason::Resources(Some(format!(
                    "{name}{asked}, of which the most free on a host is {offer}"
                )))
            }
            _ if now.says(&["exclusive resource"]) => {
                let what = if request
                    .requests
                    .names()
                    .any(|name| counting.is_exclusive(name))
                {
                    "a host that no other job uses"
                } else {
                    "a host that no other job has exclusively"
                };
                Reason::Resources(Some(what.into()))
            }
            // A quota applies to only some queues, so a shortage in all queues is reported first.
            _ => now.quota().map_or(Reason::Resources(None), |rule| {
                let capacity = capacity_in(self.sge, self.capacity);
                if capacity.is_ok_and(|capacity| !capacity.is_always_under(rule, &request)) {
                    return Reason::Resources(Some(format!(
                        "free resources; quota {rule} keeps it out of some queues"
                    )));
                }
                Reason::Limit(Box::new(self.quota_limit(job, rule)))
            }),
        }
    }
}
