//! The sums of one group, and the figures that follow from them.

use serde::{Deserialize, Serialize};

use super::waits::Waits;
use crate::model::Job;

/// Below this measured fraction of the CPU hours, a group's waste is marked as a lower bound.
const WELL_MEASURED: f64 = 0.9;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Totals {
    pub jobs: u64,
    /// The jobs that ended without completing, and were not cancelled.
    pub failed_jobs: u64,
    pub runs: u64,
    pub waits: Waits,
    cpus: Allocated,
    gpus: Allocated,
    /// CPU seconds.
    cpu_use: Measured,
    /// Bytes times seconds.
    memory_use: Measured,
    wasted_cpu_seconds: f64,
}

/// A count of CPUs or GPUs times seconds.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
struct Allocated {
    seconds: f64,
    /// Whether the count of some run is not known.
    is_partial: bool,
}

impl Allocated {
    fn add(&mut self, count: Option<u32>, seconds: f64) {
        match count {
            Some(count) => self.seconds += f64::from(count) * seconds,
            None => self.is_partial |= seconds > 0.0,
        }
    }

    fn merge(&mut self, other: Allocated) {
        self.seconds += other.seconds;
        self.is_partial |= other.is_partial;
    }

    fn known(self) -> Option<f64> {
        (self.seconds > 0.0 || !self.is_partial).then_some(self.seconds.round())
    }
}

/// What the measured runs used, and what those same runs had.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
struct Measured {
    used: f64,
    allocated: f64,
    is_known: bool,
}

impl Measured {
    fn add(&mut self, used: f64, allocated: f64) {
        self.merge(Measured {
            used,
            allocated,
            is_known: true,
        });
    }

    fn merge(&mut self, other: Measured) {
        self.used += other.used;
        self.allocated += other.allocated;
        self.is_known |= other.is_known;
    }

    fn efficiency(self) -> Option<f64> {
        (self.allocated > 0.0).then(|| self.used / self.allocated)
    }
}

impl Totals {
    /// Adds a share of a run that took `seconds` in all.
    pub(super) fn add_time(&mut self, run: &Job, seconds: f64, share: f64) {
        let seconds = seconds * share;
        self.cpus.add(run.cpus, seconds);
        self.gpus.add(run.gpus, seconds);
        let details = run.details();
        if details.was_resized {
            return;
        }
        if let Some((used, cpus)) = details.usage.cpu_seconds.zip(run.cpus) {
            let (used, allocated) = (used * share, f64::from(cpus) * seconds);
            self.cpu_use.add(used, allocated);
            // A job that takes more than its CPUs does not make up for one that leaves them idle.
            self.wasted_cpu_seconds += (allocated - used).max(0.0);
        }
        if let Some((peak, requested)) = run.limited_memory().zip(run.memory_bytes) {
            self.memory_use
                .add(peak as f64 * seconds, requested as f64 * seconds);
        }
    }

    pub(super) fn merge(&mut self, other: &Totals) {
        self.jobs += other.jobs;
        self.failed_jobs += other.failed_jobs;
        self.runs += other.runs;
        self.waits.merge(&other.waits);
        self.cpus.merge(other.cpus);
        self.gpus.merge(other.gpus);
        self.cpu_use.merge(other.cpu_use);
        self.memory_use.merge(other.memory_use);
        self.wasted_cpu_seconds += other.wasted_cpu_seconds;
    }

    pub fn allocated_cpu_seconds(&self) -> Option<f64> {
        self.cpus.known()
    }

    pub fn gpu_seconds(&self) -> Option<f64> {
        self.gpus.known()
    }

    /// Whether `gpu_seconds` leaves out runs whose number of GPUs is not known.
    pub fn lacks_gpus(&self) -> bool {
        self.gpus.is_partial
    }

    pub fn cpu_seconds(&self) -> Option<f64> {
        self.cpu_use.is_known.then_some(self.cpu_use.used)
    }

    pub fn wasted_cpu_seconds(&self) -> Option<f64> {
        self.cpu_use
            .is_known
            .then_some(self.wasted_cpu_seconds.round())
    }

    pub fn cpu_efficiency(&self) -> Option<f64> {
        self.cpu_use.efficiency()
    }

    pub fn memory_efficiency(&self) -> Option<f64> {
        self.memory_use.efficiency()
    }

    /// The fraction of the allocated CPU time whose use was measured.
    pub fn measured_share(&self) -> Option<f64> {
        (self.cpus.seconds > 0.0).then(|| self.cpu_use.allocated / self.cpus.seconds)
    }

    pub fn is_poorly_measured(&self) -> bool {
        self.measured_share()
            .is_some_and(|share| share < WELL_MEASURED)
    }
}
