//! Merges the master's jobs with those in accounting. A job that has just ended may be in neither
//! for some seconds.

use std::collections::{BTreeSet, HashMap, HashSet};

use itertools::Itertools;

use super::{
    Sge, accounting, accounting::Search, attempts, details, ending, ending::Context, error_state,
    execd_log, qacct, qconf::InstanceSettings, qstat, record::Record,
};
use crate::{
    backend::{
        Partial, Query,
        common::history::{self, Sources},
    },
    error::{ErrorKind, Result},
    model::{Fields, Job, JobNumber, Time, Window, job::fill_in},
    parallel::both,
};

pub fn list(sge: &Sge, query: &Query) -> Result<Partial<Job>> {
    match query.history {
        None => from_master(sge, query),
        Some(window) => with_history(sge, query, window),
    }
}

fn from_master(sge: &Sge, query: &Query) -> Result<Partial<Job>> {
    let mut live = qstat::active(sge, query)?;
    // The row of a running task lacks the submit time, which limits how far back accounting must be
    // read.
    let needs_time = query.history.is_some()
        && !query.numbers.is_empty()
        && live
            .items
            .iter()
            .any(|job| job.submitted_at.is_none() && job.id.tasks().is_some());
    if query.fields.contains(Fields::RECORD) || needs_time {
        if let Err(error) = details::load(sge, &mut live.items) {
            live.failures.push(error);
        }
        if let Err(error) = error_state::split_by_error(sge, &mut live.items) {
            live.failures.push(error);
        }
    }
    Ok(live)
}

fn with_history(sge: &Sge, query: &Query, window: Window) -> Result<Partial<Job>> {
    let is_over = are_known_to_have_ended(sge, query);
    // The active jobs are read first. In any other order, a job that ends meanwhile would be in no
    // list.
    let live = if is_over {
        Ok(Partial::default())
    } else {
        from_master(sge, query)
    };
    let active = live.as_ref().map_or(&[][..], |live| &live.items);
    let unsettled = query.unsettled_by(active);
    if (unsettled.is_empty() && !query.numbers.is_empty())
        || live
            .as_ref()
            .is_err_and(|e| e.kind != ErrorKind::Unavailable)
    {
        return live;
    }
    let just_ended = || {
        if live.is_ok() && !is_over {
            qstat::just_ended(sge, query)
        } else {
            Vec::new()
        }
    };
    let (just_ended, records) = if query.numbers.is_empty() {
        both(just_ended, || records(sge, query, HashMap::new(), window))
    } else {
        let just_ended = just_ended();
        let submitted: HashMap<JobNumber, Time> = just_ended
            .iter()
            .chain(active)
            .filter_map(|job| Some((job.id.number, job.submitted_at?)))
            .collect();
        let wanted = unsettled
            .into_iter()
            .map(|number| (number, submitted.get(&number).copied()))
            .collect();
        (just_ended, records(sge, query, wanted, window))
    };
    let Sources {
        mut live,
        past: mut records,
        mut failures,
        has_live,
        is_live_complete,
        ..
    } = history::combine(live, records, is_final)?;
    if !has_live && !query.numbers.is_empty() {
        // Without the master, an old record of another user may have the same number as an active
        // job. Such records are dropped.
        let user = sge.machine.user().unwrap_or_default();
        let recent = sge.machine.clock().last_day().since;
        records.retain(|record| record.owner == user || record.ended_at >= Some(recent));
    }
    // A later job with the same number must not hide the one that was asked about.
    records.retain(|record| window.until.is_none() || record.submitted_at <= window.until);
    let dated = load_array_submit_times(sge, &mut live, &records);
    let mut without_record = of_newest_submissions(just_ended, &live);
    let known: Vec<Job> = live.iter().chain(&without_record).map(identity).collect();
    let ended = ended_jobs(
        sge,
        &records,
        &known,
        query.fields.contains(Fields::RECORD),
        is_live_complete && dated.is_ok(),
    );
    failures.extend(dated.err());

    let first_submitted: HashMap<JobNumber, Time> = ended
        .iter()
        .filter(|job| job.task().is_some())
        .filter_map(|it| Some((it.id.number, it.submitted_at?)))
        .collect();
    for job in live.iter_mut().chain(&mut without_record) {
        job.submitted_at = first_submitted
            .get(&job.id.number)
            .copied()
            .or(job.submitted_at);
    }
    fill_in(&mut live, ended);
    if query.numbers.is_empty() {
        // A job that was submitted before the window may also have ended before it.
        without_record.retain(|job| job.submitted_at >= Some(window.since));
    }
    fill_in(&mut live, without_record);
    Ok(Partial {
        items: live,
        failures,
    })
}

