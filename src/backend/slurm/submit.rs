//! sbatch: the options for a submission, and the id in its answer.

use std::path::Path;

use super::{Slurm, call::CONTROLLER, gpu_flags, paths, script, squeue};
use crate::{
    backend::{
        Query,
        common::{submit, submit::Attempt},
    },
    error::{Error, Result},
    machine::process::Call,
    model::{
        EffectiveRequest, IdSpec, Part, Submission, TaskSet, details::LogPaths,
        request::Predecessor, script::Origin, units::digits,
    },
};

/// The environment variables for the options that we check. They override directives, and the
/// command line overrides them.
const VARIABLES: [(&str, &str); 10] = [
    ("SBATCH_GRES", "--gres"),
    ("SBATCH_GPUS", "--gpus"),
    ("SBATCH_GPUS_PER_NODE", "--gpus-per-node"),
    ("SBATCH_GPUS_PER_TASK", "--gpus-per-task"),
    ("SBATCH_PARTITION", "--partition"),
    ("SBATCH_OUTPUT", "--output"),
    ("SBATCH_ERROR", "--error"),
    ("SBATCH_JOB_NAME", "--job-name"),
    ("SBATCH_ARRAY_INX", "--array"),
    ("SBATCH_CLUSTERS", "--clusters"),
];

/// Every option that sbatch will use. A later option overrides an earlier one.
fn all_options(slurm: &Slurm, submission: &Submission, flags: &[String]) -> Vec<String> {
    let variables = VARIABLES
        .iter()
        .filter_map(|(name, option)| Some(format!("{option}={}", slurm.machine.var(name)?)));
    let directives = script::directives(&submission.script.text());
    directives
        .into_iter()
        .chain(variables)
        .chain(flags.iter().chain(&submission.native).cloned())
        .collect()
}

pub fn read_directives(slurm: &Slurm, submission: &Submission) -> Result<EffectiveRequest> {
    submission.script.interpreter()?;
    let words = all_options(slurm, submission, &flags(slurm, submission));
    let option = |short, long| script::option(&words, short, long);
    for (short, long, hint) in [
        ("-Q", "--quiet", "leave it out"),
        (
            "-W",
            "--wait",
            "leave it out, and give --wait to this command instead",
        ),
        (
            "--test-only",
            "--test-only",
            "leave it out, and use --dry-run",
        ),
    ] {
        if words.iter().any(|word| word == short || word == long) {
            return Err(Error::usage(format!(
                "with its option {long}, sbatch would not print a job id"
            ))
            .hint(hint));
        }
    }
    let text = submission.script.text();
    let mut body = text
        .lines()
        .skip_while(|line| line.trim().is_empty() || line.trim_start().starts_with('#'));
    if let Some(late) = body.find(|line| line.starts_with(script::DIRECTIVE)) {
        slurm.runner.ui.warn_later(format!(
            "Slurm ignores directives after the first command, such as '{late}'"
        ));
    }
    let is_misspelt = |line: &&str| {
        let start = line.trim_start().get(..script::DIRECTIVE.len());
        !line.starts_with(script::DIRECTIVE)
            && start.is_some_and(|start| start.eq_ignore_ascii_case(script::DIRECTIVE))
    };
    if let Some(line) = text.lines().find(is_misspelt) {
        slurm.runner.ui.warn_later(format!(
            "Slurm ignores '{line}': a directive starts its line with #SBATCH, in capitals"
        ));
    }
    let processes = option("-n", "--ntasks")
        .or(option("--ntasks-per-node", "--ntasks-per-node"))
        .and_then(digits::<u32>);
    if let (Some(cpus), Some(processes @ 2..)) = (submission.settings.cpus, processes) {
        slurm.runner.ui.warn_later(format!(
            "the job has {processes} processes, and --cpus gives {cpus} to each of them"
        ));
    }
    let name = option("-J", "--job-name").map_or_else(|| submission.script.name(), String::from);
    let work_dir = slurm
        .machine
        .current_dir()
        .join(option("-D", "--chdir").unwrap_or_default());
    let user = slurm.machine.user()?;
    let patterns = [
        option("-o", "--output").or(Some("slurm-%j.out")),
        option("-e", "--error"),
    ];
    let patterns = patterns
        .into_iter()
        .flatten()
        .filter(|pattern| !pattern.eq_ignore_ascii_case("none"));
    let array = option("-a", "--array")
        .and_then(|tasks| TaskSet::parse_throttled(tasks.trim_matches(['[', ']'])));
    let queues = option("-p", "--partition").filter(|_| option("-M", "--clusters").is_none());
    Ok(EffectiveRequest {
        queues: queues
            .into_iter()
            .flat_map(|list| list.split(','))
            .map(String::from)
            .collect(),
        logs: patterns
            .map(|pattern| work_dir.join(known_part(pattern, &name, user)))
            .collect(),
        throttle: array.as_ref().and_then(|(_, throttle)| *throttle),
        tasks: array.map(|(tasks, _)| tasks),
        shape_variables: &[
            "SLURM_ARRAY_TASK_COUNT",
            "SLURM_ARRAY_TASK_MIN",
            "SLURM_ARRAY_TASK_MAX",
            "SLURM_ARRAY_TASK_STEP",
        ],
        name,
        work_dir,
    })
}

