//! Verifies what an action really did.
//!
//! A native command can report success when it did nothing, and failure when it did the work.

use std::{collections::HashMap, time::Duration};

use itertools::Itertools;

use super::{ActionResult, Batch, applicable, cancelled, update};
use crate::{
    backend::{NativeResult, Query, Target},
    clusters::Cluster,
    error::{Error, Result},
    model::{Action, Fields, Job, JobNumber, OutcomeKind, Part, State, Viewer, reason::Holder},
    program,
};

/// The pause before each poll. A scheduler may need a moment to show a change that it has accepted.
const PAUSES_MS: [u64; 6] = [0, 100, 300, 600, 1_500, 2_500];

/// Returns one result for each target of the batch.
pub fn verify(
    batch: &Batch,
    action: &Action,
    native_results: &[NativeResult],
) -> Vec<ActionResult> {
    let viewer = batch.cluster.runner.machine.viewer();
    let mut results = Vec::new();
    match action {
        // We cannot see what a process does with a signal, so only "gone" can be checked.
        Action::Signal { signal, .. } => {
            let active = native_results
                .contains(&NativeResult::Gone)
                .then(|| poll(batch.cluster, action, &batch.targets));
            for (target, native) in batch.targets.iter().zip(native_results) {
                results.push(match (native, &active) {
                    (NativeResult::Accepted, _) => {
                        ActionResult::new(OutcomeKind::Done, format!("sent {signal}"))
                    }
                    (NativeResult::Gone, Some(Err(error))) => ActionResult::unverified(error),
                    (NativeResult::Gone, Some(Ok(active))) => {
                        let mut after = records_of(target, active);
                        after.retain(|job| target.step().is_none_or(|label| job.has_step(label)));
                        let mut result = not_done(action, target, native, &after, &viewer);
                        if result.kind == OutcomeKind::Unknown {
                            result.message += "; the signal may have arrived";
                        }
                        result
                    }
                    _ => not_done(action, target, native, &[], &viewer),
                });
            }
        }
        Action::Update(wanted) => {
            batch.cluster.runner.refresh();
            let settings = batch.control.setting_changes(wanted, &batch.targets);
            for (index, (target, native)) in batch.targets.iter().zip(native_results).enumerate() {
                let before = &batch.entries[index].before;
                let after = settings
                    .as_ref()
                    .map(|all| all.get(index).map_or(&[][..], Vec::as_slice));
                let failure = || not_done(action, target, native, &[], &viewer);
                results.push(update::result(target, native, before, after, failure));
            }
        }
        _ => return verify_states(batch, action, native_results, &viewer),
    }
    results
}

/// Polls until each request has failed or shows in the state of its jobs, or until the last pause.
fn verify_states(
    batch: &Batch,
    action: &Action,
    native_results: &[NativeResult],
    viewer: &Viewer,
) -> Vec<ActionResult> {
    let cluster = batch.cluster;
    let targets = &batch.targets;
    let targets_per_job = targets.iter().counts_by(|target| target.job().id.number);
    let mut results = Vec::new();
    for pause in PAUSES_MS {
        cluster.runner.machine.sleep(Duration::from_millis(pause));
        let active = match poll(cluster, action, targets) {
            Ok(active) => active,
            Err(error) => {
                let result = |(target, native): (&Target, &NativeResult)| match native {
                    NativeResult::Accepted | NativeResult::Gone => ActionResult::unverified(&error),
                    _ => not_done(action, target, native, &[], viewer),
                };
                return targets.iter().zip(native_results).map(result).collect();
            }
        };
        let mut is_final = true;
        results.clear();
        for (target, native) in targets.iter().zip(native_results) {
            let number = target.job().id.number;
            let after = records_of(target, &active);
            // A native error may be about any one task of a job. It is certain to be about this
            // target only if the command named nothing else of the job. Slurm passes a request for
            // the first component on to the others, so the error may be about one of those.
            let reaches_others = target.job().id.part == Part::Component(0)
                && target.job().state != State::Completing;
            let is_single = target.jobs().len() == 1
                && target.job().count() == 1
                && targets_per_job[&number] == 1
                && !reaches_others;
            let has_failed = match native {
                // A release removes several kinds of hold. The job may not have had the kind that
                // was forbidden, so its state decides.
                NativeResult::Forbidden => *action != Action::Release || after.is_empty(),
                // A job that was already completing looks the same as one that we have cancelled.
                NativeResult::Gone => {
                    is_single && after.iter().all(|job| job.state == State::Completing)
                }
                _ => false,
            };
            if !has_failed && is_achieved(action, target, &after) {
                let message = done_message(action, target, &after, viewer);
                results.push(ActionResult::new(OutcomeKind::Done, message));
            } else {
                let stays_held = *action == Action::Release
                    && after.iter().any(|job| job.hold == Some(Holder::Admin));
                let result = not_done(action, target, native, &after, viewer);
                let may_still_show = match native {
                    NativeResult::Accepted => !stays_held,
                    // The error may be about one task or component, while the others got the
                    // request.
                    NativeResult::Gone => result.kind == OutcomeKind::Unknown,
                    _ => false,
                };
                is_final &= !may_still_show;
                results.push(result);
            }
        }
        if is_final {
            break;
        }
    }
    if let Action::Cancel { .. } = action {
        cancelled::correct(cluster, batch.control, targets, &mut results);
    }
    results
}

