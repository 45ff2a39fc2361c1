//! Tests that need no cluster: fake scheduler programs and the built-in demo.

#[path = "../support/mod.rs"]
mod support;

mod cluster;
mod completion;
mod doctor;
mod harness;
mod shell_routing;
