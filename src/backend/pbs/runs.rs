//! The runs in PBS's history. Its accounting files are closed to users, so of a job that was requeued
//! only the last run is known.

use std::collections::HashSet;

use super::{Pbs, list};
use crate::{
    backend::{Accounting, Backend, Listed, Query},
    error::{Error, ErrorKind, Result},
    model::{Fields, summary::Tally},
};

impl Accounting for Pbs {
    fn add_runs(&self, listed: Listed, tally: &mut Tally) -> Result<()> {
        if listed.is_all {
            return Ok(());
        }
        let query = Query {
            users: tally.selection.users.clone(),
            history: Some(tally.window),
            ..Query::default()
        };
        let mut found = list::list(self, &query)?.complete()?;
        if self.lacks_history() {
            return Err(Error::new(
                ErrorKind::Hidden,
                "past jobs cannot be added up without PBS's history",
            )
            .hint("leave out --since and --until for the active jobs"));
        }
        // A job may have ended since the caller listed it.
        let known: HashSet<_> = listed
            .jobs
            .iter()
            .map(|job| (job.id.number, &job.id.part))
            .collect();
        found.retain(|job| job.ended && !known.contains(&(job.id.number, &job.id.part)));
        self.load(&mut found, Fields::USAGE)?;
        for job in &found {
            if let Some(mark) = tally.add(job) {
                tally.count(mark);
            }
        }
        Ok(())
    }
}
