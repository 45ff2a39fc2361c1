//! The job record that every back end produces.

use std::collections::HashMap;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{
    ClusterId, Details, JobId, JobKey, JobNumber, Label, Part, Reason, State, Step, TaskSet, Text,
    Time, Word, reason::Holder, signal::Signal,
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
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

/// In a federation, several clusters can list the same job under the same number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Federated {
    #[default]
    No,
    /// The job was submitted to the cluster that lists it.
    Origin,
    Sibling,
}

/// One job, one task that has started, or a range of tasks in the same state.
/// An empty string means that the value is unknown.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Job {
    /// A back end leaves this empty, and its `Cluster` sets it.
    #[serde(skip)]
    pub cluster: ClusterId,
    /// The scheduler's own name for the cluster.
    pub cluster_name: Label,
    /// The login name of the user who runs this program, if the cluster is on another machine.
    #[serde(skip)]
    pub remote_login: Option<Label>,
    pub federated: Federated,
    /// The server that gave the job its number, where the scheduler's ids name one.
    pub server: Option<Label>,
    pub id: JobId,
    /// The scheduler's own number for this record, which for a task or a component may differ from
    /// the job's.
    pub handle: JobNumber,
    pub name: Text,
    pub user: Label,
    pub account: Label,
    /// A comma list if the job may still go to several, or runs in several.
    pub queue: Label,
    pub qos: Label,
    /// The project, or on Slurm the workload key.
    pub project: Label,
    pub state: State,
    pub native_state: Label,
    /// Whether it has left the queue, which the state alone does not say when that is `unknown`.
    pub ended: bool,
    /// Whether its newest record is of a run after which it went back into the queue. It was then
    /// either deleted, or ran again and accounting has not yet written that record.
    pub may_have_run_again: bool,
    pub reason: Reason,
    /// A hold, which a running job can carry too.
    pub hold: Option<Holder>,
    /// A host list.
    pub nodes: Text,
    pub node_count: Option<u32>,
    /// The total for the job, or for one task of an array. So are `gpus` and `memory_bytes`.
    pub cpus: Option<u32>,
    pub gpus: Option<u32>,
    /// The model of its GPUs, as given or else as requested. Several are a comma list.
    pub gpu_model: Label,
    pub memory_bytes: Option<u64>,
    /// The site's weighted sum of its resources, which it is charged for each unit of time.
    pub billing: Option<u32>,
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
    pub is_partial_array: bool,
    /// Tasks by state, in a row that stands for several records of an array.
    pub tally: Vec<(State, u64)>,
    pub details: Option<Box<Details>>,
}

impl Job {
    pub fn key(&self) -> JobKey {
        JobKey {
            cluster: self.cluster,
            number: self.id.number,
        }
    }

    /// The task, if this record is exactly one.
    pub fn task(&self) -> Option<u32> {
        self.id.tasks()?.only()
    }

    /// How many jobs or tasks this record stands for.
    pub fn count(&self) -> u64 {
        self.id.tasks().map_or(1, TaskSet::count)
    }

    /// Whether the two request the same resources in the same place.
    pub fn has_request_of(&self, other: &Job) -> bool {
        self.time_limit == other.time_limit
            && self.node_count == other.node_count
            && self.cpus == other.cpus
            && self.gpus == other.gpus
            && self.gpu_model == other.gpu_model
            && self.memory_bytes == other.memory_bytes
            && self.queue == other.queue
            && self.account == other.account
            && self.qos == other.qos
            && self.project == other.project
            && self.work_dir == other.work_dir
    }

    /// Whether it is known to have or request GPUs, or shards of one.
    pub fn uses_gpus(&self) -> bool {
        self.gpus > Some(0) || !self.gpu_model.is_empty() || self.details().gpu_shards > 0
    }

    pub fn has_gpu_model(&self, model: &str) -> bool {
        self.gpu_model
            .split(',')
            .any(|own| own.eq_ignore_ascii_case(model))
    }

    /// Adds a model to `gpu_model`, unless it is empty or there already.
    pub fn add_gpu_model(&mut self, model: &str) {
        if model.is_empty() || self.has_gpu_model(model) {
            return;
        }
        self.gpu_model = if self.gpu_model.is_empty() {
            model.into()
        } else {
            format!("{},{model}", self.gpu_model).into()
        };
    }

    /// The name of its server, where the scheduler's ids have one.
    pub fn server(&self) -> Option<Word> {
        self.server.as_ref().map(Label::as_str)
    }

    /// Whether it may go to this queue.
    pub fn may_use(&self, queue: &str) -> bool {
        self.queue.is_empty()
            || self
                .queue
                .split(',')
                .any(|own| wildmatch::WildMatch::new(own).matches(queue))
    }

