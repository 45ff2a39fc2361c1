//! What the back ends share: building command lines, and wording the failures of native commands.

pub mod batch;
pub mod complaints;
pub mod conditions;
pub mod doctor;
pub mod history;
pub mod ssh;
pub mod submit;
pub mod update;

use itertools::Itertools;

use crate::{
    error::Error,
    machine::{
        Runner,
        process::{Call, Reply},
    },
    model::{JobNumber, units},
};

pub fn sorted_unique(numbers: impl IntoIterator<Item = JobNumber>) -> Vec<JobNumber> {
    numbers.into_iter().sorted_unstable().dedup().collect()
}

pub fn comma_list(items: impl IntoIterator<Item = impl ToString>) -> String {
    items.into_iter().map(|item| item.to_string()).join(",")
}

/// What `id` prints about a user with this option.
pub fn ask_id(runner: &Runner, topic: &str, option: &str, user: &str) -> Option<String> {
    let call = Call {
        program: "id",
        daemon: "id",
        ..Call::default()
    }
    .topic(topic)
    .args([option, "--", user]);
    runner.run(&call).ok()?.output()
}

/// Cuts a recorded command line at the option that sets environment variables, which may hold
/// secrets. The record has no quotes, so we cannot tell where the values end.
pub fn without_environment(line: &str, option: &str) -> String {
    line.split_once(&format!(" {option}"))
        .map_or(line.into(), |(head, _)| {
            format!("{head} {} ...", option.trim_end())
        })
}

/// The first line of stderr that contains one of these phrases. Earlier phrases are tried first.
pub fn stderr_line_with<'a>(reply: &'a Reply, phrases: &[&str]) -> Option<&'a str> {
    phrases
        .iter()
        .find_map(|phrase| reply.stderr.lines().find(|line| line.contains(phrase)))
}

/// The error for a call that `part` of a scheduler did not answer. `said` is the command's own
/// error line.
pub fn outage(
    runner: &Runner,
    part: &'static str,
    call: &Call,
    reply: &Reply,
    said: Option<&str>,
) -> Error {
    let what = match reply.code {
        _ if reply.timed_out => format!(
            "{part} did not answer within {}",
            units::duration(runner.timeout.as_secs())
        ),
        None => format!("{} was killed before {part} answered", call.program),
        Some(_) => format!("{part} did not answer"),
    };
    let said = said
        .map(|line| format!(": {line:.300}"))
        .unwrap_or_default();
    let more = if reply.timed_out {
        ", or allow more with --timeout"
    } else {
        ""
    };
    Error {
        part: Some(part),
        ..Error::unavailable(format!("{what}{said}"))
    }
    .hint(format!(
        "try again later{more}; '{} doctor' checks each part",
        crate::program::name()
    ))
}

/// Passes on what a command that succeeded wrote to stderr.
pub fn forward_warnings(
    runner: &Runner,
    call: &Call,
    reply: &Reply,
    is_noise: impl Fn(&str) -> bool,
) {
    let lines = reply
        .stderr
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty() && !is_noise(line));
    for line in lines.take(5) {
        runner.ui.warn_later(if line.starts_with(call.program) {
            line.into()
        } else {
            format!("{}: {line}", call.program)
        });
    }
}

pub fn warn_unreadable(runner: &Runner, source: &str, count: usize) {
    if count > 0 {
        runner.ui.warn_later(format!(
            "skipped {} of {source} that could not be read",
            units::count(count as u64, "record")
        ));
    }
}

pub fn truncated_output(program: &str) -> Error {
    Error::unavailable(format!(
        "the output of {program} was cut off in mid-record, so some of it is missing"
    ))
    .hint("try again")
}

/// The error for a command that answered, but not with what was asked for.
pub fn unexpected_output(message: impl Into<String>) -> Error {
    Error::unavailable(message).hint(format!(
        "'{} doctor' checks the set-up",
        crate::program::name()
    ))
}
