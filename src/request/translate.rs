//! Rewrites a script that was written for another scheduler. The user's file is not changed.

use std::path::PathBuf;

use itertools::Itertools;
use wildmatch::WildMatch;

use super::{
    after_each,
    dialects::{self, Source},
    variables::{self, Target},
};
use crate::{
    backend::Submit,
    clusters::{Cluster, Clusters},
    error::{Error, ErrorKind, Result},
    model::{
        Fields, IdSpec, Options, Part, Script, Selection, Settings, Submission, TaskSet,
        dialect::{Dialect, Directives, JobFact, Meaning, NamedDependency},
        request::After,
    },
    program::quote,
};

pub struct Translation {
    pub submission: Submission,
    /// The script's dependencies. They are not in the new text, because their ids would go stale.
    pub after: Vec<NamedDependency>,
    /// What the user is told about it.
    pub notes: Vec<String>,
    /// It names everything that could not be translated.
    pub refusal: Option<Error>,
}

/// The scheduler that the script is written for, if that is not this one.
fn source_of(own: &Dialect, submission: &Submission) -> Option<Source> {
    let is_own = |source: &Source| source.prefix == own.directive;
    let used = dialects::of(&submission.script);
    // A script may have directives for several schedulers, so that it can run on each of them.
    if !used.is_empty() {
        let best = used.iter().min_by_key(|source| source.dialect.is_none());
        return best.copied().filter(|_| !used.iter().any(is_own));
    }
    // An array's script with no directives shows its scheduler by where it looks for its task.
    submission.tasks.as_ref()?;
    let uses = variables::uses(&submission.script);
    let reads_task = |dialect: &Dialect| {
        dialect
            .variables
            .iter()
            .filter(|it| it.meaning == Meaning::Fact(JobFact::Task))
            .any(|variable| uses.iter().any(|it| it.name == variable.name))
    };
    dialects::all()
        .find(|source| source.dialect.is_some_and(reads_task))
        .filter(|_| !reads_task(own))
}

/// Returns `None` if the script needs no translation.
pub fn translate(
    clusters: &Clusters,
    cluster: &Cluster,
    original: &Submission,
) -> Result<Option<Translation>> {
    let Some((own, source)) = cluster
        .kind
        .dialect
        .and_then(|own| Some((own, source_of(own, original)?)))
    else {
        return Ok(None);
    };
    let title = cluster.kind.title;
    let Some(foreign) = source.dialect else {
        return Err(Error::usage(format!(
            "the script's {} directives are for {}, and {title} would ignore them",
            source.prefix, source.title
        ))
        .hint("give those settings as flags and add --no-checks, or rewrite the directives"));
    };
    let text = original.script.text();
    let mut read = (foreign.read)(&text);
    make_paths_absolute(clusters, &mut read);
    let mut notes = read.notes;
    let mut unsupported = read.unsupported;
    for directive in read.overridable {
        if !(directive.is_overridden)(original) {
            unsupported.push(directive.text);
        }
    }
    let is_read = |line: &&str| {
        !foreign.stops_at_first_command
            || line
                .trim_start()
                .chars()
                .next()
                .is_none_or(|first| first == '#')
    };
    for line in text
        .lines()
        .take_while(is_read)
        .filter(|line| source.is_directive(line))
    {
        if shlex::split(&line[source.prefix.len()..]).is_none() {
            unsupported.push(format!("{line} (it has an open quote)"));
        }
    }
    // On some schedulers a project is an account, and a job cannot have two.
    if original.settings.account.is_some()
        && original.options.project.is_none()
        && let Some(project) = read.options.project.take()
    {
        notes.push(format!("--account replaces the script's project {project}"));
    }
    let mut submission = Submission {
        script: without_directives(&original.script, source)
            .with_interpreter(read.interpreter.as_deref()),
        settings: original.settings.clone().or(read.settings),
        options: Options {
            inherited: original.options.inherited.clone(),
            ..original.options.clone().or(read.options)
        },
        tasks: original.tasks.clone().or(read.tasks),
        hold: original.hold || read.hold,
        ..original.clone()
    };
    let first_task = submission.tasks.as_ref().and_then(TaskSet::first);
    let task_offset = first_task.map_or(0, |first| own.lowest_task.saturating_sub(first));
    let stand_ins = variables::stand_ins(
        foreign,
        &Target {
            dialect: own,
            submission: &submission,
            task_offset,
        },
    );
    if let Some(tasks) = submission.tasks.as_mut().filter(|_| task_offset > 0) {
        let shifted = tasks.runs().iter().map(|run| {
            TaskSet::range(
                run.first + task_offset,
                run.last.saturating_add(task_offset),
                run.step,
            )
        });
        *tasks = TaskSet::union(&shifted.collect::<Vec<_>>());
        notes.push(format!("{title} has no task 0, so ids and log names have the tasks {tasks}; the script still sees its own numbers"));
    }

    let request = Submission {
        settings: Settings {
            begin_at: None,
            after: None,
            ..submission.settings.clone()
        },
        options: Options {
            native: Vec::new(),
            inherited: Vec::new(),
            ..submission.options.clone()
        },
        tasks: submission.tasks.clone(),
        hold: read.hold,
        ..Submission::default()
    };
    let lines = directive_lines(cluster.submitter()?, request, &mut unsupported)?;
    let directives: String = lines
        .iter()
        .map(|line| format!("{} {line}\n", own.directive))
        .collect();
    let enter = match &submission.settings.work_dir {
        _ if !own.starts_at_home => String::new(),
        Some(path) => format!("cd {} || exit\n", quote(path)),
        None => format!(
            "cd \"{}\" || exit\n",
            (own.expression)(JobFact::SubmitDirectory)
        ),
    };
    let set_up = format!(
        "{enter}# The variables that this script expects from {}.\n{}{}",
        source.title,
        stand_ins.commands,
        variables::exports(&read.variables)
    );
    submission.script = submission.script.with_prelude(&directives, &set_up, None)?;
    // The directive has the name in a form that this scheduler takes.
    submission.settings.name.clone_from(&original.settings.name);

    let as_options = if lines.is_empty() {
        String::new()
    } else {
        format!(": {}", lines.join(" "))
    };
    notes.insert(
        0,
        format!(
            "translated the script from {} to {title}{as_options}",
            source.title
        ),
    );
    unsupported.extend(stand_ins.unsupported);
    let refusal = (!unsupported.is_empty()).then(|| {
        Error::usage(format!(
            "these parts of the script cannot be translated from {} to {title}: {:.600}",
            source.title,
            unsupported.iter().unique().join(", ")
        ))
        .hint("remove them from the script, or edit the copy that --show-script prints")
    });
    Ok(Some(Translation {
        submission,
        after: read.after,
        notes,
        refusal,
    }))
}

