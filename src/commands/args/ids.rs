//! Ids from the command line and from stdin.

use std::{
    collections::HashSet,
    io::{self, Read},
};

use crate::{
    error::{Error, Result},
    model::{IdSpec, id::MOST_IDS},
};

/// Room for the longest list of ids that is allowed.
const MOST_BYTES: u64 = 40 * MOST_IDS as u64;

/// Each id once, in the order given. `-` stands for the lines of stdin, all of which are checked.
pub fn read(words: &[String]) -> Result<Vec<IdSpec>> {
    let mut input = Vec::new();
    if words.iter().any(|word| word == "-") {
        let read = io::stdin().take(MOST_BYTES).read_to_end(&mut input);
        read.map_err(|error| Error::usage(format!("cannot read ids from stdin: {error}")))?;
    }
    let text = String::from_utf8_lossy(&input);
    let lines = || text.trim_start_matches('\u{feff}').lines().filter(|line| !line.trim().is_empty());
    let all = || words.iter().map(String::as_str).filter(|word| *word != "-").chain(lines());
    if input.len() as u64 == MOST_BYTES || all().flat_map(|word| word.split(',')).nth(MOST_IDS).is_some() {
        return Err(Error::usage(format!("one command takes at most {MOST_IDS} ids"))
            .hint("write tasks as a range (12_1-1000), or select with a filter"));
    }
    let (mut ids, mut seen) = (Vec::new(), HashSet::new());
    for word in all() {
        if word.split_whitespace().count() > 1
            && word.split_whitespace().all(|id| IdSpec::parse_list(id).is_ok())
            && !word.contains(',')
        {
            return Err(Error::usage(format!("'{:.60}' is several ids", word.trim()))
                .hint("give one id a line, or join them with commas"));
        }
        ids.extend(IdSpec::parse_list(word)?.into_iter().filter(|id| seen.insert(id.clone())));
    }
    Ok(ids)
}

/// The ids of a flag, which an empty stdin must not turn into something else than it says.
pub fn of_flag(flag: &str, words: &[String]) -> Result<Vec<IdSpec>> {
    match read(words)? {
        ids if ids.is_empty() && !words.is_empty() => Err(Error::usage(format!("no ids came from stdin for {flag}"))
            .hint("check the command before the pipe; stdin can be read for only one argument")),
        ids => Ok(ids),
    }
}
