//! Finds a job's output file among its possible paths, and reads it.

mod read;

use std::{
    io,
    path::{Path, PathBuf},
};

pub use self::read::{Follower, LONGEST_LINE, last_lines, last_version, readable};
pub use crate::model::log::{Log, Stream};
use crate::{
    error::{Error, Result},
    machine::Machine,
    model::{
        Job, Time,
        details::{LogPath, LogPaths},
        hostlist,
    },
    program,
};

/// How far a file server's clock may be from the scheduler's.
const CLOCK_SKEW: Time = 120;
/// The smaller allowance for a path without the job's id, which other jobs may also write to.
const SHARED_PATH_SKEW: Time = 5;

/// Finds the log of a job whose details are loaded. The error names every path that was tried.
pub fn find(machine: &dyn Machine, job: &Job, stream: Stream) -> Result<Log> {
    locate(machine, job, stream).map(|(log, _)| log)
}

/// The error for a log that was found but cannot be read.
pub fn unreadable(log: &Log, error: &io::Error) -> Error {
    Error::refused(format!("cannot read {}: {error}", log.path.display()))
}

/// The file, and the path that it was found by.
fn locate<'a>(machine: &dyn Machine, job: &'a Job, stream: Stream) -> Result<(Log, &'a LogPath)> {
    let LogPaths { paths, guessed, .. } = stream.paths(job);
    if let Some(hint) = &stream.paths(job).withheld {
        let message = format!(
            "the output of job {} stays on its node until the job ends",
            job.id
        );
        return Err(Error::refused(message).hint(hint));
    }
    let mut tried = Vec::new();
    for pattern in paths {
        let mut problem = None;
        for path in matches(machine, job, pattern) {
            let modified = machine.modified(&path);
            let is_older = modified
                .zip(job.submitted_at)
                .is_some_and(|(modified, submitted)| modified + CLOCK_SKEW < submitted);
            match machine.open(&path) {
                // Job numbers are reused, so this may be the log of an earlier job.
                Ok(_) if is_older && *guessed => problem = Some("older than the job".into()),
                Ok(_) => {
                    let skew = if pattern.carries_id {
                        CLOCK_SKEW
                    } else {
                        SHARED_PATH_SKEW
                    };
                    let rewritten = modified
                        .zip(job.ended_at)
                        .is_some_and(|(modified, end)| modified > end + skew);
                    return Ok((
                        Log {
                            path,
                            guessed: *guessed,
                            rewritten,
                        },
                        pattern,
                    ));
                }
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                    problem = Some("permission denied".into())
                }
                Err(error) => problem = Some(error.to_string()),
            }
        }
        let path = shown(&pattern.text);
        tried.push(match problem {
            Some(problem) => format!("{path} ({problem})"),
            None => path,
        });
    }
    Err(not_found(job, &tried, stream.paths(job)))
}

/// The path of the log if it exists, and otherwise where it is expected. A guessed path is
/// returned only if the file exists.
pub fn path(machine: &dyn Machine, job: &Job, stream: Stream) -> Option<LogPath> {
    let LogPaths { paths, guessed, .. } = stream.paths(job);
    if job.started_at.is_some()
        && let Ok((log, pattern)) = locate(machine, job, stream)
    {
        return Some(LogPath {
            text: log.path.to_string_lossy().into_owned(),
            ..*pattern
        });
    }
    let expected = paths.first().filter(|_| !guessed)?;
    Some(LogPath {
        text: shown(&expected.text),
        ..*expected
    })
}

fn shown(pattern: &str) -> String {
    pattern.replace(LogPaths::ANY, "*")
}

fn not_found(job: &Job, tried: &[String], logs: &LogPaths) -> Error {
    let id = &job.id;
    let name = program::name();
    if tried.is_empty() {
        return Error::refused(format!("job {id} has no log"))
            .hint("an interactive job writes to its terminal");
    }
    if logs.likeliest() == Some("/dev/null") {
        return Error::refused(format!("job {id} has no log: its output went to /dev/null"))
            .hint("give it a file next time");
    }
    let error = Error::refused(format!(
        "found no log of job {id}; tried {}",
        tried.join(", ")
    ));
    if job.started_at.is_none() && !job.left_no_record() {
        error.hint(format!("it never started; '{name} why {id}' says why"))
    } else if let Some(path) = &logs.doubtful {
        error.hint(format!(
            "{path} may be its log, but nothing shows that this job wrote it"
        ))
    } else if logs.guessed && job.work_dir.is_empty() {
        error.hint(
            "the path was not recorded, so only a file with its id in the name, \
             in or just below this directory, can be found",
        )
    } else {
        error.hint(format!(
            "the file may have been moved, or be on the node's own disk; \
             see also '{name} why {id}'"
        ))
    }
}

/// The files that a pattern may stand for, newest first.
fn matches(machine: &dyn Machine, job: &Job, pattern: &LogPath) -> Vec<PathBuf> {
    let mut found = vec![PathBuf::new()];
    for component in Path::new(&pattern.text).iter() {
        let wanted = component.to_string_lossy();
        if wanted.contains(LogPaths::ANY) {
            let is_match = matcher(job, &wanted, pattern);
            found = found
                .iter()
                .flat_map(|parent| machine.entries(parent))
                .filter(|entry| is_match(entry))
                .collect();
        } else {
            for parent in &mut found {
                parent.push(component);
            }
        }
    }
    found.sort_by_cached_key(|path| std::cmp::Reverse(machine.modified(path)));
    found
}

/// A test for directory entries. The unknown part matches any text only if the path has the job's
/// id, because the file could otherwise be another job's log. It always matches the first node.
fn matcher(job: &Job, wanted: &str, pattern: &LogPath) -> impl Fn(&Path) -> bool {
    let node = hostlist::expand(&job.nodes)
        .unwrap_or_default()
        .into_iter()
        .next()
        .unwrap_or_default();
    let on_its_node = wanted.replace(LogPaths::ANY, &node);
    let like = wildmatch::WildMatchPattern::<{ LogPaths::ANY }, '\0'>::new(wanted);
    let carries_id = pattern.carries_id;
    move |entry| {
        let name = entry.file_name().unwrap_or_default().to_string_lossy();
        name == wanted || name == on_its_node || (carries_id && like.matches(&name))
    }
}
