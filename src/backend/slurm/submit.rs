//! sbatch: the options for a submission, and the id in its answer.

use std::{ffi::OsString, path::Path};

use super::{Slurm, access, call::CONTROLLER, dialect::CONDITIONS, flags, paths, script, squeue};
use crate::{
    backend::{
        Interactive, Query,
        common::{submit, submit::Attempt},
    },
    error::{Error, Result},
    machine::process::Call,
    model::{
        EffectiveRequest, IdSpec, Part, Submission, TaskSet,
        details::LogPaths,
        reason::Condition,
        request::{LogPatterns, NewJob, Predecessor},
        script::Origin,
        units::digits,
    },
    program,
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
pub fn all_options(slurm: &Slurm, submission: &Submission, flags: &[String]) -> Vec<String> {
    let variables = VARIABLES
        .iter()
        .filter_map(|(name, option)| Some(format!("{option}={}", slurm.machine.var(name)?)));
    script::directives(&submission.script.text())
        .into_iter()
        .chain(variables)
        .chain(submission.options.inherited.iter().chain(flags).cloned())
        .chain(submission.options.native.iter().cloned())
        .collect()
}

pub fn read_directives(slurm: &Slurm, submission: &Submission) -> Result<EffectiveRequest> {
    submission.script.interpreter()?;
    let words = all_options(slurm, submission, &flags::flags(slurm, submission)?);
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
        .and_then(digits::<u32>)
        .filter(|_| submission.options.processes.is_none());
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
    ]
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
        log_patterns: LogPatterns {
            stdout: option("-o", "--output").map(String::from),
            stderr: option("-e", "--error").map(String::from),
        },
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
pub fn output_pattern(
    slurm: &Slurm,
    output: &str,
    base: &Path,
    is_array: bool,
    extension: &str,
) -> String {
    if !output.ends_with('/') && !slurm.machine.is_dir(&base.join(output)) {
        return output.into();
    }
    let id = if is_array { "%A_%a" } else { "%j" };
    format!("{}/slurm-{id}.{extension}", output.trim_end_matches('/'))
}

pub fn minutes(seconds: u64) -> u64 {
    seconds.div_ceil(60)
}

pub fn megabytes(bytes: u64) -> u64 {
    bytes.div_ceil(1 << 20)
}

/// The value of `--dependency` for these jobs. We check failed jobs ourselves, because Slurm treats
/// a job that it has forgotten as completed.
pub fn dependency(slurm: &Slurm, after: &[Predecessor]) -> Result<String> {
    let failed = || {
        after
            .iter()
            .filter(|other| other.has_failed && other.condition == Condition::Succeed)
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
            .hint(format!(
                "run it again with '{} retry {id}', and wait for the new job",
                program::name()
            )));
        }
        for id in failed() {
            slurm.runner.ui.warn_later(format!(
                "job {id} did not complete, so what waits for it will never start"
            ));
        }
    }
    let mut lists = Vec::new();
    for (name, condition) in CONDITIONS {
        let mut list = name.to_string();
        for Predecessor { id, .. } in after.iter().filter(|other| other.condition == condition) {
            match &id.part {
                Part::Tasks(tasks) => {
                    list.extend(tasks.iter().map(|task| format!(":{}_{task}", id.number)))
                }
                _ => list += &format!(":{}", id.number),
            }
        }
        if list != name {
            lists.push(list);
        }
    }
    Ok(lists.join(","))
}

/// Rewrites `--mem-per-cpu` and `--mem-per-gpu` directives to `--mem` if the user gave `--mem`.
/// sbatch refuses to combine them, but lets one `--mem` override another.
fn with_memory_by_node(submission: &Submission) -> Submission {
    let mut submission = submission.clone();
    if submission.settings.memory_bytes.is_none() {
        return submission;
    }
    let rewritten = |text: &str| {
        text.replace("--mem-per-cpu", "--mem")
            .replace("--mem-per-gpu", "--mem")
    };
    let rewrite = |line: &[u8]| match str::from_utf8(line) {
        Ok(line) if line.starts_with(script::DIRECTIVE) => rewritten(line).into_bytes(),
        _ => line.into(),
    };
    let lines = submission
        .script
        .bytes
        .split_inclusive(|byte| *byte == b'\n');
    submission.script = submission
        .script
        .with_bytes(lines.flat_map(rewrite).collect());
    for word in &mut submission.options.inherited {
        *word = rewritten(word);
    }
    submission
}