/// Whether the master has none of the query's jobs, and accounting has the end of each in the last
/// day. The master's listings then add nothing, and their time grows with the number of all jobs.
///
/// This is checked only if the query wants `Fields::RECORD`, which needs `qstat -j` for an active
/// job anyway. For an array the answer is no, because some of its tasks may have no record.
fn are_known_to_have_ended(sge: &Sge, query: &Query) -> bool {
    let numbers = &query.numbers;
    if numbers.is_empty() || !query.fields.contains(Fields::RECORD) {
        return false;
    }
    // Every listing needs the site's resources, which the runner then has in its cache.
    let (_, has_none) = both(|| sge.counting(), || details::has_none_of(sge, numbers));
    if !has_none {
        return false;
    }
    let search = Search {
        users: &[],
        numbers: numbers.iter().map(|number| (*number, None)).collect(),
        window: sge.machine.clock().last_day(),
    };
    let Ok(Some(records)) = accounting::search(sge, search) else {
        return false;
    };
    // The newest record comes first. A parallel task's record can come long before that of its job.
    let ended: HashSet<JobNumber> = records
        .items
        .iter()
        .filter(|record| !record.is_parallel_task)
        .unique_by(|record| record.number)
        .filter(|record| record.task == 0 && is_final(record))
        .map(|record| record.number)
        .collect();
    numbers.iter().all(|number| ended.contains(number))
}

/// After the codes 24, 25 and 30 the job went back into the queue.
fn is_final(record: &Record) -> bool {
    record.ended_at.is_some() && !matches!(record.failed, 24 | 25 | 30)
}

/// A copy with only the fields that distinguish jobs of the same number.
fn identity(job: &Job) -> Job {
    Job {
        id: job.id.clone(),
        user: job.user.clone(),
        submitted_at: job.submitted_at,
        ..Job::default()
    }
}

/// Drops the ended jobs whose number an active job of another owner has taken.
fn of_newest_submissions(mut just_ended: Vec<Job>, active: &[Job]) -> Vec<Job> {
    let owners: HashMap<JobNumber, &str> = active
        .iter()
        .map(|job| (job.id.number, &*job.user))
        .collect();
    just_ended.retain(|job| {
        owners
            .get(&job.id.number)
            .is_none_or(|owner| *owner == job.user)
    });
    just_ended
}

/// Loads the submit time of each running array whose newest record may belong to an older job of
/// the same number.
fn load_array_submit_times(sge: &Sge, active: &mut [Job], records: &[Record]) -> Result<()> {
    // The earliest time at which each array is known to have had its number.
    let mut since: HashMap<JobNumber, Option<Time>> = HashMap::new();
    for job in active.iter().filter(|job| job.id.tasks().is_some()) {
        let known = since.entry(job.id.number).or_insert(job.started_at);
        *known = if job.submitted_at.is_some() {
            None
        } else {
            (*known).min(job.started_at)
        };
    }
    let mut uncertain = BTreeSet::new();
    for record in records {
        if let Some(Some(since)) = since.remove(&record.number)
            && record.ended_at < Some(since)
        {
            uncertain.insert(record.number);
        }
    }
    let times = details::submit_times(sge, &Vec::from_iter(uncertain))?;
    for job in active {
        job.submitted_at = job.submitted_at.or(times.get(&job.id.number).copied());
    }
    Ok(())
}

/// Builds one job for each job or task in the records. If a record does not show why a job was
/// killed, the queue's limits and the host's log are read too.
fn ended_jobs(
    sge: &Sge,
    records: &[Record],
    known: &[Job],
    full: bool,
    master_answers: bool,
) -> Vec<Job> {
    let groups = attempts::group(records, known);
    let counting = sge.counting();
    let context = Context {
        counting: &counting,
        queues: &InstanceSettings::default(),
        full,
    };
    let mut jobs = Vec::new();
    let mut unclear = Vec::new();
    let mut instances = BTreeSet::new();
    for attempts in &groups {
        let Some(ended) = ending::job(attempts, context) else {
            continue;
        };
        match ended.instance_to_read.filter(|_| master_answers) {
            Some(instance) => {
                instances.insert(instance);
                unclear.push(attempts);
            }
            None => jobs.push(ended.job),
        }
    }
    // The pattern keeps qconf from stopping at an instance that no longer exists.
    let patterns: Vec<String> = instances
        .into_iter()
        .map(|instance| instance + "*")
        .collect();
    let queues = sge.instance_settings(&patterns).unwrap_or_default();
    let mut still_unclear = Vec::new();
    for ended in unclear.into_iter().filter_map(|it| {
        ending::job(
            it,
            Context {
                queues: &queues,
                ..context
            },
        )
    }) {
        if ended.instance_to_read.is_some() {
            still_unclear.push(ended.job)
        } else {
            jobs.push(ended.job)
        }
    }
    execd_log::confirm(sge, still_unclear.iter_mut());
    jobs.append(&mut still_unclear);
    let cluster = sge.cluster();
    for job in &mut jobs {
        job.cluster_name = cluster.as_str().into();
    }
    jobs
}

fn records(
    sge: &Sge,
    query: &Query,
    numbers: HashMap<JobNumber, Option<Time>>,
    window: Window,
) -> Result<Partial<Record>> {
    let listed = crate::backend::common::sorted_unique(numbers.keys().copied());
    match accounting::search(
        sge,
        Search {
            users: &query.users,
            numbers,
            window,
        },
    )? {
        Some(records) => Ok(records),
        None => qacct::records(sge, query, &listed, window).map(Partial::from),
    }
}
