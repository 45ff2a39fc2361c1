//! Submitting a job with the scheduler's own command, in words that fit both schedulers.

use std::ffi::{OsStr, OsString};

use super::{Real, Site, State, User, unique};

impl Real {
    /// A job that runs these lines of sh in the work directory, under a unique name.
    pub fn job(&self, script: &str) -> Job<'_> {
        let script = format!("#!/bin/sh\n{script}\n");
        let (name, user) = (unique("job").into(), User::Amy);
        Job {
            real: self,
            script,
            name,
            user,
            cpus: 1,
            megabytes: None,
            tasks: None,
            throttle: None,
            args: Vec::new(),
        }
    }

    /// A job that runs for longer than any test.
    pub fn sleeper(&self) -> Job<'_> {
        self.job("sleep 900")
    }
}

#[must_use = "a job does nothing until submit, start or finish"]
pub struct Job<'a> {
    real: &'a Real,
    script: String,
    name: OsString,
    user: User,
    cpus: u32,
    megabytes: Option<u32>,
    tasks: Option<String>,
    throttle: Option<u32>,
    args: Vec<OsString>,
}

impl Job<'_> {
    pub fn name(self, name: impl AsRef<OsStr>) -> Self {
        Job {
            name: name.as_ref().to_owned(),
            ..self
        }
    }

    pub fn user(self, user: User) -> Self {
        Job { user, ..self }
    }

    pub fn held(self) -> Self {
        self.either(&["-H"], &["-h"])
    }

    /// An array of `1-10` or `2-40:2`. The script finds its task number in `$TASK`.
    pub fn array(self, tasks: &str) -> Self {
        let script = self
            .script
            .replacen('\n', "\nTASK=${SLURM_ARRAY_TASK_ID:-$SGE_TASK_ID}\n", 1);
        Job {
            tasks: Some(tasks.to_owned()),
            script,
            ..self
        }
    }

    /// At most this many of the array's tasks run at once.
    pub fn throttle(self, tasks: u32) -> Self {
        Job {
            throttle: Some(tasks),
            ..self
        }
    }

    /// Waits for a job to succeed (Slurm) or to end (Grid Engine).
    pub fn after(self, id: u64) -> Self {
        self.either(
            &["-d", &format!("afterok:{id}")],
            &["-hold_jid", &id.to_string()],
        )
    }

    /// Slurm rounds this up to whole minutes.
    pub fn time_limit(self, seconds: u32) -> Self {
        self.either(
            &["-t", &seconds.div_ceil(60).to_string()],
            &["-l", &format!("h_rt={seconds}")],
        )
    }

    pub fn cpus(self, cpus: u32) -> Self {
        Job { cpus, ..self }.either(
            &["-c", &cpus.to_string()],
            &["-pe", "smp", &cpus.to_string()],
        )
    }

    /// Each scheduler has two of these. Slurm on `crowded` has two more of another model.
    pub fn gpus(self, gpus: u32) -> Self {
        let site = self.real.site();
        let model = if site == Site::Crowded { "a100:" } else { "" };
        let resource = site.gpu_resource();
        self.either(
            &["-p", "gpu", &format!("--gres=gpu:{model}{gpus}")],
            &["-l", &format!("{resource}={gpus}")],
        )
    }

    /// The job's total, in MiB, in the way that the site counts it.
    pub fn memory(self, megabytes: u32) -> Self {
        Job {
            megabytes: Some(megabytes),
            ..self
        }
    }

    pub fn queue(self, queue: &str) -> Self {
        self.either(&["-p", queue], &["-q", queue])
    }

    /// Sends both stdout and stderr to this path.
    pub fn output(self, path: &str) -> Self {
        self.either(&["-o", path], &["-o", path, "-j", "y"])
    }

    /// Adds arguments for sbatch or qsub, split like a command line.
    pub fn native(mut self, line: impl AsRef<str>) -> Self {
        self.args.extend(
            shlex::split(line.as_ref())
                .unwrap()
                .into_iter()
                .map(OsString::from),
        );
        self
    }

    /// Submits the job and returns its number.
    #[track_caller]
    pub fn submit(mut self) -> u64 {
        let site = self.real.site();
        if let Some(total) = self.megabytes {
            let request = site.memory_request(total, self.cpus);
            self = self.either(&[&format!("--mem={total}M")], &["-l", &request]);
        } else if site == Site::Private && !self.real.is_slurm() {
            // The site forces tmem. It comes first, so that a test's own `-l tmem` replaces it.
            self.args.splice(..0, ["-l".into(), "tmem=256M".into()]);
        }
        self = match (self.tasks.take(), self.throttle) {
            (Some(tasks), Some(most)) => self.either(
                &["-a", &format!("{tasks}%{most}")],
                &["-t", &tasks, "-tc", &most.to_string()],
            ),
            (Some(tasks), None) => self.either(&["-a", &tasks], &["-t", &tasks]),
            (None, _) => self,
        };
        let real = self.real;
        let call = real
            .native(real.pick("sbatch --parsable -J", "qsub -terse -cwd -N"))
            .arg(&self.name);
        let run = call
            .args(&self.args)
            .user(self.user)
            .stdin(&self.script)
            .run()
            .ok();
        match run
            .stdout
            .split(['.', ';', '\n'])
            .next()
            .and_then(|number| number.parse().ok())
        {
            Some(id) => real.adopt(id),
            None => panic!("expected a job number\n{run}"),
        }
    }

    /// Submits the job and waits until it, or one of its tasks, is running.
    #[track_caller]
    pub fn start(self) -> u64 {
        let real = self.real;
        let id = self.submit();
        real.await_state(id, State::Running);
        id
    }

    /// Submits the job and waits until it has ended and is in the accounting.
    #[track_caller]
    pub fn finish(self) -> u64 {
        let real = self.real;
        let id = self.submit();
        real.await_accounted(id);
        id
    }

    fn either(mut self, slurm: &[&str], sge: &[&str]) -> Self {
        self.args
            .extend(self.real.pick(slurm, sge).iter().map(OsString::from));
        self
    }
}
