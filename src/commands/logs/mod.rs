//! `jobs logs`

mod follow;

use std::{
    collections::HashSet,
    io::{self, IsTerminal},
    path::Path,
};

use super::{Context, args::Selecting, forward, terminal};
use crate::{
    backend::remote::Session,
    error::{Error, Exit, Result},
    logs,
    logs::{Follower, Log, Stream},
    model::{Fields, Job, Part, Selection, units},
    output,
    output::{Format, log::Located},
    program,
    shell::{AlsoEnded, Takes},
    ui::text,
};

/// Print or follow a job's output
///
/// Give job ids, or select jobs with filters. Filters also select the jobs that ended in the last 24 hours.
///
/// For an array, this prints the log of each task that has started. On a terminal, colours and control characters
/// are removed. A pipe gets the bytes unchanged.
///
/// If the scheduler no longer knows the path of the log, the command guesses the path and tells you so.
#[derive(clap::Args)]
#[command(visible_alias = "log")]
#[command(add = Takes::WithLog, add = AlsoEnded)]
// Here -n is --tail.
#[command(mut_arg("name", |name| name.short(None)))]
#[command(after_help = "Examples:
  jobs logs 12
  jobs logs last -f                           wait for the start, then print until the end
  jobs logs --name 'fit*' -s failed -n 5      the last lines of each job that failed
  jobs logs 12_3 --stderr --tail 20
  less \"$(env jobs logs 12 --path)\"")]
pub struct Args {
    /// Keep printing until the job ends
    #[arg(short, long, conflicts_with = "path")]
    follow: bool,
    /// Print the standard error instead of the standard output
    #[arg(short = 'e', long)]
    stderr: bool,
    /// Print only the last N lines
    #[arg(short = 'n', long, value_name = "N", conflicts_with = "path")]
    tail: Option<usize>,
    /// Print the path of the log instead of its text
    #[arg(long)]
    path: bool,
    #[command(flatten)]
    selecting: Selecting,
}

pub fn run(cx: &Context, args: Args) -> Result<Exit> {
    if cx.format != Format::Table && !args.path {
        return Err(Error::usage("a log is text, not JSON or CSV")
            .hint("add --path for a record of where it is"));
    }
    if args.selecting.is_empty() {
        return Err(Error::usage("no job was given").hint(format!(
            "give an id or a filter; '{} logs last' prints the log of your newest job",
            program::name()
        )));
    }
    let mut selection = args.selecting.selection(cx)?;
    if args.follow && selection.as_ref().is_none_or(|own| own.ids.len() > 1) {
        return Err(Error::usage("-f follows one job").hint("name one job or one task"));
    }
    let stream = if args.stderr {
        Stream::Stderr
    } else {
        Stream::Stdout
    };
    if let Some(selection) = &mut selection {
        selection
            .history
            .get_or_insert(cx.machine.clock().last_day());
        if let Some(remote) = remote_owner(cx, selection)? {
            return forward::read(cx, remote);
        }
    }
    let (mut jobs, mut errors) = match &selection {
        Some(selection) => look_up(cx, selection)?,
        None => Default::default(),
    };
    if args.follow {
        if args.selecting.ids.is_empty() {
            keep_one_to_follow(&mut jobs)?;
        }
        follow::run(cx, jobs, stream, args.tail)?;
        return Ok(cx.ui.errors(&errors));
    }
    // If some tasks of an array have started, the others are skipped without an error.
    let begun: HashSet<_> = jobs
        .iter()
        .filter(|job| job.may_have_log())
        .map(Job::key)
        .collect();
    jobs.retain(|job| job.may_have_log() || !begun.contains(&job.key()));
    // The same holds for the jobs that a filter selects.
    if args.selecting.ids.is_empty() && !begun.is_empty() {
        jobs.retain(|job| job.may_have_log() || job.left_no_record());
    }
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
                text::escape(&log.path.to_string_lossy())
            )])?;
        }
        print_new(cx, log, &mut open_log(cx, log, args.tail)?)?;
        if found.len() == 1 && io::stdout().is_terminal() {
            note_if_empty(cx, job, log);
        }
    }
    Ok(cx.ui.errors(&errors))
}

