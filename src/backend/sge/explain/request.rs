//! The request of a pending job, in a form that can be changed to test which request would fit.

use wildmatch::WildMatch;

use super::native;
use crate::{
    backend::sge::{counting::Counting, quota::Requester, resources, values::Requests},
    model::{Job, hostlist, units::digits},
};

#[derive(Clone, Debug)]
pub struct JobRequest {
    pub requests: Requests,
    /// The lower end of the job's slot range.
    pub slots: u32,
    /// The patterns of `-q`.
    pub queues: Vec<String>,
    /// The parallel environment in here may be a pattern.
    pub requester: Requester,
    pub ignores_quotas: bool,
}

impl JobRequest {
    /// The job's details must have been loaded.
    pub fn of(job: &Job, counting: &Counting) -> JobRequest {
        let text = |name| {
            Some(native(job, name))
                .filter(|value| !value.is_empty())
                .map(String::from)
        };
        let parallel = native(job, "parallel_environment").split_once(' ');
        let requests = native(job, "hard_resource_list")
            .split(',')
            .filter_map(|request| request.split_once('='));
        JobRequest {
            requests: counting.with_full_names(&Requests(
                requests
                    .map(|(name, value)| (name.into(), value.into()))
                    .collect(),
            )),
            slots: parallel
                .and_then(|(_, range)| digits(range.split('-').next()?))
                .unwrap_or(1)
                .max(1),
            queues: native(job, "hard_queue_list")
                .split(',')
                .filter(|it| !it.is_empty())
                .map(String::from)
                .collect(),
            requester: Requester {
                user: job.user.to_string(),
                group: text("group"),
                project: text("project"),
                environment: parallel.map(|(name, _)| name.into()),
            },
            ignores_quotas: false,
        }
    }

    /// Whether `-q` allows this queue instance. In doubt, the result is true.
    pub fn may_use(&self, queue: &str, host: &str) -> bool {
        let admits = |pattern: &String| {
            let (queues, hosts) = pattern.split_once('@').unwrap_or((pattern, "*"));
            (queues.is_empty() || may_match(queues, queue)) && may_match_host(hosts, host)
        };
        self.queues.is_empty() || self.queues.iter().any(admits)
    }

    pub fn in_queues(&self, list: &str) -> JobRequest {
        JobRequest {
            queues: list.split(',').map(String::from).collect(),
            ..self.clone()
        }
    }

    pub fn without(&self, is_dropped: impl Fn(&str) -> bool) -> JobRequest {
        let mut changed = self.clone();
        changed.requests.0.retain(|(name, _)| !is_dropped(name));
        changed
    }

    pub fn with(&self, requests: impl IntoIterator<Item = (String, String)>) -> JobRequest {
        let mut changed = self.clone();
        changed.requests.set_all(requests);
        changed
    }

    /// The request after `update --memory`.
    pub fn with_memory(&self, bytes: u64, counting: &Counting) -> JobRequest {
        let taken = counting.memory.iter().filter(|it| {
            self.requests
                .get(&it.name)
                .or(it.default_request())
                .is_some()
        });
        self.with(taken.map(|resource| resources::of_bytes(resource, bytes, self.slots)))
    }

    /// The request after `update --cpus`, which keeps the total memory and GPUs.
    pub fn with_slots(&self, slots: u32, counting: &Counting) -> JobRequest {
        let requests = resources::for_slot_count(counting, &self.requests, self.slots, slots);
        JobRequest {
            slots,
            requests: requests.unwrap_or_else(|_| self.requests.clone()),
            ..self.clone()
        }
    }
}

/// Whether a pattern may match. Only `*`, `?` and `|` are supported, so a pattern with other
/// operators counts as a match.
pub fn may_match(pattern: &str, value: &str) -> bool {
    let value = value.to_ascii_lowercase();
    pattern.contains(['&', '!', '(', '[', '@', ' ', '\\'])
        || pattern
            .split('|')
            .any(|part| WildMatch::new(&part.to_ascii_lowercase()).matches(&value))
}

/// Like `may_match`, with or without the domain. Aliases need no check, because qsub has resolved
/// them.
pub fn may_match_host(pattern: &str, host: &str) -> bool {
    let short = hostlist::without_domain;
    may_match(pattern, host)
        || pattern
            .split('|')
            .any(|part| hostlist::same(part, host) || may_match(short(part), short(host)))
}
