//! Dependencies on the success or the failure of another job.
//!
//! Grid Engine can only wait for a job to end. So the conditions are kept in the job's context, and
//! its launcher runs `check-dependencies` before the script. If that fails, the launcher exits with
//! 100, which puts the job back in the queue in the error state.

use super::{Sge, list, xml::Element};
use crate::{
    backend::Query,
    error::{Error, Result},
    model::{
        IdSpec, Job, JobId, Part, Reason, State, TaskSet, Window,
        reason::{Condition, Dependency},
        request::Predecessor,
        units::digits,
    },
    program::quote,
};

const KEY: &str = "jobs_after";
const LETTERS: [(char, Condition); 2] = [('s', Condition::Succeed), ('f', Condition::Fail)];
/// The exit code that puts a job in the error state.
const STOP: u32 = 100;

pub fn are_needed(after: &[Predecessor]) -> bool {
    after.iter().any(|other| other.condition != Condition::End)
}

/// The option that stores the conditions, as in `jobs_after=s12:f13_1/3`. A comma would end the
/// value, so a slash stands for it.
pub fn option(after: &[Predecessor]) -> [String; 2] {
    let mut entries = Vec::new();
    for other in after {
        if let Some((letter, _)) = LETTERS
            .iter()
            .find(|(_, condition)| *condition == other.condition)
        {
            let id = JobId {
                prefix: None,
                ..other.id.clone()
            };
            entries.push(format!("{letter}{id}").replace(',', "/").replace(':', "+"));
        }
    }
    if entries.is_empty() {
        entries.push("none".into());
    }
    ["-ac".into(), format!("{KEY}={}", entries.join(":"))]
}

/// The job's conditions. It is `None` if the job's launcher does not check any.
pub fn of_record(record: &Element) -> Option<Vec<Dependency>> {
    let entry = record
        .items("JB_context")
        .iter()
        .find(|entry| entry.get("VA_variable") == KEY)?;
    let read = |text: &str| {
        let (id, condition) = LETTERS
            .iter()
            .find_map(|(letter, condition)| Some((text.strip_prefix(*letter)?, *condition)))?;
        let id = match id.split_once('_') {
            Some((number, tasks)) => JobId::new(
                digits(number)?,
                Part::Tasks(TaskSet::parse(&tasks.replace('/', ",").replace('+', ":"))?),
            ),
            None => JobId::new(digits(id)?, Part::Whole),
        };
        Some(Dependency::on(Some(id), condition))
    };
    Some(entry.get("VA_value").split(':').filter_map(read).collect())
}

/// Replaces each plain dependency by the condition on the same job.
pub fn apply(conditions: &[Dependency], dependencies: &mut Vec<Dependency>) {
    let number = |dependency: &Dependency| dependency.id.as_ref().map(|id| id.number);
    dependencies.retain(|plain| conditions.iter().all(|own| number(own) != number(plain)));
    dependencies.extend_from_slice(conditions);
}

/// The launcher's commands that check the conditions. If this program cannot run on the node, the
/// script does not run either.
pub fn check() -> Result<String> {
    let program = std::env::current_exe()
        .map_err(|error| Error::refused(format!("cannot find this program's path: {error}")))?;
    // One memory arena keeps it within a small limit on virtual memory.
    Ok(format!(
        "PATH=$PATH:$SGE_BINARY_PATH MALLOC_ARENA_MAX=1 {} --scheduler sge check-dependencies \"$JOB_ID\" || exit {STOP}; ",
        quote(&program.to_string_lossy())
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
