//! The list as the user has arranged it: filter, order, open arrays, marks and the cursor.

use std::collections::HashSet;

use super::{
    snapshot,
    snapshot::{Family, Group, Key, Snapshot},
};
use crate::{
    model::{Job, Viewer},
    output::Layout,
};

/// A row of the snapshot, or one record of an open array.
#[derive(Clone, Copy, PartialEq)]
pub struct Row {
    pub group: usize,
    pub task: Option<usize>,
}

pub struct List {
    pub snapshot: Snapshot,
    pub layout: Layout<Job>,
    pub filter: String,
    pub rows: Vec<Row>,
    pub cursor: usize,
    /// The first row on the screen.
    pub top: usize,
    pub marks: HashSet<Key>,
    /// The positions of the snapshot's rows, in sort order.
    order: Vec<usize>,
    open: HashSet<Family>,
    /// Where the cursor was when the list last had rows.
    chosen: Option<Key>,
    /// Where the cursor was before a filter moved it. Cleared when the user moves the cursor.
    wanted: Option<Key>,
}

/// The indices of `jobs` in sort order. `ordered` returns references into the slice, so each index
/// is computed from an address.
fn positions(layout: &Layout<Job>, jobs: &[Job], viewer: &Viewer) -> Vec<usize> {
    let position =
        |job: &Job| (std::ptr::from_ref(job).addr() - jobs.as_ptr().addr()) / size_of::<Job>();
    layout
        .ordered(jobs, viewer)
        .into_iter()
        .map(position)
        .collect()
}

/// Returns a test for lower-case text. `gpu !test` matches text that has `gpu` and lacks `test`.
pub fn matcher(filter: &str) -> impl Fn(&str) -> bool + use<> {
    let word = |word: &str| {
        (
            word.trim_start_matches('!').to_lowercase(),
            !word.starts_with('!'),
        )
    };
    let words: Vec<_> = filter
        .split_whitespace()
        .map(word)
        .filter(|(word, _)| !word.is_empty())
        .collect();
    move |text| {
        words
            .iter()
            .all(|(word, is_wanted)| text.contains(word) == *is_wanted)
    }
}

impl List {
    pub fn new(layout: Layout<Job>) -> List {
        List {
            snapshot: Snapshot::default(),
            layout,
            filter: String::new(),
            rows: Vec::new(),
            cursor: 0,
            top: 0,
            marks: HashSet::new(),
            order: Vec::new(),
            open: HashSet::new(),
            chosen: None,
            wanted: None,
        }
    }

    pub fn job(&self, row: Row) -> &Job {
        row.task.map_or(&self.snapshot.rows[row.group], |task| {
            &self.group(row).tasks[task]
        })
    }

    pub fn group(&self, row: Row) -> &Group {
        &self.snapshot.groups[row.group]
    }

    pub fn key(&self, row: Row) -> Key {
        let job = self.job(row);
        Key {
            family: snapshot::family(job),
            task: row.task.and_then(|_| job.id.tasks()?.last()),
        }
    }

    pub fn current(&self) -> Option<Row> {
        self.rows.get(self.cursor).copied()
    }

    pub fn is_open(&self, row: Row) -> bool {
        self.open.contains(&snapshot::family(self.job(row)))
    }

    pub fn replace(&mut self, snapshot: Snapshot, viewer: &Viewer) {
        self.snapshot = snapshot;
        self.sort(viewer);
    }

    fn sort(&mut self, viewer: &Viewer) {
        self.order = positions(&self.layout, &self.snapshot.rows, viewer);
        self.arrange(viewer);
    }