/// The options that sbatch and srun get for a submission.
pub fn arguments(slurm: &Slurm, submission: &Submission) -> Result<Vec<String>> {
    let mut words = submission.options.inherited.clone();
    words.extend(flags::flags(slurm, submission)?);
    if let Some(after) = &submission.settings.after {
        // An empty value overrides a directive.
        words.push(format!("--dependency={}", dependency(slurm, after)?));
    }
    let gpus = flags::gpus(slurm, submission)?;
    let native = submission.options.native.clone();
    // If the native arguments request GPUs, our GPU options must come later to override them.
    let is_for_gpus = |word: &String| {
        ["--gres", "--gpus", "-G"]
            .iter()
            .any(|start| word.starts_with(start))
    };
    let rest = if native.iter().any(is_for_gpus) {
        [native, gpus]
    } else {
        [gpus, native]
    };
    words.extend(rest.concat());
    Ok(words)
}

/// Adds the submission's options, its script and its arguments to a call of sbatch.
pub fn with_submission(slurm: &Slurm, submission: &Submission, call: Call) -> Result<Call> {
    let submission = &with_memory_by_node(submission);
    let call = call
        .args(arguments(slurm, submission)?)
        .args(slurm.submit_option());
    let call = match &submission.script.origin {
        Origin::File(path) => call.arg(submit::script_argument(path)),
        Origin::Command(command) => call.arg(format!("--wrap={command}")),
        Origin::Corrected(_) | Origin::Sent(_) | Origin::Stream => Call {
            input: Some(submission.script.bytes.clone()),
            ..call
        }
        .arg("/dev/stdin"),
    };
    Ok(call.args(&submission.arguments))
}

pub fn submit(
    slurm: &Slurm,
    submission: &Submission,
    asked: &EffectiveRequest,
) -> Result<Option<NewJob>> {
    let call = with_submission(
        slurm,
        submission,
        submit::call("sbatch", CONTROLLER).arg("--parsable"),
    )?;
    let attempt = Attempt::new(slurm, &super::KIND, &slurm.runner, &asked.name);
    let reply = slurm.run(&call);
    if submission.dry_run {
        return Ok(None);
    }
    let mut id = attempt.id(reply, id_in, &[])?;
    // The cluster's name matters only if the job was sent elsewhere, where the bare number is
    // another job's.
    let is_sent = slurm.submit_option().is_none()
        && script::option(&all_options(slurm, submission, &[]), "-M", "--clusters").is_some();
    let is_here = |cluster: &String| {
        let listed = squeue::jobs(slurm, &Query::of_numbers([id.number]), true)
            .unwrap_or_default()
            .items;
        listed.iter().any(|job| job.cluster_name == *cluster)
    };
    id.cluster_name = id
        .cluster_name
        .filter(|cluster| is_sent && !is_here(cluster));
    Ok(Some(NewJob {
        id,
        tasks: asked.tasks.clone(),
    }))
}

/// srun with the submission's settings. Inside another job, it would otherwise start a step there.
pub fn interactive(
    slurm: &Slurm,
    submission: &Submission,
    command: &[OsString],
    has_terminal: bool,
) -> Result<Interactive> {
    let call = Call {
        // Outside a job, variables such as SLURM_ACCOUNT are the user's own defaults for srun.
        unset: if slurm.machine.var("SLURM_JOB_ID").is_some() {
            access::UNSET
        } else {
            &["JOBS_COMMAND"]
        },
        keep: access::KEEP,
        ..submit::call("srun", CONTROLLER)
    };
    let call = call
        .args(arguments(slurm, submission)?)
        .args(slurm.submit_option());
    let is_parallel = submission.options.nodes.max(submission.options.processes) > Some(1);
    let terminal = if has_terminal {
        "--pty"
    } else {
        "--disable-status"
    };
    let mut start = call.clone().arg(terminal).arg("--");
    if is_parallel {
        // srun starts the command once for each process. Only the first may run it.
        start = start.args([
            "/bin/sh",
            "-c",
            r#"[ "$SLURM_PROCID" != 0 ] || SLURM_OVERLAP=1 exec "$@""#,
            "sh",
        ]);
    }
    Ok(Interactive {
        start: start.args(command),
        test: Call {
            mutates: false,
            ..call
        }
        .args(["--test-only", "true"]),
    })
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
