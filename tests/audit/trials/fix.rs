//! The fix for a job that does not start by itself: run as printed, it must get the job started.

use serde_json::Value;

use super::outlook::{PASSES_TO_BE_SURE, Subject};
use crate::case::{Case, Judged, text};
use crate::cluster::Cluster;
use crate::ledger::{Kind, Verdict};

/// The fix, if it is a command and not words.
pub fn command(diagnosis: &Value) -> Option<&str> {
    Some(text(diagnosis, "fix")).filter(|fix| fix.starts_with("jobs ") || fix.starts_with("mkdir "))
}

/// Runs a command that `jobs` printed. The error is the verdict on one that fails.
pub fn run(case: &Case, command: &str) -> Result<(), Verdict> {
    let run = case.run(command);
    let output = format!("{} {}", run.stdout.trim(), run.stderr.trim());
    if run.code == 0 { Ok(()) } else { Err(Verdict::False(format!("the fix '{command}' failed: {}", output.trim()))) }
}

/// Call this when the cluster is at rest.
pub fn try_on_waiting_jobs(cluster: &Cluster, stuck: &[&Subject]) -> Judged<()> {
    // 'jobs why' leads on to the fix of another job, which has its own claim.
    let changes = |fix: &&str| !fix.starts_with("jobs why ");
    let mut tried = Vec::new();
    for subject in stuck {
        if let Some(fix) = command(&subject.diagnosis).filter(changes) {
            match run(&subject.case, fix) {
                Ok(()) => tried.push((subject, fix)),
                Err(verdict) => subject.case.claim(Kind::Fix, &subject.input, Ok(verdict)),
            }
        }
    }
    if tried.is_empty() {
        return Ok(());
    }
    cluster.await_rest(1)?;
    if tried.iter().any(|(subject, _)| !subject.has_started()) {
        cluster.await_rest(PASSES_TO_BE_SURE / 2)?;
    }
    for (subject, fix) in tried {
        subject.case.claim(Kind::Fix, &subject.input, Ok(verdict(subject, fix)));
    }
    Ok(())
}

fn verdict(subject: &Subject, fix: &str) -> Verdict {
    if subject.has_started() {
        return Verdict::True;
    }
    subject.case.note_why_it_waits(&subject.job);
    let rows = subject.case.cluster.rows_of(subject.job.id);
    let reason = rows.first().map_or("it has left the queue", |row| &row.reason);
    Verdict::False(format!("after the fix '{fix}' it still waits on an empty cluster ({reason})"))
}