    /// Rebuilds the rows. The cursor stays on the same job and on the same line of the screen.
    fn arrange(&mut self, viewer: &Viewer) {
        let matches = matcher(&self.filter);
        let line = self.cursor.saturating_sub(self.top);
        self.rows.clear();
        for &group in self
            .order
            .iter()
            .filter(|group| matches(&self.snapshot.groups[**group].words))
        {
            self.rows.push(Row { group, task: None });
            let tasks = &self.snapshot.groups[group].tasks;
            if !tasks.is_empty() && self.open.contains(&snapshot::family(&tasks[0])) {
                let tasks = positions(&self.layout, tasks, viewer);
                self.rows.extend(tasks.into_iter().map(|task| Row {
                    group,
                    task: Some(task),
                }));
            }
        }
        self.place(
            self.chosen
                .and_then(|key| self.find(key))
                .unwrap_or(self.cursor),
        );
        self.top = self.cursor.saturating_sub(line);
    }

    fn find(&self, key: Key) -> Option<usize> {
        let first = self
            .rows
            .iter()
            .position(|row| snapshot::family(self.job(*row)) == key.family)?;
        let has_task = |row: &Row| {
            key.task
                .zip(self.job(*row).id.tasks())
                .is_some_and(|(task, own)| own.contains(task))
        };
        let tasks = self.rows[first + 1..]
            .iter()
            .take_while(|row| row.task.is_some())
            .position(has_task);
        Some(tasks.map_or(first, |task| first + 1 + task))
    }

    /// Edits the filter. The cursor returns to the user's job if it matches, or else to the first match.
    pub fn change_filter(&mut self, change: impl FnOnce(&mut String), viewer: &Viewer) {
        change(&mut self.filter);
        self.wanted = self.wanted.or(self.chosen);
        self.chosen = self.wanted;
        self.cursor = 0;
        self.top = 0;
        self.arrange(viewer);
        self.top = 0;
    }

    pub fn go_to(&mut self, position: usize) {
        self.place(position);
        self.wanted = None;
    }

    fn place(&mut self, position: usize) {
        self.cursor = position.min(self.rows.len().saturating_sub(1));
        self.chosen = self.current().map(|row| self.key(row)).or(self.chosen);
    }

    /// Opens or closes the array under the cursor. Returns whether there is one.
    pub fn set_open(&mut self, is_open: bool, viewer: &Viewer) -> bool {
        let Some(row) = self
            .current()
            .filter(|row| !self.group(*row).tasks.is_empty())
        else {
            return false;
        };
        let family = self.key(row).family;
        if is_open {
            self.open.insert(family)
        } else {
            self.open.remove(&family)
        };
        let top = self.top;
        self.arrange(viewer);
        self.top = top;
        true
    }

    /// Sorts by the next column. After the last column, the default order returns.
    pub fn sort_by_next(&mut self, viewer: &Viewer) {
        let Layout { columns, order, .. } = &mut self.layout;
        let now = order
            .first()
            .and_then(|(own, _)| columns.iter().position(|column| column.name == own.name));
        *order = Vec::from_iter(
            columns
                .get(now.map_or(0, |now| now + 1))
                .map(|column| (*column, false)),
        );
        self.sort(viewer);
    }

    pub fn reverse(&mut self, viewer: &Viewer) {
        let Layout { columns, order, .. } = &mut self.layout;
        match order.first_mut() {
            Some((_, is_reversed)) => *is_reversed = !*is_reversed,
            None => order.extend(columns.first().map(|column| (*column, true))),
        }
        self.sort(viewer);
    }

    pub fn toggle_mark(&mut self) {
        if let Some(row) = self.current() {
            let key = self.key(row);
            if !self.marks.remove(&key) {
                self.marks.insert(key);
            }
        }
        self.go_to(self.cursor + 1);
    }

    pub fn mark_all(&mut self) {
        self.marks = self
            .rows
            .iter()
            .filter(|row| row.task.is_none())
            .map(|row| self.key(*row))
            .collect();
    }

    /// The marked rows that pass the filter. If an array is marked, its tasks are not listed too.
    pub fn marked(&self) -> Vec<Row> {
        let is_marked = |row: Row| self.marks.contains(&self.key(row));
        let counts = |row: &Row| {
            is_marked(*row) && (row.task.is_none() || !is_marked(Row { task: None, ..*row }))
        };
        if self.marks.is_empty() {
            Vec::new()
        } else {
            self.rows.iter().copied().filter(counts).collect()
        }
    }
}
