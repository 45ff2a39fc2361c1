//! Shell integration: the scripts that `init` prints, and the answers to their TAB requests.
//!
//! On TAB, a script runs the program with `JOBS_COMPLETE` set to the name of its shell. The script
//! and the reply come from the same binary, so their format may change between releases.

mod cache;
mod candidates;
mod hints;
mod ids;
mod live;
mod request;
mod script;

use std::io::Write;

use clap::ValueEnum;
pub use hints::{AlsoEnded, Columns, Complete, Takes};
pub use script::{CommandName, Shell, script};

/// If a TAB started this process, prints the completions and returns true. A failure prints nothing.
pub fn complete(command: impl FnOnce() -> clap::Command) -> bool {
    let Some(shell) = std::env::var("JOBS_COMPLETE")
        .ok()
        .and_then(|name| Shell::from_str(&name, false).ok())
    else {
        cache::clear();
        return false;
    };
    if let Some(request) = request::Request::read(shell, crate::program::arguments()) {
        let offer = candidates::offer(command(), &request.words);
        let _ = std::io::stdout().write_all(request.reply(&offer).as_bytes());
    }
    true
}
