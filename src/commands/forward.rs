//! Runs the user's whole command line on a remote cluster. Commands do that if they need the
//! cluster's files, as `logs` and `submit` do.

use std::{env, ffi::OsString, io, sync::Mutex};

use itertools::Itertools;

use super::{Context, terminal};
use crate::{
    backend::remote::{
        Session, Sink,
        protocol::{Bytes, Forwarded, Request},
    },
    error::{Error, ErrorKind, Exit, Result},
    logs::Stream,
    machine::process,
    model::{ClusterId, Fields, IdSpec, Selection},
    parallel::lock,
    program,
};

/// What the forwarded command gets on its stdin.
static STDIN: Mutex<Vec<u8>> = Mutex::new(Vec::new());

/// Keeps input that has been read here, so that the forwarded command can read it again.
pub fn keep_stdin(bytes: &[u8]) {
    lock(&STDIN).extend(bytes);
}

/// Returns the remote cluster that has these jobs, or `None` if none of them is remote.
pub fn owner<'a>(cx: &'a Context, ids: &[IdSpec]) -> Result<Option<&'a Session>> {
    if !cx.clusters.has_remote() {
        return Ok(None);
    }
    let mut owners = Vec::new();
    let mut unsure = Vec::new();
    for id in ids {
        let candidates = cx.clusters.iter().filter(|own| own.may_have(id));
        match candidates.exactly_one() {
            Ok(only) => owners.push(only.id),
            Err(_) => unsure.push(id.clone()),
        }
    }
    if !unsure.is_empty() {
        let found = cx
            .clusters
            .select(&Selection::of_ids(unsure.clone()), Fields::PLAIN)?;
        cx.clusters
            .refuse_bare_ids(&unsure, found.failures.iter())?;
        for id in &unsure {
            let named = found
                .jobs
                .iter()
                .filter(|job| [job.id.number, job.handle].contains(&id.number));
            cx.clusters
                .refuse_ambiguous(id, named.map(|job| job.cluster))?;
        }
        // The remote cluster would take an id that names nothing here for one of its own.
        if let Some(error) = found.errors().pop() {
            return Err(error);
        }
        owners.extend(found.jobs.iter().map(|job| job.cluster));
    }
    only_remote(cx, &owners)
}

/// Returns the remote cluster if all of these are that one, and `None` if none of them is remote.
pub fn only_remote<'a>(cx: &'a Context, owners: &[ClusterId]) -> Result<Option<&'a Session>> {
    let remote = owners
        .iter()
        .find_map(|id| cx.clusters.labelled(id.label)?.remote());
    if let Some(remote) = remote
        && let Some(other) = owners.iter().find(|id| **id != remote.id)
    {
        let (one, other) = (remote.id.label, other.label);
        return Err(Error::usage(format!(
            "these jobs are on {one} and on {other}, and this command takes one cluster at a time"
        ))
        .hint(format!(
            "run it once with -M {one} and once with -M {other}"
        )));
    }
    Ok(remote)
}

/// Fails unless these jobs are on the remote cluster, which reads their ids again as its own.
pub fn require_on<'a>(
    cx: &Context,
    remote: &Session,
    ids: impl Iterator<Item = &'a IdSpec>,
) -> Result<()> {
    for id in ids {
        if owner(cx, std::slice::from_ref(id))?.is_none_or(|other| other.id != remote.id) {
            let label = remote.id.label;
            return Err(
                Error::usage(format!("{id} is not a job of {label}")).hint(format!(
                    "a job can only wait for jobs of its own cluster, whose ids start with {label}:"
                )),
            );
        }
    }
    Ok(())
}

/// Runs a command that changes nothing.
pub fn read(cx: &Context, remote: &Session) -> Result<Exit> {
    cx.ui.print_warnings();
    capture(remote, remote.forwarded(), &mut print).map_err(|error| named(cx, remote, error))
}

/// Runs a command that may change something. It is never sent twice.
pub fn change(cx: &Context, remote: &Session, forwarded: Forwarded) -> Result<Exit> {
    cx.ui.print_warnings();
    remote.hello().map_err(|error| named(cx, remote, error))?;
    capture(remote, forwarded, &mut print).map_err(|error| {
        if error.kind != ErrorKind::Unavailable {
            return error;
        }
        let label = remote.id.label;
        Error::unavailable(format!(
            "{label}: {error}, so it is unknown what the command has done"
        ))
        .hint(format!(
            "look with '{} -M {label} ls -a' before you repeat it",
            program::name()
        ))
    })
}

/// Runs the command, and gives its output to `sink`.
pub fn capture(remote: &Session, forwarded: Forwarded, sink: Sink) -> Result<Exit> {
    let request = Request::Run {
        forwarded,
        arguments: env::args_os().skip(1).collect(),
        stdin: Bytes(lock(&STDIN).clone()),
    };
    remote
        .run(request, sink)?
        .and_then(Exit::of_code)
        .ok_or_else(|| Error::unavailable("the command was killed there"))
}

/// Replaces this program with ssh, so that the command has our terminal. Returns only on failure.
pub fn interact(cx: &Context, remote: &Session) -> Error {
    cx.ui.print_warnings();
    let arguments = arguments(&remote.forwarded(), env::args_os().skip(1));
    let call = remote.interactive(&arguments, terminal::is_interactive());
    let error = process::replace(&call);
    Error::unavailable(format!("cannot run ssh: {error}")).hint("check that ssh is on your PATH")
}

/// The arguments of a forwarded command.
pub fn arguments(forwarded: &Forwarded, own: impl IntoIterator<Item = OsString>) -> Vec<OsString> {
    let flag = format!("--forwarded={}", serde_json::json!(forwarded));
    [flag.into()].into_iter().chain(own).collect()
}

fn named(cx: &Context, remote: &Session, error: Error) -> Error {
    match cx.clusters.labelled(remote.id.label) {
        Some(cluster) => cluster.named_in(error),
        None => error,
    }
}

/// A failed write to stderr is ignored.
fn print(stream: Stream, bytes: &[u8]) -> Result<()> {
    match stream {
        Stream::Stdout => terminal::print(bytes),
        Stream::Stderr => {
            let _ = terminal::write(io::stderr().lock(), bytes);
            Ok(())
        }
    }
}
