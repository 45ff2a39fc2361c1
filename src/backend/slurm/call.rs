//! Calling Slurm's commands in a known environment, and telling which part failed.

use std::sync::Arc;

use super::{Slurm, munge, table, table::RowError, values};
use crate::{
    backend::common::{
        forward_warnings, outage, stderr_line_with, truncated_output, warn_unreadable,
    },
    error::{Error, ErrorKind, Result},
    machine::process::{Call, Reply},
};

pub const CONTROLLER: &str = "Slurm's controller (slurmctld)";
pub const DATABASE: &str = "Slurm's accounting database (slurmdbd)";
pub const NODES: &str = "a Slurm compute node (slurmd)";
pub const AUTHENTICATION: &str = "Slurm's authentication service";
pub const MUNGE: &str = "Slurm's authentication service (munged)";
const SACK: &str = "Slurm's authentication service (sackd)";

/// Prefixes of the variables that we remove. They set default formats and filters, which would
/// change what is listed and even what is cancelled.
const UNSET: &[&str] = &[
    "SQUEUE_",
    "SACCT_",
    "SINFO_",
    "SCANCEL_",
    "SCONTROL_",
    "SPRIO_",
    "SLURM_CLUSTERS",
    "SLURM_DEBUG",
    "SLURM_JSON",
    "SLURM_YAML",
];
/// These variables make Slurm print full task ranges, and times as Unix seconds. Setting `TZ` saves
/// a check of the zone file for each time stamp.
const SET: &[(&str, &str)] = &[
    ("SLURM_TIME_FORMAT", "%s"),
    ("SLURM_BITSTR_LEN", "0"),
    ("TZ", "UTC0"),
    ("LC_ALL", "C"),
];

const NO_CLUSTER: [&str; 3] = [
    "Could not establish a configuration source",
    "Unable to process configuration file",
    "s_p_parse_file",
];
/// The messages for failed authentication, the most specific first, each with the service that
/// failed.
const NO_CREDENTIAL: [(&str, &str); 4] = [
    ("any sack sockets", SACK),
    ("Munge encode failed", MUNGE),
    ("munged", MUNGE),
    ("Protocol authentication error", AUTHENTICATION),
];
/// A configless client gets its configuration from the controller. It says this when it knows of
/// one and fails.
const NO_CONFIGURATION_SENT: &str = "failed to fetch remote configs";
const DENIED: &str = "Access/permission denied";
const UNREACHABLE: [&str; 8] = [
    "can't be reached now",
    "Unable to contact slurm controller",
    "Socket timed out",
    "Zero Bytes were transmitted",
    "in standby mode",
    "Problem talking to the database",
    "Connection refused",
    "Communication connection failure",
];

const LOAD_FAILED: [&str; 3] = ["slurm_load_", "slurm_get_job_steps", "fatal: "];
/// The messages for an unknown job or user. "Invalid user id" without a name after it means
/// "permission denied", so the colon matters.
const NOT_FOUND: [&str; 3] = [
    "Invalid job id specified",
    "Invalid user: ",
    "Invalid user id: ",
];

/// Whether stdout has no data. If we requested a table, a site's banner does not count as data.
fn is_blank(call: &Call, reply: &Reply) -> bool {
    if table::is_requested_by(call) {
        !reply.stdout.contains(table::MARK)
    } else {
        reply.stdout.trim().is_empty()
    }
}

/// Whether the line looks like a job that a site's wrapper printed in its own format.
fn looks_like_a_job(line: &str) -> bool {
    let mut words = line.split([' ', '\t', '|']).filter(|word| !word.is_empty());
    words.next().and_then(values::id).is_some() && words.any(|word| values::state(word).is_some())
}

/// Whether the line says that the site hides its nodes or partitions (PrivateData). squeue lists
/// jobs all the same.
fn is_about_hidden_part(line: &str) -> bool {
    line.contains(DENIED)
        && (line.contains("slurm_load_partitions") || line.contains("slurm_load_node"))
}

pub fn is_about_authentication(error: &Error) -> bool {
    error
        .part
        .is_some_and(|part| [AUTHENTICATION, MUNGE, SACK].contains(&part))
}

pub fn hidden(what: &str) -> Error {
    Error::new(
        ErrorKind::Hidden,
        format!("this site hides Slurm's {what} from users (PrivateData)"),
    )
    .hint("ask its administrators")
}

impl Slurm {
    pub(super) fn call(&self, program: &'static str) -> Result<Call> {
        let daemon = match program {
            "sacct" => DATABASE,
            "sstat" => NODES,
            _ => CONTROLLER,
        };
        let call = Call {
            program,
            topic: program.into(),
            daemon,
            unset: UNSET,
            set: SET,
            ..Call::default()
        };
        Ok(call.args(
            self.other_cluster()
                .map(|name| format!("--clusters={name}")),
        ))
    }

