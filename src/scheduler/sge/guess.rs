//! Where an ended job's output may be. Accounting has no paths, so this tries the places and the script that the job
//! most likely had.

use std::{
    collections::{HashMap, HashSet},
    path::{Path, PathBuf},
};

use super::{
    Sge,
    paths::{directives, option, path},
};
use crate::model::{Job, details::LogPaths};

const MOST_SCRIPTS: usize = 50;
const MOST_FOLDERS: usize = 50;

/// A directory that a job may have been submitted from.
struct Base {
    directory: PathBuf,
    scripts: Vec<PathBuf>,
    folders: Vec<PathBuf>,
}

/// What one base says about a job and all of its tasks.
struct Lead {
    start: PathBuf,
    options: Vec<String>,
    /// Where files of the default names may lie.
    folders: Vec<PathBuf>,
    /// Whether the options are surely this job's, and not those of a script of the same name.
    is_own: bool,
}

/// Sets the paths of the ended jobs that have none. Each directory is listed once.
pub fn assign(sge: &Sge, jobs: &mut [Job]) {
    let (mut bases, mut leads) = (HashMap::new(), HashMap::new());
    for job in jobs.iter_mut().filter(|job| job.ended && job.details().stdout.paths.is_empty()) {
        let home = sge.host.home_of(&job.user).unwrap_or_default();
        let leads: &Vec<Lead> = leads.entry(job.id.number).or_insert_with(|| {
            let mut directories = vec![PathBuf::from(&*job.work_dir), sge.host.current_dir(), PathBuf::from(&home)];
            directories.retain(|directory| directory.is_absolute());
            directories.dedup();
            let lead = |at: &PathBuf| lead(sge, job, bases.entry(at.clone()).or_insert_with(|| base(sge, at)), &home);
            directories.iter().map(lead).collect()
        });
        let (stdout, stderr) = (candidates(sge, job, leads, &home, 'o'), candidates(sge, job, leads, &home, 'e'));
        // With no file of its own, the error output was most likely merged.
        let stderr = logs(sge, job, stderr.into_iter().chain(stdout.clone()));
        (job.details_mut().stdout, job.details_mut().stderr) = (logs(sge, job, stdout.into_iter()), stderr);
    }
}

fn base(sge: &Sge, directory: &Path) -> Base {
    let mut entries = sge.host.entries(directory);
    entries.sort();
    let is_script =
        |path: &&PathBuf| path.extension().is_some_and(|end| ["sh", "sge", "qsub", "job"].iter().any(|e| end == *e));
    // Going by the name spares a look at each of thousands of logs.
    let is_plain = |path: &&PathBuf| path.file_name().is_some_and(|name| !name.as_encoded_bytes().contains(&b'.'));
    Base {
        directory: directory.into(),
        scripts: entries.iter().filter(is_script).take(MOST_SCRIPTS).cloned().collect(),
        folders: entries
            .iter()
            .filter(is_plain)
            .take(MOST_FOLDERS)
            .filter(|path| sge.host.is_dir(path))
            .cloned()
            .collect(),
    }
}

/// The script is one that the job's command line names, that the job is named after, or that names the job.
fn lead(sge: &Sge, job: &Job, base: &Base, home: &str) -> Lead {
    let command: Vec<String> =
        job.details().command.iter().flat_map(|line| line.split_whitespace()).map(String::from).collect();
    let read = |path: &Path| sge.host.read_text(path).map(|text| directives(&text)).filter(|words| !words.is_empty());
    let here =
        command.iter().skip(1).map(String::as_str).chain([job.name.as_str()]).map(|name| base.directory.join(name));
    let named = here.chain(base.folders.iter().map(|folder| folder.join(&job.name))).find_map(|path| read(&path));
    let naming =
        || base.scripts.iter().filter_map(|path| read(path)).find(|words| option(words, "-N") == Some(&job.name));
    let options = [named.or_else(naming).unwrap_or_default(), command].concat();
    let holds_its_log = |folder: &&PathBuf| sge.host.exists(Path::new(&path(sge, job, "", folder, home, 'o')));
    let usual = [base.directory.clone(), base.directory.join("logs")];
    Lead {
        start: option(&options, "-wd").map_or(base.directory.clone(), |dir| base.directory.join(dir)),
        folders: usual.into_iter().chain(base.folders.iter().filter(holds_its_log).cloned()).collect(),
        is_own: base.directory == Path::new(&job.work_dir),
        options,
    }
}

/// The paths of a stream, likeliest first, each with whether it comes from what is surely the job's own.
fn candidates(sge: &Sge, job: &Job, leads: &[Lead], home: &str, stream: char) -> Vec<(String, bool)> {
    let by_options = leads.iter().map(|lead| {
        let is_merged = option(&lead.options, "-j").is_some_and(|answer| answer.starts_with(['y', 'Y']));
        let stream = if is_merged { 'o' } else { stream };
        // A template may start with a host and a colon.
        let template = option(&lead.options, &format!("-{stream}")).and_then(|text| text.rsplit(':').next());
        (path(sge, job, template.unwrap_or_default(), &lead.start, home, stream), lead.is_own)
    });
    let folders = leads.iter().flat_map(|lead| &lead.folders);
    by_options.chain(folders.map(|folder| (path(sge, job, "", folder, home, stream), false))).collect()
}

fn logs(sge: &Sge, job: &Job, candidates: impl Iterator<Item = (String, bool)>) -> LogPaths {
    let (mut logs, mut seen) = (LogPaths { guessed: true, ..LogPaths::default() }, HashSet::new());
    for (path, is_own) in candidates.filter(|(path, _)| seen.insert(path.clone())) {
        if is_own || job.is_named_in(&path) || !sge.host.exists(Path::new(&path)) {
            logs.paths.push(path);
        } else {
            logs.doubtful.get_or_insert(path);
        }
    }
    logs
}
