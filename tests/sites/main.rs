//! Tests of what the site profiles add. They run one at a time, so a test may fill or reconfigure the cluster if it
//! puts it back. Each test names its profiles: `on_slurm!([Crowded]: name)`.

#[path = "../support/mod.rs"]
mod support;

mod harness;
