//! Sentences about the limits of queues, QOSs and accounts.

use crate::model::{
    reason::{Limit, LimitScope, Measure, Resource},
    units,
};

fn noun(measure: &Measure) -> String {
    match *measure {
        Measure::Jobs => "running jobs".into(),
        Measure::SubmittedJobs => "submitted jobs".into(),
        Measure::Cpus => "CPUs".into(),
        Measure::Memory => "memory".into(),
        Measure::Nodes => "nodes".into(),
        Measure::Gpus => "GPUs".into(),
        Measure::Time => "time".into(),
        Measure::Other(Resource::Billing) => "billing units".into(),
        Measure::Other(Resource::Energy) => "energy".into(),
        Measure::Other(Resource::BurstBuffer) => "burst buffer space".into(),
        Measure::Other(resource) => format!("{}s", name(resource)),
        Measure::Minutes(resource) => format!("{} minutes", name(resource)),
        Measure::RunningMinutes(resource) => format!("running {} minutes", name(resource)),
    }
}

fn name(resource: Resource) -> &'static str {
    match resource {
        Resource::Cpu => "CPU",
        Resource::Memory => "memory",
        Resource::Node => "node",
        Resource::Gpu => "GPU",
        Resource::Generic => "generic resource",
        Resource::Billing => "billing",
        Resource::Licence => "licence",
        Resource::Energy => "energy",
        Resource::BurstBuffer => "burst buffer",
        Resource::Unnamed => "resource",
    }
}

/// `30m`, `4G of memory`, `1 CPU`.
pub fn amount(measure: &Measure, amount: u64) -> String {
    match measure {
        Measure::Time => units::exact_duration(amount),
        Measure::Memory => format!("{} of memory", units::size(amount)),
        Measure::Other(_) | Measure::Minutes(_) | Measure::RunningMinutes(_) => {
            format!("{amount} {}", noun(measure))
        }
        _ => units::count(amount, noun(measure).trim_end_matches('s')),
    }
}

pub fn brief(limit: &Limit) -> String {
    let Limit { owner, measure, .. } = limit;
    let what = noun(measure);
    match (limit.scope, limit.allowed) {
        (LimitScope::Minimum, _) => format!("too little for {owner} ({what})"),
        (LimitScope::Budget, _) => format!("{owner} has not enough {what} left"),
        _ if limit.clears() => format!("{owner} allows no more {what} for now"),
        (_, Some(allowed)) => format!("{owner} allows {}", amount(measure, allowed)),
        (_, None) => format!("more {what} than {owner} allows"),
    }
}

/// The same as `sentence`, for the user who submits the job: "QOS short allows 4h; you asked for 6h".
pub fn limit_to_user(limit: &Limit) -> String {
    let rule = sentence(&Limit {
        asked: None,
        ..limit.clone()
    });
    match limit.asked {
        Some(asked) => format!("{rule}; you asked for {}", amount(&limit.measure, asked)),
        None => rule,
    }
}

/// The flag that asks for as much as the limit allows.
pub fn flag_within(limit: &Limit) -> Option<String> {
    let allowed = limit
        .allowed
        .filter(|allowed| *allowed > 0 && limit.is_below_request())?;
    (limit.measure == Measure::Time).then(|| format!("--time {}", units::exact_duration(allowed)))
}

/// A clause with all the numbers that are known.
pub fn sentence(limit: &Limit) -> String {
    let Limit { owner, measure, .. } = limit;
    let Some(allowed) = limit.allowed.map(|allowed| amount(measure, allowed)) else {
        let is_clause = limit.scope == LimitScope::Budget
            || (limit.clears() && limit.scope != LimitScope::Minimum);
        return if is_clause {
            brief(limit)
        } else {
            format!("it asks for {}", brief(limit))
        };
    };
    let rule = match limit.scope {
        LimitScope::Job => format!("{owner} allows {allowed}"),
        LimitScope::Node => format!("{owner} allows {allowed} on a node"),
        LimitScope::Minimum => format!("{owner} demands at least {allowed}"),
        LimitScope::User => format!("{owner} allows {allowed} for each user"),
        LimitScope::Account => format!("{owner} allows {allowed} for each account"),
        LimitScope::Shared => format!("{owner} allows {allowed} in all"),
        LimitScope::Budget => format!("{owner} has an allowance of {allowed}"),
    };
    let asked = limit.asked.map_or(String::new(), |asked| {
        format!("it asks for {}, and ", amount(measure, asked))
    });
    let used = limit
        .used
        .filter(|_| limit.clears() || limit.scope == LimitScope::Budget)
        .map(|used| {
            let used = match measure {
                Measure::Time => units::duration(used),
                Measure::Memory => units::size(used),
                _ => used.to_string(),
            };
            format!(
                ", with {used} {}",
                if limit.scope == LimitScope::Budget {
                    "spent"
                } else {
                    "in use"
                }
            )
        });
    format!("{asked}{rule}{}", used.unwrap_or_default())
}

/// The size as a value for `--memory`, rounded down to whole megabytes. It is at least 1M.
pub fn size_flag(bytes: u64) -> String {
    match (bytes >> 20).max(1) {
        megabytes if megabytes % 1024 == 0 => format!("{}G", megabytes / 1024),
        megabytes => format!("{megabytes}M"),
    }
}
