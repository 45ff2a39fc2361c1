//! The usage of a job, as columns and as gauges for a page.

pub mod parts;

use super::{Cell, Column, Value, View, job, sheet::Line, step, style};
use crate::{
    explain::words::advice,
    model::{
        Job,
        efficiency::{Spread, median_task, spread},
        units,
    },
    ui::text,
};

const LONG_BAR: usize = 20;
const SHORT_BAR: usize = 5;

type C = Column<Job>;

pub(super) fn fraction<'a>(share: Option<f64>) -> Value<'a> {
    share.map_or(Value::Null, Value::Fraction)
}

fn small_gauge(share: Option<f64>) -> Cell {
    let Some(share) = share else {
        return Cell::new("");
    };
    let colour = if share >= 0.5 {
        style::GOOD
    } else {
        style::WAITING
    };
    Cell::new(&format!(
        "{} {:>3.0}%",
        text::bar(share, SHORT_BAR),
        share * 100.0
    ))
    .styled(colour)
}

pub static VIEW: View<Job> = View {
    columns: &[&[
        job::SCHEDULER,
        job::ID,
        job::NAME,
        job::STATE,
        job::CPUS,
        job::ELAPSED,
        C::key("cpu_seconds", |job, _| {
            job.details()
                .usage
                .cpu_seconds
                .map_or(Value::Null, Value::Seconds)
        })
        .header("CPU TIME"),
        C::key("cpu_efficiency", |job, _| fraction(job.cpu_efficiency()))
            .header("CPU USE")
            .shown(|job, _| small_gauge(job.cpu_efficiency())),
        job::MEMORY,
        C::key("peak_memory_bytes", |job, _| {
            Value::bytes(job.details().usage.peak_memory_bytes)
        })
        .right(),
        C::key("peak_virtual_memory_bytes", |job, _| {
            Value::bytes(job.details().usage.peak_virtual_memory_bytes)
        })
        .right(),
        C::key("memory_efficiency", |job, _| {
            fraction(job.memory_efficiency())
        })
        .header("MEMORY USE")
        .shown(|job, _| small_gauge(job.memory_efficiency())),
        job::TIME_LIMIT,
        C::key("time_efficiency", |job, _| fraction(job.time_efficiency()))
            .header("TIME USE")
            .shown(|job, _| small_gauge(job.time_efficiency())),
        C::key("gpus", |job, _| Value::count(job.gpus)).right(),
        C::key("gpu_efficiency", |job, _| {
            fraction(job.details().usage.gpu_utilization)
        })
        .header("GPU PEAK"),
        C::key("peak_gpu_memory_bytes", |job, _| {
            Value::bytes(job.details().usage.peak_gpu_memory_bytes)
        })
        .right(),
        C::key("advice", |job, _| Value::text(advice_for(job)))
            .header("NEXT TIME")
            .cut(9),
        step::NESTED,
        job::TIME,
        C::key("user", |job, _| Value::text(&*job.user)),
        C::key("account", |job, _| Value::text(&*job.account)),
        C::key("queue", |job, _| Value::text(&*job.queue)).cut(12),
        C::key("average_memory_bytes", |job, _| {
            Value::bytes(job.details().usage.average_memory_bytes)
        })
        .right(),
        C::key("billing", |job, _| Value::count(job.billing)).right(),
        job::GPU_MODEL,
        C::key("mean_gpu_efficiency", |job, _| {
            fraction(job.details().usage.mean_gpu_utilization)
        })
        .header("GPU USE")
        .shown(|job, _| small_gauge(job.details().usage.mean_gpu_utilization))
        .optional(),
        C::key("cluster", |job, _| Value::text(&*job.cluster_name)),
    ]],
    table: &[
        "id",
        "name",
        "state",
        "time",
        "cpus",
        "cpu_efficiency",
        "memory_bytes",
        "memory_efficiency",
        "advice",
    ],
};

/// The GPUs in the default table, which is too wide with them for a narrow terminal.
pub static GPUS: C = job::GPUS.optional();

fn advice_for(job: &Job) -> String {
    job.details()
        .advice
        .clone()
        .or_else(|| advice::flags(std::slice::from_ref(job)))
        .unwrap_or_default()
}

