//! Keeps jobs running until the audit lets them go on, so that no verdict depends on how long a job sleeps.

use std::fs::File;
use std::path::PathBuf;

use rustix::fs::{FlockOperation, flock};

/// A locked file. It opens when it is dropped, and also when the audit dies.
pub struct Gate {
    file: File,
    path: PathBuf,
}

impl Gate {
    pub fn closed(path: PathBuf) -> Gate {
        let file = File::create(&path).unwrap();
        flock(&file, FlockOperation::LockExclusive).unwrap();
        Gate { file, path }
    }

    /// The line of sh that waits until the gate is open.
    pub fn wait(&self) -> String {
        format!("flock -s {} true", self.path.file_name().unwrap().display())
    }

    pub fn open(&self) {
        flock(&self.file, FlockOperation::Unlock).unwrap();
    }
}

impl Drop for Gate {
    fn drop(&mut self) {
        self.open();
    }
}
