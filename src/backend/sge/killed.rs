//! Why a job was killed. Most families write the same record for every kill. So this module
//! compares the job's usage with its limits, to tell a limit from a deletion.

use super::{complex::Kind, counting::Counting, qconf::Table, record::Record, values::Requests};
use crate::model::{Job, Reason, State, TimeLimit, Usage, signal::Signal, units};

/// The last sample before a kill can be a little under the limit.
const NEARLY: f64 = 0.98;
/// A cgroup keeps a job at its memory limit. A job that used this much more than its request had no
/// such limit.
const WELL_PAST: f64 = 1.1;
/// A host kills a job within this many seconds of its time limit.
const DELAY: f64 = 3.0;

pub struct Kill<'a> {
    pub record: &'a Record,
    pub requests: &'a Requests,
    pub usage: &'a Usage,
    pub counting: &'a Counting,
    /// The settings of the queue instance that the job ran in, if they have been read.
    pub queue: Option<&'a Table>,
}

/// Whether the scheduler itself killed the job, which it does only for a limit.
fn is_for_a_limit(record: &Record) -> bool {
    record.failed == 37 || matches!(deleter(record), "execd" | "qmaster")
}

fn deleter(record: &Record) -> &str {
    record
        .deleted_by
        .split([',', '@'])
        .next()
        .unwrap_or_default()
}

