//! scancel and scontrol: acting on jobs, and reading which of them were refused.

use super::{Slurm, config, trial, update};
use crate::{
    backend::{
        Caution, NativeResult, Target,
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

/// The ranges between one pair of brackets.
const MOST_RANGES: usize = 1_000;
/// The tasks between one pair of brackets. scancel reads them as a host list, which ends at 65,536.
const MOST_TASKS: u32 = 50_000;

pub fn cautions(action: &Action, targets: &[Target]) -> Vec<Caution> {
    if let Action::Update(wanted) = action {
        return update::cautions(wanted, targets);
    }
    let jobs = || {
        targets
            .iter()
            .flat_map(Target::jobs)
            .filter(|_| *action == Action::Requeue)
    };
    let count = |test: fn(&Job) -> bool| {
        Some(jobs().filter(|job| test(job)).map(Job::count).sum()).filter(|n| *n > 0)
    };
    let logs = count(|job| job.started_at.is_some()).map(|n| {
        format!(
            "a requeued job overwrites its log unless it was submitted to append ({})",
            units::count(n, "log")
        )
    });
    let reruns = count(|job| job.state == State::Completed).map(|n| {
        format!(
            "this runs again what has already succeeded ({})",
            units::count(n, "job")
        )
    });
    logs.into_iter()
        .chain(reruns)
        .map(|text| Caution {
            text,
            destructive: true,
        })
        .collect()
}

pub fn act(slurm: &Slurm, action: &Action, targets: &[Target]) -> Vec<NativeResult> {
    let mut answers: Vec<NativeResult> = targets
        .iter()
        .map(|target| {
            obstacle(slurm, action, target).map_or(NativeResult::Accepted, NativeResult::Refused)
        })
        .collect();
    if let Action::Update(wanted) = action {
        trial::refuse_updates_without_nodes(slurm, wanted, targets, &mut answers);
    }
    let (mut plan, mut singly) = (Batch::new(), Batch::new());
    for (target, answer) in targets
        .iter()
        .zip(&mut answers)
        .filter(|(_, answer)| **answer == NativeResult::Accepted)
    {
        match action {
            Action::Update(wanted) => {
                add_changes(slurm, &mut plan, wanted, target)
                    .unwrap_or_else(|error| *answer = NativeResult::not_sent(error));
            }
            _ if target.is_beside_waiting_tasks()
                && target.jobs().iter().any(|job| takes_a_signal(action, job)) =>
            {
                add_requests(&mut singly, action, target)
            }
            _ => add_requests(&mut plan, action, target),
        }
    }
    let mut complaints = Complaints::default();
    for (command, ids) in plan.written(task_ids) {
        batches(&ids).for_each(|batch| complaints.extend(send(slurm, &command, batch, false)));
    }
    // Stopping scancel before it repeats one task's signal would keep it from the tasks that it has yet to reach.
    for (command, ids) in singly.written(|number, tasks| {
        tasks
            .iter()
            .map(|task| format!("{number}_{task}"))
            .collect()
    }) {
        ids.chunks(1)
            .for_each(|id| complaints.extend(send(slurm, &command, id, true)));
    }
    for (target, answer) in targets
        .iter()
        .zip(&mut answers)
        .filter(|(_, answer)| **answer == NativeResult::Accepted)
    {
        *answer = match complaints.answer(target) {
            NativeResult::Forbidden if slurm.machine.user().ok() == Some(&target.job().user) => {
                for_admins(action, target)
            }
            answer => answer,
        };
    }
    answers
}

/// Makes one call, and gives what was said against it.
fn send(
    slurm: &Slurm,
    command: &[String],
    ids: &[String],
    is_beside_waiting_tasks: bool,
) -> Vec<(NamedJob, NativeResult)> {
    let all = |answer: NativeResult| {
        ids.iter()
            .filter_map(|id| Some((subject(id)?, answer.clone())))
            .collect()
    };
    let reply = match call(slurm, command, ids).and_then(|call| slurm.reach(&call)) {
        Ok(reply) => reply,
        Err(error) => return all(NativeResult::Silent(error)),
    };
    match complaints(&reply) {
        _ if signals_tasks(command, ids) && is_about_to_repeat(reply.stderr.as_bytes()) => {
            let doubt = "Slurm did not confirm the signal, and scancel was stopped so that it does not arrive twice";
            if is_beside_waiting_tasks {
                Vec::new()
            } else {
                all(NativeResult::Silent(Error::unavailable(doubt)))
            }
        }
        found if found.is_empty() && !reply.succeeded() => {
            all(NativeResult::Refused(general_objection(&reply)))
        }
        found => found,
    }
}

/// A job that was stopped by a signal is resumed by one.
fn takes_a_signal(action: &Action, job: &Job) -> bool {
    matches!(action, Action::Signal { .. })
        || (*action == Action::Resume && job.native_state == "ST")
}

fn signals_tasks(command: &[String], ids: &[String]) -> bool {
    command.iter().any(|word| word.starts_with("--signal")) && ids.iter().any(|id| id.contains('_'))
}

fn call(slurm: &Slurm, command: &[String], ids: &[String]) -> Result<Call> {
    let call = match command[0].as_str() {
        option if option.starts_with('-') => slurm.call("scancel")?.args(command).args(ids),
        "update" => slurm
            .call("scontrol")?
            .args(["update", &format!("JobId={}", ids.join(","))])
            .args(&command[1..]),
        _ => slurm.call("scontrol")?.args(command).arg(ids.join(",")),
    };
    Ok(Call {
        stop_when: signals_tasks(command, ids).then_some(is_about_to_repeat),
        ..call.mutating()
    })
}

/// While an array has waiting tasks, Slurm delivers a signal to a running one, reports a failure, and sends it again.
fn is_about_to_repeat(output: &[u8]) -> bool {
    output.ends_with(b"transitional state, retrying\n")
}

/// A complaint that names no job.
fn general_objection(reply: &Reply) -> String {
    if reply.stderr.contains("not supported: StdErr") {
        return "it has an error file of its own, which this version of Slurm cannot move; submit it again".into();
    }
    reply
        .stderr
        .lines()
        .rfind(|line| *line != "Request aborted")
        .unwrap_or("no reason given")
        .into()
}

/// What Slurm would do to more than was named, or would silently not do.
fn obstacle(slurm: &Slurm, action: &Action, target: &Target) -> Option<String> {
    if let Action::Update(wanted) = action {
        return update::obstacle(wanted, target);
    }
    let job = target.job();
    if job.id.part == Part::Component(0) && !target.is_whole() && target.step().is_none() {
        let whole = job.id.with_part(Part::Whole);
        return Some(format!(
            "Slurm would {} every part of the job; name {whole} to do that",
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
    if let Some(step) = target
        .step()
        .filter(|_| is_fatal && job.id.part == Part::Component(0) && target.shares_its_step())
    {
        let whole = job.id.with_part(Part::Whole);
        return Some(format!(
            "Slurm would end that step in every part of the job; name {whole}.{step} to do that"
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
            "this version of Slurm would cancel the whole heterogeneous job; '{} kill {} --signal TERM' asks only the step to end",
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
    let (name, id) = (program::name(), target.id());
    match action {
        // scancel gives up on all its ids when it cannot read one.
        _ if target.step().is_some_and(|label| !is_started_step(label)) => Some(format!(
            "that step is part of the job itself; '{name} kill {id}' ends the job, and --signal with --batch signals its script"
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

fn for_admins(action: &Action, target: &Target) -> NativeResult {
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
                "only an admin may suspend a job on this Slurm; '{}' stops it, but its time runs on",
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

/// The ids go with the options or the verb before them. Options are scancel's and verbs are scontrol's.
fn add_requests(plan: &mut Batch<Vec<String>>, action: &Action, target: &Target) {
    let words = |words: &[&str]| {
        words
            .iter()
            .map(|word| word.to_string())
            .collect::<Vec<_>>()
    };
    // Without --verbose scancel says nothing about a job that is gone.
    let signalling = |signal: Signal, batch: bool| {
        // A script cannot pass these two on to its children.
        let reach = if [Signal::STOP, Signal::CONT].contains(&signal) {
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
        words(&["--verbose", &signal, reach][..if batch { 3 } else { 2 }])
    };
    let command = |job: &Job| match action {
        Action::Cancel { force } => words(&["--verbose", "--hurry"][..if *force { 2 } else { 1 }]),
        Action::Signal { signal, batch } => signalling(*signal, *batch),
        Action::Resume if takes_a_signal(action, job) => signalling(Signal::CONT, true),
        Action::Requeue if job.state == State::Error => words(&["release"]),
        _ => words(&[action.name()]),
    };
    // A bare number would also reach the tasks that have ended, which only cancelling leaves alone.
    let is_array = target.job().id.tasks().is_some();
    if target.is_whole() && (!is_array || matches!(action, Action::Cancel { .. })) {
        return plan.of(command(target.job())).add(target.job().id.number);
    }
    for job in target.jobs() {
        let (ids, number) = (plan.of(command(job)), job.id.number);
        // Slurm drops a component's `+1` when it signals, so its own number is used.
        match (job.id.tasks(), target.step()) {
            (Some(tasks), None) => ids.add_tasks(number, tasks),
            (Some(tasks), Some(step)) => tasks
                .iter()
                .for_each(|task| ids.add(format!("{number}_{task}.{step}"))),
            (None, Some(step)) => ids.add(format!("{}.{step}", job.handle)),
            (None, None) => ids.add(job.handle),
        }
    }
}

/// A bare number would also reach an array's running tasks, and every part of a heterogeneous job.
fn add_changes(
    slurm: &Slurm,
    plan: &mut Batch<Vec<String>>,
    wanted: &Settings,
    target: &Target,
) -> Result<()> {
    let command = |words: Vec<String>| [vec!["update".into()], words].concat();
    for job in target.jobs() {
        let words = update::words(slurm, wanted, job)?;
        match &job.id.part {
            _ if words.is_empty() => {}
            Part::Tasks(tasks) => plan.of(command(words)).add_tasks(job.id.number, tasks),
            Part::Component(offset) => plan
                .of(command(words))
                .add(format!("{}+{offset}", job.id.number)),
            Part::Whole => plan.of(command(words)).add(job.handle),
        }
    }
    // It comes last, so that the tasks which it lets start have their new settings.
    if let Some(most) = wanted.throttle {
        plan.of(command(vec![format!("ArrayTaskThrottle={most}")]))
            .add(target.job().id.number);
    }
    Ok(())
}

/// Ids that reach exactly these tasks. Slurm takes no strides.
pub fn task_ids(number: JobNumber, tasks: &TaskSet) -> Vec<String> {
    if let Some(task) = tasks.only() {
        return vec![format!("{number}_{task}")];
    }
    let ranges = tasks.runs().iter().flat_map(|run| -> Vec<(u32, u32)> {
        let last = |first: u32| first.saturating_add(MOST_TASKS - 1).min(run.last);
        match run.step {
            1 => (run.first..=run.last)
                .step_by(MOST_TASKS as usize)
                .map(|first| (first, last(first)))
                .collect(),
            _ => run.iter().map(|task| (task, task)).collect(),
        }
    });
    let (mut lists, mut room): (Vec<Vec<String>>, u32) = (Vec::new(), 0);
    for (first, last) in ranges {
        let (count, text) = (
            last - first + 1,
            if first == last {
                first.to_string()
            } else {
                format!("{first}-{last}")
            },
        );
        match lists
            .last_mut()
            .filter(|list| count <= room && list.len() < MOST_RANGES)
        {
            Some(list) => list.push(text),
            None => {
                lists.push(vec![text]);
                room = MOST_TASKS;
            }
        }
        room -= count;
    }
    lists
        .iter()
        .map(|list| format!("{number}_[{}]", list.join(",")))
        .collect()
}

/// Reads `12`, `12_4.0`, `12_[1-3,7]` and `12_1-3,7`. A list that was cut short stands for every task.
fn subject(id: &str) -> Option<NamedJob> {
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

/// The complaints of scancel and scontrol.
pub fn complaints(reply: &Reply) -> Vec<(NamedJob, NativeResult)> {
    let objection = |line: &str| {
        let (id, text) = match line.split_once("Kill job error on job ") {
            Some((_, rest)) => rest.split_once("id ")?.1.split_once(": ")?,
            None => line
                .rsplit_once(" for job ")
                .map(|(text, id)| (id, text))
                .or_else(|| line.split_once(": "))?,
        };
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| text.contains(phrase));
        let answer = match () {
            _ if says(&["permission denied", "Invalid user id"]) => NativeResult::Forbidden,
            _ if says(&[
                "Invalid job id",
                "already completing or completed",
                "already finished",
            ]) =>
            {
                NativeResult::Gone
            }
            _ => NativeResult::Refused(format!("Slurm says: {text}")),
        };
        Some((subject(id)?, answer))
    };
    reply.lines().filter_map(objection).collect()
}
