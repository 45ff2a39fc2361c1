//! The judge: what the scheduler's own commands tell root. Nothing here runs `jobs`.

mod pbs;
mod sge;
mod sge_site;
mod slurm;
mod slurm_site;

pub use pbs::Pbs;
pub use sge::Sge;
pub use slurm::Slurm;

use crate::site::Site;
use crate::support::{Real, State};
use crate::work::Work;

/// One active job or task.
#[derive(Clone, Debug)]
pub struct Row {
    pub job: u64,
    /// 0 if it is no task.
    pub task: u32,
    pub state: State,
    /// Slurm's reason for waiting, Grid Engine's state code or PBS's comment.
    pub reason: String,
    /// It waits for a begin time that is near, as a requeued job does.
    pub begins_soon: bool,
    /// It was given a cloud node, which never boots.
    pub is_booting: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum End {
    /// The script ended by itself, with this exit code.
    Exit(u32),
    Signal(u32),
    Cancelled,
    Timeout,
    /// Grid Engine does not record who sent SIGKILL, or why.
    Killed,
    Other,
}

/// The accounting record of one job or task that has ended.
#[derive(Clone, Debug)]
pub struct Record {
    pub task: u32,
    pub end: End,
    pub seconds: u32,
}

/// What a running job has, over all its nodes.
#[derive(Clone, Debug)]
pub struct Given {
    pub queue: String,
    pub nodes: u32,
    pub cpus: u32,
    pub megabytes: Option<f64>,
    /// The memory at which the job is stopped. A Grid Engine site may reserve memory under one name and limit it
    /// under another.
    pub ceiling_megabytes: Option<f64>,
    pub gpus: f64,
    pub gpu_model: Option<String>,
    pub seconds: Option<u32>,
}

pub trait Judge: Sync {
    fn site(&self) -> &Site;

    /// The line of directives that asks for this work.
    fn directives(&self, name: &str, work: &Work) -> String;

    fn rows(&self) -> Vec<Row>;

    /// Records of other jobs with the same number are left out.
    fn records(&self, job: u64, name: &str) -> Vec<Record>;

    /// `None` if it does not run.
    fn given(&self, job: u64, task: u32) -> Option<Given>;

    /// Returns when the scheduler has looked at every job that waited before the call.
    fn await_pass(&self);
}

/// The output of a command that must work.
#[track_caller]
fn ask(real: &Real, line: impl AsRef<str>) -> String {
    real.as_root(line)
        .env("SLURM_TIME_FORMAT", "%s")
        .env("SGE_SINGLE_LINE", "1")
        .run()
        .ok()
        .stdout
}

/// The value of `key` in text such as `a=1 b=2` or `a=1,b=2`.
fn value<'a>(text: &'a str, separators: &[char], key: &str) -> Option<&'a str> {
    text.split(separators)
        .find_map(|pair| pair.strip_prefix(key)?.strip_prefix('='))
}

/// Reads `500M` or `4G`.
fn megabytes(size: &str) -> f64 {
    let number: f64 = size.trim_end_matches(char::is_alphabetic).parse().unwrap();
    let power = ['K', 'M', 'G', 'T']
        .iter()
        .position(|unit| size.ends_with(*unit))
        .map_or(-2, |index| index as i32 - 1);
    number * 1024_f64.powi(power)
}

/// Reads `90`, `01:30:00` or `1-12:00:00`. `None` is no limit.
fn seconds(time: &str) -> Option<u32> {
    let mut parts = time.rsplit([':', '-']).zip([1, 60, 3600, 86_400]);
    parts.try_fold(0, |sum, (part, unit)| {
        Some(sum + part.parse::<u32>().ok()? * unit)
    })
}
