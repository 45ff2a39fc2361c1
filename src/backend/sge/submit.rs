//! qsub: the options of a submission, the launcher that follows a script's `#!` line, and the id in
//! the reply.

use std::path::Path;

use super::{
    Sge,
    call::MASTER,
    options,
    options::{check_name, output_template},
    paths, resource_options,
};
use crate::{
    backend::{
        Partial,
        common::{submit, submit::Attempt},
    },
    error::{Error, Result},
    machine::process::Call,
    model::{
        EffectiveRequest, IdSpec, Script, Submission, TaskSet, script::Origin, tasks::Run,
        units::digits,
    },
    program::quote,
};

/// An array is one range of tasks, so any other set takes a job for each range.
const MAX_RANGES: usize = 200;
/// Parts of the names of variables that most likely hold a secret.
const SECRETS: [&str; 5] = ["TOKEN", "SECRET", "PASSWORD", "PASSWD", "API_KEY"];

/// The script's directives, followed by the native options from the command line.
fn given(submission: &Submission) -> Vec<String> {
    [
        paths::directives(&submission.script.text()),
        submission.native.clone(),
    ]
    .concat()
}

fn name(submission: &Submission, given: &[String]) -> Result<String> {
    match submission
        .settings
        .name
        .as_deref()
        .or(paths::option(given, "-N"))
    {
        Some(name) => check_name(name).map(|()| name.into()),
        None => Ok(options::valid_name(&submission.script.name())),
    }
}

pub fn read_directives(sge: &Sge, submission: &Submission) -> Result<EffectiveRequest> {
    let settings = &submission.settings;
    let given = given(submission);
    let option = |name| paths::option(&given, name);
    if option("-S").is_none() {
        submission.script.interpreter()?;
    }
    if submission
        .arguments
        .iter()
        .any(|word| word.as_encoded_bytes().contains(&b'\n'))
    {
        return Err(
            Error::usage("Grid Engine would cut an argument at its line break")
                .hint("pass that text in a file"),
        );
    }
    let name = name(submission, &given)?;
    let work_dir = sge.machine.current_dir().join(
        settings
            .work_dir
            .as_deref()
            .or(option("-wd"))
            .unwrap_or_default(),
    );
    let tasks = submission
        .tasks
        .clone()
        .or_else(|| TaskSet::parse(option("-t")?));
    let templates = match &settings.output {
        Some(output) => vec![output_template(output, tasks.is_some())?],
        None if option("-j").is_some_and(|answer| answer.starts_with(['y', 'Y'])) => {
            vec![option("-o").unwrap_or("").into()]
        }
        None => [option("-o").or(Some("")), option("-e")]
            .into_iter()
            .flatten()
            .map(String::from)
            .collect(),
    };
    let logs = templates
        .iter()
        .flat_map(|list| list.split(','))
        .map(|entry| options::log_path(sge, entry, &name, &work_dir));
    let queues = settings
        .queue
        .as_deref()
        .or(option("-q"))
        .into_iter()
        .flat_map(|list| list.split(','));
    let queues = queues
        .filter_map(|queue| queue.split('@').next())
        .filter(|name| !name.contains(['*', '?', '[', '|', '!']));
    Ok(EffectiveRequest {
        queues: queues
            .filter(|name| !name.is_empty())
            .map(String::from)
            .collect(),
        logs: logs.collect::<Result<_>>()?,
        throttle: settings.throttle.or_else(|| digits(option("-tc")?)),
        shape_variables: &["SGE_TASK_FIRST", "SGE_TASK_LAST", "SGE_TASK_STEPSIZE"],
        tasks,
        name,
        work_dir,
    })
}

/// Everything but the tasks, the dependencies and the script.
fn flags(sge: &Sge, submission: &Submission, given: &[String]) -> Result<Vec<String>> {
    let settings = &submission.settings;
    let has = |name| given.iter().any(|word| word == name);
    let mut words: Vec<String> = [
        "-terse",
        "-sync",
        "n",
        "-hard",
        "-N",
        &name(submission, given)?,
    ]
    .map(String::from)
    .into();
    words.extend(resource_options::options(sge, submission, given)?);
    // qsub reads the time in the user's own zone.
    words.extend(options::common(settings, &(sge.machine.clock().zone)())?);
    if let Some(output) = &settings.output {
        words.extend([
            "-o".into(),
            output_template(output, submission.tasks.is_some() || has("-t"))?,
        ]);
    }
    if settings.work_dir.is_none() && !has("-wd") {
        words.push("-cwd".into());
    }
    if settings.output.is_some() || !(has("-e") || has("-j")) {
        words.extend(["-j".into(), "y".into()]);
    }
    if submission.hold {
        words.push("-h".into());
    }
    if !submission.fresh_environment {
        words.push("-V".into());
    }
    Ok(words)
}

/// The script, with two lines in front that run it with its own interpreter.
///
/// qsub ignores `#!`, and `-S` cannot stand in for it: it takes no argument, replaces `SHELL`, and
/// makes a login shell that resets `PATH`. The script's directives are still read, since they may
/// stand anywhere.
fn launcher(script: &Script, shell: Option<&str>) -> Result<Vec<u8>> {
    let interpreter: Vec<String> = script
        .interpreter()?
        .iter()
        .map(|word| quote(word))
        .collect();
    // Other shells drop exported functions, such as `module`.
    let runner = if interpreter[0].ends_with("/bash") {
        &interpreter[0]
    } else {
        "/bin/sh"
    };
    let head = format!(
        "#!{runner}\nSHELL={}; set -- \"${{TMPDIR:-/tmp}}/script.$JOB_ID.$SGE_TASK_ID\" \"$@\"; \
         tail -n +3 \"$0\" >\"$1\" && chmod u+x \"$1\" && exec {} \"$@\"; exit 126\n",
        quote(shell.unwrap_or("/bin/sh")),
        interpreter.join(" "),
    );
    Ok([head.as_bytes(), &script.bytes].concat())
}

