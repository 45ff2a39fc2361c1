//! Plans `retry`: which tasks run again, in which groups, and with which limits.

use std::{ffi::OsString, path::PathBuf};

use itertools::Itertools;

use super::{
    Prepared, after_each,
    dependents::{Outstanding, move_dependents, needs_success, outstanding, uncovered},
    original,
    original::Original,
    translate,
};
use crate::{
    backend::{Partial, common::comma_list},
    clusters::{Cluster, Clusters},
    error::{Error, Result},
    explain::{gather, words::advice},
    model::{
        IdSpec, Job, JobId, JobKey, Options, Part, Reason, Settings, State, Submission, Time,
        dialect::NamedDependency, job, reason::Condition, request::After, rollup, units,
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

pub struct RetryPlan<'a> {
    clusters: &'a Clusters,
    reruns: Vec<Rerun<'a>>,
    /// All attempts at the named work. Other jobs may wait for any of them.
    attempts: Vec<JobKey>,
    is_dry_run: bool,
}

/// One new submission, for a job or for the tasks of an array that get the same request.
struct Rerun<'a> {
    old: JobId,
    /// How they ended, and what changes.
    summary: String,
    prepared: Prepared<'a>,
    directory: PathBuf,
    /// The old job's dependencies, and those that the user gave in their place.
    old_after: Vec<After>,
    by_name: Vec<NamedDependency>,
    new_after: Option<Vec<After>>,
    has_started: bool,
    /// The time in the old job's receipt.
    sent_at: Option<Time>,
}

/// Plans everything before anything is submitted. Earlier jobs come first.
pub fn plan_retry<'a>(
    clusters: &'a Clusters,
    ids: Vec<IdSpec>,
    overrides: &Overrides,
) -> Result<RetryPlan<'a>> {
    let Unfinished {
        mut failed,
        attempts,
    } = unfinished(clusters, ids)?;
    let user = clusters.machine.user()?;
    if let Some(job) = failed.iter().find(|job| job.user != user) {
        return Err(
            Error::refused(format!("job {} belongs to {}", job.id, job.user))
                .hint("only its owner can run it again"),
        );
    }
    job::sort(&mut failed);
    let cases = gather::cases(clusters, &failed, false).complete()?;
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
        let in_script = original.directives(cluster).settings;
        let mut groups: Vec<Group> = Vec::new();
        let parts = records.iter().flat_map(|record| {
            receipt.map_or(vec![record.clone()], |it| it.split_by_updates(record))
        });
        for record in &Vec::from_iter(parts) {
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
    let planned: Vec<JobId> = reruns.iter().map(|rerun| rerun.old.clone()).collect();
    for rerun in &mut reruns {
        rerun.dependencies(&planned)?;
    }
    Ok(RetryPlan {
        clusters,
        reruns,
        attempts: clusters.with_earlier_attempts(attempts),
        is_dry_run: overrides.dry_run,
    })
}

struct Unfinished {
    failed: Vec<Job>,
    /// The named jobs and their retries.
    attempts: Vec<JobKey>,
}

