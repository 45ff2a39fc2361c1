//! Uses a job's log and output paths to find out more about how it ended.

use std::{collections::HashSet, path::Path};

use super::messages;
use crate::{
    logs,
    logs::Stream,
    machine::Machine,
    model::{Job, Reason, State, details::LogTail, reason::Cause},
};

const TAIL_LINES: usize = 5;
/// The most logs to read. They are on shared file systems, where thousands of lookups are slow.
pub const MAX_LOGS: usize = 200;

/// Adds the last lines of the log to each job that failed, and updates its reason from them.
///
/// At most `MAX_LOGS` jobs are read. First comes one task for each way in which an array's tasks
/// ended, newest job first. The other tasks follow.
pub fn add(machine: &dyn Machine, jobs: &mut [Job]) {
    let mut seen = HashSet::new();
    let went_wrong =
        |job: &Job| (job.ended || job.state == State::Error) && job.reason != Reason::None;
    let is_new = |job: &&mut Job| seen.insert((job.key(), job.state, job.exit_code, job.signal));
    let (firsts, others): (Vec<&mut Job>, Vec<&mut Job>) = jobs
        .iter_mut()
        .filter(|job| went_wrong(job))
        .partition(is_new);
    for job in firsts.into_iter().rev().chain(others).take(MAX_LOGS) {
        let tails = [Stream::Stderr, Stream::Stdout].map(|stream| {
            job.script_has_run()
                .then(|| tail(machine, job, stream))
                .flatten()
        });
        let best = tails
            .iter()
            .flatten()
            .find(|tail| !tail.lines.is_empty())
            .or(tails.iter().flatten().next());
        job.details_mut().log_tail = best.cloned();
        job.details_mut().log_is_lost = best.is_none() && !job.details().stdout.paths.is_empty();
        // One task's log does not show that the other tasks of its group failed in the same way.
        let is_group = job.tally.iter().any(|(_, count)| *count > 1);
        match reason_from_files(machine, job) {
            Some(reason) if is_group && reason.cause() != Some(Cause::BadOutputPath) => {
                let lack = match reason.without_inference() {
                    Reason::GpuOutOfMemory => "GPU memory",
                    Reason::NoDiskSpace { .. } => "disk space",
                    _ => "memory",
                };
                let remark = format!(
                    "according to its log, task {} ran out of {lack}; the other logs were not read",
                    job.id
                );
                job.details_mut().remarks.push(remark);
            }
            Some(reason) => job.reason = reason,
            None => {}
        }
        // On a full disk, the job may not have been able to write its error either.
        if let Some(folder) = best.and_then(|tail| Path::new(&tail.path).parent())
            && machine.is_full(folder)
        {
            let remark = format!(
                "the disk of {} is full now, so the log may lack its end",
                folder.display()
            );
            job.details_mut().remarks.push(remark);
        }
    }
}

fn tail(machine: &dyn Machine, job: &Job, stream: Stream) -> Option<LogTail> {
    let log = logs::find(machine, job, stream)
        .ok()
        .filter(|log| !log.rewritten)?;
    let lines = logs::last_lines(machine, &log.path, TAIL_LINES).ok()?;
    Some(LogTail {
        is_stderr: stream == Stream::Stderr,
        path: log.path.to_string_lossy().into(),
        guessed: log.guessed,
        lines,
    })
}

/// A more exact reason than the job has, if its files show one.
fn reason_from_files(machine: &dyn Machine, job: &Job) -> Option<Reason> {
    let details = job.details();
    let unwritable = || {
        let is_bad = |path: &Path| {
            machine.is_dir(path) || path.parent().is_some_and(|folder| !machine.is_dir(folder))
        };
        [&details.stdout, &details.stderr]
            .into_iter()
            .filter_map(|logs| logs.likeliest())
            .find(|path| is_bad(Path::new(path)))
            .map(String::from)
    };
    match (&job.reason, &details.log_tail) {
        (reason, _) if *reason.without_inference() == Reason::BadOutputPath(None) => {
            let named = Reason::BadOutputPath(Some(unwritable()?));
            Some(if reason.is_inferred() {
                named.inferred()
            } else {
                named
            })
        }
        // Some versions record a file that could not be opened as a plain failure.
        (Reason::ExitCode(1), None)
            if job.ended
                && job.elapsed_seconds <= Some(1)
                && !job.work_dir.is_empty()
                && !details.has_own_exit_code =>
        {
            Some(Reason::BadOutputPath(Some(unwritable()?)).inferred())
        }
        (Reason::ExitCode(_) | Reason::Signal(_), Some(tail)) if job.ended => {
            Some(messages::reason(job, &tail.lines)?.inferred())
        }
        _ => None,
    }
}
