//! Behaviour on the real schedulers. These tests share one cluster and run side by side.

#[path = "../support/mod.rs"]
mod support;

mod completion;
mod control;
mod filters;
mod harness;
mod history;
mod ids;
mod kill;
mod logs;
mod recipes;
mod room;
mod signals;
mod submit;
mod update;
mod wait;
mod watch;
mod why;
