//! The scheduler's messages that reject a host or a queue for a reason that stays when other jobs
//! end.

use super::capacity::{CONSTANT, Place};
use crate::model::hostlist;

/// Reasons that come from the site's settings alone.
const PERMANENT: [&str; 13] = [
    "of cluster queue",
    "hard queue list",
    "has no permission",
    "correct project",
    "excluded project",
    "non requestable",
    "not of type",
    "not of parallel type",
    "job is not parallel",
    "not in PE list",
    "not in pe list",
    "not in ckpt list",
    "'forced' resource",
];

#[derive(Debug, PartialEq)]
pub struct Rejection {
    /// Without a queue and a host, it holds for the whole cluster.
    queue: Option<String>,
    host: Option<String>,
    /// The names of the requested resources that caused the rejection.
    pub resources: Vec<String>,
    /// Whether it is about the remaining amount of a consumable. That amount is the capacity only
    /// on an empty cluster.
    pub is_about_supply: bool,
    /// The reason, without the place.
    pub words: String,
}

impl Rejection {
    pub fn read(line: &str) -> Option<Rejection> {
        let (subject, reason) = line.split_once(" because ").unwrap_or((line, line));
        let offer = reason
            .split_once("it offers only ")
            .and_then(|(_, offer)| offer.split_once(':'))
            .and_then(|(kind, rest)| Some((kind, rest.split_once('=')?.0)));
        let is_about_supply = offer.is_some_and(|(kind, _)| kind.ends_with('c'));
        let is_permanent = match offer {
            Some((kind, name)) => {
                is_about_supply || kind.ends_with('f') || CONSTANT.contains(&name)
            }
            None => PERMANENT.iter().any(|phrase| reason.contains(phrase)),
        };
        if !is_permanent {
            return None;
        }
        let named = |kinds: &[&str]| {
            let (at, kind) = kinds
                .iter()
                .find_map(|kind| Some((subject.rfind(kind)?, kind)))?;
            Some((
                at,
                subject[at + kind.len()..]
                    .split_whitespace()
                    .next()?
                    .trim_matches('"'),
            ))
        };
        let (at, queue, host) = match (named(&[" queue instance ", " queue "]), named(&[" host "]))
        {
            (Some((at, name)), _) => match name.split_once('@') {
                Some((queue, host)) => (at, Some(queue), Some(host)),
                None => (at, Some(name), None),
            },
            (None, Some((at, name))) => (at, None, Some(name).filter(|name| *name != "global")),
            (None, None) if subject.contains("globally") => (subject.len(), None, None),
            (None, None) => return None,
        };
        let listed = subject
            .split_once("(-l ")
            .and_then(|(_, rest)| rest.split_once(')'))
            .map_or("", |(list, _)| list);
        let resources = match offer {
            Some((_, name)) => vec![name.into()],
            None => listed
                .split(',')
                .filter_map(|request| Some(request.split_once('=')?.0.into()))
                .collect(),
        };
        let words = if subject == reason {
            words_before_place(&subject[..at])
        } else {
            reason.into()
        };
        Some(Rejection {
            queue: queue.map(String::from),
            host: host.map(String::from),
            resources,
            is_about_supply,
            words,
        })
    }

    pub fn holds_for(&self, place: &Place) -> bool {
        self.queue
            .as_ref()
            .is_none_or(|queue| *queue == place.instance.queue)
            && self
                .host
                .as_ref()
                .is_none_or(|host| hostlist::same(host, &place.host.name))
    }
}

/// `Job 7 has no permission for cluster` gives `it has no permission`.
fn words_before_place(start: &str) -> String {
    let mut words: Vec<&str> = start.split_whitespace().collect();
    if words.first() == Some(&"Job") {
        words.drain(..words.len().min(2));
    }
    while words
        .last()
        .is_some_and(|word| ["cluster", "for", "of", "in", "run", "to"].contains(word))
    {
        words.pop();
    }
    format!("it {}", words.join(" "))
}

#[test]
fn only_a_permanent_reason_with_a_place_is_a_rejection() {
    let place = |line: &str| {
        Rejection::read(line).map(|it| [it.queue, it.host].map(Option::unwrap_or_default).join("@"))
    };
    for (line, expected) in [
        (
            "Job 3 (-l disk=100G) cannot run in queue \"short.q\" because of cluster queue",
            Some("short.q@"),
        ),
        (
            "Job 3 has no permission for cluster queue \"a.q\"",
            Some("a.q@"),
        ),
        (
            "Job 3 does not request 'forced' resource \"tmem\" of host n1",
            Some("@n1"),
        ),
        (
            "Job 3 (-l a=x) cannot run in queue \"a.q@n1\" because it offers only hl:arch=lx-amd64",
            Some("a.q@n1"),
        ),
        (
            "Job 3 (-l mf=1G) cannot run at host \"n1\" because it offers only hl:mem_free=2M",
            None,
        ),
        (
            "Job 3 cannot run in queue \"a.q@n1\" because job requests unknown resource (mem_free)",
            None,
        ),
        (
            "Job 3 cannot run at host \"n1\" because exclusive resource (exclusive) is already in use",
            None,
        ),
    ] {
        assert_eq!(place(line).as_deref(), expected, "{line}");
    }
}
