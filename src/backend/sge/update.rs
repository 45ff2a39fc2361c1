//! qalter: the options for a change, and the changes that it accepts but does not apply.

use jiff::tz::TimeZone;

use super::{
    Sge, act, complex::Complex, conditions, details, environments::Spread, explain, options,
    resources, values::Requests, xml::Element,
};
use crate::{
    backend::{
        NativeResult, Query, Target, Warning,
        common::{batch::Batch, comma_list, update::numbers},
    },
    error::{Error, Result},
    model::{Job, Settings, reason::Condition},
    program,
};

/// The value of `-hold_jid` that clears the dependencies. No job has this number, and `NONE` has no
/// effect.
const NO_JOB: &str = "0";

pub fn warnings(sge: &Sge, wanted: &Settings, targets: &[Target]) -> Vec<Warning> {
    let waiting = targets
        .iter()
        .map(Target::job)
        .filter(|job| job.id.tasks().is_some() && job.state.is_waiting());
    let arrays = Query::of_numbers(waiting.map(|job| job.id.number));
    if arrays.numbers.is_empty()
        || (Settings {
            throttle: None,
            begin_at: None,
            after: None,
            ..wanted.clone()
        })
        .is_empty()
    {
        return Vec::new();
    }
    let all = super::qstat::active(sge, &arrays).unwrap_or_default().items;
    if !all.iter().any(|job| job.state.is_placed()) {
        return Vec::new();
    }
    let text = "tasks that already run keep their old settings, \
                though Grid Engine will list the new ones for them";
    vec![Warning {
        text: text.into(),
        destructive: false,
    }]
}

/// Why the target cannot be updated, if there is a reason.
fn obstacle(target: &Target) -> Option<String> {
    let job = target.job();
    let name = program::name();
    let id = target.label();
    if job.state.is_placed() {
        return Some(format!(
            "it is {}, and Grid Engine would list the change but not apply it; \
             '{name} kill {id}' and submit it again",
            job.state
        ));
    }
    let whole = job.id.with_part(Default::default());
    (!target.has_all_waiting())
        .then(|| format!("Grid Engine would change every waiting task; name {whole} to do that"))
}

pub fn act(sge: &Sge, wanted: &Settings, targets: &[Target]) -> Vec<NativeResult> {
    let commands: Vec<_> = details::records(sge, &numbers(targets), |records| {
        let command =
            |target: &Target| match (obstacle(target), records.get(&target.job().id.number)) {
                (Some(why), _) => Err(NativeResult::Refused(why)),
                (_, None) => Err(NativeResult::Gone),
                (_, Some(record)) => {
                    command(sge, wanted, target.job(), record).map_err(NativeResult::not_sent)
                }
            };
        targets.iter().map(command).collect()
    })
    .unwrap_or_else(|error| vec![Err(NativeResult::not_sent(error)); targets.len()]);
    let mut plan = Batch::new();
    for (target, command) in targets.iter().zip(&commands) {
        if let Ok(command) = command {
            plan.ids_for(command.clone()).add(target.job().id.number);
        }
    }
    // A job that its dependency check has stopped must check again.
    for (target, command) in targets.iter().zip(&commands) {
        let is_checked = target
            .job()
            .details()
            .dependencies
            .iter()
            .any(|on| on.condition != Condition::End);
        if command.is_ok()
            && wanted.after.is_some()
            && is_checked
            && target.jobs().iter().any(conditions::may_have_stopped)
        {
            let clear = act::Command {
                program: "qmod",
                options: vec!["-cj".into()],
            };
            plan.ids_for(clear).add(target.job().id.number);
        }
    }
    let answers: Vec<NativeResult> = act::send(sge, plan, targets)
        .into_iter()
        .zip(commands)
        .map(|(answer, command)| command.err().unwrap_or(answer))
        .collect();
    if wanted.after.is_some() {
        refresh_scheduler(sge, wanted, targets, &answers);
    }
    answers
}

/// Makes the master send the changed jobs to its scheduler once more.
///
/// After `qalter -hold_jid`, the master sends a job first, and only then drops the predecessors that
/// have ended. The scheduler would wait for those forever. A later change corrects its copy, so
/// this gives each job the name that it already has.
fn refresh_scheduler(sge: &Sge, wanted: &Settings, targets: &[Target], answers: &[NativeResult]) {
    let mut plan = Batch::new();
    for (target, answer) in targets.iter().zip(answers) {
        if *answer == NativeResult::Accepted {
            let name = wanted.name.as_deref().unwrap_or(&target.job().name);
            let no_change = act::Command {
                program: "qalter",
                options: vec!["-N".into(), name.into()],
            };
            plan.ids_for(no_change).add(target.job().id.number);
        }
    }
    // A job may have started or ended by now, so a refusal means nothing.
    act::send(sge, plan, targets);
}

