//! qdel, qhold, qrls and qmod: acting on jobs, and reading which of them were refused.
//!
//! These commands print their errors on stdout, and their exit codes are not reliable. So the
//! result comes from the printed lines.

use super::{Sge, details, update};
use crate::{
    backend::{
        NativeResult, Query, Target, Warning,
        common::{
            batch::Batch,
            complaints::{Complaints, NamedJob, about_all},
            sorted_unique,
        },
    },
    machine::process::{Call, Reply, batches},
    model::{Action, Job, JobNumber, State, TaskSet, job::tasks_of, reason::Holder, units::digits},
    program,
};

/// A program and its options.
#[derive(Clone, PartialEq)]
pub struct Command {
    pub program: &'static str,
    pub options: Vec<String>,
}

/// Warns if the action leaves a gap among the pending tasks of a throttled array. Grid Engine then
/// ignores the throttle, and starts all tasks after the gap at once.
pub fn warnings(sge: &Sge, action: &Action, targets: &[Target]) -> Vec<Warning> {
    if let Action::Update(wanted) = action {
        return update::warnings(sge, wanted, targets);
    }
    let waiting = |job: &&Job| job.state == State::Pending;
    let partial = targets.iter().filter(|target| {
        !target.is_whole() && matches!(action, Action::Cancel { .. } | Action::Hold)
    });
    let affected: Vec<&Job> = partial
        .flat_map(Target::jobs)
        .filter(waiting)
        .filter(|job| job.id.tasks().is_some())
        .collect();
    let numbers = sorted_unique(affected.iter().map(|job| job.id.number));
    let throttles = details::records(sge, &numbers, |records| {
        numbers
            .iter()
            .filter_map(|number| Some((*number, details::throttle(records.get(number)?)?)))
            .collect::<Vec<_>>()
    })
    .unwrap_or_default();
    if throttles.is_empty() {
        return Vec::new();
    }
    let all = super::qstat::active(sge, &Query::of_numbers(numbers))
        .unwrap_or_default()
        .items;
    let warning = |(number, most): (JobNumber, u32)| {
        let is_own = |job: &&Job| job.id.number == number;
        let affected = tasks_of(affected.iter().copied().filter(is_own));
        let left = tasks_of(all.iter().filter(is_own).filter(waiting)).without(&affected);
        let leaves_gap = affected
            .runs()
            .iter()
            .any(|run| left.first() < Some(run.last) && left.last() > Some(run.first));
        let text = format!(
            "a gap among the waiting tasks of job {number} makes Grid Engine ignore its limit of \
             {most} at a time, and start all tasks after the gap at once"
        );
        leaves_gap.then_some(Warning {
            text,
            destructive: false,
        })
    };
    throttles.into_iter().filter_map(warning).collect()
}

pub fn act(sge: &Sge, action: &Action, targets: &[Target]) -> Vec<NativeResult> {
    if let Action::Signal { .. } = action {
        let name = program::name();
        let text = format!(
            "Grid Engine cannot send signals; '{name} suspend' stops a job \
             and '{name} kill' ends it"
        );
        return vec![NativeResult::Refused(text); targets.len()];
    } else if let Action::Update(wanted) = action {
        return update::act(sge, wanted, targets);
    }
    let mut plan = Batch::new();
    for target in targets {
        let is_all = target.is_whole() && matches!(action, Action::Cancel { .. });
        for job in target.jobs() {
            for words in commands(action, job) {
                let ids = plan.ids_for(Command {
                    program: words[0],
                    options: words[1..].iter().map(|word| word.to_string()).collect(),
                });
                match job.id.tasks().filter(|_| !is_all) {
                    Some(tasks) => ids.add_tasks(job.id.number, tasks),
                    None => ids.add(job.id.number),
                }
            }
        }
    }
    send(sge, plan, targets)
}

