//! Tests that have the real cluster to themselves, one at a time, and may break or reconfigure it.

#[path = "../support/mod.rs"]
mod support;

mod actions;
mod cluster;
mod completion;
mod engines;
mod harness;
mod outages;
mod pbs;
mod sites;
mod watch;
mod why;
