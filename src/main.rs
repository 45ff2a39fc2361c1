//! Parses the command line, runs the command, and turns the result into a message and an exit code.

mod action;
mod backend;
mod clusters;
mod commands;
mod config;
mod error;
mod explain;
mod inside;
#[cfg(test)]
mod logic_tests;
mod logs;
mod machine;
mod model;
mod output;
mod parallel;
mod program;
mod receipts;
mod request;
mod shell;
mod track;
mod ui;
mod watch;

use std::process::ExitCode;

fn main() -> ExitCode {
    if shell::complete(commands::command) {
        return ExitCode::SUCCESS;
    }
    let exit = commands::parse()
        .and_then(commands::run)
        .unwrap_or_else(|error| ui::Ui::default().error(&error));
    machine::process::end_all();
    ExitCode::from(exit.code())
}
