//! Grid Engine's job scripts: what their directives ask for, and the variables that they read.
//!
//! A script is read without its site, so resources and parallel environments are known by name.

use super::{counting, paths, values, values::Requests};
use crate::backend::common::submit::mail_events;
use crate::model::{
    TaskSet,
    dialect::{Dialect, Directives, JobFact, Meaning, NamedDependency, Variable},
    reason::Condition,
    request::Gpus,
    units::{self, digits},
};

pub const DIALECT: Dialect = Dialect {
    directive: paths::DIRECTIVE,
    stops_at_first_command: false,
    read: |text| read(&paths::directives(text)),
    // MPI looks for SGE_ROOT and PE_HOSTFILE, which are not here.
    variables: &[
        Variable::new("JOB_ID", Meaning::Fact(JobFact::Number)),
        Variable::new("JOB_NAME", Meaning::Fact(JobFact::Name)),
        Variable::new("QUEUE", Meaning::Fact(JobFact::Queue)),
        Variable::new("NSLOTS", Meaning::Fact(JobFact::Cpus)),
        Variable::new("NHOSTS", Meaning::Fact(JobFact::Nodes)),
        Variable::new("HOSTNAME", Meaning::Host),
        Variable::new("SGE_O_WORKDIR", Meaning::Fact(JobFact::SubmitDirectory)),
        Variable::new("SGE_O_HOST", Meaning::Fact(JobFact::SubmitHost)),
        Variable::new("SGE_O_HOME", Meaning::Home),
        Variable::new("SGE_O_LOGNAME", Meaning::User),
        Variable::new("SGE_TASK_ID", Meaning::Fact(JobFact::Task)).or("undefined"),
        Variable::new("SGE_TASK_FIRST", Meaning::FirstTask).or("undefined"),
        Variable::new("SGE_TASK_LAST", Meaning::LastTask).or("undefined"),
        Variable::new("SGE_TASK_STEPSIZE", Meaning::TaskStep).or("undefined"),
    ],
    variable_prefixes: &["SGE_", "PE_HOSTFILE", "NQUEUES"],
    commands: &["qrsh", "qalter", "qresub"],
    process_launcher: None,
    expression: |fact| match fact {
        JobFact::Number => "$JOB_ID",
        JobFact::Task => "$SGE_TASK_ID",
        JobFact::Name => "$JOB_NAME",
        JobFact::Queue => "$QUEUE",
        JobFact::SubmitDirectory => "$SGE_O_WORKDIR",
        JobFact::SubmitHost => "$SGE_O_HOST",
        JobFact::Cpus => "$NSLOTS",
        JobFact::Nodes => "$NHOSTS",
    },
    lowest_task: 1,
    starts_at_home: false,
};

/// The options that take no value. `-pe` takes two, and all others one.
const SWITCHES: [&str; 9] = [
    "-cwd", "-V", "-h", "-hard", "-soft", "-notify", "-terse", "-clear", "-verify",
];
/// The names that sites give to memory for each slot.
const MEMORY: [&str; 13] = [
    "h_vmem",
    "s_vmem",
    "m_mem_free",
    "mfree",
    "mem_free",
    "mf",
    "virtual_free",
    "vf",
    "h_data",
    "h_rss",
    "mem",
    "tmem",
    "mem_per_core",
];
/// Parts of the names of parallel environments that span nodes.
pub const SPANNING: [&str; 4] = ["mpi", "orte", "mvapich", "dist"];

