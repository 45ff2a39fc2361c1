//! Finds the part of a target that an action applies to, and the message if there is none.

use super::ActionResult;
use crate::{
    backend::Target,
    explain::words,
    model::{
        Action, Job, OutcomeKind, Part, Reason, Selection, Settings, State, TaskSet, Viewer,
        job::tasks_of, rollup, units,
    },
    program,
};

/// Returns the part of the target to act on. If there is none, the error is the final result.
pub fn applicable_part(
    action: &Action,
    named: &Target,
    filter: Option<&Selection>,
    viewer: &Viewer,
) -> Result<Target, ActionResult> {
    if named.job().ended {
        // A scheduler may still be able to requeue a job for a short time after its end.
        let may_rerun = *action == Action::Requeue && filter.is_none() && named.step().is_none();
        return if may_rerun {
            Ok(named.clone())
        } else {
            Err(ActionResult::new(
                OutcomeKind::Unchanged,
                already_ended(named.jobs()),
            ))
        };
    }
    let matching = named.narrowed(|job| filter.is_none_or(|filter| filter.matches(job)));
    let Some(target) = matching else {
        return Err(ActionResult::new(
            OutcomeKind::Unchanged,
            "left alone: it no longer matches",
        ));
    };
    if let Some(job) = with_unknown_steps(action, &target) {
        let id = &job.id;
        let instead = match action {
            Action::Signal { .. } => format!("--batch signals the script of {id}"),
            _ => format!("'{} kill {id}' ends the job", program::name()),
        };
        return Err(ActionResult::new(
            OutcomeKind::Unknown,
            format!("not sent: the job's steps cannot be listed; {instead}"),
        ));
    }
    let target = match target.step() {
        Some(_) if !matches!(action, Action::Cancel { .. } | Action::Signal { .. }) => {
            return Err(ActionResult::new(
                OutcomeKind::Refused,
                "a step can only be cancelled or signalled",
            ));
        }
        Some(label) => target
            .narrowed(|job| job.has_step(label))
            .ok_or(ActionResult::new(
                OutcomeKind::NotFound,
                "no such step is running",
            ))?,
        None => target,
    };
    let applicable = match action {
        Action::Update(wanted) => applicable_to_update(wanted, &target)?,
        _ => target.narrowed(|job| action.applies_to(job)),
    };
    applicable.ok_or_else(|| not_applicable(action, &target, viewer))
}

/// Returns a job whose steps are unknown, if the action needs a step and the target shows none.
fn with_unknown_steps<'a>(action: &Action, target: &'a Target) -> Option<&'a Job> {
    let jobs = target.jobs();
    let lacks_step = match (action, target.step()) {
        (Action::Cancel { .. } | Action::Signal { .. }, Some(label)) => {
            !jobs.iter().any(|job| job.has_step(label))
        }
        _ => action.goes_to_steps() && !jobs.iter().any(Job::has_numbered_step),
    };
    jobs.iter()
        .find(|job| lacks_step && job.details().has_unknown_steps)
}

/// Returns the waiting part of the target. If nothing waits, it returns the running part, and the
/// scheduler decides what can still be changed.
fn applicable_to_update(
    wanted: &Settings,
    target: &Target,
) -> Result<Option<Target>, ActionResult> {
    let waiting = target.narrowed(|job| job.state.is_waiting());
    if wanted.throttle.is_some() {
        let refuse = |why: &str| Err(ActionResult::new(OutcomeKind::Refused, why));
        if target.job().id.tasks().is_none() {
            return refuse("it is not an array, so it has no throttle");
        }
        if !target.has_all_waiting() {
            let whole = target.job().id.with_part(Part::Whole);
            return refuse(&format!(
                "a throttle is for the whole array; name {whole} to change it"
            ));
        }
        if waiting.is_none() {
            return refuse("all its tasks have started, so a throttle would have no effect");
        }
    }
    let is_running = |job: &Job| matches!(job.state, State::Running | State::Suspended);
    Ok(waiting.or_else(|| target.narrowed(is_running)))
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

fn not_applicable(action: &Action, target: &Target, viewer: &Viewer) -> ActionResult {
    let name = program::name();
    let id = target.label();
    let job = target
        .jobs()
        .iter()
        .find(|job| job.state.is_waiting())
        .unwrap_or(target.job());
    let state = job.state;
    let unchanged = |text: String| ActionResult::new(OutcomeKind::Unchanged, text);
    match action {
        Action::Hold if state.is_waiting() => {
            let held = target.narrowed(|job| job.state.is_waiting());
            let others = held
                .filter(|held| held.jobs().len() < target.jobs().len())
                .map(|held| left_alone(target, &held));
            unchanged(format!("already held{}", others.unwrap_or_default()))
        }
        Action::Hold => ActionResult::new(
            OutcomeKind::Refused,
            format!(
                "it is {state}, so a hold would stop nothing; \
                 '{name} suspend {id}' pauses it and '{name} kill {id}' ends it"
            ),
        ),
        Action::Release if state == State::Error => unchanged(format!(
            "not held, but in error; '{name} requeue {id}' clears that"
        )),
        Action::Release => unchanged(format!("not held{}", still_waiting(job, job, viewer))),
        Action::Suspend if state == State::Suspended => unchanged("already suspended".into()),
        Action::Suspend if state.is_waiting() => ActionResult::new(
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
        Action::Signal { .. } if state.is_waiting() => ActionResult::new(
            OutcomeKind::Refused,
            "it has not started, so there is nothing to signal",
        ),
        _ => ActionResult::new(
            OutcomeKind::Refused,
            format!("it is {state}; try again in a moment"),
        ),
    }
}

/// Describes the dependency that a job without a hold still waits for.
///
/// Just after a release, the listing may not show it yet, so the details of `detailed` are used
/// too.
pub fn still_waiting(job: &Job, detailed: &Job, viewer: &Viewer) -> String {
    let reason = match (&job.reason, &detailed.details().dependencies[..]) {
        (reason @ Reason::Dependency(_), _) => reason.clone(),
        (_, on @ [_, ..]) if job.state.is_waiting() => Reason::Dependency(on.to_vec()),
        _ => return String::new(),
    };
    let link = if reason.is_hopeless() { "it" } else { "still" };
    let job = Job {
        reason,
        ..job.clone()
    };
    format!(", but {link} {}", words::brief(&job, viewer))
}

/// Returns text such as ` 3 tasks` for tasks of an array, and nothing for a single job.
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
    let owner = if viewer.owns(job) {
        String::new()
    } else {
        format!(", which belongs to {}", job.user)
    };
    let mut extent = extent(target);
    if !extent.is_empty() {
        extent += " of";
    }
    let step = target
        .step()
        .map_or(String::new(), |step| format!(" step {step} of"));
    format!("would {}{step}{extent} {}{owner}", action.name(), job.name)
}

/// Returns the end of a message, about the tasks that were named but are not acted on.
pub fn left_alone(named: &Target, target: &Target) -> String {
    let skipped = tasks_of(named.jobs()).without(&tasks_of(target.jobs()));
    let others: Vec<Job> = named
        .jobs()
        .iter()
        .filter(|job| {
            job.id
                .tasks()
                .and_then(TaskSet::first)
                .is_some_and(|task| skipped.contains(task))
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
