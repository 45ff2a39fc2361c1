//! `scontrol update`: its arguments, the changes that Slurm cannot make, and reading the settings
//! back.

use std::collections::{HashMap, HashSet};

use super::{
    Slurm, details,
    details::native,
    gres, reason, squeue, submit,
    submit::{megabytes, minutes},
    values,
};
use crate::{
    backend::{
        Target, Warning,
        common::update::{numbers, refusal_after_start},
    },
    error::{Error, Result},
    model::{
        Job, JobNumber, Part, SettingChange, Settings, reason::Condition, request::Gpus,
        time::timestamp, units::digits,
    },
    parallel::both,
    program,
};

const FIELDS: [&str; 19] = [
    "JobID",
    "ArrayJobID",
    "ArrayTaskID",
    "StateCompact",
    "TimeLimit",
    "NumTasks",
    "cpus-per-task",
    "tres-alloc",
    "Partition",
    "QOS",
    "Account",
    "EligibleTime",
    "Dependency",
    "WorkDir",
    "StdOut",
    "StdErr",
    "tres-per-node",
    "tres-per-job",
    "Name",
];

/// The pattern for the job's new output file, if the update has one.
fn output(slurm: &Slurm, wanted: &Settings, job: &Job) -> Option<String> {
    Some(submit::output_pattern(
        slurm,
        wanted.output.as_ref()?,
        "/".as_ref(),
        job.id.tasks().is_some(),
        "out",
    ))
}

pub fn warnings(wanted: &Settings, targets: &[Target]) -> Vec<Warning> {
    let limit = wanted.time_seconds.map(|seconds| minutes(seconds) * 60);
    let is_shortened = |job: &Job| {
        job.state.is_placed()
            && limit.is_some_and(|new| job.time_limit.seconds().is_none_or(|old| new < old))
    };
    let any = targets
        .iter()
        .any(|target| refusal(wanted, target).is_none() && target.jobs().iter().any(is_shortened));
    let text = "once a running job's time limit is shortened, only an admin can raise it again";
    if !any {
        return Vec::new();
    }
    vec![Warning {
        text: text.into(),
        destructive: false,
    }]
}

/// Why the update must not be sent: it would end the job, or Slurm cannot apply it.
pub fn refusal(wanted: &Settings, target: &Target) -> Option<String> {
    if target.job().state.is_placed() {
        let used = target
            .jobs()
            .iter()
            .filter_map(|job| job.elapsed_seconds)
            .max()
            .unwrap_or(0);
        let limit = wanted.time_seconds.map(|seconds| minutes(seconds) * 60);
        return refusal_after_start(wanted, target, used, limit);
    }
    // The CPU count per process is also in the job's environment. An update cannot change it there,
    // and srun would fail.
    let processes = target
        .jobs()
        .iter()
        .filter_map(|job| job.details().processes)
        .max()
        .filter(|count| *count > 1);
    let count = processes.filter(|_| wanted.cpus.is_some())?;
    Some(format!(
        "its CPUs are divided among {count} processes, and that cannot change; \
         '{} kill {}' and submit it again",
        program::name(),
        target.label()
    ))
}

/// The message for an owner whom Slurm denied this update.
pub fn denial(wanted: &Settings, target: &Target) -> String {
    match wanted.time_seconds {
        Some(_) if target.job().state.is_placed() => {
            "only an admin may raise the time limit of a running job; ask your cluster's support"
                .into()
        }
        Some(_) => format!(
            "that is more time than its queue allows; '{} queues' shows the limits",
            program::name()
        ),
        None => "only an admin may make that change".into(),
    }
}

