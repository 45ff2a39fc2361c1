//! The one job record that both schedulers map onto.

use std::collections::HashMap;

use super::{Details, Finding, JobId, Part, State, TaskSet, Text, Time, finding::Holder, signal::Signal};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum TimeLimit {
    /// None was asked for, or the scheduler does not say; a queue's own limit may still apply.
    #[default]
    Unknown,
    Unlimited,
    Seconds(u64),
}

impl TimeLimit {
    pub fn seconds(self) -> Option<u64> {
        match self {
            TimeLimit::Seconds(seconds) => Some(seconds),
            _ => None,
        }
    }
}

/// One job, one task that has started, or one range of tasks that share a fate. Empty text means unknown.
#[derive(Clone, Debug, Default)]
pub struct Job {
    pub scheduler: &'static str,
    pub cluster: Text,
    pub id: JobId,
    /// The scheduler's own number for this record, which for a task or a component may differ from the job's.
    pub handle: u32,
    pub name: Text,
    pub user: Text,
    pub account: Text,
    /// A comma list if the job may still go to several, or runs in several.
    pub queue: Text,
    pub qos: Text,
    pub state: State,
    pub native_state: Text,
    /// Whether it has left the queue, which the state alone does not say when that is `unknown`.
    pub ended: bool,
    pub finding: Finding,
    /// A hold, which a running job can carry too.
    pub hold: Option<Holder>,
    /// A host list.
    pub nodes: Text,
    pub node_count: Option<u32>,
    /// For all of the job, or for one task of an array; so are `gpus` and `memory_bytes`.
    pub cpus: Option<u32>,
    pub gpus: Option<u32>,
    pub memory_bytes: Option<u64>,
    pub time_limit: TimeLimit,
    pub elapsed_seconds: Option<u64>,
    pub submitted_at: Option<Time>,
    pub started_at: Option<Time>,
    pub ended_at: Option<Time>,
    /// When the scheduler expects a waiting job to start.
    pub expected_at: Option<Time>,
    pub exit_code: Option<u32>,
    pub signal: Option<Signal>,
    pub priority: Option<f64>,
    pub work_dir: Text,
    /// Whether the selection left out other tasks of this array.
    pub excerpt: bool,
    /// Tasks by state, in a row that stands for several records of an array.
    pub tally: Vec<(State, u64)>,
    pub details: Option<Box<Details>>,
}

impl Job {
    /// What all records of one job, array or heterogeneous job share.
    pub fn family(&self) -> (&'static str, u32) {
        (self.scheduler, self.id.number)
    }

    /// The task, if this record is exactly one.
    pub fn task(&self) -> Option<u32> {
        self.id.tasks()?.only()
    }

    /// How many jobs or tasks this record stands for.
    pub fn count(&self) -> u64 {
        self.id.tasks().map_or(1, TaskSet::count)
    }

    /// Whether it may go to this queue.
    pub fn may_use(&self, queue: &str) -> bool {
        self.queue.is_empty() || self.queue.split(',').any(|own| wildmatch::WildMatch::new(own).matches(queue))
    }

    /// It has ended, and nothing says whether it ran.
    pub fn left_no_record(&self) -> bool {
        self.ended && *self.finding.plain() == Finding::NoRecord
    }

    /// Whether another record with its number can be of the same job. A number is given out again only after its job
    /// has ended, so the two must have existed at the same time.
    pub fn overlaps(&self, submitted_at: Option<Time>, ended_at: Option<Time>) -> bool {
        let is_before = |end: Option<Time>, start: Option<Time>| end.zip(start).is_some_and(|(end, start)| end < start);
        !is_before(ended_at, self.submitted_at) && !is_before(self.ended_at, submitted_at)
    }

    /// The same record for only some of its tasks.
    pub fn narrowed(&self, part: Part) -> Job {
        Job { id: self.id.with_part(part), ..self.clone() }
    }

    pub fn details(&self) -> &Details {
        static NONE: std::sync::LazyLock<Details> = std::sync::LazyLock::new(Details::default);
        self.details.as_deref().unwrap_or(&NONE)
    }

    pub fn details_mut(&mut self) -> &mut Details {
        self.details.get_or_insert_default()
    }

    pub fn has_step(&self, label: &str) -> bool {
        self.details().steps.iter().any(|step| step.label == label)
    }

    /// Records how it ended.
    pub fn end(&mut self, state: State, finding: Finding) {
        (self.ended, self.state, self.finding) = (true, state, finding);
    }
}

/// Orders records by scheduler, job and task.
pub fn sort(jobs: &mut [Job]) {
    let order = |a: &Job, b: &Job| (a.family(), &a.id.part).cmp(&(b.family(), &b.id.part));
    if !jobs.is_sorted_by(|a, b| order(a, b).is_le()) {
        // Records are large, so the keys are sorted and each record moves once.
        jobs.sort_by_cached_key(|job| (job.family(), job.id.part.clone()));
    }
}

/// Adds to `jobs` what `older` knows of jobs and tasks that `jobs` lacks. Another user's job is never the same job.
pub fn fill_in(jobs: &mut Vec<Job>, mut older: Vec<Job>) {
    let owners: HashMap<u32, &Text> =
        jobs.iter().filter(|job| !job.user.is_empty()).map(|job| (job.id.number, &job.user)).collect();
    older.retain(|job| job.user.is_empty() || owners.get(&job.id.number).is_none_or(|owner| **owner == job.user));
    let mut known: HashMap<u32, Vec<&Part>> = HashMap::new();
    jobs.iter().for_each(|job| known.entry(job.id.number).or_default().push(&job.id.part));
    let mut taken: HashMap<u32, TaskSet> = HashMap::new();
    older.retain_mut(|job| match (known.get(&job.id.number), &mut job.id.part) {
        (None, _) => true,
        (Some(parts), Part::Tasks(tasks)) => {
            let all_tasks = || TaskSet::union(parts.iter().filter_map(|part| part.tasks()));
            let taken = taken.entry(job.id.number).or_insert_with(all_tasks);
            *tasks = tasks.without(taken);
            !taken.is_empty() && !tasks.is_empty()
        }
        (Some(parts), part @ Part::Component(_)) => !parts.contains(&&*part),
        (Some(_), Part::Whole) => false,
    });
    if jobs.is_empty() { *jobs = older } else { jobs.append(&mut older) }
}
