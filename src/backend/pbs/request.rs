//! Combines the flags of a submission with the options that its script and `--native` give to qsub.

use std::path::PathBuf;

use super::{
    Pbs, chunks,
    options::{self, QsubOption},
    paths::{self, Names},
    placement, values,
};
use crate::{
    backend::common::submit,
    error::{Error, Result},
    model::{
        EffectiveRequest, Settings, Submission, TaskSet, details::LogPaths, tasks::Run,
        units::digits,
    },
};

const LONGEST_NAME: usize = 230;

/// The options of a submission, except its tasks, its dependencies and its logs.
pub struct Request {
    /// The script's directives and the native options, as the user wrote them.
    pub given: Vec<QsubOption>,
    /// Those of them that nothing overrides, each with whether it is a directive.
    pub kept: Vec<(QsubOption, bool)>,
    /// The options for our flags.
    pub own: Vec<QsubOption>,
}

impl Request {
    pub fn new(pbs: &Pbs, submission: &Submission) -> Result<Request> {
        check(&submission.settings)?;
        let directives = options::directive_words(&submission.script.text());
        let mut kept = Vec::new();
        for (words, is_directive) in [
            (&directives, true),
            (&submission.options.inherited, false),
            (&submission.options.native, false),
        ] {
            let (options, rest) = options::parse(words);
            if let Some(word) = rest.first() {
                return Err(
                    Error::usage(format!("'{word:.80}' is not an option of qsub"))
                        .hint("check the script's #PBS lines and --native"),
                );
            }
            kept.extend(options.into_iter().map(|option| (option, is_directive)));
        }
        let given: Vec<QsubOption> = kept.iter().map(|(option, _)| option.clone()).collect();
        let own = own_options(pbs, submission, &given)?;
        let has_select = options::named(&own, 'l', "select").is_some();
        kept.retain(|(option, _)| {
            let is_overridden = own.iter().any(|it| match it.letter {
                'l' => option.is('l', it.pair().0),
                letter => option.letter == letter,
            });
            let is_in_select =
                has_select && chunks::OLD_STYLE.iter().any(|name| option.is('l', name));
            let is_old_dependency = option.is('W', "depend") && submission.settings.after.is_some();
            // We give the tasks, the logs and the environment ourselves, and need the id at once.
            let is_ours = "JoejVvzI".contains(option.letter)
                || option.is('W', "block")
                || option.is('W', "max_run_subjobs");
            // With `-k` and no `d`, PBS ignores the path of the log.
            let is_in_the_way = option.letter == 'k'
                && !option.value.contains('d')
                && option.value != "n"
                && (submission.settings.output.is_some() || submission.options.error.is_some());
            !(is_overridden || is_in_the_way || is_in_select || is_old_dependency || is_ours)
        });
        Ok(Request { given, kept, own })
    }

    /// Whether PBS copies files to or from the directory in which it starts the job.
    pub fn stages_files(&self) -> bool {
        self.has_sandbox()
            || ["stagein", "stageout"]
                .iter()
                .any(|name| options::named(&self.given, 'W', name).is_some())
    }

    pub fn has_sandbox(&self) -> bool {
        options::named(&self.given, 'W', "sandbox")
            .is_some_and(|it| it.eq_ignore_ascii_case("private"))
    }

    /// The options that apply.
    pub fn all(&self) -> Vec<QsubOption> {
        self.kept
            .iter()
            .map(|(option, _)| option)
            .chain(&self.own)
            .cloned()
            .collect()
    }

    pub fn name(&self, submission: &Submission) -> String {
        options::value(&self.all(), 'N')
            .map(String::from)
            .unwrap_or_else(|| valid_name(&submission.script.name()))
    }

    pub fn tasks(&self) -> Option<(TaskSet, Option<u32>)> {
        let (tasks, throttle) = TaskSet::parse_throttled(options::value(&self.given, 'J')?)?;
        Some((
            tasks,
            throttle.or_else(|| digits(options::named(&self.given, 'W', "max_run_subjobs")?)),
        ))
    }

    /// The options `-o`, `-e` and `-j`. The streams are joined unless something asks otherwise.
    pub fn logs(&self, submission: &Submission, names: &Names) -> Result<Vec<QsubOption>> {
        let path = |pattern: &Option<String>| {
            pattern
                .as_ref()
                .map(|it| paths::of_pattern(it, names))
                .transpose()
        };
        let given = |letter| options::value(&self.given, letter).map(String::from);
        let (stdout, stderr) = (
            path(&submission.settings.output)?,
            path(&submission.options.error)?,
        );
        let join = match (&stdout, &stderr) {
            (_, Some(_)) => "n".into(),
            (Some(_), None) => "oe".into(),
            (None, None) => {
                given('j').unwrap_or(if given('e').is_some() { "n" } else { "oe" }.into())
            }
        };
        let stderr = stderr.or(given('e')).filter(|_| join != "oe");
        let all = [
            ('o', stdout.or(given('o'))),
            ('e', stderr),
            ('j', Some(join)),
        ];
        Ok(all
            .into_iter()
            .filter_map(|(letter, value)| Some(QsubOption::new(letter, value?)))
            .collect())
    }
}

/// Refuses the settings that PBS cannot take.
pub fn check(settings: &Settings) -> Result<()> {
    if settings.qos.is_some() {
        return Err(
            Error::usage("PBS has no QOS").hint("its limits come with the queue: use --queue")
        );
    } else if let Some(list) = settings.queue.as_ref().filter(|queue| queue.contains(',')) {
        return Err(Error::usage(format!("a PBS job has one queue, not {list}"))
            .hint("name one, or a routing queue"));
    }
    match settings
        .name
        .as_deref()
        .map(|name| (name, valid_name(name)))
    {
        Some((name, valid)) if name != valid => Err(Error::usage(format!(
            "PBS does not take '{name:.80}' as a job's name"
        ))
        .hint(format!(
            "use only ASCII letters, digits and + - _ ., such as '{valid:.80}'"
        ))),
        _ => Ok(()),
    }
}

