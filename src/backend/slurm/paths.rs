//! Where a job's output goes: Slurm's `%` patterns, and what can be rebuilt once it has forgotten
//! them.

use std::path::Path;

use super::{Slurm, script};
use crate::model::{
    Job, JobNumber, Part, TaskSet,
    details::{LogPath, LogPaths},
};

/// What `%a` becomes outside an array.
const NO_TASK: u32 = u32::MAX - 1;

fn default_pattern(job: &Job) -> &'static str {
    if job.id.tasks().is_some() {
        "slurm-%A_%a.out"
    } else {
        "slurm-%j.out"
    }
}

/// The pattern with each `%` specifier replaced by the value for its width and letter. A backslash
/// turns them all off.
pub fn substitute(pattern: &str, mut value: impl FnMut(&str, Option<char>) -> String) -> String {
    if pattern.contains('\\') {
        return pattern.replace('\\', "");
    }
    let mut path = String::new();
    let mut rest = pattern;
    while let Some((before, after)) = rest.split_once('%') {
        let (width, after) = after.split_at(
            after
                .find(|c: char| !c.is_ascii_digit())
                .unwrap_or(after.len()),
        );
        let mut letters = after.chars();
        path += before;
        path += &value(width, letters.next());
        rest = letters.as_str();
    }
    path + rest
}

/// Expands a pattern to a path. A specifier whose value is unknown until the task starts is kept.
pub fn expand(pattern: &str, job: &Job, restarts: Option<u32>) -> String {
    let path = substitute(pattern, |width, letter| {
        let padded = |number: JobNumber| {
            format!(
                "{number:0width$}",
                width = width.parse().unwrap_or(0).min(10)
            )
        };
        let task = job
            .id
            .tasks()
            .map_or(Some(NO_TASK), TaskSet::only)
            .map(JobNumber::from);
        let has_own_number = job.id.tasks().is_none() || job.started_at.is_some();
        let value = match letter {
            Some('%') => Some("%".into()),
            Some('A') => Some(padded(if job.id.tasks().is_some() {
                job.id.number
            } else {
                job.handle
            })),
            Some('a') => task.map(padded),
            Some('b') => task.map(|task| padded(task % 10)),
            Some('j' | 'J') => has_own_number.then(|| padded(job.handle)),
            Some('n' | 't') => Some(padded(0)),
            Some('s') => Some("batch".into()),
            Some('u') => Some(job.user.to_string()),
            Some('x') => Some(job.name.to_string()),
            Some('r') if restarts.is_some() => restarts.map(|count| padded(count.into())),
            // A node's host name need not be its name in Slurm.
            Some('N' | 'S' | 'r') => Some(LogPaths::ANY.into()),
            _ => None,
        };
        value.unwrap_or_else(|| format!("%{width}{}", String::from_iter(letter)))
    });
    Path::new(&job.work_dir)
        .join(path)
        .to_string_lossy()
        .into_owned()
}

/// Whether Slurm puts the job's id into the path.
fn has_id(pattern: &str) -> bool {
    let mut found = false;
    substitute(pattern, |_, letter| {
        found |= matches!(letter, Some('j' | 'J' | 'A'));
        String::new()
    });
    found
}

fn sets_id_apart(pattern: &str) -> bool {
    LogPath::sets_id_apart(&substitute(pattern, |_, letter| match letter {
        Some('j' | 'J' | 'A') => LogPath::ID.into(),
        Some('%' | 's') => "-".into(),
        _ => LogPaths::ANY.into(),
    }))
}

