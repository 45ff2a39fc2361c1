//! After acting: what really happened. Native commands claim success for nothing, and failure for work done.

use std::{collections::HashMap, time::Duration};

use super::{Ruling, applicable, own_end, update};
use crate::{
    backend::{Control, NativeResult, Query, Target},
    clusters::Cluster,
    error::{Error, Result},
    model::{
        Action, Fields, Job, JobNumber, OutcomeKind, Part, SettingChange, State, Viewer,
        reason::Holder,
    },
    program,
};

/// A scheduler may take a moment to show what it has accepted. These are the pauses before each look.
const PAUSES_MS: [u64; 6] = [0, 100, 300, 600, 1_500, 2_500];

pub fn verify(
    cluster: &Cluster,
    control: &dyn Control,
    action: &Action,
    targets: &[Target],
    before: &[Vec<SettingChange>],
    answers: &[NativeResult],
) -> Vec<Ruling> {
    let machine = &cluster.runner.machine;
    let viewer = machine.viewer();
    if let Action::Signal { signal, .. } = action {
        // What a process does about a signal cannot be seen from here.
        let rule = |(target, answer)| match answer {
            &NativeResult::Accepted => (OutcomeKind::Done, format!("sent {signal}")),
            objection => not_done(action, target, objection, &[], &viewer),
        };
        return targets.iter().zip(answers).map(rule).collect();
    }
    if let Action::Update(wanted) = action {
        cluster.runner.refresh();
        let after = control.setting_changes(wanted, targets);
        let rule = |(index, (target, answer)): (usize, _)| {
            let after = after
                .as_deref()
                .map(|all| all.get(index).map_or(&[][..], Vec::as_slice))
                .map_err(Clone::clone);
            update::ruling(target, answer, &before[index], &after, || {
                not_done(action, target, answer, &[], &viewer)
            })
        };
        return targets.iter().zip(answers).enumerate().map(rule).collect();
    }
    let mut named: HashMap<JobNumber, usize> = HashMap::new();
    targets
        .iter()
        .for_each(|target| *named.entry(target.job().id.number).or_default() += 1);
    let mut rulings = Vec::new();
    for pause in PAUSES_MS {
        machine.sleep(Duration::from_millis(pause));
        let now = match look(cluster, action, targets) {
            Ok(now) => now,
            Err(error) => {
                return targets
                    .iter()
                    .zip(answers)
                    .map(|(t, answer)| unseen(action, t, answer, &error, &viewer))
                    .collect();
            }
        };
        let mut is_settled = true;
        rulings.clear();
        for (target, answer) in targets.iter().zip(answers) {
            let records = now.get(&target.job().id.number).into_iter().flatten();
            let after: Vec<&Job> = records
                .filter(|job| target.jobs().iter().any(|before| overlap(before, job)))
                .collect();
            // A complaint about one task says nothing of the others, and it may not tell which one it means.
            let is_single = target.jobs().len() == 1
                && target.job().count() == 1
                && named[&target.job().id.number] == 1;
            let is_ruled_out = match answer {
                // Of several kinds of hold, the one that was denied may not have been there.
                NativeResult::Forbidden => *action != Action::Release || after.is_empty(),
                // A job that was already on its way out looks just like one that has been cancelled.
                NativeResult::Gone => {
                    is_single && after.iter().all(|job| job.state == State::Completing)
                }
                _ => false,
            };
            rulings.push(if !is_ruled_out && is_achieved(action, target, &after) {
                (OutcomeKind::Done, done(action, target, &after, &viewer))
            } else {
                let stays_held = *action == Action::Release
                    && after.iter().any(|job| job.hold == Some(Holder::Admin));
                is_settled &= *answer != NativeResult::Accepted || stays_held;
                not_done(action, target, answer, &after, &viewer)
            });
        }
        if is_settled {
            break;
        }
    }
    if let Action::Cancel { .. } = action {
        own_end::correct(cluster, control, targets, &mut rulings);
    }
    rulings
}

/// The active records of the targets' jobs, by number.
fn look(
    cluster: &Cluster,
    action: &Action,
    targets: &[Target],
) -> Result<HashMap<JobNumber, Vec<Job>>> {
    cluster.runner.refresh();
    let numbers = targets.iter().map(|target| target.job().id.number);
    let mut now = cluster.list(&Query {
        fields: super::fields(action),
        ..Query::of_numbers(numbers)
    })?;
    if let Some(failure) = now.failures.pop() {
        return Err(failure);
    }
    if targets.iter().any(|target| target.step().is_some()) {
        cluster.load(&mut now.items, Fields::DETAILS)?;
    }
    let mut by_number: HashMap<JobNumber, Vec<Job>> = HashMap::new();
    now.items
        .into_iter()
        .for_each(|job| by_number.entry(job.id.number).or_default().push(job));
    Ok(by_number)
}

pub fn overlap(a: &Job, b: &Job) -> bool {
    match (&a.id.part, &b.id.part) {
        (Part::Tasks(a), Part::Tasks(b)) => !a.intersection(b).is_empty(),
        (a, b) => a == b,
    }
}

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

fn done(action: &Action, target: &Target, after: &[&Job], viewer: &Viewer) -> String {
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
    format!(
        "{verb}{}{}",
        applicable::extent(target),
        remark.unwrap_or_default()
    )
}

fn not_done(
    action: &Action,
    target: &Target,
    answer: &NativeResult,
    after: &[&Job],
    viewer: &Viewer,
) -> Ruling {
    let refused = |why: &str| (OutcomeKind::Refused, why.to_string());
    let (name, id) = (program::name(), target.label());
    match (answer, action) {
        (NativeResult::Silent(error), _) => (
            OutcomeKind::Unknown,
            format!("{error}; it may still happen, so check with '{name} ls {id}'"),
        ),
        (NativeResult::Refused(why), _) => refused(why),
        (NativeResult::Forbidden, _) if target.job().user != viewer.user => {
            refused("it belongs to another user")
        }
        (_, Action::Release) if after.iter().any(|job| job.hold == Some(Holder::Admin)) => {
            refused("an admin's hold remains, and only an admin may release it")
        }
        (NativeResult::Forbidden, _) => refused("only an admin may do that"),
        (_, Action::Requeue) if target.job().ended => refused(&format!(
            "it has ended and the scheduler has let it go; use '{name} submit' to run it again"
        )),
        _ if after.is_empty() => (OutcomeKind::Unchanged, "already ended".into()),
        (NativeResult::Gone, _) if after.iter().all(|job| job.state == State::Completing) => {
            (OutcomeKind::Unchanged, "already ending".into())
        }
        (_, Action::Hold) if after.iter().any(|job| job.state.is_placed()) => {
            refused("it started before the hold arrived, and a hold does not stop what runs")
        }
        (_, Action::Requeue) if after.iter().any(|job| job.state == State::Error) => refused(
            &format!("it is in error again; '{name} why {id}' says what to mend first"),
        ),
        _ => (
            OutcomeKind::Unknown,
            format!(
                "the scheduler raised no objection, but it is still {}",
                after[0].state
            ),
        ),
    }
}

/// The scheduler could not be asked again.
fn unseen(
    action: &Action,
    target: &Target,
    answer: &NativeResult,
    error: &Error,
    viewer: &Viewer,
) -> Ruling {
    match answer {
        NativeResult::Accepted | NativeResult::Gone => (
            OutcomeKind::Unknown,
            format!("the request was sent, but then {error}"),
        ),
        objection => not_done(action, target, objection, &[], viewer),
    }
}
