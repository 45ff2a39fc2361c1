//! The cluster itself: nodes, queues and reservations.

use std::collections::{HashMap, HashSet};

use wildmatch::WildMatch;

use super::{Job, State, Text, Time, TimeLimit, hosts};

super::named_enum! {
    #[derive(Default)]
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
        matches!(self, NodeState::Draining | NodeState::Drained | NodeState::Down | NodeState::Maintenance)
    }
}

/// One machine, however many queues share it. What is free is what a new job could have.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Node {
    pub scheduler: &'static str,
    pub name: Text,
    pub state: NodeState,
    pub native_state: Text,
    /// Why it takes no jobs, or none in some of its queues.
    pub reason: Text,
    pub reason_by: Text,
    pub reason_at: Option<Time>,
    pub queues: Vec<Text>,
    /// The most CPUs that a new job could have here, for those of its queues that have a say in it.
    pub room_in: Vec<(Text, u32)>,
    /// What is free for the jobs of a queue, where that differs from the node's own figures.
    pub free_in: Vec<(Text, Free)>,
    pub cpus: Option<u32>,
    pub cpus_free: Option<u32>,
    pub memory_bytes: Option<u64>,
    pub memory_free_bytes: Option<u64>,
    pub gpus: Option<u32>,
    pub gpus_free: Option<u32>,
    pub gpu_models: Vec<Text>,
    /// The load average, not divided by the number of CPUs.
    pub load: Option<f64>,
    pub features: Vec<Text>,
}

/// What a new job could have on one node.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Free {
    pub cpus: Option<u32>,
    pub memory_bytes: Option<u64>,
    pub gpus: Option<u32>,
}

impl Free {
    /// Whether a job of this size could start now. Every job needs a CPU and some memory.
    pub fn fits(self, cpus: u32, memory_bytes: u64, gpus: u32) -> bool {
        self.cpus.unwrap_or(0) >= cpus.max(1)
            && self.memory_bytes.map_or(memory_bytes == 0, |free| free >= memory_bytes.max(1))
            && self.gpus.unwrap_or(0) >= gpus
    }
}

impl Node {
    pub fn free(&self) -> Free {
        Free { cpus: self.cpus_free, memory_bytes: self.memory_free_bytes, gpus: self.gpus_free }
    }

    pub fn set_free(&mut self, free: Free) {
        (self.cpus_free, self.memory_free_bytes, self.gpus_free) = (free.cpus, free.memory_bytes, free.gpus);
    }

    /// What a new job of this queue could have here.
    pub fn free_for(&self, queue: &str) -> Free {
        self.free_in.iter().find(|(own, _)| own == queue).map_or_else(|| self.free(), |(_, free)| *free)
    }

    /// Records that it takes no jobs. A reason that someone gave is kept.
    pub fn close(&mut self, reason: &str) {
        (self.cpus_free, self.memory_free_bytes, self.gpus_free) = (Some(0), Some(0), Some(0));
        self.free_in.clear();
        if self.reason.is_empty() {
            self.reason = reason.into();
        }
    }

    /// Records that nobody can tell whether it takes jobs.
    pub fn doubt(&mut self) {
        self.state = NodeState::Unknown;
        (self.cpus_free, self.memory_free_bytes, self.gpus_free) = (None, None, None);
    }

    /// Whether it has GPUs of the model that a job names, if it names one.
    pub fn has_gpus_for(&self, job: &Job) -> bool {
        let model = &job.details().gpu_model;
        model.is_empty() || self.gpu_models.iter().any(|own| own.eq_ignore_ascii_case(model))
    }

    pub fn is_in(&self, queue: &str) -> bool {
        self.queues.iter().any(|own| own == queue)
    }

    /// Whether this queue would give a new job that many CPUs here, if the node has them.
    pub fn offers(&self, queue: &str, cpus: u32) -> bool {
        self.is_in(queue) && self.room_in.iter().all(|(own, room)| own != queue || *room >= cpus.max(1))
    }
}

