//! The fix for a job that does not start by itself: run as printed, it must get the job started.

use serde_json::Value;

use super::subject::Subject;
use crate::case::{Case, Judged, text};
use crate::cluster::Cluster;
use crate::ledger::{Kind, Verdict};

/// The commands in a diagnosis that change the job: its fix, and another way that a note may end with.
pub fn commands(diagnosis: &Value) -> Vec<&str> {
    let notes = diagnosis["notes"].as_array().into_iter().flatten();
    let other_ways = notes.filter_map(|note| Some(note.as_str()?.split_once(": ")?.1));
    let mut commands: Vec<&str> = other_ways
        .filter(|rest| rest.starts_with("jobs update "))
        .collect();
    // 'jobs why' leads on to the fix of another job, which has its own claim.
    let fix = text(diagnosis, "fix");
    if (fix.starts_with("jobs ") && !fix.starts_with("jobs why ")) || fix.starts_with("mkdir ") {
        commands.push(fix);
    }
    commands
}

/// Runs a command that `jobs` printed. The error is the verdict on one that fails.
pub fn run(case: &Case, command: &str) -> Result<(), Verdict> {
    let run = case.run(command);
    let output = format!("{} {}", run.stdout.trim(), run.stderr.trim());
    if run.code == 0 {
        Ok(())
    } else {
        Err(Verdict::False(format!(
            "the fix '{command}' failed: {}",
            output.trim()
        )))
    }
}

/// Call this when the cluster is at rest. It returns the jobs for which a command was run.
pub fn try_on_waiting_jobs<'a>(
    cluster: &Cluster,
    stuck: impl Iterator<Item = &'a Subject<'a>>,
) -> Judged<Vec<u64>> {
    let mut tried = Vec::new();
    for subject in stuck {
        let commands = commands(&subject.diagnosis);
        if !commands.is_empty() {
            let command = subject.case.dice.pick(&commands);
            tried.push((subject, command, run(&subject.case, command)));
        }
    }
    cluster.await_rest(|| {
        tried
            .iter()
            .any(|(subject, _, ran)| ran.is_ok() && !subject.has_started())
    })?;
    for (subject, command, ran) in &tried {
        let verdict = ran
            .clone()
            .err()
            .unwrap_or_else(|| verdict(subject, command));
        subject.case.claim(Kind::Fix, &subject.input, Ok(verdict));
    }
    Ok(tried.iter().map(|(subject, ..)| subject.job.id).collect())
}

fn verdict(subject: &Subject, fix: &str) -> Verdict {
    if subject.has_started() {
        return Verdict::True;
    }
    subject.case.note_why_it_waits(&subject.job);
    let rows = subject.case.cluster.rows_of(subject.job.id);
    let reason = rows
        .first()
        .map_or("it has left the queue", |row| &row.reason);
    Verdict::False(format!(
        "after the fix '{fix}' it still waits on an empty cluster ({reason})"
    ))
}
