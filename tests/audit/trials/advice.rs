//! What `why` and `usage` tell the owner of a job that has ended, run as printed.

use std::collections::BTreeMap;

use super::fate::Fate;
use crate::case::{Case, Job, Judged, text};
use crate::judge::Given;
use crate::ledger::{Kind, Verdict};
use crate::work::tasks_in;

const RETRY: &str = "jobs retry ";

pub struct Ended {
    pub job: Job,
    pub given: Given,
    pub fates: BTreeMap<u32, Fate>,
}

/// The first lines of the script. They mark its log, and make a second run wait at a gate and then complete.
pub fn preamble(case: &Case) -> String {
    format!(
        "echo \"log of {0} task $TASK\"; [ -e {0}-again.gate ] && exec flock -s {0}-again.gate true",
        case.name
    )
}

pub fn try_out(case: &Case, ended: &Ended, input: &str) {
    let id = ended.job.id;
    let diagnoses = case.ask(&format!("why {id}")).unwrap_or_default();
    if let Some(diagnosis) = diagnoses
        .iter()
        .find(|diagnosis| text(diagnosis, "fix").starts_with("jobs logs "))
    {
        let tasks = tasks_in(text(diagnosis, "id"))
            .unwrap_or_else(|| ended.fates.keys().copied().collect());
        case.claim(
            Kind::Fix,
            format!("logs {input}"),
            Ok(read_log(case, text(diagnosis, "fix"), &tasks)),
        );
    }

    let quoted = |fix: &str| {
        if fix.starts_with(RETRY) {
            return Some(fix.to_owned());
        }
        Some(
            fix.split('\'')
                .nth(1)?
                .strip_prefix("jobs submit ")?
                .to_owned(),
        )
    };
    let flags = diagnoses
        .iter()
        .find_map(|diagnosis| quoted(text(diagnosis, "fix")))
        .or_else(|| {
            let usage = case.ask(&format!("usage {id}")).ok()?;
            Some(text(usage.first().filter(|_| ended.fates.len() == 1)?, "advice").to_owned())
                .filter(|flags| !flags.is_empty())
        });
    if let Some(flags) = flags {
        case.claim(
            Kind::Fix,
            format!("advice {input}"),
            submit_again(case, ended, &flags),
        );
    }
}

fn read_log(case: &Case, command: &str, tasks: &[u32]) -> Verdict {
    let log = case.run(command).stdout;
    let is_own = tasks
        .iter()
        .any(|task| log.contains(&format!("log of {} task {task}\n", case.name)));
    Verdict::true_if(is_own, || {
        format!("the fix '{command}' does not print the job's log, but {log:?}")
    })
}

/// `flags` are those of `submit`, or a whole command that starts with `RETRY`.
fn submit_again(case: &Case, ended: &Ended, flags: &str) -> Judged<Verdict> {
    let _gate = case.gate("again");
    let retried = flags
        .strip_prefix(RETRY)
        .and_then(|rest| rest.split(' ').next());
    let run = match retried {
        Some(_) => case.run(flags),
        None => case.run(&format!("jobs submit {flags} {}.sh", ended.job.name)),
    };
    let Some(job) = case.adopt(&ended.job.name, &run) else {
        return Ok(Verdict::False(format!(
            "the advice '{flags}' is refused: {}",
            run.stderr.trim()
        )));
    };
    let ids: Vec<u64> = run
        .stdout
        .trim()
        .split(',')
        .map(|id| id.parse().unwrap())
        .collect();
    let mut tasks: Vec<u32> = case
        .cluster
        .rows()
        .iter()
        .filter(|row| ids.contains(&row.job))
        .map(|row| row.task)
        .collect();
    tasks.sort();
    let Some(after) = case.await_given(&job)? else {
        return Ok(Verdict::False(format!(
            "with the advice '{flags}' the job does not start"
        )));
    };
    let mut parts = compare(ended, &after, flags);
    if flags.contains("--retry") || retried.is_some() {
        let named = retried.and_then(tasks_in);
        let due: Vec<u32> = ended
            .fates
            .iter()
            .filter(|(_, fate)| **fate != Fate::Completes)
            .map(|(task, _)| *task)
            .filter(|task| named.as_ref().is_none_or(|named| named.contains(task)))
            .collect();
        parts.push(Verdict::true_if(tasks == due, || {
            format!("'{flags}' runs the tasks {tasks:?}, not {due:?}")
        }));
    }
    Ok(Verdict::of_all(parts))
}

/// A figure that the advice names must go up if that limit was hit, and down if not. No other figure may go up.
fn compare(ended: &Ended, after: &Given, flags: &str) -> Vec<Verdict> {
    let hit = |cause: &str| ended.fates.values().any(|fate| fate.cause() == cause);
    let memory: fn(&Given) -> Option<f64> = if hit("out_of_memory") {
        |given| given.ceiling_megabytes
    } else {
        |given| given.megabytes
    };
    let before = &ended.given;
    let figures = [
        (
            "--cpus",
            false,
            Some(before.cpus.into()),
            Some(after.cpus.into()),
        ),
        (
            "--memory",
            hit("out_of_memory"),
            memory(before),
            memory(after),
        ),
        (
            "--time",
            hit("timeout"),
            before.seconds.map(f64::from),
            after.seconds.map(f64::from),
        ),
    ];
    let verdicts = figures.map(|(flag, was_hit, before, after)| {
        // No figure is no limit.
        let (before, after): (f64, f64) = (
            before.unwrap_or(f64::INFINITY),
            after.unwrap_or(f64::INFINITY),
        );
        let holds = match (flags.contains(flag), was_hit) {
            (true, true) => after > before,
            (true, false) => after < before,
            (false, _) => after <= before,
        };
        Verdict::true_if(holds, || {
            format!(
                "the advice '{flags}' takes the job's {} from {before} to {after}",
                &flag[2..]
            )
        })
    });
    let keeps_gpus = (after.gpus - before.gpus).abs() < 0.01;
    let gpus = Verdict::true_if(keeps_gpus, || {
        format!(
            "the advice '{flags}' takes the job's GPUs from {} to {}",
            before.gpus, after.gpus
        )
    });
    verdicts.into_iter().chain([gpus]).collect()
}
