//! What a job used, as a share of what it asked for. A share that cannot be worked out is unknown, never zero.

use super::Job;

fn share(used: Option<f64>, asked: Option<f64>) -> Option<f64> {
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

    /// Whether its time, as far as that is known, fits an end at its time limit.
    pub fn reached_time_limit(&self) -> bool {
        /// A warning signal can end a job a little early.
        const NEARLY: f64 = 0.8;
        let Some((used, limit)) = self.elapsed_seconds.zip(self.time_limit.seconds()) else {
            return true;
        };
        used + 60 >= limit || used as f64 >= limit as f64 * NEARLY
    }

    /// A total for the job as `--memory` takes it.
    pub fn per_node(&self, total: u64) -> u64 {
        total.div_ceil(self.node_count.unwrap_or(1).max(1).into())
    }
}

/// The least, the median and the most of the figures that are known.
pub fn spread(figures: impl IntoIterator<Item = Option<f64>>) -> Option<[f64; 3]> {
    let mut known: Vec<f64> = figures.into_iter().flatten().collect();
    known.sort_by(f64::total_cmp);
    let (least, most) = (*known.first()?, *known.last()?);
    Some([
        least,
        known[(known.len() - 1) / 2].midpoint(known[known.len() / 2]),
        most,
    ])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_spread_passes_over_what_was_not_measured() {
        assert_eq!(
            spread([Some(9.0), None, Some(1.0), Some(2.0)]),
            Some([1.0, 2.0, 9.0])
        );
        assert_eq!(spread([Some(4.0), Some(1.0)]), Some([1.0, 2.5, 4.0]));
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
