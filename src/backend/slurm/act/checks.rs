//! The warnings before an action, and the reasons for refusing one.

use crate::{
    backend::{
        NativeResult, Target, Warning,
        slurm::{Slurm, config, update},
    },
    model::{Action, Job, Part, State, Step, signal::Signal, units},
    program,
};

pub fn warnings(action: &Action, targets: &[Target]) -> Vec<Warning> {
    match action {
        Action::Update(wanted) => update::warnings(wanted, targets),
        Action::Requeue => requeue_warnings(targets),
        _ => Vec::new(),
    }
}

fn requeue_warnings(targets: &[Target]) -> Vec<Warning> {
    let count = |test: fn(&Job) -> bool| -> u64 {
        targets
            .iter()
            .flat_map(Target::jobs)
            .filter(|job| test(job))
            .map(Job::count)
            .sum()
    };
    let mut warnings = Vec::new();
    let started = count(|job| job.started_at.is_some());
    if started > 0 {
        warnings.push(Warning {
            text: format!(
                "a requeued job overwrites its log unless it was submitted to append ({})",
                units::count(started, "log")
            ),
            destructive: true,
        });
    }
    let completed = count(|job| job.state == State::Completed);
    if completed > 0 {
        warnings.push(Warning {
            text: format!(
                "this runs again what has already succeeded ({})",
                units::count(completed, "job")
            ),
            destructive: true,
        });
    }
    warnings
}

/// Why the action must not be sent: Slurm would apply it to more than the target, or would ignore
/// it silently.
pub(super) fn refusal(slurm: &Slurm, action: &Action, target: &Target) -> Option<String> {
    if let Action::Update(wanted) = action {
        return update::refusal(wanted, target);
    }
    let job = target.job();
    if job.id.part == Part::Component(0) && !target.is_whole() && target.step().is_none() {
        let whole = job.id.with_part(Part::Whole);
        return Some(format!(
            "Slurm would {} every component of the job; name {whole} to do that",
            action.name()
        ));
    }
    let is_fatal = matches!(
        action,
        Action::Cancel { .. }
            | Action::Signal {
                signal: Signal::KILL,
                ..
            }
    );
    if let Some(step) = target.step()
        && is_fatal
        && job.id.part == Part::Component(0)
        && target.shares_its_step()
    {
        let whole = job.id.with_part(Part::Whole);
        return Some(format!(
            "Slurm would end that step in every component of the job; \
             name {whole}.{step} to do that"
        ));
    }
    // slurmctld drops the step's number when it passes the request on to the components.
    let is_on_first_component = target
        .jobs()
        .iter()
        .any(|job| job.id.part == Part::Component(0));
    if is_fatal
        && is_on_first_component
        && target.step().is_some()
        && config::is_at_least(slurm, (25, 11))
    {
        return Some(format!(
            "this version of Slurm would cancel the whole heterogeneous job; \
             '{} kill {} --signal TERM' asks only the step to end",
            program::name(),
            target.label()
        ));
    }
    let name = program::name();
    let id = target.id();
    let names_own_step = target.step().is_some_and(|label| !Step::is_numbered(label));
    match action {
        // scancel gives up on all its ids when it cannot read one.
        _ if names_own_step => Some(format!(
            "that step is part of the job itself; '{name} kill {id}' ends the job, \
             and --signal with --batch signals its script"
        )),
        Action::Signal { batch: true, .. } if target.step().is_some() => Some(format!(
            "a step has no script; leave out --batch, or name {id}"
        )),
        // STOP and CONT go to the steps too.
        Action::Signal {
            batch: true,
            signal,
        } if !is_on_first_component
            && matches!(job.id.part, Part::Component(_))
            && ![Signal::STOP, Signal::CONT].contains(signal) =>
        {
            let whole = job.id.with_part(Part::Whole);
            Some(format!(
                "only the first component has the script; leave out --batch, or name {whole}"
            ))
        }
        _ if action.goes_to_steps() && target.step().is_none() => {
            (!target.jobs().iter().any(Job::has_numbered_step))
                .then(|| "it has no steps running; --batch signals its script".into())
        }
        _ => None,
    }
}

/// The refusal for an owner whom Slurm denied an action on their own job.
pub(super) fn admin_only_refusal(action: &Action, target: &Target) -> NativeResult {
    let instead = |signal| {
        format!(
            "{} kill --signal {signal} --batch {}",
            program::name(),
            target.label()
        )
    };
    NativeResult::Refused(match action {
        Action::Suspend => {
            format!(
                "only an admin may suspend a job on this Slurm; '{}' stops it, \
                 but that time still counts against its time limit",
                instead("STOP")
            )
        }
        Action::Resume => {
            "only an admin may resume a job on this Slurm; ask your cluster's support".into()
        }
        Action::Release => "an admin holds it, and only an admin may release it".into(),
        Action::Update(wanted) => update::denial(wanted, target),
        _ => format!("only an admin may {} it", action.name()),
    })
}
