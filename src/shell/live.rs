//! What completion asks the schedulers: your jobs, and the names of queues and nodes.
//!
//! A failure is an empty answer. It is remembered like any other, so that a dead scheduler delays only the first TAB.

use std::{
    env,
    sync::{Arc, mpsc},
    thread,
    time::Duration,
};

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{Takes, cache};
use crate::{
    clusters::{Clusters, Options},
    config::Config,
    error::Result,
    machine::process,
    model::{Fields, Job, Part, Selection, State, rollup},
    ui::text,
};

/// Shorter than the whole wait, so that one hung scheduler does not cost the other's answer.
const CALL_TIMEOUT: Duration = Duration::from_millis(700);
const DEADLINE: Duration = Duration::from_millis(850);

/// Enough to tell jobs apart, and short enough to leave room for the state.
const NAME_WIDTH: usize = 40;

/// Whom to ask, as far as the command line says.
#[derive(Clone, Default, Hash)]
pub struct Source {
    scheduler: Option<String>,
    demo: bool,
}

/// The part of a job record that completion needs.
#[derive(Serialize, Deserialize)]
pub struct Record {
    /// The id of the whole job, array or heterogeneous job.
    pub job: String,
    pub id: String,
    /// Safe to show, and on one line.
    pub name: String,
    pub state: String,
    pub count: u64,
    /// The names of the `Takes` hints that the job meets.
    taken_by: Vec<String>,
}

impl Record {
    pub fn is_taken(&self, takes: Option<Takes>) -> bool {
        takes.is_none_or(|takes| self.taken_by.iter().any(|name| name == takes.name()))
    }
}

impl From<&Job> for Record {
    fn from(job: &Job) -> Self {
        Record {
            job: job.id.with_part(Part::Whole).to_string(),
            id: job.id.to_string(),
            name: text::cut(&text::inert(&job.name), NAME_WIDTH).into_owned(),
            state: job.state.to_string(),
            count: job.count(),
            taken_by: Takes::ALL
                .iter()
                .filter(|takes| takes.job(job))
                .map(Takes::to_string)
                .collect(),
        }
    }
}

impl Source {
    /// Reads the words itself, since clap gives up on a line that is only half typed.
    pub fn of(words: &[String]) -> Source {
        let joined = words
            .iter()
            .find_map(|word| word.strip_prefix("--scheduler=").map(String::from));
        let apart = words
            .iter()
            .skip_while(|word| *word != "--scheduler")
            .nth(1)
            .cloned();
        let scheduler = joined.or(apart).or_else(|| env::var("JOBS_SCHEDULER").ok());
        Source {
            scheduler: scheduler
                .filter(|name| !name.is_empty())
                .map(|name| name.to_lowercase()),
            demo: words.iter().any(|word| word == "--demo"),
        }
    }

    pub fn jobs(&self) -> Vec<Record> {
        self.ask("jobs", |clusters| {
            let mine = Selection {
                users: vec![clusters.machine.user()?.to_owned()],
                ..Selection::default()
            };
            Ok(clusters
                .select(&mine, Fields::PLAIN)?
                .jobs
                .iter()
                .map(Record::from)
                .collect())
        })
    }

    /// The jobs of the last day that have ended, and of which some part did not complete.
    pub fn unfinished(&self) -> Vec<Record> {
        self.ask("unfinished", |clusters| {
            let (users, history) = (
                vec![clusters.machine.user()?.to_owned()],
                Some(clusters.machine.clock().last_day()),
            );
            let jobs = clusters
                .select(
                    &Selection {
                        users,
                        history,
                        ..Selection::default()
                    },
                    Fields::PLAIN,
                )?
                .jobs;
            let is_unfinished = |all: &&[Job]| {
                all.iter().all(|job| job.ended)
                    && all.iter().any(|job| job.state != State::Completed)
            };
            Ok(rollup::groups(&jobs)
                .filter(is_unfinished)
                .flatten()
                .map(Record::from)
                .collect())
        })
    }

    pub fn queues(&self) -> Vec<String> {
        self.ask("queues", |clusters| {
            Ok(clusters.gather(|scheduler| scheduler.queue_names())?.items)
        })
    }

    pub fn nodes(&self) -> Vec<String> {
        self.ask("nodes", |clusters| {
            Ok(clusters.gather(|scheduler| scheduler.node_names())?.items)
        })
    }

    fn ask<T>(&self, kind: &str, question: fn(&Clusters) -> Result<Vec<T>>) -> Vec<T>
    where
        T: Serialize + DeserializeOwned + Send + 'static,
    {
        cache::remembered(kind, self, || {
            let (source, (sender, receiver)) = (self.clone(), mpsc::channel());
            thread::spawn(move || {
                sender.send(
                    source
                        .clusters()
                        .and_then(|clusters| question(&clusters))
                        .unwrap_or_default(),
                )
            });
            receiver.recv_timeout(DEADLINE).unwrap_or_else(|_| {
                process::end_all();
                Vec::new()
            })
        })
    }

    fn clusters(&self) -> Result<Clusters> {
        let config = if self.demo {
            Config::default()
        } else {
            Config::load(crate::output::job::check_column)?
        };
        let options = Options {
            is_demo: self.demo,
            kind: self.scheduler.as_deref(),
            timeout: CALL_TIMEOUT,
        };
        Clusters::open(options, Arc::default(), config)
    }
}
