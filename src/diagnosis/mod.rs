//! From typed findings to sentences and fixes, written once for every scheduler.

mod brief;
mod limit;

pub use brief::brief;
