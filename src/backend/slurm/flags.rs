//! The options of sbatch and srun that stand for a submission's settings.

use super::{
    Slurm, config, gpu_flags, script,
    submit::{all_options, megabytes, minutes, output_pattern},
};
use crate::{
    backend::common::comma_list,
    error::{Error, Result},
    model::{Submission, request::MailEvent, script::Origin},
};

/// The options for the settings that are set, without the GPUs and the dependencies.
pub fn flags(slurm: &Slurm, submission: &Submission) -> Result<Vec<String>> {
    let Submission {
        settings, options, ..
    } = submission;
    let given = all_options(slurm, submission, &[]);
    let given = |short, long| script::option(&given, short, long);
    let is_array = submission.tasks.is_some() || given("-a", "--array").is_some();
    let work_dir = settings.work_dir.as_deref().or(given("-D", "--chdir"));
    let base = slurm
        .machine
        .current_dir()
        .join(work_dir.unwrap_or_default());
    let pattern =
        |path: &String, extension| output_pattern(slurm, path, &base, is_array, extension);
    let output = settings.output.as_ref().map(|path| pattern(path, "out"));
    let error = options.error.as_ref().map(|path| pattern(path, "err"));
    // A script on stdin would get the name "stdin", and we could not read its directives later. So
    // its name and log paths go on the command line, which accounting records.
    let is_piped = matches!(
        submission.script.origin,
        Origin::Corrected(_) | Origin::Sent(_) | Origin::Stream
    ) && !submission.script.bytes.is_empty();
    let restated = |short, long| given(short, long).filter(|_| is_piped).map(String::from);
    let name = restated("-J", "--job-name").or_else(|| is_piped.then(|| submission.script.name()));
    let throttle = settings
        .throttle
        .filter(|most| *most > 0)
        .map(|most| format!("%{most}"))
        .unwrap_or_default();
    let count = |count: u32| count.to_string();
    let size = |bytes| format!("{}M", megabytes(bytes));
    let (account, wckey) = account_and_wckey(slurm, submission)?;
    let valued = [
        ("job-name", settings.name.clone().or(name)),
        (
            "time",
            settings
                .time_seconds
                .map(|seconds| minutes(seconds).to_string()),
        ),
        ("nodes", options.nodes.map(count)),
        ("ntasks", options.processes.map(count)),
        ("cpus-per-task", settings.cpus.map(count)),
        ("mem", settings.memory_bytes.map(size)),
        (
            "mem-per-cpu",
            options
                .memory_bytes_per_cpu
                .filter(|_| settings.memory_bytes.is_none())
                .map(size),
        ),
        ("gres", options.generic_resources.clone()),
        ("partition", settings.queue.clone()),
        ("qos", settings.qos.clone()),
        ("account", account),
        ("wckey", wckey),
        ("nodelist", options.node.clone()),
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
            error
                .or(given("-e", "--error").and(output.clone()))
                .or_else(|| restated("-e", "--error")),
        ),
        ("output", output.or_else(|| restated("-o", "--output"))),
        ("open-mode", options.appends.then(|| "append".into())),
        ("mail-type", options.mail.as_deref().map(mail_type)),
        ("mail-user", options.mail_to.clone()),
        ("export", options.fresh_environment.then(|| "NONE".into())),
    ];
    let switches = [
        ("--exclusive", options.exclusive),
        ("--requeue", options.may_rerun == Some(true)),
        ("--no-requeue", options.may_rerun == Some(false)),
        ("--hold", submission.hold),
    ];
    let valued = valued
        .into_iter()
        .filter_map(|(name, value)| Some(format!("--{name}={}", value?)));
    let switches = switches
        .into_iter()
        .filter(|(_, is_on)| *is_on)
        .map(|(name, _)| name.into());
    Ok(valued.chain(switches).collect())
}

pub fn gpus(slurm: &Slurm, submission: &Submission) -> Result<Vec<String>> {
    let Some(gpus) = &submission.settings.gpus else {
        return Ok(Vec::new());
    };
    let named = submission.settings.site_names.gpus.clone();
    let name = named
        .as_deref()
        .and_then(|name| name.split(':').next())
        .unwrap_or("gpu");
    let resource = gpus
        .model
        .as_ref()
        .map(|model| format!("{name}:{model}"))
        .or(named.clone());
    let given = all_options(slurm, submission, &flags(slurm, submission)?);
    gpu_flags::options(&given, resource.as_deref(), gpus.count)
}

/// Slurm has no projects. A site that tracks workload keys uses them for that. Elsewhere, people
/// call their account a project.
fn account_and_wckey(
    slurm: &Slurm,
    submission: &Submission,
) -> Result<(Option<String>, Option<String>)> {
    let account = submission.settings.account.clone();
    let Some(project) = submission.options.project.clone() else {
        return Ok((account, None));
    };
    if config::setting(slurm, "TrackWCKey").as_deref() == Some("yes") {
        return Ok((account, Some(project)));
    }
    match account {
        Some(account) if !account.eq_ignore_ascii_case(&project) => Err(Error::usage(format!(
            "on this Slurm a project is an account, and the job names both {project} and {account}"
        ))
        .hint("give --project and --account the same value, or only one of them")),
        _ => Ok((Some(project), None)),
    }
}

fn mail_type(events: &[MailEvent]) -> String {
    if events.is_empty() {
        return "NONE".into();
    }
    comma_list(events.iter().map(|event| match event {
        MailEvent::Begin => "BEGIN",
        MailEvent::End => "END",
        MailEvent::Fail => "FAIL",
    }))
}
