//! The schedulers of this machine: finding them, and asking them side by side.

mod index;
mod resolve;
mod select;

use std::{
    sync::{Arc, OnceLock},
    thread,
};

pub use self::{index::Index, resolve::Resolved, select::Found};
use crate::{
    backend::{KNOWN, Partial, Scheduler},
    error::{Error, ErrorKind, Result, joined},
    machine::Host,
    model::Job,
    program,
};

pub struct Clusters {
    pub host: Arc<Host>,
    /// Each with the reason why it is not really here, once its first answer has shown that.
    installed: Vec<(Box<dyn Scheduler>, OnceLock<String>)>,
    missing: Vec<String>,
}

impl Clusters {
    /// Finds every scheduler, or only the one named.
    pub fn detect(host: Arc<Host>, only: Option<&str>) -> Clusters {
        let (mut installed, mut missing) = (Vec::new(), Vec::new());
        for (_, detect) in KNOWN.iter().filter(|(known, _)| only.is_none_or(|only| only == known.scheduler)) {
            match detect(&host) {
                Ok(scheduler) => installed.push((scheduler, OnceLock::new())),
                Err(reason) => missing.push(reason),
            }
        }
        Clusters { host, installed, missing }
    }

    /// The schedulers that are here, as far as is known.
    pub fn schedulers(&self) -> impl Iterator<Item = &dyn Scheduler> {
        self.installed.iter().filter(|(_, absent)| absent.get().is_none()).map(|(scheduler, _)| &**scheduler)
    }

    pub fn scheduler(&self, name: &str) -> Option<&dyn Scheduler> {
        self.schedulers().find(|scheduler| scheduler.name() == name)
    }

    /// The prefix of this scheduler's ids: its name, if another is in use too.
    pub fn prefix(&self, name: &'static str) -> Option<&'static str> {
        self.schedulers().nth(1).map(|_| name)
    }

    /// Why each other scheduler is not here.
    pub fn absences(&self) -> Vec<&str> {
        self.missing.iter().chain(self.installed.iter().filter_map(|(_, absent)| absent.get())).map(|s| &**s).collect()
    }

    pub fn require_scheduler(&self) -> Result<()> {
        self.schedulers().next().map(drop).ok_or_else(|| {
            Error::unavailable(format!("no scheduler found: {}", self.absences().join("; "))).hint(format!(
                "log in to a cluster or load its module, or try '{} --demo ls' for a recording of one",
                program::name()
            ))
        })
    }

    /// Puts a question to every scheduler at once. One that turns out to have no cluster is dropped.
    pub fn ask<T: Send>(
        &self,
        question: impl Fn(&dyn Scheduler) -> Result<T> + Sync,
    ) -> Result<Vec<(&dyn Scheduler, Result<T>)>> {
        let present: Vec<_> = self.installed.iter().filter(|(_, absent)| absent.get().is_none()).collect();
        let answers: Vec<Result<T>> = thread::scope(|scope| {
            let question = &question;
            let others: Vec<_> =
                present.iter().skip(1).map(|(other, _)| scope.spawn(move || question(&**other))).collect();
            let first = present.first().map(|(first, _)| question(&**first));
            let join =
                |other: thread::ScopedJoinHandle<_>| other.join().unwrap_or_else(|e| std::panic::resume_unwind(e));
            first.into_iter().chain(others.into_iter().map(join)).collect()
        });
        let mut heard = Vec::new();
        for ((scheduler, absent), answer) in present.into_iter().zip(answers) {
            match answer {
                Err(error) if error.kind == ErrorKind::Absent => drop(absent.set(error.message)),
                answer => heard.push((&**scheduler, answer)),
            }
        }
        self.require_scheduler().map(|()| heard)
    }

    /// Joins every scheduler's records. It is an error if none answered.
    pub fn gather<T: Send>(&self, question: impl Fn(&dyn Scheduler) -> Result<Vec<T>> + Sync) -> Result<Partial<T>> {
        let answers = self.ask(question)?;
        let (asked, mut all) = (answers.len(), Partial::default());
        for (_, answer) in answers {
            match answer {
                Ok(items) => all.items.extend(items),
                Err(error) => all.failures.push(error),
            }
        }
        if all.failures.len() == asked { Err(joined(all.failures)) } else { Ok(all) }
    }

    /// Hands each scheduler its own among `jobs`, which must be sorted, and returns what failed.
    pub fn inspect(&self, jobs: &mut [Job], look: impl Fn(&dyn Scheduler, &mut [Job]) -> Result<()>) -> Vec<Error> {
        let shares = jobs.chunk_by_mut(|a, b| a.scheduler == b.scheduler);
        shares.filter_map(|jobs| look(self.scheduler(jobs[0].scheduler)?, jobs).err()).collect()
    }
}
