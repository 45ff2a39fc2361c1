//! Breaking or reconfiguring the test cluster for as long as a guard lives. Only for suites that run one test at a time.

use super::{Call, Real, Site};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Daemon {
    Slurmctld,
    Slurmdbd,
    Munged,
    Sackd,
    Qmaster,
    PbsServer,
}

impl Daemon {
    pub fn name(self) -> &'static str {
        match self {
            Daemon::Slurmctld => "slurmctld",
            Daemon::Slurmdbd => "slurmdbd",
            Daemon::Munged => "munged",
            Daemon::Sackd => "sackd",
            Daemon::Qmaster => "sge_qmaster",
            Daemon::PbsServer => "pbs_server",
        }
    }
}

/// Undoes a change to the cluster when dropped. It borrows the cluster so that this precedes the cancelling of jobs.
#[must_use = "the change is undone at once unless the guard is kept: let _fault = ..."]
pub struct Guard<'a> {
    undo: Call,
    _cluster: &'a Real,
}

impl Real {
    /// slurmctld, the qmaster or PBS's server.
    pub fn controller(&self) -> Daemon {
        self.installed().controller
    }

    /// munged, or sackd where Slurm uses `auth/slurm`.
    pub fn authenticator(&self) -> Daemon {
        if self.site() == Site::Private && self.slurm_is_at_least((24, 5)) {
            Daemon::Sackd
        } else {
            Daemon::Munged
        }
    }

    /// Freezes a daemon: clients connect and get no answer.
    pub fn stop(&self, daemon: Daemon) -> Guard<'_> {
        self.guarded(self.fault("stop", daemon), self.fault("restore", daemon))
    }

    /// Shuts a daemon down: clients find nobody.
    pub fn end(&self, daemon: Daemon) -> Guard<'_> {
        self.guarded(self.fault("end", daemon), self.fault("restore", daemon))
    }

    /// Makes Grid Engine write accounting records every 15 s, as most sites do, rather than at once.
    pub fn delay_accounting(&self) -> Guard<'_> {
        let flush = |seconds| {
            self.cluster_script("sge")
                .args(["accounting-flush", seconds])
        };
        self.guarded(flush("15"), flush("site"))
    }

    /// Makes PBS forget each job when it ends, as it does by default.
    pub fn switch_history_off(&self) -> Guard<'_> {
        let history = |state| self.cluster_script("pbs").args(["history", state]);
        self.guarded(history("off"), history("on"))
    }

    /// Runs one command line as root now, such as `qmod -d all.q`, and another when the guard is dropped.
    pub fn change(&self, change: impl AsRef<str>, undo: impl AsRef<str>) -> Guard<'_> {
        self.guarded(self.as_root(change), self.as_root(undo))
    }

    /// Stops a queue from starting jobs.
    pub fn close_queue(&self, queue: &str) -> Guard<'_> {
        let installed = self.installed();
        self.change(
            (installed.close_queue)(queue),
            (installed.open_queue)(queue),
        )
    }

    fn guarded(&self, change: Call, undo: Call) -> Guard<'_> {
        let suite = env!("CARGO_CRATE_NAME");
        assert!(
            ["faults", "sites", "clusters", "audit"].contains(&suite),
            "a test of {suite} does not have the cluster to itself"
        );
        change.run().ok();
        Guard {
            undo,
            _cluster: self,
        }
    }

    fn fault(&self, verb: &str, daemon: Daemon) -> Call {
        self.cluster_script("fault").args([verb, daemon.name()])
    }

    fn cluster_script(&self, name: &str) -> Call {
        let script = format!("{}/tests/cluster/{name}", env!("CARGO_MANIFEST_DIR"));
        // A restarted daemon outlives this test's work directory.
        self.as_root("")
            .arg(script)
            .dir("/")
            .env("CLUSTER_DIR", std::env::var("CLUSTER_DIR").unwrap())
    }
}

impl Drop for Guard<'_> {
    fn drop(&mut self) {
        let run = self.undo.clone().run();
        // A second panic would abort the suite and hide the first.
        assert!(
            run.code == 0 || std::thread::panicking(),
            "the cluster was not restored\n{run}"
        );
    }
}
