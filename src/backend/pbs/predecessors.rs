//! Looks at the jobs that a job depends on, since its own record does not say what became of them.

use super::{Pbs, conditions, list, record::Record};
use crate::{
    backend::Query,
    error::Result,
    model::{
        Job, Reason, State, Window,
        reason::{Condition, Dependency},
    },
};

pub fn check(pbs: &Pbs, jobs: &mut [Job]) -> Result<()> {
    let mut jobs: Vec<&mut Job> = jobs
        .iter_mut()
        .filter(|job| !dependencies(job).is_empty())
        .collect();
    if jobs.is_empty() {
        return Ok(());
    }
    // The jobs themselves are read again, so that all records are of the same moment.
    let own = jobs.iter().map(|job| job.id.number);
    let earlier = jobs
        .iter()
        .flat_map(|job| dependencies(job))
        .filter_map(|on| Some(on.id?.number));
    let query = Query {
        history: Some(Window::ALL),
        is_background: true,
        ..Query::of_numbers(own.chain(earlier))
    };
    let mut found = list::list(pbs, &query)?;
    if let Some(error) = found.failures.pop() {
        return Err(error);
    }
    let records = list::records_of(pbs, found.items.iter())?;
    for job in &mut jobs {
        if job.ended {
            name_the_failed(job, &found.items);
        } else if let Some(record) = records.whole(job.id.number) {
            let is_missing = |on: &Dependency| named(on, &found.items).is_empty();
            let sees_all = dependencies(job).iter().any(is_missing)
                && !pbs.server()?.is_false("query_other_jobs");
            check_waiting(job, record, &found.items, sees_all);
        }
    }
    Ok(())
}

fn dependencies(job: &Job) -> Vec<Dependency> {
    match job.reason.without_inference() {
        Reason::Dependency(on) => on.clone(),
        _ => Vec::new(),
    }
}

/// The job that a dependency names, or its tasks.
fn named<'a>(on: &Dependency, others: &'a [Job]) -> Vec<&'a Job> {
    let number = on.id.as_ref().map(|id| id.number);
    others
        .iter()
        .filter(|other| Some(other.id.number) == number)
        .collect()
}

fn has_failed(job: &&Job) -> bool {
    job.ended && job.state != State::Completed
}

/// Finds the dependencies for which PBS has deleted a job.
fn name_the_failed(job: &mut Job, others: &[Job]) {
    let mut on = dependencies(job);
    on.retain(|on| {
        let named = named(on, others);
        match on.condition {
            Condition::Fail => {
                !named.is_empty() && named.iter().all(|other| other.state == State::Completed)
            }
            Condition::Succeed => named.iter().any(has_failed),
            _ => named
                .iter()
                .any(|other| other.ended && other.reason.is_hopeless()),
        }
    });
    if !on.is_empty() {
        on.iter_mut().for_each(|on| on.hopeless = true);
        job.reason = Reason::Dependency(on);
    } else if dependencies(job)
        .iter()
        .all(|on| named(on, others).iter().any(|other| !other.ended))
    {
        job.reason =
            Reason::Unknown("PBS removed it for a dependency that its record does not show".into());
    }
}

/// `sees_all` says that no job is hidden from the user, so one that is missing has gone.
fn check_waiting(job: &mut Job, record: &Record, others: &[Job], sees_all: bool) {
    let depend = record.text("depend");
    let unmet = conditions::parse(depend);
    // If a job is deleted while it waits, PBS does not tell the jobs behind it, and holds them for ever.
    let is_stranded = |on: &Dependency| {
        let named = named(on, others);
        // The listing also lacks the jobs of other servers.
        let is_gone =
            named.is_empty()
                && sees_all
                && on.id.as_ref().zip(job.server).is_some_and(|(id, server)| {
                    depend.contains(&format!(":{}.{server}@", id.number))
                });
        let was_deleted = matches!(named[..], [other] if other.state == State::Cancelled && other.started_at.is_none() && other.id.tasks().is_none());
        record.text("job_state") == "H"
            && unmet.iter().any(|own| own.id == on.id)
            && (was_deleted || is_gone)
    };
    let mut on = dependencies(job);
    let failed_array = unmet
        .iter()
        .find(|on| on.condition == Condition::Succeed && named(on, others).iter().any(has_failed));
    if on.iter().any(is_stranded) {
        let is_inferred = on
            .iter()
            .any(|on| is_stranded(on) && named(on, others).is_empty());
        on.iter_mut().for_each(|on| on.hopeless = is_stranded(on));
        let reason = Reason::Dependency(on);
        job.reason = if is_inferred {
            reason.inferred()
        } else {
            reason
        };
        job.details_mut().remarks.push(
            "PBS never releases a job whose predecessor was deleted before it started".into(),
        );
    } else if let Some(id) = failed_array.and_then(|on| on.id.as_ref()) {
        let doubt = format!(
            "a task of job {id} has failed, but PBS judges an array only by the task that ends last"
        );
        job.reason = job.reason.clone().unproven(doubt);
    }
}
