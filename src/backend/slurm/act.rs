//! scancel and scontrol: acting on jobs, and reading which of them were refused.

use super::{Slurm, config, test_only, update};
use crate::{
    backend::{
        NativeResult, Target, Warning,
        common::{
            batch::Batch,
            complaints::{Complaints, NamedJob},
        },
    },
    error::{Error, Result},
    machine::process::{Call, Reply, batches},
    model::{
        Action, Job, JobNumber, Part, Settings, State, TaskSet, signal::Signal, units,
        units::digits,
    },
    program,
};

/// The most ranges in one id such as `12_[1-3,7]`.
const MAX_RANGES: usize = 1_000;
/// The most tasks in one id. scancel reads them as a host list, which is limited to 65,536 entries.
const MAX_TASKS: u32 = 50_000;

/// A native command without its job ids.
#[derive(PartialEq)]
enum Command {
    /// `scancel OPTIONS... IDS...`
    Scancel(Vec<String>),
    /// `scontrol VERB IDS`
    Scontrol(&'static str),
    /// `scontrol update JobId=IDS SETTINGS...`
    Update(Vec<String>),
}

pub fn warnings(action: &Action, targets: &[Target]) -> Vec<Warning> {
    match action {
        Action::Update(wanted) => update::warnings(wanted, targets),
        Action::Requeue => requeue_cautions(targets),
        _ => Vec::new(),
    }
}

fn requeue_cautions(targets: &[Target]) -> Vec<Warning> {
    let count = |test: fn(&Job) -> bool| -> u64 {
        let jobs = targets.iter().flat_map(Target::jobs);
        jobs.filter(|job| test(job)).map(Job::count).sum()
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

/// Runs one command, and returns a result for each id that was not accepted.
fn send(
    slurm: &Slurm,
    command: &Command,
    ids: &[String],
    array_has_waiting_tasks: bool,
) -> Vec<(NamedJob, NativeResult)> {
    let all = |result: NativeResult| {
        ids.iter()
            .filter_map(|id| Some((named_job(id)?, result.clone())))
            .collect()
    };
    let reply = match call(slurm, command, ids).and_then(|call| slurm.run(&call)) {
        Ok(reply) => reply,
        Err(error) => return all(NativeResult::NoAnswer(error)),
    };
    if signals_tasks(command, ids) && is_about_to_repeat(reply.stderr.as_bytes()) {
        if array_has_waiting_tasks {
            // Slurm is known to report this failure after it has delivered the signal.
            return Vec::new();
        }
        return all(NativeResult::NoAnswer(Error::unavailable(
            "Slurm did not confirm the signal, and scancel was stopped \
             so that it does not arrive twice",
        )));
    }
    let found = complaints(&reply);
    if found.is_empty() && !reply.succeeded() {
        return all(NativeResult::Refused(general_error(&reply)));
    }
    found
}

/// Whether the action sends a signal. A job that SIGSTOP stopped is resumed with SIGCONT.
fn sends_a_signal(action: &Action, job: &Job) -> bool {
    matches!(action, Action::Signal { .. })
        || (*action == Action::Resume && job.native_state == "ST")
}

fn signals_tasks(command: &Command, ids: &[String]) -> bool {
    let Command::Scancel(options) = command else {
        return false;
    };
    options.iter().any(|option| option.starts_with("--signal"))
        && ids.iter().any(|id| id.contains('_'))
}

fn call(slurm: &Slurm, command: &Command, ids: &[String]) -> Result<Call> {
    let call = match command {
        Command::Scancel(options) => slurm.call("scancel")?.args(options).args(ids),
        Command::Scontrol(verb) => slurm.call("scontrol")?.arg(*verb).arg(ids.join(",")),
        Command::Update(settings) => slurm
            .call("scontrol")?
            .args(["update", &format!("JobId={}", ids.join(","))])
            .args(settings),
    };
    Ok(Call {
        stop_when: signals_tasks(command, ids).then_some(is_about_to_repeat),
        ..call.mutating()
    })
}

/// Whether scancel is about to send a signal twice. While an array has pending tasks, Slurm
/// delivers a signal to a running task but reports a failure, and scancel then retries.
fn is_about_to_repeat(output: &[u8]) -> bool {
    output.ends_with(b"transitional state, retrying\n")
}

/// The reason for a failure whose error lines name no job.
fn general_error(reply: &Reply) -> String {
    if reply.stderr.contains("not supported: StdErr") {
        return "it has an error file of its own, which this version of Slurm cannot move; \
                submit it again"
            .into();
    }
    reply
        .stderr
        .lines()
        .rfind(|line| *line != "Request aborted")
        .unwrap_or("no reason given")
        .into()
}

/// Why the action must not be sent: Slurm would apply it to more than the target, or would ignore
/// it silently.
fn refusal(slurm: &Slurm, action: &Action, target: &Target) -> Option<String> {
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
    let is_started_step = |label: &str| label.starts_with(|c: char| c.is_ascii_digit());
    let has_steps = |job: &Job| {
        job.details()
            .steps
            .iter()
            .any(|step| is_started_step(&step.label))
    };
    let name = program::name();
    let id = target.id();
    match action {
        // scancel gives up on all its ids when it cannot read one.
        _ if target.step().is_some_and(|label| !is_started_step(label)) => Some(format!(
            "that step is part of the job itself; '{name} kill {id}' ends the job, \
             and --signal with --batch signals its script"
        )),
        Action::Signal { batch: true, .. } if target.step().is_some() => Some(format!(
            "a step has no script; leave out --batch, or name {id}"
        )),
        Action::Signal {
            batch: false,
            signal,
        } if target.step().is_none() && *signal != Signal::KILL => {
            (!target.jobs().iter().any(has_steps))
                .then(|| "it has no steps running; --batch signals its script".into())
        }
        _ => None,
    }
}

/// The refusal for an owner whom Slurm denied an action on their own job.
fn admin_only_refusal(action: &Action, target: &Target) -> NativeResult {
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
        plan.of(command(target.job())).add(target.job().id.number);
        return;
    }
    for job in target.jobs() {
        let ids = plan.of(command(job));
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
        let ids = plan.of(Command::Update(words));
        match &job.id.part {
            Part::Tasks(tasks) => ids.add_tasks(job.id.number, tasks),
            Part::Component(offset) => ids.add(format!("{}+{offset}", job.id.number)),
            Part::Whole => ids.add(job.handle),
        }
    }
    // The throttle comes last, so that tasks which start because of it already have the new
    // settings.
    if let Some(most) = wanted.throttle {
        plan.of(Command::Update(vec![format!("ArrayTaskThrottle={most}")]))
            .add(target.job().id.number);
    }
    Ok(())
}

/// The native ids for exactly these tasks. Slurm accepts no step here, so tasks `1-5:2` of job 12
/// become `12_[1,3,5]`. A long list is split over several ids.
pub fn task_ids(number: JobNumber, tasks: &TaskSet) -> Vec<String> {
    if let Some(task) = tasks.only() {
        return vec![format!("{number}_{task}")];
    }
    let ranges = tasks.runs().iter().flat_map(|run| -> Vec<(u32, u32)> {
        let last = |first: u32| first.saturating_add(MAX_TASKS - 1).min(run.last);
        match run.step {
            1 => (run.first..=run.last)
                .step_by(MAX_TASKS as usize)
                .map(|first| (first, last(first)))
                .collect(),
            _ => run.iter().map(|task| (task, task)).collect(),
        }
    });
    let mut lists: Vec<Vec<String>> = Vec::new();
    let mut tasks_left = 0;
    for (first, last) in ranges {
        let count = last - first + 1;
        let text = if first == last {
            first.to_string()
        } else {
            format!("{first}-{last}")
        };
        match lists
            .last_mut()
            .filter(|list| count <= tasks_left && list.len() < MAX_RANGES)
        {
            Some(list) => list.push(text),
            None => {
                lists.push(vec![text]);
                tasks_left = MAX_TASKS;
            }
        }
        tasks_left -= count;
    }
    lists
        .iter()
        .map(|list| format!("{number}_[{}]", list.join(",")))
        .collect()
}

/// Reads `12`, `12_4.0`, `12_[1-3,7]` and `12_1-3,7`. A list that was cut short stands for every
/// task.
fn named_job(id: &str) -> Option<NamedJob> {
    let step = id
        .rsplit_once('.')
        .filter(|(_, step)| digits::<u32>(step).is_some());
    let id = step.map_or(id, |(id, _)| id);
    Some(NamedJob {
        number: digits(id.split(|c: char| !c.is_ascii_digit()).next()?)?,
        tasks: id
            .split_once('_')
            .and_then(|(_, tasks)| TaskSet::parse(tasks.trim_matches(['[', ']']))),
        step: step.map(|(_, step)| step.into()),
    })
}

/// Parses the error lines of scancel and scontrol that name a job.
pub fn complaints(reply: &Reply) -> Vec<(NamedJob, NativeResult)> {
    let parse_line = |line: &str| {
        let (id, text) = match line.split_once("Kill job error on job ") {
            Some((_, rest)) => rest.split_once("id ")?.1.split_once(": ")?,
            None => line
                .rsplit_once(" for job ")
                .map(|(text, id)| (id, text))
                .or_else(|| line.split_once(": "))?,
        };
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| text.contains(phrase));
        let result = if says(&["permission denied", "Invalid user id"]) {
            NativeResult::Forbidden
        } else if says(&[
            "Invalid job id",
            "already completing or completed",
            "already finished",
        ]) {
            NativeResult::Gone
        } else {
            NativeResult::Refused(format!("Slurm says: {text}"))
        };
        Some((named_job(id)?, result))
    };
    reply.lines().filter_map(parse_line).collect()
}
