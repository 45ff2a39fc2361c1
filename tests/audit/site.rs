//! What a site has, as its scheduler tells root. Workloads are drawn from this, so a new profile needs no code here.

/// One node as one queue offers it.
#[derive(Clone, Debug, Default)]
pub struct Place {
    pub queue: String,
    pub node: String,
    pub cpus: u32,
    /// The most CPUs that one of amy's jobs can have, which a quota or a reservation may lower.
    pub usable_cpus: u32,
    pub megabytes: u32,
    pub gpus: u32,
    pub gpu_model: Option<String>,
    pub shards: u32,
    pub time_limit_seconds: Option<u32>,
    /// A job here can stop jobs of another queue.
    pub preempts: bool,
    pub can_be_preempted: bool,
    /// The scheduler gives it to jobs, but no machine ever boots.
    pub is_cloud: bool,
}

#[derive(Debug, Default)]
pub struct Site {
    /// Those of the default queue come first.
    pub places: Vec<Place>,
    pub threads_per_core: u32,
    /// Memory is consumable: a job waits until enough is free.
    pub counts_memory: bool,
    /// Grid Engine counts memory for each job, not for each slot.
    pub counts_memory_by_job: bool,
    /// A job that asks for no memory never starts.
    pub demands_memory: bool,
    pub has_exclusive_jobs: bool,
    /// An ordinary user may see the nodes.
    pub shows_nodes: bool,
    /// The scheduler keeps no history that a user can read.
    pub forgets_ended_jobs: bool,
}

impl Site {
    pub fn default_queue(&self) -> &str {
        &self.places[0].queue
    }

    /// The places where a job really runs.
    pub fn real_places(&self) -> Vec<&Place> {
        self.places.iter().filter(|place| !place.is_cloud).collect()
    }

    /// The places where a job also runs to its end.
    pub fn safe_places(&self) -> Vec<&Place> {
        self.real_places()
            .into_iter()
            .filter(|place| !place.can_be_preempted)
            .collect()
    }

    pub fn places_in(&self, queue: &str) -> Vec<&Place> {
        self.places
            .iter()
            .filter(|place| place.queue == queue)
            .collect()
    }

    /// A place in the queue with the lowest time limit.
    pub fn shortest_place(&self) -> &Place {
        self.places
            .iter()
            .min_by_key(|place| place.time_limit_seconds.unwrap_or(u32::MAX))
            .unwrap()
    }
}
