//! Calling PBS's commands in a known environment, and telling an outage from a refusal.

use std::sync::Arc;

use super::{Pbs, clean::clean, record::Record};
use crate::{
    backend::common::{forward_warnings, outage, stderr_line_with, truncated_output},
    error::{Error, ErrorKind, Result},
    machine::process::{Call, Reply},
    model::word,
};

pub const SERVER: &str = "PBS's server (pbs_server)";

/// PBS prints times without a zone, and reads them in the caller's.
pub const UTC: &[(&str, &str)] = &[("TZ", "UTC0"), ("LC_ALL", "C")];

const UNREACHABLE: [&str; 7] = [
    "cannot connect to server",
    "Couldn't connect to cluster",
    "Invalid credential",
    "Communication failure",
    "Premature end of message",
    "End of File",
    "Protocol error",
];

impl Pbs {
    pub(super) fn program(&self, name: &'static str) -> &'static str {
        match &self.directory {
            Some(directory) => word::keep(&directory.join(name).to_string_lossy()),
            None => name,
        }
    }

    pub(super) fn call(&self, name: &'static str) -> Call {
        Call {
            program: self.program(name),
            topic: name.into(),
            daemon: SERVER,
            set: UTC,
            clean: Some(clean),
            ..Call::default()
        }
    }

    /// Runs a command and leaves its exit code to the caller. It fails only if the server was not
    /// reached.
    pub(super) fn run_unchecked(&self, call: &Call) -> Result<Arc<Reply>> {
        let reply = self.runner.run(call)?;
        if reply.succeeded() {
            return Ok(reply);
        }
        if let Some(line) = stderr_line_with(&reply, &["pbsconf error"]) {
            let message = format!("PBS is installed but has no cluster ({line:.200})");
            return Err(Error::new(ErrorKind::Absent, message));
        }
        match stderr_line_with(&reply, &UNREACHABLE) {
            None if reply.code.is_some() => Ok(reply),
            said => Err(outage(&self.runner, SERVER, call, &reply, said)),
        }
    }

    /// Runs a query. It must succeed, or complain only with one of the `harmless` phrases.
    pub(super) fn query(&self, call: &Call, harmless: &[&str]) -> Result<Arc<Reply>> {
        let reply = self.run_unchecked(call)?;
        let is_harmless = |line: &str| harmless.iter().any(|phrase| line.contains(phrase));
        // A site's wrapper may print lines of its own, so only the command's lines count.
        let name = call.program.rsplit('/').next().unwrap_or_default();
        let mut own = reply.stderr.lines().filter(|line| line.starts_with(name));
        let complaint = own.clone().find(|line| !is_harmless(line));
        if !reply.succeeded() && (complaint.is_some() || own.next().is_none()) {
            let said = complaint.or(reply.stderr.lines().next());
            return Err(outage(&self.runner, SERVER, call, &reply, said));
        }
        forward_warnings(&self.runner, call, &reply, is_harmless);
        Ok(reply)
    }

    /// The records of a query, each of which starts with `heading`.
    pub(super) fn records(
        &self,
        call: &Call,
        heading: &str,
        harmless: &[&str],
    ) -> Result<Vec<Record>> {
        let reply = self.query(call, harmless)?;
        let records: Vec<Record> = Record::all(&reply.stdout, heading).collect();
        if records.iter().any(|record| !record.is_whole) {
            return Err(truncated_output(call.program));
        }
        Ok(records)
    }
}
