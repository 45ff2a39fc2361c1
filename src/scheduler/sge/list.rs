//! One list from the master and from accounting, between which an ended job can vanish for some seconds.

use std::collections::HashMap;

use super::{
    Sge,
    accounting::{self, Search},
    detail, ending, qacct, qstat,
    record::Record,
    values::GPU_RESOURCES,
};
use crate::{
    error::{Kind, Result},
    model::{Job, Time, Window, job::fill_in},
    parallel::both,
    scheduler::{Partial, Query, site::joined},
};

pub fn list(sge: &Sge, query: &Query) -> Result<Partial<Job>> {
    let mut all = match query.history {
        None => from_master(sge, query, false)?,
        Some(window) => with_history(sge, query, window)?,
    };
    all.failures.extend(count_gpus(sge, &mut all.items).err());
    Ok(all)
}

fn from_master(sge: &Sge, query: &Query, ended: bool) -> Result<Partial<Job>> {
    let mut live = qstat::jobs(sge, query, ended)?;
    // A running task's row lacks the submission time, which says how far back its array's records can lie.
    let needs_time = ended
        && !query.numbers.is_empty()
        && live.items.iter().any(|job| job.submitted_at.is_none() && job.id.tasks().is_some());
    if query.full || needs_time {
        live.failures.extend(detail::add_to(sge, &mut live.items).err());
    }
    Ok(live)
}

fn with_history(sge: &Sge, query: &Query, window: Window) -> Result<Partial<Job>> {
    let (live, records) = if query.numbers.is_empty() {
        both(|| from_master(sge, query, true), || records(sge, query, HashMap::new(), window))
    } else {
        let live = from_master(sge, query, true);
        let known = live.as_ref().map_or(&[][..], |live| &live.items);
        let submitted: HashMap<u32, Time> =
            known.iter().filter_map(|job| Some((job.id.number, job.submitted_at?))).collect();
        let wanted: HashMap<_, _> =
            query.unsettled_by(known).into_iter().map(|n| (n, submitted.get(&n).copied())).collect();
        if wanted.is_empty() || live.as_ref().is_err_and(|error| error.kind != Kind::Unavailable) {
            return live;
        }
        let records = records(sge, query, wanted, window);
        (live, records)
    };
    let (mut all, mut records) = match (live, records) {
        (Err(error), _) if error.kind != Kind::Unavailable => return Err(error),
        (Err(master), Err(accounts)) => return Err(joined(vec![master, accounts])),
        (Ok(mut live), Err(accounts)) => {
            live.failures.push(accounts);
            return Ok(live);
        }
        (Err(master), Ok(records)) => (Partial { items: Vec::new(), failures: vec![master] }, records),
        (Ok(live), Ok(records)) => (live, records),
    };
    if !all.failures.is_empty() {
        // After these the job went back into the queue, where it may well be still.
        records.items.retain(|record| record.ended_at.is_some() && !matches!(record.failed, 24 | 25 | 30));
    }
    all.failures.append(&mut records.failures);
    // A later job with the same number must not hide the one that was asked about.
    records.items.retain(|record| window.until.is_none() || record.submitted_at <= window.until);
    let mut ended = ending::jobs(records.items, &all.items, query.full);
    let cluster = sge.cluster();
    ended.iter_mut().for_each(|job| job.cluster = cluster.as_str().into());
    let (mut without_record, active): (Vec<Job>, Vec<Job>) = all.items.into_iter().partition(|job| job.ended);
    all.items = active;
    fill_in(&mut all.items, ended);
    if query.numbers.is_empty() {
        // One that was submitted before the window may have a record that lies before it too.
        without_record.retain(|job| job.submitted_at >= Some(window.since));
    }
    fill_in(&mut all.items, without_record);
    Ok(all)
}

fn records(sge: &Sge, query: &Query, numbers: HashMap<u32, Option<Time>>, window: Window) -> Result<Partial<Record>> {
    let listed = crate::scheduler::sorted(numbers.keys().copied());
    match accounting::search(sge, Search { users: &query.users, numbers, window })? {
        Some(records) => Ok(records),
        None => qacct::records(sge, query, &listed, window).map(Partial::from),
    }
}

/// A site may count its GPUs once for the job and not for each slot, which matters only for parallel jobs.
fn count_gpus(sge: &Sge, jobs: &mut [Job]) -> Result<()> {
    let mut in_doubt = jobs.iter_mut().filter(|job| job.gpus > Some(0) && job.cpus > Some(1)).peekable();
    if in_doubt.peek().is_some()
        && sge.complexes()?.iter().any(|c| GPU_RESOURCES.contains(&c.name.as_str()) && c.per_job)
    {
        in_doubt.for_each(|job| job.gpus = job.gpus.zip(job.cpus).map(|(gpus, slots)| gpus / slots));
    }
    Ok(())
}
