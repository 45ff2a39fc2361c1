//! Runs a script inside a job, without a terminal, and keeps its output.

use std::{ffi::OsStr, sync::Arc};

use super::Place;
use crate::{
    backend::{Denial, Mode, Remedy},
    error::Result,
    machine::process::{Call, Reply},
};

pub(super) struct Attempt {
    /// The mode of the last call.
    pub mode: Mode,
    pub reply: Arc<Reply>,
    pub denial: Option<Denial>,
}

impl Place<'_> {
    /// Tries again without the job's GPUs if they cannot be shared.
    pub(super) fn attempt(
        &self,
        node: &str,
        script: &OsStr,
        input: Option<&str>,
    ) -> Result<Attempt> {
        let Place { access, job, .. } = self;
        let mut mode = Mode::default();
        loop {
            let reply = self.cluster.runner.run(&Call {
                input: input.map(Vec::from),
                ..access.enter(job, node, script, mode)
            })?;
            let denial = (!reply.succeeded()).then(|| access.denial(job, node, &reply));
            let remedy = denial.as_ref().and_then(|denial| denial.remedy);
            if mode.without_gpus || remedy != Some(Remedy::WithoutGpus) {
                return Ok(Attempt {
                    mode,
                    reply,
                    denial,
                });
            }
            mode.without_gpus = true;
        }
    }
}