    /// Whether it has ended for this reason, stated or inferred.
    pub fn ended_by(&self, reason: &Reason) -> bool {
        self.ended && self.reason.without_inference() == reason
    }

    /// It has ended, and nothing says whether it ran.
    pub fn left_no_record(&self) -> bool {
        self.ended_by(&Reason::NoRecord)
    }

    /// It has left the queue, and its accounting record has not come or never will.
    pub fn lacks_record(&self) -> bool {
        self.left_no_record() || self.reason == Reason::AwaitingRecord
    }

    /// It waits for something that can never happen.
    pub fn is_hopeless(&self) -> bool {
        !self.ended && self.reason.is_hopeless()
    }

    /// It will not start unless someone changes it or clears its error.
    pub fn is_stuck(&self) -> bool {
        self.is_hopeless() || (!self.ended && self.state == State::Error)
    }

    /// Whether it may have written output. A job in the error state may have done so before it got
    /// there.
    pub fn may_have_log(&self) -> bool {
        self.started_at.is_some() || self.state == State::Error || self.details().restarts > Some(0)
    }

    /// Whether the job's script is known to have started. An exit code shows this even where the
    /// record has no start time.
    pub fn script_has_run(&self) -> bool {
        self.started_at.is_some() || matches!(self.reason, Reason::ExitCode(_))
    }

    /// A record for a part of this job that has ended and left no record. It keeps only what all
    /// parts share.
    pub fn without_record(&self, part: Part) -> Job {
        Job {
            cluster: self.cluster,
            cluster_name: self.cluster_name.clone(),
            remote_login: self.remote_login.clone(),
            server: self.server.clone(),
            id: self.id.with_part(part),
            handle: self.handle,
            name: self.name.clone(),
            user: self.user.clone(),
            ended: true,
            state: State::Unknown,
            reason: Reason::NoRecord,
            cpus: self.cpus,
            memory_bytes: self.memory_bytes,
            time_limit: self.time_limit,
            submitted_at: self.submitted_at,
            ..Job::default()
        }
    }

    /// Whether a record with the same number and these times can belong to this job. A scheduler
    /// reuses a number only after its job has ended, so the two must have existed at the same time.
    pub fn overlaps(&self, submitted_at: Option<Time>, ended_at: Option<Time>) -> bool {
        let is_before = |end: Option<Time>, start: Option<Time>| {
            end.zip(start).is_some_and(|(end, start)| end < start)
        };
        !is_before(ended_at, self.submitted_at) && !is_before(self.ended_at, submitted_at)
    }

    /// The same record for only some of its tasks.
    pub fn narrowed(&self, part: Part) -> Job {
        Job {
            id: self.id.with_part(part),
            ..self.clone()
        }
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

    pub fn has_numbered_step(&self) -> bool {
        let steps = &self.details().steps;
        steps.iter().any(|step| Step::is_numbered(&step.label))
    }

    /// Records how it ended.
    pub fn end(&mut self, state: State, reason: Reason) {
        self.ended = true;
        self.state = state;
        self.reason = reason;
    }
}

/// The tasks of these records of one array.
pub fn tasks_of<'a>(records: impl IntoIterator<Item = &'a Job>) -> TaskSet {
    TaskSet::union(records.into_iter().filter_map(|job| job.id.tasks()))
}

/// Sorts records by cluster, job and task.
pub fn sort(jobs: &mut [Job]) {
    let order = |a: &Job, b: &Job| (a.key(), &a.id.part).cmp(&(b.key(), &b.id.part));
    if !jobs.is_sorted_by(|a, b| order(a, b).is_le()) {
        // Records are large, so the keys are sorted and each record moves once.
        jobs.sort_by_cached_key(|job| (job.key(), job.id.part.clone()));
    }
}

/// Adds the jobs, tasks and components of `older` that `jobs` lacks.
///
/// For example, if `jobs` has `12_4-9` and `older` has `12_1-5`, then `12_1-3` is added. A record
/// with the same number but another owner is of an earlier job, and is dropped.
pub fn fill_in(jobs: &mut Vec<Job>, mut older: Vec<Job>) {
    let owners: HashMap<JobNumber, &Label> = jobs
        .iter()
        .filter(|job| !job.user.is_empty())
        .map(|job| (job.id.number, &job.user))
        .collect();
    older.retain(|job| {
        job.user.is_empty()
            || owners
                .get(&job.id.number)
                .is_none_or(|owner| **owner == job.user)
    });
    let known = jobs
        .iter()
        .map(|job| (job.id.number, &job.id.part))
        .into_group_map();
    let mut taken: HashMap<JobNumber, TaskSet> = HashMap::new();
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
    if jobs.is_empty() {
        *jobs = older
    } else {
        jobs.append(&mut older)
    }
}
