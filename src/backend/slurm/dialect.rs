//! Slurm's job scripts: what their directives ask for, and the variables that they read.

use super::{gres, script, script::SbatchOption, values};
use crate::model::{
    TaskSet,
    dialect::{Dialect, Directives, JobFact, Meaning, NamedDependency, Variable},
    reason::Condition,
    request::{Gpus, MailEvent},
    units::digits,
};

pub const DIALECT: Dialect = Dialect {
    directive: script::DIRECTIVE,
    stops_at_first_command: true,
    read: |text| read(&script::directives(text)),
    variables: &[
        Variable::new("SLURM_JOB_ID", Meaning::UniqueId).signature(),
        Variable::new("SLURM_JOBID", Meaning::UniqueId).signature(),
        Variable::new("SLURM_JOB_NODELIST", Meaning::HostList).signature(),
        Variable::new("SLURM_NODELIST", Meaning::HostList).signature(),
        Variable::new("SLURM_JOB_NUM_NODES", Meaning::Fact(JobFact::Nodes)).signature(),
        Variable::new("SLURM_NNODES", Meaning::Fact(JobFact::Nodes)).signature(),
        Variable::new("SLURM_NTASKS", Meaning::Processes).signature(),
        Variable::new("SLURM_NPROCS", Meaning::Processes).signature(),
        Variable::new("SLURM_JOB_NAME", Meaning::Fact(JobFact::Name)),
        Variable::new("SLURM_JOB_PARTITION", Meaning::Fact(JobFact::Queue)),
        Variable::new("SLURM_JOB_USER", Meaning::User),
        Variable::new("SLURM_SUBMIT_DIR", Meaning::Fact(JobFact::SubmitDirectory)),
        Variable::new("SLURM_SUBMIT_HOST", Meaning::Fact(JobFact::SubmitHost)),
        Variable::new("SLURMD_NODENAME", Meaning::Host),
        Variable::new("SLURM_CPUS_PER_TASK", Meaning::CpusPerProcess),
        Variable::new("SLURM_CPUS_ON_NODE", Meaning::CpusOnNode),
        Variable::new("SLURM_JOB_CPUS_PER_NODE", Meaning::CpusOnNode),
        Variable::new("SLURM_MEM_PER_NODE", Meaning::MegabytesOnNode),
        Variable::new("SLURM_MEM_PER_CPU", Meaning::MegabytesPerCpu),
        Variable::new("SLURM_ARRAY_JOB_ID", Meaning::ArrayNumber),
        Variable::new("SLURM_ARRAY_TASK_ID", Meaning::Fact(JobFact::Task)),
        Variable::new("SLURM_ARRAY_TASK_MIN", Meaning::FirstTask),
        Variable::new("SLURM_ARRAY_TASK_MAX", Meaning::LastTask),
        Variable::new("SLURM_ARRAY_TASK_STEP", Meaning::TaskStep),
        Variable::new("SLURM_ARRAY_TASK_COUNT", Meaning::TaskCount),
    ],
    variable_prefixes: &["SLURM_", "SLURMD_"],
    commands: &["srun", "sbcast", "scontrol"],
    process_launcher: Some("srun"),
    expression: |fact| match fact {
        JobFact::Number => "${SLURM_ARRAY_JOB_ID:-$SLURM_JOB_ID}",
        JobFact::Task => "$SLURM_ARRAY_TASK_ID",
        JobFact::Name => "$SLURM_JOB_NAME",
        JobFact::Queue => "$SLURM_JOB_PARTITION",
        JobFact::SubmitDirectory => "$SLURM_SUBMIT_DIR",
        JobFact::SubmitHost => "$SLURM_SUBMIT_HOST",
        JobFact::Cpus => "$((${SLURM_NTASKS:-1} * ${SLURM_CPUS_PER_TASK:-1}))",
        JobFact::Nodes => "$SLURM_JOB_NUM_NODES",
    },
    lowest_task: 0,
    starts_at_home: false,
};

/// The requests that can be converted only when all options have been read.
#[derive(Default)]
struct Shares {
    processes_per_node: Option<u32>,
    gpus_in_all: Option<Gpus>,
    gpus_per_process: Option<Gpus>,
    memory_per_gpu: Option<u64>,
}

