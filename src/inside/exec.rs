//! Prepares the call that runs the user's command inside a job.

use std::ffi::{OsStr, OsString};

use super::Place;
use crate::{
    backend::{Mode, Remedy},
    error::Result,
    machine::{login_shell::sh_words, process::Call},
};

/// Returns the call for these words, or for the user's shell if there are none.
///
/// The way in is tried first. Once the real call runs, its failure could not be told from that of
/// the user's command.
pub fn prepare(place: &Place, words: &[OsString], has_terminal: bool) -> Result<Call> {
    let Place { access, job, .. } = place;
    let node = &place.nodes[0];
    let trial = place.attempt(node, OsStr::new("true"), None)?;
    if let Some(denial) = trial.denial
        && !(has_terminal && denial.remedy == Some(Remedy::Terminal))
    {
        return Err(denial.error);
    }
    if trial.mode.without_gpus {
        let ui = &place.cluster.runner.ui;
        ui.warning("the job's own steps hold its GPUs, so this one gets none");
    }
    let mode = Mode {
        has_terminal,
        ..trial.mode
    };
    Ok(access.enter(job, node, &script(&job.work_dir, words), mode))
}

/// If the work directory is gone, a shell still starts, but a command must not run somewhere else.
fn script(work_dir: &str, words: &[OsString]) -> OsString {
    let mut script = OsString::from("cd ");
    if !work_dir.is_empty() {
        script.push(sh_words(&[work_dir]));
    }
    if words.is_empty() {
        script.push(r#"; exec "${SHELL:-/bin/sh}" -l"#);
    } else {
        script.push(" || exit 1; exec ");
        script.push(sh_words(words));
    }
    script
}
