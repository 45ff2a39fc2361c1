//! Tests of what the site profiles add. They run one at a time, so a test may fill or reconfigure the cluster if it
//! puts it back. Each test names its profiles: `on_slurm!([Crowded]: name)`.

#[path = "../support/mod.rs"]
mod support;

mod harness;
mod sge_counting;
mod sge_endings;
mod sge_room;
mod sge_verdicts;
