//! The options that qsub and qalter share, and the rules for their values.

use std::path::{Path, PathBuf};

use jiff::tz::TimeZone;

use super::{Sge, paths, values, values::Requests};
use crate::{
    backend::common::{sorted_unique, submit::expand_pattern},
    error::{Error, Result},
    model::{
        Job, Settings, details::LogPaths, reason::Condition, request::Predecessor, time::timestamp,
    },
};

const LONGEST_NAME: usize = 511;

/// The options that do not depend on the job or the site. `zone` is the time zone that the command
/// runs in.
pub fn common(settings: &Settings, zone: &TimeZone) -> Result<Vec<String>> {
    if settings.qos.is_some() {
        return Err(Error::usage("Grid Engine has no QOS")
            .hint("its limits come with the queue: use --queue"));
    }
    let options = [
        ("-q", settings.queue.clone()),
        ("-A", settings.account.clone()),
        ("-wd", settings.work_dir.clone()),
        ("-tc", settings.throttle.map(|most| most.to_string())),
        (
            "-a",
            settings.begin_at.map(|time| {
                zone.to_datetime(timestamp(time))
                    .strftime("%Y%m%d%H%M.%S")
                    .to_string()
            }),
        ),
    ];
    Ok(options
        .into_iter()
        .filter_map(|(name, value)| Some([name.into(), value?]))
        .flatten()
        .collect())
}

/// The requests that give a job this time limit in place of the one in `old`.
///
/// A soft limit (`s_rt`) ends a job that does not catch its signal, so it must change too. It keeps
/// its distance from the hard limit, up to half of the new limit. For example, `h_rt=600,s_rt=540`
/// with a new limit of 1200 gives `h_rt=1200,s_rt=1140`.
pub fn time_limits(limit: u64, old: &Requests) -> Vec<(String, String)> {
    let seconds = |name| values::time_limit(old.get(name)?).seconds();
    let notice = |soft| {
        seconds("h_rt")
            .map_or(0, |hard| hard.saturating_sub(soft))
            .min(limit / 2)
    };
    let soft = seconds("s_rt").map(|soft| ("s_rt", limit - notice(soft)));
    let hard = (old.get("h_rt").is_some() || soft.is_none()).then_some(("h_rt", limit));
    soft.into_iter()
        .chain(hard)
        .map(|(name, seconds)| (name.into(), seconds.to_string()))
        .collect()
}

/// The job numbers for `-hold_jid`.
pub fn predecessors(sge: &Sge, after: &[Predecessor]) -> Result<Vec<String>> {
    if let Some(Predecessor { id, .. }) = after
        .iter()
        .find(|other| other.id.tasks().is_some() && other.condition == Condition::End)
    {
        return Err(Error::usage(format!(
            "on Grid Engine a job cannot wait for only the tasks {id}"
        ))
        .hint(format!("--after {} waits for the whole array", id.number)));
    }
    for Predecessor { id, condition, .. } in after.iter().filter(|other| other.has_failed) {
        sge.runner.ui.warn_later(match condition {
            Condition::End => format!(
                "job {id} did not complete, and Grid Engine still starts the jobs that wait for it"
            ),
            Condition::Succeed => {
                format!("job {id} did not complete, so what waits for it will never start")
            }
            _ => continue,
        });
    }
    Ok(sorted_unique(after.iter().map(|other| other.id.number))
        .iter()
        .map(ToString::to_string)
        .collect())
}

fn is_valid_in_name(letter: char) -> bool {
    letter.is_ascii_graphic() && !"/:@\\*?".contains(letter)
}

/// The closest name that every family of Grid Engine accepts.
pub fn valid_name(name: &str) -> String {
    let is_keyword = ["none", "all", "template"]
        .iter()
        .any(|word| name.eq_ignore_ascii_case(word));
    let start = if is_keyword || name.starts_with(|c: char| c.is_ascii_digit()) {
        "_"
    } else {
        ""
    };
    start
        .chars()
        .chain(
            name.chars()
                .map(|c| if is_valid_in_name(c) { c } else { '_' }),
        )
        .take(LONGEST_NAME)
        .collect()
}

/// Checks a job name here, because the master's error for a bad name does not mention the name.
pub fn check_name(name: &str) -> Result<()> {
    let valid = valid_name(name);
    if valid == name {
        return Ok(());
    }
    let message = format!("Grid Engine does not take '{name:.80}' as a job's name");
    Err(Error::usage(message).hint(format!(
        "use ASCII with no space, no leading digit and none of / : @ \\ * ?, \
         such as '{valid:.80}'"
    )))
}

/// Converts an `--output` pattern to the value of `-o`. The value starts with `:` (an empty host),
/// so that the path may contain a colon.
pub fn output_template(pattern: &str, is_array: bool) -> Result<String> {
    if pattern.contains(',') {
        return Err(
            Error::usage("Grid Engine cannot write to a path with a comma in it")
                .hint("choose another --output"),
        );
    }
    let path = expand_pattern(pattern, |letter| match letter {
        // In Slurm, `%j` differs for each task. The task number gives the same effect here.
        'j' if is_array => Ok("$JOB_ID.$TASK_ID".into()),
        'j' | 'A' => Ok("$JOB_ID".into()),
        'a' => Ok("$TASK_ID".into()),
        'x' => Ok("$JOB_NAME".into()),
        'u' => Ok("$USER".into()),
        'N' => Ok("$HOSTNAME".into()),
        _ => Err(Error::usage(format!(
            "Grid Engine does not support %{letter} in an output path"
        ))
        .hint(
            "use %j or %A (job), %a (task), %x (name), %u (user), %N (node), \
             or %% for a percent sign",
        )),
    })?;
    Ok(format!(":{path}"))
}

/// The file for one `[host:]path` entry. `LogPaths::ANY` stands for the parts that are not known
/// before submission.
pub fn log_path(sge: &Sge, entry: &str, name: &str, work_dir: &Path) -> Result<PathBuf> {
    let template = entry.split_once(':').map_or(entry, |(_, path)| path);
    let later = LogPaths::ANY.to_string();
    let template = template
        .replace("$JOB_ID", &later)
        .replace("$TASK_ID", &later);
    let job = Job {
        name: name.into(),
        user: sge.machine.user()?.into(),
        ..Job::default()
    };
    let home = sge.machine.home_of(&job.user).unwrap_or_default();
    let path = work_dir.join(paths::expand(&template, &job, &home, |user| {
        sge.machine.home_of(user)
    }));
    Ok(
        if template.is_empty() || template.ends_with('/') || sge.machine.is_dir(&path) {
            path.join(later)
        } else {
            path
        },
    )
}
