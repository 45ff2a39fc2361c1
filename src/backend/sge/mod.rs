//! Grid Engine, in all its families. Each file handles one native command or one file of the cluster's.

mod accounting;
mod act;
mod asking;
mod attempts;
mod call;
mod cancelled;
mod complex;
mod counting;
mod defaults;
mod details;
mod doctor;
mod ending;
mod explain;
mod flush;
mod free;
mod guess;
mod instance;
mod inventory;
mod killed;
mod list;
mod messages;
mod options;
mod paths;
#[cfg(test)]
mod proptests;
mod qacct;
mod qconf;
mod qhost;
mod qquota;
mod qrstat;
mod qstat;
mod quota;
mod record;
mod resources;
mod room;
mod stuck;
mod submit;
mod update;
mod values;
mod xml;

use std::sync::Arc;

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

const NAME: &str = "sge";
pub const DIALECT: Dialect = Dialect { prefix: paths::DIRECTIVE, scheduler: NAME, title: "Grid Engine" };

struct Sge {
    host: Arc<Host>,
    counting: counting::Cache,
}

pub fn detect(host: &Arc<Host>) -> std::result::Result<Box<dyn Scheduler>, String> {
    if host.find("qstat").is_none() {
        return Err("Grid Engine's qstat is not on PATH".into());
    }
    // PBS and Slurm's Torque wrappers have a qstat and a qdel too, but none of these.
    if ["qhost", "qconf", "qmod"].iter().all(|program| host.find(program).is_none()) {
        return Err("the qstat on PATH is not Grid Engine's, since no qhost, qconf or qmod comes with it".into());
    }
    Ok(Box::new(Sge { host: host.clone(), counting: Default::default() }))
}

impl Scheduler for Sge {
    fn name(&self) -> &'static str {
        NAME
    }

    fn title(&self) -> &'static str {
        DIALECT.title
    }

    fn has_steps(&self) -> bool {
        false
    }

    fn state_of(&self, code: &str) -> Option<State> {
        let is_code = code.chars().all(|letter| values::LETTERS.contains(letter));
        Some(values::state(code)).filter(|state| is_code && (*state != State::Unknown || code == "z"))
    }

    fn list(&self, query: &Query) -> Result<Partial<Job>> {
        list::list(self, query)
    }

    fn describe(&self, jobs: &mut [Job]) -> Result<()> {
        let result = details::add_to(self, jobs);
        guess::assign(self, jobs);
        result
    }

    fn measure(&self, jobs: &mut [Job]) -> Result<()> {
        // An ended job's usage comes with its accounting record.
        details::add_to(self, jobs)
    }

    fn explain(&self, jobs: &mut [Job]) -> Result<()> {
        explain::explain(self, jobs)
    }

    fn cautions(&self, action: &Action, targets: &[Target]) -> Vec<Caution> {
        act::cautions(self, action, targets)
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
        qrstat::reservations(self)
    }

    fn checks(&self) -> Result<Vec<Check>> {
        doctor::checks(self)
    }

    fn read_directives(&self, submission: &Submission) -> Result<EffectiveRequest> {
        submit::read_directives(self, submission)
    }

    fn submit(&self, submission: &Submission, asked: &EffectiveRequest) -> Partial<IdSpec> {
        submit::submit(self, submission, asked)
    }

    fn endings(&self, cancelled: &[&Job]) -> Result<Vec<Job>> {
        cancelled::endings(self, cancelled)
    }

    fn lag(&self) -> Result<Lag> {
        let delay = flush::record_delay(self);
        Ok(Lag { ending: delay, tasks: delay })
    }

    fn encloses_us(&self, job: &Job) -> bool {
        let number = |name| self.host.var(name)?.parse::<u32>().ok();
        // Other programs use the name JOB_ID too.
        self.host.var("SGE_JOB_SPOOL_DIR").is_some()
            && number("JOB_ID") == Some(job.handle)
            && job.id.tasks().zip(number("SGE_TASK_ID")).is_none_or(|(tasks, own)| tasks.contains(own))
    }

    fn queue_names(&self) -> Result<Vec<String>> {
        self.names("-sql")
    }

    fn node_names(&self) -> Result<Vec<String>> {
        self.names("-sel")
    }
}
