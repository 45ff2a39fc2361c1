//! A kill that races the job's own end. Whichever wins, the outcome must agree with accounting.

use std::thread::{self, sleep};
use std::time::Duration;

use crate::case::{Case, Judged, text};
use crate::judge::End;
use crate::ledger::{Kind, Verdict};
use crate::work::{Size, Work, tasks_in};

const TASKS: u32 = 3;

pub fn play(case: &Case) {
    let delay = Duration::from_millis((10 * case.dice.number(0..=12)).into());
    let names_each_task = case.dice.chance(50);
    case.claim(
        Kind::Action,
        format!("race {delay:?} {names_each_task}"),
        judge(case, delay, names_each_task),
    );
}

fn judge(case: &Case, delay: Duration, names_each_task: bool) -> Judged<Verdict> {
    let gate = case.gate("end");
    let work = Work {
        tasks: TASKS,
        ..Work::new(
            Size::small(case.site),
            format!("{}; sleep 0.0$((TASK * 3 - 3))", gate.wait()),
        )
    };
    let job = case.submit("job", &work)?;
    case.await_running(&job, TASKS as usize)?;
    let each: Vec<String> = work
        .task_numbers()
        .iter()
        .map(|task| format!("{}_{task}", job.id))
        .collect();
    let ids = if names_each_task {
        each.join(" ")
    } else {
        job.id.to_string()
    };
    case.note(format!(
        "the gate opens {delay:?} after the next command starts"
    ));
    let outcomes = thread::scope(|scope| {
        scope.spawn(|| {
            sleep(delay);
            gate.open();
        });
        case.ask(&format!("kill {ids}"))
    });
    let outcomes = match outcomes {
        Ok(outcomes) => outcomes,
        Err(verdict) => return Ok(verdict),
    };
    let records = case.await_records(&job, &work.task_numbers())?;
    if let Some(record) = records
        .iter()
        .find(|record| !matches!(record.end, End::Exit(0) | End::Cancelled | End::Killed))
    {
        return Err(format!(
            "a task was neither killed nor completed: {record:?}"
        ));
    }
    Ok(Verdict::of_all(outcomes.iter().map(|outcome| {
        let tasks = tasks_in(text(outcome, "id")).unwrap_or(work.task_numbers());
        let killed = records
            .iter()
            .filter(|record| tasks.contains(&record.task) && record.end != End::Exit(0))
            .count();
        let message = text(outcome, "message");
        let said = format!(
            "kill {} is {} ({message})",
            text(outcome, "id"),
            text(outcome, "outcome")
        );
        let count = message
            .strip_prefix("cancelled ")
            .and_then(|rest| rest.split(' ').next()?.parse::<usize>().ok());
        let holds = match text(outcome, "outcome") {
            "done" => killed > 0 && count.is_none_or(|count| count == killed),
            "unknown" => return Verdict::Unknown(said),
            "unchanged" => killed == 0,
            "not_found" => killed == 0 && case.site.forgets_ended_jobs,
            _ => false,
        };
        Verdict::true_if(holds, || {
            format!(
                "{said}; accounting has {killed} of {} killed, and the rest completed",
                tasks.len()
            )
        })
    })))
}
