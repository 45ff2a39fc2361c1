//! The outcome of each action, against what became of the job, of its other tasks, and of its neighbour.

use std::collections::BTreeMap;
use std::time::Duration;

use super::obstacle;
use crate::case::{Case, Job, Judged, text};
use crate::gate::Gate;
use crate::judge::{End, Row};
use crate::ledger::{Kind, Verdict};
use crate::support::{State, User};
use crate::work::{Size, Work};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Target {
    Running,
    Waiting,
    Held,
    Suspended,
    Ended,
    /// Another user's running job.
    Foreign,
    /// Tasks 1 and 2 run, and 3 to 5 wait. The action names the tasks from one number to another, or the whole array.
    Array(Option<(u32, u32)>),
}

/// The state of each active task, and how often it has started.
type Picture = BTreeMap<u32, (State, usize)>;

pub fn play(case: &Case) {
    use Target::*;
    let dice = &case.dice;
    let verb = dice.pick(&[
        "kill", "kill", "kill", "hold", "hold", "release", "suspend", "resume", "requeue",
    ]);
    let first = dice.number(1..=5);
    let tasks = Array(Some((first, dice.number(first..=5))));
    let target = dice.pick(&[
        Running,
        Waiting,
        Held,
        Suspended,
        Ended,
        Foreign,
        Array(None),
        tasks,
        tasks,
        tasks,
    ]);
    case.claim(
        Kind::Action,
        format!("{verb} {target:?}"),
        judge(case, verb, target),
    );
}

fn prepare(case: &Case, target: Target, gate: &Gate) -> Judged<Job> {
    let work = Work::new(Size::small(case.site), gate.wait());
    let (work, running) = match target {
        Target::Running | Target::Suspended => (work, 1),
        Target::Waiting => (
            work.with(obstacle::begin_option(case, Duration::from_secs(86_400))),
            0,
        ),
        Target::Held => (
            Work { held: true, ..work }
                .with(obstacle::begin_option(case, Duration::from_secs(86_400))),
            0,
        ),
        Target::Ended => (
            Work {
                body: format!(
                    "[ -e {0}.ran ] && {1}; echo >{0}.ran",
                    case.name,
                    gate.wait()
                ),
                ..work
            },
            0,
        ),
        Target::Foreign => (
            Work {
                user: User::Bob,
                ..work
            },
            1,
        ),
        Target::Array(_) => (
            Work {
                tasks: 5,
                throttle: Some(2),
                ..work
            },
            2,
        ),
    };
    let job = case.submit("job", &work)?;
    case.await_running(&job, running)?;
    if target == Target::Ended {
        case.await_gone(&job)?;
    } else if target == Target::Suspended {
        let (user, command) = case.by_scheduler(
            (User::Root, "scontrol suspend"),
            (User::Amy, "qmod -sj"),
            (User::Root, "qsig -s suspend"),
        );
        case.run_as(user, &format!("{command} {}", job.id));
        case.await_rows(&job, "is suspended", |rows| {
            rows.iter().all(|row| row.state == State::Suspended)
        })?;
    }
    Ok(job)
}

/// Waits until no task is between two states.
fn picture(case: &Case, job: &Job) -> Judged<Picture> {
    let picture = case.cluster.watch("the job has settled", |rows| {
        let own = || rows.iter().filter(|row| row.job == job.id);
        let picture = || {
            own()
                .map(|row| (row.task, (row.state, case.starts(job, row.task))))
                .collect::<Picture>()
        };
        own().all(|row| row.state != State::Changing).then(picture)
    })?;
    case.note(format!(
        "  the tasks of job {}, with their counts of starts: {picture:?}",
        job.id
    ));
    Ok(picture)
}

