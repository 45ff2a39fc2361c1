//! Loads the details of jobs: from squeue while the controller has them, and from sacct afterwards.

use std::{collections::HashMap, thread};

use itertools::Itertools;

use super::{Slurm, config, gres, paths, reason, sacct, script, squeue, step_manager, values};
use crate::{
    backend::common::{sorted_unique, without_environment},
    error::Result,
    model::{Job, JobNumber, Reason, State, Step, TaskSet, Time, time::DAY, units::digits},
    parallel::{both, join},
};

const LIVE_FIELDS: [&str; 30] = [
    "JobID",
    "ArrayJobID",
    "ArrayTaskID",
    "State",
    "Reason",
    "Dependency",
    "Command",
    "StdOut",
    "StdErr",
    "BatchFlag",
    "BatchHost",
    "RestartCnt",
    "Requeue",
    "EligibleTime",
    "NumTasks",
    "cpus-per-task",
    "MinMemory",
    "tres-alloc",
    "tres-per-job",
    "tres-per-node",
    "tres-per-socket",
    "tres-per-task",
    "SubmitTime",
    "OverSubscribe",
    "Feature",
    "ReqNodes",
    "SchedNodes",
    "Reservation",
    "Licenses",
    "Comment",
];

/// The first eight fields exist in every version. If another one is missing, we request `Cluster`
/// in its position.
const PAST_FIELDS: [&str; 14] = [
    "JobIDRaw",
    "State",
    "ExitCode",
    "DerivedExitCode",
    "Constraints",
    "Submit",
    "End",
    "ReqCPUS",
    "Reservation",
    "SubmitLine",
    "StdOut",
    "StdErr",
    "Restarts",
    "FailedNode",
];

pub fn load_details(slurm: &Slurm, jobs: &mut [Job]) -> Result<()> {
    let numbers = |test: fn(&Job) -> bool| {
        sorted_unique(jobs.iter().filter(|job| test(job)).map(|job| job.id.number))
    };
    let placed = numbers(|job| job.state.is_placed());
    // Only the command line in accounting says which tasks an array was submitted with.
    let recorded = numbers(|job| job.ended || job.id.tasks().is_some());
    let (past, live, steps) = thread::scope(|scope| {
        let past = scope.spawn(|| past_rows(slurm, &recorded));
        let live = scope.spawn(|| live_rows_of(slurm, jobs));
        let steps = running_steps(slurm, &placed);
        (join(past), join(live), steps)
    });
    // Use the sources that answered, and return the first error at the end.
    let result = live
        .as_ref()
        .and(past.as_ref())
        .and(steps.as_ref())
        .map(drop)
        .map_err(Clone::clone);
    let live = live.unwrap_or_default();
    let past = past.unwrap_or_default();
    let steps = steps.unwrap_or_default();
    let mut options = HashMap::new();
    for job in jobs.iter_mut() {
        let live = live_row(job, &live);
        if let Some(row) = past_row(job, &past) {
            let line = field(row, "SubmitLine");
            let options = options
                .entry((job.id.number, job.user.clone()))
                .or_insert_with(|| paths::submitted_options(slurm, job, line));
            let array =
                script::option(&options.words, "-a", "--array").and_then(TaskSet::parse_throttled);
            job.details_mut().array = array.map(|(tasks, _)| tasks);
            job.details_mut().first_submitted_at = first_submitted_at(job, &past);
            if job.ended {
                from_accounting(slurm, job, row, options);
                let doubt = doubt_about_exit_code(job)
                    .filter(|_| live.is_none() && !config::is_at_least(slurm, (25, 11)));
                job.details_mut().remarks.extend(doubt);
            }
        }
        if let Some(row) = live {
            from_controller(job, row);
        }
        if job.state.is_placed() {
            job.details_mut().steps = steps.get(&job.handle).cloned().unwrap_or_default();
        }
    }
    step_manager::add_steps(slurm, jobs);
    result
}

/// The fields that are set, by Slurm's names for them.
pub type Row = Vec<(String, String)>;

/// The controller's row, unless it is of a newer job with the same number.
pub fn live_row<'a>(job: &Job, rows: &'a HashMap<JobNumber, Row>) -> Option<&'a Row> {
    rows.get(&job.handle)
        .filter(|row| job.overlaps(values::time(field(row, "SubmitTime")), None))
}

