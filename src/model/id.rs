//! Job ids: the printed form, and everything that users may type for one.

use std::fmt;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{ClusterId, Job, TaskSet, Word, hostlist, tasks::Run, units::digits, word};
use crate::{
    error::{Error, Result},
    program,
};

/// The most ids that one command takes.
pub const MAX_IDS: usize = 200_000;
/// The most tasks in the ranges with a step in one id. Slurm's largest array has fewer.
const MAX_STRIDED: u64 = 5_000_000;
/// The same limit if the ranges overlap, which makes merging them slow.
const MAX_INTERLEAVED: u64 = 200;

/// Wide enough for any scheduler. `Kind::numbers` has each scheduler's own limit.
pub type JobNumber = u64;

/// What all records of one job, array or heterogeneous job share.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct JobKey {
    pub cluster: ClusterId,
    pub number: JobNumber,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Part {
    /// A plain job, or all of an array or a heterogeneous job.
    #[default]
    Whole,
    Tasks(TaskSet),
    Component(u32),
}

impl Part {
    pub fn tasks(&self) -> Option<&TaskSet> {
        match self {
            Part::Tasks(tasks) => Some(tasks),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct JobId {
    /// The cluster's label, if the cluster has a name or more than one is in use.
    #[serde(deserialize_with = "word::read_optional")]
    pub prefix: Option<Word>,
    pub number: JobNumber,
    pub part: Part,
}

impl JobId {
    /// Whether two ids of one job share a task. An id without tasks covers them all.
    pub fn shares_tasks_with(&self, other: &JobId) -> bool {
        self.tasks()
            .zip(other.tasks())
            .is_none_or(|(own, others)| !own.intersection(others).is_empty())
    }

    pub fn new(number: JobNumber, part: Part) -> JobId {
        JobId {
            prefix: None,
            number,
            part,
        }
    }

    pub fn tasks(&self) -> Option<&TaskSet> {
        self.part.tasks()
    }

    pub fn with_part(&self, part: Part) -> JobId {
        JobId {
            prefix: self.prefix,
            number: self.number,
            part,
        }
    }
}

/// `{:#}` gives the form for scripts, as it does for a `TaskSet`.
impl fmt::Display for JobId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if let Some(prefix) = self.prefix {
            write!(f, "{prefix}:")?;
        }
        match &self.part {
            Part::Whole => write!(f, "{}", self.number),
            Part::Tasks(tasks) => {
                write!(f, "{}_", self.number)?;
                tasks.fmt(f)
            }
            Part::Component(offset) => write!(f, "{}+{offset}", self.number),
        }
    }
}

/// An id as it was typed. It names nothing until it has been matched against a scheduler's jobs.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct IdSpec {
    pub prefix: Option<String>,
    pub number: JobNumber,
    pub part: Part,
    /// What follows a dot: a step where the scheduler has steps, a task elsewhere.
    pub dot: Option<String>,
    /// What follows a dot, if that is the name of a host.
    #[serde(default)]
    pub server: Option<String>,
    /// What follows a semicolon.
    pub cluster_name: Option<String>,
}

pub fn not_a_job_id(text: &str) -> Error {
    let name = program::name();
    let hint = if text.starts_with(char::is_alphabetic) {
        format!(
            "to find the id for a name, write: {name} ls -a --name {}",
            program::quote(text)
        )
    } else {
        format!(
            "ids look like 12, 12_3 (a task), 12_3-9 (tasks) or 12.0 (a step); '{name} ls -a' lists yours"
        )
    };
    Error::usage(format!("'{text}' is not a job id")).hint(hint)
}

impl IdSpec {
    /// Whether the id can name a job of this cluster: it has no prefix, or the cluster's label.
    pub fn is_for(&self, cluster: ClusterId) -> bool {
        self.prefix
            .as_ref()
            .is_none_or(|prefix| prefix == cluster.label)
    }

