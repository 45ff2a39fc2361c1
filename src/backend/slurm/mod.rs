//! The back end for Slurm.

mod access;
mod act;
mod associations;
mod call;
mod changed_tasks;
mod config;
mod cpu_request;
mod details;
mod dialect;
mod doctor;
mod explain;
mod federation;
mod flags;
mod forecast;
mod free;
mod gpu_flags;
mod gres;
mod inventory;
mod limits;
mod list;
mod memory_kill;
mod munge;
mod neighbours;
mod node;
mod paths;
mod pending;
mod policy;
#[cfg(test)]
mod proptests;
mod reason;
#[cfg(test)]
mod reason_tests;
mod recall;
mod reuse;
mod runs;
mod sacct;
mod script;
mod show;
mod squeue;
mod step_manager;
mod steps;
mod stream;
mod submit;
mod table;
mod test_only;
mod update;
mod values;

use std::{ffi::OsString, path::Path, sync::Arc, time::Duration};

use super::{
    Access, Accounting, Backend, Control, Interactive, Inventory, Kind, Lag, NativeResult,
    Neighbours, Partial, Policy, Query, Submit, Target, Warning,
};
use crate::{
    config::Config,
    error::Result,
    machine::{Machine, Runner},
    model::{
        Action, EffectiveRequest, Fields, Job, JobNumber, SettingChange, Settings, Submission,
        cluster::{Node, Queue, Reservation},
        doctor::Check,
        reason::Condition,
        request::{Forecast, LogPatterns, NewJob, RecalledSubmission},
    },
};

pub const KIND: Kind = Kind {
    name: "slurm",
    title: "Slurm",
    program: "squeue",
    dialect: Some(&dialect::DIALECT),
    has_steps: true,
    has_servers: false,
    numbers: 1..=u32::MAX as JobNumber,
    yields: false,
    state_of: |code| {
        values::state(code)
            .filter(|(known, _)| *known == code)
            .map(|(_, state)| state)
    },
    detect,
};

struct Slurm {
    runner: Arc<Runner>,
    machine: Arc<dyn Machine>,
    named: Option<neighbours::Named>,
}

fn detect(runner: &Arc<Runner>, _: &Config) -> std::result::Result<Box<dyn Backend>, String> {
    let machine = runner.machine.clone();
    if let Some(missing) = ["squeue", "scancel"]
        .iter()
        .find(|program| machine.find(program).is_none())
    {
        return Err(format!("Slurm's {missing} is not on PATH"));
    }
    // Slurm's commands would wait a minute for this file to appear.
    if let Some(path) = machine
        .var("SLURM_CONF")
        .filter(|path| !machine.is_demo() && !machine.exists(Path::new(path)))
    {
        return Err(format!(
            "Slurm is installed, but SLURM_CONF names {path}, which does not exist"
        ));
    }
    Ok(Box::new(Slurm {
        runner: runner.clone(),
        machine,
        named: None,
    }))
}

impl Slurm {
    fn load_own(&self, jobs: &mut [Job], fields: Fields) -> Result<()> {
        if fields.contains(Fields::DETAILS) {
            details::load_details(self, jobs)?;
        }
        if fields.contains(Fields::UNKNOWN_STEPS) {
            step_manager::mark_unknown_steps(self, jobs)?;
        }
        if fields.contains(Fields::USAGE) {
            let measured = steps::load_usage(self, jobs);
            cpu_request::fill(self, jobs);
            measured?;
        }
        if fields.contains(Fields::EXPLANATION) {
            explain::load_reasons(self, jobs)?;
        }
        Ok(())
    }

    /// The values of one of sinfo's fields.
    fn names(&self, topic: &str, field: &str, options: &[&str]) -> Result<Vec<String>> {
        let call = self
            .call("sinfo")?
            .topic(topic)
            .args(["--noheader", "--all"])
            .arg(table::format(&[field]))
            .args(options);
        let reply = self.query(&call)?;
        Ok(table::rows(&reply.stdout)
            .filter_map(|row| row.ok())
            .map(|[name]| name.to_string())
            .collect())
    }
}

impl Backend for Slurm {
    fn list(&self, query: &Query) -> Result<Partial<Job>> {
        federation::list(self, query)
    }

    fn load(&self, jobs: &mut [Job], fields: Fields) -> Result<()> {
        federation::load(self, jobs, fields)
    }

    fn lag(&self) -> Lag {
        // The controller knows at once how a job ended. An array's task list is only in accounting,
        // which the controller updates every 5 s.
        Lag {
            ending: Duration::ZERO,
            tasks: Duration::from_secs(7),
        }
    }

