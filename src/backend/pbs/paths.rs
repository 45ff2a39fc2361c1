//! Where a job's output goes.

use std::path::Path;

use super::{Pbs, record::Record, values};
use crate::{
    backend::common::submit::expand_pattern,
    error::{Error, Result},
    model::{
        Job,
        details::{LogPath, LogPaths},
    },
    program,
};

/// PBS replaces this with the number of the task. It has no such word for the job's number.
pub const TASK: &str = "^array_index^";

/// The path in `host:/path`.
pub fn without_host(value: &str) -> &str {
    match value.split_once(':') {
        Some((host, path)) if !host.contains('/') => path,
        _ => value,
    }
}

pub fn assign(pbs: &Pbs, job: &mut Job, record: &Record) {
    if record.is_true("interactive") || record.number::<u32>("interactive").is_some() {
        return;
    }
    let [stdout, stderr] = match record.text("Join_Path") {
        "oe" => ['o', 'o'],
        "eo" => ['e', 'e'],
        _ => ['o', 'e'],
    }
    .map(|stream| of_stream(pbs, job, record, stream));
    let details = job.details_mut();
    (details.stdout, details.stderr) = (stdout, stderr);
}

fn of_stream(pbs: &Pbs, job: &Job, record: &Record, stream: char) -> LogPaths {
    let (key, suffix) = if stream == 'o' {
        ("Output_Path", "OU")
    } else {
        ("Error_Path", "ER")
    };
    let keep = record.text("Keep_Files");
    let is_kept = keep.contains(stream);
    let task = job
        .task()
        .map_or(LogPaths::ANY.to_string(), |task| task.to_string());
    let named = without_host(record.text(key)).replace(TASK, &task);
    let dot_task = job
        .id
        .tasks()
        .map(|_| format!(".{task}"))
        .unwrap_or_default();
    let default_name = format!("{}.{stream}{}{dot_task}", job.name, job.id.number);
    let text = if is_kept && !keep.contains('d') {
        // The file is in the directory in which the job starts, whatever its path says.
        let home = record
            .get("jobdir")
            .map(String::from)
            .or_else(|| pbs.machine.home_of(&job.user));
        format!("{}/{default_name}", home.unwrap_or_default())
    } else if named.ends_with('/') || pbs.machine.is_dir(Path::new(&named)) {
        let id = values::task_id(job, &task);
        format!("{}/{id}.{suffix}", named.trim_end_matches('/'))
    } else {
        named
    };
    let carries_id = text.ends_with(&default_name) || text.ends_with(&format!(".{suffix}"));
    let hint = format!(
        "'{} submit' makes PBS write it as the job runs, and so does qsub -k oed",
        program::name()
    );
    LogPaths {
        paths: Vec::from_iter((!text.is_empty()).then_some(LogPath { text, carries_id })),
        withheld: (job.state.is_placed() && !is_kept).then_some(hint),
        ..LogPaths::default()
    }
}

/// What the specifiers of an `--output` pattern stand for.
pub struct Names<'a> {
    /// The job's number, or `LogPaths::ANY` before there is one.
    pub number: &'a str,
    pub name: &'a str,
    pub user: &'a str,
    pub is_array: bool,
}

/// Converts an `--output` pattern to the value of `-o`.
pub fn of_pattern(pattern: &str, names: &Names) -> Result<String> {
    if pattern.contains(|letter| letter == ':' || !(' '..='~').contains(&letter)) {
        return Err(Error::usage(
            "PBS takes only ASCII characters, and no colon, in the path of a log",
        )
        .hint("choose another --output"));
    }
    expand_pattern(pattern, |letter| match letter {
        // In Slurm, `%j` differs for each task. The task number gives the same effect here.
        'j' if names.is_array => Ok(format!("{}.{TASK}", names.number)),
        'j' | 'A' => Ok(names.number.into()),
        'a' if names.is_array => Ok(TASK.into()),
        'a' => Ok("0".into()),
        'x' => Ok(names.name.into()),
        'u' => Ok(names.user.into()),
        _ => Err(
            Error::usage(format!("PBS does not support %{letter} in an output path")).hint(
                "use %j or %A (job), %a (task), %x (name), %u (user), or %% for a percent sign",
            ),
        ),
    })
}
