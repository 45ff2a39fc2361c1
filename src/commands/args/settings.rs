//! The flags that `submit` gives a job and `update` changes.

use std::path::PathBuf;

use clap::ValueHint;

use super::{filled, ids, setting, word};
use crate::{
    commands::Context,
    error::{Error, Result},
    model::{
        Settings, TaskSet,
        reason::Condition,
        request::{After, Gpus, SiteNames},
        time::TimeRole,
        units,
    },
    shell::Complete,
};

#[derive(clap::Args)]
#[command(next_help_heading = "Job settings")]
pub struct SettingFlags {
    /// The job's name
    #[arg(short, long, short_alias = 'J', alias = "job-name", value_parser = line)]
    name: Option<String>,
    /// The time limit: 90m, 2h30m, 3d, HH:MM:SS
    #[arg(short, long, value_name = "DURATION", value_parser = time)]
    time: Option<u64>,
    /// The number of CPUs, all on one node; with --ntasks, for each process
    #[arg(short, long, alias = "cpus-per-task", value_name = "N", value_parser = count)]
    cpus: Option<u32>,
    /// Memory on each node, for all its CPUs together: 500M, 4G
    #[arg(long, visible_alias = "mem", value_name = "SIZE", value_parser = memory)]
    memory: Option<u64>,
    /// The GPUs on each node: 2, or a100:2 for one model
    #[arg(long, value_name = "[MODEL:]N", value_parser = gpus)]
    gpus: Option<Gpus>,
    /// The queue (partition), or a comma-separated list of queues
    #[arg(short, visible_short_alias = 'p', long, visible_alias = "partition", value_parser = word, add = Complete::Queues)]
    queue: Option<String>,
    /// The account to charge
    #[arg(short = 'A', long, value_parser = word)]
    account: Option<String>,
    /// The quality of service (Slurm)
    #[arg(long, value_parser = word)]
    qos: Option<String>,
    /// Start no earlier than this: now, 2h, tomorrow, '2026-12-01 14:30'
    #[arg(long, value_name = "WHEN", value_parser = word, add = Complete::BeginTimes)]
    begin: Option<String>,
    /// Start after these jobs have completed (on Grid Engine: ended in any way); 'none' means no dependency
    #[arg(long, value_name = "ID", value_parser = word, add = Complete::Predecessors)]
    after: Vec<String>,
    /// Start after these jobs have completed; if one fails, the script does not run
    #[arg(long, value_name = "ID", value_parser = word, add = Complete::Predecessors)]
    after_success: Vec<String>,
    /// Start after these jobs have ended in any way
    #[arg(long, value_name = "ID", value_parser = word, add = Complete::Predecessors)]
    after_any: Vec<String>,
    /// Start after these jobs have ended without success; if one completes, the script does not run
    #[arg(long, value_name = "ID", value_parser = word, add = Complete::Predecessors)]
    after_failure: Vec<String>,
    /// Run at most N tasks of an array at a time; 0 means no limit
    #[arg(long, value_name = "N")]
    throttle: Option<u32>,
    /// The directory that the job starts in
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath, value_parser = line)]
    work_dir: Option<String>,
    /// The file or directory for output and errors; %j or %A is the job id, %a the task, %x the name, %u the user
    #[arg(short, long, value_name = "PATH", value_hint = ValueHint::AnyPath, value_parser = line)]
    output: Option<String>,
    /// The Grid Engine parallel environment for --cpus [default: the site's single-node one] [env: JOBS_PE]
    #[arg(long, value_name = "NAME", value_parser = word)]
    pe: Option<String>,
    /// The Grid Engine resource for --memory [default: the one that the site counts] [env: JOBS_MEMORY_RESOURCE]
    #[arg(long, value_name = "NAME", value_parser = word)]
    memory_resource: Option<String>,
    /// The name of the resource that --gpus requests at your site [env: JOBS_GPU_RESOURCE]
    #[arg(long, value_name = "NAME", value_parser = word)]
    gpu_resource: Option<String>,
}

pub fn line(text: &str) -> Result<String> {
    match text.trim_end_matches(['\r', '\n']) {
        text if text.contains(char::is_control) => {
            Err(Error::usage("the value holds a control character")
                .hint("write it as one line of plain text"))
        }
        text => filled(text),
    }
}

