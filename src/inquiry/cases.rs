//! The tasks of an array, gathered into one case for each fate.

use crate::{
    model::{Finding, Job, Part, State, TaskSet, job, rollup},
    scheduler::{Partial, Site},
};

/// Whether a user would want to hear about it without having named it.
pub fn needs_attention(job: &Job) -> bool {
    match job.state {
        State::Completed => job.finding == Finding::StepFailed,
        State::Cancelled | State::Running | State::Starting | State::Completing => false,
        State::Unknown => !job.ended,
        _ => true,
    }
}

/// One diagnosed record for each job, and for each group of an array's tasks that share a fate. Tasks that are
/// doing well are left out where others are not. With `complete`, `jobs` holds all that is known of each array.
pub fn cases(site: &Site, jobs: &[Job], complete: bool) -> Partial<Job> {
    let (mut leaders, mut ids) = (Vec::new(), Vec::new());
    for records in rollup::groups(jobs) {
        let mut fates: Vec<Vec<&Job>> = Vec::new();
        for job in records {
            match fates.iter_mut().find(|fate| fate[0].state == job.state && fate[0].finding == job.finding) {
                Some(fate) => fate.push(job),
                None => fates.push(vec![job]),
            }
        }
        let is_all = fates.len() == 1 && complete;
        for fate in fates {
            ids.push(if is_all { rollup::row_id(records) } else { rollup::exact_id(fate.iter().copied()) });
            leaders.push(Job {
                tally: vec![(fate[0].state, fate.iter().map(|job| job.count()).sum())],
                ..fate[0].clone()
            });
        }
    }
    let mut failures = site.inspect(&mut leaders, |scheduler, jobs| scheduler.describe(jobs));
    let mut cases: Vec<(Job, _)> = leaders.into_iter().zip(ids).collect();
    for records in rollup::groups(jobs).filter(|_| complete) {
        let own = cases.iter().filter(|(job, _)| job.family() == records[0].family());
        let submitted = own.filter_map(|(job, _)| job.details().array.clone()).next();
        cases.extend(without_record(records, submitted.as_ref()).map(|lost| (lost.clone(), lost.id)));
    }
    cases.sort_by_key(|(job, _)| job.family());
    let (mut leaders, ids): (Vec<Job>, _) = cases.into_iter().unzip();
    failures.extend(super::diagnose(site, &mut leaders, ids));

    let is_well =
        |job: &Job| job.finding == Finding::None && !matches!(job.state, State::Suspended | State::Completing);
    let troubled: std::collections::HashSet<_> = leaders.iter().filter(|job| !is_well(job)).map(Job::family).collect();
    leaders.retain(|job| !(is_well(job) && job.id.tasks().is_some() && troubled.contains(&job.family())));
    job::sort(&mut leaders);
    Partial { items: leaders, failures }
}

/// The tasks of an array that no record mentions. Where what was submitted is not known, only gaps can be seen.
pub fn without_record(records: &[Job], submitted: Option<&TaskSet>) -> Option<Job> {
    let first = records.first().filter(|first| !first.excerpt)?;
    let seen = TaskSet::union(records.iter().filter_map(|job| job.id.tasks()));
    let (lost, finding) = match submitted {
        Some(submitted) => (submitted.without(&seen), Finding::NoRecord),
        None if records.iter().any(|job| job.ended) => {
            (evenly_spaced(&seen)?.without(&seen), Finding::NoRecord.inferred())
        }
        None => return None,
    };
    let Job { scheduler, cluster, name, user, handle, .. } = first.clone();
    let (id, tally) = (first.id.with_part(Part::Tasks(lost.clone())), vec![(State::Unknown, lost.count())]);
    (!lost.is_empty()).then(|| Job {
        scheduler,
        cluster,
        id,
        handle,
        name,
        user,
        tally,
        ended: true,
        finding,
        ..Job::default()
    })
}

/// The smallest range with one step that holds all these tasks.
fn evenly_spaced(tasks: &TaskSet) -> Option<TaskSet> {
    fn divisor(a: u32, b: u32) -> u32 {
        if b == 0 { a } else { divisor(b, a % b) }
    }
    let first = tasks.first()?;
    let distances = tasks.runs().iter().flat_map(|run| [run.first - first, if run.count() > 1 { run.step } else { 0 }]);
    Some(TaskSet::range(first, tasks.last()?, distances.fold(0, divisor)))
}
