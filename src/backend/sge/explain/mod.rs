//! Why a job is pending.
//!
//! Most sites turn the scheduler's messages off (`schedd_job_info`). So the master is asked for two
//! trials (`qalter -w`): one on an empty cluster, and one on the cluster as it is now.
//!
//! A failed trial on the empty cluster does not prove that the job can never start. That cluster
//! has no load values, and it keeps its reservations and exclusive jobs. The proof comes from the
//! site's settings, in `capacity`.

mod capacity;
mod feasibility;
mod reason;
mod rejection;
mod request;
mod trial;

use std::{cell::OnceCell, collections::HashMap, thread};

use itertools::Itertools;

pub use self::trial::reasons as trial_reasons;
use self::{
    capacity::Capacity,
    feasibility::Feasibility,
    reason::{Explainer, Explanation, Trials},
    request::JobRequest,
};
use super::{Sge, conditions, details, execd_log, qconf, xml::Element};
use crate::{
    error::{Error, Result},
    model::{Job, JobNumber, Reason, State, reason::Holder},
    parallel::join,
    program,
};

/// A trial costs the master a scheduling run, so only this many different requests are tried.
const MAX_TRIALS: usize = 50;

pub fn explain(sge: &Sge, jobs: &mut [Job]) -> Result<()> {
    execd_log::confirm(sge, jobs.iter_mut());
    // The letter `s` means that the job itself was suspended. The other letters mean that its queue
    // was.
    for job in jobs
        .iter_mut()
        .filter(|job| job.state == State::Suspended && !job.native_state.contains('s'))
    {
        job.details_mut().suspended_by = Some(Holder::Admin);
    }
    conditions::explain(sge, jobs)?;
    let capacity = OnceCell::new();
    explain_pending(sge, jobs, &capacity)?;
    check_delayed_jobs(sge, jobs, &capacity);
    Ok(())
}

/// The settings take several calls, so they are read only for a job that needs them.
fn capacity_in<'a>(sge: &Sge, cell: &'a OnceCell<Result<Capacity>>) -> Result<&'a Capacity> {
    cell.get_or_init(|| Capacity::read(sge))
        .as_ref()
        .map_err(Error::clone)
}

/// Checks the jobs that wait for a begin time or a dependency. If such a job could not start after
/// that either, it gets that reason instead.
fn check_delayed_jobs(sge: &Sge, jobs: &mut [Job], capacity: &OnceCell<Result<Capacity>>) {
    let mut reasons: HashMap<_, Option<Reason>> = HashMap::new();
    for job in jobs
        .iter_mut()
        .filter(|job| job.state == State::Pending && native(job, "ar").is_empty())
    {
        if !matches!(job.reason, Reason::Dependency(_) | Reason::BeginTime(_))
            || job.reason.is_hopeless()
        {
            continue;
        }
        let Ok(capacity) = capacity_in(sge, capacity) else {
            return;
        };
        let reason = reasons.entry(request_of(job)).or_insert_with(|| {
            let feasibility = Feasibility::new(
                capacity,
                JobRequest::of(job, &capacity.counting),
                Vec::new(),
            );
            if feasibility.has_no_slots() {
                None
            } else if feasibility.fits(&feasibility.request) {
                feasibility
                    .closed_reason()
                    .filter(|it| !matches!(it, Reason::Unknown(_)))
            } else {
                Some(feasibility.unsatisfiable_reason(job))
            }
        });
        if let Some(reason) = reason {
            job.reason = reason.clone();
        }
    }
}

/// A key that is equal for jobs that the scheduler treats in the same way.
fn request_of(job: &Job) -> [String; 6] {
    let part = |name| native(job, name).to_string();
    [
        job.user.to_string(),
        part("hard_resource_list"),
        part("hard_queue_list"),
        part("parallel_environment"),
        part("project"),
        part("ar"),
    ]
}

fn explain_pending(
    sge: &Sge,
    jobs: &mut [Job],
    capacity: &OnceCell<Result<Capacity>>,
) -> Result<()> {
    let mut groups: Vec<Vec<&mut Job>> = jobs
        .iter_mut()
        .filter(|job| job.state == State::Pending && job.reason == Reason::NotLookedUp)
        .into_group_map_by(|job| request_of(job))
        .into_values()
        .sorted_by_key(|group| group[0].id.number)
        .collect();
    if groups.len() > MAX_TRIALS {
        sge.runner.ui.warn_later(format!(
            "only the first {MAX_TRIALS} different requests were tested; \
             name the other jobs by id"
        ));
        groups.truncate(MAX_TRIALS);
    }
    if groups.is_empty() || sge.machine.find("qalter").is_none() {
        return Ok(());
    }
    let numbers: Vec<JobNumber> = groups.iter().map(|group| group[0].id.number).collect();
    let (empty, now, settings) = thread::scope(|scope| {
        let empty = scope.spawn(|| trial::run(sge, "v", &numbers));
        let now = scope.spawn(|| trial::run(sge, "p", &numbers));
        let settings = sge.qconf(&["-ssconf"]);
        (join(empty), join(now), settings)
    });
    let empty = empty?;
    let now = now?;
    let denied: Vec<JobNumber> = numbers
        .iter()
        .zip(&now)
        .filter(|(_, trial)| trial.denied)
        .map(|(it, _)| *it)
        .collect();
    let messages = trial::from_scheduler_messages(sge, &denied)?;
    let max_jobs = qconf::Table::parse(&settings?).cap("maxujobs");
    let explainer = Explainer {
        sge,
        max_jobs,
        capacity,
        own_rules: OnceCell::new(),
    };
    for ((group, empty), now) in groups.into_iter().zip(&empty).zip(&now) {
        let trials = if now.denied {
            Trials {
                empty: None,
                now: messages.get(&group[0].id.number),
            }
        } else {
            Trials {
                empty: Some(empty),
                now: Some(now),
            }
        };
        let Explanation { reason, remarks } = explainer.reason(group[0], trials)?;
        for job in group {
            job.reason = reason.clone();
            job.details_mut().remarks.clone_from(&remarks);
        }
    }
    Ok(())
}

/// Refuses to move a job to queues that could take it only without its GPUs.
pub fn check_gpus_in(sge: &Sge, job: &Job, record: &Element, queues: &str) -> Result<()> {
    let counting = sge.counting();
    let mut job = job.clone();
    details::fill(&mut job, record, &counting, sge.machine.now());
    let request = JobRequest::of(&job, &counting).in_queues(queues);
    let without_gpus = request.without(|name| counting.counts_gpus(name));
    if without_gpus.requests == request.requests {
        return Ok(());
    }
    let Ok(capacity) = Capacity::read(sge) else {
        return Ok(());
    };
    let feasibility = Feasibility::new(&capacity, request, Vec::new());
    if feasibility.fits(&without_gpus) && !feasibility.fits(&feasibility.request) {
        return Err(Error::refused(format!(
            "queue {queues} does not have the GPUs that it asks for"
        ))
        .hint(format!(
            "'{} queues' shows the GPUs of each queue",
            program::name()
        )));
    }
    Ok(())
}

fn native<'a>(job: &'a Job, name: &str) -> &'a str {
    job.details()
        .native
        .iter()
        .find(|(key, _)| key == name)
        .map_or("", |(_, value)| value)
}