/// The `Key=value` arguments of `scontrol update`. The throttle is left out, because it belongs to
/// the array and not to its tasks.
pub fn words(slurm: &Slurm, wanted: &Settings, job: &Job) -> Result<Vec<String>> {
    let text = |number: u32| number.to_string();
    let output = output(slurm, wanted, job);
    let has_error_file = ![native(job, "StdOut"), ""].contains(&native(job, "StdErr"));
    let begin = |time| {
        if time > slurm.machine.now() {
            timestamp(time).strftime("%Y-%m-%dT%H:%M:%S").to_string()
        } else {
            "now".into()
        }
    };
    let settings = [
        ("JobName", wanted.name.clone()),
        ("Partition", wanted.queue.clone()),
        ("QOS", wanted.qos.clone()),
        ("Account", wanted.account.clone()),
        (
            "TimeLimit",
            wanted
                .time_seconds
                .map(|seconds| minutes(seconds).to_string()),
        ),
        // Slurm works out none of these counts from the others.
        ("CPUsPerTask", wanted.cpus.map(text)),
        ("MinCPUsNode", wanted.cpus.map(text)),
        ("NumCPUs", wanted.cpus.map(text)),
        (
            "MinMemoryNode",
            wanted
                .memory_bytes
                .map(|bytes| megabytes(bytes).to_string()),
        ),
        ("StartTime", wanted.begin_at.map(begin)),
        (
            "Dependency",
            wanted
                .after
                .as_ref()
                .map(|after| submit::dependency(slurm, after))
                .transpose()?,
        ),
        ("WorkDir", wanted.work_dir.clone()),
        ("StdErr", output.clone().filter(|_| has_error_file)),
        ("StdOut", output),
    ];
    let mut words: Vec<String> = settings
        .into_iter()
        .filter_map(|(name, value)| Some(format!("{name}={}", value?)))
        .collect();
    if let Some(gpus) = &wanted.gpus {
        words.extend(gpu_words(gpus, job)?);
    }
    Ok(words)
}

fn gpus_in(list: &str) -> Option<Gpus> {
    gres::entries(list).iter().find_map(gres::Gres::as_gpus)
}

/// Changes the count wherever the job has asked for GPUs. Its model and its other resources stay.
fn gpu_words(wanted: &Gpus, job: &Job) -> Result<Vec<String>> {
    let requests = details::requests(job);
    if gpus_in(requests.per_task)
        .or(gpus_in(requests.per_socket))
        .is_some()
    {
        return Err(Error::refused(
            "it asks for GPUs for each process or socket, and that cannot change",
        )
        .hint("submit it again"));
    }
    let model = wanted
        .model
        .clone()
        .or(Some(job.details().gpu_model.to_string()).filter(|model| !model.is_empty()));
    let changed = |list: &str, count: u32| {
        let others: String = gres::entries(list)
            .iter()
            .filter(|entry| entry.name != "gpu")
            .map(|entry| format!(",{}", entry.text))
            .collect();
        format!(
            "gpu:{}{others}",
            Gpus {
                model: model.clone(),
                count
            }
        )
    };
    let mut words = Vec::new();
    if gpus_in(requests.per_job).is_some() {
        let list = changed(
            requests.per_job,
            wanted.count.saturating_mul(job.node_count.unwrap_or(1)),
        );
        // Each release takes the prefix that it prints.
        let prefix = requests
            .per_job
            .get(..5)
            .filter(|start| start.starts_with("gres"))
            .unwrap_or_default();
        words.push(format!("TresPerJob={prefix}{list}"));
    }
    if words.is_empty() || gpus_in(requests.per_node).is_some() {
        words.push(format!("Gres={}", changed(requests.per_node, wanted.count)));
    }
    Ok(words)
}

pub fn setting_changes(
    slurm: &Slurm,
    wanted: &Settings,
    targets: &[Target],
) -> Result<Vec<Vec<SettingChange>>> {
    let numbers = numbers(targets);
    // Without --array, tasks that differ are folded into one row with the values of one of them.
    let call = squeue::call(slurm, "settings", &numbers, &FIELDS)?.arg("--array");
    // "All states" has the jobs that have just ended, but misses some active ones before 22.05.
    let (active, all) = both(
        || slurm.query(&call),
        || slurm.query(&call.clone().arg("--states=all")),
    );
    let active = active?;
    let all = all?;
    let mut rows = HashMap::new();
    for reply in [&all, &active] {
        slurm.read_rows(
            "squeue",
            &reply.stdout,
            |[handle, array, task, rest @ ..]: [&str; FIELDS.len()]| {
                rows.insert((digits::<JobNumber>(handle)?, None), rest);
                if let Some(task) = digits::<u32>(task) {
                    rows.insert((digits(array)?, Some(task)), rest);
                }
                Some(())
            },
        )?;
    }
    let throttles = if wanted.throttle.is_some() {
        throttles(slurm, &numbers)?
    } else {
        HashMap::new()
    };
    let of_target = |target: &Target| {
        let mut seen = HashSet::new();
        let mut setting_changes = Vec::new();
        for job in target.jobs() {
            let keys: Vec<_> = match &job.id.part {
                Part::Tasks(tasks) => tasks
                    .iter()
                    .map(|task| (job.id.number, Some(task)))
                    .collect(),
                _ => vec![(job.handle, None)],
            };
            // With --array, squeue leaves out the last task of a range with a step. That task has
            // the same values as the rest of its range.
            for row in keys
                .iter()
                .filter_map(|key| rows.get(key).or(rows.get(&(job.handle, None))))
                .filter(|row| seen.insert(*row))
            {
                setting_changes.extend(of_row(
                    slurm,
                    wanted,
                    job,
                    *row,
                    throttles.get(&job.id.number).copied(),
                ));
            }
        }
        setting_changes
    };
    Ok(targets.iter().map(of_target).collect())
}

