//! `jobs logs`

use std::{
    collections::HashSet,
    io::{
        IsTerminal, Write, {self},
    },
    path::Path,
    thread,
    time::{Duration, Instant},
};

use super::{Context, args::ids};
use crate::{
    error::{Error, ErrorKind, Exit, Result},
    logs,
    logs::{Follower, Log, Stream},
    model::{Fields, IdSpec, Job, Part, Selection, units},
    output,
    output::{Format, log::Located},
    program,
    shell::{Complete, Takes},
    track::{
        Tracker, {self},
    },
    ui::text,
};

const FILE_POLL: Duration = Duration::from_millis(250);
const LONGEST_JOB_POLL: Duration = Duration::from_secs(15);

/// Print or follow a job's output
///
/// Where the scheduler has forgotten the path, it is rebuilt and called a guess. An array prints the log of each task
/// that has started. On a terminal, colours and control characters are taken out; a pipe gets the bytes as they are.
#[derive(clap::Args)]
#[command(add = Takes::WithLog)]
#[command(after_help = "Examples:
  jobs logs 12
  jobs logs 12 -f                             waits for it to start, and ends when it does
  jobs logs 12_3 --stderr --tail 20
  less \"$(env jobs logs 12 --path)\"")]
pub struct Args {
    /// These jobs or tasks
    #[arg(value_name = "ID", required = true, add = Complete::Ids)]
    ids: Vec<String>,
    /// Keep printing until the job ends
    #[arg(short, long, conflicts_with = "path")]
    follow: bool,
    /// The error output
    #[arg(short = 'e', long)]
    stderr: bool,
    /// Only the last N lines
    #[arg(short = 'n', long, value_name = "N", conflicts_with = "path")]
    tail: Option<usize>,
    /// Print the file's path in place of its text
    #[arg(long)]
    path: bool,
}

pub fn run(cx: &Context, args: Args) -> Result<Exit> {
    if cx.format != Format::Table && !args.path {
        return Err(Error::usage("a log is text, not JSON or CSV")
            .hint("add --path for a record of where it is"));
    }
    let ids = ids::read(&args.ids)?;
    if args.follow && ids.len() != 1 {
        return Err(Error::usage("-f follows one job").hint("name one job or one task"));
    }
    let stream = if args.stderr {
        Stream::Stderr
    } else {
        Stream::Stdout
    };
    let (mut jobs, mut errors) = if ids.is_empty() {
        Default::default()
    } else {
        look_up(cx, &ids)?
    };
    if args.follow {
        return follow(cx, &args, stream, jobs).map(|()| cx.ui.errors(&errors));
    }
    let begun: HashSet<_> = jobs
        .iter()
        .filter(|job| job.may_have_log())
        .map(Job::key)
        .collect();
    jobs.retain(|job| job.may_have_log() || !begun.contains(&job.key()));
    let mut found: Vec<Located> = Vec::new();
    let mut seen = HashSet::new();
    for job in jobs {
        match locate(cx, &job, stream, args.path) {
            Ok(log) if seen.insert(log.path.clone()) => found.push(Located { job, stream, log }),
            Ok(_) => {}
            Err(error) => errors.push(error),
        }
    }
    if cx.format != Format::Table {
        output::log::VIEW
            .layout(cx.format)
            .print(&found, &cx.machine.viewer())?;
        return Ok(cx.ui.errors(&errors));
    }
    for (index, Located { job, log, .. }) in found.iter().enumerate() {
        warn_about(cx, log, index == 0);
        if args.path {
            print_path(&log.path)?;
            continue;
        }
        if found.len() > 1 {
            output::lines([format!(
                "==> {} {} <==",
                job.id,
                text::inert(&log.path.to_string_lossy())
            )])?;
        }
        drain(cx, log, &mut open_log(cx, log, args.tail)?)?;
        if found.len() == 1 && io::stdout().is_terminal() {
            note_if_empty(cx, job, log);
        }
    }
    Ok(cx.ui.errors(&errors))
}

/// The described records of these jobs, of which there is at least one, and what could not be found or asked.
fn look_up(cx: &Context, ids: &[IdSpec]) -> Result<(Vec<Job>, Vec<Error>)> {
    let mut found = cx
        .clusters
        .select(&Selection::of_ids(ids.to_vec()), Fields::FULL)?;
    if found.jobs.is_empty() {
        return Err(found
            .errors()
            .pop()
            .unwrap_or_else(|| Error::refused("no such job")));
    }
    if let [id] = ids {
        cx.clusters
            .refuse_ambiguous(id, found.jobs.iter().map(|job| job.cluster))?;
    }
    // The parts of a heterogeneous job share the first one's script, and so its log.
    found.jobs.dedup_by(|later, first| {
        later.key() == first.key() && matches!(later.id.part, Part::Component(_))
    });
    found
        .failures
        .extend(cx.clusters.load(&mut found.jobs, Fields::DETAILS));
    let errors = found.errors();
    Ok((found.jobs, errors))
}

fn locate(cx: &Context, job: &Job, stream: Stream, only_path: bool) -> Result<Log> {
    if job.may_have_log() || job.left_no_record() {
        return logs::find(&*cx.machine, job, stream);
    }
    let (name, id) = (program::name(), &job.id);
    match logs::path(&*cx.machine, job, stream).filter(|_| only_path && !job.ended) {
        Some(path) => Ok(Log {
            path: path.text.into(),
            guessed: false,
            rewritten: false,
        }),
        None if job.ended => Err(Error::refused(format!(
            "job {id} never started, so it has no log"
        ))
        .hint(format!("see '{name} why {id}'"))),
        None => Err(
            Error::refused(format!("job {id} has not started")).hint(format!(
                "-f waits for it; '{name} why {id}' says why it waits"
            )),
        ),
    }
}

