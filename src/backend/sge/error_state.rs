//! Jobs and tasks in the error state, and the master's reason for each.

use std::{borrow::Cow, collections::HashMap};

use super::{Sge, details, paths, xml::Element};
use crate::{
    backend::common::sorted_unique,
    error::Result,
    model::{Job, Part, Reason, State, TaskSet, units::digits},
};

/// Splits each row of tasks in the error state by reason. qstat lists them as one row, even if
/// their reasons differ.
pub fn split_by_error(sge: &Sge, jobs: &mut Vec<Job>) -> Result<()> {
    let is_mixed = |job: &Job| job.state == State::Error && job.count() > 1;
    if !jobs.iter().any(is_mixed) {
        return Ok(());
    }
    // This is the same call as in `details::load`, so the reply is cached.
    let numbers = sorted_unique(jobs.iter().map(|job| job.id.number));
    let counting = sge.counting();
    details::records(sge, &numbers, |records| {
        for job in jobs.extract_if(.., |job| is_mixed(job)).collect::<Vec<_>>() {
            let Some((record, own)) = records.get(&job.id.number).zip(job.id.tasks()) else {
                jobs.push(job);
                continue;
            };
            let mut by_reason: HashMap<String, Vec<u32>> = HashMap::new();
            for entry in record.items("JB_ja_tasks") {
                if let Some(task) = entry
                    .number("JAT_task_number")
                    .filter(|task| own.contains(*task))
                    && let Some(error) = error_of(entry)
                {
                    // The time stamp and the task number in a path are removed, so that equal
                    // reasons have equal text.
                    let in_path = without_stamp(&error).replace(&format!(".{task}\""), "\"");
                    by_reason.entry(in_path).or_default().push(task);
                }
            }
            let mut groups: Vec<TaskSet> =
                by_reason.into_values().map(TaskSet::from_iter).collect();
            groups.push(own.without(&TaskSet::union(&groups)));
            for tasks in groups.into_iter().filter(|tasks| !tasks.is_empty()) {
                let mut part = Job {
                    reason: Reason::NotLookedUp,
                    ..job.narrowed(Part::Tasks(tasks))
                };
                details::fill(&mut part, record, &counting, sge.machine.now());
                paths::assign(sge, &mut part, record);
                jobs.push(part);
            }
        }
    })
}

/// The reason in a task's entry.
pub fn error_of<'x>(task: &Element<'x>) -> Option<Cow<'x, str>> {
    task.items("JAT_message_list")
        .last()
        .map(|message| message.get("QIM_message"))
}

/// The reason in a message. It follows a time stamp and a pair of process numbers in brackets.
fn without_stamp(message: &str) -> &str {
    message
        .split_once("]: ")
        .map_or(message, |(_, reason)| reason)
}

/// Converts the master's message about a job in the error state to a `Reason`.
pub fn error_reason(message: &str) -> Reason {
    let native_reason = without_stamp(message).trim_start_matches("error: ").trim();
    let after = |start: &str| {
        native_reason
            .split_once(start)
            .map(|(_, rest)| rest.rsplit_once(": ").map_or(rest, |(path, _)| path))
    };
    let status = || {
        native_reason
            .rsplit([' ', '='])
            .next()
            .and_then(digits::<u32>)
    };
    if let Some(reason) = Reason::of_disk_error(native_reason) {
        reason
    } else if let Some(path) = after("can't chdir to ") {
        Reason::BadWorkDir(Some(path.into()))
    } else if let Some(path) = after("can't open output file ").or_else(|| after("can't stat() ")) {
        Reason::BadOutputPath(Some(path.split('"').nth(1).unwrap_or(path).into()))
    } else if native_reason.contains("can't get password entry")
        || native_reason.contains("user does not exist")
    {
        Reason::UnknownUser
    } else if native_reason.contains("prolog") || native_reason.contains("pe_start") {
        Reason::PrologFailed(status())
    } else if let Some(code) =
        status().filter(|_| native_reason.contains("exit_status of job start"))
    {
        Reason::ExitCode(code)
    } else {
        Reason::Unknown(native_reason.into())
    }
}
