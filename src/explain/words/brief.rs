//! The short form of a finding, for the last column of a listing.

use super::limit;
use crate::model::{
    Finding, Job, State, Viewer,
    finding::{Condition, Dependency, Holder, can_never_be_met},
    signal::Signal,
    units,
};

/// A few words on why it waits or how it ended; empty if there is nothing to explain.
pub fn brief(job: &Job, viewer: &Viewer) -> String {
    let words = words(job, viewer);
    match &job.finding {
        Finding::Mixed(_) => words,
        finding if finding.is_hopeless() && !job.ended => format!("will never start: {words}"),
        Finding::Inferred(_) => format!("{words} (inferred)"),
        Finding::Unproven(..) => format!("{words}; see '{} why'", crate::program::name()),
        _ => words,
    }
}

/// `3 tasks: ran out of time; 1 task: exit code 1`.
fn by_cause(job: &Job, shares: &[(Finding, u64)], viewer: &Viewer) -> String {
    const MOST_NAMED: usize = 5;
    let mut counts: Vec<(String, u64)> = Vec::new();
    for (finding, count) in shares.iter().filter(|(finding, _)| *finding != Finding::None) {
        let words = brief(&Job { finding: finding.clone(), details: None, ..job.clone() }, viewer);
        match counts.iter_mut().find(|(known, _)| *known == words) {
            Some((_, total)) => *total += count,
            None => counts.push((words, *count)),
        }
    }
    let others: u64 = counts.iter().skip(MOST_NAMED).map(|(_, count)| count).sum();
    counts.truncate(MOST_NAMED);
    counts.extend((others > 0).then(|| ("other causes".into(), others)));
    let named = |(words, count): &(String, u64)| format!("{}: {words}", units::count(*count, "task"));
    counts.iter().map(named).collect::<Vec<_>>().join("; ")
}

pub(super) fn words(job: &Job, viewer: &Viewer) -> String {
    let with_path =
        |what: &str, path: &Option<String>| path.iter().fold(what.to_string(), |what, path| what + " " + path);
    match job.finding.plain() {
        Finding::None if job.hold.is_some() && !job.ended => "has a hold, which stops nothing while it runs".into(),
        Finding::None | Finding::Inferred(_) => String::new(),
        Finding::NotLookedUp if job.state == State::Error => {
            format!("could not start; see '{} why'", crate::program::name())
        }
        Finding::NotLookedUp => format!("waiting; see '{} why'", crate::program::name()),
        Finding::Unknown(words) | Finding::Misfit(_, words) | Finding::LaunchFailed(words) => words.clone(),
        Finding::Unproven(_, doubt) => doubt.clone(),
        Finding::Mixed(shares) => by_cause(job, shares, viewer),
        Finding::Elsewhere => "taken by another cluster of the federation".into(),
        Finding::Rejected => "rejected at submission".into(),
        Finding::Passing(words) => (*words).into(),
        Finding::Priority => "behind jobs of higher priority".into(),
        Finding::Resources(None) => "waiting for free resources".into(),
        Finding::Resources(Some(what)) => format!("waiting for {what}"),
        Finding::Dependency(on) => dependencies(on),
        Finding::Held(Holder::Owner) if job.user == viewer.user => "held by you".into(),
        Finding::Held(Holder::Owner) => "held by its owner".into(),
        Finding::Held(Holder::Admin) => "held by an admin".into(),
        Finding::Held(Holder::Someone) => "on hold".into(),
        Finding::BeginTime(Some(time)) => format!("not before {}", viewer.clock.show(*time)),
        Finding::BeginTime(None) => "waiting for its begin time".into(),
        Finding::Throttle(Some(most)) => format!("at most {} at a time", units::count((*most).into(), "task")),
        Finding::Throttle(None) => "only so many tasks run at a time".into(),
        Finding::Limit(limit) => limit::brief(limit),
        Finding::OwnReservation => "waiting because of a reservation".into(),
        Finding::Reserved { maintenance: true } => "would run into maintenance".into(),
        Finding::Reserved { maintenance: false } => "would run into a reservation".into(),
        Finding::NodesUnavailable(nodes) if nodes.is_empty() => "its nodes are out of service".into(),
        Finding::NodesUnavailable(nodes) => format!("out of service: {nodes}"),
        Finding::QueueClosed => "its queue is closed".into(),
        Finding::BadWorkDir(path) => with_path("cannot enter its directory", path),
        Finding::BadOutputPath(path) => with_path("cannot write its output", path),
        Finding::PrologFailed(_) => "the site's start-up script failed".into(),
        Finding::UnknownUser => "its node does not know its owner".into(),
        Finding::ExitCode(code) => match Signal::from_exit_code(*code) {
            Some(signal) => format!("exit code {code} ({signal})"),
            None => format!("exit code {code}"),
        },
        Finding::CommandNotFound => "command not found".into(),
        Finding::Signal(signal) => format!("killed by {signal}"),
        Finding::OutOfMemory => "ran out of memory".into(),
        Finding::Timeout => "ran out of time".into(),
        Finding::Cancelled(Some(by)) if *by == viewer.user => "cancelled by you".into(),
        Finding::Cancelled(Some(by)) => format!("cancelled by {by}"),
        Finding::Cancelled(None) => "cancelled".into(),
        Finding::NodeFailure => "its node failed".into(),
        Finding::Preempted => "made way for another job".into(),
        Finding::NoRecord => "ended with no record".into(),
        Finding::StepFailed => "a step failed".into(),
    }
}

fn dependencies(on: &[Dependency]) -> String {
    const MOST_NAMED: usize = 3;
    if let Some(dead) = on.iter().find(|dependency| dependency.hopeless).filter(|_| can_never_be_met(on)) {
        return match (&dead.id, dead.condition) {
            (None, _) => "a job that it depends on failed".into(),
            (Some(id), Condition::Fail) => format!("job {id} did not fail"),
            (Some(id), _) => format!("job {id} did not succeed"),
        };
    }
    let ids: Vec<String> = on.iter().filter_map(|dependency| Some(dependency.id.as_ref()?.to_string())).collect();
    match &ids[..] {
        [] if on.is_empty() => "waiting for another job".into(),
        [] => "waiting for a job of the same name".into(),
        [id] => format!("waiting for job {id}"),
        ids if ids.len() <= MOST_NAMED && on[0].alternative => format!("waiting for job {}", ids.join(" or ")),
        ids if ids.len() <= MOST_NAMED => format!("waiting for jobs {}", ids.join(", ")),
        ids => format!("waiting for {} jobs", ids.len()),
    }
}
