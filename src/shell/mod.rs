//! Shell integration: the scripts that `init` prints, and the answers to their TAB requests.
//!
//! A script asks by running the program with `JOBS_COMPLETE` set to its shell. Both ends come from one binary, so
//! what passes between them is not an interface.

mod cache;
mod candidates;
mod hints;
mod ids;
mod live;
mod request;
mod script;

use std::io::Write;

use clap::ValueEnum;
pub use hints::{Columns, Complete, Takes};
pub use script::{CommandName, Shell, script};

/// Answers the shell and returns true, if this process was started by a TAB. A failure is an empty answer.
pub fn complete(command: impl FnOnce() -> clap::Command) -> bool {
    let Some(shell) = std::env::var("JOBS_COMPLETE")
        .ok()
        .and_then(|name| Shell::from_str(&name, false).ok())
    else {
        cache::forget();
        return false;
    };
    let arguments = std::env::args_os()
        .skip(1)
        .map(|word| word.to_string_lossy().into_owned())
        .collect();
    if let Some(request) = request::Request::read(shell, arguments) {
        let offer = candidates::offer(command(), &request.words);
        let _ = std::io::stdout().write_all(request.reply(&offer).as_bytes());
    }
    true
}
