//! Building a command and running it as one of the test users.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use tempfile::TempDir;

use super::{Run, Terminal, poll};

/// The users of the test cluster.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum User {
    Amy,
    Bob,
    Root,
}

impl User {
    pub fn name(self) -> &'static str {
        match self {
            User::Amy => "amy",
            User::Bob => "bob",
            User::Root => "root",
        }
    }

    /// User id, group id and home. Reads the file, since getpwnam can crash in a static binary.
    pub(super) fn account(self) -> (u32, u32, String) {
        let passwd = fs::read_to_string("/etc/passwd").unwrap();
        let mut entries = passwd
            .lines()
            .map(|line| line.split(':').collect::<Vec<_>>());
        let fields = entries
            .find(|fields| fields[0] == self.name())
            .expect("the cluster script adds the test users");
        (
            fields[2].parse().unwrap(),
            fields[3].parse().unwrap(),
            fields[5].to_owned(),
        )
    }
}

/// A command that has not started. It gets only the environment that is set here.
#[derive(Clone)]
#[must_use = "a call does nothing until run, spawn or terminal"]
pub struct Call {
    pub(super) words: Vec<OsString>,
    env: BTreeMap<OsString, OsString>,
    dir: PathBuf,
    user: Option<User>,
    stdin: Vec<u8>,
}

impl Call {
    pub(super) fn in_dir(dir: &Path) -> Self {
        Call {
            words: Vec::new(),
            env: BTreeMap::new(),
            dir: dir.to_owned(),
            user: None,
            stdin: Vec::new(),
        }
    }

    /// Adds one argument exactly as it is.
    pub fn arg(mut self, word: impl AsRef<OsStr>) -> Self {
        self.words.push(word.as_ref().to_owned());
        self
    }

    pub fn args(self, words: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        words.into_iter().fold(self, Self::arg)
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.env.insert(name.into(), value.as_ref().to_owned());
        self
    }

    pub fn env_remove(mut self, name: &str) -> Self {
        self.env.remove(OsStr::new(name));
        self
    }

    /// Leaves `JOBS_SCHEDULER` unset, so that `jobs` uses every scheduler that it finds.
    pub fn both_schedulers(self) -> Self {
        self.env_remove("JOBS_SCHEDULER")
    }

    pub fn stdin(mut self, bytes: impl AsRef<[u8]>) -> Self {
        self.stdin = bytes.as_ref().to_vec();
        self
    }

    /// Runs in `dir`, which may be relative to the work directory.
    pub fn dir(mut self, dir: impl AsRef<Path>) -> Self {
        self.dir.push(dir);
        self
    }

    /// Only for a real cluster, where the test runs as root.
    pub fn user(mut self, user: User) -> Self {
        self.user = Some(user);
        self.env("USER", user.name())
            .env("LOGNAME", user.name())
            .env("HOME", user.account().2)
    }

    #[track_caller]
    pub fn run(self) -> Run {
        self.spawn().wait()
    }

    pub fn terminal(self, columns: u16, rows: u16) -> Terminal {
        Terminal::start(self, columns, rows)
    }

    #[track_caller]
    pub fn spawn(self) -> Child {
        // Files, unlike pipes, never fill up and can be read while the command runs.
        let streams = TempDir::new().unwrap();
        let path = |name| streams.path().join(name);
        fs::write(path("stdin"), &self.stdin).unwrap();
        let mut command = Command::new(&self.words[0]);
        command
            .args(&self.words[1..])
            .env_clear()
            .envs(&self.env)
            .current_dir(&self.dir)
            .process_group(0);
        command.stdin(File::open(path("stdin")).unwrap());
        command
            .stdout(File::create(path("stdout")).unwrap())
            .stderr(File::create(path("stderr")).unwrap());
        if let Some((uid, gid, _)) = self.user.map(User::account) {
            command.uid(uid).gid(gid);
        }
        let line = self
            .words
            .join(OsStr::new(" "))
            .to_string_lossy()
            .into_owned();
        match command.spawn() {
            Ok(process) => Child {
                process,
                line,
                streams,
                started: Instant::now(),
            },
            Err(error) => panic!("cannot start {line}: {error}"),
        }
    }
}

/// A command that is running. Dropping it ends its process group.
pub struct Child {
    process: std::process::Child,
    line: String,
    streams: TempDir,
    started: Instant,
}

impl Child {
    pub fn pid(&self) -> u32 {
        self.process.id()
    }

    /// What it has printed so far.
    pub fn stdout(&self) -> String {
        String::from_utf8_lossy(&self.read("stdout")).into_owned()
    }

    pub fn stderr(&self) -> String {
        String::from_utf8_lossy(&self.read("stderr")).into_owned()
    }

    pub fn is_running(&mut self) -> bool {
        self.process.try_wait().unwrap().is_none()
    }

    /// Signals this process alone. For Ctrl-C as a user types it, use a [`Terminal`].
    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.process), signal).unwrap();
    }

    #[track_caller]
    pub fn wait(mut self) -> Run {
        let status = poll(|| match self.process.try_wait().unwrap() {
            Some(status) => Ok(status),
            None => Err(format!(
                "the end of: {}\n--- stderr\n{}",
                self.line,
                self.stderr()
            )),
        });
        Run {
            command: self.line.clone(),
            code: status
                .code()
                .unwrap_or_else(|| 128 + status.signal().unwrap()),
            elapsed: self.started.elapsed(),
            stdout: self.stdout(),
            stderr: self.stderr(),
            stdout_bytes: self.read("stdout"),
        }
    }

    fn read(&self, stream: &str) -> Vec<u8> {
        fs::read(self.streams.path().join(stream)).unwrap()
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        if self.is_running() {
            let _ = kill_process_group(Pid::from_child(&self.process), Signal::KILL);
            let _ = self.process.wait();
        }
    }
}
