//! A cluster's GPUs by model: how many there are, who has them, and how many are waited for.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet, HashMap},
};

use serde::{Deserialize, Serialize};

use super::{
    ClusterId, Job, State, Text,
    cluster::{Node, jobs_on_nodes},
};
use crate::error::{Error, Result};

/// The GPUs of one model on one node.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Stock {
    /// Empty if the site names none.
    pub model: Text,
    /// They are slices of a device (MIG), each of which a job gets as a GPU.
    pub are_slices: bool,
    pub total: u32,
    /// A GPU is in use as soon as one of its shards is.
    pub used: Option<u32>,
    pub shards: u32,
    pub shards_used: Option<u32>,
}

/// The GPUs of one model in one cluster. `used`, `free` and `unavailable` add up to `total`.
#[derive(Clone, Debug, Default)]
pub struct Pool {
    pub cluster: ClusterId,
    pub cluster_name: Text,
    pub model: Text,
    pub are_slices: bool,
    pub total: Option<u32>,
    pub used: Option<u32>,
    pub free: Option<u32>,
    /// Idle, but on a node that is out of service or closed to a new job.
    pub unavailable: Option<u32>,
    pub shards: Option<u32>,
    pub shards_used: Option<u32>,
    /// The GPUs that pending jobs request and could get from this pool.
    pub waiting: Option<u64>,
    /// Those who have the most come first.
    pub users: Option<Vec<Holding>>,
    pub queues: Vec<Text>,
}

/// What one user has of a pool.
#[derive(Clone, Debug, PartialEq)]
pub struct Holding {
    pub user: Text,
    /// Unknown if a job has GPUs of several models, or may have.
    pub gpus: Option<u32>,
    pub shards: u32,
}

/// Adds an amount to a sum, which is unknown as soon as one of its parts is.
fn add(sum: &mut Option<u32>, amount: Option<u32>) {
    *sum = sum.zip(amount).map(|(a, b)| a.saturating_add(b));
}

/// Refuses a model that no node has.
pub fn check_models<'a>(
    models: impl IntoIterator<Item = &'a String>,
    nodes: &[Node],
) -> Result<()> {
    let known: BTreeSet<&str> = nodes
        .iter()
        .flat_map(|node| &node.gpu_models)
        .map(|model| &**model)
        .collect();
    for model in models {
        if !known.iter().any(|own| own.eq_ignore_ascii_case(model)) {
            return Err(Error::unknown("GPU model", model, known));
        }
    }
    Ok(())
}

/// The pools of one cluster's nodes, sorted by model. `jobs` is `None` if they are unknown.
pub fn pools(nodes: &[Node], jobs: Option<&[Job]>) -> Vec<Pool> {
    let mut pools: BTreeMap<String, Pool> = BTreeMap::new();
    for node in nodes {
        for stock in &node.gpu_stock {
            pools
                .entry(stock.model.to_ascii_lowercase().into())
                .or_insert_with(|| Pool::empty(node, stock))
                .add_stock(node, stock);
        }
    }
    let mut pools: Vec<Pool> = pools.into_values().collect();
    if let Some(jobs) = jobs {
        add_jobs(&mut pools, nodes, jobs);
    }
    pools
}

/// The pools that these jobs of one cluster show to exist, for a site that hides its nodes.
pub fn pools_of_jobs(jobs: &[Job]) -> Vec<Pool> {
    let mut pools: BTreeMap<String, Pool> = BTreeMap::new();
    for job in jobs.iter().filter(|job| job.uses_gpus()) {
        for model in job.gpu_model.split(',') {
            let pool = pools.entry(model.to_ascii_lowercase()).or_default();
            pool.cluster = job.cluster;
            pool.model = model.into();
            pool.are_slices |= job.details().has_gpu_slices && job.gpu_model == model;
            pool.add_queues(job.queue.split(',').filter(|queue| !queue.is_empty()));
        }
    }
    let mut pools: Vec<Pool> = pools.into_values().collect();
    add_jobs(&mut pools, &[], jobs);
    pools
}