/// The remote cluster that has the selected jobs, if they are on one.
fn remote_owner<'a>(cx: &'a Context, selection: &Selection) -> Result<Option<&'a Session>> {
    if !selection.ids.is_empty() || !cx.clusters.has_remote() {
        return forward::owner(cx, &selection.ids);
    }
    let mut owners: Vec<_> = cx.clusters.iter().map(|cluster| cluster.id).collect();
    if owners.len() > 1 {
        let jobs = cx.clusters.select(selection, Fields::PLAIN)?.complete()?;
        owners = jobs.iter().map(|job| job.cluster).collect();
    }
    forward::only_remote(cx, &owners)
}

/// Returns at least one job, with its details loaded, and the errors for the other ids.
fn look_up(cx: &Context, selection: &Selection) -> Result<(Vec<Job>, Vec<Error>)> {
    let mut found = cx.clusters.select(selection, Fields::FULL)?;
    if found.jobs.is_empty() {
        return Err(found.errors().pop().unwrap_or_else(|| {
            Error::refused("no job matches").hint(format!(
                "'{} ls --since 7d' lists your jobs of the last week",
                program::name()
            ))
        }));
    }
    if let [id] = &selection.ids[..] {
        cx.clusters
            .refuse_ambiguous(id, found.jobs.iter().map(|job| job.cluster))?;
    }
    // The components of a heterogeneous job share the script and the log of the first one.
    found.jobs.dedup_by(|later, first| {
        later.key() == first.key() && matches!(later.id.part, Part::Component(_))
    });
    found
        .failures
        .extend(cx.clusters.load(&mut found.jobs, Fields::DETAILS));
    let errors = found.errors();
    Ok((found.jobs, errors))
}

/// Chooses the job that `-f` follows among those of a filter: the only one, or the only active one.
fn keep_one_to_follow(jobs: &mut Vec<Job>) -> Result<()> {
    if jobs.iter().any(|job| !job.ended) {
        jobs.retain(|job| !job.ended);
    }
    match &jobs[..] {
        [first, .., last] if first.key() != last.key() => Err(Error::usage(
            "the filter matches several jobs, and -f follows one",
        )
        .hint(format!(
            "name one, as in '{} logs {} -f'",
            program::name(),
            last.id
        ))),
        _ => Ok(()),
    }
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

/// On a terminal, control characters are escaped. Removing them would name another file.
fn print_path(path: &Path) -> Result<()> {
    if io::stdout().is_terminal() {
        return output::lines([text::escape(&path.to_string_lossy())]);
    }
    terminal::print(&[path.as_os_str().as_encoded_bytes(), b"\n"].concat())
}

fn open_log(cx: &Context, log: &Log, tail: Option<usize>) -> Result<Follower> {
    let follower = Follower::new(&*cx.machine, &log.path, tail)
        .map_err(|error| logs::unreadable(log, &error))?;
    if follower.starts_within_line(&*cx.machine).unwrap_or(false) {
        cx.ui.note(&format!(
            "a line is longer than {}, so only its end is shown",
            units::size(logs::LONGEST_LINE)
        ));
    }
    Ok(follower)
}

/// Prints all that was written to the log since the last call.
fn print_new(cx: &Context, log: &Log, follower: &mut Follower) -> Result<()> {
    loop {
        let (block, restarted) = follower
            .next_block(&*cx.machine)
            .map_err(|error| logs::unreadable(log, &error))?;
        if restarted {
            cx.ui.note("the log was started afresh");
        }
        if block.is_empty() {
            return Ok(());
        }
        terminal::print(&block)?;
    }
}
