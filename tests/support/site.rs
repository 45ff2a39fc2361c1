//! The site profiles of the test cluster. Their settings are in `tests/cluster/sites/`.

use super::profiles::Home;
use super::{Daemon, Real, Scheduler};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Site {
    Plain,
    /// Mixed and shared hardware, and job ids that have wrapped.
    Crowded,
    /// Users see little, and resources have the site's own names.
    Private,
}

impl Site {
    /// The site profile of the cluster that this process is in.
    pub fn current() -> Site {
        match std::env::var("CLUSTER_SITE").as_deref() {
            Ok("plain") => Site::Plain,
            Ok("crowded") => Site::Crowded,
            Ok("private") => Site::Private,
            other => panic!("CLUSTER_SITE is {other:?}; use tests/run"),
        }
    }

    /// Grid Engine's name for GPUs.
    pub fn gpu_resource(self) -> &'static str {
        if self == Site::Private { "cuda" } else { "gpu" }
    }

    /// The value of `qsub -l` that gives a job this many MiB in all.
    pub fn memory_request(self, megabytes: u32, slots: u32) -> String {
        let per_slot = megabytes / slots;
        match self {
            Site::Plain => format!("h_vmem={per_slot}M"),
            Site::Crowded => format!("h_vmem={megabytes}M"),
            Site::Private => format!("tmem={per_slot}M,h_vmem={per_slot}M"),
        }
    }
}

impl Real {
    /// A scheduler outside the test cluster has no site settings, so it counts as `Plain`.
    pub fn site(&self) -> Site {
        match self.profile.home {
            Home::TestCluster(_) => Site::current(),
            Home::Sandbox(_) => Site::Plain,
        }
    }

    /// The CPUs that a running job has if it asked for this many. With two threads a core, Slurm gives whole cores.
    pub fn cpus_given(&self, asked: u32) -> u32 {
        if self.is(Scheduler::Slurm) && self.site() == Site::Crowded {
            asked.next_multiple_of(2)
        } else {
            asked
        }
    }

    /// Whether the scheduler hides its nodes and partitions from users, and each user's jobs from the others.
    pub fn is_hidden(&self) -> bool {
        self.is(Scheduler::Slurm) && self.site() == Site::Private
    }

    /// The outcome and the message of amy's action on a job of bob's.
    pub fn answer_for_anothers_job(&self) -> (&'static str, &'static str) {
        if self.is_hidden() {
            ("not_found", "no such job")
        } else {
            ("refused", "it belongs to another user")
        }
    }

    /// Whether Slurm has `enable_stepmgr`. Each job then has an `extern` step, and `squeue --steps` omits srun's steps.
    pub fn has_step_manager(&self) -> bool {
        self.is(Scheduler::Slurm) && self.site() == Site::Private && self.slurm_is_at_least((24, 5))
    }

    /// Whether each Slurm command of a user first gets the configuration from the controller.
    pub fn fetches_configuration(&self) -> bool {
        self.is(Scheduler::Slurm)
            && self.site() == Site::Private
            && self.authenticator() == Daemon::Munged
    }

    /// On `private` no Grid Engine job starts without `tmem`. In the suites that are the same for every profile, the
    /// work directory has a default request for it, as a user of such a site would have.
    pub(super) fn meet_forced_requests(&self) {
        if self.site() == Site::Private
            && ["behaviour", "faults"].contains(&env!("CARGO_CRATE_NAME"))
        {
            self.write(".sge_request", "-l tmem=256M\n");
        }
    }
}
