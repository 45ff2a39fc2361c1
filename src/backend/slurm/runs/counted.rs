//! The numbers of the jobs that have been counted, at one bit each.

use std::collections::HashMap;

use crate::model::{JobNumber, Time, time::DAY};

/// Two rows of one number that were submitted further apart than this are different jobs.
pub const LONGEST_GAP: Time = 30 * DAY;

/// Blocks of 64 consecutive numbers. Such jobs are submitted at about the same time.
#[derive(Default)]
pub struct Counted(HashMap<JobNumber, Block>);

struct Block {
    bits: u64,
    first_submitted: Time,
}

impl Counted {
    /// Returns whether the job is new. Jobs must come roughly from the newest to the oldest.
    pub fn insert(&mut self, number: JobNumber, submitted: Time) -> bool {
        let block = self.0.entry(number / 64).or_insert(Block {
            bits: 0,
            first_submitted: submitted,
        });
        if block.first_submitted - submitted > LONGEST_GAP {
            block.bits = 0;
        }
        block.first_submitted = block.first_submitted.min(submitted);
        let bit = 1 << (number % 64);
        let is_new = block.bits & bit == 0;
        block.bits |= bit;
        is_new
    }

    pub fn forget_after(&mut self, time: Time) {
        self.0.retain(|_, block| block.first_submitted <= time);
    }
}
