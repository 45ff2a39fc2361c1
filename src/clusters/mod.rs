//! The clusters in use: detecting them, querying them in parallel, selecting jobs and resolving
//! ids.

pub mod choose;
mod cluster;
mod federation;
mod filters;
mod index;
mod newest;
mod receipts;
mod records;
mod resolve;
mod select;

use std::{
    sync::{Arc, Mutex, OnceLock},
    time::Duration,
};

use itertools::Itertools;

pub use self::{
    cluster::Cluster,
    index::Index,
    receipts::Retries,
    resolve::Resolved,
    select::{Found, drop_records, missing_id_error},
};
use crate::{
    backend::{KINDS, Partial},
    config::Config,
    error::{Error, ErrorKind, Result, joined},
    machine::{Local, Machine, Recording, Runner},
    model::{ClusterId, Fields, IdSpec, Job, word},
    parallel::{self, lock},
    program,
    ui::Ui,
};

pub struct Clusters {
    pub machine: Arc<dyn Machine>,
    pub ui: Arc<Ui>,
    pub config: Config,
    timeout: Duration,
    /// Use only remote clusters of this kind.
    kind: Option<String>,
    /// Whether this program works for a client on another machine, and so has only one cluster.
    is_serving: bool,
    are_named_by_user: bool,
    /// What this machine's schedulers reach by default.
    local: Vec<&'static Cluster>,
    /// An id can add to these at any time, so each cluster is kept for the rest of the program.
    in_use: Mutex<Vec<&'static Cluster>>,
    /// Why some of all clusters could not be found.
    pub unlisted: OnceLock<Error>,
    /// Why each other kind of scheduler was not found.
    missing: Vec<String>,
}

/// Where to look for clusters.
pub struct Options<'a> {
    pub is_demo: bool,
    /// Use only this kind of scheduler.
    pub kind: Option<&'a str>,
    /// Whether `kind` also applies to the clusters on other machines.
    pub limits_remote_kind: bool,
    /// The clusters that the user has named.
    pub names: &'a [String],
    /// A client's name for this machine's cluster of `kind`.
    pub served_as: Option<&'a str>,
    /// The time that one native call may take.
    pub timeout: Duration,
}

impl Clusters {
    /// Finds the clusters of this machine, or those of the demo.
    pub fn open(options: Options, ui: Arc<Ui>, config: Config) -> Result<Clusters> {
        let mut clusters = if options.is_demo {
            // The configured resource names and clusters do not apply to the demo.
            let config = Config {
                sge: Default::default(),
                clusters: Default::default(),
                default_clusters: Vec::new(),
                ..config
            };
            Clusters::new(Arc::new(Recording::built_in()?), ui, config, Duration::MAX)
        } else {
            Clusters::new(
                Arc::new(Local::new(options.timeout)),
                ui,
                config,
                options.timeout,
            )
        };
        for kind in KINDS
            .iter()
            .filter(|kind| options.kind.is_none_or(|name| name == kind.name))
        {
            let runner = clusters.new_runner();
            match (kind.detect)(&runner, &clusters.config) {
                Ok(backend) => {
                    let label = options.served_as.map_or(kind.name, word::keep);
                    let cluster = Cluster::new(label, kind, runner, backend);
                    clusters.local.push(Box::leak(Box::new(cluster)));
                }
                Err(reason) => clusters.missing.push(reason),
            }
        }
        clusters.kind = options
            .kind
            .filter(|_| options.limits_remote_kind)
            .map(String::from);
        clusters.is_serving = options.served_as.is_some();
        clusters.are_named_by_user = !options.names.is_empty();
        if clusters.is_serving {
            clusters.choose(&[choose::LOCAL.into()])?;
        } else {
            clusters.choose(options.names)?;
        }
        Ok(clusters)
    }

    /// Creates an empty set of clusters. `timeout` is the time that one native call may take.
    pub fn new(
        machine: Arc<dyn Machine>,
        ui: Arc<Ui>,
        config: Config,
        timeout: Duration,
    ) -> Clusters {
        Clusters {
            machine,
            ui,
            config,
            timeout,
            kind: None,
            is_serving: false,
            are_named_by_user: false,
            local: Vec::new(),
            in_use: Mutex::default(),
            unlisted: OnceLock::new(),
            missing: Vec::new(),
        }
    }

    pub fn new_runner(&self) -> Arc<Runner> {
        Arc::new(Runner::new(
            self.machine.clone(),
            self.ui.clone(),
            self.timeout,
        ))
    }

    #[cfg(test)]
    pub fn add(&mut self, cluster: Cluster) {
        lock(&self.in_use).push(Box::leak(Box::new(cluster)));
    }

    /// The clusters in use, without those that have turned out to be absent.
    pub fn iter(&self) -> impl Iterator<Item = &Cluster> {
        let in_use: Vec<&Cluster> = lock(&self.in_use).clone();
        in_use
            .into_iter()
            .filter(|cluster| cluster.absence.get().is_none())
    }

    pub fn has_named(&self) -> bool {
        self.iter().any(|cluster| cluster.id.is_named())
    }