fn of_row(
    slurm: &Slurm,
    wanted: &Settings,
    job: &Job,
    row: [&str; 16],
    throttle: Option<u32>,
) -> Vec<SettingChange> {
    let [
        state,
        limit,
        tasks,
        cpus,
        tres,
        queue,
        qos,
        account,
        begin,
        dependency,
        work_dir,
        stdout,
        stderr,
        per_node,
        per_job,
        name,
    ] = row;
    let mut present = Job::default();
    values::Tres(tres).assign_to(&mut present);
    let cpus =
        digits::<u32>(cpus).map(|each| each.saturating_mul(digits(tasks).unwrap_or(1).max(1)));
    let memory = present.memory_bytes.map(|bytes| present.per_node(bytes));
    let has_started = values::state(state).is_some_and(|(_, state)| !state.is_waiting());
    let text = |setting, present, asked: &Option<String>| {
        Some(SettingChange::text(
            setting,
            values::text(present),
            asked.as_ref()?,
        ))
    };
    // Accounting keeps these names in lower case.
    let lower = |asked: &Option<String>| asked.as_ref().map(|name| name.to_lowercase());
    let output = output(slurm, wanted, job);
    let setting_changes = [
        wanted
            .name
            .as_ref()
            .map(|asked| SettingChange::text("name", name, asked)),
        wanted
            .time_seconds
            .map(|asked| SettingChange::time(values::time_limit(limit), minutes(asked) * 60)),
        wanted
            .cpus
            .map(|asked| SettingChange::count("cpus", cpus, asked)),
        wanted
            .memory_bytes
            .map(|asked| SettingChange::memory(memory, megabytes(asked) << 20)),
        wanted.gpus.as_ref().map(|asked| {
            let nodes = job.node_count.unwrap_or(1).max(1);
            let in_all = gpus_in(per_job).map(|all| Gpus {
                count: all.count.div_ceil(nodes),
                ..all
            });
            SettingChange::gpus(gpus_in(per_node).or(in_all), asked)
        }),
        wanted
            .queue
            .as_ref()
            .map(|asked| SettingChange::queue(queue, asked, has_started)),
        text("account", account, &lower(&wanted.account)),
        text("qos", qos, &lower(&wanted.qos)),
        wanted
            .begin_at
            .map(|asked| SettingChange::begin(values::time(begin), asked, &slurm.machine.clock())),
        wanted.after.as_ref().map(|asked| {
            SettingChange::after(
                &reason::dependencies(values::text(dependency), false),
                asked,
                Condition::Succeed,
            )
        }),
        wanted
            .throttle
            .map(|asked| SettingChange::count("throttle", throttle, asked)),
        text("work-dir", work_dir, &wanted.work_dir),
        text("output", stdout, &output),
        text("output", stderr, &output).filter(|_| !values::text(stderr).is_empty()),
    ];
    setting_changes.into_iter().flatten().collect()
}

/// squeue drops an array's throttle from its row as soon as one waiting task has a record of its
/// own.
fn throttles(slurm: &Slurm, numbers: &[JobNumber]) -> Result<HashMap<JobNumber, u32>> {
    let only = if let [number] = numbers {
        Some(number.to_string())
    } else {
        None
    };
    let reply = slurm.query(
        &slurm
            .call("scontrol")?
            .topic("throttles")
            .args(["--oneliner", "show", "job"])
            .args(only),
    )?;
    let throttle = |line: &str| {
        let value = |key| {
            line.split(' ')
                .take_while(|word| !word.starts_with("JobName="))
                .find_map(|word| word.strip_prefix(key))
        };
        Some((
            digits(value("ArrayJobId=")?)?,
            digits(value("ArrayTaskThrottle=")?)?,
        ))
    };
    Ok(reply
        .stdout
        .lines()
        .filter(|line| line.starts_with("JobId="))
        .filter_map(throttle)
        .collect())
}
