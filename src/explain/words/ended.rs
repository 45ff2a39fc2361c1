//! How a job ended, and what to do about it.

use itertools::Itertools;

use super::{Case, Folder, advice, brief, listed, waiting::ASK_SUPPORT};
use crate::{
    model::{
        JobId, Part, Reason, State, Step, TaskSet,
        details::{Diagnosis, Outlook},
        reason::{Condition, Dependency},
        signal::Signal,
        units,
    },
    program,
    program::quote,
};

impl Case<'_> {
    pub(super) fn ended(&self) -> Diagnosis {
        let job = self.job;
        let ended = |sentence: String| Diagnosis::new(Outlook::Ended, sentence);
        let after = job.elapsed_seconds.map_or(String::new(), |seconds| {
            format!(" after {}", units::duration(seconds))
        });
        let diagnosis = match job.reason.without_inference() {
            Reason::None => ended(format!("{}{after}", job.state)),
            Reason::StepFailed => {
                ended(format!("completed{after}, but {}", self.failed_steps())).fix(self.read_log())
            }
            Reason::ExitCode(code) => {
                let killed = Signal::from_exit_code(*code)
                    .map(|signal| format!("{code} is how a shell reports {}", meaning(signal)));
                let not_executable = (*code == 126)
                    .then(|| "126 is how a shell reports a program that may not be run".into());
                ended(format!("failed with exit code {code}{after}"))
                    .notes(killed.or(not_executable))
                    .fix(self.read_log())
            }
            Reason::CommandNotFound => ended(format!(
                "failed{after}: a command was not found, according to exit code 127"
            ))
            .fix(
                "check the command's spelling, \
                 and load its module or set PATH in the script itself"
                    .to_string(),
            ),
            Reason::Signal(signal) => {
                ended(format!("was killed{after} by {}", meaning(*signal))).fix(self.read_log())
            }
            Reason::OutOfMemory => {
                let size = |bytes| units::size(job.per_node(bytes));
                let each = job
                    .node_count
                    .filter(|nodes| *nodes > 1)
                    .map_or(String::new(), |n| format!("on each of {n} nodes "));
                let asked = job
                    .memory_bytes
                    .map(|bytes| format!(": {each}it asked for {}", size(bytes)));
                let peak = job
                    .limited_memory()
                    .filter(|peak| job.memory_bytes.is_some_and(|asked| *peak > asked / 2))
                    .map_or(String::new(), |peak| format!(" and reached {}", size(peak)));
                let fix = match (advice::more_memory(job), &job.details().ceiling) {
                    (Some(request), _) => self.again(&request.memory_flags()),
                    (None, Some(_)) => format!(
                        "no node of queue {} has more memory; \
                         look for another with '{} nodes', or let the program use less",
                        job.queue,
                        crate::program::name()
                    ),
                    (None, None) => self.again("a larger --memory"),
                };
                ended(format!(
                    "ran out of memory{after}{}{peak}",
                    asked.unwrap_or_default()
                ))
                .fix(fix)
            }
            Reason::GpuOutOfMemory => ended(format!("ran out of GPU memory{after}"))
                .notes(["more --memory does not help, because that is the node's memory".into()])
                .fix(format!("use a smaller batch or model, or a GPU with more memory; '{} gpus' lists the models", program::name())),
            Reason::NoDiskSpace { is_quota } => {
                let (why, note, how) = if *is_quota {
                    (
                        "a disk quota was exceeded",
                        "a quota can also limit the number of files; at many sites 'quota -s' shows yours",
                        "delete or move files until you are within your quota",
                    )
                } else {
                    (
                        "a disk was full",
                        "this may be the node's own disk, such as /tmp",
                        "free some space, or write to another disk",
                    )
                };
                ended(format!("failed{after}, because {why}")).notes([note.into()]).fix(format!("{how}; then: {}", self.again("")))
            }
            Reason::Timeout if job.details().ran_out_of_cpu_time => {
                ended(format!("reached its limit on CPU time{after}"))
                    .notes(["more --time does not help, because that is the elapsed time".into()])
                    .fix("raise that limit in the script, and submit it again".to_string())
            }
            Reason::OutputNotDelivered => ended(format!(
                "completed{after}, but its output could not be copied from {}",
                job.nodes
            ))
            .notes(["most often the directory of its log does not exist".into()])
            .fix(format!("{ASK_SUPPORT} for the copy that is kept on the node")),
            Reason::Dependency(on) => self.deleted_for_dependency(on),
            Reason::Timeout if job.started_at.is_none() => {
                ended("passed its deadline before it could start".into()).fix(self.again(""))
            }
            Reason::Timeout if !job.reached_time_limit() => {
                let limit = units::exact_duration(job.time_limit.seconds().unwrap_or_default());
                let note = "a limit on CPU time, a deadline, the end of a reservation \
                            or a used-up allowance can do that";
                ended(format!(
                    "was stopped by a limit{after}, before its time limit of {limit}"
                ))
                .notes([note.into()])
                .fix(self.read_log())
            }
            Reason::Timeout => {
                let limit = job.time_limit.seconds().map_or(String::new(), |s| {
                    format!(": its limit was {}", units::exact_duration(s))
                });
                let fix = match (advice::more_time(job), &job.details().ceiling) {
                    (Some(request), _) => self.again(&request.time_flags()),
                    (None, Some(_)) => format!(
                        "queue {} allows no more; look for another with '{} queues', \
                         split the work, or let it save its state",
                        job.queue,
                        crate::program::name()
                    ),
                    (None, None) => self.again("a longer --time"),
                };
                ended(format!("ran out of time{after}{limit}")).fix(fix)
            }
            Reason::Cancelled(by) => {
                let when = if job.started_at.is_some() {
                    after
                } else {
                    " before it started".into()
                };
                let unnamed = by
                    .is_none()
                    .then(|| "the record does not say by whom".to_string());
                ended(format!("was {}{when}", brief::words(job, self.viewer))).notes(unnamed)
            }
            Reason::NodeFailure => {
                let nodes = if job.nodes.is_empty() {
                    String::new()
                } else {
                    format!(" ({})", job.nodes)
                };
                ended(format!("was lost{after} when its node failed{nodes}")).fix(self.again(""))
            }
            Reason::Preempted => ended(format!("was preempted by a job of higher priority{after}"))
                .fix(self.again("")),
            Reason::Rejected => ended(
                "never ran: the scheduler rejected it when it was submitted".into(),
            )
            .fix(format!(
                "submit it again and read the error; \
                     '{0} nodes' and '{0} queues' show what a job can ask for",
                program::name()
            )),
            Reason::NoRecord if job.reason.is_inferred() => ended(
                "left no record: it was cancelled before it started, or never submitted".into(),
            )
            .fix(self.again("")),
            Reason::NoRecord => ended("left the queue with no record of how it ended".into())
                .notes(["a job that is cancelled before it starts may leave none, \
                     and a record can be some seconds late"
                    .into()])
                .fix(format!(
                    "wait half a minute for its record; if none comes and you did not cancel the job: {}",
                    self.again("")
                )),
            Reason::BadWorkDir(_) | Reason::BadOutputPath(_) => {
                let fix = match self.folder() {
                    Some((folder, _)) if folder.split('/').any(|name| name == "~") => {
                        "submit it again with the full path, since ~ is not expanded there".into()
                    }
                    Some((folder, Folder::Creatable)) => {
                        format!("run mkdir -p {} and submit it again", quote(&folder))
                    }
                    Some((_, Folder::NotAFile)) => "submit it again with the name of a file".into(),
                    Some((_, Folder::Usable)) => self.again(""),
                    _ => "submit it again with a directory that exists \
                          and that you may write to"
                        .into(),
                };
                ended(format!("failed at its start: {}", self.launch_failure())).fix(fix)
            }
            Reason::PrologFailed(_) | Reason::UnknownUser | Reason::LaunchFailed(_) => {
                ended(format!("failed at its start: {}", self.launch_failure()))
                    .notes([format!("if it happens again, {ASK_SUPPORT}")])
                    .fix(self.again(""))
            }
            _ if job.state == State::Failed && !job.script_has_run() => {
                ended(format!("never ran: {}", brief::words(job, self.viewer))).fix(self.again(""))
            }
            _ => ended(format!(
                "ended ({}){after}: {}",
                job.state,
                brief::words(job, self.viewer)
            ))
            .fix(self.read_log()),
        };
        let restarts = job.details().restarts.filter(|restarts| *restarts > 0);
        self.with_retries(diagnosis.notes(
            restarts.map(|restarts| format!("this was run number {}", restarts.saturating_add(1))),
        ))
    }

    fn deleted_for_dependency(&self, on: &[Dependency]) -> Diagnosis {
        let why = brief::words(self.job, self.viewer);
        let diagnosis = Diagnosis::new(
            Outlook::Ended,
            format!("was cancelled before its script began, because {why}"),
        );
        let ids = on
            .iter()
            .filter(|it| it.hopeless && it.condition != Condition::Fail)
            .filter_map(|it| it.id.as_ref())
            .map(|id| JobId {
                prefix: self.job.id.prefix,
                ..id.with_part(Part::Whole)
            })
            .join(" ");
        let name = program::name();
        if ids.is_empty() {
            diagnosis
        } else if self.job.details().can_be_retried {
            diagnosis.fix(format!("{name} retry {ids} {}", self.job.id))
        } else {
            diagnosis.fix(format!("{name} why {ids}"))
        }
    }

    /// Names the jobs that have run this one again. If they have all of its tasks, the fix is to ask
    /// about them.
    fn with_retries(&self, diagnosis: Diagnosis) -> Diagnosis {
        let details = self.job.details();
        let ids: Vec<String> = details.retried_as.iter().map(ToString::to_string).collect();
        if ids.is_empty() {
            return diagnosis;
        }
        let note = format!("was run again as job {}", listed(&ids));
        if details.is_mended {
            diagnosis
                .notes([format!("it {note}, and completed")])
                .fix(None)
        } else if details.can_be_retried {
            diagnosis.notes([format!("a part of it {note}")])
        } else {
            diagnosis.notes([format!("it {note}")]).fix(format!(
                "{} why {}",
                program::name(),
                ids.join(" ")
            ))
        }
    }

    /// The fix that tells the user to read the log. For an array it names the first task.
    fn read_log(&self) -> String {
        let id = match self.job.id.tasks().and_then(TaskSet::first) {
            Some(task) => self.job.id.with_part(Part::Tasks(TaskSet::single(task))),
            None => self.job.id.clone(),
        };
        match &self.job.details().log_tail {
            Some(tail) if tail.is_stderr => format!("{} logs {id} --stderr", program::name()),
            None if self.job.details().log_is_lost => {
                format!(
                    "find its log; '{} logs {id}' says where it was looked for",
                    program::name()
                )
            }
            _ => format!("{} logs {id}", program::name()),
        }
    }

    /// The fix that runs the job again. If its submission is not known, this names only the flags to
    /// add to it.
    fn again(&self, flags: &str) -> String {
        const LONGEST_ID: usize = 60;
        if self.job.details().can_be_retried {
            // `retry` raises each task's limit by itself, so the whole array needs no flags.
            return match self.command("retry") {
                _ if self.job.id.to_string().len() > LONGEST_ID => format!(
                    "{} retry {}",
                    program::name(),
                    self.job.id.with_part(Part::Whole)
                ),
                command if flags.starts_with("--") => format!("{command} {flags}"),
                command => command,
            };
        }
        let mut added = Vec::new();
        if !flags.is_empty() {
            added.push(flags.to_string());
        }
        if self.job.id.tasks().is_some() {
            added.push(format!("--retry {}", self.job.id.with_part(Part::Whole)));
        }
        if added.is_empty() {
            "submit it again".into()
        } else {
            format!(
                "submit it again with '{} submit {}'",
                program::name(),
                added.join(" ")
            )
        }
    }

    fn failed_steps(&self) -> String {
        const MAX_NAMED: usize = 3;
        let describe = |step: &Step| {
            let how = match (step.state, step.exit_code, step.signal) {
                (State::Failed, Some(code), _) => format!("failed with exit code {code}"),
                (State::Failed | State::Cancelled, _, Some(signal)) => {
                    format!("was killed by {signal}")
                }
                (state, ..) => format!("ended as {state}"),
            };
            format!("step {} ({}) {how}", step.label, step.name)
        };
        let failed = self
            .job
            .details()
            .steps
            .iter()
            .filter(|step| step.state.is_unsuccessful());
        let named: Vec<String> = failed.take(MAX_NAMED).map(describe).collect();
        if named.is_empty() {
            "one of its steps failed".into()
        } else {
            listed(&named)
        }
    }
}

/// The signal with its usual cause.
fn meaning(signal: Signal) -> String {
    let cause = match signal.name() {
        Some("SEGV" | "BUS") => "an invalid memory access",
        Some("ABRT") => "the program aborted",
        Some("ILL") => "an instruction that this node's CPU lacks",
        Some("FPE") => "an arithmetic error",
        Some("KILL") => "often for using too much memory",
        Some("XCPU") => "a limit on CPU time",
        Some("XFSZ") => "a limit on file size",
        Some("PIPE") => "a closed pipe",
        _ => return signal.to_string(),
    };
    format!("{signal} ({cause})")
}