fn warn_about(cx: &Context, log: &Log, say_guess: bool) {
    if log.guessed && say_guess {
        cx.ui.note(&format!(
            "the scheduler no longer knows the path, so this is a guess: {}",
            log.path.display()
        ));
    }
    if log.rewritten {
        cx.ui.warning(&format!(
            "{} has changed since the job ended, so it may hold another job's output",
            log.path.display()
        ));
    }
}

fn note_if_empty(cx: &Context, job: &Job, log: &Log) {
    let is_empty = |log: &Log| {
        logs::last_lines(&*cx.machine, &log.path, 1).is_ok_and(|lines| lines.is_empty())
    };
    if is_empty(log) {
        let has_errors =
            logs::find(&*cx.machine, job, Stream::Stderr).is_ok_and(|errors| !is_empty(&errors));
        cx.ui.note(if has_errors {
            "the log is empty, but --stderr is not"
        } else {
            "the log is empty"
        });
    }
}

fn print(bytes: &[u8]) -> Result<()> {
    let mut out = io::stdout().lock();
    if out.is_terminal() {
        out.write_all(logs::readable(bytes).as_bytes())?
    } else {
        out.write_all(bytes)?
    }
    Ok(out.flush()?)
}

/// A terminal gets control characters spelt out, since a path without them would name another file.
fn print_path(path: &Path) -> Result<()> {
    if io::stdout().is_terminal() {
        return output::lines([text::inert(&path.to_string_lossy())]);
    }
    print(&[path.as_os_str().as_encoded_bytes(), b"\n"].concat())
}

fn open_log(cx: &Context, log: &Log, tail: Option<usize>) -> Result<Follower> {
    let follower =
        Follower::new(&*cx.machine, &log.path, tail).map_err(|error| unreadable(log, &error))?;
    if follower.starts_within_line(&*cx.machine).unwrap_or(false) {
        cx.ui.note(&format!(
            "a line is longer than {}, so only its end is shown",
            units::size(logs::LONGEST_LINE)
        ));
    }
    Ok(follower)
}

fn unreadable(log: &Log, error: &io::Error) -> Error {
    Error::refused(format!("cannot read {}: {error}", log.path.display()))
}

fn drain(cx: &Context, log: &Log, follower: &mut Follower) -> Result<()> {
    loop {
        let (block, restarted) = follower
            .next_block(&*cx.machine)
            .map_err(|error| unreadable(log, &error))?;
        if restarted {
            cx.ui.note("the log was started afresh");
        }
        if block.is_empty() {
            return Ok(());
        }
        print(&block)?;
    }
}

fn follow(cx: &Context, args: &Args, stream: Stream, mut jobs: Vec<Job>) -> Result<()> {
    let mut job = jobs.remove(0);
    if let Some(task) = job
        .id
        .tasks()
        .and_then(|tasks| tasks.first())
        .filter(|_| !jobs.is_empty() || job.count() > 1)
    {
        let array = job.id.with_part(Part::Whole);
        return Err(
            Error::usage(format!("job {array} is an array, and -f follows one task"))
                .hint(format!("name one, such as {array}_{task}")),
        );
    }
    let mut tracker = Tracker::new(vec![IdSpec::from(&job.id)]);
    let (start, mut open) = (Instant::now(), None);
    let (mut next_poll, mut is_new) =
        (start + track::pause(Duration::ZERO), job.state.is_waiting());
    if is_new {
        cx.ui.note(&format!("waiting for job {} to start", job.id));
    }
    loop {
        let is_over = job.ended || job.is_stuck() || cx.machine.is_demo();
        if open.is_none() {
            match locate(cx, &job, stream, false) {
                Ok(log) => {
                    warn_about(cx, &log, true);
                    open = Some((
                        open_log(cx, &log, args.tail.filter(|_| !std::mem::take(&mut is_new)))?,
                        log,
                    ));
                }
                Err(error) if is_over && job.may_have_log() || job.ended => return Err(error),
                Err(_) if is_over => {
                    let hint = format!("see '{} why {}'", program::name(), job.id);
                    return Err(
                        Error::refused(format!("job {} will never start", job.id)).hint(hint)
                    );
                }
                Err(_) => {}
            }
        }
        match open
            .as_mut()
            .map(|(follower, log)| drain(cx, log, follower))
        {
            // The file may be between a rotation and its return.
            Some(Err(error)) if is_over || error.kind == ErrorKind::ClosedPipe => {
                return Err(error);
            }
            _ if is_over => return Ok(()),
            _ => thread::sleep(FILE_POLL),
        }
        if Instant::now() >= next_poll {
            let failures = tracker.poll(&cx.clusters, false)?;
            match (tracker.jobs().into_iter().next(), failures.first()) {
                (Some(latest), None) => job = latest,
                (Some(latest), Some(_)) if latest.ended => job = latest,
                (None, None) => job.ended = true,
                (_, Some(error)) => cx.ui.warn_later(format!("{error}; still following")),
            }
            if open.is_none() {
                cx.clusters
                    .load(std::slice::from_mut(&mut job), Fields::DETAILS);
            }
            cx.ui.print_warnings();
            next_poll = Instant::now() + track::pause(start.elapsed()).min(LONGEST_JOB_POLL);
        }
    }
}
