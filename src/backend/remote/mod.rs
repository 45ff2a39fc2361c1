//! The back end for a cluster on another machine. It passes each request over ssh to a copy of this
//! program there, which uses the scheduler's own back end.

mod connection;
pub mod install;
pub mod protocol;
mod session;
mod ssh;

use std::ffi::OsString;

use self::protocol::{Forwarded, Request};
pub use self::session::{Session, Sink, VERSION};
use super::{Backend, Control, Inventory, Lag, NativeResult, Partial, Query, Target, Warning};
use crate::{
    error::{Error, ErrorKind, Result},
    machine::process::Call,
    model::{
        Action, Fields, Job, SettingChange, Settings,
        cluster::{Node, Queue, Reservation},
        doctor::Check,
        word,
    },
    program,
};

impl Session {
    /// Sends a request whose reply has jobs.
    pub fn ask_for_jobs(&self, request: Request) -> Result<Partial<Job>> {
        let login = word::keep(&self.hello()?.user);
        let mut jobs: Partial<Job> = self.ask(request)?;
        for job in &mut jobs.items {
            job.cluster = self.id;
            job.remote_login = Some(login.into());
        }
        Ok(jobs)
    }

    /// Replaces jobs by their records in the reply to `request`, and returns what failed.
    pub fn update_jobs(&self, jobs: &mut [Job], request: Request) -> Vec<Error> {
        let mut updated = self.ask_for_jobs(request).unwrap_or_else(Partial::failed);
        if updated.items.len() == jobs.len() {
            jobs.swap_with_slice(&mut updated.items);
        }
        updated.failures
    }

    pub fn forwarded(&self) -> Forwarded {
        Forwarded {
            client: self.client(),
            sent_script_bytes: None,
            wants_prospect: false,
        }
    }

    /// The call that runs this program on the cluster with our own stdin, stdout and stderr.
    pub fn interactive(&self, arguments: &[OsString], has_terminal: bool) -> Call {
        let missing = format!(
            "error: jobs is not installed there; install it with '{} clusters setup {}'",
            program::name(),
            self.id.label
        );
        let otherwise = format!("echo {} >&2; exit 3", program::quote(&missing));
        let mode = match has_terminal {
            true => ssh::Mode::Terminal,
            false if self.runner.ui.allows_login_prompts() => ssh::Mode::Prompting,
            false => ssh::Mode::Silent,
        };
        ssh::call(
            &self.host,
            &ssh::launcher(arguments, &otherwise),
            mode,
            self.runner.timeout,
        )
    }
}

impl Backend for Session {
    fn list(&self, query: &Query) -> Result<Partial<Job>> {
        let mut query = query.clone();
        if query.is_own {
            query.users = vec![self.hello()?.user];
        }
        self.ask_for_jobs(Request::List(query))
    }

    fn load(&self, jobs: &mut [Job], fields: Fields) -> Result<()> {
        let request = Request::Load(jobs.into(), fields);
        self.update_jobs(jobs, request).pop().map_or(Ok(()), Err)
    }

    fn lag(&self) -> Lag {
        self.ask(Request::Lag).unwrap_or(Lag::USUAL)
    }

    fn doctor(&self) -> Result<Vec<Check>> {
        let hello = self.hello()?;
        let detail = format!("{} on {} has jobs {}", hello.user, self.host, hello.version);
        Ok([vec![Check::fine("ssh", detail)], self.ask(Request::Doctor)?].concat())
    }

    fn control(&self) -> Option<&dyn Control> {
        Some(self)
    }

    fn inventory(&self) -> Option<&dyn Inventory> {
        Some(self)
    }

    fn remote(&self) -> Option<&Session> {
        Some(self)
    }
}

impl Control for Session {
    fn warnings(&self, action: &Action, targets: &[Target]) -> Vec<Warning> {
        self.ask(Request::Warnings(action.clone(), targets.into()))
            .unwrap_or_else(|error| {
                vec![Warning {
                    text: format!("cannot check what else this would affect: {error}"),
                    destructive: true,
                }]
            })
    }

    fn act(&self, action: &Action, targets: &[Target]) -> Vec<NativeResult> {
        let error =
            match self.ask::<Vec<NativeResult>>(Request::Act(action.clone(), targets.into())) {
                Ok(results) if results.len() == targets.len() => return results,
                Ok(_) => Error::unavailable(format!("{} answered for other jobs", self.host)),
                Err(error) => error,
            };
        vec![NativeResult::NoAnswer(error); targets.len()]
    }

    fn setting_changes(&self, _: &Settings, _: &[Target]) -> Result<Vec<Vec<SettingChange>>> {
        let message = "jobs of a remote cluster must be updated in a command of their own";
        Err(Error::new(ErrorKind::Unsupported, message))
    }

    fn reports_late_cancel(&self) -> bool {
        self.ask(Request::ReportsLateCancel).unwrap_or(false)
    }

    fn endings(&self, cancelled: &[&Job]) -> Result<Vec<Job>> {
        let jobs = cancelled.iter().map(|job| (*job).clone()).collect();
        Ok(self.ask_for_jobs(Request::Endings(jobs))?.items)
    }
}

impl Inventory for Session {
    fn nodes(&self) -> Result<Vec<Node>> {
        self.ask(Request::Nodes)
    }

    fn queues(&self) -> Result<Vec<Queue>> {
        self.ask(Request::Queues)
    }

    fn reservations(&self) -> Result<Vec<Reservation>> {
        self.ask(Request::Reservations)
    }

    fn queue_names(&self) -> Result<Vec<String>> {
        self.ask(Request::QueueNames)
    }

    fn node_names(&self) -> Result<Vec<String>> {
        self.ask(Request::NodeNames)
    }
}
