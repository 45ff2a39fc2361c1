//! The values in Slurm's fields: states, times, limits, resources and exit codes.

use super::gres;
use crate::model::{
    Job, JobId, Part, Reason, State, TaskSet, Time, TimeLimit, signal::Signal, units, units::digits,
};

/// Short code, long name, and our state.
const STATES: [(&str, &str, State); 26] = [
    ("PD", "PENDING", State::Pending),
    ("R", "RUNNING", State::Running),
    ("CD", "COMPLETED", State::Completed),
    ("F", "FAILED", State::Failed),
    ("CA", "CANCELLED", State::Cancelled),
    ("TO", "TIMEOUT", State::Timeout),
    ("CG", "COMPLETING", State::Completing),
    ("S", "SUSPENDED", State::Suspended),
    ("OOM", "OUT_OF_MEMORY", State::OutOfMemory),
    ("NF", "NODE_FAIL", State::NodeFailure),
    ("PR", "PREEMPTED", State::Preempted),
    ("BF", "BOOT_FAIL", State::Failed),
    ("DL", "DEADLINE", State::Timeout),
    ("CF", "CONFIGURING", State::Starting),
    ("SO", "STAGE_OUT", State::Completing),
    ("RS", "RESIZING", State::Running),
    ("SI", "SIGNALING", State::Running),
    ("ST", "STOPPED", State::Suspended),
    ("RQ", "REQUEUED", State::Pending),
    ("RF", "REQUEUE_FED", State::Pending),
    ("RC", "REQUEUED_CRON", State::Pending),
    ("PD", "EXPEDITING", State::Pending),
    ("RH", "REQUEUE_HOLD", State::Held),
    ("RD", "RESV_DEL_HOLD", State::Held),
    ("SE", "SPECIAL_EXIT", State::Error),
    ("RV", "REVOKED", State::Unknown),
];

/// The low seven bits of Slurm's own error numbers, which it reports where a signal would be.
const CANNOT_OPEN_OUTPUT: u32 = 53;
pub const OUT_OF_MEMORY: u32 = 125;

/// The short code and the state for a code or a long name.
pub fn state(word: &str) -> Option<(&'static str, State)> {
    STATES
        .iter()
        .find(|(code, name, _)| *code == word || *name == word)
        .map(|(code, _, state)| (*code, *state))
}

pub fn set_state(job: &mut Job, word: &str) {
    let (code, state) = state(word).unwrap_or((word, State::Unknown));
    job.native_state = code.into();
    job.state = state;
    job.ended = state.is_ending();
    if code == "RV" {
        job.reason = Reason::Elsewhere("squeue --federation -j");
    } else if state == State::Unknown {
        job.reason = Reason::Unknown(format!("state {word}"));
    }
}

/// The field, or nothing if it holds one of Slurm's words for "unset".
pub fn text(field: &str) -> &str {
    if matches!(
        field,
        "(null)" | "N/A" | "n/a" | "None" | "None assigned" | "Unknown" | "none"
    ) {
        ""
    } else {
        field
    }
}

/// A value in a `show config` listing or a configuration file.
pub fn setting<'a>(config: &'a str, name: &str) -> Option<&'a str> {
    config
        .lines()
        .filter_map(|line| line.split_once('='))
        .find(|(key, _)| key.trim().eq_ignore_ascii_case(name))
        .map(|(_, value)| text(value.trim()))
}

pub fn time(field: &str) -> Option<Time> {
    digits(field).filter(|time| *time > 0)
}

pub fn seconds(field: &str) -> Option<u64> {
    units::clock_seconds(field).map(|seconds| seconds as u64)
}

pub fn time_limit(field: &str) -> TimeLimit {
    match field {
        "UNLIMITED" | "infinite" => TimeLimit::Unlimited,
        _ => seconds(field).map_or(TimeLimit::Unknown, TimeLimit::Seconds),
    }
}

/// `12`, `12_3`, `12_[4-9%2]`, `12_*` or `12+1`.
pub fn id(field: &str) -> Option<JobId> {
    id_and_throttle(field).map(|(id, _)| id)
}

/// An id, and the number after its `%`: the most tasks that may run at a time.
pub fn id_and_throttle(field: &str) -> Option<(JobId, Option<u32>)> {
    let (number, rest) = field.split_at(field.find(['_', '+']).unwrap_or(field.len()));
    let (part, throttle) = match rest.split_at_checked(1) {
        None | Some(("_", "*")) => (Part::Whole, None),
        Some(("_", tasks)) => {
            // A bracket that is not closed means that the range was cut short.
            let tasks = tasks
                .strip_prefix('[')
                .map_or(Some(tasks), |inner| inner.strip_suffix(']'))?;
            let (tasks, throttle) = TaskSet::parse_throttled(tasks)?;
            (Part::Tasks(tasks), throttle)
        }
        Some((_, offset)) => (Part::Component(digits(offset)?), None),
    };
    Some((JobId::new(digits(number)?, part), throttle))
}

