//! The site profiles of the test cluster. Their settings are in `tests/cluster/sites/`.

use super::Real;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Site {
    Plain,
    /// Mixed and shared hardware, and job ids that have wrapped.
    Crowded,
    /// Users see little, and resources have the site's own names.
    Private,
}

impl Site {
    /// The profile of the cluster that this process is in.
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
    pub fn site(&self) -> Site {
        Site::current()
    }
}
