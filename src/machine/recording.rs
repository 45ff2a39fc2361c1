//! The recording behind `--demo`, and how it is made.
//!
//! It holds one answer for each topic: the widest that was heard. That serves every narrower question, because
//! a selection is always applied to the model, whatever the native command was told.

use std::{
    collections::BTreeMap,
    fs,
    io::Write,
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
    sync::Mutex,
};

use serde::{Deserialize, Serialize};

use super::process::{Call, Reply};
use crate::{
    error::{Error, Result},
    model::Time,
};

#[derive(Default, Serialize, Deserialize)]
pub struct Recording {
    pub now: Time,
    pub directory: PathBuf,
    pub vars: BTreeMap<String, String>,
    replies: BTreeMap<String, Reply>,
    pub files: BTreeMap<PathBuf, String>,
}

impl Recording {
    pub fn built_in() -> Result<Recording> {
        serde_json::from_str(include_str!("demo.json"))
            .map_err(|error| Error::unavailable(format!("the built-in recording is damaged: {error}")))
    }

    pub fn reply(&self, call: &Call) -> Result<Reply> {
        if call.mutates {
            return Err(Error::refused("the demo is a recording, so nothing in it can be changed"));
        }
        let missing = || Error::unavailable(format!("the demo has no recording of '{}'", call.topic));
        self.replies.get(&call.topic).cloned().ok_or_else(missing)
    }
}

/// Adds what this run hears to the file named by `JOBS_RECORD`.
pub struct Recorder(Mutex<PathBuf>);

impl Recorder {
    pub fn from_env() -> Option<Recorder> {
        std::env::var_os("JOBS_RECORD").map(|path| Recorder(Mutex::new(path.into())))
    }

    fn update(&self, change: impl FnOnce(&mut Recording)) {
        let path = super::lock(&self.0);
        let saved = fs::read(&*path).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
        let (now, directory) = (jiff::Timestamp::now().as_second(), std::env::current_dir().unwrap_or_default());
        let mut recording = saved.unwrap_or(Recording { now, directory, ..Recording::default() });
        change(&mut recording);
        // Native output can hold a job's environment.
        let file = fs::File::options().write(true).create(true).truncate(true).mode(0o600).open(&*path);
        let text = serde_json::to_string_pretty(&recording).unwrap_or_default();
        if let Err(error) = file.and_then(|mut file| writeln!(file, "{text}")) {
            crate::ui::warning(&format!("cannot record to {}: {error}", path.display()));
        }
    }

    pub fn keep_reply(&self, call: &Call, reply: &Reply) {
        self.update(|recording| {
            let kept = recording.replies.entry(call.topic.clone()).or_insert_with(|| reply.clone());
            if reply.stdout.lines().count() > kept.stdout.lines().count() {
                *kept = reply.clone();
            }
        });
    }

    pub fn keep_var(&self, name: &str, value: &str) {
        self.update(|recording| drop(recording.vars.insert(name.into(), value.into())));
    }

    pub fn keep_file(&self, path: &Path) {
        let text = String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned();
        self.update(|recording| drop(recording.files.insert(path.into(), text)));
    }
}
