//! Looks at the jobs that a job depends on, since its own record does not say what became of them.

use std::time::Duration;

use super::{
    Pbs, conditions,
    list::{self, Records},
};
use crate::{
    error::Result,
    model::{
        Job, JobNumber, Reason, State,
        reason::{Condition, Dependency},
    },
};

/// The last substate of a job that is ending. PBS has already told the jobs behind it.
const EXITED: &str = "53";
/// How often a new job is looked at while its predecessor is ending.
const MAX_LOOKS: u32 = 20;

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
    let found = list::list(pbs, &list::quiet_query(own.chain(earlier)))?.complete()?;
    let records = list::records_of(pbs, found.iter())?;
    for job in &mut jobs {
        if job.ended {
            name_the_failed(job, &found);
        } else {
            let is_missing = |on: &Dependency| named(on, &found).is_empty();
            let sees_all = dependencies(job).iter().any(is_missing)
                && !pbs.server()?.is_false("query_other_jobs");
            check_waiting(job, &records, &found, sees_all);
        }
    }
    Ok(())
}

/// Mends new jobs whose predecessor was just ending when they were submitted. PBS misses that end, but
/// looks again if it is given the same dependencies. If this fails, `why` explains the job.
pub fn catch_up(pbs: &Pbs, numbers: &[JobNumber], earlier: &[JobNumber]) -> Result<()> {
    for _ in 0..MAX_LOOKS {
        pbs.runner.refresh();
        let (records, _) = list::with_history(pbs, [numbers, earlier].concat())?;
        let mut is_ending = false;
        for record in numbers.iter().filter_map(|number| records.whole(*number)) {
            let unmet = conditions::parse(record.text("depend"));
            let has_one_with = |key, value| {
                let mut others = unmet
                    .iter()
                    .filter_map(|on| records.whole(on.id.as_ref()?.number));
                record.text("job_state") == "H" && others.any(|other| other.text(key) == value)
            };
            if has_one_with("substate", EXITED) {
                is_ending = true;
            } else if has_one_with("job_state", "F") {
                let option =
                    conditions::option(&Vec::from_iter(record.list("depend").map(String::from)));
                pbs.run_unchecked(
                    &pbs.call("qalter")
                        .args(["-W", &option, &record.name])
                        .mutating(),
                )?;
            }
        }
        if !is_ending {
            break;
        }
        pbs.machine.sleep(Duration::from_millis(500));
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
fn check_waiting(job: &mut Job, records: &Records, others: &[Job], sees_all: bool) {
    let Some(record) = records.whole(job.id.number) else {
        return;
    };
    let depend = record.text("depend");
    let unmet = conditions::parse(depend);
    // PBS does not tell the jobs behind one that was deleted while it waited, or that was already ending
    // when they were submitted. It holds them for ever.
    let is_stranded = |on: &Dependency| {
        let Some(id) = &on.id else { return false };
        let has_ended = match records.whole(id.number) {
            Some(other) => other.text("job_state") == "F",
            // The listing also lacks the jobs of other servers.
            None => {
                sees_all
                    && job
                        .server()
                        .is_some_and(|server| depend.contains(&format!(":{}.{server}@", id.number)))
            }
        };
        has_ended && record.text("job_state") == "H" && unmet.iter().any(|own| own.id == on.id)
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
        job.details_mut()
            .remarks
            .push("PBS has missed the end of that job, and will never release this one".into());
    } else if let Some(id) = failed_array.and_then(|on| on.id.as_ref()) {
        let doubt = format!(
            "a task of job {id} has failed, but PBS judges an array only by the task that ends last"
        );
        job.reason = job.reason.clone().unproven(doubt);
    }
}
