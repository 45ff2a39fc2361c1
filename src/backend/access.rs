//! Running a command inside a running job.

use std::ffi::OsStr;

use crate::{
    error::Error,
    machine::process::{Call, Reply},
    model::Job,
};

pub trait Access: Sync {
    /// The call that runs a script in `sh` on one of the job's nodes. It ends with the script's exit
    /// code, and the script ends when the call does.
    fn enter(&self, job: &Job, node: &str, script: &OsStr, mode: Mode) -> Call;

    /// Explains why such a call, made without a terminal, did not run its script.
    fn denial(&self, job: &Job, node: &str, reply: &Reply) -> Denial;

    /// The variables, each as `NAME=VALUE`, that only the job's processes on this node all have.
    fn marks(&self, job: &Job, node: &str) -> Vec<String>;
}

#[derive(Clone, Copy, Default)]
pub struct Mode {
    pub has_terminal: bool,
    /// Do not ask for the job's GPUs.
    pub without_gpus: bool,
}

pub struct Denial {
    pub error: Error,
    pub remedy: Option<Remedy>,
}

/// A change with which a denied call could succeed.
#[derive(Clone, Copy, PartialEq)]
pub enum Remedy {
    /// The call has a question, such as for a password.
    Terminal,
    /// The job's own processes hold its GPUs, and the scheduler cannot share them.
    WithoutGpus,
    /// The job may still be starting on its node.
    Later,
}
