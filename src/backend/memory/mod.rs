//! A read-only back end whose jobs are a list in memory. It is for tests, and it is the smallest example of a back end.
//!
//! A build with the feature `memory-backend` reads the list from the JSON file that `JOBS_MEMORY_FILE` names.

use super::{Backend, Kind, Partial, Query};
use crate::{
    error::Result,
    model::{Job, JobId, JobNumber, Part, Reason, State, Time},
};

pub const KIND: Kind = Kind {
    name: "memory",
    title: "the in-memory scheduler",
    program: "jobs-memory",
    dialect: None,
    has_steps: false,
    has_servers: false,
    numbers: 1..=JobNumber::MAX,
    yields: false,
    state_of: |_| None,
    detect: |runner, _| {
        let path = runner
            .machine
            .var("JOBS_MEMORY_FILE")
            .ok_or("JOBS_MEMORY_FILE is not set")?;
        let text = runner
            .machine
            .read_text(path.as_ref())
            .ok_or(format!("{path} cannot be read"))?;
        let rows: Vec<Row> =
            serde_json::from_str(&text).map_err(|error| format!("{path}: {error}"))?;
        Ok(Box::new(Memory::new(
            rows.into_iter().map(Row::into_job).collect(),
        )))
    },
};

pub struct Memory {
    jobs: Vec<Job>,
}

impl Memory {
    pub fn new(jobs: Vec<Job>) -> Memory {
        Memory { jobs }
    }
}

impl Backend for Memory {
    fn list(&self, query: &Query) -> Result<Partial<Job>> {
        let is_wanted = |job: &&Job| {
            query.wants_number(job.id.number) && (!job.ended || query.history.is_some())
        };
        Ok(self
            .jobs
            .iter()
            .filter(is_wanted)
            .cloned()
            .collect::<Vec<_>>()
            .into())
    }
}

/// One job in the file.
#[derive(serde::Deserialize)]
struct Row {
    number: JobNumber,
    name: String,
    user: String,
    queue: String,
    state: String,
    submitted_at: Time,
    ended_at: Option<Time>,
}

impl Row {
    fn into_job(self) -> Job {
        let state = State::from_name(&self.state).unwrap_or(State::Unknown);
        Job {
            id: JobId::new(self.number, Part::Whole),
            handle: self.number,
            name: self.name.into(),
            user: self.user.into(),
            queue: self.queue.into(),
            state,
            reason: if state.is_waiting() {
                Reason::NotLookedUp
            } else {
                Reason::None
            },
            native_state: self.state.into(),
            ended: state.is_ending(),
            submitted_at: Some(self.submitted_at),
            ended_at: self.ended_at,
            ..Job::default()
        }
    }
}
