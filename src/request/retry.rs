//! Plans `retry`: which tasks run again, in which groups, and with which limits.

use std::{collections::HashSet, ffi::OsString, path::PathBuf};

use super::{
    Prepared,
    dependents::{Outstanding, outstanding},
    dialects, original,
    original::Original,
};
use crate::{
    backend::Partial,
    clusters::{Cluster, Clusters},
    error::{Error, Result},
    explain::{gather, words::advice},
    model::{
        IdSpec, Job, JobId, JobKey, Options, Part, Reason, Script, Settings, State, Submission,
        dialect::Directives, job, reason::Condition, request::After, rollup, units,
    },
    program, track,
};

/// What the user gave to `retry`. It takes the place of the old request.
pub struct Overrides {
    pub settings: Settings,
    pub options: Options,
    pub after: Option<Vec<After>>,
    pub arguments: Vec<OsString>,
    pub hold: bool,
    pub dry_run: bool,
}

/// One new submission, for a job or for the tasks of an array that get the same request.
pub struct Rerun<'a> {
    pub old: JobId,
    pub key: JobKey,
    /// How they ended, and what changes.
    pub summary: String,
    pub prepared: Prepared<'a>,
    directory: PathBuf,
    /// The old job's dependencies, and those that the user gave in their place.
    old_after: Vec<After>,
    new_after: Option<Vec<After>>,
    has_started: bool,
}

/// Plans everything before anything is submitted. Earlier jobs come first.
pub fn plan_retry<'a>(
    clusters: &'a Clusters,
    ids: Vec<IdSpec>,
    overrides: &Overrides,
) -> Result<Vec<Rerun<'a>>> {
    let mut failed = unfinished(clusters, ids)?;
    let user = clusters.machine.user()?;
    if let Some(job) = failed.iter().find(|job| job.user != user) {
        return Err(
            Error::refused(format!("job {} belongs to {}", job.id, job.user))
                .hint("only its owner can run it again"),
        );
    }
    job::sort(&mut failed);
    let Partial {
        items: cases,
        mut failures,
    } = gather::cases(clusters, &failed, false);
    if let Some(error) = failures.pop() {
        return Err(error);
    }
    let receipts = clusters.receipts().find(&cases);
    let mut reruns = Vec::new();
    for records in failed.chunk_by(|a, b| a.key() == b.key()) {
        let Some(cluster) = clusters.labelled(records[0].cluster.label) else {
            continue;
        };
        let own_cases = || cases.iter().filter(|case| case.key() == records[0].key());
        let receipt = receipts.get(&records[0].key());
        let recorded = own_cases()
            .find(|case| !case.lacks_record())
            .unwrap_or(&records[0]);
        let original = match receipt {
            Some(receipt) => original::of_receipt(clusters, recorded, receipt)?,
            None => original::of_scheduler(
                clusters,
                cluster,
                recorded,
                !overrides.arguments.is_empty(),
            )?,
        };
        let in_script = directives(cluster, &original.submission.script).settings;
        let mut groups: Vec<Group> = Vec::new();
        for record in records {
            let mut settings = original.submission.settings.clone();
            for update in receipt
                .iter()
                .flat_map(|receipt| receipt.updates_of(record))
            {
                settings = update.settings.clone().or(settings);
            }
            let case = own_cases()
                .find(|case| case.id.shares_tasks_with(&record.id))
                .unwrap_or(record);
            let change = raise_limit(case, &mut settings, &in_script, &overrides.settings)?;
            match groups.iter_mut().find(|group| group.settings == settings) {
                Some(group) => group.records.push(record.clone()),
                None => groups.push(Group {
                    records: vec![record.clone()],
                    settings,
                    change,
                }),
            }
        }
        for group in groups {
            reruns.push(group.prepare(clusters, cluster, &original, overrides)?);
        }
    }
    let retried: Vec<JobKey> = reruns.iter().map(|rerun| rerun.key).collect();
    for rerun in &reruns {
        rerun.dependencies(&retried)?;
    }
    Ok(reruns)
}