    /// Reads one word of a command line or one line of a list: one id, or several joined by commas.
    pub fn parse_list(word: &str) -> Result<Vec<IdSpec>> {
        let word = word.trim();
        let mut specs = Vec::new();
        // The current id starts at `start`, and the current piece at `end`.
        let mut start = 0;
        let mut end = 0;
        let mut in_tasks = false;
        for piece in word.split(',') {
            // After `12_3` a bare number or range is one more task, never another job.
            let is_range =
                piece.starts_with(|c: char| c.is_ascii_digit()) && !piece.contains(['_', '+', '[']);
            if end > 0 && !(in_tasks && is_range) {
                let id = &word[start..end - 1];
                let spec = IdSpec::parse(id)?;
                let has_dotted_task = id.contains('.') && spec.server.is_none();
                specs.push(spec);
                if is_range && !piece.contains('.') && has_dotted_task {
                    let (job, task) = id.split_once('.').unwrap_or_default();
                    return Err(Error::usage(format!(
                        "'{id},{piece}' could be two tasks or two jobs"
                    ))
                    .hint(format!(
                        "write {job}_{task},{job}_{piece} for tasks, or '{id} {piece}' for two ids"
                    )));
                }
                start = end;
                in_tasks = false;
            }
            // A cluster's name in the prefix may have an underscore too.
            let own_part = piece
                .split_once(':')
                .filter(|(name, _)| name.starts_with(char::is_alphabetic))
                .map_or(piece, |(_, id)| id);
            in_tasks = (in_tasks || own_part.contains(['_', '[']))
                && !own_part.replace("...", "").contains([']', '.', ';']);
            end += piece.len() + 1;
        }
        specs.push(IdSpec::parse(&word[start..])?);
        Ok(specs)
    }

    /// The tasks in a comma list that the user may have meant as jobs, each with its array.
    /// In `12_1,13` that is task 13 of array 12.
    pub fn ambiguous_tasks(list: &str) -> Vec<(IdSpec, u32)> {
        let mut array: Option<IdSpec> = None;
        let mut loose = Vec::new();
        for piece in list.split(',') {
            // A cluster's name in the prefix may have an underscore too.
            if let Some((number, tasks)) = piece
                .rsplit_once('_')
                .filter(|(_, tasks)| tasks.starts_with(|c: char| c.is_ascii_digit() || c == '['))
            {
                // In `12_[1,13]` the brackets show that 13 is a task.
                array = IdSpec::read(number)
                    .filter(|id| id.server.is_none() && !tasks.contains(['[', '.', ';']));
            } else if let Some((array, task)) = array.as_ref().zip(digits(piece)) {
                loose.push((array.clone(), task));
            } else if TaskSet::parse(piece).is_none() {
                array = None;
            }
        }
        loose
    }

    fn parse(text: &str) -> Result<IdSpec> {
        check_strides(text)?;
        IdSpec::read(text).ok_or_else(|| {
            let shown: String = text.chars().take(60).collect();
            if text.ends_with(['+', '*'])
                || text.contains("...")
                || (text.contains('[') && !text.contains(']'))
            {
                Error::usage(format!("the id '{shown}' has been cut short"))
                    .hint(format!("'{} ls --ids' prints ids whole", program::name()))
            } else {
                not_a_job_id(&shown)
            }
        })
    }

    /// Like `parse_list`, where the text may also be a name such as `01.qc`, which is then no id.
    pub fn parse_unless_name(text: &str) -> Option<Vec<IdSpec>> {
        IdSpec::parse_list(text)
            .ok()
            .filter(|ids| ids.iter().all(|id| id.server.is_none()))
    }

    fn read(text: &str) -> Option<IdSpec> {
        let (text, cluster_name) = split(text, ';');
        let (prefix, text) = match text.split_once(':') {
            Some((name, rest)) if name.starts_with(char::is_alphabetic) => {
                (Some(name.to_lowercase()), rest)
            }
            _ => (None, text),
        };
        let (text, mut dot) = split(text, '.');
        let is_step = |step: &str| {
            let word = step.to_ascii_lowercase();
            ["batch", "extern", "interactive"].contains(&word.as_str())
                || step.splitn(2, '+').all(|n| digits::<u32>(n).is_some())
        };
        let server = dot.take_if(|dot| !is_step(dot) && is_host_name(dot));
        let bracketed = text.strip_suffix(']').and_then(|text| text.split_once('['));
        let (number, mut part) = match (split(text, '_'), split(text, '+')) {
            ((_, None), _) if bracketed.is_some() => match bracketed? {
                (number, "") => (number, Part::Whole),
                (number, tasks) => (number, Part::Tasks(TaskSet::parse(tasks)?)),
            },
            ((number, Some(tasks)), _) => {
                let bracketed = tasks
                    .strip_prefix('[')
                    .and_then(|inner| inner.strip_suffix(']'));
                (
                    number,
                    Part::Tasks(TaskSet::parse_throttled(bracketed.unwrap_or(tasks))?.0),
                )
            }
            (_, (number, Some(offset))) => (number, Part::Component(digits(offset)?)),
            _ => (text, Part::Whole),
        };
        if let Some(range) = dot.take_if(|dot| dot.contains('-') && part == Part::Whole) {
            part = Part::Tasks(TaskSet::parse(range)?);
        }
        let dot = dot.map(str::to_ascii_lowercase);
        let number = digits(number)?;
        (dot.as_deref().is_none_or(is_step) && cluster_name != Some("")).then(|| IdSpec {
            prefix,
            number,
            part,
            dot,
            server: server.map(String::from),
            cluster_name: cluster_name.map(String::from),
        })
    }

