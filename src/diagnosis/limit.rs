//! Limits in words.

use crate::model::{
    finding::{Limit, Measure, Reach},
    units,
};

fn noun(measure: &Measure) -> &str {
    match measure {
        Measure::Jobs => "running jobs",
        Measure::SubmittedJobs => "submitted jobs",
        Measure::Cpus => "CPUs",
        Measure::Memory => "memory",
        Measure::Nodes => "nodes",
        Measure::Gpus => "GPUs",
        Measure::Time => "time",
        Measure::Other(words) => words,
    }
}

/// `30m`, `4G of memory`, `1 CPU`.
pub fn amount(measure: &Measure, amount: u64) -> String {
    match measure {
        Measure::Time => units::exact_duration(amount),
        Measure::Memory => format!("{} of memory", units::size(amount)),
        Measure::Other(words) => format!("{amount} {words}"),
        _ => units::count(amount, noun(measure).trim_end_matches('s')),
    }
}

pub fn brief(limit: &Limit) -> String {
    let Limit { owner, measure, .. } = limit;
    let what = noun(measure);
    match (limit.reach, limit.allowed) {
        (Reach::Minimum, _) => format!("under the least {what} for {owner}"),
        (Reach::Budget, _) => format!("{owner} has used up its {what}"),
        _ if limit.clears() => format!("at the limit of {owner} on {what}"),
        (_, Some(allowed)) => format!("{owner} allows {}", amount(measure, allowed)),
        (_, None) => format!("over the limit of {owner} on {what}"),
    }
}