impl Kill<'_> {
    /// A limit for each slot: the job's own request, or else the site's default, or else the
    /// queue's limit.
    fn limit(&self, name: &str, kind: Kind) -> Option<f64> {
        let complex = self.counting.get_or_assume(name, kind);
        // Where the record leaves the requests out, the job may have asked for more than the
        // default.
        let default = complex
            .default_request()
            .filter(|_| !self.record.lacks_category);
        let text = self
            .requests
            .get(name)
            .or(default)
            .or_else(|| self.queue?.get(name))?;
        complex
            .amount(text)
            .filter(|amount| *amount > 0.0 && amount.is_finite())
    }

    fn slots(&self) -> f64 {
        f64::from(self.record.slots.unwrap_or(1).max(1))
    }

    /// The run time limit that the job reached. A job may catch the signal of the soft limit and
    /// continue, so that limit counts only if the job ended by it or soon after it.
    fn time_reached(&self, signal: Option<&str>) -> Option<f64> {
        let reached = |name| {
            self.limit(name, Kind::Time)
                .filter(|most| self.record.wallclock >= *most)
        };
        let is_at_soft_limit =
            |most: &f64| signal == Some("USR1") || self.record.wallclock <= most + 60.0 + DELAY;
        reached("h_rt").or(reached("s_rt").filter(is_at_soft_limit))
    }

    fn cpu_time_reached(&self) -> Option<(&'static str, f64)> {
        ["h_cpu", "s_cpu"].into_iter().find_map(|name| {
            let most = self.limit(name, Kind::Time)? * self.slots();
            (self.record.cpu_seconds >= most * NEARLY).then_some((name, most))
        })
    }

    /// The limit on virtual memory for the whole job. The host multiplies it by the slots, even if
    /// the complex is per job.
    fn virtual_limit(&self) -> Option<f64> {
        ["h_vmem", "s_vmem"]
            .into_iter()
            .filter_map(|name| self.limit(name, Kind::Size))
            .reduce(f64::min)
            .map(|bytes| bytes * self.slots())
    }

    fn memory_reached(&self, job: &Job) -> bool {
        let share = |peak: Option<u64>, most: Option<f64>| {
            peak.zip(most)
                .map_or(0.0, |(peak, most)| peak as f64 / most)
        };
        // mem_free and virtual_free only reserve memory; nothing stops a job at them.
        let is_only_reserved = |name: &str| ["mem_free", "virtual_free"].contains(&name);
        let may_be_enforced = self
            .requests
            .names()
            .any(|name| self.counting.is_memory(name) && !is_only_reserved(name));
        let resident = share(
            self.usage.peak_memory_bytes,
            job.memory_bytes.map(|bytes| bytes as f64),
        );
        share(self.usage.peak_virtual_memory_bytes, self.virtual_limit()) >= NEARLY
            || (may_be_enforced && (NEARLY..WELL_PAST).contains(&resident))
    }

    /// Sets the job's state and reason. Returns true if the queue's limits could give a better
    /// reason.
    pub fn set_ending(&self, job: &mut Job) -> bool {
        let record = self.record;
        let by = deleter(self.record);
        let for_a_limit = is_for_a_limit(record);
        if !matches!(by, "" | "execd" | "qmaster") {
            job.end(State::Cancelled, Reason::Cancelled(Some(by.into())));
            return false;
        }
        let signal = job.signal.and_then(Signal::name);
        let may_be_a_limit = for_a_limit || matches!(signal, Some("KILL" | "XCPU" | "USR1"));
        if may_be_a_limit && self.end_if_limit_reached(job, signal) {
            return false;
        }
        let (state, reason) = match job.signal {
            _ if for_a_limit => self.by_elimination(job),
            // No limit was reached, so the job was probably deleted. That does not follow if the
            // record lacks the requests, or if it would name the user who deleted the job.
            Some(Signal::KILL) if !record.lacks_category && !record.names_deleter => {
                (State::Cancelled, Reason::Cancelled(None).inferred())
            }
            Some(signal) => (State::Failed, Reason::Signal(signal)),
            None => (
                State::Failed,
                Reason::Unknown(format!(
                    "it ended abnormally with status {}",
                    record.exit_status
                )),
            ),
        };
        job.end(state, reason);
        // Queue limits are usually whole minutes, so they are not read for a job that ended at
        // another time.
        for_a_limit
            || matches!(signal, Some("XCPU" | "USR1"))
            || (may_be_a_limit && self.ended_at_whole_minute())
    }

    fn ended_at_whole_minute(&self) -> bool {
        self.record.wallclock >= 60.0 && self.record.wallclock % 60.0 <= DELAY
    }

    /// Sets the final state if the job's usage reached one of its limits, and returns whether it
    /// did.
    fn end_if_limit_reached(&self, job: &mut Job, signal: Option<&str>) -> bool {
        if let Some(most) = self.time_reached(signal) {
            if job.time_limit.seconds().is_none() {
                job.time_limit = TimeLimit::Seconds(most as u64);
            }
            job.end(State::Timeout, Reason::Timeout.inferred());
        } else if signal != Some("USR1") && self.memory_reached(job) {
            let limit = self.virtual_limit().map(|bytes| bytes as u64);
            if let Some(limit) = limit.filter(|limit| job.memory_bytes > Some(*limit)) {
                let remark = format!(
                    "its limit on virtual memory was {}, which -l h_vmem sets",
                    units::size(limit)
                );
                job.details_mut().remarks.push(remark);
            }
            job.memory_bytes = job.memory_bytes.or(limit);
            job.end(State::OutOfMemory, Reason::OutOfMemory.inferred());
        } else if let Some((name, most)) = self.cpu_time_reached() {
            let most = units::exact_duration(most as u64);
            job.details_mut().remarks.push(format!(
                "it reached its limit of {most} of CPU time, which -l {name} sets"
            ));
            job.end(State::Timeout, Reason::Timeout.inferred());
        }
        job.ended
    }

    /// The likely cause if the scheduler killed the job but its usage reached no limit. Run time is
    /// exact and memory is only sampled, so memory is the more likely cause.
    fn by_elimination(&self, job: &Job) -> (State, Reason) {
        let knows_time_limit = self.requests.get("h_rt").is_some() || self.queue.is_some();
        let has_memory_limit = self.virtual_limit().is_some() || job.memory_bytes.is_some();
        let peak = self.usage.peak_virtual_memory_bytes.unwrap_or(0) as f64;
        let came_close = self.virtual_limit().is_some_and(|most| peak >= most / 2.0);
        if came_close || (knows_time_limit && has_memory_limit) {
            (State::OutOfMemory, Reason::OutOfMemory.inferred())
        } else if !knows_time_limit && self.ended_at_whole_minute() {
            (State::Timeout, Reason::Timeout.inferred())
        } else {
            (State::Failed, Reason::UnknownLimit)
        }
    }
}

/// Whether the job's reason is a guess that the log of its execution host could replace.
pub fn is_uncertain(job: &Job) -> bool {
    match &job.reason {
        Reason::UnknownLimit => true,
        Reason::Inferred(_) => matches!(
            job.state,
            State::Timeout | State::OutOfMemory | State::Cancelled
        ),
        Reason::Signal(signal) => matches!(signal.name(), Some("KILL" | "XCPU" | "USR1")),
        _ => false,
    }
}
