//! Queries the schedulers for completion: the user's jobs, and the names of queues and nodes.
//!
//! A failure gives an empty list. That list is cached too, so a scheduler that is down delays only
//! the first TAB.

use std::{
    cmp::Reverse,
    collections::HashSet,
    env,
    sync::{Arc, mpsc},
    thread,
    time::Duration,
};

use itertools::Itertools;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{Takes, cache};
use crate::{
    clusters::{Clusters, Options},
    config::Config,
    error::Result,
    machine::process,
    model::{Fields, Job, Part, Selection, State, rollup, units},
    parallel,
    ui::{Ui, text},
};

const DEFAULT_CALL_TIMEOUT: Duration = Duration::from_millis(700);
/// The deadline for a TAB is this much later than the time-out of a call. So when one scheduler
/// hangs, there is still time to return the answer of the other.
const DEADLINE_MARGIN: Duration = Duration::from_millis(150);

/// TAB offers at most this many ended jobs, so that the list stays readable.
const MAX_ENDED: usize = 50;

/// Job names are cut to this width, so that the state still fits on the line.
const NAME_WIDTH: usize = 40;

/// The time-out of one scheduler call. Tests replace it with `JOBS_COMPLETE_TIMEOUT`, such as `30s`.
/// Completion cannot report errors, so an invalid or zero value is ignored.
fn call_timeout() -> Duration {
    if let Ok(text) = env::var("JOBS_COMPLETE_TIMEOUT")
        && let Ok(seconds @ 1..) = units::parse_duration(&text)
    {
        Duration::from_secs(seconds)
    } else {
        DEFAULT_CALL_TIMEOUT
    }
}

/// The schedulers to query, as chosen by `--scheduler`, `--cluster`, their variables and `--demo`.
#[derive(Clone, Default, Hash)]
pub struct Source {
    scheduler: Option<String>,
    clusters: Vec<String>,
    demo: bool,
}

/// The part of a job record that completion needs.
#[derive(Serialize, Deserialize)]
pub struct Record {
    /// The id of the whole job, array or heterogeneous job.
    pub job: String,
    pub id: String,
    /// The job's name, with control characters escaped.
    pub name: String,
    pub state: String,
    pub count: u64,
    /// A bit for each of the `Takes` hints that the job meets.
    taken_by: u32,
}

fn bit(takes: Takes) -> u32 {
    1 << takes as u32
}

impl Record {
    pub fn is_taken(&self, takes: Option<Takes>) -> bool {
        takes.is_none_or(|takes| self.taken_by & bit(takes) != 0)
    }
}

impl From<&Job> for Record {
    fn from(job: &Job) -> Self {
        Record {
            job: job.id.with_part(Part::Whole).to_string(),
            id: job.id.to_string(),
            name: text::cut(&text::escape(&job.name), NAME_WIDTH).into_owned(),
            state: job.state.to_string(),
            count: job.count(),
            taken_by: Takes::ALL
                .iter()
                .filter(|takes| takes.job(job))
                .map(|takes| bit(*takes))
                .sum(),
        }
    }
}

/// The user's jobs that are active or ended in the last day.
fn of_last_day(clusters: &Clusters) -> Result<Vec<Job>> {
    let selection = Selection {
        history: Some(clusters.machine.clock().last_day()),
        ..Selection::own(clusters.machine.user()?)
    };
    Ok(clusters.select(&selection, Fields::PLAIN)?.jobs)
}

/// The user's active jobs, and the latest of those that have ended.
fn latest(clusters: &Clusters) -> Result<Vec<Record>> {
    let jobs = of_last_day(clusters)?;
    let older: HashSet<_> = rollup::groups(&jobs)
        .filter(|all| all.iter().all(|job| job.ended))
        .sorted_by_cached_key(|all| Reverse(all.iter().map(|job| job.ended_at).max()))
        .skip(MAX_ENDED)
        .map(|all| all[0].key())
        .collect();
    let kept = jobs.iter().filter(|job| !older.contains(&job.key()));
    Ok(kept.map(Record::from).collect())
}

