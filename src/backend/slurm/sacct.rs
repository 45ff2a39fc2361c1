//! sacct: the jobs that accounting remembers.

use std::sync::Arc;

use super::{Slurm, config, reuse, table, values};
use crate::{
    backend::{
        Partial, Query,
        common::{comma_list, stderr_line_with},
    },
    error::{Error, Result},
    machine::process::{Call, Reply, batches},
    model::{
        Fields, Job, JobNumber, Part, Reason, State, TimeLimit, Window, job::fill_in, units::digits,
    },
};

/// Without states, a window leaves out jobs that were cancelled before they could start.
const ENDED: &str = "--state=CD,F,CA,TO,OOM,NF,PR,BF,DL";
const TOO_WIDE: &str = "Too wide of a date range";
/// The database's clock may be a little ahead of ours.
const CLOCK_SKEW: i64 = 3_600;

/// The start of 2000. sacct refuses times of too few digits.
pub const EARLIEST: i64 = 946_684_800;

const FIELDS: [&str; 23] = [
    "JobIDRaw",
    "JobID",
    "State",
    "ExitCode",
    "DerivedExitCode",
    "User",
    "Account",
    "Partition",
    "QOS",
    "WCKey",
    "NodeList",
    "AllocTRES",
    "ReqTRES",
    "ReqMem",
    "TimelimitRaw",
    "ElapsedRaw",
    "Submit",
    "Start",
    "End",
    "Priority",
    "Cluster",
    "WorkDir",
    "JobName",
];

pub fn call(slurm: &Slurm, topic: &str, fields: &[&str]) -> Result<Call> {
    Ok(slurm
        .call("sacct")?
        .topic(topic)
        .args(["--noheader", "--parsable", "--noconvert"])
        .arg(format!("--delimiter={}", *table::SEPARATOR))
        .arg(format!("--format={}", fields.join(","))))
}

/// The option that selects the jobs of these users, or of all users if there are none.
pub fn users_option(users: &[String]) -> String {
    if users.is_empty() {
        "--allusers".into()
    } else {
        format!("--user={}", users.join(","))
    }
}

/// One call for each batch of numbers.
pub fn for_numbers(call: &Call, numbers: &[JobNumber]) -> Vec<Call> {
    let numbers: Vec<String> = numbers.iter().map(JobNumber::to_string).collect();
    batches(&numbers)
        .map(|batch| call.clone().arg(format!("--jobs={}", comma_list(batch))))
        .collect()
}

/// Runs the call for each batch of numbers, and passes its rows to `read`.
pub fn read_batches<const N: usize>(
    slurm: &Slurm,
    call: &Call,
    numbers: &[JobNumber],
    mut read: impl FnMut([&str; N]) -> Option<()>,
) -> Result<()> {
    for call in for_numbers(call, numbers) {
        let Some(reply) = fetch(slurm, &call)? else {
            break;
        };
        slurm.read_rows("sacct", &reply.stdout, &mut read)?;
    }
    Ok(())
}

/// Runs sacct. Returns `None`, with a warning, if the site has no accounting.
pub fn fetch(slurm: &Slurm, call: &Call) -> Result<Option<Arc<Reply>>> {
    let reply = slurm
        .machine
        .find("sacct")
        .map(|_| slurm.run(call))
        .transpose()?;
    match reply {
        Some(reply) if stderr_line_with(&reply, &[TOO_WIDE]).is_some() => Err(Error::usage(
            "this site limits how much history one query may cover (MaxQueryTimeRange)",
        )
        .hint("choose a shorter window with --since and --until")),
        Some(reply) if stderr_line_with(&reply, &["exceeds size limit"]).is_some() => Err(
            Error::usage("that is more history than Slurm's database gives in one answer")
                .hint("choose a shorter window with --since and --until"),
        ),
        Some(reply) if stderr_line_with(&reply, &["accounting storage is disabled"]).is_none() => {
            slurm.check(call, reply).map(Some)
        }
        _ => {
            slurm.runner.ui.warn_later(
                "Slurm has no job accounting here, so ended jobs are known only for a few minutes",
            );
            Ok(None)
        }
    }
}

