//! What Grid Engine would do with a submission, from `qsub -w`, which only tests it.
//!
//! Grid Engine gives no start time. It says whether the job fits now, and whether it would fit an
//! empty cluster.

use itertools::Itertools;

use super::{Sge, explain, policy, submit};
use crate::{
    backend::common::submit::unsatisfiable,
    error::Result,
    machine::process::Reply,
    model::{
        Submission,
        request::{Forecast, Obstacle},
    },
};

/// Each test costs the master a scheduling run, so only this many queues are tried.
const MAX_QUEUES: usize = 8;

pub fn forecast(sge: &Sge, submission: &Submission) -> Result<Forecast> {
    let test = |mode, submission: &Submission| {
        sge.run_unchecked(&submit::test_call(sge, submission, mode)?)
    };
    let now = test("p", submission)?;
    if now.succeeded() {
        let mut queues = submit::read_directives(sge, submission)?.queues;
        if queues.is_empty() {
            queues = sge.names("-sql").unwrap_or_default();
        }
        queues.truncate(MAX_QUEUES);
        if queues.len() > 1 {
            queues.retain(|queue| {
                let mut one = submission.clone();
                one.settings.queue = Some(queue.clone());
                test("p", &one).is_ok_and(|reply| reply.succeeded())
            });
        }
        let at = submission
            .settings
            .begin_at
            .unwrap_or_default()
            .max(sge.machine.now());
        return Ok(Forecast::Starts {
            at,
            queue: queues.join(" or "),
            nodes: String::new(),
        });
    }
    if !now.lines().any(|line| line.contains("no suitable queues")) {
        return Ok(Forecast::Refused(refusal(sge, submission, &now)));
    }
    let empty = test("v", submission)?;
    if empty.succeeded() {
        return Ok(Forecast::Waits);
    }
    let reasons = explain::trial_reasons(empty.lines());
    let why = if reasons.is_empty() {
        "no queue has enough slots for it".into()
    } else {
        format!("it fits no queue: {}", reasons.join("; "))
    };
    Ok(Forecast::Blocked(unsatisfiable(why)))
}

/// Grid Engine's refusals have their numbers already. One of a project lacks the choices.
fn refusal(sge: &Sge, submission: &Submission, reply: &Reply) -> Obstacle {
    let words = reply
        .lines()
        .filter(|line| *line != "Exiting." && !line.starts_with("verification:"))
        .join("; ")
        .replace("Unable to run job: ", "");
    if submission.options.project.is_none() || !words.contains("project") {
        return Obstacle::Native(words);
    }
    let usable = sge
        .machine
        .user()
        .and_then(|user| policy::projects(sge, user));
    let Ok(projects) = usable else {
        return Obstacle::Native(words);
    };
    let hint = if projects.is_empty() {
        "you have no project here, so leave out --project".into()
    } else {
        format!("choose from {} with --project", projects.join(", "))
    };
    Obstacle::Explained { why: words, hint }
}
