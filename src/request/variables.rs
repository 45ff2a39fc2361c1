//! Gives a script the variables of the scheduler that it was written for.

use crate::{
    model::{
        Script, Submission, TaskSet,
        dialect::{Dialect, JobFact, Meaning},
    },
    program::quote,
};

/// The lines of a script that are not comments, each with its number.
fn code_lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    (1..)
        .zip(text.lines())
        .filter(|(_, line)| !line.trim_start().starts_with('#'))
}

/// One place where a script reads a variable.
pub struct Use {
    pub name: String,
    /// As in `${NAME:-1}`.
    pub has_default: bool,
}

fn is_in_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

fn words_as_uses(text: &str) -> impl Iterator<Item = Use> {
    text.split(|c| !is_in_name(c)).map(|name| Use {
        name: name.into(),
        has_default: false,
    })
}

/// The variables that a script reads. In a language other than the shell's, any word may be one.
pub fn uses(script: &Script) -> Vec<Use> {
    let is_shell = script.is_shell_script();
    let mut uses = Vec::new();
    for (_, line) in code_lines(&script.text()) {
        if !is_shell {
            uses.extend(words_as_uses(line));
            continue;
        }
        for after in line.split('$').skip(1) {
            // Inside `$((...))` a name needs no dollar sign.
            if let Some(sum) = after.strip_prefix("((") {
                uses.extend(words_as_uses(sum.split("))").next().unwrap_or_default()));
            }
            let text = after.trim_start_matches('{');
            let (name, rest) = text.split_at(text.find(|c| !is_in_name(c)).unwrap_or(text.len()));
            let has_default =
                after.starts_with('{') && rest.trim_start_matches(':').starts_with(['-', '=', '+']);
            uses.push(Use {
                name: name.into(),
                has_default,
            });
        }
    }
    uses
}

/// The commands that define the variables, and what they cannot stand in for.
#[derive(Default)]
pub struct StandIns {
    pub commands: String,
    pub unsupported: Vec<String>,
}

/// The job on the scheduler that really runs it.
pub struct Target<'a> {
    pub dialect: &'a Dialect,
    /// Its tasks are those that the script knows.
    pub submission: &'a Submission,
    /// What is added to those tasks to get the scheduler's own.
    pub task_offset: u32,
}

impl Target<'_> {
    /// The text for `sh` that gives the value, if this job has one.
    fn value(&self, meaning: Meaning) -> Option<String> {
        let Submission {
            settings,
            options,
            tasks,
            ..
        } = self.submission;
        let fact = self.dialect.expression;
        let nodes = options.nodes.unwrap_or(1);
        let processes = options.processes.unwrap_or(nodes);
        let is_spread = nodes > 1 || (options.nodes.is_none() && processes > 1);
        let cpus_over = |count: u32| match count {
            1 => fact(JobFact::Cpus).into(),
            _ => format!("$(({} / {count}))", fact(JobFact::Cpus)),
        };
        Some(match meaning {
            Meaning::Fact(JobFact::Task) | Meaning::ArrayNumber if tasks.is_none() => return None,
            Meaning::Fact(JobFact::Task) if self.task_offset > 0 => {
                format!("$(({} - {}))", fact(JobFact::Task), self.task_offset)
            }
            Meaning::Fact(which) => fact(which).into(),
            Meaning::UniqueId if tasks.is_some() => {
                format!("{}\"_\"{}", fact(JobFact::Number), fact(JobFact::Task))
            }
            Meaning::UniqueId | Meaning::ArrayNumber => fact(JobFact::Number).into(),
            Meaning::FirstTask | Meaning::LastTask | Meaning::TaskStep | Meaning::TaskCount => {
                meaning.of_array(tasks.as_ref()?)?.to_string()
            }
            Meaning::Processes => processes.to_string(),
            Meaning::CpusPerProcess => cpus_over(processes),
            Meaning::CpusOnNode if is_spread && options.nodes.is_none() => return None,
            Meaning::CpusOnNode => cpus_over(nodes),
            Meaning::MegabytesOnNode => (settings.memory_bytes? >> 20).to_string(),
            Meaning::MegabytesPerCpu => (options.memory_bytes_per_cpu? >> 20).to_string(),
            Meaning::HostList if is_spread => return None,
            Meaning::Host | Meaning::HostList => "$(uname -n)".into(),
            Meaning::User => "$(id -un)".into(),
            Meaning::Home => "$HOME".into(),
        })
    }
}

