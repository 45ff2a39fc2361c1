//! Calling Slurm's commands in a known environment, and telling which part failed.

use std::sync::Arc;

use super::{
    Slurm,
    table::{self, Flaw},
};
use crate::{
    error::{Error, Kind, Result},
    process::{Call, Reply},
    scheduler::{cut_off, outage, pass_on_warnings, warn_unreadable},
};

pub const CONTROLLER: &str = "Slurm's controller (slurmctld)";
pub const DATABASE: &str = "Slurm's accounting database (slurmdbd)";
pub const NODES: &str = "a Slurm compute node (slurmd)";
pub const MUNGE: &str = "Slurm's authentication service (munged)";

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
const MUNGE_DOWN: [&str; 3] = ["Munge encode failed", "munged", "Protocol authentication error"];
const UNREACHABLE: [&str; 7] = [
    "Unable to contact slurm controller",
    "Socket timed out",
    "Zero Bytes were transmitted",
    "in standby mode",
    "Problem talking to the database",
    "Connection refused",
    "Communication connection failure",
];

/// The first line of stderr that holds one of these phrases.
pub fn saying<'a>(reply: &'a Reply, phrases: &[&str]) -> Option<&'a str> {
    phrases.iter().find_map(|phrase| reply.stderr.lines().find(|line| line.contains(phrase)))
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
        let reply = self.host.run(call)?;
        if let Some(line) = saying(&reply, &NO_CLUSTER).filter(|_| !reply.succeeded()) {
            return Err(Error::new(Kind::Absent, format!("Slurm is installed but has no cluster ({line})")));
        }
        // A wrapper can lose the exit code, and a retry that succeeded leaves its complaint behind.
        let failed = !reply.succeeded() || reply.stdout.trim().is_empty();
        let (part, said) = match (saying(&reply, &MUNGE_DOWN), saying(&reply, &UNREACHABLE)) {
            (Some(line), _) if failed => (MUNGE, Some(line)),
            (_, Some(line)) if failed => (call.daemon, Some(line)),
            _ if reply.code.is_none() => (call.daemon, reply.stderr.lines().last()),
            _ => return Ok(reply),
        };
        Err(outage(&self.host, part, call, &reply, said))
    }

    /// Runs a query that must succeed.
    pub(super) fn ask(&self, call: &Call) -> Result<Arc<Reply>> {
        let reply = self.reach(call)?;
        // One unknown job or user is an empty list. Whether that is a slip of the user's is settled elsewhere.
        let nothing_there = ["Invalid job id specified", "Invalid user"];
        if !reply.succeeded() && saying(&reply, &nothing_there).is_none() {
            return Err(outage(&self.host, call.daemon, call, &reply, reply.stderr.lines().last()));
        }
        pass_on_warnings(&self.host, call, &reply, |line| nothing_there.iter().any(|phrase| line.contains(phrase)));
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
