//! The audit: it records what `jobs` claims about a random workload, and lets the scheduler judge each claim.
//!
//! `scripts/audit` and `tests/run audit` run this program. docs/audit.md describes the method.
//!
//! ```text
//! audit play SEED ROUNDS    inside a test cluster: prints one line of JSON for each claim
//! audit report              reads those lines, and prints the false claims and the totals
//! ```

#[path = "../support/mod.rs"]
mod support;

mod case;
mod cluster;
mod dice;
mod gate;
mod judge;
mod ledger;
mod report;
mod site;
mod trials;
mod work;

use std::process::ExitCode;
use std::{env, io, thread};

use cluster::Cluster;
use support::Scheduler;

fn main() -> ExitCode {
    let arguments: Vec<String> = env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["play", seed, rounds] => {
            play(
                seed.parse().expect("a seed is a number"),
                rounds.parse().expect("a count of rounds is a number"),
            );
            ExitCode::SUCCESS
        }
        ["report"] => report::print(io::stdin().lock()),
        _ => {
            eprintln!("The audit needs the test cluster: use tests/run audit");
            ExitCode::SUCCESS
        }
    }
}

/// Audits each scheduler that is up, side by side.
fn play(seed: u64, rounds: u32) {
    thread::scope(|scope| {
        for scheduler in [Scheduler::Slurm, Scheduler::Sge, Scheduler::Pbs] {
            scope.spawn(move || {
                let Some(cluster) = Cluster::open(scheduler, seed) else {
                    return;
                };
                let _additions = cluster.add_limits();
                (1..=rounds).for_each(|round| trials::play_round(&cluster, round));
            });
        }
    });
}
