//! The reason in the comment that PBS's scheduler gives a job that it cannot start.

use super::{caps, values};
use crate::model::{
    Reason,
    reason::{Limit, LimitScope, Measure, Setting},
};

/// It does not say which of the two is in the way.
pub const RESERVATION_OR_TOP_JOB: &str = "conflict with reservation or top job";

pub fn reason(comment: &str, queue: &str) -> Reason {
    if let Some(why) = comment.strip_prefix("Can Never Run: ") {
        return Reason::Unsatisfiable(Setting::Other, why.trim().into());
    }
    let Some(why) = comment.strip_prefix("Not Running: ").map(str::trim) else {
        return Reason::NotLookedUp;
    };
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| why.contains(phrase));
    if let Some((_, lack)) = why.split_once(" resource: ") {
        // Without figures, enough is free in all, but on no single node. It may fit no node ever.
        match lack.split_once(" (R:") {
            Some(("ncpus" | "mem" | "ngpus", _)) => Reason::Resources(None),
            Some((name, _)) => Reason::Resources(Some(format!("free {name}"))),
            None => Reason::NotLookedUp,
        }
    } else if says(&["Queue not started"]) && values::is_reservation(queue) {
        Reason::OwnReservation
    } else if says(&["Queue not started"]) {
        Reason::QueueClosed
    } else if says(&[RESERVATION_OR_TOP_JOB, "subjobs limit", "ineligible state"]) {
        Reason::NotLookedUp
    } else if says(&[" limit"]) && !why.starts_with("Node ") {
        Reason::Limit(Box::new(limit(why, queue)))
    } else if says(&["top job", "strict sorted order"]) {
        Reason::Priority
    } else if says(&["confirmed reservation", "edicated time"]) {
        Reason::Reserved { maintenance: false }
    } else if says(&[
        "Not enough free nodes",
        "No available resources",
        "too few free resources",
        "right type of nodes",
        "node is in use",
        "Node has reached",
        "Can't preempt enough",
    ]) {
        Reason::Resources(None)
    } else {
        Reason::Unknown(why.into())
    }
}

/// Reads sentences such as `User has reached queue long running job limit.` and `would exceed user
/// amy's limit on resource ncpus in complex`.
fn limit(why: &str, queue: &str) -> Limit {
    let words: Vec<String> = why.split([' ', '-']).map(str::to_lowercase).collect();
    let has = |word: &str| words.iter().any(|own| own == word);
    let resource = why
        .split_once("on resource ")
        .and_then(|(_, rest)| rest.split(' ').next());
    let scope = if has("user") {
        LimitScope::User
    } else {
        LimitScope::Shared
    };
    let mut owner = caps::owner(Some(queue).filter(|_| has("queue")));
    if let Some(kind) = ["group", "project"].into_iter().find(|kind| has(kind)) {
        owner = caps::owner_within(&owner, kind);
    }
    let measure = resource.map_or(Measure::Jobs, caps::measure);
    Limit::new(owner, Setting::Queue, measure, scope)
}
