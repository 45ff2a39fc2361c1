//! Fake scheduler programs, on a `PATH` from which no real scheduler can be reached.

use std::ffi::OsStr;
use std::fs;
use std::ops::Deref;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use super::{Sandbox, unique};

/// Linked if the machine has them.
const TOOLS: &str = "sh bash zsh fish ksh tcsh jq awk basename cat chmod cut date dirname env find getent grep head id \
    ls mkdir mktemp mv ps readlink rm sed seq sleep sort stty tail tee touch tr true false uname wc xargs yes";

/// A sandbox whose `PATH` holds `jobs`, a few plain tools and the fakes. `HOME` is the work directory and `TZ` is UTC.
pub struct Fake {
    sandbox: Sandbox,
    /// What rows count their times from. It stands still, since a job's times must agree from one call to the next.
    pub(super) now: i64,
}

impl Fake {
    /// A machine with no scheduler.
    pub fn new() -> Self {
        let mut fake = Fake {
            sandbox: Sandbox::new(&std::env::temp_dir()),
            now: jiff::Timestamp::now().as_second(),
        };
        let (bin, home) = (fake.bin(), fake.dir().to_owned());
        for name in ["bin", "rules", "calls"] {
            fs::create_dir(fake.root().join(name)).unwrap();
        }
        symlink(env!("CARGO_BIN_EXE_jobs"), bin.join("jobs")).unwrap();
        symlink(env!("CARGO_BIN_EXE_hpc-jobs"), bin.join("hpc-jobs")).unwrap();
        for tool in TOOLS.split_whitespace() {
            if let Ok(path) = which::which(tool) {
                symlink(path, bin.join(tool)).unwrap();
            }
        }
        fake.sandbox
            .configure(|call| call.env("PATH", bin).env("HOME", home).env("TZ", "UTC"));
        fake
    }

    pub fn slurm() -> Self {
        Fake::new().with_slurm()
    }

    pub fn sge() -> Self {
        Fake::new().with_sge()
    }

    pub fn with_slurm(self) -> Self {
        self.with_programs("squeue sacct sacctmgr scontrol scancel sbatch sinfo sstat sprio")
    }

    pub fn with_sge(self) -> Self {
        let root = self.path("sge");
        fs::create_dir_all(root.join("default/common")).unwrap();
        self.with_programs(
            "qstat qacct qconf qdel qsub qhold qrls qmod qalter qhost qrstat qquota qselect",
        )
        .with_env("SGE_ROOT", root)
    }

    /// Adds programs that fail, saying so, until [`Fake::on`] gives them an answer.
    pub fn with_programs(self, names: &str) -> Self {
        names.split_whitespace().for_each(|name| self.install(name));
        self
    }

    /// Makes the user amy, with the work directory as her home, on a machine that also knows bob as uid 4242.
    pub fn with_amy(self) -> Self {
        self.on("id", "*").script(
            "case $* in -un | *amy) echo amy ;; *bob | *4242) echo bob ;; *) false ;; esac",
        );
        self.on("getent", "*").prints(format!(
            "amy:x:4241:4241::{}:/bin/sh\n",
            self.dir().display()
        ));
        self
    }

    /// Puts a site's wrapper, these lines of sh, in front of a fake. `real "$@"` runs the fake.
    pub fn wrap(&self, program: &str, body: &str) -> &Self {
        let (path, real) = (self.bin().join(program), self.root().join(unique(program)));
        fs::rename(&path, &real).unwrap();
        self.write(
            path,
            format!(
                "#!/bin/sh\nreal() {{ {} \"$@\"; }}\n{body}\n",
                quote(real.to_str().unwrap())
            ),
        );
        self
    }

    /// Sets a variable for every later command.
    pub fn with_env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.sandbox.configure(|call| call.env(name, value));
        self
    }

    /// Gives TAB its usual deadline, which the sandbox lifts.
    pub fn with_completion_deadline(mut self) -> Self {
        self.sandbox
            .configure(|call| call.env_remove("JOBS_COMPLETE_TIMEOUT"));
        self
    }

    pub(super) fn into_sandbox(self) -> Sandbox {
        self.sandbox
    }

    /// The one directory on `PATH`.
    pub fn bin(&self) -> PathBuf {
        self.root().join("bin")
    }

    /// Says what `program` does when its arguments, joined by spaces, match the glob. The latest matching rule wins.
    pub fn on(&self, program: &str, pattern: &str) -> Rule<'_> {
        self.install(program);
        Rule {
            fake: self,
            program: program.to_owned(),
            pattern: pattern.to_owned(),
        }
    }

    /// Every call to a fake so far, oldest first: the program, then its arguments.
    pub fn calls(&self) -> Vec<Vec<String>> {
        let calls = self.root().join("calls");
        let words = |pid| {
            self.read(calls.join(pid))
                .split_terminator('\0')
                .map(String::from)
                .collect()
        };
        self.read(calls.join("order")).lines().map(words).collect()
    }

    /// The arguments of each call to one program.
    pub fn calls_to(&self, program: &str) -> Vec<Vec<String>> {
        self.calls()
            .into_iter()
            .filter(|call| call[0] == program)
            .map(|call| call[1..].to_vec())
            .collect()
    }

    fn install(&self, program: &str) {
        let rules = self.root().join("rules").join(program);
        if rules.exists() {
            return;
        }
        fs::write(rules, "").unwrap();
        let path = self.bin().join(program);
        // Writing through the link to a tool would replace the machine's own.
        let _ = fs::remove_file(&path);
        let root = quote(self.root().to_str().unwrap());
        let script = format!(
            "#!/bin/sh\n\
             printf '%s\\000' {program} \"$@\" >{root}/calls/$$\n\
             echo $$ >>{root}/calls/order\n\
             . {root}/rules/{program}\n\
             echo \"the fake {program} has no answer for: $*\" >&2\n\
             exit 99\n"
        );
        self.write(path, script);
    }
}

impl Deref for Fake {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

#[must_use = "a rule needs an answer"]
pub struct Rule<'a> {
    pub(super) fake: &'a Fake,
    program: String,
    pattern: String,
}

impl Rule<'_> {
    pub fn prints(self, stdout: impl AsRef<[u8]>) {
        self.answers(0, stdout, "");
    }

    pub fn fails(self, code: u8, stderr: impl AsRef<[u8]>) {
        self.answers(code, "", stderr);
    }

    pub fn answers(self, code: u8, stdout: impl AsRef<[u8]>, stderr: impl AsRef<[u8]>) {
        let [stdout, stderr] = [stdout.as_ref(), stderr.as_ref()].map(|bytes| {
            let path = self.fake.root().join(unique("answer"));
            fs::write(&path, bytes).unwrap();
            quote(path.to_str().unwrap())
        });
        self.script(&format!("cat {stdout}; cat {stderr} >&2; exit {code}"));
    }

    /// Runs these lines of sh, which see the call's arguments and environment.
    pub fn script(self, body: &str) {
        let rules = self.fake.root().join("rules").join(&self.program);
        let (pattern, earlier) = (quote(&self.pattern), self.fake.read(&rules));
        // A command that is under way must never see half of the rules.
        let draft = rules.with_extension("new");
        fs::write(
            &draft,
            format!("pattern={pattern}\ncase \"$*\" in $pattern)\n{body}\nexit\nesac\n{earlier}"),
        )
        .unwrap();
        fs::rename(draft, rules).unwrap();
    }
}

fn quote(text: &str) -> String {
    shlex::try_quote(text).unwrap().into_owned()
}