/// Reads sbatch's options. A later one overrides an earlier one.
pub fn read(words: &[String]) -> Directives {
    let mut read = Directives::default();
    let mut shares = Shares::default();
    let (options, rest) = script::split_options(words);
    for option in &options {
        if apply(option, &mut read, &mut shares).is_none() {
            read.reject(option.words.join(" "), option.name);
        }
    }
    // The separator of a heterogeneous job, or a stray word.
    read.unsupported.extend(rest.first().cloned());

    let Directives {
        settings,
        options,
        unsupported,
        ..
    } = &mut read;
    match (shares.processes_per_node, options.processes) {
        (Some(each), Some(all)) => options.nodes = options.nodes.or(Some(all.div_ceil(each))),
        (Some(each), None) => {
            options.processes = Some(each.saturating_mul(*options.nodes.get_or_insert(1)))
        }
        (None, _) => {}
    }
    let nodes = options.nodes.unwrap_or(1);
    let per_process = shares.gpus_per_process.map(|gpus| Gpus {
        count: gpus
            .count
            .saturating_mul(options.processes.unwrap_or(nodes)),
        ..gpus
    });
    if let Some(all) = shares.gpus_in_all.or(per_process) {
        if !all.count.is_multiple_of(nodes) {
            unsupported.push(format!("{} GPUs on {nodes} nodes", all.count));
        }
        settings.gpus = Some(Gpus {
            count: all.count.div_ceil(nodes),
            ..all
        });
        options.nodes = Some(nodes);
    }
    if let Some((each, gpus)) = shares.memory_per_gpu.zip(settings.gpus.as_ref()) {
        settings.memory_bytes = Some(each.saturating_mul(gpus.count.into()));
    }
    read
}

/// Returns `None` for an option or a value that has no general meaning.
fn apply(option: &SbatchOption, read: &mut Directives, shares: &mut Shares) -> Option<()> {
    let Directives {
        settings, options, ..
    } = read;
    let value = option.value.unwrap_or_default();
    let text = || Some(value.to_string()).filter(|text| !text.is_empty());
    let count = || digits::<u32>(value).filter(|count| *count > 0);
    let size = || values::megabytes(value);
    match option.name {
        "job-name" => settings.name = Some(text()?),
        "time" => settings.time_seconds = Some(seconds(value)?),
        "cpus-per-task" => settings.cpus = Some(count()?),
        "ntasks" => options.processes = Some(count()?),
        "ntasks-per-node" | "tasks-per-node" => shares.processes_per_node = Some(count()?),
        // Of a range such as `2-4`, the lowest number is enough.
        "nodes" => {
            options.nodes = Some(digits(value.split('-').next()?).filter(|count| *count > 0)?)
        }
        "mem" => (settings.memory_bytes, options.memory_bytes_per_cpu) = (Some(size()?), None),
        "mem-per-cpu" => {
            (settings.memory_bytes, options.memory_bytes_per_cpu) = (None, Some(size()?))
        }
        "mem-per-gpu" => shares.memory_per_gpu = Some(size()?),
        "gpus" => shares.gpus_in_all = Some(gpus(&format!("gpu:{value}"))?),
        "gpus-per-task" => shares.gpus_per_process = Some(gpus(&format!("gpu:{value}"))?),
        "gpus-per-node" => settings.gpus = Some(gpus(&format!("gpu:{value}"))?),
        "gres" => settings.gpus = Some(gpus(value)?),
        "partition" => settings.queue = Some(text()?),
        "account" => settings.account = Some(text()?),
        "qos" => settings.qos = Some(text()?),
        "wckey" => options.project = Some(text()?),
        "nodelist" => options.node = Some(text()?),
        "exclusive" if option.value.is_none() => options.exclusive = true,
        "chdir" => settings.work_dir = Some(text()?),
        "output" => settings.output = Some(log_pattern(value)?),
        "error" => options.error = Some(log_pattern(value)?),
        "open-mode" if value == "append" => options.appends = true,
        "array" => {
            let (tasks, throttle) = TaskSet::parse_throttled(value.trim_matches(['[', ']']))?;
            (read.tasks, settings.throttle) = (Some(tasks), throttle);
        }
        "mail-type" => {
            let events: Option<Vec<_>> = value.split(',').map(mail_events).collect();
            options.mail = Some(events?.concat());
        }
        "mail-user" => options.mail_to = Some(text()?),
        "requeue" | "no-requeue" => options.may_rerun = Some(option.name == "requeue"),
        "hold" => read.hold = true,
        "dependency" => read.after = dependencies(value)?,
        "export" if value.eq_ignore_ascii_case("none") => options.fresh_environment = true,
        "export" => {
            for item in value
                .split(',')
                .filter(|item| !item.eq_ignore_ascii_case("all"))
            {
                read.add_variable(item)?;
            }
        }
        // These change nothing about the job's work.
        "comment" | "parsable" | "verbose" | "get-user-env" => {}
        _ => return None,
    }
    Some(())
}