    pub fn has_remote(&self) -> bool {
        self.iter().any(|cluster| cluster.remote().is_some())
    }

    pub fn are_several(&self) -> bool {
        self.iter().nth(1).is_some()
    }

    pub fn labelled(&self, label: &str) -> Option<&Cluster> {
        self.iter().find(|cluster| cluster.id.label == label)
    }

    /// The prefix of a cluster's ids: its label, if it has a name or another cluster is in use too.
    pub fn prefix(&self, cluster: ClusterId) -> Option<&'static str> {
        (cluster.is_named() || self.are_several()).then_some(cluster.label)
    }

    /// Forgets the cached replies of all clusters.
    pub fn refresh(&self) {
        for cluster in self.iter() {
            cluster.runner.refresh();
        }
    }

    pub fn start_dry_run(&self) {
        for cluster in self.iter() {
            cluster.runner.start_dry_run();
        }
    }

    /// Fails if there is no cluster.
    pub fn require_one(&self) -> Result<()> {
        if self.iter().next().is_some() {
            return Ok(());
        }
        let absences = self
            .local
            .iter()
            .filter_map(|cluster| cluster.absence.get());
        let reasons = self.missing.iter().chain(absences).join("; ");
        if self.are_named_by_user && !self.config.clusters.is_empty() {
            return Err(Error::unavailable(
                "none of the clusters that you have named has a scheduler that fits",
            )
            .hint(format!(
                "check -M and --scheduler; '{} clusters' lists the names",
                program::name()
            )));
        } else if !self.is_serving && !self.config.clusters.is_empty() {
            return Err(Error::unavailable(
                "this machine has no scheduler that fits, and no cluster was named",
            )
            .hint(format!(
                "add -M {} or -M all, or set default_clusters in the configuration",
                self.config.clusters.keys().join(" or -M ")
            )));
        }
        let message = format!("no scheduler found: {reasons}");
        Err(Error::unavailable(message).hint(format!(
            "log in to a cluster or load its module, \
             or try '{} --demo ls' for a recording of one",
            program::name()
        )))
    }

    /// Runs `query` on every cluster in parallel. A cluster that turns out to be absent is dropped.
    pub fn query_each<T: Send>(
        &self,
        query: impl Fn(&Cluster) -> Result<T> + Sync,
    ) -> Result<Vec<(&Cluster, Result<T>)>> {
        let clusters: Vec<&Cluster> = self.iter().collect();
        let results = parallel::map(&clusters, |cluster| {
            query(cluster).map_err(|error| cluster.named_in(error))
        });
        let mut present = Vec::new();
        for (cluster, result) in clusters.into_iter().zip(results) {
            match result {
                Err(error) if error.kind == ErrorKind::Absent => {
                    let _ = cluster.absence.set(error.message);
                }
                result => present.push((cluster, result)),
            }
        }
        if self.use_reserve() {
            return self.query_each(query);
        }
        self.require_one()?;
        Ok(present)
    }

    /// Joins every cluster's records. It is an error if no cluster answered.
    pub fn gather<T: Send>(
        &self,
        query: impl Fn(&Cluster) -> Result<Vec<T>> + Sync,
    ) -> Result<Partial<T>> {
        let results = self.query_each(query)?;
        let count = results.len();
        let mut all = Partial::default();
        for (_, result) in results {
            match result {
                Ok(items) => all.items.extend(items),
                Err(error) => all.failures.push(error),
            }
        }
        if all.failures.len() == count {
            Err(joined(all.failures))
        } else {
            Ok(all)
        }
    }

    /// Splits jobs into consecutive slices of one cluster each. Sorted jobs give one slice for each
    /// cluster.
    pub fn split<'j>(
        &self,
        jobs: &'j mut [Job],
    ) -> impl Iterator<Item = (&Cluster, &'j mut [Job])> {
        jobs.chunk_by_mut(|a, b| a.cluster == b.cluster)
            .filter_map(|run| Some((self.labelled(run[0].cluster.label)?, run)))
    }

    /// Adds fields to jobs that have been listed, and returns what failed.
    pub fn load(&self, jobs: &mut [Job], fields: Fields) -> Vec<Error> {
        let failures = parallel::map(self.split(jobs), |(cluster, jobs)| {
            let failure = cluster.load(jobs, fields).err();
            if fields.contains(Fields::DETAILS) {
                self.add_from_receipts(cluster, jobs);
            }
            failure
        });
        failures.into_iter().flatten().collect()
    }

    /// Fails if the jobs that one id matches are on more than one cluster.
    pub fn refuse_ambiguous(
        &self,
        id: &IdSpec,
        clusters: impl IntoIterator<Item = ClusterId>,
    ) -> Result<()> {
        let Some((one, other)) = clusters.into_iter().unique().next_tuple() else {
            return Ok(());
        };
        let title = |id: ClusterId| self.labelled(id.label).map_or(id.label, Cluster::title);
        Err(Error::usage(format!(
            "both {} and {} have a job {id}",
            title(one),
            title(other)
        ))
        .hint(format!("write {}:{id} or {}:{id}", one.label, other.label)))
    }
}
