//! Slurm. Each file builds the arguments of one native command and reads its output.

mod act;
mod call;
mod config;
mod cpu_request;
mod details;
mod doctor;
mod explain;
mod free;
mod gpu_flags;
mod gres;
mod inventory;
mod limits;
mod list;
mod munge;
mod node;
mod paths;
#[cfg(test)]
mod proptests;
mod reason;
#[cfg(test)]
mod reason_tests;
mod reuse;
mod sacct;
mod script;
mod show;
mod squeue;
mod steps;
mod submit;
mod table;
mod trial;
mod update;
mod values;
mod verdict;

use std::{path::Path, sync::Arc, time::Duration};

use super::{Caution, Lag, NativeResult, Partial, Query, Scheduler, Target, common::submit::Dialect};
use crate::{
    error::Result,
    machine::Host,
    model::{
        Action, EffectiveRequest, IdSpec, Job, SettingChange, Settings, State, Submission,
        cluster::{Node, Queue, Reservation},
        doctor::Check,
    },
};

const NAME: &str = "slurm";
pub const DIALECT: Dialect = Dialect { prefix: script::DIRECTIVE, scheduler: NAME, title: "Slurm" };

struct Slurm {
    host: Arc<Host>,
}

pub fn detect(host: &Arc<Host>) -> std::result::Result<Box<dyn Scheduler>, String> {
    if let Some(missing) = ["squeue", "scancel"].iter().find(|program| host.find(program).is_none()) {
        return Err(format!("Slurm's {missing} is not on PATH"));
    }
    // Slurm's commands would wait a minute for this file to appear.
    if let Some(path) = host.var("SLURM_CONF").filter(|path| !host.is_demo() && !Path::new(path).exists()) {
        return Err(format!("Slurm is installed, but SLURM_CONF names {path}, which does not exist"));
    }
    Ok(Box::new(Slurm { host: host.clone() }))
}

impl Slurm {
    fn names(&self, what: &str, format: &str) -> Result<Vec<String>> {
        let call = self.call("sinfo")?.topic(what).args(["--noheader", "--all"]).arg(table::format(&[format]));
        let call = if what == "node names" { call.arg("--Node") } else { call };
        let reply = self.ask(&call)?;
        Ok(table::rows(&reply.stdout).filter_map(|row| row.ok()).map(|[name]| name.to_string()).collect())
    }
}

impl Scheduler for Slurm {
    fn name(&self) -> &'static str {
        NAME
    }

    fn title(&self) -> &'static str {
        DIALECT.title
    }

    fn has_steps(&self) -> bool {
        true
    }

    fn state_of(&self, code: &str) -> Option<State> {
        values::state(code).filter(|(known, _)| *known == code).map(|(_, state)| state)
    }

    fn list(&self, query: &Query) -> Result<Partial<Job>> {
        list::list(self, query)
    }

    fn describe(&self, jobs: &mut [Job]) -> Result<()> {
        details::describe(self, jobs)
    }

    fn measure(&self, jobs: &mut [Job]) -> Result<()> {
        let measured = steps::measure(self, jobs);
        cpu_request::fill(self, jobs);
        measured
    }

    fn explain(&self, jobs: &mut [Job]) -> Result<()> {
        explain::explain(self, jobs)
    }

    fn cautions(&self, action: &Action, targets: &[Target]) -> Vec<Caution> {
        act::cautions(action, targets)
    }

    fn act(&self, action: &Action, targets: &[Target]) -> Vec<NativeResult> {
        act::act(self, action, targets)
    }

    fn setting_changes(&self, wanted: &Settings, targets: &[Target]) -> Result<Vec<Vec<SettingChange>>> {
        update::setting_changes(self, wanted, targets)
    }

    fn nodes(&self) -> Result<Vec<Node>> {
        inventory::nodes(self)
    }

    fn queues(&self) -> Result<Vec<Queue>> {
        inventory::queues(self)
    }

    fn reservations(&self) -> Result<Vec<Reservation>> {
        inventory::reservations(self)
    }

    fn checks(&self) -> Result<Vec<Check>> {
        doctor::checks(self)
    }

    fn read_directives(&self, submission: &Submission) -> Result<EffectiveRequest> {
        submit::read_directives(self, submission)
    }

    fn submit(&self, submission: &Submission, asked: &EffectiveRequest) -> Partial<IdSpec> {
        match submit::submit(self, submission, asked) {
            Ok(id) => Vec::from_iter(id).into(),
            Err(error) => Partial { items: Vec::new(), failures: vec![error] },
        }
    }

    fn makes_log_directories(&self) -> bool {
        config::is_at_least(self, (23, 2))
    }

    fn dependency_hint(&self, condition: &str, id: &str) -> String {
        if condition == "afterok" {
            return format!("give the id alone: --after {id}");
        }
        format!(
            "--after waits for a success; for {condition}, give submit --native=--dependency={condition}:{id}, \
             or run 'scontrol update JobId=JOB Dependency={condition}:{id}'"
        )
    }

    fn objects_to_late_cancel(&self) -> bool {
        true
    }

    fn endings(&self, cancelled: &[&Job]) -> Result<Vec<Job>> {
        Ok(squeue::jobs(self, &Query::of_numbers(cancelled.iter().map(|job| job.id.number)), true)?.items)
    }

    fn lag(&self) -> Result<Lag> {
        // The controller knows the ending, but only accounting has the command line, which it is sent every 5 s.
        Ok(Lag { ending: Duration::ZERO, tasks: Duration::from_secs(7) })
    }

    fn encloses_us(&self, job: &Job) -> bool {
        // SLURM_ARRAY_JOB_ID may be inherited from the task that submitted this job.
        self.host.var("SLURM_JOB_ID").is_some_and(|own| own.parse() == Ok(job.handle))
    }

    fn queue_names(&self) -> Result<Vec<String>> {
        self.names("queue names", "PartitionName")
    }

    fn node_names(&self) -> Result<Vec<String>> {
        self.names("node names", "NodeList")
    }
}
