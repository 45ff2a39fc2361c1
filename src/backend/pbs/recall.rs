//! What PBS keeps of a submission: qsub's arguments, without quotes, and its directory.

use std::path::PathBuf;

use super::{Pbs, clean, list, options, record::Record};
use crate::{
    error::{Error, Result},
    model::{Job, request::RecalledSubmission},
};

pub fn submissions(pbs: &Pbs, jobs: &[&Job]) -> Vec<Result<RecalledSubmission>> {
    let records = list::records_of(pbs, jobs.iter().copied());
    let recall = |job: &&Job| match records.as_ref().map_err(Error::clone)?.whole(job.id.number) {
        Some(record) => of_record(pbs, job, record),
        None => Err(Error::refused("PBS has forgotten it")),
    };
    jobs.iter().map(recall).collect()
}

fn of_record(pbs: &Pbs, job: &Job, record: &Record) -> Result<RecalledSubmission> {
    let line = record.text("Submit_arguments");
    if line.ends_with(clean::CUT) {
        return Err(Error::refused(
            "it was given variables with -v, and their values are not known",
        ));
    }
    let words: Vec<String> = line.split(' ').map(String::from).collect();
    let (mut options, rest) = options::parse(&words);
    let directory = PathBuf::from(job.work_dir.as_str());
    let script = match rest {
        [name] if !["", "-"].contains(&name.as_str()) => directory.join(name),
        _ => {
            return Err(Error::refused(
                "its recorded command line, which has no quotes, names no script",
            ));
        }
    };
    let Some(text) = pbs.machine.read_text(&script) else {
        return Err(Error::refused(format!(
            "{} cannot be read",
            script.display()
        )));
    };
    // A new job starts in the directory from which it is submitted.
    if !text.contains(clean::WORK_DIR)
        && pbs.machine.home_of(&job.user).as_deref() != Some(&job.work_dir)
    {
        return Err(Error::refused(
            "its script may rely on starting in the home directory",
        ));
    }
    // These were about that one submission, and not about the work.
    options.retain(|option| !"ahfz".contains(option.letter));
    Ok(RecalledSubmission {
        directory,
        script: Some(script),
        native: options
            .iter()
            .flat_map(options::QsubOption::words)
            .collect(),
        ..RecalledSubmission::default()
    })
}
