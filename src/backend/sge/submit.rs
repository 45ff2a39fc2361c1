//! qsub: the options of a submission, the launcher that follows a script's `#!` line, and the id in
//! the reply.

use std::{ffi::OsString, path::Path};

use itertools::Itertools;

use super::{
    Sge,
    call::MASTER,
    conditions, defaults, options,
    options::{check_name, output_template},
    paths, resource_options,
};
use crate::{
    backend::{
        Interactive, Partial,
        common::{submit, submit::Attempt},
    },
    error::{Error, Result},
    machine::{login_shell, process::Call},
    model::{
        EffectiveRequest, IdSpec, Script, Submission, TaskSet,
        request::{LogPatterns, NewJob},
        script::Origin,
        tasks::Run,
        units::digits,
    },
    program::quote,
};

/// Parts of the names of variables that most likely hold a secret.
const SECRETS: [&str; 5] = ["TOKEN", "SECRET", "PASSWORD", "PASSWD", "API_KEY"];

/// The script's directives, followed by the native options from the command line.
fn given(submission: &Submission) -> Vec<String> {
    [
        paths::directives(&submission.script.text()),
        submission.options.inherited.clone(),
        submission.options.native.clone(),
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
    let log_patterns = log_patterns(submission, &given, tasks.is_some())?;
    let stdout = log_patterns.stdout.as_deref().unwrap_or_default();
    let logs = [stdout]
        .into_iter()
        .chain(log_patterns.stderr.as_deref())
        .flat_map(|list| list.split(','))
        .map(|entry| options::log_path(sge, entry, &name, &work_dir));
    let queues = settings
        .queue
        .as_deref()
        .or(option("-q"))
        .into_iter()
        .flat_map(|list| list.split(','))
        .filter_map(|queue| queue.split('@').next())
        .filter(|name| !name.contains(['*', '?', '[', '|', '!']));
    Ok(EffectiveRequest {
        queues: queues
            .filter(|name| !name.is_empty())
            .map(String::from)
            .collect(),
        logs: logs.collect::<Result<_>>()?,
        throttle: settings.throttle.or_else(|| digits(option("-tc")?)),
        log_patterns: log_patterns_with_defaults(sge, log_patterns),
        tasks,
        name,
        work_dir,
    })
}

/// The values of `-o` and `-e` that apply. The streams are merged unless something asks otherwise.
fn log_patterns(submission: &Submission, given: &[String], is_array: bool) -> Result<LogPatterns> {
    let template = |path: &Option<String>| {
        path.as_ref()
            .map(|path| output_template(path, is_array))
            .transpose()
    };
    let option = |name| paths::option(given, name).map(String::from);
    let stderr = match option("-j").map(|answer| answer.starts_with(['y', 'Y'])) {
        _ if submission.settings.output.is_some() => None,
        Some(true) => None,
        Some(false) => Some(option("-e").unwrap_or_default()),
        None => option("-e"),
    };
    Ok(LogPatterns {
        stdout: template(&submission.settings.output)?.or(option("-o")),
        stderr: template(&submission.options.error)?.or(stderr),
    })
}

fn log_patterns_with_defaults(sge: &Sge, patterns: LogPatterns) -> LogPatterns {
    let defaults = defaults::options(sge);
    let default = |name| paths::option(&defaults, name).map(String::from);
    LogPatterns {
        stdout: patterns.stdout.or(default("-o")),
        stderr: patterns
            .stderr
            .map(|own| default("-e").filter(|_| own.is_empty()).unwrap_or(own)),
    }
}

/// The options that qsub and qrsh share.
fn request_flags(sge: &Sge, submission: &Submission, given: &[String]) -> Result<Vec<String>> {
    let Submission {
        settings, options, ..
    } = submission;
    if let Some(list) = &options.generic_resources {
        return Err(Error::usage(format!("Grid Engine has no generic resources such as {list}"))
            .hint("use --gpus, or ask for one of the site's resources with --native=-l --native=NAME=VALUE"));
    }
    let mut words = resource_options::options(sge, submission, given)?;
    // qsub reads the time in this machine's zone, which is not that of a user who comes over ssh.
    words.extend(options::common(settings, &jiff::tz::TimeZone::system())?);
    let mail = options.mail.as_deref().map(submit::mail_letters);
    let rerun = options
        .may_rerun
        .map(|yes| if yes { "y" } else { "n" }.into());
    for (name, value) in [
        ("-P", options.project.clone()),
        ("-m", mail),
        ("-M", options.mail_to.clone()),
        ("-r", rerun),
    ] {
        words.extend(value.into_iter().flat_map(|value| [name.into(), value]));
    }
    if settings.work_dir.is_none() && !given.iter().any(|word| word == "-wd") {
        words.push("-cwd".into());
    }
    Ok(words)
}

/// Everything but the tasks, the dependencies, the environment and the script.
fn flags(sge: &Sge, submission: &Submission, given: &[String]) -> Result<Vec<String>> {
    let has = |name| given.iter().any(|word| word == name);
    let mut words = vec!["-N".into(), name(submission, given)?];
    words.extend(request_flags(sge, submission, given)?);
    let is_array = submission.tasks.is_some() || has("-t");
    if let Some(output) = &submission.settings.output {
        words.extend(["-o".into(), output_template(output, is_array)?]);
    }
    if let Some(error) = &submission.options.error {
        words.extend([
            "-e".into(),
            output_template(error, is_array)?,
            "-j".into(),
            "n".into(),
        ]);
    } else if submission.settings.output.is_some() || !(has("-e") || has("-j")) {
        words.extend(["-j".into(), "y".into()]);
    }
    if submission.hold {
        words.push("-h".into());
    }
    Ok(words)
}

pub fn write_directives(sge: &Sge, submission: &Submission) -> Result<Vec<Vec<String>>> {
    let mut submission = submission.clone();
    submission.settings.name = submission.settings.name.as_deref().map(options::valid_name);
    let mut words = flags(sge, &submission, &[])?;
    if submission.settings.name.is_none() {
        words.drain(..2);
    }
    // A directive takes only one range.
    if let [Some(run)] = ranges(&submission)?[..] {
        words.extend(tasks_option(run));
    }
    let options = words.chunk_by(|_, next| !next.starts_with('-'));
    // The colon before a path matters only if the path has one too.
    let plain = |word: &String| {
        word.strip_prefix(':')
            .filter(|path| !path.contains(':'))
            .unwrap_or(word)
            .to_string()
    };
    Ok(options
        .map(|option| option.iter().map(plain).collect())
        .collect())
}

fn tasks_option(Run { first, step, last }: Run) -> [String; 2] {
    ["-t".into(), format!("{first}-{last}:{step}")]
}

/// The start of a call of qsub, up to the tasks.
fn qsub(sge: &Sge, submission: &Submission, given: &[String]) -> Result<Call> {
    Ok(submit::call("qsub", MASTER)
        .args(&submission.options.inherited)
        .args(["-terse", "-sync", "n", "-hard"])
        .args(flags(sge, submission, given)?)
        .args((!submission.options.fresh_environment).then_some("-V")))
}

/// The call that only tests the submission. `mode` is a value of `-w`.
pub fn test_call(sge: &Sge, submission: &Submission, mode: &str) -> Result<Call> {
    let mut submission = submission.clone();
    // It must be the last `-w`, or the job would be submitted.
    submission.options.native.extend(["-w".into(), mode.into()]);
    let given = given(&submission);
    let first = ranges(&submission)?[0];
    let call = qsub(sge, &submission, &given)?.args(first.into_iter().flat_map(tasks_option));
    Ok(Call {
        mutates: false,
        ..with_script(sge, &submission, &given, call)?
    })
}

/// qrsh with the submission's settings. It hands its command to the user's login shell.
pub fn interactive(
    sge: &Sge,
    submission: &Submission,
    command: &[OsString],
    has_terminal: bool,
) -> Result<Interactive> {
    let given = given(submission);
    let mut submission = submission.clone();
    // qrsh has no `-wd`, and it keeps `-cwd` only for a command.
    let work_dir = submission.settings.work_dir.take();
    let call = submit::call("qrsh", MASTER)
        .args(["-now", "n", "-N", &name(&submission, &given)?])
        .args(request_flags(sge, &submission, &given)?)
        .args((!submission.options.fresh_environment).then_some("-V"))
        .args(&submission.options.native);
    let change = work_dir
        .into_iter()
        .flat_map(|path| ["env".into(), "-C".into(), OsString::from(path)]);
    let words: Vec<OsString> = change.chain(command.iter().cloned()).collect();
    Ok(Interactive {
        start: call
            .clone()
            .args(["-pty", if has_terminal { "y" } else { "n" }])
            .arg(login_shell::command_line(&words)),
        test: Call {
            mutates: false,
            ..call
        }
        .args(["-w", "v", "true"]),
    })
}

/// What follows the `#!` line and the set-up in the launcher.
const LAUNCH: &str = "set -- \"${TMPDIR:-/tmp}/script.$JOB_ID.$SGE_TASK_ID\"";

/// The user's script in a script that may start with the launcher.
pub fn without_launcher(bytes: &[u8]) -> &[u8] {
    match bytes.splitn(3, |byte| *byte == b'\n').collect::<Vec<_>>()[..] {
        [_, second, rest] if String::from_utf8_lossy(second).contains(LAUNCH) => rest,
        _ => bytes,
    }
}

/// The script, with two lines in front that run it with its own interpreter.
///
/// qsub ignores `#!`, and `-S` cannot stand in for it: it takes no argument, replaces `SHELL`, and
/// makes a login shell that resets `PATH`. The script's directives are still read, since they may
/// stand anywhere.
fn launcher(script: &Script, interpreter: &[String], shell: Option<&str>, check: &str) -> Vec<u8> {
    let interpreter: Vec<String> = interpreter.iter().map(|word| quote(word)).collect();
    // Other shells drop exported functions, such as `module`.
    let runner = if interpreter[0].ends_with("/bash") {
        &interpreter[0]
    } else {
        "/bin/sh"
    };
    let head = format!(
        "#!{runner}\n{check}SHELL={}; {LAUNCH} \"$@\"; \
         tail -n +3 \"$0\" >\"$1\" && chmod u+x \"$1\" && exec {} \"$@\"; exit 126\n",
        quote(shell.unwrap_or("/bin/sh")),
        interpreter.join(" "),
    );
    [head.as_bytes(), &script.bytes].concat()
}

/// Adds the script and its arguments to the call.
fn with_script(sge: &Sge, submission: &Submission, given: &[String], call: Call) -> Result<Call> {
    let script = &submission.script;
    let after = submission.settings.after.as_deref().unwrap_or_default();
    let own_shell = paths::option(given, "-S");
    // Only the launcher can check conditions, so it then starts the script's shell too.
    let names_its_shell = own_shell.is_some() && !conditions::are_needed(after);
    if names_its_shell && let Origin::File(path) = &script.origin {
        return Ok(call
            .args(&submission.options.native)
            .arg(submit::script_argument(path))
            .args(&submission.arguments));
    }
    let (call, input) = if names_its_shell {
        (call, script.bytes.clone())
    } else {
        // With a fresh environment, a login shell must set up the variables. `env` is not a
        // login shell.
        let start = if submission.options.fresh_environment {
            "/bin/sh"
        } else {
            "/usr/bin/env"
        };
        let interpreter =
            own_shell.map_or_else(|| script.interpreter(), |shell| Ok(vec![shell.into()]))?;
        let mut call = call.args(["-b", "n", "-S", start]);
        let mut check = String::new();
        if conditions::are_needed(after) {
            if paths::option(&submission.options.native, "-S").is_some() {
                return Err(Error::usage(
                    "with a native -S, the job could not check how the earlier job ended",
                )
                .hint("name the interpreter in the script's #! line"));
            }
            call = call.args(conditions::option(after));
            check = conditions::check()?;
        }
        (
            call,
            launcher(
                script,
                &interpreter,
                sge.machine.var("SHELL").as_deref(),
                &check,
            ),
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
        .args(&submission.options.native)
        .args(submission.arguments.first().map(|_| "--"))
        .args(&submission.arguments);
    Ok(Call {
        input: Some(input),
        ..call
    })
}

fn ranges(submission: &Submission) -> Result<Vec<Option<Run>>> {
    let tasks = submission.tasks.as_ref();
    if tasks.is_some_and(|tasks| tasks.contains(0)) {
        return Err(Error::usage("Grid Engine has no task 0").hint("number the tasks from 1"));
    }
    submit::ranges(&super::KIND, tasks)
}

pub fn submit(sge: &Sge, submission: &Submission, asked: &EffectiveRequest) -> Partial<NewJob> {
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
    ids: &mut Vec<NewJob>,
) -> Result<()> {
    let given = given(submission);
    let ranges = ranges(submission)?;
    let start = qsub(sge, submission, &given)?;
    let after = options::predecessors(
        sge,
        submission.settings.after.as_deref().unwrap_or_default(),
    )?;
    let secrets = std::env::vars_os()
        .map(|(name, _)| name.to_string_lossy().into_owned())
        .filter(|name| SECRETS.iter().any(|part| name.contains(part)));
    if let Some(name) = secrets
        .min()
        .filter(|_| !submission.options.fresh_environment)
    {
        sge.runner.ui.warn_later(format!(
            "Grid Engine shows a job's environment, {name} included, to other users; \
             --no-env leaves it out"
        ));
    }
    let takes_turns =
        submit::must_take_turns(&sge.runner, submission.settings.throttle, ranges.len());
    for range in ranges {
        let mut call = start.clone().args(range.into_iter().flat_map(tasks_option));
        let previous = ids
            .last()
            .filter(|_| takes_turns)
            .map(|job| job.id.number.to_string());
        let after = after.iter().chain(&previous).join(",");
        if !after.is_empty() {
            call = call.args(["-hold_jid", &after]);
        }
        let call = with_script(sge, submission, &given, call)?;
        let attempt = Attempt::new(sge, &super::KIND, &sge.runner, &asked.name);
        let reply = sge.run_unchecked(&call);
        if !submission.dry_run {
            ids.push(NewJob {
                id: attempt.id(reply, id_in, &["Exiting."])?,
                tasks: range
                    .map(|run| TaskSet::range(run.first, run.last, run.step))
                    .or(asked.tasks.clone()),
            });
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
