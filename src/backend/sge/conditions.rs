//! Dependencies on the success or the failure of another job.
//!
//! Grid Engine can only wait for a job to end. So the conditions are kept in the job's context, and
//! its launcher runs `check-dependencies` before the script. If that fails, the launcher exits with
//! 100, which puts the job back in the queue in the error state.

use super::{Sge, list, xml::Element};
use crate::{
    backend::{Query, common::conditions},
    error::Result,
    model::{
        IdSpec, Job, Reason, State, Window,
        reason::{Condition, Dependency},
        request::Predecessor,
    },
};

const KEY: &str = "jobs_after";
/// The exit code that puts a job in the error state.
const STOP: u32 = 100;

pub fn are_needed(after: &[Predecessor]) -> bool {
    after.iter().any(|other| other.condition != Condition::End)
}

/// The option that stores the conditions.
pub fn option(after: &[Predecessor]) -> [String; 2] {
    ["-ac".into(), format!("{KEY}={}", conditions::write(after))]
}

/// The job's conditions. It is `None` if the job's launcher does not check any.
pub fn of_record(record: &Element) -> Option<Vec<Dependency>> {
    let entry = record
        .items("JB_context")
        .iter()
        .find(|entry| entry.get("VA_variable") == KEY)?;
    Some(conditions::read(&entry.get("VA_value")))
}

/// The launcher's commands that check the conditions. If this program cannot run on the node, the
/// script does not run either.
pub fn check() -> Result<String> {
    let command = conditions::check_command("sge", "$JOB_ID")?;
    Ok(format!(
        "PATH=$PATH:$SGE_BINARY_PATH {command} || exit {STOP}; "
    ))
}

/// Whether the job is in the error state, as it would be after a failed check.
pub fn may_have_stopped(job: &Job) -> bool {
    job.state == State::Error && job.reason == Reason::ExitCode(STOP)
}

/// Gives each job that its check has stopped the failed dependency as its reason.
pub fn explain(sge: &Sge, jobs: &mut [Job]) -> Result<()> {
    let mut stopped: Vec<&mut Job> = jobs
        .iter_mut()
        .filter(|job| may_have_stopped(job))
        .collect();
    let dependencies = stopped.iter().flat_map(|job| &job.details().dependencies);
    let query = Query {
        history: Some(Window::ALL),
        ..Query::of_numbers(dependencies.filter_map(|on| Some(on.id.as_ref()?.number)))
    };
    if query.numbers.is_empty() {
        return Ok(());
    }
    let others = list::list(sge, &query)?;
    for job in stopped.iter_mut().filter(|_| others.failures.is_empty()) {
        let mut dependencies = job.details().dependencies.clone();
        for on in &mut dependencies {
            let Some(id) = on.id.as_ref().map(IdSpec::from) else {
                continue;
            };
            let own: Vec<&Job> = others
                .items
                .iter()
                .filter(|other| id.part_of(other).is_some())
                .collect();
            let has_completed =
                !own.is_empty() && own.iter().all(|other| other.state == State::Completed);
            on.hopeless = own.iter().all(|other| other.ended)
                && on.condition
                    == if has_completed {
                        Condition::Fail
                    } else {
                        Condition::Succeed
                    };
        }
        if dependencies.iter().any(|on| on.hopeless) {
            job.reason = Reason::Dependency(dependencies);
        }
    }
    Ok(())
}
