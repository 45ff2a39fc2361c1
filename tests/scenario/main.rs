//! Read-only tests of the jobs that `tests/cluster/scenario` leaves on fresh clusters.

#[path = "../support/mod.rs"]
mod support;

mod cluster;
mod diagnosis;
mod harness;
mod listing;
mod presentation;

use support::{Real, Scheduler, Site};

/// Whether the scenario has the job of this name on the cluster's profile, and amy may see it.
fn is_visible(c: &Real, name: &str) -> bool {
    let is_private_slurm = c.is(Scheduler::Slurm) && c.site() == Site::Private;
    // That site enforces no memory request, and it hides bob's jobs.
    !(is_private_slurm && ["out-of-memory", "gpu-running"].contains(&name))
}
