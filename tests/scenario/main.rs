//! Read-only tests of the jobs that `tests/cluster/scenario` leaves on fresh clusters.

#[path = "../support/mod.rs"]
mod support;

mod cluster;
mod diagnosis;
mod harness;
mod listing;
mod presentation;
