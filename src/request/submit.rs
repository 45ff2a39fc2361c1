//! Choosing a submission's scheduler, checking it, and completing it.

use super::{after, ids_on, retry, validate};
use crate::{
    backend::{Scheduler, common::submit::dialects},
    clusters::Clusters,
    error::{Error, Result},
    model::{EffectiveRequest, IdSpec, Script, Submission, TaskSet},
};

/// `after` and `retry` have the ids of those flags. Gives nothing if a retry has nothing to run.
pub fn prepare_submission<'a>(
    clusters: &'a Clusters,
    submission: &mut Submission,
    after: Option<Vec<IdSpec>>,
    retry: &[IdSpec],
    with_checks: bool,
) -> Result<Option<(&'a dyn Scheduler, EffectiveRequest)>> {
    let scheduler = choose_scheduler(clusters, &submission.script, after.iter().flatten().chain(retry))?;
    let asked = scheduler.read_directives(submission)?;
    if with_checks {
        validate::submission(&clusters.host, scheduler, submission, &asked)?;
        submission.node = submission.node.as_deref().map(|list| validate::nodes(scheduler, list)).transpose()?;
    }
    if !retry.is_empty() {
        let tasks = retry::tasks(clusters, &ids_on(scheduler, retry)?, submission, &asked)?;
        if tasks.as_ref().is_some_and(TaskSet::is_empty) {
            return Ok(None);
        }
        submission.tasks = tasks.or(submission.tasks.take());
    }
    // A scheduler may take the tasks and their throttle only together, so one that is given restates the other.
    if submission.tasks.is_some() || submission.settings.throttle.is_some() {
        let no_array = || Error::usage("--throttle is for arrays").hint("add --array");
        submission.tasks = Some(submission.tasks.take().or_else(|| asked.tasks.clone()).ok_or_else(no_array)?);
        submission.settings.throttle = submission.settings.throttle.or(asked.throttle);
    }
    submission.settings.after = after.map(|ids| after::predecessors(clusters, scheduler, &ids)).transpose()?;
    Ok(Some((scheduler, asked)))
}

/// The only scheduler here, or the one that the ids' prefixes or the script's directives name.
fn choose_scheduler<'a, 'i>(
    clusters: &'a Clusters,
    script: &Script,
    mut ids: impl Iterator<Item = &'i IdSpec>,
) -> Result<&'a dyn Scheduler> {
    clusters.require_scheduler()?;
    if clusters.schedulers().nth(1).is_some() {
        // One whose commands are installed may have no cluster, which only its first answer shows.
        clusters.ask(|scheduler| scheduler.queue_names())?;
    }
    let all: Vec<&dyn Scheduler> = clusters.schedulers().collect();
    let by_id = ids.find_map(|id| clusters.scheduler(id.scheduler.as_deref()?));
    let by_directives: Vec<_> =
        dialects(script).iter().filter_map(|dialect| clusters.scheduler(dialect.scheduler)).collect();
    match (&all[..], by_id, &by_directives[..]) {
        (&[only], ..) | (_, Some(only), _) | (_, _, &[only]) => Ok(only),
        _ => {
            let titles: Vec<_> = all.iter().map(|scheduler| scheduler.title()).collect();
            let flags: Vec<_> = all.iter().map(|scheduler| format!("--scheduler {}", scheduler.name())).collect();
            Err(Error::usage(format!("the job could go to {}", titles.join(" or to ")))
                .hint(format!("add {}, or set JOBS_SCHEDULER", flags.join(" or "))))
        }
    }
}
