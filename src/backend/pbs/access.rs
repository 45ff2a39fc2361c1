//! Reaching a job's node with ssh. PBS's own `pbsdsh` works only from inside the job.

use std::ffi::OsStr;

use super::{Pbs, values};
use crate::{
    backend::{Access, Denial, Mode, common::ssh},
    machine::process::{Call, Reply},
    model::Job,
};

impl Access for Pbs {
    fn enter(&self, job: &Job, node: &str, script: &OsStr, mode: Mode) -> Call {
        ssh::enter(&self.marks(job, node), node, script, mode)
    }

    fn denial(&self, job: &Job, node: &str, reply: &Reply) -> Denial {
        ssh::denial(job, node, reply)
    }

    fn marks(&self, job: &Job, _node: &str) -> Vec<String> {
        let Some(task) = job.task() else {
            return vec![format!("PBS_JOBID={}", values::whole_id(job))];
        };
        let id = values::task_id(job, task);
        vec![format!("PBS_JOBID={id}"), format!("PBS_ARRAY_INDEX={task}")]
    }
}
