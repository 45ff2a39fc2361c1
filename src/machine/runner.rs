//! Running one cluster's native commands: the time-out, the dry run, and a cache of replies.

use std::{
    collections::HashMap,
    ffi::OsString,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use super::{
    Machine,
    process::{Call, Reply},
};
use crate::{error::Result, parallel::lock, ui::Ui};

pub struct Runner {
    pub machine: Arc<dyn Machine>,
    pub ui: Arc<Ui>,
    /// The time that one native call may take.
    pub timeout: Duration,
    is_dry_run: AtomicBool,
    refreshes: AtomicU64,
    /// A refresh replaces the cache. A call that is under way then stores its reply in the old one.
    cache: Mutex<Arc<Cache>>,
}

#[derive(Default)]
struct Cache {
    replies: Mutex<HashMap<CommandLine, Arc<Slot>>>,
    /// The daemons that have timed out, each with that reply. They are not called again until a
    /// refresh.
    timed_out_daemons: Arc<Mutex<HashMap<&'static str, Arc<Reply>>>>,
}

type CommandLine = (&'static str, Vec<OsString>);

/// A thread locks the slot while it runs the command, so that other threads wait for that reply.
type Slot = Mutex<Option<Arc<Reply>>>;

impl Runner {
    pub fn new(machine: Arc<dyn Machine>, ui: Arc<Ui>, timeout: Duration) -> Runner {
        Runner {
            machine,
            ui,
            timeout,
            is_dry_run: AtomicBool::new(false),
            refreshes: AtomicU64::new(0),
            cache: Mutex::default(),
        }
    }

    /// From now on, calls that would change something are printed and not made.
    pub fn start_dry_run(&self) {
        self.is_dry_run.store(true, Relaxed);
    }

    /// Forgets all replies. Between two refreshes, the same query runs only once.
    pub fn refresh(&self) {
        *lock(&self.cache) = Arc::default();
        self.refreshes.fetch_add(1, Relaxed);
    }

    pub fn refreshes(&self) -> u64 {
        self.refreshes.load(Relaxed)
    }

    pub fn is_dry_run(&self) -> bool {
        self.is_dry_run.load(Relaxed)
    }

    pub fn run(&self, call: &Call) -> Result<Arc<Reply>> {
        if call.mutates && self.is_dry_run() {
            self.ui.trace("would run:", &call.line());
            return Ok(Arc::new(Reply {
                code: Some(0),
                ..Reply::default()
            }));
        }
        let cache = lock(&self.cache).clone();
        let slot = lock(&cache.replies)
            .entry((call.program, call.args.clone()))
            .or_default()
            .clone();
        let mut cached = lock(&slot);
        if let Some(reply) = cached
            .as_ref()
            .or(lock(&cache.timed_out_daemons).get(call.daemon))
        {
            return Ok(reply.clone());
        }
        let start = Instant::now();
        let reply = Arc::new(self.ui.with_spinner(call.program, |waiting| {
            self.machine.run(call, self.timeout, waiting)
        })?);
        if self.ui.is_verbose {
            self.ui.trace(
                "+",
                &format!("{} ({} ms)", call.line(), start.elapsed().as_millis()),
            );
        }
        if reply.timed_out {
            lock(&cache.timed_out_daemons).insert(call.daemon, reply.clone());
        }
        if call.mutates {
            // The change makes the cached replies stale. The time-outs still apply.
            let mut current = lock(&self.cache);
            *current = Arc::new(Cache {
                timed_out_daemons: current.timed_out_daemons.clone(),
                ..Cache::default()
            });
        } else if call.is_repeatable() && !reply.was_streamed {
            *cached = Some(reply.clone());
        }
        Ok(reply)
    }
}
