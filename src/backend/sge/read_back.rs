//! Compares a job's current settings with the ones that `update` asks for.

use jiff::tz::TimeZone;

use super::{
    Sge, details, options, resources,
    update::{memory_resources, slots},
    values,
    xml::Element,
};
use crate::{
    backend::{
        Target,
        common::{comma_list, update::numbers},
    },
    error::{Error, Result},
    model::{Job, SettingChange, Settings, reason::Condition, request::Gpus},
};

pub fn setting_changes(
    sge: &Sge,
    wanted: &Settings,
    targets: &[Target],
) -> Result<Vec<Vec<SettingChange>>> {
    options::common(wanted, &TimeZone::UTC)?;
    if let Some(name) = &wanted.name {
        options::check_name(name)?;
    }
    options::predecessors(sge, wanted.after.as_deref().unwrap_or_default())?;
    details::records(sge, &numbers(targets), |records| {
        let of_target = |target: &Target| match records.get(&target.job().id.number) {
            Some(record) => of_record(sge, wanted, target.job(), record),
            None => Ok(Vec::new()),
        };
        targets.iter().map(of_target).collect()
    })?
}

fn of_record(
    sge: &Sge,
    wanted: &Settings,
    job: &Job,
    record: &Element,
) -> Result<Vec<SettingChange>> {
    let mut present = job.clone();
    details::fill(&mut present, record, &sge.counting(), sge.machine.now());
    let details = present.details();
    let requests = details::requests(record);
    let slots = slots(record);
    let new_slots = wanted.cpus.unwrap_or(slots);
    let memory = |asked| {
        let mut each = Vec::new();
        for resource in memory_resources(sge, wanted, record)? {
            let total = |value: &str, slots| {
                Some(values::size(value)?.saturating_mul(resource.times(slots, 1).into()))
            };
            let kept = total(
                &resources::of_bytes(&resource, asked, new_slots).1,
                new_slots,
            )
            .unwrap_or(asked);
            each.push(SettingChange::memory(
                requests
                    .get(&resource.name)
                    .and_then(|value| total(value, slots)),
                kept,
            ));
        }
        // The change counts as done only if every memory resource has the new value.
        Ok::<_, Error>(each.into_iter().min_by_key(|change| change.is_met))
    };
    let gpus = |asked: &Gpus| {
        let new = sge.gpu_requests(asked, &wanted.site_names, &requests, new_slots)?;
        let is_met = new.iter().all(|(name, value)| {
            requests
                .get(name)
                .is_some_and(|own| own.eq_ignore_ascii_case(value))
        });
        let count = sge.counting().gpus_of(
            &requests,
            &Job {
                cpus: Some(slots),
                ..present.clone()
            },
        );
        let own = count
            .filter(|count| *count > 0)
            .map(|count| Gpus { model: None, count });
        Ok::<_, Error>(SettingChange::gpus(
            if is_met { Some(asked.clone()) } else { own },
            asked,
        ))
    };
    let output = |pattern: &String| {
        let asked = options::output_template(pattern, job.id.tasks().is_some())?;
        let paths = comma_list(
            record
                .items("JB_stdout_path_list")
                .iter()
                .map(|entry| entry.get("PN_path")),
        );
        let change = SettingChange::text("output", &paths, &asked[1..]);
        Ok::<_, Error>(SettingChange {
            is_met: change.is_met && record.get("JB_merge_stderr") == "true",
            ..change
        })
    };
    let text = |setting, present: &str, asked: &Option<String>| {
        Some(SettingChange::text(setting, present, asked.as_ref()?))
    };
    let setting_changes = [
        text("name", &record.get("JB_job_name"), &wanted.name),
        wanted
            .time_seconds
            .map(|asked| SettingChange::time(requests.time_limit(), asked)),
        wanted
            .cpus
            .map(|asked| SettingChange::count("cpus", Some(slots), asked)),
        wanted.memory_bytes.map(memory).transpose()?.flatten(),
        wanted.gpus.as_ref().map(gpus).transpose()?,
        wanted
            .queue
            .as_ref()
            .map(|asked| SettingChange::queue(&details::queues(record), asked, false)),
        text("account", &present.account, &wanted.account),
        wanted
            .begin_at
            .map(|asked| SettingChange::begin(details.begin_at, asked, &sge.machine.clock())),
        wanted
            .after
            .as_ref()
            .map(|asked| SettingChange::after(&details.dependencies, asked, Condition::End)),
        wanted
            .throttle
            .map(|asked| SettingChange::count("throttle", details.throttle, asked)),
        text("work-dir", &present.work_dir, &wanted.work_dir),
        wanted.output.as_ref().map(output).transpose()?,
    ];
    Ok(setting_changes.into_iter().flatten().collect())
}