/// Accounting's newest row of this job, among those of all jobs that have had its number.
pub fn past_row<'a>(job: &Job, rows: &'a HashMap<JobNumber, Vec<Row>>) -> Option<&'a Row> {
    let time = |row, name| values::time(field(row, name));
    rows.get(&job.handle)?
        .iter()
        .filter(|row| job.overlaps(time(row, "Submit"), time(row, "End")))
        .max_by_key(|row| time(row, "Submit"))
}

/// The submit time of the job's first run. A requeue starts a new row with a new submit time, soon
/// after the end of the run before.
fn first_submitted_at(job: &Job, rows: &HashMap<JobNumber, Vec<Row>>) -> Option<Time> {
    let time = |row, name| values::time(field(row, name));
    let runs = rows
        .get(&job.handle)?
        .iter()
        .filter_map(|row| time(row, "Submit").zip(time(row, "End")));
    let mut first = job.submitted_at?;
    for (submitted, ended) in runs.sorted().rev() {
        if submitted < first && first - ended < DAY {
            first = submitted;
        }
    }
    Some(first)
}

/// One of Slurm's own fields. The job's details must be loaded.
pub fn native<'a>(job: &'a Job, name: &str) -> &'a str {
    field(&job.details().native, name)
}

/// The job's requests for generic resources. Its details must be loaded.
pub fn requests(job: &Job) -> gres::Requests<'_> {
    let [per_job, per_node, per_socket, per_task] = [
        "tres-per-job",
        "tres-per-node",
        "tres-per-socket",
        "tres-per-task",
    ]
    .map(|name| native(job, name));
    gres::Requests {
        per_job,
        per_node,
        per_socket,
        per_task,
    }
}

pub fn field<'a>(row: &'a Row, name: &str) -> &'a str {
    row.iter()
        .find(|(key, _)| key == name)
        .map_or("", |(_, value)| value)
}

fn row<'a>(fields: impl Iterator<Item = (&'a str, &'a str)>) -> Row {
    fields
        .filter(|(_, value)| !values::text(value).is_empty())
        .map(|(name, value)| (name.into(), value.into()))
        .collect()
}

/// The controller's rows of these jobs. A pending task that squeue has folded into the row of its
/// array is asked for again, by the number of its own record.
fn live_rows_of(slurm: &Slurm, jobs: &[Job]) -> Result<HashMap<JobNumber, Row>> {
    let mut rows = live_rows(slurm, &sorted_unique(jobs.iter().map(|job| job.id.number)))?;
    let folded = jobs
        .iter()
        .filter(|job| job.state.is_waiting() && job.task().is_some())
        .filter(|job| job.handle != job.id.number && !rows.contains_key(&job.handle));
    for handles in sorted_unique(folded.map(|job| job.handle)).chunks(squeue::MAX_IDS) {
        rows.extend(live_rows(slurm, handles)?);
    }
    Ok(rows)
}

pub fn live_rows(slurm: &Slurm, numbers: &[JobNumber]) -> Result<HashMap<JobNumber, Row>> {
    let call = squeue::call(slurm, "details", numbers, &LIVE_FIELDS)?;
    // "All states" misses some active jobs before 22.05, so those are asked for again.
    let (active, all) = both(
        || slurm.query(&call),
        || slurm.query(&call.clone().arg("--states=all")),
    );
    let mut rows = HashMap::new();
    for reply in [all?, active?] {
        slurm.read_rows(
            "squeue",
            &reply.stdout,
            |fields: [&str; LIVE_FIELDS.len()]| {
                rows.insert(digits(fields[0])?, row(LIVE_FIELDS.into_iter().zip(fields)));
                Some(())
            },
        )?;
    }
    Ok(rows)
}

fn from_controller(job: &mut Job, row: &Row) {
    let pattern = |name| {
        Some(field(row, name))
            .filter(|pattern| !pattern.is_empty() && !paths::is_placeholder(pattern, job))
    };
    let (output, error) = (pattern("StdOut"), pattern("StdErr"));
    let throttle =
        TaskSet::parse_throttled(field(row, "ArrayTaskID")).and_then(|(_, throttle)| throttle);
    if let Reason::Throttle(unknown @ None) = &mut job.reason {
        *unknown = throttle;
    }
    let begin_at = if let Reason::BeginTime(time) = job.reason {
        time
    } else {
        None
    };
    let details = job.details_mut();
    details.command = Some(field(row, "Command").into())
        .filter(|c: &String| !c.is_empty())
        .or(details.command.take());
    details.dependencies = reason::dependencies(
        field(row, "Dependency"),
        field(row, "Reason") == "DependencyNeverSatisfied",
    );
    details.throttle = throttle;
    details.begin_at = begin_at;
    details.restarts = digits(field(row, "RestartCnt"));
    details.processes = digits(field(row, "NumTasks"));
    details.required_nodes = field(row, "ReqNodes").into();
    details
        .native
        .retain(|(name, _)| field(row, name).is_empty());
    details.native.splice(..0, row.iter().cloned());
    job.details_mut().gpu_model = requests(job)
        .entries()
        .iter()
        .find(|gres| gres.name == "gpu")
        .map(|gres| gres.model.into())
        .unwrap_or_default();
    job.details_mut().has_gpu_slices |= gres::is_slice(&job.details().gpu_model);
    // An interactive job writes to its terminal.
    if field(row, "BatchFlag") != "0" {
        paths::assign(job, output, error, false);
    }
}

