//! Rebuilds the submission of a job from its receipt, or else from what the scheduler kept.

use std::{
    ffi::OsString,
    fs,
    path::{Path, PathBuf},
};

use itertools::Itertools;

use super::{after_each, dialects};
use crate::{
    clusters::{Cluster, Clusters},
    error::{Error, Result},
    model::{
        IdSpec, Job, Options, Part, Script, Submission, TaskSet, Time,
        dialect::{Directives, NamedDependency},
        request::{After, RecalledSubmission},
        script::Origin,
    },
    program::{self, quote},
    receipts::{Bytes, Receipt, checksum},
};

pub struct Original {
    /// The directory that it was submitted from.
    pub directory: PathBuf,
    pub submission: Submission,
    /// The dependencies from flags. Without any, the directives count.
    after: Option<Vec<After>>,
    pub with_checks: bool,
    pub sent_at: Option<Time>,
}

impl Original {
    /// What the script's directives ask for, whichever scheduler they are for.
    pub fn directives(&self, cluster: &Cluster) -> Directives {
        let script = &self.submission.script;
        let used = dialects::of(script);
        used.iter()
            .find(|source| source.kind == cluster.kind.name)
            .or(used.first())
            .and_then(|source| source.dialect)
            .map(|dialect| (dialect.read)(&script.text()))
            .unwrap_or_default()
    }

    /// The dependencies on ids, and those on names. A name may stand for other jobs by now.
    pub fn dependencies(&self, cluster: &Cluster) -> (Vec<After>, Vec<NamedDependency>) {
        let options = &self.submission.options;
        let native = options
            .inherited
            .iter()
            .chain(&options.native)
            .map(|word| quote(word))
            .join(" ");
        let of_native = cluster
            .kind
            .dialect
            .map(|dialect| (dialect.read)(&format!("{} {native}", dialect.directive)).after);
        let written = of_native
            .filter(|after| !after.is_empty())
            .unwrap_or_else(|| self.directives(cluster).after);
        let mut by_id = Vec::new();
        let mut by_name = Vec::new();
        for dependency in written {
            match dependency
                .job
                .as_deref()
                .and_then(IdSpec::parse_unless_name)
            {
                Some(ids) => by_id.extend(after_each(ids, Some(dependency.condition))),
                _ => by_name.push(dependency),
            }
        }
        (self.after.clone().unwrap_or(by_id), by_name)
    }
}

fn read_script(path: &Path) -> Option<Script> {
    Script::of_bytes(&fs::read(path).ok()?, Some(path.into())).ok()
}

fn unknown(job: &Job, why: &str) -> Error {
    let id = job.id.with_part(Part::Whole);
    let recorded = job
        .details()
        .command
        .as_ref()
        .map(|line| format!("; the recorded command is: {line:.400}"));
    Error::refused(format!("job {id} cannot be run again as it was: {why}")).hint(format!(
        "give the script and its flags yourself, with '{} submit SCRIPT --retry {id}'{}",
        program::name(),
        recorded.unwrap_or_default()
    ))
}

fn warn_of_change(clusters: &Clusters, job: &Job, path: &Path) {
    clusters.ui.warn_later(format!(
        "{} has changed since job {} was submitted; the edited script will run",
        path.display(),
        job.id.with_part(Part::Whole)
    ));
}

/// Whether the file has been written since the job was submitted.
fn is_newer_than(clusters: &Clusters, path: &Path, job: &Job) -> bool {
    clusters.machine.modified(path) > job.details().first_submitted_at.or(job.submitted_at)
}

pub fn of_receipt(clusters: &Clusters, job: &Job, receipt: &Receipt) -> Result<Original> {
    let stored = &receipt.script;
    let path = stored.path.as_ref().map(Bytes::to_path);
    let script = match (
        &stored.command,
        path.as_deref().and_then(read_script),
        &stored.text,
    ) {
        (Some(command), ..) => Script::of_command(command),
        (_, Some(script), _) => script,
        (_, None, Some(text)) => {
            if let Some(path) = &path {
                clusters.ui.warn_later(format!(
                    "{} cannot be read, so the text that was submitted will run",
                    path.display()
                ));
            }
            Script {
                origin: path.clone().map(Origin::Corrected).unwrap_or_default(),
                bytes: text.to_vec(),
            }
        }
        (_, None, None) => {
            return Err(unknown(job, "its script is gone, and was too long to keep"));
        }
    };
    if let Some(path) = path.filter(|_| checksum(&script.bytes) != stored.checksum) {
        warn_of_change(clusters, job, &path);
    }
    let updated = receipt
        .updates_of(job)
        .filter_map(|update| update.after.as_ref())
        .last();
    let mut after = Vec::new();
    for stored in updated.unwrap_or(&receipt.after) {
        let ids = IdSpec::parse_list(&stored.id)?;
        after.extend(after_each(ids, Some(stored.condition)));
    }
    Ok(Original {
        directory: receipt.directory.to_path(),
        submission: Submission {
            script,
            arguments: receipt.arguments.iter().map(Bytes::to_name).collect(),
            settings: receipt.settings.clone(),
            options: receipt.options.clone(),
            tasks: receipt.array.as_deref().and_then(TaskSet::parse),
            ..Submission::default()
        },
        after: Some(after).filter(|after| updated.is_some() || !after.is_empty()),
        with_checks: !receipt.skips_checks,
        sent_at: Some(receipt.sent_at),
    })
}