    /// Runs a command, and fails only if Slurm could not be reached. The caller checks the exit
    /// code.
    pub(super) fn run(&self, call: &Call) -> Result<Arc<Reply>> {
        let (reply, munge_is_silent) = munge::run_and_probe(self, call)?;
        let is_configless = stderr_line_with(&reply, &[NO_CONFIGURATION_SENT]).is_some()
            || (self.machine.var("SLURM_CONF_SERVER").is_some()
                && stderr_line_with(&reply, &["failed to fetch config"]).is_some());
        if let Some(line) = stderr_line_with(&reply, &NO_CLUSTER)
            && !reply.succeeded()
            && !is_configless
        {
            return Err(Error::new(
                ErrorKind::Absent,
                format!("Slurm is installed but has no cluster ({line})"),
            ));
        }
        // A wrapper can lose the exit code, so empty output also counts as a failure. stderr alone
        // does not, because a successful retry leaves an error line there.
        let failed = !reply.succeeded() || is_blank(call, &reply);
        let credential = NO_CREDENTIAL
            .iter()
            .find_map(|(phrase, part)| Some((*part, stderr_line_with(&reply, &[phrase])?)));
        let (part, error_line) = match (credential, stderr_line_with(&reply, &UNREACHABLE)) {
            (Some((part, line)), _) if failed => (part, Some(line)),
            (_, line) if failed && is_configless => {
                (CONTROLLER, line.or(reply.stderr.lines().next()))
            }
            (_, Some(line)) if failed => (call.daemon, Some(line)),
            _ if munge_is_silent => (MUNGE, None),
            _ if reply.timed_out && munge::is_replaced_by_sackd(self) => (
                call.daemon,
                Some("or else sackd hangs on this machine, which looks the same"),
            ),
            _ if reply.code.is_none() => (call.daemon, reply.stderr.lines().last()),
            _ => return Ok(reply),
        };
        Err(outage(&self.runner, part, call, &reply, error_line))
    }

    /// Runs a query that must succeed.
    pub(super) fn query(&self, call: &Call) -> Result<Arc<Reply>> {
        self.check(call, self.run(call)?)
    }

    /// Fails unless the reply is that of a query that has succeeded.
    pub(super) fn check(&self, call: &Call, reply: Arc<Reply>) -> Result<Arc<Reply>> {
        // An unknown job or user gives an empty list. The caller decides whether that is an error.
        let is_noise = |line: &str| {
            NOT_FOUND.iter().any(|phrase| line.contains(phrase)) || is_about_hidden_part(line)
        };
        if call.program == "sinfo"
            && is_blank(call, &reply)
            && reply.stderr.lines().any(is_about_hidden_part)
        {
            let what = if reply.stderr.contains("slurm_load_node") {
                "nodes"
            } else {
                "partitions"
            };
            return Err(hidden(what));
        }
        let is_complaint = |line: &&str| {
            LOAD_FAILED.iter().any(|phrase| line.contains(phrase)) && !is_about_hidden_part(line)
        };
        let complaint = reply
            .stderr
            .lines()
            .find(is_complaint)
            .filter(|_| is_blank(call, &reply));
        if (!reply.succeeded() || complaint.is_some())
            && stderr_line_with(&reply, &NOT_FOUND).is_none()
        {
            return Err(outage(
                &self.runner,
                call.daemon,
                call,
                &reply,
                complaint.or(reply.stderr.lines().last()),
            ));
        }
        if is_blank(call, &reply)
            && table::is_requested_by(call)
            && reply.stdout.lines().any(looks_like_a_job)
        {
            return Err(Error::unavailable(format!(
                "{} did not answer in the format that was asked for",
                call.program
            ))
            .hint(format!(
                "put Slurm's own {} first on PATH, ahead of any wrapper",
                call.program
            )));
        }
        forward_warnings(&self.runner, call, &reply, is_noise);
        Ok(reply)
    }

    /// Calls `read` for each row, and warns of the rows for which it returns `None`. If the output
    /// was cut off, returns an error after the complete rows are read.
    pub(super) fn read_rows<'a, const N: usize>(
        &self,
        program: &str,
        output: &'a str,
        read: impl FnMut([&'a str; N]) -> Option<()>,
    ) -> Result<()> {
        self.read_rows_with(program, output, [true; N], read)
    }

    /// Like `read_rows`, for an output that has only the columns that are marked.
    pub(super) fn read_rows_with<'a, const N: usize>(
        &self,
        program: &str,
        output: &'a str,
        has_column: [bool; N],
        mut read: impl FnMut([&'a str; N]) -> Option<()>,
    ) -> Result<()> {
        let mut unreadable = 0;
        let mut result = Ok(());
        for row in table::rows_with(output, has_column) {
            match row {
                Ok(fields) => unreadable += usize::from(read(fields).is_none()),
                Err(RowError::WrongFieldCount) => unreadable += 1,
                Err(RowError::CutOff) => result = Err(truncated_output(program)),
            }
        }
        warn_unreadable(&self.runner, program, unreadable);
        result
    }
}
