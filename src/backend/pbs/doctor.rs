//! The checks of `doctor`: whether the server answers, and which features its settings limit.

use super::{Pbs, list};
use crate::{
    backend::common::doctor::commands,
    error::{ErrorKind, Result},
    machine::process::Call,
    model::{doctor::Check, units},
};

const COMMANDS: [(&str, &str); 10] = [
    ("pbs_rstat", "reservations"),
    ("qstat", "listing"),
    ("qdel", "kill"),
    ("qsig", "signals"),
    ("qhold", "hold"),
    ("qrls", "release"),
    ("qalter", "update"),
    ("qmove", "update --queue"),
    ("qsub", "submit"),
    ("pbsnodes", "nodes"),
];

pub fn checks(pbs: &Pbs) -> Result<Vec<Check>> {
    let commands = commands(&*pbs.machine, version(pbs).as_deref(), &COMMANDS);
    let server = match pbs.server() {
        Err(error) if error.kind != ErrorKind::Unavailable => return Err(error),
        Err(error) => {
            return Ok(vec![
                commands,
                Check::no_answer("server", &error, "qstat -B"),
            ]);
        }
        Ok(server) => server,
    };
    Ok(vec![
        commands,
        Check::fine("server", format!("pbs_server answers on {}", server.name)),
        match list::history_seconds(&server) {
            Some(seconds) => Check::fine(
                "history",
                format!("ended jobs are kept for {}", units::duration(seconds)),
            ),
            None => Check::limited(
                "history",
                "switched off, so how jobs ended, what they used and where their logs are is not known",
                list::HISTORY_HINT,
            ),
        },
        if server.is_false("scheduling") {
            Check::limited(
                "scheduling",
                "switched off, so no job starts",
                "ask the administrators when it returns",
            )
        } else {
            Check::fine("scheduling", "the scheduler starts jobs")
        },
        if server.is_false("query_other_jobs") {
            Check::limited(
                "privacy",
                "other users' jobs are hidden, so counts of jobs cover only yours",
                "an administrator can set query_other_jobs to True",
            )
        } else {
            Check::fine("privacy", "all users' jobs can be listed")
        },
    ])
}

/// The versions of PBS Professional start with their year.
fn version(pbs: &Pbs) -> Option<String> {
    let call = Call {
        daemon: "qstat",
        ..pbs.call("qstat")
    }
    .topic("version")
    .arg("--version");
    let reply = pbs.runner.run(&call).ok()?;
    let number = reply
        .lines()
        .find_map(|line| line.strip_prefix("pbs_version = "))?;
    let is_professional = number.find('.') == Some(4);
    Some(format!(
        "{} {number}",
        if is_professional {
            "PBS Professional"
        } else {
            "OpenPBS"
        }
    ))
}
