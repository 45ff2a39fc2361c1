//! Asking munged itself, since to Slurm's commands one that hangs looks like a controller that hangs.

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
    error::Result,
    parallel::both,
    process::{Call, Reply},
    scheduler::outage,
};

/// Where the configuration lies unless `SLURM_CONF` says otherwise.
const CONFIGURATIONS: [&str; 3] = ["/etc/slurm/slurm.conf", "/etc/slurm-llnl/slurm.conf", "/run/slurm/conf/slurm.conf"];

/// munged is local, and answers in milliseconds.
fn patience(slurm: &Slurm) -> Duration {
    Duration::from_secs(2).min(slurm.host.timeout / 2)
}

/// The reply, and whether munged is to blame for a time-out. It is asked just before one, so that takes no longer.
pub fn run_and_watch(slurm: &Slurm, call: &Call) -> Result<(Arc<Reply>, bool)> {
    let is_silent = || matches!(ping(slurm, Some(patience(slurm))), Some(Err(_)));
    let (running, ended) = mpsc::channel::<()>();
    let watch = move || {
        let is_slow = ended.recv_timeout(slurm.host.timeout - patience(slurm)) == Err(RecvTimeoutError::Timeout);
        is_slow.then(is_silent)
    };
    let run = move || {
        let _running = running;
        slurm.host.run(call)
    };
    let (was_silent, reply) = both(watch, run);
    reply.map(|reply| (reply.clone(), reply.timed_out && was_silent.unwrap_or_else(is_silent)))
}

/// The text of slurm.conf. A configless client has no file, and fetches it through munged's default socket.
fn configuration(slurm: &Slurm) -> Option<String> {
    let host = &slurm.host;
    let mut paths = host.var("SLURM_CONF").into_iter().chain(CONFIGURATIONS.map(String::from));
    let configless = || host.var("SLURM_CONF_SERVER").map(|_| String::new());
    paths.find_map(|path| host.read_text(Path::new(&path))).or_else(configless)
}

/// Whether sackd signs for users in place of munged. No command can probe it.
pub fn is_replaced_by_sackd(slurm: &Slurm) -> bool {
    configuration(slurm).is_some_and(|text| setting(&text, "AuthType").is_some_and(|kind| kind.contains("auth/slurm")))
}

/// Nothing if this machine does not show that it uses munge, and where.
pub fn ping(slurm: &Slurm, patience: Option<Duration>) -> Option<Result<()>> {
    let host = &slurm.host;
    host.find("munge")?;
    let text = configuration(slurm)?;
    let value = |name| setting(&text, name).map(|value| value.split('#').next().unwrap_or_default().trim());
    let is_elsewhere = || text.lines().any(|line| line.trim_start().to_lowercase().starts_with("include"));
    if value("AuthType").map_or_else(is_elsewhere, |kind| !kind.ends_with("munge")) {
        return None;
    }
    let mut options = value("AuthInfo").unwrap_or_default().split(',');
    let socket =
        options.find_map(|option| option.strip_prefix("socket=").or(option.starts_with('/').then_some(option)));
    // The credential is a secret, so it is never read.
    let call = Call { program: "munge", daemon: MUNGE, patience, ..Call::default() }.topic("ping");
    let call = call.args(["--no-input", "--output=/dev/null"]).args(socket.map(|socket| format!("--socket={socket}")));
    let reply = host.run(&call).ok()?;
    Some(if reply.succeeded() { Ok(()) } else { Err(outage(host, MUNGE, &call, &reply, reply.stderr.lines().last())) })
}
