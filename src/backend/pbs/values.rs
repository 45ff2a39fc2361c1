//! PBS's ways to write ids, times, sizes and lists of nodes.

use itertools::Itertools;
use jiff::{civil::DateTime, tz::TimeZone};

use crate::model::{
    Job, JobNumber, TaskSet, Time,
    tasks::Run,
    time::timestamp,
    units::{self, digits},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Shape {
    Job,
    Array,
    Subjob(u32),
}

/// `12.head`, `12[].head` or `12[3].head`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct NativeId<'a> {
    pub number: JobNumber,
    pub shape: Shape,
    pub server: &'a str,
}

impl NativeId<'_> {
    pub fn parse(text: &str) -> Option<NativeId<'_>> {
        let text = text.split('@').next()?;
        let (id, server) = text.split_once('.').unwrap_or((text, ""));
        let (number, shape) = match id.split_once('[') {
            None => (id, Shape::Job),
            Some((number, "]")) => (number, Shape::Array),
            Some((number, task)) => (number, Shape::Subjob(digits(task.strip_suffix(']')?)?)),
        };
        Some(NativeId {
            number: digits(number)?,
            shape,
            server,
        })
    }
}

pub fn with_server(id: String, server: Option<&str>) -> String {
    match server {
        Some(server) => format!("{id}.{server}"),
        None => id,
    }
}

/// The id of the whole job or array, without its server.
pub fn local_id(job: &Job) -> String {
    format!(
        "{}{}",
        job.id.number,
        if job.id.tasks().is_some() { "[]" } else { "" }
    )
}

pub fn whole_id(job: &Job) -> String {
    with_server(local_id(job), job.server())
}

/// The id of one task, or for a job that is no array its own id.
pub fn task_id(job: &Job, task: impl std::fmt::Display) -> String {
    whole_id(job).replace("[]", &format!("[{task}]"))
}

/// The ids of some tasks of an array, without their server. PBS takes one range in each.
pub fn task_ids(number: JobNumber, tasks: &TaskSet) -> Vec<String> {
    let id = |run: &Run| match run.count() {
        1 => format!("{number}[{}]", run.first),
        _ => format!("{number}[{}-{}:{}]", run.first, run.last, run.step),
    };
    tasks.runs().iter().map(id).collect()
}

/// Reads `Sat Dec 26 21:38:11 2026` in UTC, or seconds since 1970.
pub fn time(text: &str) -> Option<Time> {
    digits::<u32>(text).map(Time::from).or_else(|| {
        let civil = DateTime::strptime("%b %e %H:%M:%S %Y", text.get(4..)?).ok()?;
        Some(TimeZone::UTC.to_timestamp(civil).ok()?.as_second())
    })
}

/// The value of the option `-a`, for a command that runs in UTC.
pub fn begin_option(time: Time) -> String {
    timestamp(time).strftime("%Y%m%d%H%M.%S").to_string()
}

/// Reads `[[H:]M:]S`.
pub fn seconds(text: &str) -> Option<u64> {
    let mut parts = text.split('.').next()?.rsplit(':');
    let mut seconds = 0;
    for (unit, part) in [1, 60, 3_600].into_iter().zip(&mut parts) {
        seconds += unit * u64::from(digits::<u32>(part)?);
    }
    parts.next().is_none().then_some(seconds)
}

pub fn duration(seconds: u64) -> String {
    format!(
        "{:02}:{:02}:{:02}",
        seconds / 3_600,
        seconds / 60 % 60,
        seconds % 60
    )
}

/// Reads `16gb` or `512KB`. A `w` in place of the `b` counts words of eight bytes.
pub fn size(text: &str) -> Option<u64> {
    match text.strip_suffix(['w', 'W']) {
        Some(words) => units::size_in(words, Some(1))?.checked_mul(8),
        None => units::size_in(text, Some(1)),
    }
}

/// A size that PBS takes, rounded up to whole kilobytes.
pub fn write_size(bytes: u64) -> String {
    match bytes.div_ceil(1024) {
        kb if kb.is_multiple_of(1 << 20) => format!("{}gb", kb >> 20),
        kb if kb.is_multiple_of(1 << 10) => format!("{}mb", kb >> 10),
        kb => format!("{kb}kb"),
    }
}

/// The amount of a resource: a time, a size or a count.
pub fn amount(resource: &str, text: &str) -> Option<u64> {
    match resource {
        "walltime" | "cput" | "pcput" => seconds(text),
        _ => size(text),
    }
}

/// The user in `amy@login`.
pub fn user(text: &str) -> &str {
    text.split('@').next().unwrap_or_default()
}

/// The hosts in `node02/4*2+node03/0*2` or in `(node05[0]:ncpus=4+node05[1]:ncpus=2)`, each once.
pub fn hosts(list: &str) -> Vec<&str> {
    let names = list.split('+').filter_map(|part| {
        let name = part
            .trim_start_matches('(')
            .split(['/', ':', '[', ')'])
            .next()?;
        (!name.is_empty()).then_some(name)
    });
    names.sorted_unstable().dedup().collect()
}

/// Whether a queue belongs to a reservation, whose id is then its name.
pub fn is_reservation(queue: &str) -> bool {
    let number = queue.strip_prefix(['R', 'S', 'M']);
    number.and_then(digits::<JobNumber>).is_some()
}