/// No shell reads a directive, so only blanks, quotes and `#` need quoting.
fn directive_word(word: &str) -> String {
    if word.contains([' ', '\t', '#', '"', '\'', '\\']) {
        quote(word)
    } else {
        word.into()
    }
}

fn make_paths_absolute(clusters: &Clusters, read: &mut Directives) {
    let home = clusters.machine.var("HOME").unwrap_or_default();
    let Directives {
        settings, options, ..
    } = read;
    for path in [
        &mut settings.work_dir,
        &mut settings.output,
        &mut options.error,
    ]
    .into_iter()
    .flatten()
    {
        if let Some(below) = path.strip_prefix("~/") {
            *path = format!("{home}/{below}");
        }
    }
    if let Some(path) = &mut settings.work_dir {
        *path = PathBuf::from_iter(clusters.machine.current_dir().join(&path).components())
            .to_string_lossy()
            .into();
    }
}

/// Turns the directives before the first command into plain comments. A later line may be part of
/// a here-document, so it stays.
fn without_directives(script: &Script, source: Source) -> Script {
    let mut bytes = Vec::new();
    let mut is_in_head = true;
    for line in script.bytes.split_inclusive(|byte| *byte == b'\n') {
        is_in_head &= line.trim_ascii().first().is_none_or(|first| *first == b'#');
        if is_in_head && source.is_directive(&String::from_utf8_lossy(line)) {
            bytes.extend(b"# was: ");
        }
        bytes.extend(line);
    }
    script.with_bytes(bytes)
}

/// The parts of a request that a site may have no way to give, each with a way to remove it.
type Removal = (&'static str, fn(&mut Submission));
const REMOVALS: [Removal; 5] = [
    ("the QOS", |request| request.settings.qos = None),
    ("the exclusive node", |request| {
        request.options.exclusive = false
    }),
    ("the GPUs", |request| request.settings.gpus = None),
    ("the nodes", |request| request.options.nodes = None),
    ("the processes", |request| request.options.processes = None),
];

/// The directives for a request. What this site cannot give is left out, and added to `unsupported`.
fn directive_lines(
    submitter: &dyn Submit,
    mut request: Submission,
    unsupported: &mut Vec<String>,
) -> Result<Vec<String>> {
    let options = loop {
        let error = match submitter.write_directives(&request) {
            Ok(options) => break options,
            Err(error) => error,
        };
        let helps = |(what, remove): &Removal| {
            let mut without = request.clone();
            remove(&mut without);
            (submitter.write_directives(&without).err().as_ref() != Some(&error))
                .then_some((*what, without))
        };
        let Some((what, without)) = REMOVALS
            .iter()
            .find_map(helps)
            .filter(|_| error.kind == ErrorKind::Usage)
        else {
            return Err(error);
        };
        unsupported.push(format!("{what} ({error})"));
        request = without;
    };
    if let Some(word) = options
        .iter()
        .flatten()
        .find(|word| word.contains(char::is_control))
    {
        return Err(Error::usage(format!(
            "'{word}' has a control character, so it cannot be a directive"
        ))
        .hint("use a path without one"));
    }
    let line = |words: &Vec<String>| words.iter().map(|word| directive_word(word)).join(" ");
    Ok(options.iter().map(line).collect())
}

/// The jobs that a script's dependencies name. A name stands for the user's active jobs that have it.
pub fn dependencies(
    clusters: &Clusters,
    cluster: &Cluster,
    named: &[NamedDependency],
    own_name: &str,
) -> Result<Vec<After>> {
    let mut after = Vec::new();
    for NamedDependency { job, condition } in named {
        let job = job.as_deref().unwrap_or(own_name);
        let ids = if job.starts_with(|c: char| c.is_ascii_digit())
            && let Some(ids) = IdSpec::parse_unless_name(job)
        {
            ids
        } else {
            let selection = Selection {
                names: vec![WildMatch::new(job)],
                ..Selection::own(clusters.machine.user()?)
            };
            let jobs = clusters.select(&selection, Fields::PLAIN)?.complete()?;
            jobs.iter()
                .filter(|other| other.cluster == cluster.id)
                .dedup_by(|a, b| a.key() == b.key())
                .map(|other| (&other.id.with_part(Part::Whole)).into())
                .collect()
        };
        after.extend(after_each(ids, Some(*condition)));
    }
    Ok(after)
}