fn judge(case: &Case, verb: &str, target: Target) -> Judged<Verdict> {
    let gate = case.gate("end");
    let neighbour = case.submit(
        "neighbour",
        &Work {
            held: true,
            ..Work::new(Size::small(case.site), "true")
        },
    )?;
    let job = prepare(case, target, &gate)?;
    let (id, named) = match target {
        Target::Array(Some((first, last))) => (
            format!("{}_{first}-{last}", job.id),
            (first..=last).collect(),
        ),
        Target::Array(None) => (job.id.to_string(), (1..=5).collect()),
        _ => (job.id.to_string(), vec![0]),
    };
    let before = picture(case, &job)?;
    let outcomes = match case.ask(&format!("{verb} {id} --yes")) {
        Ok(outcomes) if outcomes.len() == 1 => outcomes,
        Ok(outcomes) => {
            return Ok(Verdict::False(format!(
                "one id has {} outcomes",
                outcomes.len()
            )));
        }
        Err(verdict) => return Ok(verdict),
    };
    let outcome = text(&outcomes[0], "outcome");
    let said = format!("{verb} is {outcome} ({})", text(&outcomes[0], "message"));
    if verb == "requeue" && outcome == "done" {
        // Grid Engine ends the old run only at the node's next report.
        let is_new = |task: &u32| {
            case.starts(&job, *task) > before.get(task).map_or(1, |(_, starts)| *starts)
        };
        let has_stopped = |rows: &[&Row]| {
            rows.iter()
                .filter(|row| named.contains(&row.task))
                .all(|row| !is_placed(row.state) || is_new(&row.task))
        };
        case.await_rows(&job, "is requeued", has_stopped).ok();
    }
    let after = picture(case, &job)?;

    let effects: Vec<Effect> = named
        .iter()
        .map(|task| effect(verb, before.get(task), after.get(task)))
        .collect();
    let holds = match outcome {
        "done" => effects.contains(&Effect::Done) && !effects.contains(&Effect::NotDone),
        "unchanged" => effects
            .iter()
            .all(|effect| matches!(effect, Effect::WasSo | Effect::DoesNotApply)),
        // The message of a refusal may name a part of an array that was done.
        "refused" => {
            !effects.contains(&Effect::Done) || effects.iter().any(|effect| *effect != Effect::Done)
        }
        "not_found" if case.site.forgets_ended_jobs => before.is_empty(),
        // A site may hide other users' jobs.
        "not_found" => target == Target::Foreign && before == after && is_hidden(case, &job),
        _ => return Ok(Verdict::Unknown(said)),
    };
    let mut parts = vec![Verdict::true_if(holds, || {
        format!("{said}; the effects on its tasks are {effects:?}")
    })];
    for (task, was) in before.iter().filter(|(task, _)| !named.contains(task)) {
        // A waiting task may take the place of one that was stopped.
        let is_spared = after
            .get(task)
            .is_some_and(|now| now == was || (was.0, now.0) == (State::Pending, State::Running));
        parts.push(Verdict::true_if(is_spared, || {
            format!("{said}; task {task} was not named, and has changed")
        }));
    }
    let is_spared = case
        .cluster
        .rows_of(neighbour.id)
        .iter()
        .any(|row| row.state == State::Held);
    parts.push(Verdict::true_if(is_spared, || {
        format!(
            "{said}; job {} was not named, and has changed",
            neighbour.id
        )
    }));
    if verb == "kill" && outcome == "done" {
        let ran: Vec<u32> = named
            .into_iter()
            .filter(|task| before.get(task).is_some_and(|was| is_placed(was.0)))
            .collect();
        for record in case.await_records(&job, &ran)? {
            let was_killed = matches!(record.end, End::Cancelled | End::Killed);
            parts.push(Verdict::true_if(was_killed, || {
                format!("{said}; accounting has {record:?}")
            }));
        }
    }
    Ok(Verdict::of_all(parts))
}

fn is_placed(state: State) -> bool {
    matches!(state, State::Running | State::Suspended)
}

fn is_hidden(case: &Case, job: &Job) -> bool {
    case.is_slurm()
        && case
            .run(&format!("squeue -h -j {}", job.id))
            .stdout
            .is_empty()
}

#[derive(Debug, PartialEq)]
enum Effect {
    Done,
    NotDone,
    WasSo,
    /// The action means nothing in this state, such as a hold on a running task.
    DoesNotApply,
}

/// What an action did to one task.
fn effect(verb: &str, before: Option<&(State, usize)>, after: Option<&(State, usize)>) -> Effect {
    use State::*;
    let has_run_again = before
        .zip(after)
        .is_some_and(|(before, after)| after.1 > before.1);
    let done_if = |holds: bool| if holds { Effect::Done } else { Effect::NotDone };
    let now = after.map(|(state, _)| *state);
    match (verb, before.map(|(state, _)| *state)) {
        ("kill", Some(_)) => done_if(now.is_none()),
        ("hold", Some(Pending)) => done_if(now == Some(Held)),
        ("release", Some(Held)) => done_if(matches!(now, Some(Pending | Running))),
        ("suspend", Some(Running)) => done_if(now == Some(Suspended)),
        ("resume", Some(Suspended)) => done_if(now == Some(Running)),
        ("requeue", Some(Running | Suspended)) => {
            done_if(matches!(now, Some(Pending | Held)) || has_run_again)
        }
        ("requeue", None) if now.is_some() => Effect::Done,
        ("kill", None)
        | ("hold", Some(Held))
        | ("suspend", Some(Suspended))
        | ("resume", Some(Running)) => Effect::WasSo,
        _ => Effect::DoesNotApply,
    }
}
