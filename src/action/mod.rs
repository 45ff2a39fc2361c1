//! The one path that every action takes: resolve the ids, keep what the action fits, act, and look again.

mod applicable;
mod own_end;
mod queue_limits;
mod update;
mod verify;

use std::collections::{HashMap, HashSet};

use self::queue_limits::QueueLimits;
use crate::{
    backend::{Caution, Control, NativeResult, Target},
    clusters::{Cluster, Clusters, Resolved},
    error::{Error, Result},
    machine::Machine,
    model::{Action, Fields, IdSpec, Job, Outcome, OutcomeKind, Selection, SettingChange},
};

/// An outcome, less what it is about.
type Ruling = (OutcomeKind, String);

/// The fields by which the action is planned and verified.
pub fn fields(action: &Action) -> Fields {
    match action {
        Action::Cancel { .. } | Action::Suspend | Action::Resume | Action::Requeue => Fields::PLAIN,
        _ => Fields::FULL,
    }
}

/// The error for doing this to a recording.
pub fn refuse_in_demo(machine: &dyn Machine, verb: &str) -> Result<()> {
    let refusal = Error::refused(format!("the demo is a recording, so it cannot {verb} jobs"));
    if machine.is_demo() {
        Err(refusal.hint("--dry-run shows what would be done"))
    } else {
        Ok(())
    }
}

/// Those of a filter's jobs that the action can do something to.
pub fn candidates(action: &Action, mut jobs: Vec<Job>) -> Vec<Job> {
    let fits = |job: &Job| !job.ended && action.applies_to(job);
    let cut: HashSet<_> = jobs.iter().filter(|job| !fits(job)).map(Job::key).collect();
    jobs.retain(fits);
    jobs.iter_mut()
        .for_each(|job| job.excerpt |= cut.contains(&job.key()));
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
    cluster: &'a Cluster,
    control: &'a dyn Control,
    targets: Vec<Target>,
    /// For each target, the position of its outcome, and what is to be said of the part that is left alone.
    slots: Vec<(usize, String)>,
    /// For each target of an update, its old settings.
    before: Vec<Vec<SettingChange>>,
}

impl<'a> Plan<'a> {
    /// With a filter, jobs that no longer match it are left alone.
    pub fn new(
        clusters: &'a Clusters,
        action: Action,
        ids: &[IdSpec],
        filter: Option<&Selection>,
    ) -> Result<Plan<'a>> {
        let mut fields = fields(&action) | filter.map_or(Fields::empty(), Selection::fields);
        if fields.contains(Fields::RECORD) || ids.iter().any(|id| id.dot.is_some()) {
            fields |= Fields::FULL | Fields::DETAILS;
        }
        let resolved = if ids.is_empty() {
            Vec::new()
        } else {
            clusters.resolve(ids, fields)?
        };
        let viewer = clusters.machine.viewer();
        let mut shares: Vec<Share> = Vec::new();
        for cluster in clusters.iter() {
            let is_own = |id: &Resolved| matches!(id, Resolved::Target(named) if named.job().cluster == cluster.id);
            if resolved.iter().any(is_own) {
                let control = cluster.control()?;
                shares.push(Share {
                    cluster,
                    control,
                    targets: Vec::new(),
                    slots: Vec::new(),
                    before: Vec::new(),
                });
            }
        }
        let mut limits_by_cluster = HashMap::new();
        // An admin may grant a job more than its queue allows.
        if let (Action::Update(wanted), true) = (&action, viewer.user != "root") {
            let waits_on = |name| {
                resolved.iter().any(
                    |id| matches!(id, Resolved::Target(named) if named.job().cluster == name && !named.job().ended),
                )
            };
            for cluster in clusters.iter().filter(|cluster| waits_on(cluster.id)) {
                limits_by_cluster.insert(
                    cluster.id,
                    (QueueLimits::for_settings(cluster, wanted)?, wanted),
                );
            }
        }
        let within_limits = |target: Target| {
            let job = target.job();
            let limits = limits_by_cluster
                .get(&job.cluster)
                .filter(|_| job.state.is_waiting() && job.user == viewer.user);
            limits
                .and_then(|(limits, wanted)| limits.excess(job, wanted))
                .map_or(Ok(target), |why| Err((OutcomeKind::Refused, why)))
        };
        let mut outcomes = Vec::new();
        for resolved in resolved {
            let (cluster, id, (kind, message)) = match resolved {
                Resolved::Missing(id, why) => (None, id, (OutcomeKind::NotFound, why)),
                Resolved::Unknown(id, error) => (
                    None,
                    id,
                    (
                        OutcomeKind::Unknown,
                        format!("it is not active, and {error}"),
                    ),
                ),
                Resolved::Target(named) => {
                    let cluster = named.job().cluster;
                    let ruling = applicable::fitting(&action, &named, filter, &viewer)
                        .and_then(within_limits)
                        .map(|target| {
                            let plan = applicable::planned(&action, &target, &viewer);
                            if let Some(share) =
                                shares.iter_mut().find(|share| share.cluster.id == cluster)
                            {
                                share.slots.push((
                                    outcomes.len(),
                                    applicable::left_alone(&named, &target),
                                ));
                                share.targets.push(target);
                            }
                            (OutcomeKind::Planned, plan)
                        });
                    (
                        Some(cluster),
                        named.label().into(),
                        ruling.unwrap_or_else(|ruling| ruling),
                    )
                }
            };
            outcomes.push(Outcome {
                cluster,
                id,
                action: action.name(),
                kind,
                message,
            });
        }
        shares.retain(|share| !share.targets.is_empty());
        if let Action::Update(wanted) = &action {
            for share in &mut shares {
                share.before = share.control.setting_changes(wanted, &share.targets)?;
                for ((position, _), before) in share.slots.iter().zip(&share.before) {
                    outcomes[*position].message += &format!(": {}", update::planned(before));
                }
            }
        }
        Ok(Plan {
            clusters,
            action,
            outcomes,
            shares,
        })
    }

    /// What the user should hear first.
    pub fn cautions(&self) -> Vec<Caution> {
        self.shares
            .iter()
            .flat_map(|share| share.control.cautions(&self.action, &share.targets))
            .collect()
    }

    /// Prints the native commands and runs none of them.
    pub fn rehearse(self) -> Vec<Outcome> {
        self.clusters.start_dry_run();
        self.settle(|_, _, answers| {
            let refusal = |answer| {
                if let NativeResult::Refused(why) = answer {
                    Some((OutcomeKind::Refused, why))
                } else {
                    None
                }
            };
            answers.into_iter().map(refusal).collect()
        })
    }

    pub fn carry_out(self) -> Vec<Outcome> {
        self.settle(|action, share, answers| {
            verify::verify(
                share.cluster,
                share.control,
                action,
                &share.targets,
                &share.before,
                &answers,
            )
            .into_iter()
            .map(Some)
            .collect()
        })
    }

    fn settle(
        mut self,
        judge: impl Fn(&Action, &Share, Vec<NativeResult>) -> Vec<Option<Ruling>>,
    ) -> Vec<Outcome> {
        for share in &self.shares {
            let answers = share.control.act(&self.action, &share.targets);
            for (ruling, (position, left_alone)) in judge(&self.action, share, answers)
                .into_iter()
                .zip(&share.slots)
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
