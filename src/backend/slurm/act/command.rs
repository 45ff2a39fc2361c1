//! Runs one scancel or scontrol command, and reads which jobs it refused.

use super::ids::named_job;
use crate::{
    backend::{
        NativeResult,
        common::complaints::{NamedJob, about_all},
        slurm::Slurm,
    },
    error::{Error, Result},
    machine::process::{Call, Reply},
};

/// A native command without its job ids.
#[derive(PartialEq)]
pub(super) enum Command {
    /// `scancel OPTIONS... IDS...`
    Scancel(Vec<String>),
    /// `scontrol VERB IDS`
    Scontrol(&'static str),
    /// `scontrol update JobId=IDS SETTINGS...`
    Update(Vec<String>),
}

/// Runs one command, and returns a result for each id that was not accepted.
pub(super) fn send(
    slurm: &Slurm,
    command: &Command,
    ids: &[String],
    array_has_waiting_tasks: bool,
) -> Vec<(NamedJob, NativeResult)> {
    let all = |result| about_all(ids, named_job, result);
    let reply = match call(slurm, command, ids).and_then(|call| slurm.run(&call)) {
        Ok(reply) => reply,
        Err(error) => return all(NativeResult::NoAnswer(error)),
    };
    if signals_tasks(command, ids) && is_about_to_repeat(reply.stderr.as_bytes()) {
        if array_has_waiting_tasks {
            // Slurm is known to report this failure after it has delivered the signal.
            return Vec::new();
        }
        return all(NativeResult::NoAnswer(Error::unavailable(
            "Slurm did not confirm the signal, and scancel was stopped \
             so that it does not arrive twice",
        )));
    }
    let found = complaints(&reply);
    if found.is_empty() && !reply.succeeded() {
        return all(NativeResult::Refused(general_error(&reply)));
    }
    found
}

fn signals_tasks(command: &Command, ids: &[String]) -> bool {
    let Command::Scancel(options) = command else {
        return false;
    };
    options.iter().any(|option| option.starts_with("--signal"))
        && ids.iter().any(|id| id.contains('_'))
}

fn call(slurm: &Slurm, command: &Command, ids: &[String]) -> Result<Call> {
    let call = match command {
        Command::Scancel(options) => slurm.call("scancel")?.args(options).args(ids),
        Command::Scontrol(verb) => slurm.call("scontrol")?.arg(*verb).arg(ids.join(",")),
        Command::Update(settings) => slurm
            .call("scontrol")?
            .args(["update", &format!("JobId={}", ids.join(","))])
            .args(settings),
    };
    Ok(Call {
        stop_when: signals_tasks(command, ids).then_some(is_about_to_repeat),
        ..call.mutating()
    })
}

/// Whether scancel is about to send a signal twice. While an array has pending tasks, Slurm
/// delivers a signal to a running task but reports a failure, and scancel then retries.
fn is_about_to_repeat(output: &[u8]) -> bool {
    output.ends_with(b"transitional state, retrying\n")
}

/// The reason for a failure whose error lines name no job.
fn general_error(reply: &Reply) -> String {
    if reply.stderr.contains("not supported: StdErr") {
        return "it has an error file of its own, which this version of Slurm cannot move; \
                submit it again"
            .into();
    }
    reply
        .stderr
        .lines()
        .rfind(|line| *line != "Request aborted")
        .unwrap_or("no reason given")
        .into()
}

/// Parses the error lines of scancel and scontrol that name a job.
fn complaints(reply: &Reply) -> Vec<(NamedJob, NativeResult)> {
    let parse_line = |line: &str| {
        let (id, text) = match line.split_once("Kill job error on job ") {
            Some((_, rest)) => rest.split_once("id ")?.1.split_once(": ")?,
            None => line
                .rsplit_once(" for job ")
                .map(|(text, id)| (id, text))
                .or_else(|| line.split_once(": "))?,
        };
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| text.contains(phrase));
        let result = if says(&["permission denied", "Invalid user id"]) {
            NativeResult::Forbidden
        } else if says(&[
            "Invalid job id",
            "already completing or completed",
            "already finished",
        ]) {
            NativeResult::Gone
        } else {
            NativeResult::Refused(format!("Slurm says: {text}"))
        };
        Some((named_job(id)?, result))
    };
    reply.lines().filter_map(parse_line).collect()
}
