//! Writes the files of a Snakemake profile.

use std::{
    env, fs, io,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use crate::{
    commands::Context,
    error::{Error, Exit, Result},
    program,
};

pub fn write(cx: &Context, directory: &Path, force: bool) -> Result<Exit> {
    if cx.machine.is_demo() {
        return Err(
            Error::refused("the demo has no cluster to write a profile for")
                .hint("run this on a cluster, without --demo"),
        );
    }
    let directory = PathBuf::from_iter(cx.machine.current_dir().join(directory).components());
    let binary = env::current_exe()
        .map_err(|error| Error::refused(format!("cannot find this program's path: {error}")))?;
    // Snakemake expands variables in every setting, and braces in the submit command.
    let binary = program::quote(literal(
        &binary,
        "${}",
        "install the program at another path",
    )?);
    let shown = literal(&directory, "$", "choose another directory")?;
    let command = format!("{binary} --scheduler {}", scheduler(cx)?);
    let cancel = directory.join("jobs-cancel");
    let files = [
        (directory.join("config.yaml"), config(&command, &cancel)),
        (cancel.clone(), cancel_script(&command)),
    ];
    for (path, text) in &files {
        if !force && fs::read(path).is_ok_and(|old| old != text.as_bytes()) {
            return Err(
                Error::refused(format!("{} exists, with other contents", path.display()))
                    .hint("add --force to replace it, or choose another directory"),
            );
        }
    }
    let write_all = || -> io::Result<()> {
        fs::create_dir_all(&directory)?;
        for (path, text) in &files {
            fs::write(path, text)?;
        }
        // Whoever may read the script may run it.
        let mode = fs::metadata(&cancel)?.permissions().mode();
        fs::set_permissions(
            &cancel,
            fs::Permissions::from_mode(mode | ((mode & 0o444) >> 2)),
        )
    };
    write_all().map_err(|error| {
        Error::refused(format!("cannot write the profile in {shown}: {error}"))
            .hint("choose a directory that you can write to")
    })?;
    cx.ui.note(&format!(
        "the profile is written; use it with: snakemake --profile {}",
        program::quote(shown)
    ));
    Ok(Exit::Done)
}

/// Returns the path as text, unless Snakemake would read it as something else.
fn literal<'a>(path: &'a Path, special: &str, hint: &str) -> Result<&'a str> {
    let refuse = |what: String| {
        let path = path.display();
        Error::usage(format!("Snakemake cannot use {path}, because {what}")).hint(hint)
    };
    let text = path
        .to_str()
        .ok_or_else(|| refuse("the path is not UTF-8".into()))?;
    match text
        .chars()
        .find(|c| c.is_control() || special.contains(*c))
    {
        Some(letter) => Err(refuse(format!("the path has {letter:?}"))),
        None => Ok(text),
    }
}

/// The name of the one scheduler in use.
fn scheduler(cx: &Context) -> Result<&'static str> {
    cx.clusters.require_one()?;
    if cx.clusters.are_several() {
        // A scheduler can be installed without a cluster. Only a query shows that.
        cx.clusters.query_each(|cluster| cluster.queue_names())?;
    }
    let names: Vec<&str> = cx.clusters.iter().map(|own| own.kind.name).collect();
    match names[..] {
        [only] => Ok(only),
        _ => Err(
            Error::usage("a profile is for one scheduler, and several are in use here").hint(
                format!("add --scheduler {}", names.join(" or --scheduler ")),
            ),
        ),
    }
}

fn config(command: &str, cancel: &Path) -> String {
    // A JSON string is also a YAML string.
    let [submit, status, cancel] = [
        format!("{command} profile snakemake-submit --"),
        format!("{command} status"),
        cancel.display().to_string(),
    ]
    .map(serde_json::Value::String);
    format!(
        "\
# This needs the Python package snakemake-executor-plugin-cluster-generic.
executor: cluster-generic
# Flags of 'jobs submit' can follow the --. They override the resources of every rule.
cluster-generic-submit-cmd: {submit}
cluster-generic-status-cmd: {status}
cluster-generic-cancel-cmd: {cancel}
# The most jobs in the queue at one time.
jobs: 100
# Status checks share their queries, so the scheduler does not see this rate.
max-status-checks-per-second: 100
# The seconds to wait for an output file to appear on a shared file system.
latency-wait: 60
"
    )
}

fn cancel_script(command: &str) -> String {
    format!(
        r#"#!/bin/sh
# Cancels the jobs that Snakemake names. Snakemake ends this script after 2 seconds, and a busy
# scheduler may need longer, so the work goes on in the background.
trap '' HUP INT
detach=$(command -v setsid || echo env)
"$detach" {command} kill --yes -- "$@" </dev/null >/dev/null &
"#
    )
}
