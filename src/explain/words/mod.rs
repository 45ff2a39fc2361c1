//! From typed findings to sentences and fixes, written once for every scheduler. Nothing here does I/O.

pub mod advice;
mod brief;
mod ended;
mod launch;
mod limit;
mod resources;
mod waiting;

use std::collections::HashMap;

use self::waiting::ASK_SUPPORT;
pub use self::{brief::brief, launch::blamed_folder};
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

/// What is known of one scheduler's cluster, as far as its jobs' findings call for it.
#[derive(Default)]
pub struct Surroundings {
    pub nodes: Vec<Node>,
    pub queues: Vec<Queue>,
    pub reservations: Vec<Reservation>,
    /// The jobs that others depend on, an array as one row.
    pub predecessors: HashMap<JobId, Job>,
    /// The outlook of those among them that may never end, since they or a job before them may never start.
    pub stuck: HashMap<JobId, Outlook>,
    /// Everyone's jobs that could start if there were room.
    pub rivals: Vec<Job>,
    /// The directories that jobs could not enter or write to.
    pub folders: HashMap<String, Folder>,
    /// A directory that the user can write to.
    pub here: String,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Folder {
    Usable,
    /// It is missing, and the user could make it.
    Makeable,
    Missing,
    Forbidden,
    /// A directory was named where a file has to be.
    InTheWay,
}

/// One job under examination.
struct Case<'a> {
    job: &'a Job,
    around: &'a Surroundings,
    viewer: &'a Viewer,
}

pub fn diagnose(job: &Job, around: &Surroundings, viewer: &Viewer) -> Diagnosis {
    let case = Case {
        job,
        around,
        viewer,
    };
    let mut diagnosis = match job.state {
        _ if job.ended => case.ended(),
        _ if job.reason == Reason::Elsewhere => case.elsewhere(),
        state if state.is_placed() => case.started(),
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
    /// One of our commands for this job, such as `jobs update 12 --time 30m`.
    fn command(&self, verb: &str, flags: &str) -> String {
        // An array's tasks share their request, and not every scheduler can change it for only some.
        let is_for_all = verb == "update" && self.job.id.tasks().is_some();
        let id = if is_for_all {
            self.job.id.with_part(Part::Whole)
        } else {
            self.job.id.clone()
        };
        format!("{} {verb} {id} {flags}", program::name())
            .trim_end()
            .into()
    }

    fn elsewhere(&self) -> Diagnosis {
        Diagnosis::new(
            Outlook::Started,
            "has been started by another cluster of the federation",
        )
        .fix(format!(
            "log in to that cluster; 'squeue --federation -j {}' shows the job",
            self.job.id.number
        ))
    }

    fn started(&self) -> Diagnosis {
        let job = self.job;
        let used = job.elapsed_seconds.map_or(String::new(), |seconds| {
            format!(" and has used {}", units::duration(seconds))
        });
        let limit = job.time_limit.seconds().map_or(String::new(), |seconds| {
            format!(" of its {}", units::duration(seconds))
        });
        let time = if used.is_empty() { used } else { used + &limit };
        let diagnosis = Diagnosis::new(
            Outlook::Started,
            format!("is {} on {}{time}", job.state, job.nodes),
        );
        let hold = (job.reason == Reason::None)
            .then(|| brief(job, self.viewer))
            .filter(|words| !words.is_empty());
        let fix = match job.details().suspended_by {
            _ if job.state != State::Suspended => None,
            Some(Holder::Admin) => Some(format!("if it does not resume by itself, {ASK_SUPPORT}")),
            _ => Some(self.command("resume", "")),
        };
        diagnosis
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