fn add_jobs(pools: &mut [Pool], nodes: &[Node], jobs: &[Job]) {
    for pool in pools.iter_mut() {
        pool.waiting = Some(0);
        pool.users = Some(Vec::new());
        if let Some(job) = jobs.first() {
            pool.cluster_name = job.cluster_name.clone().into();
        }
    }
    // The models on the nodes of each placed job. They tell the model of a job that names none.
    let mut nearby: HashMap<_, BTreeSet<&str>> = HashMap::new();
    for (node, placed) in nodes.iter().zip(jobs_on_nodes(nodes, jobs)) {
        for job in placed.into_iter().filter(|job| job.uses_gpus()) {
            let models = node.gpu_stock.iter().map(|stock| &*stock.model);
            nearby.entry(&job.id).or_default().extend(models);
        }
    }
    for job in jobs.iter().filter(|job| job.uses_gpus()) {
        if job.state == State::Pending {
            let gpus = u64::from(job.gpus.unwrap_or(0)).saturating_mul(job.count());
            for pool in pools.iter_mut().filter(|pool| pool.could_serve(job)) {
                pool.waiting = pool.waiting.map(|waiting| waiting.saturating_add(gpus));
            }
        } else if job.state.is_placed() {
            let models: Vec<&str> = match nearby.get(&job.id) {
                Some(models) if models.len() == 1 || job.gpu_model.is_empty() => {
                    models.iter().copied().collect()
                }
                _ => job.gpu_model.split(',').collect(),
            };
            for pool in pools.iter_mut() {
                let is_its_model = models.iter().any(|it| it.eq_ignore_ascii_case(&pool.model));
                // A pool with nothing in use cannot be the one that the job got.
                if is_its_model && (models.len() == 1 || pool.used != Some(0)) {
                    pool.add_holder(job, models.len() == 1);
                }
            }
        }
    }
    for users in pools.iter_mut().filter_map(|pool| pool.users.as_mut()) {
        users.sort_by_key(|it| (Reverse((it.gpus, it.shards)), it.user.clone()));
    }
}

impl Pool {
    fn empty(node: &Node, stock: &Stock) -> Pool {
        Pool {
            cluster: node.cluster,
            cluster_name: node.cluster_name.clone(),
            model: stock.model.clone(),
            are_slices: stock.are_slices,
            total: Some(0),
            used: Some(0),
            free: Some(0),
            unavailable: Some(0),
            shards: Some(0),
            shards_used: Some(0),
            ..Pool::default()
        }
    }

    fn add_stock(&mut self, node: &Node, stock: &Stock) {
        let used = stock.used.map(|used| used.min(stock.total));
        let idle = used.map(|used| stock.total - used);
        let free = node
            .gpus_free_of(stock)
            .map(|free| free.min(idle.unwrap_or(free)));
        add(&mut self.total, Some(stock.total));
        add(&mut self.used, used);
        add(&mut self.free, free);
        add(
            &mut self.unavailable,
            idle.zip(free).map(|(idle, free)| idle - free),
        );
        add(&mut self.shards, Some(stock.shards));
        if stock.shards > 0 {
            add(&mut self.shards_used, stock.shards_used);
        }
        self.add_queues(node.queues.iter().map(|queue| &**queue));
    }

    fn add_queues<'a>(&mut self, queues: impl Iterator<Item = &'a str>) {
        for queue in queues {
            if let Err(position) = self.queues.binary_search_by(|own| own.as_str().cmp(queue)) {
                self.queues.insert(position, queue.into());
            }
        }
    }

    fn could_serve(&self, job: &Job) -> bool {
        (job.gpu_model.is_empty() || job.has_gpu_model(&self.model))
            && (job.queue.is_empty() || self.queues.iter().any(|queue| job.may_use(queue)))
    }

    /// `has_only_these` says that all GPUs of the job are in this pool.
    fn add_holder(&mut self, job: &Job, has_only_these: bool) {
        let users = self.users.get_or_insert_default();
        let position = users.iter().position(|it| it.user == job.user);
        let position = position.unwrap_or_else(|| {
            users.push(Holding {
                user: job.user.clone().into(),
                gpus: Some(0),
                shards: 0,
            });
            users.len() - 1
        });
        let holding = &mut users[position];
        match job.details().gpu_shards {
            0 => add(&mut holding.gpus, job.gpus.filter(|_| has_only_these)),
            shards => holding.shards = holding.shards.saturating_add(shards),
        }
    }
}
