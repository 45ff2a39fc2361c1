//! Runs a script inside a job, without a terminal, and keeps its output.

use std::{ffi::OsStr, sync::Arc, time::Duration};

use super::Place;
use crate::{
    backend::{Denial, Mode, Remedy},
    error::Result,
    machine::process::{Call, Reply},
};

/// The pauses between the calls to a job that may still be starting.
const PAUSES_MS: [u64; 5] = [100, 300, 600, 1_500, 2_500];

pub(super) struct Attempt {
    /// The mode of the last call.
    pub mode: Mode,
    pub reply: Arc<Reply>,
    pub denial: Option<Denial>,
}

impl Place<'_> {
    /// Tries again without the job's GPUs if they cannot be shared, and after a pause if the job is
    /// not on its node yet.
    pub(super) fn attempt(
        &self,
        node: &str,
        script: &OsStr,
        input: Option<&str>,
    ) -> Result<Attempt> {
        let Place { access, job, .. } = self;
        let mut mode = Mode::default();
        let mut pauses = PAUSES_MS.into_iter();
        loop {
            let reply = self.cluster.runner.run(&Call {
                input: input.map(Vec::from),
                ..access.enter(job, node, script, mode)
            })?;
            let denial = (!reply.succeeded()).then(|| access.denial(job, node, &reply));
            let remedy = denial.as_ref().and_then(|denial| denial.remedy);
            if remedy == Some(Remedy::WithoutGpus) && !mode.without_gpus {
                mode.without_gpus = true;
            } else if remedy == Some(Remedy::Later)
                && let Some(pause) = pauses.next()
            {
                self.cluster
                    .runner
                    .machine
                    .sleep(Duration::from_millis(pause));
                self.cluster.runner.refresh();
            } else {
                return Ok(Attempt {
                    mode,
                    reply,
                    denial,
                });
            }
        }
    }
}
