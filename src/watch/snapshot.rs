//! The jobs in sight after one look at the schedulers, ready to be shown.

use crate::{
    error::Error,
    model::{IdSpec, Job, JobKey, Part, State, Time, Viewer, rollup},
    output,
    output::Layout,
};

/// A job, an array or a part of a heterogeneous job.
pub type Family = (JobKey, Option<u32>);

pub fn family(job: &Job) -> Family {
    let component = if let Part::Component(offset) = job.id.part {
        Some(offset)
    } else {
        None
    };
    (job.key(), component)
}

/// What tells a row apart from one list to the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Key {
    pub family: Family,
    /// In an open array, the row's last task: a waiting range loses its tasks from the front.
    pub task: Option<u32>,
}

/// The id of a row, which names its scheduler even where the printed one does not.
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
    /// What stands behind each row.
    pub groups: Vec<Group>,
    /// Jobs and tasks by state.
    pub tally: Vec<(State, u64)>,
    /// When every row was last known to be true.
    pub heard_at: Option<Time>,
    /// Whether some rows are from an earlier look.
    pub is_stale: bool,
    pub failure: Option<Error>,
    /// The rows whose outcome has become known with this look.
    pub just_ended: Vec<Job>,
    /// The ids that name nothing.
    pub missing: Vec<Error>,
}

#[derive(Default)]
pub struct Group {
    /// An array's records; none for any other job.
    pub tasks: Vec<Job>,
    /// All tasks of an array by state, also those that the selection leaves out. Empty while some are unknown.
    pub progress: Vec<(State, u64)>,
    pub is_stale: bool,
    /// What a filter looks in, in lower case.
    pub words: String,
}

impl Snapshot {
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
            rollup::tally(records)
                .into_iter()
                .for_each(|(state, count)| *tally.entry(state).or_default() += count);
            let cells: Vec<_> = searched
                .iter()
                .map(|column| column.cell(row, viewer))
                .collect();
            let words =
                cells
                    .iter()
                    .map(|cell| cell.text())
                    .chain([&*row.queue, &row.account, &row.nodes]);
            group.words = words.collect::<Vec<_>>().join(" ").to_lowercase();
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