/// The newest run of each of these jobs, in whatever state; with no numbers, the jobs that ended in
/// the window.
pub fn jobs(
    slurm: &Slurm,
    query: &Query,
    numbers: &[JobNumber],
    window: Window,
) -> Result<Partial<Job>> {
    // The QOS costs sacct another exchange with the database, so a field that is always empty may
    // take its place.
    let fields = FIELDS.map(|name| {
        if name == "QOS" && !query.fields.contains(Fields::QOS) {
            "MaxRSSNode"
        } else {
            name
        }
    });
    let call = call(slurm, "jobs", &fields)?.arg("--allocations");
    let calls = if numbers.is_empty() {
        let now = slurm.machine.now();
        let since = window.since.max(EARLIEST);
        let call = call.args([
            users_option(&query.users),
            ENDED.into(),
            format!("--starttime=uts{since}"),
        ]);
        let ending = |until: i64| {
            call.clone()
                .arg(format!("--endtime=uts{}", until.max(since)))
        };
        let with_skew = ending(window.until.unwrap_or(now + CLOCK_SKEW));
        // `CLOCK_SKEW` can take a window of one week over a site's limit of one week. In that case,
        // query again without it.
        let is_refused = slurm.machine.find("sacct").is_some()
            && stderr_line_with(&*slurm.run(&with_skew)?, &[TOO_WIDE]).is_some();
        vec![if is_refused {
            ending(window.until.unwrap_or(now))
        } else {
            with_skew
        }]
    } else {
        for_numbers(&call, numbers)
    };
    let mut found = Partial::default();
    let mut ranges = Vec::new();
    for call in calls {
        let Some(reply) = fetch(slurm, &call)? else {
            break;
        };
        let read = slurm.read_rows("sacct", &reply.stdout, |fields| {
            let job = job(fields)?;
            let is_range = fields[1].ends_with(']');
            if is_range {
                ranges.push(job);
            } else {
                found.items.push(job);
            }
            Some(())
        });
        found.failures.extend(read.err());
    }
    reuse::drop_older_submissions(slurm, &ranges, &mut found.items);
    reuse::drop_older_submissions(slurm, &found.items, &mut ranges);
    keep_newest_runs(&mut found.items);
    // The row of a range is not always updated when tasks leave it.
    fill_in(&mut found.items, ranges);
    name_cancellers(slurm, &mut found.items);
    if !found.items.is_empty()
        && found.items.iter().all(|job| job.gpus <= Some(0))
        && config::records_gpus(slurm) != Some(true)
    {
        for job in &mut found.items {
            job.gpus = None;
        }
    }
    Ok(found)
}

/// Keeps only the newest row of each job. Accounting has a row for each run and for each resize.
fn keep_newest_runs(jobs: &mut Vec<Job>) {
    let is_old_size = |job: &Job| job.native_state == "RS";
    jobs.sort_by_cached_key(|job| {
        (
            job.id.number,
            job.id.part.clone(),
            std::cmp::Reverse(job.submitted_at),
            is_old_size(job),
        )
    });
    jobs.dedup_by(|older, newer| {
        // A resize starts a new row, whose submit time is that of the resize.
        if older.id == newer.id && is_old_size(older) && older.started_at == newer.started_at {
            newer.submitted_at = older.submitted_at;
            newer.details_mut().was_resized = true;
        }
        older.id == newer.id
    });
    for job in jobs
        .iter_mut()
        .filter(|job| job.started_at.is_some() && job.submitted_at > job.started_at)
    {
        job.submitted_at = None;
        job.details_mut().was_resized = true;
    }
}

/// Every row that accounting has for these numbers, those of earlier runs and of older jobs
/// included.
pub fn all_rows(slurm: &Slurm, numbers: &[JobNumber]) -> Result<Vec<Job>> {
    let call = call(slurm, "jobs", &FIELDS)?.args(["--allocations", "--duplicates"]);
    let mut rows = Vec::new();
    read_batches(slurm, &call, numbers, |fields| {
        rows.push(job(fields)?);
        Some(())
    })?;
    Ok(rows)
}

