//! Where a job's output goes: Grid Engine's `$` variables and default names.

use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::{Sge, details, xml::Element};
use crate::model::{
    Job,
    details::{LogPath, LogPaths},
    hostlist,
    request::LogPatterns,
};

pub const DIRECTIVE: &str = "#$";

/// Sets both paths from the master's record.
pub fn assign(sge: &Sge, job: &mut Job, record: &Element) {
    let home = details::submit_variable(record, "HOME").unwrap_or_default();
    let base = record
        .child("JB_cwd")
        .map_or(home.clone(), |cwd| cwd.text().into());
    let paths = |list, stream| {
        // An entry for the job's host overrides the entry for all hosts.
        let entries = record.items(list);
        let for_host = entries.iter().find(|entry| {
            !job.nodes.is_empty() && hostlist::same(&entry.get("PN_host"), &job.nodes)
        });
        let entry =
            for_host.or_else(|| entries.iter().find(|entry| entry.get("PN_host").is_empty()));
        let template = entry.map(|entry| entry.get("PN_path")).unwrap_or_default();
        LogPaths {
            paths: vec![path(sge, job, &template, Path::new(&base), &home, stream)],
            ..LogPaths::default()
        }
    };
    let stdout = paths("JB_stdout_path_list", 'o');
    let stderr = if record.get("JB_merge_stderr") == "true" {
        stdout.clone()
    } else {
        paths("JB_stderr_path_list", 'e')
    };
    job.work_dir = base.into();
    job.details_mut().stdout = stdout;
    job.details_mut().stderr = stderr;
}

/// Sets both paths from the values of `-o` and `-e`.
pub fn assign_patterns(sge: &Sge, job: &mut Job, patterns: &LogPatterns) {
    let home = sge.machine.home_of(&job.user).unwrap_or_default();
    let paths = |list: &str, stream| {
        // Each entry may start with a host and a colon.
        let templates = list
            .split(',')
            .map(|entry| entry.split_once(':').map_or(entry, |(_, path)| path));
        LogPaths {
            paths: templates
                .map(|template| path(sge, job, template, Path::new(&job.work_dir), &home, stream))
                .collect(),
            ..LogPaths::default()
        }
    };
    let stdout = paths(patterns.stdout.as_deref().unwrap_or_default(), 'o');
    let stderr = patterns
        .stderr
        .as_ref()
        .map_or(stdout.clone(), |list| paths(list, 'e'));
    job.details_mut().stdout = stdout;
    job.details_mut().stderr = stderr;
}

/// The log path for a template. If the template is empty or names a directory, the file has the
/// default name, such as `NAME.o12`.
pub fn path(
    sge: &Sge,
    job: &Job,
    template: &str,
    base: &Path,
    home: &str,
    stream: char,
) -> LogPath {
    let named = base.join(expand(template, job, home, |user| {
        sge.machine.home_of(user)
    }));
    let task = job
        .id
        .tasks()
        .map(|_| format!(".{}", task_text(job)))
        .unwrap_or_default();
    let is_directory = template.is_empty() || template.ends_with('/') || sge.machine.is_dir(&named);
    let path = if is_directory {
        named.join(format!("{}.{stream}{}{task}", job.name, job.id.number))
    } else {
        named
    };
    let text = path
        .components()
        .collect::<PathBuf>()
        .to_string_lossy()
        .into_owned();
    let marked = template
        .split("$$")
        .map(|part| part.replace("$JOB_ID", &LogPath::ID.to_string()))
        .join("$$");
    let marked = expand(&marked, job, home, |_| None);
    let has_id = if text.contains(LogPaths::ANY) {
        LogPath::sets_id_apart(&marked)
    } else {
        marked.contains(LogPath::ID)
    };
    LogPath {
        text,
        carries_id: is_directory || has_id,
    }
}

/// The value of `$TASK_ID`. For a row of several tasks, the variable stays unexpanded.
fn task_text(job: &Job) -> String {
    job.id
        .tasks()
        .map_or(Some(0), |tasks| tasks.only())
        .map_or("$TASK_ID".into(), |task| task.to_string())
}

/// Expands `~` and the variables in a template. As in Grid Engine, `$JOB_IDx` is expanded and
/// `${JOB_ID}` is not.
pub fn expand(
    template: &str,
    job: &Job,
    home: &str,
    home_of: impl Fn(&str) -> Option<String>,
) -> String {
    let mut path = String::new();
    let mut rest = template;
    if let Some(tilde) = template.strip_prefix('~') {
        let (user, below) = tilde.split_at(tilde.find('/').unwrap_or(tilde.len()));
        path = if user.is_empty() {
            home.into()
        } else {
            home_of(user).unwrap_or_default()
        };
        rest = below;
    }
    let host = if job.node_count == Some(1) {
        job.nodes.to_string()
    } else {
        LogPaths::ANY.into()
    };
    let number = job.id.number.to_string();
    let task = task_text(job);
    let variables: [(&str, &str); 7] = [
        ("HOME", home),
        ("USER", &job.user),
        ("JOB_ID", &number),
        ("JOB_NAME", &job.name),
        ("HOSTNAME", &host),
        ("TASK_ID", &task),
        ("$", "$"),
    ];
    while let Some((before, after)) = rest.split_once('$') {
        let known = variables
            .iter()
            .find_map(|(name, value)| Some((*value, after.strip_prefix(name)?)));
        let (value, remainder) = known.unwrap_or(("$", after));
        rest = remainder;
        path.extend([before, value]);
    }
    path + rest
}

/// The words of a script's directives, which may stand anywhere in it.
pub fn directives(script: &str) -> Vec<String> {
    script
        .lines()
        .filter_map(|line| line.strip_prefix(DIRECTIVE))
        .flat_map(|line| shlex::split(line.trim()).unwrap_or_default())
        .collect()
}

/// The last value given for an option.
pub fn option<'a>(words: &'a [String], name: &str) -> Option<&'a str> {
    words
        .windows(2)
        .rev()
        .find(|pair| pair[0] == name)
        .map(|pair| pair[1].as_str())
}
