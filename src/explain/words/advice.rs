//! Advice on what to request next time, based on what a job or the tasks of an array used.

use super::limit::size_flag;
use crate::{
    model::{Job, Reason, State, units},
    program::quote,
};

/// A request is worth changing if less than this share of it was used.
const WASTEFUL: f64 = 0.5;
/// A safety margin for runs that need more, and for peaks between two samples.
const HEADROOM: f64 = 1.3;
const LEAST_MEMORY: u64 = 100 << 20;
/// Usage is sampled, so the figures of a run with fewer seconds than this are unreliable.
const SHORT_RUN: u64 = 60;

fn round_memory(bytes: f64) -> u64 {
    let bytes = (bytes as u64).max(LEAST_MEMORY);
    bytes.next_multiple_of(if bytes > 1_000 << 20 {
        1 << 30
    } else {
        LEAST_MEMORY
    })
}

fn round_time(seconds: f64) -> u64 {
    let seconds = (seconds as u64).max(1);
    seconds.next_multiple_of(if seconds > 7_200 { 3_600 } else { 300 })
}

/// An amount of memory or time to request.
pub struct Request<'a> {
    pub amount: u64,
    /// Another queue to use, if the job's own does not allow that much.
    pub queue: Option<&'a str>,
}

impl Request<'_> {
    fn in_own_queue(amount: u64) -> Self {
        Request {
            amount,
            queue: None,
        }
    }

    pub fn memory_flags(&self) -> String {
        format!("--memory {}{}", size_flag(self.amount), self.queue_flag())
    }

    pub fn time_flags(&self) -> String {
        format!(
            "--time {}{}",
            units::exact_duration(self.amount),
            self.queue_flag()
        )
    }

    fn queue_flag(&self) -> String {
        self.queue
            .map_or(String::new(), |queue| format!(" --queue {}", quote(queue)))
    }
}

/// The request for a job that ran out of memory. How much it needs is unknown, so this is twice
/// what it requested or reached.
pub fn more_memory(job: &Job) -> Option<Request<'_>> {
    let had = job.per_node(job.memory_bytes.max(job.limited_memory())?);
    let asked = job.memory_bytes.map_or(had, |bytes| job.per_node(bytes));
    within_ceiling(job, asked, round_memory(had as f64 * 2.0))
}

pub fn more_time(job: &Job) -> Option<Request<'_>> {
    let had = job.time_limit.seconds().max(job.elapsed_seconds)?;
    within_ceiling(job, had, round_time(had as f64 * 2.0))
}

/// As much of `wanted` as the job can get. Returns `None` if no queue allows more than it `had`.
fn within_ceiling(job: &Job, had: u64, wanted: u64) -> Option<Request<'_>> {
    match &job.details().ceiling {
        None => Some(Request::in_own_queue(wanted)),
        Some(ceiling) if ceiling.in_own_queue > had => {
            Some(Request::in_own_queue(wanted.min(ceiling.in_own_queue)))
        }
        Some(ceiling) => {
            let (queue, most) = ceiling.elsewhere.as_ref().filter(|(_, most)| *most > had)?;
            Some(Request {
                amount: wanted.min(*most),
                queue: Some(queue),
            })
        }
    }
}

/// The value of `--cpus` that gives the job `needed` CPUs in total. Returns `None` unless the job
/// would then both request and get fewer CPUs than before.
fn fewer_cpus(job: &Job, needed: u32) -> Option<u32> {
    let had = job.cpus?;
    let Some(request) = job.details().cpu_request else {
        return Some(needed).filter(|needed| *needed < had);
    };
    // `--cpus` counts for each process. If the number of processes is unknown, only the value 1 is
    // sure not to increase the request.
    let processes = request.processes.or((needed == 1).then_some(1))?.max(1);
    let each = needed.div_ceil(processes);
    let total = each.saturating_mul(processes);
    (total < request.cpus && total.next_multiple_of(request.threads_per_core.max(1)) < had)
        .then_some(each)
}

/// The CPUs that a job's load would fill.
fn needed_cpus(busy: f64) -> u32 {
    (busy - 0.1).ceil().max(1.0) as u32
}

/// The changes to a request. `None` leaves a setting as it is.
struct Advice<'a> {
    cpus: Option<u32>,
    memory: Option<Request<'a>>,
    time: Option<Request<'a>>,
}

