//! Finds the completions for the last word of a command line.
//!
//! clap knows the commands, the flags and the fixed choices. The other values come from each argument's `Complete` hint.

use std::ffi::{OsStr, OsString};

use clap::{Arg, Command, ValueHint};
use clap_complete::engine::{self, ArgValueCompleter, CompletionCandidate};

use super::{
    AlsoEnded, Columns, Complete, Takes, ids,
    live::{Record, Source},
};
use crate::model::{Selection, cluster::NodeState, signal::Signal};

/// A marker among clap's candidates that means "complete file names". No real argument has a NUL.
const FILES: &str = "\0";

pub enum Offer {
    /// The shell's own file completion, which knows its quoting and `~`.
    Files,
    Values(Vec<Candidate>),
}

pub struct Candidate {
    pub value: String,
    pub description: String,
}

impl Candidate {
    fn plain(value: impl Into<String>) -> Candidate {
        Candidate {
            value: value.into(),
            description: String::new(),
        }
    }
}

/// The command line before the word that is being completed.
#[derive(Clone)]
struct Line {
    takes: Option<Takes>,
    also_ended: bool,
    columns: Vec<&'static str>,
    words: Vec<String>,
    source: Source,
}

fn plain(values: impl IntoIterator<Item = impl Into<String>>) -> Vec<Candidate> {
    values.into_iter().map(Candidate::plain).collect()
}

/// Returns at least the values that start with what has been typed.
fn candidates(hint: Complete, line: &Line, typed: &str) -> Vec<Candidate> {
    match hint {
        Complete::Ids if line.also_ended => job_ids(line, &line.source.recent(), line.takes, typed),
        Complete::Ids => job_ids(line, &line.source.jobs(), line.takes, typed),
        Complete::Predecessors => {
            let mut candidates = job_ids(line, &line.source.jobs(), None, typed);
            // Only a job that exists has a dependency to clear.
            if line.takes == Some(Takes::Updatable) {
                candidates.push(Candidate::plain("none"));
            }
            candidates
        }
        Complete::Unfinished => ids::matching(&line.source.unfinished(), None, typed),
        Complete::BeginTimes => plain(["now", "tomorrow"]),
        Complete::Clusters => plain(line.source.cluster_names()),
        Complete::Queues => plain(line.source.queues()),
        Complete::Nodes => plain(line.source.nodes()),
        Complete::GpuModels => plain(line.source.gpu_models()),
        Complete::Resources => plain(line.source.resources()),
        Complete::JobStates => plain(Selection::state_words()),
        Complete::NodeStates => plain(NodeState::ALL.iter().map(|state| state.name())),
        Complete::Signals => plain((1..).map_while(|number| Signal(number).name())),
        Complete::Columns => plain(line.columns.clone()),
        Complete::SortKeys => {
            let sign = if typed.starts_with('-') { "-" } else { "" };
            plain(line.columns.iter().map(|column| format!("{sign}{column}")))
        }
    }
}

fn job_ids(line: &Line, jobs: &[Record], takes: Option<Takes>, typed: &str) -> Vec<Candidate> {
    let mut candidates = ids::matching(jobs, takes, typed);
    candidates.retain(|candidate| !line.words.contains(&candidate.value));
    candidates
}

/// Gives an argument the completer that its hint asks for.
fn attach(arg: Arg, line: &Line) -> Arg {
    let hint = arg.get::<Complete>().copied();
    let is_path = matches!(
        arg.get_value_hint(),
        ValueHint::AnyPath | ValueHint::FilePath | ValueHint::DirPath
    );
    if hint.is_none() && !is_path {
        return arg;
    }
    let line = line.clone();
    let is_positional = arg.is_positional();
    // These arguments have no delimiter when parsed, because node[01,03] and 12_1,3 contain commas.
    // Completion needs one, to complete the item after the last comma.
    let is_list = matches!(
        hint,
        Some(Complete::Nodes | Complete::Queues | Complete::Predecessors | Complete::Unfinished)
    );
    let arg = if is_list {
        arg.value_delimiter(',')
    } else {
        arg
    };
    arg.add(ArgValueCompleter::new(move |typed: &OsStr| {
        let typed = typed.to_string_lossy();
        // clap also calls this for a word that is a flag. That must not query the scheduler.
        if is_positional && typed.starts_with('-') {
            return Vec::new();
        }
        let offered = match hint {
            Some(hint) => candidates(hint, &line, &typed),
            None => plain([format!("{typed}{FILES}")]),
        };
        offered
            .into_iter()
            .filter(|candidate| candidate.value.starts_with(&*typed))
            .map(|found| CompletionCandidate::new(found.value).help(Some(found.description.into())))
            .collect()
    }))
}

/// The last of `words` is the one to complete.
pub fn offer(mut program: Command, words: &[String]) -> Offer {
    let Some((typed, before)) = words.split_last() else {
        return Offer::Values(Vec::new());
    };
    if let Some(command) = before
        .iter()
        .skip(1)
        .find_map(|word| program.find_subcommand(word))
    {
        let name = command.get_name().to_string();
        let line = Line {
            takes: command.get::<Takes>().copied(),
            also_ended: command.get::<AlsoEnded>().is_some(),
            columns: command
                .get::<Columns>()
                .map(|Columns(names)| names())
                .unwrap_or_default(),
            words: before.to_vec(),
            source: Source::of(before),
        };
        // clap builds every command before it completes, so the others keep only their names.
        program = program.mut_subcommands(|command| {
            if command.get_name() == name {
                command.mut_args(|arg| attach(arg, &line))
            } else {
                Command::new(command.get_name().to_string())
            }
        });
    } else {
        // clap offers only the alphabetically first name of a command, so `cancel` would hide `kill`.
        program = program.mut_subcommands(|command| {
            if command.get_name().starts_with(typed) {
                command.visible_alias(None)
            } else {
                command
            }
        });
    }
    let found = engine::complete(
        &mut program,
        words.iter().map(OsString::from).collect(),
        before.len(),
        None,
    );
    let candidate = |found: CompletionCandidate| Candidate {
        value: found.get_value().to_string_lossy().into_owned(),
        description: found
            .get_help()
            .map(|help| help.to_string().replace('\n', " "))
            .unwrap_or_default(),
    };
    let mut candidates: Vec<_> = found
        .unwrap_or_default()
        .into_iter()
        .map(candidate)
        .collect();
    if candidates
        .iter()
        .any(|candidate| candidate.value.ends_with(FILES))
    {
        return Offer::Files;
    }
    // Offer flags only after a `-`. Otherwise the shell could not fill in the only matching id.
    let is_wanted = |value: &str| typed.starts_with('-') || !value.starts_with('-');
    candidates.retain(|candidate| is_wanted(&candidate.value) && is_plain(&candidate.value));
    Offer::Values(candidates)
}

/// Whether a value is safe without quotes. bash and tcsh insert it as it is, and a name that comes
/// from a scheduler can contain any character.
fn is_plain(value: &str) -> bool {
    value
        .chars()
        .all(|letter| letter.is_alphanumeric() || "-_=,.:+@".contains(letter))
}
