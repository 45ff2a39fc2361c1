//! qdel, qhold, qrls, qsig and qrerun: acting on jobs, and reading which of them were refused.
//!
//! The exit code is that of the last failure only, so the results come from the lines on stderr.

use super::{Pbs, conditions, list, record::Record, values};
use crate::{
    backend::{
        NativeResult, Target, Warning,
        common::{
            batch::Batch,
            complaints::{Complaints, NamedJob, about_all},
            history::fill_in_cancelled,
        },
    },
    error::Result,
    machine::process::{Reply, batches},
    model::{Action, Job, State, TaskSet, Word, reason::Holder, units::digits},
    program,
};

#[derive(Clone, PartialEq)]
pub struct Command {
    pub program: &'static str,
    pub options: Vec<String>,
    /// The end of each of its ids.
    pub server: Option<Word>,
    /// Whether each id needs a call of its own.
    pub is_for_one_id: bool,
}

/// The signals that a shell survives, or that are meant to end it.
const SAFE_SIGNALS: [&str; 7] = ["STOP", "CONT", "WINCH", "URG", "CHLD", "KILL", "TERM"];

pub fn warnings(action: &Action) -> Vec<Warning> {
    let Action::Signal {
        signal,
        batch: false,
    } = action
    else {
        return Vec::new();
    };
    let text = format!(
        "PBS also sends {signal} to the login shell around the script, \
         so the job can end even if its script catches the signal"
    );
    let is_safe = signal
        .name()
        .is_some_and(|name| SAFE_SIGNALS.contains(&name));
    Vec::from_iter((!is_safe).then_some(Warning {
        text,
        destructive: true,
    }))
}

pub fn act(pbs: &Pbs, action: &Action, targets: &[Target]) -> Vec<NativeResult> {
    let (mut has_history, mut records) = (false, list::Records::default());
    if matches!(action, Action::Cancel { .. }) && targets.len() > 1 {
        has_history = pbs
            .server()
            .is_ok_and(|server| list::history_seconds(&server).is_some());
        if !has_history {
            records = list::records_of(pbs, targets.iter().map(Target::job)).unwrap_or_default();
        }
    }
    let mut plan = Batch::new();
    for target in targets
        .iter()
        .filter(|target| obstacle(action, target).is_none())
    {
        let job = target.job();
        for (program, options) in programs(action, job) {
            let is_for_array =
                matches!(program, "qhold" | "qrls") || (program == "qdel" && target.is_whole());
            let ids = plan.ids_for(Command {
                program,
                options,
                server: job.server(),
                is_for_one_id: program == "qdel"
                    && !is_sure_to_be_found(job, records.whole(job.id.number), has_history),
            });
            match target.id().tasks().filter(|_| !is_for_array) {
                Some(tasks) => ids.add_tasks(job.id.number, tasks),
                None => ids.add(values::local_id(job)),
            }
        }
    }
    send(pbs, plan, targets)
        .into_iter()
        .zip(targets)
        .map(|(result, target)| match obstacle(action, target) {
            Some(why) => NativeResult::Refused(why),
            None if result == NativeResult::Forbidden
                && pbs.machine.user() == Ok(&target.job().user) =>
            {
                way_out(action, target).map_or(result, NativeResult::Refused)
            }
            None => result,
        })
        .collect()
}

/// The server of version 23.06 can crash if qdel gets several ids and it has no record for one of them,
/// as for a waiting task. So only jobs that are sure to have a record share a call. The others are not
/// all sent alone, because each call takes one of about 500 ports of this machine for a minute.
fn is_sure_to_be_found(job: &Job, record: Option<&Record>, has_history: bool) -> bool {
    // Without history, a job can also vanish because the one that it depends on has been cancelled.
    let has_predecessor = || record.is_none_or(|it| !conditions::unmet(it).is_empty());
    job.id.tasks().is_none() && (has_history || (job.state.is_waiting() && !has_predecessor()))
}

fn obstacle(action: &Action, target: &Target) -> Option<String> {
    let whole = target.job().id.with_part(Default::default());
    match action {
        Action::Signal { batch: true, .. } => {
            Some("PBS signals all processes of a job, and cannot signal only its script; leave out --batch".into())
        }
        Action::Hold | Action::Release if target.job().id.tasks().is_some() && !target.has_all_waiting() => {
            Some(format!("PBS would {} every waiting task; name {whole} to do that", action.name()))
        }
        _ => None,
    }
}

/// What the owner can do in place of an action that only an admin may take.
fn way_out(action: &Action, target: &Target) -> Option<String> {
    let (name, id) = (program::name(), target.label());
    match action {
        Action::Suspend => Some(format!(
            "only an admin may suspend a job; '{name} kill {id} --signal STOP' pauses its processes, \
             and CONT lets them go on"
        )),
        Action::Requeue => Some(format!(
            "only an admin may requeue a job; '{name} kill {id}', '{name} wait {id}' and '{name} retry {id}' run it again"
        )),
        _ => None,
    }
}

