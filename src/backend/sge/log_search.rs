//! Finds the log files of an ended job. Accounting has no paths, so this module searches the likely
//! directories, and reads the script that the job probably ran.

use std::{
    collections::{HashMap, HashSet},
    path::{Path, PathBuf},
};

use itertools::Itertools;

use super::{
    Sge,
    paths::{directives, option, path},
};
use crate::model::{
    Job, JobNumber,
    details::{LogPath, LogPaths},
};

const MAX_SCRIPTS: usize = 50;
const MAX_FOLDERS: usize = 50;

/// A directory that a job may have been submitted from.
struct SubmitDir {
    directory: PathBuf,
    scripts: Vec<PathBuf>,
    folders: Vec<PathBuf>,
    /// Files that look like logs, by each number in their names.
    logs: HashMap<JobNumber, Vec<PathBuf>>,
}

/// What one submit directory suggests about the logs of a job and its tasks.
struct Hints {
    /// The job's working directory.
    start: PathBuf,
    options: Vec<String>,
    /// The folders that may hold logs with the default names.
    folders: Vec<PathBuf>,
    /// Other logs with the job's number in their name, by the next number in the name (the task),
    /// or else by 0. For job 12, `run_12_3.log` is under 3.
    numbered: HashMap<JobNumber, Vec<PathBuf>>,
    /// Whether the options are surely this job's, and not those of a script of the same name.
    is_own: bool,
}

/// A path where a log may be.
#[derive(Clone)]
struct Candidate {
    path: LogPath,
    /// Whether the path comes from options that are surely this job's.
    is_own: bool,
}

/// Sets the paths of the ended jobs that have none. Each directory is listed once.
pub fn assign(sge: &Sge, jobs: &mut [Job]) {
    let mut bases = HashMap::new();
    let mut all_hints = HashMap::new();
    for job in jobs
        .iter_mut()
        .filter(|job| job.ended && job.details().stdout.paths.is_empty())
    {
        let home = sge.machine.home_of(&job.user).unwrap_or_default();
        let all_hints: &Vec<Hints> = all_hints.entry(job.id.number).or_insert_with(|| {
            let directories = [
                PathBuf::from(&*job.work_dir),
                sge.machine.current_dir(),
                PathBuf::from(&home),
            ];
            let hints = |at: &PathBuf| {
                hints(
                    sge,
                    job,
                    bases.entry(at.clone()).or_insert_with(|| base(sge, at)),
                    &home,
                )
            };
            directories
                .iter()
                .filter(|directory| directory.is_absolute())
                .dedup()
                .map(hints)
                .collect()
        });
        let stdout = candidates(sge, job, all_hints, &home, 'o');
        let stderr = candidates(sge, job, all_hints, &home, 'e');
        // With no file of its own, the error output was most likely merged.
        let stderr = logs(sge, stderr.into_iter().chain(stdout.clone()));
        job.details_mut().stdout = logs(sge, stdout.into_iter());
        job.details_mut().stderr = stderr;
    }
}

fn base(sge: &Sge, directory: &Path) -> SubmitDir {
    let mut entries = sge.machine.entries(directory);
    entries.sort();
    let is_script = |path: &&PathBuf| {
        path.extension()
            .is_some_and(|end| ["sh", "sge", "qsub", "job"].iter().any(|e| end == *e))
    };
    // Only names without a dot are tested as folders. That avoids a `stat` call for each of
    // thousands of logs.
    let is_plain = |path: &&PathBuf| {
        path.file_name()
            .is_some_and(|name| !name.as_encoded_bytes().contains(&b'.'))
    };
    let folders: Vec<PathBuf> = entries
        .iter()
        .filter(is_plain)
        .take(MAX_FOLDERS)
        .filter(|path| sge.machine.is_dir(path))
        .cloned()
        .collect();
    let is_for_logs = |folder: &&PathBuf| {
        ["log", "logs", "out"]
            .iter()
            .any(|name| folder.ends_with(name))
    };
    let below = folders
        .iter()
        .filter(is_for_logs)
        .flat_map(|folder| sge.machine.entries(folder));
    let mut logs: HashMap<JobNumber, Vec<PathBuf>> = HashMap::new();
    for log in entries.iter().cloned().chain(below).filter(|path| {
        path.extension()
            .is_some_and(|end| end == "log" || end == "out")
    }) {
        for number in numbers_in(&log) {
            logs.entry(number).or_default().push(log.clone());
        }
    }
    SubmitDir {
        directory: directory.into(),
        scripts: entries
            .iter()
            .filter(is_script)
            .take(MAX_SCRIPTS)
            .cloned()
            .collect(),
        folders,
        logs,
    }
}

fn numbers_in(path: &Path) -> Vec<JobNumber> {
    path.file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .split(|c: char| !c.is_ascii_digit())
        .filter_map(|digits| digits.parse().ok())
        .collect()
}

