//! qsub: sending a submission, and checking that a job has come of it.

use std::{ffi::OsString, sync::Arc};

use super::{
    KIND, Pbs,
    call::{SERVER, UTC},
    conditions,
    launcher::Launcher,
    list,
    options::{self, QsubOption},
    paths::Names,
    predecessors,
    request::{self, Request},
    values::NativeId,
};
use crate::{
    backend::{
        Interactive, Partial,
        common::{self, submit, submit::Attempt},
    },
    error::{Error, Result},
    machine::{
        login_shell::sh_words,
        process::{Call, Reply},
    },
    model::{
        EffectiveRequest, IdSpec, JobId, JobNumber, Part, Submission, TaskSet, details::LogPaths,
        request::NewJob,
    },
    program,
};

/// `-f` keeps qsub from leaving a copy of itself running.
fn qsub(pbs: &Pbs, submission: &Submission, options: &[QsubOption]) -> Call {
    Call {
        set: if submission.settings.begin_at.is_some() {
            UTC
        } else {
            &[]
        },
        unset: &["JOBS_COMMAND", "PBS_DPREFIX"],
        ..submit::call(pbs.program("qsub"), SERVER)
    }
    .arg("-f")
    .args(options.iter().flat_map(QsubOption::words))
}

pub fn submit(pbs: &Pbs, submission: &Submission, asked: &EffectiveRequest) -> Partial<NewJob> {
    let mut jobs = Vec::new();
    let failure = submit_each_range(pbs, submission, asked, &mut jobs).err();
    Partial {
        items: jobs,
        failures: failure.into_iter().collect(),
    }
}

fn submit_each_range(
    pbs: &Pbs,
    submission: &Submission,
    asked: &EffectiveRequest,
    jobs: &mut Vec<NewJob>,
) -> Result<()> {
    let request = Request::new(pbs, submission)?;
    let ranges = submit::ranges(&KIND, submission.tasks.as_ref().or(asked.tasks.as_ref()))?;
    let throttle = submission.settings.throttle.or(asked.throttle);
    let takes_turns = submit::must_take_turns(&pbs.runner, throttle, ranges.len());
    let plan = conditions::plan(
        pbs,
        submission.settings.after.as_deref().unwrap_or_default(),
    )?;
    let script = launcher(pbs, submission, asked, &request, &plan)?;
    let user = pbs.machine.user()?;
    let logs = |number: &str| {
        request.logs(
            submission,
            &Names {
                number,
                name: &asked.name,
                user,
                is_array: ranges[0].is_some(),
            },
        )
    };
    // PBS cannot put a job's number into a path. Such a job is held until it has been given its path.
    let later = LogPaths::ANY.to_string();
    let (late, known): (Vec<_>, Vec<_>) = logs(&later)?
        .into_iter()
        .partition(|it| it.value.contains(&later));
    let applied = request.all();
    let needs_release = !late.is_empty() && options::value(&applied, 'h').is_none();
    let mut shared: Vec<QsubOption> = request
        .kept
        .iter()
        .filter(|(_, is_directive)| !is_directive)
        .map(|(it, _)| it.clone())
        .collect();
    shared.extend(request.own.iter().cloned().chain(known));
    if options::value(&applied, 'N').is_none() {
        shared.push(QsubOption::new('N', &*asked.name));
    }
    // With `-k oed`, the log is written as the job runs.
    if options::value(&applied, 'k').is_none() && !request.has_sandbox() {
        shared.push(QsubOption::new('k', "oed"));
    }
    shared.extend(needs_release.then(|| QsubOption::new('h', "")));
    for range in &ranges {
        let mut all = shared.clone();
        all.extend(range.map(|run| request::tasks_option(run, throttle)));
        let previous = jobs
            .last()
            .filter(|_| takes_turns)
            .map(|job| format!("afterany:{}[]", job.id.number));
        let after: Vec<String> = plan.native.iter().cloned().chain(previous).collect();
        all.extend((!after.is_empty()).then(|| QsubOption::new('W', conditions::option(&after))));
        let call = Call {
            input: Some(script.clone()),
            directory: Some(asked.work_dir.components().collect()),
            ..qsub(pbs, submission, &all).arg("-")
        };
        let attempt = Attempt::new(pbs, &KIND, &pbs.runner, &asked.name);
        let reply = pbs.run_unchecked(&call).map(without_usage);
        if submission.dry_run {
            continue;
        }
        let id = attempt.id(reply, id_in, &[])?;
        let number = id.number;
        jobs.push(NewJob {
            id,
            tasks: range.map(|run| TaskSet::range(run.first, run.last, run.step)),
        });
        if !late.is_empty() {
            let id = format!("{number}{}", if range.is_some() { "[]" } else { "" });
            let mut paths = logs(&number.to_string())?;
            paths.retain(|option| late.iter().any(|it| it.letter == option.letter));
            set_logs(pbs, &call, &id, &paths, needs_release)
                .map_err(|error| still_held(number, error))?;
        }
    }
    if submission.dry_run {
        return Ok(());
    }
    let earlier = Vec::from_iter(
        submission
            .settings
            .after
            .iter()
            .flatten()
            .map(|other| other.id.number),
    );
    if !earlier.is_empty() {
        let numbers = Vec::from_iter(jobs.iter().map(|job| job.id.number));
        let _ = predecessors::catch_up(pbs, &numbers, &earlier);
    }
    check_existence(pbs, jobs)
}

