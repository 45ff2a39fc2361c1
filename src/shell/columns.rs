//! Which record each command lists.

use crate::output;

/// What `--columns` and `--sort` take after this command.
pub fn of(command: &str) -> Vec<&'static str> {
    match command {
        "ls" | "watch" => output::job::VIEW.names(),
        "why" => output::diagnosis::VIEW.names(),
        "usage" => output::usage::VIEW.names(),
        "nodes" => output::node::VIEW.names(),
        "queues" => output::queue::VIEW.names(),
        "reservations" => output::reservation::VIEW.names(),
        "doctor" => output::doctor::VIEW.names(),
        _ => Vec::new(),
    }
}

#[test]
fn every_command_that_takes_columns_is_offered_some() {
    for command in crate::commands::command().get_subcommands() {
        let takes_columns = command.get_arguments().any(|arg| arg.get_id() == "columns" || arg.get_id() == "sort");
        let name = command.get_name();
        assert!(!takes_columns || !of(name).is_empty(), "add a line for '{name}' to {}", file!());
    }
}