/// Sets both paths from the patterns that the job was given.
pub fn assign(job: &mut Job, output: Option<&str>, error: Option<&str>, guessed: bool) {
    // Only the first component of a heterogeneous job runs the script.
    let script_job = if let Part::Component(_) = job.id.part {
        Job {
            handle: job.id.number,
            ..job.clone()
        }
    } else {
        job.clone()
    };
    let paths = |pattern: &str| {
        let carries_id = has_id(pattern);
        let path = |pattern: &str| {
            let text = expand(pattern, &script_job, job.details().restarts);
            LogPath {
                carries_id: carries_id && (!text.contains(LogPaths::ANY) || sets_id_apart(pattern)),
                text,
            }
        };
        let mut paths = vec![path(pattern)];
        if pattern.contains("%x") && carries_id {
            // The file keeps the name that the job had at its start, and accounting alters some
            // characters.
            paths.push(path(&pattern.replace("%x", &LogPaths::ANY.to_string())));
        }
        LogPaths {
            paths,
            guessed,
            doubtful: None,
            withheld: None,
        }
    };
    let output = output.unwrap_or(default_pattern(job));
    let stdout = paths(output);
    let stderr = paths(error.unwrap_or(output));
    job.details_mut().stdout = stdout;
    job.details_mut().stderr = stderr;
}

/// Sets both paths from the options that the job was submitted with.
pub fn guess(slurm: &Slurm, job: &mut Job, options: &Options) {
    let patterns = |words| {
        (
            script::option(words, "-o", "--output"),
            script::option(words, "-e", "--error"),
        )
    };
    let with = |(output, error)| {
        let mut copy = job.clone();
        assign(&mut copy, output, error, true);
        [copy.details().stdout.clone(), copy.details().stderr.clone()]
    };
    let [mut stdout, mut stderr] = with(patterns(&options.words));
    let fallbacks = with(patterns(options.certain_words()));
    for (logs, fallback) in [&mut stdout, &mut stderr].into_iter().zip(fallbacks) {
        if *logs != fallback && logs.paths[0].is_doubtful(|path| slurm.machine.exists(path)) {
            logs.doubtful = logs.paths.drain(..).next().and_then(LogPath::exact);
        }
        logs.paths.extend(fallback.paths);
        logs.paths.dedup();
    }
    job.details_mut().stdout = stdout;
    job.details_mut().stderr = stderr;
}

/// Whether this is the placeholder that squeue prints, up to 23.11, for a job without `--output`.
/// For an array it is wrong.
pub fn is_placeholder(pattern: &str, job: &Job) -> bool {
    pattern
        .strip_prefix(job.work_dir.as_str())
        .is_some_and(|name| {
            [job.handle, job.id.number]
                .iter()
                .any(|number| name.trim_start_matches('/') == format!("slurm-{number}.out"))
        })
}

/// What a job was submitted with, as far as its command line and its script still tell.
pub struct Options {
    pub words: Vec<String>,
    /// How many words at the start are certainly sbatch's. The record has no quotes, so later words
    /// may belong to the job's own command.
    certain: usize,
    /// Whether they include both the command line and the script's directives.
    pub is_complete: bool,
}

impl Options {
    pub fn certain_words(&self) -> &[String] {
        &self.words[..self.certain]
    }
}

pub fn submitted_options(slurm: &Slurm, job: &Job, submit_line: &str) -> Options {
    let words: Vec<String> = submit_line
        .split_whitespace()
        .skip(1)
        .map(String::from)
        .collect();
    let script_at = |word: &str| {
        let text = slurm
            .machine
            .read_text(&Path::new(&job.work_dir).join(word))?;
        text.starts_with("#!").then_some(text)
    };
    let is_wrapped = words.iter().any(|word| word.starts_with("--wrap"));
    let candidates = words
        .iter()
        .enumerate()
        .filter(|(_, word)| !is_wrapped && !word.starts_with('-'));
    let found = candidates
        .take(20)
        .find_map(|(index, word)| Some((index, script_at(word)?)));
    // A job is named after its script unless it says otherwise.
    let found = found.or_else(|| Some((0, script_at(&job.name)?)).filter(|_| words.is_empty()));
    match found {
        Some((index, text)) => {
            let words = [script::directives(&text), words[..index].to_vec()].concat();
            Options {
                certain: words.len(),
                words,
                is_complete: !submit_line.is_empty(),
            }
        }
        None if is_wrapped => {
            let certain = words
                .iter()
                .take_while(|word| !word.starts_with("--wrap"))
                .count();
            Options {
                certain,
                words,
                is_complete: true,
            }
        }
        None => Options {
            certain: script::leading_options(&words),
            words,
            is_complete: false,
        },
    }
}