    /// This id as a scheduler without steps reads it: `12.3` is task 3.
    pub fn without_steps(&self) -> Option<IdSpec> {
        let Some(dot) = &self.dot else {
            return Some(self.clone());
        };
        let task = digits(dot).filter(|_| self.part == Part::Whole)?;
        Some(IdSpec {
            part: Part::Tasks(TaskSet::single(task)),
            dot: None,
            ..self.clone()
        })
    }

    /// Whether the id names no server, or the one that gave the job its number.
    pub fn has_server_of(&self, job: &Job) -> bool {
        let is_own = |name| job.server().is_some_and(|own| hostlist::same(own, name));
        self.server.as_deref().is_none_or(is_own)
    }

    /// The part of `job` that this id names. For the id `12_1-5` and the record `12_4-9`, that is
    /// the tasks 4 and 5.
    pub fn part_of(&self, job: &Job) -> Option<Part> {
        if !self.has_server_of(job) {
            return None;
        } else if self.number != job.id.number {
            // A task or a component can also be named by the scheduler's own number for it.
            return (self.number == job.handle && self.part == Part::Whole)
                .then(|| job.id.part.clone());
        }
        match (&self.part, &job.id.part) {
            (Part::Tasks(asked), Part::Tasks(tasks)) => Some(tasks.intersection(asked))
                .filter(|shared| !shared.is_empty())
                .map(Part::Tasks),
            (asked, part) => (*asked == Part::Whole || asked == part).then(|| part.clone()),
        }
    }
}

/// Refuses an id whose ranges would be slow to process. A plain range takes constant time, but
/// one with a step is processed task by task where it meets another range.
fn check_strides(text: &str) -> Result<()> {
    let runs: Vec<Run> = text
        .split(['_', '.', '[', ']', ',', '%', ';'])
        .skip(1)
        .filter(|piece| piece.contains('-'))
        .filter_map(|piece| TaskSet::parse(piece)?.runs().first().copied())
        .sorted_unstable()
        .collect();
    let overlap = runs.windows(2).any(|pair| pair[1].first <= pair[0].last);
    let (most, which) = if overlap {
        (MAX_INTERLEAVED, "ranges that overlap")
    } else {
        (MAX_STRIDED, "one id")
    };
    if runs
        .iter()
        .filter(|run| run.step > 1)
        .map(|run| run.count())
        .sum::<u64>()
        > most
    {
        return Err(Error::usage(format!(
            "the strides in {which} may name at most {most} tasks"
        ))
        .hint("give each range as an id of its own, or name the whole array"));
    }
    Ok(())
}

fn is_host_name(text: &str) -> bool {
    let is_label = |label: &str| {
        !label.is_empty()
            && label
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
    };
    text.contains(|c: char| c.is_ascii_alphabetic()) && text.split('.').all(is_label)
}

fn split(text: &str, mark: char) -> (&str, Option<&str>) {
    text.split_once(mark)
        .map_or((text, None), |(head, tail)| (head, Some(tail)))
}

impl From<&JobId> for IdSpec {
    fn from(id: &JobId) -> IdSpec {
        IdSpec {
            prefix: id.prefix.map(String::from),
            number: id.number,
            part: id.part.clone(),
            dot: None,
            server: None,
            cluster_name: None,
        }
    }
}

impl fmt::Display for IdSpec {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if let Some(prefix) = &self.prefix {
            write!(f, "{prefix}:")?;
        }
        JobId::new(self.number, self.part.clone()).fmt(f)?;
        if let Some(dot) = self.dot.as_ref().or(self.server.as_ref()) {
            write!(f, ".{dot}")?;
        }
        Ok(())
    }
}

/// Checks that a cluster's name can be the prefix of an id, and returns it in lower case.
pub fn cluster_name(text: &str) -> Result<String> {
    let name = text.trim().to_lowercase();
    let is_valid = name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
    if is_valid {
        Ok(name)
    } else {
        Err(
            Error::usage(format!("'{text:.60}' cannot be the name of a cluster"))
                .hint("start with a letter, and use only letters, digits, '-', '_' and '.'"),
        )
    }
}

#[test]
fn an_underscore_in_a_clusters_name_starts_no_tasks() {
    let ids = IdSpec::parse_list("my_lab:12,13,my_lab:14_1,2").unwrap();
    let printed: Vec<String> = ids.iter().map(IdSpec::to_string).collect();
    assert_eq!(printed, ["my_lab:12", "13", "my_lab:14_1-2"]);
}
