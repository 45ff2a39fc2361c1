//! A histogram of waiting times, which gives their median in bounded memory.

use serde::{Deserialize, Serialize};

/// A wait is kept with this many significant bits. So it is exact below 128 seconds, and within
/// 0.8% above.
const BITS: u32 = 7;

/// Rounded waits in ascending order, each with the number of jobs.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Waits(Vec<(u32, u64)>);

impl Waits {
    pub fn add(&mut self, seconds: u32) {
        let dropped = (u32::BITS - seconds.leading_zeros()).saturating_sub(BITS);
        let middle = (seconds >> dropped << dropped) + (1 << dropped >> 1);
        self.add_rounded(middle, 1);
    }

    fn add_rounded(&mut self, seconds: u32, jobs: u64) {
        match self.0.binary_search_by_key(&seconds, |(own, _)| *own) {
            Ok(position) => self.0[position].1 += jobs,
            Err(position) => self.0.insert(position, (seconds, jobs)),
        }
    }

    pub fn merge(&mut self, other: &Waits) {
        for (seconds, jobs) in &other.0 {
            self.add_rounded(*seconds, *jobs);
        }
    }

    pub fn median(&self) -> Option<f64> {
        let all: u64 = self.0.iter().map(|(_, jobs)| jobs).sum();
        let at_rank = |rank: u64| {
            let mut seen = 0;
            let found = self.0.iter().find(|(_, jobs)| {
                seen += jobs;
                seen > rank
            });
            found.map(|(seconds, _)| f64::from(*seconds))
        };
        Some(at_rank(all.checked_sub(1)? / 2)?.midpoint(at_rank(all / 2)?))
    }
}

#[test]
fn the_median_is_exact_for_short_waits_and_close_for_long_ones() {
    let median = |all: &[u32]| {
        let mut waits = Waits::default();
        for seconds in all {
            waits.add(*seconds);
        }
        waits.median()
    };
    assert_eq!(median(&[]), None);
    assert_eq!(median(&[127, 0, 9_000]), Some(127.0));
    assert_eq!(median(&[4, 1]), Some(2.5));
    for seconds in [128, 129, 3_600, 86_400, u32::MAX] {
        assert!((median(&[seconds]).unwrap() / f64::from(seconds) - 1.0).abs() < 0.008);
    }
}
