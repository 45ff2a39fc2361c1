//! Finds the clusters that `--cluster`, the configuration and the prefixes of ids name.

use std::sync::atomic::Ordering::Relaxed;

use super::{Cluster, Clusters};
use crate::{
    backend::{KINDS, Kind, Neighbours, kind_names, remote::Session},
    config::Remote,
    error::{Error, Result},
    model::{ClusterId, IdSpec, id::cluster_name, word},
    parallel::lock,
    program,
};

/// Every cluster that can be named.
pub const ALL: &str = "all";
/// The clusters that are in use if none is named and none is configured.
pub const LOCAL: &str = "local";

/// Whether `--cluster` gives this name a meaning of its own.
pub fn is_reserved(name: &str) -> bool {
    kind_names().chain([ALL, LOCAL]).any(|own| own == name)
}

impl Clusters {
    /// Puts these clusters into use. With no names, the scheduler's own variable and then the
    /// configuration decide.
    pub(super) fn choose(&self, names: &[String]) -> Result<()> {
        let mut names = names.to_vec();
        if names.is_empty()
            && let Some((_, neighbours)) = self.neighbours()
        {
            names = neighbours.chosen_by_environment()?;
        }
        if names.is_empty() {
            names.clone_from(&self.config.default_clusters);
        }
        if names.is_empty() {
            names.push(LOCAL.into());
        }
        for name in names.iter().filter(|name| !name.trim().is_empty()) {
            match &*cluster_name(name)? {
                ALL => self.choose_all()?,
                LOCAL => self.choose_local(),
                name => match self.find(name)? {
                    Some(cluster) => self.put_into_use(cluster),
                    None if is_reserved(name) => {}
                    None => return Err(self.unknown(name)),
                },
            }
        }
        Ok(())
    }

    /// Puts this machine's clusters into use. Those that yield come only if no other is left.
    fn choose_local(&self) {
        let present = || self.local.iter().filter(|own| own.absence.get().is_none());
        let has_other = present().any(|own| !own.kind.yields);
        for cluster in present().filter(|own| !(own.kind.yields && has_other)) {
            self.put_into_use(cluster);
        }
    }

    /// Whether a cluster has yielded to others, which may yet turn out to be absent.
    pub fn has_reserve(&self) -> bool {
        let is_reserve = |own: &&Cluster| {
            own.kind.yields && own.absence.get().is_none() && self.labelled(own.id.label).is_none()
        };
        !self.are_named_by_user && !self.has_named() && self.local.iter().any(is_reserve)
    }

    /// Uses the reserve if no cluster is left. Returns whether there is one now.
    pub(super) fn use_reserve(&self) -> bool {
        let is_needed = self.iter().next().is_none() && self.has_reserve();
        if is_needed {
            self.choose_local();
        }
        is_needed && self.iter().next().is_some()
    }

    /// Finds out which schedulers are installed without a cluster. Only a query shows that.
    pub fn drop_absent(&self) -> Result<()> {
        let query = |cluster: &Cluster| {
            if cluster.id.is_named() {
                Ok(Vec::new())
            } else {
                cluster.queue_names()
            }
        };
        self.query_each(query).map(drop)
    }

    fn choose_all(&self) -> Result<()> {
        for local in &self.local {
            let names = match local.backend.neighbours().map(Neighbours::names) {
                Some(Ok(names)) => names,
                Some(Err(error)) if error.kind != crate::error::ErrorKind::Absent => {
                    let message = format!(
                        "cannot list the other clusters of {}: {error}",
                        local.kind.title
                    );
                    let _ = self.unlisted.set(Error { message, ..error });
                    Vec::new()
                }
                _ => Vec::new(),
            };
            if names.len() < 2 {
                self.put_into_use(local);
                continue;
            }
            // An entry of the configuration takes the place of a cluster with the same name.
            let is_free = |name: &&String| {
                cluster_name(name).is_ok() && !self.config.clusters.contains_key(*name)
            };
            for name in names.iter().filter(is_free) {
                if let Some(cluster) = self.neighbour(name)? {
                    self.put_into_use(cluster);
                }
            }
        }
        for (name, remote) in &self.config.clusters {
            self.put_into_use(self.remote(name, remote)?);
        }
        Ok(())
    }

    /// Fails if the user has named clusters, and only a prefix has brought this one into use.
    pub fn require_chosen(&self, cluster: &Cluster) -> Result<()> {
        if self.are_named_by_user && cluster.needs_prefix() {
            let label = cluster.id.label;
            return Err(Error::usage(format!(
                "the command names {label}, but -M or JOBS_CLUSTER chooses another cluster"
            ))
            .hint("a job can only use the files and wait for the jobs of its own cluster"));
        }
        Ok(())
    }

    /// Puts the clusters into use that these ids name. `12;NAME` becomes `NAME:12`, unless that is
    /// the default cluster. A name that stands for nothing is left to be refused later.
    pub fn include(&self, ids: &mut [IdSpec]) -> Result<()> {
        for id in ids.iter_mut() {
            if let Some(name) = &id.prefix {
                self.include_named(name)?;
            } else if let Some(name) = id.cluster_name.as_deref().map(str::to_lowercase)
                && !self.is_default_in_use(&name)
                && self.include_named(&name)?.is_some()
            {
                id.prefix = Some(name);
                id.cluster_name = None;
            }
        }
        // Later, a misspelt name would look like no name at all.
        if self.iter().next().is_none() && !self.config.clusters.is_empty() {
            self.check_prefixes(ids)?;
        }
        Ok(())
    }

