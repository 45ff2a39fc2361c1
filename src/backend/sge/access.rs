//! Reaching a job's host with the system's `ssh`. Grid Engine itself can add a process only to a
//! job in a tightly integrated parallel environment.

use std::ffi::OsStr;

use super::Sge;
use crate::{
    backend::{Access, Denial, Mode, common::ssh},
    machine::process::{Call, Reply},
    model::Job,
};

impl Access for Sge {
    fn enter(&self, job: &Job, node: &str, script: &OsStr, mode: Mode) -> Call {
        ssh::enter(&self.marks(job, node), node, script, mode)
    }

    fn denial(&self, job: &Job, node: &str, reply: &Reply) -> Denial {
        ssh::denial(job, node, reply)
    }

    fn marks(&self, job: &Job, _node: &str) -> Vec<String> {
        let task = job.task().map_or("undefined".into(), |n| n.to_string());
        vec![
            format!("JOB_ID={}", job.id.number),
            format!("SGE_TASK_ID={task}"),
        ]
    }
}