/// Runs the commands in batches, and returns the result for each target.
pub fn send(sge: &Sge, plan: Batch<Command>, targets: &[Target]) -> Vec<NativeResult> {
    let mut complaints = Complaints::default();
    for (Command { program, options }, ids) in plan.into_commands(task_ids) {
        for batch in batches(&ids) {
            // For an ordinary user, `qdel -f` deletes the job at once and then prints dots for a
            // minute.
            let prints_dots = |output: &[u8]| output.ends_with(b"\n.") || output.ends_with(b"\n..");
            let call = sge.call(program).args(&options).args(batch).mutating();
            let all = |result| about_all(batch, named_job, result);
            match sge
                .run_unchecked(&Call {
                    stop_when: Some(prints_dots),
                    ..call
                })
                .map(|reply| (self::complaints(&reply), reply))
            {
                // Some errors of qalter name no job, so they count for the whole batch.
                Ok((found, reply))
                    if program == "qalter" && found.is_empty() && !reply.succeeded() =>
                {
                    let said = format!(
                        "Grid Engine says: {}",
                        reply.lines().last().unwrap_or("nothing")
                    );
                    complaints.extend(all(NativeResult::Refused(said)));
                }
                Ok((found, _)) => complaints.extend(found),
                Err(error) => complaints.extend(all(NativeResult::NoAnswer(error))),
            }
        }
    }
    targets
        .iter()
        .map(|target| complaints.result_for(target))
        .collect()
}

fn commands(action: &Action, job: &Job) -> &'static [&'static [&'static str]] {
    match action {
        Action::Cancel { force: true } => &[&["qdel", "-f"]],
        Action::Cancel { .. } => &[&["qdel"]],
        Action::Signal { .. } | Action::Update(_) => {
            unreachable!("these are dealt with before a command is chosen")
        }
        Action::Hold => &[&["qhold"]],
        // Each kind of hold needs its own permission, and a call for several kinds fails as a
        // whole.
        Action::Release if job.hold == Some(Holder::Admin) => {
            &[&["qrls"], &["qrls", "-h", "o"], &["qrls", "-h", "s"]]
        }
        Action::Release => &[&["qrls"]],
        Action::Suspend => &[&["qmod", "-sj"]],
        Action::Resume => &[&["qmod", "-usj"]],
        Action::Requeue if job.state == State::Error => &[&["qmod", "-cj"]],
        // `-f` is needed because most queues do not mark their jobs as rerunnable.
        Action::Requeue => &[&["qmod", "-f", "-rj"]],
    }
}

/// The native ids of these tasks, such as `41.1-8:1`. Each range needs its own id, because a comma
/// starts another job.
pub fn task_ids(number: JobNumber, tasks: &TaskSet) -> Vec<String> {
    let id = |run: &crate::model::tasks::Run| match run.count() {
        1 => format!("{number}.{}", run.first),
        _ => format!("{number}.{}-{}:{}", run.first, run.last, run.step),
    };
    tasks.runs().iter().map(id).collect()
}

/// Reads the `41`, `41.3` or `41.1-8:1` with which the text begins.
fn named_job(text: &str) -> Option<NamedJob> {
    let (number, rest) = text.split_at(
        text.find(|c: char| !c.is_ascii_digit())
            .unwrap_or(text.len()),
    );
    let tasks = rest
        .strip_prefix('.')
        .and_then(|rest| rest.split([' ', '"']).next())
        .and_then(TaskSet::parse);
    Some(NamedJob {
        number: digits(number)?,
        tasks,
        step: None,
    })
}

/// The errors in a reply, each with the job that it names.
pub fn complaints(reply: &Reply) -> Vec<(NamedJob, NativeResult)> {
    let complaint = |line: &str| {
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| line.contains(phrase));
        let answer = if says(&[
            "necessary privileges",
            "no permission",
            "at least owner",
            "must be operator",
            "must be manager",
        ]) {
            NativeResult::Forbidden
        } else if says(&[
            "does not exist",
            "invalid queue or job",
            "comprises no tasks",
        ]) {
            NativeResult::Gone
        } else if says(&[
            "denied",
            "can not",
            "cannot",
            "can't",
            "not rerunable",
            "is not ",
            "rejected",
            "error:",
            "cycle",
        ]) {
            NativeResult::Refused(format!(
                "Grid Engine says: {}",
                line.trim_start_matches("denied: ")
            ))
        } else {
            return None;
        };
        let after = |word: &str| {
            line.match_indices(word)
                .map(|(at, _)| line[at + word.len()..].trim_start_matches('"'))
                .find_map(named_job)
        };
        Some((
            after("job ")
                .or_else(|| after("Job "))
                .or_else(|| after("task "))?,
            answer,
        ))
    };
    reply.lines().filter_map(complaint).collect()
}