impl Advice<'_> {
    fn flags(&self) -> Option<String> {
        let flags = [
            self.cpus.map(|cpus| format!("--cpus {cpus}")),
            self.memory.as_ref().map(Request::memory_flags),
            self.time.as_ref().map(Request::time_flags),
        ];
        let flags: Vec<String> = flags.into_iter().flatten().collect();
        (!flags.is_empty()).then(|| flags.join(" "))
    }
}

/// Flags for `submit` that are enough for the task that used the most. Returns `None` if the
/// request is about right.
pub fn flags(records: &[Job]) -> Option<String> {
    advise(records).flags()
}

fn advise(records: &[Job]) -> Advice<'_> {
    // A run that failed early, or is still going, has not shown what it needs.
    let completed = || records.iter().filter(|job| job.state == State::Completed);
    // A task that is still going needs at least what it has used so far.
    let relevant = || completed().chain(records.iter().filter(|job| job.state.is_placed()));
    let most = |figure: fn(&Job) -> Option<f64>| relevant().filter_map(figure).reduce(f64::max);
    let wasted = |share: fn(&Job) -> Option<f64>| {
        completed()
            .next()
            .filter(|_| most(share).is_some_and(|share| share < WASTEFUL))
    };
    let killed = |reason: Reason| records.iter().find(|job| job.ended_by(&reason));

    let idle = wasted(Job::cpu_efficiency).filter(|job| job.node_count.unwrap_or(1) == 1);
    let cpus = idle.and_then(|job| fewer_cpus(job, needed_cpus(most(Job::busy_cpus)?)));
    let enough_memory = most(|job| Some(job.per_node(job.limited_memory()?) as f64))
        .map(|peak| round_memory(peak * HEADROOM));
    let less_memory = wasted(Job::memory_efficiency).and_then(|job| {
        enough_memory.filter(|bytes| Some(*bytes) < job.memory_bytes.map(|all| job.per_node(all)))
    });
    // Memory that was requested per CPU (`--mem-per-cpu`) shrinks with the number of CPUs. If that
    // would leave too little, the advice repeats the current total.
    let same_memory = idle.zip(cpus).and_then(|(job, cpus)| {
        let shrunk = job.memory_bytes? / u64::from(job.cpus?) * u64::from(cpus);
        job.memory_bytes.filter(|_| enough_memory > Some(shrunk))
    });
    let less_time = wasted(Job::time_efficiency).and_then(|job| {
        let longest = most(|job| Some(job.elapsed_seconds? as f64))?;
        Some(round_time(longest * HEADROOM))
            .filter(|seconds| Some(*seconds) < job.time_limit.seconds())
    });
    let memory = match killed(Reason::OutOfMemory) {
        Some(job) => more_memory(job),
        None => less_memory.or(same_memory).map(Request::in_own_queue),
    };
    let mut time = match killed(Reason::Timeout) {
        Some(job) => more_time(job).filter(|_| job.reached_time_limit()),
        None => less_time.map(Request::in_own_queue),
    };
    // Each of the two may name another queue, and a job can be given only one.
    let moves = |request: &Option<Request>| request.as_ref().is_some_and(|it| it.queue.is_some());
    if moves(&memory) && moves(&time) {
        time = None;
    }
    Advice { cpus, memory, time }
}

/// A warning if memory was measured for only some of an array's tasks.
pub fn coverage(records: &[Job]) -> Option<String> {
    let started = records
        .iter()
        .filter(|job| job.started_at.is_some())
        .count();
    let is_measured = |job: &&Job| {
        job.limited_memory()
            .or(job.details().usage.peak_virtual_memory_bytes)
            .is_some()
    };
    let measured = records.iter().filter(is_measured).count();
    (measured > 0 && measured < started)
        .then(|| format!("memory was measured for only {measured} of {started} tasks"))
}

/// Advice for a job whose CPUs were mostly idle, when no value of `--cpus` is sure to help.
fn idle_processes(job: &Job) -> Option<String> {
    let request = job.details().cpu_request?;
    let needed = needed_cpus(job.busy_cpus()?);
    if fewer_cpus(job, needed).is_some()
        || needed.next_multiple_of(request.threads_per_core.max(1)) >= request.cpus
    {
        return None;
    }
    let kept_busy = format!("kept {} busy", units::count(needed.into(), "CPU"));
    Some(match request.processes {
        Some(processes) => {
            format!("its {processes} processes {kept_busy}, so fewer processes may be enough")
        }
        None => format!("it {kept_busy}, so fewer CPUs or processes may be enough"),
    })
}

