//! Totals over runs of jobs, by group. Runs are added one at a time and are not kept, so the memory
//! needed depends only on the number of groups.

mod periods;
mod totals;
mod waits;

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use self::periods::Periods;
pub use self::totals::Totals;
use super::{ClusterId, Job, Selection, State, Text, Time, Window, time::Clock};

super::named_enum! {
    /// What jobs can be grouped by.
    #[derive(Serialize, Deserialize)]
    #[serde(rename_all = "snake_case")]
    Field {
        User = "user",
        Account = "account",
        Project = "project",
        Queue = "queue",
        Qos = "qos",
        State = "state",
        Cause = "cause",
        Name = "name",
        GpuModel = "gpu_model",
        Day = "day",
        Month = "month",
    }
}

impl Field {
    pub fn is_period(self) -> bool {
        matches!(self, Field::Day | Field::Month)
    }
}

/// The state and the cause of a run after which the job went back into the queue.
const REQUEUED: &str = "requeued";

/// One group, or the total of all groups.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Row {
    #[serde(skip)]
    pub cluster: ClusterId,
    pub cluster_name: Text,
    /// The group's value for each field. An empty value is unknown.
    pub keys: Vec<(Field, Text)>,
    pub totals: Totals,
    /// Its allocated CPU time as a fraction of that of the largest group. `None` in the total.
    pub bar: Option<f64>,
}

impl Row {
    pub fn key(&self, field: Field) -> &str {
        self.keys
            .iter()
            .find(|(own, _)| *own == field)
            .map_or("", |(_, value)| value)
    }
}

/// What `Tally::count` needs to count a job. Only the last run of a job is counted, and which run
/// that is may be known only after more runs have been read.
#[derive(Clone, Copy, Debug)]
pub struct Mark {
    group: u32,
    jobs: u32,
    wait: Option<u32>,
    has_failed: bool,
}

/// The totals of one cluster so far.
#[derive(Clone)]
pub struct Tally<'a> {
    pub selection: &'a Selection,
    pub window: Window,
    now: Time,
    by: &'a [Field],
    periods: Periods,
    cluster_name: Text,
    groups: Vec<Row>,
    /// The position of each group, by its encoded values.
    positions: HashMap<Vec<u8>, u32>,
    /// A buffer for encoding values, so that adding a run allocates nothing.
    encoded: Vec<u8>,
}

