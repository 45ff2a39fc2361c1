//! Pending jobs that accept a shorter time limit (`--time-min`).

use std::collections::HashMap;

use crate::{
    backend::{
        common::sorted_unique,
        slurm::{Slurm, details::native, limits::value, show, values},
    },
    model::{
        Job, JobNumber, Reason,
        reason::{Measure, Setting},
        units::digits,
    },
};

/// Corrects the reason of jobs that seem to request too much time but have `--time-min`. The
/// backfill scheduler shortens such a job until it fits.
pub fn allow_for_shorter_runs(slurm: &Slurm, jobs: &mut [&mut Job]) {
    let depends_on_time = |job: &Job| match obstacle(job) {
        Reason::Limit(limit) if limit.never_clears() => {
            matches!(
                limit.measure,
                Measure::Time | Measure::Minutes(_) | Measure::RunningMinutes(_)
            )
        }
        Reason::Unsatisfiable(Setting::Queue, _) => job.queue.contains(','),
        _ => false,
    };
    let lines = show::each(
        slurm,
        "job",
        "JobId=",
        &sorted_unique(
            jobs.iter()
                .filter(|job| depends_on_time(job))
                .map(|job| job.handle),
        ),
    );
    let least = |line: &String| {
        Some((
            digits(value(line, "JobId")?)?,
            values::seconds(value(show::after_name(line), "TimeMin")?)?,
        ))
    };
    let least: HashMap<JobNumber, u64> = lines.iter().filter_map(least).collect();
    for job in jobs.iter_mut().filter(|job| depends_on_time(job)) {
        let Some(least) = least.get(&job.handle) else {
            continue;
        };
        job.reason = match obstacle(job) {
            Reason::Limit(limit)
                if limit.measure == Measure::Time
                    && limit.allowed.is_some_and(|most| *least > most) =>
            {
                continue;
            }
            Reason::Limit(limit) if limit.measure == Measure::Time && limit.allowed.is_some() => {
                Reason::Resources(Some(
                    "its turn, with a shorter time limit (--time-min)".into(),
                ))
            }
            reason => reason
                .clone()
                .unproven("it asks for too much time, but accepts less (--time-min)"),
        };
    }
}

/// The reason to check against `--time-min`. After each backfill cycle, Slurm stops naming the time
/// limit of such a job until the main scheduler runs again. The limit is then only a suspicion.
fn obstacle(job: &Job) -> &Reason {
    match &job.reason {
        Reason::Unproven(suspected, _)
            if !job.queue.contains(',')
                && matches!(
                    native(job, "Reason"),
                    "" | "None" | "Resources" | "Priority"
                ) =>
        {
            suspected
        }
        reason => reason,
    }
}
