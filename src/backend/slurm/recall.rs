//! What Slurm keeps of a submission: its command line, its directory and perhaps its script.
//!
//! Accounting records the command line without quotes. So only a line that can be split in one way
//! is used.

use std::path::Path;

use super::{Slurm, config, details, details::field, script};
use crate::{
    backend::common::sorted_unique,
    error::{Error, Result},
    model::{Job, request::RecalledSubmission},
};

/// The options that were about that one submission, and not about the work.
const ONE_TIME: [&str; 7] = [
    "begin", "deadline", "hold", "parsable", "quiet", "verbose", "wait",
];

pub fn submissions(slurm: &Slurm, jobs: &[&Job]) -> Vec<Result<RecalledSubmission>> {
    let rows = details::past_rows(slurm, &sorted_unique(jobs.iter().map(|job| job.id.number)));
    let recall = |job: &&Job| {
        let row = details::past_row(job, rows.as_ref().map_err(Error::clone)?);
        of_line(slurm, job, row.map_or("", |row| field(row, "SubmitLine")))
    };
    jobs.iter().map(recall).collect()
}

fn of_line(slurm: &Slurm, job: &Job, line: &str) -> Result<RecalledSubmission> {
    let unknown = |why: &str| Err(Error::refused(why));
    let words: Vec<String> = line.split(' ').map(String::from).collect();
    match words[0].rsplit('/').next() {
        Some("sbatch") => {}
        Some("") => return unknown("Slurm has not recorded its command line"),
        _ => return unknown("it was not submitted with sbatch"),
    }
    let wrap = words
        .iter()
        .position(|word| word == "--wrap" || word.starts_with("--wrap="));
    let (before, wrapped) = words[1..].split_at(wrap.unwrap_or(words.len()) - 1);
    let (options, rest) = script::split_options(before);
    let kept = options
        .iter()
        .filter(|option| !ONE_TIME.contains(&option.name));
    let mut recalled = RecalledSubmission {
        directory: job.work_dir.as_str().into(),
        native: kept.flat_map(|option| option.words).cloned().collect(),
        ..RecalledSubmission::default()
    };
    let mut all_options = recalled.native.clone();
    let unsplittable = || {
        unknown(
            "Slurm recorded its command line without quotes, so it is unclear where one argument ends",
        )
    };
    if !wrapped.is_empty() {
        let command = &wrapped[usize::from(wrapped[0] == "--wrap")..];
        // A word such as `-o` may be part of the command, or sbatch's next option.
        if !rest.is_empty() || command.iter().skip(1).any(|word| word.starts_with('-')) {
            return unsplittable();
        }
        recalled.command = Some(command.join(" ").trim_start_matches("--wrap=").into());
    } else if let Some((name, arguments)) = rest.split_first() {
        recalled.argument_words = arguments.into();
        if name != "/dev/stdin" {
            let path = recalled.directory.join(name);
            let Some(text) = slurm
                .machine
                .read_text(&path)
                .filter(|text| text.starts_with("#!"))
            else {
                return unknown(&format!(
                    "its recorded command line, which has no quotes, does not lead to a script: {} is none",
                    path.display()
                ));
            };
            all_options = [script::directives(&text), all_options].concat();
            recalled.script = Some(path);
        }
    }
    // The record has the directory that the job started in, and relative paths start elsewhere.
    let is_relative = |path: &str| Path::new(path).is_relative();
    if let Some(work_dir) = script::option(&all_options, "-D", "--chdir")
        && (is_relative(work_dir) || rest.first().is_some_and(|name| is_relative(name)))
    {
        return unknown(
            "it used --chdir, so the directory that it was submitted from is not recorded",
        );
    }
    Ok(recalled)
}

/// The controller has the script of an active job. Accounting has it if the site stores scripts.
pub fn script(slurm: &Slurm, job: &Job) -> Result<Option<Vec<u8>>> {
    let handle = job.handle.to_string();
    let is_active = !job.ended;
    let call = if is_active {
        slurm
            .call("scontrol")?
            .args(["write", "batch_script", &handle, "-"])
    } else if config::has(slurm, "AccountingStoreFlags", "job_script") == Some(true) {
        slurm
            .call("sacct")?
            .args(["--batch-script", "--jobs", &handle])
    } else {
        return Ok(None);
    };
    let reply = slurm.run(&call.topic("script"))?;
    if is_active {
        return Ok(reply
            .stdout
            .starts_with("#!")
            .then(|| reply.stdout.clone().into_bytes()));
    }
    // Each job that has had the number gets a heading and a rule of dashes. The newest comes last.
    let newest = reply.stdout.rsplit_once(&format!("\n{}\n", "-".repeat(80)));
    let text = newest.map(|(_, text)| text.strip_suffix('\n').unwrap_or(text));
    Ok(text
        .filter(|text| text.starts_with("#!"))
        .map(|text| text.into()))
}
