//! The limits of a server or a queue on jobs that run or wait together.

use super::{record::Record, values};
use crate::model::{
    Job,
    reason::{Limit, LimitScope, Measure, Resource, Setting},
};

/// The jobs that a cap counts together.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Entity {
    User,
    Group,
    Project,
    All,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Cap {
    /// `None` is the server.
    pub queue: Option<String>,
    /// Whether it counts waiting jobs too.
    pub counts_waiting: bool,
    /// `None` counts jobs.
    pub resource: Option<String>,
    pub entity: Entity,
    /// `None` stands for each one that has no cap of its own.
    pub name: Option<String>,
    pub limit: u64,
}

/// The attributes with one number, from before there were lists such as `[u:amy=4]`.
const OLD_STYLE: [(&str, bool, Entity); 6] = [
    ("max_running", false, Entity::All),
    ("max_queuable", true, Entity::All),
    ("max_user_run", false, Entity::User),
    ("max_user_res", false, Entity::User),
    ("max_group_run", false, Entity::Group),
    ("max_group_res", false, Entity::Group),
];

/// The hard caps of a queue, or of the server if `queue` is `None`.
pub fn read(record: &Record, queue: Option<&str>) -> Vec<Cap> {
    let mut caps = Vec::new();
    for (key, value) in &record.attributes {
        let (key, resource) = key
            .split_once('.')
            .map_or((&**key, None), |(key, it)| (key, Some(it)));
        let mut add = |counts_waiting, entity, name: Option<&str>, limit: &str| {
            caps.extend(
                values::amount(resource.unwrap_or_default(), limit).map(|limit| Cap {
                    queue: queue.map(String::from),
                    counts_waiting,
                    resource: resource.map(String::from),
                    entity,
                    name: name.map(String::from),
                    limit,
                }),
            );
        };
        if let Some((_, counts_waiting, entity)) = OLD_STYLE.iter().find(|(own, ..)| *own == key) {
            add(*counts_waiting, *entity, None, value);
        } else if let Some(kind @ ("run" | "queued")) =
            key.trim_end_matches("_res").strip_prefix("max_")
        {
            for (entity, name, limit) in value.split(',').filter_map(entry) {
                add(kind == "queued", entity, name, limit);
            }
        }
    }
    caps
}

/// Reads `[u:amy=4]`.
fn entry(text: &str) -> Option<(Entity, Option<&str>, &str)> {
    let (letter, rest) = text
        .trim()
        .strip_prefix('[')?
        .strip_suffix(']')?
        .split_once(':')?;
    let (name, limit) = rest.rsplit_once('=')?;
    let entity = match letter {
        "u" => Entity::User,
        "g" => Entity::Group,
        "p" => Entity::Project,
        "o" => Entity::All,
        _ => return None,
    };
    let name =
        Some(name.trim_matches('"')).filter(|name| !["PBS_GENERIC", "PBS_ALL"].contains(name));
    Some((entity, name, limit))
}

/// Keeps the caps that can bind a user's jobs. A user's own cap replaces the one for every user.
pub fn for_user(mut caps: Vec<Cap>, user: &str) -> Vec<Cap> {
    let is_for_user = |cap: &Cap| cap.entity == Entity::User;
    caps.retain(|cap| !is_for_user(cap) || cap.name.as_ref().is_none_or(|name| name == user));
    let own: Vec<Cap> = caps
        .iter()
        .filter(|cap| is_for_user(cap) && cap.name.is_some())
        .cloned()
        .collect();
    let replaces = |own: &Cap, cap: &Cap| {
        (&own.queue, own.counts_waiting, &own.resource)
            == (&cap.queue, cap.counts_waiting, &cap.resource)
    };
    caps.retain(|cap| {
        !is_for_user(cap) || cap.name.is_some() || !own.iter().any(|own| replaces(own, cap))
    });
    caps
}

/// The caps on running jobs that are known to bind a user's job in this queue.
pub fn on_running_jobs(server: &Record, queue: Option<&Record>, user: &str) -> Vec<Cap> {
    let mut caps = read(server, None);
    if let Some(queue) = queue {
        caps.extend(read(queue, Some(&queue.name)));
    }
    for_user(caps, user)
        .into_iter()
        .filter(|cap| cap.is_certain() && !cap.counts_waiting)
        .collect()
}

impl Cap {
    /// Whether it is known to bind every job of the user. A job's group is not shown to users.
    pub fn is_certain(&self) -> bool {
        matches!(self.entity, Entity::User | Entity::All)
    }

    /// What one job, or one task, counts.
    pub fn amount_of(&self, job: &Job) -> Option<u64> {
        match self.resource.as_deref() {
            None => Some(1),
            Some("ncpus") => job.cpus.map(u64::from),
            Some("ngpus") => job.gpus.map(u64::from),
            Some("mem") => Some(job.memory_bytes.unwrap_or(0)),
            Some("walltime") => job.time_limit.seconds(),
            Some(_) => None,
        }
    }

    /// What is in use of it. `jobs` are the active jobs of all users whom it counts.
    pub fn used(&self, user: &str, jobs: &[Job]) -> Option<u64> {
        let is_counted = |job: &&Job| {
            (self.counts_waiting || job.state == crate::model::State::Running)
                && self.queue.as_ref().is_none_or(|queue| job.queue == queue)
                && (self.entity == Entity::All || job.user == user)
        };
        jobs.iter()
            .filter(is_counted)
            .map(|job| Some(self.amount_of(job)?.saturating_mul(job.count())))
            .try_fold(0, |sum: u64, amount| Some(sum.saturating_add(amount?)))
            .filter(|_| self.is_certain())
    }

    pub fn as_limit(&self, job: &Job) -> Limit {
        let owner = owner(self.queue.as_deref());
        let (owner, scope) = match self.entity {
            Entity::User => (owner, LimitScope::User),
            Entity::Group => (owner_within(&owner, "group"), LimitScope::Shared),
            Entity::Project => (owner_within(&owner, "project"), LimitScope::Shared),
            Entity::All => (owner, LimitScope::Shared),
        };
        let measure = self.resource.as_deref().map_or(Measure::Jobs, measure);
        Limit {
            allowed: Some(self.limit),
            asked: self
                .amount_of(job)
                .filter(|_| self.resource.is_some() || self.limit == 0),
            ..Limit::new(owner, Setting::Queue, measure, scope)
        }
    }
}

/// What has a limit, as a sentence names it.
pub fn owner(queue: Option<&str>) -> String {
    queue.map_or("the server".into(), |queue| format!("queue {queue}"))
}

/// The same for a limit on a group or a project.
pub fn owner_within(owner: &str, kind: &str) -> String {
    format!("the {kind}'s limit in {owner}")
}

pub fn measure(resource: &str) -> Measure {
    match resource {
        "ncpus" => Measure::Cpus,
        "mem" => Measure::Memory,
        "ngpus" => Measure::Gpus,
        "nodect" => Measure::Nodes,
        "walltime" => Measure::Time,
        _ => Measure::Other(Resource::Unnamed),
    }
}
