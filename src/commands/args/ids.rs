//! Ids from the command line and from stdin.

use std::{
    collections::HashSet,
    io::{self, Read},
};

use itertools::Itertools;

use super::last;
use crate::{
    commands::{Context, forward},
    error::{Error, Result},
    model::{Fields, IdSpec, Job, JobNumber, Selection, id::MAX_IDS},
    program,
    shell::Complete,
};

/// The limit on stdin, which is enough for the longest list of ids that is allowed.
const MAX_BYTES: u64 = 40 * MAX_IDS as u64;

/// A number from this value up is more likely to be a job than an array task.
const LIKELY_A_JOB: u32 = 1_000;

#[derive(clap::Args)]
pub struct Ids {
    /// The jobs, active or ended, of any user: 12, 12_3, 12_3-9, or last for your newest job. Use - to read ids from
    /// stdin, one on each line
    #[arg(value_name = "ID", add = Complete::Ids)]
    ids: Vec<String>,
    /// Another way to give ids, as in squeue and sacct
    #[arg(short, long, visible_alias = "job", value_name = "IDS", add = Complete::Ids)]
    jobs: Vec<String>,
}

impl Ids {
    pub fn is_empty(&self) -> bool {
        self.ids.is_empty() && self.jobs.is_empty()
    }

    pub fn words(&self) -> Vec<String> {
        [&self.ids[..], &self.jobs].concat()
    }

    /// Refuses a job's name in the place of its id. The hint is the user's command with `--name`, and
    /// with the flags in `added`.
    pub fn refuse_name(&self, added: &[&str]) -> Result<()> {
        let ([name], []) = (&self.ids[..], &self.jobs[..]) else {
            return Ok(());
        };
        let looks_like_name = name.starts_with(char::is_alphabetic) && !name.contains([',', ':']);
        if !looks_like_name || is_id(name) {
            return Ok(());
        }
        let Err(error) = IdSpec::parse_list(name) else {
            return Ok(());
        };
        let mut words = program::arguments();
        let positions: Vec<usize> = words.iter().positions(|word| word == name).collect();
        let ([position], false) = (&positions[..], words.iter().any(|word| word == "--")) else {
            return Err(error);
        };
        words.insert(*position, "--name".into());
        words.extend(added.iter().map(ToString::to_string));
        Err(
            Error::usage(format!("'{name:.60}' is not a job id")).hint(format!(
                "to select by name, write: {}",
                program::command_line(&words)
            )),
        )
    }
}

/// Whether a word has the form of an id, or of a list of ids.
pub fn is_id(word: &str) -> bool {
    last::split(word).is_some() || IdSpec::parse_list(word).is_ok()
}

/// Parses the ids, keeps their order and removes duplicates. `-` stands for the lines of stdin, and
/// `last` for the user's newest job.
pub fn read(cx: &Context, words: &[String]) -> Result<Vec<IdSpec>> {
    let mut ids = read_as_typed(cx, words)?;
    cx.clusters.include(&mut ids)?;
    Ok(ids)
}

/// Like `read`, but does not look for the clusters that the ids name.
pub fn read_as_typed(cx: &Context, words: &[String]) -> Result<Vec<IdSpec>> {
    let (lists, _) = last::replace(cx, lists(words)?)?;
    parse(&lists)
}

/// Like `read`, for a command that changes jobs. It refuses `12_1,13` if 13 may be meant as a job.
pub fn read_for_action(cx: &Context, words: &[String]) -> Result<Vec<IdSpec>> {
    let (lists, newest) = last::replace(cx, lists(words)?)?;
    let mut ids = parse(&lists)?;
    cx.clusters.include(&mut ids)?;
    for job in newest {
        cx.ui
            .note(&format!("last is job {} ({})", job.id, job.name));
    }
    let loose: Vec<_> = lists
        .iter()
        .flat_map(|list| IdSpec::ambiguous_tasks(list))
        .collect();
    refuse_tasks_that_may_be_jobs(cx, &loose)?;
    Ok(ids)
}