/// The newest attempt at each named job or task, if it has ended without success.
fn unfinished(clusters: &Clusters, ids: Vec<IdSpec>) -> Result<Vec<Job>> {
    let named = track::for_ended_parts(clusters, ids)?.checked()?.jobs;
    let retries = clusters.retries(&named);
    let later = track::for_ended_parts(clusters, retries.ids())?;
    if let Some(error) = later.failures.first() {
        return Err(error.clone());
    }
    let is_active = |key: JobKey| {
        named
            .iter()
            .chain(&later.jobs)
            .any(|job| job.key() == key && !job.ended)
    };
    let mut failed: Vec<Job> = Vec::new();
    let mut active = Vec::new();
    let mut seen = HashSet::new();
    for job in named
        .iter()
        .flat_map(|job| retries.latest(job, &later.jobs))
    {
        if matches!(job.id.part, Part::Component(_)) {
            return Err(Error::refused(format!(
                "job {} is heterogeneous, and cannot be run again as it was",
                job.id.number
            ))
            .hint("submit it again"));
        }
        // While its array is active, a task without a record may just have completed.
        if !job.ended || (job.lacks_record() && is_active(job.key())) {
            active.push(job);
        } else if job.state != State::Completed && seen.insert(job.id.clone()) {
            failed.push(job);
        }
    }
    job::sort(&mut active);
    for records in rollup::groups(&active) {
        let (name, id) = (program::name(), rollup::exact_id(records));
        let whole = id.with_part(Part::Whole);
        if failed.is_empty() {
            let is_retry = named.iter().all(|job| job.key() != records[0].key());
            let what = if is_retry {
                "already runs it again"
            } else {
                "has not ended"
            };
            return Err(Error::refused(format!(
                "job {whole} {what}: {:.200} is {}",
                id.to_string(),
                records[0].state
            ))
            .hint(format!(
                "'{name} wait {whole}' waits for it and '{name} kill {whole}' ends it"
            )));
        }
        clusters.ui.note(&format!(
            "{:.200} has not ended, and is left alone",
            id.to_string()
        ));
    }
    Ok(failed)
}

/// What a script's directives ask for, whichever scheduler they are for.
fn directives(cluster: &Cluster, script: &Script) -> Directives {
    let used = dialects::of(script);
    let source = used
        .iter()
        .find(|source| source.kind == cluster.kind.name)
        .or(used.first());
    source
        .and_then(|source| source.dialect)
        .map(|dialect| (dialect.read)(&script.text()))
        .unwrap_or_default()
}

/// Raises the limit that ended the job, unless a flag or an edit of the script has done so. Returns
/// the change in words.
fn raise_limit(
    case: &Job,
    settings: &mut Settings,
    in_script: &Settings,
    flags: &Settings,
) -> Result<String> {
    let (what, setting, had, edited, more, show): (_, _, _, _, _, fn(u64) -> String) =
        match case.reason.without_inference() {
            Reason::OutOfMemory if flags.memory_bytes.is_none() => {
                let had = case.memory_bytes.map(|bytes| case.per_node(bytes));
                let edited = in_script
                    .memory_bytes
                    .filter(|bytes| Some(*bytes) > had && settings.memory_bytes.is_none());
                (
                    "memory",
                    &mut settings.memory_bytes,
                    had,
                    edited,
                    advice::more_memory(case),
                    units::size,
                )
            }
            Reason::Timeout
                if flags.time_seconds.is_none()
                    && case.started_at.is_some()
                    && case.reached_time_limit() =>
            {
                let had = case.time_limit.seconds();
                let edited = in_script
                    .time_seconds
                    .filter(|seconds| Some(*seconds) > had && settings.time_seconds.is_none());
                (
                    "time",
                    &mut settings.time_seconds,
                    had,
                    edited,
                    advice::more_time(case),
                    units::exact_duration,
                )
            }
            _ => return Ok(String::new()),
        };
    let had_text = had.map_or("the default".into(), show);
    if let Some(amount) = edited.filter(|_| had.is_some()) {
        return Ok(format!(
            "{what} {had_text} -> {}, as the script now asks",
            show(amount)
        ));
    }
    let Some(more) = more else {
        return Err(Error::refused(format!(
            "{:.200} ran out of {what}, and no queue is known to allow more than {had_text}",
            case.id.to_string()
        ))
        .hint(format!(
            "choose the request yourself with --{what} and --queue; '{} why {}' says more",
            program::name(),
            case.id.with_part(Part::Whole)
        )));
    };
    *setting = Some(more.amount);
    let mut change = format!("{what} {had_text} -> {}", show(more.amount));
    if let Some(queue) = more.queue.filter(|_| flags.queue.is_none()) {
        settings.queue = Some(queue.into());
        change += &format!(", in queue {queue}");
    }
    Ok(change)
}