fn read(mut words: &[String]) -> Directives {
    let mut read = Directives::default();
    let mut requests = Requests::default();
    let mut is_soft = false;
    let mut is_merged = None;
    while let Some(name) = words.first().map(String::as_str) {
        let length = match name {
            "-pe" => 3,
            _ if SWITCHES.contains(&name) || !name.starts_with('-') => 1,
            _ => 2,
        };
        let (option, rest) = words.split_at(length.min(words.len()));
        words = rest;
        let value = option.get(1).map_or("", String::as_str);
        match name {
            "-soft" | "-hard" => is_soft = name == "-soft",
            "-l" | "-q" if is_soft => read
                .notes
                .push(format!("the wish '-soft {name} {value}' is left out")),
            "-l" => requests.set_all(Requests::in_options(&format!("-l {value}")).0),
            "-j" => is_merged = Some(value.starts_with(['y', 'Y'])),
            _ if apply(option, &mut read).is_some() => {}
            "-o" => read.reject(option.join(" "), "output"),
            "-e" => read.reject(option.join(" "), "error"),
            "-q" => read.reject(option.join(" "), "queue"),
            _ => read.unsupported.push(option.join(" ")),
        }
    }
    for (name, value) in &requests.0 {
        if apply_request(name, value, &requests, &mut read).is_none() {
            read.unsupported.push(format!("-l {name}={value}"));
        }
    }
    let Directives {
        settings,
        options,
        notes,
        tasks,
        ..
    } = &mut read;
    if options.processes.is_none()
        && let Some(each) = options.memory_bytes_per_cpu.take()
    {
        let slots = settings.cpus.unwrap_or(1);
        settings.memory_bytes = Some(each.saturating_mul(slots.into()));
        if slots > 1 {
            notes.push(format!(
                "the memory is {} for each of {slots} slots",
                units::size(each)
            ));
        }
    }
    match is_merged {
        Some(true) => options.error = None,
        Some(false) if options.error.is_none() => options.error = Some("%x.e$JOB_ID".into()),
        _ => {}
    }
    // Without a task in its name, all tasks of an array share one log.
    options.appends = settings.output.is_some() || options.error.is_some();
    let job = if tasks.is_some() { "%A" } else { "%j" };
    for path in [&mut settings.output, &mut options.error]
        .into_iter()
        .flatten()
    {
        *path = path.replace("$JOB_ID", job);
    }
    read
}

/// Returns `None` for an option or a value that has no general meaning.
fn apply(option: &[String], read: &mut Directives) -> Option<()> {
    let Directives {
        settings, options, ..
    } = read;
    let value = option.get(1).map_or("", String::as_str);
    let text = || Some(value.to_string()).filter(|text| !text.is_empty());
    match option[0].as_str() {
        "-N" => settings.name = Some(text()?),
        "-q" if !value.contains(['@', '*']) => settings.queue = Some(text()?),
        "-A" => settings.account = Some(text()?),
        "-P" => options.project = Some(text()?),
        "-wd" => settings.work_dir = Some(text().filter(|path| !path.contains('$'))?),
        "-o" => settings.output = Some(log_pattern(value)?),
        "-e" => options.error = Some(log_pattern(value)?),
        "-S" => read.interpreter = Some(text().filter(|path| !path.contains([',', ':']))?),
        "-t" => read.tasks = Some(TaskSet::parse(value)?),
        "-tc" => settings.throttle = Some(digits(value)?),
        "-M" => options.mail_to = Some(text()?),
        "-m" => options.mail = Some(mail_events(value)),
        "-r" => options.may_rerun = Some(value.starts_with(['y', 'Y'])),
        "-h" => read.hold = true,
        "-hold_jid" => {
            let after = |job: &str| NamedDependency {
                job: Some(job.into()),
                condition: Condition::End,
            };
            read.after.extend(value.split(',').map(after));
        }
        "-v" => {
            for item in value.split(',') {
                read.add_variable(item)?;
            }
        }
        "-pe" => {
            // Of a range such as `4-8`, the lowest number is enough.
            let slots = option
                .get(2)?
                .split(['-', ','])
                .find_map(digits)
                .filter(|slots| *slots > 0)?;
            if SPANNING
                .iter()
                .any(|part| value.to_lowercase().contains(part))
            {
                options.processes = Some(slots);
            } else {
                settings.cpus = Some(slots);
            }
        }
        // `submit` does these anyway, or they change nothing about the job's work.
        "-cwd" | "-V" | "-terse" | "-R" | "-w" => {}
        _ => return None,
    }
    Some(())
}

