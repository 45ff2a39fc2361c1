//! A job's dependencies.
//!
//! PBS judges an array only by the task that ends last, and cannot wait for single tasks. So a job
//! that needs the success or the failure of an array waits for its end, and then checks by itself.

use super::{
    Pbs, clean, list,
    record::Record,
    values::{self, NativeId},
};
use crate::{
    backend::common::conditions,
    error::{Error, Result},
    model::{
        JobId, Part, Reason,
        reason::{Condition, Dependency},
        request::Predecessor,
    },
    program,
};

/// The job's variable with the conditions that it checks by itself.
pub const VARIABLE: &str = "JOBS_AFTER";
/// The exit code of a job whose check has failed.
pub const STOP: u32 = 199;

pub const KINDS: [(&str, Condition); 4] = [
    ("afterok", Condition::Succeed),
    ("afterany", Condition::End),
    ("afternotok", Condition::Fail),
    ("after", Condition::Start),
];

/// Reads `afterok:7.head@head:8[].head,beforeany:9.head`. The `before` entries are other jobs'
/// dependencies, and are left out.
pub fn parse(text: &str) -> Vec<Dependency> {
    let mut all = Vec::new();
    for entry in text.split(',') {
        let mut words = entry.split(':');
        let kind = words.next().unwrap_or_default();
        if let Some((_, condition)) = KINDS.iter().find(|(name, _)| *name == kind) {
            // A bare number after an id with its server is that server's port.
            let ids = words
                .filter_map(NativeId::parse)
                .filter(|id| !id.server.is_empty());
            let on =
                |id: NativeId| Dependency::on(Some(JobId::new(id.number, Part::Whole)), *condition);
            all.extend(ids.map(on));
        }
    }
    all
}

/// The conditions that the job checks before its script.
pub fn checked(record: &Record) -> Vec<Dependency> {
    clean::variable(record.text("Variable_List"), VARIABLE)
        .as_deref()
        .map(conditions::read)
        .unwrap_or_default()
}

/// The dependencies that PBS still waits for.
pub fn unmet(record: &Record) -> Vec<Dependency> {
    let mut unmet = parse(record.text("depend"));
    if !unmet.is_empty() {
        let number = |on: &Dependency| on.id.as_ref().map(|id| id.number);
        let mut checked = checked(record);
        checked.retain(|own| unmet.iter().any(|on| number(on) == number(own)));
        conditions::apply(&checked, &mut unmet);
    }
    unmet
}

/// The reason of a job that has ended because one of these dependencies failed.
pub fn failed(mut on: Vec<Dependency>) -> Option<Reason> {
    match &mut on[..] {
        [] => return None,
        [only] => only.hopeless = true,
        _ => on.push(Dependency {
            hopeless: true,
            ..Dependency::on(None, Condition::Succeed)
        }),
    }
    Some(Reason::Dependency(on))
}

/// How a new job waits for its predecessors.
#[derive(Default)]
pub struct Plan {
    /// Entries of the attribute `depend`.
    pub native: Vec<String>,
    /// What the job must check by itself.
    pub checked: Vec<Predecessor>,
}

pub fn plan(pbs: &Pbs, after: &[Predecessor]) -> Result<Plan> {
    let mut plan = Plan::default();
    if after.is_empty() {
        return Ok(plan);
    }
    let (records, has_history) =
        list::with_history(pbs, after.iter().map(|other| other.id.number))?;
    for other in after {
        let (id, name) = (&other.id, program::name());
        if other.has_failed && other.condition == Condition::Succeed {
            let message =
                format!("job {id} did not complete, so a job that needs it could never run");
            return Err(Error::refused(message).hint(format!(
                "run it again first, with '{name} retry {id}', or use --after-any"
            )));
        }
        let Some(record) = records.whole(id.number) else {
            if other.condition == Condition::End {
                continue;
            }
            let message = format!("job {id} has just ended, and PBS has not kept how");
            return Err(Error::refused(message).hint(list::HISTORY_HINT));
        };
        let is_array =
            NativeId::parse(&record.name).is_some_and(|id| id.shape == values::Shape::Array);
        let is_checked =
            is_array && matches!(other.condition, Condition::Succeed | Condition::Fail);
        if is_checked && !has_history {
            let message = format!(
                "PBS judges the array {id} only by its last task, and this server keeps no history \
                 from which to learn how the others ended"
            );
            return Err(Error::refused(message)
                .hint("use --after-any, and check the results in the script"));
        } else if id.tasks().is_some() {
            let warning =
                format!("PBS cannot wait for only {id}, so the job waits for the whole array");
            pbs.runner.ui.warn_later(warning);
        }
        let condition = if is_checked {
            Condition::End
        } else {
            other.condition
        };
        let Some((kind, _)) = KINDS.iter().find(|(_, own)| *own == condition) else {
            return Err(Error::usage(format!("PBS has no such dependency on {id}"))
                .hint("use --after-success, --after-any or --after-failure"));
        };
        let entry = format!("{kind}:{}", record.name);
        if !plan.native.contains(&entry) {
            plan.native.push(entry);
        }
        plan.checked.extend(is_checked.then(|| other.clone()));
    }
    Ok(plan)
}

/// The value of `-W` for these entries. Each kind may come only once.
pub fn option(entries: &[String]) -> String {
    let mut kinds = Vec::new();
    for (kind, _) in KINDS {
        let ids: String = entries
            .iter()
            .filter_map(|entry| entry.strip_prefix(kind))
            .filter(|rest| rest.starts_with(':'))
            .collect();
        if !ids.is_empty() {
            kinds.push(format!("{kind}{ids}"));
        }
    }
    format!("depend={}", kinds.join(","))
}

/// The launcher's line that checks the conditions. If this program cannot run on the node, the script
/// does not run either.
pub fn check(pbs: &Pbs) -> Result<String> {
    let command = conditions::check_command(super::KIND.name, "${PBS_JOBID%%[!0-9]*}")?;
    let own = pbs.machine.find(super::KIND.program).unwrap_or_default();
    let directory = program::quote(&own.with_file_name("").to_string_lossy());
    Ok(format!(
        "PATH={directory}:$PATH {command} || exit $(($? == 1 ? {STOP} : $?))\n"
    ))
}
