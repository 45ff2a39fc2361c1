//! Adding up the runs that a scheduler's accounting has recorded.

use crate::{
    error::Result,
    model::{Job, summary::Tally},
};

pub trait Accounting: Sync {
    /// Adds each run that overlaps the tally's window, and counts each job once, with its last run.
    /// Runs are added as they are read. After an error the tally is incomplete.
    fn add_runs(&self, listed: Listed, tally: &mut Tally) -> Result<()>;
}

/// The jobs that the caller has listed and adds itself. The back end adds only their earlier runs.
#[derive(Clone, Copy)]
pub struct Listed<'a> {
    pub jobs: &'a [Job],
    /// Whether no other job is wanted.
    pub is_all: bool,
}
