//! Writes and reads job ids in the notation of scancel and scontrol.

use crate::{
    backend::common::complaints::NamedJob,
    model::{JobNumber, TaskSet, units::digits},
};

/// The most ranges in one id such as `12_[1-3,7]`.
const MAX_RANGES: usize = 1_000;
/// The most tasks in one id. scancel reads them as a host list, which is limited to 65,536 entries.
const MAX_TASKS: u32 = 50_000;

/// The native ids for exactly these tasks. Slurm accepts no step here, so tasks `1-5:2` of job 12
/// become `12_[1,3,5]`. A long list is split over several ids.
pub(super) fn task_ids(number: JobNumber, tasks: &TaskSet) -> Vec<String> {
    if let Some(task) = tasks.only() {
        return vec![format!("{number}_{task}")];
    }
    let ranges = tasks.runs().iter().flat_map(|run| -> Vec<(u32, u32)> {
        let last = |first: u32| first.saturating_add(MAX_TASKS - 1).min(run.last);
        match run.step {
            1 => (run.first..=run.last)
                .step_by(MAX_TASKS as usize)
                .map(|first| (first, last(first)))
                .collect(),
            _ => run.iter().map(|task| (task, task)).collect(),
        }
    });
    let mut lists: Vec<Vec<String>> = Vec::new();
    let mut tasks_left = 0;
    for (first, last) in ranges {
        let count = last - first + 1;
        let text = if first == last {
            first.to_string()
        } else {
            format!("{first}-{last}")
        };
        match lists
            .last_mut()
            .filter(|list| count <= tasks_left && list.len() < MAX_RANGES)
        {
            Some(list) => list.push(text),
            None => {
                lists.push(vec![text]);
                tasks_left = MAX_TASKS;
            }
        }
        tasks_left -= count;
    }
    lists
        .iter()
        .map(|list| format!("{number}_[{}]", list.join(",")))
        .collect()
}

/// Reads `12`, `12_4.0`, `12_[1-3,7]` and `12_1-3,7`. A list that was cut short stands for every
/// task.
pub(super) fn named_job(id: &str) -> Option<NamedJob> {
    let step = id
        .rsplit_once('.')
        .filter(|(_, step)| digits::<u32>(step).is_some());
    let id = step.map_or(id, |(id, _)| id);
    Some(NamedJob {
        number: digits(id.split(|c: char| !c.is_ascii_digit()).next()?)?,
        tasks: id
            .split_once('_')
            .and_then(|(_, tasks)| TaskSet::parse(tasks.trim_matches(['[', ']']))),
        step: step.map(|(_, step)| step.into()),
    })
}
