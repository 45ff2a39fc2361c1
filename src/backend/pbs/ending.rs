//! How a job ended, from its exit status, its substate and its comment.

use super::{conditions, record::Record, values};
use crate::model::{Job, Reason, State, signal::Signal};

/// The substate of a job that was deleted.
const TERMINATED: &str = "91";
/// An exit status of 256 and more is the signal that ended the job's first process.
const SIGNAL_BASE: i64 = 256;

/// Who deleted the job, if its comment says so.
pub fn cancellation(record: &Record) -> Option<Reason> {
    let (_, by) = record.text("comment").rsplit_once(" terminated by ")?;
    Some(match values::user(by) {
        "Scheduler" => Reason::Preempted,
        user => Reason::Cancelled(Some(user.into())),
    })
}

pub fn set(job: &mut Job, record: &Record) {
    // A job that was requeued and then deleted has the time of its last run in `obittime`.
    job.ended_at = record
        .time("obittime")
        .filter(|_| job.started_at.is_some())
        .or_else(|| record.time("history_timestamp"))
        .or_else(|| record.time("mtime"));
    if job.elapsed_seconds.is_none() {
        let run = job.started_at.zip(job.ended_at);
        job.elapsed_seconds = run.and_then(|(start, end)| (end - start).try_into().ok());
    }
    let status: Option<i64> = record.get("Exit_status").and_then(|text| text.parse().ok());
    if job.started_at.is_some() {
        job.exit_code = status
            .filter(|it| *it < SIGNAL_BASE)
            .and_then(|it| it.try_into().ok());
        job.signal = status.and_then(|it| Signal::numbered((it - SIGNAL_BASE).try_into().ok()?));
    }
    let (state, reason) = outcome(job, record, status);
    job.end(state, reason);
}

fn outcome(job: &mut Job, record: &Record, status: Option<i64>) -> (State, Reason) {
    let has_used_up = |resource: &str| {
        let used = record.seconds(&format!("resources_used.{resource}"));
        let limit = record.seconds(&format!("Resource_List.{resource}"));
        used.zip(limit)
            .is_some_and(|(used, limit)| used + 1 >= limit)
    };
    let launch_failure = |why: &str| (State::Failed, Reason::LaunchFailed(why.into()));
    if job.native_state == "M" {
        let why = format!("moved to {}", job.queue);
        return (State::Unknown, Reason::Unknown(why));
    } else if record.text("substate") == TERMINATED {
        return match cancellation(record) {
            Some(Reason::Preempted) => (State::Preempted, Reason::Preempted),
            reason => (State::Cancelled, reason.unwrap_or(Reason::Cancelled(None))),
        };
    }
    let Some(status) = status else {
        return match conditions::failed(conditions::unmet(record)) {
            Some(reason) => (State::Cancelled, reason),
            None => (
                State::Failed,
                Reason::Unknown("PBS removed it before it started".into()),
            ),
        };
    };
    if status == i64::from(conditions::STOP)
        && let Some(reason) = conditions::failed(conditions::checked(record))
    {
        job.exit_code = None;
        return (State::Cancelled, reason.inferred());
    }
    let copies_only_logs =
        !record.text("Keep_Files").contains('d') && record.get("stageout").is_none();
    match status {
        0 if record.text("Stageout_status") == "0" && copies_only_logs => {
            (State::Completed, Reason::OutputNotDelivered)
        }
        0 => (State::Completed, Reason::None),
        -29 => (State::Timeout, Reason::Timeout),
        -26 | -27 => (State::OutOfMemory, Reason::OutOfMemory),
        // The system kills a process for its CPU time, with SIGKILL or SIGXCPU, before PBS does.
        -28 | 137 | 152 | 265 | 280 if status == -28 || has_used_up("cput") => {
            job.details_mut().ran_out_of_cpu_time = true;
            let reason = if status < 0 {
                Reason::Timeout
            } else {
                Reason::Timeout.inferred()
            };
            (State::Timeout, reason)
        }
        // Before version 2021, a job that is killed for its time has only the signal.
        265 | 271 if has_used_up("walltime") => (State::Timeout, Reason::Timeout.inferred()),
        -7..=-4 | -14 | -20 | -30 => (State::NodeFailure, Reason::NodeFailure),
        -10 => (State::Failed, Reason::UnknownUser),
        -3..=-1 => launch_failure("its node could not start it"),
        -19..=-16 | -22 => (State::Failed, Reason::PrologFailed(None)),
        -25 | -24 => {
            let why = "it used more CPUs than it had asked for";
            (State::Failed, Reason::Unknown(why.into()))
        }
        _ => match (job.signal, job.exit_code) {
            (Some(signal), _) => (State::Failed, Reason::Signal(signal)),
            (_, Some(code)) => (State::Failed, Reason::of_exit_code(code)),
            _ => (
                State::Failed,
                Reason::Unknown(format!("exit status {status}")),
            ),
        },
    }
}