/// Returns the active records of the targets' jobs, by job number.
fn poll(
    cluster: &Cluster,
    action: &Action,
    targets: &[Target],
) -> Result<HashMap<JobNumber, Vec<Job>>> {
    cluster.runner.refresh();
    let numbers = targets.iter().map(|target| target.job().id.number);
    let query = Query {
        fields: super::fields(action),
        ..Query::of_numbers(numbers)
    };
    let mut jobs = cluster.list(&query)?.complete()?;
    if targets.iter().any(|target| target.step().is_some()) {
        cluster.load(&mut jobs, Fields::DETAILS)?;
        require_known_steps(cluster, &query, targets, &jobs)?;
    }
    Ok(jobs.into_iter().into_group_map_by(|job| job.id.number))
}

/// Fails if a step that was named may be missing from `jobs` only because it could not be listed.
fn require_known_steps(
    cluster: &Cluster,
    query: &Query,
    targets: &[Target],
    jobs: &[Job],
) -> Result<()> {
    let named: Vec<&Job> = targets
        .iter()
        .filter(|target| target.step().is_some())
        .flat_map(Target::jobs)
        .collect();
    let mut unknown: Vec<Job> = jobs
        .iter()
        .filter(|job| named.iter().any(|before| overlap(before, job)))
        .cloned()
        .collect();
    cluster.load(&mut unknown, Fields::UNKNOWN_STEPS)?;
    unknown.retain(|job| job.details().has_unknown_steps);
    if unknown.is_empty() {
        return Ok(());
    }
    // A job often ends with its step, and its node then has nothing to list.
    cluster.runner.refresh();
    for job in cluster.list(query)?.complete()? {
        if job.state != State::Completing && unknown.iter().any(|other| overlap(other, &job)) {
            return Err(Error::unavailable(format!(
                "the steps of {} could not be listed",
                job.id
            )));
        }
    }
    Ok(())
}

/// Returns the active records that overlap the target.
fn records_of<'a>(target: &Target, active: &'a HashMap<JobNumber, Vec<Job>>) -> Vec<&'a Job> {
    active
        .get(&target.job().id.number)
        .into_iter()
        .flatten()
        .filter(|job| target.jobs().iter().any(|before| overlap(before, job)))
        .collect()
}

/// Whether two records are of the same job, and have a task or a component in common.
pub fn overlap(a: &Job, b: &Job) -> bool {
    if a.id.number != b.id.number {
        return false;
    }
    match (&a.id.part, &b.id.part) {
        (Part::Tasks(a), Part::Tasks(b)) => !a.intersection(b).is_empty(),
        (a, b) => a == b,
    }
}

