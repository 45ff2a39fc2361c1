//! Tests of what the site profiles add. They run one at a time, so a test may fill or reconfigure the cluster if it
//! puts it back. Each test names its profiles: `on_slurm!([Crowded]: name)`.

#[path = "../support/mod.rs"]
mod support;

mod endings;
mod gpus;
mod harness;
mod inside;
mod limits;
mod requests;
mod sge_capacity;
mod sge_counting;
mod sge_endings;
mod sge_verdicts;
mod slurm_capacity;
mod slurm_counting;
mod slurm_hidden;
mod slurm_verdicts;
mod summary;
mod wrapped_ids;
