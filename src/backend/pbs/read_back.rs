//! Compares a job's current settings with the ones that `update` asks for.

use super::{
    Pbs, chunks, conditions, job, list, paths, placement, record::Record, request, update,
};
use crate::{
    backend::Target,
    error::{Error, Result},
    model::{Job, SettingChange, Settings, TimeLimit, reason::Condition},
};

pub fn setting_changes(
    pbs: &Pbs,
    wanted: &Settings,
    targets: &[Target],
) -> Result<Vec<Vec<SettingChange>>> {
    request::check(wanted)?;
    if wanted.work_dir.is_some() {
        return Err(Error::usage("PBS cannot change the directory of a job")
            .hint("cancel it, and submit it again with --work-dir"));
    }
    let records = list::records_of(pbs, targets.iter().map(Target::job))?;
    let of_target = |target: &Target| match records.whole(target.job().id.number) {
        Some(record) => of_record(pbs, wanted, target.job(), record),
        None => Ok(Vec::new()),
    };
    targets.iter().map(of_target).collect()
}

fn of_record(
    pbs: &Pbs,
    wanted: &Settings,
    job: &Job,
    record: &Record,
) -> Result<Vec<SettingChange>> {
    let place = record.text("Resource_List.place");
    let chunks = chunks::parse(record.text("Resource_List.select")).unwrap_or_default();
    let first = chunks.first().cloned().unwrap_or(chunks::Chunk::new(1));
    let memory_bytes = placement::amount_on_a_node(&first, place, "mem");
    let limit = record
        .seconds("Resource_List.walltime")
        .map_or(TimeLimit::Unknown, TimeLimit::Seconds);
    let text = |setting, key, asked: &Option<String>| {
        Some(SettingChange::text(
            setting,
            record.text(key),
            asked.as_ref()?,
        ))
    };
    let output = |pattern: &String| {
        let present = paths::without_host(record.text("Output_Path"));
        let change = SettingChange::text(
            "output",
            present,
            &update::output_path(pattern, wanted, job)?,
        );
        Ok::<_, Error>(SettingChange {
            is_met: change.is_met && record.text("Join_Path") == "oe",
            ..change
        })
    };
    let queue = |asked: &String| {
        // A routing queue passes the job on.
        let queues = pbs.queue_records().unwrap_or_default();
        let routed = queues
            .iter()
            .filter(|it| it.name == asked)
            .flat_map(|it| super::site::destinations(it, &queues));
        let is_met = routed.into_iter().any(|it| it.name == record.text("queue"))
            && job.queue != record.text("queue");
        let change = SettingChange::text("queue", record.text("queue"), asked);
        SettingChange {
            is_met: change.is_met || is_met,
            ..change
        }
    };
    let throttle = |asked: u32| {
        let is_limit = u64::from(asked) < job::submitted_tasks(record).count();
        SettingChange::count(
            "throttle",
            job::throttle(record),
            if is_limit { asked } else { 0 },
        )
    };
    let begin_at = record.time("Execution_Time");
    let changes = [
        text("name", "Job_Name", &wanted.name),
        wanted
            .time_seconds
            .map(|asked| SettingChange::time(limit, asked)),
        wanted
            .cpus
            .map(|asked| SettingChange::count("cpus", Some(first.cpus_for_each_process()), asked)),
        wanted
            .memory_bytes
            .map(|asked| SettingChange::memory(memory_bytes, asked.next_multiple_of(1024))),
        wanted
            .gpus
            .as_ref()
            .map(|asked| SettingChange::gpus(placement::gpus_on_a_node(&first, place), asked)),
        wanted.queue.as_ref().map(queue),
        text("account", "Account_Name", &wanted.account),
        wanted
            .begin_at
            .map(|asked| SettingChange::begin(begin_at, asked, &pbs.machine.clock())),
        wanted.after.as_ref().map(|asked| {
            SettingChange::after(&conditions::unmet(record), asked, Condition::Succeed)
        }),
        wanted.throttle.map(throttle),
        wanted.output.as_ref().map(output).transpose()?,
    ];
    Ok(changes.into_iter().flatten().collect())
}
