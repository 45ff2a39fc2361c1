//! Turns a `Reason` into sentences and a fix, the same for every scheduler. Nothing here does I/O.

pub mod advice;
mod brief;
mod ended;
mod launch;
mod limit;
mod resources;
mod waiting;

use std::collections::HashMap;

use self::waiting::ASK_SUPPORT;
pub use self::{
    brief::brief,
    launch::unusable_folder,
    limit::{flag_within, limit_to_user},
};
use crate::{
    model::{
        Job, JobId, Part, Reason, State, Viewer,
        cluster::{Node, Queue, Reservation},
        details::{Diagnosis, Outlook},
        reason::Holder,
        units,
    },
    program,
};

/// The facts about one cluster that a diagnosis refers to. Those that no job needs are left empty.
#[derive(Default)]
pub struct Surroundings {
    pub nodes: Vec<Node>,
    pub queues: Vec<Queue>,
    pub reservations: Vec<Reservation>,
    /// The jobs that others depend on, an array as one row.
    pub predecessors: HashMap<JobId, Job>,
    /// The outlook of each predecessor that may never start, or that depends on such a job.
    pub stuck: HashMap<JobId, Outlook>,
    /// The pending jobs of all users that wait only for their turn or for free resources.
    pub competing_jobs: Vec<Job>,
    /// The directories that jobs could not enter or write to.
    pub folders: HashMap<String, Folder>,
    /// The current directory, which a fix offers in place of one that cannot be used.
    pub here: String,
}

/// The state of a directory that a job needs, as seen from this machine.
#[derive(Clone, Copy, PartialEq)]
pub enum Folder {
    Usable,
    /// It is missing, and the user could make it.
    Creatable,
    Missing,
    Forbidden,
    /// The job's output path is a directory and not a file.
    NotAFile,
}

/// The job to diagnose, with its context.
struct Case<'a> {
    job: &'a Job,
    surroundings: &'a Surroundings,
    viewer: &'a Viewer,
}

pub fn diagnose(job: &Job, surroundings: &Surroundings, viewer: &Viewer) -> Diagnosis {
    let case = Case {
        job,
        surroundings,
        viewer,
    };
    let mut diagnosis = match job.reason {
        _ if job.ended => case.ended(),
        Reason::Elsewhere(command) => case.elsewhere(command),
        _ if job.state.is_placed() => case.started(),
        _ => case.waiting(),
    };
    let inferred = if job.reason.is_inferred() {
        " (inferred)"
    } else {
        ""
    };
    diagnosis.explanation = format!("{}{inferred}.", diagnosis.explanation.trim_end_matches('.'));
    diagnosis
        .notes
        .extend(job.details().remarks.iter().cloned());
    diagnosis
}

impl Diagnosis {
    fn new(outlook: Outlook, explanation: impl Into<String>) -> Diagnosis {
        Diagnosis {
            outlook,
            explanation: explanation.into(),
            notes: Vec::new(),
            fix: None,
            help: None,
            support: None,
        }
    }

    fn fix(self, fix: impl Into<Option<String>>) -> Diagnosis {
        Diagnosis {
            fix: fix.into(),
            ..self
        }
    }

    fn notes(mut self, notes: impl IntoIterator<Item = String>) -> Diagnosis {
        self.notes.extend(notes);
        self
    }
}

impl Case<'_> {
    /// One of our commands for this job, such as `jobs release 12`.
    fn command(&self, verb: &str) -> String {
        format!("{} {verb} {}", program::name(), self.job.id)
    }

    /// The command that changes this job, such as `jobs update 12 --time 30m`. It names the whole
    /// array, since the tasks share their request and not every scheduler can change only some.
    /// Only a pending task with a record of its own is named alone, as its request may differ.
    fn update(&self, flags: &str) -> String {
        let job = self.job;
        if job.state == State::Pending && job.handle != job.id.number {
            format!("{} update {} {flags}", program::name(), job.id)
        } else {
            self.update_whole(flags)
        }
    }

    fn update_whole(&self, flags: &str) -> String {
        let id = match self.job.id.tasks() {
            Some(_) => self.job.id.with_part(Part::Whole),
            None => self.job.id.clone(),
        };
        format!("{} update {id} {flags}", program::name())
    }

    fn elsewhere(&self, command: &str) -> Diagnosis {
        Diagnosis::new(
            Outlook::Started,
            "has been started by another cluster of the federation",
        )
        .fix(format!(
            "log in to that cluster; '{command} {}' shows the job",
            self.job.id.number
        ))
    }

    fn started(&self) -> Diagnosis {
        let job = self.job;
        let mut time = String::new();
        if let Some(used) = job.elapsed_seconds {
            time = format!(" and has used {}", units::duration(used));
            if let Some(limit) = job.time_limit.seconds() {
                time += &format!(" of its {}", units::duration(limit));
            }
        }
        let hold = (job.reason == Reason::None)
            .then(|| brief(job, self.viewer))
            .filter(|words| !words.is_empty());
        let fix = match job.details().suspended_by {
            _ if job.state != State::Suspended => None,
            Some(Holder::Admin) => Some(format!("if it does not resume by itself, {ASK_SUPPORT}")),
            _ => Some(self.command("resume")),
        };
        Diagnosis::new(
            Outlook::Started,
            format!("is {} on {}{time}", job.state, job.nodes),
        )
        .notes(hold.map(|words| format!("it {words}")))
        .fix(fix)
    }
}

/// `a`, `a and b`, `a, b and c`.
fn listed(items: &[String]) -> String {
    match items {
        [rest @ .., last] if !rest.is_empty() => format!("{} and {last}", rest.join(", ")),
        _ => items.concat(),
    }
}