fn launcher(
    pbs: &Pbs,
    submission: &Submission,
    asked: &EffectiveRequest,
    request: &Request,
    plan: &conditions::Plan,
) -> Result<Vec<u8>> {
    // qsub keeps only the last `-v`, and repeats one from its command line in every listing.
    let mut variables: Vec<String> = request
        .given
        .iter()
        .filter(|it| it.letter == 'v')
        .map(|it| it.value.clone())
        .collect();
    let list = variables.join(",");
    let is_unset =
        |name: &&str| !name.is_empty() && !name.contains('=') && pbs.machine.var(name).is_none();
    if let Some(name) = list
        .split(',')
        .map(str::trim)
        .find(is_unset)
        .filter(|_| !list.contains(['"', '\'']))
    {
        return Err(Error::usage(format!(
            "the option -v names the variable {name:.60}, which is not set"
        ))
        .hint("export it, or give it a value in -v"));
    }
    let mut check = String::new();
    if !plan.checked.is_empty() {
        variables.push(format!(
            "{}={}",
            conditions::VARIABLE,
            common::conditions::write(&plan.checked)
        ));
        check = conditions::check(pbs)?;
    }
    let directives = request
        .kept
        .iter()
        .filter(|(_, is_directive)| *is_directive)
        .map(|(it, _)| it.clone());
    let variables = (!variables.is_empty()).then(|| QsubOption::new('v', variables.join(",")));
    let has_threads = request
        .all()
        .iter()
        .any(|it| it.letter == 'l' && it.value.contains("ompthreads="));
    let launcher = Launcher {
        submission,
        directives: directives.chain(variables).collect(),
        work_dir: Some(&*asked.work_dir).filter(|_| !request.stages_files()),
        shell: options::value(&request.given, 'S').and_then(|list| list.split(['@', ',']).next()),
        assigned: list
            .split(',')
            .filter_map(|item| Some(item.split_once('=')?.0.trim()))
            .chain(has_threads.then_some("OMP_NUM_THREADS"))
            .collect(),
        check,
    };
    Ok(launcher.text(pbs))
}

/// Cuts the summary of all options off qsub's complaint about one of them.
fn without_usage(reply: Arc<Reply>) -> Arc<Reply> {
    let stderr = reply
        .stderr
        .split("usage: qsub")
        .next()
        .unwrap_or_default()
        .into();
    Arc::new(Reply {
        stderr,
        ..(*reply).clone()
    })
}

