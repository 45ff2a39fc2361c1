//! The scheduler that a test runs on: one in the test cluster, or one that lives in the test's sandbox.

use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::{env, fs};

use super::profiles::{Home, Installation, Profile};
use super::{Call, Fake, Sandbox, Scheduler, Site, User};

/// Below the cluster's directory. It exists only in a cluster of PBS.
const PBS_COMMANDS: &str = "pbs-installation/bin";

/// A sandbox where commands run as amy with `JOBS_SCHEDULER` set. Dropping it cancels the jobs that the test submitted.
pub struct Real {
    pub profile: &'static Profile,
    sandbox: Sandbox,
    submitted: Mutex<Vec<u64>>,
}

impl Real {
    pub fn new(scheduler: Scheduler) -> Self {
        Real::of(scheduler.profile())
    }

    pub fn of(profile: &'static Profile) -> Self {
        let Home::Sandbox(set_up) = profile.home else {
            return Real::in_test_cluster(profile);
        };
        let mut sandbox = Fake::new().with_amy().into_sandbox();
        for (name, value) in set_up(sandbox.root()) {
            sandbox.configure(|call| call.env(name, value));
        }
        sandbox.configure(|call| call.env("JOBS_SCHEDULER", profile.name));
        Real {
            profile,
            sandbox,
            submitted: Mutex::default(),
        }
    }

    fn in_test_cluster(profile: &'static Profile) -> Self {
        let cluster = cluster_dir()
            .unwrap_or_else(|why| panic!("not inside the test cluster ({why}); use tests/run"));
        let mut real = Real {
            profile,
            sandbox: Sandbox::new(&cluster.join("runs")),
            submitted: Mutex::default(),
        };
        let (uid, gid, _) = User::Amy.account();
        std::os::unix::fs::chown(real.dir(), Some(uid), Some(gid)).unwrap();
        let name = real.name();
        real.sandbox.configure(|call| {
            let call = match Site::current() {
                Site::Private => call.env("SLURM_CONF_SERVER", "127.0.0.1:6810"),
                _ => call.env("SLURM_CONF", env::var("SLURM_CONF").unwrap()),
            };
            [
                "SGE_ROOT",
                "SGE_CELL",
                "SGE_QMASTER_PORT",
                "SGE_EXECD_PORT",
                "PBS_CONF_FILE",
            ]
            .iter()
            .fold(call, |call, name| call.env(name, env::var(name).unwrap()))
            .env(
                "PATH",
                format!(
                    "{0}/bin:{0}/{PBS_COMMANDS}:/usr/bin:/bin",
                    cluster.display()
                ),
            )
            .env("JOBS_SCHEDULER", name)
            .user(User::Amy)
        });
        real.meet_forced_requests();
        real
    }

    /// The value of `JOBS_SCHEDULER`, such as `slurm`.
    pub fn name(&self) -> &'static str {
        self.profile.name
    }

    /// The scheduler's daemons and native commands.
    #[track_caller]
    pub fn installed(&self) -> &'static Installation {
        match self.profile.home {
            Home::TestCluster(installation) => installation,
            Home::Sandbox(_) => panic!("this test needs Installed, which {} lacks", self.name()),
        }
    }

    /// For a `match` that gives each scheduler its own expected value.
    #[track_caller]
    pub fn scheduler(&self) -> Scheduler {
        self.installed().scheduler
    }

    /// For a quirk that one scheduler has and no other is expected to share.
    pub fn is(&self, scheduler: Scheduler) -> bool {
        self.name() == scheduler.profile().name
    }

    /// Slurm 20.11, which records no command lines and has some faults of its own.
    pub fn is_oldest_slurm(&self) -> bool {
        self.is(Scheduler::Slurm)
            && self
                .native("squeue --version")
                .run()
                .ok()
                .stdout
                .contains(" 20.11.")
    }

    /// Whether Slurm is this release, such as `(24, 5)`, or a later one.
    pub fn slurm_is_at_least(&self, release: (u32, u32)) -> bool {
        let version = self.as_root("squeue --version").run().ok().stdout;
        let mut numbers = version
            .split([' ', '.'])
            .filter_map(|word| word.parse().ok());
        (numbers.next().unwrap(), numbers.next().unwrap()) >= release
    }

    /// Has a job that was submitted some other way, such as by `jobs submit`, cancelled when the test ends.
    pub fn adopt(&self, id: u64) -> u64 {
        self.submitted.lock().unwrap().push(id);
        id
    }

    /// The full path of one of the scheduler's commands, for a script that stands in for it.
    pub fn path_of(&self, program: &str) -> String {
        self.sh(format!("type -P {program}"))
            .ok()
            .stdout
            .trim()
            .into()
    }

    /// Cancels those of these jobs that are still active.
    pub fn cancel_as_root(&self, ids: &[u64]) {
        // PBS's server can crash if qdel gets several ids.
        let at_once = if self.is(Scheduler::Pbs) {
            1
        } else {
            usize::MAX
        };
        for ids in ids.chunks(at_once) {
            let ids = ids.iter().map(|id| self.native_id(*id));
            self.as_root(self.installed().cancel).args(ids).run();
        }
    }

    /// A command of the administrator, who sees everything and has `SLURM_CONF` on every profile.
    pub fn as_root(&self, line: impl AsRef<str>) -> Call {
        self.command(line)
            .user(User::Root)
            .env("PATH", native_path())
            .env("SLURM_CONF", env::var("SLURM_CONF").unwrap())
    }

    /// A native command for the harness's own use. It skips Debian's Grid Engine wrappers, which cost 60 ms a call.
    pub(super) fn native(&self, line: impl AsRef<str>) -> Call {
        self.command(line).env("PATH", native_path())
    }
}

impl Deref for Real {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

impl Drop for Real {
    fn drop(&mut self) {
        let ids = std::mem::take(self.submitted.get_mut().unwrap());
        if matches!(self.profile.home, Home::TestCluster(_)) {
            self.cancel_as_root(&ids);
        }
    }
}

fn native_path() -> String {
    let cluster = env::var("CLUSTER_DIR").unwrap_or_default();
    format!("{cluster}/{PBS_COMMANDS}:/usr/lib/gridengine:/usr/bin:/bin")
}

/// The cluster's directory, if this process is sealed inside it and so cannot reach any other cluster.
fn cluster_dir() -> Result<PathBuf, String> {
    let dir = env::var("CLUSTER_DIR").map_err(|_| "CLUSTER_DIR is not set")?;
    let first_process = fs::read_to_string("/proc/1/environ").unwrap_or_default();
    if !first_process
        .split('\0')
        .any(|variable| variable == format!("CLUSTER_HELD={dir}"))
    {
        return Err("this process is outside its namespaces".into());
    }
    // A new network namespace may hold idle tunnel devices, but no route leads out of it.
    let is_inner = |route: &str| route.starts_with("lo\t") || route.starts_with("to-node02\t");
    if !fs::read_to_string("/proc/net/route")
        .unwrap()
        .lines()
        .skip(1)
        .all(is_inner)
    {
        return Err("the network has more than loopback and the link to the second host".into());
    }
    for name in ["SLURM_CONF", "SGE_ROOT"] {
        if !env::var(name).is_ok_and(|path| Path::new(&path).starts_with(&dir)) {
            return Err(format!("{name} is not under {dir}"));
        }
    }
    Ok(dir.into())
}
