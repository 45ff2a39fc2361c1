//! qalter and qmove: the options for a change, and the changes that PBS cannot make.

use std::collections::HashSet;

use super::{
    Pbs,
    act::{self, Command},
    chunks, conditions, job, list,
    paths::{self, Names},
    placement,
    record::Record,
    values,
};
use crate::{
    backend::{
        NativeResult, Query, Target,
        common::{batch::Batch, update::refusal_after_start},
    },
    error::{Error, Result},
    model::{Job, Settings, reason::Dependency, request::Predecessor},
};

pub fn act(pbs: &Pbs, wanted: &Settings, targets: &[Target]) -> Vec<NativeResult> {
    let records = match list::records_of(pbs, targets.iter().map(Target::job)) {
        Ok(records) => records,
        Err(error) => return vec![NativeResult::not_sent(error); targets.len()],
    };
    let mut results = vec![NativeResult::Accepted; targets.len()];
    // Each step must be within the limits of the job's queue at that time. So a job that gets more
    // time moves first, and any other job moves last.
    let mut steps = [Vec::new(), Vec::new()];
    for (position, target) in targets.iter().enumerate() {
        let job = target.job();
        let commands = match (obstacle(wanted, target), records.whole(job.id.number)) {
            (Some(why), _) => Err(NativeResult::Refused(why)),
            (_, None) => Err(NativeResult::Gone),
            (_, Some(record)) => commands(pbs, wanted, job, record).map_err(NativeResult::not_sent),
        };
        match commands {
            Ok(mut commands) => {
                if job
                    .time_limit
                    .seconds()
                    .zip(wanted.time_seconds)
                    .is_some_and(|(old, new)| new > old)
                {
                    commands.reverse();
                }
                for (step, command) in steps.iter_mut().zip(commands) {
                    step.push((position, command));
                }
            }
            Err(result) => results[position] = result,
        }
    }
    for mut step in steps {
        step.retain(|(position, _)| results[*position] == NativeResult::Accepted);
        let mut plan = Batch::new();
        for (position, command) in &step {
            plan.ids_for(command.clone())
                .add(values::local_id(targets[*position].job()));
        }
        let answers = act::send(pbs, plan, targets);
        for (position, _) in step {
            let is_running = targets[position].job().state.is_placed();
            results[position] = match answers[position].clone() {
                NativeResult::Forbidden
                    if is_running
                        && wanted.time_seconds.is_some()
                        && pbs.machine.user() == Ok(&targets[position].job().user) =>
                {
                    NativeResult::Refused("only an admin may give a running job more time".into())
                }
                answer => answer,
            };
        }
    }
    results
}

fn obstacle(wanted: &Settings, target: &Target) -> Option<String> {
    let job = target.job();
    let whole = job.id.with_part(Default::default());
    if job.id.tasks().is_some() && job.state.is_placed() {
        return Some("PBS cannot change a task that has started".into());
    } else if job.id.tasks().is_some() && !target.has_all_waiting() {
        return Some(format!(
            "PBS would change every waiting task; name {whole} to do that"
        ));
    } else if !job.state.is_placed() {
        return None;
    }
    let used = job.elapsed_seconds.unwrap_or(0);
    refusal_after_start(wanted, target, used, wanted.time_seconds)
}

/// The path that `--output` stands for.
pub fn output_path(pattern: &str, wanted: &Settings, job: &Job) -> Result<String> {
    let names = Names {
        number: &job.id.number.to_string(),
        name: wanted.name.as_deref().unwrap_or(&job.name),
        user: &job.user,
        is_array: job.id.tasks().is_some(),
    };
    paths::of_pattern(pattern, &names)
}

