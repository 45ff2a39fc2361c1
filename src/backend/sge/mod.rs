//! The back end for Grid Engine, in all its families.

mod access;
mod accounting;
mod act;
mod attempts;
mod call;
mod cancelled;
mod complex;
mod conditions;
mod counting;
mod defaults;
mod details;
mod dialect;
mod doctor;
mod ending;
mod environments;
mod error_state;
mod execd_log;
mod explain;
mod flush;
mod forecast;
mod free;
mod instance;
mod inventory;
mod killed;
mod list;
mod log_search;
mod options;
mod paths;
mod policy;
#[cfg(test)]
mod proptests;
mod qacct;
mod qconf;
mod qhost;
mod qquota;
mod qrstat;
mod qstat;
mod quota;
mod read_back;
mod recall;
mod record;
mod resource_options;
mod resources;
mod runs;
mod slots;
mod submit;
mod update;
mod values;
mod xml;

use std::{ffi::OsString, sync::Arc};

use super::{
    Access, Accounting, Backend, Control, Interactive, Inventory, Kind, Lag, NativeResult, Partial,
    Policy, Query, Submit, Target, Warning,
};
use crate::{
    config::Config,
    error::{Error, Result},
    machine::{Machine, Runner},
    model::{
        Action, EffectiveRequest, Fields, Job, JobNumber, SettingChange, Settings, State,
        Submission,
        cluster::{Node, Queue, Reservation},
        doctor::Check,
        reason::Condition,
        request::{Forecast, LogPatterns, NewJob, RecalledSubmission},
    },
};

pub const KIND: Kind = Kind {
    name: "sge",
    title: "Grid Engine",
    program: "qhost",
    dialect: Some(&dialect::DIALECT),
    has_steps: false,
    has_servers: false,
    numbers: 1..=u32::MAX as JobNumber,
    yields: false,
    state_of,
    detect,
};

fn state_of(code: &str) -> Option<State> {
    let is_code = code.chars().all(|letter| values::LETTERS.contains(letter));
    Some(values::state(code)).filter(|state| is_code && (*state != State::Unknown || code == "z"))
}

struct Sge {
    runner: Arc<Runner>,
    machine: Arc<dyn Machine>,
    config: crate::config::GridEngine,
    counting: counting::Cache,
}

fn detect(runner: &Arc<Runner>, config: &Config) -> std::result::Result<Box<dyn Backend>, String> {
    let machine = runner.machine.clone();
    if machine.find("qstat").is_none() {
        return Err("Grid Engine's qstat is not on PATH".into());
    }
    // PBS and Slurm's Torque wrappers have a qstat and a qdel too, but none of these.
    if ["qhost", "qconf", "qmod"]
        .iter()
        .all(|program| machine.find(program).is_none())
    {
        return Err(
            "the qstat on PATH is not Grid Engine's, since no qhost, qconf or qmod comes with it"
                .into(),
        );
    }
    Ok(Box::new(Sge {
        runner: runner.clone(),
        machine,
        config: config.sge.clone(),
        counting: Default::default(),
    }))
}

impl Backend for Sge {
    fn list(&self, query: &Query) -> Result<Partial<Job>> {
        list::list(self, query)
    }

    fn load(&self, jobs: &mut [Job], fields: Fields) -> Result<()> {
        // `qstat -j` has an active job's details and usage. An ended job's usage came with its
        // accounting record.
        let is_needed = fields.intersects(Fields::DETAILS | Fields::USAGE);
        let loaded = if is_needed {
            details::load(self, jobs)
        } else {
            Ok(())
        };
        if fields.contains(Fields::DETAILS) {
            log_search::assign(self, jobs);
        }
        loaded?;
        if fields.contains(Fields::EXPLANATION) {
            explain::explain(self, jobs)?;
        }
        Ok(())
    }

    fn lag(&self) -> Lag {
        let delay = flush::record_delay(self);
        Lag {
            ending: delay,
            tasks: delay,
        }
    }

    fn doctor(&self) -> Result<Vec<Check>> {
        doctor::checks(self)
    }

    fn is_own_job(&self, job: &Job) -> bool {
        let number = |name| self.machine.var(name)?.parse::<u32>().ok();
        // Other programs use the name JOB_ID too.
        self.machine.var("SGE_JOB_SPOOL_DIR").is_some()
            && number("JOB_ID").map(JobNumber::from) == Some(job.handle)
            && job
                .id
                .tasks()
                .zip(number("SGE_TASK_ID"))
                .is_none_or(|(tasks, own)| tasks.contains(own))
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
        Some(self)
    }
}

impl Control for Sge {
    fn warnings(&self, action: &Action, targets: &[Target]) -> Vec<Warning> {
        act::warnings(self, action, targets)
    }

    fn act(&self, action: &Action, targets: &[Target]) -> Vec<NativeResult> {
        act::act(self, action, targets)
    }

    fn setting_changes(
        &self,
        wanted: &Settings,
        targets: &[Target],
    ) -> Result<Vec<Vec<SettingChange>>> {
        read_back::setting_changes(self, wanted, targets)
    }

    fn endings(&self, cancelled: &[&Job]) -> Result<Vec<Job>> {
        cancelled::endings(self, cancelled)
    }

    fn reports_late_cancel(&self) -> bool {
        false
    }
}

impl Submit for Sge {
    fn read_directives(&self, submission: &Submission) -> Result<EffectiveRequest> {
        submit::read_directives(self, submission)
    }

    fn write_directives(&self, submission: &Submission) -> Result<Vec<Vec<String>>> {
        submit::write_directives(self, submission)
    }

    fn submit(&self, submission: &Submission, asked: &EffectiveRequest) -> Partial<NewJob> {
        submit::submit(self, submission, asked)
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
        vec![
            Err(Error::refused(
                "Grid Engine keeps neither its script, its arguments nor its directory"
            ));
            jobs.len()
        ]
    }

    fn log_pattern(&self, output: &str, is_array: bool) -> Result<String> {
        options::output_template(output, is_array)
    }

    fn assign_logs(&self, job: &mut Job, patterns: &LogPatterns) {
        paths::assign_patterns(self, job, patterns);
    }

    fn makes_log_directories(&self) -> bool {
        false
    }

    fn usual_condition(&self) -> Condition {
        Condition::End
    }
}

impl Inventory for Sge {
    fn nodes(&self) -> Result<Vec<Node>> {
        inventory::nodes(self)
    }

    fn queues(&self) -> Result<Vec<Queue>> {
        inventory::queues(self)
    }

    fn reservations(&self) -> Result<Vec<Reservation>> {
        qrstat::reservations(self)
    }

    fn queue_names(&self) -> Result<Vec<String>> {
        self.names("-sql")
    }

    fn node_names(&self) -> Result<Vec<String>> {
        self.names("-sel")
    }
}
