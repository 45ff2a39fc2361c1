//! The short form of a reason, for the last column of a listing.

use itertools::Itertools;

use super::limit;
use crate::model::{
    Job, Reason, State, Viewer,
    reason::{Condition, Dependency, Holder, can_never_be_met},
    signal::Signal,
    units,
};

/// A few words on why it waits or how it ended; empty if there is nothing to explain.
pub fn brief(job: &Job, viewer: &Viewer) -> String {
    let words = words(job, viewer);
    match &job.reason {
        Reason::Mixed(_) => words,
        reason if reason.is_hopeless() && !job.ended => format!("will never start: {words}"),
        Reason::Inferred(_) => format!("{words} (inferred)"),
        Reason::Unproven(..) => format!("{words}; see '{} why'", crate::program::name()),
        _ => words,
    }
}

/// `3 tasks: ran out of time; 1 task: exit code 1`.
fn by_cause(job: &Job, shares: &[(Reason, u64)], viewer: &Viewer) -> String {
    const MAX_NAMED: usize = 5;
    let mut counts: Vec<(String, u64)> = Vec::new();
    for (reason, count) in shares.iter().filter(|(reason, _)| *reason != Reason::None) {
        let words = brief(
            &Job {
                reason: reason.clone(),
                details: None,
                ..job.clone()
            },
            viewer,
        );
        match counts.iter_mut().find(|(known, _)| *known == words) {
            Some((_, total)) => *total += count,
            None => counts.push((words, *count)),
        }
    }
    let others: u64 = counts.iter().skip(MAX_NAMED).map(|(_, count)| count).sum();
    counts.truncate(MAX_NAMED);
    if others > 0 {
        counts.push(("other causes".into(), others));
    }
    counts
        .iter()
        .map(|(words, count)| format!("{}: {words}", units::count(*count, "task")))
        .join("; ")
}

pub(super) fn words(job: &Job, viewer: &Viewer) -> String {
    let with_path = |what: &str, path: &Option<String>| match path {
        Some(path) => format!("{what} {path}"),
        None => what.to_string(),
    };
    match job.reason.without_inference() {
        Reason::None if job.hold.is_some() && !job.ended => {
            "has a hold, which stops nothing while it runs".into()
        }
        Reason::None | Reason::Inferred(_) => String::new(),
        Reason::NotLookedUp if job.state == State::Error => {
            format!("could not start; see '{} why'", crate::program::name())
        }
        Reason::NotLookedUp => format!("waiting; see '{} why'", crate::program::name()),
        Reason::Unknown(words) | Reason::Unsatisfiable(_, words) | Reason::LaunchFailed(words) => {
            words.clone()
        }
        Reason::Unproven(_, doubt) => doubt.clone(),
        Reason::Mixed(shares) => by_cause(job, shares, viewer),
        Reason::Elsewhere(_) => "taken by another cluster of the federation".into(),
        Reason::Rejected => "rejected at submission".into(),
        Reason::AboutToStart(words) => (*words).into(),
        Reason::Priority => "behind jobs of higher priority".into(),
        Reason::Resources(None) => "waiting for free resources".into(),
        Reason::Resources(Some(what)) => format!("waiting for {what}"),
        Reason::Dependency(on) => dependencies(on),
        Reason::Held(Holder::Owner) if viewer.owns(job) => "held by you".into(),
        Reason::Held(Holder::Owner) => "held by its owner".into(),
        Reason::Held(Holder::Admin) => "held by an admin".into(),
        Reason::Held(Holder::Someone) => "on hold".into(),
        Reason::BeginTime(Some(time)) => format!("not before {}", viewer.clock.show(*time)),
        Reason::BeginTime(None) => "waiting for its begin time".into(),
        Reason::Throttle(Some(most)) => {
            format!("at most {} at a time", units::count((*most).into(), "task"))
        }
        Reason::Throttle(None) => "its array limits how many tasks run at a time".into(),
        Reason::Limit(limit) => limit::brief(limit),
        Reason::OwnReservation => "waiting because of a reservation".into(),
        Reason::Reserved { maintenance: true } => "would run into maintenance".into(),
        Reason::Reserved { maintenance: false } => "would run into a reservation".into(),
        Reason::NodesUnavailable(nodes) if nodes.is_empty() => {
            "its nodes are out of service".into()
        }
        Reason::NodesUnavailable(nodes) => format!("out of service: {nodes}"),
        Reason::QueueClosed => "its queue is closed".into(),
        Reason::BadWorkDir(path) => with_path("cannot enter its directory", path),
        Reason::BadOutputPath(path) => with_path("cannot write its output", path),
        Reason::OutputNotDelivered => "its output was not delivered".into(),
        Reason::PrologFailed(_) => "the site's start-up script failed".into(),
        Reason::UnknownLimit => "killed for a limit, and the record does not say which".into(),
        Reason::UnknownUser => "its node does not know its owner".into(),
        Reason::ExitCode(code) => match Signal::from_exit_code(*code) {
            Some(signal) => format!("exit code {code} ({signal})"),
            None => format!("exit code {code}"),
        },
        Reason::CommandNotFound => "command not found".into(),
        Reason::Signal(signal) => format!("killed by {signal}"),
        Reason::OutOfMemory => "ran out of memory".into(),
        Reason::GpuOutOfMemory => "ran out of GPU memory".into(),
        Reason::NoDiskSpace { is_quota: true } => "exceeded a disk quota".into(),
        Reason::NoDiskSpace { is_quota: false } => "found a disk full".into(),
        Reason::Timeout => "ran out of time".into(),
        Reason::Cancelled(Some(by)) if by == viewer.name_for(job) => "cancelled by you".into(),
        Reason::Cancelled(Some(by)) => format!("cancelled by {by}"),
        Reason::Cancelled(None) => "cancelled".into(),
        Reason::NodeFailure => "its node failed".into(),
        Reason::Preempted => "preempted by another job".into(),
        Reason::AwaitingRecord => "ended; its outcome is not recorded yet".into(),
        Reason::NoRecord => "ended with no record".into(),
        Reason::StepFailed => "a step failed".into(),
    }
}

fn dependencies(on: &[Dependency]) -> String {
    const MAX_NAMED: usize = 3;
    if let Some(dead) = on
        .iter()
        .find(|dependency| dependency.hopeless)
        .filter(|_| can_never_be_met(on))
    {
        return match (&dead.id, dead.condition) {
            (None, _) => "a job that it depends on failed".into(),
            (Some(id), Condition::Fail) => format!("job {id} did not fail"),
            (Some(id), _) => format!("job {id} did not succeed"),
        };
    }
    let ids: Vec<String> = on
        .iter()
        .filter_map(|dependency| Some(dependency.id.as_ref()?.to_string()))
        .collect();
    match &ids[..] {
        [] if on.is_empty() => "waiting for another job".into(),
        [] => "waiting for a job of the same name".into(),
        [id] => format!("waiting for job {id}"),
        ids if ids.len() <= MAX_NAMED && on[0].alternative => {
            format!("waiting for job {}", ids.join(" or "))
        }
        ids if ids.len() <= MAX_NAMED => format!("waiting for jobs {}", ids.join(", ")),
        ids => format!("waiting for {} jobs", ids.len()),
    }
}
