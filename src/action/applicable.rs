//! Before acting: which part of a target the action fits, and what to say where it fits none.

use super::Ruling;
use crate::{
    backend::Target,
    explain::words,
    model::{
        Action, Job, OutcomeKind, Part, Reason, Selection, Settings, State, TaskSet, Viewer,
        rollup, units,
    },
    program,
};

/// The part of the target to act on, or else the outcome.
pub fn fitting(
    action: &Action,
    named: &Target,
    filter: Option<&Selection>,
    viewer: &Viewer,
) -> Result<Target, Ruling> {
    if named.job().ended {
        // A scheduler may be able to run a job again for a while after its end.
        let may_rerun = *action == Action::Requeue && filter.is_none() && named.step().is_none();
        return if may_rerun {
            Ok(named.clone())
        } else {
            Err((OutcomeKind::Unchanged, already_ended(named.jobs())))
        };
    }
    let matching = named.narrowed(|job| filter.is_none_or(|filter| filter.admits(job)));
    let target = matching.ok_or((
        OutcomeKind::Unchanged,
        "left alone: it no longer matches".into(),
    ))?;
    let target = match target.step() {
        Some(_) if !matches!(action, Action::Cancel { .. } | Action::Signal { .. }) => {
            return Err((
                OutcomeKind::Refused,
                "a step can only be cancelled or signalled".into(),
            ));
        }
        Some(label) => target
            .narrowed(|job| job.has_step(label))
            .ok_or((OutcomeKind::NotFound, "no such step is running".into()))?,
        None => target,
    };
    if let Action::Update(wanted) = action {
        return for_update(wanted, &target).ok_or_else(|| misfit(action, &target, viewer))?;
    }
    target
        .narrowed(|job| action.applies_to(job))
        .ok_or_else(|| misfit(action, &target, viewer))
}

/// The waiting part. Where nothing waits, the scheduler says what it can change about a job that runs.
fn for_update(wanted: &Settings, target: &Target) -> Option<Result<Target, Ruling>> {
    let (waiting, whole) = (
        target.narrowed(|job| job.state.is_waiting()),
        target.job().id.with_part(Part::Whole),
    );
    let refusal = match wanted.throttle {
        Some(_) if target.job().id.tasks().is_none() => {
            "it is not an array, so it has no throttle".into()
        }
        Some(_) if !target.has_all_waiting() => {
            format!("a throttle is for the whole array; name {whole} to change it")
        }
        Some(_) if waiting.is_none() => {
            "all its tasks have started, so a throttle would hold back none".into()
        }
        _ => {
            return waiting
                .or_else(|| {
                    target.narrowed(|job| matches!(job.state, State::Running | State::Suspended))
                })
                .map(Ok);
        }
    };
    Some(Err((OutcomeKind::Refused, refusal)))
}

pub fn already_ended(jobs: &[Job]) -> String {
    let how = match jobs {
        [job] if job.reason == Reason::NoRecord => "with no record".into(),
        [
            job @ Job {
                state: State::Failed,
                exit_code: Some(code),
                ..
            },
        ] => format!("{}, exit code {code}", job.state),
        [job] => job.state.to_string(),
        tasks => rollup::tally_text(&rollup::tally(tasks)),
    };
    format!("already ended ({how})")
}

fn misfit(action: &Action, target: &Target, viewer: &Viewer) -> Ruling {
    let (name, id) = (program::name(), target.label());
    let job = target
        .jobs()
        .iter()
        .find(|job| job.state.is_waiting())
        .unwrap_or(target.job());
    let (state, unchanged) = (job.state, |text: String| (OutcomeKind::Unchanged, text));
    match action {
        Action::Hold if state.is_waiting() => {
            let held = target.narrowed(|job| job.state.is_waiting());
            let others = held
                .filter(|held| held.jobs().len() < target.jobs().len())
                .map(|held| left_alone(target, &held));
            unchanged(format!("already held{}", others.unwrap_or_default()))
        }
        Action::Hold => (
            OutcomeKind::Refused,
            format!(
                "it is {state}, so a hold would stop nothing; '{name} suspend {id}' pauses it and '{name} kill {id}' ends it"
            ),
        ),
        Action::Release if state == State::Error => unchanged(format!(
            "not held, but in error; '{name} requeue {id}' clears that"
        )),
        Action::Release => unchanged(format!("not held{}", still_waiting(job, job, viewer))),
        Action::Suspend if state == State::Suspended => unchanged("already suspended".into()),
        Action::Suspend if state.is_waiting() => (
            OutcomeKind::Refused,
            format!("it has not started; '{name} hold {id}' keeps it from starting"),
        ),
        Action::Resume if target.jobs().len() > 1 => unchanged(format!(
            "no task is suspended ({})",
            rollup::tally_text(&rollup::tally(target.jobs()))
        )),
        Action::Resume => unchanged(format!("not suspended, but {state}")),
        Action::Requeue if state.is_waiting() => {
            unchanged(format!("already in the queue ({state})"))
        }
        Action::Signal { .. } if state.is_waiting() => (
            OutcomeKind::Refused,
            "it has not started, so there is nothing to signal".into(),
        ),
        _ => (
            OutcomeKind::Refused,
            format!("it is {state}; try again in a moment"),
        ),
    }
}

/// What a job that is not held waits for all the same. Just after a release, only its `described` record tells.
pub fn still_waiting(job: &Job, described: &Job, viewer: &Viewer) -> String {
    let reason = match (&job.reason, &described.details().dependencies[..]) {
        (reason @ Reason::Dependency(_), _) => reason.clone(),
        (_, on @ [_, ..]) if job.state.is_waiting() => Reason::Dependency(on.to_vec()),
        _ => return String::new(),
    };
    let link = if reason.is_hopeless() { "it" } else { "still" };
    format!(
        ", but {link} {}",
        words::brief(
            &Job {
                reason,
                ..job.clone()
            },
            viewer
        )
    )
}

/// ` 3 tasks` for tasks of an array, and nothing for a single job.
pub fn extent(target: &Target) -> String {
    let count: u64 = target.jobs().iter().map(Job::count).sum();
    if count > 1 && target.job().id.tasks().is_some() {
        format!(" {}", units::count(count, "task"))
    } else {
        String::new()
    }
}

pub fn planned(action: &Action, target: &Target, viewer: &Viewer) -> String {
    let job = target.job();
    let owner = if job.user == viewer.user {
        String::new()
    } else {
        format!(", which belongs to {}", job.user)
    };
    let extent = Some(extent(target))
        .filter(|extent| !extent.is_empty())
        .map_or(String::new(), |extent| extent + " of");
    let step = target
        .step()
        .map_or(String::new(), |step| format!(" step {step} of"));
    format!("would {}{step}{extent} {}{owner}", action.name(), job.name)
}

/// What to add about the tasks that were named and are not acted on.
pub fn left_alone(named: &Target, target: &Target) -> String {
    let tasks =
        |target: &Target| TaskSet::union(target.jobs().iter().filter_map(|job| job.id.tasks()));
    let unfit = tasks(named).without(&tasks(target));
    let others: Vec<Job> = named
        .jobs()
        .iter()
        .filter(|job| {
            job.id
                .tasks()
                .and_then(TaskSet::first)
                .is_some_and(|task| unfit.contains(task))
        })
        .cloned()
        .collect();
    let mut text = String::new();
    if !others.is_empty() {
        text += &format!(
            "; left alone: {}",
            rollup::tally_text(&rollup::tally(&others))
        );
    }
    if !named.absent().is_empty() {
        text += &format!(
            "; not active: {}",
            units::count(named.absent().count(), "task")
        );
    }
    text
}
