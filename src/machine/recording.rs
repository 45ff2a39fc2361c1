//! The recording behind `--demo`, and how one is made.
//!
//! A recording holds one reply for each `Call::topic`: the longest that was seen. That reply also
//! serves narrower queries, because the selection is always applied again to the parsed jobs.

use std::{
    collections::BTreeMap,
    fs,
    io::{self, Write},
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
    sync::Mutex,
    time::Duration,
};

use serde::{Deserialize, Serialize};

use super::{
    Machine, Source, name_service_call,
    process::{Call, Reply},
};
use crate::{
    error::{Error, Result},
    model::Time,
    parallel::lock,
    ui::Ui,
};

#[derive(Default, Serialize, Deserialize)]
pub struct Recording {
    now: Time,
    directory: PathBuf,
    pub(super) programs: BTreeMap<String, PathBuf>,
    pub(super) vars: BTreeMap<String, String>,
    replies: BTreeMap<String, Reply>,
    pub(super) files: BTreeMap<PathBuf, String>,
}

impl Recording {
    pub fn built_in() -> Result<Recording> {
        serde_json::from_str(include_str!("demo.json")).map_err(|error| {
            Error::unavailable(format!("the built-in recording is damaged: {error}"))
        })
    }

    pub(super) fn add_reply(&mut self, call: &Call, reply: &Reply) {
        let kept = self
            .replies
            .entry(call.topic.clone())
            .or_insert_with(|| reply.clone());
        if reply.stdout.lines().count() > kept.stdout.lines().count() {
            *kept = reply.clone();
        }
    }
}

impl Machine for Recording {
    fn run(&self, call: &Call, _: Duration, _: &dyn Fn(Duration)) -> Result<Reply> {
        if call.mutates {
            return Err(Error::refused(
                "the demo is a recording, so nothing in it can be changed",
            ));
        }
        self.replies.get(&call.topic).cloned().ok_or_else(|| {
            Error::unavailable(format!("the demo has no recording of '{}'", call.topic))
        })
    }

    fn find(&self, program: &str) -> Option<PathBuf> {
        self.programs.get(program).cloned()
    }

    fn var(&self, name: &str) -> Option<String> {
        self.vars.get(name).cloned()
    }

    fn now(&self) -> Time {
        self.now
    }

    fn user(&self) -> Result<&str> {
        Ok(self
            .replies
            .get("id -un")
            .map_or("", |reply| reply.stdout.trim()))
    }

    fn name_service(&self, program: &'static str, args: &[&str]) -> Option<String> {
        self.replies
            .get(&name_service_call(program, args).topic)?
            .output()
    }

    fn open(&self, path: &Path) -> io::Result<Box<dyn Source>> {
        let text = self.files.get(path).ok_or(io::ErrorKind::NotFound)?;
        Ok(Box::new(io::Cursor::new(text.clone())))
    }

    fn entries(&self, directory: &Path) -> Vec<PathBuf> {
        self.files
            .keys()
            .filter(|path| path.parent() == Some(directory))
            .cloned()
            .collect()
    }

    fn current_dir(&self) -> PathBuf {
        self.directory.clone()
    }

    fn is_dir(&self, path: &Path) -> bool {
        self.files
            .keys()
            .any(|file| file != path && file.starts_with(path))
    }

    fn exists(&self, path: &Path) -> bool {
        self.files.keys().any(|file| file.starts_with(path))
    }

    fn may_write(&self, _: &Path) -> bool {
        true
    }

    fn modified(&self, _: &Path) -> Option<Time> {
        None
    }

    fn is_demo(&self) -> bool {
        true
    }
}

/// Adds what this run reads to the file that `JOBS_RECORD` names.
pub struct Recorder(Mutex<PathBuf>);

impl Recorder {
    pub fn from_env() -> Option<Recorder> {
        std::env::var_os("JOBS_RECORD").map(|path| Recorder(Mutex::new(path.into())))
    }

    pub fn update(&self, change: impl FnOnce(&mut Recording)) {
        let path = lock(&self.0);
        let saved = fs::read(&*path)
            .ok()
            .and_then(|bytes| serde_json::from_slice(&bytes).ok());
        let mut recording = saved.unwrap_or_else(|| Recording {
            now: jiff::Timestamp::now().as_second(),
            directory: std::env::current_dir().unwrap_or_default(),
            ..Recording::default()
        });
        change(&mut recording);
        // Native output can hold a job's environment, so the file is private.
        let file = fs::File::options()
            .write(true)
            .create(true)
            .truncate(true)
            .mode(0o600)
            .open(&*path);
        let text = serde_json::to_string_pretty(&recording).unwrap_or_default();
        if let Err(error) = file.and_then(|mut file| writeln!(file, "{text}")) {
            Ui::default().warning(&format!("cannot record to {}: {error}", path.display()));
        }
    }
}
