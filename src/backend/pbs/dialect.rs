//! PBS's job scripts: what their directives ask for, and the variables that they read.

use super::{
    chunks::{self, Chunk},
    conditions,
    options::{self, QsubOption},
    paths, placement,
    values::{self, NativeId},
};
use crate::{
    backend::common::submit::mail_events,
    model::{
        TaskSet,
        dialect::{Dialect, Directives, JobFact, Meaning, NamedDependency, Variable},
        units::digits,
    },
};

pub const DIALECT: Dialect = Dialect {
    directive: options::DIRECTIVE,
    stops_at_first_command: true,
    read: |text| read(&options::directive_words(text)),
    variables: &[
        Variable::new("PBS_JOBID", Meaning::UniqueId).signature(),
        Variable::new("PBS_JOBNAME", Meaning::Fact(JobFact::Name)),
        Variable::new("PBS_QUEUE", Meaning::Fact(JobFact::Queue)),
        Variable::new("PBS_O_WORKDIR", Meaning::Fact(JobFact::SubmitDirectory)),
        Variable::new("PBS_O_HOST", Meaning::Fact(JobFact::SubmitHost)),
        Variable::new("PBS_O_HOME", Meaning::Home),
        Variable::new("PBS_O_LOGNAME", Meaning::User),
        Variable::new("PBS_ARRAY_ID", Meaning::ArrayNumber),
        Variable::new("PBS_ARRAY_INDEX", Meaning::Fact(JobFact::Task)),
        Variable::new("NCPUS", Meaning::CpusPerProcess),
    ],
    variable_prefixes: &["PBS_"],
    commands: &["pbsdsh", "pbs_tmrsh", "pbs_attach", "pbs_release_nodes"],
    process_launcher: None,
    expression: |fact| match fact {
        JobFact::Number => "${PBS_JOBID%%[!0-9]*}",
        JobFact::Task => "$PBS_ARRAY_INDEX",
        JobFact::Name => "$PBS_JOBNAME",
        JobFact::Queue => "$PBS_QUEUE",
        JobFact::SubmitDirectory => "$PBS_O_WORKDIR",
        JobFact::SubmitHost => "$PBS_O_HOST",
        // The node file has one line for each process, and NCPUS counts the threads of one.
        JobFact::Cpus => "$((NCPUS * $(wc -l <\"$PBS_NODEFILE\")))",
        JobFact::Nodes => "$(sort -u \"$PBS_NODEFILE\" | wc -l)",
    },
    lowest_task: 0,
    starts_at_home: true,
};

fn read(words: &[String]) -> Directives {
    let mut read = Directives::default();
    let (all, rest) = options::parse(words);
    for option in &all {
        let is_placement = ["select", "place"]
            .iter()
            .chain(&chunks::OLD_STYLE)
            .any(|name| option.is('l', name));
        if !is_placement && apply(option, &mut read).is_none() {
            let flag = match option.letter {
                'o' => "output",
                'e' => "error",
                'q' => "queue",
                _ if option.is('l', "walltime") => "time",
                _ => "",
            };
            read.reject(option.words().join(" "), flag);
        }
    }
    read.unsupported.extend(rest.first().cloned());
    let is_old_spread = options::named(&all, 'l', "nodes").is_some();
    let place =
        options::named(&all, 'l', "place").unwrap_or(if is_old_spread { "scatter" } else { "" });
    match placement::chunks_of(&all).as_deref() {
        Some([chunk]) => apply_chunk(chunk, place, &mut read),
        _ => {
            let name = if is_old_spread { "nodes" } else { "select" };
            read.unsupported.push(format!(
                "-l {name}={}",
                options::named(&all, 'l', name).unwrap_or_default()
            ));
        }
    }
    match options::value(&all, 'j') {
        Some("oe") => read.options.error = None,
        Some("eo") => read.settings.output = read.options.error.take(),
        _ => {}
    }
    read
}

