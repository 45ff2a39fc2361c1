//! Every action takes the same steps: resolve the ids, keep the jobs that the action applies to,
//! run the native commands, and verify the result.

mod applicable;
mod cancelled;
mod queue_limits;
mod update;
mod verify;

use std::collections::HashMap;

use self::queue_limits::QueueLimits;
use crate::{
    backend::{Control, NativeResult, Target, Warning},
    clusters::{Cluster, Clusters, Resolved, drop_records},
    error::{Error, Result},
    machine::Machine,
    model::{
        Action, ClusterId, Fields, IdSpec, Job, Outcome, OutcomeKind, Selection, SettingChange,
    },
};

/// The result of an action, without the job's id.
struct ActionResult {
    kind: OutcomeKind,
    message: String,
}

impl ActionResult {
    fn new(kind: OutcomeKind, message: impl Into<String>) -> ActionResult {
        ActionResult {
            kind,
            message: message.into(),
        }
    }

    /// The request was sent, but the poll that should verify it failed.
    fn unverified(error: &Error) -> ActionResult {
        ActionResult::new(
            OutcomeKind::Unknown,
            format!("the request was sent, but then {error}"),
        )
    }
}

/// Returns the fields that are needed to plan and to verify the action.
pub fn fields(action: &Action) -> Fields {
    match action {
        Action::Cancel { .. } | Action::Suspend | Action::Resume | Action::Requeue => Fields::PLAIN,
        _ => Fields::FULL,
    }
}

/// Fails under `--demo`, where no job can be changed.
pub fn refuse_in_demo(machine: &dyn Machine, verb: &str) -> Result<()> {
    if machine.is_demo() {
        Err(
            Error::refused(format!("the demo is a recording, so it cannot {verb} jobs"))
                .hint("--dry-run shows what would be done"),
        )
    } else {
        Ok(())
    }
}

/// Keeps the jobs that the action applies to, and marks the arrays that lose tasks as excerpts.
pub fn candidates(action: &Action, mut jobs: Vec<Job>) -> Vec<Job> {
    drop_records(&mut jobs, |job| job.ended || !action.applies_to(job));
    jobs
}

/// An action whose ids have been resolved. Nothing has been changed yet.
pub struct Plan<'a> {
    clusters: &'a Clusters,
    action: Action,
    /// One outcome for each id, in the same order. Running the plan updates those of the targets.
    outcomes: Vec<Outcome>,
    batches: Vec<Batch<'a>>,
}

/// The targets on one cluster.
struct Batch<'a> {
    cluster: &'a Cluster,
    control: &'a dyn Control,
    /// These are apart from `entries` because `Control` takes them as one slice.
    targets: Vec<Target>,
    /// One entry for each target, in the same order.
    entries: Vec<Entry>,
}

/// What the plan keeps about one target.
struct Entry {
    /// The position of the target's outcome in `Plan::outcomes`.
    position: usize,
    /// The end of the message, about the named tasks that the action leaves alone.
    left_alone: String,
    /// The settings before an update. It is empty for other actions.
    before: Vec<SettingChange>,
}

impl<'a> Plan<'a> {
    /// Resolves the ids and plans the action. Jobs that no longer match `filter` are left alone.
    pub fn new(
        clusters: &'a Clusters,
        action: Action,
        ids: &[IdSpec],
        filter: Option<&Selection>,
    ) -> Result<Plan<'a>> {
        let mut fields = fields(&action) | filter.map_or(Fields::empty(), Selection::fields);
        if action.goes_to_steps() || ids.iter().any(|id| id.dot.is_some()) {
            fields |= Fields::UNKNOWN_STEPS;
        }
        if fields.intersects(Fields::RECORD | Fields::UNKNOWN_STEPS) {
            fields |= Fields::FULL | Fields::DETAILS;
        }
        let resolved = if ids.is_empty() {
            Vec::new()
        } else {
            clusters.resolve(ids, fields)?
        };
        let viewer = clusters.machine.viewer();
        let targets_on = |cluster: ClusterId| {
            resolved.iter().filter_map(move |id| match id {
                Resolved::Target(target) if target.job().cluster == cluster => Some(target),
                _ => None,
            })
        };
        let mut batches = Vec::new();
        for cluster in clusters.iter() {
            if targets_on(cluster.id).next().is_some() {
                batches.push(Batch {
                    cluster,
                    control: cluster.control()?,
                    targets: Vec::new(),
                    entries: Vec::new(),
                });
            }
        }

