//! The one path that every action takes: resolve the ids, keep what the action fits, act, and look again.

mod applicable;
mod own_end;
mod queue_limits;
mod update;
mod verify;

use std::collections::{HashMap, HashSet};

use self::queue_limits::QueueLimits;
use crate::{
    backend::{Caution, NativeResult, Scheduler, Target},
    clusters::{Clusters, Resolved},
    error::{Error, Result},
    machine::Host,
    model::{Action, IdSpec, Job, Outcome, OutcomeKind, Selection, SettingChange},
};

/// An outcome, less what it is about.
type Ruling = (OutcomeKind, String);

/// Whether the plain listing is too little to judge the action by.
pub fn needs_details(action: &Action) -> bool {
    !matches!(action, Action::Cancel { .. } | Action::Suspend | Action::Resume | Action::Requeue)
}

/// The error for doing this to a recording.
pub fn refuse_in_demo(host: &Host, verb: &str) -> Result<()> {
    let refusal = Error::refused(format!("the demo is a recording, so it cannot {verb} jobs"));
    if host.is_demo() { Err(refusal.hint("--dry-run shows what would be done")) } else { Ok(()) }
}

/// Those of a filter's jobs that the action can do something to.
pub fn candidates(action: &Action, mut jobs: Vec<Job>) -> Vec<Job> {
    let fits = |job: &Job| !job.ended && action.applies_to(job);
    let cut: HashSet<_> = jobs.iter().filter(|job| !fits(job)).map(Job::family).collect();
    jobs.retain(fits);
    jobs.iter_mut().for_each(|job| job.excerpt |= cut.contains(&job.family()));
    jobs
}

/// An action whose ids have been resolved. Nothing has been changed yet.
pub struct Plan<'a> {
    clusters: &'a Clusters,
    action: Action,
    /// One for each id, in their order. Those of the targets are settled when the plan is carried out.
    outcomes: Vec<Outcome>,
    shares: Vec<Share<'a>>,
}

/// One scheduler's targets.
struct Share<'a> {
    scheduler: &'a dyn Scheduler,
    targets: Vec<Target>,
    /// For each target, the position of its outcome, and what is to be said of the part that is left alone.
    slots: Vec<(usize, String)>,
    /// For each target of an update, its old settings.
    before: Vec<Vec<SettingChange>>,
}

impl<'a> Plan<'a> {
    /// With a filter, jobs that no longer match it are left alone.
    pub fn new(clusters: &'a Clusters, action: Action, ids: &[IdSpec], filter: Option<&Selection>) -> Result<Plan<'a>> {
        let describe = needs_details(&action)
            || ids.iter().any(|id| id.dot.is_some())
            || filter.is_some_and(|filter| !filter.accounts.is_empty());
        let resolved = if ids.is_empty() { Vec::new() } else { clusters.resolve(ids, describe)? };
        let viewer = clusters.host.viewer();
        let mut shares: Vec<Share> = clusters
            .schedulers()
            .map(|scheduler| Share { scheduler, targets: Vec::new(), slots: Vec::new(), before: Vec::new() })
            .collect();
        let mut limits_by_cluster = HashMap::new();
        // An admin may grant a job more than its queue allows.
        if let (Action::Update(wanted), true) = (&action, viewer.user != "root") {
            let waits_on = |name| {
                resolved.iter().any(
                    |id| matches!(id, Resolved::Target(named) if named.job().scheduler == name && !named.job().ended),
                )
            };
            for scheduler in clusters.schedulers().filter(|scheduler| waits_on(scheduler.name())) {
                limits_by_cluster.insert(scheduler.name(), (QueueLimits::for_settings(scheduler, wanted)?, wanted));
            }
        }
        let within_limits = |target: Target| {
            let job = target.job();
            let limits =
                limits_by_cluster.get(job.scheduler).filter(|_| job.state.is_waiting() && job.user == viewer.user);
            limits
                .and_then(|(limits, wanted)| limits.excess(job, wanted))
                .map_or(Ok(target), |why| Err((OutcomeKind::Refused, why)))
        };
        let mut outcomes = Vec::new();
        for resolved in resolved {
            let (scheduler, id, (kind, message)) = match resolved {
                Resolved::Missing(id, why) => (None, id, (OutcomeKind::NotFound, why)),
                Resolved::Unknown(id, error) => {
                    (None, id, (OutcomeKind::Unknown, format!("it is not active, and {error}")))
                }
                Resolved::Target(named) => {
                    let scheduler = named.job().scheduler;
                    let ruling =
                        applicable::fitting(&action, &named, filter, &viewer).and_then(within_limits).map(|target| {
                            let plan = applicable::planned(&action, &target, &viewer);
                            if let Some(share) = shares.iter_mut().find(|share| share.scheduler.name() == scheduler) {
                                share.slots.push((outcomes.len(), applicable::left_alone(&named, &target)));
                                share.targets.push(target);
                            }
                            (OutcomeKind::Planned, plan)
                        });
                    (Some(scheduler), named.label().into(), ruling.unwrap_or_else(|ruling| ruling))
                }
            };
            outcomes.push(Outcome { scheduler, id, action: action.name(), kind, message });
        }
        shares.retain(|share| !share.targets.is_empty());
        if let Action::Update(wanted) = &action {
            for share in &mut shares {
                share.before = share.scheduler.setting_changes(wanted, &share.targets)?;
                for ((position, _), before) in share.slots.iter().zip(&share.before) {
                    outcomes[*position].message += &format!(": {}", update::planned(before));
                }
            }
        }
        Ok(Plan { clusters, action, outcomes, shares })
    }

    /// What the user should hear first.
    pub fn cautions(&self) -> Vec<Caution> {
        self.shares.iter().flat_map(|share| share.scheduler.cautions(&self.action, &share.targets)).collect()
    }

    /// Prints the native commands and runs none of them.
    pub fn rehearse(self) -> Vec<Outcome> {
        self.clusters.host.start_dry_run();
        self.settle(|_, _, _, answers| {
            let refusal =
                |answer| if let NativeResult::Refused(why) = answer { Some((OutcomeKind::Refused, why)) } else { None };
            answers.into_iter().map(refusal).collect()
        })
    }

    pub fn carry_out(self) -> Vec<Outcome> {
        self.settle(|clusters, action, share, answers| {
            verify::verify(&clusters.host, share.scheduler, action, &share.targets, &share.before, &answers)
                .into_iter()
                .map(Some)
                .collect()
        })
    }

    fn settle(
        mut self,
        judge: impl Fn(&Clusters, &Action, &Share, Vec<NativeResult>) -> Vec<Option<Ruling>>,
    ) -> Vec<Outcome> {
        for share in &self.shares {
            let answers = share.scheduler.act(&self.action, &share.targets);
            for (ruling, (position, left_alone)) in
                judge(self.clusters, &self.action, share, answers).into_iter().zip(&share.slots)
            {
                let outcome = &mut self.outcomes[*position];
                if let Some(ruling) = ruling {
                    (outcome.kind, outcome.message) = ruling;
                }
                if matches!(outcome.kind, OutcomeKind::Done | OutcomeKind::Planned) {
                    outcome.message += left_alone;
                }
            }
        }
        self.outcomes
    }
}
