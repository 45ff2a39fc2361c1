//! What the user may do with a file, and reading a script whole.

use std::{
    fs::File,
    io::{
        Read, {self},
    },
    path::Path,
};

use rustix::fs::{Access, access};

use super::Host;

impl Host {
    /// The names of the environment's variables, without their values.
    pub fn variable_names(&self) -> Vec<String> {
        std::env::vars_os().map(|(name, _)| name.to_string_lossy().into_owned()).collect()
    }

    pub fn exists(&self, path: &Path) -> bool {
        if self.is_demo() { self.is_dir(path) || self.open(path).is_ok() } else { path.exists() }
    }

    /// Whether the user may write to this file, or make files in this directory.
    pub fn may_write(&self, path: &Path) -> bool {
        let needed = if path.is_dir() { Access::WRITE_OK | Access::EXEC_OK } else { Access::WRITE_OK };
        self.is_demo() || access(path, needed).is_ok()
    }

    /// At most `most` bytes of a file or a pipe that the user named, or of stdin; and whether it can be read again.
    pub fn read_input(&self, path: Option<&Path>, most: u64) -> io::Result<(Vec<u8>, bool)> {
        let mut bytes = Vec::new();
        match path {
            Some(path) => File::open(path)?.take(most).read_to_end(&mut bytes)?,
            None => io::stdin().take(most).read_to_end(&mut bytes)?,
        };
        // A name such as /dev/stdin means another file to another process.
        Ok((bytes, path.is_some_and(|path| path.is_file() && !path.starts_with("/dev") && !path.starts_with("/proc"))))
    }
}
