//! What may come next on a command line.
//!
//! clap knows the commands, the flags and the fixed choices. The rest is attached here by what an argument is called,
//! so that no command has to know about completion.

use std::ffi::{OsStr, OsString};

use clap::{Arg, Command, ValueHint};
use clap_complete::engine::{
    ArgValueCompleter, CompletionCandidate, {self},
};

use super::{columns, ids, live::Source};
use crate::model::{State, cluster::NodeState, signal::Signal};

/// Stands for file names among clap's candidates. No word of a command line can hold it.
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
        Candidate { value: value.into(), description: String::new() }
    }
}

/// The command line before the word that is being completed.
#[derive(Clone)]
struct Line {
    command: String,
    words: Vec<String>,
    source: Source,
}

/// Gives at least the values that start with what has been typed.
type Provider = fn(&Line, typed: &str) -> Vec<Candidate>;

/// What an argument takes: the name of its value in the help where that is telling, and otherwise its id.
fn kind(arg: &Arg) -> &str {
    let value_name = arg.get_value_names().and_then(<[_]>::first).map(|name| name.as_str());
    value_name.filter(|name| ["ID", "QUEUE", "NODE"].contains(name)).unwrap_or(arg.get_id().as_str())
}

fn provider(arg: &Arg) -> Option<Provider> {
    fn plain(values: impl IntoIterator<Item = impl Into<String>>) -> Vec<Candidate> {
        values.into_iter().map(Candidate::plain).collect()
    }
    Some(match kind(arg) {
        "ID" if arg.get_id() == "after" => predecessors,
        "ID" if arg.get_id() == "retry" => |line, typed| ids::matching(&line.source.unfinished(), "retry", typed),
        "ID" => job_ids,
        "begin" => |_, _| plain(["now", "tomorrow"]),
        "QUEUE" => |line, _| plain(line.source.queues()),
        "NODE" => |line, _| plain(line.source.nodes()),
        "state" => |line, _| match line.command.as_str() {
            "nodes" => plain(NodeState::ALL.iter().map(|state| state.name())),
            _ => plain(State::ALL.iter().map(|state| state.name())),
        },
        "signal" => |_, _| plain((1..).map_while(|number| Signal(number).name())),
        "columns" => |line, _| plain(columns::of(&line.command)),
        "sort" => |line, typed| {
            let sign = if typed.starts_with('-') { "-" } else { "" };
            plain(columns::of(&line.command).iter().map(|column| format!("{sign}{column}")))
        },
        _ if matches!(arg.get_value_hint(), ValueHint::AnyPath | ValueHint::FilePath | ValueHint::DirPath) => {
            |_, typed| plain([format!("{typed}{FILES}")])
        }
        _ => return None,
    })
}

fn job_ids(line: &Line, typed: &str) -> Vec<Candidate> {
    let mut candidates = ids::matching(&line.source.jobs(), &line.command, typed);
    candidates.retain(|candidate| !line.words.contains(&candidate.value));
    candidates
}

/// Any other active job. Only a job that exists has a dependency to clear.
fn predecessors(line: &Line, typed: &str) -> Vec<Candidate> {
    let mut candidates = job_ids(&Line { command: "after".into(), ..line.clone() }, typed);
    candidates.extend((line.command == "update").then(|| Candidate::plain("none")));
    candidates
}

fn attach(arg: Arg, line: &Line) -> Arg {
    let Some(provider) = provider(&arg) else { return arg };
    let (line, is_positional) = (line.clone(), arg.is_positional());
    // The command splits these lists itself, because of the commas in node[01,03] and 12_1,3.
    let is_list = ["NODE", "QUEUE"].contains(&kind(&arg)) || (kind(&arg) == "ID" && !is_positional);
    let arg = if is_list { arg.value_delimiter(',') } else { arg };
    arg.add(ArgValueCompleter::new(move |typed: &OsStr| {
        let typed = typed.to_string_lossy();
        // clap also asks about a word that is a flag, which must not cost a query.
        if is_positional && typed.starts_with('-') {
            return Vec::new();
        }
        let fitting = provider(&line, &typed).into_iter().filter(|candidate| candidate.value.starts_with(&*typed));
        fitting.map(|found| CompletionCandidate::new(found.value).help(Some(found.description.into()))).collect()
    }))
}

/// The last of `words` is the one to complete.
pub fn offer(mut program: Command, words: &[String]) -> Offer {
    let Some((typed, before)) = words.split_last() else { return Offer::Values(Vec::new()) };
    if let Some(command) = before.iter().skip(1).find_map(|word| program.find_subcommand(word)) {
        let line = Line { command: command.get_name().into(), words: before.to_vec(), source: Source::of(before) };
        program = program.mut_subcommand(&line.command, |command| command.mut_args(|arg| attach(arg, &line)));
    } else {
        // Of a command's names clap offers the first in the alphabet, which would hide `kill` behind `cancel`.
        program = program.mut_subcommands(|command| match command.get_name().starts_with(typed) {
            true => command.visible_alias(None),
            false => command,
        });
    }
    let found = engine::complete(&mut program, words.iter().map(OsString::from).collect(), before.len(), None);
    let candidate = |found: CompletionCandidate| Candidate {
        value: found.get_value().to_string_lossy().into_owned(),
        description: found.get_help().map(|help| help.to_string().replace('\n', " ")).unwrap_or_default(),
    };
    let mut candidates: Vec<_> = found.unwrap_or_default().into_iter().map(candidate).collect();
    if candidates.iter().any(|candidate| candidate.value.ends_with(FILES)) {
        return Offer::Files;
    }
    // Flags would bury the ids, and keep a single id from being filled in.
    let is_wanted = |value: &str| typed.starts_with('-') || !value.starts_with('-');
    candidates.retain(|candidate| is_wanted(&candidate.value) && is_plain(&candidate.value));
    Offer::Values(candidates)
}

/// bash and tcsh put a value on the line unquoted, and a scheduler's names could be anything.
fn is_plain(value: &str) -> bool {
    value.chars().all(|letter| letter.is_alphanumeric() || "-_=,.:+@".contains(letter))
}
