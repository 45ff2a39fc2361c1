//! The machine on which the scheduler's commands run: its programs, files, clock and users.
//!
//! `Local` is this machine, and `Recording` is the one behind `--demo`.

mod local;
pub mod login_shell;
pub mod process;
mod recording;
mod runner;

use std::{
    io::{self, Read, Seek},
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use self::process::{Call, Reply};
pub use self::{local::Local, recording::Recording, runner::Runner};
use crate::{
    error::Result,
    model::{Time, Viewer, time::Clock},
};

/// How much of a script or a settings file is read.
const MAX_TEXT_BYTES: u64 = 1 << 20;

pub trait Source: Read + Seek + Send {}
impl<T: Read + Seek + Send> Source for T {}

pub trait Machine: Send + Sync {
    /// Runs a command, and keeps calling `waiting` with the time that has passed. Back ends call a
    /// `Runner` instead.
    fn run(&self, call: &Call, timeout: Duration, waiting: &dyn Fn(Duration)) -> Result<Reply>;

    /// The path of a command.
    fn find(&self, program: &str) -> Option<PathBuf>;

    /// An environment variable that is set and not empty.
    fn var(&self, name: &str) -> Option<String>;

    fn now(&self) -> Time;

    /// The user's login name.
    fn user(&self) -> Result<&str>;

    /// The output of `id` or `getent`. A static binary cannot use the C library's name service.
    fn name_service(&self, program: &'static str, args: &[&str]) -> Option<String>;

    /// Opens a regular file. A pipe or a device is refused, since it could block or never end.
    fn open(&self, path: &Path) -> io::Result<Box<dyn Source>>;

    /// The files in a directory, or none if it cannot be read.
    fn entries(&self, directory: &Path) -> Vec<PathBuf>;

    fn current_dir(&self) -> PathBuf;

    fn is_dir(&self, path: &Path) -> bool;

    fn exists(&self, path: &Path) -> bool;

    /// Whether the user may write to this file, or make files in this directory.
    fn may_write(&self, path: &Path) -> bool;

    /// Whether the file system of this path has no space left for users.
    fn is_full(&self, _path: &Path) -> bool {
        false
    }

    /// When a file was last written.
    fn modified(&self, path: &Path) -> Option<Time>;

    /// Whether this is a recording, in which nothing ever changes.
    fn is_demo(&self) -> bool;

    /// Whether replies go to a recording or come from one. All calls of one topic must then ask for
    /// the same fields.
    fn is_recorded(&self) -> bool {
        self.is_demo()
    }

    /// The present moment, for measuring waits.
    fn instant(&self) -> Instant {
        Instant::now()
    }

    fn sleep(&self, duration: Duration) {
        std::thread::sleep(duration);
    }

    fn clock(&self) -> Clock {
        Clock {
            now: self.now(),
            zone: crate::model::time::zone,
        }
    }

    fn viewer(&self) -> Viewer {
        Viewer {
            user: self.user().unwrap_or_default().into(),
            clock: self.clock(),
        }
    }

    /// The login name for a name or a uid, if the machine knows it.
    fn login_name(&self, user: &str) -> Option<String> {
        self.name_service("id", &["-un", "--", user])
    }

    fn home_of(&self, user: &str) -> Option<String> {
        Some(
            self.name_service("getent", &["passwd", "--", user])?
                .split(':')
                .nth(5)?
                .into(),
        )
    }

    /// The users that the name service lists. A site may hide some or all of them.
    fn all_users(&self) -> Vec<String> {
        self.name_service("getent", &["passwd"])
            .unwrap_or_default()
            .lines()
            .filter_map(|line| line.split(':').next())
            .map(String::from)
            .collect()
    }

    /// The start of a text file, if it can be read.
    fn read_text(&self, path: &Path) -> Option<String> {
        let mut bytes = Vec::new();
        self.open(path)
            .ok()?
            .take(MAX_TEXT_BYTES)
            .read_to_end(&mut bytes)
            .ok()?;
        Some(
            String::from_utf8_lossy(&bytes)
                .trim_start_matches('\u{feff}')
                .into(),
        )
    }

    /// The end of a text file, if it can be read.
    fn read_end(&self, path: &Path) -> Option<String> {
        let mut file = self.open(path).ok()?;
        let size = file.seek(io::SeekFrom::End(0)).ok()?;
        file.seek(io::SeekFrom::Start(size.saturating_sub(MAX_TEXT_BYTES)))
            .ok()?;
        let mut bytes = Vec::new();
        file.take(MAX_TEXT_BYTES).read_to_end(&mut bytes).ok()?;
        Some(String::from_utf8_lossy(&bytes).into())
    }
}

fn name_service_call(program: &'static str, args: &[&str]) -> Call {
    Call {
        program,
        ..Call::default()
    }
    .args(args)
    .topic(&args.join(" "))
}
