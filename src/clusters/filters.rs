//! Checks the spelling of the states, users, queues, nodes and GPU models in a selection.
//!
//! Without these checks, a misspelt filter would look like an empty queue.

use super::{Cluster, Clusters, records::Records};
use crate::{
    error::{Error, Result, if_offered, nearest},
    model::{Selection, State, gpus, hostlist},
};

impl Clusters {
    /// The state that a native code means on each cluster whose scheduler has that code.
    pub fn states_of(&self, code: &str) -> impl Iterator<Item = State> {
        self.iter()
            .filter_map(move |cluster| (cluster.kind.state_of)(code))
    }

    /// Whether a native state code in the selection asks for jobs that have ended.
    pub fn names_a_native_ending(&self, selection: &Selection) -> bool {
        selection
            .native_states
            .iter()
            .any(|code| self.states_of(code).any(State::is_ending))
    }

    /// The error for a name that no user of this machine has.
    pub fn unknown_user(&self, name: &str) -> Error {
        let users = self.machine.all_users();
        let users: Vec<&str> = users.iter().map(String::as_str).collect();
        Error::unknown("user", name, nearest(name, &users))
    }

    /// Refuses a native state code that no scheduler has. If a code is that of an ended job, the
    /// selection is extended to the last day's history.
    pub(super) fn check_native_states(&self, selection: &mut Selection) -> Result<()> {
        self.require_one()?;
        for code in &selection.native_states {
            match self.states_of(code).next() {
                Some(state) if state.is_waiting() || state.is_placed() => {}
                Some(_) => {
                    selection
                        .history
                        .get_or_insert(self.machine.clock().last_day());
                }
                None => {
                    let recased = [code.to_uppercase(), code.to_lowercase()];
                    let recased = recased
                        .iter()
                        .map(String::as_str)
                        .filter(|code| self.states_of(code).next().is_some());
                    return Err(Error::unknown(
                        "state",
                        code,
                        Selection::state_words().chain(recased),
                    ));
                }
            }
        }
        Ok(())
    }

    /// Refuses unknown users, queues and nodes. A name that a listed job has needs no further
    /// check.
    pub(super) fn check_spelling(&self, selection: &Selection, all: &[Records]) -> Result<()> {
        let jobs = || all.iter().flat_map(|records| &records.jobs);
        // This machine does not know the users of a remote cluster.
        for user in selection.users.iter().filter(|_| !self.has_remote()) {
            if jobs().all(|job| job.user != *user)
                && self.machine.user().ok() != Some(user)
                && self.machine.login_name(user).as_ref() != Some(user)
            {
                return Err(self.unknown_user(user));
            }
        }
        if !selection.qos.is_empty()
            && jobs().next().is_some()
            && jobs().all(|job| job.qos.is_empty())
        {
            self.ui
                .warn_later("--qos matches nothing, because these jobs have no QOS");
        }
        if all.iter().any(|records| !records.failures.is_empty()) {
            return Ok(());
        }
        if !selection.gpu_models.is_empty() {
            let mut unseen = selection.gpu_models.clone();
            unseen.retain(|model| !jobs().any(|job| job.has_gpu_model(model)));
            self.check_gpu_models(&unseen)?;
            if jobs().any(|job| job.uses_gpus() && job.gpu_model.is_empty()) {
                self.ui
                    .warn_later("--gpu-model leaves out GPU jobs for which no model is recorded; select those by node with -w");
            }
        }
        let has_jobs =
            |queue: &String| jobs().any(|job| job.queue.split(',').any(|name| name == queue));
        let queues = selection.queues.iter().filter(|queue| !has_jobs(queue));
        self.check_names("queue", queues.collect(), Cluster::queue_names, str::eq)?;
        let nodes = selection
            .nodes
            .iter()
            .filter(|node| jobs().all(|job| job.nodes != *node));
        self.check_names("node", nodes.collect(), Cluster::node_names, hostlist::same)
    }

    /// Fails if no node has one of the models. It passes if a cluster cannot list its nodes.
    fn check_gpu_models(&self, models: &[String]) -> Result<()> {
        if models.is_empty() {
            return Ok(());
        }
        match if_offered(self.gather(Cluster::nodes))? {
            Some(nodes) if nodes.failures.is_empty() => gpus::check_models(models, &nodes.items),
            _ => Ok(()),
        }
    }

    /// Fails if no cluster has one of `names`. It passes if a cluster cannot list its names.
    fn check_names(
        &self,
        what: &str,
        names: Vec<&String>,
        list: fn(&Cluster) -> Result<Vec<String>>,
        same: fn(&str, &str) -> bool,
    ) -> Result<()> {
        if names.is_empty() {
            return Ok(());
        }
        let Some(known) = if_offered(self.gather(list))? else {
            return Ok(());
        };
        for name in names {
            if known.failures.is_empty() && !known.items.iter().any(|known| same(known, name)) {
                return Err(Error::unknown(
                    what,
                    name,
                    known.items.iter().map(String::as_str),
                ));
            }
        }
        Ok(())
    }
}
