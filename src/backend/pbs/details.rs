//! The details and the usage in a job's record.

use super::{Pbs, chunks, conditions, job, paths, record::Record};
use crate::{
    backend::common,
    model::{Fields, Job, State, Usage, hostlist, reason::Holder},
};

/// `whole` is the record of the job's array, or else the job's own.
pub fn fill(pbs: &Pbs, job: &mut Job, record: &Record, whole: Option<&Record>, fields: Fields) {
    if fields.contains(Fields::USAGE) && job.started_at.is_some() {
        job.details_mut().usage = usage(record);
    }
    if fields.contains(Fields::DETAILS) {
        fill_details(job, record, whole.unwrap_or(record));
        paths::assign(pbs, job, record);
    }
}

fn fill_details(job: &mut Job, record: &Record, whole: &Record) {
    let chunks = chunks::parse(record.text("Resource_List.select")).unwrap_or_default();
    let (state, is_array) = (job.state, job.id.tasks().is_some());
    let present_run = u32::from(job.started_at.is_some());
    let is_of_own_run = !is_array || job::is_own(record);
    let details = job.details_mut();
    details.dependencies = conditions::parse(whole.text("depend"));
    common::conditions::apply(&conditions::checked(whole), &mut details.dependencies);
    details.has_fixed_dependencies = true;
    details.is_error_final = true;
    details.has_own_exit_code = true;
    details.begin_at = record.time("Execution_Time");
    details.command = command(whole);
    details.array = is_array.then(|| job::submitted_tasks(whole));
    details.throttle = job::throttle(whole);
    details.processes = record
        .number("Resource_List.mpiprocs")
        .filter(|count| *count > 1);
    details.gpu_model = chunks
        .iter()
        .find_map(chunks::Chunk::gpu_model)
        .unwrap_or_default()
        .into();
    details.required_nodes = hostlist::fold(chunks.iter().filter_map(|chunk| chunk.get("host")));
    let runs = record
        .number::<u32>("run_count")
        .filter(|_| is_of_own_run && state != State::Error);
    details.restarts = runs.map(|runs| runs.saturating_sub(present_run));
    details.suspended_by = (state == State::Suspended).then_some(Holder::Admin);
    details.native = record
        .attributes
        .iter()
        .filter(|(key, _)| key != "Variable_List")
        .map(|(key, value)| (key.to_string(), value.to_string()))
        .collect();
}

/// qsub's command line. A job that was submitted through stdin names no script in it.
fn command(record: &Record) -> Option<String> {
    let arguments = record.get("Submit_arguments")?;
    (!arguments.ends_with(" -")).then(|| format!("qsub {arguments}"))
}

/// A job that ended before its node took a sample has zeros, which are no measurements.
pub fn usage(record: &Record) -> Usage {
    let size = |key| record.size(key).filter(|bytes| *bytes > 0);
    let peak_memory_bytes = size("resources_used.mem");
    Usage {
        cpu_seconds: record
            .seconds("resources_used.cput")
            .filter(|it| *it > 0 || peak_memory_bytes.is_some())
            .map(|it| it as f64),
        peak_memory_bytes,
        peak_virtual_memory_bytes: size("resources_used.vmem"),
        ..Usage::default()
    }
}
