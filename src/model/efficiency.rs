//! What a job used as a fraction of its request, and statistics over the tasks of an array.
//! A figure that cannot be computed is `None`, never zero.

use itertools::Itertools;

use super::{Job, Usage, details::NodeUsage, rollup};

/// `used` as a fraction of `asked`, if both are known and `asked` is above zero.
pub fn share(used: Option<f64>, asked: Option<f64>) -> Option<f64> {
    Some(used? / asked.filter(|asked| *asked > 0.0)?)
}

impl Job {
    /// How many CPUs it kept busy on average.
    pub fn busy_cpus(&self) -> Option<f64> {
        share(
            self.details().usage.cpu_seconds,
            self.elapsed_seconds.map(|seconds| seconds as f64),
        )
    }

    pub fn cpu_efficiency(&self) -> Option<f64> {
        share(
            self.busy_cpus(),
            self.cpus
                .filter(|_| !self.details().was_resized)
                .map(f64::from),
        )
    }

    /// The peak of the kind of memory that its limit counts.
    pub fn limited_memory(&self) -> Option<u64> {
        let usage = &self.details().usage;
        if usage.limit_is_virtual {
            usage.peak_virtual_memory_bytes
        } else {
            usage.peak_memory_bytes
        }
    }

    pub fn memory_efficiency(&self) -> Option<f64> {
        let asked = self.memory_bytes.filter(|_| !self.details().was_resized);
        share(
            self.limited_memory().map(|bytes| bytes as f64),
            asked.map(|bytes| bytes as f64),
        )
    }

    pub fn time_efficiency(&self) -> Option<f64> {
        share(
            self.elapsed_seconds.map(|seconds| seconds as f64),
            self.time_limit.seconds().map(|seconds| seconds as f64),
        )
    }

    /// Whether the job ran long enough for its time limit to be what ended it. True if unknown.
    pub fn reached_time_limit(&self) -> bool {
        /// A warning signal can end a job a little early.
        const NEARLY: f64 = 0.8;
        if self.details().ran_out_of_cpu_time {
            return false;
        }
        let Some((used, limit)) = self.elapsed_seconds.zip(self.time_limit.seconds()) else {
            return true;
        };
        used + 60 >= limit || used as f64 >= limit as f64 * NEARLY
    }

    /// What it used on each node. The totals of a job on one node are those of that node.
    pub fn usage_by_node(&self) -> Vec<NodeUsage> {
        let details = self.details();
        if !details.node_usage.is_empty() || self.node_count != Some(1) || self.nodes.is_empty() {
            return details.node_usage.clone();
        }
        vec![NodeUsage {
            node: self.nodes.clone(),
            cpus: self.cpus.filter(|_| !details.was_resized),
            cpu_seconds: details.usage.cpu_seconds,
            memory_bytes: self.memory_bytes.filter(|_| !details.was_resized),
            peak_memory_bytes: details.usage.peak_memory_bytes,
            gpus: Vec::new(),
        }]
    }

    /// Divides a total for the job by its number of nodes, which is how `--memory` counts.
    pub fn per_node(&self, total: u64) -> u64 {
        total.div_ceil(self.node_count.unwrap_or(1).max(1).into())
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Spread {
    pub least: f64,
    pub median: f64,
    pub most: f64,
}

/// The spread of the figures that are known, or `None` if none is.
pub fn spread(figures: impl IntoIterator<Item = Option<f64>>) -> Option<Spread> {
    let known: Vec<f64> = figures
        .into_iter()
        .flatten()
        .sorted_by(f64::total_cmp)
        .collect();
    let least = *known.first()?;
    let most = *known.last()?;
    Some(Spread {
        least,
        median: known[(known.len() - 1) / 2].midpoint(known[known.len() / 2]),
        most,
    })
}

/// One row for the tasks of an array, with their median time and usage.
///
/// Each median is taken separately, so the row need not match any real task. The CPU time is the
/// median load times the median time, so that `Job::busy_cpus` gives the median load.
pub fn median_task(records: &[Job]) -> Job {
    let mut row = rollup::summary(records);
    let median = |figure: &dyn Fn(&Job) -> Option<f64>| {
        spread(records.iter().map(figure)).map(|spread| spread.median)
    };
    let bytes = |figure: fn(&Usage) -> Option<u64>| {
        median(&|job| Some(figure(&job.details().usage)? as f64)).map(|bytes| bytes as u64)
    };
    row.elapsed_seconds =
        median(&|job| Some(job.elapsed_seconds? as f64)).map(|seconds| seconds.round() as u64);
    row.details_mut().usage = Usage {
        cpu_seconds: median(&Job::busy_cpus)
            .zip(row.elapsed_seconds)
            .map(|(busy, seconds)| busy * seconds as f64),
        peak_memory_bytes: bytes(|usage| usage.peak_memory_bytes),
        peak_virtual_memory_bytes: bytes(|usage| usage.peak_virtual_memory_bytes),
        average_memory_bytes: bytes(|usage| usage.average_memory_bytes),
        gpu_utilization: median(&|job| job.details().usage.gpu_utilization),
        mean_gpu_utilization: median(&|job| job.details().usage.mean_gpu_utilization),
        peak_gpu_memory_bytes: bytes(|usage| usage.peak_gpu_memory_bytes),
        limit_is_virtual: records
            .iter()
            .any(|job| job.details().usage.limit_is_virtual),
        ..Usage::default()
    };
    row
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_spread_passes_over_what_was_not_measured() {
        assert_eq!(
            spread([Some(9.0), None, Some(1.0), Some(2.0)]),
            Some(Spread {
                least: 1.0,
                median: 2.0,
                most: 9.0
            })
        );
        assert_eq!(
            spread([Some(4.0), Some(1.0)]),
            Some(Spread {
                least: 1.0,
                median: 2.5,
                most: 4.0
            })
        );
        assert_eq!(spread([None]), None);
    }

    #[test]
    fn a_job_that_took_no_time_has_no_efficiency() {
        let mut job = Job {
            cpus: Some(4),
            elapsed_seconds: Some(0),
            ..Job::default()
        };
        job.details_mut().usage.cpu_seconds = Some(10.0);
        assert_eq!(job.cpu_efficiency(), None);
        job.elapsed_seconds = Some(10);
        assert_eq!(job.cpu_efficiency(), Some(0.25));
    }
}