/// Refuses zero, which a scheduler often reads as "no limit".
fn positive<T: Default + PartialEq>(amount: T) -> Result<T> {
    if amount == T::default() {
        Err(Error::usage("it cannot be zero").hint("leave the flag out"))
    } else {
        Ok(amount)
    }
}

pub fn gpus(text: &str) -> Result<Gpus> {
    let (model, number) = text
        .trim()
        .rsplit_once(':')
        .map_or((None, text), |(model, number)| (Some(model), number));
    let is_name = |model: &str| {
        !model.is_empty()
            && model
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c))
    };
    if !model.is_none_or(is_name) || model.is_some_and(|model| model.eq_ignore_ascii_case("gpu")) {
        return Err(
            Error::usage(format!("'{text}' does not name a model of GPU"))
                .hint("write a count such as 2, or a model and a count such as a100:2"),
        );
    }
    Ok(Gpus {
        model: model.map(String::from),
        count: count(number)?,
    })
}

fn time(text: &str) -> Result<u64> {
    // qsub's -t gives the tasks of an array.
    if TaskSet::parse(text.trim()).is_some_and(|tasks| tasks.count() > 1)
        && std::env::args_os().any(|word| word.as_encoded_bytes().starts_with(b"-t"))
    {
        return Err(Error::usage(format!(
            "'{text}' after -t could be a time or the tasks of an array"
        ))
        .hint(format!("write --time {text} or --array {text}")));
    }
    positive(units::parse_duration(text)?)
}

fn memory(text: &str) -> Result<u64> {
    positive(units::parse_size(text)?)
}

/// Parses a count of CPUs or GPUs. Slurm stores it in 16 bits and reserves the two highest values.
pub fn count(text: &str) -> Result<u32> {
    let count = units::digits(text.trim()).filter(|count| *count < u32::from(u16::MAX) - 1);
    positive(count.ok_or_else(|| {
        Error::usage(format!("'{text}' is not a count")).hint("write a number from 1 to 65533")
    })?)
}

impl SettingFlags {
    /// Returns all settings except `after`, whose ids must be resolved by a scheduler.
    pub fn settings(&self, cx: &Context) -> Result<Settings> {
        let named = |flag: &Option<String>, variable| {
            flag.clone()
                .map_or_else(|| setting(variable, word), |name| Ok(Some(name)))
        };
        let absolute =
            |dir: &String| PathBuf::from_iter(cx.machine.current_dir().join(dir).components());
        Ok(Settings {
            name: self.name.clone(),
            time_seconds: self.time,
            cpus: self.cpus,
            memory_bytes: self.memory,
            gpus: self.gpus.clone(),
            queue: self.queue.clone(),
            qos: self.qos.clone(),
            account: self.account.clone(),
            begin_at: self
                .begin
                .as_ref()
                .map(|text| cx.machine.clock().parse(text, TimeRole::Begin))
                .transpose()?,
            after: None,
            throttle: self.throttle,
            work_dir: self
                .work_dir
                .as_ref()
                .map(|dir| absolute(dir).to_string_lossy().into()),
            output: self.output.clone(),
            site_names: SiteNames {
                parallel_environment: named(&self.pe, "JOBS_PE")?,
                memory: named(&self.memory_resource, "JOBS_MEMORY_RESOURCE")?,
                gpus: named(&self.gpu_resource, "JOBS_GPU_RESOURCE")?,
            },
        })
    }

    /// The dependencies, if any flag for them was given.
    pub fn after(&self, cx: &Context) -> Result<Option<Vec<After>>> {
        let flags = [
            ("--after", &self.after, None),
            (
                "--after-success",
                &self.after_success,
                Some(Condition::Succeed),
            ),
            ("--after-any", &self.after_any, Some(Condition::End)),
            (
                "--after-failure",
                &self.after_failure,
                Some(Condition::Fail),
            ),
        ];
        let mut all: Option<Vec<After>> = None;
        for (flag, words, condition) in flags.into_iter().filter(|(_, words, _)| !words.is_empty())
        {
            let all = all.get_or_insert_default();
            if matches!(&words[..], [only] if only.eq_ignore_ascii_case("none")) {
                continue;
            }
            for id in ids::of_flag(cx, flag, words)? {
                if all.iter().any(|earlier| earlier.id == id) {
                    return Err(Error::usage(format!(
                        "{flag} names job {id}, and so does another flag"
                    ))
                    .hint("give each job one condition"));
                }
                all.push(After { id, condition });
            }
        }
        Ok(all)
    }
}
