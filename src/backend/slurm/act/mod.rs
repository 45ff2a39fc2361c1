//! Acts on jobs: chooses the scancel or scontrol commands for an action, and collects the results.

mod checks;
mod command;
mod ids;

pub use self::checks::warnings;
use self::{
    checks::{admin_only_refusal, refusal},
    command::{Command, send},
    ids::task_ids,
};
use super::{Slurm, test_only, update};
use crate::{
    backend::{
        NativeResult, Target,
        common::{batch::Batch, complaints::Complaints},
    },
    error::Result,
    machine::process::batches,
    model::{Action, Job, Part, Settings, State, signal::Signal},
};

pub fn act(slurm: &Slurm, action: &Action, targets: &[Target]) -> Vec<NativeResult> {
    let mut results: Vec<NativeResult> = targets
        .iter()
        .map(|target| {
            refusal(slurm, action, target).map_or(NativeResult::Accepted, NativeResult::Refused)
        })
        .collect();
    if let Action::Update(wanted) = action {
        test_only::refuse_updates_without_nodes(slurm, wanted, targets, &mut results);
    }
    let mut plan = Batch::new();
    let mut one_by_one = Batch::new();
    for (target, result) in targets.iter().zip(&mut results) {
        if *result != NativeResult::Accepted {
            continue;
        }
        match action {
            Action::Update(wanted) => {
                if let Err(error) = add_changes(slurm, &mut plan, wanted, target) {
                    *result = NativeResult::not_sent(error);
                }
            }
            _ if target.array_has_waiting_tasks()
                && target.jobs().iter().any(|job| sends_a_signal(action, job)) =>
            {
                add_requests(&mut one_by_one, action, target)
            }
            _ => add_requests(&mut plan, action, target),
        }
    }
    let mut complaints = Complaints::default();
    for (command, ids) in plan.into_commands(task_ids) {
        for batch in batches(&ids) {
            complaints.extend(send(slurm, &command, batch, false));
        }
    }
    // We stop scancel when it is about to repeat a signal (see `is_about_to_repeat`). The later ids
    // of that call would then get no signal, so each task has its own call.
    for (command, ids) in one_by_one.into_commands(|number, tasks| {
        tasks
            .iter()
            .map(|task| format!("{number}_{task}"))
            .collect()
    }) {
        for id in ids.chunks(1) {
            complaints.extend(send(slurm, &command, id, true));
        }
    }
    for (target, result) in targets.iter().zip(&mut results) {
        if *result != NativeResult::Accepted {
            continue;
        }
        *result = match complaints.result_for(target) {
            NativeResult::Forbidden if slurm.machine.user().ok() == Some(&target.job().user) => {
                admin_only_refusal(action, target)
            }
            result => result,
        };
    }
    results
}

/// Whether the action sends a signal. A job that SIGSTOP stopped is resumed with SIGCONT.
fn sends_a_signal(action: &Action, job: &Job) -> bool {
    matches!(action, Action::Signal { .. })
        || (*action == Action::Resume && job.native_state == "ST")
}

/// Adds the target's ids to the command that performs the action on them.
fn add_requests(plan: &mut Batch<Command>, action: &Action, target: &Target) {
    let scancel = |options: &[&str]| {
        Command::Scancel(options.iter().map(|option| option.to_string()).collect())
    };
    // Without --verbose scancel says nothing about a job that is gone.
    let signalling = |signal: Signal, batch: bool| {
        // A script cannot catch STOP, so STOP and CONT must go to its children too.
        let scope = if [Signal::STOP, Signal::CONT].contains(&signal) {
            "--full"
        } else {
            "--batch"
        };
        let signal = format!(
            "--signal={}",
            signal
                .name()
                .map_or_else(|| signal.0.to_string(), String::from)
        );
        if batch {
            scancel(&["--verbose", &signal, scope])
        } else {
            scancel(&["--verbose", &signal])
        }
    };
    let command = |job: &Job| match action {
        Action::Cancel { force: true } => scancel(&["--verbose", "--hurry"]),
        Action::Cancel { force: false } => scancel(&["--verbose"]),
        Action::Signal { signal, batch } => signalling(*signal, *batch),
        Action::Resume if sends_a_signal(action, job) => signalling(Signal::CONT, true),
        Action::Requeue if job.state == State::Error => Command::Scontrol("release"),
        _ => Command::Scontrol(action.name()),
    };
    // An array's number includes its ended tasks. That is harmless only for a cancel.
    let is_array = target.job().id.tasks().is_some();
    if target.is_whole() && (!is_array || matches!(action, Action::Cancel { .. })) {
        plan.ids_for(command(target.job()))
            .add(target.job().id.number);
        return;
    }
    for job in target.jobs() {
        let ids = plan.ids_for(command(job));
        let number = job.id.number;
        // Slurm drops a component's `+1` when it signals, so its own number is used.
        match (job.id.tasks(), target.step()) {
            (Some(tasks), None) => ids.add_tasks(number, tasks),
            (Some(tasks), Some(step)) => {
                for task in tasks.iter() {
                    ids.add(format!("{number}_{task}.{step}"));
                }
            }
            (None, Some(step)) => ids.add(format!("{}.{step}", job.handle)),
            (None, None) => ids.add(job.handle),
        }
    }
}

/// Adds the `scontrol update` commands for a target. Tasks and components are named one by one,
/// because the job's number would include running tasks and all components.
fn add_changes(
    slurm: &Slurm,
    plan: &mut Batch<Command>,
    wanted: &Settings,
    target: &Target,
) -> Result<()> {
    for job in target.jobs() {
        let words = update::words(slurm, wanted, job)?;
        if words.is_empty() {
            continue;
        }
        let ids = plan.ids_for(Command::Update(words));
        match &job.id.part {
            Part::Tasks(tasks) => ids.add_tasks(job.id.number, tasks),
            Part::Component(offset) => ids.add(format!("{}+{offset}", job.id.number)),
            Part::Whole => ids.add(job.handle),
        }
    }
    // The throttle comes last, so that tasks which start because of it already have the new
    // settings.
    if let Some(most) = wanted.throttle {
        plan.ids_for(Command::Update(vec![format!("ArrayTaskThrottle={most}")]))
            .add(target.job().id.number);
    }
    Ok(())
}