/// A pattern with the job name and the user filled in. Other specifiers become a wildcard.
pub fn known_part(pattern: &str, name: &str, user: &str) -> String {
    paths::substitute(pattern, |_, letter| match letter {
        Some('%') | None => "%".into(),
        Some('x') => name.into(),
        Some('u') => user.into(),
        Some(_) => LogPaths::ANY.into(),
    })
}

/// Slurm cannot write to a directory, so the usual name is put in it.
pub fn output_pattern(slurm: &Slurm, output: &str, base: &Path, is_array: bool) -> String {
    if !output.ends_with('/') && !slurm.machine.is_dir(&base.join(output)) {
        return output.into();
    }
    let id = if is_array { "%A_%a" } else { "%j" };
    format!("{}/slurm-{id}.out", output.trim_end_matches('/'))
}

pub fn minutes(seconds: u64) -> u64 {
    seconds.div_ceil(60)
}

pub fn megabytes(bytes: u64) -> u64 {
    bytes.div_ceil(1 << 20)
}

fn flags(slurm: &Slurm, submission: &Submission) -> Vec<String> {
    let settings = &submission.settings;
    let given = all_options(slurm, submission, &[]);
    let given = |short, long| script::option(&given, short, long);
    let is_array = submission.tasks.is_some() || given("-a", "--array").is_some();
    let base = slurm.machine.current_dir().join(
        settings
            .work_dir
            .as_deref()
            .or(given("-D", "--chdir"))
            .unwrap_or_default(),
    );
    let output = settings
        .output
        .as_ref()
        .map(|output| output_pattern(slurm, output, &base, is_array));
    let throttle = settings
        .throttle
        .filter(|most| *most > 0)
        .map(|most| format!("%{most}"))
        .unwrap_or_default();
    // A script on stdin would get the name "stdin", and we could not read its directives later. So
    // its name and log paths go on the command line, which accounting records.
    let is_piped = matches!(
        submission.script.origin,
        Origin::Corrected(_) | Origin::Stream
    );
    let restated = |short, long| given(short, long).filter(|_| is_piped).map(String::from);
    let name = restated("-J", "--job-name").or_else(|| is_piped.then(|| submission.script.name()));
    let options = [
        ("job-name", settings.name.clone().or(name)),
        (
            "time",
            settings
                .time_seconds
                .map(|seconds| minutes(seconds).to_string()),
        ),
        ("cpus-per-task", settings.cpus.map(|cpus| cpus.to_string())),
        (
            "mem",
            settings
                .memory_bytes
                .map(|bytes| format!("{}M", megabytes(bytes))),
        ),
        ("partition", settings.queue.clone()),
        ("qos", settings.qos.clone()),
        ("account", settings.account.clone()),
        ("nodelist", submission.node.clone()),
        (
            "begin",
            settings
                .begin_at
                .map(|time| format!("now+{}", (time - slurm.machine.now()).max(0))),
        ),
        (
            "array",
            submission
                .tasks
                .as_ref()
                .map(|tasks| format!("{tasks}{throttle}")),
        ),
        ("chdir", settings.work_dir.clone()),
        (
            "error",
            given("-e", "--error")
                .and(output.clone())
                .or_else(|| restated("-e", "--error")),
        ),
        ("output", output.or_else(|| restated("-o", "--output"))),
        (
            "export",
            submission.fresh_environment.then(|| "NONE".into()),
        ),
    ];
    let options = options
        .into_iter()
        .filter_map(|(name, value)| Some(format!("--{name}={}", value?)));
    let mut flags: Vec<String> = options.collect();
    if submission.hold {
        flags.push("--hold".into());
    }
    flags
}

