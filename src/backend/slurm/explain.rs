//! Loads why jobs are pending: checks Slurm's reasons, and adds the priority factors from sprio.

use std::collections::HashMap;

use itertools::Itertools;

use super::{Slurm, config, pending};
use crate::{
    error::Result,
    model::{Job, JobNumber, Reason, reason::Holder, units::digits},
    parallel::both,
};

/// The weighted parts of a priority, and their letters in sprio's format.
const FACTORS: [(&str, char); 8] = [
    ("age", 'A'),
    ("fair share", 'F'),
    ("size", 'J'),
    ("queue", 'P'),
    ("QOS", 'Q'),
    ("account", 'B'),
    ("site", 'S'),
    ("nice", 'N'),
];

pub fn load_reasons(slurm: &Slurm, jobs: &mut [Job]) -> Result<()> {
    let users = owners(
        jobs.iter()
            .filter(|job| matches!(job.reason, Reason::Priority | Reason::Resources(_))),
    );
    let format: String = FACTORS
        .iter()
        .map(|(_, letter)| format!("|%{letter}"))
        .collect();
    let arguments = [
        "--noheader".into(),
        format!("--format=%i{format}"),
        format!("--user={users}"),
    ];
    // A site may lack the priority plugin. The reason is then shown without the factors.
    let is_wanted = !users.is_empty() && slurm.machine.find("sprio").is_some();
    let run = || slurm.run(&slurm.call("sprio")?.topic("factors").args(&arguments));
    let (priorities, refined) = both(
        || is_wanted.then(run).transpose(),
        || pending::refine_reasons(slurm, jobs),
    );
    refined?;
    let factors: HashMap<JobNumber, _> = priorities?
        .iter()
        .flat_map(|reply| reply.stdout.lines())
        .filter_map(factors)
        .collect();
    for job in jobs.iter_mut() {
        // From 26.05 on, an owner may suspend and resume a job.
        if job.native_state == "S"
            && slurm.machine.user() != Ok("root")
            && !config::is_at_least(slurm, (26, 5))
        {
            job.details_mut().suspended_by = Some(Holder::Admin);
        }
        if let Some(factors) = factors.get(&job.handle).filter(|_| !job.ended) {
            job.details_mut().priority_factors.clone_from(factors);
        }
    }
    Ok(())
}

/// The jobs' owners as a comma list.
pub fn owners<'a>(jobs: impl Iterator<Item = &'a Job>) -> String {
    jobs.map(|job| job.user.as_str()).sorted().dedup().join(",")
}

fn factors(line: &str) -> Option<(JobNumber, Vec<(&'static str, i64)>)> {
    let mut fields = line.split('|').map(str::trim);
    let handle = digits(fields.next()?)?;
    let points = FACTORS
        .iter()
        .zip(fields)
        .filter_map(|((name, _), points)| Some((*name, points.parse::<i64>().ok()?)));
    let mut factors = Vec::new();
    for (name, points) in points.filter(|(_, points)| *points != 0) {
        // A positive nice value lowers the priority.
        let points = if name == "nice" {
            points.saturating_neg()
        } else {
            points
        };
        factors.push((name, points));
    }
    Some((handle, factors))
}
