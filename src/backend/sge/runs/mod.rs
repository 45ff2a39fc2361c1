//! The runs in the accounting file, read forwards by two threads.
//!
//! Both threads read every line, but one takes the jobs with even numbers and the other those with
//! odd numbers. So each thread sees all records of its jobs, in the order in which they were written.

mod files;
mod fold;
mod line;

use self::fold::Fold;
use super::{Sge, qacct};
use crate::{
    backend::{
        Accounting, Listed, Query,
        common::{sorted_unique, warn_unreadable},
    },
    error::Result,
    model::summary::Tally,
    parallel::both,
};

impl Accounting for Sge {
    fn add_runs(&self, listed: Listed, tally: &mut Tally) -> Result<()> {
        let mut since = tally.window.since;
        if listed.is_all {
            let submitted = listed.jobs.iter().filter_map(|job| job.submitted_at);
            since = since.max(submitted.min().unwrap_or(self.machine.now()));
        }
        let counting = self.counting();
        let mut even = Fold::new(self, &counting, listed, tally.clone());
        let Some(parts) = files::parts(self, since)? else {
            let query = Query {
                users: tally.selection.users.clone(),
                ..Query::default()
            };
            let named = listed.jobs.iter().filter(|_| listed.is_all);
            let numbers = sorted_unique(named.map(|job| job.id.number));
            for record in qacct::records(self, &query, &numbers, tally.window)?
                .iter()
                .rev()
            {
                even.record(record);
            }
            *tally = even.finish();
            return Ok(());
        };
        let mut odd = Fold::new(self, &counting, listed, tally.clone());
        let mut progress = self
            .runner
            .ui
            .progress("reading accounting", files::size(&parts));
        let read = |fold: &mut Fold, parity: u8, report: &mut dyn FnMut(u64)| {
            files::each_line(self, &parts, report, |text| {
                if line::parity(text) == parity {
                    fold.line(text);
                }
            })
        };
        let (odd_result, even_result) = both(
            || read(&mut odd, 1, &mut |_| ()),
            || read(&mut even, 0, &mut |done| progress.set(done)),
        );
        odd_result.and(even_result)?;
        warn_unreadable(
            &self.runner,
            "the accounting file",
            even.damaged + odd.damaged,
        );
        *tally = even.finish();
        tally.merge(odd.finish());
        Ok(())
    }
}