/// Collects the hints in one directory. The job's script is a file on its command line, a file with
/// the job's name, or a script whose `-N` is that name.
fn hints(sge: &Sge, job: &Job, base: &SubmitDir, home: &str) -> Hints {
    let command: Vec<String> = job
        .details()
        .command
        .iter()
        .flat_map(|line| line.split_whitespace())
        .map(String::from)
        .collect();
    let read = |path: &Path| {
        sge.machine
            .read_text(path)
            .map(|text| directives(&text))
            .filter(|words| !words.is_empty())
    };
    let here = command
        .iter()
        .skip(1)
        .map(String::as_str)
        .chain([job.name.as_str()])
        .map(|name| base.directory.join(name));
    let named = here
        .chain(base.folders.iter().map(|folder| folder.join(&job.name)))
        .find_map(|path| read(&path));
    let naming = || {
        base.scripts
            .iter()
            .filter_map(|path| read(path))
            .find(|words| option(words, "-N") == Some(&job.name))
    };
    let options = [named.or_else(naming).unwrap_or_default(), command].concat();
    let holds_its_log = |folder: &&PathBuf| {
        sge.machine
            .exists(Path::new(&path(sge, job, "", folder, home, 'o').text))
    };
    let usual = [base.directory.clone(), base.directory.join("logs")];
    let mut numbered: HashMap<JobNumber, Vec<PathBuf>> = HashMap::new();
    for log in base.logs.get(&job.id.number).into_iter().flatten() {
        let numbers = numbers_in(log);
        let task = numbers
            .iter()
            .skip_while(|number| **number != job.id.number)
            .nth(1);
        numbered
            .entry(task.copied().unwrap_or(0))
            .or_default()
            .push(log.clone());
    }
    Hints {
        numbered,
        start: option(&options, "-wd")
            .map_or(base.directory.clone(), |dir| base.directory.join(dir)),
        folders: usual
            .into_iter()
            .chain(base.folders.iter().filter(holds_its_log).cloned())
            .collect(),
        is_own: base.directory == Path::new(&job.work_dir),
        options,
    }
}

/// The possible paths of a stream (`o` or `e`), the most likely first.
fn candidates(
    sge: &Sge,
    job: &Job,
    all_hints: &[Hints],
    home: &str,
    stream: char,
) -> Vec<Candidate> {
    let by_script = |hints: &Hints| {
        let is_merged =
            option(&hints.options, "-j").is_some_and(|answer| answer.starts_with(['y', 'Y']));
        let stream = if is_merged { 'o' } else { stream };
        // A template may start with a host and a colon.
        let template =
            option(&hints.options, &format!("-{stream}")).and_then(|text| text.rsplit(':').next());
        Candidate {
            path: path(
                sge,
                job,
                template.unwrap_or_default(),
                &hints.start,
                home,
                stream,
            ),
            is_own: hints.is_own,
        }
    };
    let by_options: Vec<_> = all_hints.iter().map(by_script).collect();
    let folders = all_hints.iter().flat_map(|hints| &hints.folders);
    let by_default = folders.map(|folder| Candidate {
        path: path(sge, job, "", folder, home, stream),
        is_own: false,
    });
    // A number in a file name may be something else, such as a sample number. So the file must have
    // been last written while the job ran, and the script must not name another file that exists.
    let script_names_other_log = || {
        by_options.iter().any(|Candidate { path, .. }| {
            !path.carries_id && sge.machine.exists(Path::new(&path.text))
        })
    };
    let is_of_its_time = |log: &&PathBuf| {
        let times = sge
            .machine
            .modified(log)
            .zip(job.started_at.zip(job.ended_at));
        times.is_some_and(|(written, (start, end))| (start - 1..=end + 1).contains(&written))
    };
    let numbered = all_hints
        .iter()
        .filter_map(|hints| hints.numbered.get(&job.task().unwrap_or(0).into()))
        .flatten();
    let by_number = numbered
        .filter(|_| stream == 'o')
        .filter(is_of_its_time)
        .filter(|_| !script_names_other_log())
        .map(|log| Candidate {
            path: LogPath {
                text: log.to_string_lossy().into(),
                carries_id: true,
            },
            is_own: false,
        });
    by_options
        .iter()
        .cloned()
        .chain(by_default)
        .chain(by_number)
        .collect()
}

fn logs(sge: &Sge, candidates: impl Iterator<Item = Candidate>) -> LogPaths {
    let mut logs = LogPaths {
        guessed: true,
        ..LogPaths::default()
    };
    let mut seen = HashSet::new();
    for Candidate { path, is_own } in candidates {
        if !is_own && path.is_doubtful(|path| sge.machine.exists(path)) {
            logs.doubtful = logs.doubtful.or(path.exact());
        } else if seen.insert(path.text.clone()) {
            logs.paths.push(path);
        }
    }
    logs
}
