//! Tests that need no cluster: fake scheduler programs and the built-in demo.

#[path = "../support/mod.rs"]
mod support;

mod acting;
mod batches;
mod broken_output;
mod caps;
mod cluster;
mod completion;
mod configuration;
mod demo;
mod doctor;
mod engines;
mod gpus;
mod habits;
mod harness;
mod inside;
mod interface;
mod large_listings;
mod layers;
mod limits;
mod logs;
mod manual;
mod meaning;
mod pbs;
mod receipts;
mod sge_accounting;
mod sge_counting;
mod sge_endings;
mod sge_output;
mod shell_routing;
mod site_wrappers;
mod slurm_output;
mod slurm_reuse;
mod slurm_sites;
mod slurm_verdicts;
mod summary;
mod translation;
mod waiting;
mod watch;
mod why;