impl<'a> Tally<'a> {
    pub fn new(selection: &'a Selection, by: &'a [Field], clock: &Clock) -> Tally<'a> {
        let window = selection.history.unwrap_or(Window::ALL);
        Tally {
            selection,
            window,
            now: clock.now,
            by,
            periods: Periods::new(by, window, clock),
            cluster_name: Text::default(),
            groups: Vec::new(),
            positions: HashMap::new(),
            encoded: Vec::new(),
        }
    }

    /// Whether a part of the run lies in the window. Such a run replaces the job's earlier runs as
    /// its last one, also if the selection does not match it.
    pub fn covers(&self, run: &Job) -> bool {
        let Window { since, until } = self.window;
        self.extent(run).is_some_and(|(start, end)| {
            let is_before = end < since || (end == since && start < end);
            !is_before && until.is_none_or(|until| start <= until)
        })
    }

    /// Adds the part of a run that lies in the window, if the selection matches it.
    ///
    /// A run that has an end time though its job has not `ended` was requeued. The run's CPU time
    /// is taken to be spread evenly over it.
    pub fn add(&mut self, run: &Job) -> Option<Mark> {
        let (start, end) = self.extent(run)?;
        let Window { since, until } = self.window;
        if !self.covers(run) || !self.selection.matches(run) {
            return None;
        }
        if self.cluster_name.is_empty() {
            self.cluster_name = run.cluster_name.clone().into();
        }
        let length = (end - start) as f64;
        // The elapsed time leaves out the time for which the job was suspended.
        let seconds = run
            .elapsed_seconds
            .map_or(length, |own| length.min(own as f64));
        let mut from = start.max(since);
        let to = until.map_or(end, |until| end.min(until + 1));
        let group = loop {
            let (period, period_end) = self.periods.at(from);
            let next = to.min(period_end);
            let group = self.group(run, period);
            let totals = &mut self.groups[group as usize].totals;
            if run.started_at.is_some() {
                let share = if start < end {
                    (next - from) as f64 / length
                } else {
                    1.0
                };
                totals.add_time(run, seconds, share);
                totals.runs += u64::from(next >= to);
            }
            if next >= to {
                break group;
            }
            from = next;
        };
        let wait = run.started_at.zip(run.submitted_at);
        Some(Mark {
            group,
            jobs: run.count().try_into().unwrap_or(u32::MAX),
            wait: wait.and_then(|(start, submitted)| (start - submitted).try_into().ok()),
            has_failed: run.state.is_failure(),
        })
    }

    /// Counts the job of a run that has been added.
    pub fn count(&mut self, mark: Mark) {
        let totals = &mut self.groups[mark.group as usize].totals;
        totals.jobs += u64::from(mark.jobs);
        if mark.has_failed {
            totals.failed_jobs += u64::from(mark.jobs);
        }
        if let Some(wait) = mark.wait {
            totals.waits.add(wait);
        }
    }

    /// The start and end of a run. A job that never started is a moment: its end, or else now.
    fn extent(&self, run: &Job) -> Option<(Time, Time)> {
        let end = match (run.ended_at, run.started_at) {
            (Some(end), _) => end,
            (None, Some(start)) if run.ended => {
                start.saturating_add_unsigned(run.elapsed_seconds.unwrap_or(0))
            }
            (None, None) if run.ended => run.submitted_at?,
            (None, _) => self.now,
        };
        Some((run.started_at.map_or(end, |start| start.min(end)), end))
    }

    fn group(&mut self, run: &Job, period: usize) -> u32 {
        let is_requeued = !run.ended && run.ended_at.is_some() && run.state == State::Unknown;
        let value = |field: Field| match field {
            Field::User => run.user.as_str(),
            Field::Account => &run.account,
            Field::Project => &run.project,
            Field::Queue => &run.queue,
            Field::Qos => &run.qos,
            Field::Name => &run.name,
            Field::GpuModel => &run.gpu_model,
            Field::State | Field::Cause if is_requeued => REQUEUED,
            Field::State => run.state.name(),
            Field::Cause => run.reason.cause().map_or("", |cause| cause.name()),
            Field::Day | Field::Month => self.periods.name(period, field),
        };
        encode(&mut self.encoded, self.by.iter().map(|field| value(*field)));
        if let Some(position) = self.positions.get(&self.encoded) {
            return *position;
        }
        let keys = self
            .by
            .iter()
            .map(|field| (*field, value(*field).into()))
            .collect();
        self.group_with(keys)
    }

    fn group_with(&mut self, keys: Vec<(Field, Text)>) -> u32 {
        let mut encoded = Vec::new();
        encode(&mut encoded, keys.iter().map(|(_, value)| value.as_str()));
        *self.positions.entry(encoded).or_insert_with(|| {
            self.groups.push(Row {
                keys,
                ..Row::default()
            });
            self.groups.len() as u32 - 1
        })
    }

    /// Adds the totals that another thread has gathered.
    pub fn merge(&mut self, other: Tally) {
        if self.cluster_name.is_empty() {
            self.cluster_name = other.cluster_name;
        }
        for row in other.groups {
            let group = self.group_with(row.keys);
            self.groups[group as usize].totals.merge(&row.totals);
        }
    }

    /// The groups. Grouped only by day or month, the periods without jobs between them have a row
    /// too, so that the bars show the gaps.
    pub fn into_rows(mut self, cluster: ClusterId) -> Vec<Row> {
        if let [field] = *self.by
            && field.is_period()
        {
            let names = || self.groups.iter().map(|row| row.key(field));
            let used = names().min().unwrap_or("")..=names().max().unwrap_or("");
            let all: Vec<Text> = self
                .periods
                .names()
                .filter(|name| used.contains(name))
                .map(Text::from)
                .collect();
            for name in all {
                self.group_with(vec![(field, name)]);
            }
        }
        for row in &mut self.groups {
            row.cluster = cluster;
            row.cluster_name.clone_from(&self.cluster_name);
        }
        self.groups
    }
}

/// Joins values with a byte that no text contains.
fn encode<'a>(buffer: &mut Vec<u8>, values: impl Iterator<Item = &'a str>) {
    buffer.clear();
    for value in values {
        buffer.extend_from_slice(value.as_bytes());
        buffer.push(0xff);
    }
}

/// Sets the bars, and sorts the rows: by their values if one is a period, else the largest first.
pub fn arrange(rows: &mut [Row], by: &[Field]) {
    let size = |row: &Row| row.totals.allocated_cpu_seconds().unwrap_or(0.0);
    let largest = rows.iter().map(size).fold(1.0, f64::max);
    for row in rows.iter_mut() {
        row.bar = Some(size(row) / largest);
    }
    rows.sort_by(|a, b| (a.cluster, &a.keys).cmp(&(b.cluster, &b.keys)));
    if !by.iter().any(|field| field.is_period()) {
        rows.sort_by(|a, b| size(b).total_cmp(&size(a)));
    }
}

pub fn total(rows: &[Row]) -> Row {
    let mut total = Row::default();
    for row in rows {
        total.totals.merge(&row.totals);
    }
    total
}
