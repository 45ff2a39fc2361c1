//! A machine with ssh and no scheduler, from which amy reaches the test cluster.

use std::{env, fs, os::unix::fs::symlink};

use super::set_up;
use crate::support::*;

/// `north` is Slurm, where she is amy. `south` is Grid Engine, where she is bob.
const CONFIG: &str = "[clusters]
north = { host = 'own', scheduler = 'slurm' }
south = { host = 'other', scheduler = 'sge' }
";

pub struct Laptop<'a>(pub &'a Real);

impl<'a> Laptop<'a> {
    pub fn new(c: &'a Real) -> Self {
        set_up("logins setup");
        fs::create_dir(c.path("bin")).unwrap();
        let jobs = format!("{}/bin/jobs", env::var("CLUSTER_DIR").unwrap());
        symlink(jobs, c.path("bin/jobs")).unwrap();
        for program in ["ssh", "id", "false", "tmux"] {
            symlink(format!("/usr/bin/{program}"), c.path("bin").join(program)).unwrap();
        }
        c.write("config.toml", CONFIG);
        Laptop(c)
    }

    /// Adds a Slurm cluster that has the name of its host.
    pub fn with(self, host: &str) -> Self {
        let entry = format!("{host} = {{ host = '{host}', scheduler = 'slurm' }}\n");
        self.0
            .write("config.toml", self.0.read("config.toml") + &entry);
        self
    }

    pub fn command(&self, arguments: impl AsRef<str>) -> Call {
        let c = self.0;
        let path = c.path("bin").display().to_string();
        c.command(format!("env PATH={path} jobs {}", arguments.as_ref()))
            .env("JOBS_CONFIG", c.path("config.toml"))
            .env_remove("JOBS_SCHEDULER")
            .env_remove("SLURM_CONF")
            .env_remove("SGE_ROOT")
    }

    #[track_caller]
    pub fn jobs(&self, arguments: impl AsRef<str>) -> Run {
        self.command(arguments).run()
    }

    /// Waits until neither side has an ssh or a copy of the program left.
    pub fn await_no_processes(&self) {
        poll(|| {
            let lines = fs::read_dir("/proc").unwrap().flatten();
            let mut lines =
                lines.filter_map(|entry| fs::read_to_string(entry.path().join("cmdline")).ok());
            let is_ours = |line: &String| {
                [
                    "\0serve\0",
                    "--forwarded",
                    "ClearAllForwardings",
                    "/bin/sleep\0",
                ]
                .iter()
                .any(|mark| line.contains(mark))
            };
            lines.find(is_ours).map_or(Ok(()), Err)
        });
    }
}

impl Drop for Laptop<'_> {
    fn drop(&mut self) {
        self.0
            .as_root("sh -c 'scancel -u amy; qdel -u bob; rm -f /home/*/bin/*'")
            .run();
    }
}