pub fn slots(record: &Element) -> u32 {
    record
        .items("JB_pe_range")
        .first()
        .and_then(|range| range.number("RN_min"))
        .unwrap_or(1)
}

/// The queues that the job will ask for.
fn queues(wanted: &Settings, record: &Element) -> Option<String> {
    wanted
        .queue
        .clone()
        .or(Some(details::queues(record)).filter(|list| !list.is_empty()))
}

pub fn memory_resources(sge: &Sge, wanted: &Settings, record: &Element) -> Result<Vec<Complex>> {
    sge.memory_resources(
        &wanted.site_names,
        &details::requests(record),
        queues(wanted, record).as_deref(),
    )
}

fn command(sge: &Sge, wanted: &Settings, job: &Job, record: &Element) -> Result<act::Command> {
    let mut words = options::common(wanted, &TimeZone::UTC)?;
    if let Some(queue) = &wanted.queue {
        explain::check_gpus_in(sge, job, record, queue)?;
    }
    if let Some(name) = &wanted.name {
        words.extend(["-N".into(), name.clone()]);
    }
    if let Some(output) = &wanted.output {
        words.extend([
            "-o".into(),
            options::output_template(output, job.id.tasks().is_some())?,
            "-j".into(),
            "y".into(),
        ]);
    }
    if let Some(after) = &wanted.after {
        let numbers = options::predecessors(sge, after)?;
        words.extend([
            "-hold_jid".into(),
            if numbers.is_empty() {
                NO_JOB.into()
            } else {
                numbers.join(",")
            },
        ]);
        if conditions::of_record(record).is_some() {
            words.extend(conditions::option(after));
        } else if conditions::are_needed(after) {
            return Err(Error::refused(
                "on Grid Engine a job can wait for a success or a failure \
                 only if it was submitted to do so",
            )
            .hint("submit it again, or use --after-any"));
        }
        if !record.items("JB_ja_ad_predecessor_list").is_empty() {
            words.extend(["-hold_jid_ad".into(), NO_JOB.into()]);
        }
    }
    let own = Some(record.get("JB_pe").into_owned()).filter(|name| !name.is_empty());
    if let Some(cpus) = wanted.cpus.filter(|cpus| *cpus > 1 || own.is_some()) {
        let queue = queues(wanted, record);
        let environment = sge.parallel_environment(
            &wanted.site_names,
            own.as_deref(),
            Spread::OneNode,
            queue.as_deref(),
        )?;
        words.extend(["-pe".into(), environment, cpus.to_string()]);
    }
    let old = details::requests(record);
    let new = requests(sge, wanted, record)?;
    if new != old {
        // `qalter -l` replaces all requests, so the unchanged ones must be sent again.
        if let Some((name, _)) = new.0.iter().find(|(_, value)| value.contains([',', ' '])) {
            return Err(Error::refused(format!(
                "its request for {name} cannot be passed to qalter, and would be lost"
            )));
        }
        words.extend([
            "-l".into(),
            comma_list(new.0.iter().map(|(name, value)| format!("{name}={value}"))),
        ]);
    }
    Ok(act::Command {
        program: "qalter",
        options: words,
    })
}

/// All requests of the job after the change.
fn requests(sge: &Sge, wanted: &Settings, record: &Element) -> Result<Requests> {
    let old = details::requests(record);
    let old_slots = slots(record);
    let new_slots = wanted.cpus.unwrap_or(old_slots);
    let mut new = if new_slots == old_slots {
        old.clone()
    } else {
        resources::for_slot_count(&*sge.read_counting()?, &old, old_slots, new_slots)?
    };
    if let Some(bytes) = wanted.memory_bytes {
        for resource in memory_resources(sge, wanted, record)? {
            new.set(resources::of_bytes(&resource, bytes, new_slots));
        }
    }
    if let Some(gpus) = &wanted.gpus {
        new.set_all(sge.gpu_requests(gpus, &wanted.site_names, &old, new_slots)?);
    }
    if let Some(limit) = wanted.time_seconds {
        new.set_all(options::time_limits(limit, &old));
    }
    Ok(new)
}
