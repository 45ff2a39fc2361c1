//! One cluster: its identity, its back end, and the cache of its native calls.

use std::sync::{
    Arc, OnceLock,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use crate::{
    backend::{
        Access, Accounting, Backend, Control, Inventory, Kind, Partial, Policy, Query, Submit,
        remote::Session,
    },
    error::{Error, ErrorKind, Result},
    machine::Runner,
    model::{
        ClusterId, Fields, IdSpec, Job,
        cluster::{Node, Queue, Reservation},
        job::Federated,
    },
    program,
};

pub struct Cluster {
    pub id: ClusterId,
    pub kind: &'static Kind,
    pub runner: Arc<Runner>,
    pub backend: Box<dyn Backend>,
    /// Set if the first answer shows that the scheduler is installed but has no cluster.
    pub(super) absence: OnceLock<String>,
    /// Set if only the prefix of an id has brought it into use.
    pub(super) needs_prefix: AtomicBool,
}

impl Cluster {
    pub fn new(
        label: &'static str,
        kind: &'static Kind,
        runner: Arc<Runner>,
        backend: Box<dyn Backend>,
    ) -> Cluster {
        Cluster {
            id: ClusterId::new(label, kind.name),
            kind,
            runner,
            backend,
            absence: OnceLock::new(),
            needs_prefix: AtomicBool::new(false),
        }
    }

    /// Its name in a sentence.
    pub fn title(&self) -> &'static str {
        if self.id.is_named() {
            self.id.label
        } else {
            self.kind.title
        }
    }

    pub fn remote(&self) -> Option<&Session> {
        self.backend.remote()
    }

    pub fn needs_prefix(&self) -> bool {
        self.needs_prefix.load(Relaxed)
    }

    /// Starts the message with the cluster's name, if it has one. Such a cluster is never absent,
    /// because the user has asked for it.
    pub fn named_in(&self, mut error: Error) -> Error {
        if self.id.is_named() {
            error = error.of_cluster(self.id.label);
            if error.kind == ErrorKind::Absent {
                error.kind = ErrorKind::Unavailable;
            }
        }
        error
    }

    /// Whether the id's prefix and number can be those of a job here.
    pub fn may_have(&self, id: &IdSpec) -> bool {
        id.is_for(self.id)
            && (id.prefix.is_some() || !self.needs_prefix())
            && self.kind.numbers.contains(&id.number)
            && (id.server.is_none() || self.kind.has_servers)
    }

    /// Returns the id as this cluster reads it, or `None` if it cannot be an id here. On a
    /// scheduler without steps, `12.3` is task 3.
    pub fn interpret(&self, id: &IdSpec) -> Option<IdSpec> {
        if !self.may_have(id) {
            None
        } else if self.kind.has_steps {
            Some(id.clone())
        } else {
            id.without_steps()
        }
    }

    pub fn list(&self, query: &Query) -> Result<Partial<Job>> {
        let mut jobs = self
            .backend
            .list(query)
            .map_err(|error| self.named_in(error))?;
        for job in &mut jobs.items {
            job.cluster = self.id;
            // A federated job keeps the name of the cluster on which it runs.
            if self.id.is_named() && job.federated == Federated::No {
                job.cluster_name = self.id.label.into();
            }
        }
        jobs.failures = jobs
            .failures
            .into_iter()
            .map(|error| self.named_in(error))
            .collect();
        Ok(jobs)
    }

    pub fn load(&self, jobs: &mut [Job], fields: Fields) -> Result<()> {
        self.backend
            .load(jobs, fields)
            .map_err(|error| self.named_in(error))
    }

    pub fn control(&self) -> Result<&dyn Control> {
        self.backend
            .control()
            .ok_or_else(|| self.unsupported("change jobs"))
    }

    pub fn submitter(&self) -> Result<&dyn Submit> {
        self.backend
            .submitter()
            .ok_or_else(|| self.unsupported("submit jobs"))
    }

    pub fn inventory(&self) -> Result<&dyn Inventory> {
        self.backend
            .inventory()
            .ok_or_else(|| self.unsupported("list nodes, queues or reservations"))
    }

    pub fn accounting(&self) -> Result<&dyn Accounting> {
        self.backend
            .accounting()
            .ok_or_else(|| self.unsupported("add up past jobs"))
    }

    pub fn policy(&self) -> Result<&dyn Policy> {
        self.backend
            .policy()
            .ok_or_else(|| self.unsupported("show limits"))
    }

    pub fn access(&self) -> Result<&dyn Access> {
        self.backend
            .access()
            .ok_or_else(|| self.unsupported("run a command in a job"))
    }

    pub fn nodes(&self) -> Result<Vec<Node>> {
        let mut nodes = self.inventory()?.nodes()?;
        for node in &mut nodes {
            node.cluster = self.id;
        }
        Ok(nodes)
    }

    pub fn queues(&self) -> Result<Vec<Queue>> {
        let mut queues = self.inventory()?.queues()?;
        for queue in &mut queues {
            queue.cluster = self.id;
        }
        Ok(queues)
    }

    pub fn reservations(&self) -> Result<Vec<Reservation>> {
        let mut reservations = self.inventory()?.reservations()?;
        for reservation in &mut reservations {
            reservation.cluster = self.id;
        }
        Ok(reservations)
    }

    pub fn queue_names(&self) -> Result<Vec<String>> {
        self.inventory()?.queue_names()
    }

    pub fn node_names(&self) -> Result<Vec<String>> {
        self.inventory()?.node_names()
    }

    fn unsupported(&self, what: &str) -> Error {
        let title = self.title();
        Error::new(
            ErrorKind::Unsupported,
            format!("{} cannot {what} on {title}", program::called()),
        )
        .hint(if self.id.is_named() {
            format!("log in to {title} for that")
        } else {
            format!("use the commands of {title} for that")
        })
    }
}