    /// A cluster that only a prefix has brought into use is not asked for bare ids.
    pub fn include_named(&self, name: &str) -> Result<Option<&Cluster>> {
        if let Some(cluster) = self.labelled(name) {
            return Ok(Some(cluster));
        }
        if self.is_serving || cluster_name(name).is_err() {
            return Ok(None);
        }
        if let Some(cluster) = self.find(name)? {
            cluster.needs_prefix.store(true, Relaxed);
            self.put_into_use(cluster);
        }
        Ok(self.labelled(name))
    }

    fn is_default_in_use(&self, name: &str) -> bool {
        self.labelled(name).is_none()
            && self.neighbours().is_some_and(|(local, neighbours)| {
                // Where the name is unknown, the job's own record shows whether it is this one.
                self.labelled(local.id.label).is_some()
                    && !self.config.clusters.contains_key(name)
                    && neighbours
                        .default_name()
                        .is_none_or(|default| default == name)
            })
    }

    pub(super) fn put_into_use(&self, cluster: &'static Cluster) {
        let mut in_use = lock(&self.in_use);
        let is_local_default = |own: &Cluster| own.remote().is_none() && !own.id.is_neighbour;
        // `local` and the default cluster's own name are the same cluster.
        let is_same = |other: &&Cluster| {
            other.id == cluster.id
                || (other.id.kind == cluster.id.kind
                    && is_local_default(other)
                    && is_local_default(cluster)
                    && !cluster.needs_prefix.load(Relaxed))
        };
        if self
            .kind
            .as_ref()
            .is_none_or(|kind| kind == cluster.id.kind)
            && !in_use.iter().any(is_same)
        {
            in_use.push(cluster);
        }
        // A login that waits for the user would hold back the answers of the other clusters.
        let remotes = in_use.iter().filter(|own| own.remote().is_some()).count();
        if remotes > 1 || (in_use.len() > 1 && !cluster.needs_prefix()) {
            self.ui.forbid_login_prompts();
        }
    }

    fn find(&self, name: &str) -> Result<Option<&'static Cluster>> {
        if is_reserved(name) {
            Ok(self
                .local
                .iter()
                .copied()
                .find(|local| local.id.label == name))
        } else if let Some(remote) = self.config.clusters.get(name) {
            self.remote(name, remote).map(Some)
        } else {
            self.neighbour(name)
        }
    }

    /// The local cluster whose commands reach others.
    fn neighbours(&self) -> Option<(&'static Cluster, &'static dyn Neighbours)> {
        if self.machine.is_demo() {
            return None;
        }
        self.local
            .iter()
            .find_map(|&local| Some((local, local.backend.neighbours()?)))
    }

    fn neighbour(&self, name: &str) -> Result<Option<&'static Cluster>> {
        let Some((local, neighbours)) = self.neighbours() else {
            return Ok(None);
        };
        let is_default = neighbours.default_name().as_deref() == Some(name);
        if !is_default {
            match neighbours.names() {
                Ok(names) if names.iter().any(|own| own == name) => {}
                Err(error) if error.kind != crate::error::ErrorKind::Absent => {
                    let message = format!("cannot tell whether {name} is a cluster: {error}");
                    return Err(Error { message, ..error });
                }
                _ => return Ok(None),
            }
        }
        let runner = self.new_runner();
        let backend = neighbours.open(name, &runner);
        let mut cluster = Cluster::new(word::keep(name), local.kind, runner, backend);
        if !is_default {
            cluster.id = cluster.id.as_neighbour();
        }
        Ok(Some(Box::leak(Box::new(cluster))))
    }

    fn remote(&self, name: &str, remote: &Remote) -> Result<&'static Cluster> {
        let is_named = |kind: &&&Kind| kind.name.eq_ignore_ascii_case(&remote.scheduler);
        let kind = KINDS.iter().find(is_named).ok_or_else(|| {
            let error = Error::unknown("scheduler", &remote.scheduler, kind_names());
            Error {
                message: format!("cluster {name} in the configuration: {error}"),
                ..error
            }
        })?;
        if is_reserved(name) {
            return Err(Error::usage(format!(
                "the configuration calls a cluster {name}, which has another meaning"
            ))
            .hint("choose another name"));
        }
        let (label, runner) = (word::keep(name), self.new_runner());
        let session = Session::new(
            ClusterId::new(label, kind.name),
            remote.host.clone(),
            runner.clone(),
        );
        Ok(Box::leak(Box::new(Cluster::new(
            label,
            kind,
            runner,
            Box::new(session),
        ))))
    }

    /// The names that `--cluster` takes.
    pub fn known_names(&self) -> Vec<String> {
        let mut names: Vec<String> = self.config.clusters.keys().cloned().collect();
        if let Some((_, neighbours)) = self.neighbours() {
            names.extend(neighbours.names().unwrap_or_default());
        }
        names.extend(self.local.iter().map(|local| local.id.label.into()));
        names.push(ALL.into());
        names
    }

    fn unknown(&self, name: &str) -> Error {
        let known = self.known_names();
        let error = Error::unknown("cluster", name, known.iter().map(String::as_str));
        let hint = format!(
            "{}; '{} clusters add NAME HOST' adds one that you reach with ssh",
            error
                .hint
                .as_deref()
                .unwrap_or_default()
                .trim_end_matches('?'),
            program::name()
        );
        error.hint(hint)
    }
}