/// Turns the uid in "cancelled by 1001" into a user name. Only the first few uids are looked up.
fn name_cancellers(slurm: &Slurm, jobs: &mut [Job]) {
    const MAX_LOOKUPS: usize = 8;
    let mut names = std::collections::HashMap::new();
    for job in jobs {
        if let Reason::Cancelled(Some(uid)) = &mut job.reason {
            if names.len() < MAX_LOOKUPS && !names.contains_key(uid) {
                names.insert(uid.clone(), slurm.machine.login_name(uid));
            }
            *uid = names
                .get(uid)
                .cloned()
                .flatten()
                .unwrap_or_else(|| format!("uid {uid}"));
        }
    }
}

pub fn job(fields: [&str; FIELDS.len()]) -> Option<Job> {
    let [
        handle,
        id,
        state,
        status,
        worst_step,
        user,
        account,
        queue,
        qos,
        project,
        nodes,
        allocated,
        requested,
        memory,
        minutes,
        elapsed,
        submitted,
        started,
        ended,
        priority,
        cluster,
        work_dir,
        name,
    ] = fields;
    let (state, canceller) = state
        .split_once(" by ")
        .map_or((state, None), |(state, uid)| (state, Some(uid)));
    let mut job = Job {
        cluster_name: cluster.into(),
        id: values::id(id)?,
        handle: digits(handle)?,
        name: name.into(),
        user: user.into(),
        account: account.into(),
        queue: queue.into(),
        qos: qos.into(),
        project: values::project(project).into(),
        nodes: values::text(nodes).into(),
        time_limit: digits::<u32>(minutes).map_or(values::time_limit(minutes), |m| {
            TimeLimit::Seconds(u64::from(m) * 60)
        }),
        submitted_at: values::time(submitted),
        ended_at: values::time(ended),
        priority: digits::<u32>(priority).map(f64::from),
        work_dir: work_dir.into(),
        ..Job::default()
    };
    if !job.nodes.is_empty() {
        job.started_at = values::time(started);
        job.elapsed_seconds = digits(elapsed);
    }
    values::set_state(&mut job, state);
    values::Tres(if allocated.is_empty() {
        requested
    } else {
        allocated
    })
    .assign_to(&mut job);
    job.memory_bytes = job.memory_bytes.or_else(|| requested_memory(memory, &job));
    if job.ended {
        values::set_ending(&mut job, values::exit_status(status));
        match job.state {
            State::Cancelled => job.reason = Reason::Cancelled(canceller.map(String::from)),
            State::Completed
                if values::exit_status(worst_step).is_some_and(|status| status != (0, 0)) =>
            {
                job.reason = Reason::StepFailed;
            }
            // With cgroups, a step that exceeds its memory is killed, and srun then exits with code
            // 1.
            State::Failed
                if matches!(
                    values::exit_status(worst_step),
                    Some((0, values::OUT_OF_MEMORY))
                ) =>
            {
                job.end(State::OutOfMemory, Reason::OutOfMemory.inferred());
            }
            State::Failed
                if values::exit_status(worst_step).is_some_and(|status| status != (0, 0)) =>
            {
                job.details_mut().has_failed_step = true;
            }
            _ => {}
        }
    }
    // A state from a newer Slurm does not say whether the job has ended, but its end time does.
    job.ended |= job.state == State::Unknown && job.ended_at.is_some();
    (job.id.part != Part::Whole || job.id.number == job.handle).then_some(job)
}

/// ReqMem is the job's total, but up to 20.11 it is for each node (`4Gn`) or each CPU (`500Mc`).
fn requested_memory(field: &str, job: &Job) -> Option<u64> {
    let (size, times) = match field.split_at_checked(field.len().checked_sub(1)?)? {
        (size, "n") => (size, job.node_count?),
        (size, "c") => (size, job.cpus?),
        _ => (field, 1),
    };
    values::megabytes(size)?.checked_mul(times.into())
}