pub fn stand_ins(source: &Dialect, target: &Target) -> StandIns {
    let script = &target.submission.script;
    let uses = uses(script);
    let mut stand_ins = StandIns::default();
    for variable in source.variables {
        let name = variable.name;
        let is_read = uses.iter().any(|it| it.name == name);
        match target
            .value(variable.meaning)
            .or(variable.otherwise.map(String::from))
        {
            Some(value) if !variable.is_signature => {
                stand_ins.commands += &format!("export {name}=\"{value}\"\n")
            }
            Some(value) if is_read && script.is_shell_script() => {
                stand_ins.commands += &format!(
                    "unset {name}; {name}=\"{value}\" # Not exported, because MPI would look for that scheduler.\n"
                );
            }
            None if !matches!(variable.meaning, Meaning::HostList | Meaning::CpusOnNode) => {}
            _ if is_read => stand_ins.unsupported.push(format!("${name}")),
            _ => {}
        }
    }
    for Use { name, has_default } in &uses {
        let is_own = source
            .variable_prefixes
            .iter()
            .any(|prefix| name.starts_with(prefix));
        if is_own && !has_default && source.variables.iter().all(|known| known.name != name) {
            stand_ins.unsupported.push(format!("${name}"));
        }
    }
    if script.is_shell_script() {
        add_commands(source, target.submission, &mut stand_ins);
    }
    stand_ins
}

/// Finds the scheduler's own commands in a shell script. With only one process, its launcher can be
/// replaced by running the program directly.
fn add_commands(source: &Dialect, submission: &Submission, stand_ins: &mut StandIns) {
    const KEYWORDS: [&str; 9] = [
        "if", "then", "else", "do", "while", "until", "!", "{", "time",
    ];
    const WRAPPERS: [&str; 4] = ["exec", "env", "nohup", "/usr/bin/time"];
    let is_single = submission.options.processes.max(submission.options.nodes) <= Some(1);
    let mut replaced = None;
    for (number, line) in code_lines(&submission.script.text()) {
        for command in line.split([';', '|', '&', '(', '`']) {
            let mut words = command
                .split_whitespace()
                .skip_while(|word| KEYWORDS.contains(word) || word.contains('='))
                .peekable();
            let is_wrapped = words.next_if(|word| WRAPPERS.contains(word)).is_some();
            let Some(name) = words.next().filter(|name| source.commands.contains(name)) else {
                continue;
            };
            let has_program = words
                .next()
                .is_some_and(|word| !word.starts_with(['-', '\\']));
            if source.process_launcher == Some(name) && is_single && has_program && !is_wrapped {
                replaced = source.process_launcher;
            } else {
                stand_ins
                    .unsupported
                    .push(format!("{name} on line {number}"));
            }
        }
    }
    if let Some(name) = replaced {
        stand_ins.commands += &format!("{name}() {{ \"$@\"; }} # The job has one process.\n");
    }
}

/// The commands that describe the whole array to a script that reads its shape, in a job that has
/// only some of its tasks.
pub fn array_shape(dialect: &Dialect, script: &Script, whole: &TaskSet) -> String {
    let uses = uses(script);
    let mut commands = String::new();
    for variable in dialect.variables {
        if let Some(value) = variable.meaning.of_array(whole)
            && uses.iter().any(|it| it.name == variable.name)
        {
            commands += &format!("export {}={value}\n", variable.name);
        }
    }
    commands
}

pub fn exports(variables: &[(String, String)]) -> String {
    variables
        .iter()
        .map(|(name, value)| format!("export {name}={}\n", quote(value)))
        .collect()
}
