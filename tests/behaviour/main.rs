//! Behaviour on the real schedulers. These tests share one cluster and run side by side.

#[path = "../support/mod.rs"]
mod support;

mod completion;
mod harness;
mod submit;
mod wait;