    fn doctor(&self) -> Result<Vec<Check>> {
        doctor::checks(self)
    }

    fn is_own_job(&self, job: &Job) -> bool {
        // SLURM_ARRAY_JOB_ID may be inherited from the task that submitted this job.
        self.neighbour_name()
            .is_none_or(|name| self.machine.var("SLURM_CLUSTER_NAME").as_deref() == Some(name))
            && self
                .machine
                .var("SLURM_JOB_ID")
                .is_some_and(|own| own.parse() == Ok(job.handle))
    }

    fn control(&self) -> Option<&dyn Control> {
        Some(self)
    }

    fn submitter(&self) -> Option<&dyn Submit> {
        Some(self)
    }

    fn inventory(&self) -> Option<&dyn Inventory> {
        Some(self)
    }

    fn accounting(&self) -> Option<&dyn Accounting> {
        Some(self)
    }

    fn policy(&self) -> Option<&dyn Policy> {
        Some(self)
    }

    fn access(&self) -> Option<&dyn Access> {
        // srun would start its step in the default cluster's job of that number.
        self.neighbour_name().is_none().then_some(self)
    }

    fn neighbours(&self) -> Option<&dyn Neighbours> {
        Some(self)
    }
}

impl Control for Slurm {
    fn warnings(&self, action: &Action, targets: &[Target]) -> Vec<Warning> {
        act::warnings(action, targets)
    }

    fn act(&self, action: &Action, targets: &[Target]) -> Vec<NativeResult> {
        act::act(self, action, targets)
    }

    fn setting_changes(
        &self,
        wanted: &Settings,
        targets: &[Target],
    ) -> Result<Vec<Vec<SettingChange>>> {
        update::setting_changes(self, wanted, targets)
    }

    fn endings(&self, cancelled: &[&Job]) -> Result<Vec<Job>> {
        Ok(squeue::jobs(
            self,
            &Query::of_numbers(cancelled.iter().map(|job| job.id.number)),
            true,
        )?
        .items)
    }

    fn reports_late_cancel(&self) -> bool {
        true
    }
}

impl Submit for Slurm {
    fn read_directives(&self, submission: &Submission) -> Result<EffectiveRequest> {
        submit::read_directives(self, submission)
    }

    fn write_directives(&self, submission: &Submission) -> Result<Vec<Vec<String>>> {
        let words = submit::arguments(self, submission)?;
        Ok(words.into_iter().map(|word| vec![word]).collect())
    }

    fn submit(&self, submission: &Submission, asked: &EffectiveRequest) -> Partial<NewJob> {
        match submit::submit(self, submission, asked) {
            Ok(job) => Vec::from_iter(job).into(),
            Err(error) => Partial::failed(error),
        }
    }

    fn forecast(&self, submission: &Submission) -> Result<Forecast> {
        forecast::forecast(self, submission)
    }

    fn interactive(
        &self,
        submission: &Submission,
        command: &[OsString],
        has_terminal: bool,
    ) -> Result<Interactive> {
        submit::interactive(self, submission, command, has_terminal)
    }

    fn script(&self, job: &Job) -> Result<Option<Vec<u8>>> {
        recall::script(self, job)
    }

    fn recall(&self, jobs: &[&Job]) -> Vec<Result<RecalledSubmission>> {
        recall::submissions(self, jobs)
    }

    fn log_pattern(&self, output: &str, is_array: bool) -> Result<String> {
        Ok(submit::output_pattern(
            self,
            output,
            "/".as_ref(),
            is_array,
            "out",
        ))
    }

    fn assign_logs(&self, job: &mut Job, patterns: &LogPatterns) {
        paths::assign(
            job,
            patterns.stdout.as_deref(),
            patterns.stderr.as_deref(),
            false,
        );
    }

    fn makes_log_directories(&self) -> bool {
        config::is_at_least(self, (23, 2))
    }

    fn usual_condition(&self) -> Condition {
        Condition::Succeed
    }
}

impl Inventory for Slurm {
    fn nodes(&self) -> Result<Vec<Node>> {
        inventory::nodes(self)
    }

    fn queues(&self) -> Result<Vec<Queue>> {
        inventory::queues(self)
    }

    fn reservations(&self) -> Result<Vec<Reservation>> {
        inventory::reservations(self)
    }

    fn queue_names(&self) -> Result<Vec<String>> {
        self.names("queue names", "PartitionName", &[])
    }

    fn node_names(&self) -> Result<Vec<String>> {
        self.names("node names", "NodeList", &["--Node"])
    }
}
