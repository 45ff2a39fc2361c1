//! Reading files, from the disk or from the recording.

use std::{
    fs,
    io::{
        Read, Seek, {self},
    },
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use super::Host;
use crate::model::Time;

/// How much of a script or a settings file is read.
const MOST_TEXT: u64 = 1 << 20;

pub trait Source: Read + Seek + Send {}
impl<T: Read + Seek + Send> Source for T {}

impl Host {
    /// Opens a regular file; a pipe or a device could block or never end.
    pub fn open(&self, path: &Path) -> io::Result<Box<dyn Source>> {
        if let Some(recording) = &self.demo {
            let text = recording.files.get(path).ok_or(io::ErrorKind::NotFound)?;
            return Ok(Box::new(io::Cursor::new(text.clone())));
        }
        if !fs::metadata(path)?.is_file() {
            return Err(io::Error::other("not a regular file"));
        }
        self.recorder.iter().for_each(|recorder| recorder.keep_file(path));
        Ok(Box::new(fs::File::open(path)?))
    }

    /// The start of a text file, if it can be read.
    pub fn read_text(&self, path: &Path) -> Option<String> {
        let mut bytes = Vec::new();
        self.open(path).ok()?.take(MOST_TEXT).read_to_end(&mut bytes).ok()?;
        Some(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').into())
    }

    /// The end of a text file, if it can be read.
    pub fn read_end(&self, path: &Path) -> Option<String> {
        let (mut file, mut bytes) = (self.open(path).ok()?, Vec::new());
        let size = file.seek(io::SeekFrom::End(0)).ok()?;
        file.seek(io::SeekFrom::Start(size.saturating_sub(MOST_TEXT))).ok()?;
        file.take(MOST_TEXT).read_to_end(&mut bytes).ok()?;
        Some(String::from_utf8_lossy(&bytes).into())
    }

    /// What a directory holds; nothing if it cannot be read.
    pub fn entries(&self, directory: &Path) -> Vec<PathBuf> {
        match &self.demo {
            Some(recording) => {
                recording.files.keys().filter(|path| path.parent() == Some(directory)).cloned().collect()
            }
            None => fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path()).collect(),
        }
    }

    pub fn current_dir(&self) -> PathBuf {
        match &self.demo {
            Some(recording) => recording.directory.clone(),
            None => std::env::current_dir().unwrap_or_default(),
        }
    }

    pub fn is_dir(&self, path: &Path) -> bool {
        match &self.demo {
            Some(recording) => recording.files.keys().any(|file| file != path && file.starts_with(path)),
            None => path.is_dir(),
        }
    }

    /// When a file was last written. The recording does not know.
    pub fn modified(&self, path: &Path) -> Option<Time> {
        fs::metadata(path).ok().filter(|_| self.demo.is_none()).map(|metadata| metadata.mtime())
    }
}
