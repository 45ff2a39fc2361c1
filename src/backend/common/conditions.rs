//! Conditions on other jobs that a scheduler cannot check, and that a job therefore checks itself.
//!
//! They are stored with the job, and its launcher runs `check-dependencies` before the script.

use crate::{
    error::{Error, Result},
    model::{
        JobId, Part, TaskSet,
        reason::{Condition, Dependency},
        request::Predecessor,
        units::digits,
    },
    program::quote,
};

const LETTERS: [(char, Condition); 2] = [('s', Condition::Succeed), ('f', Condition::Fail)];

/// The conditions as one word, such as `s12:f13_1/3`. A comma would end an option's value, so a
/// slash stands for it.
pub fn write(after: &[Predecessor]) -> String {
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
    entries.join(":")
}

pub fn read(word: &str) -> Vec<Dependency> {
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
    word.split(':').filter_map(read).collect()
}

/// Replaces each plain dependency by the condition on the same job.
pub fn apply(conditions: &[Dependency], dependencies: &mut Vec<Dependency>) {
    let number = |dependency: &Dependency| dependency.id.as_ref().map(|id| id.number);
    dependencies.retain(|plain| conditions.iter().all(|own| number(own) != number(plain)));
    dependencies.extend_from_slice(conditions);
}

/// The command for `sh` that fails unless the conditions of a job hold. `number` is an expression.
pub fn check_command(kind: &str, number: &str) -> Result<String> {
    let program = std::env::current_exe()
        .map_err(|error| Error::refused(format!("cannot find this program's path: {error}")))?;
    // One memory arena keeps it within a small limit on virtual memory.
    Ok(format!(
        "MALLOC_ARENA_MAX=1 {} --scheduler {kind} check-dependencies \"{number}\"",
        quote(&program.to_string_lossy())
    ))
}
