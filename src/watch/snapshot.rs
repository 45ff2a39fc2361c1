//! The result of one poll: the jobs to show, ready for drawing.

use itertools::Itertools;

use crate::{
    error::Error,
    model::{IdSpec, Job, JobKey, Part, State, Time, Viewer, rollup},
    output,
    output::Layout,
};

/// Identifies a top-level row: a job, an array, or one component of a heterogeneous job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Family {
    job: JobKey,
    component: Option<u32>,
}

pub fn family(job: &Job) -> Family {
    let component = if let Part::Component(offset) = job.id.part {
        Some(offset)
    } else {
        None
    };
    Family {
        job: job.key(),
        component,
    }
}

/// Identifies a row across polls.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Key {
    pub family: Family,
    /// In an open array, the row's last task. The first would change as pending tasks start.
    pub task: Option<u32>,
}

/// The id of a row. It always has the cluster's prefix, even if the printed id has none.
pub fn id_of(job: &Job) -> IdSpec {
    IdSpec {
        prefix: Some(job.cluster.label.into()),
        ..IdSpec::from(&job.id)
    }
}

#[derive(Default)]
pub struct Snapshot {
    /// One for each job or array: the active ones by id, then the ended ones from the latest back.
    pub rows: Vec<Job>,
    /// One for each of `rows`.
    pub groups: Vec<Group>,
    /// Jobs and tasks by state.
    pub tally: Vec<(State, u64)>,
    /// The time of the last poll that confirmed every row.
    pub updated_at: Option<Time>,
    /// Whether some rows are from an earlier poll.
    pub is_stale: bool,
    pub failure: Option<Error>,
    /// The rows whose outcome became known in this poll.
    pub just_ended: Vec<Job>,
    /// An error for each id that matches no job.
    pub missing: Vec<Error>,
}

#[derive(Default)]
pub struct Group {
    /// An array's records; none for any other job.
    pub tasks: Vec<Job>,
    /// All tasks of an array by state, also those that the selection leaves out. Empty while some are unknown.
    pub progress: Vec<(State, u64)>,
    pub is_stale: bool,
    /// The text that the filter searches, in lower case.
    pub words: String,
}

impl Snapshot {
    /// Whether a job has come, gone or changed its state, or the scheduler has stopped or begun to answer.
    pub fn differs_from(&self, other: &Snapshot) -> bool {
        let is_same =
            |(a, b): (&Job, &Job)| a.id == b.id && a.state == b.state && a.tally == b.tally;
        self.is_stale != other.is_stale
            || self.rows.len() != other.rows.len()
            || !self.rows.iter().zip(&other.rows).all(is_same)
    }

    pub fn new(mut entries: Vec<(Job, Group)>, viewer: &Viewer) -> Snapshot {
        let order = |row: &Job| {
            (
                row.ended,
                row.ended
                    .then(|| std::cmp::Reverse(row.ended_at.unwrap_or(Time::MAX))),
            )
        };
        entries.sort_by_cached_key(|(row, _)| order(row));
        let Layout { columns, .. } = output::job::WITH_USER.layout(output::Format::Table);
        let searched: Vec<_> = columns
            .into_iter()
            .filter(|column| !["time", "cpus"].contains(&column.short_name()))
            .collect();
        let mut tally = std::collections::BTreeMap::new();
        for (row, group) in &mut entries {
            let records = if group.tasks.is_empty() {
                std::slice::from_ref(&*row)
            } else {
                &group.tasks
            };
            for (state, count) in rollup::tally(records) {
                *tally.entry(state).or_default() += count;
            }
            let cells: Vec<_> = searched
                .iter()
                .map(|column| column.cell(row, viewer))
                .collect();
            group.words = cells
                .iter()
                .map(|cell| cell.text())
                .chain([&*row.queue, &row.account, &row.nodes])
                .join(" ")
                .to_lowercase();
        }
        let (rows, groups) = entries.into_iter().unzip();
        Snapshot {
            rows,
            groups,
            tally: tally.into_iter().collect(),
            ..Snapshot::default()
        }
    }
}