/// The value of `--dependency` for these jobs. We check failed jobs ourselves, because Slurm treats
/// a job that it has forgotten as completed.
pub fn dependency(slurm: &Slurm, after: &[Predecessor]) -> Result<String> {
    let failed = || {
        after
            .iter()
            .filter(|other| other.has_failed)
            .map(|other| &other.id)
    };
    if failed().next().is_some() {
        let known = squeue::jobs(
            slurm,
            &Query::of_numbers(failed().map(|id| id.number)),
            true,
        )?
        .items;
        if let Some(id) = failed().find(|id| known.iter().all(|job| job.id.number != id.number)) {
            return Err(Error::refused(format!(
                "job {id} did not complete, so a job that waits for it could never start"
            ))
            .hint("run it again, and give --after the new id"));
        }
        for id in failed() {
            slurm.runner.ui.warn_later(format!(
                "job {id} did not complete, so what waits for it will never start"
            ));
        }
    }
    let ids = after
        .iter()
        .flat_map(|Predecessor { id, .. }| match &id.part {
            Part::Tasks(tasks) => tasks
                .iter()
                .map(|task| format!("{}_{task}", id.number))
                .collect(),
            _ => vec![id.number.to_string()],
        });
    let ids: Vec<String> = ids.collect();
    if ids.is_empty() {
        return Ok(String::new());
    }
    Ok(format!("afterok:{}", ids.join(":")))
}

/// Rewrites `--mem-per-cpu` and `--mem-per-gpu` directives to `--mem` if the user gave `--mem`.
/// sbatch refuses to combine them, but lets one `--mem` override another.
fn with_memory_by_node(submission: &Submission) -> Submission {
    let rewrite = |line: &[u8]| match str::from_utf8(line) {
        Ok(line)
            if line.starts_with(script::DIRECTIVE)
                && submission.settings.memory_bytes.is_some() =>
        {
            line.replace("--mem-per-cpu", "--mem")
                .replace("--mem-per-gpu", "--mem")
                .into_bytes()
        }
        _ => line.into(),
    };
    let mut script = submission.script.clone();
    script.bytes = script
        .bytes
        .split_inclusive(|byte| *byte == b'\n')
        .flat_map(rewrite)
        .collect();
    if let Origin::File(path) = &script.origin
        && script.bytes != submission.script.bytes
    {
        script.origin = Origin::Corrected(path.clone());
    }
    Submission {
        script,
        ..submission.clone()
    }
}

pub fn submit(
    slurm: &Slurm,
    submission: &Submission,
    asked: &EffectiveRequest,
) -> Result<Option<IdSpec>> {
    let submission = &with_memory_by_node(submission);
    let after = dependency(
        slurm,
        submission.settings.after.as_deref().unwrap_or_default(),
    )?;
    let call = submit::call("sbatch", CONTROLLER)
        .arg("--parsable")
        .args(flags(slurm, submission));
    // An empty value overrides a directive.
    let call = call.args(
        submission
            .settings
            .after
            .as_ref()
            .map(|_| format!("--dependency={after}")),
    );
    let given = all_options(slurm, submission, &[]);
    let resource = submission.settings.site_names.gpus.as_deref();
    let gpus = submission
        .gpus
        .map(|count| gpu_flags::options(&given, resource, count))
        .transpose()?
        .unwrap_or_default();
    // If the native arguments request GPUs, our GPU options must come later to override them.
    let restates_native = submission.native.iter().any(|word| {
        ["--gres", "--gpus", "-G"]
            .iter()
            .any(|start| word.starts_with(start))
    });
    let call = if restates_native {
        call.args(&submission.native).args(gpus)
    } else {
        call.args(gpus).args(&submission.native)
    };
    let call = match &submission.script.origin {
        Origin::File(path) => call.arg(submit::script_argument(path)),
        Origin::Command(command) => call.arg(format!("--wrap={command}")),
        Origin::Corrected(_) | Origin::Stream => Call {
            input: Some(submission.script.bytes.clone()),
            ..call
        }
        .arg("/dev/stdin"),
    };
    let call = call.args(&submission.arguments);
    let attempt = Attempt::new(slurm, &super::KIND, &slurm.runner, &asked.name);
    let reply = slurm.run(&call);
    if submission.dry_run {
        return Ok(None);
    }
    let mut id = attempt.id(reply, id_in, &[])?;
    // The cluster's name matters only if the job was sent elsewhere, where the bare number is
    // another job's.
    let is_sent =
        script::option(&all_options(slurm, submission, &[]), "-M", "--clusters").is_some();
    let is_here = |cluster: &String| {
        let listed = squeue::jobs(slurm, &Query::of_numbers([id.number]), true)
            .unwrap_or_default()
            .items;
        listed.iter().any(|job| job.cluster_name == *cluster)
    };
    id.cluster_name = id
        .cluster_name
        .clone()
        .filter(|cluster| is_sent && !is_here(cluster));
    Ok(Some(id))
}

/// Reads `12`, `12;cluster`, and the sentence that a site's wrapper may print in their place.
fn id_in(line: &str) -> Option<IdSpec> {
    let (id, separator) = line
        .strip_prefix("Submitted batch job ")
        .map_or((line, ";"), |rest| (rest, " on cluster "));
    let (number, cluster) = id
        .split_once(separator)
        .map_or((id, None), |(number, name)| (number, Some(name.into())));
    Some(IdSpec {
        cluster_name: cluster,
        ..submit::bare_id(number)?
    })
}
