//! The cluster itself: nodes, queues and reservations.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;
use wildmatch::WildMatch;

use serde::{Deserialize, Serialize};

use super::{ClusterId, Job, State, Text, Time, TimeLimit, gpus::Stock, hostlist};

super::named_enum! {
    #[derive(Default)]
    #[derive(Serialize, Deserialize)]
    #[serde(rename_all = "snake_case")]
    NodeState {
        Idle = "idle",
        Mixed = "mixed",
        Allocated = "allocated",
        /// Takes no new jobs, and still runs some.
        Draining = "draining",
        Drained = "drained",
        Down = "down",
        Maintenance = "maintenance",
        #[default]
        Unknown = "unknown",
    }
}

impl NodeState {
    /// The state of a working node with this many CPUs in use and free.
    pub fn in_service(used: u32, free: u32) -> NodeState {
        match (used, free) {
            (_, 0) => NodeState::Allocated,
            (0, _) => NodeState::Idle,
            _ => NodeState::Mixed,
        }
    }

    pub fn is_out_of_service(self) -> bool {
        matches!(
            self,
            NodeState::Draining | NodeState::Drained | NodeState::Down | NodeState::Maintenance
        )
    }
}

/// One node, which may be in several queues. The free amounts are what a new job could get.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Node {
    #[serde(skip)]
    pub cluster: ClusterId,
    /// The scheduler's own name for the cluster, if that costs no call.
    pub cluster_name: Text,
    pub name: Text,
    pub state: NodeState,
    pub native_state: Text,
    /// Why it takes no jobs, or none in some of its queues.
    pub reason: Text,
    pub reason_by: Text,
    pub reason_at: Option<Time>,
    pub queues: Vec<Text>,
    /// The free slots in each queue that has its own limit on this node.
    pub slots_free_in: Vec<(Text, u32)>,
    /// What is free for the jobs of a queue, where that differs from the node's own figures.
    pub free_in: Vec<(Text, Free)>,
    pub cpus: Option<u32>,
    pub cpus_free: Option<u32>,
    pub memory_bytes: Option<u64>,
    pub memory_free_bytes: Option<u64>,
    pub gpus: Option<u32>,
    pub gpus_free: Option<u32>,
    /// Its GPUs, by model.
    pub gpu_stock: Vec<Stock>,
    pub gpu_models: Vec<Text>,
    pub sockets: Option<u32>,
    /// The cores of all sockets.
    pub cores: Option<u32>,
    pub threads_per_core: Option<u32>,
    /// The size of its disk for temporary files.
    pub scratch_bytes: Option<u64>,
    /// The scheduler's own resources, each with its value.
    pub resources: Vec<(Text, Text)>,
    /// The load average, not divided by the number of CPUs.
    pub load: Option<f64>,
    pub features: Vec<Text>,
}

/// What a new job could have on one node.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Free {
    pub cpus: Option<u32>,
    pub memory_bytes: Option<u64>,
    pub gpus: Option<u32>,
}

impl Node {
    pub fn free(&self) -> Free {
        Free {
            cpus: self.cpus_free,
            memory_bytes: self.memory_free_bytes,
            gpus: self.gpus_free,
        }
    }

    pub fn set_free(&mut self, free: Free) {
        self.cpus_free = free.cpus;
        self.memory_free_bytes = free.memory_bytes;
        self.gpus_free = free.gpus;
    }

    /// What a new job of this queue could have here.
    pub fn free_for(&self, queue: &str) -> Free {
        self.free_in
            .iter()
            .find(|(own, _)| own == queue)
            .map_or_else(|| self.free(), |(_, free)| *free)
    }

    /// Marks the node as taking no jobs. If it already has a reason, that one is kept.
    pub fn close(&mut self, reason: &str) {
        self.set_free(Free {
            cpus: Some(0),
            memory_bytes: Some(0),
            gpus: Some(0),
        });
        self.free_in.clear();
        if self.reason.is_empty() {
            self.reason = reason.into();
        }
    }

    /// Marks the node's state and free resources as unknown.
    pub fn mark_unknown(&mut self) {
        self.state = NodeState::Unknown;
        self.set_free(Free::default());
    }

    /// Whether it has GPUs of the model that a job names, if it names one.
    pub fn has_gpus_for(&self, job: &Job) -> bool {
        let model = &job.details().gpu_model;
        model.is_empty()
            || self
                .gpu_models
                .iter()
                .any(|own| own.eq_ignore_ascii_case(model))
    }

    /// The GPUs of one of its models that a new job could have.
    pub fn gpus_free_of(&self, stock: &Stock) -> Option<u32> {
        match self.gpus_free? {
            0 => Some(0),
            free if self.gpu_stock.len() == 1 => Some(free.min(stock.total)),
            free => Some(free.min(stock.total.saturating_sub(stock.used?))),
        }
    }

