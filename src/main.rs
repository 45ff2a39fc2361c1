//! Parses the command line, runs the command, and turns the result into a message and an exit code.

mod action;
mod commands;
mod config;
mod diagnosis;
mod error;
mod host;
mod inquiry;
mod logs;
mod model;
mod output;
mod parallel;
mod process;
mod program;
mod report;
mod request;
mod scheduler;
mod shell;
mod wait;
mod watch;

use std::process::ExitCode;

fn main() -> ExitCode {
    if shell::complete(commands::command) {
        return ExitCode::SUCCESS;
    }
    let exit = commands::parse().and_then(commands::run).unwrap_or_else(|error| report::error(&error));
    process::end_all();
    ExitCode::from(exit.code())
}
