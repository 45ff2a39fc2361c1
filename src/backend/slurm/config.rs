//! The cluster's Slurm version and configuration.

use std::sync::Arc;

use super::{Slurm, values};
use crate::{
    machine::process::{Call, Reply},
    model::units::digits,
};

/// The version of the commands, such as `slurm 24.11.5`. This needs no daemon.
pub fn version(slurm: &Slurm) -> Option<String> {
    let call = Call {
        args: Vec::new(),
        daemon: "squeue",
        ..slurm.call("squeue").ok()?
    };
    let reply = slurm
        .runner
        .run(&call.topic("version").arg("--version"))
        .ok()?;
    reply
        .stdout
        .lines()
        .rfind(|line| line.starts_with("slurm"))
        .map(String::from)
}

/// The year and month of the release, such as `(24, 11)`.
pub fn release(slurm: &Slurm) -> Option<(u32, u32)> {
    let version = version(slurm)?;
    let mut numbers = version.split([' ', '.']).skip(1);
    Some((digits(numbers.next()?)?, digits(numbers.next()?)?))
}

pub fn is_at_least(slurm: &Slurm, oldest: (u32, u32)) -> bool {
    release(slurm).is_some_and(|release| release >= oldest)
}

/// The reply to `show config`, for a call of scontrol or sacctmgr.
pub fn show(slurm: &Slurm, call: Call) -> Option<Arc<Reply>> {
    slurm
        .run(&call.topic("config").args(["show", "config"]))
        .ok()
}

/// One of the controller's settings, in lower case, if the controller answers.
pub fn setting(slurm: &Slurm, name: &str) -> Option<String> {
    let reply = show(slurm, slurm.call("scontrol").ok()?)?;
    values::setting(&reply.stdout, name).map(str::to_lowercase)
}

/// Whether a setting that is a comma list has this word.
pub fn has(slurm: &Slurm, name: &str, word: &str) -> Option<bool> {
    Some(
        setting(slurm, name)?
            .split(',')
            .any(|own| own.trim() == word),
    )
}

/// Whether the site is known to enforce this rule of accounting, such as `limits`.
pub fn enforces(slurm: &Slurm, rule: &str) -> bool {
    has(slurm, "AccountingStorageEnforce", rule) == Some(true)
}

/// Whether accounting shows a job's GPUs. By default it does not, which matters only where there
/// are GPUs.
pub fn records_gpus(slurm: &Slurm) -> Option<bool> {
    Some(
        has(slurm, "AccountingStorageTRES", "gres/gpu")?
            || has(slurm, "GresTypes", "gpu") == Some(false),
    )
}