/// qalter and then qmove, each only if it is needed.
fn commands(pbs: &Pbs, wanted: &Settings, job: &Job, record: &Record) -> Result<Vec<Command>> {
    let mut options: Vec<String> = Vec::new();
    let mut add = |option: &str, value: Option<String>| {
        options.extend(value.into_iter().flat_map(|it| [option.into(), it]))
    };
    add("-N", wanted.name.clone());
    add("-A", wanted.account.clone());
    add("-a", wanted.begin_at.map(values::begin_option));
    add(
        "-l",
        wanted
            .time_seconds
            .map(|seconds| format!("walltime={}", values::duration(seconds))),
    );
    if wanted.cpus.is_some() || wanted.memory_bytes.is_some() || wanted.gpus.is_some() {
        let mut chunks = chunks::parse(record.text("Resource_List.select"))
            .unwrap_or(vec![chunks::Chunk::new(1)]);
        let processes: u32 = chunks
            .iter()
            .map(|it| it.count.saturating_mul(it.processes()))
            .fold(0, u32::saturating_add);
        if wanted.cpus.is_some() && processes > 1 {
            pbs.runner.ui.warn_later(format!(
                "--cpus applies to each of the {processes} processes of job {}",
                job.id.number
            ));
        }
        placement::resize(pbs, &mut chunks, wanted, record.text("Resource_List.place"))?;
        add("-l", Some(format!("select={}", chunks::write(&chunks))));
    }
    if let Some(pattern) = &wanted.output {
        add("-o", Some(output_path(pattern, wanted, job)?));
        add("-j", Some("oe".into()));
    }
    if let Some(most) = wanted.throttle {
        // To PBS, zero means that no task may run.
        let most = if most == 0 {
            job::submitted_tasks(record).count()
        } else {
            most.into()
        };
        add("-W", Some(format!("max_run_subjobs={most}")));
    }
    if let Some(after) = &wanted.after {
        add("-W", dependencies(pbs, after, job, record)?);
    }
    let queue = wanted.queue.clone().filter(|queue| job.queue != queue);
    if queue.is_some() && job.id.tasks().is_some() && job::has_begun(record) {
        return Err(Error::refused(
            "PBS cannot move an array of which a task has started",
        ));
    }
    let commands = [("qalter", options), ("qmove", Vec::from_iter(queue))];
    let needed = commands
        .into_iter()
        .filter(|(_, options)| !options.is_empty());
    Ok(needed
        .map(|(program, options)| Command {
            program,
            options,
            server: job.server(),
            is_for_one_id: false,
        })
        .collect())
}

/// qalter replaces the dependencies of each kind that it is given, and keeps the others.
fn dependencies(
    pbs: &Pbs,
    after: &[Predecessor],
    job: &Job,
    record: &Record,
) -> Result<Option<String>> {
    let again = "cancel the job and submit it again";
    let plan = conditions::plan(pbs, after)?;
    let present = conditions::parse(record.text("depend"));
    let is_kept = |on: &Dependency| after.iter().all(|new| new.condition != on.condition);
    if !plan.checked.is_empty() || !conditions::checked(record).is_empty() {
        let why =
            "on PBS, a wait for the success or the failure of an array is fixed at submission";
        return Err(Error::refused(why).hint(again));
    } else if present.iter().any(is_kept) {
        return Err(Error::refused("PBS cannot take away a dependency").hint(again));
    }
    // The old predecessor would keep its own entry, and could still delete the job.
    let old = present.into_iter().filter_map(|on| Some(on.id?.number));
    let old =
        Query::of_numbers(old.filter(|number| after.iter().all(|new| new.id.number != *number)));
    if !old.numbers.is_empty()
        && let Some(other) = list::list(pbs, &old)?.items.first()
    {
        let why = format!(
            "PBS cannot take away its dependency on job {}",
            other.id.number
        );
        return Err(Error::refused(why).hint(again));
    }
    refuse_cycle(pbs, after, job)?;
    Ok((!plan.native.is_empty()).then(|| conditions::option(&plan.native)))
}

/// PBS accepts jobs that wait for each other, and holds them for ever.
fn refuse_cycle(pbs: &Pbs, after: &[Predecessor], job: &Job) -> Result<()> {
    let own = list::of_user(pbs, &job.user)?.items;
    let records = list::records_of(pbs, own.iter())?;
    let mut earlier: Vec<_> = after.iter().map(|other| other.id.number).collect();
    let mut seen = HashSet::new();
    while let Some(number) = earlier.pop() {
        if number == job.id.number {
            return Err(Error::refused("it would wait for a job that waits for it"));
        } else if let Some(record) = records.whole(number).filter(|_| seen.insert(number)) {
            earlier.extend(
                conditions::parse(record.text("depend"))
                    .iter()
                    .filter_map(|on| Some(on.id.as_ref()?.number)),
            );
        }
    }
    Ok(())
}