/// One row for the started tasks of an array: the median task, with advice that suits all of them.
pub fn summary(records: &[Job]) -> Job {
    let mut row = median_task(records);
    row.details_mut().advice = Some(advice::flags(records).unwrap_or_default());
    row
}

/// One line for each resource, with a bar, the percentage used and the amounts. For several tasks
/// it shows the least, the median and the most.
pub fn gauges(records: &[Job]) -> Vec<Line> {
    let Some(job) = records.iter().find(|job| job.started_at.is_some()) else {
        return Vec::new();
    };
    let gauge = |share: fn(&Job) -> Option<f64>,
                 used: &dyn Fn(&Job) -> Option<f64>,
                 show: fn(f64) -> String,
                 rest: String| {
        let Some(Spread {
            least,
            median,
            most,
        }) = spread(records.iter().map(used))
        else {
            return "not measured".to_string();
        };
        let share = spread(records.iter().map(share)).map(|spread| spread.median);
        let bar = share.map_or(String::new(), |share| {
            format!("{} {:>3.0}%  ", text::bar(share, LONG_BAR), share * 100.0)
        });
        let measured = records.iter().filter_map(used).count();
        let started = records
            .iter()
            .filter(|job| job.started_at.is_some())
            .count();
        let rest = if measured < started {
            format!("{rest} ({measured} of {started} tasks measured)")
        } else {
            rest
        };
        match measured {
            1 => format!("{bar}{}{rest}", show(median)),
            _ => format!(
                "{bar}least {}, median {}, most {}{rest}",
                show(least),
                show(median),
                show(most)
            ),
        }
    };
    let of = |asked: Option<String>| asked.map_or(String::new(), |asked| format!(" of {asked}"));
    let size = |bytes: f64| units::size(bytes as u64);
    // Show virtual memory if the limit counts it, or if resident memory was not measured.
    let is_virtual = job.details().usage.limit_is_virtual
        || records
            .iter()
            .all(|job| job.details().usage.peak_memory_bytes.is_none());
    let peak = |job: &Job| {
        Some(if is_virtual {
            job.details().usage.peak_virtual_memory_bytes?
        } else {
            job.limited_memory()?
        } as f64)
    };
    let memory = of(job.memory_bytes.map(units::size)) + if is_virtual { " (virtual)" } else { "" };
    let cpus = of(job.cpus.map(|cpus| units::count(cpus.into(), "CPU"))) + " busy";
    let limit = of(job.time_limit.seconds().map(units::duration));
    let mut lines = vec![
        (
            "CPU",
            gauge(
                Job::cpu_efficiency,
                &Job::busy_cpus,
                |cpus| format!("{cpus:.1}"),
                cpus,
            ),
        ),
        ("Memory", gauge(Job::memory_efficiency, &peak, size, memory)),
        (
            "Time",
            gauge(
                Job::time_efficiency,
                &|job| Some(job.elapsed_seconds? as f64),
                |s| units::duration(s as u64),
                limit,
            ),
        ),
    ];
    if let Some(gpus) = job.gpus.filter(|gpus| *gpus > 0) {
        let mean: fn(&Job) -> Option<f64> = |job| job.details().usage.mean_gpu_utilization;
        let has_mean = records.iter().any(|job| mean(job).is_some());
        let load = if has_mean {
            mean
        } else {
            |job: &Job| job.details().usage.gpu_utilization
        };
        let busy = |job: &Job| Some(load(job)? * f64::from(job.gpus?));
        let when = if has_mean {
            " busy on average"
        } else if job.ended {
            " busy at the peak"
        } else {
            " busy now"
        };
        let rest = of(Some(units::count(gpus.into(), "GPU"))) + when;
        lines.push(("GPU", gauge(load, &busy, |gpus| format!("{gpus:.1}"), rest)));
        let most = records
            .iter()
            .filter_map(|job| job.details().usage.peak_gpu_memory_bytes)
            .max();
        if let Some(bytes) = most {
            lines.push(("GPU memory", units::size(bytes)));
        }
    }
    lines
}
