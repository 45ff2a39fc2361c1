//! The trials, and the order in which a round plays them.

mod action;
mod advice;
mod capacity;
mod cause;
mod fate;
mod fix;
mod obstacle;
mod outlook;
mod race;
mod read_back;
mod request;
mod sooner;
mod stage;
mod subject;

use std::sync::atomic::{AtomicU32, Ordering};
use std::thread::{self, Scope};

use crate::case::Case;
use crate::cluster::Cluster;

/// A trial whose cases need only their own jobs, so that they can run beside any others.
struct Trial {
    name: &'static str,
    play: fn(&Case),
    cases: u32,
    /// Cases that keep several jobs running must not fill the cluster between them.
    at_once: u32,
}

const SIDE_BY_SIDE: [Trial; 5] = [
    Trial {
        name: "cause",
        play: cause::play,
        cases: 16,
        at_once: 16,
    },
    Trial {
        name: "request",
        play: request::play,
        cases: 12,
        at_once: 12,
    },
    Trial {
        name: "action",
        play: action::play,
        cases: 12,
        at_once: 3,
    },
    Trial {
        name: "race",
        play: race::play,
        cases: 2,
        at_once: 1,
    },
    Trial {
        name: "sooner",
        play: sooner::play,
        cases: 2,
        at_once: 1,
    },
];

pub fn play_round(cluster: &Cluster, round: u32) {
    // These two need the cluster to themselves.
    outlook::play(cluster, round);
    capacity::play(cluster, round);
    let counters = SIDE_BY_SIDE.map(|_| AtomicU32::new(1));
    thread::scope(|scope| {
        for (trial, next) in SIDE_BY_SIDE.iter().zip(&counters) {
            trial.start(scope, cluster, round, next);
        }
    });
}

impl Trial {
    fn start<'a>(
        &'a self,
        scope: &'a Scope<'a, '_>,
        cluster: &'a Cluster,
        round: u32,
        next: &'a AtomicU32,
    ) {
        for _ in 0..self.at_once {
            scope.spawn(move || {
                let numbers = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
                for number in numbers.take_while(|number| *number <= self.cases) {
                    (self.play)(&Case::new(
                        cluster,
                        format!("round{round}-{}{number}", self.name),
                    ));
                }
            });
        }
    }
}