/// Reads `MIN`, `MIN:SEC`, `H:MIN:SEC`, `D-H`, `D-H:MIN` and `D-H:MIN:SEC`. Zero means no limit.
fn seconds(value: &str) -> Option<u64> {
    let (days, clock) = value
        .split_once('-')
        .map_or((None, value), |(days, clock)| (Some(days), clock));
    let parts: Vec<u64> = clock
        .split(':')
        .map(|part| digits::<u32>(part).map(u64::from))
        .collect::<Option<_>>()?;
    let units: &[u64] = if days.is_some() || parts.len() == 3 {
        &[3_600, 60, 1]
    } else {
        &[60, 1]
    };
    let days = u64::from(digits::<u32>(days.unwrap_or("0"))?);
    let seconds = days * 86_400
        + parts
            .iter()
            .zip(units)
            .map(|(count, unit)| count * unit)
            .sum::<u64>();
    (parts.len() <= 3 && seconds > 0).then_some(seconds)
}

/// Reads a list of generic resources that has GPUs and nothing else.
fn gpus(list: &str) -> Option<Gpus> {
    match gres::entries(list)[..] {
        [only] if only.count > 0 => only.as_gpus(),
        _ => None,
    }
}

fn log_pattern(value: &str) -> Option<String> {
    let specifiers = value.replace("%%", "");
    let is_general = |rest: &str| rest.starts_with(['A', 'a', 'j', 'J', 'x', 'u', 'N']);
    (!value.is_empty() && specifiers.split('%').skip(1).all(is_general)).then(|| match value {
        "none" => "/dev/null".into(),
        _ => value.replace("%J", "%j"),
    })
}

fn mail_events(word: &str) -> Option<&'static [MailEvent]> {
    // A job that reaches its time limit has failed.
    MailEvent::named(if word.eq_ignore_ascii_case("time_limit") {
        "fail"
    } else {
        word
    })
}

pub const CONDITIONS: [(&str, Condition); 4] = [
    ("afterok", Condition::Succeed),
    ("afterany", Condition::End),
    ("afternotok", Condition::Fail),
    ("aftercorr", Condition::SameTask),
];

fn dependencies(value: &str) -> Option<Vec<NamedDependency>> {
    let mut all = Vec::new();
    for item in value.split(',') {
        if item == "singleton" {
            all.push(NamedDependency {
                job: None,
                condition: Condition::End,
            });
            continue;
        }
        let (name, ids) = item.split_once(':').unwrap_or(("afterany", item));
        let (_, condition) = CONDITIONS[..3].iter().find(|(known, _)| *known == name)?;
        for id in ids.split(':') {
            values::id(id)?;
            all.push(NamedDependency {
                job: Some(id.into()),
                condition: *condition,
            });
        }
    }
    Some(all)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(line: &str) -> Directives {
        read(&shlex::split(line).unwrap())
    }

    #[test]
    fn every_form_of_a_time_limit_is_read() {
        for (text, expected) in [
            ("30", 1_800),
            ("30:15", 1_815),
            ("2:00:00", 7_200),
            ("1-2", 93_600),
            ("1-0:30", 88_200),
        ] {
            assert_eq!(seconds(text), Some(expected), "{text}");
        }
        assert_eq!(
            [seconds("0"), seconds("UNLIMITED"), seconds("1:2:3:4")],
            [None; 3]
        );
    }

    #[test]
    fn shares_become_totals() {
        let read = of("-N 2 --ntasks-per-node=4 --gpus-per-task a100:1 --mem-per-gpu=2G");
        assert_eq!(
            (read.options.nodes, read.options.processes),
            (Some(2), Some(8))
        );
        assert_eq!(read.settings.gpus.unwrap().to_string(), "a100:4");
        assert_eq!(read.settings.memory_bytes, Some(8 << 30));
    }

    #[test]
    fn what_has_no_general_meaning_is_named() {
        let read =
            of("-C fast --mem=0 -J a --gres=gpu:1,lscratch:2 -o %4a.log -d after:3 --exclusive");
        assert_eq!(
            read.unsupported,
            ["-C fast", "--gres=gpu:1,lscratch:2", "-d after:3"]
        );
        assert_eq!(read.overridable.len(), 2);
    }
}
