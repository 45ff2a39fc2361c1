//! `scontrol show` for single jobs, which tells a few things that squeue has no field for.

use super::Slurm;
use crate::{error::Result, machine::process::Call, model::JobNumber};

/// Each job costs the controller a request of its own.
const MAX_JOBS: usize = 100;

/// Like `try_each`, but a failure gives no lines.
pub fn each(slurm: &Slurm, what: &str, key: &str, numbers: &[JobNumber]) -> Vec<String> {
    try_each(slurm, what, key, numbers).unwrap_or_default()
}

/// The lines of `scontrol show WHAT NUMBER` for the first of these jobs, each from `key` on.
///
/// scontrol reads its commands from stdin, so that is one call for all jobs.
pub fn try_each(
    slurm: &Slurm,
    what: &str,
    key: &str,
    numbers: &[JobNumber],
) -> Result<Vec<String>> {
    let commands: String = numbers
        .iter()
        .take(MAX_JOBS)
        .map(|number| format!("show {what} {number}\n"))
        .collect();
    if numbers.is_empty() {
        return Ok(Vec::new());
    }
    let run = |call: Call| {
        slurm.run(&Call {
            input: Some(commands.into()),
            ..call.topic(what).arg("--oneliner")
        })
    };
    let reply = run(slurm.call("scontrol")?)?;
    // A line may start with scontrol's prompt.
    Ok(reply
        .stdout
        .lines()
        .map(|line| line.trim_start_matches("scontrol: "))
        .filter(|line| line.starts_with(key))
        .map(String::from)
        .collect())
}

/// The fields of a job's line that come after its name, which is free text.
pub fn after_name(line: &str) -> &str {
    line.rfind(" UserId=").map_or("", |at| &line[at..])
}
