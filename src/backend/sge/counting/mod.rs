//! How this site counts memory and GPUs, from its complexes (`qconf -sc`) and the user's settings.

mod gpus;
mod memory;

use std::{
    borrow::Cow,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

pub use self::gpus::{MODEL_RESOURCES, is_general_gpu_name, is_gpu_name, model_counted_by};
use super::{
    Sge, complex,
    complex::{Complex, Kind},
    values::Requests,
};
use crate::{error::Result, model::Job, parallel::lock};

/// `wait` and `watch` read the table again after this time.
const LIFETIME: Duration = Duration::from_secs(300);

#[derive(Debug, Default)]
pub struct Counting {
    pub complexes: Vec<Complex>,
    /// True if qconf gave no table. It is then unknown whether a request counts for each slot.
    pub is_unread: bool,
    /// The resources that stand for memory, in order of preference.
    pub memory: Vec<Complex>,
    /// The resources whose amount is a number of GPUs, the most general first.
    pub gpus: Vec<Complex>,
    /// The names from an environment variable or the configuration.
    pub named_memory: Vec<String>,
    pub named_gpus: Option<String>,
}

#[derive(Default)]
pub struct Cache(Mutex<Option<(Instant, Arc<Counting>)>>);

impl Sge {
    /// Like `read_counting`, but returns an empty table on failure. Values that depend on the table
    /// are then unknown.
    pub(super) fn counting(&self) -> Arc<Counting> {
        self.read_counting()
            .unwrap_or_else(|_| Arc::new(self.counting_from(Vec::new(), true)))
    }

    /// Reads the table, or takes it from the cache. It fails if the master does not answer.
    pub(super) fn read_counting(&self) -> Result<Arc<Counting>> {
        // The lock is held during the call, so that listings which run side by side share one call.
        let mut cached = lock(&self.counting.0);
        if let Some((read_at, counting)) = &*cached
            && read_at.elapsed() < LIFETIME
        {
            return Ok(counting.clone());
        }
        let reply = self.run_unchecked(&self.call("qconf").topic("-sc").arg("-sc"))?;
        let counting =
            Arc::new(self.counting_from(complex::parse(&reply.stdout), !reply.succeeded()));
        if reply.succeeded() {
            *cached = Some((Instant::now(), counting.clone()));
        }
        Ok(counting)
    }

    fn counting_from(&self, complexes: Vec<Complex>, is_unread: bool) -> Counting {
        let variable = |name| {
            self.machine
                .var(name)
                .map(|value| value.trim().to_string())
                .filter(|it| !it.is_empty())
        };
        let named_memory = match variable("JOBS_MEMORY_RESOURCE") {
            Some(list) => list.split(',').map(String::from).collect(),
            None => self.config.memory.clone(),
        };
        let mut counting = Counting {
            complexes,
            is_unread,
            named_memory,
            named_gpus: variable("JOBS_GPU_RESOURCE").or(self.config.gpus.clone()),
            ..Counting::default()
        };
        counting.memory = memory::resources(&counting, |name| memory::suits_hosts(self, name));
        counting.gpus = gpus::counters(&counting);
        counting
    }
}

impl Counting {
    /// The resource of this name or shortcut.
    pub fn get(&self, name: &str) -> Option<&Complex> {
        let by_name = self.complexes.iter().find(|complex| complex.name == name);
        by_name.or_else(|| {
            self.complexes
                .iter()
                .find(|complex| complex.is_called(name))
        })
    }

    pub fn get_or_assume(&self, name: &str, kind: Kind) -> Cow<'_, Complex> {
        self.get(name)
            .map_or_else(|| Cow::Owned(Complex::assumed(name, kind)), Cow::Borrowed)
    }

    pub fn is_exclusive(&self, name: &str) -> bool {
        self.get(name).is_some_and(|complex| complex.is_exclusive)
    }

    /// The requests with each shortcut replaced by its full name.
    pub fn with_full_names(&self, requests: &Requests) -> Requests {
        let mut full = Requests::default();
        for (name, value) in &requests.0 {
            full.set((
                self.get(name).map_or(name, |complex| &complex.name).clone(),
                value.clone(),
            ));
        }
        full
    }

    /// The amount of a request for the whole job, over all its slots or hosts.
    fn total(&self, complex: &Complex, value: &str, job: &Job) -> Option<f64> {
        let slots = job.cpus.unwrap_or(1);
        if self.is_unread && slots > 1 {
            return None;
        }
        let times = complex.times(slots, job.node_count.unwrap_or(1));
        complex
            .amount(value)
            .filter(|amount| amount.is_finite())
            .map(|amount| amount * f64::from(times))
    }

    /// Fills in the job's memory, GPUs and time limit. Its slots, hosts and queue must be set.
    pub fn assign(&self, requests: &Requests, job: &mut Job) {
        job.memory_bytes = self.memory_of(requests, job);
        job.gpus = self.gpus_of(requests, job);
        self.assign_gpu_models(requests, job);
        job.time_limit = requests.time_limit();
    }
}

/// The words of a name, in lower case: `NVIDIA_GPUS` has `nvidia` and `gpus`.
fn words(name: &str) -> Vec<String> {
    name.split(|c: char| !c.is_ascii_alphanumeric())
        .map(str::to_ascii_lowercase)
        .collect()
}

fn has_any(name: &str, parts: &[&str]) -> bool {
    let name = name.to_ascii_lowercase();
    parts.iter().any(|part| name.contains(part))
}