fn programs(action: &Action, job: &Job) -> Vec<(&'static str, Vec<String>)> {
    let with =
        |program, options: &[&str]| (program, options.iter().map(ToString::to_string).collect());
    match action {
        Action::Cancel { force: true } => vec![with("qdel", &["-W", "force"])],
        Action::Cancel { .. } => vec![with("qdel", &[])],
        Action::Signal { signal, .. } => {
            // A node may number its signals differently.
            vec![with(
                "qsig",
                &[
                    "-s",
                    &signal.name().map_or(signal.0.to_string(), String::from),
                ],
            )]
        }
        Action::Hold => vec![with("qhold", &[])],
        // The system's hold also keeps a job waiting for others, so it stays if there are any.
        Action::Release if job.hold == Some(Holder::Admin) => {
            let kinds = if job.details().dependencies.is_empty() {
                "os"
            } else {
                "o"
            };
            vec![with("qrls", &[]), with("qrls", &["-h", kinds])]
        }
        Action::Release => vec![with("qrls", &[])],
        Action::Suspend => vec![with("qsig", &["-s", "suspend"])],
        Action::Resume => vec![with("qsig", &["-s", "resume"])],
        Action::Requeue if job.state == State::Error => vec![with("qrls", &["-h", "s"])],
        Action::Requeue => vec![with("qrerun", &[])],
        Action::Update(_) => Vec::new(),
    }
}

/// Runs the commands in batches, and returns the result for each target.
pub fn send(pbs: &Pbs, plan: Batch<Command>, targets: &[Target]) -> Vec<NativeResult> {
    let mut complaints = Complaints::default();
    let mut outage = None;
    for (
        Command {
            program,
            options,
            server,
            is_for_one_id,
        },
        ids,
    ) in plan.into_commands(values::task_ids)
    {
        let ids: Vec<String> = ids
            .into_iter()
            .map(|id| values::with_server(id, server))
            .collect();
        let calls: Vec<&[String]> = if is_for_one_id {
            ids.chunks(1).collect()
        } else {
            batches(&ids).collect()
        };
        for batch in calls {
            let for_all = |result| about_all(batch, named_job, result);
            if let Some(error) = outage.clone() {
                complaints.extend(for_all(NativeResult::not_sent(error)));
                continue;
            }
            match pbs.run_unchecked(&pbs.call(program).args(&options).args(batch).mutating()) {
                Err(error) => {
                    outage = Some(error.clone());
                    complaints.extend(for_all(NativeResult::NoAnswer(error)));
                }
                Ok(reply) => {
                    for (named, result) in read_complaints(program, &reply) {
                        match named {
                            Some(named) => complaints.extend([(named, result)]),
                            // Only the state of each job can show which one has finished.
                            None if result == NativeResult::Gone && batch.len() > 1 => {}
                            None => complaints.extend(for_all(result)),
                        }
                    }
                }
            }
        }
    }
    targets
        .iter()
        .map(|target| complaints.result_for(target))
        .collect()
}

/// Reads `12`, `12[].head`, `12[3].head` or `12[3-9:2].head`.
fn named_job(word: &str) -> Option<NamedJob> {
    let id = word.split('.').next()?;
    let (number, index) = id
        .strip_suffix(']')
        .and_then(|id| id.split_once('['))
        .unwrap_or((id, ""));
    Some(NamedJob {
        number: digits(number)?,
        tasks: TaskSet::parse(index),
        step: None,
    })
}

/// The errors in a reply. Most end with the id that they are about.
fn read_complaints(program: &str, reply: &Reply) -> Vec<(Option<NamedJob>, NativeResult)> {
    let complaint = |line: &str| {
        let text = line.strip_prefix(program)?.strip_prefix(':')?.trim();
        let (before, last) = text.rsplit_once(' ').unwrap_or((text, ""));
        let named = named_job(last);
        let says = |phrase: &str| text.contains(phrase);
        let is_ending = says("invalid for state") && program == "qdel";
        let result = if says("Unauthorized Request") {
            NativeResult::Forbidden
        } else if says("Unknown Job Id") || says("has finished") || is_ending {
            NativeResult::Gone
        } else {
            let words = if named.is_some() { before.trim() } else { text };
            NativeResult::Refused(format!("PBS says: {words}"))
        };
        Some((named, result))
    };
    let mut found: Vec<_> = reply.stderr.lines().filter_map(complaint).collect();
    if found.is_empty() && !reply.succeeded() {
        let said = reply.lines().next().unwrap_or("nothing");
        found.push((
            None,
            NativeResult::Refused(format!("PBS says: {said:.300}")),
        ));
    }
    found
}

/// A job of which no record is kept counts as cancelled once it has left the queue.
pub fn endings(pbs: &Pbs, cancelled: &[&Job]) -> Result<Vec<Job>> {
    let query = list::quiet_query(cancelled.iter().map(|job| job.id.number));
    let mut jobs = list::list(pbs, &query)?.items;
    jobs.retain(|job| !job.lacks_record());
    fill_in_cancelled(&mut jobs, cancelled.iter().copied());
    Ok(jobs)
}