/// Adds the script and its arguments to the call.
fn with_script(sge: &Sge, submission: &Submission, given: &[String], call: Call) -> Result<Call> {
    let script = &submission.script;
    let names_its_shell = paths::option(given, "-S").is_some();
    if names_its_shell && let Origin::File(path) = &script.origin {
        return Ok(call
            .args(&submission.native)
            .arg(submit::script_argument(path))
            .args(&submission.arguments));
    }
    let (call, input) = if names_its_shell {
        (call, script.bytes.clone())
    } else {
        // With a fresh environment, a login shell must set up the variables. `env` is not a
        // login shell.
        let start = if submission.fresh_environment {
            "/bin/sh"
        } else {
            "/usr/bin/env"
        };
        (
            call.args(["-b", "n", "-S", start]),
            launcher(script, sge.machine.var("SHELL").as_deref())?,
        )
    };
    // The master knows a script from stdin only as `STDIN`, so its path is saved in the job's
    // context.
    let is_plain = |path: &&str| !path.contains([',', '=', '"', '\'', ' ']) && path.is_ascii();
    let path = script
        .path()
        .map(Path::new)
        .and_then(Path::to_str)
        .filter(is_plain);
    let call = match path {
        Some(path) => call.args(["-ac", &format!("script={path}")]),
        None => call,
    };
    let call = call
        .args(&submission.native)
        .args(submission.arguments.first().map(|_| "--"))
        .args(&submission.arguments);
    Ok(Call {
        input: Some(input),
        ..call
    })
}

fn ranges(submission: &Submission) -> Result<Vec<Option<Run>>> {
    let Some(tasks) = &submission.tasks else {
        return Ok(vec![None]);
    };
    if tasks.contains(0) {
        return Err(Error::usage("Grid Engine has no task 0").hint("number the tasks from 1"));
    } else if tasks.runs().len() > MAX_RANGES {
        let count = tasks.runs().len();
        let message = format!(
            "Grid Engine needs a job for each range of tasks, and these are {count} ranges"
        );
        return Err(Error::usage(message).hint(format!(
            "submit at most {MAX_RANGES} at a time; --retry takes a part of an array, \
             as in 12_1-500"
        )));
    }
    Ok(tasks.runs().iter().copied().map(Some).collect())
}

pub fn submit(sge: &Sge, submission: &Submission, asked: &EffectiveRequest) -> Partial<IdSpec> {
    let mut ids = Vec::new();
    let failure = submit_each_range(sge, submission, asked, &mut ids).err();
    Partial {
        items: ids,
        failures: failure.into_iter().collect(),
    }
}

fn submit_each_range(
    sge: &Sge,
    submission: &Submission,
    asked: &EffectiveRequest,
    ids: &mut Vec<IdSpec>,
) -> Result<()> {
    let given = given(submission);
    let ranges = ranges(submission)?;
    let flags = flags(sge, submission, &given)?;
    let after = options::predecessors(
        sge,
        submission.settings.after.as_deref().unwrap_or_default(),
    )?;
    let secrets = std::env::vars_os()
        .map(|(name, _)| name.to_string_lossy().into_owned())
        .filter(|name| SECRETS.iter().any(|part| name.contains(part)));
    if let Some(name) = secrets.min().filter(|_| !submission.fresh_environment) {
        sge.runner.ui.warn_later(format!(
            "Grid Engine shows a job's environment, {name} included, to other users; \
             --no-env leaves it out"
        ));
    }
    if let Some(most) = submission
        .settings
        .throttle
        .filter(|most| *most > 0 && ranges.len() > 1)
    {
        let count = ranges.len();
        sge.runner.ui.warn_later(format!(
            "these tasks take {count} jobs; each waits for the one before it, \
             so that at most {most} run at a time"
        ));
    }
    for range in ranges {
        let mut call = submit::call("qsub", MASTER).args(&flags);
        if let Some(Run { first, step, last }) = range {
            call = call.args(["-t", &format!("{first}-{last}:{step}")]);
        }
        // Each job has its own throttle. The total stays within it only if the jobs run one after
        // another.
        let previous = ids
            .last()
            .filter(|_| submission.settings.throttle > Some(0))
            .map(|id| id.number.to_string());
        let after: Vec<String> = after.iter().cloned().chain(previous).collect();
        if !after.is_empty() {
            call = call.args(["-hold_jid", &after.join(",")]);
        }
        let call = with_script(sge, submission, &given, call)?;
        let attempt = Attempt::new(sge, &super::KIND, &sge.runner, &asked.name);
        let reply = sge.run_unchecked(&call);
        if !submission.dry_run {
            ids.push(attempt.id(reply, id_in, &["Exiting."])?);
        }
    }
    Ok(())
}

/// Reads `41`, `41.1-8:1`, and the sentence that a site's wrapper may print in their place.
fn id_in(line: &str) -> Option<IdSpec> {
    let sentence = ["Your job ", "Your job-array "]
        .iter()
        .find_map(|start| line.strip_prefix(start));
    let id = sentence
        .filter(|rest| rest.ends_with("submitted"))
        .and_then(|rest| rest.split(' ').next())
        .unwrap_or(line);
    let (number, tasks) = id.split_once('.').unwrap_or((id, "1-1:1"));
    submit::bare_id(number).filter(|_| tasks.contains('-') && TaskSet::parse(tasks).is_some())
}
