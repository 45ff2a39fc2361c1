//! Merges the jobs of the controller with those of accounting, which lags behind it.

use std::collections::{HashMap, HashSet};

use super::{
    Slurm, access, call::is_about_authentication, changed_tasks, config, memory_kill, pending,
    reuse, sacct, squeue, steps,
};
use crate::{
    backend::{
        Partial, Query,
        common::history::{self, Sources},
    },
    error::{Error, ErrorKind, Result},
    model::{Fields, Job, JobNumber, Reason, State, Step, job::fill_in},
    parallel::both,
};

pub fn list(slurm: &Slurm, query: &Query) -> Result<Partial<Job>> {
    let mut all = if query.fields.contains(Fields::USAGE) {
        // Query the steps in parallel. The runner caches the output, so `load_usage` does not wait
        // for the database again.
        let prefetch_steps = || steps::recorded(slurm, query.numbers.iter().copied());
        let (_, all) = both(prefetch_steps, || from_both(slurm, query));
        all?
    } else {
        from_both(slurm, query)?
    };
    if query.fields.contains(Fields::CHANGED_TASKS) {
        all.failures
            .extend(changed_tasks::separate(slurm, &mut all.items).err());
    }
    if query.fields.contains(Fields::MINIMUM_TIME) {
        let hopeless = all
            .items
            .iter_mut()
            .filter(|job| job.state == State::Pending && job.is_hopeless());
        pending::allow_for_shorter_runs(slurm, &mut hopeless.collect::<Vec<_>>());
    }
    if all.failures.is_empty()
        && may_lack_others_jobs(slurm, query, &all.items)
        && hides_jobs(slurm)
    {
        slurm
            .runner
            .ui
            .warn_later("this site hides other users' jobs (PrivateData)");
    }
    Ok(all)
}

/// Whether the query could match other users' jobs, and returned none of them.
fn may_lack_others_jobs(slurm: &Slurm, query: &Query, jobs: &[Job]) -> bool {
    if !query.numbers.is_empty() {
        return query.history.is_some() && jobs.is_empty();
    }
    !query.is_background
        && !query.is_own
        && slurm
            .machine
            .user()
            .is_ok_and(|user| query.users != [user] && jobs.iter().all(|job| job.user == user))
}

/// Slurm omits hidden jobs silently, so we must check its configuration.
fn hides_jobs(slurm: &Slurm) -> bool {
    slurm.machine.user() != Ok("root") && config::has(slurm, "PrivateData", "jobs") == Some(true)
}

fn from_both(slurm: &Slurm, query: &Query) -> Result<Partial<Job>> {
    let Some(window) = query.history else {
        return squeue::jobs(slurm, query, false);
    };
    let (live, past) = if query.numbers.is_empty() {
        both(
            || in_any_state(slurm, query),
            || sacct::jobs(slurm, query, &[], window),
        )
    } else {
        let live = squeue::jobs(slurm, query, true);
        let numbers = live.as_ref().map_or_else(
            |_| query.numbers.clone(),
            |live| query.unsettled_by(&live.items),
        );
        // Without munged, accounting would only take another time-out to fail too.
        let is_final =
            |error: &Error| error.kind != ErrorKind::Unavailable || is_about_authentication(error);
        if numbers.is_empty() || live.as_ref().is_err_and(is_final) {
            return live;
        }
        (live, sacct::jobs(slurm, query, &numbers, window))
    };
    let Sources {
        mut live,
        past,
        mut failures,
        has_live,
        has_past,
        ..
    } = history::combine(live, past, |job| job.ended)?;
    if has_live {
        merge(slurm, query, &mut live, past)?;
    } else {
        live = past;
    }
    if has_past {
        failures.extend(correct_from_steps(slurm, &mut live).err());
    }
    Ok(Partial {
        items: live,
        failures,
    })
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

/// Adds the jobs from accounting to `live`. For a job in both, the controller's record is used,
/// because it is newer and has the full exit code.
fn merge(slurm: &Slurm, query: &Query, live: &mut Vec<Job>, mut past: Vec<Job>) -> Result<()> {
    reuse::drop_older_submissions(slurm, live, &mut past);
    let remembered: HashSet<JobNumber> = live
        .iter()
        .filter(|job| job.ended)
        .map(|job| job.id.number)
        .collect();
    let recorded: HashMap<_, _> = past
        .iter()
        .filter(|job| remembered.contains(&job.id.number))
        .map(|job| (&job.id, job))
        .collect();
    for job in live.iter_mut().filter(|job| job.ended) {
        if let Some(row) = recorded
            .get(&job.id)
            .filter(|row| job.overlaps(row.submitted_at, row.ended_at))
        {
            add_from_accounting(job, row);
        }
    }
    let (ended, unended): (Vec<Job>, Vec<Job>) = past.into_iter().partition(|job| job.ended);
    fill_in(live, ended);
    let known = live.len();
    fill_in(
        live,
        unended
            .into_iter()
            .filter(|job| query.wants_number(job.id.number) && job.count() == 1)
            .collect(),
    );
    if live.len() > known {
        // Accounting has it as active and the controller did not list it. Before 22.05 "all states"
        // missed some.
        let mut lost = live.split_off(known);
        fill_in(live, squeue::jobs(slurm, query, false)?.items);
        let is_hidden = |job: &Job| slurm.machine.user() != Ok(&job.user) && hides_jobs(slurm);
        for job in lost.iter_mut().filter(|job| !is_hidden(job)) {
            job.end(State::Unknown, Reason::NoRecord);
            job.elapsed_seconds = None;
        }
        fill_in(live, lost);
    }
    Ok(())
}

/// Only accounting knows who cancelled a job, how its steps ended and whether it was resized.
fn add_from_accounting(job: &mut Job, row: &Job) {
    if row.native_state != job.native_state {
        return;
    }
    if matches!(
        row.reason.without_inference(),
        Reason::Cancelled(Some(_)) | Reason::StepFailed | Reason::OutOfMemory
    ) {
        job.end(row.state, row.reason.clone());
    }
    if row.details().has_failed_step || row.details().was_resized {
        let details = job.details_mut();
        details.has_failed_step = row.details().has_failed_step;
        details.was_resized = row.details().was_resized;
    }
}

/// Corrects how jobs ended from their steps. Mainly, this finds out-of-memory kills.
fn correct_from_steps(slurm: &Slurm, jobs: &mut [Job]) -> Result<()> {
    const MAX_CHECKED: usize = 2_000;
    let is_suspect =
        |job: &&mut Job| job.reason == Reason::StepFailed || memory_kill::is_possible(job);
    let mut suspects: Vec<&mut Job> = jobs
        .iter_mut()
        .rev()
        .filter(is_suspect)
        .take(MAX_CHECKED)
        .collect();
    let recorded = steps::recorded(slurm, suspects.iter().map(|job| job.id.number))?;
    for job in &mut suspects {
        if job.reason == Reason::StepFailed {
            // A command that the user ran with `exec` is no part of the job's own work.
            let failed: Vec<&Step> = steps::of_run(job, &recorded)
                .filter(|step| step.state != State::Completed)
                .collect();
            if !failed.is_empty() && failed.iter().all(|step| step.name == access::STEP_NAME) {
                job.reason = Reason::None;
            }
            continue;
        }
        if steps::of_run(job, &recorded).any(|step| memory_kill::is_shown_by(job, step)) {
            job.end(State::OutOfMemory, Reason::OutOfMemory.inferred());
        }
    }
    Ok(())
}
