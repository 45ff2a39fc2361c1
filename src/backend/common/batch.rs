//! Groups job ids by native command, so that each job is named once and command lines stay short.

use std::collections::{BTreeMap, HashSet};

use crate::model::{JobNumber, TaskSet};

/// The ids for each command, in the order in which the commands came up.
pub struct Batch<C>(Vec<(C, Ids)>);

#[derive(Default)]
pub struct Ids {
    words: Vec<String>,
    tasks: BTreeMap<JobNumber, Vec<TaskSet>>,
}

impl<C: PartialEq> Batch<C> {
    pub fn new() -> Self {
        Batch(Vec::new())
    }

    pub fn ids_for(&mut self, command: C) -> &mut Ids {
        let known = self.0.iter().position(|(known, _)| *known == command);
        let position = known.unwrap_or_else(|| {
            self.0.push((command, Ids::default()));
            self.0.len() - 1
        });
        &mut self.0[position].1
    }

    /// Returns each command with its ids. `write` formats the tasks of one array as native ids.
    /// Tasks are left out if the same command already has the whole array, as `12` or `12[]`.
    pub fn into_commands(
        self,
        write: fn(JobNumber, &TaskSet) -> Vec<String>,
    ) -> impl Iterator<Item = (C, Vec<String>)> {
        self.0
            .into_iter()
            .map(move |(command, Ids { mut words, tasks })| {
                let mut seen = HashSet::new();
                words.retain(|word| seen.insert(word.clone()));
                let parts = tasks.iter().filter(|(number, _)| {
                    !seen.contains(&number.to_string()) && !seen.contains(&format!("{number}[]"))
                });
                words
                    .extend(parts.flat_map(|(number, sets)| write(*number, &TaskSet::union(sets))));
                (command, words)
            })
    }
}

impl Ids {
    pub fn add(&mut self, id: impl ToString) {
        self.words.push(id.to_string());
    }

    pub fn add_tasks(&mut self, number: JobNumber, tasks: &TaskSet) {
        self.tasks.entry(number).or_default().push(tasks.clone());
    }
}
