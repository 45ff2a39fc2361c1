//! What to ask for next time, going by what a job or the tasks of an array used.

use super::limit::size_flag;
use crate::model::{Finding, Job, State, units};

/// A request is worth changing if less than this share of it was used.
const WASTEFUL: f64 = 0.5;
/// Room for runs that need more, and for peaks between two samples.
const HEADROOM: f64 = 1.3;
const LEAST_MEMORY: u64 = 100 << 20;
/// Usage is sampled, so a run that is shorter than this says little.
const SHORT_RUN: u64 = 60;

fn round_memory(bytes: f64) -> u64 {
    let bytes = (bytes as u64).max(LEAST_MEMORY);
    bytes.next_multiple_of(if bytes > 1_000 << 20 { 1 << 30 } else { LEAST_MEMORY })
}

fn round_time(seconds: f64) -> u64 {
    let seconds = (seconds as u64).max(1);
    seconds.next_multiple_of(if seconds > 7_200 { 3_600 } else { 300 })
}

/// For a job that ran out of it: how much it needs is unknown, so twice what it had or reached.
pub fn more_memory(job: &Job) -> Option<String> {
    Some(size_flag(round_memory(job.per_node(job.memory_bytes.max(job.limited_memory())?) as f64 * 2.0)))
}

pub fn more_time(job: &Job) -> Option<String> {
    Some(units::exact_duration(round_time(job.time_limit.seconds().max(job.elapsed_seconds)? as f64 * 2.0)))
}

/// Flags for `submit` that suit the hungriest of these records; nothing if the request is about right.
pub fn flags(records: &[Job]) -> Option<String> {
    // A run that failed early, or is still going, has not shown what it needs.
    let completed = || records.iter().filter(|job| job.state == State::Completed);
    // A task that is still going needs at least what it has used so far.
    let telling = || completed().chain(records.iter().filter(|job| job.state.is_placed()));
    let most = |figure: fn(&Job) -> Option<f64>| telling().filter_map(figure).reduce(f64::max);
    let wasted = |share: fn(&Job) -> Option<f64>| {
        completed().next().filter(|_| most(share).is_some_and(|share| share < WASTEFUL))
    };
    let killed = |finding: Finding| records.iter().find(|job| job.ended && *job.finding.plain() == finding);

    let cpus = wasted(Job::cpu_efficiency).filter(|job| job.node_count.unwrap_or(1) == 1).and_then(|job| {
        Some((most(Job::busy_cpus)? - 0.1).ceil().max(1.0) as u32).filter(|cpus| Some(*cpus) < job.cpus)
    });
    let less_memory = wasted(Job::memory_efficiency).and_then(|job| {
        let peak = most(|job| Some(job.per_node(job.limited_memory()?) as f64))?;
        Some(round_memory(peak * HEADROOM)).filter(|bytes| Some(*bytes) < job.memory_bytes.map(|all| job.per_node(all)))
    });
    let less_time = wasted(Job::time_efficiency).and_then(|job| {
        let longest = most(|job| Some(job.elapsed_seconds? as f64))?;
        Some(round_time(longest * HEADROOM)).filter(|seconds| Some(*seconds) < job.time_limit.seconds())
    });
    let memory = killed(Finding::OutOfMemory).map_or(less_memory.map(size_flag), more_memory);
    let time = killed(Finding::Timeout).map_or(less_time.map(units::exact_duration), more_time);
    let flags = [("--cpus", cpus.map(|cpus| cpus.to_string())), ("--memory", memory), ("--time", time)];
    let flags: Vec<String> = flags.into_iter().filter_map(|(flag, value)| Some(format!("{flag} {}", value?))).collect();
    (!flags.is_empty()).then(|| flags.join(" "))
}

/// The advice as sentences.
pub fn sentences(records: &[Job]) -> Vec<String> {
    let is_idle_cluster = |job: &&Job| {
        job.node_count > Some(1)
            && job.state == State::Completed
            && job.cpu_efficiency().is_some_and(|share| share < WASTEFUL)
    };
    let is_idle_gpu = |job: &&Job| job.details().usage.gpu_utilization.is_some_and(|share| share < 0.05);
    let longest = records.iter().filter_map(|job| job.elapsed_seconds).max();
    let sentences = [
        flags(records).map(|flags| {
            let is_spread = flags.contains("--memory") && records.iter().any(|job| job.node_count > Some(1));
            let each = if is_spread { ", where --memory is for each node" } else { "" };
            format!("next time: {} submit {flags}{each}", crate::program::name())
        }),
        records
            .iter()
            .find(is_idle_cluster)
            .map(|_| "fewer nodes may do, unless its work there was started outside the scheduler".into()),
        records.iter().find(is_idle_gpu).map(|_| "its GPUs were idle; check that the program uses them".into()),
        longest
            .filter(|seconds| *seconds < SHORT_RUN)
            .map(|_| "usage is sampled, so the figures of so short a run are rough".into()),
    ];
    sentences.into_iter().flatten().collect()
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
        job.end(State::Completed, Finding::None);
        job.details_mut().usage.cpu_seconds = Some(cpu_seconds);
        job.details_mut().usage.peak_memory_bytes = Some(peak_gigabytes << 30);
        job
    }

    #[test]
    fn a_wasteful_request_is_cut_to_the_hungriest_task_with_room_to_spare() {
        assert_eq!(flags(&[run(3_600.0, 1, 1), run(21_600.0, 4, 3)]).unwrap(), "--cpus 2 --memory 6G --time 4h");
    }

    #[test]
    fn a_request_that_is_about_right_gets_no_advice() {
        assert_eq!(flags(&[run(8.0 * 70_000.0, 28, 20)]), None);
    }

    #[test]
    fn one_task_that_ran_out_of_memory_outweighs_those_that_needed_little() {
        let mut killed = run(3_600.0, 32, 1);
        killed.end(State::OutOfMemory, Finding::OutOfMemory.inferred());
        assert!(flags(&[run(3_600.0, 1, 1), killed]).unwrap().contains("--memory 64G"));
    }

    #[test]
    fn a_task_that_is_still_running_counts_with_what_it_has_used() {
        let running = Job { state: State::Running, ended: false, ..run(8.0 * 70_000.0, 28, 20) };
        assert_eq!(flags(&[run(3_600.0, 1, 1), running]), None);
    }

    #[test]
    fn memory_is_advised_for_each_node() {
        let job = Job { node_count: Some(4), ..run(8.0 * 70_000.0, 8, 20) };
        assert_eq!(flags(&[job]).unwrap(), "--memory 3G");
    }

    #[test]
    fn a_run_that_failed_early_gives_no_advice() {
        assert_eq!(flags(&[Job { state: State::Failed, ..run(1.0, 1, 1) }]), None);
    }
}
