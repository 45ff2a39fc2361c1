//! One list from the controller and from accounting, which lags behind it.

use std::collections::HashMap;

use super::{Slurm, call::MUNGE, sacct, squeue, steps};
use crate::{
    error::{Error, Kind, Result},
    model::{Finding, Job, State, Step, hosts, job::fill_in, signal::Signal},
    parallel::both,
    scheduler::{Partial, Purpose, Query, site::joined},
};

pub fn list(slurm: &Slurm, query: &Query) -> Result<Partial<Job>> {
    // The host remembers the answer for `measure`, which then need not wait for the database a second time.
    let ask_ahead =
        || drop(steps::recorded(slurm, query.numbers.iter().copied().filter(|_| query.purpose == Purpose::Usage)));
    let all = both(ask_ahead, || from_both(slurm, query)).1?;
    if all.failures.is_empty() && may_lack_others_jobs(slurm, query, &all.items) && hides_jobs(slurm) {
        slurm.host.warn("this site hides other users' jobs (PrivateData)");
    }
    Ok(all)
}

/// Whether other users' jobs were asked for and none came.
fn may_lack_others_jobs(slurm: &Slurm, query: &Query, jobs: &[Job]) -> bool {
    if !query.numbers.is_empty() {
        return query.history.is_some() && jobs.is_empty();
    }
    slurm.host.user().is_ok_and(|user| query.users != [user] && jobs.iter().all(|job| job.user == user))
}

/// Slurm leaves hidden jobs out without a word, so only its settings tell.
fn hides_jobs(slurm: &Slurm) -> bool {
    let ask = || slurm.reach(&slurm.call("scontrol")?.topic("config").args(["show", "config"]));
    let hides = |line: &str| line.starts_with("PrivateData") && line.contains("jobs");
    slurm.host.user() != Ok("root") && ask().is_ok_and(|reply| reply.stdout.lines().any(hides))
}

fn from_both(slurm: &Slurm, query: &Query) -> Result<Partial<Job>> {
    let Some(window) = query.history else { return squeue::jobs(slurm, query, false) };
    let (live, past) = if query.numbers.is_empty() {
        both(|| in_any_state(slurm, query), || sacct::jobs(slurm, query, &[], window))
    } else {
        let live = squeue::jobs(slurm, query, true);
        let numbers = live.as_ref().map_or_else(|_| query.numbers.clone(), |live| query.unsettled_by(&live.items));
        // Without munged, accounting would only take another time-out to fail too.
        let is_final = |error: &Error| error.kind != Kind::Unavailable || error.message.starts_with(MUNGE);
        if numbers.is_empty() || live.as_ref().is_err_and(is_final) {
            return live;
        }
        (live, sacct::jobs(slurm, query, &numbers, window))
    };
    let mut all = match (live, past) {
        (Err(error), _) | (_, Err(error)) if error.kind != Kind::Unavailable => return Err(error),
        (Err(controller), Err(database)) => return Err(joined(vec![controller, database])),
        (Ok(mut live), Err(database)) => {
            live.failures.push(database);
            return Ok(live);
        }
        (Err(controller), Ok(mut past)) => {
            past.items.retain(|job| job.ended);
            past.failures.push(controller);
            past
        }
        (Ok(mut live), Ok(mut past)) => {
            // A job that is missing from half a listing may well be active.
            past.items.retain(|job| job.ended || live.failures.is_empty());
            live.failures.append(&mut past.failures);
            merge(slurm, query, &mut live.items, past.items)?;
            live
        }
    };
    all.failures.extend(find_memory_kills(slurm, &mut all.items).err());
    Ok(all)
}

fn in_any_state(slurm: &Slurm, query: &Query) -> Result<Partial<Job>> {
    let mut all = squeue::jobs(slurm, query, true)?;
    if squeue::all_states_miss_some(slurm) {
        let mut active = squeue::jobs(slurm, query, false)?;
        fill_in(&mut all.items, active.items);
        all.failures.append(&mut active.failures);
    }
    Ok(all)
}

/// The controller's record wins, since it is newer and its exit code is whole.
fn merge(slurm: &Slurm, query: &Query, live: &mut Vec<Job>, past: Vec<Job>) -> Result<()> {
    let only_in_accounts = |job: &&Job| matches!(job.finding, Finding::Cancelled(Some(_)) | Finding::StepFailed);
    let findings: HashMap<_, _> = past.iter().filter(only_in_accounts).map(|job| (&job.id, job)).collect();
    for job in live.iter_mut().filter(|job| job.ended) {
        if let Some(recorded) = findings.get(&job.id).filter(|recorded| recorded.state == job.state) {
            job.finding = recorded.finding.clone();
        }
    }
    let (ended, unended): (Vec<Job>, Vec<Job>) = past.into_iter().partition(|job| job.ended);
    fill_in(live, ended);
    let known = live.len();
    fill_in(live, unended.into_iter().filter(|job| query.wants_number(job.id.number) && job.count() == 1).collect());
    if live.len() > known {
        // Accounting has it as active and the controller did not list it. Before 22.05 "all states" missed some.
        let mut lost = live.split_off(known);
        fill_in(live, squeue::jobs(slurm, query, false)?.items);
        let is_hidden = |job: &Job| slurm.host.user() != Ok(&job.user) && hides_jobs(slurm);
        for job in lost.iter_mut().filter(|job| !is_hidden(job)) {
            job.end(State::Unknown, Finding::NoRecord);
            job.elapsed_seconds = None;
        }
        fill_in(live, lost);
    }
    Ok(())
}

/// Without cgroups, a job that passes its memory is only "failed, signal 9". Its steps tell the rest.
fn find_memory_kills(slurm: &Slurm, jobs: &mut [Job]) -> Result<()> {
    const MOST_CHECKED: usize = 2_000;
    // A script whose step was killed exits with 137, which accounting may keep as 9.
    let killed = |job: &&mut Job| {
        job.state == State::Failed && (job.signal == Some(Signal::KILL) || matches!(job.exit_code, Some(9 | 137)))
    };
    let mut suspects: Vec<&mut Job> = jobs.iter_mut().rev().filter(killed).take(MOST_CHECKED).collect();
    let recorded = steps::recorded(slurm, suspects.iter().map(|job| job.id.number))?;
    for job in &mut suspects {
        let on_one_node = job.memory_bytes.map(|bytes| bytes / u64::from(job.node_count.unwrap_or(1).max(1)));
        // A step's peak is the sum over all of its nodes.
        let filled_its_nodes = |step: &Step| {
            let nodes = hosts::expand(&step.nodes).map_or(1, |names| names.len().max(1)) as u64;
            step.usage.peak_memory_bytes.zip(on_one_node).is_some_and(|(peak, limit)| peak / nodes >= limit)
        };
        if recorded.get(&job.handle).is_some_and(|steps| steps.iter().any(filled_its_nodes)) {
            job.end(State::OutOfMemory, Finding::OutOfMemory.inferred());
        }
    }
    Ok(())
}
