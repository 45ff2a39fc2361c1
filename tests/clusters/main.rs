//! Tests with several clusters: a second Slurm controller on the same database, and logins over ssh. They run one at
//! a time, on the site profile `plain`.

#[path = "../support/mod.rs"]
mod support;

mod laptop;
mod neighbours;
mod ssh;
mod ssh_faults;

/// Runs a script of `tests/cluster` as root.
fn set_up(line: &str) {
    let mut words = line.split(' ');
    let script = format!("tests/cluster/{}", words.next().unwrap());
    let status = std::process::Command::new(script).args(words).status();
    assert!(status.unwrap().success(), "{line} failed");
}

/// The id that `submit` has printed.
fn new_id(run: support::Run) -> String {
    run.ok().stdout.trim().into()
}

fn number(id: &str) -> &str {
    id.rsplit(':').next().unwrap()
}
