//! Tells the user what the scheduler would do with a submission, and why it refuses one.

use serde::{Deserialize, Serialize};

use super::Prepared;
use crate::{
    error::{Error, ErrorKind, Result},
    explain::words,
    model::{
        Job, Time,
        reason::{LimitScope, Setting},
        request::{Forecast, Obstacle},
    },
    program::{self, quote},
};

/// Each test costs the scheduler about as much as a submission.
const MAX_OTHER_QUEUES: usize = 8;
/// A start within this many seconds counts as now, and a smaller gain is not worth another queue.
const SOON: Time = 60;

/// When a job that a cluster would accept is expected to start.
#[derive(Serialize, Deserialize)]
pub struct Prospect {
    /// Seconds from now, so that the clocks of two machines need not agree. `None` if unknown.
    pub wait: Option<Time>,
    pub sentence: String,
}

impl Prepared<'_> {
    /// The forecast, for comparing clusters. It is an error if the cluster would refuse the job.
    pub fn prospect(&self) -> Result<Prospect> {
        let title = self.cluster.title();
        let (wait, sentence) = match self.cluster.submitter()?.forecast(&self.submission)? {
            Forecast::Refused(obstacle) => {
                return Err(self.error("would refuse the job", &obstacle));
            }
            Forecast::Blocked(obstacle) => (
                None,
                self.error(
                    "would accept the job, but it is not expected to start",
                    &obstacle,
                )
                .message,
            ),
            _ if self.is_delayed() => (None, self.delay_note()),
            Forecast::Untested { has_free_resources } => (
                has_free_resources.then_some(0),
                self.untested_note(has_free_resources),
            ),
            Forecast::Waits => (
                None,
                format!("{title} has no free resources for the job now, and gives no start time"),
            ),
            Forecast::Starts { at, .. } => {
                let wait = at - self.clusters.machine.now();
                (
                    Some(if wait <= SOON { 0 } else { wait }),
                    format!("{title} expects to start the job {}", self.when(at)),
                )
            }
        };
        Ok(Prospect { wait, sentence })
    }

    fn is_delayed(&self) -> bool {
        let after = self.submission.settings.after.as_deref();
        self.waits_for_retry || self.submission.hold || after.is_some_and(|ids| !ids.is_empty())
    }

    fn untested_note(&self, has_free_resources: bool) -> String {
        format!(
            "{} would accept the job, as far as its queues and nodes show, and {} free resources \
             for it now; it cannot test a submission",
            self.cluster.title(),
            if has_free_resources { "has" } else { "has no" }
        )
    }

    fn delay_note(&self) -> String {
        let title = self.cluster.title();
        format!("{title} would accept the job; its start depends on its hold or its dependencies")
    }

    /// The error for an obstacle, if we can say more than the scheduler did. `verdict` follows the
    /// scheduler's name in the message.
    pub fn explained(&self, verdict: &str, obstacle: &Obstacle) -> Option<Error> {
        let (why, hint) = match obstacle {
            Obstacle::Native(_) => return None,
            Obstacle::Explained { why, hint } => (why.clone(), hint.clone()),
            Obstacle::Limit(limit) => {
                let other = match limit.setting {
                    Setting::Qos => "another --qos",
                    Setting::Account => "another --account",
                    _ => "another --queue",
                };
                let hint = match words::flag_within(limit) {
                    _ if limit.clears() => format!(
                        "wait until some of your jobs have ended; '{} ls' lists them",
                        program::name()
                    ),
                    Some(flag) => format!("ask for {flag}, or choose {other}"),
                    None if limit.scope == LimitScope::Minimum => {
                        format!("ask for more, or choose {other}")
                    }
                    None => format!("ask for less, or choose {other}"),
                };
                (words::limit_to_user(limit), hint)
            }
        };
        Some(Error::refused(format!("{} {verdict}: {why}", self.cluster.title())).hint(hint))
    }

    fn error(&self, verdict: &str, obstacle: &Obstacle) -> Error {
        self.explained(verdict, obstacle).unwrap_or_else(|| {
            let words = if let Obstacle::Native(words) = obstacle {
                words.as_str()
            } else {
                ""
            };
            Error::refused(format!("{} {verdict}: {words:.600}", self.cluster.title()))
                .hint(format!("'{} queues' shows the limits", program::name()))
        })
    }

    /// Prints the forecast of a dry run. It is an error if the scheduler would refuse the job.
    pub(super) fn report_forecast(&self) -> Result<()> {
        let ui = &self.clusters.ui;
        let title = self.cluster.title();
        let forecast = match self.cluster.submitter()?.forecast(&self.submission) {
            Err(error) if error.kind == ErrorKind::Unavailable => {
                ui.warning(&format!(
                    "it is unknown whether {title} would accept the job: {error}"
                ));
                return Ok(());
            }
            forecast => forecast?,
        };
        let mut start = None;
        match &forecast {
            Forecast::Refused(obstacle) => return Err(self.with_gpu_queue(self.error("would refuse the job", obstacle))),
            Forecast::Blocked(obstacle) => {
                let error = self.error("would accept the job, but it is not expected to start", obstacle);
                ui.warning(&format!(
                    "{error}; {}",
                    error.hint.as_deref().unwrap_or_default()
                ));
            }
            _ if self.is_delayed() => {
                ui.note(&self.delay_note());
                return Ok(());
            }
            Forecast::Untested { has_free_resources } => {
                ui.note(&self.untested_note(*has_free_resources));
            }
            Forecast::Waits => ui.note(&format!(
                "{title} would accept the job, but has no free resources for it now, and gives no start time"
            )),
            Forecast::Starts { at, queue, nodes } => {
                let place: String = [(" in queue ", queue), (" on ", nodes)]
                    .iter()
                    .filter(|(_, name)| !name.is_empty())
                    .map(|(word, name)| format!("{word}{name}"))
                    .collect();
                ui.note(&format!(
                    "{title} would accept the job, and expects to start it {}{place}",
                    self.when(*at)
                ));
                start = Some(*at);
            }
        }
        let earliest = self
            .submission
            .settings
            .begin_at
            .unwrap_or_default()
            .max(self.clusters.machine.now());
        if start.is_none_or(|start| start > earliest + SOON)
            && let Some((at, queue)) = self.soonest_other_queue()
            && start.is_none_or(|start| at + SOON < start)
        {
            ui.note(&self.other_queue_note(at, &queue));
        }
        Ok(())
    }

    /// A job with GPUs is often refused only because it names no queue that has them.
    pub(super) fn with_gpu_queue(&self, refusal: Error) -> Error {
        match self
            .submission
            .settings
            .gpus
            .as_ref()
            .and_then(|_| self.soonest_other_queue())
        {
            Some((at, queue)) => refusal.hint(self.other_queue_note(at, &queue)),
            None => refusal,
        }
    }

    fn other_queue_note(&self, at: Time, queue: &str) -> String {
        format!(
            "with --queue {} it would start {}",
            quote(queue),
            self.when(at)
        )
    }

    fn when(&self, time: Time) -> String {
        let clock = self.clusters.machine.clock();
        if time <= clock.now + SOON {
            "now".into()
        } else {
            format!("at {}", clock.show_with_distance(time))
        }
    }

    fn soonest_other_queue(&self) -> Option<(Time, String)> {
        let submitter = self.cluster.submitter().ok()?;
        let job = Job {
            gpus: self
                .submission
                .settings
                .gpus
                .as_ref()
                .map(|gpus| gpus.count),
            ..Job::default()
        };
        let mut queues = self.cluster.queues().ok()?;
        queues.retain(|queue| {
            queue.is_open_to(&job) && !self.request.queues.iter().any(|own| queue.name == own)
        });
        queues.sort_by_key(|queue| std::cmp::Reverse(queue.cpus_free));
        let mut starts = Vec::new();
        for queue in queues.iter().take(MAX_OTHER_QUEUES) {
            let mut submission = self.submission.clone();
            submission.settings.queue = Some(queue.name.to_string());
            if let Ok(Forecast::Starts { at, .. }) = submitter.forecast(&submission) {
                starts.push((at, queue.name.to_string()));
            }
        }
        starts.into_iter().min()
    }
}
