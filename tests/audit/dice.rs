//! Random choices that depend only on a name, so that the order in which threads run changes nothing.

use std::cell::Cell;
use std::ops::RangeInclusive;

/// The generator SplitMix64.
pub struct Dice(Cell<u64>);

impl Dice {
    pub fn named(name: &str) -> Dice {
        let hash = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
        Dice(Cell::new(name.bytes().fold(0xcbf2_9ce4_8422_2325, hash)))
    }

    fn next(&self) -> u64 {
        self.0.set(self.0.get().wrapping_add(0x9e37_79b9_7f4a_7c15));
        let mixed = (self.0.get() ^ (self.0.get() >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ (mixed >> 31)
    }

    pub fn number(&self, range: RangeInclusive<u32>) -> u32 {
        range.start() + (self.next() % u64::from(range.end() - range.start() + 1)) as u32
    }

    pub fn chance(&self, percent: u32) -> bool {
        self.number(1..=100) <= percent
    }

    pub fn pick<T: Clone>(&self, choices: &[T]) -> T {
        choices[self.next() as usize % choices.len()].clone()
    }

    pub fn shuffled<T>(&self, mut items: Vec<T>) -> Vec<T> {
        for last in (1..items.len()).rev() {
            items.swap(last, self.next() as usize % (last + 1));
        }
        items
    }
}
