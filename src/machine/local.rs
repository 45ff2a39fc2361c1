//! The machine that this program runs on.

use std::{
    collections::HashMap,
    env, fs, io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::{Mutex, OnceLock},
    time::Duration,
};

use rustix::fs::{Access, access};

use super::{
    Machine, Source, name_service_call,
    process::{self, Call, Reply},
    recording::{Recorder, Recording},
};
use crate::{
    error::{Error, Result},
    model::Time,
    parallel::lock,
};

pub struct Local {
    name_service_timeout: Duration,
    /// The name service's answers, by command line.
    names: Mutex<HashMap<String, Option<String>>>,
    user: OnceLock<Option<String>>,
    recorder: Option<Recorder>,
}

impl Local {
    pub fn new(name_service_timeout: Duration) -> Local {
        Local {
            name_service_timeout,
            names: Mutex::default(),
            user: OnceLock::new(),
            recorder: Recorder::from_env(),
        }
    }

    fn record(&self, change: impl FnOnce(&mut Recording)) {
        if let Some(recorder) = &self.recorder {
            recorder.update(change);
        }
    }
}

impl Machine for Local {
    fn run(&self, call: &Call, timeout: Duration, waiting: &dyn Fn(Duration)) -> Result<Reply> {
        let program = call.program;
        let reply = process::run(call, timeout, waiting).map_err(|error| match error.kind() {
            io::ErrorKind::FileTooLarge => {
                Error::unavailable(format!("{program} printed more than 2G, and was stopped"))
                    .hint("ask for fewer jobs, with ids, filters or a shorter --since")
            }
            _ => Error::unavailable(format!("cannot run {program}: {error}")).hint(format!(
                "check that {program} is on your PATH; a site may need 'module load'"
            )),
        })?;
        if call.is_repeatable() {
            self.record(|recording| recording.add_reply(call, &reply));
        }
        Ok(reply)
    }

    fn find(&self, program: &str) -> Option<PathBuf> {
        let path = which::which(program).ok()?;
        self.record(|recording| {
            recording.programs.insert(program.into(), path.clone());
        });
        Some(path)
    }

    fn var(&self, name: &str) -> Option<String> {
        let value = env::var(name).ok().filter(|value| !value.is_empty())?;
        self.record(|recording| {
            recording.vars.insert(name.into(), value.clone());
        });
        Some(value)
    }

    fn now(&self) -> Time {
        jiff::Timestamp::now().as_second()
    }

    fn user(&self) -> Result<&str> {
        let user = self.user.get_or_init(|| self.name_service("id", &["-un"]));
        user.as_deref().ok_or_else(|| {
            Error::unavailable("cannot tell who you are: 'id -un' failed")
                .hint("name a user with --user")
        })
    }

    fn name_service(&self, program: &'static str, args: &[&str]) -> Option<String> {
        let call = name_service_call(program, args);
        let look_up = || {
            self.run(&call, self.name_service_timeout, &drop)
                .ok()?
                .output()
        };
        lock(&self.names)
            .entry(call.line())
            .or_insert_with(look_up)
            .clone()
    }

    fn open(&self, path: &Path) -> io::Result<Box<dyn Source>> {
        if !fs::metadata(path)?.is_file() {
            return Err(io::Error::other("not a regular file"));
        }
        self.record(|recording| {
            let text = String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned();
            recording.files.insert(path.into(), text);
        });
        Ok(Box::new(fs::File::open(path)?))
    }

    fn entries(&self, directory: &Path) -> Vec<PathBuf> {
        let Ok(entries) = fs::read_dir(directory) else {
            return Vec::new();
        };
        entries.flatten().map(|entry| entry.path()).collect()
    }

    fn current_dir(&self) -> PathBuf {
        env::current_dir().unwrap_or_default()
    }

    fn is_dir(&self, path: &Path) -> bool {
        path.is_dir()
    }

    fn exists(&self, path: &Path) -> bool {
        path.exists()
    }

    fn may_write(&self, path: &Path) -> bool {
        let needed = if path.is_dir() {
            Access::WRITE_OK | Access::EXEC_OK
        } else {
            Access::WRITE_OK
        };
        access(path, needed).is_ok()
    }

    fn is_full(&self, path: &Path) -> bool {
        // A file system without a size, such as /proc, reports no blocks at all.
        rustix::fs::statvfs(path).is_ok_and(|disk| disk.f_blocks > 0 && disk.f_bavail == 0)
    }

    fn modified(&self, path: &Path) -> Option<Time> {
        Some(fs::metadata(path).ok()?.mtime())
    }

    fn is_recorded(&self) -> bool {
        self.recorder.is_some()
    }

    fn is_demo(&self) -> bool {
        false
    }
}