impl Source {
    /// Finds the flags without clap, which cannot parse a half-typed line.
    pub fn of(words: &[String]) -> Source {
        let value = |flags: &[&str], variable: &str| {
            let joined = words.iter().find_map(|word| {
                let rest = flags.iter().find_map(|flag| word.strip_prefix(flag))?;
                rest.strip_prefix('=')
                    .or(Some(rest).filter(|rest| !rest.is_empty() && !word.starts_with("--")))
            });
            let apart = words
                .iter()
                .skip_while(|word| !flags.contains(&word.as_str()))
                .nth(1);
            let typed = joined.or(apart.map(String::as_str)).map(String::from);
            typed.or_else(|| env::var(variable).ok())
        };
        let scheduler = value(&["--scheduler"], "JOBS_SCHEDULER");
        let clusters = value(&["--cluster", "-M"], "JOBS_CLUSTER").unwrap_or_default();
        Source {
            scheduler: scheduler
                .filter(|name| !name.is_empty())
                .map(|name| name.to_lowercase()),
            clusters: clusters
                .split(',')
                .filter(|name| !name.is_empty())
                .map(String::from)
                .collect(),
            demo: words.iter().any(|word| word == "--demo"),
        }
    }

    pub fn jobs(&self) -> Vec<Record> {
        self.query("jobs", |clusters| {
            Ok(clusters
                .select_own(&Selection::default(), Fields::NAME)?
                .jobs
                .iter()
                .map(Record::from)
                .collect())
        })
    }

    /// The active jobs, and those that ended most recently in the last day.
    pub fn recent(&self) -> Vec<Record> {
        // The active jobs have their own query, so that they are still offered if accounting is slow.
        let (active, recent) = parallel::both(|| self.jobs(), || self.query("recent", latest));
        if recent.is_empty() { active } else { recent }
    }

    /// The jobs of the last day that have ended, and of which some part did not complete.
    pub fn unfinished(&self) -> Vec<Record> {
        self.query("unfinished", |clusters| {
            let jobs = of_last_day(clusters)?;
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

    pub fn cluster_names(&self) -> Vec<String> {
        let local = Source {
            clusters: vec![crate::clusters::choose::LOCAL.into()],
            ..self.clone()
        };
        local.query("clusters", |clusters| Ok(clusters.known_names()))
    }

    pub fn queues(&self) -> Vec<String> {
        self.query("queues", |clusters| {
            Ok(clusters.gather(|scheduler| scheduler.queue_names())?.items)
        })
    }

    pub fn nodes(&self) -> Vec<String> {
        self.query("nodes", |clusters| {
            Ok(clusters.gather(|scheduler| scheduler.node_names())?.items)
        })
    }

    pub fn gpu_models(&self) -> Vec<String> {
        self.query("gpu-models", |clusters| {
            let models = clusters
                .gather(|scheduler| scheduler.nodes())?
                .items
                .into_iter()
                .flat_map(|node| node.gpu_models);
            Ok(models.map(String::from).sorted().dedup().collect())
        })
    }

    pub fn resources(&self) -> Vec<String> {
        self.query("resources", |clusters| {
            let resources = clusters
                .gather(|scheduler| scheduler.nodes())?
                .items
                .into_iter()
                .flat_map(|node| node.resources);
            Ok(resources
                .map(|(name, _)| String::from(name))
                .sorted()
                .dedup()
                .collect())
        })
    }

    fn query<T>(&self, kind: &str, fetch: fn(&Clusters) -> Result<Vec<T>>) -> Vec<T>
    where
        T: Serialize + DeserializeOwned + Send + 'static,
    {
        cache::get_or_fetch(kind, self, || {
            let source = self.clone();
            let (sender, receiver) = mpsc::channel();
            thread::spawn(move || {
                sender.send(
                    source
                        .clusters()
                        .and_then(|clusters| fetch(&clusters))
                        .unwrap_or_default(),
                )
            });
            let deadline = call_timeout().saturating_add(DEADLINE_MARGIN);
            receiver.recv_timeout(deadline).unwrap_or_else(|_| {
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
            limits_remote_kind: false,
            names: &self.clusters,
            served_as: None,
            timeout: call_timeout(),
        };
        // A spinner would be drawn into the line that the user is typing.
        let ui = Ui::default();
        ui.leave_terminal_alone();
        Clusters::open(options, Arc::new(ui), config)
    }
}
