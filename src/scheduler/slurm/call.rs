//! Calling Slurm's commands in a known environment, and telling which part failed.

use std::sync::Arc;

use super::{
    Slurm, munge,
    table::{self, Flaw},
    values,
};
use crate::{
    error::{Error, Kind, Result},
    process::{Call, Reply},
    scheduler::{cut_off, outage, pass_on_warnings, warn_unreadable},
};

pub const CONTROLLER: &str = "Slurm's controller (slurmctld)";
pub const DATABASE: &str = "Slurm's accounting database (slurmdbd)";
pub const NODES: &str = "a Slurm compute node (slurmd)";
pub const AUTHENTICATION: &str = "Slurm's authentication service";
pub const MUNGE: &str = "Slurm's authentication service (munged)";
const SACK: &str = "Slurm's authentication service (sackd)";

/// Defaults for formats and filters, which would change what is listed and even what is cancelled.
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
/// Task ranges come whole and times as numbers. With `TZ` set, no file is looked at for each time stamp.
const SET: &[(&str, &str)] = &[("SLURM_TIME_FORMAT", "%s"), ("SLURM_BITSTR_LEN", "0"), ("TZ", "UTC0"), ("LC_ALL", "C")];

const NO_CLUSTER: [&str; 3] =
    ["Could not establish a configuration source", "Unable to process configuration file", "s_p_parse_file"];
/// What is said when credentials fail, the most exact first, and the part to blame.
const NO_CREDENTIAL: [(&str, &str); 4] = [
    ("any sack sockets", SACK),
    ("Munge encode failed", MUNGE),
    ("munged", MUNGE),
    ("Protocol authentication error", AUTHENTICATION),
];
/// A configless client gets its configuration from the controller. It says this when it knows of one and fails.
const NO_CONFIGURATION_SENT: &str = "failed to fetch remote configs";
const DENIED: &str = "Access/permission denied";
const UNREACHABLE: [&str; 7] = [
    "Unable to contact slurm controller",
    "Socket timed out",
    "Zero Bytes were transmitted",
    "in standby mode",
    "Problem talking to the database",
    "Connection refused",
    "Communication connection failure",
];

const LOAD_FAILED: [&str; 3] = ["slurm_load_", "slurm_get_job_steps", "fatal: "];
/// With no name after it, "Invalid user id" is a refusal.
const NOTHING_THERE: [&str; 3] = ["Invalid job id specified", "Invalid user: ", "Invalid user id: "];

/// Whether the output holds no answer. Where a table was asked for, a site's banner is none.
fn is_blank(call: &Call, reply: &Reply) -> bool {
    if table::is_asked_for(call) { !reply.stdout.contains(table::MARK) } else { reply.stdout.trim().is_empty() }
}

/// Whether this is a row in some layout of a wrapper's own.
fn looks_like_a_job(line: &str) -> bool {
    let mut words = line.split([' ', '\t', '|']).filter(|word| !word.is_empty());
    words.next().and_then(values::id).is_some() && words.any(|word| values::state(word).is_some())
}

/// Whether the line says that the site hides its nodes or partitions (PrivateData). squeue lists jobs all the same.
fn is_about_hidden_part(line: &str) -> bool {
    line.contains(DENIED) && (line.contains("slurm_load_partitions") || line.contains("slurm_load_node"))
}

/// The first line of stderr that holds one of these phrases.
pub fn saying<'a>(reply: &'a Reply, phrases: &[&str]) -> Option<&'a str> {
    phrases.iter().find_map(|phrase| reply.stderr.lines().find(|line| line.contains(phrase)))
}

pub fn hidden(what: &str) -> Error {
    Error::new(Kind::Hidden, format!("this site hides Slurm's {what} from users (PrivateData)"))
        .hint("ask its administrators")
}

impl Slurm {
    pub(super) fn call(&self, program: &'static str) -> Result<Call> {
        let daemon = match program {
            "sacct" => DATABASE,
            "sstat" => NODES,
            _ => CONTROLLER,
        };
        let call = Call { program, topic: program.into(), daemon, unset: UNSET, set: SET, ..Call::default() };
        // sacct ignores the variable, so live and past jobs would come from different clusters.
        match self.other_cluster()? {
            Some(cluster) => Ok(call.arg(format!("--clusters={cluster}"))),
            None => Ok(call),
        }
    }