fn apply_request(name: &str, value: &str, all: &Requests, read: &mut Directives) -> Option<()> {
    let Directives {
        settings, options, ..
    } = read;
    match name {
        "h_rt" | "s_rt" => settings.time_seconds = Some(all.time_limit().seconds()?),
        "hostname" | "h" if !value.contains(['|', '*', '!', '&', '[']) => {
            options.node = Some(value.into())
        }
        "exclusive" | "excl" => options.exclusive = ["true", "1"].contains(&&*value.to_lowercase()),
        _ if MEMORY.contains(&name) => {
            let each = values::size(value).filter(|bytes| *bytes > 0)?;
            options.memory_bytes_per_cpu = options.memory_bytes_per_cpu.max(Some(each));
        }
        _ if counting::MODEL_RESOURCES.contains(&name) => {
            settings
                .gpus
                .get_or_insert(Gpus {
                    model: None,
                    count: 1,
                })
                .model = Some(value.into());
        }
        _ if counting::is_general_gpu_name(name) => {
            let asked = if value.eq_ignore_ascii_case("true") {
                1.0
            } else {
                values::quantity(value).filter(|count| *count > 0.0)?
            };
            let slots = settings.cpus.or(options.processes).unwrap_or(1);
            // A fraction can only be meant for each slot.
            let count = if asked.fract() > 0.0 {
                (asked * f64::from(slots)).round()
            } else {
                asked
            };
            if slots > 1 && asked.fract() == 0.0 {
                read.notes.push(format!(
                    "{name}={value} is taken as the count for a node, not for each slot"
                ));
            }
            settings
                .gpus
                .get_or_insert(Gpus {
                    model: None,
                    count: 1,
                })
                .count = (count as u32).max(1);
        }
        _ => return None,
    }
    Some(())
}

/// Converts the variables in a path, except `$JOB_ID`, which depends on whether it is an array.
fn log_pattern(value: &str) -> Option<String> {
    let mut pattern = value.strip_prefix(':').unwrap_or(value).replace('%', "%%");
    for (variable, specifier) in [
        ("$TASK_ID", "%a"),
        ("$JOB_NAME", "%x"),
        ("$USER", "%u"),
        ("$HOSTNAME", "%N"),
        ("$HOME", "~"),
    ] {
        pattern = pattern.replace(variable, specifier);
    }
    let is_general =
        !pattern.is_empty() && !pattern.replace("$JOB_ID", "").contains(['$', ',', ':']);
    is_general.then_some(pattern)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(line: &str) -> Directives {
        read(&shlex::split(line).unwrap())
    }

    #[test]
    fn memory_counts_for_each_slot() {
        let threads = of("-l h_vmem=2G,mem_free=1G -pe smp 4");
        assert_eq!(
            (threads.settings.cpus, threads.settings.memory_bytes),
            (Some(4), Some(8 << 30))
        );
        let ranks = of("-l h_vmem=2G -pe openmpi 16-32");
        assert_eq!(
            (ranks.options.processes, ranks.options.memory_bytes_per_cpu),
            (Some(16), Some(2 << 30))
        );
    }

    #[test]
    fn a_fraction_of_a_gpu_counts_for_each_slot() {
        assert_eq!(
            of("-pe smp 4 -l gpu=0.5,gpu_type=a100")
                .settings
                .gpus
                .unwrap()
                .to_string(),
            "a100:2"
        );
    }

    #[test]
    fn what_has_no_general_meaning_is_named() {
        let read = of("-p -100 -cwd -l arch=lx,h_rt=60 -notify -o $SCRATCH/x -hold_jid_ad 4");
        assert_eq!(
            read.unsupported,
            ["-p -100", "-notify", "-hold_jid_ad 4", "-l arch=lx"]
        );
    }
}