/// The newest attempt at each named job or task, if it has ended without success.
fn unfinished(clusters: &Clusters, ids: Vec<IdSpec>) -> Result<Unfinished> {
    let named = track::for_ended_parts(clusters, ids)?.checked()?.jobs;
    let retries = clusters.retries(&named);
    let later = track::for_ended_parts(clusters, retries.ids())?;
    later.require_answer()?;
    let is_active = |key: JobKey| {
        named
            .iter()
            .chain(&later.jobs)
            .any(|job| job.key() == key && !job.ended)
    };
    let mut failed: Vec<Job> = Vec::new();
    let mut active = Vec::new();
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
        } else if job.state != State::Completed {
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
                "is a retry that has not ended"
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
    Ok(Unfinished {
        failed: failed.into_iter().unique_by(|job| job.id.clone()).collect(),
        attempts: named
            .iter()
            .chain(&later.jobs)
            .map(Job::key)
            .dedup()
            .collect(),
    })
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
        let mut summary = rollup::tally(&self.records)
            .iter()
            .map(|(state, _)| state.name())
            .join(", ");
        if !self.change.is_empty() {
            summary += &format!("; {}", self.change);
        }
        let (old_after, by_name) = original.dependencies(cluster);
        enter(&original.directory, &old)?;
        let mut prepared = Prepared::new(clusters, cluster, submission, original.with_checks)?;
        prepared.retry_of = vec![old.number];
        if let Some(tasks) = old.tasks() {
            prepared.keep_tasks(tasks.clone())?;
        }
        Ok(Rerun {
            old,
            summary,
            prepared,
            directory: original.directory.clone(),
            old_after,
            by_name,
            sent_at: original.sent_at,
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
    /// waits for the retry of that job. `planned` has the retries that are not submitted yet.
    fn dependencies(&mut self, planned: &[JobId]) -> Result<Option<Vec<After>>> {
        if self.new_after.is_some() {
            return Ok(self.new_after.clone());
        }
        let Prepared {
            clusters, cluster, ..
        } = self.prepared;
        let mut after = translate::dependencies(
            clusters,
            cluster,
            &self.by_name,
            &self.prepared.request.name,
        )?;
        self.prepared.waits_for_retry = false;
        for After { id, condition } in &self.old_after {
            let id = super::id_on(cluster, id)?;
            let ids = match outstanding(clusters, &id)? {
                // A job that has started had what it needed.
                Outstanding::Unknown if self.has_started => Vec::new(),
                Outstanding::Unknown => vec![id],
                _ if *condition == Some(Condition::Fail) => vec![id],
                Outstanding::Jobs(ids) => ids,
                Outstanding::Failed(failures) => {
                    if let Some(failed) = uncovered(&failures, planned) {
                        // Any end will do, and some tasks may not have ended yet.
                        if !condition.is_some_and(|it| needs_success(it, cluster)) {
                            after.push(After {
                                id,
                                condition: *condition,
                            });
                            continue;
                        }
                        let (name, own) = (program::name(), self.old.with_part(Part::Whole));
                        return Err(Error::refused(format!(
                            "job {own} needs {:.200}, which did not complete",
                            failed.to_string()
                        ))
                        .hint(format!(
                            "run both again with '{name} retry {} {own}', or add --after none",
                            failed.with_part(Part::Whole)
                        )));
                    }
                    self.prepared.waits_for_retry = true;
                    Vec::new()
                }
            };
            after.extend(after_each(ids, *condition));
        }
        // An empty list overrides the dependencies in the script, which a job that never started keeps.
        let is_known = !self.old_after.is_empty() || !self.by_name.is_empty();
        Ok(Some(after).filter(|_| self.has_started || is_known))
    }

    /// Submits it. `planned` is as for `dependencies`. It also waits for the end of `previous`.
    fn send(&mut self, planned: &[JobId], previous: Option<&IdSpec>) -> Result<Partial<IdSpec>> {
        enter(&self.directory, &self.old)?;
        let mut after = self.dependencies(planned)?;
        if let Some(id) = previous {
            after.get_or_insert_default().push(After {
                id: id.clone(),
                condition: Some(Condition::End),
            });
        }
        self.prepared.finish(after)?;
        self.prepared.send()
    }

    fn throttle(&self) -> Option<u32> {
        let Prepared {
            submission,
            request,
            ..
        } = &self.prepared;
        submission
            .settings
            .throttle
            .or(request.throttle)
            .filter(|most| *most > 0)
    }

    /// Whether both run tasks of one submission. A scheduler may have made several jobs of it.
    fn is_of_same_array(&self, other: &Rerun) -> bool {
        let (own, others) = (&self.prepared.submission, &other.prepared.submission);
        self.old.with_part(Part::Whole) == other.old.with_part(Part::Whole)
            || (self.sent_at.is_some()
                && (self.sent_at, &self.directory) == (other.sent_at, &other.directory)
                && (&own.script.bytes, &own.arguments) == (&others.script.bytes, &others.arguments))
    }
}

impl<'a> RetryPlan<'a> {
    /// Submits the reruns, and hands each result to `submitted`. Then it moves the jobs that waited.
    /// Returns what else failed.
    pub fn carry_out(
        mut self,
        mut submitted: impl FnMut(&Prepared, Partial<IdSpec>),
    ) -> Vec<Error> {
        let ui = &self.clusters.ui;
        if self.reruns.is_empty() {
            ui.note("everything completed, so there is nothing to run again");
        }
        let planned: Vec<JobId> = self
            .reruns
            .iter()
            .filter(|_| self.is_dry_run)
            .map(|rerun| rerun.old.clone())
            .collect();
        let mut errors = Vec::new();
        let mut previous = None;
        for position in 0..self.reruns.len() {
            if !self.shares_throttle_with_previous(position) {
                previous = None;
            }
            let rerun = &mut self.reruns[position];
            let old = format!("{:.200} ({})", rerun.old.to_string(), rerun.summary);
            if self.is_dry_run {
                ui.note(&format!("{old} would run again"));
            }
            match rerun.send(&planned, previous.as_ref()) {
                Ok(new) => {
                    if !new.items.is_empty() {
                        ui.note(&format!(
                            "{old} runs again as job {}",
                            comma_list(&new.items)
                        ));
                    }
                    previous = new.items.last().cloned();
                    submitted(&rerun.prepared, new);
                }
                Err(error) => errors.push(error),
            }
        }
        let moved = move_dependents(
            self.clusters,
            &self.attempts,
            Some(&planned[..]).filter(|_| self.is_dry_run),
        );
        errors.extend(moved.unwrap_or_else(|error| vec![error]));
        errors
    }

    /// Each job has a throttle of its own. If the reruns of one array could together exceed it, they
    /// run one after another.
    fn shares_throttle_with_previous(&self, position: usize) -> bool {
        let rerun = &self.reruns[position];
        let tasks: u64 = self
            .reruns
            .iter()
            .filter(|other| rerun.is_of_same_array(other))
            .filter_map(|other| other.old.tasks())
            .map(|tasks| tasks.count())
            .sum();
        position > 0
            && rerun.is_of_same_array(&self.reruns[position - 1])
            && rerun.throttle().is_some_and(|most| tasks > most.into())
    }
}