    pub fn resource(&self, name: &str) -> Option<&str> {
        self.resources
            .iter()
            .find(|(own, _)| own.eq_ignore_ascii_case(name))
            .map(|(_, value)| &**value)
    }

    pub fn is_in(&self, queue: &str) -> bool {
        self.queues.iter().any(|own| own == queue)
    }

    /// Whether the queue has this many free slots on the node. The node's own CPUs are not checked.
    pub fn has_free_slots(&self, queue: &str, cpus: u32) -> bool {
        self.is_in(queue)
            && self
                .slots_free_in
                .iter()
                .all(|(own, slots)| own != queue || *slots >= cpus.max(1))
    }
}

super::named_enum! {
    #[derive(Default)]
    #[derive(Serialize, Deserialize)]
    #[serde(rename_all = "snake_case")]
    QueueState {
        Up = "up",
        /// Starts the jobs that it has, and accepts no more.
        Draining = "draining",
        /// Accepts jobs, and starts none.
        Down = "down",
        /// Neither accepts nor starts jobs.
        Inactive = "inactive",
        #[default]
        Unknown = "unknown",
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Queue {
    #[serde(skip)]
    pub cluster: ClusterId,
    pub name: Text,
    /// Whether a job that names no queue goes here.
    pub default: bool,
    pub state: QueueState,
    pub native_state: Text,
    /// Why it is not up.
    pub reason: Text,
    /// Only some users, accounts or QOSs may use it, so it is not one to recommend.
    pub is_restricted: bool,
    pub time_limit: TimeLimit,
    pub node_count: Option<u32>,
    pub cpus: Option<u32>,
    pub cpus_free: Option<u32>,
    pub gpus: Option<u32>,
    pub gpus_free: Option<u32>,
    /// The number of jobs and array tasks. `count_jobs` sets this and `pending`.
    pub running: Option<u64>,
    pub pending: Option<u64>,
}

impl Queue {
    /// Whether advice may recommend this queue for the job. A queue with "gpu" in its name is
    /// recommended only for GPU jobs, unless it is the default.
    pub fn is_open_to(&self, job: &Job) -> bool {
        let is_for_gpus = self.name.to_lowercase().contains("gpu") && !self.default;
        self.state == QueueState::Up && !self.is_restricted && (!is_for_gpus || job.gpus > Some(0))
    }
}

/// The sum of the known amounts. It is 0 for no amounts, and `None` if all are unknown.
pub fn total(amounts: impl IntoIterator<Item = Option<u32>>) -> Option<u32> {
    let mut amounts = amounts.into_iter().peekable();
    if amounts.peek().is_none() {
        Some(0)
    } else {
        amounts.flatten().reduce(u32::saturating_add)
    }
}

/// Counts the jobs of one cluster in each of its queues. A pending job counts in every queue that
/// it may use. If it names no queue, that is every queue whose time limit is long enough.
pub fn count_jobs(queues: &mut [Queue], jobs: &[Job]) {
    let mut demand: HashMap<(State, &str, Option<u64>), u64> = HashMap::new();
    for job in jobs
        .iter()
        .filter(|job| matches!(job.state, State::Running | State::Pending))
    {
        let seconds = job.time_limit.seconds().filter(|_| job.queue.is_empty());
        *demand.entry((job.state, &job.queue, seconds)).or_default() += job.count();
    }
    for queue in queues.iter_mut() {
        queue.running = Some(0);
        queue.pending = Some(0);
    }
    for ((state, named, seconds), count) in demand {
        let patterns: Vec<WildMatch> = named.split(',').map(WildMatch::new).collect();
        for queue in queues.iter_mut() {
            let may_go = match named {
                "" => {
                    state == State::Pending
                        && queue
                            .time_limit
                            .seconds()
                            .is_none_or(|limit| seconds <= Some(limit))
                }
                _ => patterns.iter().any(|pattern| pattern.matches(&queue.name)),
            };
            let tally = if state == State::Running {
                &mut queue.running
            } else {
                &mut queue.pending
            };
            if may_go && let Some(tally) = tally {
                *tally += count;
            }
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Reservation {
    #[serde(skip)]
    pub cluster: ClusterId,
    /// What a job names to run in it.
    pub id: Text,
    pub name: Text,
    pub starts_at: Time,
    pub ends_at: Option<Time>,
    /// A host list.
    pub nodes: Text,
    /// The users who may use it. `@name` is a group, and `-name` excludes a user.
    pub users: Vec<Text>,
    pub accounts: Vec<Text>,
    pub maintenance: bool,
}

impl Reservation {
    pub fn is_over(&self, now: Time) -> bool {
        self.ends_at.is_some_and(|end| end <= now)
    }

    /// The longest time limit, in seconds, of a job that starts now and ends before the reservation
    /// begins. It leaves a minute for the user to type it, and is rounded down to whole hours, or
    /// to minutes if less than a day is left.
    pub fn longest_job_before(&self, now: Time) -> Option<u64> {
        let left = u64::try_from(self.starts_at.saturating_sub(now))
            .ok()?
            .checked_sub(60)?;
        let unit = if left >= 86_400 { 3_600 } else { 60 };
        Some(left / unit * unit).filter(|seconds| *seconds > 0)
    }
}

/// The current maintenance, or else the next one.
pub fn next_maintenance<'a>(
    among: impl IntoIterator<Item = &'a Reservation>,
    now: Time,
) -> Option<&'a Reservation> {
    among
        .into_iter()
        .filter(|window| window.maintenance && !window.is_over(now))
        .min_by_key(|window| window.starts_at)
}

/// Keeps only the maintenance reservations that include one of these nodes.
pub fn keep_maintenance_of(reservations: &mut Vec<Reservation>, nodes: &[Node]) {
    reservations.retain(|reservation| reservation.maintenance);
    if !reservations.is_empty() {
        let shown: HashSet<(ClusterId, &str)> = nodes
            .iter()
            .map(|node| (node.cluster, &*node.name))
            .collect();
        reservations.retain(|it| {
            hostlist::expand(&it.nodes)
                .iter()
                .flatten()
                .any(|name| shown.contains(&(it.cluster, name)))
        });
    }
}

/// The jobs that are placed on each of these nodes. Domains and letter case do not matter.
pub fn jobs_on_nodes<'a>(nodes: &[Node], jobs: &'a [Job]) -> Vec<Vec<&'a Job>> {
    let short = |name: &str| hostlist::without_domain(name).to_lowercase();
    let positions = nodes
        .iter()
        .enumerate()
        .map(|(position, node)| ((node.cluster, short(&node.name)), position))
        .into_group_map();
    let mut placed = vec![Vec::new(); nodes.len()];
    for job in jobs.iter().filter(|job| job.state.is_placed()) {
        for name in hostlist::expand(&job.nodes).unwrap_or_default() {
            for position in positions
                .get(&(job.cluster, short(&name)))
                .into_iter()
                .flatten()
            {
                if hostlist::same(&nodes[*position].name, &name) {
                    placed[*position].push(job);
                }
            }
        }
    }
    placed
}

#[cfg(test)]
mod tests {
    use super::*;

    fn window(starts_at: Time, maintenance: bool) -> Reservation {
        Reservation {
            starts_at,
            ends_at: Some(starts_at + 100),
            maintenance,
            ..Reservation::default()
        }
    }

    #[test]
    fn the_next_maintenance_is_the_first_that_is_not_over() {
        let all = [
            window(900, true),
            window(0, true),
            window(200, false),
            window(500, true),
        ];
        assert_eq!(next_maintenance(&all, 100), Some(&all[3]));
        assert_eq!(next_maintenance(&all, 550), Some(&all[3]));
        assert_eq!(next_maintenance(&all, 1_000), None);
    }

    #[test]
    fn the_longest_job_ends_before_the_window() {
        let longest = |left| window(left, true).longest_job_before(0);
        assert_eq!(longest(6 * 86_400), Some(6 * 86_400 - 3_600));
        assert_eq!(longest(7_230), Some(7_140));
        assert_eq!([longest(119), longest(0), longest(-50)], [None; 3]);
    }

    #[test]
    fn a_waiting_job_counts_in_each_queue_that_it_may_go_to() {
        let queue = |name: &str, time_limit| Queue {
            name: name.into(),
            time_limit,
            ..Queue::default()
        };
        let mut queues = [
            queue("long", TimeLimit::Unlimited),
            queue("short", TimeLimit::Seconds(600)),
        ];
        let job = |state, queue: &str, seconds| Job {
            state,
            queue: queue.into(),
            time_limit: TimeLimit::Seconds(seconds),
            ..Job::default()
        };
        let waiting = [
            ("", 60),
            ("", 601),
            ("long,short", 60),
            ("sh*", 9_000),
            ("other", 60),
        ];
        let mut jobs = waiting
            .map(|(queue, seconds)| job(State::Pending, queue, seconds))
            .to_vec();
        jobs.extend([
            job(State::Running, "long", 60),
            job(State::Held, "long", 60),
        ]);
        count_jobs(&mut queues, &jobs);
        assert_eq!(
            queues.map(|queue| (queue.running, queue.pending)),
            [(Some(1), Some(3)), (Some(0), Some(3))]
        );
    }
}
