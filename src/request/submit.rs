//! The steps of a submission: translate it, check it, send it, and keep a receipt.

use itertools::Itertools;

use super::{after, dialects, id_on, translate, unfinished, validate, variables};
use crate::{
    backend::Partial,
    clusters::{Cluster, Clusters},
    error::{Error, ErrorKind, Result},
    model::{
        EffectiveRequest, IdSpec, JobId, JobNumber, Script, Submission, TaskSet,
        dialect::NamedDependency,
        request::{After, Forecast, Predecessor},
        script::Origin,
    },
    receipts::{Bytes, Receipt, StoredDependency, StoredScript},
};

/// A submission that has been checked for one cluster.
pub struct Prepared<'a> {
    pub(super) clusters: &'a Clusters,
    pub cluster: &'a Cluster,
    /// As the user gave it. The receipt keeps this.
    original: Submission,
    pub submission: Submission,
    pub request: EffectiveRequest,
    pub(super) with_checks: bool,
    is_translated: bool,
    /// The dependencies in a translated script.
    named_after: Vec<NamedDependency>,
    pub(super) retry_of: Vec<JobNumber>,
    /// In a dry run: it would wait for a retry that has not been submitted.
    pub(super) waits_for_retry: bool,
}

impl<'a> Prepared<'a> {
    pub fn new(
        clusters: &'a Clusters,
        cluster: &'a Cluster,
        original: Submission,
        with_checks: bool,
    ) -> Result<Prepared<'a>> {
        let mut submission = original.clone();
        let mut named_after = Vec::new();
        let mut is_translated = false;
        let used = dialects::of(&original.script);
        if with_checks && let Some(translation) = translate(clusters, cluster, &original)? {
            if let Some(refusal) = translation.refusal {
                return Err(refusal);
            }
            for note in &translation.notes {
                clusters.ui.note(note);
            }
            (submission, named_after, is_translated) =
                (translation.submission, translation.after, true);
        } else if let Some(other) = used.first()
            && used.iter().all(|source| source.kind != cluster.kind.name)
        {
            clusters.ui.warn_later(format!(
                "with --no-checks, the script's {} directives are ignored",
                other.prefix
            ));
        }
        let request = cluster.submitter()?.read_directives(&submission)?;
        if with_checks {
            validate::submission(clusters, cluster, &submission, &request)?;
            if let Some(list) = &submission.options.node {
                submission.options.node = Some(validate::nodes(cluster, list)?);
            }
        }
        Ok(Prepared {
            clusters,
            cluster,
            original,
            submission,
            request,
            with_checks,
            is_translated,
            named_after,
            retry_of: Vec::new(),
            waits_for_retry: false,
        })
    }

    /// Keeps only the tasks that did not complete in these jobs. Returns false if none are left.
    pub fn keep_unfinished(&mut self, ids: &[IdSpec]) -> Result<bool> {
        let ids: Vec<IdSpec> = ids
            .iter()
            .map(|id| id_on(self.cluster, id))
            .collect::<Result<_>>()?;
        // A translated script has the array's shape as constants, so it needs no warning about that.
        let submission = Submission {
            script: if self.is_translated {
                Script::default()
            } else {
                self.submission.script.clone()
            },
            ..self.submission.clone()
        };
        let tasks = unfinished::tasks(self.clusters, &ids, &submission, &self.request)?;
        self.retry_of = ids.iter().map(|id| id.number).collect();
        let is_empty = tasks.as_ref().is_some_and(TaskSet::is_empty);
        self.submission.tasks = tasks.or(self.submission.tasks.take());
        Ok(!is_empty)
    }

    /// Keeps only these tasks. The script still sees the shape of the whole array.
    pub(super) fn keep_tasks(&mut self, tasks: TaskSet) -> Result<()> {
        if let (Some(dialect), Some(whole), false) = (
            self.cluster.kind.dialect,
            &self.request.tasks,
            self.is_translated,
        ) {
            let script = &mut self.submission.script;
            let shape = variables::array_shape(dialect, script, whole);
            // A directive may name the interpreter, which then takes the place of the `#!` line.
            let interpreter = (dialect.read)(&script.text()).interpreter;
            let runnable = script.with_interpreter(interpreter.as_deref());
            if !shape.is_empty() && interpreter.is_some() && !runnable.is_shell_script() {
                self.clusters.ui.warn_later("the script reads the first, last or count of its tasks, which now describe only those that run again");
            } else if !shape.is_empty() {
                let repeated = Some(dialect.directive).filter(|_| dialect.stops_at_first_command);
                *script = runnable.with_prelude("", &shape, repeated)?;
            }
        }
        self.submission.tasks = Some(tasks);
        Ok(())
    }

    /// Completes the submission. `after` has the dependencies that replace those of the script.
    pub fn finish(&mut self, after: Option<Vec<After>>) -> Result<()> {
        let Prepared {
            submission,
            request,
            ..
        } = self;
        // A scheduler may accept the tasks and their throttle only as one option. If a flag sets one
        // of them, the other is copied from the script's directives.
        if submission.tasks.is_some() || submission.settings.throttle.is_some() {
            submission.tasks = submission.tasks.take().or_else(|| request.tasks.clone());
            if submission.tasks.is_none() {
                return Err(Error::usage("--throttle is for arrays").hint("add --array"));
            }
            submission.settings.throttle = submission.settings.throttle.or(request.throttle);
            request.tasks.clone_from(&submission.tasks);
        }
        let after = match after {
            None if !self.named_after.is_empty() => Some(translate::dependencies(
                self.clusters,
                self.cluster,
                &self.named_after,
                &request.name,
            )?),
            after => after,
        };
        submission.settings.after = after
            .map(|after| after::predecessors(self.clusters, self.cluster, &after))
            .transpose()?;
        Ok(())
    }

    /// Submits it, and returns the new ids. In a dry run there are none, and the scheduler is asked
    /// what it would do.
    pub fn send(&self) -> Result<Partial<IdSpec>> {
        let Prepared {
            clusters,
            cluster,
            submission,
            ..
        } = self;
        let submitter = cluster.submitter()?;
        let sent_at = clusters.machine.now();
        let Partial {
            items,
            mut failures,
        } = submitter.submit(submission, &self.request);
        if submission.dry_run
            && failures.is_empty()
            && self.with_checks
            && !clusters.machine.is_demo()
        {
            failures.extend(self.report_forecast().err());
        } else if let Some(refusal) = failures
            .first_mut()
            .filter(|error| error.kind == ErrorKind::Refused && !submission.dry_run)
            && let Ok(Forecast::Refused(obstacle)) = submitter.forecast(submission)
            && let Some(explained) = self.explained("refused the job", &obstacle)
        {
            *refusal = self.with_gpu_queue(explained);
        }
        let mut ids = Vec::new();
        for mut job in items {
            let mut receipt = Receipt {
                number: job.id.number,
                tasks: job.tasks.map(|tasks| tasks.to_string()),
                sent_at,
                ..self.receipt()
            };
            if let Some(name) = &job.id.cluster_name {
                receipt.cluster.clone_from(name);
                if cluster.id.is_named() {
                    let label = cluster.id.label;
                    clusters.ui.warn_later(format!("a directive sent the job from {label} to the cluster {name}, so its id works only in a login on {label}"));
                }
            }
            if let Err(error) = clusters.receipts().save(&receipt) {
                clusters.ui.warn_later(format!("the job was submitted, but its receipt for retry and logs cannot be saved in {error}"));
            }
            if job.id.cluster_name.is_none() {
                job.id.prefix = clusters.prefix(cluster.id).map(String::from);
            }
            ids.push(job.id);
        }
        Ok(Partial {
            items: ids,
            failures,
        })
    }

    fn receipt(&self) -> Receipt {
        let Prepared {
            clusters,
            original,
            submission,
            request,
            ..
        } = self;
        let directory = clusters.machine.current_dir();
        let mut settings = original.settings.clone();
        // A script from another machine has no path here, from which a retry could take the name.
        if let Origin::Sent(_) = original.script.origin {
            settings.name.get_or_insert(request.name.clone());
        }
        Receipt {
            retry_of: self.retry_of.clone(),
            cluster: self.cluster.id.in_receipts().into(),
            user: clusters.machine.user().unwrap_or_default().into(),
            accepted_at: clusters.machine.now(),
            work_dir: Bytes::of_name(request.work_dir.components().as_path()),
            script: StoredScript::new(&original.script, &submission.script, &directory),
            directory: Bytes::of_name(directory),
            arguments: original.arguments.iter().map(Bytes::of_name).collect(),
            settings,
            options: original.options.clone(),
            skips_checks: !self.with_checks,
            array: original.tasks.as_ref().map(TaskSet::to_string),
            after: stored(submission.settings.after.as_deref().unwrap_or_default()),
            logs: request.log_patterns.clone(),
            ..Receipt::default()
        }
    }
}