/// `has_arguments` says that the user has given the script's arguments again.
pub fn of_scheduler(
    clusters: &Clusters,
    cluster: &Cluster,
    job: &Job,
    has_arguments: bool,
) -> Result<Original> {
    let recalled = recall(cluster, job)?
        .map_err(|why| unknown(job, &format!("it has no receipt, and {why}")))?;
    let script = match (&recalled.command, &recalled.script) {
        (Some(command), _) => Script::of_command(command),
        (None, Some(path)) => {
            if is_newer_than(clusters, path, job) {
                warn_of_change(clusters, job, path);
            }
            read_script(path)
                .ok_or_else(|| unknown(job, &format!("{} cannot be read", path.display())))?
        }
        (None, None) => match cluster.submitter()?.script(job)? {
            Some(text) => Script::of_bytes(&text, None)?,
            None => {
                return Err(unknown(
                    job,
                    "its script came from stdin, and the scheduler has not kept it",
                ));
            }
        },
    };
    if recalled.argument_words.len() > 1 && !has_arguments {
        let id = job.id.with_part(Part::Whole);
        let words = recalled
            .argument_words
            .iter()
            .map(|word| quote(word))
            .join(" ");
        return Err(Error::refused(format!(
            "the arguments of job {id} were recorded without quotes, so it is unknown where each one ends: {:.300}",
            recalled.argument_words.join(" ")
        ))
        .hint(format!("if each word is one argument, run '{} retry {id} -- {words}'", program::name())));
    }
    Ok(Original {
        directory: recalled.directory,
        submission: Submission {
            script,
            arguments: recalled.argument_words.iter().map(OsString::from).collect(),
            options: Options {
                native: recalled.native,
                ..Options::default()
            },
            ..Submission::default()
        },
        after: None,
        with_checks: true,
        sent_at: None,
    })
}

/// The inner error says what the scheduler does not know. The outer one is a failure to ask it.
fn recall(cluster: &Cluster, job: &Job) -> Result<std::result::Result<RecalledSubmission, String>> {
    match cluster.submitter()?.recall(&[job]).pop() {
        Some(Err(error)) if error.kind == crate::error::ErrorKind::Refused => {
            Ok(Err(error.message))
        }
        Some(recalled) => recalled.map(Ok),
        None => Ok(Err("nothing of it was kept".into())),
    }
}

/// The text of the script that a job runs or ran. The job's details must be loaded.
pub fn script_of(clusters: &Clusters, cluster: &Cluster, job: &Job) -> Result<Vec<u8>> {
    let receipt = clusters
        .receipts()
        .find(std::slice::from_ref(job))
        .remove(&job.key());
    let stored = receipt.as_ref().map(|receipt| &receipt.script);
    if let Some(text) =
        stored.and_then(|script| script.submitted_text.as_ref().or(script.text.as_ref()))
    {
        return Ok(text.to_vec());
    }
    if let Some(text) = cluster.submitter()?.script(job)? {
        return Ok(text);
    }
    let id = job.id.with_part(Part::Whole);
    let gone = |why: String| {
        Error::refused(format!("the script of job {id} is unknown: {why}")).hint(format!(
            "'{} submit' keeps a copy of each script that it submits",
            program::name()
        ))
    };
    let path = match stored.and_then(|script| script.path.as_ref()) {
        Some(path) => path.to_path(),
        None => match recall(cluster, job)?.map_err(gone)? {
            RecalledSubmission {
                command: Some(command),
                ..
            } => return Ok(Script::of_command(&command).bytes),
            RecalledSubmission {
                script: Some(path), ..
            } => path,
            _ => {
                return Err(gone(
                    "it came from stdin, and the scheduler has not kept it".into(),
                ));
            }
        },
    };
    let is_same = |script: &Script| match stored {
        Some(stored) => checksum(&script.bytes) == stored.checksum,
        None => !is_newer_than(clusters, &path, job),
    };
    let Some(script) = read_script(&path).filter(is_same) else {
        return Err(gone(format!(
            "no copy was kept, and {} has changed since",
            path.display()
        )));
    };
    clusters.ui.note(&format!(
        "no copy was kept, so this is {}, which has not changed since",
        path.display()
    ));
    Ok(script.bytes)
}
