//! Probes munged directly. Slurm's commands behave the same whether munged or the controller hangs.

use std::{
    path::Path,
    sync::{
        Arc,
        mpsc::{self, RecvTimeoutError},
    },
    time::Duration,
};

use super::{Slurm, call::MUNGE, values::setting};
use crate::{
    backend::common::outage,
    error::Result,
    machine::process::{Call, Reply},
    parallel::both,
};

/// Where the configuration lies unless `SLURM_CONF` says otherwise.
const CONFIGURATIONS: [&str; 3] = [
    "/etc/slurm/slurm.conf",
    "/etc/slurm-llnl/slurm.conf",
    "/run/slurm/conf/slurm.conf",
];

/// The time-out of a probe. It is short because munged is local and answers in milliseconds.
fn probe_timeout(slurm: &Slurm) -> Duration {
    Duration::from_secs(2).min(slurm.runner.timeout / 2)
}

/// Runs the call, and also returns whether munged caused its time-out.
///
/// The probe starts shortly before the call would time out, so the user does not wait a second
/// time.
pub fn run_and_probe(slurm: &Slurm, call: &Call) -> Result<(Arc<Reply>, bool)> {
    let is_silent = || matches!(ping(slurm, Some(probe_timeout(slurm))), Some(Err(_)));
    let (running, ended) = mpsc::channel::<()>();
    let probe = move || {
        let is_slow = ended.recv_timeout(slurm.runner.timeout - probe_timeout(slurm))
            == Err(RecvTimeoutError::Timeout);
        is_slow.then(is_silent)
    };
    let run = move || {
        // Dropping the sender tells the other thread that the call has ended.
        let _running = running;
        slurm.runner.run(call)
    };
    let (was_silent, reply) = both(probe, run);
    let reply = reply?;
    let is_munge_silent = reply.timed_out && was_silent.unwrap_or_else(is_silent);
    Ok((reply, is_munge_silent))
}

/// The text of slurm.conf.
fn configuration(slurm: &Slurm) -> Option<String> {
    let machine = &slurm.machine;
    let mut paths = machine
        .var("SLURM_CONF")
        .into_iter()
        .chain(CONFIGURATIONS.map(String::from));
    // A configless client has no file, and fetches its configuration through munged's default
    // socket.
    let configless = || machine.var("SLURM_CONF_SERVER").map(|_| String::new());
    paths
        .find_map(|path| machine.read_text(Path::new(&path)))
        .or_else(configless)
}

/// Whether sackd signs for users in place of munged. No command can probe it.
pub fn is_replaced_by_sackd(slurm: &Slurm) -> bool {
    configuration(slurm).is_some_and(|text| {
        setting(&text, "AuthType").is_some_and(|kind| kind.contains("auth/slurm"))
    })
}

/// Checks that munged answers. Returns `None` if the local configuration does not show that Slurm
/// uses munge, or which socket it uses.
pub fn ping(slurm: &Slurm, timeout: Option<Duration>) -> Option<Result<()>> {
    let machine = &slurm.machine;
    machine.find("munge")?;
    let text = configuration(slurm)?;
    let value =
        |name| setting(&text, name).map(|value| value.split('#').next().unwrap_or_default().trim());
    let has_includes = || {
        text.lines()
            .any(|line| line.trim_start().to_lowercase().starts_with("include"))
    };
    if value("AuthType").map_or_else(has_includes, |kind| !kind.ends_with("munge")) {
        return None;
    }
    let socket = value("AuthInfo")
        .unwrap_or_default()
        .split(',')
        .find_map(|option| {
            option
                .strip_prefix("socket=")
                .or(option.starts_with('/').then_some(option))
        });
    // The credential is a secret, so it is never read.
    let call = Call {
        program: "munge",
        daemon: MUNGE,
        timeout,
        ..Call::default()
    }
    .topic("ping")
    .args(["--no-input", "--output=/dev/null"])
    .args(socket.map(|socket| format!("--socket={socket}")));
    let reply = slurm.runner.run(&call).ok()?;
    Some(if reply.succeeded() {
        Ok(())
    } else {
        Err(outage(
            &slurm.runner,
            MUNGE,
            &call,
            &reply,
            reply.stderr.lines().last(),
        ))
    })
}