pub fn stored(after: &[Predecessor]) -> Vec<StoredDependency> {
    let store = |other: &Predecessor| StoredDependency {
        id: JobId {
            prefix: None,
            ..other.id.clone()
        }
        .to_string(),
        condition: other.condition,
    };
    after.iter().map(store).collect()
}

/// Returns the only cluster, or else the one that the ids' prefixes or the script's directives
/// name.
pub fn choose_cluster<'a, 'i>(
    clusters: &'a Clusters,
    script: &Script,
    mut ids: impl Iterator<Item = &'i IdSpec>,
) -> Result<&'a Cluster> {
    clusters.require_one()?;
    if let Some(error) = clusters.unlisted.get() {
        return Err(error.clone());
    }
    if clusters.are_several() || clusters.has_reserve() {
        clusters.drop_absent()?;
    }
    let all: Vec<&Cluster> = clusters.iter().collect();
    let by_id = ids.find_map(|id| clusters.labelled(id.prefix.as_deref()?));
    if let Some(cluster) = by_id {
        clusters.require_chosen(cluster)?;
    }
    let by_directives: Vec<_> = dialects::of(script)
        .iter()
        .filter_map(|dialect| {
            clusters
                .iter()
                .find(|cluster| cluster.kind.name == dialect.kind)
        })
        .collect();
    match (&all[..], by_id, &by_directives[..]) {
        (&[only], ..) | (_, Some(only), _) => Ok(only),
        _ if clusters.has_named() => {
            let labels = all.iter().map(|cluster| cluster.id.label).join(" or to ");
            Err(
                Error::usage(format!("the job could go to {labels}")).hint(
                    "name one with -M; for a job without dependencies, --dry-run compares their start times",
                ),
            )
        }
        (_, _, &[only]) => Ok(only),
        _ => {
            let titles = all.iter().map(|cluster| cluster.kind.title).join(" or to ");
            let flags = all
                .iter()
                .map(|cluster| format!("--scheduler {}", cluster.kind.name))
                .join(" or ");
            Err(Error::usage(format!("the job could go to {titles}"))
                .hint(format!("add {flags}, or set JOBS_SCHEDULER")))
        }
    }
}
