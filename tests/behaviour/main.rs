//! Behaviour on each scheduler. The tests of the real ones share one cluster and run side by side.

#[path = "../support/mod.rs"]
mod support;

mod completion;
mod control;
mod engines;
mod filters;
mod gpus;
mod habits;
mod harness;
mod history;
mod ids;
mod inside;
mod kill;
mod limits;
mod listing;
mod logs;
mod oversized;
mod pbs;
#[cfg(feature = "memory-backend")]
mod read_only;
mod recipes;
mod requests;
mod retry;
mod signals;
mod submit;
mod summary;
mod translation;
mod update;
mod wait;
mod watch;
mod why;