/// The closest name that PBS accepts.
fn valid_name(name: &str) -> String {
    let valid = |letter: char| {
        if letter.is_ascii_alphanumeric() || "+-_.".contains(letter) {
            letter
        } else {
            '_'
        }
    };
    name.chars().map(valid).take(LONGEST_NAME).collect()
}

fn own_options(
    pbs: &Pbs,
    submission: &Submission,
    given: &[QsubOption],
) -> Result<Vec<QsubOption>> {
    let Submission {
        settings, options, ..
    } = submission;
    if let Some(list) = &options.generic_resources {
        return Err(
            Error::usage(format!("PBS has no generic resources such as {list}")).hint(
                "use --gpus, or ask for the site's resources with --native=-l --native=select=...",
            ),
        );
    }
    let simple = [
        ('N', settings.name.clone()),
        ('q', settings.queue.clone()),
        ('A', settings.account.clone()),
        ('P', options.project.clone()),
        ('a', settings.begin_at.map(values::begin_option)),
        ('m', options.mail.as_deref().map(submit::mail_letters)),
        ('M', options.mail_to.clone()),
        // PBS refuses an array that may not run again.
        (
            'r',
            options
                .may_rerun
                .filter(|_| submission.tasks.is_none())
                .map(|yes| if yes { "y" } else { "n" }.into()),
        ),
        (
            'l',
            settings
                .time_seconds
                .map(|seconds| format!("walltime={}", values::duration(seconds))),
        ),
        ('h', submission.hold.then(String::new)),
    ];
    let mut own: Vec<QsubOption> = simple
        .into_iter()
        .filter_map(|(letter, value)| Some(QsubOption::new(letter, value?)))
        .collect();
    own.extend(placement::of_flags(pbs, submission, given)?);
    Ok(own)
}

/// The option for one range of tasks. PBS refuses `3-3`, but takes `3-4:2` for the same task.
pub fn tasks_option(run: Run, throttle: Option<u32>) -> QsubOption {
    let range = match run.count() {
        1 => format!("{}-{}:2", run.first, u64::from(run.first) + 1),
        _ => format!("{}-{}:{}", run.first, run.last, run.step),
    };
    let throttle = throttle
        .filter(|most| *most > 0)
        .map(|most| format!("%{most}"));
    QsubOption::new('J', range + &throttle.unwrap_or_default())
}

pub fn work_dir(pbs: &Pbs, submission: &Submission) -> PathBuf {
    pbs.machine
        .current_dir()
        .join(submission.settings.work_dir.as_deref().unwrap_or_default())
}

pub fn read_directives(pbs: &Pbs, submission: &Submission) -> Result<EffectiveRequest> {
    let request = Request::new(pbs, submission)?;
    let (tasks, throttle) = request.tasks().unzip();
    if let (None, Some(text)) = (&tasks, options::value(&request.given, 'J')) {
        return Err(
            Error::usage(format!("'-J {text:.60}' is not a range of tasks"))
                .hint("write 1-100, 1-100%10 or 2-40:2"),
        );
    }
    let tasks = submission.tasks.clone().or(tasks);
    let name = request.name(submission);
    let work_dir = work_dir(pbs, submission);
    let later = LogPaths::ANY.to_string();
    let names = Names {
        number: &later,
        name: &name,
        user: pbs.machine.user()?,
        is_array: tasks.is_some(),
    };
    let logs = request.logs(submission, &names)?;
    let file = |value: &str| {
        let path = work_dir.join(paths::without_host(value).replace(paths::TASK, &later));
        if value.is_empty() || value.ends_with('/') || pbs.machine.is_dir(&path) {
            path.join(&later)
        } else {
            path
        }
    };
    let stdout = options::value(&logs, 'o').unwrap_or_default();
    Ok(EffectiveRequest {
        queues: Vec::from_iter(
            options::value(&request.all(), 'q')
                .filter(|it| !it.contains('@'))
                .map(String::from),
        ),
        logs: [stdout]
            .into_iter()
            .chain(options::value(&logs, 'e'))
            .map(file)
            .collect(),
        throttle: submission.settings.throttle.or(throttle.flatten()),
        log_patterns: Default::default(),
        tasks,
        name,
        work_dir,
    })
}

pub fn write_directives(pbs: &Pbs, submission: &Submission) -> Result<Vec<Vec<String>>> {
    let mut submission = submission.clone();
    submission.settings.name = submission.settings.name.as_deref().map(valid_name);
    let request = Request::new(pbs, &submission)?;
    let later = LogPaths::ANY.to_string();
    let name = submission.settings.name.as_deref().unwrap_or(&later);
    let names = Names {
        number: &later,
        name,
        user: pbs.machine.user()?,
        is_array: submission.tasks.is_some(),
    };
    let mut all = request.own.clone();
    // No directive can put the job's number into a path.
    all.extend(
        request
            .logs(&submission, &names)?
            .into_iter()
            .filter(|it| !it.value.contains(&later)),
    );
    if let Some([run]) = submission.tasks.as_ref().map(TaskSet::runs) {
        all.push(tasks_option(*run, submission.settings.throttle));
    }
    Ok(all.iter().map(QsubOption::words).collect())
}
