//! `jobs logs -f`: waits for a job's log to appear, and prints it until the job ends.

use std::{
    thread,
    time::{Duration, Instant},
};

use super::{locate, open_log, print_new, warn_about};
use crate::{
    commands::Context,
    error::{Error, ErrorKind, Result},
    logs::Stream,
    model::{Fields, IdSpec, Job, Part},
    program,
    track::{self, Tracker},
};

const FILE_POLL: Duration = Duration::from_millis(250);
const LONGEST_JOB_POLL: Duration = Duration::from_secs(15);

/// Follows the log of one job. `jobs` has the records that its id matched, and is not empty.
pub fn run(
    cx: &Context,
    mut jobs: Vec<Job>,
    stream: Stream,
    mut tail: Option<usize>,
) -> Result<()> {
    let mut job = jobs.remove(0);
    let is_several = !jobs.is_empty() || job.count() > 1;
    if is_several && let Some(task) = job.id.tasks().and_then(|tasks| tasks.first()) {
        let array = job.id.with_part(Part::Whole);
        return Err(
            Error::usage(format!("job {array} is an array, and -f follows one task"))
                .hint(format!("name one, such as {array}_{task}")),
        );
    }
    let mut tracker = Tracker::new(vec![IdSpec::from(&job.id)]);
    let start = Instant::now();
    let mut next_poll = start + track::pause(Duration::ZERO);
    let mut open = None;
    if job.state.is_waiting() {
        cx.ui.note(&format!("waiting for job {} to start", job.id));
        // The whole log will be new to the user, so --tail must not skip its first lines.
        tail = None;
    }
    loop {
        let is_over = job.ended || job.is_stuck() || cx.machine.is_demo();
        if open.is_none() {
            match locate(cx, &job, stream, false) {
                Ok(log) => {
                    warn_about(cx, &log, true);
                    open = Some((open_log(cx, &log, tail)?, log));
                }
                Err(error) if is_over && job.may_have_log() || job.ended => return Err(error),
                Err(_) if is_over => {
                    let hint = format!("see '{} why {}'", program::name(), job.id);
                    return Err(
                        Error::refused(format!("job {} will never start", job.id)).hint(hint)
                    );
                }
                Err(error) if stream.paths(&job).withheld.is_some() => {
                    cx.ui.warn_later(error.message);
                }
                Err(_) => {}
            }
        }
        // While the job runs, a read error is ignored: the file may be missing during a rotation.
        if let Some((follower, log)) = &mut open
            && let Err(error) = print_new(cx, log, follower)
            && (is_over || error.kind == ErrorKind::ClosedPipe)
        {
            return Err(error);
        }
        if is_over {
            return Ok(());
        }
        thread::sleep(FILE_POLL);
        if Instant::now() >= next_poll {
            let failures = tracker.poll(&cx.clusters, false)?;
            match (tracker.jobs().into_iter().next(), failures.first()) {
                (Some(latest), None) => job = latest,
                (Some(latest), Some(_)) if latest.ended => job = latest,
                (None, None) => job.ended = true,
                (_, Some(error)) => cx.ui.warn_later(format!("{error}; still following")),
            }
            if open.is_none() {
                cx.clusters
                    .load(std::slice::from_mut(&mut job), Fields::DETAILS);
            }
            cx.ui.print_warnings();
            next_poll = Instant::now() + track::pause(start.elapsed()).min(LONGEST_JOB_POLL);
        }
    }
}
