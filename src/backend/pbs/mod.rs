//! The back end for OpenPBS and PBS Professional.

mod access;
mod act;
mod call;
mod caps;
mod chunks;
mod clean;
mod comment;
mod conditions;
mod details;
mod dialect;
mod doctor;
mod ending;
mod explain;
mod feasibility;
mod forecast;
mod inventory;
mod job;
mod launcher;
mod list;
mod nodes;
mod options;
mod paths;
mod placement;
mod policy;
mod predecessors;
#[cfg(test)]
mod proptests;
mod read_back;
mod recall;
mod record;
mod request;
mod runs;
mod site;
mod submit;
mod update;
mod values;

use std::{
    ffi::OsString,
    path::PathBuf,
    sync::{Arc, Mutex},
    time::Duration,
};

use self::values::{NativeId, Shape};
use super::{
    Access, Accounting, Backend, Control, Interactive, Inventory, Kind, Lag, NativeResult, Partial,
    Policy, Query, Submit, Target, Warning,
};
use crate::{
    config::Config,
    error::Result,
    machine::{Machine, Runner},
    model::{
        Action, EffectiveRequest, Fields, Job, JobNumber, SettingChange, Settings, State,
        Submission,
        doctor::Check,
        reason::Condition,
        request::{Forecast, LogPatterns, NewJob, RecalledSubmission},
    },
};

pub const KIND: Kind = Kind {
    name: "pbs",
    title: "PBS",
    program: "pbs_rstat",
    dialect: Some(&dialect::DIALECT),
    has_steps: false,
    has_servers: true,
    numbers: 0..=MAX_NUMBER,
    yields: true,
    state_of,
    detect,
};

/// The highest value of the server's `max_job_sequence_id`.
const MAX_NUMBER: JobNumber = 999_999_999_999;

fn state_of(code: &str) -> Option<State> {
    Some(match code {
        "Q" | "W" | "T" | "B" => State::Pending,
        "H" => State::Held,
        "R" => State::Running,
        "E" => State::Completing,
        "S" | "U" => State::Suspended,
        "F" | "X" => State::Completed,
        "M" => State::Unknown,
        _ => return None,
    })
}

struct Pbs {
    runner: Arc<Runner>,
    machine: Arc<dyn Machine>,
    /// The directory of PBS's commands, if another scheduler's qstat comes first on `PATH`.
    directory: Option<PathBuf>,
    listed: Mutex<list::Listed>,
}

fn detect(runner: &Arc<Runner>, _: &Config) -> std::result::Result<Box<dyn Backend>, String> {
    let machine = runner.machine.clone();
    let Some(own) = machine.find(KIND.program) else {
        // Slurm's wrappers imitate Torque's commands.
        let is_torque = machine.find("pbsnodes").is_some() && machine.find("squeue").is_none();
        return Err(if is_torque {
            "pbsnodes comes without pbs_rstat, so this is Torque, which is not supported".into()
        } else {
            "PBS's pbs_rstat is not on PATH".into()
        });
    };
    let qstat = machine.find("qstat").ok_or("PBS's qstat is not on PATH")?;
    let is_foreign = qstat.parent() != own.parent()
        && ["qhost", "squeue"]
            .iter()
            .any(|other| machine.exists(&qstat.with_file_name(other)));
    Ok(Box::new(Pbs {
        runner: runner.clone(),
        machine,
        directory: own.parent().filter(|_| is_foreign).map(PathBuf::from),
        listed: Mutex::default(),
    }))
}

impl Backend for Pbs {
    fn list(&self, query: &Query) -> Result<Partial<Job>> {
        list::list(self, query)
    }

    fn load(&self, jobs: &mut [Job], fields: Fields) -> Result<()> {
        if jobs.is_empty() {
            return Ok(());
        }
        let records = list::records_of(self, jobs.iter())?;
        for job in jobs.iter_mut() {
            if let Some(record) = records.of(job) {
                details::fill(self, job, record, records.whole(job.id.number), fields);
            }
        }
        if fields.contains(Fields::EXPLANATION) {
            explain::explain(self, jobs, &records)?;
        }
        Ok(())
    }

    fn lag(&self) -> Lag {
        // An active job and its history are the same record.
        Lag {
            ending: Duration::ZERO,
            tasks: Duration::ZERO,
        }
    }

    fn doctor(&self) -> Result<Vec<Check>> {
        doctor::checks(self)
    }

    fn may_be_stuck(&self, job: &Job) -> bool {
        job.state == State::Pending
    }

    fn is_own_job(&self, job: &Job) -> bool {
        let variable = self.machine.var("PBS_JOBID").unwrap_or_default();
        NativeId::parse(&variable).is_some_and(|own| {
            own.number == job.id.number
                && match (own.shape, job.id.tasks()) {
                    (Shape::Subjob(task), Some(tasks)) => tasks.contains(task),
                    _ => true,
                }
        })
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

impl Control for Pbs {
    fn warnings(&self, action: &Action, _: &[Target]) -> Vec<Warning> {
        act::warnings(action)
    }

    fn act(&self, action: &Action, targets: &[Target]) -> Vec<NativeResult> {
        match action {
            Action::Update(wanted) => update::act(self, wanted, targets),
            _ => act::act(self, action, targets),
        }
    }

    fn setting_changes(
        &self,
        wanted: &Settings,
        targets: &[Target],
    ) -> Result<Vec<Vec<SettingChange>>> {
        read_back::setting_changes(self, wanted, targets)
    }

    fn reports_late_cancel(&self) -> bool {
        true
    }

    fn endings(&self, cancelled: &[&Job]) -> Result<Vec<Job>> {
        act::endings(self, cancelled)
    }
}

impl Submit for Pbs {
    fn read_directives(&self, submission: &Submission) -> Result<EffectiveRequest> {
        request::read_directives(self, submission)
    }

    fn write_directives(&self, submission: &Submission) -> Result<Vec<Vec<String>>> {
        request::write_directives(self, submission)
    }

    fn submit(&self, submission: &Submission, request: &EffectiveRequest) -> Partial<NewJob> {
        submit::submit(self, submission, request)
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

    fn recall(&self, jobs: &[&Job]) -> Vec<Result<RecalledSubmission>> {
        recall::submissions(self, jobs)
    }

    fn script(&self, _: &Job) -> Result<Option<Vec<u8>>> {
        // Only root can read the server's copy.
        Ok(None)
    }

    fn log_pattern(&self, output: &str, _: bool) -> Result<String> {
        Ok(output.into())
    }

    fn assign_logs(&self, _: &mut Job, _: &LogPatterns) {
        // PBS knows the paths for as long as it knows the job.
    }

    fn makes_log_directories(&self) -> bool {
        false
    }

    fn usual_condition(&self) -> Condition {
        Condition::Succeed
    }
}