        let mut limits_by_cluster = HashMap::new();
        // An admin may give a job more than its queue allows, so root is not checked.
        if let Action::Update(wanted) = &action
            && viewer.user != "root"
        {
            for cluster in clusters.iter() {
                if targets_on(cluster.id).any(|target| !target.job().ended) {
                    limits_by_cluster
                        .insert(cluster.id, QueueLimits::for_settings(cluster, wanted)?);
                }
            }
        }
        let check_limits = |target: Target| {
            let job = target.job();
            if let Action::Update(wanted) = &action
                && let Some(limits) = limits_by_cluster.get(&job.cluster)
                && job.state.is_waiting()
                && viewer.owns(job)
                && let Some(why) = limits.excess(job, wanted)
            {
                return Err(ActionResult::new(OutcomeKind::Refused, why));
            }
            Ok(target)
        };
        let mut plan_target = |named: &Target, position: usize| {
            let applicable = applicable::applicable_part(&action, named, filter, &viewer);
            let target = match applicable.and_then(check_limits) {
                Ok(target) => target,
                Err(result) => return result,
            };
            let message = applicable::planned(&action, &target, &viewer);
            let cluster = named.job().cluster;
            if let Some(batch) = batches.iter_mut().find(|batch| batch.cluster.id == cluster) {
                batch.entries.push(Entry {
                    position,
                    left_alone: applicable::left_alone(named, &target),
                    before: Vec::new(),
                });
                batch.targets.push(target);
            }
            ActionResult::new(OutcomeKind::Planned, message)
        };

        let mut outcomes = Vec::new();
        for resolved in resolved {
            let (cluster, id, result) = match resolved {
                Resolved::Missing(id, why) => {
                    (None, id, ActionResult::new(OutcomeKind::NotFound, why))
                }
                Resolved::Unknown(id, error) => {
                    let message = format!("it was not found, and {error}");
                    (None, id, ActionResult::new(OutcomeKind::Unknown, message))
                }
                Resolved::Target(named) => {
                    let result = plan_target(&named, outcomes.len());
                    (Some(named.job().cluster), named.label().into(), result)
                }
            };
            outcomes.push(Outcome {
                cluster,
                id,
                action: action.name(),
                kind: result.kind,
                message: result.message,
            });
        }
        batches.retain(|batch| !batch.targets.is_empty());
        if let Action::Update(wanted) = &action {
            for batch in &mut batches {
                let settings = batch.control.setting_changes(wanted, &batch.targets)?;
                for (entry, before) in batch.entries.iter_mut().zip(settings) {
                    outcomes[entry.position].message += &format!(": {}", update::planned(&before));
                    entry.before = before;
                }
            }
        }
        Ok(Plan {
            clusters,
            action,
            outcomes,
            batches,
        })
    }

    pub fn action(&self) -> &Action {
        &self.action
    }

    /// For each outcome, the records that the action will be taken on.
    pub fn jobs(&self) -> Vec<Vec<Job>> {
        let mut jobs = vec![Vec::new(); self.outcomes.len()];
        for batch in &self.batches {
            for (entry, target) in batch.entries.iter().zip(&batch.targets) {
                jobs[entry.position] = target.jobs().into();
            }
        }
        jobs
    }

    /// Returns the warnings to show before the user confirms the action.
    pub fn warnings(&self) -> Vec<Warning> {
        self.batches
            .iter()
            .flat_map(|batch| batch.control.warnings(&self.action, &batch.targets))
            .collect()
    }

    /// Prints the native commands and runs none of them.
    pub fn dry_run(self) -> Vec<Outcome> {
        self.clusters.start_dry_run();
        self.run(|_, _, native_results| {
            let refusal = |native| match native {
                NativeResult::Refused(why) => Some(ActionResult::new(OutcomeKind::Refused, why)),
                _ => None,
            };
            native_results.into_iter().map(refusal).collect()
        })
    }

    /// Runs the native commands and verifies what they did.
    pub fn carry_out(self) -> Vec<Outcome> {
        self.run(|action, batch, native_results| {
            verify::verify(batch, action, &native_results)
                .into_iter()
                .map(Some)
                .collect()
        })
    }

    /// Acts on each batch. `evaluate` returns each target's result, or `None` to keep the planned
    /// outcome.
    fn run(
        mut self,
        evaluate: impl Fn(&Action, &Batch, Vec<NativeResult>) -> Vec<Option<ActionResult>>,
    ) -> Vec<Outcome> {
        for batch in &self.batches {
            let native_results = batch.control.act(&self.action, &batch.targets);
            let results = evaluate(&self.action, batch, native_results);
            for (result, entry) in results.into_iter().zip(&batch.entries) {
                let outcome = &mut self.outcomes[entry.position];
                if let Some(result) = result {
                    outcome.kind = result.kind;
                    outcome.message = result.message;
                }
                if matches!(outcome.kind, OutcomeKind::Done | OutcomeKind::Planned) {
                    outcome.message += &entry.left_alone;
                }
            }
        }
        self.outcomes
    }
}