/// Reads the ids of a flag. An empty stdin is an error, or `--after -` would mean `--after none`.
pub fn of_flag(cx: &Context, flag: &str, words: &[String]) -> Result<Vec<IdSpec>> {
    match read_for_action(cx, words)? {
        ids if ids.is_empty() && !words.is_empty() => {
            Err(Error::usage(format!("no ids came from stdin for {flag}"))
                .hint("check the command before the pipe; stdin can be read for only one argument"))
        }
        ids => Ok(ids),
    }
}

/// The arguments and the lines of stdin, each of which is one id or a comma list of them.
fn lists(words: &[String]) -> Result<Vec<String>> {
    let mut input = Vec::new();
    if words.iter().any(|word| word == "-") {
        io::stdin()
            .take(MAX_BYTES)
            .read_to_end(&mut input)
            .map_err(|error| Error::usage(format!("cannot read ids from stdin: {error}")))?;
        forward::keep_stdin(&input);
    }
    let text = String::from_utf8_lossy(&input);
    let lines = || {
        text.trim_start_matches('\u{feff}')
            .lines()
            .filter(|line| !line.trim().is_empty())
    };
    let all = || {
        words
            .iter()
            .map(String::as_str)
            .filter(|word| *word != "-")
            .chain(lines())
    };
    if input.len() as u64 == MAX_BYTES
        || all()
            .flat_map(|word| word.split(','))
            .nth(MAX_IDS)
            .is_some()
    {
        return Err(
            Error::usage(format!("one command takes at most {MAX_IDS} ids"))
                .hint("write tasks as a range (12_1-1000), or select with a filter"),
        );
    }
    // A space after a comma changes nothing, whether or not the shell has split `12, 13` into two words.
    let mut lists: Vec<String> = Vec::new();
    for word in all() {
        let word = word.split(',').map(str::trim).join(",");
        match lists.last_mut().filter(|list| list.ends_with(',')) {
            Some(list) => *list += &word,
            None => lists.push(word),
        }
    }
    Ok(lists)
}

fn parse(lists: &[String]) -> Result<Vec<IdSpec>> {
    let mut ids = Vec::new();
    let mut seen = HashSet::new();
    for list in lists {
        if list.contains(char::is_whitespace)
            && list
                .split_whitespace()
                .all(|id| IdSpec::parse_list(id).is_ok())
        {
            return Err(Error::usage(format!("'{list:.60}' is several ids")).hint(
                "give each id as an argument of its own, without quotes around them, \
                     or one id a line",
            ));
        }
        ids.extend(
            IdSpec::parse_list(list)?
                .into_iter()
                .filter(|id| seen.insert(id.clone())),
        );
    }
    Ok(ids)
}

/// Refuses a task number that the user may have meant as a job.
///
/// `loose` has the tasks that were written as a bare number after a comma, such as 13 in `12_1,13`.
/// That is refused if the user has an active job 13, and either array 12 has no task 13 or the
/// number is at least `LIKELY_A_JOB`.
fn refuse_tasks_that_may_be_jobs(cx: &Context, loose: &[(IdSpec, u32)]) -> Result<()> {
    if loose.is_empty() {
        return Ok(());
    }
    let own = cx
        .clusters
        .select(&Selection::own(cx.machine.user()?), Fields::PLAIN)?
        .jobs;
    let active: HashSet<JobNumber> = own.iter().map(|job| job.id.number).collect();
    let suspects: Vec<_> = loose
        .iter()
        .filter(|(array, task)| {
            active.contains(&(*task).into()) && array.number != JobNumber::from(*task)
        })
        .collect();
    if suspects.is_empty() {
        return Ok(());
    }
    let arrays = cx.clusters.select(
        &Selection::of_ids(suspects.iter().map(|(array, _)| array.clone()).collect()),
        Fields::PLAIN,
    )?;
    for (array, number) in suspects {
        let has_it = |job: &Job| {
            job.id.number == array.number
                && job.id.tasks().is_some_and(|tasks| tasks.contains(*number))
        };
        if *number >= LIKELY_A_JOB || !arrays.jobs.iter().any(has_it) {
            return Err(Error::usage(format!(
                "{number} could be your job {number}, or a task of array {array}"
            ))
            .hint(format!(
                "for the job put a space before {number} in place of the comma; \
                 for the task write {array}_{number}"
            )));
        }
    }
    Ok(())
}