/// Whether the records `after` the action show its effect.
fn is_achieved(action: &Action, target: &Target, after: &[&Job]) -> bool {
    let all = |test: &dyn Fn(&Job) -> bool| after.iter().all(|job| test(job));
    let is_new_run = |job: &Job| {
        target
            .jobs()
            .iter()
            .filter(|before| overlap(before, job))
            .all(|before| match before.state {
                State::Error => job.state != State::Error,
                _ => {
                    before.ended
                        || !job.state.is_placed()
                        || job.state == State::Completing
                        || job.started_at != before.started_at
                }
            })
    };
    match (action, target.step()) {
        (_, Some(label)) => all(&|job| !job.has_step(label)),
        (Action::Cancel { .. }, _) => all(&|job| job.state == State::Completing),
        (Action::Hold, _) => {
            !after.is_empty() && all(&|job| job.hold.is_some() && job.state.is_waiting())
        }
        (Action::Release, _) => all(&|job| job.hold.is_none()),
        (Action::Suspend, _) => !after.is_empty() && all(&|job| job.state == State::Suspended),
        (Action::Resume, _) => all(&|job| job.state != State::Suspended),
        (Action::Requeue, _) => {
            (!after.is_empty() || target.job().state == State::Error) && all(&is_new_run)
        }
        (Action::Signal { .. } | Action::Update(_), _) => false,
    }
}

fn done_message(action: &Action, target: &Target, after: &[&Job], viewer: &Viewer) -> String {
    let verb = match action {
        Action::Cancel { .. } => "cancelled",
        Action::Signal { .. } => "signalled",
        Action::Hold => "held",
        Action::Release => "released",
        Action::Suspend => "suspended",
        Action::Resume => "resumed",
        Action::Requeue => "requeued",
        Action::Update(_) => "updated",
    };
    let remark = after
        .first()
        .filter(|_| *action == Action::Release)
        .map(|job| applicable::still_waiting(job, target.job(), viewer));
    let mut extent = applicable::extent(target);
    if target.step().is_some() && !extent.is_empty() {
        extent.insert_str(0, " the step in");
    }
    format!("{verb}{extent}{}", remark.unwrap_or_default())
}

/// Explains why the action had no visible effect.
fn not_done(
    action: &Action,
    target: &Target,
    native: &NativeResult,
    after: &[&Job],
    viewer: &Viewer,
) -> ActionResult {
    let refused = |why: &str| ActionResult::new(OutcomeKind::Refused, why);
    let name = program::name();
    let id = target.label();
    match (native, action) {
        (NativeResult::NoAnswer(error), _) => ActionResult::new(
            OutcomeKind::Unknown,
            format!("{error}; it may still happen, so check with '{name} ls {id}'"),
        ),
        (NativeResult::Refused(why), _) => refused(why),
        (NativeResult::Forbidden, _) if !viewer.owns(target.job()) => {
            refused("it belongs to another user")
        }
        (_, Action::Release) if after.iter().any(|job| job.hold == Some(Holder::Admin)) => {
            refused("an admin's hold remains, and only an admin may release it")
        }
        (NativeResult::Forbidden, _) => refused("only an admin may do that"),
        (_, Action::Requeue) if target.job().ended => refused(&format!(
            "it has ended and the scheduler no longer has it; \
             use '{name} submit' to run it again"
        )),
        _ if after.is_empty() => ActionResult::new(OutcomeKind::Unchanged, "already ended"),
        (NativeResult::Gone, _) if after.iter().all(|job| job.state == State::Completing) => {
            ActionResult::new(OutcomeKind::Unchanged, "already ending")
        }
        (_, Action::Hold) if after.iter().any(|job| job.state.is_placed()) => {
            refused("it started before the hold arrived, and a hold does not stop what runs")
        }
        (_, Action::Requeue) if after.iter().any(|job| job.state == State::Error) => refused(
            &format!("it is in error again; '{name} why {id}' says what to fix first"),
        ),
        _ => {
            let answer = match native {
                NativeResult::Gone => "said that it is gone",
                _ => "reported no error",
            };
            ActionResult::new(
                OutcomeKind::Unknown,
                format!("the scheduler {answer}, but it is still {}", after[0].state),
            )
        }
    }
}