super::named_enum! {
    #[derive(Default)]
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

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Queue {
    pub scheduler: &'static str,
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
    /// Jobs and array tasks; unknown until `count_jobs` has seen them.
    pub running: Option<u64>,
    pub pending: Option<u64>,
}

impl Queue {
    /// Whether advice may send this job here. Sites keep a queue that is named for GPUs for the jobs that use them.
    pub fn is_open_to(&self, job: &Job) -> bool {
        let is_for_gpus = self.name.to_lowercase().contains("gpu") && !self.default;
        self.state == QueueState::Up && !self.is_restricted && (!is_for_gpus || job.gpus > Some(0))
    }
}

/// The sum of the amounts that are known; unknown if there are some and none is.
pub fn total(amounts: impl IntoIterator<Item = Option<u32>>) -> Option<u32> {
    let mut amounts = amounts.into_iter().peekable();
    if amounts.peek().is_none() { Some(0) } else { amounts.flatten().reduce(u32::saturating_add) }
}

/// Counts one scheduler's jobs into its queues. A waiting job counts in each queue that it may go to.
pub fn count_jobs(queues: &mut [Queue], jobs: &[Job]) {
    let mut demand: HashMap<(State, &str, Option<u64>), u64> = HashMap::new();
    for job in jobs.iter().filter(|job| matches!(job.state, State::Running | State::Pending)) {
        let seconds = job.time_limit.seconds().filter(|_| job.queue.is_empty());
        *demand.entry((job.state, &job.queue, seconds)).or_default() += job.count();
    }
    queues.iter_mut().for_each(|queue| (queue.running, queue.pending) = (Some(0), Some(0)));
    for ((state, named, seconds), count) in demand {
        let patterns: Vec<WildMatch> = named.split(',').map(WildMatch::new).collect();
        for queue in queues.iter_mut() {
            let may_go = match named {
                "" => state == State::Pending && queue.time_limit.seconds().is_none_or(|limit| seconds <= Some(limit)),
                _ => patterns.iter().any(|pattern| pattern.matches(&queue.name)),
            };
            let tally = if state == State::Running { &mut queue.running } else { &mut queue.pending };
            *tally = tally.map(|tally| if may_go { tally + count } else { tally });
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reservation {
    pub scheduler: &'static str,
    /// What a job names to run in it.
    pub id: Text,
    pub name: Text,
    pub starts_at: Time,
    pub ends_at: Option<Time>,
    /// A host list.
    pub nodes: Text,
    /// Who may use it. `@name` is a group, and `-name` is shut out.
    pub users: Vec<Text>,
    pub accounts: Vec<Text>,
    pub maintenance: bool,
}

impl Reservation {
    pub fn is_over(&self, now: Time) -> bool {
        self.ends_at.is_some_and(|end| end <= now)
    }

    /// The longest time limit, in seconds, of a job that starts now and ends before this does. It is cut to whole
    /// hours, or minutes when little is left, so that it still holds by the time it has been typed.
    pub fn longest_job_before(&self, now: Time) -> Option<u64> {
        let left = u64::try_from(self.starts_at.saturating_sub(now)).ok()?.checked_sub(60)?;
        let unit = if left >= 86_400 { 3_600 } else { 60 };
        Some(left / unit * unit).filter(|seconds| *seconds > 0)
    }
}

/// The maintenance that is under way or comes first.
pub fn next_maintenance<'a>(among: impl IntoIterator<Item = &'a Reservation>, now: Time) -> Option<&'a Reservation> {
    among.into_iter().filter(|window| window.maintenance && !window.is_over(now)).min_by_key(|window| window.starts_at)
}

/// Keeps the maintenance that touches one of these nodes.
pub fn keep_maintenance_of(reservations: &mut Vec<Reservation>, nodes: &[Node]) {
    reservations.retain(|reservation| reservation.maintenance);
    if !reservations.is_empty() {
        let shown: HashSet<(&str, &str)> = nodes.iter().map(|node| (node.scheduler, &*node.name)).collect();
        reservations
            .retain(|it| hosts::expand(&it.nodes).iter().flatten().any(|name| shown.contains(&(it.scheduler, name))));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn window(starts_at: Time, maintenance: bool) -> Reservation {
        Reservation { starts_at, ends_at: Some(starts_at + 100), maintenance, ..Reservation::default() }
    }

    #[test]
    fn the_next_maintenance_is_the_first_that_is_not_over() {
        let all = [window(900, true), window(0, true), window(200, false), window(500, true)];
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
        let queue = |name: &str, time_limit| Queue { name: name.into(), time_limit, ..Queue::default() };
        let mut queues = [queue("long", TimeLimit::Unlimited), queue("short", TimeLimit::Seconds(600))];
        let job = |state, queue: &str, seconds| Job {
            state,
            queue: queue.into(),
            time_limit: TimeLimit::Seconds(seconds),
            ..Job::default()
        };
        let waiting = [("", 60), ("", 601), ("long,short", 60), ("sh*", 9_000), ("other", 60)];
        let mut jobs = waiting.map(|(queue, seconds)| job(State::Pending, queue, seconds)).to_vec();
        jobs.extend([job(State::Running, "long", 60), job(State::Held, "long", 60)]);
        count_jobs(&mut queues, &jobs);
        assert_eq!(queues.map(|queue| (queue.running, queue.pending)), [(Some(1), Some(3)), (Some(0), Some(3))]);
    }
}