    /// The cluster that `SLURM_CLUSTERS` names.
    pub(super) fn other_cluster(&self) -> Result<Option<String>> {
        match self.host.var("SLURM_CLUSTERS") {
            Some(names) if names.contains(',') || names.eq_ignore_ascii_case("all") => {
                Err(Error::usage(format!("SLURM_CLUSTERS={names} names several clusters, whose job ids can clash"))
                    .hint("set it to one cluster"))
            }
            name => Ok(name),
        }
    }

    /// Runs a command whose exit code the caller will judge. It is an error only if Slurm was not reached.
    pub(super) fn reach(&self, call: &Call) -> Result<Arc<Reply>> {
        let (reply, munge_is_silent) = munge::run_and_watch(self, call)?;
        let is_configless = saying(&reply, &[NO_CONFIGURATION_SENT]).is_some()
            || (self.host.var("SLURM_CONF_SERVER").is_some() && saying(&reply, &["failed to fetch config"]).is_some());
        if let Some(line) = saying(&reply, &NO_CLUSTER).filter(|_| !reply.succeeded() && !is_configless) {
            return Err(Error::new(Kind::Absent, format!("Slurm is installed but has no cluster ({line})")));
        }
        // A wrapper can lose the exit code, and a retry that succeeded leaves its complaint behind.
        let failed = !reply.succeeded() || is_blank(call, &reply);
        let credential = NO_CREDENTIAL.iter().find_map(|(phrase, part)| Some((*part, saying(&reply, &[phrase])?)));
        let (part, said) = match (credential, saying(&reply, &UNREACHABLE)) {
            (Some((part, line)), _) if failed => (part, Some(line)),
            (_, line) if failed && is_configless => (CONTROLLER, line.or(reply.stderr.lines().next())),
            (_, Some(line)) if failed => (call.daemon, Some(line)),
            _ if munge_is_silent => (MUNGE, None),
            _ if reply.timed_out && munge::is_replaced_by_sackd(self) => {
                (call.daemon, Some("or else sackd hangs on this machine, which looks the same"))
            }
            _ if reply.code.is_none() => (call.daemon, reply.stderr.lines().last()),
            _ => return Ok(reply),
        };
        Err(outage(&self.host, part, call, &reply, said))
    }

    /// Runs a query that must succeed.
    pub(super) fn ask(&self, call: &Call) -> Result<Arc<Reply>> {
        let reply = self.reach(call)?;
        // One unknown job or user is an empty list. Whether that is a slip of the user's is settled elsewhere.
        let is_noise =
            |line: &str| NOTHING_THERE.iter().any(|phrase| line.contains(phrase)) || is_about_hidden_part(line);
        if call.program == "sinfo" && is_blank(call, &reply) && reply.stderr.lines().any(is_about_hidden_part) {
            let what = if reply.stderr.contains("slurm_load_node") { "nodes" } else { "partitions" };
            return Err(hidden(what));
        }
        let is_complaint =
            |line: &&str| LOAD_FAILED.iter().any(|phrase| line.contains(phrase)) && !is_about_hidden_part(line);
        let complaint = reply.stderr.lines().find(is_complaint).filter(|_| is_blank(call, &reply));
        if (!reply.succeeded() || complaint.is_some()) && saying(&reply, &NOTHING_THERE).is_none() {
            return Err(outage(&self.host, call.daemon, call, &reply, complaint.or(reply.stderr.lines().last())));
        }
        if is_blank(call, &reply) && table::is_asked_for(call) && reply.stdout.lines().any(looks_like_a_job) {
            return Err(Error::unavailable(format!(
                "{} did not answer in the format that was asked for",
                call.program
            ))
            .hint(format!("put Slurm's own {} first on PATH, ahead of any wrapper", call.program)));
        }
        pass_on_warnings(&self.host, call, &reply, is_noise);
        Ok(reply)
    }

    /// Hands each row to `read`, which says whether it made sense. Output that was cut off is an error at the end.
    pub(super) fn read_rows<'a, const N: usize>(
        &self,
        program: &str,
        output: &'a str,
        mut read: impl FnMut([&'a str; N]) -> Option<()>,
    ) -> Result<()> {
        let (mut unreadable, mut result) = (0, Ok(()));
        for row in table::rows(output) {
            match row {
                Ok(fields) => unreadable += usize::from(read(fields).is_none()),
                Err(Flaw::Misshapen) => unreadable += 1,
                Err(Flaw::CutOff) => result = Err(cut_off(program)),
            }
        }
        warn_unreadable(&self.host, program, unreadable);
        result
    }
}