/// The advice as sentences.
pub fn sentences(records: &[Job]) -> Vec<String> {
    let has_idle_nodes = |job: &Job| {
        job.node_count > Some(1)
            && job.state == State::Completed
            && job.cpu_efficiency().is_some_and(|share| share < WASTEFUL)
    };
    // A running job has only its latest sample, which is not enough to call its GPUs idle.
    let has_idle_gpus = |job: &Job| {
        job.ended
            && job
                .details()
                .usage
                .gpu_utilization
                .is_some_and(|share| share < 0.05)
    };
    let is_over_request =
        |job: &&Job| job.state == State::Completed && job.memory_efficiency() > Some(HEADROOM);
    let longest = records.iter().filter_map(|job| job.elapsed_seconds).max();
    let advice = advise(records);

    let mut sentences = Vec::new();
    if let Some(flags) = advice.flags() {
        let is_spread =
            advice.memory.is_some() && records.iter().any(|job| job.node_count > Some(1));
        let each = if is_spread {
            ", where --memory is for each node"
        } else {
            ""
        };
        sentences.push(format!(
            "next time: {} submit {flags}{each}",
            crate::program::name()
        ));
    }
    if let Some(job) = records
        .iter()
        .find(|job| job.details().cpu_request.is_some())
    {
        sentences.extend(idle_processes(job));
    }
    sentences.extend(coverage(records));
    if let Some(job) = records.iter().find(is_over_request) {
        sentences.push(format!(
            "{} used more memory than it asked for; \
             ask for more, since other jobs count on the rest",
            job.id
        ));
    }
    if records.iter().any(|job| job.details().was_resized) {
        sentences.push(
            "it was resized while it ran, so its usage is not compared with its request".into(),
        );
    }
    if records.iter().any(has_idle_nodes) {
        sentences.push(
            "fewer nodes may be enough, unless its work there was started outside the scheduler"
                .into(),
        );
    }
    if records.iter().any(has_idle_gpus) {
        sentences.push("its GPUs were idle; check that the program uses them".into());
    }
    if longest.is_some_and(|seconds| seconds < SHORT_RUN) {
        sentences.push("the job was short, so these numbers are not exact".into());
    }
    sentences
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::TimeLimit;

    fn run(cpu_seconds: f64, peak_gigabytes: u64, hours: u64) -> Job {
        let mut job = Job {
            cpus: Some(8),
            memory_bytes: Some(32 << 30),
            time_limit: TimeLimit::Seconds(86_400),
            elapsed_seconds: Some(hours * 3_600),
            ..Job::default()
        };
        job.end(State::Completed, Reason::None);
        job.details_mut().usage.cpu_seconds = Some(cpu_seconds);
        job.details_mut().usage.peak_memory_bytes = Some(peak_gigabytes << 30);
        job
    }

    #[test]
    fn a_wasteful_request_is_cut_to_the_largest_task_plus_a_margin() {
        assert_eq!(
            flags(&[run(3_600.0, 1, 1), run(21_600.0, 4, 3)]).unwrap(),
            "--cpus 2 --memory 6G --time 4h"
        );
    }

    #[test]
    fn a_request_that_is_about_right_gets_no_advice() {
        assert_eq!(flags(&[run(8.0 * 70_000.0, 28, 20)]), None);
    }

    #[test]
    fn one_task_that_ran_out_of_memory_outweighs_those_that_needed_little() {
        let mut killed = run(3_600.0, 32, 1);
        killed.end(State::OutOfMemory, Reason::OutOfMemory.inferred());
        assert!(
            flags(&[run(3_600.0, 1, 1), killed])
                .unwrap()
                .contains("--memory 64G")
        );
    }

    #[test]
    fn a_task_that_is_still_running_counts_with_what_it_has_used() {
        let running = Job {
            state: State::Running,
            ended: false,
            ..run(8.0 * 70_000.0, 28, 20)
        };
        assert_eq!(flags(&[run(3_600.0, 1, 1), running]), None);
    }

    #[test]
    fn memory_is_advised_for_each_node() {
        let job = Job {
            node_count: Some(4),
            ..run(8.0 * 70_000.0, 8, 20)
        };
        assert_eq!(flags(&[job]).unwrap(), "--memory 3G");
    }

    #[test]
    fn a_run_that_failed_early_gives_no_advice() {
        assert_eq!(
            flags(&[Job {
                state: State::Failed,
                ..run(1.0, 1, 1)
            }]),
            None
        );
    }
}