/// Reads `12.head` and `12[].head`.
fn id_in(line: &str) -> Option<IdSpec> {
    let id = NativeId::parse(line).filter(|id| !id.server.is_empty() && !line.contains(' '))?;
    Some((&JobId::new(id.number, Part::Whole)).into())
}

/// `qsub` is the call that made the job. A relative path starts in its directory.
fn set_logs(
    pbs: &Pbs,
    qsub: &Call,
    id: &str,
    paths: &[QsubOption],
    needs_release: bool,
) -> Result<()> {
    let alter = pbs
        .call("qalter")
        .args(paths.iter().flat_map(QsubOption::words));
    for call in [alter]
        .into_iter()
        .chain(needs_release.then(|| pbs.call("qrls")))
    {
        let reply = pbs.run_unchecked(&Call {
            directory: qsub.directory.clone(),
            ..call.arg(id).mutating()
        })?;
        if !reply.succeeded() {
            return Err(Error::refused(
                reply.lines().next().unwrap_or("PBS refused"),
            ));
        }
    }
    Ok(())
}

fn still_held(number: JobNumber, error: Error) -> Error {
    let name = program::name();
    Error { message: format!("job {number} was submitted, but may still be held and lack the path of its log: {error}"), ..error }
        .hint(format!("'{name} show {number}' shows both, and '{name} release {number}' starts it"))
}

/// qsub also prints an id for a job that a routing queue or a dependency then removes at once.
fn check_existence(pbs: &Pbs, jobs: &mut Vec<NewJob>) -> Result<()> {
    let query = list::quiet_query(jobs.iter().map(|job| job.id.number));
    // If this fails, the jobs most likely exist.
    let Ok(found) = list::list(pbs, &query).and_then(Partial::complete) else {
        return Ok(());
    };
    let name = program::name();
    for number in query.numbers {
        match found.iter().find(|job| job.id.number == number) {
            Some(job) if job.ended && job.started_at.is_none() && !job.lacks_record() => {
                pbs.runner.ui.warn_later(format!("PBS has removed job {number} at once; '{name} why {number}' says why"));
            }
            Some(_) => {}
            None if pbs.lacks_history() => pbs.runner.ui.warn_later(format!(
                "job {number} is gone already: it has ended, or its queue or its dependencies have removed it"
            )),
            None => {
                jobs.retain(|job| job.id.number != number);
                return Err(Error::refused(format!("PBS gave the job the number {number}, and then dropped it"))
                    .hint(format!("most likely its routing queue found no queue that takes it; '{name} queues' shows the limits")));
            }
        }
    }
    Ok(())
}

/// `qsub -I`, whose job starts from a login's environment, and which always exits with 0.
pub fn interactive(
    pbs: &Pbs,
    submission: &Submission,
    command: &[OsString],
    has_terminal: bool,
) -> Result<Interactive> {
    if !has_terminal {
        let hint = format!(
            "run it in a terminal, or use '{} submit --wait'",
            program::name()
        );
        return Err(Error::usage("an interactive PBS job needs a terminal").hint(hint));
    }
    let work_dir = request::work_dir(pbs, submission);
    let mut script = OsString::from("cd ");
    script.push(sh_words(&[work_dir.components().as_path()]));
    script.push(" && exec ");
    script.push(sh_words(command));
    let request = Request::new(pbs, submission)?;
    let mut options = request.all();
    options.extend(
        request
            .given
            .into_iter()
            .filter(|it| "vV".contains(it.letter)),
    );
    Ok(Interactive {
        start: qsub(pbs, submission, &options)
            .args(["-I", "--", "/bin/sh", "-c"])
            .arg(script),
        test: pbs.call("qstat").topic("server").args(["-B", "-f", "-w"]),
    })
}