pub fn past_rows(slurm: &Slurm, numbers: &[JobNumber]) -> Result<HashMap<JobNumber, Vec<Row>>> {
    let mut rows: HashMap<JobNumber, Vec<Row>> = HashMap::new();
    if numbers.is_empty() || slurm.machine.find("sacct").is_none() {
        return Ok(rows);
    }
    // One field that this version lacks would fail the whole query.
    let known = slurm.run(&slurm.call("sacct")?.topic("fields").arg("--helpformat"))?;
    let is_known = |name: &str| {
        PAST_FIELDS[..8].contains(&name) || known.stdout.split_whitespace().any(|word| word == name)
    };
    let fields = PAST_FIELDS.map(|name| if is_known(name) { name } else { "Cluster" });
    let call = sacct::call(slurm, "details", &fields)?.args(["--allocations", "--duplicates"]);
    sacct::read_batches(
        slurm,
        &call,
        numbers,
        |values: [&str; PAST_FIELDS.len()]| {
            let named = fields
                .into_iter()
                .zip(values)
                .filter(|(name, _)| *name != "Cluster");
            rows.entry(digits(values[0])?).or_default().push(row(named));
            Some(())
        },
    )?;
    Ok(rows)
}

fn from_accounting(slurm: &Slurm, job: &mut Job, row: &Row, options: &paths::Options) {
    let stored = |name| Some(field(row, name)).filter(|pattern| !pattern.is_empty());
    let details = job.details_mut();
    details.command = stored("SubmitLine").map(|line| without_environment(line, "--export"));
    details.restarts = digits(field(row, "Restarts"));
    details.native = row
        .iter()
        .filter(|(name, _)| name != "SubmitLine")
        .cloned()
        .collect();
    match stored("StdOut") {
        Some(output) => paths::assign(job, Some(output), stored("StdErr"), false),
        // An interactive job writes to its terminal.
        None if ["srun ", "salloc "]
            .iter()
            .any(|start| field(row, "SubmitLine").starts_with(start))
            && script::option(&options.words, "-o", "--output").is_none() => {}
        None => paths::guess(slurm, job, options),
    }
}

/// Before 25.11, accounting keeps only seven bits of an exit code, so 137 becomes 9. Returns a
/// remark for the codes where the larger value is common.
fn doubt_about_exit_code(job: &Job) -> Option<String> {
    let code = job
        .exit_code
        .filter(|code| [6, 9, 11, 15, 127].contains(code))?;
    Some(format!(
        "Slurm's accounting may record exit code {} as {code}",
        code + 128
    ))
}

fn running_steps(slurm: &Slurm, numbers: &[JobNumber]) -> Result<HashMap<JobNumber, Vec<Step>>> {
    let mut steps: HashMap<JobNumber, Vec<Step>> = HashMap::new();
    if numbers.is_empty() {
        return Ok(steps);
    }
    let fields = [
        "JobID",
        "StepID",
        "StepState",
        "NumTasks",
        "Nodes",
        "TimeUsed",
        "StepName",
    ];
    // With `--jobs`, squeue leaves out the steps of array tasks and of later components.
    let reply = slurm.query(&squeue::call(slurm, "steps", &[], &fields)?.arg("--steps"))?;
    slurm.read_rows(
        "squeue",
        &reply.stdout,
        |[handle, id, state, tasks, nodes, used, name]| {
            steps.entry(digits(handle)?).or_default().push(Step {
                label: id.split_once('.')?.1.into(),
                name: name.into(),
                state: values::state(state).map_or(State::Unknown, |(_, state)| state),
                nodes: nodes.into(),
                tasks: digits(tasks),
                elapsed_seconds: values::seconds(used),
                ..Step::default()
            });
            Some(())
        },
    )?;
    Ok(steps)
}
