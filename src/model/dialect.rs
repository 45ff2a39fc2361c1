//! What a job script can ask of a scheduler, and learn from it, in no scheduler's words.

use super::{
    TaskSet,
    reason::Condition,
    request::{Options, Settings, Submission},
};

/// How the scripts of one kind of scheduler are written.
pub struct Dialect {
    /// The start of a directive, such as `#SBATCH`.
    pub directive: &'static str,
    /// Whether directives count only before the first command.
    pub stops_at_first_command: bool,
    pub read: fn(script: &str) -> Directives,
    /// The variables that its scripts read, and that another scheduler can stand in for.
    pub variables: &'static [Variable],
    /// A variable that starts with one of these is the scheduler's own.
    pub variable_prefixes: &'static [&'static str],
    /// The commands that work only inside its jobs.
    pub commands: &'static [&'static str],
    /// The one of these that starts a program once for each process.
    pub process_launcher: Option<&'static str>,
    /// The text for `sh` that gives a fact in one of its jobs.
    pub expression: fn(JobFact) -> &'static str,
    pub lowest_task: u32,
    /// Whether a script starts in the home directory, whatever its directives say.
    pub starts_at_home: bool,
}

/// What a running job can only learn from its scheduler.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum JobFact {
    Number,
    Task,
    Name,
    Queue,
    SubmitDirectory,
    SubmitHost,
    /// The CPUs of all processes together.
    Cpus,
    Nodes,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Meaning {
    Fact(JobFact),
    /// The job's number, which exists only in an array.
    ArrayNumber,
    /// An id that no other task of the array has.
    UniqueId,
    FirstTask,
    LastTask,
    TaskStep,
    TaskCount,
    Processes,
    CpusPerProcess,
    CpusOnNode,
    MegabytesOnNode,
    MegabytesPerCpu,
    Host,
    /// All nodes of the job.
    HostList,
    User,
    Home,
}

impl Meaning {
    /// The value for an array that was submitted with these tasks, if this describes its shape.
    pub fn of_array(self, tasks: &TaskSet) -> Option<u64> {
        match (self, tasks.runs()) {
            (Meaning::FirstTask, _) => tasks.first().map(u64::from),
            (Meaning::LastTask, _) => tasks.last().map(u64::from),
            (Meaning::TaskCount, _) => Some(tasks.count()),
            (Meaning::TaskStep, [run]) => Some(run.step.into()),
            (Meaning::TaskStep, _) => Some(1),
            _ => None,
        }
    }
}

pub struct Variable {
    pub name: &'static str,
    pub meaning: Meaning,
    /// MPI and other libraries take this variable as a sign that the scheduler is there. So on
    /// another scheduler only the script may see it, and not the programs that it starts.
    pub is_signature: bool,
    /// Its value in a job that lacks the fact, such as a task number outside an array.
    pub otherwise: Option<&'static str>,
}

impl Variable {
    pub const fn new(name: &'static str, meaning: Meaning) -> Variable {
        Variable {
            name,
            meaning,
            is_signature: false,
            otherwise: None,
        }
    }

    pub const fn signature(self) -> Variable {
        Variable {
            is_signature: true,
            ..self
        }
    }

    pub const fn or(self, value: &'static str) -> Variable {
        Variable {
            otherwise: Some(value),
            ..self
        }
    }
}

/// What a script's directives ask for.
#[derive(Clone, Debug, Default)]
pub struct Directives {
    pub settings: Settings,
    pub options: Options,
    pub tasks: Option<TaskSet>,
    pub hold: bool,
    /// It takes the place of the `#!` line.
    pub interpreter: Option<String>,
    /// The variables that they set, with their values.
    pub variables: Vec<(String, String)>,
    pub after: Vec<NamedDependency>,
    /// How a directive was read, where that was a choice.
    pub notes: Vec<String>,
    /// The directives that mean nothing to other schedulers, as they were written.
    pub unsupported: Vec<String>,
    pub overridable: Vec<OverridableDirective>,
}

/// A directive whose value has no general meaning. That does not matter if a flag overrides it.
#[derive(Clone, Debug)]
pub struct OverridableDirective {
    pub text: String,
    pub is_overridden: fn(&Submission) -> bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct NamedDependency {
    /// An id, or a pattern for the names of the user's jobs. `None` is the job's own name.
    pub job: Option<String>,
    pub condition: Condition,
}

impl Directives {
    /// Records a directive that cannot be translated. `flag` is the flag that would override it.
    pub fn reject(&mut self, text: String, flag: &str) {
        let is_overridden: fn(&Submission) -> bool = match flag {
            "output" => |flags| flags.settings.output.is_some(),
            "error" => |flags| flags.options.error.is_some(),
            "queue" => |flags| flags.settings.queue.is_some(),
            "time" => |flags| flags.settings.time_seconds.is_some(),
            "mem" => |flags| flags.settings.memory_bytes.is_some(),
            _ => return self.unsupported.push(text),
        };
        self.overridable.push(OverridableDirective {
            text,
            is_overridden,
        });
    }

    /// Records `NAME=value`. A name alone takes its value from the submitter's environment, which
    /// the job gets anyway.
    pub fn add_variable(&mut self, assignment: &str) -> Option<()> {
        let (name, value) = assignment.split_once('=').unzip();
        let is_name = |name: &str| {
            name.starts_with(|c: char| !c.is_ascii_digit())
                && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        };
        if let Some((name, value)) = name.zip(value) {
            self.variables.push((name.into(), value.into()));
        }
        is_name(name.unwrap_or(assignment)).then_some(())
    }
}