/// The records of one job that get the same settings.
struct Group {
    records: Vec<Job>,
    settings: Settings,
    change: String,
}

impl Group {
    fn prepare<'a>(
        self,
        clusters: &'a Clusters,
        cluster: &'a Cluster,
        original: &Original,
        overrides: &Overrides,
    ) -> Result<Rerun<'a>> {
        let old = rollup::exact_id(&self.records);
        let mut submission = Submission {
            settings: overrides.settings.clone().or(self.settings),
            options: overrides
                .options
                .clone()
                .or(original.submission.options.clone()),
            hold: overrides.hold,
            dry_run: overrides.dry_run,
            ..original.submission.clone()
        };
        if !overrides.arguments.is_empty() {
            submission.arguments.clone_from(&overrides.arguments);
        }
        let mut summary = rollup::tally_text(&rollup::tally(&self.records));
        if !self.change.is_empty() {
            summary += &format!("; {}", self.change);
        }
        enter(&original.directory, &old)?;
        let mut prepared = Prepared::new(clusters, cluster, submission, original.with_checks)?;
        prepared.retry_of = Some(old.number);
        if let Some(tasks) = old.tasks() {
            prepared.keep_tasks(tasks.clone())?;
        }
        Ok(Rerun {
            key: self.records[0].key(),
            old,
            summary,
            prepared,
            directory: original.directory.clone(),
            old_after: original.after.clone(),
            new_after: overrides.after.clone(),
            has_started: self.records.iter().any(|job| job.started_at.is_some()),
        })
    }
}

/// A scheduler tells the job which directory it was submitted from, so a retry must start there too.
fn enter(directory: &std::path::Path, old: &JobId) -> Result<()> {
    std::env::set_current_dir(directory).map_err(|error| {
        let id = old.with_part(Part::Whole);
        Error::refused(format!(
            "job {id} was submitted from {}, which cannot be entered: {error}",
            directory.display()
        ))
        .hint(format!(
            "restore that directory, or use '{} submit SCRIPT --retry {id}'",
            program::name()
        ))
    })
}

impl Rerun<'_> {
    /// The dependencies of the new job. If the old one needed a job that has failed, the new one
    /// waits for the retry of that job. `later` has the jobs whose retries are still to be submitted.
    fn dependencies(&self, later: &[JobKey]) -> Result<Option<Vec<After>>> {
        if self.new_after.is_some() {
            return Ok(self.new_after.clone());
        }
        let Prepared {
            clusters, cluster, ..
        } = self.prepared;
        let mut after = Vec::new();
        for After { id, condition } in &self.old_after {
            let id = super::id_on(cluster, id)?;
            if later.contains(&JobKey {
                cluster: cluster.id,
                number: id.number,
            }) {
                continue;
            }
            let ids = match outstanding(clusters, &id)? {
                Outstanding::Jobs(ids) => ids,
                Outstanding::Failed(failed) if *condition == Some(Condition::Succeed) => {
                    let own = self.old.with_part(Part::Whole);
                    return Err(Error::refused(format!(
                        "job {own} needs {:.200}, which did not complete",
                        failed.to_string()
                    ))
                    .hint(format!(
                        "run both again with '{} retry {} {own}', or add --after none",
                        program::name(),
                        failed.with_part(Part::Whole)
                    )));
                }
                // A job that has started had what it needed.
                Outstanding::Unknown if !self.has_started => vec![id],
                Outstanding::Failed(_) | Outstanding::Unknown => Vec::new(),
            };
            after.extend(ids.into_iter().map(|id| After {
                id,
                condition: *condition,
            }));
        }
        // An empty list overrides the dependencies in the script, which a job that never started keeps.
        Ok(Some(after).filter(|_| self.has_started || !self.old_after.is_empty()))
    }

    /// Submits it. `later` is as for `dependencies`.
    pub fn send(&mut self, later: &[JobKey]) -> Result<Partial<IdSpec>> {
        enter(&self.directory, &self.old)?;
        let after = self.dependencies(later)?;
        self.prepared.finish(after)?;
        self.prepared.send()
    }
}
