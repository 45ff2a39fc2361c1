//! Explains why a job is pending or how it ended. `gather` collects the facts, and `words` turns
//! them into sentences and fixes.

pub mod gather;
pub mod words;