/// Returns `None` for an option or a value that has no general meaning.
fn apply(option: &QsubOption, read: &mut Directives) -> Option<()> {
    let Directives {
        settings, options, ..
    } = read;
    let value = option.value.as_str();
    let text = || Some(value.to_string()).filter(|text| !text.is_empty());
    match (option.letter, option.pair()) {
        ('N', _) => settings.name = Some(text()?),
        ('q', _) if !value.contains('@') => settings.queue = Some(text()?),
        ('A', _) => settings.account = Some(text()?),
        ('P', _) => options.project = Some(text()?),
        ('o', _) => settings.output = Some(log_pattern(value)?),
        ('e', _) => options.error = Some(log_pattern(value)?),
        ('m', _) => options.mail = Some(mail_events(value)),
        ('M', _) => options.mail_to = Some(text()?),
        ('r', _) => options.may_rerun = Some(value == "y"),
        ('h', _) => read.hold = true,
        ('S', _) => read.interpreter = Some(text().filter(|path| !path.contains([',', '@']))?),
        ('J', _) => {
            let (tasks, throttle) = TaskSet::parse_throttled(value)?;
            (read.tasks, settings.throttle) = (Some(tasks), throttle.or(settings.throttle));
        }
        ('v', _) => {
            for item in value.split(',') {
                read.add_variable(item.trim())
                    .filter(|()| !item.contains(['"', '\'']))?;
            }
        }
        ('l', ("walltime", time)) => {
            settings.time_seconds = Some(values::seconds(time).filter(|it| *it > 0)?)
        }
        ('W', ("max_run_subjobs", most)) => settings.throttle = Some(digits(most)?),
        ('W', ("depend", list)) => read.after.extend(dependencies(list)?),
        // `submit` does these anyway, or they change nothing about the job's work.
        ('j' | 'k' | 'V' | 'f' | 'z', _) => {}
        _ => return None,
    }
    Some(())
}

fn apply_chunk(chunk: &Chunk, place: &str, read: &mut Directives) {
    let Directives {
        settings,
        options,
        unsupported,
        ..
    } = read;
    let known = ["ncpus", "mem", "ngpus", "mpiprocs", "ompthreads", "host"];
    for (name, value) in &chunk.resources {
        let is_readable = name == "host" || values::size(value).is_some();
        if !(known.contains(&name.as_str()) && is_readable
            || chunks::MODEL_RESOURCES.contains(&name.as_str()))
        {
            unsupported.push(format!("-l {name}={value}"));
        }
    }
    for word in place.split(':') {
        match word {
            "excl" | "exclhost" => options.exclusive = true,
            "" | "free" | "pack" | "scatter" | "vscatter" | "shared" => {}
            _ => unsupported.push(format!("-l place={word}")),
        }
    }
    settings.gpus = placement::gpus_on_a_node(chunk, place);
    settings.cpus = chunk
        .get("ncpus")
        .map(|_| chunk.cpus_for_each_process().max(1));
    settings.memory_bytes =
        placement::amount_on_a_node(chunk, place, "mem").filter(|bytes| *bytes > 0);
    options.node = chunk.get("host").map(String::from);
    options.processes =
        Some(chunk.count.saturating_mul(chunk.processes())).filter(|count| *count > 1);
    if chunk.count == 1 || chunks::is_packed(place) {
        options.nodes = options.processes.map(|_| 1);
    } else if chunks::is_scattered(place) || settings.gpus.is_some() {
        options.nodes = Some(chunk.count).filter(|count| *count > 0);
    } else {
        let cpus = chunk.amount("ncpus").unwrap_or(1).max(1);
        options.memory_bytes_per_cpu = settings
            .memory_bytes
            .take()
            .map(|bytes| bytes.div_ceil(cpus));
    }
}

fn log_pattern(value: &str) -> Option<String> {
    let path = paths::without_host(value);
    (!path.is_empty()).then(|| path.replace('%', "%%").replace(paths::TASK, "%a"))
}

fn dependencies(list: &str) -> Option<Vec<NamedDependency>> {
    let mut all = Vec::new();
    for entry in list.split(',') {
        let (kind, ids) = entry.split_once(':')?;
        let (_, condition) = conditions::KINDS[..3]
            .iter()
            .find(|(own, _)| *own == kind)?;
        for id in ids.split(':') {
            let job = Some(NativeId::parse(id)?.number.to_string());
            all.push(NamedDependency {
                job,
                condition: *condition,
            });
        }
    }
    Some(all)
}