/// A list of trackable resources, such as `cpu=2,mem=1G,gres/gpu=1`.
#[derive(Clone, Copy)]
pub struct Tres<'a>(pub &'a str);

impl<'a> Tres<'a> {
    fn entries(self) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.0.split(',').filter_map(|entry| entry.split_once('='))
    }

    pub fn get(self, name: &str) -> Option<&'a str> {
        self.entries()
            .find(|(key, _)| *key == name)
            .map(|(_, value)| value)
    }

    /// Fills in what the job has or asks for.
    pub fn assign_to(self, job: &mut Job) {
        let mut all_gpus = None;
        let mut typed_gpus = 0u32;
        let mut has_gpu_share = false;
        for (name, value) in self.entries() {
            match name {
                "cpu" => job.cpus = digits(value),
                "node" => job.node_count = digits(value),
                "mem" => job.memory_bytes = megabytes(value),
                "billing" => job.billing = digits(value),
                "gres/gpu" => all_gpus = digits(value),
                _ if name.starts_with("gres/gpu:") => {
                    typed_gpus = typed_gpus.saturating_add(digits(value).unwrap_or(0));
                    job.add_gpu_model(&name["gres/gpu:".len()..]);
                    if gres::is_slice(name) {
                        job.details_mut().has_gpu_slices = true;
                    }
                }
                "gres/shard" => {
                    has_gpu_share = true;
                    job.details_mut().gpu_shards = digits(value).unwrap_or(0);
                }
                "gres/mps" => has_gpu_share = true,
                _ => {}
            }
        }
        // The typed counts repeat the plain one where both are tracked.
        job.gpus =
            all_gpus
                .or(Some(typed_gpus)
                    .filter(|gpus| job.cpus.is_some() && (*gpus > 0 || !has_gpu_share)));
    }
}

/// A workload key. Slurm marks one that the job got by default with `*`.
pub fn project(field: &str) -> &str {
    text(field).trim_start_matches('*')
}

/// A request for memory, whose unit defaults to M. Zero asks for all that a node has, an amount not
/// known here.
pub fn megabytes(field: &str) -> Option<u64> {
    units::size_in(field, Some(1 << 20)).filter(|bytes| *bytes > 0)
}

/// The exit code and the signal number in `3:0`, or in a raw wait status.
pub fn exit_status(field: &str) -> Option<(u32, u32)> {
    match field.split_once(':') {
        Some((code, signal)) => Some((digits(code)?, digits(signal)?)),
        None => digits::<u32>(field).map(|status| match status & 0x7f {
            0 => ((status >> 8) & 0xff, 0),
            signal => (0, signal),
        }),
    }
}

/// The exit code and the signal for a state and a status. Slurm records `0:0` for some jobs that it
/// ended, so code 0 is reported only for a completed job.
pub fn exit(state: State, status: Option<(u32, u32)>) -> (Option<u32>, Option<Signal>) {
    match status {
        Some((0, 0)) if state == State::Completed => (Some(0), None),
        _ if !state.is_ending() => (None, None),
        None | Some((0, 0) | (_, CANNOT_OPEN_OUTPUT | OUT_OF_MEMORY)) => (None, None),
        Some((code, 0)) => (Some(code), None),
        Some((_, signal)) => (None, Signal::numbered(signal)),
    }
}

/// Fills in how an ended job ended.
pub fn set_ending(job: &mut Job, status: Option<(u32, u32)>) {
    // sbatch's refusal of a request that no node can meet is recorded as a failure, with a status
    // that means nothing.
    if job.native_state == "F" && job.nodes.is_empty() && matches!(status, Some((1, 0) | (0, 1))) {
        job.reason = Reason::Rejected;
        return;
    }
    (job.exit_code, job.signal) = exit(job.state, status);
    job.reason = match (job.state, status) {
        (State::Completed, _) => Reason::None,
        (State::Cancelled, _) => Reason::Cancelled(None),
        (State::Timeout, _) => Reason::Timeout,
        (State::OutOfMemory, _) | (_, Some((_, OUT_OF_MEMORY))) => Reason::OutOfMemory,
        (State::NodeFailure, _) => Reason::NodeFailure,
        (State::Preempted, _) => Reason::Preempted,
        _ if job.native_state == "BF" => Reason::LaunchFailed("its node did not boot".into()),
        (_, Some((_, CANNOT_OPEN_OUTPUT))) => Reason::BadOutputPath(None).inferred(),
        _ => match (job.exit_code, job.signal) {
            (Some(code), _) => Reason::of_exit_code(code),
            (_, Some(signal)) => Reason::Signal(signal),
            _ => Reason::Unknown("no exit code was recorded".into()),
        },
    };
}
