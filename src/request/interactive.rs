//! Checks the request for an interactive job.

use std::ffi::OsString;

use itertools::Itertools;

use super::Prepared;
use crate::{
    backend::Interactive,
    clusters::{Cluster, Clusters},
    error::{Error, Result},
    machine::process::Call,
    model::{Submission, request::Forecast},
    program,
};

/// Returns the call that starts the job. The request is tested first, because this program is gone
/// when that call runs, and could not explain a refusal.
pub fn interactive_call(
    clusters: &Clusters,
    cluster: &Cluster,
    mut submission: Submission,
    command: &[OsString],
    has_terminal: bool,
) -> Result<Call> {
    let submitter = cluster.submitter()?;
    let Interactive { start, test } = submitter.interactive(&submission, command, has_terminal)?;
    // The checks are those of a batch job, which needs a place for its log.
    submission.settings.output = Some("/dev/null".into());
    let prepared = Prepared::new(clusters, cluster, submission, true)?;
    if clusters.machine.is_demo() {
        return Ok(start);
    }
    let title = cluster.kind.title;
    if clusters.machine.find(start.program).is_none() {
        return Err(Error::refused(format!(
            "this site offers no interactive jobs here: {} is not on PATH",
            start.program
        ))
        .hint(format!(
            "see your site's guide, or use '{} submit'",
            program::name()
        )));
    }
    let reply = cluster.runner.run(&test)?;
    let (verdict, obstacle) = match submitter.forecast(&prepared.submission)? {
        Forecast::Refused(obstacle) if !reply.succeeded() => ("refused the job", Some(obstacle)),
        Forecast::Blocked(obstacle) => ("is not expected to start the job", Some(obstacle)),
        _ => ("", None),
    };
    match obstacle.and_then(|obstacle| prepared.explained(verdict, &obstacle)) {
        Some(error) if !reply.succeeded() => return Err(error),
        Some(error) => clusters.ui.warning(&error.message),
        None if !reply.succeeded() => {
            return Err(Error::refused(format!(
                "{title} does not allow this interactive job: {:.600}",
                reply.lines().join("; ")
            ))
            .hint(format!(
                "the site may have a queue for interactive jobs; '{} queues' lists them all",
                program::name()
            )));
        }
        None => {}
    }
    Ok(start)
}
