//! `submit --dry-run` on several clusters: where the job would start soonest.

use itertools::Itertools;

use super::{Context, forward, new_jobs::NewJobs};
use crate::{
    backend::remote::{Session, protocol::Forwarded},
    clusters::Cluster,
    error::{Error, Exit, Result},
    logs::Stream,
    model::Submission,
    output, program,
    request::{Prepared, Prospect},
};

/// `forwarded` describes the command for a remote cluster.
pub fn run(
    cx: &Context,
    submission: &Submission,
    with_checks: bool,
    forwarded: impl Fn(&Session) -> Forwarded + Sync,
) -> Result<Exit> {
    let prospect = |cluster: &Cluster| match cluster.remote() {
        Some(remote) => of_remote(remote, forwarded(remote)),
        None => {
            let mut prepared =
                Prepared::new(&cx.clusters, cluster, submission.clone(), with_checks)?;
            prepared.finish(None)?;
            prepared.prospect()
        }
    };
    let answers = cx.clusters.query_each(prospect)?;
    if cx.forwarded.is_some() {
        output::lines(answers.iter().map(|(_, answer)| serde_json::json!(answer)))?;
        return Ok(Exit::Done);
    }
    let mut errors = Vec::new();
    let mut starts = Vec::new();
    let mut is_accepted = false;
    for (cluster, answer) in answers {
        match answer {
            Ok(prospect) => {
                cx.ui.note(&prospect.sentence);
                starts.extend(prospect.wait.map(|wait| (wait, cluster.id.label)));
                is_accepted = true;
            }
            Err(error) => errors.push(error),
        }
    }
    let exit = cx.ui.errors(&errors);
    let soonest = starts.into_iter().min_set_by_key(|(wait, _)| *wait);
    if let Some((_, first)) = soonest.first() {
        cx.ui.note(&format!(
            "by these estimates, it would start soonest on {}; submit it with '{} -M {} submit ...'",
            soonest.iter().map(|(_, label)| label).join(" or "),
            program::name(),
            first
        ));
    }
    if is_accepted {
        NewJobs::default().report(cx, false)?;
    }
    // One cluster's refusal is no failure if another would take the job.
    let is_incomplete = errors.iter().any(|error| error.exit() == Exit::Unavailable);
    Ok(match (is_accepted, is_incomplete) {
        (true, false) => Exit::Done,
        (true, true) => Exit::Unavailable,
        (false, _) => exit,
    })
}

fn of_remote(remote: &Session, mut forwarded: Forwarded) -> Result<Prospect> {
    forwarded.wants_prospect = true;
    let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
    forward::capture(remote, forwarded, &mut |stream, bytes| {
        match stream {
            Stream::Stdout => stdout.extend(bytes),
            Stream::Stderr => stderr.extend(bytes),
        }
        Ok(())
    })?;
    serde_json::from_slice(&stdout).unwrap_or_else(|_| {
        let stderr = String::from_utf8_lossy(&stderr);
        let message = stderr.lines().find_map(|line| line.strip_prefix("error: "));
        Err(Error::unavailable(message.unwrap_or("it gave no forecast")))
    })
}
