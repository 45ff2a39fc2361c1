//! The `-pe` and `-l` options of a submission, from its flags, its script and the default requests.

use super::{Sge, defaults, environments::Spread, options, paths, resources, values::Requests};
use crate::{
    error::Result,
    model::{Submission, hostlist, units::digits},
};

/// Builds the options. `given` has the script's directives and the native options from the command
/// line.
pub fn options(sge: &Sge, submission: &Submission, given: &[String]) -> Result<Vec<String>> {
    let settings = &submission.settings;
    let mut words = Vec::new();
    let in_script = Requests::in_options(&given.join(" "));
    let given = &defaults::after_last_clear([&defaults::options(sge), given].concat());
    let own = given
        .windows(3)
        .rev()
        .find(|words| words[0] == "-pe")
        .map(|words| (&words[1], &words[2]));
    let own_slots = own
        .and_then(|(_, range)| range.split(['-', ',']).find_map(digits))
        .unwrap_or(1);
    let options = &submission.options;
    let processes = options.processes.or(options.nodes);
    let asked = settings.cpus.or(processes).map(|_| {
        settings
            .cpus
            .unwrap_or(1)
            .saturating_mul(processes.unwrap_or(1))
    });
    let slots = asked.unwrap_or(own_slots);
    let spread = Spread::of(submission, slots)?;
    let slots_on_host = if let Spread::PerNode(each) = spread {
        each
    } else {
        slots
    };
    let queue = settings.queue.as_deref().or(paths::option(given, "-q"));
    if asked.is_some() && (slots > 1 || own.is_some()) {
        // The script's own environment may not give the nodes that a flag asks for.
        let own = own
            .map(|(name, _)| name.as_str())
            .filter(|_| options.nodes <= Some(1));
        let environment = sge.parallel_environment(&settings.site_names, own, spread, queue)?;
        words.extend(["-pe".into(), environment, slots.to_string()]);
    }
    let already = Requests::in_options(&given.join(" "));
    let mut requests = Vec::new();
    if slots != own_slots && !in_script.0.is_empty() {
        requests = totals_kept(sge, submission, &in_script, own_slots, slots)?;
    }
    if let Some(limit) = settings.time_seconds {
        requests.extend(options::time_limits(limit, &already));
    }
    let by_cpu = options
        .memory_bytes_per_cpu
        .map(|each| each.saturating_mul(slots_on_host.into()));
    if let Some(bytes) = settings.memory_bytes.or(by_cpu) {
        let all = sge.memory_resources(&settings.site_names, &already, queue)?;
        requests.extend(
            all.iter()
                .map(|resource| resources::of_bytes(resource, bytes, slots_on_host)),
        );
    } else {
        warn_of_forced_memory(sge, &already, queue);
    }
    if let Some(gpus) = &settings.gpus {
        requests.extend(sge.gpu_requests(gpus, &settings.site_names, &already, slots_on_host)?);
    }
    if options.exclusive {
        requests.push(sge.exclusive_request()?);
    }
    // qsub would read the brackets in `node[1-3]` as a character class, so the list is expanded.
    let any_of = |list: &String| {
        hostlist::expand(list).map_or_else(|| list.replace(',', "|"), |names| names.join("|"))
    };
    if let Some(list) = &options.node {
        requests.push(("hostname".into(), any_of(list)));
    }
    for (name, value) in &requests {
        words.extend(["-l".into(), format!("{name}={value}")]);
    }
    Ok(words)
}

/// Recomputes the script's per-slot requests, so that `--cpus` keeps the number of GPUs and does
/// not reduce the total memory. For example, 2G for each of 4 slots becomes 4G for each of 2.
fn totals_kept(
    sge: &Sge,
    submission: &Submission,
    in_script: &Requests,
    own_slots: u32,
    slots: u32,
) -> Result<Vec<(String, String)>> {
    let counting = sge.counting();
    let mut old = counting.with_full_names(in_script);
    old.0.retain(|(name, _)| {
        if counting.is_memory(name) {
            slots < own_slots && submission.settings.memory_bytes.is_none()
        } else {
            submission.settings.gpus.is_none()
        }
    });
    let mut new = resources::for_slot_count(&counting, &old, own_slots, slots)?.0;
    new.retain(|request| !old.0.contains(request));
    Ok(new)
}

/// Warns if the job lacks a forced memory resource. qsub accepts such a job, but it never starts.
fn warn_of_forced_memory(sge: &Sge, already: &Requests, queue: Option<&str>) {
    let counting = sge.counting();
    let already = counting.with_full_names(already);
    let mut lacking: Vec<_> = counting
        .memory
        .iter()
        .filter(|it| it.is_forced && already.get(&it.name).is_none())
        .collect();
    if !lacking.is_empty() {
        sge.keep_common(&mut lacking, queue);
    }
    if let Some(resource) = lacking.first() {
        sge.runner.ui.warn_later(format!(
            "this site's hosts take only jobs that ask for {}; --memory does that",
            resource.name
        ));
    }
}
